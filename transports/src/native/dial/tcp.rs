//! Connects to whichever of a host's IP addresses answers first, after RFC 8305.

use futures_util::{StreamExt, stream::FuturesUnordered};
use socket2::{SockRef, TcpKeepalive};
use std::{io, net::IpAddr, time::Duration};
use tokio::{net::TcpStream, time::timeout};

/// How long one IP address has to itself before the next is tried as well.
const HEAD_START: Duration = Duration::from_millis(250);
/// Silence after which the kernel checks that the server is still there. HTTP/2 pings would do
/// the same, but gRPC servers hang up on clients that send them uninvited.
const KEEPALIVE: Duration = Duration::from_secs(60);

pub(super) async fn connect(ips: Vec<IpAddr>, port: u16) -> io::Result<TcpStream> {
    let mut untried = alternate_families(ips).into_iter();
    let mut racing = FuturesUnordered::new();
    let mut telling_error: Option<io::Error> = None;
    loop {
        racing.extend(untried.next().map(|ip| TcpStream::connect((ip, port))));
        let ended = match untried.len() {
            0 => Ok(racing.next().await),
            _ => timeout(HEAD_START, racing.next()).await,
        };
        match ended {
            Ok(Some(Ok(stream))) => return Ok(tuned(stream)),
            // A refusal says more than the lack of a route, which is usual for one of the two families.
            Ok(Some(Err(error))) if telling_error.is_none() || error.kind() == io::ErrorKind::ConnectionRefused => {
                telling_error = Some(error);
            }
            Ok(None) => return Err(telling_error.unwrap_or_else(|| io::ErrorKind::AddrNotAvailable.into())),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}

/// Keeps the order within IPv4 and IPv6, so that a broken family costs one head start and not many.
fn alternate_families(ips: Vec<IpAddr>) -> Vec<IpAddr> {
    let mut seen = [0, 0];
    let mut ranked: Vec<_> = ips
        .into_iter()
        .map(|ip| {
            let rank = &mut seen[usize::from(ip.is_ipv6())];
            *rank += 1;
            (*rank, ip)
        })
        .collect();
    ranked.sort_by_key(|&(rank, _)| rank);
    ranked.into_iter().map(|(_, ip)| ip).collect()
}

/// These only fail on a connection that is already broken, which its first read reports better.
fn tuned(stream: TcpStream) -> TcpStream {
    let _ = stream.set_nodelay(true);
    let _ = SockRef::from(&stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE));
    stream
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_take_turns_in_the_resolvers_order() {
        let parse = |list: &str| list.split(' ').map(|ip| ip.parse().unwrap()).collect::<Vec<IpAddr>>();
        assert_eq!(alternate_families(parse("::1 ::2 ::3 127.0.0.1")), parse("::1 127.0.0.1 ::2 ::3"));
    }
}
