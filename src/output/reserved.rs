//! An output whose columns are not known yet.

use std::fs::File;
use std::ops::Range;

use super::{Consumer, OutputFile, OutputMark, RenderedResults};
use crate::error::Error;

/// A file that checkpoints follow while its stage waits to be built. It stays empty until then.
pub(crate) struct ReservedFile(pub(crate) OutputFile);

impl Consumer for ReservedFile {
    fn write(&mut self, _: &RenderedResults, _: Range<usize>) -> Result<(), Error> {
        unreachable!("a stage has no rows before it is built")
    }

    fn mark(&mut self) -> Result<Option<(OutputMark, File)>, Error> {
        self.0.mark(Vec::new())
    }
}
