//! A bounded queue from one live input to the reader.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::Thread;
use std::time::Instant;

use tokio::sync::watch;

use super::delivery::{Delivery, FeederEvent, Reply};
use super::{Post, Refusal};
use crate::health::{Link, MAX_LAG, Problem, ProblemKind};
use crate::limits;
use crate::locking::locked;
use crate::record::{Batch, Instruction};

/// The deliveries of one live input that the reader has yet to take. Clones share the queue.
#[derive(Clone)]
pub(crate) struct Inbox(Arc<Shared>);

struct Shared {
    name: String,
    queue: Mutex<Queue>,
    /// A copy of [`Queue::closed`], for feeders that wait on a socket.
    closed: watch::Sender<bool>,
}

#[derive(Default)]
struct Queue {
    deliveries: VecDeque<Delivery>,
    /// The memory that `deliveries` hold, in bytes.
    weight: usize,
    /// The number of messages in `deliveries`.
    messages: usize,
    /// When the queue was last empty, unless it is now.
    backlog_since: Option<Instant>,
    closed: bool,
    /// The thread that takes the deliveries.
    listener: Option<Thread>,
    link: Option<Link>,
}

impl Queue {
    fn push(&mut self, delivery: Delivery) {
        self.weight += delivery.weight();
        self.messages += delivery.len();
        self.deliveries.push_back(delivery);
        self.backlog_since.get_or_insert_with(Instant::now);
        self.report_length();
        if let Some(listener) = &self.listener {
            listener.unpark();
        }
    }

    fn remove(&mut self, index: usize) -> Option<Delivery> {
        let delivery = self.deliveries.remove(index)?;
        if self.deliveries.is_empty() {
            self.backlog_since = None;
        }
        self.weight -= delivery.weight();
        self.messages -= delivery.len();
        self.report_length();
        Some(delivery)
    }

    fn refuse(&self) -> Refusal {
        if let Some(link) = &self.link {
            link.dropped(1, "a post was turned away, as too much was waiting");
        }
        Refusal::Overloaded
    }

    fn report_length(&self) {
        if let Some(link) = &self.link {
            link.set_queued(self.messages);
        }
    }
}

impl Inbox {
    /// Rejects and checkpoints know the input by this name.
    pub(crate) fn new(name: impl Into<String>) -> Self {
        Self(Arc::new(Shared {
            name: name.into(),
            queue: Mutex::default(),
            closed: watch::Sender::new(false),
        }))
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        locked(&self.0.queue)
    }

    /// Queues a post, or refuses it, without blocking. A receipt comes once the records have been scheduled
    /// and, in a job with a state folder, are on disk. `reply` may run on this thread or the reader's, and
    /// must be quick.
    pub(crate) fn post(&self, post: Post, reply: Reply) {
        self.offer(Delivery::of_post(post, reply));
    }

    /// Queues an instruction, or refuses it, as [`post`](Self::post) does. It gets an epoch of its own.
    pub(crate) fn instruct(&self, instruction: Instruction, reply: Reply) {
        let batch = Batch { instruction: Some(Arc::new(instruction)), ..Batch::default() };
        let mut delivery = Delivery::from(FeederEvent::Batch(Box::new(batch), limits::INSTRUCTION_BYTES));
        delivery.reply = Some(reply);
        self.offer(delivery);
    }

    fn offer(&self, mut delivery: Delivery) {
        let mut queue = self.queue();
        let refusal = if queue.closed {
            Refusal::Stopping
        } else if queue.weight >= limits::INBOX_BYTES {
            queue.refuse()
        } else {
            queue.push(delivery);
            return;
        };
        drop(queue);
        delivery.answer(Err(refusal));
    }

    /// Refuses the post with this `id`, if the reader has not taken it yet.
    pub(crate) fn withdraw(&self, id: u64) {
        let mut queue = self.queue();
        let index = queue.deliveries.iter().position(|delivery| delivery.post_id == Some(id));
        let Some(mut delivery) = index.and_then(|index| queue.remove(index)) else { return };
        let refusal = queue.refuse();
        drop(queue);
        delivery.answer(Err(refusal));
    }

    /// Counts a post that is turned away before it is queued, since the job is backed up.
    pub(crate) fn refuse(&self) -> Refusal {
        self.queue().refuse()
    }

    /// The problem of an input whose queue has not been empty for a long time.
    pub(super) fn lag(&self) -> Option<Problem> {
        let backlog = self.queue().backlog_since?.elapsed();
        let detail = format!("for {backlog:.0?}, its records have come faster than the job takes them");
        (backlog >= MAX_LAG).then(|| Problem::new(ProblemKind::Lag, self, detail))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.queue().deliveries.is_empty()
    }

    /// Queues a feeder's delivery. A feeder holds back by itself while there is no room.
    pub(super) fn deliver(&self, mut delivery: Delivery) {
        let mut queue = self.queue();
        if queue.closed {
            drop(queue);
            delivery.answer(Err(Refusal::Stopping));
        } else {
            queue.push(delivery);
        }
    }

    /// Fails the input, after all that has been delivered.
    pub(super) fn fail(&self, problem: impl ToString) {
        self.deliver(FeederEvent::Failure(problem.to_string()).into());
    }

    /// Whether a feeder may deliver. Its source keeps what is not taken, so it needs less room than posts do.
    pub(super) fn has_room(&self) -> bool {
        self.queue().weight < limits::INBOX_BYTES / 8
    }

    pub(super) fn is_closed(&self) -> bool {
        self.queue().closed
    }

    /// Resolves once the inbox is closed.
    pub(super) async fn closing(&self) {
        _ = self.0.closed.subscribe().wait_for(|&closed| closed).await;
    }

    /// Shows the length of the queue in `link` from now on.
    pub(super) fn report_to(&self, link: Link) {
        self.queue().link = Some(link);
    }

    /// The calling thread is unparked at each delivery from now on.
    pub(super) fn listen(&self) {
        self.queue().listener = Some(std::thread::current());
    }

    pub(super) fn take(&self) -> Option<Delivery> {
        self.queue().remove(0)
    }

    /// Refuses what waits, and all that comes later.
    pub(super) fn close(&self) {
        self.queue().closed = true;
        self.0.closed.send_replace(true);
        while let Some(mut delivery) = self.take() {
            delivery.answer(Err(Refusal::Stopping));
        }
    }
}

impl fmt::Display for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.name)
    }
}

impl fmt::Debug for Inbox {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Inbox").field(&self.0.name).finish()
    }
}
