//! Merges the workers' rows back into the order of the input, and writes them.

use std::fs::File;
use std::ops::Range;

use super::{Consumer, FlushBarrier, OutputMark, RejectLog, RenderedResults, RunSummary};
use crate::error::Error;
use crate::record::{Figure, Results};

/// The place of a row or a reject in the merge. The derived order is the order of output.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct MergeKey {
    order: u128,
    /// A reject goes before the rows of the same order.
    is_row: bool,
}

/// How far a worker's results have been written.
struct MergeCursor {
    /// The same results, rendered for each consumer. There is one piece even without consumers.
    pieces: Vec<RenderedResults>,
    /// The index of the next row to write.
    row: usize,
    /// The index of the next reject to write.
    reject: usize,
}

impl MergeCursor {
    fn results(&self) -> &Results {
        &self.pieces[0].results
    }

    /// The key of the next row or reject, whichever comes first.
    fn peek(&self) -> Option<MergeKey> {
        let Results { rejects, heads, .. } = self.results();
        let reject = rejects.get(self.reject).map(|reject| MergeKey { order: reject.order, is_row: false });
        let row = heads.get(self.row).map(|head| MergeKey { order: head.order, is_row: true });
        reject.into_iter().chain(row).min()
    }

    /// Whether these results have all been written, and the worker has more in this round.
    fn needs_refill(&self) -> bool {
        self.peek().is_none() && self.results().partial
    }

    /// The next row, and those after it that come before both `limit` and the next reject.
    fn rows_before(&self, limit: u128) -> Range<usize> {
        let Results { rejects, heads, .. } = self.results();
        let limit = rejects.get(self.reject).map_or(limit, |reject| limit.min(reject.order));
        if limit == u128::MAX {
            return self.row..heads.len();
        }
        let further = heads[self.row + 1..].iter().take_while(|head| head.order < limit).count();
        self.row..self.row + 1 + further
    }
}

/// The least of the workers' next keys, and its worker. The lower worker wins a tie.
fn earliest(upcoming: &[Option<MergeKey>]) -> Option<(MergeKey, usize)> {
    upcoming.iter().enumerate().filter_map(|(worker, key)| Some(((*key)?, worker))).min()
}

/// The writer of one stage.
pub(crate) struct Writer<'a> {
    consumers: Vec<&'a mut dyn Consumer>,
    reject_log: &'a mut RejectLog,
    figures: &'a mut Vec<Figure>,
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
        mut next: impl FnMut(usize) -> Result<Vec<RenderedResults>, Error>,
    ) -> Result<(), Error> {
        let mut cursors = Vec::with_capacity(workers);
        for worker in 0..workers {
            cursors.push(self.fetch(|| next(worker))?);
        }
        let mut upcoming: Vec<_> = cursors.iter().map(MergeCursor::peek).collect();
        while let Some((key, worker)) = earliest(&upcoming) {
            upcoming[worker] = None;
            let cursor = &mut cursors[worker];
            if key.is_row {
                let next_of_others = upcoming.iter().flatten().map(|key| key.order).min();
                self.write_rows(cursor, next_of_others.unwrap_or(u128::MAX))?;
            } else {
                let Results { rejects, provenance, .. } = cursor.results();
                self.reject_log.reject(&rejects[cursor.reject], provenance.is_replayed)?;
                cursor.reject += 1;
            }
            if cursor.needs_refill() {
                *cursor = self.fetch(|| next(worker))?;
            }
            upcoming[worker] = cursor.peek();
        }
        self.flush()
    }

    /// Takes a worker's results until some have a row or a reject, or are the last of the round. The
    /// figures and the counts of all are kept.
    fn fetch(
        &mut self,
        mut next: impl FnMut() -> Result<Vec<RenderedResults>, Error>,
    ) -> Result<MergeCursor, Error> {
        loop {
            let cursor = MergeCursor { pieces: next()?, row: 0, reject: 0 };
            self.figures.extend_from_slice(&cursor.results().figures);
            self.reject_log.summary.counters.add(&cursor.results().counters);
            if !cursor.needs_refill() {
                return Ok(cursor);
            }
        }
    }

    /// Gives every consumer the [`MergeCursor::rows_before`] the order `limit`, and moves the cursor past them.
    #[inline]
    fn write_rows(&mut self, cursor: &mut MergeCursor, limit: u128) -> Result<(), Error> {
        let rows = cursor.rows_before(limit);
        for (consumer, piece) in self.consumers.iter_mut().zip(&cursor.pieces) {
            consumer.write(piece, rows.clone())?;
        }
        self.reject_log.summary.written += rows.len() as u64;
        cursor.row = rows.end;
        Ok(())
    }

    fn flush(&mut self) -> Result<(), Error> {
        for consumer in &mut self.consumers {
            consumer.flush()?;
        }
        if let Some(file) = &mut self.reject_log.file {
            file.flush()?;
        }
        Ok(())
    }

    pub(crate) fn summary(&self) -> RunSummary {
        self.reject_log.summary.clone()
    }

    pub(crate) fn flush_barriers(&self) -> impl Iterator<Item = FlushBarrier> {
        self.consumers.iter().filter_map(|consumer| consumer.flush_barrier())
    }

    /// For a checkpoint: how far each file has been written, and a handle through which to sync it.
    pub(crate) fn mark(&mut self) -> Result<Vec<(OutputMark, File)>, Error> {
        let rejects = match &mut self.reject_log.file {
            Some(file) => file.mark(Vec::new())?,
            None => None,
        };
        let mut marks = Vec::new();
        for consumer in &mut self.consumers {
            marks.extend(consumer.mark()?);
        }
        marks.extend(rejects);
        Ok(marks)
    }
}
