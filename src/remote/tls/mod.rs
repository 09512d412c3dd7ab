//! Whom a client trusts, and how it proves who it is.

mod https;
mod verifier;

use std::sync::Arc;

use rustls::client::WantsClientCert;
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, ConfigBuilder, Error, InconsistentKeys, OtherError};

use super::Environment;
pub(crate) use https::http_agent;
use verifier::{Advice, Verifier, public_key};

/// Begins the settings of a client that trusts the PEM file that `CA` names, or else the system's authorities.
fn trusting(environment: &Environment) -> Result<ConfigBuilder<ClientConfig, WantsClientCert>, String> {
    let provider = Arc::new(aws_lc_rs::default_provider());
    let verifier =
        Verifier::new(read_certificates(environment, "CA")?, environment.full_name("CA"), &provider)?;
    Ok(ClientConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .expect("the provider has the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier)))
}

/// A client's settings, with a certificate of its own if `CERT` and `KEY` name PEM files.
pub(super) fn client(environment: &Environment) -> Result<Arc<ClientConfig>, String> {
    let builder = trusting(environment)?;
    let key = read_pem(environment, "KEY", |path| PrivateKeyDer::from_pem_file(path))?;
    let chain = read_certificates(environment, "CERT")?;
    let variables = format!("{} and {}", environment.full_name("CERT"), environment.full_name("KEY"));
    let config = match (chain, key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(chain), Some(key)) => {
            let identity = certified_key(chain, key, builder.crypto_provider())
                .map_err(|error| format!("{variables}: {error}"))?;
            builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity)))
        }
        _ => return Err(format!("set both {variables}, or neither")),
    };
    Ok(Arc::new(config))
}

/// Pairs a client's certificates with its key. rustls's own way refuses X.509 v1, which is for the server to judge.
fn certified_key(
    chain: Vec<CertificateDer<'static>>,
    key: PrivateKeyDer<'static>,
    provider: &CryptoProvider,
) -> Result<CertifiedKey, Error> {
    let pair = CertifiedKey::new(chain, provider.key_provider.load_private_key(key)?);
    let certified = public_key(pair.end_entity_cert()?)?;
    if pair.key.public_key().is_some_and(|own| own != certified) {
        return Err(InconsistentKeys::KeyMismatch.into());
    }
    Ok(pair)
}

/// An error's text for the user, with what to do about a certificate that is not trusted.
pub(super) fn describe(error: &Error) -> String {
    if let Error::InvalidCertificate(CertificateError::Other(OtherError(cause))) = error
        && cause.is::<Advice>()
    {
        return format!("TLS: invalid peer certificate: {cause}");
    }
    format!("TLS: {error}")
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
