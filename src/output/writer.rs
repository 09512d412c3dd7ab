//! Merges the workers' rows back into the order of the input, and writes them.

use std::fs::File;

use super::{Account, Consumer, Ledger, OutputFile, OutputMark, Piece};
use crate::error::Error;
use crate::record::{Figure, Results, Signal};

pub(crate) struct Writer<'a> {
    consumer: &'a mut dyn Consumer,
    ledger: &'a mut Ledger,
    figures: Vec<Figure>,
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

impl<'a> Writer<'a> {
    pub(crate) fn new(consumer: &'a mut dyn Consumer, ledger: &'a mut Ledger) -> Self {
        Self { consumer, ledger, figures: Vec::new() }
    }

    /// The first so many figures, in the order of their keys' first records.
    pub(crate) fn figures(mut self, most: usize) -> Vec<Figure> {
        self.figures.sort_by_key(|figure| figure.order);
        self.figures.truncate(most);
        self.figures
    }

    /// Writes one epoch, and returns it with its signal. `next(worker)` waits for that worker's next piece.
    pub(crate) fn write_epoch(
        &mut self,
        workers: usize,
        mut next: impl FnMut(usize) -> Result<Piece, Error>,
    ) -> Result<(u64, Option<Signal>), Error> {
        // A cursor rests at the end of its piece only if that is the epoch's last.
        let mut fetch = |worker, ledger: &mut Ledger| loop {
            let mut cursor = Cursor { piece: next(worker)?, row: 0, reject: 0 };
            self.figures.append(&mut cursor.piece.results.figures);
            ledger.account.tally.add(&cursor.piece.results.tally);
            if cursor.peek().is_some() || !cursor.piece.results.partial {
                return Ok::<_, Error>(cursor);
            }
        };
        let mut cursors =
            (0..workers).map(|worker| fetch(worker, self.ledger)).collect::<Result<Vec<_>, _>>()?;
        let Results { epoch, signal, .. } = cursors[0].piece.results;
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
                self.consumer.write(&cursor.piece, cursor.row..cursor.row + run)?;
                self.ledger.account.written += run as u64;
                cursor.row += run;
            } else {
                self.ledger.reject(&results.rejects[cursor.reject])?;
                cursor.reject += 1;
            }
            if cursor.peek().is_none() && results.partial {
                *cursor = fetch(worker, self.ledger)?;
            }
            upcoming[worker] = cursor.peek();
        }
        self.ledger.file.as_mut().map_or(Ok(()), OutputFile::flush)?;
        self.consumer.flush().map(|()| (epoch, signal))
    }

    pub(crate) fn account(&self) -> Account {
        self.ledger.account.clone()
    }

    /// For a checkpoint: how far each file has been written, and a handle through which to sync it.
    pub(crate) fn mark(&mut self) -> Result<Vec<(OutputMark, File)>, Error> {
        let rejects = self.ledger.file.as_mut().map_or(Ok(None), |file| file.mark(Vec::new()))?;
        Ok(self.consumer.mark()?.into_iter().chain(rejects).collect())
    }
}
