//! Decides whether to trust a server's certificate.
//!
//! The rules are the web's, with one addition that Go and OpenSSL also make: a certificate that the
//! user gave as an authority may be the server's own. That is what `openssl req -x509` makes.

use super::Pem;
use allcall_core::Status;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use std::sync::LazyLock;

/// Read at the first handshake that needs them, once for the process.
static SYSTEM_ROOTS: LazyLock<RootCertStore> = LazyLock::new(|| {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    roots
});

#[derive(Debug)]
pub(super) struct Verifier {
    /// The user's authorities. Without any, the system's are used.
    given: Vec<CertificateDer<'static>>,
    given_roots: RootCertStore,
    insecure: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl Verifier {
    pub(super) fn new(roots: &[Pem], insecure: bool, algorithms: WebPkiSupportedAlgorithms) -> Result<Self, Status> {
        const ROLE: &str = "CA certificate";
        let (mut given, mut given_roots) = (Vec::new(), RootCertStore::empty());
        for pem in roots {
            let certificates = pem.certificates(ROLE)?;
            let (usable, _) = given_roots.add_parsable_certificates(certificates.iter().cloned());
            if usable == 0 {
                return Err(pem.fault(ROLE, "it is not a well-formed X.509 certificate"));
            }
            given.extend(certificates);
        }
        Ok(Self { given, given_roots, insecure, algorithms })
    }

    /// A signature by a key that nobody vouches for proves nothing. Not reading it lets `insecure`
    /// also accept the old certificates that webpki cannot parse.
    fn unless_insecure(
        &self,
        verify: impl FnOnce() -> Result<HandshakeSignatureValid, Error>,
    ) -> Result<HandshakeSignatureValid, Error> {
        if self.insecure { Ok(HandshakeSignatureValid::assertion()) } else { verify() }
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
        if self.insecure {
            return Ok(ServerCertVerified::assertion());
        }
        let parsed = ParsedCertificate::try_from(certificate)?;
        let roots = if self.given.is_empty() { &SYSTEM_ROOTS } else { &self.given_roots };
        let is_given = self.given.contains(certificate);
        match verify_server_cert_signed_by_trust_anchor(&parsed, roots, intermediates, now, self.algorithms.all) {
            // webpki checks the dates before it comes to either of these errors.
            Err(Error::InvalidCertificate(error)) if is_given && is_untrusted(&error) => {}
            chained => chained?,
        }
        match verify_server_name(&parsed, name) {
            Err(Error::InvalidCertificate(CertificateError::NotValidForNameContext { presented, .. }))
                if is_given && presented.is_empty() && has_common_name(certificate, &name.to_str()) => {}
            named => named?,
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.unless_insecure(|| verify_tls12_signature(message, certificate, signed, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.unless_insecure(|| verify_tls13_signature(message, certificate, signed, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// Whether the only complaint is that no authority vouches for the certificate.
pub(in crate::native::dial) fn is_untrusted(error: &CertificateError) -> bool {
    match error {
        CertificateError::UnknownIssuer => true,
        CertificateError::Other(other) => matches!(other.0.downcast_ref(), Some(webpki::Error::CaUsedAsEndEntity)),
        _ => false,
    }
}

/// Whether the subject has `CN=name`, the only name that `openssl req -x509 -subj` writes.
fn has_common_name(certificate: &CertificateDer<'_>, name: &str) -> bool {
    const COMMON_NAME_OID: [u8; 5] = [0x06, 0x03, 0x55, 0x04, 0x03];
    let Ok(certificate) = webpki::EndEntityCert::try_from(certificate) else { return false };
    // In DER, the identifier is followed by the string's tag, its length and its text.
    certificate.subject().windows(COMMON_NAME_OID.len() + 2 + name.len()).any(|window| {
        matches!(window.strip_prefix(&COMMON_NAME_OID), Some([_, length, text @ ..])
            if usize::from(*length) == name.len() && text.eq_ignore_ascii_case(name.as_bytes()))
    })
}
