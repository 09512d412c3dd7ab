//! Reads the sources one after another, and hands out their chunks as work.

use std::io;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::layout::Layout;
use super::opened::Opened;
use super::sorter::Sorter;
use super::text::{BLOCK, Chunk, Cut};
use super::{Console, InputOptions, Source};
use crate::error::Error;
use crate::record::{Batch, BatchBuilder, Origin};
use crate::{Clock, Reason, Reject, Schema};

/// One epoch of input.
pub(crate) enum Work {
    /// Text that a worker is to parse.
    Lines(Chunk, Arc<Layout>),
    Parsed(Box<Batch>),
}

impl Work {
    pub(crate) fn into_batch(self) -> Batch {
        match self {
            Self::Lines(chunk, layout) => layout.parse(&chunk.bytes, chunk.line),
            Self::Parsed(batch) => *batch,
        }
    }
}

/// Takes work, or says that no more is wanted.
pub(crate) type Feed<'a> = &'a mut dyn FnMut(Work) -> ControlFlow<()>;

pub(crate) struct Reader {
    sources: Vec<Source>,
    /// With the first source's choice of columns filled in.
    options: InputOptions,
    console: Console,
    first: Option<Opened>,
    schema: Schema,
    chunk_bytes: usize,
    /// How often a live source tells the workers that time has passed.
    tick: Option<Duration>,
}

/// Why reading ended early.
enum Stop {
    Unwanted,
    Failed(String, Origin),
}

impl Reader {
    /// Opens the first source that has rows, which settles the columns for all.
    pub(crate) fn open(
        sources: Vec<Source>,
        mut options: InputOptions,
        console: Console,
    ) -> Result<Self, Error> {
        sources.iter().try_for_each(|source| source.check().map_err(Error::io(source)))?;
        let open =
            |index| Opened::new(&sources, index, &options, index + 1 < sources.len(), &console).transpose();
        let first = (0..sources.len()).find_map(open).expect("the last source is not optional")?;
        let Layout { names, roles, wide, .. } = &*first.layout;
        let named =
            |columns: &[usize]| columns.iter().map(|&column| names[column].clone()).collect::<Vec<_>>();
        if options.sort && roles.time.is_empty() {
            let name = sources[first.layout.source as usize].to_string();
            return Err(Error::Input {
                name,
                problem: "--sort needs a time column; name one with --time".into(),
            });
        }
        let mut schema = Schema::new(
            if *wide { vec!["value".to_owned()] } else { named(&roles.values) },
            first.layout.clock(),
        );
        schema.values.extend(named(&roles.extra));
        schema.weighted = roles.weight.is_some();
        for (option, columns) in [
            (&mut options.time, &roles.time),
            (&mut options.key, &roles.key),
            (&mut options.value, &roles.values),
        ] {
            if option.is_empty() && !(*wide && *columns == roles.values) {
                *option = if columns.is_empty() { vec!["none".to_owned()] } else { named(columns) };
            }
        }
        Ok(Self { sources, options, console, first: Some(first), schema, chunk_bytes: BLOCK, tick: None })
    }

    pub(crate) fn options(&self) -> &InputOptions {
        &self.options
    }

    pub(crate) fn schema(&self) -> Schema {
        self.schema.clone()
    }

    /// Keeps an epoch's output small however many rows a record gives, and makes live sources
    /// tick often enough for keys that fall silent or expire after so many nanoseconds.
    pub(crate) fn pace(&mut self, rows_per_record: usize, patience: Option<i64>) {
        self.chunk_bytes = (4 * BLOCK / rows_per_record).clamp(1, BLOCK);
        self.tick = patience.map(|nanos| {
            Duration::from_nanos(nanos as u64 / 8).clamp(Duration::from_millis(50), Duration::from_secs(60))
        });
    }

    /// Feeds all the input. A failure travels as the last piece of work, after all that was good.
    pub(crate) fn run(mut self, feed: Feed<'_>) {
        if let Err(Stop::Failed(detail, origin)) = self.read_all(feed) {
            let mut builder = BatchBuilder::default();
            builder.reject(Reject::new(Reason::Fatal, detail, "", origin), 0);
            _ = feed(Work::Parsed(Box::new(builder.batch)));
        }
    }

