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
    let found =
        certificates(environment, "CA")?.unwrap_or_else(|| rustls_native_certs::load_native_certs().certs);
    match found.is_empty() {
        true => Err(format!("no certificate is trusted; name a PEM file in {}", environment.full_name("CA"))),
        false => Ok(found),
    }
}

/// With a certificate of its own if `CERT` and `KEY` name PEM files.
pub(super) fn client(environment: &Environment) -> Result<Arc<ClientConfig>, String> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(authorities(environment)?);
    let builder = ClientConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let builder = builder.expect("the provider has the default versions").with_root_certificates(roots);
    let key = read(environment, "KEY", |path| PrivateKeyDer::from_pem_file(path))?;
    let [certificate_name, key_name] = ["CERT", "KEY"].map(|name| environment.full_name(name));
    Ok(Arc::new(match (certificates(environment, "CERT")?, key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(chain), Some(key)) => builder
            .with_client_auth_cert(chain, key)
            .map_err(|error| format!("{certificate_name} and {key_name}: {error}"))?,
        _ => return Err(format!("set both {certificate_name} and {key_name}, or neither")),
    }))
}

fn certificates(
    environment: &Environment,
    name: &str,
) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
    read(environment, name, |path| CertificateDer::pem_file_iter(path)?.collect())
}

/// An error repeats neither the file's text nor the variable's, which may be a key put there by mistake.
fn read<T>(
    environment: &Environment,
    name: &str,
    parse: impl FnOnce(&str) -> Result<T, pem::Error>,
) -> Result<Option<T>, String> {
    environment.get(name)?.as_deref().map(parse).transpose().map_err(|error| {
        let cause =
            if let pem::Error::Io(error) = error { error.to_string() } else { "it is not PEM".into() };
        format!("the file that {} names: {cause}", environment.full_name(name))
    })
}
