//! Cuts one open input into work, and moves its position on.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::sorting::{Sorting, spill_failed};
use super::{Feed, Reader, Stop, Ticker, Work, give};
use crate::input::layout::excerpt;
use crate::input::opened::Opened;
use crate::input::text::{Chunk, Cut};
use crate::record::{Batch, BatchBuilder, Origin};
use crate::{Reason, Reject};

impl Reader {
    /// Reads to the end or, if its readings are being replayed, as far as they were read before.
    pub(super) fn read_one(
        &self,
        opened: &mut Opened,
        mut sorting: Option<&mut Sorting>,
        feed: Feed<'_>,
    ) -> Result<(), Stop> {
        let mut ticker = match self.tick {
            Some(period) if opened.live && sorting.is_none() => {
                Some(Ticker::start(opened.layout.source, period))
            }
            _ => None,
        };
        let (source, mut torn) = (opened.layout.source, opened.text.is_mid_line());
        opened.text.line -= u64::from(torn);
        sorting.iter_mut().for_each(|sorting| sorting.sorter.begin_source());
        loop {
            let Opened { text, layout, position, live, .. } = opened;
            // A pipe stops by running dry, so that what has been taken from it is not lost.
            let halted = self.options.halt.load(Relaxed);
            if halted && !*live {
                return Err(Stop::Unwanted);
            }
            if halted {
                ticker = None;
            }
            let counted = position.counted.offset.saturating_sub(text.cursor().offset) as usize;
            let size =
                if torn { 1 } else { self.pace.bytes().min(if counted > 0 { counted } else { usize::MAX }) };
            let cut = match position.replay {
                Some(_) if counted == 0 => Ok(Cut::End),
                _ => text.cut(layout.syntax.delimiter(), size, *live, ticker.as_ref().map(Ticker::due)),
            };
            match cut.map_err(|error| Stop::Failed(error.to_string(), Origin { source, line: text.line }))? {
                Cut::End => break,
                Cut::Idle => {}
                Cut::Chunk(chunk) => {
                    let mut work = match std::mem::take(&mut torn) {
                        true => torn_line(&chunk, source).into(),
                        false => Work::Lines(chunk, Arc::clone(layout)),
                    };
                    if let Some(Sorting { sorter, .. }) = &mut sorting {
                        let rest = sorter.add(work.into_batch(), position.settled.newest_first);
                        work = rest.map_err(spill_failed)?.into();
                    }
                    if counted == 0 {
                        (position.counted, position.ended) = (text.cursor(), false);
                        position.done = if sorting.is_some() { position.done } else { position.counted };
                        self.pace.time(|| give(feed, work, opened.moves()))?;
                    }
                }
            }
            if let Some(ticker) = &mut ticker {
                ticker.send_if_due(|tick| give(feed, tick.into(), Vec::new()))?;
            }
        }
        match sorting {
            Some(sorting) => sorting.members.extend(opened.standing()),
            None if std::mem::replace(&mut opened.position.ended, true) => {}
            None => give(feed, Batch::default().into(), opened.moves())?,
        }
        Ok(())
    }
}

/// The rest of a line that was read before its writer had ended it.
pub(in crate::input) fn torn_line(chunk: &Chunk, source: u32) -> Batch {
    let (mut builder, rest) = (BatchBuilder::default(), String::from_utf8_lossy(chunk.bytes.trim_ascii()));
    if !rest.is_empty() {
        let detail = "it continues a line that an earlier run took, perhaps wrongly, as complete";
        (builder.batch.counters.rows, builder.batch.counters.readings) = (1, 1);
        builder.reject(
            Reject::new(Reason::Malformed, detail, excerpt(&rest), Origin { source, line: chunk.line }),
            1,
        );
    }
    builder.batch
}
