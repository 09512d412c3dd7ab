//! Files and pipes, as users have them, turned into batches of readings.
//!
//! A [`source`] yields text. [`infer`] settles a [`layout`] from its first part, and from then on
//! the [`reader`] only cuts it into chunks, which workers split by their [`syntax`] and read as
//! [`cells`]. After the files come the [`live`] inputs.

mod cells;
mod infer;
mod json_array;
mod labels;
mod layout;
mod live;
mod opened;
mod options;
mod parquet;
mod points;
mod position;
mod preview;
mod reader;
mod recognition;
mod sorter;
mod source;
mod syntax;
mod tail;
mod text;

pub(crate) use infer::find_columns;
pub(crate) use labels::{Label, read_labels};
pub(crate) use live::{BadLine, Inbox, Post, PostSyntax, Receipt, Refusal};
pub(crate) use live::{Bookmark, Check};
pub(crate) use live::{EntryVisitor, IdempotencyCache, KeyDigest, LogEntry, LogLocation, WriteAheadLog};
pub(crate) use options::InputOptions;
pub(crate) use points::read_points;
pub(crate) use position::{Input, Position, Progress, ResolvedColumns};
pub(crate) use preview::preview;
pub(crate) use reader::{History, Moves, Past, Planned, Reader, Work};
pub(crate) use recognition::{Recognised, recognise};
pub(crate) use source::Source;
