//! Server reflection: whom to ask, and what has been asked before.

mod race;
mod received;
mod server;
mod versions;

pub use race::is_refusal;

use super::files::{self, Files};
use super::{lookup, suggest};
use allcall_batch::support::lock;
use allcall_batch::{Address, Code, Dispatcher, Metadata, Status};
use futures_util::future::join_all;
use futures_util::lock::Mutex as AsyncMutex;
use prost_reflect::{MethodDescriptor, ServiceDescriptor};
use race::{most_telling, race};
use server::Server;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use versions::Versions;

/// Reflection is the first to reach a server, so it needs time for the handshakes.
const LEAST_TIMEOUT: Duration = Duration::from_millis(500);
/// Replies can name any number of types, and rows any number of addresses.
const MOST_TYPE_LOOKUPS: usize = 1024;
const MOST_REMEMBERED: usize = 4096;
const TYPES_AT_ONCE: usize = 32;
/// The most services that are fetched for one short name.
const MOST_NAMESAKES: usize = 32;

pub(super) struct Reflection {
    dispatcher: Dispatcher,
    addresses: Arc<[Address]>,
    /// The own headers of the one call that this asks for. They are empty for a whole batch.
    headers: Metadata,
    /// The servers that have supplied something, which are asked first.
    helpful: Mutex<Vec<Arc<Server>>>,
    memory: Arc<Mutex<Memory>>,
}

/// A name, the timeout of its search, and whether that search carries a call's own headers.
type Search = (String, Option<Option<Duration>>, bool);

#[derive(Default)]
struct Memory {
    /// The failed searches for each name. The lock lets one search serve all who wait.
    misses: HashMap<Search, Arc<AsyncMutex<Misses>>>,
    types_asked: HashSet<String>,
    versions: Versions,
}

/// This is the only record of failed reflection, so that a million rows do not each ask again.
#[derive(Default)]
struct Misses {
    /// What came of the last search as a whole.
    last: Option<Miss>,
    by_server: HashMap<Address, Miss>,
}

struct Miss {
    status: Status,
    /// When to ask again.
    until: Duration,
    /// The own headers of the call that it asked for.
    headers: Metadata,
}

impl Miss {
    /// A server that is down is down for every call. Any other answer may depend on the headers.
    fn holds_for(&self, headers: &Metadata) -> bool {
        self.headers == *headers || matches!(self.status.code(), Code::Unavailable | Code::DeadlineExceeded)
    }
}

impl Reflection {
    pub(super) fn new(dispatcher: &Dispatcher, addresses: Arc<[Address]>) -> Self {
        let dispatcher = dispatcher.with(|batch| {
            let own = batch.for_side_calls();
            match own.get_timeout() {
                Some(Some(limit)) => own.timeout(limit.max(LEAST_TIMEOUT)),
                _ => own,
            }
        });
        Self { dispatcher, addresses, headers: Metadata::new(), helpful: Mutex::default(), memory: Arc::default() }
    }

    /// See [`Schema::for_call`](crate::Schema::for_call).
    pub(super) fn for_call(&self, address: &Address, headers: Metadata, timeout: Option<Option<Duration>>) -> Self {
        let dispatcher = match timeout {
            Some(timeout) => self.dispatcher.with(|options| options.timeout(timeout)),
            None => self.dispatcher.clone(),
        };
        let asks_batch = headers.is_empty() && !self.addresses.is_empty();
        let addresses = if asks_batch { self.addresses.clone() } else { Arc::from([address.clone()]) };
        Self { headers, memory: self.memory.clone(), ..Self::new(&dispatcher, addresses) }
    }

    pub(super) async fn services(&self) -> Result<Vec<String>, Status> {
        let servers = self.servers(&self.addresses);
        match race(&**self.dispatcher.clock(), servers.len(), |index| servers[index].services()).await {
            Ok((index, names)) => {
                self.prefer(&servers[index]);
                Ok(names)
            }
            Err(failures) => Err(most_telling(failures.iter().map(|(_, status)| status))),
        }
    }

    /// Adds the files that define `symbol`, from `addresses` or, if there are none, the usual ones.
    ///
    /// With `may_be_short`, a server that lacks it gives the services whose names end in it.
    pub(super) async fn load(
        &self,
        symbol: &str,
        addresses: &[Address],
        files: &Mutex<Files>,
        may_be_short: bool,
    ) -> Result<(), Status> {
        let ask = |server: Arc<Server>| async move { fetch_or_explain(&server, symbol, files, may_be_short).await };
        self.ask_any(self.servers_at(addresses), symbol, || lock(files).is_loaded(symbol, may_be_short), ask).await
    }

