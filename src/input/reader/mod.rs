//! Reads files and pipes one after another and then the live inputs, and hands them out as work.

mod cutting;
mod pace;
mod planned;
mod sorting;
mod ticker;

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use super::layout::Layout;
use super::live::Intake;
use super::opened::Opened;
use super::text::Chunk;
use super::{Check, InputOptions, Progress, ResolvedColumns, Source};
use crate::console::Console;
use crate::error::Error;
use crate::record::{Batch, BatchBuilder, Origin};
use crate::{Clock, Reason, Reject};
pub(super) use cutting::torn_line;
pub(super) use pace::Pace;
pub(crate) use planned::{Past, Planned};
use sorting::Sorting;
pub(super) use ticker::Ticker;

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

impl From<Batch> for Work {
    fn from(batch: Batch) -> Self {
        Self::Parsed(Box::new(batch))
    }
}

/// Where inputs stand once a piece of work is done, by their index in the job.
pub(crate) type Moves = Vec<(u32, Progress)>;

/// Takes work, or says that no more is wanted.
pub(crate) type Feed<'a> = &'a mut dyn FnMut(Work, Moves) -> ControlFlow<()>;

/// What a reader holds until it has dealt its files and its logs.
pub(crate) type History = Arc<dyn Send + Sync>;

pub(crate) struct Reader {
    /// The files and pipes.
    inputs: Vec<Planned>,
    intake: Intake,
    options: InputOptions,
    console: Console,
    /// The first input, if it was opened to choose the columns.
    first: Option<Opened>,
    choice: Option<ResolvedColumns>,
    pace: Pace,
    /// How often a live source tells the workers that time has passed.
    tick: Option<Duration>,
}

/// Why reading ended early.
pub(super) enum Stop {
    Unwanted,
    Failed(String, Origin),
}

impl Reader {
    /// It must [`choose`](Self::choose) or [`adopt`](Self::adopt) its columns before it runs.
    pub(crate) fn new(inputs: Vec<Planned>, options: InputOptions, console: Console) -> Self {
        let (inputs, live) = inputs.into_iter().partition(|input| input.source.is_text());
        Self {
            inputs,
            intake: Intake::new(live, options.clone(), console.clone()),
            options,
            console,
            first: None,
            choice: None,
            pace: Pace::new(1, false),
            tick: None,
        }
    }

    /// For a file that an option names.
    pub(super) fn of_file(source: Source, options: InputOptions) -> Result<(Self, ResolvedColumns), Error> {
        source.check().map_err(Error::io(&source))?;
        let mut reader = Self::new(
            vec![Planned { source, id: 0, position: None, past: Past::default() }],
            options,
            Console::silent(),
        );
        let choice = reader.choose(false)?.expect("a choice that is not optional is made or fails");
        Ok((reader, choice))
    }

    /// Opens the first source that has rows, which settles the columns for all. If there is none
    /// and the choice is `optional`, it is `None`.
    pub(crate) fn choose(&mut self, optional: bool) -> Result<Option<ResolvedColumns>, Error> {
        let first = loop {
            if self.inputs.is_empty() {
                return Ok(None);
            }
            match self.open(0, optional || self.inputs.len() > 1)? {
                Some(first) => break first,
                None => _ = self.inputs.remove(0),
            }
        };
        if self.options.sort && first.layout.roles.time.is_empty() {
            let problem = "--sort needs a time column; name one with --time".into();
            return Err(Error::Input { name: self.inputs[0].source.to_string(), problem });
        }
        let choice = first.layout.choice(&self.options, first.dated, first.rowless);
        self.first = Some(first);
        self.adopt(&choice);
        Ok(Some(choice))
    }

    /// Lets the first usable post or message settle the columns, if one comes in this time.
    pub(crate) fn await_choice(
        &mut self,
        check: Check<'_>,
        patience: Duration,
    ) -> Result<Option<ResolvedColumns>, Error> {
        self.intake.await_choice(check, patience)
    }

    pub(crate) fn adopt(&mut self, choice: &ResolvedColumns) {
        self.options.adopt(choice);
        self.choice = Some(choice.clone());
    }

    pub(crate) fn options(&self) -> &InputOptions {
        &self.options
    }

