//! Merges the workers' rows back into the order of the input, and writes them.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::Path;

use super::parquet::ParquetFile;
use super::{Format, Ledger, OutputFormat, Piece};
use crate::error::Error;

pub(crate) struct Writer {
    name: String,
    target: Target,
    pub(crate) ledger: Ledger,
}

enum Target {
    Text(BufWriter<Box<dyn Write + Send>>),
    Parquet(Box<ParquetFile>),
}

/// How far a worker's piece has been written.
struct Cursor {
    piece: Piece,
    row: usize,
    reject: usize,
}

impl Cursor {
    /// The order of what comes next, and whether it is a row. A reject goes before equal rows.
    fn peek(&self) -> Option<(u128, bool)> {
        let reject = self.piece.results.rejects.get(self.reject).map(|reject| (reject.order, false));
        reject.into_iter().chain(self.piece.results.heads.get(self.row).map(|head| (head.order, true))).min()
    }
}

impl Writer {
    /// Writes to `path`, or to standard output.
    pub(crate) fn new(path: Option<&Path>, format: &Format, ledger: Ledger) -> Result<Self, Error> {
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
        Ok(Self { target: target.map_err(Error::io(&name))?, name, ledger })
    }

    /// Writes one epoch. `next(worker)` waits for that worker's next piece.
    pub(crate) fn write_epoch(
        &mut self,
        workers: usize,
        mut next: impl FnMut(usize) -> Result<Piece, Error>,
    ) -> Result<(), Error> {
        // A cursor rests at the end of its piece only if that is the epoch's last.
        let mut fetch = |worker, ledger: &mut Ledger| loop {
            let cursor = Cursor { piece: next(worker)?, row: 0, reject: 0 };
            ledger.tally.add(&cursor.piece.results.tally);
            if cursor.peek().is_some() || !cursor.piece.results.partial {
                return Ok::<_, Error>(cursor);
            }
        };
        let mut cursors =
            (0..workers).map(|worker| fetch(worker, &mut self.ledger)).collect::<Result<Vec<_>, _>>()?;
        let mut upcoming: Vec<_> = cursors.iter().map(Cursor::peek).collect();
        while let Some(((_, is_row), worker)) =
            upcoming.iter().zip(0..).filter_map(|(next, worker)| Some(((*next)?, worker))).min()
        {
            upcoming[worker] = None;
            let cursor = &mut cursors[worker];
            let results = &cursor.piece.results;
            if is_row {
                let others = upcoming.iter().flatten().map(|(order, _)| *order);
                let until = others
                    .chain(results.rejects.get(cursor.reject).map(|reject| reject.order))
                    .min()
                    .unwrap_or(u128::MAX);
                let run =
                    1 + results.heads[cursor.row + 1..].iter().take_while(|head| head.order < until).count();
                self.write_rows(&cursor.piece, cursor.row..cursor.row + run)?;
                cursor.row += run;
            } else {
                self.ledger.reject(&results.rejects[cursor.reject])?;
                cursor.reject += 1;
            }
            if cursor.peek().is_none() && results.partial {
                *cursor = fetch(worker, &mut self.ledger)?;
            }
            upcoming[worker] = cursor.peek();
        }
        self.flush()
    }

    fn write_rows(&mut self, piece: &Piece, rows: Range<usize>) -> Result<(), Error> {
        self.ledger.written += rows.len() as u64;
        match &mut self.target {
            Target::Text(file) => {
                file.write_all(&piece.text[piece.bounds[rows.start]..piece.bounds[rows.end]])
            }
            Target::Parquet(file) => file.write(&piece.results, &piece.results.heads[rows]).map_err(io_error),
        }
        .map_err(Error::io(&self.name))
    }

    fn flush(&mut self) -> Result<(), Error> {
        self.ledger.flush()?;
        match &mut self.target {
            Target::Text(file) => file.flush().map_err(Error::io(&self.name)),
            Target::Parquet(_) => Ok(()),
        }
    }

    /// Completes the output with the rows written so far, also after a failure.
    pub(crate) fn close(&mut self) -> Result<(), Error> {
        if let Target::Parquet(file) = &mut self.target {
            file.close().map_err(io_error).map_err(Error::io(&self.name))?;
        }
        self.flush()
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
