//! Rows, in their format, on their way to a file or a pipe.

use std::fs::File;
use std::io;
use std::ops::Range;

use super::parquet::ParquetGroups;
use super::{FlushBarrier, Format, OutputFile, OutputFormat, OutputMark, Piece};
use crate::error::Error;

/// Takes rows in the order of output.
pub(crate) trait Consumer {
    fn write(&mut self, piece: &Piece, rows: Range<usize>) -> Result<(), Error>;

    /// An epoch has ended.
    fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// For a checkpoint: how far its file has been written, and a handle through which to sync it.
    fn mark(&mut self) -> Result<Option<(OutputMark, File)>, Error> {
        Ok(None)
    }

    /// For a checkpoint: what it must wait for, if the rows go to a server.
    fn flush_barrier(&self) -> Option<FlushBarrier> {
        None
    }
}

pub(crate) struct Sink {
    file: OutputFile,
    parquet: Option<ParquetGroups>,
}

impl Sink {
    pub(crate) fn new(mut file: OutputFile, format: &Format) -> Result<Self, Error> {
        let parquet =
            (format.kind == OutputFormat::Parquet).then(|| ParquetGroups::new(format, &file.trailer));
        let parquet = parquet.transpose().map_err(io::Error::other).map_err(Error::io(&file.name))?;
        if file.length == 0 {
            file.append(&format.header())?;
        }
        Ok(Self { file, parquet })
    }

    fn write_group(&mut self) -> Result<(), Error> {
        let Some(parquet) = &mut self.parquet else { return Ok(()) };
        let group = parquet.take_group(self.file.length).map_err(io::Error::other);
        self.file.append(&group.map_err(Error::io(&self.file.name))?)
    }

    /// Writes every row so far, and returns what must follow them at the end of the file.
    fn trailer(&mut self) -> Result<Vec<u8>, Error> {
        self.write_group()?;
        let footer = self.parquet.as_ref().map_or(Ok(Vec::new()), ParquetGroups::footer);
        footer.map_err(io::Error::other).map_err(Error::io(&self.file.name))
    }

    /// Completes the output with the rows written so far, also after a failure.
    pub(crate) fn close(mut self) -> Result<(), Error> {
        let trailer = self.trailer()?;
        self.file.append(&trailer)?;
        self.file.flush()
    }
}

impl Consumer for Sink {
    fn write(
        &mut self,
        Piece { results, text, bounds, ids }: &Piece,
        rows: Range<usize>,
    ) -> Result<(), Error> {
        let Some(parquet) = &mut self.parquet else {
            return self.file.append(&text[bounds[rows.start]..bounds[rows.end]]);
        };
        parquet.push(results, &results.heads[rows.clone()], ids.get(rows).unwrap_or_default());
        if parquet.is_full() { self.write_group() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.file.flush()
    }

    fn mark(&mut self) -> Result<Option<(OutputMark, File)>, Error> {
        let trailer = self.trailer()?;
        self.file.mark(trailer)
    }
}
