//! Standing queries: a question asked once, whose answer stays current.
//!
//! A [`spec`] is a query as the user wrote it, and a [`view`] the same fitted to the job's columns.
//! The [`manager`] sends it through the dataflow as a command, so that every worker's [`evaluator`] takes
//! it up at the same epoch. From then on the watchers turn changes to their keys into [`updates`]:
//! rows, and integer deltas for views across keys, which differential reduces to a [`summary`].
//! The [`board`] holds the answers as of the latest complete epoch.

mod answers;
mod board;
mod declared;
mod evaluator;
mod inquiry;
mod manager;
mod pooling;
mod portrait;
mod sheet;
mod spec;
mod store;
mod subscription;
mod summary;
mod survey;
mod updates;
mod view;
mod watched;

pub(crate) use board::{Answer, Entry};
pub(crate) use declared::Declared;
pub(crate) use evaluator::QueryEvaluator;
pub(crate) use inquiry::{Census, Detailed, KeyList, KeyOrder, KeySearch, OperatorCensus};
pub(crate) use manager::{CommandSender, QueryError, QueryManager};
pub(crate) use portrait::Portrait;
pub(crate) use spec::{Fault, Spec};
pub(crate) use subscription::{Ending, Revision};
pub(crate) use summary::{Summary, conclude, leaders};
pub(crate) use updates::{Command, Id, Notice, Updates};
