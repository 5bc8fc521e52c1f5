//! Turns rows into calls, one at a time.

use super::args::Shard;
use super::codec::{Codec, Signature};
use super::length::Counted;
use super::misses::Misses;
use super::targets::Targets;
use crate::input::{Parts, Row, Rows};
use crate::results::IndexSet;
use allcall::schema::MessageDescriptor;
use allcall::{Address, Bytes, Call, Cancel, Code, Metadata, Method, Status};
use futures_util::{Stream, future::join_all};
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::rc::Rc;

/// The most methods that are remembered as parsed.
const MAX_REMEMBERED: usize = 1024;
/// The most unsent calls that get a row after a signal. With `--cross`, a few rows can be millions of calls.
const MAX_AFTER_INTERRUPT: u32 = 20_000;

/// What a call's rows need, apart from its outcome.
#[derive(Clone)]
pub(super) struct Note {
    /// The call's position in the whole input.
    pub(super) index: u64,
    /// `None` for a call that was rejected.
    pub(super) signature: Option<Rc<Signature>>,
    pub(super) input: Option<Rc<str>>,
}

/// What the plan tells the writer of rows.
#[derive(Default)]
pub(super) struct Ledger {
    /// The calls that have no outcome yet, by their position in the batch.
    pub(super) notes: FxHashMap<u64, Note>,
    /// The index of the first call that has not been read, until the input ends.
    pub(super) unread: Option<u64>,
    /// Why reading stopped.
    pub(super) error: Option<Status>,
}

/// The settings that rows are read by.
pub(super) struct Rules {
    /// The input's name, for messages.
    pub(super) name: String,
    pub(super) method: Option<Method>,
    /// The JSON for rows that have no request.
    pub(super) request: Option<Box<str>>,
    pub(super) rows_are_calls: bool,
    pub(super) lenient: bool,
    pub(super) copies_input: bool,
    pub(super) shard: Shard,
    /// The calls that an earlier run finished.
    pub(super) done: IndexSet,
}

impl Rules {
    fn wants(&self, index: u64) -> bool {
        self.shard.takes(index) && !self.done.contains(index)
    }
}

/// A row, ready to go to each of its addresses.
struct Prepared {
    addresses: Rc<[Address]>,
    first_index: u64,
    method: Method,
    metadata: Metadata,
    request: Result<(Rc<Signature>, Bytes), Status>,
    input: Option<Rc<str>>,
}

/// The calls of a run.
pub(super) struct Plan {
    pub(super) rules: Rules,
    pub(super) targets: Targets,
    pub(super) rows: Rows,
    /// Whether the batch is one of streams, among which a unary call must be marked.
    pub(super) may_stream: bool,
    /// How many calls it makes, if that is known beforehand.
    pub(super) length: Option<u64>,
    /// Whether a table's header has been held against the schema.
    is_confirmed: bool,
    codec: Rc<Codec>,
    ledger: Rc<RefCell<Ledger>>,
    current: Option<Prepared>,
    rows_read: usize,
    next_index: u64,
    admitted: u64,
    after_interrupt: u32,
    methods: FxHashMap<Box<str>, Method>,
    misses: Misses,
}

impl Plan {
    /// A plan that has no rows yet.
    pub(super) fn new(rules: Rules, targets: Targets, codec: Rc<Codec>, ledger: Rc<RefCell<Ledger>>) -> Self {
        ledger.borrow_mut().unread = Some(0);
        Self {
            rules,
            targets,
            rows: Rows::of([]),
            may_stream: true,
            length: None,
            is_confirmed: false,
            codec,
            ledger,
            current: None,
            rows_read: 0,
            next_index: 0,
            admitted: 0,
            after_interrupt: 0,
            methods: FxHashMap::default(),
            misses: Misses::default(),
        }
    }

