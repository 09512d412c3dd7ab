//! One key: how a record is answered, and takes its place in the key's window.

mod context;
mod correction;
mod future;
mod steering;
mod unlabelled;
mod view;

use std::cell::Cell;

use smallvec::SmallVec;

use super::erased::Opaque;
use super::released::DUPLICATE;
use super::reorder::ReorderBuffer;
use crate::record::{Figure, Reading, Readings};
use crate::{
    Answers, Duplicates, Emit, Mark, Operator, Panel, Question, Reason, Rows, Status, Texts, Tone, Trace,
    Window, WindowSize,
};
pub(super) use context::KeyContext;
pub(super) use correction::Undo;
pub(super) use unlabelled::Unlabelled;
pub(crate) use view::KeyView;

/// All that a worker holds for one key of one stage. [`snapshot`](super::snapshot) saves and restores it.
pub(super) struct Key {
    /// The records that have been read and have not reached the window yet.
    pub(super) reorder: ReorderBuffer,
    /// The epoch and order of the key's first record. Keys write their last rows in this order.
    pub(super) first: u128,
    /// The shard's live time at the key's latest record.
    pub(super) active: i64,
    pub(super) window: Window,
    pub(super) unlabelled: Option<Box<Unlabelled>>,
    /// The latest value of each of the schema's tags, joined as [`Texts`].
    pub(super) tags: Box<str>,
    /// The digits after the point of the newest record's time.
    pub(super) places: u8,
    /// The time of the newest record that was silenced, or that the window has been told to forget.
    pub(super) passed: Option<i64>,
    /// Whether the estimator has been told of the silence since the newest record.
    pub(super) silent: bool,
    /// Whether the key's last rows have been written, and no record has come since.
    pub(super) concluded: bool,
    /// The newest record's score, when only the last is written.
    pub(super) score: Option<Box<Rows>>,
    pub(super) undo: Option<Box<Undo>>,
    /// The estimator's own state.
    pub(super) state: Opaque,
    /// The numbers behind the key's picture, if it is to be drawn. They are not saved.
    pub(super) trace: Option<Box<Trace>>,
    /// The length of the window when the key was last found to be past warming up.
    pub(super) warm_at: Cell<usize>,
    /// By how many the key's late records have lately outnumbered the others. It is not saved.
    pub(super) lateness: u8,
    /// Whether the checkpoint under way has yet to take the key.
    pub(super) is_unsaved: bool,
}

/// Learning.
impl Key {
    pub(super) fn new(operator: &Operator, first: u128) -> Self {
        Self {
            reorder: ReorderBuffer::default(),
            first,
            active: 0,
            window: operator.empty_window(),
            unlabelled: None,
            tags: Box::default(),
            places: 0,
            passed: None,
            silent: false,
            concluded: false,
            score: None,
            undo: None,
            state: operator.estimator.start(),
            trace: None,
            warm_at: Cell::new(usize::MAX),
            lateness: 0,
            is_unsaved: false,
        }
    }

    /// Reads a little of what the next record will need, apart from the estimator's state, and returns any bits of that.
    #[inline]
    pub(super) fn prefetch(&self) -> u64 {
        let mut bits = self.reorder.guard.gaps[0] ^ self.reorder.queue.queued ^ self.active as u64;
        bits ^= self.reorder.queue.counter.as_ref().map_or(0, |counter| counter.kind as u64);
        if let [oldest, .., newest] = self.window.times() {
            bits ^= (oldest ^ newest) as u64;
        }
        if self.window.dimensions() > 0
            && let [oldest, .., newest] = self.window.column(0)
        {
            bits ^= oldest.to_bits() ^ newest.to_bits();
        }
        bits
    }

    /// Learns and answers some of the `readings`, each given by its index and its order.
    #[inline]
    pub(super) fn take_run(
        &mut self,
        readings: &Readings,
        run: impl Iterator<Item = (usize, u128)>,
        context: &mut KeyContext<'_>,
    ) {
        let operator = context.operator;
        let is_bare_label = |index: usize| {
            operator.inputs.label.is_some() && readings.get(index).is_bare_label(operator.schema.texts.len())
        };
        let mut run = run.peekable();
        while let Some((index, order)) = run.next() {
            context.order = order;
            let mut reading = readings.get(index);
            if !operator.schema.tags.is_empty() {
                reading = self.take_tags(reading, context);
            }
            if is_bare_label(index) {
                self.attach_label(reading, context);
                continue;
            }
            let next = match run.peek() {
                Some(&(next, _)) if !is_bare_label(next) => Some(readings.heads[next].time),
                _ => None,
            };
            if self.window.future.is_some() {
                let mut values = SmallVec::<[f64; 8]>::from_slice(reading.values);
                self.take_from_future(reading.head.time, &mut values, context);
                self.take_record(Reading { values: &values, ..reading }, next, context);
            } else {
                self.take_record(reading, next, context);
            }
        }
    }

