//! TLS 1.3 between two processes, with no certificates.
//!
//! The listener shows a bare public key (RFC 7250) that it has just made, and the caller takes any. That alone would
//! keep out only those who listen. So both sides then prove that they hold the secret over a value that is exported
//! from the session (RFC 9266). Whoever stands between them has two sessions with two values, and can pass no proof on.

use std::io;
use std::net::TcpStream;
use std::sync::Arc;

use aws_lc_rs::signature::Ed25519KeyPair;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime};
use rustls::server::AlwaysResolvesServerRawPublicKeys;
use rustls::sign::CertifiedKey;
use rustls::version::TLS13;
use rustls::{
    ClientConfig, ClientConnection, DigitallySignedStruct, Error, PeerIncompatible, ServerConfig,
    ServerConnection, SignatureScheme,
};

use super::connection::Connection;
use super::handshake::Side;

const BINDING_LABEL: &[u8] = b"EXPORTER-Channel-Binding";
const BINDING_BYTES: usize = 32;

/// Encrypts a socket. The bytes returned are the same at both ends of this session, and of no other.
pub(super) fn encrypt(mut socket: TcpStream, side: Side) -> io::Result<(Connection, Vec<u8>)> {
    let session = match side {
        Side::Listener => listener_session(),
        Side::Caller => caller_session(socket.peer_addr()?.ip().into()),
    };
    let mut session = session.map_err(io::Error::other)?;
    while session.is_handshaking() || session.wants_write() {
        session.complete_io(&mut socket)?;
    }
    let binding = session.export_keying_material(vec![0; BINDING_BYTES], BINDING_LABEL, Some(&[]));
    Ok((Connection::encrypted(socket, session)?, binding.map_err(io::Error::other)?))
}

fn listener_session() -> Result<rustls::Connection, Error> {
    let provider = Arc::new(default_provider());
    let pair = Ed25519KeyPair::generate().and_then(|pair| pair.to_pkcs8v1());
    let pair = pair.map_err(|_| Error::FailedToGetRandomBytes)?;
    let key =
        provider.key_provider.load_private_key(PrivatePkcs8KeyDer::from(pair.as_ref().to_vec()).into())?;
    let public = key.public_key().expect("an Ed25519 key has a public half").to_vec();
    let identity = Arc::new(CertifiedKey::new(vec![public.into()], key));
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&TLS13])?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(identity)));
    config.send_tls13_tickets = 0;
    Ok(ServerConnection::new(Arc::new(config))?.into())
}

fn caller_session(listener: ServerName<'static>) -> Result<rustls::Connection, Error> {
    let provider = Arc::new(default_provider());
    let verifier = AnyPublicKey(provider.signature_verification_algorithms);
    let config = ClientConfig::builder_with_provider(provider)
        .with_protocol_versions(&[&TLS13])?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(verifier))
        .with_no_client_auth();
    Ok(ClientConnection::new(Arc::new(config), listener)?.into())
}

/// Takes any public key whose holder has signed the handshake.
#[derive(Debug)]
struct AnyPublicKey(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyPublicKey {
    fn requires_raw_public_keys(&self) -> bool {
        true
    }

    fn verify_server_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        Err(PeerIncompatible::Tls12NotOffered.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        key: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature_with_raw_key(message, &key.as_ref().into(), signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        vec![SignatureScheme::ED25519]
    }
}
