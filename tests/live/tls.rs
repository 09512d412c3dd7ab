//! Certificates as people make them with `openssl`, at a broker and at a webhook.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::Arc;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ServerConfig, ServerConnection, StreamOwned, SupportedProtocolVersion};

use super::mosquitto::Mosquitto;
use super::readings;
use crate::support::{Folder, Outcome, Running, program};

/// Makes `NAME.pem` and `NAME.key` for each kind of certificate. Newer OpenSSL makes v1 only when it is told to.
const SCRIPT: &str = r"
    key='-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256'
    new() { name=$1; shift; openssl req $key -subj /CN=$name -keyout $name.key -out $name.pem $*; }
    signed='-CA ca.pem -CAkey ca.key'
    new ca -x509
    new self-signed -x509
    new elsewhere -x509 -addext subjectAltName=DNS:elsewhere.invalid
    new nameless -x509 $signed -addext basicConstraints=CA:false
    new proper -x509 $signed -addext basicConstraints=CA:false -addext subjectAltName=IP:127.0.0.1
    new expired -new
    openssl x509 -req -in expired.pem -key expired.key -days -1 -out expired.pem
    for name in v1 client; do
        if openssl req -help 2>&1 | grep -q x509v1; then
            new $name -x509v1 -config /dev/null $signed
        else
            new $name -new
            openssl x509 -req -in $name.pem $signed -out $name.pem
        fi
    done";

fn make_certificates(folder: &Folder) {
    let made = Command::new("sh").args(["-ec", SCRIPT]).current_dir(folder.path("")).output().unwrap();
    assert!(made.status.success(), "{made:?}");
}

/// A folder with the certificates, or `None` if the test is to be skipped.
fn certificates() -> Option<Folder> {
    program("openssl")?;
    let folder = Folder::new().with("in.csv", "v\n1\n2\n");
    make_certificates(&folder);
    Some(folder)
}

/// Starts a webhook that takes everything, shows the `certificate` and signs with the `key`. Returns its URL.
fn webhook(
    folder: &Folder,
    certificate: &str,
    key: &str,
    version: &'static SupportedProtocolVersion,
) -> String {
    let builder = ServerConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
    let builder = builder.with_protocol_versions(&[version]).unwrap().with_no_client_auth();
    let chain = vec![CertificateDer::from_pem_file(folder.path(&format!("{certificate}.pem"))).unwrap()];
    let key = PrivateKeyDer::from_pem_file(folder.path(&format!("{key}.key"))).unwrap();
    let key = builder.crypto_provider().key_provider.load_private_key(key).unwrap();
    let config =
        Arc::new(builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)))));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("https://{}/hook", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let session = ServerConnection::new(Arc::clone(&config)).unwrap();
            _ = answer_requests(StreamOwned::new(session, socket));
        }
    });
    url
}

fn answer_requests(stream: impl Read + Write) -> std::io::Result<()> {
    let mut stream = BufReader::new(stream);
    let mut length = 0;
    let mut line = String::new();
    while stream.read_line(&mut line)? > 0 {
        if let Some(value) = line.to_lowercase().strip_prefix("content-length:") {
            length = value.trim().parse().unwrap();
        } else if line == "\r\n" {
            stream.read_exact(&mut vec![0; length])?;
            stream.get_mut().write_all(b"HTTP/1.1 204 No Content\r\n\r\n")?;
        }
        line.clear();
    }
    Ok(())
}

fn post(folder: &Folder, url: &str, trusted: &str) -> Outcome {
    let mut command = folder.command(&format!("density in.csv -o {url}"));
    command.env("KERNELFLOW_WEBHOOK_CA", format!("{trusted}.pem")).env("NO_PROXY", "127.0.0.1");
    Running::start(command).exit()
}

#[test]
fn a_certificate_that_the_web_would_refuse_is_explained_and_works_once_it_is_pinned() {
    let Some(folder) = certificates() else { return };
    for version in [&TLS12, &TLS13] {
        post(&folder, &webhook(&folder, "proper", "proper", version), "ca").output();
        for (name, problem) in
            [("v1", "X.509 v1"), ("self-signed", "self-signed"), ("nameless", "names no host")]
        {
            let url = webhook(&folder, name, name, version);
            post(&folder, &url, "ca")
                .fails_with(problem)
                .says("own certificate to the PEM file that KERNELFLOW_WEBHOOK_CA");
            post(&folder, &url, name).output();
        }
    }
}

#[test]
fn a_pin_excuses_no_wrong_key_date_or_host() {
    let Some(folder) = certificates() else { return };
    for version in [&TLS12, &TLS13] {
        for (certificate, key, pinned, problem) in [
            ("v1", "client", "v1", "BadSignature"),
            ("self-signed", "client", "self-signed", "BadSignature"),
            ("client", "client", "v1", "X.509 v1"),
            ("proper", "proper", "self-signed", "no trusted authority"),
            ("expired", "expired", "expired", "certificate expired"),
            ("elsewhere", "elsewhere", "elsewhere", "not valid for name"),
        ] {
            post(&folder, &webhook(&folder, certificate, key, version), pinned).fails_with(problem);
        }
    }
}

#[test]
fn a_broker_and_its_client_may_both_have_v1_certificates() {
    let settings =
        "allow_anonymous true\ncafile ca.pem\ncertfile v1.pem\nkeyfile v1.key\nrequire_certificate true";
    let Some(broker) = program("openssl").and_then(|_| Mosquitto::with(settings, make_certificates)) else {
        return;
    };
    let folder = Folder::new();
    let start = |trusted: &str, key: &str| {
        let mut command = folder.command(&format!("density mqtts://{}/t -o out.csv", broker.host));
        for (name, file) in [("CA", trusted), ("CERT", "client.pem"), ("KEY", key)] {
            command.env(format!("KERNELFLOW_MQTT_{name}"), broker.folder.path(file));
        }
        Running::start(command)
    };
    start("ca.pem", "client.key").exit().fails_with("X.509 v1").says("KERNELFLOW_MQTT_CA");
    start("v1.pem", "v1.key").exit().fails_with("KERNELFLOW_MQTT_CERT and KERNELFLOW_MQTT_KEY");
    let mut job = start("v1.pem", "client.key");
    job.await_text("subscribed", 1);
    broker.publish_with(
        "-l -t t --cafile ca.pem --insecure --cert client.pem --key client.key",
        &readings(0..3),
    );
    job.await_rows(&folder, 3);
}
