//! One key's window and state, and what a released record does to them.

mod answers;
mod ending;
mod labels;
mod tags;
mod view;

use std::cell::Cell;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::erased::Opaque;
use super::journal::Journal;
use super::sequencer::{DUPLICATE, Released, Sequencer};
use crate::record::{Reading, Readings, Reject, Results, RowHead};
use crate::{
    Answers, Duplicates, Emit, Operator, Question, Reason, Rows, Status, Trace, Window, WindowSize, codec,
};
pub(crate) use view::KeyView;

pub(super) struct Key {
    pub(super) kept: Kept,
    state: Opaque,
    /// Kept only if the key is to be drawn.
    pub(super) trace: Option<Box<Trace>>,
    /// The length of its window when it was last found to be past warming up.
    warm_at: Cell<usize>,
}

/// What the engine itself keeps for a key.
#[derive(Serialize, Deserialize)]
pub(super) struct Kept {
    pub(super) sequencer: Sequencer,
    /// The epoch and order of its first record, by which keys are concluded.
    pub(super) first: u128,
    /// The shard's live time at its latest record.
    pub(super) active: i64,
    window: Window,
    /// The records that wait for their labels.
    unlabelled: Option<Box<Window>>,
    pub(super) tags: Box<str>,
    /// The digits after the point of its newest time.
    places: u8,
    /// The estimator has heard of the silence since that time.
    silent: bool,
    /// Its last rows have been written, and no record has come since.
    concluded: bool,
    /// The newest record's score, when only the last is written.
    score: Option<Box<Rows>>,
    undo: Option<Box<ending::Undo>>,
}

/// A worker's means of working on one key.
pub(super) struct Bench<'a> {
    pub(super) operator: &'a Operator,
    pub(super) scratch: &'a mut Opaque,
    pub(super) values: &'a mut Vec<f64>,
    pub(super) results: &'a mut Results,
    pub(super) journal: &'a mut Journal,
    /// The key's index in the results.
    pub(super) key: u32,
    /// The order of the rows and rejects being made.
    pub(super) order: u128,
}

impl Bench<'_> {
    /// Gives heads to the rows added since the last call.
    #[inline(always)]
    fn stamp(&mut self, time: i64, places: u8) {
        let Results { heads, rows, .. } = self.results;
        for row in heads.len()..rows.len() {
            heads.push(RowHead { order: self.order, time, key: self.key, row: row as u32, places });
        }
    }

    #[cold]
    pub(super) fn reject(&mut self, reading: Reading<'_>, reason: Reason, detail: impl Into<String>) {
        let reject =
            Reject::of(self.results.keys.get(self.key), reading, self.operator.timing.clock, reason, detail);
        self.results.rejects.push(Reject { order: self.order, ..reject });
        self.results.tally.reject(reason, 1);
    }
}

impl Key {
    pub(super) fn new(operator: &Operator, first: u128) -> Self {
        let kept = Kept {
            sequencer: Sequencer::default(),
            first,
            active: 0,
            window: empty_window(operator),
            unlabelled: None,
            tags: Box::default(),
            places: 0,
            silent: false,
            concluded: false,
            score: None,
            undo: None,
        };
        Self { kept, state: operator.estimator.start(), trace: None, warm_at: Cell::new(usize::MAX) }
    }

    pub(super) fn save(&self, operator: &Operator, bytes: &mut Vec<u8>) {
        codec::encode(&self.kept, bytes);
        operator.estimator.save(&self.state, bytes);
    }

    pub(super) fn load(operator: &Operator, bytes: &mut &[u8]) -> Result<Self, codec::Error> {
        Ok(Self {
            kept: codec::decode(bytes)?,
            state: operator.estimator.load(bytes)?,
            trace: None,
            warm_at: Cell::new(usize::MAX),
        })
    }

