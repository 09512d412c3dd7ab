//! The keys that one worker owns in one stage, and the batches, ticks and endings that reach them.

mod regrouping;
mod saving;
mod taking;

use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexMap;
use kernelflow_operators::steering::{Selector, Steering};

use super::change_set::ChangeSet;
use super::erased::Opaque;
use super::key::{Key, KeyContext, KeyView};
use super::released::Released;
use super::silences::Silences;
use super::snapshot::{self, Restoration};
use crate::record::{Action, Batch, Figure, Results, Signal, slot_of_key};
use crate::{Capability, Cell, Operator, Question, Rows, Texts, codec};
pub(crate) use saving::KeySink;
use saving::{Saving, preserve};

/// Keys' last rows are handed on in pieces of about this many, so that they never pile up.
const PIECE_ROWS: usize = 16_384;

pub(crate) struct Shard {
    operator: Operator,
    /// The keys, in order of first appearance.
    keys: IndexMap<Box<str>, Key, foldhash::fast::RandomState>,
    /// The keys that have ended and await their last rows, the next one last.
    ended: Vec<(Box<str>, Key)>,
    /// Whether the ended keys stay after their last rows, because it is the input that has ended.
    keeps_ended: bool,
    /// For each live input, the live time at its latest tick.
    input_clocks: Vec<i64>,
    /// The nanoseconds for which live inputs have been waited on, by which idle keys fall silent and expire.
    live_time: i64,
    /// The number of keys that have been given a trace.
    traced: usize,
    scratch: Opaque,
    /// A buffer for one record's values.
    values: Vec<f64>,
    released: Released,
    saving: Option<Saving>,
    /// Whether a live input has found memory for the new keys of the epoch at hand.
    pub(super) has_admitted_keys: bool,
    /// Whether the keys that have a trace are drawn when they end.
    pub(crate) draws_at_end: bool,
    pub(crate) changes: ChangeSet,
    pub(crate) silences: Silences,
}

/// The [`KeyContext`] for the key with this index in the results. A method could not leave the keys unborrowed.
macro_rules! key_context {
    ($shard:ident, $results:ident, $key:expr, $order:expr) => {
        KeyContext {
            key: $key,
            order: $order,
            operator: &$shard.operator,
            scratch: &mut $shard.scratch,
            values: &mut $shard.values,
            changes: &mut $shard.changes,
            silences: &$shard.silences,
            results: &mut $results,
        }
    };
}
use key_context;

impl Shard {
    pub(crate) fn new(operator: Operator) -> Self {
        Self {
            scratch: operator.estimator.scratch(),
            operator,
            keys: IndexMap::default(),
            ended: Vec::new(),
            keeps_ended: false,
            input_clocks: Vec::new(),
            live_time: 0,
            traced: 0,
            values: Vec::new(),
            released: Released::default(),
            saving: None,
            has_admitted_keys: false,
            draws_at_end: true,
            changes: ChangeSet::default(),
            silences: Silences::default(),
        }
    }

    fn empty_results(&self) -> Results {
        Results { rows: Rows::new(self.operator.columns().len()), ..Results::default() }
    }

    /// Takes a batch of records, or a signal. While the results are partial, [`Shard::next_last_rows`] has more.
    pub(crate) fn process(&mut self, epoch: u64, batch: Batch) -> Results {
        match batch.signal {
            None => self.take(epoch, batch, None),
            Some(Signal::Tick { source, nanos }) => self.tick(source as usize, nanos),
            Some(Signal::Finish) => self.finish(),
            signal => Results { signal, ..self.empty_results() },
        }
    }

    /// Lets a live input's wait count toward each key's silence and expiry.
    fn tick(&mut self, input: usize, nanos: i64) -> Results {
        // Inputs tick side by side, and one that starts later catches up at once.
        self.input_clocks.resize(self.input_clocks.len().max(input + 1), 0);
        self.live_time = self.live_time.max(self.input_clocks[input] + nanos);
        self.input_clocks[input] = self.live_time;

        let mut results = self.empty_results();
        for (name, key) in &mut self.keys {
            let waited = self.live_time - key.active;
            if key.falls_silent(waited, &self.operator) || (key.silent && !self.silences.is_empty()) {
                preserve(&mut self.saving, name, key, &self.operator);
                self.changes.open(name, &key.tags);
                let mut context = key_context!(self, results, results.keys.push(name), key.first);
                if key.silent {
                    key.heed_silences(waited, &mut context);
                }
                key.notice_silence(waited, &mut context);
            }
        }
        if let Some(idle) = self.operator.timing.expire_after {
            let limit = self.live_time - idle;
            self.keeps_ended = false;
            self.end_keys(|key| key.active < limit);
        }
        results.partial = !self.ended.is_empty();
        results
    }

