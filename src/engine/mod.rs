//! Runs an estimator over keys: their clocks, their windows and their state.
//!
//! A reading passes the [`guard`] against wrong clocks, the [`sequencer`] that puts it in order,
//! perhaps the [`resampler`], and then joins its [`key`]'s window. A [`shard`] is one worker's keys.

mod erased;
mod guard;
mod key;
mod operator;
mod plotting;
mod resampler;
mod runner;
mod sequencer;
mod settings;
mod shard;

pub use operator::Operator;
pub(crate) use plotting::Plotted;
pub use runner::{RestoreError, Runner};
pub use settings::{Duplicates, Emit, Settings, WindowSetting};
pub(crate) use shard::Shard;
