//! Why a dial failed, and what the user can do about it.

use super::proxy::Proxy;
use super::tls::refusal;
use super::{Dialer, server_text};
use allcall_core::transport::Endpoint;
use allcall_core::{Code, Hint, Status};
use std::io::{self, ErrorKind};
use std::sync::Arc;

/// The part of a dial that was under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::native) enum Step {
    Resolving,
    Connecting,
    /// Waiting for a proxy to reach the server. If there is a proxy, the earlier steps are about it.
    Tunnelling,
    Securing,
    /// Waiting for the server's HTTP/2 settings.
    Greeting,
}

/// A failed dial.
#[derive(Debug)]
pub(in crate::native) struct Fault {
    pub(in crate::native) step: Step,
    pub(super) proxy: Option<Arc<Proxy>>,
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
        // They have no `ErrorKind`: WSAEMFILE and WSAENOBUFS, or ENFILE and EMFILE, which are the same on every unix.
        let codes = if cfg!(windows) { [10024, 10055] } else { [23, 24] };
        self.error.as_ref().and_then(io::Error::raw_os_error).is_some_and(|code| codes.contains(&code))
    }
}

impl Dialer {
    pub(in crate::native) fn explain(&self, endpoint: &Endpoint, fault: &Fault) -> Status {
        let through = match &fault.proxy {
            Some(proxy) if fault.step > Step::Tunnelling => format!(" through {proxy}"),
            _ => String::new(),
        };
        self.cause(endpoint, fault).within(format_args!("cannot connect to {}{through}", server_text(endpoint)))
    }

    pub(super) fn cause(&self, endpoint: &Endpoint, fault: &Fault) -> Status {
        let Some(error) = &fault.error else {
            let awaited = match (fault.step, &fault.proxy) {
                (Step::Resolving, None) => "the name to resolve".to_owned(),
                (Step::Resolving, Some(proxy)) => format!("the name of {proxy} to resolve"),
                (Step::Connecting | Step::Tunnelling, None) => "the server to accept".to_owned(),
                (Step::Connecting, Some(proxy)) => format!("{proxy} to accept"),
                (Step::Tunnelling, Some(proxy)) => format!("{proxy} to reach the server"),
                (Step::Securing, _) => "the TLS handshake".to_owned(),
                (Step::Greeting, _) => "the server's HTTP/2 settings".to_owned(),
            };
            let limit = self.connect_timeout();
            return cause(format!("timed out after {limit:?} waiting for {awaited}"), Hint::RaiseConnectTimeout);
        };
        let cause = self.error_cause(endpoint, fault.step, error);
        match &fault.proxy {
            Some(proxy) if fault.step < Step::Tunnelling => {
                proxy.failed(&format!("cannot be reached: {}", cause.message()))
            }
            _ => cause,
        }
    }

    fn error_cause(&self, endpoint: &Endpoint, step: Step, error: &io::Error) -> Status {
        if let Some(worded) = error.get_ref().and_then(|inner| inner.downcast_ref::<Status>()) {
            return cause(worded.message(), worded.hint());
        }
        let has_identity = self.shared.options.identity.is_some();
        match error.get_ref().and_then(|inner| inner.downcast_ref()) {
            Some(rustls::Error::InvalidMessage(_)) if step <= Step::Securing => {
                return cause("the server's answer is not TLS, so it may not use TLS", Hint::UsePlaintext);
            }
            Some(error) => return refusal::of_error(error, has_identity),
            None => {}
        }
        match step {
            Step::Resolving => cause(format!("the name does not resolve: {error}"), None),
            Step::Securing if is_hang_up(error) => {
                cause("the server hung up during the TLS handshake, so it may not use TLS", Hint::UsePlaintext)
            }
            Step::Greeting if is_hang_up(error) && self.uses_tls(endpoint) => {
                let guess = match has_identity {
                    false => cause("it may require a client certificate", Hint::GiveIdentity),
                    true => cause("it may not accept the client certificate", Hint::CheckIdentity),
                };
                guess.within("the server hung up after the TLS handshake")
            }
            Step::Greeting if is_hang_up(error) => {
                cause("the server hung up before HTTP/2 began, so it may expect TLS", Hint::UseTls)
            }
            _ => cause(error.to_string(), None),
        }
    }
}

pub(super) fn is_hang_up(error: &io::Error) -> bool {
    use ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, UnexpectedEof};
    matches!(error.kind(), UnexpectedEof | ConnectionReset | ConnectionAborted | BrokenPipe)
}

/// Why a server was not reached, and what may mend that.
pub(super) fn cause(message: impl Into<String>, hint: impl Into<Option<Hint>>) -> Status {
    Status::new(Code::Unavailable, message).with_hint(hint)
}
