//! Rows and rejects on their way to files, brokers and servers.

mod cells;
mod column_builder;
mod file;
mod format;
mod frame;
mod id;
mod line_protocol;
mod named_pipe;
mod parquet;
mod parquet_chain;
mod recovery;
mod reject_log;
mod remote;
mod remote_write;
mod reserved;
mod sink;
mod summary;
mod text;
mod writer;

pub(crate) use file::{OutputFile, OutputMark};
pub(crate) use format::{Format, OutputFormat, RenderedResults, Style};
pub(crate) use frame::{FrameWriter, rejects_frame};
pub(crate) use recovery::{Claim, InspectedOutput, Recovery};
pub(crate) use reject_log::RejectLog;
pub(crate) use remote::{
    DeliveryContext, Destination, FlushBarrier, History, HttpOptions, Message, Notifying, RemoteSink,
    SinkStage, Template,
};
pub(crate) use reserved::ReservedFile;
pub(crate) use sink::{Consumer, Sink};
pub(crate) use summary::RunSummary;
pub(crate) use text::{is_formula, write_csv, write_json};
pub(crate) use writer::Writer;