    /// Learns and answers all that the sequencer released. `order` maps a cause to its order.
    pub(super) fn take(&mut self, released: &Released, order: impl Fn(u32) -> u128, bench: &mut Bench<'_>) {
        for (cause, held, reason, detail) in &released.refused {
            bench.order = order(*cause);
            bench.reject(held.reading(), *reason, *detail);
        }
        bench.results.tally.replaced += released.replaced;
        let run = |indices: Range<usize>| indices.map(|index| (index, order(released.causes[index])));
        let (restart, end) = (released.restart.unwrap_or(0), released.causes.len());
        self.take_run(&released.readings, run(0..restart), bench);
        self.restart_if(released.restart.is_some(), bench);
        self.take_run(&released.readings, run(restart..end), bench);
    }

    /// Learns and answers some of the `readings`, each given by its index and its order.
    #[inline]
    pub(super) fn take_run(
        &mut self,
        readings: &Readings,
        run: impl Iterator<Item = (usize, u128)>,
        bench: &mut Bench<'_>,
    ) {
        let (operator, mut run) = (bench.operator, run.peekable());
        let is_bare_label = |index: usize| {
            operator.inputs.label.is_some() && readings.get(index).is_bare_label(operator.schema.texts.len())
        };
        while let Some((index, order)) = run.next() {
            bench.order = order;
            let mut reading = readings.get(index);
            if !operator.schema.tags.is_empty() {
                reading = self.take_tags(reading, operator);
            }
            if is_bare_label(index) {
                self.attach_label(reading, bench);
                continue;
            }
            let next = run.peek().map(|next| next.0).filter(|&next| !is_bare_label(next));
            self.apply(reading, next.map(|next| readings.heads[next].time), bench);
        }
    }

    #[inline]
    fn restart_if(&mut self, wanted: bool, bench: &mut Bench<'_>) {
        if wanted {
            let operator = bench.operator;
            self.journal_window(-1.0, bench);
            (self.kept.window, self.kept.score, self.state) =
                (empty_window(operator), None, operator.estimator.start());
            self.kept.unlabelled = None;
        }
    }

    /// Notes that all its records join, or leave if `sign` is -1.
    pub(super) fn journal_window(&self, sign: f64, bench: &mut Bench<'_>) {
        bench.journal.note_all(&self.kept.window, sign, bench.values);
    }

    /// The window that holds its newest record.
    #[inline]
    fn latest_window(&self) -> &Window {
        let is_later = |waiting: &&Window| waiting.times().last() > self.kept.window.times().last();
        self.kept.unlabelled.as_deref().filter(is_later).unwrap_or(&self.kept.window)
    }

    #[inline]
    fn newest(&self) -> Option<i64> {
        self.latest_window().times().last().copied()
    }

    #[inline(always)]
    fn apply(&mut self, reading: Reading<'_>, next: Option<i64>, bench: &mut Bench<'_>) {
        let (operator, time) = (bench.operator, reading.head.time);
        let newest = self.newest();
        self.notice_silence(newest.map_or(0, |newest| time.saturating_sub(newest)), bench);
        if newest.is_some_and(|newest| operator.timing.expires(newest, time)) {
            self.conclude(bench);
            self.restart_if(true, bench);
        }
        if self.kept.unlabelled.is_some() && !lacks_label(reading, operator) {
            self.stop_waiting(reading, bench);
        }
        self.join(reading, newest.is_some_and(|newest| time < newest), next, bench);
    }

