//! Overload, limits and slow readers.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use serde_json::json;

use super::{JOB, status};
use crate::support::{Folder, wait_until};

#[test]
fn bodies_and_queries_have_limits() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    for (path, bytes) in [("/v1/records", (16 << 20) + 1), ("/v1/queries", (256 << 10) + 1)] {
        // It is refused by its length, before it is sent.
        let (mut stream, mut reply) = (TcpStream::connect(&server.address).unwrap(), [0; 12]);
        write!(stream, "POST {path} HTTP/1.1\r\nhost: localhost\r\ncontent-length: {bytes}\r\n\r\n").unwrap();
        stream.read_exact(&mut reply).unwrap();
        assert_eq!(&reply, b"HTTP/1.1 413");
    }
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(&vec![b'\n'; 17 << 20]).unwrap();
    server
        .send("POST", "/v1/records", &[("content-encoding", "gzip")], gzip.finish().unwrap())
        .refuses(413, "at most");

    let wide = json!({"kind": "anomalies"});
    let ids = Vec::from_iter((0..256).map(|_| server.add(&wide)));
    server.send("POST", "/v1/queries", &[], wide.to_string()).refuses(409, "256 without a key");
    server.add(&json!({"kind": "density", "key": "a", "at": [1]}));
    server.remove(&ids[0]);
    server.add(&wide);
}

#[test]
fn a_stalled_job_answers_429_and_loses_no_post_that_it_took() {
    let folder = Folder::new();
    assert!(Command::new("mkfifo").arg(folder.path("out")).status().unwrap().success());
    let server = folder.serve("density --key key --value x --window 2 --bandwidth 1 -o out");
    let padding = "p".repeat(400);
    let body = "key,x,padding\n".to_owned() + &format!("a,1,{padding}\n").repeat(8000);
    let refused = AtomicBool::new(false);
    let (taken, rows) = std::thread::scope(|scope| {
        let post = || {
            let reply = std::iter::repeat_with(|| server.send("POST", "/v1/records", &[], &body));
            let mut taken = 0;
            for reply in reply.take_while(|reply| reply.status == 200 || reply.json(429)["error"].is_string())
            {
                taken += usize::from(reply.status == 200);
                if refused.fetch_or(reply.status == 429 && reply.headers["retry-after"] == "1", Relaxed) {
                    break;
                }
            }
            taken
        };
        let posters = Vec::from_iter((0..24).map(|_| scope.spawn(post)));
        let mut sink = std::fs::File::open(folder.path("out")).unwrap();
        wait_until(|| refused.load(Relaxed));
        assert_eq!(server.get("/healthz").status, 200);
        let reader = std::thread::spawn(move || std::io::read_to_string(&mut sink).unwrap().lines().count());
        (posters.into_iter().map(|poster| poster.join().unwrap()).sum::<usize>(), reader)
    });
    assert_eq!(status(&server)["rows"]["accepted"], taken * 8000);
    server.stop().output();
    assert_eq!(rows.join().unwrap(), 1 + taken * 8000);
}

#[test]
fn while_an_output_is_blocked_posts_are_refused_reads_answer_and_health_says_so() {
    let folder = Folder::new();
    assert!(Command::new("mkfifo").arg(folder.path("out")).status().unwrap().success());
    let server = folder.serve("density --key key --value x --window 2 --bandwidth 1 -o out");
    let id = server.add(&json!({"kind": "probability", "key": "a", "low": 1}));
    let body = "key,x\n".to_owned() + &"a,1\n".repeat(5000);
    let mut sink = std::thread::scope(|scope| {
        let sink = scope.spawn(|| std::fs::File::open(folder.path("out")).unwrap());
        server.post(&body);
        sink.join().unwrap()
    });
    // One client, which waits for each reply, must not be left hanging.
    let mut taken = 1;
    while server.send("POST", "/v1/records", &[], &body).status == 200 {
        taken += 1;
    }
    server.send("POST", "/v1/records", &[], "key,x\na,1\n").refuses(429, "again later");
    assert_eq!(server.rows(&id)[0]["probability"], 0.5);
    assert_eq!(server.get("/v1/keys").json(200)["total"], 1);
    server.remove(&id);
    wait_until(|| server.process.said().contains("warning: the output of density: it has been blocked"));
    assert_eq!(
        server.get("/healthz").json(200),
        json!({"status": "degraded", "problems": ["stalled_output"]})
    );
    assert!(server.get("/metrics").text.contains("kernelflow_problems{kind=\"stalled_output\"} 1"));

    let reader = std::thread::spawn(move || std::io::read_to_string(&mut sink).unwrap().lines().count());
    wait_until(|| server.process.said().contains("it works again"));
    assert_eq!(server.get("/healthz").json(200), json!({"status": "ok"}));
    server.post(&body);
    server.stop().output();
    assert_eq!(reader.join().unwrap(), 1 + (taken + 1) * 5000);
}

#[test]
fn a_slow_subscriber_is_dropped_and_a_quick_one_is_not() {
    let folder = Folder::new();
    let server = folder.serve("density --key key --value x --window 3 --bandwidth 1");
    let id = server.add(&json!({"kind": "density", "key": "a", "grid": "0:9:2000"}));
    let (mut slow, mut quick) = (server.follow(&id), server.follow(&id));
    // Each revision is over half a megabyte. They must fill the sockets too.
    for step in 0..80 {
        server.post(&format!("key,x\na,{}\n", f64::from(step) / 10.0));
        if step % 10 == 0 {
            quick.assert_sum_to(&server.answer(&id));
        }
    }
    assert_eq!(
        std::iter::repeat_with(|| slow.step()).take(81).find_map(Result::err).as_deref(),
        Some("too_slow")
    );
    quick.assert_sum_to(&server.answer(&id));
}
