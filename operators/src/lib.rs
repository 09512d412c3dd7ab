//! The windows, kernels and estimators of kernelflow, without dataflow or I/O.
//!
//! The crate `kernelflow` runs these and re-exports all of them. To add a method of your own,
//! implement [`Estimator`].
//!
//! What these pages hide serves that crate alone, and may change in any release.

mod autocorrelation;
mod bandwidth;
mod calendar;
mod capability;
mod covariance;
mod domain;
mod estimator;
mod estimators;
#[doc(hidden)]
pub mod evaluation;
mod figure;
mod grid;
mod kernel;
#[doc(hidden)]
pub mod labels;
mod least_squares;
#[doc(hidden)]
pub mod limits;
mod numerics;
mod options;
mod points;
mod pool;
mod regression;
mod rows;
mod setting;
#[doc(hidden)]
pub mod steering;
mod time;
#[doc(hidden)]
pub mod views;
mod window;

pub use bandwidth::Bandwidth;
pub use calendar::Calendar;
pub use capability::{Alert, Capability, Distribution};
pub use covariance::Covariance;
pub use domain::Domains;
pub use estimator::{Answers, Estimator, Inputs, Plan, Question, Schema};
pub use estimators::backtest::{Backtest, BacktestParams, Folds, FoldsParams};
pub use estimators::classify::{Classify, ClassifyParams, Method, Priors};
pub use estimators::density::{Density, DensityParams};
pub use estimators::forecast::{Forecast, ForecastParams, Point};
pub use estimators::mixture::{Components, Mixture, MixtureParams};
pub use estimators::monitor::{Direction, Monitor, MonitorParams};
pub use estimators::rbf::{Rbf, RbfParams};
pub use estimators::smooth::{Family, Smooth, SmoothParams, Variance};
pub use figure::{Layer, Mark, Panel, Tone, Trace};
pub use grid::Grid;
pub use kernel::Kernel;
pub use options::{OnChange, Options};
pub use points::Points;
pub use regression::Width;
pub use rows::{Cell, Column, ColumnKind, RowView, Rows, Status};
pub use setting::SettingError;
pub use time::{Clock, Interval, Span};
#[doc(hidden)]
pub use window::Future;
pub use window::{Change, Removed, Sample, Texts, Window, WindowSize};