    /// Carries out an `action` on the keys that it chooses. A silence is also kept for those that are yet to come.
    pub(super) fn instruct(&mut self, action: &Action) -> Results {
        let mut results = self.empty_results();
        if !self.operator.has(Capability::Steering) {
            return results;
        }
        let chosen = match action {
            Action::Judge { key, .. } => &Selector { key: Some(key.clone()), ..Selector::default() },
            Action::Silence(silence) => {
                self.silences.add(silence.clone());
                &silence.keys
            }
            Action::EndSilence(id) => {
                self.silences.remove(*id);
                return results;
            }
            Action::StartAfresh(keys) | Action::Forget { keys, .. } => keys,
        };
        for index in self.chosen(chosen) {
            let (name, key) = self.keys.get_index_mut(index).expect("the index was just found");
            preserve(&mut self.saving, name, key, &self.operator);
            self.changes.open(name, &key.tags);
            let mut context = key_context!(self, results, results.keys.push(name), key.first);
            match action {
                Action::Judge { episode, verdict, .. } => {
                    _ = key.steer(Steering::Judge(*episode, verdict), &[], &mut context)
                }
                Action::Silence(_) | Action::EndSilence(_) => {
                    key.heed_silences(self.live_time - key.active, &mut context)
                }
                Action::StartAfresh(_) => key.start_afresh(&mut context),
                Action::Forget { from, until, .. } => key.forget(*from, *until, &mut context),
            }
        }
        results.heads.sort_by_key(|head| head.order);
        results
    }

    /// The indices of the keys that a `selector` chooses.
    fn chosen(&self, selector: &Selector) -> Vec<usize> {
        let candidates = match &selector.key {
            Some(name) => self.keys.get_index_of(name.as_str()).map_or(0..0, |index| index..index + 1),
            None => 0..self.keys.len(),
        };
        let is_chosen = |&index: &usize| {
            let (name, key) = self.keys.get_index(index).expect("the index is within the keys");
            selector.matches(name, &self.operator.schema, key.tags())
        };
        candidates.filter(is_chosen).collect()
    }

    /// Adds the tags of the keys that have events among the `results`.
    pub(super) fn add_event_tags(&self, results: &mut Results) {
        if self.operator.schema.tags.is_empty() {
            return;
        }
        let Some(event) = self.operator.plan.event_cell() else { return };
        for head in &results.heads {
            if results.rows.get(head.row as usize).cells[event] != Cell::Empty
                && let Some(key) = self.keys.get(results.keys.get(head.key))
            {
                results.event_tags.push((head.key, key.tags.clone()));
            }
        }
        results.event_tags.sort_unstable();
        results.event_tags.dedup();
    }

    /// Releases what every key holds, and writes its last rows. While the results are partial,
    /// [`Shard::next_last_rows`] has more.
    pub(crate) fn finish(&mut self) -> Results {
        self.keeps_ended = true;
        self.end_keys(|_| true);
        self.next_last_rows()
    }

    fn end_keys(&mut self, has_ended: impl Fn(&Key) -> bool) {
        self.ended.extend(self.keys.extract_if(.., |_, key| has_ended(key)));
        for (name, key) in &mut self.ended {
            preserve(&mut self.saving, name, key, &self.operator);
        }
        self.ended.sort_unstable_by_key(|(_, key)| std::cmp::Reverse(key.first));
    }

    /// The next piece of the last rows of the keys that have ended, in order of first appearance.
    pub(crate) fn next_last_rows(&mut self) -> Results {
        let mut results = self.empty_results();
        while results.heads.len().max(results.keys.len()) < PIECE_ROWS
            && let Some((name, mut key)) = self.ended.pop()
        {
            self.changes.open(&name, &key.tags);
            let mut context = key_context!(self, results, results.keys.push(&name), key.first);
            key.finish(&mut self.released, &mut context);
            if self.draws_at_end && key.trace.is_some() {
                key.draw(&mut context);
            }
            if self.keeps_ended {
                self.keys.insert(name, key);
            } else {
                key.expire(&mut context);
                self.changes.note_all(&key.window, -1.0, &mut self.values);
                self.operator.live_keys.fetch_sub(1, Relaxed);
                if let Some(gate) = &self.operator.gate {
                    gate.key_removed(&name);
                }
            }
        }
        results.partial = !self.ended.is_empty();
        results
    }

