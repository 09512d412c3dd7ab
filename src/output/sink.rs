//! The file or pipe that rows go to.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use super::parquet::ParquetFile;
use super::{Format, OutputFormat, Piece};
use crate::error::Error;

/// Takes rows in the order of output.
pub(crate) trait Consumer {
    fn write(&mut self, piece: &Piece, rows: Range<usize>) -> Result<(), Error>;

    /// An epoch has ended.
    fn flush(&mut self) -> Result<(), Error> {
        Ok(())
    }
}

pub(crate) struct Sink {
    name: String,
    target: Target,
}

enum Target {
    Text(BufWriter<Box<dyn Write + Send>>),
    Parquet(Box<ParquetFile>),
}

impl Sink {
    /// Writes to `path`, or to standard output.
    pub(crate) fn create(path: Option<&Path>, format: &Format) -> Result<Self, Error> {
        let name = path.map_or("standard output".to_owned(), |path| path.display().to_string());
        let file: Box<dyn Write + Send> = match path {
            Some(path) => Box::new(File::create(path).map_err(Error::io(&name))?),
            None => Box::new(io::stdout()),
        };
        let target = if format.kind == OutputFormat::Parquet {
            ParquetFile::new(file, format).map(|file| Target::Parquet(Box::new(file))).map_err(io_error)
        } else {
            let mut file = BufWriter::with_capacity(1 << 16, file);
            file.write_all(&format.header()).map(|()| Target::Text(file))
        };
        Ok(Self { target: target.map_err(Error::io(&name))?, name })
    }

    /// Completes the output with the rows written so far, also after a failure.
    pub(crate) fn close(mut self) -> Result<(), Error> {
        if let Target::Parquet(file) = &mut self.target {
            file.close().map_err(io_error).map_err(Error::io(&self.name))?;
        }
        self.flush()
    }
}

impl Consumer for Sink {
    fn write(&mut self, piece: &Piece, rows: Range<usize>) -> Result<(), Error> {
        match &mut self.target {
            Target::Text(file) => {
                file.write_all(&piece.text[piece.bounds[rows.start]..piece.bounds[rows.end]])
            }
            Target::Parquet(file) => file.write(&piece.results, &piece.results.heads[rows]).map_err(io_error),
        }
        .map_err(Error::io(&self.name))
    }

    fn flush(&mut self) -> Result<(), Error> {
        match &mut self.target {
            Target::Text(file) => file.flush().map_err(Error::io(&self.name)),
            Target::Parquet(_) => Ok(()),
        }
    }
}

/// Unwraps an I/O error, so that a closed pipe is still known for one.
fn io_error(error: parquet::errors::ParquetError) -> io::Error {
    match error {
        parquet::errors::ParquetError::External(inner) => {
            inner.downcast().map_or_else(io::Error::other, |inner| *inner)
        }
        other => io::Error::other(other),
    }
}
