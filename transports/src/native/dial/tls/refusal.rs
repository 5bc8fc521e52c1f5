//! Says in words why a TLS handshake failed.

use super::certificate::Certificate;
use super::verifier::Roots;
use crate::native::dial::fault::cause;
use allcall_core::{Hint, Status};
use pkcs8::der::DateTime;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{AlertDescription as Alert, CertificateError, Error};
use std::{fmt::Debug, time::Duration};

/// The arc of RSA's signature algorithms, as it is encoded. One more byte names each.
const PKCS1: &[u8] = &[6, 9, 0x2a, 0x86, 0x48, 0x86, 0xf7, 0x0d, 1, 1];
const ECDSA_SHA1: &[u8] = &[6, 7, 0x2a, 0x86, 0x48, 0xce, 0x3d, 4, 1];

/// Why rustls ended a connection. `has_identity` is whether the client has a certificate to show.
pub(in crate::native::dial) fn of_error(error: &Error, has_identity: bool) -> Status {
    match error {
        Error::InvalidCertificate(CertificateError::Other(other)) => {
            other.0.downcast_ref().cloned().unwrap_or_else(malformed)
        }
        Error::AlertReceived(alert) => of_alert(*alert, has_identity),
        Error::PeerIncompatible(reason) => {
            cause(format!("the server lacks what a safe TLS 1.2 or 1.3 needs ({})", in_words(reason)), None)
        }
        Error::PeerMisbehaved(reason) => {
            cause(format!("the server broke the rules of TLS ({})", in_words(reason)), None)
        }
        _ => cause(format!("TLS failed ({})", in_words(error)), None),
    }
}

fn of_alert(alert: Alert, has_identity: bool) -> Status {
    match alert {
        Alert::NoApplicationProtocol => cause("the server does not offer HTTP/2", Hint::UseGrpcWeb),
        Alert::ProtocolVersion => cause("the server speaks neither TLS 1.2 nor TLS 1.3", None),
        Alert::UnrecognisedName => cause("the server has no certificate for this name", Hint::GiveServerName),
        Alert::CertificateRequired | Alert::BadCertificate if !has_identity => {
            cause("the server requires a client certificate", Hint::GiveIdentity)
        }
        // Under TLS 1.2, OpenSSL says no more than this about a missing certificate.
        Alert::HandshakeFailure if !has_identity => cause(
            "the server refused the TLS handshake: its key or ciphers are not among the usual ones, \
             or it requires a client certificate",
            Hint::GiveIdentity,
        ),
        Alert::CertificateRequired
        | Alert::BadCertificate
        | Alert::UnknownCA
        | Alert::CertificateExpired
        | Alert::CertificateRevoked
        | Alert::CertificateUnknown
        | Alert::UnsupportedCertificate
        | Alert::DecryptError
            if has_identity =>
        {
            cause(format!("the server refused the client certificate: {}", in_words(&alert)), Hint::CheckIdentity)
        }
        _ => cause(format!("the server ended the TLS handshake ({})", in_words(&alert)), None),
    }
}

