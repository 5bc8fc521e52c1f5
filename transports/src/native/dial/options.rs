//! The settings of a dial.

use super::{Pem, Resolver, resolver};
use std::{fmt, sync::Arc, time::Duration};

/// Takes one line about what happened to a connection or a call.
pub type Log = Arc<dyn Fn(&str) + Send + Sync>;

/// How connections are made. Any setting about certificates implies TLS.
#[derive(Clone)]
#[non_exhaustive]
pub struct DialOptions {
    /// Whether addresses without a scheme use TLS. By default they do, except on loopback.
    pub tls: Option<bool>,
    /// The certificates to trust in place of the system's.
    pub roots: Vec<Pem>,
    /// The client's certificate chain and private key.
    pub identity: Option<(Pem, Pem)>,
    /// Opens an encrypted key or a PKCS #12 file.
    pub passphrase: Option<Vec<u8>>,
    /// The name that servers' certificates must have. Defaults to the host of `authority`, or of each address.
    pub server_name: Option<String>,
    /// The `:authority` or `Host` of every request. Defaults to `server_name`, or each address's own.
    pub authority: Option<String>,
    /// Whether any certificate is accepted.
    pub insecure: bool,
    /// The URL of a forward proxy, or `none`. By default environment variables decide.
    pub proxy: Option<String>,
    /// Whether TLS secrets are written to the file that `SSLKEYLOGFILE` names.
    pub key_log: bool,
    /// Is told of each step of a dial, and of a connection's end.
    pub log: Option<Log>,
    /// The time for one dial, over DNS, TCP, a proxy, TLS and HTTP/2's settings. Defaults to 20 seconds, as in gRPC.
    pub connect_timeout: Duration,
    /// Finds the IP addresses of names. Defaults to the system's resolver.
    pub resolver: Arc<dyn Resolver>,
}

impl Default for DialOptions {
    fn default() -> Self {
        Self {
            tls: None,
            roots: Vec::new(),
            identity: None,
            passphrase: None,
            server_name: None,
            authority: None,
            insecure: false,
            proxy: None,
            key_log: false,
            log: None,
            connect_timeout: Duration::from_secs(20),
            resolver: resolver::SYSTEM.clone(),
        }
    }
}

/// Leaves out what may be a secret.
impl fmt::Debug for DialOptions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DialOptions")
            .field("tls", &self.tls)
            .field("server_name", &self.server_name)
            .field("authority", &self.authority)
            .field("insecure", &self.insecure)
            .field("connect_timeout", &self.connect_timeout)
            .finish_non_exhaustive()
    }
}
