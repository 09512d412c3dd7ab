//! The command line.

mod options;
mod registry;
mod run;

pub use registry::Registry;
