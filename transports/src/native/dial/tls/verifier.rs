//! Decides whether to trust a server's certificate.
//!
//! webpki checks the chain, the dates, the purpose and the name. It is shown the server's certificate in a
//! [normal form](Certificate::normalised), so that it takes what Go and gRPC's C core take. As with them, a certificate
//! that is given as an authority may be the server's own.

use super::certificate::Certificate;
use super::{Pem, refusal};
use allcall_core::Status;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, ServerName, SignatureVerificationAlgorithm, UnixTime,
};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, OtherError, RootCertStore, SignatureScheme};
use std::sync::{Arc, LazyLock};

/// Read at the first handshake that needs them, once for the process.
static SYSTEM_ROOTS: LazyLock<Roots> = LazyLock::new(|| {
    let mut roots = Roots::new();
    roots.add(rustls_native_certs::load_native_certs().certs);
    if let Some(path) = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty()) {
        let file = Pem::File(path.into());
        match file.load("SSL_CERT_FILE", None).and_then(|file| file.certificates()) {
            Ok(mut named) => {
                named.retain(|certificate| !roots.certificates.contains(certificate));
                roots.add(named);
            }
            Err(fault) => roots.unreadable = Some(fault),
        }
    }
    roots
});

/// The trusted authorities.
#[derive(Debug)]
pub(super) struct Roots {
    pub(super) certificates: Vec<CertificateDer<'static>>,
    store: RootCertStore,
    /// Why some may be missing.
    pub(super) unreadable: Option<Status>,
}

impl Roots {
    fn new() -> Self {
        Self { certificates: Vec::new(), store: RootCertStore::empty(), unreadable: None }
    }

    /// Returns how many can vouch for others.
    fn add(&mut self, certificates: Vec<CertificateDer<'static>>) -> usize {
        let (usable, _) = self.store.add_parsable_certificates(certificates.iter().cloned());
        self.certificates.extend(certificates);
        usable
    }
}

#[derive(Debug)]
pub(super) struct Verifier {
    /// The user's authorities. Without any, the system's are used.
    given: Roots,
    insecure: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(
        roots: &[Pem],
        passphrase: Option<&[u8]>,
        insecure: bool,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Result<Self, Status> {
        let mut given = Roots::new();
        for pem in roots {
            let file = pem.load("CA certificate", passphrase)?;
            if given.add(file.certificates()?) == 0 {
                return Err(file.fault("it is not a well-formed X.509 certificate"));
            }
        }
        Ok(Self { given, insecure, algorithms })
    }

    fn check(
        &self,
        der: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        now: UnixTime,
    ) -> Result<(), Status> {
        let certificate = Certificate::read(der).ok_or_else(refusal::malformed)?;
        refusal::check_key_size(&certificate, "the server's certificate")?;
        let roots = if self.given.certificates.is_empty() { &SYSTEM_ROOTS } else { &self.given };
        let refuse = |error| refusal::of_chain(&error, &certificate, intermediates, roots);

        let (normal, normal_signed) = certificate.normalised().ok_or_else(refusal::malformed)?;
        let normal = normal.into();
        let parsed = ParsedCertificate::try_from(&normal).map_err(refuse)?;
        let over_original =
            |&algorithm| OverOriginal { algorithm, normal: &normal_signed, original: certificate.signed };
        let algorithms: Vec<_> = self.algorithms.all.iter().map(over_original).collect();
        let algorithms: Vec<&dyn SignatureVerificationAlgorithm> = algorithms.iter().map(|one| one as _).collect();
        match verify_server_cert_signed_by_trust_anchor(&parsed, &roots.store, intermediates, now, &algorithms) {
            // webpki checks the dates and the purpose before it looks for who signed.
            Err(Error::InvalidCertificate(error)) if is_about_issuer(&error) && roots.certificates.contains(der) => {}
            chained => chained.map_err(refuse)?,
        }
        if verify_server_name(&parsed, name).is_ok() || has_short_wildcard_for(&certificate, name) {
            return Ok(());
        }
        Err(refusal::of_name(&certificate, name))
    }

    /// Checks that the server has its certificate's key. That proves nothing if nobody vouches for the certificate, so
    /// `insecure` does not read it, and accepts even those that cannot be parsed.
    fn check_handshake(
        &self,
        der: &CertificateDer<'_>,
        verify: impl FnOnce(&CertificateDer<'_>) -> Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.insecure {
            return Ok(HandshakeSignatureValid::assertion());
        }
        let normal = Certificate::read(der).and_then(|certificate| certificate.normalised());
        let (normal, _) = normal.ok_or_else(|| refused(refusal::malformed()))?;
        verify(&normal.into()).map_err(|_| refused(refusal::of_handshake_signature()))
    }
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp_response: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if !self.insecure {
            self.check(certificate, intermediates, name, now).map_err(refused)?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_handshake(certificate, |normal| verify_tls12_signature(message, normal, signed, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.check_handshake(certificate, |normal| verify_tls13_signature(message, normal, signed, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Carries a worded refusal through rustls.
fn refused(status: Status) -> Error {
    CertificateError::Other(OtherError(Arc::new(status))).into()
}

fn is_about_issuer(error: &CertificateError) -> bool {
    matches!(
        error,
        CertificateError::UnknownIssuer
            | CertificateError::BadSignature
            | CertificateError::UnsupportedSignatureAlgorithmContext { .. }
            | CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. }
    )
}

/// Go lets `*.internal` stand for `db.internal`, where webpki wants two labels after the star.
fn has_short_wildcard_for(certificate: &Certificate<'_>, name: &ServerName<'_>) -> bool {
    let ServerName::DnsName(name) = name else { return false };
    let Some((_, parent)) = name.as_ref().split_once('.') else { return false };
    certificate.hosts().iter().filter_map(|host| host.strip_prefix("*.")).any(|rest| rest.eq_ignore_ascii_case(parent))
}

/// An algorithm that checks the authority's signature over the certificate as it came, when it is asked about the
/// normal form. That form is never marked as an authority, so it cannot pass for another link of the chain.
#[derive(Debug)]
struct OverOriginal<'a> {
    algorithm: &'a dyn SignatureVerificationAlgorithm,
    normal: &'a [u8],
    original: &'a [u8],
}

impl SignatureVerificationAlgorithm for OverOriginal<'_> {
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let message = if message == self.normal { self.original } else { message };
        self.algorithm.verify_signature(public_key, message, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.algorithm.signature_alg_id()
    }
}
