//! What the dataflow needs of the job around it.
//!
//! A source that has had no record has no columns, so its stages cannot be built. A job of several sources starts
//! without it, and its stages are stand-ins until its first record. [`coordinator`](super::coordinator) has the steps.

use std::sync::Arc;

use crate::engine::StageTable;
use crate::error::Error;
use crate::input::{InputOptions, Reader, ResolvedColumns};
use crate::output::{Format, Writer};

/// One process's stages, and the means to build those that are stand-ins.
pub(crate) trait StageHost: Send + Sync {
    fn table(&self) -> &StageTable;

    /// The formats of a stage's sinks. Without any, its writer gets rows that are not text.
    fn formats(&self, stage: usize) -> Vec<Arc<Format>>;

    /// Fails if a source's stages cannot run on these columns.
    fn check(&self, source: usize, columns: &ResolvedColumns, options: &InputOptions) -> Result<(), Error>;

    /// Builds a source's stages and puts them in the table, unless that has been done.
    fn build(&self, source: usize, columns: &ResolvedColumns) -> Result<(), Error>;

    /// Tells a reader what the built stages of its source ask of it.
    fn configure(&self, source: usize, reader: &mut Reader);
}

/// The outputs of all the stages.
pub(crate) trait OutputHost {
    /// A writer for each stage.
    fn writers(&mut self) -> Vec<Writer<'_>>;

    /// Opens the sinks of a source whose stages have just been built.
    fn open_built(&mut self, source: usize) -> Result<(), Error>;
}
