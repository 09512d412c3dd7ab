//! Records on their way in, rows on their way out, and the account of both.

mod batch;
mod keys;
mod reading;
mod results;
mod tally;
mod text;

use serde::{Deserialize, Serialize};

use crate::{Cell, Status};
pub(crate) use batch::{Batch, BatchBuilder, Signal, is_whole_enough, slot_of_key, worker_of_slot};
pub(crate) use keys::Keys;
pub(crate) use reading::{Head, Held, Origin, Reading, Readings};
pub(crate) use results::{Figure, Results, RowHead};
pub(crate) use tally::Tally;
pub use tally::{Reason, Reject};
pub(crate) use text::{write_number, write_time};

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
    /// Its weight, if the schema is weighted.
    pub weight: f64,
}

impl Record {
    /// A record of weight 1.
    pub fn new(key: impl Into<String>, time: i64, values: impl Into<Vec<f64>>) -> Self {
        Self { key: key.into(), time, values: values.into(), weight: 1.0 }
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
