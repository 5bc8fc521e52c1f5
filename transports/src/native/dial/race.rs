//! Races the dials to a name's IP addresses, after RFC 8305 and gRFC A61.
//!
//! A dial has only won once its server has greeted, since a dead server's port may still accept.

use super::Fault;
use futures_util::{StreamExt, stream::FuturesUnordered};
use std::{io, net::IpAddr, time::Duration};
use tokio::time::timeout;

/// How long one IP address has to itself before the next is tried as well.
const HEAD_START: Duration = Duration::from_millis(250);

/// The first dial to succeed, or else the fault that says most. There must be at least one IP address.
pub(super) async fn first_to_succeed<T, Dial: Future<Output = Result<T, Fault>>>(
    ips: Vec<IpAddr>,
    dial: impl Fn(IpAddr) -> Dial,
) -> Result<T, Fault> {
    let mut untried = alternate_families(ips).into_iter();
    let mut racing = FuturesUnordered::new();
    let mut best: Option<Fault> = None;
    loop {
        racing.extend(untried.next().map(&dial));
        let ended = match untried.len() {
            0 => Ok(racing.next().await),
            _ => timeout(HEAD_START, racing.next()).await,
        };
        match ended {
            Ok(Some(Ok(connected))) => return Ok(connected),
            Ok(Some(Err(fault))) if best.as_ref().is_none_or(|best| rank(&fault) > rank(best)) => best = Some(fault),
            Ok(None) => return Err(best.expect("there was an address to dial")),
            Ok(Some(Err(_))) | Err(_) => {}
        }
    }
}

/// The dial that got furthest says most. A refusal says more than the lack of a route, which is usual for one of
/// the two families.
fn rank(fault: &Fault) -> impl Ord + use<> {
    (fault.step, fault.error.as_ref().is_some_and(|error| error.kind() == io::ErrorKind::ConnectionRefused))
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn families_take_turns_in_the_resolvers_order() {
        let parse = |list: &str| list.split(' ').map(|ip| ip.parse().unwrap()).collect::<Vec<IpAddr>>();
        assert_eq!(alternate_families(parse("::1 ::2 ::3 127.0.0.1")), parse("::1 127.0.0.1 ::2 ::3"));
    }
}
