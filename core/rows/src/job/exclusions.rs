//! The servers that a job leaves out.

use allcall_batch::{Address, Status};
use rustc_hash::FxHashMap;
use std::sync::atomic::{AtomicBool, Ordering};

/// An address is excluded whatever its scheme. One that a name was expanded to is excluded by that name or by its IP.
#[derive(Default)]
pub(super) struct Exclusions {
    /// Each address as it was given, and whether it has matched, by its server.
    by_server: FxHashMap<String, (Address, AtomicBool)>,
}

impl Exclusions {
    pub(super) fn new(addresses: &[Address]) -> Self {
        let each = addresses.iter().flat_map(Address::replicas);
        let by_server = each.filter_map(|one| Some((servers(one).pop()?, (one.clone(), AtomicBool::new(false)))));
        Self { by_server: by_server.collect() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.by_server.is_empty()
    }

    /// Whether calls to `address` are left out. Those to a set of replicas are if all of them are excluded.
    pub(super) fn cover(&self, address: &Address) -> bool {
        let covers = |one: &Address| {
            let found = servers(one).into_iter().filter_map(|server| self.by_server.get(&server));
            found.inspect(|(_, has_matched)| has_matched.store(true, Ordering::Relaxed)).count() > 0
        };
        !self.is_empty() && address.replicas().iter().all(covers)
    }

    /// Fails if one of the addresses has matched nothing so far. A slip in it would call the server that is to be spared.
    pub(super) fn check_all_matched(&self) -> Result<(), Status> {
        let unmatched = self.by_server.values().filter(|(_, has_matched)| !has_matched.load(Ordering::Relaxed));
        match unmatched.map(|(address, _)| address.as_str()).min() {
            Some(address) => {
                Err(Status::invalid_argument(format!("{address} is to be excluded, but is none of the addresses")))
            }
            None => Ok(()),
        }
    }
}

/// The names that the server of an address goes by, with the most exact last.
fn servers(address: &Address) -> Vec<String> {
    let Some(endpoint) = address.endpoint().ok() else { return vec![address.to_string()] };
    if let Some(path) = endpoint.unix_path() {
        return vec![format!("unix:{path}")];
    }
    let hosts = [Some(endpoint.host().to_ascii_lowercase()), endpoint.pinned_ip().map(|ip| ip.to_string())];
    hosts.into_iter().flatten().map(|host| format!("{host} {} {}", endpoint.port(), endpoint.path_prefix())).collect()
}

/// Those of `servers` that are not among `excluded`, by the rules of [`JobOptions::exclude`](crate::JobOptions::exclude).
pub fn not_excluded(mut servers: Vec<Address>, excluded: &[Address]) -> Vec<Address> {
    let exclusions = Exclusions::new(excluded);
    servers.retain(|server| !exclusions.cover(server));
    servers
}
