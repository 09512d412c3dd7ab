//! A relay between a job and a server of the test's own, which keeps what passes and can fail on demand.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::Duration;

/// How the relay treats what it is given.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Weather {
    #[default]
    Clear,
    /// Nothing passes until the weather changes.
    Stalled,
    /// Every connection is closed.
    Broken,
    /// Requests reach the server, and their connections are closed in place of the replies.
    RepliesLost,
}

#[derive(Default)]
struct Shared {
    weather: Weather,
    traffic: Vec<u8>,
    lost_replies: usize,
}

pub struct Relay {
    pub address: String,
    shared: Arc<Mutex<Shared>>,
}

impl Relay {
    pub fn to(server: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay = Self { address: listener.local_addr().unwrap().to_string(), shared: Arc::default() };
        let (server, shared) = (server.to_owned(), Arc::clone(&relay.shared));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Ok(server) = TcpStream::connect(&server) else { continue };
                let replies = (server.try_clone().unwrap(), client.try_clone().unwrap(), true);
                for (from, to, is_reply) in [(client, server, false), replies] {
                    let shared = Arc::clone(&shared);
                    thread::spawn(move || pass_on(from, to, is_reply, &shared));
                }
            }
        });
        relay
    }

    pub fn set(&self, weather: Weather) {
        self.shared.lock().unwrap().weather = weather;
    }

    pub fn has_passed(&self, text: &str) -> bool {
        self.shared.lock().unwrap().traffic.windows(text.len()).any(|window| window == text.as_bytes())
    }

    pub fn lost_replies(&self) -> usize {
        self.shared.lock().unwrap().lost_replies
    }
}

fn pass_on(mut from: TcpStream, mut to: TcpStream, is_reply: bool, shared: &Mutex<Shared>) {
    let mut buffer = vec![0; 1 << 16];
    _ = to.set_nodelay(true);
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        while shared.lock().unwrap().weather == Weather::Stalled {
            thread::sleep(Duration::from_millis(10));
        }
        let mut shared = shared.lock().unwrap();
        let loses_reply = is_reply && shared.weather == Weather::RepliesLost;
        shared.lost_replies += usize::from(loses_reply);
        if loses_reply || shared.weather == Weather::Broken {
            _ = from.shutdown(Shutdown::Both);
            break;
        }
        shared.traffic.extend(&buffer[..length]);
        drop(shared);
        if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    _ = to.shutdown(Shutdown::Write);
}
