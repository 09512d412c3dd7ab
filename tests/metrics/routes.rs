//! What all the routes for metrics have in common: access, durability, limits and back-pressure.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;

use super::{JOB, otlp};
use crate::support::{Folder, Server, WriteRequest};

/// A good request, with one sample of 1.5.
struct Request {
    path: &'static str,
    headers: Vec<(&'static str, &'static str)>,
    body: Vec<u8>,
    success: u16,
}

/// One for each route, about a metric that has this `name`.
fn requests(name: &str) -> [Request; 4] {
    let line = |path, version: u8| {
        let body = format!("{name} v{version}=1.5 1767225600000000000").into();
        Request { path, headers: Vec::new(), body, success: 204 }
    };
    [
        Request {
            path: "/api/v1/write",
            headers: WriteRequest::HEADERS.into(),
            body: WriteRequest::default().with(name, &[(0, 1.5)]).compressed(),
            success: 204,
        },
        Request {
            path: "/v1/metrics",
            headers: vec![("content-type", "application/json")],
            body: otlp::request(&[otlp::gauge(name, 1.5)]).into(),
            success: 200,
        },
        line("/write", 1),
        line("/api/v2/write", 2),
    ]
}

impl Request {
    /// Sends it with `more` headers, and returns the status.
    fn send(&self, server: &Server, more: &[(&str, &str)]) -> u16 {
        server.send("POST", self.path, &[&self.headers, more].concat(), &self.body).status
    }

    #[track_caller]
    fn succeeds(&self, server: &Server, more: &[(&str, &str)]) {
        assert_eq!(self.send(server, more), self.success, "{}", self.path);
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

#[test]
fn each_takes_the_token_in_any_clients_form() {
    let folder = Folder::new();
    let mut command = folder.command(&format!("{JOB} --serve 0"));
    command.env("KERNELFLOW_TOKEN", "sesame");
    let server = Server::start(command).ready();
    // The last of each list is a user and a password.
    for wrong in ["", "Token sesam", "Basic c2VzYW1lOng="] {
        for request in requests("refused") {
            assert_eq!(request.send(&server, &[("authorization", wrong)]), 401, "{}", request.path);
        }
    }
    for (index, right) in ["Bearer sesame", "Token sesame", "Basic bWU6c2VzYW1l"].into_iter().enumerate() {
        for request in requests(&format!("m{index}")) {
            request.succeeds(&server, &[("authorization", right)]);
        }
    }
    assert_eq!(server.stop().numbers("value"), [1.5; 12]);
}

#[test]
fn none_takes_a_request_from_another_sites_page() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    for request in requests("m") {
        assert_eq!(request.send(&server, &[("origin", "http://other.example")]), 403, "{}", request.path);
    }
}

#[test]
fn what_any_has_acknowledged_survives_a_kill() {
    for first in 0..4 {
        let (folder, job) = (Folder::new(), format!("{JOB} --state state -o out.csv"));
        let mut requests = requests("m");
        requests.rotate_left(first);
        for pair in requests.chunks(2) {
            let server = folder.serve(&job);
            for request in pair {
                request.succeeds(&server, &[]);
            }
            server.process.kill();
        }
        folder.serve(&job).stop().output();
        let rows = folder.table("out.csv");
        assert_eq!(rows.numbers("value"), [1.5; 4]);
        assert_eq!(rows.column("time"), ["2026-01-01T00:00:00Z"; 4]);
    }
}

#[test]
fn malformed_and_expanding_bodies_are_refused_and_cost_good_ones_nothing() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    let snap = |bytes: &[u8]| snap::raw::Encoder::new().compress_vec(bytes).unwrap();
    let (protobuf, json) = (("content-type", "application/x-protobuf"), ("content-type", "application/json"));
    let zipped = ("content-encoding", "gzip");
    let expanding = gzip(&vec![b' '; 17 << 20]);
    // Each pair of bytes is an empty message in field 1.
    let empty_messages = b"\x0a\x00".repeat(1_100_000);
    let cases = [
        ("/api/v1/write", vec![protobuf], b"not snappy".to_vec(), 400),
        ("/api/v1/write", vec![protobuf], snap(b"\x0a\x7fcut short"), 400),
        ("/api/v1/write", vec![protobuf], b"\xff\xff\xff\xff\x0f".to_vec(), 413),
        ("/api/v1/write", vec![protobuf], snap(&empty_messages), 413),
        ("/v1/metrics", vec![protobuf, zipped], gzip(&empty_messages), 413),
        ("/v1/metrics", vec![json], b"[".repeat(100_000), 400),
        ("/v1/metrics", vec![json, zipped], expanding.clone(), 413),
        ("/write", vec![zipped], expanding, 413),
        ("/write", vec![zipped], b"not gzip".to_vec(), 400),
        ("/api/v2/write", vec![], b"\xff\xfe\x00".to_vec(), 400),
    ];
    for (index, (path, headers, body, status)) in cases.into_iter().enumerate() {
        assert_eq!(server.send("POST", path, &headers, body).status, status, "case {index}");
        for request in requests(&format!("m{index}")) {
            request.succeeds(&server, &[]);
        }
    }
    assert_eq!(server.stop().numbers("value"), [1.5; 40]);
}

