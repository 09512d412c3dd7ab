//! The command line.

mod backtest;
mod brokers;
mod completions;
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
mod sink;
mod state;
mod supervise;
mod wiring;

pub use registry::Registry;
