//! The messages of one connection that the broker has yet to hear back about.
//!
//! MQTT wants acknowledgements in the order of the messages. A message that is skipped never goes to the intake,
//! so it waits only for those before it. If it waited for the job to start, a few retained messages could fill
//! the broker's window, and the live one that would start the job would never come.

use std::collections::VecDeque;

#[derive(Default)]
pub(super) struct Unacknowledged {
    /// Each packet id, with the number of the last message that the intake must have answered for.
    ids: VecDeque<(u16, u64)>,
    /// The number of this connection's latest message for the intake, or 0.
    delivered: u64,
    /// The number of the latest that the intake has answered for, or 0.
    answered: u64,
}

impl Unacknowledged {
    /// Adds a message that goes to the intake, whose `number` is above all earlier ones.
    pub(super) fn push_delivered(&mut self, id: Option<u16>, number: u64) {
        self.delivered = number;
        self.push_skipped(id);
    }

    pub(super) fn push_skipped(&mut self, id: Option<u16>) {
        if let Some(id) = id {
            self.ids.push_back((id, self.delivered));
        }
    }

    /// Notes that the intake has answered for every message up to this `number`.
    pub(super) fn answer(&mut self, number: u64) {
        self.answered = number;
    }

    /// The next id that may be acknowledged.
    pub(super) fn pop_ready(&mut self) -> Option<u16> {
        let (id, _) = self.ids.pop_front_if(|(_, awaited)| *awaited <= self.answered)?;
        Some(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skipped_message_waits_only_for_those_before_it() {
        let mut queue = Unacknowledged::default();
        let ready = |queue: &mut Unacknowledged| Vec::from_iter(std::iter::from_fn(|| queue.pop_ready()));
        queue.push_skipped(Some(1));
        queue.push_delivered(Some(2), 41);
        queue.push_skipped(Some(3));
        queue.push_delivered(Some(4), 42);
        assert_eq!(ready(&mut queue), [1]);
        queue.answer(41);
        assert_eq!(ready(&mut queue), [2, 3]);
        queue.answer(42);
        assert_eq!(ready(&mut queue), [4]);
    }
}
