//! Reads files and pipes one after another and then the live inputs, and sends them on as work.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::epoch_size::EpochSizer;
use super::live::Intake;
use super::open_input::{AnyInput, OpenInput, reject_torn_line};
use super::sort_group::SortGroup;
use super::text::Cut;
use super::ticker::Ticker;
use super::unread::UnreadFields;
use super::work::{EpochInput, HistoryGuard, Stop, WorkSink, send};
use super::{Admission, ColumnCheck, InputOptions, PlannedInput, ResolvedColumns};
use crate::console::Console;
use crate::error::Error;
use crate::record::{Batch, BatchBuilder, Origin};
use crate::{Clock, Reason, Reject};

const MIN_TICK_PERIOD: Duration = Duration::from_millis(50);
const MAX_TICK_PERIOD: Duration = Duration::from_secs(60);

/// Reads one of the job's sources in one process.
pub(crate) struct Reader {
    /// The files and pipes.
    inputs: Vec<PlannedInput>,
    /// The live inputs and the logs.
    intake: Intake,
    options: InputOptions,
    console: Console,
    /// The first input, if it was opened to choose the columns.
    first: Option<AnyInput>,
    columns: Option<ResolvedColumns>,
    sizer: EpochSizer,
    /// How often a live input tells the workers that time has passed.
    tick_period: Option<Duration>,
}

impl Reader {
    /// The reader must [`resolve_columns`](Self::resolve_columns) or [`adopt`](Self::adopt) its columns before it runs.
    pub(crate) fn new(inputs: Vec<PlannedInput>, mut options: InputOptions, console: Console) -> Self {
        let are_values_named = options.named_values().next().is_some();
        options.unread = Some(Arc::new(UnreadFields::new(console.clone(), are_values_named)));
        let (inputs, live) = inputs.into_iter().partition(|input| input.source.is_text());
        Self {
            inputs,
            intake: Intake::new(live, options.clone(), console.clone()),
            options,
            console,
            first: None,
            columns: None,
            sizer: EpochSizer::new(1, false),
            tick_period: None,
        }
    }

    /// Opens the first input that has rows, which decides the columns for all. If there is none
    /// and the choice is `optional`, returns `None`.
    pub(crate) fn resolve_columns(&mut self, optional: bool) -> Result<Option<ResolvedColumns>, Error> {
        let first = loop {
            if self.inputs.is_empty() {
                return Ok(None);
            }
            if let Some(first) = self.open(0, optional || self.inputs.len() > 1)? {
                break first;
            }
            self.inputs.remove(0);
        };
        if self.options.sort && first.layout.roles.time.is_empty() {
            let problem = "--sort needs a time column; name one with --time".into();
            return Err(Error::Input { name: self.inputs[0].source.to_string(), problem });
        }
        let columns = first.layout.resolved_columns(&self.options, first.is_dated, first.is_header_only);
        self.first = Some(first);
        self.adopt(&columns);
        Ok(Some(columns))
    }

    /// Lets the first usable post or message decide the columns, if one comes within `timeout`.
    pub(crate) fn await_columns(
        &mut self,
        check: ColumnCheck<'_>,
        timeout: Duration,
    ) -> Result<Option<ResolvedColumns>, Error> {
        self.intake.await_columns(check, timeout)
    }

    /// Seeks the columns of a source that the job has started without. A pipe is waited for, and otherwise a message
    /// for up to `timeout`.
    pub(crate) fn seek_columns(
        &mut self,
        check: ColumnCheck<'_>,
        timeout: Duration,
    ) -> Result<Option<ResolvedColumns>, Error> {
        match self.resolve_columns(self.intake.has_inputs())? {
            Some(columns) => Ok(Some(columns)),
            None => self.await_columns(check, timeout),
        }
    }

    pub(crate) fn has_columns(&self) -> bool {
        self.columns.is_some()
    }

    /// Has the live inputs check what they take by these rules.
    pub(crate) fn admit_by(&mut self, admission: Admission) {
        self.intake.admission = Some(admission);
    }

    /// Takes columns that were chosen elsewhere: by an earlier run, a message or another process.
    pub(crate) fn adopt(&mut self, columns: &ResolvedColumns) {
        self.options.adopt(columns);
        self.columns = Some(columns.clone());
    }