    /// Takes the tags off a record. An empty tag leaves the key's as it was, and a late record's tags
    /// only fill those that the key lacks.
    fn take_tags<'a>(&mut self, reading: Reading<'a>, context: &KeyContext<'_>) -> Reading<'a> {
        let operator = context.operator;
        let (texts, tags) = reading.texts.split_at(operator.schema.texts.len());
        if tags != self.tags() {
            let is_late = self.newest().is_some_and(|newest| reading.head.time < newest);
            let mut latest = Vec::new();
            for (new, old) in tags.iter().zip(self.tags().iter().chain(std::iter::repeat(""))) {
                let keeps_old = new.is_empty() || (is_late && !old.is_empty());
                latest.push(if keeps_old { old } else { new });
            }
            let latest = Texts::join(latest);
            if *latest != *self.tags {
                self.tags = latest.into();
                self.identify(context.name(), operator);
            }
        }
        Reading { texts, ..reading }
    }

    /// Gives a label that came alone to the first record that waits at its time. If none waits, the
    /// label counts as a record whose values are missing.
    #[cold]
    fn attach_label(&mut self, label: Reading<'_>, context: &mut KeyContext<'_>) {
        match self.unlabelled.as_mut().and_then(|unlabelled| unlabelled.label(label)) {
            Some(record) => self.score_and_learn(record.reading(), true, None, context),
            None => context.results.counters.missing += 1,
        }
    }

    /// Deals with the time that has passed since the newest record, and then lets this one join.
    #[inline(always)]
    fn take_record(&mut self, reading: Reading<'_>, next: Option<i64>, context: &mut KeyContext<'_>) {
        let operator = context.operator;
        let time = reading.head.time;
        let newest = self.newest();
        if let Some(newest) = newest {
            self.notice_silence(time.saturating_sub(newest), context);
            if operator.timing.expires(newest, time) {
                self.conclude(context);
                self.expire(context);
                self.reset(context);
            }
        }
        if self.silenced_until(time, context).is_some() {
            return self.pass_over(reading, context);
        }
        if let Some(unlabelled) = &mut self.unlabelled
            && !operator.lacks_label(reading.texts)
        {
            unlabelled.forget(reading, context.values);
        }
        let is_late = newest.is_some_and(|newest| time < newest);
        if is_late {
            self.count_late(context);
        } else {
            self.lateness = self.lateness.saturating_sub(1);
        }
        self.score_and_learn(reading, is_late, next, context);
    }

    /// A key whose records mostly come late is probably several series, or has the wrong column for its time.
    #[cold]
    fn count_late(&mut self, context: &KeyContext<'_>) {
        const SUSPECT_LATENESS: u8 = 12;
        self.lateness = self.lateness.saturating_add(1);
        if self.lateness == SUSPECT_LATENESS
            && let Some(warn) = &context.operator.warn_of_late_key
        {
            warn(context.name());
        }
    }

