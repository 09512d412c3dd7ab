//! The deliveries that the intake gathers into one epoch.

use super::decoder::Decoder;
use super::delivery::Delivery;
use super::receipt::BatchMark;
use super::{IdempotencyCache, KeyDigest, Receipt, Refusal};
use crate::input::{InputProgress, Position, Progress};
use crate::record::BatchBuilder;

/// A delivery, and what its sender is to be told once the epoch is committed.
pub(super) type PendingReply = (Delivery, Result<Receipt, Refusal>);

/// An epoch that has not been committed. Its deliveries are all from one input.
#[derive(Default)]
pub(super) struct PendingEpoch {
    pub(super) builder: BatchBuilder,
    /// The receipts of the posts that had idempotency keys.
    pub(super) receipts: Vec<(KeyDigest, Receipt)>,
    pub(super) progress: InputProgress,
    pub(super) answers: Vec<PendingReply>,
    /// The size of the deliveries, with one more for each, so that empty ones fill an epoch too.
    pub(super) bytes: usize,
    /// Whether the epoch goes into the log, if there is one.
    pub(super) is_logged: bool,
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
        cache: &IdempotencyCache,
    ) {
        let key = delivery.idempotency_key.as_deref().map(IdempotencyCache::digest);
        let outcome = if let Some(key) = key
            && let Some(first) = cache.get(key).or_else(|| self.receipt(key))
        {
            Ok(Receipt { duplicate: true, ..first.clone() })
        } else {
            let outcome = self.decode(source, &delivery, decoder);
            if let (Some(key), Ok(receipt)) = (key, &outcome) {
                self.receipts.push((key, receipt.clone()));
            }
            outcome
        };
        if let Some(progress) = delivery.progress.take() {
            self.progress.push((source, progress));
        }
        self.bytes += delivery.bytes() + 1;
        self.answers.push((delivery, outcome));
    }

    fn receipt(&self, key: KeyDigest) -> Option<&Receipt> {
        self.receipts.iter().find(|(other, _)| *other == key).map(|(_, receipt)| receipt)
    }

    /// An unreadable post is refused. Any other unreadable message is kept as a reject.
    fn decode(
        &mut self,
        source: u32,
        delivery: &Delivery,
        decoder: &mut Decoder,
    ) -> Result<Receipt, Refusal> {
        let before = BatchMark::of(&self.builder.batch);
        for message in delivery.messages() {
            if let Err(problem) = decoder.decode(source, message, delivery.syntax, &mut self.builder) {
                if delivery.is_post {
                    return Err(Refusal::Unreadable(problem));
                }
                decoder.reject(source, message, &problem, &mut self.builder);
            }
        }
        Ok(Receipt::since(&before, &self.builder.batch))
    }

    /// Whether the epoch holds anything that a restart would need.
    pub(super) fn has_content(&self) -> bool {
        let batch = &self.builder.batch;
        batch.counters.rows > 0 || batch.signal.is_some() || !self.receipts.is_empty()
    }

    /// If the epoch came from a followed file: that input's index, and its position afterwards.
    pub(super) fn followed_position(&self) -> Option<(u32, Position)> {
        self.progress.iter().rev().find_map(|(id, progress)| match progress {
            Progress::Text(position) => Some((*id, position.clone())),
            Progress::Live(_) => None,
        })
    }
}