#[test]
fn an_oversized_body_is_refused_before_it_is_sent() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    for Request { path, .. } in requests("m") {
        let (mut stream, mut reply) = (TcpStream::connect(&server.address).unwrap(), [0; 12]);
        let headers = "host: localhost\r\ncontent-type: application/x-protobuf\r\ncontent-length: 17000000";
        write!(stream, "POST {path} HTTP/1.1\r\n{headers}\r\n\r\n").unwrap();
        stream.read_exact(&mut reply).unwrap();
        assert_eq!(&reply, b"HTTP/1.1 413", "{path}");
    }
}

#[test]
fn a_job_that_is_backed_up_has_every_sender_try_again() {
    let folder = Folder::new();
    assert!(Command::new("mkfifo").arg(folder.path("out")).status().unwrap().success());
    let server = folder.serve(&format!("{JOB} --window 2 -o out"));
    // Nobody reads the output.
    let lines = "m v=1\n".repeat(10_000);
    while server.send("POST", "/write", &[], &lines).status == 204 {}
    for Request { path, headers, body, .. } in requests("m") {
        let reply = server.send("POST", path, &headers, body);
        assert!(reply.status == 503 && reply.headers.contains_key("retry-after"), "{path}: {reply:?}");
    }
}

#[test]
fn a_field_that_is_not_read_as_it_seems_draws_one_warning() {
    let warns = |flags: &str, messages: [&str; 2], warning: &str| {
        let folder = Folder::new();
        let server = folder.serve(&format!("{JOB} {flags}"));
        for message in [messages[0], messages[1], messages[1]] {
            assert_eq!(server.send("POST", "/v1/records", &[], message).status, 200, "{message}");
        }
        let stderr = server.stop().stderr;
        assert_eq!(stderr.matches(warning).count(), 1, "{stderr}");
    };
    let first = r#"{"device": "a", "temp": 1.5}"#;
    warns("--wide", [first, r#"{"device": "a", "temp": "err", "hum": 3}"#], r#"others text such as "err""#);
    warns(
        "--wide",
        [first, r#"{"device": "b", "power": "3 W", "hum": 3}"#],
        r#""power" holds text such as "3 W""#,
    );
    warns("--wide", [first, r#"{"device": "b", "id": 7, "temp": 2}"#], r#""id" is taken for a label"#);
    warns("--wide", [r#"{"t": 21.5, "h": 40}"#, r#"{"t": 22.5, "h": 41}"#], r#""t" is taken for the time"#);
    warns(
        "--value temp",
        [first, r#"{"device": "a", "cpu": {"temp": 70}}"#],
        r#""cpu.temp" is read as "temp""#,
    );
}

#[test]
fn a_first_post_without_the_named_value_is_told_what_it_has() {
    let folder = Folder::new();
    let server = folder.serve(&format!("{JOB} --wide --value tmep"));
    let reply = server.send("POST", "/v1/records", &[], r#"{"device": "a", "temp": 1.5}"#);
    reply.refuses(400, r#"no number in "tmep", and has "device", "temp""#);
}
