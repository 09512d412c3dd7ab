//! The deliveries that the intake gathers into one epoch.

use std::ops::Range;

use super::decoder::Decoder;
use super::delivery::Delivery;
use super::receipt::BatchMark;
use super::{Admission, BadLine, IdempotencyCache, KeyDigest, PostSyntax, Receipt, Refusal};
use crate::engine::NO_MEMORY;
use crate::input::{InputProgress, Position, Progress};
use crate::record::{BatchBuilder, PostSpan, rejects_in};
use crate::{Clock, Reject};

/// A delivery, and what its sender is to be told once the epoch is committed.
pub(super) struct PendingReply {
    pub(super) delivery: Delivery,
    pub(super) outcome: Result<Receipt, Refusal>,
    /// The idempotency key under which the receipt is to be remembered.
    key: Option<KeyDigest>,
    /// The orders of the delivery's readings and rejects.
    orders: Range<u64>,
}

/// An epoch that has not been committed. Its deliveries are all from one input.
#[derive(Default)]
pub(super) struct PendingEpoch {
    pub(super) builder: BatchBuilder,
    pub(super) progress: InputProgress,
    pub(super) answers: Vec<PendingReply>,
    /// The size of the deliveries, with one more for each, so that empty ones fill an epoch too.
    pub(super) bytes: usize,
    /// Whether the epoch goes into the log, if there is one.
    pub(super) is_logged: bool,
    /// Under `--strict`, the first bad row of a post. None of that post is in the epoch, and the job is to stop.
    pub(super) fault: Option<Reject>,
}

impl PendingEpoch {
    pub(super) fn new(is_logged: bool) -> Self {
        Self { is_logged, ..Self::default() }
    }

    /// Adds a delivery from the input with the index `source`, unless its idempotency key is known.
    pub(super) fn add(
        &mut self,
        source: u32,
        mut delivery: Delivery,
        decoder: &mut Decoder,
        admission: &Admission,
        cache: &IdempotencyCache,
    ) {
        let start = self.builder.next_order();
        let mut key = delivery.idempotency_key.as_deref().map(IdempotencyCache::digest);
        let body_checksum = if key.is_some() { delivery.checksum() } else { 0 };
        let outcome = match key.and_then(|key| cache.get(key).or_else(|| self.receipt(key))) {
            Some(first) if first.body_checksum != 0 && first.body_checksum != body_checksum => {
                Err(Refusal::KeyReused)
            }
            Some(first) => {
                key = None;
                Ok(Receipt { duplicate: true, ..first.clone() })
            }
            None => match self.strict_refusal(source, &delivery, decoder, admission) {
                Some(receipt) => {
                    key = None;
                    Ok(receipt)
                }
                None => decode(source, &delivery, decoder, admission, &mut self.builder)
                    .map(|receipt| Receipt { body_checksum, ..receipt }),
            },
        };
        if let Some(progress) = delivery.progress.take() {
            self.progress.push((source, progress));
        }
        let orders = start..self.builder.next_order();
        if let Some(id) = delivery.post_id {
            self.builder.batch.provenance.posts.push(PostSpan { id, orders: orders.clone() });
        }
        self.bytes += delivery.bytes() + 1;
        self.answers.push(PendingReply { delivery, outcome, key, orders });
    }

    fn receipt(&self, key: KeyDigest) -> Option<&Receipt> {
        self.answers
            .iter()
            .filter(|answer| answer.key == Some(key))
            .find_map(|answer| answer.outcome.as_ref().ok())
    }

    /// Under `--strict`, tries a post by itself. If it has a bad row, the receipt rejects all of it.
    fn strict_refusal(
        &mut self,
        source: u32,
        delivery: &Delivery,
        decoder: &mut Decoder,
        admission: &Admission,
    ) -> Option<Receipt> {
        if !admission.is_strict || !delivery.is_post {
            return None;
        }
        let mut trial = BatchBuilder::default();
        let receipt = decode(source, delivery, decoder, admission, &mut trial).ok()?;
        self.fault = Some(trial.batch.rejects.into_iter().find(|reject| reject.reason.is_fault())?);
        Some(Receipt {
            accepted: 0,
            missing: 0,
            dropped: 0,
            rejected: trial.batch.counters.readings,
            ..receipt
        })
    }

    /// Rejects the readings of the new keys for which there is no memory, and says so in the receipts.
    pub(super) fn admit(&mut self, admission: &Admission, clock: Clock) {
        let batch = &mut self.builder.batch;
        if !admission.admit(batch, clock) {
            return;
        }
        for PendingReply { outcome, orders, .. } in &mut self.answers {
            let refused =
                rejects_in(&batch.rejects, orders).iter().filter(|reject| reject.detail == NO_MEMORY);
            if let Ok(receipt) = outcome {
                receipt.reject_accepted(refused.clone().count() as u64, refused.map(BadLine::from));
            }
        }
    }

    /// The receipts of the posts that had new idempotency keys.
    pub(super) fn receipts(&self) -> Vec<(KeyDigest, Receipt)> {
        let remembered = |answer: &PendingReply| Some((answer.key?, answer.outcome.as_ref().ok()?.clone()));
        self.answers.iter().filter_map(remembered).collect()
    }

    /// If the epoch came from a followed file: that input's index, and its position afterwards.
    pub(super) fn followed_position(&self) -> Option<(u32, Position)> {
        self.progress.iter().rev().find_map(|(id, progress)| match progress {
            Progress::Text(position) => Some((*id, position.clone())),
            Progress::Live(_) => None,
        })
    }
}

/// A post that is unreadable or too large is refused. Any other such message is kept as a reject.
fn decode(
    source: u32,
    delivery: &Delivery,
    decoder: &mut Decoder,
    admission: &Admission,
    builder: &mut BatchBuilder,
) -> Result<Receipt, Refusal> {
    let before = BatchMark::of(&builder.batch);
    if let Some(samples) = &delivery.samples {
        admission.check_count(samples.len())?;
        decoder.read_samples(source, samples, builder).map_err(Refusal::Unreadable)?;
        return Ok(Receipt::since(&before, &builder.batch));
    }
    for message in delivery.messages() {
        let is_influx = matches!(delivery.syntax, Some(PostSyntax::Influx(_)));
        let admitted = match admission.check_size(message.body, is_influx) {
            // A broker cannot be told to send a message again later.
            Err(Refusal::Overloaded) if !delivery.is_post => Ok(()),
            admitted => admitted,
        };
        let decoded = admitted.and_then(|()| {
            decoder.decode(source, message, delivery.syntax, builder).map_err(Refusal::Unreadable)
        });
        match decoded {
            Ok(()) => {}
            Err(refusal) if delivery.is_post => return Err(refusal),
            Err(refusal) => decoder.reject(source, message, &refusal.to_string(), builder),
        }
    }
    Ok(Receipt::since(&before, &builder.batch))
}
