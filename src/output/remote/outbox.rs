//! A bounded queue from the writer to one courier.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use crate::health::Link;
use crate::limits;

const POISONED: &str = "nothing panics while it holds the lock";
/// A courier takes no more letters at a time once they have this many bytes.
const BUNDLE_BYTES: usize = 1 << 20;

/// One row.
pub(super) struct Letter {
    pub(super) id: u128,
    #[cfg_attr(not(feature = "kafka"), expect(dead_code, reason = "only Kafka's messages have keys"))]
    pub(super) key: Box<str>,
    /// Without a line end.
    pub(super) body: Box<[u8]>,
}

pub(super) struct Outbox {
    queue: Mutex<Queue>,
    changed: Condvar,
    link: Link,
}

#[derive(Default)]
struct Queue {
    letters: VecDeque<Letter>,
    bytes: usize,
    /// Counts of the letters since the start. One is settled once it is accepted or rejected.
    posted: u64,
    settled: u64,
    rejected: u64,
    closing: bool,
}

/// Stands for all the rows that a sink had been given at some point.
pub(crate) struct FlushBarrier(Arc<Outbox>, u64);

impl FlushBarrier {
    /// Whether their server has answered for them.
    pub(crate) fn is_settled(&self) -> bool {
        self.0.queue().settled >= self.1
    }
}

impl Letter {
    /// About how much memory it holds. Its body holds its key too.
    fn weight(&self) -> usize {
        size_of::<Self>() + 2 * self.body.len()
    }
}

impl Outbox {
    pub(super) fn new(link: Link) -> Arc<Self> {
        Arc::new(Self { queue: Mutex::default(), changed: Condvar::new(), link })
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect(POISONED)
    }

    fn announce(&self, queue: &Queue) {
        self.link.set_queued((queue.posted - queue.settled) as usize);
        self.changed.notify_all();
    }

    /// Waits for room.
    pub(super) fn post(&self, letters: impl Iterator<Item = Letter>) {
        let mut queue = self.queue();
        for letter in letters {
            while queue.bytes >= limits::OUTBOX_BYTES {
                self.announce(&queue);
                queue = self.changed.wait(queue).expect(POISONED);
            }
            (queue.bytes, queue.posted) = (queue.bytes + letter.weight(), queue.posted + 1);
            queue.letters.push_back(letter);
        }
    }

    /// Lets the courier know of what has been posted.
    pub(super) fn flush(&self) {
        self.announce(&self.queue());
    }

    pub(super) fn flush_barrier(self: &Arc<Self>) -> FlushBarrier {
        FlushBarrier(Arc::clone(self), self.queue().posted)
    }

    /// Up to `count` letters, or none if none comes in this time.
    pub(super) fn take(&self, count: usize, wait: Duration) -> Vec<Letter> {
        let waited = self.changed.wait_timeout_while(self.queue(), wait, |queue| queue.letters.is_empty());
        let (mut queue, mut letters, mut bytes) = (waited.expect(POISONED).0, Vec::new(), 0);
        while let Some(letter) = queue.letters.pop_front_if(|_| letters.len() < count && bytes < BUNDLE_BYTES)
        {
            (bytes, queue.bytes) = (bytes + letter.body.len(), queue.bytes - letter.weight());
            letters.push(letter);
        }
        letters
    }

    pub(super) fn settle(&self, letters: usize, rejected: usize) {
        let mut queue = self.queue();
        (queue.settled, queue.rejected) = (queue.settled + letters as u64, queue.rejected + rejected as u64);
        self.announce(&queue);
    }

    pub(super) fn unsettled(&self) -> u64 {
        let queue = self.queue();
        queue.posted - queue.settled
    }

    pub(super) fn is_closing(&self) -> bool {
        self.queue().closing
    }

    /// Waits until all are settled. Returns how many were rejected, and how many there were.
    pub(super) fn close(&self) -> (u64, u64) {
        let mut queue = self.queue();
        queue.closing = true;
        self.announce(&queue);
        let queue = self.changed.wait_while(queue, |queue| queue.settled < queue.posted).expect(POISONED);
        (queue.rejected, queue.posted)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::Health;

    #[test]
    fn the_writer_waits_for_room_and_a_ticket_for_the_last_answer() {
        let (health, count) = (Health::default(), 64);
        let outbox = Outbox::new(health.link("sink"));
        let letter = |id| Letter { id, key: "".into(), body: vec![0; limits::OUTBOX_BYTES / 8].into() };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                outbox.post((0..count).map(letter));
                outbox.flush();
            });
            for id in 0..count {
                assert_eq!(outbox.take(1, Duration::from_secs(120))[0].id, id);
                assert!(outbox.unsettled() <= 5);
                let flush_barrier = outbox.flush_barrier();
                assert!(!flush_barrier.is_settled());
                outbox.settle(1, 0);
            }
        });
        assert!(outbox.flush_barrier().is_settled());
        assert_eq!(health.links()[0].queued, 0);
    }
}
