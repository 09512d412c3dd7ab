//! Standing queries: a question asked once, whose answer stays current.
//!
//! A [`spec`] is a query as the user wrote it, and a [`view`] the same fitted to the job's columns.
//! The [`desk`] sends it through the dataflow as a command, so that every worker's [`watcher`] takes
//! it up at the same epoch. From then on the watchers turn changes to their keys into [`news`]:
//! rows, and integer deltas for views across keys, which differential reduces to a [`summary`].
//! The [`board`] holds the answers as of the latest complete epoch.

mod answers;
mod board;
mod declared;
mod desk;
mod inquiry;
mod news;
mod pooling;
mod portrait;
mod sheet;
mod spec;
mod store;
mod subscription;
mod summary;
mod survey;
mod view;
mod watched;
mod watcher;

pub(crate) use board::{Answer, Entry};
pub(crate) use declared::Declared;
pub(crate) use desk::{Desk, Line, Trouble};
pub(crate) use inquiry::{Census, Detailed, KeyList, KeyOrder, KeySearch, OperatorCensus};
pub(crate) use news::{Command, Id, News, Notice};
pub(crate) use portrait::Portrait;
pub(crate) use spec::{Fault, Spec};
pub(crate) use subscription::{Ending, Revision};
pub(crate) use summary::{Summary, conclude, leaders};
pub(crate) use watcher::Watcher;
