//! Streaming kernel methods over keyed sliding windows, on timely dataflow.
//!
//! An [`Operator`] is an [`Estimator`] with its settings. Put it on a timely stream with
//! [`Estimate`], or drive it from your own loop with a [`Runner`]:
//!
//! ```
//! use kernelflow::{Clock, Forecast, ForecastParams, Operator, Record, Runner, Schema, Settings};
//!
//! let mut params = ForecastParams::default();
//! params.order = Some(2);
//! let schema = Schema::new(["level"], Clock::Positions);
//! let operator = Operator::new::<Forecast>(&params, schema, &Settings::default())?;
//!
//! let wave = |step: i64| (step as f64 / 5.0).sin();
//! let mut runner = Runner::new(&operator);
//! let (rows, rejects) = runner.push((0..100).map(|step| Record::new("tank", step, [wave(step)])));
//!
//! let forecast = rows[99].cells[operator.column("forecast").unwrap()].number().unwrap();
//! assert!((forecast - wave(100)).abs() < 1e-6 && rejects.is_empty());
//! # Ok::<(), kernelflow::SettingError>(())
//! ```
//!
//! A [`FrameRunner`] takes and gives Arrow columns.
//! A [`Job`] runs operators from files and brokers to outputs, with checkpoints and the HTTP service.
//! To give an estimator of your own the whole command line, add it to a [`Registry`].
//!
//! [`timely`], [`differential_dataflow`], [`arrow_array`] and [`clap`] are re-exported, so that your versions agree with these.

mod cli;
mod cluster;
mod codec;
mod console;
mod dataflow;
mod durable;
mod engine;
mod error;
mod flags;
#[cfg(test)]
mod fuzzing;
mod health;
mod input;
mod job;
mod limits;
mod locking;
mod memory;
mod output;
mod pipeline;
mod place;
mod plot;
mod query;
mod record;
mod remote;
mod report;
mod service;
mod state;
mod supervisor;

// A fuzz test shares a file with the tests that name this crate from outside.
#[cfg(test)]
extern crate self as kernelflow;

pub use arrow_array;
pub use arrow_schema;
pub use clap;
pub use cli::Registry;
pub use dataflow::{Estimate, differential_dataflow, timely};
pub use engine::{Aggregate, Duplicates, Emit, Operator, RestoreError, Runner, Settings, WindowSetting};
pub use input::Field;
pub use job::{FrameResults, FrameRunner, Job, JobError, JobOperator, JobOutcome, JobSource, StopHandle};
#[doc(inline)]
pub use kernelflow_operators::{
    Alert, Answers, Backtest, BacktestParams, Bandwidth, Calendar, Capability, Cell, Change, Classify,
    ClassifyParams, Clock, Column, ColumnKind, Components, Covariance, Density, DensityParams, Direction,
    Distribution, Domains, Estimator, Family, Folds, FoldsParams, Forecast, ForecastParams, Grid, Inputs,
    Interval, Kernel, Layer, Mark, Method, Mixture, MixtureParams, Monitor, MonitorParams, OnChange, Options,
    Panel, Plan, Point, Points, Priors, Question, Rbf, RbfParams, Removed, RowView, Rows, Sample, Schema,
    SettingError, Smooth, SmoothParams, Span, Status, Texts, Tone, Trace, Variance, Width, Window,
    WindowSize,
};
pub use record::{Reason, Record, Reject, Row};
