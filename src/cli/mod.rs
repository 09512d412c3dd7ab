//! The command line.

mod backtest;
mod entry;
mod inputs;
mod options;
mod registry;
mod resume;
mod run;
mod state;
mod supervise;

pub use registry::Registry;
