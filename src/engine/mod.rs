//! Runs an estimator over keys: their clocks, their windows and their state.
//!
//! A reading passes the [`guard`] against wrong clocks, the [`reorder`] that puts it in order,
//! perhaps the [`resampler`], and then joins its [`key`]'s window. A [`shard`] is one worker's keys
//! in one [`stage`] of a job, and a [`chain`] its shards in all of them.

mod chain;
mod change_set;
mod erased;
mod guard;
mod key;
mod operator;
mod plotting;
mod projection;
mod reorder;
mod resampler;
mod runner;
mod settings;
mod shard;
mod stage;

pub(crate) use chain::Chain;
pub(crate) use change_set::{Detail, Touched};
pub(crate) use key::KeyView;
pub use operator::Operator;
pub(crate) use plotting::Plotted;
pub(crate) use projection::Projection;
pub use runner::{RestoreError, Runner};
pub use settings::{Duplicates, Emit, Settings, WindowSetting};
pub(crate) use shard::Shard;
pub(crate) use stage::Stage;
