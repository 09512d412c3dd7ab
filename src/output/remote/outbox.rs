//! A bounded queue of rows from the writer to one delivery worker.

use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, MutexGuard};
use std::time::Duration;

use crate::health::Link;
use crate::limits;
use crate::supervisor::ShuttingDown;

const POISONED: &str = "nothing panics while it holds the lock";

/// One formatted row.
pub(super) struct OutgoingRow {
    /// The row's `result_id`.
    pub(super) id: u128,
    #[cfg_attr(not(feature = "kafka"), expect(dead_code, reason = "only Kafka's messages have keys"))]
    pub(super) key: Box<str>,
    /// The key's tags, joined, if the row has an event.
    pub(super) tags: Box<str>,
    /// The row's text, without a line end.
    pub(super) body: Box<[u8]>,
}

impl OutgoingRow {
    /// About how much memory the row holds. The body contains the key, so twice its length covers both.
    fn memory(&self) -> usize {
        size_of::<Self>() + 2 * self.body.len() + self.tags.len()
    }
}

pub(super) struct Outbox {
    queue: Mutex<Queue>,
    changed: Condvar,
    link: Link,
}

#[derive(Default)]
struct Queue {
    rows: VecDeque<OutgoingRow>,
    /// The memory that `rows` hold, in bytes.
    memory: usize,
    /// The number of rows pushed since the start.
    pushed: u64,
    /// The number of those that the server has accepted or rejected.
    settled: u64,
    rejected: u64,
    /// No more rows will come, and the writer waits for the last answer.
    is_closing: bool,
    /// The job is shutting down, so nobody waits on the queue any longer.
    is_abandoned: bool,
}

/// What became of all the rows of a closed outbox.
pub(super) struct DeliveryTotals {
    pub(super) rows: u64,
    pub(super) rejected: u64,
}

/// Stands for all the rows that a sink had been given at some point.
pub(crate) struct FlushBarrier {
    outbox: Arc<Outbox>,
    rows: u64,
}

impl FlushBarrier {
    /// Whether the server has answered for all those rows.
    pub(crate) fn is_settled(&self) -> bool {
        self.outbox.queue().settled >= self.rows
    }
}

impl Outbox {
    /// The length of the queue shows in `link`.
    pub(super) fn new(link: Link) -> Arc<Self> {
        Arc::new(Self { queue: Mutex::default(), changed: Condvar::new(), link })
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().expect(POISONED)
    }

    fn announce(&self, queue: &Queue) {
        self.link.set_unanswered(queue.pushed - queue.settled);
        self.changed.notify_all();
    }

    /// Adds the rows, waiting for room.
    pub(super) fn push(&self, rows: impl Iterator<Item = OutgoingRow>) -> Result<(), ShuttingDown> {
        let mut queue = self.queue();
        for row in rows {
            while queue.memory >= limits::OUTBOX_BYTES {
                if queue.is_abandoned {
                    return Err(ShuttingDown);
                }
                self.announce(&queue);
                queue = self.changed.wait(queue).expect(POISONED);
            }
            queue.memory += row.memory();
            queue.pushed += 1;
            queue.rows.push_back(row);
        }
        Ok(())
    }

    /// Wakes the delivery worker for the rows that have been pushed.
    pub(super) fn flush(&self) {
        self.announce(&self.queue());
    }

    pub(super) fn flush_barrier(self: &Arc<Self>) -> FlushBarrier {
        FlushBarrier { outbox: Arc::clone(self), rows: self.queue().pushed }
    }

    /// Up to `count` rows, and no more once they have `max_bytes`. There are none if none comes within `timeout`.
    pub(super) fn take(
        &self,
        count: usize,
        max_bytes: usize,
        timeout: Duration,
    ) -> Result<Vec<OutgoingRow>, ShuttingDown> {
        let must_wait = |queue: &mut Queue| queue.rows.is_empty() && !queue.is_abandoned;
        let (mut queue, _) =
            self.changed.wait_timeout_while(self.queue(), timeout, must_wait).expect(POISONED);
        if queue.is_abandoned {
            return Err(ShuttingDown);
        }
        let mut rows = Vec::new();
        let mut bytes = 0;
        while rows.len() < count
            && bytes < max_bytes
            && let Some(row) = queue.rows.pop_front()
        {
            bytes += row.body.len();
            queue.memory -= row.memory();
            rows.push(row);
        }
        Ok(rows)
    }

    /// Waits until the queue has `count` rows or is closing, for at most a `timeout`. Tells whether either is so.
    pub(super) fn await_rows(&self, count: usize, timeout: Duration) -> Result<bool, ShuttingDown> {
        let must_wait =
            |queue: &mut Queue| queue.rows.len() < count && !queue.is_closing && !queue.is_abandoned;
        let (queue, waited) =
            self.changed.wait_timeout_while(self.queue(), timeout, must_wait).expect(POISONED);
        if queue.is_abandoned { Err(ShuttingDown) } else { Ok(!waited.timed_out()) }
    }

    /// Notes that the server has answered for so many `rows`, of which it `rejected` some.
    pub(super) fn settle(&self, rows: usize, rejected: usize) {
        let mut queue = self.queue();
        queue.settled += rows as u64;
        queue.rejected += rejected as u64;
        self.announce(&queue);
    }

    pub(super) fn unsettled(&self) -> u64 {
        let queue = self.queue();
        queue.pushed - queue.settled
    }

    pub(super) fn is_closing(&self) -> bool {
        self.queue().is_closing
    }

    /// Waits until the server has answered for every row.
    pub(super) fn close(&self) -> Result<DeliveryTotals, ShuttingDown> {
        let mut queue = self.queue();
        queue.is_closing = true;
        self.announce(&queue);
        while queue.settled < queue.pushed {
            if queue.is_abandoned {
                return Err(ShuttingDown);
            }
            queue = self.changed.wait(queue).expect(POISONED);
        }
        Ok(DeliveryTotals { rows: queue.pushed, rejected: queue.rejected })
    }

    /// Ends every wait on the queue. Its rows stay unsettled, so no checkpoint counts them as delivered.
    pub(super) fn abandon(&self) {
        self.queue().is_abandoned = true;
        self.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::health::Health;

    #[test]
    fn the_writer_waits_for_room_and_a_barrier_for_the_last_answer() {
        let health = Health::default();
        let count = 64;
        let outbox = Outbox::new(health.link("sink"));
        let row = |id| OutgoingRow {
            id,
            key: "".into(),
            tags: "".into(),
            body: vec![0; limits::OUTBOX_BYTES / 8].into(),
        };
        std::thread::scope(|scope| {
            scope.spawn(|| {
                outbox.push((0..count).map(row)).unwrap();
                outbox.flush();
            });
            for id in 0..count {
                assert_eq!(outbox.take(1, 1, Duration::from_secs(120)).unwrap()[0].id, id);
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
