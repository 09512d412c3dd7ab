//! Inputs that never end: posts, brokers and files that grow.
//!
//! Each input puts one [`delivery`] at a time into its [`inbox`]. The [`intake`] gathers all that waits
//! into an [`epoch`], and has the [`decoder`] make one batch of it. After its [`admission`], it appends
//! that batch to the [`log`] if the input cannot give it again, sends it to the workers, and only then acknowledges it.

mod admission;
mod body;
mod bookmark;
mod decoder;
mod delivery;
mod dialect;
mod epoch;
mod feeders;
mod first_message;
mod follow;
mod idempotency;
mod inbox;
mod intake;
#[cfg(feature = "kafka")]
mod kafka;
mod log;
mod mqtt;
mod receipt;
mod schema_registry;

pub(crate) use admission::Admission;
pub(crate) use bookmark::Bookmark;
pub(crate) use delivery::{Post, PostBody, PostSyntax, Precision};
pub(super) use feeders::check_url;
pub(crate) use first_message::ColumnCheck;
pub(crate) use follow::{Beginning, Lineage};
pub(crate) use idempotency::{IdempotencyCache, KeyDigest};
pub(crate) use inbox::Inbox;
pub(super) use intake::Intake;
pub(crate) use log::{EntryVisitor, LogEntry, LogLocation, WriteAheadLog};
pub(crate) use receipt::{BadLine, Receipt, Refusal};
