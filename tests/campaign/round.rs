//! Carries out one plan on a new job, with its own files, brokers and endpoint.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::sleep;
use std::time::{Duration, Instant};

use crate::action::{Action, Change, Rotation, Side, Stall};
use crate::broker::{Broker, INPUT_TOPIC, Programs};
use crate::checker::{Tally, check};
use crate::endpoint::Endpoint;
use crate::followed::{FILES, FollowedFile, write_lines};
use crate::job::{Binary, Job};
use crate::ledger::{Feed, Hazard, Ledger};
use crate::pipeline::{HISTORY_FILE, Layout, Ports};
use crate::plan::Plan;
use crate::poster::Poster;
use crate::process::{POLL_INTERVAL, free_port, wait_for};
use crate::{Result, outputs, tears};

const HISTORY_LINES: usize = 1000;
/// A flood has 40 MB, which is more than the 32 MiB that may wait in an input's queue.
const FLOOD_LINES: usize = 1000;
const FLOOD_PADDING_BYTES: usize = 40_000;
/// How often the last stop is tried. One may come while a sink still pauses after an outage.
const LAST_STOP_ATTEMPTS: usize = 3;
/// A cluster's processes rightly give one another up after 10 seconds. One that a slow machine has left frozen for half
/// of that is restarted.
const LONGEST_FREEZE: Duration = Duration::from_secs(5);

pub struct Round {
    /// The job is dropped first, which ends any post that the poster is waiting on.
    job: Job,
    poster: Poster,
    folder: PathBuf,
    ledger: Arc<Mutex<Ledger>>,
    files: Vec<FollowedFile>,
    input_broker: Broker,
    output_broker: Broker,
    endpoint: Endpoint,
    is_server_stalled: bool,
    frozen_at: Instant,
    /// The job is known to have logged every MQTT message before this number.
    logged_before: usize,
    /// The broker is known to have the job's acknowledgement of every MQTT message before this number.
    acknowledged_before: usize,
}

impl Round {
    pub fn prepare(plan: &Plan, folder: &Path, binary: &Binary, programs: &Programs) -> Result<Self> {
        for name in ["in", "out", "rejects"] {
            fs::create_dir(folder.join(name))?;
        }
        let mut ledger = Ledger::default();
        if plan.settings.layout == Layout::ThreeSources {
            let lines =
                ledger.issue(Feed::History, HISTORY_LINES).map(|number| Feed::History.line(number, ""));
            write_lines(&folder.join(HISTORY_FILE), &String::from_iter(lines))?;
        }
        let ledger = Arc::new(Mutex::new(ledger));

        let input_broker = Broker::start(programs, folder.join("input-broker"))?;
        let output_broker = Broker::start(programs, folder.join("output-broker"))?;
        output_broker.begin_collecting()?;
        let endpoint = Endpoint::start()?;
        let ports = Ports {
            service: free_port()?,
            cluster: [free_port()?, free_port()?, free_port()?],
            input_broker: input_broker.port,
            output_broker: output_broker.port,
            endpoint: endpoint.port,
        };
        let source = plan.settings.layout.posted_source();
        let url = format!("http://127.0.0.1:{}/v1/records?source={source}", ports.service);
        Ok(Self {
            job: Job::new(binary, plan.settings, folder, ports)?,
            poster: Poster::start(url, Arc::clone(&ledger)),
            folder: folder.to_owned(),
            ledger,
            files: (0..FILES.len())
                .map(|file| FollowedFile::new(&folder.join("in"), file, plan.naming))
                .collect(),
            input_broker,
            output_broker,
            endpoint,
            is_server_stalled: false,
            frozen_at: Instant::now(),
            logged_before: 0,
            acknowledged_before: 0,
        })
    }

    /// Takes the `actions`, adds those that injected a fault to the counts in `faults`, and checks the outputs.
    pub fn run(mut self, actions: &[Action], faults: &mut BTreeMap<&'static str, u64>) -> Result<Tally> {
        for (step, &action) in actions.iter().enumerate() {
            let next_number = self.ledger().next_number();
            self.job.note(&format!("step {step}, next record {next_number}: {action:?}"))?;
            let took_effect = self.take(action).map_err(|error| format!("at step {step}, {error}"))?;
            if took_effect && let Some(kind) = action.fault() {
                *faults.entry(kind).or_default() += 1;
            }
        }
        self.job.note("the last stop")?;
        self.finish().map_err(|error| format!("after the last step, {error}"))?;
        // These files are all that a failed round keeps of the servers.
        fs::write(self.folder.join("published.txt"), self.output_broker.collect()?.join("\n"))?;
        fs::write(self.folder.join("posted.txt"), self.endpoint.lines().join("\n"))?;
        let observed = outputs::observe(&mut self.job, &self.folder)?;
        let checked = check(&self.ledger(), &observed);
        checked.map_err(|problems| format!("it broke these guarantees:\n  {}", problems.join("\n  ")).into())
    }

