//! Turns rows into calls, one at a time.

use super::input::Input;
use super::methods::{Signature, is_final};
use super::run::Reading;
use super::{Job, encode};
use crate::Row;
use crate::read::Parts;
use crate::result_row::RowTag;
use allcall_batch::{Address, Bytes, Call, CallKind, Cancel, Code, Hint, Metadata, Method, Status};
use futures_util::{FutureExt, Stream, stream};
use rustc_hash::FxHashMap;
use std::sync::Arc;

/// The most methods that are remembered as parsed.
const MOST_REMEMBERED: usize = 1024;
/// The most unsent calls that get a row after a cancel. When rows are crossed with addresses, a few can be millions of calls.
const MOST_AFTER_CANCEL: u32 = 20_000;

/// A row, ready to go to each of its addresses.
pub(super) struct Prepared {
    pub(super) addresses: Arc<[Address]>,
    pub(super) first_index: u64,
    pub(super) input_row: u64,
    pub(super) method: Method,
    pub(super) metadata: Metadata,
    pub(super) request: Result<(Arc<Signature>, Bytes), Status>,
    pub(super) input: Option<Arc<str>>,
}

impl Prepared {
    pub(super) fn address(&self, index: u64) -> &Address {
        &self.addresses[(index - self.first_index) as usize]
    }
}

impl Job {
    /// The call with this index, of those that `row` makes.
    pub(super) fn call(&self, row: &Prepared, index: u64) -> Call {
        let address = row.address(index);
        let (mut call, kind) = match &row.request {
            Ok((signature, request)) => {
                let call = Call::new(address, signature.full_name.as_ref().unwrap_or(&row.method), request.clone());
                let call = if let Some(check) = signature.check() { call.check(check) } else { call };
                (if self.options.keeps_open { call.keep_open() } else { call }, signature.kind)
            }
            Err(status) => {
                // When no server could be asked for the schema, each call gets the error of its own server.
                let own = if is_final(status) { None } else { self.methods.failure_at(&row.method, address) };
                let call = Call::new(address, self.methods.full_name(&row.method), Bytes::new());
                (call.rejected(own.unwrap_or_else(|| status.clone())), CallKind::Unary)
            }
        };
        if !row.metadata.is_empty() {
            call = call.metadata(row.metadata.clone());
        }
        let tag = RowTag {
            index,
            input_row: row.input_row,
            input: row.input.clone(),
            is_raw: self.options.is_raw,
            has_messages: kind != CallKind::Unary || self.options.stages.each.is_some(),
        };
        call.kind(kind).sized_tag(tag, row.input.as_ref().map_or(0, |input| input.len()))
    }

    /// Finds a method's signature, asking `own` and `others` before the job's servers. The outer error ends the run; the
    /// inner one fails a row.
    pub(super) async fn signature(
        &mut self,
        method: &Method,
        own: &[Address],
        others: impl FnOnce() -> Vec<Address>,
    ) -> Result<Result<Arc<Signature>, Status>, Status> {
        let found = match self.methods.now(method, own) {
            Some(found) => found,
            None => {
                let servers = self.servers_to_ask(own, &others());
                let searched = Box::pin(self.methods.search(method, &servers)).await;
                searched.and_then(|()| self.methods.now(method, own).expect("a method that was found stays known"))
            }
        };
        match found {
            // A row that names a method which does not exist is only one bad row.
            Err(status) if self.options.method.as_ref() != Some(method) && status.code() == Code::InvalidArgument => {
                Ok(Err(status))
            }
            Err(status) if is_final(&status) => Err(status),
            found => Ok(found),
        }
    }

    /// The servers to ask for a schema, in order. One that is excluded is not called for that either.
    pub(super) fn servers_to_ask(&self, own: &[Address], others: &[Address]) -> Vec<Address> {
        let mut servers = [own, self.targets.servers(), others].concat();
        servers.retain(|server| !self.targets.exclusions().cover(server));
        servers
    }

