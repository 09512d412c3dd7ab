//! How keys end: by a live source's clock, or with the input.

use std::sync::atomic::Ordering::Relaxed;

use super::Shard;
use crate::engine::key::{Key, KeyContext};
use crate::record::Results;

/// Concluding rows are handed on in pieces of about this many, so that they never pile up.
const PIECE_ROWS: usize = 16_384;

impl Shard {
    /// Lets a live source's wait count toward each key's silence and expiry.
    pub(super) fn tick(&mut self, source: usize, nanos: i64) -> Results {
        // Sources tick side by side, and one that starts later catches up at once.
        self.clocks.resize(self.clocks.len().max(source + 1), 0);
        self.live_time = self.live_time.max(self.clocks[source] + nanos);
        self.clocks[source] = self.live_time;
        let mut results = self.results();
        let Self { operator, scratch, values, live_time, changes, .. } = self;
        // Keys are held in order of first appearance.
        for (name, key) in &mut self.keys {
            let waited = *live_time - key.common.active;
            if key.falls_silent(waited, operator) {
                changes.open(name, &key.common.tags);
                let (index, order) = (results.keys.push(name), key.common.first);
                let mut context = KeyContext {
                    operator,
                    scratch,
                    values,
                    changes,
                    results: &mut results,
                    key: index,
                    order,
                };
                key.notice_silence(waited, &mut context);
            }
        }
        if let Some(limit) = self.operator.timing.expire_after.map(|idle| self.live_time - idle) {
            self.dismiss(false, |key| key.common.active < limit);
        }
        Results { partial: !self.leaving.is_empty(), ..results }
    }

    /// Releases what every key holds, and writes its last rows. While the results are partial, [`Shard::resume`] has more.
    pub(crate) fn finish(&mut self) -> Results {
        self.dismiss(true, |_| true);
        self.resume()
    }

    fn dismiss(&mut self, staying: bool, ends: impl Fn(&Key) -> bool) {
        self.staying = staying;
        self.leaving.extend(self.keys.extract_if(.., |_, key| ends(key)));
        self.leaving.sort_unstable_by_key(|(_, key)| std::cmp::Reverse(key.common.first));
    }

    /// The next piece of the last rows of the keys that have ended, in order of first appearance.
    pub(crate) fn resume(&mut self) -> Results {
        let mut results = self.results();
        let Self { operator, scratch, values, released, changes, .. } = self;
        while results.heads.len().max(results.keys.len()) < PIECE_ROWS
            && let Some((name, mut key)) = self.leaving.pop()
        {
            let order = key.common.first;
            changes.open(&name, &key.common.tags);
            let mut context = KeyContext {
                operator,
                scratch,
                values,
                key: results.keys.push(&name),
                changes,
                results: &mut results,
                order,
            };
            key.finish(released, &mut context);
            key.draw(&mut context);
            if self.staying {
                self.keys.insert(name, key);
            } else {
                key.log_window(-1.0, &mut context);
                operator.live_keys.fetch_sub(1, Relaxed);
            }
        }
        results.partial = !self.leaving.is_empty();
        results
    }
}
