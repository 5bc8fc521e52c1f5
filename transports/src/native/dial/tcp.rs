//! A TCP connection that notices when its server's host has vanished.

use allcall_core::transport::Endpoint;
use socket2::{SockRef, TcpKeepalive};
use std::net::{IpAddr, SocketAddr};
use std::{io, time::Duration};
use tokio::net::TcpStream;

/// Silence after which the kernel checks that the server is still there. HTTP/2 pings would do
/// the same, but gRPC servers hang up on clients that send them uninvited.
const SILENCE: Duration = Duration::from_secs(60);
const BETWEEN_PROBES: Duration = Duration::from_secs(10);
const PROBES: u32 = 4;

/// Where to connect for `endpoint`, which is at `ip`.
pub(super) async fn socket_address(ip: IpAddr, endpoint: &Endpoint) -> io::Result<SocketAddr> {
    let Some(zone) = endpoint.zone().filter(|_| ip.is_ipv6()) else { return Ok(SocketAddr::new(ip, endpoint.port())) };
    // The system's resolver turns the name of an interface into its number.
    let found = tokio::net::lookup_host((format!("{ip}%{zone}"), endpoint.port())).await;
    found.ok().and_then(|mut all| all.next()).ok_or_else(|| io::Error::other(format!("there is no interface `{zone}`")))
}

pub(super) async fn connect(socket: SocketAddr) -> io::Result<TcpStream> {
    let stream = TcpStream::connect(socket).await?;
    // These only fail on a connection that is already broken, which its first read reports better.
    let _ = stream.set_nodelay(true);
    let socket = SockRef::from(&stream);
    let keepalive = TcpKeepalive::new().with_time(SILENCE).with_interval(BETWEEN_PROBES).with_retries(PROBES);
    let _ = socket.set_tcp_keepalive(&keepalive);
    // No probes are sent while data is unacknowledged, and Linux would resend that for a quarter of an hour.
    #[cfg(any(target_os = "android", target_os = "linux"))]
    let _ = socket.set_tcp_user_timeout(Some(SILENCE + BETWEEN_PROBES * PROBES));
    Ok(stream)
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_vanished_host_is_given_up_within_two_minutes() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let server = listener.local_addr().unwrap();
        let stream = connect(server).await.unwrap();
        let socket = SockRef::from(&stream);
        assert!(socket.keepalive().unwrap());
        let probing = socket.tcp_keepalive_interval().unwrap() * socket.tcp_keepalive_retries().unwrap();
        assert!(socket.tcp_keepalive_time().unwrap() + probing < Duration::from_secs(120));
        assert!(socket.tcp_user_timeout().unwrap().unwrap() < Duration::from_secs(120));
    }
}
