//! Clients that hold on to connections.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use super::JOB;
use crate::support::{Folder, Server};

#[test]
fn more_connections_than_the_job_has_files_stop_neither_it_nor_other_clients() {
    let folder = Folder::new();
    let mut command = Command::new("sh");
    let script = format!(
        r#"ulimit -n 96 && exec "$0" {JOB} --serve 0 --state state --checkpoint-every 10ms -o out.csv"#
    );
    command.args(["-c", &script, env!("CARGO_BIN_EXE_kernelflow")]).current_dir(folder.path(""));
    let server = Server::start(command).ready();
    let partial_head = "GET /healthz HTTP/1.1\r\nhost: loc";
    let partial_body = "POST /v1/records HTTP/1.1\r\nhost: localhost\r\ncontent-length: 16000000\r\n\r\ntime";
    let mut held = Vec::new();
    for (round, start) in ["", partial_head, partial_body].into_iter().enumerate() {
        for _ in 0..120 {
            let mut stream = TcpStream::connect(&server.address).unwrap();
            // The job may have closed the connection already.
            _ = stream.write_all(start.as_bytes());
            held.push(stream);
        }
        // The client's own idle connection has given way too, which it may notice only when it is used.
        let body = format!("time,key,x\n{round},a,1\n");
        let post = || {
            server.try_send(
                "POST",
                "/v1/records",
                &[("idempotency-key", &round.to_string())],
                body.as_bytes(),
            )
        };
        assert_eq!(post().or_else(|_| post()).unwrap().status, 200);
        folder.await_checkpoint(&format!("{} rows read", round + 1));
    }
    server.stop().output();
}

#[test]
fn a_connection_that_sends_no_request_or_stops_halfway_is_closed() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    let starts = [
        ("", ""),
        ("GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n", "HTTP/1.1 200"),
        ("POST /v1/records HTTP/1.1\r\nhost: localhost\r\ncontent-length: 99\r\n\r\ntime", "HTTP/1.1 408"),
    ];
    let streams = starts.map(|(start, expected)| {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        stream.write_all(start.as_bytes()).unwrap();
        (stream, expected)
    });
    for (mut stream, expected) in streams {
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        let mut reply = String::new();
        stream.read_to_string(&mut reply).unwrap();
        assert!(reply.starts_with(expected), "{reply}");
    }
}