    /// Looks for a method that `service` lacks in each server's own version of it.
    pub(super) async fn find_method(
        &self,
        service: &ServiceDescriptor,
        name: &str,
        addresses: &[Address],
        files: &Arc<Mutex<Files>>,
    ) -> Option<MethodDescriptor> {
        let path = &lookup::path(service, name);
        let ask = |server: Arc<Server>| async move {
            let version = self.version_at(&server.address, service.full_name(), files).await?.files;
            let method = lock(&version).method(service.full_name(), name)?;
            lock(files).add_method_elsewhere(path, method, version);
            Ok(())
        };
        let found = || lock(files).method_elsewhere(path);
        self.ask_any(self.servers_at(addresses), path, || found().is_some(), ask).await.ok()?;
        found()
    }

    fn servers_at(&self, addresses: &[Address]) -> Vec<Arc<Server>> {
        self.servers(if addresses.is_empty() { &self.addresses } else { addresses })
    }

    /// What came of a recent search for `symbol` that failed, if it took in all of `addresses`.
    pub(super) fn recent_failure(&self, symbol: &str, addresses: &[Address]) -> Option<Status> {
        let misses = lock(&self.memory).misses.get(&self.search(symbol))?.clone();
        let misses = misses.try_lock()?;
        let last = misses.last.as_ref().filter(|last| self.dispatcher.clock().now() < last.until)?;
        let has_failed = |server| misses.by_server.get(server).is_some_and(|miss| miss.holds_for(&self.headers));
        let mut servers = addresses.iter().flat_map(Address::replicas);
        (last.holds_for(&self.headers) && servers.all(has_failed)).then(|| last.status.clone())
    }

    /// Why this one server did not give `symbol`, when it was last asked.
    pub(super) fn failure_at(&self, symbol: &str, server: &Address) -> Option<Status> {
        let misses = lock(&self.memory).misses.get(&self.search(symbol))?.clone();
        Some(misses.try_lock()?.by_server.get(server)?.status.clone())
    }

    /// Looks for the types of `Any` messages, and tells whether one of them is known now.
    pub(super) async fn load_types(&self, mut names: Vec<String>, files: &Mutex<Files>) -> bool {
        let mut servers = {
            let mut memory = lock(&self.memory);
            names.retain(|name| {
                if memory.types_asked.len() < MOST_TYPE_LOOKUPS && name.len() <= 512 && files::is_full_name(name) {
                    memory.types_asked.insert(name.clone());
                }
                memory.types_asked.contains(name)
            });
            lock(&self.helpful).clone()
        };
        if servers.is_empty() {
            servers = self.servers(&self.addresses);
        }
        let mut learnt = false;
        for some in names.chunks(TYPES_AT_ONCE) {
            let loads = some.iter().map(|name| self.load_type(servers.clone(), name, files));
            learnt |= join_all(loads).await.iter().any(Result::is_ok);
        }
        learnt
    }

    async fn load_type(&self, servers: Vec<Arc<Server>>, name: &str, files: &Mutex<Files>) -> Result<(), Status> {
        let ask = |server: Arc<Server>| async move {
            match fetch(&server, name, files).await? {
                true => Ok(()),
                false => Err(Status::invalid_argument(format!("{} has no `{name}`", server.address))),
            }
        };
        self.ask_any(servers, name, || lock(files).defines(name), ask).await
    }

    /// Whether `server` is among those that are asked for the types of `Any` messages.
    pub(super) fn has_helped(&self, server: &Address) -> bool {
        lock(&self.helpful).iter().any(|helpful| helpful.address == *server)
    }