    /// Answers and learns one record. `next` is the time of the one that follows, if that is in hand.
    #[inline(always)]
    fn join(&mut self, reading: Reading<'_>, late: bool, next: Option<i64>, bench: &mut Bench<'_>) {
        let (operator, time) = (bench.operator, reading.head.time);
        let waits = lacks_label(reading, operator);
        let behind = self.kept.window.times().last().is_some_and(|&newest| time <= newest);
        if behind && !waits && !self.make_way(reading, bench) {
            return;
        }
        if let WindowSize::Span(span) = operator.window {
            while self.kept.window.times().first().is_some_and(|&oldest| time.saturating_sub(oldest) >= span)
            {
                self.remove(0, bench);
            }
        }

        let (each, scores) = (
            operator.emit == Emit::Each,
            operator.plan.answers == Answers::Scores && operator.points.is_none(),
        );
        bench.results.rows.about(reading.values);
        if late {
            bench.results.tally.late += 1;
            if each && !operator.plan.sparse {
                bench.results.rows.push(Status::LATE, []);
            }
        } else if scores && each {
            self.answer(Question::Record(reading.sample()), bench);
        } else if scores && next.is_none_or(|next| next <= time || operator.timing.expires(time, next)) {
            // No record in hand is sure to outdate this score.
            let score = self.kept.score.get_or_insert_with(|| Box::new(Rows::new(operator.columns().len())));
            score.clear();
            score.about(reading.values);
            operator.estimator.answer(
                &self.state,
                &self.kept.window,
                Question::Record(reading.sample()),
                bench.scratch,
                score,
            );
        }

        self.kept.concluded = false;
        if waits {
            self.await_label(reading, bench);
        } else {
            if matches!(operator.window, WindowSize::Count(count) if self.kept.window.len() >= count) {
                self.remove(0, bench);
            }
            bench.journal.note(reading.sample(), 1.0);
            let change = self.kept.window.insert(reading.sample());
            operator.estimator.learn(&mut self.state, &self.kept.window, change, bench.scratch);
        }
        if !late {
            (self.kept.places, self.kept.silent) = (reading.head.places, false);
            self.note(time, reading.values, bench);
            if each && !scores {
                self.answer(Question::Window, bench);
            }
        }
        bench.stamp(time, reading.head.places);
    }

    /// Whether a wait of so many ticks is a silence that the estimator has yet to hear of.
    #[inline]
    pub(super) fn falls_silent(&self, waited: i64, operator: &Operator) -> bool {
        !self.kept.silent && operator.plan.silence.is_some_and(|silence| waited > silence)
    }

    /// The row is dated when the silence became one, so that a live run and its replay agree.
    #[inline]
    pub(super) fn notice_silence(&mut self, waited: i64, bench: &mut Bench<'_>) {
        let operator = bench.operator;
        let Some((newest, silence)) = self.newest().zip(operator.plan.silence) else {
            return;
        };
        if !self.falls_silent(waited, operator) {
            return;
        }
        let time = newest.saturating_add(silence);
        self.kept.silent = true;
        operator.estimator.fall_silent(&mut self.state, time);
        let lacking = vec![f64::NAN; operator.schema.values.len()];
        self.note(time, &lacking, bench);
        if operator.emit == Emit::Each {
            bench.results.rows.about(&lacking);
            self.answer(Question::Window, bench);
            bench.stamp(time, self.kept.places);
        }
    }

    /// Settles a record that is not newer than the whole window. Tells whether it may join.
    fn make_way(&mut self, reading: Reading<'_>, bench: &mut Bench<'_>) -> bool {
        let (times, time) = (self.kept.window.times(), reading.head.time);
        let too_old = match bench.operator.window {
            WindowSize::Count(count) => times.len() >= count && time < times[0],
            WindowSize::Span(span) => times[times.len() - 1].saturating_sub(time) >= span,
            WindowSize::All => false,
        };
        if too_old {
            bench.reject(
                reading,
                Reason::TooOld,
                "it is older than its key's whole window; see --key, --sort and --lateness",
            );
            return false;
        }
        match (bench.operator.timing.duplicates, times.binary_search(&time)) {
            (Duplicates::First, Ok(_)) => {
                bench.reject(reading, Reason::Duplicate, DUPLICATE);
                return false;
            }
            (Duplicates::Last, Ok(index)) => {
                self.remove(index, bench);
                bench.results.tally.replaced += 1;
            }
            _ => {}
        }
        true
    }

    #[inline]
    fn remove(&mut self, index: usize, bench: &mut Bench<'_>) {
        let removed = self.kept.window.remove(index, bench.values);
        bench.journal.note(removed.sample(), -1.0);
        bench.operator.estimator.learn(&mut self.state, &self.kept.window, removed.change(), bench.scratch);
    }
}

#[inline]
fn lacks_label(reading: Reading<'_>, operator: &Operator) -> bool {
    operator.inputs.label.is_some() && reading.texts.get(0).is_empty()
}

fn empty_window(operator: &Operator) -> Window {
    Window::new(operator.schema.values.len(), operator.schema.weighted)
}