pub(super) fn of_chain(
    error: &Error,
    certificate: &Certificate<'_>,
    intermediates: &[CertificateDer<'_>],
    roots: &Roots,
) -> Status {
    let Error::InvalidCertificate(error) = error else { return malformed() };
    let reason = match error {
        CertificateError::UnknownIssuer => return untrusted(certificate, roots),
        // Either the authority's key cannot be used, or another authority has the same name.
        CertificateError::BadSignature => {
            let others = intermediates.iter().chain(&roots.certificates).filter_map(|der| Certificate::read(der));
            let mut issuers = others.filter(|other| other.subject() == certificate.issuer());
            let weak = issuers.find_map(|issuer| check_key_size(&issuer, "the server's authority").err());
            return weak.unwrap_or_else(|| untrusted(certificate, roots));
        }
        CertificateError::BadEncoding => return malformed(),
        CertificateError::ExpiredContext { not_after, .. } => format!("expired at {}", date(*not_after)),
        CertificateError::NotValidYetContext { not_before, .. } => format!("is not valid until {}", date(*not_before)),
        CertificateError::InvalidPurposeContext { .. } => {
            "is not meant for a server: its extended key usage lacks serverAuth".to_owned()
        }
        CertificateError::UnsupportedSignatureAlgorithmContext { signature_algorithm_id: id, .. } => {
            match id.strip_prefix(PKCS1).and_then(<[u8]>::first) {
                Some(4) => "is signed with MD5, which can be forged",
                Some(5) => "is signed with SHA-1, which can be forged",
                Some(10) => "is signed with RSA-PSS, with a salt that is not as long as its hash",
                _ if id.starts_with(ECDSA_SHA1) => "is signed with SHA-1, which can be forged",
                _ => "is not signed with RSA, ECDSA or Ed25519 over SHA-256, SHA-384 or SHA-512",
            }
            .to_owned()
        }
        CertificateError::UnsupportedSignatureAlgorithmForPublicKeyContext { .. } => {
            "is signed by a key that is not plain RSA, P-256, P-384, P-521 or Ed25519".to_owned()
        }
        CertificateError::Other(other) => match other.0.downcast_ref() {
            Some(webpki::Error::EndEntityUsedAsCa) => "is signed by one that is not marked as an authority".to_owned(),
            Some(webpki::Error::NameConstraintViolation) => {
                "has a name that its authority may not vouch for".to_owned()
            }
            _ => format!("is not valid ({})", in_words(&other.0)),
        },
        _ => format!("is not valid ({})", in_words(error)),
    };
    let whose = if intermediates.is_empty() { "" } else { ", or one in its chain," };
    cause(format!("the server's certificate{whose} {reason}"), Hint::ReplaceCertificate)
}

fn untrusted(certificate: &Certificate<'_>, roots: &Roots) -> Status {
    if let Some(unreadable) = &roots.unreadable {
        return cause(unreadable.message(), None);
    }
    let message =
        format!("the server's certificate is not from a trusted authority, but from `{}`", certificate.issuer());
    cause(message, Hint::GiveCaCertificate)
}

pub(super) fn of_name(certificate: &Certificate<'_>, name: &ServerName<'_>) -> Status {
    let message =
        format!("the server's certificate is not for {}, but for {}", name.to_str(), certificate.listed_hosts());
    cause(message, Hint::GiveServerName)
}

pub(super) fn of_handshake_signature() -> Status {
    cause("the server did not prove that it has its certificate's key", Hint::ReplaceCertificate)
}

pub(super) fn malformed() -> Status {
    cause("the server's certificate is not well-formed X.509", Hint::ReplaceCertificate)
}

pub(super) fn check_key_size(certificate: &Certificate<'_>, whose: &str) -> Result<(), Status> {
    match certificate.rsa_bits() {
        // Some tools make a key that is a bit or two short.
        None | Some(2041..=8192) => Ok(()),
        Some(bits) => Err(cause(
            format!("{whose} has an RSA key of {bits} bits, and must have 2048 to 8192"),
            Hint::ReplaceCertificate,
        )),
    }
}

fn date(time: UnixTime) -> String {
    let date = DateTime::from_unix_duration(Duration::from_secs(time.as_secs()));
    date.map_or_else(|_| "an unknown time".to_owned(), |date| date.to_string())
}

/// The name of an enum's variant as words: `UnknownCA` is "unknown ca".
fn in_words(variant: &impl Debug) -> String {
    let (mut words, mut is_in_word) = (String::new(), false);
    for letter in format!("{variant:?}").chars().take_while(char::is_ascii_alphanumeric) {
        if letter.is_ascii_uppercase() && is_in_word {
            words.push(' ');
        }
        is_in_word = !letter.is_ascii_uppercase();
        words.push(letter.to_ascii_lowercase());
    }
    words
}