    /// Takes one action, and tells whether it had anything to act on.
    fn take(&mut self, action: Action) -> Result<bool> {
        self.job.check_alive()?;
        match action {
            Action::Append { file, lines } => self.append(file, lines, "")?,
            Action::Flood { file } => self.append(file, FLOOD_LINES, &"x".repeat(FLOOD_PADDING_BYTES))?,
            Action::HalfLine { file } => {
                let number = self.issue(Feed::Followed(file), 1).start;
                self.files[file].append_half(number)?;
            }
            Action::Rotate { file, rotation, compression } => {
                self.rotate(file, rotation)?;
                self.files[file].compress(compression)?;
            }
            Action::Discard { file } => self.discard(file)?,
            Action::Post { posts, records_each, has_key } => {
                for _ in 0..posts {
                    self.post(records_each, has_key);
                }
            }
            Action::Repost { back } => self.poster.repost(back),
            Action::Publish { messages } => self.publish(messages)?,
            Action::RestartBroker { side, down_millis } => self.restart_broker(side, down_millis)?,
            Action::WipeBroker => self.wipe_broker()?,
            Action::AwaitSubscription => wait_for("the job to subscribe", || {
                self.job.check_alive()?;
                self.input_broker.has_subscription()
            })?,
            Action::Stall(stall) => self.stall(stall)?,
            Action::Unstall => self.unstall()?,
            Action::Start => self.start()?,
            Action::Kill { first } => self.kill(first),
            Action::KillStarting { after_millis } => {
                sleep(Duration::from_millis(after_millis));
                self.job.check_alive()?;
                self.kill(after_millis as usize);
            }
            Action::Stop => _ = self.stop()?,
            Action::Freeze => {
                self.frozen_at = Instant::now();
                self.job.signal("STOP")?;
            }
            Action::Thaw if self.job.settings.processes > 1 && self.frozen_at.elapsed() > LONGEST_FREEZE => {
                self.kill(0);
                self.start()?;
            }
            Action::Thaw => self.job.signal("CONT")?,
            Action::Change(Change::Bandwidth(_) | Change::Window(_) | Change::ToggleExplain)
                if self.job.binary.is_first_release =>
            {
                return Ok(false);
            }
            Action::Change(change) => self.job.settings.apply(change),
            Action::Tear { target, bytes } => return tears::tear(&self.folder, target, bytes),
            Action::Pause { millis } => sleep(Duration::from_millis(millis)),
            Action::CatchUp => self.catch_up()?,
        }
        Ok(true)
    }

    fn append(&mut self, file: usize, lines: usize, padding: &str) -> Result {
        let numbers = self.issue(Feed::Followed(file), lines);
        self.files[file].append(numbers, padding)
    }

    fn rotate(&mut self, file: usize, rotation: Rotation) -> Result {
        match rotation {
            Rotation::Rename { late_lines } => {
                let late = self.issue(Feed::Followed(file), late_lines);
                self.files[file].rename(true, late)
            }
            Rotation::RenameAway => self.files[file].rename(false, 0..0),
            Rotation::CopyAndTruncate => self.files[file].copy_and_truncate(),
        }
    }

    /// Even lines that have rows are at risk, since a crash takes back all that no checkpoint covers.
    fn discard(&mut self, file: usize) -> Result {
        let hazard = Hazard { feed: Feed::Followed(file), log_offset: self.job.log()?.len() };
        if let Some(first) = self.files[file].discard()? {
            self.ledger().endanger(first, hazard);
        }
        Ok(())
    }

    fn post(&mut self, records: usize, has_key: bool) {
        let numbers = self.issue(Feed::Posts, records);
        self.poster.post(numbers, has_key);
    }

