//! The processes of the job under test, and a supervisor's view of their exits.

use std::env;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use signal_hook::consts::SIGTERM;

use crate::Result;
use crate::pipeline::{Ports, Settings};
use crate::process::{POLL_INTERVAL, Process, signal, wait_for};

/// The exit code that asks for another start, because a peer or a server is missing.
const START_AGAIN: i32 = 75;
/// How long the other processes of a cluster outlive the one that is killed first.
const SURVIVAL_TIME: Duration = Duration::from_millis(15);

#[derive(Clone)]
pub struct Binary {
    path: PathBuf,
    /// Release 0.1.0 can neither change its settings nor export its windows, so a campaign on it does neither.
    pub is_first_release: bool,
}

impl Binary {
    /// The binary that Cargo has built, unless the environment names another.
    pub fn chosen() -> Result<Self> {
        let Some(path) = env::var_os("KERNELFLOW_CAMPAIGN_BINARY") else {
            return Ok(Self { path: env!("CARGO_BIN_EXE_kernelflow").into(), is_first_release: false });
        };
        let path = fs::canonicalize(path)?;
        let help = Command::new(&path).args(["state", "--help"]).output()?.stdout;
        Ok(Self { path, is_first_release: !String::from_utf8(help)?.contains("--export") })
    }
}

pub struct Job {
    pub binary: Binary,
    pub settings: Settings,
    folder: PathBuf,
    ports: Ports,
    /// The standard error of every process of every run, and a line for each step.
    log: File,
    /// This is empty while the job is down.
    processes: Vec<Process>,
    /// Whether a server has failed this run, so that it may give up on its sinks when it is stopped.
    pub had_outage: bool,
    is_pipe_stalled: Arc<AtomicBool>,
    /// The threads that collect the standard output of each process of each run.
    pipe_readers: Vec<JoinHandle<Vec<u8>>>,
}

impl Job {
    pub fn new(binary: &Binary, settings: Settings, folder: &Path, ports: Ports) -> Result<Self> {
        Ok(Self {
            binary: binary.clone(),
            settings,
            folder: folder.to_owned(),
            ports,
            log: File::options().create(true).append(true).open(folder.join("job.log"))?,
            processes: Vec::new(),
            had_outage: false,
            is_pipe_stalled: Arc::default(),
            pipe_readers: Vec::new(),
        })
    }

    pub fn start(&mut self) -> Result {
        fs::write(self.folder.join("job.toml"), self.settings.pipeline(&self.ports))?;
        for process in 0..self.settings.processes {
            let mut command = self.command();
            command.args(["run", "job.toml"]).stdout(Stdio::piped()).stderr(self.log.try_clone()?);
            if self.settings.processes > 1 {
                command.args(["--process", &process.to_string()]);
            }
            if process == 0 && self.settings.layout.has_messages() {
                command.args(["--serve", &self.ports.service.to_string()]);
            }
            let mut child = command.spawn()?;
            let pipe = child.stdout.take().expect("it was piped");
            self.processes.push(Process(child));
            let is_stalled = Arc::clone(&self.is_pipe_stalled);
            self.pipe_readers.push(thread::spawn(move || read_pipe(pipe, &is_stalled)));
        }
        Ok(())
    }

    pub fn signal(&mut self, name: &str) -> Result {
        signal(name, &mut self.processes)
    }

    /// Kills every process, and this one first.
    pub fn kill(&mut self, first: usize) {
        drop(self.processes.remove(first % self.processes.len()));
        if !self.processes.is_empty() {
            thread::sleep(SURVIVAL_TIME);
        }
        self.processes.clear();
    }

    /// Sends SIGTERM and waits. Tells whether every process stopped in good order.
    pub fn stop(&mut self) -> Result<bool> {
        self.stall_pipe(false);
        self.signal("TERM")?;
        wait_for("the job to stop", || Ok(self.exits()?.len() == self.processes.len()))?;
        let exits = self.exits()?;
        for exit in &exits {
            let may_give_up = self.had_outage || self.processes.len() > 1;
            let gave_up = may_give_up && exit.code() == Some(START_AGAIN);
            // A process that has only just begun has no handler yet.
            if !exit.success() && !gave_up && exit.signal() != Some(SIGTERM) {
                return Err(self.unexpected(*exit));
            }
        }
        self.processes.clear();
        Ok(exits.iter().all(ExitStatus::success))
    }

    /// Fails if a process has exited by itself. None has a reason to, as its peers die only with it.
    pub fn check_alive(&mut self) -> Result {
        match self.exits()?.first() {
            Some(exit) => Err(self.unexpected(*exit)),
            None => Ok(()),
        }
    }

    fn exits(&mut self) -> Result<Vec<ExitStatus>> {
        let mut exits = Vec::new();
        for Process(child) in &mut self.processes {
            exits.extend(child.try_wait()?);
        }
        Ok(exits)
    }

    fn unexpected(&self, exit: ExitStatus) -> Box<dyn std::error::Error + Send + Sync> {
        let log = self.log().unwrap_or_default();
        let errors = log.lines().rev().take(20).filter(|line| line.to_lowercase().contains("error"));
        format!("the job ended with {exit}\n{}", Vec::from_iter(errors).join("\n")).into()
    }

    pub fn stall_pipe(&self, is_stalled: bool) {
        self.is_pipe_stalled.store(is_stalled, Relaxed);
    }

    /// What each process of each run wrote to standard output. The job must be down.
    pub fn take_piped(&mut self) -> Vec<Vec<u8>> {
        self.stall_pipe(false);
        self.pipe_readers.drain(..).map(|reader| reader.join().expect("reading does not panic")).collect()
    }

    /// The records in an operator's saved windows, as CSV.
    pub fn export(&self, operator: &str) -> Result<Vec<u8>> {
        let output =
            self.command().args(["state", "state", "--export", "-", "--operator", operator]).output()?;
        if !output.status.success() {
            return Err(format!("the export failed: {}", String::from_utf8_lossy(&output.stderr)).into());
        }
        Ok(output.stdout)
    }

    pub fn note(&mut self, text: &str) -> Result {
        Ok(self.log.write_all(format!("--- {text}\n").as_bytes())?)
    }

    pub fn log(&self) -> Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.folder.join("job.log"))?).into_owned())
    }

    /// The command has no environment, so that no token or proxy of the user's reaches it.
    fn command(&self) -> Command {
        let mut command = Command::new(&self.binary.path);
        command.current_dir(&self.folder).env_clear().stdin(Stdio::null());
        command
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.stall_pipe(false);
    }
}

fn read_pipe(mut pipe: ChildStdout, is_stalled: &AtomicBool) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut buffer = [0; 8192];
    while let Ok(length @ 1..) = pipe.read(&mut buffer) {
        bytes.extend(&buffer[..length]);
        while is_stalled.load(Relaxed) {
            thread::sleep(POLL_INTERVAL);
        }
    }
    bytes
}
