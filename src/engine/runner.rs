//! An operator driven from the caller's own loop, on the caller's thread.

use xxhash_rust::xxh3::xxh3_64;

use super::snapshot::FORMAT;
use super::{Description, KeyFormat, Restoration, Reuse, Shard};
use crate::record::Results;
use crate::{OnChange, Operator, Question, Record, Reject, Row, SettingError, WindowSize, codec};

/// Saved bytes begin with a heading, which from format 2 on is this and the number. A version that cannot read
/// them shows the heading in its [`RestoreError::Mismatch`].
const FORMAT_PREFIX: &str = "kernelflow in format ";

/// Runs an [`Operator`] without a dataflow. It gives the same bits as one.
pub struct Runner {
    pub(crate) operator: Operator,
    pub(crate) shard: Shard,
    /// The latest batch's epoch.
    pub(crate) epoch: u64,
}

/// Why saved state cannot be restored.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RestoreError {
    /// The bytes are not what [`Runner::save`] wrote.
    #[error("the saved state is damaged")]
    Damaged,
    /// The state belongs to another estimator or schema, to settings that would need it rebuilt, or to a version
    /// that cannot be migrated.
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
        let mut rows = Vec::new();
        let mut rejects = Vec::new();
        loop {
            rows.extend(results.owned_rows());
            rejects.append(&mut results.rejects);
            if !results.partial {
                return (rows, rejects);
            }
            results = self.shard.next_last_rows();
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

    /// Everything that the keys hold, with a checksum. Every later version of kernelflow can restore it.
    pub fn save(&self) -> Vec<u8> {
        let description =
            serde_json::to_string(&Description::of(&self.operator)).expect("a description is plain data");
        let mut bytes = Vec::new();
        codec::encode(&(format!("{FORMAT_PREFIX}{FORMAT}"), self.epoch, description), &mut bytes);
        let Ok(()) = self.shard.save(|_, _, slot| {
            bytes.extend_from_slice(slot);
            Ok::<_, std::convert::Infallible>(())
        });
        bytes.extend(xxh3_64(&bytes).to_le_bytes());
        bytes
    }

    /// Continues from what [`Runner::save`] wrote. The operator must have the same estimator and schema, and
    /// may differ only in options that leave state as it is ([`OnChange::Keep`]).
    pub fn restore(operator: &Operator, bytes: &[u8]) -> Result<Self, RestoreError> {
        let (mut body, checksum) = bytes.split_last_chunk().ok_or(RestoreError::Damaged)?;
        if xxh3_64(body).to_le_bytes() != *checksum {
            return Err(RestoreError::Damaged);
        }
        let (heading, epoch): (String, u64) = codec::decode(&mut body).map_err(|_| RestoreError::Damaged)?;
        let restoration = if heading == format!("{FORMAT_PREFIX}{FORMAT}") {
            let json: String = codec::decode(&mut body).map_err(|_| RestoreError::Damaged)?;
            restoration_of_format_2(
                serde_json::from_str(&json).map_err(|_| RestoreError::Damaged)?,
                operator,
            )?
        } else {
            restoration_of_format_1(&heading, operator)?
        };

        let mut runner = Self { epoch, ..Self::new(operator) };
        let name = operator.kind();
        let version = restoration.saved.version;
        if let Err(error) = runner.shard.load(body, &restoration) {
            if version == operator.version() {
                return Err(RestoreError::Damaged);
            }
            let wanted = format!("version {}: {error}", operator.version());
            return Err(RestoreError::Mismatch { saved: format!("version {version} of {name}"), wanted });
        }
        runner.shard.finish_loading();
        if matches!(restoration.format, KeyFormat::One { .. }) && !runner.shard.states_suit_operator() {
            let wanted = format!("{name} {}", Description::of(operator).options);
            return Err(RestoreError::Mismatch { saved: format!("{name} with other settings"), wanted });
        }
        Ok(runner)
    }
}

fn restoration_of_format_2(saved: Description, operator: &Operator) -> Result<Restoration, RestoreError> {
    let wanted = Description::of(operator);
    if saved.estimator != wanted.estimator || saved.version > wanted.version || !saved.has_columns_of(&wanted)
    {
        return Err(RestoreError::Mismatch { saved: identify(&saved), wanted: identify(&wanted) });
    }
    for change in saved.options.changes(&operator.options) {
        if change.on_change != OnChange::Keep {
            let [saved, wanted] = change.typed().map(|option| format!("{} with {option}", operator.kind()));
            return Err(RestoreError::Mismatch { saved, wanted });
        }
    }
    Ok(Restoration { format: KeyFormat::Two, saved, reuse: Reuse::Resume })
}

/// In format 1 the `heading` is all that is known of the operator: its estimator, version, schema and window.
fn restoration_of_format_1(heading: &str, operator: &Operator) -> Result<Restoration, RestoreError> {
    let window = match operator.window {
        WindowSize::Count(count) => format!("Count({count})"),
        WindowSize::Span(ticks) => format!("Span({ticks})"),
        _ => "All".to_owned(),
    };
    let expected = |description: &Description| {
        format!("{} with the window {window}, in format 1", identify(description))
    };
    let wanted = Description::of(operator);
    let version = heading.strip_prefix(operator.kind()).and_then(|rest| rest.split(' ').nth(1)?.parse().ok());
    let saved = Description { version: version.unwrap_or(wanted.version), ..wanted.clone() };
    if heading != expected(&saved) || saved.version > wanted.version {
        let wanted = format!("{} with the window {window}", identify(&wanted));
        return Err(RestoreError::Mismatch { saved: heading.to_owned(), wanted });
    }
    let format = KeyFormat::One { estimator: Box::new(operator.clone()), version: saved.version };
    Ok(Restoration { format, saved, reuse: Reuse::Resume })
}

/// An operator's estimator, version and schema. Format 1's headings begin with exactly this.
fn identify(description: &Description) -> String {
    let Description { estimator, version, values, texts, tags, weighted, .. } = description;
    let weighted = if *weighted { "weighted " } else { "" };
    let texts = String::from_iter(texts.iter().chain(tags).map(|name| format!(", {name:?}")));
    format!("{estimator} {version} on {weighted}{values:?}{texts}")
}
