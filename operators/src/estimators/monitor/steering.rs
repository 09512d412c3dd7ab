//! What a person's commands do to a key.

use super::state::State;
use super::{Monitor, Scratch};
use crate::steering::Steering;

impl State {
    /// Carries out a command, and tells whether that has closed an alert.
    pub(super) fn steer(&mut self, monitor: &Monitor, steering: Steering<'_>, scratch: &mut Scratch) -> bool {
        match steering {
            Steering::Judge(episode, verdict) => self.history.judge(episode, verdict),
            Steering::Silence(time) => {
                for channel in &mut self.channels {
                    channel.interrupt();
                }
                return self.interrupt(time, "silenced");
            }
            Steering::Expire(time) => return self.interrupt(time, "expired"),
            Steering::StartAfresh(time) => {
                let earlier = std::mem::replace(self, Self::new(monitor));
                *self = Self::new(monitor).with_alerts_of(earlier);
                self.history.forget_harmless();
                self.episodes.rest();
                return self.interrupt(time, "started afresh");
            }
            Steering::Forget(from, until) => self.forget_span(monitor, from, until, scratch),
        }
        false
    }

    /// Closes any open alert at this `time`, and tells whether there was one. Dead sensors are awaited anew.
    fn interrupt(&mut self, time: i64, reason: &str) -> bool {
        let was_open = self.episodes.interrupt(reason);
        self.history.follow(&self.episodes, time, 0.0, &[]);
        self.liveness.clear();
        self.evidence = None;
        self.score = self.score.filter(|_| self.learned > 0).map(|_| 0.0);
        was_open
    }

    fn forget_span(&mut self, monitor: &Monitor, from: i64, until: i64, scratch: &mut Scratch) {
        let is_frozen = self.is_frozen(monitor);
        for (column, (channel, memory)) in self.channels.iter_mut().zip(&mut self.memories).enumerate() {
            let context = monitor.context(column, false);
            channel.forget_span(from, until, context, scratch);
            if is_frozen {
                channel.freeze(context, scratch);
            }
            memory.forget(monitor, column, channel, (from, until));
        }
        if let Some(joint) = &mut self.joint {
            joint.remove_span(from, until);
        }
        self.fit_joint(monitor, scratch);
    }
}
