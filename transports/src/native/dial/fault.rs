//! Why a dial failed, and what the user can do about it.

use super::{Dialer, tls};
use allcall_core::transport::Endpoint;
use allcall_core::{Code, Status};
use rustls::{AlertDescription as Alert, CertificateError};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;

const TRY_PLAINTEXT: &str = "it may not use TLS: try --plaintext, or an http:// address";
const TRY_TLS: &str = "it may expect TLS: try --tls, or an https:// address";
const TRY_IDENTITY: &str = "give one with --cert and --key";
const TRY_WEB: &str = "if it is a gRPC-Web proxy, try --protocol grpc-web";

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
        let cause = match start {
            // The header of a TLS record that holds an alert or a handshake.
            [0x15 | 0x16, 0x03, ..] => format!("the server answered in TLS, so {TRY_TLS}"),
            [b'H', b'T', b'T', b'P', ..] => format!("the server speaks HTTP/1, and gRPC needs HTTP/2; {TRY_WEB}"),
            _ => "the server does not speak HTTP/2; check the port".to_owned(),
        };
        io::Error::other(cause)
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
                format!("timed out after {:?} waiting for {awaited} (--connect-timeout)", self.connect_timeout())
            }
        };
        Status::new(Code::Unavailable, format!("cannot connect to {server}: {cause}"))
    }

    fn cause(&self, endpoint: &Endpoint, step: Step, error: &io::Error) -> String {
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
        let identity_hint = match self.options.identity {
            None => format!("it may require a client certificate: {TRY_IDENTITY}"),
            Some(_) => "it may not accept the client certificate (--cert)".to_owned(),
        };
        match step {
            Step::Resolving => format!("the name does not resolve: {error}"),
            Step::Securing if hung_up => format!("the server hung up during the TLS handshake; {TRY_PLAINTEXT}"),
            Step::Greeting if hung_up && self.uses_tls(endpoint) => {
                format!("the server hung up after the TLS handshake; {identity_hint}")
            }
            Step::Greeting if hung_up => format!("the server hung up before HTTP/2 began; {TRY_TLS}"),
            _ => error.to_string(),
        }
    }

    fn tls_cause(&self, step: Step, error: &rustls::Error) -> String {
        use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};
        let has_identity = self.options.identity.is_some();
        match error {
            InvalidMessage(_) if step == Step::Securing => {
                format!("the server's answer is not TLS, so {TRY_PLAINTEXT}")
            }
            InvalidCertificate(error) => format!("{}, or skip the check with --insecure", certificate_cause(error)),
            AlertReceived(Alert::NoApplicationProtocol) => format!("the server does not offer HTTP/2; {TRY_WEB}"),
            AlertReceived(Alert::CertificateRequired | Alert::BadCertificate) if !has_identity => {
                format!("the server requires a client certificate; {TRY_IDENTITY}")
            }
            // Under TLS 1.2, OpenSSL says no more than this about a missing certificate.
            AlertReceived(Alert::HandshakeFailure) if !has_identity => {
                format!("the server refused the TLS handshake; if it requires a client certificate, {TRY_IDENTITY}")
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
            ) if has_identity => format!("the server refused the client certificate given by --cert ({alert:?})"),
            _ => format!("TLS failed: {error}"),
        }
    }
}

fn certificate_cause(error: &CertificateError) -> String {
    match error {
        // An authority of the same name but another key gives a bad signature.
        _ if tls::is_untrusted(error) || *error == CertificateError::BadSignature => {
            "the server's certificate is not from a trusted authority; give the authority's with --cacert".to_owned()
        }
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            format!("the server's {error}; give a name that it has with --servername")
        }
        _ => format!("the server's certificate is not valid ({error}); have it replaced"),
    }
}
