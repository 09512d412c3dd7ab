//! Inputs that never end: posts, brokers and files that grow.
//!
//! Each puts a [`delivery`] at a time into its [`inbox`]. The [`intake`] takes all that waits, has the
//! [`decoder`] make one batch of it, appends that to the [`log`] if its source cannot give it
//! again, deals it, and only then acknowledges.

mod body;
mod bookmark;
mod decoder;
mod delivery;
mod epoch;
mod feeders;
mod follow;
mod idempotency;
mod inbox;
mod intake;
#[cfg(feature = "kafka")]
mod kafka;
mod log;
mod mqtt;
mod receipt;
mod waiting;

pub(crate) use bookmark::Bookmark;
pub(crate) use delivery::{Naming, Post, PostSyntax};
pub(super) use feeders::check_url;
pub(crate) use idempotency::{IdempotencyCache, KeyDigest};
pub(crate) use inbox::Inbox;
pub(super) use intake::Intake;
pub(crate) use log::{EntryVisitor, LogEntry, LogLocation, WriteAheadLog};
pub(crate) use receipt::{BadLine, Receipt, Refusal};
pub(crate) use waiting::Check;
