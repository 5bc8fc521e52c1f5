//! Why a dial failed, and what the user can do about it.

use super::{Dialer, tls};
use allcall_core::transport::Endpoint;
use allcall_core::{Code, Hint, Status};
use rustls::{AlertDescription as Alert, CertificateError};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;

/// The part of a dial that was under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::native) enum Step {
    Resolving,
    Connecting,
    Securing,
    /// Waiting for the server's HTTP/2 settings.
    Greeting,
}

/// A failed dial.
#[derive(Debug)]
pub(in crate::native) struct Fault {
    pub(in crate::native) step: Step,
    /// `None` if time ran out.
    pub(in crate::native) error: Option<io::Error>,
}

impl Fault {
    /// The error for a server whose first bytes are not HTTP/2's settings.
    pub(in crate::native) fn not_http2(start: &[u8]) -> io::Error {
        io::Error::other(match start {
            // The header of a TLS record that holds an alert or a handshake.
            [0x15 | 0x16, 0x03, ..] => cause("the server answered in TLS, so it may expect TLS", Hint::UseTls),
            [b'H', b'T', b'T', b'P', ..] => cause("the server speaks HTTP/1, and gRPC needs HTTP/2", Hint::UseGrpcWeb),
            _ => cause("the server does not speak HTTP/2; check the port", None),
        })
    }

    /// Whether the process or the system has no file descriptor left.
    pub(in crate::native) fn is_out_of_descriptors(&self) -> bool {
        // ENFILE and EMFILE, which have these numbers on every unix and no `ErrorKind`.
        cfg!(unix) && matches!(self.error.as_ref().and_then(io::Error::raw_os_error), Some(23 | 24))
    }
}

impl Dialer {
    pub(in crate::native) fn explain(&self, endpoint: &Endpoint, fault: &Fault) -> Status {
        let server = match (endpoint.unix_path(), endpoint.pinned_ip()) {
            (Some(path), _) => format!("unix:{path}"),
            (None, Some(ip)) => format!("{} at {}", endpoint.host(), SocketAddr::new(ip, endpoint.port())),
            (None, None) if endpoint.host().contains(':') => format!("[{}]:{}", endpoint.host(), endpoint.port()),
            (None, None) => format!("{}:{}", endpoint.host(), endpoint.port()),
        };
        let cause = match &fault.error {
            Some(error) => self.cause(endpoint, fault.step, error),
            None => {
                let awaited = match fault.step {
                    Step::Resolving => "the name to resolve",
                    Step::Connecting => "the server to accept",
                    Step::Securing => "the TLS handshake",
                    Step::Greeting => "the server's HTTP/2 settings",
                };
                let limit = self.connect_timeout();
                cause(format!("timed out after {limit:?} waiting for {awaited}"), Hint::RaiseConnectTimeout)
            }
        };
        cause.within(format_args!("cannot connect to {server}"))
    }

    fn cause(&self, endpoint: &Endpoint, step: Step, error: &io::Error) -> Status {
        if let Some(worded) = error.get_ref().and_then(|inner| inner.downcast_ref::<Status>()) {
            return cause(worded.message(), worded.hint());
        }
        if let Some(error) = error.get_ref().and_then(|inner| inner.downcast_ref()) {
            return self.tls_cause(step, error);
        }
        let hung_up = matches!(
            error.kind(),
            ErrorKind::UnexpectedEof
                | ErrorKind::ConnectionReset
                | ErrorKind::ConnectionAborted
                | ErrorKind::BrokenPipe
        );
        match step {
            Step::Resolving => cause(format!("the name does not resolve: {error}"), None),
            Step::Securing if hung_up => {
                cause("the server hung up during the TLS handshake, so it may not use TLS", Hint::UsePlaintext)
            }
            Step::Greeting if hung_up && self.uses_tls(endpoint) => {
                let guess = match self.options.identity {
                    None => cause("it may require a client certificate", Hint::GiveIdentity),
                    Some(_) => cause("it may not accept the client certificate", Hint::CheckIdentity),
                };
                guess.within("the server hung up after the TLS handshake")
            }
            Step::Greeting if hung_up => {
                cause("the server hung up before HTTP/2 began, so it may expect TLS", Hint::UseTls)
            }
            _ => cause(error.to_string(), None),
        }
    }

    fn tls_cause(&self, step: Step, error: &rustls::Error) -> Status {
        use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};
        let has_identity = self.options.identity.is_some();
        match error {
            InvalidMessage(_) if step == Step::Securing => {
                cause("the server's answer is not TLS, so it may not use TLS", Hint::UsePlaintext)
            }
            InvalidCertificate(error) => certificate_cause(error),
            AlertReceived(Alert::NoApplicationProtocol) => cause("the server does not offer HTTP/2", Hint::UseGrpcWeb),
            AlertReceived(Alert::CertificateRequired | Alert::BadCertificate) if !has_identity => {
                cause("the server requires a client certificate", Hint::GiveIdentity)
            }
            // Under TLS 1.2, OpenSSL says no more than this about a missing certificate.
            AlertReceived(Alert::HandshakeFailure) if !has_identity => {
                cause("the server refused the TLS handshake, and may require a client certificate", Hint::GiveIdentity)
            }
            AlertReceived(
                alert @ (Alert::CertificateRequired
                | Alert::BadCertificate
                | Alert::UnknownCA
                | Alert::CertificateExpired
                | Alert::CertificateRevoked
                | Alert::CertificateUnknown
                | Alert::UnsupportedCertificate
                | Alert::DecryptError),
            ) if has_identity => {
                cause(format!("the server refused the client certificate with {alert:?}"), Hint::CheckIdentity)
            }
            _ => cause(format!("TLS failed: {error}"), None),
        }
    }
}

fn certificate_cause(error: &CertificateError) -> Status {
    match error {
        // An authority of the same name but another key gives a bad signature.
        _ if tls::is_untrusted(error) || *error == CertificateError::BadSignature => {
            cause("the server's certificate is not from a trusted authority", Hint::GiveCaCertificate)
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            cause(format!("the server's {error}"), Hint::GiveServerName)
        }
        _ => cause(format!("the server's certificate is not valid ({error})"), Hint::ReplaceCertificate),
    }
}

/// Why a server was not reached, and what may mend that.
pub(super) fn cause(message: impl Into<String>, hint: impl Into<Option<Hint>>) -> Status {
    Status::new(Code::Unavailable, message).with_hint(hint)
}
