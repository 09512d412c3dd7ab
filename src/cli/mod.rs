//! The command line.

mod backtest;
mod entry;
mod file;
mod inputs;
mod offer;
mod options;
mod outlet;
mod pipeline;
#[cfg(test)]
mod posts;
mod registry;
mod resume;
mod run;
mod state;
mod supervise;
mod wiring;

pub use registry::Registry;