    /// The calls. Once `interrupt` is given no more of a file is read, so that the run ends soon.
    pub(super) fn calls(self, interrupt: Cancel) -> impl Stream<Item = Call> {
        let length = self.length;
        let calls = futures_util::stream::unfold(Box::new((self, interrupt)), |mut state| async move {
            let (plan, interrupt) = &mut *state;
            let call = plan.next(interrupt).await.map_err(|error| plan.ledger.borrow_mut().error = Some(error));
            Some((call.ok()??, state))
        });
        Counted::new(calls, length)
    }

    async fn next(&mut self, interrupt: &Cancel) -> Result<Option<Call>, Status> {
        self.after_interrupt += u32::from(interrupt.is_cancelled());
        if self.after_interrupt > MAX_AFTER_INTERRUPT {
            return Ok(None);
        }
        loop {
            if let Some(call) = self.next_of_row() {
                return Ok(Some(call));
            }
            if self.rows.must_wait() && interrupt.is_cancelled() {
                return Ok(None);
            }
            let Some(row) = self.rows.next().await.transpose()? else {
                self.ledger.borrow_mut().unread = None;
                return Ok(None);
            };
            self.current = self.prepare(&row).await?;
        }
    }

    fn next_of_row(&mut self) -> Option<Call> {
        let row = self.current.as_ref()?;
        let end = row.first_index + row.addresses.len() as u64;
        let index = (self.next_index..end).find(|&index| self.rules.wants(index));
        self.next_index = index.map_or(end, |index| index + 1);
        let index = index?;

        let address = &row.addresses[(index - row.first_index) as usize];
        let (call, signature) = match &row.request {
            Ok((signature, request)) => (Call::new(address, &row.method, request.clone()), Some(signature.clone())),
            Err(status) => {
                let own_cause =
                    self.misses.cause(&row.method, address).filter(|_| status.code() != Code::InvalidArgument);
                (Call::new(address, &row.method, Bytes::new()).rejected(own_cause.unwrap_or(status).clone()), None)
            }
        };
        let is_stream = signature.as_ref().is_some_and(|signature| signature.is_stream);
        let call = if self.may_stream && !is_stream { call.unary() } else { call };
        let mut ledger = self.ledger.borrow_mut();
        ledger.notes.insert(self.admitted, Note { index, signature, input: row.input.clone() });
        ledger.unread = Some(self.next_index);
        self.admitted += 1;
        Some(if row.metadata.is_empty() { call } else { call.metadata(row.metadata.clone()) })
    }

    /// `None` if none of the row's calls is wanted. A row that does not fit is not an error here.
    async fn prepare(&mut self, row: &Row) -> Result<Option<Prepared>, Status> {
        let Parts { address, method, request, metadata, mut fault } = row.parts(self.rules.lenient);
        let mut lacks = |part: &str| {
            let message = format!("the row has no {part}, and the command line gives none");
            fault.get_or_insert(Status::invalid_argument(message));
        };
        let addresses = match &address {
            Some(own) => self.targets.own(own).await,
            None => self.targets.for_row(self.rows_read).unwrap_or_else(|| {
                lacks("address");
                Rc::new(["".into()])
            }),
        };
        self.rows_read += 1;
        let first_index = self.next_index;
        if !(first_index..first_index + addresses.len() as u64).any(|index| self.rules.wants(index)) {
            self.next_index += addresses.len() as u64;
            return Ok(None);
        }
        let method = self.method_of(method.as_deref()).unwrap_or_else(|| {
            lacks("method");
            "".into()
        });

        let own: &[Address] = if address.is_some() { &addresses } else { &[] };
        let fault = fault.or_else(|| own.iter().flat_map(Address::replicas).find_map(|one| one.endpoint().err()));
        let signature = match (fault, self.codec.known(&method)) {
            (Some(fault), _) => Err(fault),
            (None, Some(signature)) => Ok(signature),
            (None, None) => Box::pin(self.signature(&method, own)).await?,
        };
        if let (Ok(signature), false) = (&signature, self.is_confirmed) {
            confirm_header(row, signature)?;
            self.is_confirmed = true;
        }
        let request = match signature {
            Ok(signature) => {
                let encoded = self.codec.encode(&signature, request, self.rules.request.as_deref()).await;
                encoded.map(|request| (signature, request))
            }
            Err(status) => Err(status),
        };
        let request = request.map_err(|status| match row.line() {
            Some(line) if status.code() == Code::InvalidArgument => {
                status.within(format_args!("{}, line {line}", self.rules.name))
            }
            _ => status,
        });
        let input = self.rules.copies_input.then(|| row.to_json().into());
        Ok(Some(Prepared { addresses, first_index, method, metadata, request, input }))
    }

