//! Eclipse Mosquitto on a free port of loopback, and its own clients.

use std::net::TcpStream;
use std::process::Command;

use crate::support::{Folder, Running, free_hosts, program};

pub struct Mosquitto {
    /// Its settings and certificates are here.
    pub folder: Folder,
    pub host: String,
    process: Option<Running>,
}

impl Mosquitto {
    pub fn open() -> Option<Self> {
        Self::open_with("")
    }

    /// A broker that lets anyone in, with further `settings`.
    pub fn open_with(settings: &str) -> Option<Self> {
        Self::with(&format!("allow_anonymous true\n{settings}"), |_| {})
    }

    /// `prepare` makes the files that the `settings` name. It is `None` if the test is to be skipped.
    pub fn with(settings: &str, prepare: impl FnOnce(&Folder)) -> Option<Self> {
        program("mosquitto").and(program("mosquitto_pub"))?;
        let host = free_hosts(1);
        let (address, port) = host.split_once(':').unwrap();
        // Started by root, it would become a user that cannot read the folder.
        let common = "user root\nmax_queued_messages 0\nlog_type all\nlog_dest stderr";
        let folder = Folder::new().with("conf", format!("{common}\nlistener {port} {address}\n{settings}\n"));
        prepare(&folder);
        let mut broker = Self { folder, host, process: None };
        broker.start();
        Some(broker)
    }

    pub fn start(&mut self) {
        let mut command = Command::new(program("mosquitto").unwrap());
        command.args(["-c", "conf"]).current_dir(self.folder.path(""));
        self.process.insert(Running::start(command)).until(|_| TcpStream::connect(&self.host).is_ok());
    }

    /// It forgets every session.
    pub fn kill(&mut self) {
        self.process = None;
    }

    pub fn signal(&self, name: &str) {
        self.process.as_ref().unwrap().signal(name);
    }

    /// Waits until it has logged `text` so many times since it started.
    #[track_caller]
    pub fn await_log(&mut self, text: &str, times: usize) {
        self.process.as_mut().unwrap().await_text(text, times);
    }

    pub fn log(&self) -> String {
        self.process.as_ref().unwrap().said()
    }

    pub fn url(&self, topic: &str) -> String {
        format!("'mqtt://{}/{topic}'", self.host)
    }

    /// Starts `mosquitto_pub` or `mosquitto_sub`.
    pub fn client(&self, name: &str, arguments: &str) -> Running {
        let (mut command, (address, port)) = (Command::new(name), self.host.split_once(':').unwrap());
        command.args(["-h", address, "-p", port, "-q", "1"]).args(shlex::split(arguments).unwrap());
        command.current_dir(self.folder.path(""));
        Running::start(command)
    }

    /// A message for each line.
    #[track_caller]
    pub fn publish(&self, topic: &str, lines: &str) {
        self.publish_with(&format!("-l -t {topic}"), lines);
    }

    #[track_caller]
    pub fn publish_with(&self, arguments: &str, input: &str) {
        let mut client = self.client("mosquitto_pub", arguments);
        client.send(input);
        client.finish().output();
    }

    /// A client that has subscribed, and exits after so many messages.
    pub fn listen(&mut self, topic: &str, count: usize) -> Running {
        let client = self.client("mosquitto_sub", &format!("-i listener -t {topic} -C {count}"));
        self.await_log("Sending SUBACK to listener", 1);
        client
    }
}
