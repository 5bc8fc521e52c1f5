//! Broadcasting: which addresses each row goes to.

use super::exclusions::Exclusions;
use super::options::{Expander, JobOptions, Pairing};
use allcall_batch::Address;
use rustc_hash::{FxHashMap, FxHashSet};
use std::sync::Arc;

/// How many bytes of rows' own addresses are kept parsed and expanded.
const MOST_REMEMBERED: usize = 32 << 20;
/// Roughly the memory of one parsed address, besides its text.
const ADDRESS_SIZE: usize = 400;

/// The job's addresses, and the rules that rows' own addresses follow too.
pub(super) struct Targets {
    /// After expanding, and as one address if they are replicas. `None` if the job has none.
    given: Option<Arc<[Address]>>,
    /// Each server among them, and those that are not excluded.
    all_servers: Vec<Address>,
    servers: Vec<Address>,
    exclusions: Exclusions,
    pairing: Pairing,
    expander: Option<Arc<dyn Expander>>,
    own: FxHashMap<Box<str>, Arc<[Address]>>,
    own_size: usize,
}

impl Targets {
    pub(super) async fn new(options: &mut JobOptions) -> Self {
        let (pairing, expander) = (options.pairing, options.expander.take());
        let mut targets = Self {
            given: None,
            all_servers: Vec::new(),
            servers: Vec::new(),
            exclusions: Exclusions::new(&options.excluded),
            pairing,
            expander,
            own: FxHashMap::default(),
            own_size: 0,
        };
        if let Some(addresses) = options.addresses.take() {
            let addresses = targets.expanded(addresses).await;
            targets.all_servers = addresses.iter().flat_map(Address::replicas).cloned().collect();
            targets.servers =
                targets.all_servers.iter().filter(|one| !targets.exclusions.cover(one)).cloned().collect();
            targets.given = Some(targets.paired(addresses));
        }
        targets
    }

    async fn expanded(&self, addresses: Vec<Address>) -> Vec<Address> {
        match &self.expander {
            Some(expander) => expander.expand(addresses).await,
            None => addresses,
        }
    }

    /// Makes one address of replicas, and takes the excluded ones out of each set that has others.
    fn paired(&self, addresses: Vec<Address>) -> Arc<[Address]> {
        let are_replicas = self.pairing == Pairing::Spread && addresses.len() > 1;
        let addresses = if are_replicas { vec![Address::spread(addresses)] } else { addresses };
        let spared = |address: Address| {
            if !address.is_spread() || self.exclusions.is_empty() {
                return address;
            }
            let others = Vec::from_iter(address.replicas().iter().filter(|one| !self.exclusions.cover(one)));
            if others.is_empty() { address } else { Address::spread(others) }
        };
        addresses.into_iter().map(spared).collect()
    }

    /// Whether a row's own address may stand for several.
    pub(super) fn expands(&self) -> bool {
        self.expander.is_some()
    }

    pub(super) fn exclusions(&self) -> &Exclusions {
        &self.exclusions
    }

    pub(super) fn all_servers(&self) -> &[Address] {
        &self.all_servers
    }

    /// The servers that may be called.
    pub(super) fn servers(&self) -> &[Address] {
        &self.servers
    }

    /// The job's addresses, with a set of replicas as one.
    pub(super) fn given(&self) -> Option<&Arc<[Address]>> {
        self.given.as_ref()
    }

    /// An address that would get the same request twice.
    pub(super) fn repeated(&self) -> Option<&Address> {
        let mut seen = FxHashSet::default();
        self.servers.iter().filter(|_| self.pairing == Pairing::Cross).find(|&address| !seen.insert(address))
    }

    /// How many rows there must be, if each is paired with an address.
    pub(super) fn paired_length(&self) -> Option<usize> {
        self.given.as_ref().map(|given| given.len()).filter(|&length| length != 1 && self.pairing != Pairing::Cross)
    }

    /// How many calls a row without an address makes.
    pub(super) fn calls_per_row(&self) -> u64 {
        self.given.as_ref().filter(|_| self.paired_length().is_none()).map_or(1, |given| given.len() as u64)
    }

    /// Where the row at `position` goes. `None` if neither it nor the job has an address for it.
    pub(super) async fn of_row(&mut self, position: u64, own: Option<&str>) -> Option<Arc<[Address]>> {
        let Some(text) = own else {
            let given = self.given.as_ref()?;
            return match self.paired_length() {
                Some(_) => Some(Arc::new([given.get(usize::try_from(position).ok()?)?.clone()])),
                None => Some(given.clone()),
            };
        };
        if let Some(known) = self.own.get(text) {
            return Some(known.clone());
        }
        // An address that is malformed is kept whole, and fails when it is called.
        let replicas = if self.pairing == Pairing::Spread { comma_list(text) } else { None };
        let addresses = self.paired(Box::pin(self.expanded(replicas.unwrap_or_else(|| vec![text.into()]))).await);
        if self.own_size > MOST_REMEMBERED {
            (self.own, self.own_size) = (FxHashMap::default(), 0);
        }
        self.own_size +=
            2 * text.len() + ADDRESS_SIZE * addresses.iter().map(|one| one.replicas().len()).sum::<usize>();
        self.own.insert(text.into(), addresses.clone());
        Some(addresses)
    }
}

fn comma_list(text: &str) -> Option<Vec<Address>> {
    let lines = text.trim().split('\n').map(|line| line.trim().trim_end_matches(','));
    lines.flat_map(|line| line.split(',')).map(|address| address.trim().parse().ok()).collect()
}
