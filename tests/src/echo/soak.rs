//! Many calls against servers that restart, go away, stall and cut connections.

use super::{Behaviour, Echo, Mishap, Order, Proxy};
use crate::servers::dead_address;
use allcall::{Address, Client};
use futures_util::StreamExt;
use std::collections::BTreeMap;
use std::time::Duration;

/// How a soak's calls ended, by server, status and whether they were marked as sent.
pub type Soaked = BTreeMap<(&'static str, &'static str, bool), u32>;

/// Makes `calls` calls, and checks each outcome against its server's own count.
///
/// # Panics
///
/// If a call has no outcome or two, runs twice, runs although marked as unsent, or gets another's reply.
pub async fn soak(calls: u32) -> Soaked {
    const TIMEOUT: Duration = Duration::from_secs(1);
    let suffering = |period: u32, mishap| {
        let mishap = Some((period as usize, mishap));
        // A reserved port, so that no other test takes it while its server restarts.
        Echo::start_on([dead_address()], Behaviour { max_streams: Some(100), mishap, ..Behaviour::default() })
    };
    let servers = [
        ("healthy", Echo::healthy()),
        ("retiring", Echo::healthy()),
        ("going away", suffering(331, Mishap::GoAway)),
        ("cutting", suffering(457, Mishap::Cut)),
        ("stalling", suffering((calls / 10).min(20_000), Mishap::Stall(TIMEOUT + TIMEOUT / 4))),
        ("restarting", suffering((calls / 10).min(10_000), Mishap::Restart(Duration::from_millis(50)))),
    ];
    let balancer = Proxy::retiring(&servers[1].1, 211);
    let mut addresses: Vec<Address> = servers.iter().map(|(_, server)| server.address().clone()).collect();
    addresses[1] = balancer.address.clone();

    let client = Client::new().with(|options| options.timeout(TIMEOUT).unordered(true));
    let mut outcomes = client.scatter((0..calls).map(|id| Order::new(id).to(&addresses[id as usize % servers.len()])));
    let mut ends = vec![None; calls as usize];
    while let Some(outcome) = outcomes.next().await {
        assert!(outcome.decode::<Order>().map_or(!outcome.is_ok(), |reply| u64::from(reply.id) == outcome.index));
        let earlier = ends[outcome.index as usize].replace((outcome.code(), outcome.sent));
        assert!(earlier.is_none(), "call {} has two outcomes", outcome.index);
    }
    // A call that was wrongly marked as unsent could still be on its way.
    drop((outcomes, client));
    for (_, server) in &servers[..5] {
        server.until(|tally| tally.connections == tally.disconnections).await;
    }

    let mut soaked = Soaked::new();
    for (id, end) in ends.into_iter().enumerate() {
        let (code, sent) = end.unwrap_or_else(|| panic!("call {id} has no outcome"));
        let (name, server) = &servers[id % servers.len()];
        let allowed = u8::from(code == allcall::Code::Ok)..=u8::from(sent);
        let runs = server.tally().runs(id as u64);
        assert!(allowed.contains(&runs), "call {id} to the {name} server: {code:?}, sent {sent}, ran {runs} times");
        *soaked.entry((name, code.name(), sent)).or_default() += 1;
    }
    soaked
}
