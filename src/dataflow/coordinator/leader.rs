//! What process 0 decides for the whole job: when to read, to take a checkpoint, and to end.
//!
//! [`Leader::step`] maps the leader's state and an event to its next state and a list of actions. It does
//! no I/O and reads no clock. While a checkpoint is under way, the leader begins nothing else.

use std::time::{Duration, Instant};

/// When a job with a state folder takes checkpoints.
#[derive(Clone, Copy, Debug)]
pub(super) struct CheckpointPolicy {
    /// The least time from the start of one periodic checkpoint to the start of the next.
    pub(super) interval: Duration,
    /// A checkpoint is needed before any row is written, so that a restart knows every file.
    pub(super) at_start: bool,
    /// That checkpoint is taken twice, so that a restart which falls back to the older knows every output too.
    pub(super) twice_at_start: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct CheckpointHeader {
    pub(super) number: u64,
    /// The epoch of the checkpoint's signal.
    pub(super) epoch: u64,
    /// The input had ended, and the keys had released all that they held.
    pub(super) finished: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum LeaderEvent {
    /// Time has passed. `last_change` is the greatest epoch that may have changed any key, and `can_wait` tells
    /// that a periodic checkpoint is not worth its cost yet.
    Poll { now: Instant, last_change: u64, can_wait: bool },
    /// The answer to [`LeaderAction::BeginCheckpoint`]: the epoch that the signal was given.
    CheckpointScheduled { epoch: u64 },
    /// One process's part of the checkpoint under way is on disk.
    PartReceived,
    /// A source that the job started without has its columns. This comes once for each such source.
    ColumnsProposed { source: usize },
    /// One process's readers have stopped. `ended` tells whether at the end of their input.
    ReadersStopped { ended: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum LeaderAction {
    /// Tell all processes to start their readers.
    StartReading,
    /// Have all workers build the stages of a source that has got its columns.
    BuildSource { source: usize },
    /// Tell all processes to start that source's readers.
    StartSource { source: usize },
    /// Signal that the input has ended, so that the keys release all that they hold.
    Finish,
    /// Signal a checkpoint, and answer with [`LeaderEvent::CheckpointScheduled`].
    BeginCheckpoint { number: u64 },
    /// Write the manifest. `completes_input` tells that this run has read its inputs to their end.
    Publish { checkpoint: CheckpointHeader, completes_input: bool },
    /// Signal that nothing follows.
    End { finished: bool },
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Phase {
    New,
    /// The checkpoint at the start has been begun, and the readers wait for it.
    Starting,
    /// The second checkpoint at the start has been begun.
    Repeating,
    Reading,
    /// The readers have stopped, and what they read is in a checkpoint or about to be.
    Closing,
    Closed,
}

pub(super) struct Leader {
    processes: usize,
    /// `None` for a job without a state folder.
    policy: Option<CheckpointPolicy>,
    phase: Phase,
    /// The number of processes whose readers have stopped.
    stopped_processes: usize,
    /// All of those processes were at the end of their input.
    input_ended: bool,
    /// The latest checkpoint, which may still be under way.
    latest: CheckpointHeader,
    latest_began: Instant,
    /// The parts that the checkpoint under way still needs, or 0 if none is under way.
    missing_parts: usize,
    /// The sources that have got their columns, and wait to be built.
    unbuilt: Vec<usize>,
    /// The sources that are to start once the checkpoint under way is published.
    unstarted: Vec<usize>,
}

impl Leader {
    /// The leader of a job that goes on from the `latest` checkpoint.
    pub(super) fn new(
        processes: usize,
        policy: Option<CheckpointPolicy>,
        latest: CheckpointHeader,
        now: Instant,
    ) -> Self {
        Self {
            processes,
            policy,
            phase: Phase::New,
            stopped_processes: 0,
            input_ended: true,
            latest,
            latest_began: now,
            missing_parts: 0,
            unbuilt: Vec::new(),
            unstarted: Vec::new(),
        }
    }

    /// Takes one event, and returns what is to be done, in order.
    pub(super) fn step(&mut self, event: LeaderEvent) -> Vec<LeaderAction> {
        match event {
            LeaderEvent::Poll { now, last_change, can_wait } => {
                self.decide(now, last_change > self.latest.epoch, can_wait)
            }
            LeaderEvent::CheckpointScheduled { epoch } => {
                self.latest.epoch = epoch;
                Vec::new()
            }
            LeaderEvent::PartReceived => self.count_part(),
            LeaderEvent::ColumnsProposed { source } => {
                self.unbuilt.push(source);
                Vec::new()
            }
            LeaderEvent::ReadersStopped { ended } => {
                self.stopped_processes += 1;
                self.input_ended &= ended;
                Vec::new()
            }
        }
    }

    /// `has_changes` tells whether any key may have changed since the latest checkpoint.
    fn decide(&mut self, now: Instant, has_changes: bool, can_wait: bool) -> Vec<LeaderAction> {
        if self.missing_parts > 0 {
            return Vec::new();
        }
        match self.phase {
            Phase::New if self.needs_start_checkpoint() => {
                self.phase = Phase::Starting;
                vec![self.begin_checkpoint(now, self.latest.finished)]
            }
            Phase::Starting if self.policy.is_some_and(|policy| policy.twice_at_start) => {
                self.phase = Phase::Repeating;
                vec![self.begin_checkpoint(now, self.latest.finished)]
            }
            Phase::New | Phase::Starting | Phase::Repeating => {
                self.phase = Phase::Reading;
                vec![LeaderAction::StartReading]
            }
            Phase::Reading if self.stopped_processes == self.processes => self.close(now, has_changes),
            Phase::Reading if !self.unbuilt.is_empty() => self.build_sources(now),
            Phase::Reading if has_changes && !can_wait && self.is_checkpoint_due(now) => {
                vec![self.begin_checkpoint(now, false)]
            }
            Phase::Closing => vec![self.end()],
            Phase::Reading | Phase::Closed => Vec::new(),
        }
    }

    /// A restart must know a source's columns before any of its records is logged.
    fn build_sources(&mut self, now: Instant) -> Vec<LeaderAction> {
        let mut actions = Vec::new();
        for source in self.unbuilt.drain(..) {
            actions.push(LeaderAction::BuildSource { source });
            self.unstarted.push(source);
        }
        if self.policy.is_some() {
            actions.push(self.begin_checkpoint(now, false));
        } else {
            actions.extend(self.start_sources());
        }
        actions
    }

    fn start_sources(&mut self) -> impl Iterator<Item = LeaderAction> {
        self.unstarted.drain(..).map(|source| LeaderAction::StartSource { source })
    }

    fn needs_start_checkpoint(&self) -> bool {
        self.policy.is_some_and(|policy| policy.at_start)
    }

    fn is_checkpoint_due(&self, now: Instant) -> bool {
        self.policy.is_some_and(|policy| now.duration_since(self.latest_began) >= policy.interval)
    }

    fn begin_checkpoint(&mut self, now: Instant, finished: bool) -> LeaderAction {
        self.latest.number += 1;
        self.latest.finished = finished;
        self.latest_began = now;
        self.missing_parts = self.processes;
        LeaderAction::BeginCheckpoint { number: self.latest.number }
    }

    fn count_part(&mut self) -> Vec<LeaderAction> {
        self.missing_parts -= 1;
        if self.missing_parts > 0 {
            return Vec::new();
        }
        let completes_input = self.latest.finished && self.phase == Phase::Closing;
        let mut actions = vec![LeaderAction::Publish { checkpoint: self.latest, completes_input }];
        actions.extend(self.start_sources());
        actions
    }

    /// The steps after the last reader has stopped.
    fn close(&mut self, now: Instant, has_changes: bool) -> Vec<LeaderAction> {
        self.phase = Phase::Closing;
        // A finished job that is run again, with no new input or output, must not write its last rows twice.
        let is_repeat = self.latest.finished && !has_changes && !self.needs_start_checkpoint();
        let finishes = self.input_ended && !is_repeat;
        let mut actions = Vec::new();
        if finishes {
            actions.push(LeaderAction::Finish);
        }
        if self.policy.is_some() && (has_changes || finishes) {
            actions.push(self.begin_checkpoint(now, self.input_ended));
        } else {
            actions.push(self.end());
        }
        actions
    }

    fn end(&mut self) -> LeaderAction {
        self.phase = Phase::Closed;
        LeaderAction::End { finished: self.input_ended }
    }
}

#[cfg(test)]
mod tests {
    use super::LeaderAction::{BeginCheckpoint, End, Finish, Publish, StartReading};
    use super::*;

    const PROCESSES: usize = 2;
    const PERIODIC: CheckpointPolicy =
        CheckpointPolicy { interval: Duration::from_secs(10), at_start: false, twice_at_start: false };
    const RESUMED: CheckpointHeader = CheckpointHeader { number: 3, epoch: 100, finished: false };

    /// A leader, and the time at which its job began.
    struct Scenario(Leader, Instant);

    impl Scenario {
        fn new(policy: Option<CheckpointPolicy>, latest: CheckpointHeader) -> Self {
            let start = Instant::now();
            Self(Leader::new(PROCESSES, policy, latest, start), start)
        }

        fn reading(policy: Option<CheckpointPolicy>, latest: CheckpointHeader) -> Self {
            let mut job = Self::new(policy, latest);
            assert_eq!(job.poll(0, latest.epoch), [StartReading]);
            job
        }

        fn poll(&mut self, second: u64, last_change: u64) -> Vec<LeaderAction> {
            self.0.step(LeaderEvent::Poll {
                now: self.1 + Duration::from_secs(second),
                last_change,
                can_wait: false,
            })
        }

        fn stop_readers(&mut self, ended: bool) {
            assert_eq!(self.0.step(LeaderEvent::ReadersStopped { ended }), []);
        }

        /// Schedules the checkpoint under way at `epoch`, and gives the leader all its parts.
        fn complete_checkpoint(&mut self, epoch: u64) -> Vec<LeaderAction> {
            assert_eq!(self.0.step(LeaderEvent::CheckpointScheduled { epoch }), []);
            assert_eq!(self.0.step(LeaderEvent::PartReceived), []);
            self.0.step(LeaderEvent::PartReceived)
        }
    }

    #[test]
    fn a_late_source_starts_only_after_a_checkpoint_has_its_columns() {
        let (build, start) =
            (LeaderAction::BuildSource { source: 1 }, LeaderAction::StartSource { source: 1 });
        let mut job = Scenario::reading(Some(PERIODIC), RESUMED);
        assert_eq!(job.poll(10, 101), [BeginCheckpoint { number: 4 }]);
        assert_eq!(job.0.step(LeaderEvent::ColumnsProposed { source: 1 }), []);
        assert_eq!(job.poll(10, 101), []);
        assert_eq!(job.complete_checkpoint(102), publish(4, 102, false, false));
        assert_eq!(job.poll(11, 102), [build, BeginCheckpoint { number: 5 }]);
        assert_eq!(job.complete_checkpoint(104), [publish(5, 104, false, false)[0], start]);

        let mut stateless = Scenario::reading(None, CheckpointHeader::default());
        stateless.0.step(LeaderEvent::ColumnsProposed { source: 1 });
        assert_eq!(stateless.poll(0, 0), [build, start]);
    }

    fn publish(number: u64, epoch: u64, finished: bool, completes_input: bool) -> [LeaderAction; 1] {
        [Publish { checkpoint: CheckpointHeader { number, epoch, finished }, completes_input }]
    }

    #[test]
    fn the_readers_wait_for_the_checkpoint_at_the_start() {
        let policy = CheckpointPolicy { at_start: true, ..PERIODIC };
        let mut job = Scenario::new(Some(policy), CheckpointHeader { finished: true, ..RESUMED });
        assert_eq!(job.poll(0, 100), [BeginCheckpoint { number: 4 }]);
        assert_eq!(job.poll(1, 101), []);
        assert_eq!(job.complete_checkpoint(101), publish(4, 101, true, false));
        assert_eq!(job.poll(2, 101), [StartReading]);
    }

    #[test]
    fn periodic_checkpoints_begin_an_interval_apart() {
        let mut job = Scenario::reading(Some(PERIODIC), RESUMED);
        assert_eq!(job.poll(9, 110), []);
        assert_eq!(job.poll(12, 110), [BeginCheckpoint { number: 4 }]);
        assert_eq!(job.complete_checkpoint(111), publish(4, 111, false, false));
        assert_eq!(job.poll(21, 120), []);
        assert_eq!(job.poll(22, 120), [BeginCheckpoint { number: 5 }]);
    }

    #[test]
    fn nothing_new_needs_no_checkpoint() {
        let mut job = Scenario::reading(Some(PERIODIC), RESUMED);
        assert_eq!(job.poll(60, 100), []);
        job.stop_readers(false);
        job.stop_readers(false);
        assert_eq!(job.poll(61, 100), [End { finished: false }]);
    }

    #[test]
    fn a_stop_in_any_process_saves_the_keys_without_finishing_them() {
        let mut job = Scenario::reading(Some(PERIODIC), RESUMED);
        job.stop_readers(false);
        assert_eq!(job.poll(1, 110), []);
        job.stop_readers(true);
        assert_eq!(job.poll(2, 110), [BeginCheckpoint { number: 4 }]);
        assert_eq!(job.complete_checkpoint(111), publish(4, 111, false, false));
        assert_eq!(job.poll(3, 111), [End { finished: false }]);
        assert_eq!(job.poll(60, 112), []);
    }

    #[test]
    fn the_end_of_the_input_finishes_the_keys_before_the_last_checkpoint() {
        let mut job = Scenario::reading(Some(PERIODIC), RESUMED);
        job.stop_readers(true);
        job.stop_readers(true);
        assert_eq!(job.poll(1, 100), [Finish, BeginCheckpoint { number: 4 }]);
        assert_eq!(job.complete_checkpoint(102), publish(4, 102, true, true));
        assert_eq!(job.poll(2, 102), [End { finished: true }]);
    }

    #[test]
    fn a_finished_job_is_not_finished_twice() {
        let mut job = Scenario::reading(Some(PERIODIC), CheckpointHeader { finished: true, ..RESUMED });
        job.stop_readers(true);
        job.stop_readers(true);
        assert_eq!(job.poll(1, 100), [End { finished: true }]);
    }

    #[test]
    fn a_checkpoint_under_way_delays_the_next_one_and_the_end() {
        let mut job = Scenario::reading(Some(PERIODIC), RESUMED);
        assert_eq!(job.poll(10, 110), [BeginCheckpoint { number: 4 }]);
        assert_eq!(job.poll(30, 120), []);
        job.stop_readers(true);
        job.stop_readers(true);
        assert_eq!(job.poll(31, 120), []);
        assert_eq!(job.complete_checkpoint(111), publish(4, 111, false, false));
        assert_eq!(job.poll(32, 120), [Finish, BeginCheckpoint { number: 5 }]);
    }

    #[test]
    fn a_job_without_a_state_folder_takes_no_checkpoints() {
        let mut job = Scenario::reading(None, CheckpointHeader::default());
        assert_eq!(job.poll(60, 10), []);
        job.stop_readers(true);
        job.stop_readers(true);
        assert_eq!(job.poll(61, 10), [Finish, End { finished: true }]);
    }
}
