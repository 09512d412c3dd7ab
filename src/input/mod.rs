//! Files and pipes, as users have them, turned into batches of readings.
//!
//! A [`source`] yields [`text`]. [`infer`] works out a [`layout`] from its first part, and from then
//! on the [`reader`] only cuts it into chunks of [`work`], which workers split by their [`syntax`] and
//! read as [`cells`] after any [`shaping`]. A Parquet file or a program gives [`frame`]s instead, whose cells have types. After the files come the [`live`] inputs.
//! The formats of monitoring systems are in [`metrics`].

mod cells;
mod column_names;
mod content;
mod epoch_size;
mod frame;
#[cfg(test)]
mod fuzz;
mod holidays;
mod infer;
mod json_array;
mod labels;
mod layout;
mod live;
mod metrics;
mod open_input;
mod options;
mod parquet_text;
mod planned;
mod points;
mod position;
mod preview;
mod reader;
mod recognition;
mod revision;
mod shaping;
mod side_file;
mod sort_group;
mod sorter;
mod source;
mod syntax;
mod text;
mod ticker;
mod unread;
mod unwrapping;
mod work;

pub use cells::Field;
pub(crate) use column_names::ColumnNames;
pub(crate) use frame::{Frame, FrameSource, FrameWork};
pub(crate) use holidays::read_holidays;
pub(crate) use infer::find_columns;
pub(crate) use labels::{Label, read_labels};
pub(crate) use live::{Admission, BadLine, Inbox, Post, PostBody, PostSyntax, Precision, Receipt, Refusal};
pub(crate) use live::{Bookmark, ColumnCheck, Lineage};
pub(crate) use live::{EntryVisitor, IdempotencyCache, KeyDigest, LogEntry, LogLocation, WriteAheadLog};
pub(crate) use metrics::{DeclaredTypes, MetricsError, Samples, otlp, remote_write};
pub(crate) use options::{InputOptions, zone};
pub(crate) use planned::PlannedInput;
pub(crate) use points::read_points;
pub(crate) use position::{Position, Progress, ResolvedColumns, SavedInput};
pub(crate) use preview::{Preview, preview};
pub(crate) use reader::Reader;
pub(crate) use recognition::{Recognised, recognise};
pub(crate) use revision::{ColumnRequest, ColumnRevision, SavedColumns};
pub(crate) use side_file::SideInput;
pub(crate) use source::InputLocation;
pub(crate) use work::{EpochInput, EpochSink, HistoryGuard, InputProgress};
