//! Asks a proxy for a tunnel, by HTTP's `CONNECT` (RFC 9110, 9.3.6) or SOCKS5 (RFC 1928).

use super::{Kind, Proxy};
use crate::native::dial::fault::{cause, is_hang_up};
use crate::native::dial::host_and_port;
use crate::native::dial::socket::Plain;
use allcall_core::{Hint, Status};
use base64::{Engine, engine::general_purpose::STANDARD};
use std::io;
use tokio::io::{AsyncReadExt, AsyncWriteExt, BufReader};
use tokio_socks::{Error as SocksError, tcp::Socks5Stream};

/// The most bytes in the head of a proxy's answer.
const MAX_HEAD_SIZE: usize = 64 << 10;

impl Proxy {
    /// Turns a connection to the proxy into one to `host`, whose name the proxy resolves.
    ///
    /// The error says whether the proxy or the server is at fault.
    pub(in crate::native::dial) async fn tunnel(&self, socket: Plain, host: &str, port: u16) -> Result<Plain, Status> {
        match self.kind {
            Kind::Http | Kind::Https => self.http_connect(socket, &host_and_port(host, port)).await,
            Kind::Socks5 => self.socks5(socket, (host, port)).await,
        }
    }

    async fn http_connect(&self, socket: Plain, target: &str) -> Result<Plain, Status> {
        let mut request = format!("CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n");
        if let Some((user, password)) = &self.credentials {
            request += &format!("Proxy-Authorization: Basic {}\r\n", STANDARD.encode(format!("{user}:{password}")));
        }
        request += concat!("User-Agent: allcall/", env!("CARGO_PKG_VERSION"), "\r\n\r\n");
        // The server's first bytes may come along with the proxy's answer, so the buffer stays in use.
        let mut socket = BufReader::with_capacity(512, socket.0);
        socket.write_all(request.as_bytes()).await.map_err(|error| self.broke(&error))?;
        socket.flush().await.map_err(|error| self.broke(&error))?;
        let mut head = Vec::new();
        while !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
            head.push(socket.read_u8().await.map_err(|error| self.broke(&error))?);
            if head.len() > MAX_HEAD_SIZE || !b"HTTP/1.".starts_with(&head[..head.len().min(7)]) {
                return Err(self.failed("does not answer in HTTP"));
            }
        }
        let head = String::from_utf8_lossy(&head);
        let status = head.lines().next().and_then(|line| line.split_once(' ')).map_or("", |(_, status)| status.trim());
        let status: String = status.chars().filter(|letter| !letter.is_control()).take(100).collect();
        match status.get(..3).and_then(|number| number.parse::<u16>().ok()) {
            Some(200..=299) => Ok(Plain(Box::new(socket))),
            Some(401 | 407) => Err(self.unauthorised()),
            Some(500..=599) => Err(cause(format!("{self} cannot reach the server: HTTP {status}"), None)),
            _ => Err(self.failed(&format!("refused to open a tunnel: HTTP {status}"))),
        }
    }

    async fn socks5(&self, socket: Plain, target: (&str, u16)) -> Result<Plain, Status> {
        let opened = match &self.credentials {
            Some((user, password)) => {
                Socks5Stream::connect_with_password_and_socket(socket.0, target, user, password).await
            }
            None => Socks5Stream::connect_with_socket(socket.0, target).await,
        };
        opened.map(|tunnel| Plain(tunnel.into_inner())).map_err(|error| match error {
            SocksError::Io(error) => self.broke(&error),
            SocksError::NoAcceptableAuthMethods
            | SocksError::AuthorizationRequired
            | SocksError::PasswordAuthFailure(_) => self.unauthorised(),
            SocksError::InvalidResponseVersion => self.failed("does not answer in SOCKS5"),
            SocksError::GeneralSocksServerFailure
            | SocksError::NetworkUnreachable
            | SocksError::HostUnreachable
            | SocksError::ConnectionRefused
            | SocksError::TtlExpired => cause(format!("{self} cannot reach the server: {error}"), None),
            _ => self.failed(&format!("refused to open a tunnel: {error}")),
        })
    }

    fn unauthorised(&self) -> Status {
        self.failed(match self.credentials {
            Some(_) => "refused the user name and password",
            None => "requires a user name and password, which go in its URL as USER:PASSWORD@HOST",
        })
    }

    fn broke(&self, error: &io::Error) -> Status {
        if is_hang_up(error) {
            self.failed("hung up before it opened a tunnel; check its port and its scheme")
        } else {
            self.failed(&format!("broke off: {error}"))
        }
    }

    /// A fault of the proxy itself.
    pub(in crate::native::dial) fn failed(&self, how: &str) -> Status {
        // Whoever did not ask for a proxy may not know how to do without it.
        cause(format!("{self} {how}"), self.variable.map(|_| Hint::BypassProxy))
    }
}
