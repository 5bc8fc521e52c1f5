//! TLS with rustls.

mod p521;
mod pem;
mod verifier;

pub use pem::Pem;
pub(super) use verifier::is_untrusted;

use super::DialOptions;
use super::socket::{Duplex, Plain};
use allcall_core::{Hint, Status};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::ServerName;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, InconsistentKeys};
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
    server_name: Option<ServerName<'static>>,
}

impl Connector {
    pub(super) fn new(options: &DialOptions) -> Result<Self, Status> {
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in a fraction of aws-lc's time")]
        let provider = Arc::new(p521::added_to(rustls::crypto::ring::default_provider()));
        let verifier = Verifier::new(&options.roots, options.insecure, provider.signature_verification_algorithms)?;
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_safe_default_protocol_versions()
            .expect("ring has cipher suites for the default versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let config = match &options.identity {
            Some((chain, key)) => builder.with_client_cert_resolver(Arc::new(identity(chain, key, &provider)?)),
            None => builder.with_no_client_auth(),
        };
        let offering = |protocol: &str| {
            let mut config = config.clone();
            config.alpn_protocols = vec![protocol.into()];
            Arc::new(config)
        };
        let server_name = options.server_name.as_deref().map(server_name).transpose()?;
        Ok(Self { http2: offering("h2"), http1: offering("http/1.1"), server_name })
    }

    pub(super) async fn connect(&self, host: &str, alpn: Alpn, plain: Plain) -> io::Result<TlsStream<Box<dyn Duplex>>> {
        let name = self.server_name.clone().map_or_else(|| server_name(host), Ok).map_err(io::Error::other)?;
        let config = if alpn == Alpn::Http2 { &self.http2 } else { &self.http1 };
        TlsConnector::from(config.clone()).connect(name, plain.0).await
    }
}

fn server_name(name: &str) -> Result<ServerName<'static>, Status> {
    ServerName::try_from(name.trim_ascii().to_owned()).map_err(|_| {
        let message = format!("`{name}` cannot be a TLS server name, which is a host or an IP, without a port");
        Status::invalid_argument(message).with_hint(Hint::CheckServerName)
    })
}

fn identity(chain: &Pem, key: &Pem, provider: &CryptoProvider) -> Result<SingleCertAndKey, Status> {
    let certificates = chain.certificates("client certificate")?;
    let signer = provider.key_provider.load_private_key(key.private_key()?);
    let signer =
        signer.map_err(|_| key.fault("client key", "it must be RSA of 2048 bits or more, P-256, P-384 or Ed25519"))?;
    let identity = CertifiedKey::new(certificates, signer);
    // Other errors only mean that rustls cannot read the certificate, which is the server's to judge.
    if identity.keys_match() == Err(InconsistentKeys::KeyMismatch.into()) {
        return Err(key.fault("client key", "it does not belong to the client certificate"));
    }
    Ok(identity.into())
}
