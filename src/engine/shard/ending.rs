//! How keys end: by a live source's clock, or with the input.

use std::sync::atomic::Ordering::Relaxed;

use super::Shard;
use crate::engine::key::{Bench, Key};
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
        let Self { operator, scratch, values, live_time, journal, .. } = self;
        // Keys are held in order of first appearance.
        for (name, key) in &mut self.keys {
            let waited = *live_time - key.kept.active;
            if key.falls_silent(waited, operator) {
                journal.open(name, &key.kept.tags);
                let (index, order) = (results.keys.push(name), key.kept.first);
                let mut bench =
                    Bench { operator, scratch, values, journal, results: &mut results, key: index, order };
                key.notice_silence(waited, &mut bench);
            }
        }
        if let Some(limit) = self.operator.timing.expire_after.map(|idle| self.live_time - idle) {
            self.dismiss(false, |key| key.kept.active < limit);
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
        self.leaving.sort_unstable_by_key(|(_, key)| std::cmp::Reverse(key.kept.first));
    }

    /// The next piece of the last rows of the keys that have ended, in order of first appearance.
    pub(crate) fn resume(&mut self) -> Results {
        let mut results = self.results();
        let Self { operator, scratch, values, released, journal, .. } = self;
        while results.heads.len().max(results.keys.len()) < PIECE_ROWS
            && let Some((name, mut key)) = self.leaving.pop()
        {
            let order = key.kept.first;
            journal.open(&name, &key.kept.tags);
            let mut bench = Bench {
                operator,
                scratch,
                values,
                key: results.keys.push(&name),
                journal,
                results: &mut results,
                order,
            };
            key.finish(released, &mut bench);
            key.draw(&mut bench);
            if self.staying {
                self.keys.insert(name, key);
            } else {
                key.journal_window(-1.0, &mut bench);
                operator.live_keys.fetch_sub(1, Relaxed);
            }
        }
        results.partial = !self.leaving.is_empty();
        results
    }
}