    /// Encodes a row's request for a method.
    pub(super) async fn encode(&self, row: &Row, parts: &Parts<'_>, signature: &Signature) -> Result<Bytes, Status> {
        let encoded = match self.methods.json().zip(signature.request.as_ref()) {
            Some(schema) => encode::request(row, parts, schema, &self.options).await,
            None => encode::raw_request(row, parts, &self.options),
        };
        encoded.map_err(|status| row.located(status))
    }
}

/// The addresses of the rows ahead that call `method`. Asking them too keeps one dead server from holding up the rest.
pub(super) fn servers_ahead(input: &Input, method: &Method, usual: Option<&Method>) -> Vec<Address> {
    let calls_it = |parts: &Parts<'_>| parts.method.map_or(usual == Some(method), |own| Method::from(own) == *method);
    input.ahead().map(Row::parts).filter(calls_it).filter_map(|parts| parts.address?.parse().ok()).collect()
}

/// The calls of a run that are yet to be made.
pub(super) struct Calls {
    job: Job,
    input: Input,
    reading: Arc<Reading>,
    cancels: Vec<Cancel>,
    after_cancel: u32,
    current: Option<Prepared>,
    rows_read: u64,
    next_index: u64,
    /// Whether a table's header has been held against the schema.
    is_header_confirmed: bool,
    /// How many rows have called a method that streams its requests.
    rows_for_request_streams: u64,
    parsed_methods: FxHashMap<Box<str>, Method>,
}

impl Calls {
    pub(super) fn new(job: Job, input: Input, reading: Arc<Reading>) -> Self {
        let options = job.dispatcher.options();
        Self {
            cancels: options.get_cancel().into_iter().chain(options.get_drain()).cloned().collect(),
            job,
            input,
            reading,
            after_cancel: 0,
            current: None,
            rows_read: 0,
            next_index: 0,
            is_header_confirmed: false,
            rows_for_request_streams: 0,
            parsed_methods: FxHashMap::default(),
        }
    }

    pub(super) fn into_stream(self) -> impl Stream<Item = Call> {
        stream::unfold(Box::new(self), |mut calls| async move {
            match calls.next().await {
                Ok(next) => Some((next.map(|(job, row, index)| job.call(row, index))?, calls)),
                Err(error) => {
                    calls.reading.fail(error);
                    None
                }
            }
        })
    }

    /// The row and the index of the next call.
    pub(super) async fn next(&mut self) -> Result<Option<(&Job, &Prepared, u64)>, Status> {
        // After a cancel, only the rows that are at hand get result rows, so that the run ends soon.
        let is_cancelled = self.cancels.iter().any(Cancel::is_cancelled);
        self.after_cancel += u32::from(is_cancelled);
        if self.after_cancel > MOST_AFTER_CANCEL {
            return Ok(None);
        }
        loop {
            if let Some(index) = self.next_of_row() {
                return Ok(self.current.as_ref().map(|row| (&self.job, row, index)));
            }
            let row = if is_cancelled && self.job.options.is_live {
                let Some(at_hand) = self.input.next().now_or_never() else { return Ok(None) };
                at_hand
            } else {
                self.input.next().await
            };
            let Some(row) = row.transpose()? else {
                self.reading.end();
                if let Err(unmatched) = self.job.targets.exclusions().check_all_matched() {
                    self.job.notes.warn(unmatched.message().to_owned(), None);
                }
                return Ok(None);
            };
            self.current = self.prepare(&row).await?;
        }
    }

    fn next_of_row(&mut self) -> Option<u64> {
        let row = self.current.as_ref()?;
        let end = row.first_index + row.addresses.len() as u64;
        let index = (self.next_index..end).filter(|&index| self.job.options.takes(index)).find(|&index| {
            let is_excluded = self.job.targets.exclusions().cover(row.address(index));
            if is_excluded {
                self.reading.exclude(1);
            }
            !is_excluded
        });
        self.next_index = index.map_or(end, |index| index + 1);
        self.reading.reach(self.next_index);
        index
    }

