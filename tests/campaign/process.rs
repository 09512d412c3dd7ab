//! Child processes, free ports and waiting.

use std::net::TcpListener;
use std::process::{Child, Command};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::Result;

/// What has not happened after this long never will, even on a loaded machine.
pub const TIMEOUT: Duration = Duration::from_secs(60);
pub const POLL_INTERVAL: Duration = Duration::from_millis(5);

/// A child that is killed when it is dropped.
pub struct Process(pub Child);

impl Drop for Process {
    fn drop(&mut self) {
        _ = self.0.kill();
        _ = self.0.wait();
    }
}

/// Sends a signal such as `TERM` to each of the `processes` that has not exited.
pub fn signal<'a>(name: &str, processes: impl IntoIterator<Item = &'a mut Process>) -> Result {
    let mut script = "true".to_owned();
    for Process(child) in processes {
        // The id of a child that has been waited for may be another program's by now.
        if child.try_wait()?.is_none() {
            script += &format!(" && kill -{name} {}", child.id());
        }
    }
    if !Command::new("sh").args(["-c", &script]).status()?.success() {
        return Err(format!("`{script}` failed").into());
    }
    Ok(())
}

pub fn wait_for(what: &str, mut has_happened: impl FnMut() -> Result<bool>) -> Result {
    let deadline = Instant::now() + TIMEOUT;
    while !has_happened()? {
        if Instant::now() > deadline {
            return Err(format!("waited {TIMEOUT:?} for {what}").into());
        }
        std::thread::sleep(POLL_INTERVAL);
    }
    Ok(())
}

/// A port of loopback that stays free while its server is down. It lies above those of the other tests, and below
/// those that the system gives to outgoing connections.
pub fn free_port() -> Result<u16> {
    const PORTS: u32 = 2700;
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    for _ in 0..PORTS {
        let port = 30_000 + ((std::process::id() % 90 * 30 + TAKEN.fetch_add(1, Relaxed)) % PORTS) as u16;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return Ok(port);
        }
    }
    Err("no port is free".into())
}
