//! An operator driven from the caller's own loop, on the caller's thread.

use xxhash_rust::xxh3::xxh3_64;

use super::Shard;
use crate::record::Results;
use crate::{Operator, Question, Record, Reject, Row, SettingError, codec};

/// Runs an [`Operator`] without a dataflow. It gives the same bits as one.
pub struct Runner {
    operator: Operator,
    shard: Shard,
    epoch: u64,
}

/// Why saved state cannot be restored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RestoreError {
    /// The bytes are not what [`Runner::save`] wrote.
    #[error("the saved state is damaged")]
    Damaged,
    /// The state belongs to another estimator, version, schema or window.
    #[error("the state was saved by {saved}, not by {wanted}")]
    #[non_exhaustive]
    Mismatch {
        /// The operator that saved it.
        saved: String,
        /// The operator that was given.
        wanted: String,
    },
}

impl Runner {
    /// A runner with no keys yet.
    pub fn new(operator: &Operator) -> Self {
        Self { operator: operator.clone(), shard: Shard::new(operator.clone()), epoch: 0 }
    }

    /// Takes records in order, and returns the rows that they release and the records refused.
    pub fn push(&mut self, records: impl IntoIterator<Item = Record>) -> (Vec<Row>, Vec<Reject>) {
        self.epoch += 1;
        let results = self.shard.process(self.epoch, self.operator.batch(records, 0));
        self.collect(results)
    }

    /// Ends the input: releases the records held back, and writes each key's last rows.
    pub fn finish(mut self) -> (Vec<Row>, Vec<Reject>) {
        let results = self.shard.finish();
        self.collect(results)
    }

    fn collect(&mut self, mut results: Results) -> (Vec<Row>, Vec<Reject>) {
        let (mut rows, mut rejects) = (Vec::new(), Vec::new());
        loop {
            rows.extend(results.owned_rows());
            rejects.append(&mut results.rejects);
            if !results.partial {
                return (rows, rejects);
            }
            results = self.shard.resume();
        }
    }

    /// Answers at `points`, whose values lie end to end, from a key's window as it stands.
    /// An unknown key has no rows. It changes no state.
    pub fn ask(&mut self, key: &str, points: &[f64]) -> Result<Vec<Row>, SettingError> {
        self.operator.check_points(points)?;
        Ok(self.shard.ask(key, Question::Points(points)).owned_rows().collect())
    }

    /// The latest value of each of the schema's tags, or `None` for an unknown key. A tag that the
    /// key has never been given is empty.
    pub fn tags(&self, key: &str) -> Option<Vec<&str>> {
        let tags = self.shard.tags(key)?;
        Some((0..self.operator.schema.tags.len()).map(|tag| tags.get(tag)).collect())
    }

    /// Everything that the keys hold, with a checksum.
    pub fn save(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        codec::encode(&(describe(&self.operator), self.epoch), &mut bytes);
        let Ok(()) = self.shard.save(|_, _, slot| {
            bytes.extend_from_slice(slot);
            Ok::<_, std::convert::Infallible>(())
        });
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        bytes
    }

    /// Continues from what [`Runner::save`] wrote. The operator must have the same settings.
    pub fn restore(operator: &Operator, bytes: &[u8]) -> Result<Self, RestoreError> {
        let intact =
            bytes.split_last_chunk().filter(|(body, checksum)| xxh3_64(body).to_le_bytes() == **checksum);
        let mut body = intact.ok_or(RestoreError::Damaged)?.0;
        let (saved, epoch): (String, u64) = codec::decode(&mut body).map_err(|_| RestoreError::Damaged)?;
        let wanted = describe(operator);
        if saved != wanted {
            return Err(RestoreError::Mismatch { saved, wanted });
        }
        let mut runner = Self { epoch, ..Self::new(operator) };
        runner.shard.load(body).map_err(|_| RestoreError::Damaged)?;
        runner.shard.loaded();
        Ok(runner)
    }
}

fn describe(operator: &Operator) -> String {
    let ((name, version), schema) = (operator.estimator.identity(), operator.schema());
    let weighted = if schema.weighted { "weighted " } else { "" };
    let (values, window, format) = (&schema.values, operator.window, codec::FORMAT);
    let texts = String::from_iter(schema.texts.iter().chain(&schema.tags).map(|name| format!(", {name:?}")));
    format!("{name} {version} on {weighted}{values:?}{texts} with the window {window:?}, in format {format}")
}
