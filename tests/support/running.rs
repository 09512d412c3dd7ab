//! Processes in the background, to be watched, signalled and killed.

use std::io::{Read, Seek, Write};
use std::net::TcpListener;
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::command::HUNG;
use super::{Folder, Outcome};

/// Its standard input stays open until it is finished, so a job that names `-` waits there.
pub struct Running {
    child: Child,
    outputs: [std::fs::File; 2],
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + HUNG;
    while !condition() {
        assert!(Instant::now() < deadline, "it never happened");
        std::thread::sleep(Duration::from_micros(300));
    }
}

/// A value for `--hosts`. The ports lie below those that the system gives to outgoing connections.
pub fn free_hosts(count: usize) -> String {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let candidate = || {
        format!(
            "127.0.0.1:{}",
            12_000 + (std::process::id() % 90 * 200 + TAKEN.fetch_add(1, Relaxed)) % 18_000
        )
    };
    let free = std::iter::repeat_with(candidate).filter(|host| TcpListener::bind(host).is_ok());
    Vec::from_iter(free.take(count)).join(",")
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let outputs = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command
            .stdin(Stdio::piped())
            .stdout(outputs[0].try_clone().unwrap())
            .stderr(outputs[1].try_clone().unwrap());
        Self { child: command.spawn().unwrap(), outputs }
    }

    pub fn send(&mut self, text: &str) {
        self.child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    }

    /// Such as `TERM` or `STOP`.
    pub fn signal(&self, name: &str) {
        let script = format!("kill -{name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    }

    /// What it has written to standard error so far.
    pub fn said(&self) -> String {
        let mut bytes = vec![0; self.outputs[1].metadata().unwrap().len() as usize];
        self.outputs[1].read_exact_at(&mut bytes, 0).unwrap();
        String::from_utf8_lossy(&bytes).into_owned()
    }

    pub fn has_exited(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    /// Waits for it to exit by itself, with its input still open.
    #[track_caller]
    pub fn exit(mut self) -> Outcome {
        wait_until(|| self.has_exited());
        let [stdout, stderr] = self.outputs.each_mut().map(|file| {
            let mut text = String::new();
            file.rewind().and_then(|()| file.read_to_string(&mut text)).unwrap();
            text
        });
        Outcome { code: self.child.wait().unwrap().code(), stdout, stderr }
    }

    pub fn end_input(&mut self) {
        self.child.stdin = None;
    }

    /// Ends its input, and waits.
    #[track_caller]
    pub fn finish(mut self) -> Outcome {
        self.end_input();
        self.exit()
    }

    pub fn kill(mut self) -> Outcome {
        self.child.kill().unwrap();
        self.exit()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

impl Folder {
    pub fn start(&self, arguments: &str) -> Running {
        Running::start(self.command(arguments))
    }

    /// 0 if there is no such file.
    pub fn size(&self, name: &str) -> u64 {
        self.path(name).metadata().map_or(0, |metadata| metadata.len())
    }

    /// The entries of the folder `state` that start with `prefix`, in order, as paths from here.
    pub fn state_entries(&self, prefix: &str) -> Vec<String> {
        let entries = std::fs::read_dir(self.path("state")).into_iter().flatten().flatten();
        let names = entries.map(|entry| entry.file_name().into_string().unwrap());
        let mut paths =
            Vec::from_iter(names.filter(|name| name.starts_with(prefix)).map(|name| format!("state/{name}")));
        paths.sort();
        paths
    }

    /// Waits until the newest checkpoint's description holds `text`.
    #[track_caller]
    pub fn await_checkpoint(&self, text: &str) {
        wait_until(|| self.run("state state").stdout.contains(text));
    }
}