    /// Asks `servers` about `symbol` until one succeeds, apart from those that have failed lately. One search for it
    /// runs at a time, and `is_found` tells whether an earlier one has done the work.
    async fn ask_any<Asking: Future<Output = Result<(), Status>>>(
        &self,
        mut servers: Vec<Arc<Server>>,
        symbol: &str,
        is_found: impl Fn() -> bool,
        ask: impl Fn(Arc<Server>) -> Asking,
    ) -> Result<(), Status> {
        let misses = self.misses_of(symbol);
        let mut misses = misses.lock().await;
        if is_found() {
            return Ok(());
        }
        let clock = &**self.dispatcher.clock();
        let started = clock.now();
        let (mut statuses, addresses) = (Vec::new(), servers.len());
        servers.retain(|server| {
            let miss = misses.by_server.get(&server.address);
            let miss = miss.filter(|miss| started < miss.until && miss.holds_for(&self.headers));
            statuses.extend(miss.map(|miss| miss.status.clone()));
            miss.is_none()
        });
        let mut failures = match race(clock, servers.len(), |index| ask(servers[index].clone())).await {
            Ok((index, ())) => {
                self.prefer(&servers[index]);
                return Ok(());
            }
            Err(failures) => failures,
        };
        failures.sort_by_key(|(index, _)| *index);
        let verdict = most_telling(failures.iter().map(|(_, status)| status).chain(&statuses));

        let again = ask_again_at(started, clock.now());
        if misses.by_server.len() > MOST_REMEMBERED + addresses && !servers.is_empty() {
            misses.by_server.clear();
        }
        let miss = |status, until| Miss { status, until, headers: self.headers.clone() };
        for server in &servers {
            misses.by_server.insert(server.address.clone(), miss(verdict.clone(), again));
        }
        for (index, status) in failures {
            let until = if is_refusal(&status) { Duration::MAX } else { again };
            misses.by_server.insert(servers[index].address.clone(), miss(status, until));
        }
        misses.last = Some(miss(verdict.clone(), again));
        Err(verdict)
    }

    fn search(&self, symbol: &str) -> Search {
        (symbol.to_owned(), self.dispatcher.options().get_timeout(), !self.headers.is_empty())
    }

    fn misses_of(&self, symbol: &str) -> Arc<AsyncMutex<Misses>> {
        let mut memory = lock(&self.memory);
        if memory.misses.len() > MOST_REMEMBERED {
            memory.misses.clear();
        }
        memory.misses.entry(self.search(symbol)).or_default().clone()
    }

    /// One server for each distinct address and replica, with the helpful ones first.
    fn servers(&self, addresses: &[Address]) -> Vec<Arc<Server>> {
        let replicas = || addresses.iter().flat_map(Address::replicas);
        let mut left: HashSet<&Address> = replicas().collect();
        let mut servers = lock(&self.helpful).clone();
        servers.retain(|server| left.remove(&server.address));
        let fresh = replicas().filter(|address| left.remove(address));
        let server = |address: &Address| Server::new(self.dispatcher.clone(), address.clone(), self.headers.clone());
        servers.extend(fresh.map(server).map(Arc::new));
        servers
    }

    fn prefer(&self, server: &Arc<Server>) {
        let helpful = &mut *lock(&self.helpful);
        helpful.retain(|known| known.address != server.address);
        helpful.insert(0, server.clone());
    }
}

/// Finding out again may take at most a fifth of the time, however slowly a server fails.
fn ask_again_at(started: Duration, now: Duration) -> Duration {
    now + (now.saturating_sub(started) * 4).max(Duration::from_secs(1))
}

/// Adds the files that define `symbol`, and tells whether the server has any.
async fn fetch(server: &Server, symbol: &str, files: &Mutex<Files>) -> Result<bool, Status> {
    let fetched = server.files_for(symbol, |name| lock(files).has_file(name)).await?;
    if fetched.files.is_empty() {
        return Ok(false);
    }
    lock(files).add_reflected(fetched.files, &fetched.invalid, symbol).map(|()| true)
}

async fn fetch_or_explain(
    server: &Server,
    symbol: &str,
    files: &Mutex<Files>,
    may_be_short: bool,
) -> Result<(), Status> {
    if fetch(server, symbol, files).await? {
        return Ok(());
    }
    let address = &server.address;
    let undescribed =
        |name| Status::invalid_argument(format!("{address} lists `{name}`, but its reflection cannot describe it"));
    let listed = server.services().await.unwrap_or_default();
    if listed.iter().any(|name| name == symbol) {
        return Err(undescribed(symbol));
    }
    let full_names: Vec<_> = listed.iter().filter(|name| may_be_short && lookup::is_short_for(symbol, name)).collect();
    if full_names.is_empty() {
        return Err(Status::invalid_argument(format!("{address} has no `{symbol}`{}", suggest::hint(symbol, listed))));
    }
    if full_names.len() > MOST_NAMESAKES {
        return Err(Status::invalid_argument(format!("{address} has {} services called `{symbol}`", full_names.len())));
    }
    for name in full_names {
        let is_known = lock(files).defines(name);
        if !is_known && !fetch(server, name, files).await? {
            return Err(undescribed(name));
        }
    }
    lock(files).set_expanded(symbol);
    Ok(())
}
