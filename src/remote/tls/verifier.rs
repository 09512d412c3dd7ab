//! Decides whether a server's certificate is trusted: through an authority, or because it is pinned.
//!
//! rustls follows the rules of the web, and so refuses much that `openssl` makes by default and that
//! Mosquitto's own clients take: X.509 v1, a self-signed certificate that is marked as an authority, and one
//! that names its host only in its subject. Such a certificate is *pinned* by putting it, byte for byte,
//! in the user's own file of authorities. The server must still prove that it holds the key.

use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, ServerName, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};
use x509_cert::ext::pkix::SubjectAltName;

#[derive(Debug)]
pub(super) struct Verifier {
    authorities: Arc<WebPkiServerVerifier>,
    pinned: Vec<CertificateDer<'static>>,
    algorithms: WebPkiSupportedAlgorithms,
    /// The environment variable that names the file of authorities.
    variable: String,
}

/// Why a certificate is not trusted, and what the user can do about that.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(super) struct Advice(String);

impl Verifier {
    /// Trusts the certificates that the user `named` in `variable`, or else the system's authorities.
    pub(super) fn new(
        named: Option<Vec<CertificateDer<'static>>>,
        variable: String,
        provider: &Arc<CryptoProvider>,
    ) -> Result<Self, String> {
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(
            named.clone().unwrap_or_else(|| rustls_native_certs::load_native_certs().certs),
        );
        let authorities = WebPkiServerVerifier::builder_with_provider(roots.into(), Arc::clone(provider))
            .build()
            .map_err(|_| format!("no certificate is trusted; name a PEM file in {variable}"))?;
        let algorithms = provider.signature_verification_algorithms;
        Ok(Self { authorities, pinned: named.unwrap_or_default(), algorithms, variable })
    }

    /// Adds advice to an error that pinning would mend.
    fn advise(&self, error: Error) -> Error {
        let Error::InvalidCertificate(problem) = &error else { return error };
        let variable = &self.variable;
        let pin = format!("add the server's own certificate to the PEM file that {variable} names");
        let advice = match problem {
            CertificateError::UnknownIssuer | CertificateError::BadSignature => format!(
                "no trusted authority has signed it; put its authority's certificate, or the server's own, \
                 in a PEM file, and name that in {variable}"
            ),
            CertificateError::NotValidForNameContext { presented, .. } if presented.is_empty() => {
                format!("it names no host in a subjectAltName; have it made anew with one, or {pin}")
            }
            CertificateError::Other(OtherError(cause)) => match cause.downcast_ref::<webpki::Error>() {
                Some(webpki::Error::UnsupportedCertVersion) => {
                    format!("it is X.509 v1; have it made anew with a subjectAltName, or {pin}")
                }
                Some(webpki::Error::CaUsedAsEndEntity) => {
                    format!("it is self-signed, or marked as an authority; to trust it, {pin}")
                }
                _ => format!("{cause}; to trust it all the same, {pin}"),
            },
            _ => return error,
        };
        CertificateError::Other(OtherError(Arc::new(Advice(advice)))).into()
    }
}

fn parse(certificate: &CertificateDer<'_>) -> Result<Certificate, Error> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding.into())
}

/// The key in a certificate of any version.
pub(super) fn public_key(
    certificate: &CertificateDer<'_>,
) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    if let Ok(parsed) = ParsedCertificate::try_from(certificate) {
        return Ok(parsed.subject_public_key_info());
    }
    let key = parse(certificate)?.tbs_certificate().subject_public_key_info().to_der();
    Ok(key.map_err(|_| CertificateError::BadEncoding)?.into())
}

/// A pinned certificate needs no authority, but is still held to its dates and to any hosts that it lists.
fn check_pinned(
    certificate: &CertificateDer<'_>,
    host: &ServerName<'_>,
    time: UnixTime,
) -> Result<(), Error> {
    let parsed = parse(certificate)?;
    let contents = parsed.tbs_certificate();
    let not_before = UnixTime::since_unix_epoch(contents.validity().not_before.to_unix_duration());
    let not_after = UnixTime::since_unix_epoch(contents.validity().not_after.to_unix_duration());
    if time < not_before {
        return Err(CertificateError::NotValidYetContext { time, not_before }.into());
    }
    if time > not_after {
        return Err(CertificateError::ExpiredContext { time, not_after }.into());
    }
    if contents.filter_extensions::<SubjectAltName>().next().is_some() {
        verify_server_name(&ParsedCertificate::try_from(certificate)?, host)?;
    }
    Ok(())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.authorities.verify_server_cert(certificate, intermediates, host, ocsp_response, now) {
            Ok(verified) => Ok(verified),
            Err(_) if self.pinned.iter().any(|pinned| pinned == certificate) => {
                check_pinned(certificate, host, now)?;
                Ok(ServerCertVerified::assertion())
            }
            Err(error) => Err(self.advise(error)),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        if ParsedCertificate::try_from(certificate).is_ok() {
            return self.authorities.verify_tls12_signature(message, certificate, signed);
        }
        // rustls checks a signature against a bare key only for TLS 1.3. In 1.2 a scheme leaves the curve
        // open, so it stands for several algorithms, of which one fits the key.
        let key = public_key(certificate)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        for (_, algorithms) in self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme) {
            for &algorithm in *algorithms {
                if key.verify_signature(algorithm, message, signed.signature()).is_ok() {
                    return Ok(HandshakeSignatureValid::assertion());
                }
            }
        }
        Err(CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
