//! Rows and rejects on their way to files, brokers and servers.

mod account;
mod file;
mod format;
mod id;
mod ledger;
mod line_protocol;
mod parquet;
mod recovery;
mod remote;
mod sink;
mod text;
mod writer;

pub(crate) use account::Account;
pub(crate) use file::{OutputFile, OutputMark};
pub(crate) use format::{Format, OutputFormat, Piece, Style};
pub(crate) use ledger::Ledger;
pub(crate) use recovery::{Claim, Recovery};
pub(crate) use remote::{Destination, Dispatch, RemoteSink, Ticket};
pub(crate) use sink::{Consumer, Sink};
pub(crate) use text::{write_csv, write_json};
pub(crate) use writer::Writer;
