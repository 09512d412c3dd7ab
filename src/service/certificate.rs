//! The service's TLS certificate, which is read again when its files are renewed.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;
use std::{fmt, fs};

use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{ClientHello, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use tokio_rustls::TlsAcceptor;

use crate::SettingError;
use crate::console::Console;
use crate::locking::locked;

pub(super) struct Certificate {
    chain: PathBuf,
    key: PathBuf,
    /// The pair that is in use, after the times at which its files had been modified.
    pair: ([Option<SystemTime>; 2], Arc<CertifiedKey>),
    /// Why the files could not be used when they were last read.
    problem: Option<String>,
}

impl Certificate {
    /// The certificates in the PEM file `chain`, with the private `key` of the first.
    pub(super) fn read(chain: &Path, key: &Path) -> Result<Self, SettingError> {
        let pair = (modified([chain, key]), read_pair(chain, key)?);
        Ok(Self { chain: chain.into(), key: key.into(), pair, problem: None })
    }

    pub(super) fn into_acceptor(self, console: Console) -> TlsAcceptor {
        let config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
            .with_safe_default_protocol_versions()
            .expect("the provider has the default versions")
            .with_no_client_auth()
            .with_cert_resolver(Arc::new(Resolver { certificate: Mutex::new(self), console }));
        Arc::new(config).into()
    }

    /// The two files are not renewed in one step, so the old pair serves until the new one is whole.
    fn renew(&mut self, console: &Console) {
        let times = modified([&self.chain, &self.key]);
        if times == self.pair.0 {
            return;
        }
        match read_pair(&self.chain, &self.key) {
            Ok(pair) => (self.pair, self.problem) = ((times, pair), None),
            Err(error) => {
                if self.problem.replace(error.to_string()) != self.problem {
                    console.warn(format_args!("{error}; the earlier certificate still serves"));
                }
            }
        }
    }
}

struct Resolver {
    certificate: Mutex<Certificate>,
    console: Console,
}

impl fmt::Debug for Resolver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Resolver").finish_non_exhaustive()
    }
}

impl ResolvesServerCert for Resolver {
    fn resolve(&self, _: ClientHello<'_>) -> Option<Arc<CertifiedKey>> {
        let mut certificate = locked(&self.certificate);
        certificate.renew(&self.console);
        Some(Arc::clone(&certificate.pair.1))
    }
}

fn modified(paths: [&Path; 2]) -> [Option<SystemTime>; 2] {
    paths.map(|path| fs::metadata(path).and_then(|file| file.modified()).ok())
}

fn read_pair(chain: &Path, key: &Path) -> Result<Arc<CertifiedKey>, SettingError> {
    // A parser's error could quote the key.
    let refuse = |option, path: &Path, wanted: &str, error| match error {
        pem::Error::Io(error) => SettingError::new(option, path.display(), error),
        _ => SettingError::new(option, path.display(), format!("it must be a PEM file with {wanted}")),
    };
    let read_chain = || {
        let certificates = CertificateDer::pem_file_iter(chain)?.collect::<Result<Vec<_>, _>>()?;
        if certificates.is_empty() { Err(pem::Error::NoItemsFound) } else { Ok(certificates) }
    };
    let certificates = read_chain().map_err(|error| refuse("tls-cert", chain, "a certificate", error))?;
    let private = PrivateKeyDer::from_pem_file(key)
        .map_err(|error| refuse("tls-key", key, "a private key that has no password", error))?;
    match CertifiedKey::from_der(certificates, private, &default_provider()) {
        Ok(pair) => Ok(Arc::new(pair)),
        Err(rustls::Error::InconsistentKeys(_)) => Err(SettingError::new(
            "tls-key",
            key.display(),
            "it is not the key of the first certificate in --tls-cert",
        )),
        Err(error) => Err(SettingError::new("tls-cert", chain.display(), error)),
    }
}
