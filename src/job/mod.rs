//! A job, from its description to its closing summary.
//!
//! A [`plan`] says what the job reads, computes and writes. [`prepare`] agrees with the other processes
//! on a checkpoint, opens the [`inputs`] and builds the operators. [`run`] runs them, under [`supervise`].
//! A program describes a job through the public [`builder`].
//!
//! On a restart, [`restart`] compares the plan with the checkpoint, and
//! [`resume`] then brings the outputs back to it. [`check`] makes the same comparison without running.

mod brokers;
mod builder;
mod check;
mod claim;
mod columns;
mod entry;
mod following;
mod frames;
mod guess;
mod host;
mod inputs;
mod notifying;
mod options;
mod outputs;
mod plan;
mod prepare;
mod reporting;
mod restart;
mod resume;
mod run;
mod serving;
mod sink;
mod supervise;
mod watchdog;
mod wiring;

pub use builder::{Job, JobError, JobOperator, JobSource, StopHandle};
pub(crate) use check::check_state;
pub(crate) use entry::{EstimatorEntry, input_flags, parsed};
pub(crate) use frames::saved_flags;
pub use frames::{FrameResults, FrameRunner};
pub(crate) use guess::{KnownColumns, is_guessed, split_names};
pub(crate) use options::{InputList, JobOptions, StageOptions, yield_taken_flags};
pub(crate) use plan::{Identity, JobPlan, SourcePlan, StagePlan};
pub(crate) use reporting::{AlertReporting, ForecastReporting, NoReport, RecordReporting};
pub(crate) use restart::upgrade;
pub(crate) use sink::SinkOptions;
pub use supervise::JobOutcome;
pub(crate) use supervise::{CheckedJob, RunningJob};
