//! Rows and rejects on their way to files.

mod format;
mod ledger;
mod parquet;
mod sink;
mod text;
mod writer;

pub(crate) use format::{Format, OutputFormat, Piece};
pub(crate) use ledger::Ledger;
pub(crate) use sink::{Consumer, Sink};
pub(crate) use writer::Writer;
