//! A bounded queue from one live input to the reader.

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::Thread;

use tokio::sync::watch;

use super::delivery::{Delivery, Reply};
use super::{Post, Refusal};
use crate::health::Link;
use crate::limits;

/// Clones share the queue.
#[derive(Clone)]
pub(crate) struct Inbox(Arc<Shared>);

struct Shared {
    name: String,
    queue: Mutex<Queue>,
    /// Set with the queue's own flag, for feeders that wait on a socket.
    closed: watch::Sender<bool>,
}

#[derive(Default)]
struct Queue {
    deliveries: VecDeque<Delivery>,
    /// Of those deliveries: their memory, and their messages.
    weight: usize,
    messages: usize,
    closed: bool,
    /// The thread that takes them.
    listener: Option<Thread>,
    link: Option<Link>,
}

impl Queue {
    fn push(&mut self, delivery: Delivery) {
        (self.weight, self.messages) = (self.weight + delivery.weight(), self.messages + delivery.len());
        self.deliveries.push_back(delivery);
        self.link.iter().for_each(|link| link.set_queued(self.messages));
        self.listener.iter().for_each(Thread::unpark);
    }
}

impl Inbox {
    /// Rejects and checkpoints know it by this name.
    pub(crate) fn new(name: impl Into<String>) -> Self {
        Self(Arc::new(Shared {
            name: name.into(),
            queue: Mutex::default(),
            closed: watch::Sender::new(false),
        }))
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.0.queue.lock().expect("nothing panics while it holds the lock")
    }

    /// It never blocks. A receipt comes once the records have been dealt and, in a job with a state
    /// folder, are on disk. `reply` may run on this thread or the reader's, and must be quick.
    pub(crate) fn post(&self, post: Post, reply: Reply) {
        let (mut delivery, mut queue) = (Delivery::of_post(post, reply), self.queue());
        let refusal = if queue.closed {
            Refusal::Stopping
        } else if queue.weight >= limits::INBOX_BYTES {
            queue.link.iter().for_each(|link| _ = link.dropped(1, "its queue was full"));
            Refusal::Overloaded
        } else {
            return queue.push(delivery);
        };
        drop(queue);
        delivery.answer(Err(refusal));
    }

    /// For a feeder, which holds back by itself while there is no room.
    pub(super) fn deliver(&self, mut delivery: Delivery) {
        let mut queue = self.queue();
        if queue.closed {
            drop(queue);
            delivery.answer(Err(Refusal::Stopping));
        } else {
            queue.push(delivery);
        }
    }

    /// A feeder's source keeps what it does not take, so it needs less than posts do.
    pub(super) fn has_room(&self) -> bool {
        self.queue().weight < limits::INBOX_BYTES / 8
    }

    pub(super) fn is_closed(&self) -> bool {
        self.queue().closed
    }

    pub(super) async fn closing(&self) {
        _ = self.0.closed.subscribe().wait_for(|&closed| closed).await;
    }

    /// Its queue shows in this link.
    pub(super) fn report_to(&self, link: Link) {
        self.queue().link = Some(link);
    }

    /// The calling thread is unparked at each delivery from now on.
    pub(super) fn listen(&self) {
        self.queue().listener = Some(std::thread::current());
    }

    pub(super) fn take(&self) -> Option<Delivery> {
        let mut queue = self.queue();
        let delivery = queue.deliveries.pop_front()?;
        (queue.weight, queue.messages) = (queue.weight - delivery.weight(), queue.messages - delivery.len());
        queue.link.iter().for_each(|link| link.set_queued(queue.messages));
        Some(delivery)
    }

    /// Refuses what waits, and all that comes later.
    pub(super) fn close(&self) {
        self.queue().closed = true;
        self.0.closed.send_replace(true);
        std::iter::from_fn(|| self.take()).for_each(|mut delivery| delivery.answer(Err(Refusal::Stopping)));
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
