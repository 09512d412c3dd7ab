//! From a seed to a job and a sequence of actions. Nothing but the seed decides them.

use std::fmt;

use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::action::{Action, Change, Compression, Misbehaviour, Rotation, Side, Stall, Tear};
use crate::followed::{FILES, Naming};
use crate::pipeline::{Layout, Settings};

/// A round ends with the episode in which it reaches this many faults.
const FAULTS_PER_ROUND: usize = 30;
/// From so often that kills land within checkpoints, to so seldom that a restart goes back a long way.
const CHECKPOINT_PERIODS: [&str; 4] = ["20ms", "100ms", "1s", "1h"];
/// Each holds all the records of a round, so the checker can find every one in the saved windows.
const WINDOWS: [&str; 3] = ["all", "1000000", "10000d"];

#[derive(Debug, PartialEq)]
pub struct Plan {
    /// The job's settings at its first start.
    pub settings: Settings,
    pub naming: Naming,
    pub actions: Vec<Action>,
}

impl Plan {
    pub fn new(seed: u64) -> Self {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let settings = Settings {
            layout: [Layout::FilesOnly, Layout::OneSource, Layout::ThreeSources][(seed % 3) as usize],
            drops_duplicates: random.random_bool(0.5),
            workers: random.random_range(1..=3),
            processes: if random.random_bool(0.2) { 2 } else { 1 },
            checkpoint_every: CHECKPOINT_PERIODS[random.random_range(0..CHECKPOINT_PERIODS.len())],
            bandwidth: 1,
            window: WINDOWS[0],
            explains: false,
        };
        let naming = Naming { is_dated: random.random_bool(0.3), uses_zstd: random.random_bool(0.3) };
        let mut planner = Planner { random, settings, actions: Vec::new() };
        planner.opening();
        while planner.actions.iter().filter_map(|action| action.fault()).count() < FAULTS_PER_ROUND {
            planner.episode();
        }
        Self { settings, naming, actions: planner.actions }
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "      {:?}\n      {:?}", self.settings, self.naming)?;
        for (step, action) in self.actions.iter().enumerate() {
            writeln!(f, "{step:>4}  {action:?}")?;
        }
        Ok(())
    }
}

/// Draws episodes, each of which begins and ends with the job running.
struct Planner {
    random: Xoshiro256PlusPlus,
    /// The settings after the actions so far.
    settings: Settings,
    actions: Vec<Action>,
}

impl Planner {
    /// The guarantees begin once the job has subscribed and has read from each file.
    fn opening(&mut self) {
        for file in 0..FILES.len() {
            self.push(Action::Append { file, lines: 3 });
        }
        if self.has_messages() {
            self.push(Action::Post { posts: 1, records_each: 3, has_key: true });
        }
        self.push(Action::Start);
        if self.chance(0.3) {
            self.kill_starting();
            self.push(Action::Start);
        }
        if self.has_messages() {
            self.push(Action::AwaitSubscription);
        }
        self.push(Action::CatchUp);
    }

    fn episode(&mut self) {
        self.traffic();
        match self.random.random_range(0..100) {
            0..30 => self.crash(),
            30..40 => self.stop(),
            40..48 => self.freeze(),
            48..62 => self.rotations(),
            62..76 => self.stall(),
            76..86 => self.restart_broker(),
            86..91 => self.discard(),
            91..97 if self.has_messages() => self.wipe_broker(),
            91..97 => self.rotations(),
            _ => self.fall_behind(),
        }
        if self.chance(0.4) {
            self.push(Action::CatchUp);
        } else {
            self.pause();
        }
        if self.chance(0.3) {
            self.push(Action::Unstall);
        }
    }

    fn crash(&mut self) {
        if self.chance(0.6) {
            self.pause();
        }
        self.kill();
        if self.chance(0.6) {
            let target =
                self.pick(&[Tear::Outputs, Tear::Logs, Tear::PartialCheckpoint, Tear::NewestCheckpoint]);
            let bytes = self.random.random_range(1..200);
            self.push(Action::Tear { target, bytes });
        }
        self.downtime();
        while self.chance(0.3) {
            self.kill_starting();
            self.downtime();
        }
    }

    fn stop(&mut self) {
        // A stop that a stalled server holds up takes seconds, so few are drawn.
        if self.chance(0.9) {
            self.push(Action::Unstall);
        }
        self.push(Action::Stop);
        self.downtime();
    }

    fn freeze(&mut self) {
        self.push(Action::Freeze);
        self.traffic();
        self.rotations();
        if self.chance(0.7) {
            self.push(Action::Thaw);
        } else {
            self.kill();
            self.downtime();
        }
    }

    /// What happens while the job is down, and its next start.
    fn downtime(&mut self) {
        self.traffic();
        if self.chance(0.35) {
            self.rotations();
        }
        if self.chance(0.1) {
            self.restart_broker();
        }
        if self.chance(0.6) {
            self.change();
        }
        self.push(Action::Start);
    }

    fn change(&mut self) {
        let change = match self.random.random_range(0..10) {
            0..3 => Change::Workers((self.settings.workers + self.random.random_range(0..3)) % 4 + 1),
            3..6 if self.settings.processes > 1 => Change::Processes(1),
            3..6 => Change::Processes(self.random.random_range(2..=3)),
            6 => {
                Change::CheckpointEvery(self.pick_other(&CHECKPOINT_PERIODS, self.settings.checkpoint_every))
            }
            7 => Change::Bandwidth(self.settings.bandwidth + 1),
            8 => Change::Window(self.pick_other(&WINDOWS, self.settings.window)),
            _ => Change::ToggleExplain,
        };
        self.settings.apply(change);
        self.push(Action::Change(change));
    }

