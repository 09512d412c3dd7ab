//! What every route that takes records does: it finds the source, queues the body, and waits for the receipt.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use axum::http::{HeaderMap, header};
use axum::response::Response;
use serde::Deserialize;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::failure::Failure;
use super::{Backend, Service};
use crate::input::{Inbox, Post, PostBody, Receipt, Refusal};
use crate::limits;
use crate::locking::locked;

/// How often a post that waits in its inbox looks whether the job is backed up.
const BACK_PRESSURE_POLL_INTERVAL: Duration = Duration::from_millis(100);
/// How long the reply to a post that has been taken waits to hear what the keys made of it.
const OUTCOME_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
pub(super) struct PostParams {
    pub(super) source: Option<String>,
}

/// Where a post goes, and under which idempotency key.
pub(super) struct Target<'a> {
    inbox: &'a Inbox,
    idempotency_key: Option<String>,
}

/// A post that the job has taken.
pub(super) struct Taken {
    pub(super) receipt: Receipt,
    /// Whether it had only bad rows, before the keys had their say.
    pub(super) is_all_rejected: bool,
    /// What keeps a job that is stopping from ending before its reply has gone.
    owed: Arc<dyn Any + Send + Sync>,
}

impl Taken {
    pub(super) fn reply(&self, mut response: Response) -> Response {
        response.extensions_mut().insert(Arc::clone(&self.owed));
        response
    }

    /// How many readings were rejected and why the first was, if any were.
    pub(super) fn complaint(&self) -> Option<String> {
        let Receipt { rejected, bad_lines, .. } = &self.receipt;
        let first = match bad_lines.first() {
            Some(bad) if bad.line > 0 => format!("; the first is number {}: {}", bad.line, bad.detail),
            Some(bad) => format!("; {}", bad.detail),
            None => String::new(),
        };
        (*rejected > 0).then(|| format!("{rejected} rejected{first}"))
    }
}

pub(super) fn lossy_header(headers: &HeaderMap, name: &str) -> Option<String> {
    headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned())
}

/// The content type in lower case, without its parameters.
pub(super) fn media_type(headers: &HeaderMap) -> Option<String> {
    let content_type = lossy_header(headers, header::CONTENT_TYPE.as_str())?;
    Some(content_type.split(';').next().unwrap_or_default().trim().to_ascii_lowercase())
}

impl Service {
    /// The target of a post that has these `headers` and names this `source`. A job with one source needs no name.
    pub(super) fn target(&self, source: Option<&str>, headers: &HeaderMap) -> Result<Target<'_>, Failure> {
        let inboxes = &self.job.inboxes;
        let found = match source {
            Some(source) => inboxes.iter().find(|(name, _)| name == source),
            None if inboxes.len() == 1 => inboxes.first(),
            None => None,
        };
        let Some((_, inbox)) = found else {
            let names = Vec::from_iter(inboxes.iter().map(|(name, _)| name.as_str()));
            return Err(Failure::invalid(format!("source: choose among {}", names.join(", "))));
        };
        let idempotency_key = lossy_header(headers, "idempotency-key");
        let most = limits::IDEMPOTENCY_KEY_BYTES;
        if idempotency_key.as_ref().is_some_and(|key| !(1..=most).contains(&key.len())) {
            return Err(Failure::invalid(format!("an idempotency key has 1 to {most} bytes")));
        }
        Ok(Target { inbox, idempotency_key })
    }

    pub(super) async fn take(
        &self,
        Target { inbox, mut idempotency_key }: Target<'_>,
        body: PostBody,
    ) -> Result<Taken, Failure> {
        let Backend { manager, budget, .. } = &self.job;
        if budget.is_at_ceiling() {
            inbox.refuse();
            return Err(Refusal::NoMemory.into());
        }
        if manager.is_backed_up() {
            return Err(inbox.refuse().into());
        }
        if let PostBody::Metrics(samples) = &body
            && samples.len() > 0
        {
            idempotency_key.get_or_insert_with(|| format!("metrics {:032x}", samples.digest));
        }

        let owed = Arc::new(self.job.health.reply_guard());
        let outcomes = manager.expect_replies()?;
        let (reply, mut answer) = oneshot::channel();
        inbox.post(
            Post { body, idempotency_key, id: Some(outcomes.id) },
            Box::new(move |outcome| _ = reply.send(outcome)),
        );
        let mut receipt = loop {
            match timeout(BACK_PRESSURE_POLL_INTERVAL, &mut answer).await {
                Ok(outcome) => break outcome.unwrap_or(Err(Refusal::Stopping))?,
                Err(_) if manager.is_backed_up() || budget.is_at_ceiling() => inbox.withdraw(outcomes.id),
                Err(_) => {}
            }
        };
        let is_all_rejected =
            receipt.rejected > 0 && receipt.accepted + receipt.missing + receipt.dropped == 0;
        if receipt.accepted > 0 {
            // The post is taken whether or not the workers get to it in time. In a cluster, this wait also lets the
            // other processes see the post's epoch, so that their answers wait for it.
            _ = timeout(OUTCOME_TIMEOUT, outcomes.complete(&mut receipt)).await;
        }
        Ok(Taken { receipt, is_all_rejected, owed })
    }

    /// Passes on a post's `outcome`, and keeps it for the status if none of the post was of use.
    pub(super) fn noting_refusal(&self, outcome: Result<Taken, Failure>) -> Result<Taken, Failure> {
        *locked(&self.last_refusal) = match &outcome {
            Ok(taken) => taken.complaint().filter(|_| taken.is_all_rejected),
            Err(failure) => Some(failure.error.clone()),
        };
        outcome
    }
}
