//! An HTTP server that stands for InfluxDB and for a webhook, and can be made to misbehave.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::Result;
use crate::action::Misbehaviour;
use crate::process::POLL_INTERVAL;

pub struct Endpoint {
    pub port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    misbehaviour: Option<Misbehaviour>,
    /// The lines of the bodies that have been stored, in order.
    lines: Vec<String>,
    is_closed: bool,
}

impl Endpoint {
    pub fn start() -> Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let endpoint = Self { port: listener.local_addr()?.port(), state: Arc::default() };
        let state = Arc::clone(&endpoint.state);
        thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                if state.lock().unwrap().is_closed {
                    return;
                }
                let state = Arc::clone(&state);
                // An error only means that the job has died within a request, which is then not stored.
                thread::spawn(move || serve(&stream, &state));
            }
        });
        Ok(endpoint)
    }

    pub fn set_misbehaviour(&self, misbehaviour: Option<Misbehaviour>) {
        self.state.lock().unwrap().misbehaviour = misbehaviour;
    }

    pub fn lines(&self) -> Vec<String> {
        self.state.lock().unwrap().lines.clone()
    }
}

impl Drop for Endpoint {
    fn drop(&mut self) {
        *self.state.lock().unwrap() = State { is_closed: true, ..State::default() };
        // A connection wakes the listener's thread.
        _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn serve(mut stream: &TcpStream, state: &Mutex<State>) -> Result {
    let mut reader = BufReader::new(stream);
    loop {
        let body = read_request(&mut reader)?;
        let misbehaviour = state.lock().unwrap().misbehaviour;
        if matches!(misbehaviour, None | Some(Misbehaviour::DropAnswer)) {
            state.lock().unwrap().lines.extend(body.lines().map(str::to_owned));
        }
        match misbehaviour {
            None => stream.write_all(b"HTTP/1.1 204 No Content\r\n\r\n")?,
            Some(Misbehaviour::Refuse) => {
                stream.write_all(b"HTTP/1.1 503 Service Unavailable\r\ncontent-length: 0\r\n\r\n")?;
            }
            Some(Misbehaviour::DropAnswer) => return Ok(()),
            Some(Misbehaviour::Hang) => {
                while state.lock().unwrap().misbehaviour == misbehaviour {
                    thread::sleep(POLL_INTERVAL);
                }
                return Ok(());
            }
        }
    }
}

/// The body of the next request.
fn read_request(reader: &mut impl BufRead) -> Result<String> {
    let mut length = 0;
    loop {
        let mut line = String::new();
        if reader.read_line(&mut line)? == 0 {
            return Err("the connection has ended".into());
        }
        if line == "\r\n" {
            break;
        }
        if let Some(value) = line.to_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse()?;
        }
    }
    let mut body = vec![0; length];
    Read::read_exact(reader, &mut body)?;
    Ok(String::from_utf8(body)?)
}
