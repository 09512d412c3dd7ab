//! Clients that hold on to connections.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::time::Duration;

use serde_json::json;

use super::JOB;
use super::admission::keys;
use crate::support::{Folder, Server, wait_until};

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

#[test]
fn clients_that_leave_a_large_answer_unread_cannot_pile_up_its_copies() {
    let folder = Folder::new();
    let server = folder.serve(&format!("{JOB} --memory 1G -o /dev/null"));
    server.post(&keys(1, 0..1000));
    server.post(&keys(2, 0..1000));
    let id = server.add(&json!({"kind": "density", "grid": "0:9:200"}));
    wait_until(|| server.get("/v1/queries").json(200)["queries"][0]["behind"].is_null());
    let ask = |path: &str| {
        let (mut stream, mut head) = (TcpStream::connect(&server.address).unwrap(), [0; 12]);
        write!(stream, "GET {path} HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
        stream.read_exact(&mut head).unwrap();
        (String::from_utf8_lossy(&head[9..]).into_owned(), stream)
    };
    for path in [format!("/v1/queries/{id}"), format!("/v1/queries/{id}/changes")] {
        let mut held = Vec::new();
        wait_until(|| {
            held = vec![ask(&path)];
            held[0].0 == "200"
        });
        held.extend((0..7).map(|_| ask(&path)));
        assert_eq!(held[7].0, "429");
        assert_eq!(server.get("/v1/keys").json(200)["total"], 1000);
    }
}

#[test]
fn a_pipe_that_nobody_opens_is_a_stalled_output() {
    let folder = Folder::new();
    assert!(Command::new("mkfifo").arg(folder.path("out")).status().unwrap().success());
    let server = folder.serve(&format!("{JOB} -o out"));
    server.post(&keys(1, 0..2));
    wait_until(|| server.get("/healthz").json(200)["problems"] == json!(["stalled_output"]));
    let rows = std::fs::File::open(folder.path("out")).unwrap();
    server.stop().output();
    assert_eq!(std::io::read_to_string(rows).unwrap().lines().count(), 3);
}
