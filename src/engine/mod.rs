//! Runs an estimator over keys: their clocks, their windows and their state. It has no I/O and no threads.
//!
//! A record passes the [`guard`] against wrong clocks, the [`reorder`] buffer that puts it in time order,
//! perhaps the [`resampler`], and then joins its [`key`]'s window. A [`shard`] is one worker's keys in one
//! [`stage`] of a job, and a [`chain`] is that worker's shards in all the stages. [`snapshot`] turns keys into
//! bytes and back.

mod chain;
mod change_set;
mod counter;
mod description;
mod erased;
mod gate;
mod guard;
mod jumps;
mod key;
mod operator;
mod plotting;
mod projection;
mod released;
mod reorder;
mod resampler;
mod runner;
mod settings;
mod shard;
mod silences;
mod snapshot;
mod stage;

pub(crate) use chain::Chain;
pub(crate) use change_set::{Detail, Touched};
pub(crate) use description::{Description, OptionChange, SavedOptions};
pub(crate) use gate::{KeyGate, NO_MEMORY};
pub(crate) use key::KeyView;
pub use operator::Operator;
pub(crate) use plotting::Plotted;
pub(crate) use projection::Projection;
pub use runner::{RestoreError, Runner};
pub use settings::{Aggregate, Duplicates, Emit, Settings, WindowSetting};
pub(crate) use shard::{KeySink, Shard};
pub(crate) use silences::Silences;
pub(crate) use snapshot::{KeyFormat, Restoration, Reuse, saved_records};
pub(crate) use stage::{Stage, StageTable};
