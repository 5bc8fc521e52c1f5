//! TLS with rustls and aws-lc.

mod asn1;
mod certificate;
mod key_exchange;
mod pem;
mod pkcs12;
pub(super) mod refusal;
mod verifier;

pub use pem::Pem;

use super::DialOptions;
use super::socket::{Duplex, Plain};
use allcall_core::{Hint, Status};
use certificate::Certificate;
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, ClientConnection, KeyLogFile, ProtocolVersion};
use std::{io, sync::Arc};
use tokio_rustls::{TlsConnector, client::TlsStream};
use verifier::Verifier;

/// The version of HTTP that a TLS handshake offers. A server that chooses none is not refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Alpn {
    /// Only HTTP/2.
    Http2,
    /// Only HTTP/1.1.
    Http1,
}

#[derive(Debug)]
pub(super) struct Connector {
    http2: Arc<ClientConfig>,
    http1: Arc<ClientConfig>,
}

impl Connector {
    pub(super) fn new(options: &DialOptions) -> Result<Self, Status> {
        let provider = rustls::crypto::aws_lc_rs::default_provider();
        let provider = Arc::new(CryptoProvider { kx_groups: key_exchange::groups(), ..provider });
        let (passphrase, algorithms) = (options.passphrase.as_deref(), provider.signature_verification_algorithms);
        let verifier = Verifier::new(&options.roots, passphrase, options.insecure, algorithms)?;
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .expect("aws-lc has cipher suites for the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &options.identity {
            Some(files) => builder.with_client_cert_resolver(Arc::new(identity(files, passphrase, &provider)?)),
            None => builder.with_no_client_auth(),
        };
        if options.key_log {
            config.key_log = Arc::new(KeyLogFile::new());
        }
        let offering = |protocol: &str| {
            let mut config = config.clone();
            config.alpn_protocols = vec![protocol.into()];
            Arc::new(config)
        };
        Ok(Self { http2: offering("h2"), http1: offering("http/1.1") })
    }

    /// Makes the handshake with the server that has `name`.
    pub(super) async fn connect(&self, name: &str, alpn: Alpn, plain: Plain) -> io::Result<TlsStream<Box<dyn Duplex>>> {
        let name = server_name(name).map_err(io::Error::other)?;
        let config = if alpn == Alpn::Http2 { &self.http2 } else { &self.http1 };
        TlsConnector::from(config.clone()).connect(name, plain.0).await
    }
}

pub(super) fn server_name(name: &str) -> Result<ServerName<'static>, Status> {
    ServerName::try_from(name.to_owned()).map_err(|_| {
        let message = format!("`{name}` cannot be a TLS server name, which is a host or an IP, without a port");
        Status::invalid_argument(message).with_hint(Hint::CheckServerName)
    })
}

/// What a handshake agreed on, for the log.
pub(super) fn describe(connection: &ClientConnection) -> String {
    let version = if connection.protocol_version() == Some(ProtocolVersion::TLSv1_3) { "1.3" } else { "1.2" };
    let cipher = connection.negotiated_cipher_suite().and_then(|suite| suite.suite().as_str()).unwrap_or("a cipher");
    let alpn = String::from_utf8_lossy(connection.alpn_protocol().unwrap_or(b"none"));
    let mut text = format!("TLS {version} with {cipher}, ALPN {alpn}");
    if let Some(certificate) = connection.peer_certificates().and_then(|chain| Certificate::read(chain.first()?)) {
        let (subject, hosts, issuer) = (certificate.subject(), certificate.listed_hosts(), certificate.issuer());
        text += &format!("; the certificate `{subject}` is for {hosts}, from `{issuer}`");
        if let Some(expiry) = certificate.expiry() {
            text += &format!(", until {expiry}");
        }
    }
    text
}

fn identity(
    (chain, key): &(Pem, Pem),
    passphrase: Option<&[u8]>,
    provider: &CryptoProvider,
) -> Result<SingleCertAndKey, Status> {
    let mut certificates = chain.load("client certificate", passphrase)?.certificates()?;
    let key = key.load("client key", passphrase)?;
    let signer = provider.key_provider.load_private_key(key.private_key()?);
    let signer =
        signer.map_err(|_| key.fault("it must be RSA of 2048 to 8192 bits, P-256, P-384, P-521 or Ed25519"))?;
    if let Some(public_key) = signer.public_key() {
        let has_key = |der: &[u8]| Certificate::read(der).is_some_and(|read| read.public_key() == &*public_key);
        // The client's own certificate is sent first, wherever its file has it.
        match certificates.iter().position(|der| has_key(der)) {
            Some(own) => certificates[..=own].rotate_right(1),
            None => return Err(key.fault("it does not belong to the client certificate")),
        }
    }
    Ok(CertifiedKey::new(certificates, signer).into())
}
