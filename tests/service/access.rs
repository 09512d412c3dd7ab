//! Who may use the service.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use super::JOB;
use crate::support::{Folder, Running, Server, program, wait_until};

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

#[test]
fn a_viewers_token_reads_and_changes_nothing() {
    let folder = Folder::new();
    let command = |token: &str| {
        let mut command = folder.command(&format!("{JOB} --serve 0"));
        command.env("KERNELFLOW_TOKEN", token).env("KERNELFLOW_READ_TOKEN", "viewer");
        command
    };
    for token in ["", "viewer"] {
        Running::start(command(token)).exit().fails_with("KERNELFLOW_READ_TOKEN needs another token");
    }
    let server = Server::start(command("owner")).ready();
    let viewer = [("authorization", "Bearer viewer")];
    server.send("POST", "/v1/records", &[("authorization", "Bearer owner")], RECORDS).json(200);
    for path in ["/v1/records", "/write", "/api/v1/write", "/v1/queries", "/v1/silences", "/v1/resets"] {
        server.send("POST", path, &viewer, RECORDS).refuses(403, "may only read");
    }
    server.send("DELETE", "/v1/queries/1", &viewer, "").refuses(403, "may only read");
    assert_eq!(server.send("GET", "/v1/keys/a", &viewer, "").json(200)["key"], "a");
    assert_eq!(server.send("GET", "/metrics", &viewer, "").status, 200);
}

#[test]
fn it_serves_https_and_takes_up_a_renewed_certificate() {
    let (Some(openssl), Some(curl)) = (program("openssl"), program("curl")) else { return };
    let folder = Folder::new();
    let certify = |name: &str| {
        let arguments = format!(
            "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256 -subj /CN={name} \
             -addext subjectAltName=IP:127.0.0.1 -keyout {name}.key -out {name}.pem"
        );
        let made = Command::new(&openssl).args(arguments.split(' ')).current_dir(folder.path("")).output();
        assert!(made.unwrap().status.success());
    };
    let install = |name: &str, ending: &str| {
        fs::write(folder.path(&format!("own.{ending}")), folder.read(&format!("{name}.{ending}"))).unwrap();
    };
    certify("old");
    certify("new");
    let refused =
        |files: &str, why: &str| _ = folder.run(&format!("{JOB} --serve 0 {files}")).fails_with(why);
    refused("--tls-cert old.pem --tls-key new.key", "not the key of the first certificate");
    refused("--tls-cert old.key --tls-key old.key", "a PEM file with a certificate");
    refused("--tls-cert old.pem", "--tls-key");

    install("old", "pem");
    install("old", "key");
    let job = folder.start(&format!("{JOB} --serve 0 --tls-cert own.pem --tls-key own.key"));
    let address = || Some(job.said().split_once("serving on https://")?.1.split_once('/')?.0.to_owned());
    wait_until(|| address().is_some());
    let address = address().unwrap();
    let _silent = TcpStream::connect(&address).unwrap();
    let post = |scheme: &str, trusted: &str| {
        let mut command = Command::new(&curl);
        command.args(["--silent", "--fail", "--noproxy", "*", "--cacert", trusted, "--data-binary", RECORDS]);
        command.args(["--header", &format!("origin: {scheme}://{address}")]).current_dir(folder.path(""));
        command.arg(format!("{scheme}://{address}/v1/records")).output().unwrap().status.success()
    };
    assert!(post("https", "old.pem") && !post("https", "new.pem") && !post("http", "old.pem"));
    install("new", "pem");
    assert!(post("https", "old.pem"));
    wait_until(|| job.said().contains("the earlier certificate still serves"));
    install("new", "key");
    assert!(post("https", "new.pem") && !post("https", "old.pem"));
}