    fn rotations(&mut self) {
        let file = self.file();
        for _ in 0..self.pick(&[1, 1, 1, 2, 3]) {
            self.rotate(file);
            // Now and then a generation stays empty, or has only its header.
            if self.chance(0.9) {
                let lines = self.pick(&[0, 1, 5, 20, 20, 100]);
                self.push(Action::Append { file, lines });
            }
            if self.chance(0.3) {
                self.pause();
            }
        }
    }

    fn rotate(&mut self, file: usize) {
        let rotation = self.pick(&[
            Rotation::Rename { late_lines: 0 },
            Rotation::Rename { late_lines: 3 },
            Rotation::RenameAway,
            Rotation::CopyAndTruncate,
            Rotation::CopyAndTruncate,
        ]);
        let compression =
            self.pick(&[Compression::None, Compression::None, Compression::Delayed, Compression::All]);
        self.push(Action::Rotate { file, rotation, compression });
    }

    fn stall(&mut self) {
        let misbehaviour = self.pick(&[Misbehaviour::Hang, Misbehaviour::Refuse, Misbehaviour::DropAnswer]);
        let stall = self.pick(&[Stall::Pipe, Stall::Broker, Stall::Endpoint(misbehaviour)]);
        self.push(Action::Stall(stall));
        if stall == Stall::Pipe {
            // These rows fill the pipe.
            let file = self.file();
            self.push(Action::Append { file, lines: 2000 * self.settings.processes });
        }
        self.traffic();
        self.pause();
        if self.chance(0.5) {
            self.crash();
        }
    }

    fn restart_broker(&mut self) {
        let side = if self.has_messages() && self.chance(0.6) { Side::Input } else { Side::Output };
        let down_millis = self.millis();
        self.push(Action::RestartBroker { side, down_millis });
    }

    /// Back-pressure leaves the job far behind a file, which is rotated before and while the job catches up.
    fn fall_behind(&mut self) {
        let file = self.file();
        self.push(Action::Stall(Stall::Pipe));
        self.push(Action::Append { file, lines: 2000 * self.settings.processes });
        self.push(Action::Flood { file });
        for rotation in 0..3 {
            if rotation == 2 {
                self.push(Action::Unstall);
            }
            self.pause();
            self.rotate(file);
            self.push(Action::Append { file, lines: 50 });
        }
    }

    /// No job can miss a generation that it has never seen, so the job first reads from the one that is destroyed.
    fn discard(&mut self) {
        let file = self.file();
        self.destroy(Action::Append { file, lines: 10 }, Action::Discard { file });
        self.push(Action::CatchUp);
    }

    fn wipe_broker(&mut self) {
        self.destroy(Action::Publish { messages: 10 }, Action::WipeBroker);
        self.push(Action::AwaitSubscription);
        self.push(Action::CatchUp);
    }

    /// The `destruction` follows some `traffic`, while the job runs, is frozen or is down.
    fn destroy(&mut self, traffic: Action, destruction: Action) {
        self.push(Action::Unstall);
        self.push(Action::CatchUp);
        let (before, after) = self.pick(&[
            (Action::Pause { millis: 1 }, Action::Pause { millis: 1 }),
            (Action::Freeze, Action::Thaw),
            (Action::Stop, Action::Start),
            (Action::Kill { first: 0 }, Action::Start),
        ]);
        self.actions.extend([before, traffic, destruction, after]);
    }

    fn traffic(&mut self) {
        for file in 0..FILES.len() {
            if self.chance(0.7) {
                let lines = self.random.random_range(1..100);
                self.push(Action::Append { file, lines });
            }
            if self.chance(0.04) {
                self.push(Action::HalfLine { file });
            }
        }
        if !self.has_messages() {
            return;
        }
        if self.chance(0.1) {
            let back = self.random.random_range(0..30);
            self.push(Action::Repost { back });
        }
        if self.chance(0.7) {
            let posts = self.random.random_range(1..20);
            let records_each = self.random.random_range(1..8);
            let has_key = self.chance(0.75);
            self.push(Action::Post { posts, records_each, has_key });
        }
        if self.chance(0.7) {
            let messages = self.random.random_range(1..80);
            self.push(Action::Publish { messages });
        }
    }

    fn kill(&mut self) {
        let first = self.random.random_range(0..6);
        self.push(Action::Kill { first });
    }

    fn kill_starting(&mut self) {
        let after_millis = self.millis() / 2;
        self.push(Action::KillStarting { after_millis });
    }

    fn pause(&mut self) {
        let millis = self.millis();
        self.push(Action::Pause { millis });
    }

    /// From 1 to 255, with each doubling equally likely, so that fast and slow machines are both hit at every stage.
    fn millis(&mut self) -> u64 {
        let least = 1 << self.random.random_range(0..8u32);
        self.random.random_range(least..2 * least)
    }

    fn has_messages(&self) -> bool {
        self.settings.layout.has_messages()
    }

    fn file(&mut self) -> usize {
        self.random.random_range(0..FILES.len())
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.random.random_bool(probability)
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(0..choices.len())]
    }

    fn pick_other(&mut self, choices: &[&'static str], present: &str) -> &'static str {
        self.pick(&Vec::from_iter(choices.iter().copied().filter(|&choice| choice != present)))
    }

    fn push(&mut self, action: Action) {
        self.actions.push(action);
    }
}

#[test]
fn a_seed_replays_its_sequence() {
    assert_eq!(Plan::new(7), Plan::new(7));
    assert_ne!(Plan::new(7).actions, Plan::new(10).actions);
}