    /// `None` if this run makes none of the row's calls. A row that does not fit is not an error here.
    async fn prepare(&mut self, row: &Row) -> Result<Option<Prepared>, Status> {
        let (parts, input_row, first_index) = (row.parts(), self.rows_read, self.next_index);
        self.rows_read += 1;
        let found_addresses = self.job.targets.of_row(input_row, parts.address).await;
        let addresses = found_addresses.clone().unwrap_or_else(|| Arc::new(["".into()]));
        let end = first_index + addresses.len() as u64;
        let exclusions = self.job.targets.exclusions();
        if !(first_index..)
            .zip(&*addresses)
            .any(|(index, address)| self.job.options.takes(index) && !exclusions.cover(address))
        {
            self.reading.exclude(self.job.count_excluded(first_index, &addresses));
            self.next_index = end;
            return Ok(None);
        }
        let found_method = self.method_of(parts.method);
        let own: &[Address] = if parts.address.is_some() { &addresses } else { &[] };
        let lacks = |part| Status::invalid_argument(format!("the row has no {part}, and none was given for all rows"));
        let fault = match (parts.fault, found_addresses, &found_method) {
            (Some(fault), ..) => Some(fault.clone()),
            (None, None, _) => Some(lacks("address")),
            (None, _, None) => Some(lacks("method")),
            _ => own.iter().flat_map(Address::replicas).find_map(|one| one.endpoint().err()),
        };
        let method = found_method.unwrap_or_else(|| "".into());
        let request = match fault {
            Some(fault) => Err(row.located(fault)),
            None => self.encode(row, &parts, &method, own).await?,
        };
        let input = self.job.options.copies_input.then(|| row.to_json().into());
        Ok(Some(Prepared { addresses, first_index, input_row, method, metadata: parts.metadata, request, input }))
    }

    /// The outer error ends the run; the inner one fails the row.
    async fn encode(
        &mut self,
        row: &Row,
        parts: &Parts<'_>,
        method: &Method,
        own: &[Address],
    ) -> Result<Result<(Arc<Signature>, Bytes), Status>, Status> {
        let found = match self.job.methods.now(method, own) {
            Some(Ok(signature)) => Ok(signature),
            _ => {
                let (input, usual) = (&mut self.input, self.job.options.method.clone());
                let others = move || {
                    input.read_what_is_ready();
                    servers_ahead(input, method, usual.as_ref())
                };
                Box::pin(self.job.signature(method, own, others)).await?
            }
        };
        let signature = match found {
            Ok(signature) => signature,
            Err(status) if status.code() == Code::InvalidArgument => return Ok(Err(row.located(status))),
            Err(status) => return Ok(Err(status)),
        };
        if let (Some(message), false) = (&signature.request, self.is_header_confirmed) {
            row.confirm_header(message)?;
            self.is_header_confirmed = true;
        }
        self.rows_for_request_streams += u64::from(signature.streams_requests);
        if signature.streams_requests && self.rows_for_request_streams == 2 {
            let warning = format!("{method} takes a stream of requests, but each call sends only one");
            self.job.notes.warn(warning, Hint::SendOneStream);
        }
        Ok(self.job.encode(row, parts, &signature).await.map(|request| (signature, request)))
    }

    /// A row's own method, or else the job's.
    fn method_of(&mut self, own: Option<&str>) -> Option<Method> {
        let Some(text) = own else { return self.job.options.method.clone() };
        if let Some(method) = self.parsed_methods.get(text) {
            return Some(method.clone());
        }
        let method = Method::from(text);
        if self.parsed_methods.len() < MOST_REMEMBERED && text.len() <= MOST_REMEMBERED {
            self.parsed_methods.insert(text.into(), method.clone());
        }
        Some(method)
    }
}