    fn read_all(&mut self, feed: Feed<'_>) -> Result<(), Stop> {
        let mut sorter = self.options.sort.then(|| Sorter::new(true));
        let from = self.first.as_ref().map_or(0, |first| first.layout.source as usize);
        for index in from..self.sources.len() {
            let Some(mut opened) =
                self.first.take().map_or_else(|| self.open_later(index), |first| Ok(Some(first)))?
            else {
                continue;
            };
            if opened.newest_first && sorter.is_none() {
                let mut reverser = Sorter::new(false);
                self.read_one(&mut opened, Some(&mut reverser), feed)?;
                self.replay(reverser, feed)?;
            } else {
                self.read_one(&mut opened, sorter.as_mut(), feed)?;
            }
        }
        sorter.map_or(Ok(()), |sorter| self.replay(sorter, feed))
    }

    fn open_later(&self, index: usize) -> Result<Option<Opened>, Stop> {
        let failed = |problem: String| Stop::Failed(problem, Origin::default());
        let opened = Opened::new(&self.sources, index, &self.options, true, &self.console)
            .map_err(|error| failed(error.to_string()))?;
        if opened.as_ref().is_some_and(|opened| {
            (opened.layout.clock() == Clock::Dates) != (self.schema.clock == Clock::Dates)
        }) {
            return Err(failed(format!(
                "{}: of this input and the first, one has dates for times and the other numbers",
                self.sources[index]
            )));
        }
        Ok(opened)
    }

    fn read_one(
        &self,
        opened: &mut Opened,
        mut sorter: Option<&mut Sorter>,
        feed: Feed<'_>,
    ) -> Result<(), Stop> {
        let Opened { text, layout, live, newest_first } = opened;
        let tick = self.tick.filter(|_| *live && sorter.is_none());
        let mut due = tick.map(|tick| Instant::now() + tick);
        loop {
            let cut = text.cut(layout.syntax.delimiter(), self.chunk_bytes, *live, due);
            match (
                cut.map_err(|error| {
                    Stop::Failed(error.to_string(), Origin { source: layout.source, line: text.line })
                })?,
                &mut sorter,
            ) {
                (Cut::End, _) => return Ok(()),
                (Cut::Idle, _) => {}
                (Cut::Chunk(chunk), None) => give(feed, Work::Lines(chunk, Arc::clone(layout)))?,
                (Cut::Chunk(chunk), Some(sorter)) => {
                    let rest = sorter
                        .add(layout.parse(&chunk.bytes, chunk.line), *newest_first)
                        .map_err(spill_failed)?;
                    give(feed, Work::Parsed(Box::new(rest)))?;
                }
            }
            // A tick counts its nominal length, so time spent waiting for a slow sink expires nothing.
            if let Some(tick) = tick.filter(|_| due.is_some_and(|due| Instant::now() >= due)) {
                give(
                    feed,
                    Work::Parsed(Box::new(Batch { tick: tick.as_nanos() as i64, ..Batch::default() })),
                )?;
                due = Some(Instant::now() + tick);
            }
        }
    }

    fn replay(&self, mut sorter: Sorter, feed: Feed<'_>) -> Result<(), Stop> {
        sorter.merge().map_err(spill_failed)?;
        // As many readings as a chunk of short lines would hold.
        while let Some(batch) = sorter.next(self.chunk_bytes.div_ceil(32)).map_err(spill_failed)? {
            give(feed, Work::Parsed(Box::new(batch)))?;
        }
        Ok(())
    }
}

fn give(feed: Feed<'_>, work: Work) -> Result<(), Stop> {
    feed(work).continue_value().ok_or(Stop::Unwanted)
}

fn spill_failed(error: io::Error) -> Stop {
    Stop::Failed(
        format!("the temporary file for sorting, in {}: {error}", std::env::temp_dir().display()),
        Origin::default(),
    )
}