    /// Answers and learns one record. `next` is the time of the one that follows, if that is in the batch.
    #[inline(always)]
    fn score_and_learn(
        &mut self,
        reading: Reading<'_>,
        is_late: bool,
        next: Option<i64>,
        context: &mut KeyContext<'_>,
    ) {
        let operator = context.operator;
        let time = reading.head.time;
        let awaits_label = operator.lacks_label(reading.texts);
        let is_behind = self.window.times().last().is_some_and(|&newest| time <= newest);
        if is_behind && !awaits_label && !self.admit_behind(reading, context) {
            return;
        }
        if let WindowSize::Span(span) = operator.window {
            while self.window.times().first().is_some_and(|&oldest| time.saturating_sub(oldest) >= span) {
                self.remove(0, context);
            }
        }

        // A record is scored before it is learned.
        let emits_each = operator.emit == Emit::Each;
        let scores = operator.plan.answers == Answers::Scores && operator.points.is_none();
        context.results.rows.about(reading.values);
        if is_late {
            context.results.counters.late += 1;
            if emits_each && !operator.plan.sparse {
                context.results.rows.push(Status::LATE, []);
            }
        } else if scores && emits_each {
            self.answer(Question::Record(reading.sample()), context);
        } else if scores && next.is_none_or(|next| next <= time || operator.timing.expires(time, next)) {
            // No record in the batch is sure to outdate this score.
            self.keep_score(reading, context);
        }

        self.concluded = false;
        if awaits_label {
            let unlabelled =
                self.unlabelled.get_or_insert_with(|| Box::new(Unlabelled(operator.empty_window())));
            unlabelled.insert(reading.sample(), operator, context.values);
        } else {
            if matches!(operator.window, WindowSize::Count(count) if self.window.len() >= count) {
                self.remove(0, context);
            }
            context.changes.note(reading.sample(), 1.0);
            let change = self.window.insert(reading.sample());
            operator.estimator.learn(&mut self.state, &self.window, change, context.scratch);
        }
        if !is_late {
            self.places = reading.head.places;
            self.silent = false;
            self.extend_trace(time, reading.values, context);
            if emits_each && !scores && (!operator.plan.sparse || operator.estimator.is_due(&self.window)) {
                self.answer(Question::Window, context);
            }
        }
        context.stamp(time, reading.head.places);
    }

    /// Settles a record that is not newer than the whole window, and tells whether it may join.
    fn admit_behind(&mut self, reading: Reading<'_>, context: &mut KeyContext<'_>) -> bool {
        let times = self.window.times();
        let time = reading.head.time;
        let is_too_old = match context.operator.window {
            WindowSize::Count(count) => times.len() >= count && time < times[0],
            WindowSize::Span(span) => times[times.len() - 1].saturating_sub(time) >= span,
            _ => false,
        };
        if is_too_old {
            let detail = "it is older than its key's whole window; see --key, --sort and --lateness";
            context.reject(reading, Reason::TooOld, detail);
            return false;
        }
        match (context.operator.timing.duplicates, times.binary_search(&time)) {
            (Duplicates::First, Ok(_)) => {
                context.reject(reading, Reason::Duplicate, DUPLICATE);
                return false;
            }
            (Duplicates::Last, Ok(index)) => {
                self.remove(index, context);
                context.results.counters.replaced += 1;
            }
            _ => {}
        }
        true
    }

    #[inline]
    fn remove(&mut self, index: usize, context: &mut KeyContext<'_>) {
        let removed = self.window.remove(index, context.values);
        context.changes.note(removed.sample(), -1.0);
        context.operator.estimator.learn(&mut self.state, &self.window, removed.change(), context.scratch);
    }

    /// Forgets all that the key has learned.
    fn reset(&mut self, context: &mut KeyContext<'_>) {
        context.changes.note_all(&self.window, -1.0, context.values);
        let future = self.window.future.take();
        self.window = context.operator.empty_window();
        self.window.future = future;
        self.unlabelled = None;
        self.score = None;
        self.passed = None;
        self.state = context.operator.estimator.start();
        self.identify(context.name(), context.operator);
    }

    /// Whether a wait of so many ticks may be a silence that the estimator has yet to be told of.
    #[inline]
    pub(super) fn falls_silent(&self, waited: i64, operator: &Operator) -> bool {
        !self.silent && operator.plan.silence.is_some_and(|silence| waited > silence)
    }

    /// Tells the estimator, once, that the key has gone quiet. The row is dated when the wait became a
    /// silence, so that a live run and its replay agree.
    #[inline]
    pub(super) fn notice_silence(&mut self, waited: i64, context: &mut KeyContext<'_>) {
        let operator = context.operator;
        if !self.falls_silent(waited, operator) {
            return;
        }
        let silence =
            operator.plan.silence.and_then(|planned| operator.estimator.silence(&self.state, planned));
        let (Some(newest), Some(silence)) = (self.newest(), silence) else { return };
        let mut time = newest.saturating_add(silence);
        // A key that was silenced meanwhile is awaited from the end of that.
        while let Some(until) = self.silenced_until(time, context) {
            time = until.saturating_add(silence);
        }
        if newest.saturating_add(waited) <= time {
            return;
        }
        self.silent = true;
        operator.estimator.fall_silent(&mut self.state, time);
        let lacking = vec![f64::NAN; operator.schema.values.len()];
        self.extend_trace(time, &lacking, context);
        if operator.emit == Emit::Each {
            context.results.rows.about(&lacking);
            self.answer(Question::Window, context);
            context.stamp(time, self.places);
        }
    }
}

