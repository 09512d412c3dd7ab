//! Rows, in their format, on their way to a file or a pipe.

use std::fs::File;
use std::io;
use std::ops::Range;

use parquet::errors::ParquetError;

use super::parquet::ParquetGroups;
use super::{FlushBarrier, Format, OutputFile, OutputFormat, OutputMark, RenderedResults};
use crate::error::Error;

/// Takes rows in the order of output.
pub(crate) trait Consumer {
    fn write(&mut self, piece: &RenderedResults, rows: Range<usize>) -> Result<(), Error>;

    /// Passes on any buffered rows, at the end of an epoch.
    fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }

    /// For a checkpoint: how far the consumer's file has been written, and a handle through which to sync it.
    fn mark(&mut self) -> Result<Option<(OutputMark, File)>, Error> {
        Ok(None)
    }

    /// What a checkpoint must wait for, if the rows go to a server.
    fn flush_barrier(&self) -> Option<FlushBarrier> {
        None
    }
}

/// A consumer that writes rows to a file or to standard output.
pub(crate) struct Sink {
    file: OutputFile,
    parquet: Option<ParquetGroups>,
}

impl Sink {
    pub(crate) fn new(mut file: OutputFile, format: &Format) -> Result<Self, Error> {
        let parquet = if format.kind == OutputFormat::Parquet {
            Some(ParquetGroups::new(format, &file.trailer).map_err(|error| parquet_error(&file, error))?)
        } else {
            None
        };
        if parquet.is_none() {
            file.begin_text(&format.header())?;
        } else if file.length == 0 {
            file.append(&format.header())?;
        }
        Ok(Self { file, parquet })
    }

    /// Writes the open row group, if the format is Parquet.
    fn write_group(&mut self) -> Result<(), Error> {
        let Some(parquet) = &mut self.parquet else { return Ok(()) };
        let group = parquet.take_group(self.file.length).map_err(|error| parquet_error(&self.file, error))?;
        self.file.append(&group)
    }

    /// Lists the row groups that have been written in the file's chain, if the format is Parquet.
    fn extend_chain(&mut self) -> Result<(), Error> {
        let Some(parquet) = &mut self.parquet else { return Ok(()) };
        let segment =
            parquet.take_segment(self.file.chain_end).map_err(|error| parquet_error(&self.file, error))?;
        if let Some(segment) = segment {
            self.file.append(&segment)?;
            self.file.chain_end = self.file.length;
        }
        Ok(())
    }

    /// The [`OutputMark::trailer`] as of now.
    fn trailer(&self) -> Result<Vec<u8>, Error> {
        match &self.parquet {
            Some(parquet) => parquet.footer().map_err(|error| parquet_error(&self.file, error)),
            None => Ok(Vec::new()),
        }
    }

    /// Completes the output with the rows written so far, also after a failure.
    pub(crate) fn close(mut self) -> Result<(), Error> {
        self.write_group()?;
        let trailer = self.trailer()?;
        self.file.finish(trailer)
    }
}

impl Consumer for Sink {
    fn write(
        &mut self,
        RenderedResults { results, text, bounds, ids }: &RenderedResults,
        rows: Range<usize>,
    ) -> Result<(), Error> {
        let Some(parquet) = &mut self.parquet else {
            return self.file.append(&text[bounds[rows.start]..bounds[rows.end]]);
        };
        parquet.push(results, rows, ids).map_err(|error| parquet_error(&self.file, error))?;
        if parquet.is_full() { self.write_group() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.file.flush()
    }

    fn mark(&mut self) -> Result<Option<(OutputMark, File)>, Error> {
        self.write_group()?;
        if !self.file.is_followed() {
            return self.file.flush().map(|()| None);
        }
        self.extend_chain()?;
        let trailer = self.trailer()?;
        self.file.mark(trailer)
    }
}

fn parquet_error(file: &OutputFile, error: ParquetError) -> Error {
    Error::io(&file.name)(io::Error::other(error))
}
