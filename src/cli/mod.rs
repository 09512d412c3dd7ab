//! The command line.

mod backtest;
mod entry;
mod inputs;
mod options;
mod outlet;
mod pipeline;
mod registry;
mod resume;
mod run;
mod state;
mod supervise;
mod wiring;

pub use registry::Registry;
