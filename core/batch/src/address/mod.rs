//! Where a call goes.

mod endpoint;

pub use endpoint::Endpoint;

use crate::Status;
use std::hash::{Hash, Hasher};
use std::net::{IpAddr, SocketAddr};
use std::{fmt, str::FromStr, sync::Arc};

/// A server, or a set of replicas of one. It is cheap to clone.
///
/// | Form | Security |
/// |---|---|
/// | `host:port`, `[::1]:port`, `dns:///host:port`, `dns://server/host:port` | the client's setting, or else TLS except on loopback |
/// | `https://host[:port][/prefix]`, `grpcs://…` | TLS |
/// | `http://host[:port][/prefix]`, `grpc://…` | plaintext |
/// | `unix:path`, `unix:///absolute/path`, `unix-abstract:name` | the client's setting, or else plaintext |
/// | `ipv4:10.0.0.1:443,10.0.0.2:443`, `ipv6:…` | as `host:port`. A list is a set of [replicas](Address::spread) |
///
/// `From<&str>` accepts any text, since a transport of your own may have other forms; with the
/// built-in transports, a call to a malformed address fails alone. Use `parse` to find out at once.
#[derive(Clone)]
pub struct Address(Arc<Parts>);

#[derive(PartialEq, Eq)]
struct Parts {
    text: String,
    endpoint: Result<Endpoint, Status>,
    replicas: Vec<Address>,
}

impl Address {
    /// An address that stands for any one of `replicas`.
    ///
    /// Each call goes to the least busy replica, and its outcome names the one that it went to. A
    /// call that was never sent moves to another, and a dead replica is left alone until it is back.
    pub fn spread(replicas: impl IntoIterator<Item = impl Into<Address>>) -> Self {
        let replicas: Vec<Address> = replicas.into_iter().flat_map(|one| one.into().replicas().to_vec()).collect();
        let text = replicas.iter().map(Address::as_str).collect::<Vec<_>>().join(",");
        let endpoint = Err(Status::invalid_argument(match replicas.len() {
            0 => "there are no replicas to spread calls over",
            _ => "a set of replicas is not one server",
        }));
        Self(Arc::new(Parts { text, endpoint, replicas }))
    }

    /// The same server, reached at `ip`. The name stays in use for TLS and as the authority.
    pub fn pinned_to(&self, ip: IpAddr) -> Result<Self, Status> {
        let mut endpoint = self.endpoint()?.clone();
        endpoint.pinned_ip = Some(ip);
        Ok(Self::single(SocketAddr::new(ip, endpoint.port()).to_string(), Ok(endpoint)))
    }

    /// The same address, but plaintext unless its scheme or the client's setting asks for TLS.
    #[must_use]
    #[doc(hidden)]
    pub fn plaintext_by_default(&self) -> Self {
        match self.endpoint() {
            Ok(endpoint) => Self::single(self.0.text.clone(), Ok(endpoint.clone().plaintext_by_default())),
            Err(_) => self.clone(),
        }
    }

    /// The address as it was written.
    pub fn as_str(&self) -> &str {
        &self.0.text
    }

    /// What a transport needs to connect, or what is wrong with the text.
    pub fn endpoint(&self) -> Result<&Endpoint, Status> {
        self.0.endpoint.as_ref().map_err(Status::clone)
    }

    /// The servers that this address stands for: itself, unless it is from [`Address::spread`].
    pub fn replicas(&self) -> &[Address] {
        if self.is_spread() { &self.0.replicas } else { std::slice::from_ref(self) }
    }

    /// Whether it is from [`Address::spread`].
    pub fn is_spread(&self) -> bool {
        !self.0.replicas.is_empty()
    }

    fn single(text: String, endpoint: Result<Endpoint, Status>) -> Self {
        Self(Arc::new(Parts { text, endpoint, replicas: Vec::new() }))
    }
}

impl From<&str> for Address {
    fn from(text: &str) -> Self {
        let text = endpoint::without_secrets(text.trim_ascii());
        if let Some(list) = ["ipv4:", "ipv6:"].iter().find_map(|scheme| endpoint::after_scheme(&text, scheme))
            && endpoint::HAS_SOCKETS
            && list.contains(',')
        {
            return Self::spread(list.trim_start_matches('/').split(','));
        }
        let endpoint = Endpoint::parse(&text)
            .map_err(|cause| Status::invalid_argument(format!("`{text}` is not an address: {cause}")));
        Self::single(text, endpoint)
    }
}

impl From<String> for Address {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl From<&String> for Address {
    fn from(text: &String) -> Self {
        text.as_str().into()
    }
}

impl From<&Address> for Address {
    fn from(address: &Address) -> Self {
        address.clone()
    }
}

impl From<SocketAddr> for Address {
    fn from(socket: SocketAddr) -> Self {
        socket.to_string().into()
    }
}

impl FromStr for Address {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        let address = Self::from(text);
        for replica in address.replicas() {
            replica.endpoint()?;
        }
        Ok(address)
    }
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        // `Arc` compares pointers first, which settles nearly every lookup of a batch.
        self.0 == other.0
    }
}

impl Eq for Address {}

impl Hash for Address {
    fn hash<H: Hasher>(&self, state: &mut H) {
        // A set of replicas can be long, and is hashed for each call.
        state.write(self.replicas()[0].as_str().as_bytes());
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

impl fmt::Debug for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.as_str().fmt(f)
    }
}
