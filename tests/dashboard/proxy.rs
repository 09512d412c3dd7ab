//! A reverse proxy that serves a job under a prefix, and nothing elsewhere.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::thread;

pub struct Proxy {
    /// The dashboard's address, with its final slash.
    pub url: String,
}

impl Proxy {
    /// It serves until the tests end.
    pub fn start(prefix: &'static str, upstream: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}{prefix}/", listener.local_addr().unwrap());
        let upstream = upstream.to_owned();
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let upstream = upstream.clone();
                thread::spawn(move || forward(client, prefix, &upstream));
            }
        });
        Self { url }
    }
}

/// Passes on one request, and has the job close the connection after its reply.
fn forward(mut client: TcpStream, prefix: &str, upstream: &str) -> io::Result<()> {
    let mut request = BufReader::new(client.try_clone()?);
    let mut line = String::new();
    request.read_line(&mut line)?;
    let Some((method, rest)) = line.split_once(&format!(" {prefix}/")) else {
        return client.write_all(b"HTTP/1.1 404 Not Found\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
    };
    let mut head = format!("{method} /{rest}connection: close\r\n");
    for header in request.by_ref().lines().map_while(Result::ok).take_while(|header| !header.is_empty()) {
        if !header.to_lowercase().starts_with("connection:") {
            head = head + &header + "\r\n";
        }
    }
    let mut job = TcpStream::connect(upstream)?;
    job.write_all((head + "\r\n").as_bytes())?;
    let mut body = job.try_clone()?;
    thread::spawn(move || io::copy(&mut request, &mut body));
    io::copy(&mut job, &mut client)?;
    client.shutdown(Shutdown::Write)
}
