//! The command line.

mod backtest;
mod demo;
mod entry;
mod file;
mod inputs;
mod offer;
mod options;
mod outlet;
mod pipeline;
mod registry;
mod resume;
mod run;
mod serving;
mod state;
mod supervise;
mod wiring;

pub use registry::Registry;