    fn publish(&mut self, messages: usize) -> Result {
        let payload =
            |number| format!(r#"{{"time":{number},"key":"{}","n":{number}}}"#, Feed::Mqtt.key(number));
        self.input_broker.publish(INPUT_TOPIC, self.issue(Feed::Mqtt, messages).map(payload))
    }

    fn restart_broker(&mut self, side: Side, down_millis: u64) -> Result {
        let downtime = Duration::from_millis(down_millis);
        if side == Side::Input {
            self.allow_redelivery();
            self.input_broker.restart(downtime)
        } else {
            self.job.had_outage = true;
            self.output_broker.restart(downtime)
        }
    }

    fn wipe_broker(&mut self) -> Result {
        let hazard = Hazard { feed: Feed::Mqtt, log_offset: self.job.log()?.len() };
        self.ledger().endanger(self.logged_before, hazard);
        self.input_broker.wipe()
    }

    fn stall(&mut self, stall: Stall) -> Result {
        match stall {
            Stall::Pipe => self.job.stall_pipe(true),
            Stall::Broker => self.output_broker.signal("STOP")?,
            Stall::Endpoint(misbehaviour) => self.endpoint.set_misbehaviour(Some(misbehaviour)),
        }
        if stall != Stall::Pipe {
            self.is_server_stalled = true;
            self.job.had_outage = true;
        }
        Ok(())
    }

    fn unstall(&mut self) -> Result {
        self.is_server_stalled = false;
        self.job.stall_pipe(false);
        self.endpoint.set_misbehaviour(None);
        self.output_broker.signal("CONT")
    }

    fn start(&mut self) -> Result {
        self.job.had_outage = self.is_server_stalled;
        self.job.start()
    }

    fn kill(&mut self, first: usize) {
        self.job.kill(first);
        self.allow_redelivery();
    }

    /// Tells whether the job stopped in good order. Any other stop counts as a crash.
    fn stop(&mut self) -> Result<bool> {
        let is_clean = self.job.stop()?;
        if !is_clean {
            self.allow_redelivery();
        }
        Ok(is_clean)
    }

    /// A broken connection has the broker send again whatever it has no acknowledgement of.
    fn allow_redelivery(&self) {
        let mut ledger = self.ledger();
        let unacknowledged = self.acknowledged_before..ledger.next_number();
        ledger.allow_repeat(Feed::Mqtt, unacknowledged);
    }

    /// Waits only for one new record of each feed, so that a loss of earlier ones is left for the checker to name.
    fn catch_up(&mut self) -> Result {
        self.job.stall_pipe(false);
        let first = self.ledger().next_number();
        for file in 0..FILES.len() {
            self.append(file, 1, "")?;
        }
        if self.job.settings.layout.has_messages() {
            self.post(1, true);
            self.publish(1)?;
        }
        let numbers = Vec::from_iter(first..self.ledger().next_number());
        self.await_rows(&numbers)?;
        // An acknowledgement may trail its row, but not the row of a message that was published after that.
        self.acknowledged_before = self.logged_before;
        self.logged_before = first;
        Ok(())
    }

    /// A job that is far behind may take long on a slow machine, so the wait fails only once its outputs stand still.
    fn await_rows(&mut self, numbers: &[usize]) -> Result {
        let mut has_rows = false;
        let mut scanned_bytes = None;
        while !has_rows {
            wait_for(&format!("the rows of the records {numbers:?}"), || {
                self.job.check_alive()?;
                self.poster.is_idle()?;
                let bytes = Some(outputs::written_bytes(&self.folder)?);
                Ok(std::mem::replace(&mut scanned_bytes, bytes) != bytes)
            })?;
            has_rows = outputs::has_rows(&self.folder, numbers)?;
            sleep(POLL_INTERVAL);
        }
        wait_for("the last post's acknowledgement", || self.poster.is_idle())
    }

    /// Ends every stall, lets the job take all that was sent, and stops it in good order.
    fn finish(&mut self) -> Result {
        self.unstall()?;
        for _ in 0..LAST_STOP_ATTEMPTS {
            self.catch_up()?;
            if self.stop()? {
                return Ok(());
            }
            self.start()?;
        }
        Err("the job never stopped in good order".into())
    }

    fn issue(&self, feed: Feed, count: usize) -> Range<usize> {
        self.ledger().issue(feed, count)
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.ledger.lock().unwrap()
    }
}
