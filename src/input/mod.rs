//! Files and pipes, as users have them, turned into batches of readings.
//!
//! A [`source`] yields [`text`]. [`infer`] works out a [`layout`] from its first part, and from then
//! on the [`reader`] only cuts it into chunks of [`work`], which workers split by their [`syntax`] and
//! read as [`cells`]. After the files come the [`live`] inputs.

mod cells;
mod column_names;
mod epoch_size;
#[cfg(test)]
mod fuzz;
mod holidays;
mod infer;
mod json_array;
mod labels;
mod layout;
mod live;
mod open_input;
mod options;
mod parquet;
mod planned;
mod points;
mod position;
mod preview;
mod reader;
mod recognition;
mod revision;
mod side_file;
mod sort_group;
mod sorter;
mod source;
mod syntax;
mod text;
mod ticker;
mod work;

pub(crate) use column_names::ColumnNames;
pub(crate) use holidays::read_holidays;
pub(crate) use infer::find_columns;
pub(crate) use labels::{Label, read_labels};
pub(crate) use live::{Admission, BadLine, Inbox, Post, PostSyntax, Receipt, Refusal};
pub(crate) use live::{Bookmark, ColumnCheck, Lineage};
pub(crate) use live::{EntryVisitor, IdempotencyCache, KeyDigest, LogEntry, LogLocation, WriteAheadLog};
pub(crate) use options::InputOptions;
pub(crate) use planned::PlannedInput;
pub(crate) use points::read_points;
pub(crate) use position::{Position, Progress, ResolvedColumns, SavedInput};
pub(crate) use preview::{Preview, preview};
pub(crate) use reader::Reader;
pub(crate) use recognition::{Recognised, recognise};
pub(crate) use revision::{ColumnRequest, ColumnRevision, SavedColumns};
pub(crate) use source::InputLocation;
pub(crate) use work::{EpochInput, EpochSink, HistoryGuard, InputProgress};