    /// Answers for one key from its window as it stands.
    pub(crate) fn ask(&mut self, name: &str, question: Question<'_>) -> Results {
        let mut results = self.empty_results();
        if let Some(key) = self.keys.get(name) {
            key.ask(question, &mut key_context!(self, results, results.keys.push(name), 0));
        }
        results
    }

    /// The picture of a key as it stands.
    pub(crate) fn draw(&mut self, name: &str) -> Option<Figure> {
        let mut results = self.empty_results();
        self.keys.get(name)?.draw(&mut key_context!(self, results, results.keys.push(name), 0));
        results.figures.pop()
    }

    pub(crate) fn view(&mut self, name: &str) -> Option<KeyView<'_>> {
        let (name, key) = self.keys.get_key_value(name)?;
        Some(KeyView::new(name, key, &self.operator, &self.silences, &mut self.scratch))
    }

    pub(crate) fn has_key(&self, name: &str) -> bool {
        self.keys.contains_key(name)
    }

    pub(crate) fn key_names(&self) -> impl Iterator<Item = &str> {
        self.keys.keys().map(|name| &**name)
    }

    pub(crate) fn view_each(&mut self, mut visit: impl FnMut(KeyView<'_>)) {
        for (name, key) in &self.keys {
            visit(KeyView::new(name, key, &self.operator, &self.silences, &mut self.scratch));
        }
    }

    pub(crate) fn view_chosen(&mut self, selector: &Selector, mut visit: impl FnMut(KeyView<'_>)) {
        for index in self.chosen(selector) {
            let (name, key) = self.keys.get_index(index).expect("the index was just found");
            visit(KeyView::new(name, key, &self.operator, &self.silences, &mut self.scratch));
        }
    }

    pub(super) fn tags(&self, name: &str) -> Option<Texts<'_>> {
        self.keys.get(name).map(Key::tags)
    }

    /// Gives `write` each slot that has keys: its number, their count, and their bytes.
    pub(crate) fn save<E>(
        &self,
        mut write: impl FnMut(usize, usize, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut by_slot = Vec::from_iter(self.keys.iter().map(|(name, key)| (slot_of_key(name), name, key)));
        by_slot.sort_by_key(|(slot, ..)| *slot);
        let mut bytes = Vec::new();
        for keys in by_slot.chunk_by(|a, b| a.0 == b.0) {
            bytes.clear();
            let named = keys.iter().map(|&(_, name, key)| (&**name, key));
            snapshot::write_slot(self.live_time, named, &self.operator, &mut bytes);
            write(keys[0].0, keys.len(), &bytes)?;
        }
        Ok(())
    }

    /// Takes the bytes of one slot, or of several end to end. [`Shard::finish_loading`] follows the last.
    pub(crate) fn load(&mut self, bytes: &[u8], restoration: &Restoration) -> Result<(), codec::Error> {
        snapshot::read_slots(bytes, &restoration.format, |name, saved, saved_live_time| {
            if let Some(mut key) = restoration.restore(name, saved, &self.operator, &mut self.scratch)? {
                // A silence goes on from where it was. The time between runs does not count.
                key.active = key.active.saturating_add(self.live_time.saturating_sub(saved_live_time));
                self.keys.insert(name.into(), key);
                self.operator.live_keys.fetch_add(1, Relaxed);
                if let Some(gate) = &self.operator.gate {
                    gate.key_added(name);
                }
            }
            Ok(())
        })
    }

    /// Whether every key's state has the shape that the operator's settings give it.
    pub(super) fn states_suit_operator(&self) -> bool {
        self.keys.values().all(|key| self.operator.estimator.suits(&key.state, &key.window))
    }

    /// Takes the `silences` of the operator whose keys it has loaded, if it can be silenced itself.
    pub(crate) fn take_silences(&mut self, silences: Silences) {
        if self.operator.has(Capability::Steering) {
            self.silences = silences;
        }
    }

    pub(crate) fn finish_loading(&mut self) {
        self.keys.sort_by_cached_key(|_, key| key.first);
    }
}

impl Drop for Shard {
    fn drop(&mut self) {
        self.operator.live_keys.fetch_sub(self.keys.len() + self.ended.len(), Relaxed);
    }
}