/// Answering.
impl Key {
    /// The latest value of each of the schema's tags; empty if there has been none.
    pub(super) fn tags(&self) -> Texts<'_> {
        Texts::new(&self.tags)
    }

    /// The window that holds the newest record, labelled or not.
    #[inline]
    fn latest_window(&self) -> &Window {
        match self.unlabelled.as_deref() {
            Some(Unlabelled(waiting)) if waiting.times().last() > self.window.times().last() => waiting,
            _ => &self.window,
        }
    }

    /// The time of the newest record.
    #[inline]
    fn newest(&self) -> Option<i64> {
        self.latest_window().times().last().copied().max(self.passed)
    }

    #[inline]
    fn answer(&self, question: Question<'_>, context: &mut KeyContext<'_>) {
        let rows = &mut context.results.rows;
        context.operator.estimator.answer(&self.state, &self.window, question, context.scratch, rows);
    }

    /// Scores a record, and keeps the rows in case it turns out to be the last.
    #[inline]
    fn keep_score(&mut self, reading: Reading<'_>, context: &mut KeyContext<'_>) {
        let operator = context.operator;
        let score = self.score.get_or_insert_with(|| Box::new(Rows::new(operator.columns().len())));
        score.clear();
        score.about(reading.values);
        let question = Question::Record(reading.sample());
        operator.estimator.answer(&self.state, &self.window, question, context.scratch, score);
    }

    /// Answers from the window as it stands, at the time of its newest record unless the estimator
    /// dates its rows.
    pub(super) fn ask(&self, question: Question<'_>, context: &mut KeyContext<'_>) {
        let window = self.latest_window();
        let Some(last) = window.len().checked_sub(1) else { return };
        let newest = window.get(last, context.values);
        let time = newest.time;
        context.results.rows.about(newest.values);
        self.answer(question, context);
        context.stamp(time, self.places);
        let mut end = context.results.heads.len();
        for (start, time) in context.results.rows.take_dates().into_iter().rev() {
            for head in &mut context.results.heads[start..end] {
                head.time = time;
            }
            end = start;
        }
    }

    /// Writes the rows that follow a key's last record.
    fn conclude(&mut self, context: &mut KeyContext<'_>) {
        if self.concluded {
            return;
        }
        self.concluded = true;
        let operator = context.operator;
        let score = self.score.take();
        let counted = self.reorder.queue.counter.as_ref().and_then(|counter| counter.newest());
        if let Some(time) = counted.filter(|_| self.newest().is_none() && !operator.plan.sparse) {
            // A counter that has had one reading has no rate, and would otherwise not show at all.
            context.results.rows.about(&vec![f64::NAN; operator.schema.values.len()]);
            context.results.rows.push(Status::WARMING_UP, []);
            context.stamp(time, self.places);
        } else if let Some(points) = &operator.points {
            self.ask(Question::Points(points), context);
        } else if let Some(score) = score {
            for row in score.iter() {
                context.results.rows.about(row.values);
                context.results.rows.push(row.status.clone(), row.cells.iter().cloned());
            }
            context.stamp(self.newest().unwrap_or_default(), self.places);
        } else if operator.emit == Emit::Last {
            self.ask(Question::Window, context);
        }
    }

    #[inline]
    fn extend_trace(&mut self, time: i64, values: &[f64], context: &mut KeyContext<'_>) {
        if let Some(trace) = &mut self.trace {
            values.clone_into(context.values);
            context.operator.estimator.trace(&self.state, context.values);
            trace.push(time, context.values);
        }
    }

    /// Adds the key's figure, if it is to be drawn.
    pub(super) fn draw(&self, context: &mut KeyContext<'_>) {
        let operator = context.operator;
        let mut of_window = Trace::default();
        let mut panels = Vec::new();
        if let Some(trace) = &self.trace {
            panels = operator.estimator.draw(&self.state, &self.window, trace, context.scratch);
        } else {
            // Only its window shows what a key without a trace has done.
            for index in 0..self.window.len() {
                let sample = self.window.get(index, context.values);
                of_window.push(sample.time, sample.values);
            }
        }
        let trace = self.trace.as_deref().unwrap_or(&of_window);
        if panels.is_empty() {
            for (column, name) in operator.schema.values.iter().enumerate() {
                panels.push(Panel::over_time(name).with("", Tone::Data, Mark::Line(trace.overview(column))));
            }
        }
        let key = context.results.keys.get(context.key).to_owned();
        context.results.figures.push(Figure { order: self.first, key, panels });
    }
}
