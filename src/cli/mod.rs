//! The command line: flags and terminal output. It describes a job, which [`job`](crate::job) runs.

mod completions;
mod demo;
mod export;
mod frames;
mod one_line;
mod registry;
mod signals;
mod state;

pub use registry::Registry;
