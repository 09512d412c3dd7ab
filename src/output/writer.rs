//! Merges the workers' rows back into the order of the input, and writes them.

use std::fs::File;

use super::{Consumer, FlushBarrier, OutputFile, OutputMark, Piece, RejectLog, RunSummary};
use crate::error::Error;
use crate::record::{Figure, Results};

/// The writer of one stage.
pub(crate) struct Writer<'a> {
    consumers: Vec<&'a mut dyn Consumer>,
    reject_log: &'a mut RejectLog,
    figures: &'a mut Vec<Figure>,
}

/// How far a worker's results have been written.
struct Cursor {
    /// The same results for each consumer, and at least once.
    pieces: Vec<Piece>,
    row: usize,
    reject: usize,
}

impl Cursor {
    /// The order of what comes next, and whether it is a row. A reject goes before equal rows.
    fn peek(&self) -> Option<(u128, bool)> {
        let Results { rejects, heads, .. } = self.results();
        let reject = rejects.get(self.reject).map(|reject| (reject.order, false));
        reject.into_iter().chain(heads.get(self.row).map(|head| (head.order, true))).min()
    }

    fn results(&self) -> &Results {
        &self.pieces[0].results
    }
}

impl<'a> Writer<'a> {
    pub(crate) fn new(
        consumers: Vec<&'a mut dyn Consumer>,
        reject_log: &'a mut RejectLog,
        figures: &'a mut Vec<Figure>,
    ) -> Self {
        Self { consumers, reject_log, figures }
    }

    /// Writes one round of an epoch. `next(worker)` waits for that worker's next results.
    pub(crate) fn write_round(
        &mut self,
        workers: usize,
        mut next: impl FnMut(usize) -> Result<Vec<Piece>, Error>,
    ) -> Result<(), Error> {
        // A cursor rests at the end of its results only if they are the round's last.
        let mut fetch = |worker, reject_log: &mut RejectLog| loop {
            let cursor = Cursor { pieces: next(worker)?, row: 0, reject: 0 };
            self.figures.extend_from_slice(&cursor.results().figures);
            reject_log.summary.counters.add(&cursor.results().counters);
            if cursor.peek().is_some() || !cursor.results().partial {
                return Ok::<_, Error>(cursor);
            }
        };
        let mut cursors =
            (0..workers).map(|worker| fetch(worker, self.reject_log)).collect::<Result<Vec<_>, _>>()?;
        let mut upcoming: Vec<_> = cursors.iter().map(Cursor::peek).collect();
        while let Some(((_, is_row), worker)) =
            upcoming.iter().zip(0..).filter_map(|(next, worker)| Some(((*next)?, worker))).min()
        {
            upcoming[worker] = None;
            let cursor = &mut cursors[worker];
            let results = &cursor.pieces[0].results;
            if is_row {
                let others = upcoming.iter().flatten().map(|(order, _)| *order);
                let until = others
                    .chain(results.rejects.get(cursor.reject).map(|reject| reject.order))
                    .min()
                    .unwrap_or(u128::MAX);
                let run =
                    1 + results.heads[cursor.row + 1..].iter().take_while(|head| head.order < until).count();
                for (consumer, piece) in self.consumers.iter_mut().zip(&cursor.pieces) {
                    consumer.write(piece, cursor.row..cursor.row + run)?;
                }
                self.reject_log.summary.written += run as u64;
                cursor.row += run;
            } else {
                self.reject_log.reject(&results.rejects[cursor.reject])?;
                cursor.reject += 1;
            }
            if cursor.peek().is_none() && results.partial {
                *cursor = fetch(worker, self.reject_log)?;
            }
            upcoming[worker] = cursor.peek();
        }
        self.reject_log.file.as_mut().map_or(Ok(()), OutputFile::flush)?;
        self.consumers.iter_mut().try_for_each(|consumer| consumer.flush())
    }

    pub(crate) fn summary(&self) -> RunSummary {
        self.reject_log.summary.clone()
    }

    pub(crate) fn flush_barriers(&self) -> impl Iterator<Item = FlushBarrier> {
        self.consumers.iter().filter_map(|consumer| consumer.flush_barrier())
    }

    /// For a checkpoint: how far each file has been written, and a handle through which to sync it.
    pub(crate) fn mark(&mut self) -> Result<Vec<(OutputMark, File)>, Error> {
        let rejects = self.reject_log.file.as_mut().map_or(Ok(None), |file| file.mark(Vec::new()))?;
        let marks =
            self.consumers.iter_mut().map(|consumer| consumer.mark()).collect::<Result<Vec<_>, _>>()?;
        Ok(marks.into_iter().flatten().chain(rejects).collect())
    }
}
