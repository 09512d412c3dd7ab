//! The command line.

mod backtest;
mod entry;
mod options;
mod registry;
mod run;

pub use registry::Registry;
