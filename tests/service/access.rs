//! Who may use the service.

use super::JOB;
use crate::support::{Folder, Server};

const RECORDS: &str = "time,key,x\n1,a,1\n";

#[test]
fn off_loopback_it_needs_a_token_and_an_address_must_be_free() {
    let folder = Folder::new();
    // An address that is kept for documentation. It is refused before anything is bound.
    folder
        .run(&format!("{JOB} --serve 192.0.2.1:8080"))
        .fails_with("needs a bearer token in KERNELFLOW_TOKEN");
    folder.run(&format!("{JOB} --serve 127.0.0.1")).fails_with("give HOST:PORT");
    let server = folder.serve(JOB);
    folder.run(&format!("{JOB} --serve {}", server.address)).fails_with("in use");
}

#[test]
fn a_token_guards_all_data() {
    let folder = Folder::new();
    let mut command = folder.command(&format!("{JOB} --serve 0 --state state"));
    command.env("KERNELFLOW_TOKEN", "sesame");
    let server = Server::start(command).ready();
    for wrong in ["", "Bearer", "Bearer sesam", "Basic sesame"] {
        let headers = [("authorization", wrong)];
        let reply = server.send("POST", "/v1/records", &headers, RECORDS);
        assert_eq!((reply.status, reply.headers["www-authenticate"].as_bytes()), (401, &b"Bearer"[..]));
        for path in [
            "/v1/keys",
            "/v1/keys/a",
            "/v1/queries",
            "/v1/queries/1/changes",
            "/v1/portrait",
            "/v1/status",
            "/metrics",
        ] {
            assert_eq!(server.send("GET", path, &headers, "").status, 401, "{path}");
        }
    }
    // Behind a proxy it has any name.
    let headers = [("authorization", "bearer sesame"), ("host", "plant.example")];
    assert_eq!(server.send("POST", "/v1/records", &headers, RECORDS).json(200)["accepted"], 1);
    let outcome = server.stop();
    assert_eq!(outcome.column("key"), ["a"]);
    assert!(!outcome.stderr.contains("sesame"));
}

#[test]
fn another_sites_page_can_neither_read_nor_post() {
    let folder = Folder::new();
    let server = folder.serve(JOB);
    for header in [
        ("origin", "https://other.example"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
        ("host", "rebound.example"),
        ("host", "localhost.other.example"),
    ] {
        assert_eq!(server.send("POST", "/v1/records", &[header], RECORDS).status, 403, "{header:?}");
        let reply = server.send("GET", "/v1/keys", &[header], "");
        assert_eq!(
            (reply.status, reply.headers.get("access-control-allow-origin")),
            (403, None),
            "{header:?}"
        );
    }
    let own = [("origin", &*format!("http://{}", server.address)), ("sec-fetch-site", "same-origin")];
    server.send("POST", "/v1/records", &own, RECORDS).json(200);
    assert_eq!(server.stop().column("key"), ["a"]);
}
