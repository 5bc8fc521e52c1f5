//! Which addresses each row goes to.

use super::args::BatchArgs;
use crate::args::comma_list;
use crate::input::Rows;
use crate::terminal::counted;
use allcall::{Address, Client, Status};
use rustc_hash::FxHashMap;
use std::rc::Rc;
use std::time::Duration;

/// Rows' own addresses that are kept parsed and resolved.
const MAX_REMEMBERED: usize = 1 << 16;
/// How long surplus rows are counted, for the message that names both lengths.
const COUNTING_TIME: Duration = Duration::from_secs(3);

/// The addresses of the command line, and the rules that rows' own addresses follow too.
pub(super) struct Targets {
    /// After `--each-ip` and `--spread`; `None` if the command line has none.
    given: Option<Rc<[Address]>>,
    /// Whether row `i` goes to address `i`, rather than to all.
    is_paired: bool,
    spread: bool,
    resolver: Option<Client>,
    own: FxHashMap<Box<str>, Rc<[Address]>>,
}

impl Targets {
    pub(super) async fn new(
        given: Option<Vec<Address>>,
        batch: &BatchArgs,
        has_one_request: bool,
        client: &Client,
    ) -> Self {
        let resolver = batch.each_ip.then(|| client.clone());
        let mut targets =
            Self { given: None, is_paired: false, spread: batch.spread, resolver, own: FxHashMap::default() };
        if let Some(given) = given {
            let given = targets.expand(given).await;
            targets.is_paired = given.len() != 1 && !has_one_request && !batch.cross;
            targets.given = Some(given);
        }
        targets
    }

    async fn expand(&self, mut addresses: Vec<Address>) -> Rc<[Address]> {
        if let Some(client) = &self.resolver {
            addresses = client.each_ip(addresses).await;
        }
        if self.spread && addresses.len() > 1 { Rc::new([Address::spread(addresses)]) } else { addresses.into() }
    }

    /// Every server of the command line.
    pub(super) fn servers(&self) -> Vec<Address> {
        self.given.iter().flat_map(|given| given.iter()).flat_map(Address::replicas).cloned().collect()
    }

    /// How many calls a row without an address makes.
    pub(super) fn calls_per_row(&self) -> u64 {
        self.given.as_ref().filter(|_| !self.is_paired).map_or(1, |given| given.len() as u64)
    }

    /// How many rows there must be, if each is paired with an address.
    pub(super) fn paired_length(&self) -> Option<u64> {
        self.given.as_ref().filter(|_| self.is_paired).map(|given| given.len() as u64)
    }

    /// Where the row at `position` goes, if it has no address of its own.
    pub(super) fn for_row(&self, position: usize) -> Option<Rc<[Address]>> {
        let given = self.given.as_ref()?;
        if self.is_paired { Some(Rc::new([given.get(position)?.clone()])) } else { Some(given.clone()) }
    }

    /// What a row's own address stands for. One that is malformed fails when it is called.
    pub(super) async fn own(&mut self, text: &str) -> Rc<[Address]> {
        if let Some(known) = self.own.get(text) {
            return known.clone();
        }
        let replicas = self.spread.then(|| comma_list(text).ok()).flatten();
        let addresses = self.expand(replicas.unwrap_or_else(|| vec![text.into()])).await;
        if self.own.len() == MAX_REMEMBERED {
            self.own.clear();
        }
        self.own.insert(text.into(), addresses.clone());
        addresses
    }

    /// Where addresses and rows are paired, reads the rows and refuses a different number of them.
    pub(super) async fn check_length(&self, rows: &mut Rows) -> Result<(), Status> {
        let Some(given) = self.given.as_ref().filter(|_| self.is_paired) else { return Ok(()) };
        let mut held = Vec::new();
        while held.len() <= given.len()
            && let Some(row) = rows.next().await
        {
            held.push(row?);
        }
        let mut count = held.len() as u64;
        if held.len() == given.len() {
            *rows = Rows::of(held);
            return Ok(());
        }
        let rest = async {
            while let Some(row) = rows.next().await {
                count += row.map(|_| 1)?;
                tokio::task::consume_budget().await;
            }
            Ok::<_, Status>("")
        };
        let at_least = tokio::time::timeout(COUNTING_TIME, rest).await.unwrap_or(Ok("at least "))?;
        Err(Status::invalid_argument(format!(
            "cannot broadcast: {} but {at_least}{}; add --cross to send every request to every address, \
             or --spread to send each to one",
            counted(given.len() as u64, "address"),
            counted(count, "request"),
        )))
    }
}
