//! Whom a client trusts, and how it proves who it is.

use std::sync::Arc;

use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::{ClientConfig, RootCertStore};

use super::Environment;

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but AWS-LC takes minutes to build")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The certificates in the PEM file that `CA` names, or else the system's.
pub(crate) fn authorities(environment: &Environment) -> Result<Vec<CertificateDer<'static>>, String> {
    let trusted = match read_certificates(environment, "CA")? {
        Some(certificates) => certificates,
        None => rustls_native_certs::load_native_certs().certs,
    };
    if trusted.is_empty() {
        return Err(format!("no certificate is trusted; name a PEM file in {}", environment.full_name("CA")));
    }
    Ok(trusted)
}

/// A client's settings, with a certificate of its own if `CERT` and `KEY` name PEM files.
pub(super) fn client(environment: &Environment) -> Result<Arc<ClientConfig>, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities(environment)?);
    let builder = ClientConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .expect("the provider has the default versions")
        .with_root_certificates(roots);
    let key = read_pem(environment, "KEY", |path| PrivateKeyDer::from_pem_file(path))?;
    let chain = read_certificates(environment, "CERT")?;
    let variables = format!("{} and {}", environment.full_name("CERT"), environment.full_name("KEY"));
    let config = match (chain, key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(chain), Some(key)) => {
            builder.with_client_auth_cert(chain, key).map_err(|error| format!("{variables}: {error}"))?
        }
        _ => return Err(format!("set both {variables}, or neither")),
    };
    Ok(Arc::new(config))
}

fn read_certificates(
    environment: &Environment,
    name: &str,
) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
    read_pem(environment, name, |path| CertificateDer::pem_file_iter(path)?.collect())
}

/// Parses the file that a variable names, if it is set. An error repeats neither the file's text nor
/// the variable's, which may be a key put there by mistake.
fn read_pem<T>(
    environment: &Environment,
    name: &str,
    parse: impl FnOnce(&str) -> Result<T, pem::Error>,
) -> Result<Option<T>, String> {
    let Some(path) = environment.get(name)? else { return Ok(None) };
    let cause = match parse(&path) {
        Ok(parsed) => return Ok(Some(parsed)),
        Err(pem::Error::Io(error)) => error.to_string(),
        Err(_) => "it is not PEM".to_owned(),
    };
    Err(format!("the file that {} names: {cause}", environment.full_name(name)))
}