    /// The names of all the columns of the input that was opened to choose among them.
    pub(super) fn header(&self) -> &[String] {
        self.first.as_ref().map_or(&[], |first| &first.layout.names)
    }

    pub(crate) fn options(&self) -> &InputOptions {
        &self.options
    }

    /// Sizes epochs, which are `adaptive` in a job with checkpoints, and makes live inputs tick often
    /// enough for keys that fall silent or expire after `key_timeout` nanoseconds.
    pub(crate) fn pace(&mut self, rows_per_record: usize, adaptive: bool, key_timeout: Option<i64>) {
        self.sizer = EpochSizer::new(rows_per_record, adaptive);
        self.tick_period = key_timeout
            .map(|nanos| Duration::from_nanos(nanos as u64 / 8).clamp(MIN_TICK_PERIOD, MAX_TICK_PERIOD));
    }

    /// The readers to run side by side. A pipe may never end, so the live inputs do not wait for it.
    pub(crate) fn split(mut self, history: Option<HistoryGuard>) -> impl Iterator<Item = Self> {
        self.intake.hold_until_replayed(history);
        if !self.inputs.iter().any(|input| input.source.is_pipe()) {
            return vec![self].into_iter();
        }
        let mut live = Self::new(Vec::new(), self.options.clone(), self.console.clone());
        std::mem::swap(&mut live.intake, &mut self.intake);
        live.columns = self.columns.clone();
        live.sizer = self.sizer.clone();
        live.tick_period = self.tick_period;
        vec![self, live].into_iter()
    }

    /// Sends the input, and returns whether that was all of it. A failure travels as the last piece
    /// of work, after all that was good.
    pub(crate) fn run(mut self, sink: WorkSink<'_>) -> bool {
        let outcome = self.read(sink);
        if let Err(Stop::Failed(detail, origin)) = &outcome {
            let mut builder = BatchBuilder::default();
            builder.reject(Reject::new(Reason::Fatal, detail, "", *origin), 0);
            _ = send(sink, builder.batch.into(), Vec::new());
        }
        outcome.is_ok()
    }

    fn read(&mut self, sink: WorkSink<'_>) -> Result<(), Stop> {
        self.intake.open().map_err(Stop::failed)?;
        self.finish_interrupted_sorts(sink)?;
        self.read_text_inputs(sink)?;
        let columns = self.columns.clone().expect("a reader has its columns before it runs");
        self.intake.run(columns, &self.sizer, self.tick_period, sink)
    }

    /// `None` if the input has no rows and is `optional`.
    fn open(&self, index: usize, optional: bool) -> Result<Option<AnyInput>, Error> {
        match &self.inputs[index] {
            PlannedInput { source, id, position: Some(position), .. } => {
                OpenInput::resume(source, *id, position, &self.options, &self.console).map(Some)
            }
            _ => OpenInput::infer(&self.inputs, index, &self.options, optional, &self.console),
        }
    }

    /// Opens an input once the columns are chosen, and checks that its times are of the same kind.
    fn open_later(&self, index: usize) -> Result<Option<AnyInput>, Stop> {
        let Some(input) = self.open(index, true).map_err(Stop::failed)? else { return Ok(None) };
        let job_has_dates = self.columns.as_ref().is_some_and(|columns| columns.clock == Clock::Dates);
        if (input.layout.clock() == Clock::Dates) != job_has_dates {
            let source = &self.inputs[index].source;
            return Err(Stop::failed(format!(
                "{source}: of this input and the first, one has dates for times and the other numbers"
            )));
        }
        Ok(Some(input))
    }