    /// A row's own method, or else the command line's.
    fn method_of(&mut self, own: Option<&str>) -> Option<Method> {
        let Some(text) = own else { return self.rules.method.clone() };
        if !self.methods.contains_key(text) {
            if self.methods.len() == MAX_REMEMBERED {
                self.methods.clear();
            }
            self.methods.insert(text.into(), text.into());
        }
        self.methods.get(text).cloned()
    }

    /// The type of a method's requests, if it can be had before any row is read.
    pub(super) async fn request_type(&mut self, method: &Method) -> Result<Option<MessageDescriptor>, Status> {
        let found = if self.targets.servers().is_empty() {
            // Only the schema's files can tell. Reflection waits for the rows' servers.
            self.codec.find(method, &[]).await
        } else {
            self.signature(method, &[]).await?
        };
        Ok(found.ok().and_then(|signature| signature.request.clone()))
    }

    /// Starts the searches for these methods side by side. The schema remembers what comes of them.
    pub(super) async fn look_ahead(&self, methods: &[(Method, Option<Address>)]) {
        let search = async |(method, own): &(Method, Option<Address>)| {
            let _ = self.codec.find(method, &self.servers_for(method, own.as_slice())).await;
        };
        join_all(methods.iter().map(search)).await;
    }

    /// Whom to ask for a method. That includes the servers of the rows that wait, so that one dead
    /// server holds nothing up.
    fn servers_for(&self, method: &Method, own: &[Address]) -> Vec<Address> {
        let mut servers = Vec::from_iter(own.iter().flat_map(Address::replicas).cloned().chain(self.targets.servers()));
        for parts in self.rows.ready().map(|row| row.parts(true)) {
            let its_method = parts.method.map(|own| own.as_ref().into()).or_else(|| self.rules.method.clone());
            if its_method.as_ref() == Some(method) {
                servers.extend(parts.address.and_then(|address| address.parse().ok()));
            }
        }
        servers
    }

    /// Finds a method's signature. The outer error ends the run; the inner one fails the row.
    pub(super) async fn signature(
        &mut self,
        method: &Method,
        own: &[Address],
    ) -> Result<Result<Rc<Signature>, Status>, Status> {
        if let Some(signature) = self.codec.known(method) {
            return Ok(Ok(signature));
        }
        if let Some(status) = self.misses.recent(method, own.iter().flat_map(Address::replicas)) {
            return Ok(Err(status));
        }
        let servers = self.servers_for(method, own);
        match self.misses.search(&self.codec, method, servers).await {
            // A row that names a method which does not exist is only one bad row.
            Err(status) if self.rules.method.as_ref() != Some(method) && status.code() == Code::InvalidArgument => {
                Ok(Err(status))
            }
            Err(status) if crate::schema::is_fatal(&status) => Err(status),
            found => Ok(found),
        }
    }
}

/// Fails for a row of a table whose header, chosen before the schema came, does not suit it.
pub(super) fn confirm_header(row: &Row, signature: &Signature) -> Result<(), Status> {
    row.cells().zip(signature.request.as_ref()).map_or(Ok(()), |(row, message)| row.confirm_header(message))
}
