//! Records on their way in, rows on their way out, and the counts of what became of them.

mod batch;
mod counters;
mod frame_types;
mod instruction;
mod keys;
mod provenance;
mod reading;
mod results;
mod text;

use serde::{Deserialize, Serialize};

use crate::{Cell, Status};
pub(crate) use batch::{
    Batch, BatchBuilder, SLOTS, Signal, has_required_values, push_text, rejects_in, slot_of_key,
    worker_of_slot,
};
pub(crate) use counters::Counters;
pub use counters::{Reason, Reject};
pub(crate) use frame_types::{FrameTypes, unit_nanos};
pub(crate) use instruction::{Action, Instruction, Silence};
pub(crate) use keys::Keys;
pub(crate) use provenance::{PostSpan, Provenance};
pub(crate) use reading::{EARLIEST_EPOCH, Head, Origin, OwnedRecord, Reading, Readings, SeriesKind};
pub(crate) use results::{Figure, Results, RowHead};
pub(crate) use text::{write_local_date, write_number, write_reading, write_time, zone_name};

/// What the name of every metric that holds results begins with, and the label that names their operator.
pub(crate) const RESULT_PREFIX: &str = "kernelflow_";
pub(crate) const OPERATOR_LABEL: &str = "kernelflow_operator";

/// One observation of one series.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// The series that it belongs to.
    pub key: String,
    /// The event time, on the schema's [`Clock`](crate::Clock).
    pub time: i64,
    /// A number for each of the schema's value columns.
    pub values: Vec<f64>,
    /// The record's weight, if the schema is weighted.
    pub weight: f64,
    /// A cell for each of the schema's columns of text. Those left out at the end are empty.
    pub texts: Vec<String>,
    /// A cell for each of the schema's tags, likewise.
    pub tags: Vec<String>,
}

impl Record {
    /// A record of weight 1, without text.
    pub fn new(key: impl Into<String>, time: i64, values: impl Into<Vec<f64>>) -> Self {
        Self {
            key: key.into(),
            time,
            values: values.into(),
            weight: 1.0,
            texts: Vec::new(),
            tags: Vec::new(),
        }
    }

    /// The same record with this text. A label comes first.
    #[must_use]
    pub fn with_texts(self, texts: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { texts: texts.into_iter().map(Into::into).collect(), ..self }
    }

    /// The same record with these tags.
    #[must_use]
    pub fn with_tags(self, tags: impl IntoIterator<Item: Into<String>>) -> Self {
        Self { tags: tags.into_iter().map(Into::into).collect(), ..self }
    }
}

/// One result.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Row {
    /// The series that it is about.
    pub key: String,
    /// The time of the record that it answers or follows.
    pub time: i64,
    /// That record's values, or the point that was asked about. One that is lacking is NaN.
    pub values: Vec<f64>,
    /// A cell for each of the [operator's columns](crate::Operator::columns).
    pub cells: Vec<Cell>,
    /// How far to trust the cells.
    pub status: Status,
}