    /// Sizes epochs, which are `prompt` for a job with checkpoints, and makes live sources tick
    /// often enough for keys that fall silent or expire after so many nanoseconds.
    pub(crate) fn pace(&mut self, rows_per_record: usize, prompt: bool, patience: Option<i64>) {
        self.pace = Pace::new(rows_per_record, prompt);
        self.tick = patience.map(|nanos| {
            Duration::from_nanos(nanos as u64 / 8).clamp(Duration::from_millis(50), Duration::from_secs(60))
        });
    }

    /// The readers to run side by side. A pipe may never end, so the live inputs do not wait for it.
    pub(crate) fn split(mut self, history: Option<History>) -> impl Iterator<Item = Self> {
        self.intake.history = history;
        let live = self.inputs.iter().any(|input| input.source.is_pipe()).then(|| {
            let mut live = Self::new(Vec::new(), self.options.clone(), self.console.clone());
            std::mem::swap(&mut live.intake, &mut self.intake);
            Self { choice: self.choice.clone(), pace: self.pace.clone(), tick: self.tick, ..live }
        });
        std::iter::once(self).chain(live)
    }

    /// Feeds the input, and tells whether that was all of it. A failure travels as the last piece
    /// of work, after all that was good.
    pub(crate) fn run(mut self, feed: Feed<'_>) -> bool {
        let outcome = self.read(feed);
        if let Err(Stop::Failed(detail, origin)) = &outcome {
            let mut builder = BatchBuilder::default();
            builder.reject(Reject::new(Reason::Fatal, detail, "", *origin), 0);
            _ = feed(builder.batch.into(), Vec::new());
        }
        outcome.is_ok()
    }

    fn read(&mut self, feed: Feed<'_>) -> Result<(), Stop> {
        self.intake.open().map_err(|error| failed(error.to_string()))?;
        self.finish_replays(feed)?;
        self.read_all(feed)?;
        let choice = self.choice.clone().expect("it has its columns before it runs");
        self.intake.run(choice, &self.pace, self.tick, feed)
    }

    fn open(&self, index: usize, optional: bool) -> Result<Option<Opened>, Error> {
        match &self.inputs[index] {
            Planned { source, id, position: Some(position), .. } => {
                Opened::resume(source, *id, position, &self.options, &self.console).map(Some)
            }
            _ => Opened::new(&self.inputs, index, &self.options, optional, &self.console),
        }
    }

    fn open_later(&self, index: usize) -> Result<Option<Opened>, Stop> {
        let opened = self.open(index, true).map_err(|error| failed(error.to_string()))?;
        let has_dates = self.choice.as_ref().is_some_and(|choice| choice.clock == Clock::Dates);
        let differs = |opened: &Opened| (opened.layout.clock() == Clock::Dates) != has_dates;
        if opened.as_ref().is_some_and(differs) {
            let source = &self.inputs[index].source;
            return Err(failed(format!(
                "{source}: of this input and the first, one has dates for times and the other numbers"
            )));
        }
        Ok(opened)
    }

    fn read_all(&mut self, feed: Feed<'_>) -> Result<(), Stop> {
        let mut all = self.options.sort.then(|| Sorting::new(true));
        for index in 0..self.inputs.len() {
            let opened = self.first.take().map_or_else(|| self.open_later(index), |first| Ok(Some(first)))?;
            let Some(mut opened) = opened else { continue };
            self.intake.inherit_date_order(opened.position.settled.date_order());
            if opened.position.settled.newest_first && all.is_none() {
                let mut reversing = Sorting::new(false);
                self.read_one(&mut opened, Some(&mut reversing), feed)?;
                self.replay(reversing, 0, feed)?;
            } else {
                self.read_one(&mut opened, all.as_mut(), feed)?;
            }
        }
        all.map_or(Ok(()), |all| self.replay(all, 0, feed).map(drop))
    }
}

pub(super) fn give(feed: Feed<'_>, work: Work, moves: Moves) -> Result<(), Stop> {
    feed(work, moves).continue_value().ok_or(Stop::Unwanted)
}

pub(super) fn failed(problem: String) -> Stop {
    Stop::Failed(problem, Origin::default())
}