    /// Sorts again what an earlier run had sorted, and sends the part that it had not yet sent.
    fn finish_interrupted_sorts(&mut self, sink: WorkSink<'_>) -> Result<(), Stop> {
        let mut interrupted = Vec::new();
        for (index, input) in self.inputs.iter().enumerate() {
            if let Some(replay) = input.position.as_ref().and_then(|position| position.replay) {
                interrupted.push((replay, index));
            }
        }
        interrupted.sort_by_key(|(replay, _)| (replay.group, replay.place));
        for members in interrupted.chunk_by(|a, b| a.0.group == b.0.group) {
            let (replay, first) = members[0];
            if members.len() != replay.members {
                return Err(Stop::failed(format!(
                    "{} was being sorted with other files; give one process all {}",
                    self.inputs[first].source, replay.members
                )));
            }
            let mut group = SortGroup::new(self.options.sort);
            for &(_, index) in members {
                let mut input = self.open_later(index)?.expect("an input with a position has rows");
                self.read_input(&mut input, Some(&mut group), sink)?;
            }
            let positions = group.send_sorted(replay.readings, &self.sizer, &self.options.halt, sink)?;
            for ((_, position), &(_, index)) in positions.into_iter().zip(members) {
                self.inputs[index].position = Some(position);
            }
        }
        Ok(())
    }

    fn read_text_inputs(&mut self, sink: WorkSink<'_>) -> Result<(), Stop> {
        let mut sort_all = self.options.sort.then(|| SortGroup::new(true));
        for index in 0..self.inputs.len() {
            let input = if self.first.is_some() { self.first.take() } else { self.open_later(index)? };
            let Some(mut input) = input else { continue };
            self.intake.inherit_date_order(input.position.layout.date_order());
            if input.position.layout.newest_first && sort_all.is_none() {
                let mut reversal = SortGroup::new(false);
                self.read_input(&mut input, Some(&mut reversal), sink)?;
                reversal.send_sorted(0, &self.sizer, &self.options.halt, sink)?;
            } else {
                self.read_input(&mut input, sort_all.as_mut(), sink)?;
            }
        }
        if let Some(group) = sort_all {
            group.send_sorted(0, &self.sizer, &self.options.halt, sink)?;
        }
        Ok(())
    }

    /// Cuts an input into work, up to its end or, if its sort was interrupted, as far as it was read
    /// before. With a `group`, the readings go there, and only the rejects and counters to the sink.
    fn read_input(
        &self,
        input: &mut AnyInput,
        mut group: Option<&mut SortGroup>,
        sink: WorkSink<'_>,
    ) -> Result<(), Stop> {
        let source = input.layout.source;
        let mut ticker = match self.tick_period {
            Some(period) if input.is_live && group.is_none() => Some(Ticker::start(source, period)),
            _ => None,
        };
        let mut is_torn = input.content.resume_torn_line();
        if let Some(group) = &mut group {
            group.begin_input();
        }
        loop {
            if self.options.halt.load(Relaxed) {
                // A pipe stops by running dry, so that what has been taken from it is not lost.
                if !input.is_live {
                    return Err(Stop::Cancelled);
                }
                ticker = None;
            }
            // An earlier run has accounted for so many more bytes, which are only to be sorted again.
            let recounted =
                input.position.counted.offset.saturating_sub(input.content.cursor().offset) as usize;
            if recounted == 0 && input.position.replay.is_some() {
                break;
            }
            let size = if is_torn {
                1
            } else if recounted > 0 {
                self.sizer.bytes().min(recounted)
            } else {
                self.sizer.bytes()
            };
            let deadline = ticker.as_ref().map(Ticker::due);
            let cut = input.content.cut_work(&input.layout, size, input.is_live, deadline);
            match cut.map_err(|error| {
                Stop::Failed(error.to_string(), Origin { source, line: input.content.cursor().line })
            })? {
                Cut::End => break,
                Cut::Idle => {}
                Cut::Chunk(mut work) => {
                    if is_torn && let EpochInput::Lines(chunk, _) = &work {
                        work = reject_torn_line(chunk, source).into();
                    }
                    is_torn = false;
                    if let Some(group) = &mut group {
                        work = group.take_readings(work, input.position.layout.newest_first)?;
                    }
                    if recounted == 0 {
                        input.advance_position(group.is_some());
                        self.sizer.send_timed(sink, work, input.progress())?;
                    }
                }
            }
            if let Some(ticker) = &mut ticker {
                ticker.send_if_due(|tick| send(sink, tick.into(), Vec::new()))?;
            }
        }
        if let Some(group) = group {
            group.end_input(input.resumable_position());
        } else if !input.position.ended {
            input.position.ended = true;
            send(sink, Batch::default().into(), input.progress())?;
        }
        Ok(())
    }
}
