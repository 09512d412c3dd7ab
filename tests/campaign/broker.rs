//! Eclipse Mosquitto on loopback, with sessions that outlast a restart, and its clients.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::Result;
use crate::process::{Process, TIMEOUT, free_port, signal, wait_for};

pub const INPUT_TOPIC: &str = "readings";
/// Each operator publishes one level below this.
pub const OUTPUT_TOPIC: &str = "results";
/// The payload that follows the last result.
const END: &str = "end";

#[derive(Clone)]
pub struct Programs {
    pub mosquitto: PathBuf,
    pub subscriber: PathBuf,
}

pub struct Broker {
    pub port: u16,
    programs: Programs,
    folder: PathBuf,
    process: Process,
}

impl Broker {
    pub fn start(programs: &Programs, folder: PathBuf) -> Result<Self> {
        let port = free_port()?;
        fs::create_dir(&folder)?;
        // Started by root, it would become a user that cannot write to the folder.
        let settings = format!(
            "user root\nlistener {port} 127.0.0.1\nallow_anonymous true\nmax_queued_messages 0\n\
             persistence true\npersistence_location ./\nset_tcp_nodelay true\n\
             log_dest stderr\nlog_type error\nlog_type information\nlog_type notice\nlog_type subscribe\n"
        );
        fs::write(folder.join("mosquitto.conf"), settings)?;
        let process = launch(&programs.mosquitto, &folder)?;
        Ok(Self { port, programs: programs.clone(), folder, process })
    }

    pub fn signal(&mut self, name: &str) -> Result {
        signal(name, [&mut self.process])
    }

    /// Stops the broker in good order, in which it saves its sessions, and starts it again.
    pub fn restart(&mut self, downtime: Duration) -> Result {
        self.signal("TERM")?;
        self.signal("CONT")?;
        wait_for("Mosquitto to stop", || Ok(self.process.0.try_wait()?.is_some()))?;
        std::thread::sleep(downtime);
        self.process = launch(&self.programs.mosquitto, &self.folder)?;
        Ok(())
    }

    /// Kills the broker, and starts it with no sessions and an empty log.
    pub fn wipe(&mut self) -> Result {
        self.process.0.kill()?;
        self.process.0.wait()?;
        for name in ["mosquitto.db", "log"] {
            if self.folder.join(name).exists() {
                fs::remove_file(self.folder.join(name))?;
            }
        }
        self.process = launch(&self.programs.mosquitto, &self.folder)?;
        Ok(())
    }

    /// Whether a client has subscribed to the input's topic at QoS 1, since the broker last had no sessions.
    pub fn has_subscription(&self) -> Result<bool> {
        Ok(fs::read_to_string(self.folder.join("log"))?.contains(&format!(" 1 {INPUT_TOPIC}\n")))
    }

    /// Publishes at QoS 1 in MQTT 3.1.1, and returns as soon as the broker has acknowledged the last message. The job
    /// is then still at work on them, as it would not be by the time that `mosquitto_pub` has exited.
    pub fn publish(&self, topic: &str, payloads: impl IntoIterator<Item = String>) -> Result {
        const CONNECT: &[u8] = b"\x10\x0d\0\x04MQTT\x04\x02\0\0\0\x01p";
        const CONNACK: [u8; 4] = [0x20, 2, 0, 0];
        const PUBACK: [u8; 4] = [0x40, 2, 0, 1];
        const DISCONNECT: &[u8] = b"\xe0\0";

        let mut stream = TcpStream::connect(("127.0.0.1", self.port))?;
        stream.set_read_timeout(Some(TIMEOUT))?;
        exchange(&mut stream, CONNECT, CONNACK)?;
        for payload in payloads {
            // The topic after its length, the packet's id, which is always 1, and the payload.
            let body = [&[0, topic.len() as u8], topic.as_bytes(), &[0, 1], payload.as_bytes()].concat();
            assert!(body.len() < 128, "a longer body needs a second byte for its length");
            exchange(&mut stream, &[&[0x32, body.len() as u8], &body[..]].concat(), PUBACK)?;
        }
        Ok(stream.write_all(DISCONNECT)?)
    }

    /// Opens a session in which the broker keeps every result for [`Broker::collect`].
    pub fn begin_collecting(&self) -> Result {
        if !self.collector().arg("-E").status()?.success() {
            return Err("mosquitto_sub could not subscribe".into());
        }
        Ok(())
    }

    /// The payload of every result that the broker has accepted, in order.
    pub fn collect(&self) -> Result<Vec<String>> {
        self.publish(&format!("{OUTPUT_TOPIC}/{END}"), [END.to_owned()])?;
        let mut collector = Process(self.collector().stdout(Stdio::piped()).spawn()?);
        let mut payloads = Vec::new();
        for line in BufReader::new(collector.0.stdout.take().expect("it was piped")).lines() {
            let line = line?;
            if line == END {
                return Ok(payloads);
            }
            payloads.push(line);
        }
        Err("mosquitto_sub ended before the last result".into())
    }

    fn collector(&self) -> Command {
        let mut command = Command::new(&self.programs.subscriber);
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-W", &TIMEOUT.as_secs().to_string()]);
        command.args(["-c", "-i", "collector", "-q", "1", "-t", &format!("{OUTPUT_TOPIC}/#")]);
        command
    }
}

/// Starts Mosquitto, and waits until it says that it listens.
fn launch(mosquitto: &Path, folder: &Path) -> Result<Process> {
    let log_path = folder.join("log");
    let log = File::options().create(true).append(true).open(&log_path)?;
    let earlier = log.metadata()?.len() as usize;
    let mut command = Command::new(mosquitto);
    let mut process =
        Process(command.args(["-c", "mosquitto.conf"]).current_dir(folder).stderr(log).spawn()?);
    wait_for("Mosquitto to start", || {
        let said = fs::read_to_string(&log_path)?.split_off(earlier);
        if process.0.try_wait()?.is_some() {
            return Err(format!("Mosquitto did not start:\n{said}").into());
        }
        Ok(said.contains(" running\n"))
    })?;
    Ok(process)
}

fn exchange(stream: &mut TcpStream, packet: &[u8], expected: [u8; 4]) -> Result {
    let mut answer = [0; 4];
    stream.write_all(packet)?;
    stream.read_exact(&mut answer)?;
    if answer != expected {
        return Err(format!("Mosquitto answered {answer:?}, and not {expected:?}").into());
    }
    Ok(())
}
