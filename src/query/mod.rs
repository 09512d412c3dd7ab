//! Standing queries: a question asked once, whose answer stays current.
//!
//! A [`spec`] is a query as the user wrote it, and a [`plan`] is that query bound to the job's columns.
//! The [`manager`] sends a query through the dataflow as a command, so that every worker's [`evaluator`]
//! starts it at the same epoch. From then on the evaluators turn changes to their keys into updates
//! ([`messages`]). A query about single keys gives rows at once ([`answers`]). A query across keys gives integer
//! deltas ([`pool_members`], [`pooling`], [`ranking`], [`totals`]), which differential reduces to a [`summary`] of each group
//! and then to rows. [`results`] holds the answers as of the latest complete epoch.
//!
//! A query is admitted by its [`cost`]. One that takes long keeps a [`backlog`] of keys, which the workers go through
//! between other epochs, as the [`pacer`] allows. One that outgrows its memory has [`omissions`].
//!
//! A [`lookup`] takes the same way through the dataflow, but is answered only once.

mod active;
mod answers;
mod backlog;
mod cell_sums;
mod cost;
mod declared;
mod descriptor;
mod evaluator;
mod index;
mod json_row;
mod lookup;
mod manager;
mod messages;
mod omissions;
mod pacer;
mod plan;
mod pool_members;
mod pooling;
mod posts;
mod ranking;
mod results;
mod shared;
mod spec;
mod stored;
mod subscription;
mod summary;
#[cfg(test)]
mod tests;
mod totals;

pub(crate) use cell_sums::CellSums;
pub(crate) use declared::DeclaredQuery;
pub(crate) use descriptor::QueryId;
pub(crate) use evaluator::QueryEvaluator;
pub(crate) use lookup::{
    AlertId, AlertSearch, AlertState, ChartRequest, KeyChart, KeyDetails, KeyList, KeyOrder, KeyPictures,
    KeySearch, ListedAlert, StageGauges, Stats, Survey, json_time_on, stages_with,
};
pub(crate) use manager::{CommandSender, QueryError, QueryManager, random_id};
pub(crate) use messages::{Command, ResultItem, Updates};
pub(crate) use pacer::Pacer;
pub(crate) use ranking::top_entries;
pub(crate) use results::Behind;
pub(crate) use shared::PlanCache;
pub(crate) use spec::{FieldError, Spec};
pub(crate) use stored::{OperatorFate, check_stored};
pub(crate) use subscription::{EndReason, Revision, Subscription};
pub(crate) use summary::{GroupSummary, group_answer};
pub(crate) use totals::add_up;
