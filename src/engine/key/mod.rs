//! One key's window and state, and the runs of records that reach them.

mod answers;
mod context;
mod ending;
mod joining;
mod labels;
mod silence;
mod tags;
mod view;

use std::cell::Cell;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::erased::Opaque;
use super::reorder::{Released, ReorderBuffer};
use crate::record::Readings;
use crate::{Operator, Rows, Trace, Window, codec};
pub(super) use context::KeyContext;
pub(crate) use view::KeyView;

pub(super) struct Key {
    pub(super) common: KeyState,
    state: Opaque,
    /// Kept only if the key is to be drawn.
    pub(super) trace: Option<Box<Trace>>,
    /// The length of its window when it was last found to be past warming up.
    warm_at: Cell<usize>,
}

/// What the engine itself keeps for a key.
#[derive(Serialize, Deserialize)]
pub(super) struct KeyState {
    pub(super) reorder: ReorderBuffer,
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

impl Key {
    pub(super) fn new(operator: &Operator, first: u128) -> Self {
        let common = KeyState {
            reorder: ReorderBuffer::default(),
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
        Self { common, state: operator.estimator.start(), trace: None, warm_at: Cell::new(usize::MAX) }
    }

    pub(super) fn save(&self, operator: &Operator, bytes: &mut Vec<u8>) {
        codec::encode(&self.common, bytes);
        operator.estimator.save(&self.state, bytes);
    }

    pub(super) fn load(operator: &Operator, bytes: &mut &[u8]) -> Result<Self, codec::Error> {
        Ok(Self {
            common: codec::decode(bytes)?,
            state: operator.estimator.load(bytes)?,
            trace: None,
            warm_at: Cell::new(usize::MAX),
        })
    }

    /// Learns and answers all that the sequencer released. `order` maps a cause to its order.
    pub(super) fn take(
        &mut self,
        released: &Released,
        order: impl Fn(u32) -> u128,
        context: &mut KeyContext<'_>,
    ) {
        for (cause, held, reason, detail) in &released.refused {
            context.order = order(*cause);
            context.reject(held.reading(), *reason, *detail);
        }
        context.results.counters.replaced += released.replaced;
        let run = |indices: Range<usize>| indices.map(|index| (index, order(released.causes[index])));
        let (restart, end) = (released.restart.unwrap_or(0), released.causes.len());
        self.take_run(&released.readings, run(0..restart), context);
        self.restart_if(released.restart.is_some(), context);
        self.take_run(&released.readings, run(restart..end), context);
    }

    /// Learns and answers some of the `readings`, each given by its index and its order.
    #[inline]
    pub(super) fn take_run(
        &mut self,
        readings: &Readings,
        run: impl Iterator<Item = (usize, u128)>,
        context: &mut KeyContext<'_>,
    ) {
        let (operator, mut run) = (context.operator, run.peekable());
        let is_bare_label = |index: usize| {
            operator.inputs.label.is_some() && readings.get(index).is_bare_label(operator.schema.texts.len())
        };
        while let Some((index, order)) = run.next() {
            context.order = order;
            let mut reading = readings.get(index);
            if !operator.schema.tags.is_empty() {
                reading = self.take_tags(reading, operator);
            }
            if is_bare_label(index) {
                self.attach_label(reading, context);
                continue;
            }
            let next = run.peek().map(|next| next.0).filter(|&next| !is_bare_label(next));
            self.apply(reading, next.map(|next| readings.heads[next].time), context);
        }
    }

    #[inline]
    fn restart_if(&mut self, wanted: bool, context: &mut KeyContext<'_>) {
        if wanted {
            let operator = context.operator;
            self.log_window(-1.0, context);
            (self.common.window, self.common.score, self.state) =
                (empty_window(operator), None, operator.estimator.start());
            self.common.unlabelled = None;
        }
    }

    /// Notes that all its records join, or leave if `sign` is -1.
    pub(super) fn log_window(&self, sign: f64, context: &mut KeyContext<'_>) {
        context.changes.note_all(&self.common.window, sign, context.values);
    }

    /// The window that holds its newest record.
    #[inline]
    fn latest_window(&self) -> &Window {
        let is_later = |waiting: &&Window| waiting.times().last() > self.common.window.times().last();
        self.common.unlabelled.as_deref().filter(is_later).unwrap_or(&self.common.window)
    }

    #[inline]
    fn newest(&self) -> Option<i64> {
        self.latest_window().times().last().copied()
    }
}

fn empty_window(operator: &Operator) -> Window {
    Window::new(operator.schema.values.len(), operator.schema.weighted)
}
