//! Finds where each row goes: its addresses, the indices of its calls, and its method.

use super::Job;
use super::input::Input;
use super::input_progress::InputProgress;
use super::methods::Signature;
use super::time_limit::TimeLimit;
use crate::read::Parts;
use crate::tags::InputRow;
use crate::{Row, json};
use allcall_batch::{Address, Cancel, Code, Hint, Metadata, Method, Status};
use allcall_schema::is_lookup_refused;
use futures_util::FutureExt;
use rustc_hash::FxHashMap;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::time::Duration;

/// The most methods that are remembered as parsed.
const MOST_REMEMBERED: usize = 1024;

/// A row of which this run makes at least one call.
pub(super) struct RoutedRow {
    pub(super) row: Row,
    pub(super) input: InputRow,
    pub(super) addresses: Arc<[Address]>,
    pub(super) method: Method,
    pub(super) metadata: Metadata,
    /// Its method, or why its calls fail without being sent.
    pub(super) signature: Result<Arc<Signature>, Status>,
}

pub(super) enum Next<T> {
    Some(T),
    /// A live input has not ended, but its next row is not waited for.
    NotAtHand,
    End,
}

impl Job {
    /// `index` is that of the row's first call, and `position` its own place in the input.
    fn input_row(&self, row: &Row, index: u64, position: u64) -> InputRow {
        let column = |name| (name, row.column(String::as_str(name)).unwrap_or_else(|| "null".to_owned()));
        let kept = match self.options.kept.as_slice() {
            _ if self.options.copies_input => Some(row.to_json()),
            [] => None,
            names => Some(json::object(names.iter().map(column))),
        };
        InputRow {
            index,
            position,
            line: row.line().and_then(NonZeroU64::new),
            kept: kept.map(Into::into),
            #[cfg(feature = "jq")]
            key: None,
        }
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
            Err(status) if is_lookup_refused(&status) => Err(status),
            found => Ok(found),
        }
    }

    /// The servers to ask for a schema, in order. One that is excluded is not called for that either.
    pub(super) fn servers_to_ask(&self, own: &[Address], others: &[Address]) -> Vec<Address> {
        let mut servers = [own, self.targets.servers(), others].concat();
        servers.retain(|server| !self.targets.exclusions().cover(server));
        servers
    }
}

/// The addresses of the rows ahead that call `method`. Asking them too keeps one dead server from holding up the rest.
pub(super) fn servers_ahead(input: &Input, method: &Method, usual: Option<&Method>) -> Vec<Address> {
    let calls_it = |parts: &Parts<'_>| parts.method.map_or(usual == Some(method), |own| Method::from(own) == *method);
    input.ahead().map(Row::parts).filter(calls_it).filter_map(|parts| parts.address?.parse().ok()).collect()
}

/// A job with the rows that it has yet to route.
pub(super) struct Routing {
    pub(super) job: Job,
    input: Input,
    pub(super) progress: Arc<InputProgress>,
    cancels: Vec<Cancel>,
    rows_read: u64,
    /// The index of the next row's first call.
    pub(super) next_index: u64,
    /// Whether a table's header has been held against the schema.
    is_header_confirmed: bool,
    /// How many rows have sent their one request to a method that takes a stream of them.
    rows_for_request_streams: u64,
    parsed_methods: FxHashMap<Box<str>, Method>,
}

impl Routing {
    pub(super) fn new(job: Job, input: Input, progress: Arc<InputProgress>) -> Self {
        let options = job.dispatcher.options();
        Self {
            cancels: options.get_cancel().into_iter().chain(options.get_drain()).cloned().collect(),
            job,
            input,
            progress,
            rows_read: 0,
            next_index: 0,
            is_header_confirmed: false,
            rows_for_request_streams: 0,
            parsed_methods: FxHashMap::default(),
        }
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancels.iter().any(Cancel::is_cancelled)
    }

    /// The next row that makes a call. With `patience`, the input is waited for no longer than that.
    pub(super) async fn next(&mut self, patience: Option<Duration>) -> Result<Next<RoutedRow>, Status> {
        loop {
            // After a cancel, only the rows that are at hand get result rows, so that the run ends soon.
            let patience =
                if self.job.options.is_live && self.is_cancelled() { Some(Duration::ZERO) } else { patience };
            let row = match patience {
                None => Some(self.input.next().await),
                Some(patience) => match self.input.next().now_or_never() {
                    None if !patience.is_zero() => {
                        let limit = TimeLimit::from_now(self.job.dispatcher.clock(), Some(patience));
                        Box::pin(limit.run(self.input.next())).await
                    }
                    at_hand => at_hand,
                },
            };
            let Some(row) = row else { return Ok(Next::NotAtHand) };
            let Some(row) = row.transpose()? else { return Ok(Next::End) };
            if let Some(routed) = self.route(row).await? {
                return Ok(Next::Some(routed));
            }
        }
    }

    /// Whether two rows can be in one call, to each address that this run sends them to.
    pub(super) fn can_join(&self, first: &RoutedRow, other: &RoutedRow) -> bool {
        let takes = |row: &RoutedRow, place: u64| self.job.options.takes(row.input.index + place);
        other.signature.is_ok()
            && (Arc::ptr_eq(&first.addresses, &other.addresses) || first.addresses == other.addresses)
            && first.row.cell_options() == other.row.cell_options()
            && (&first.method, &first.metadata) == (&other.method, &other.metadata)
            && (0..first.addresses.len() as u64).all(|place| takes(first, place) == takes(other, place))
    }

    /// `None` if this run makes none of the row's calls. A row that does not fit is not an error here.
    async fn route(&mut self, row: Row) -> Result<Option<RoutedRow>, Status> {
        let (parts, position, first_index) = (row.parts(), self.rows_read, self.next_index);
        self.rows_read += 1;
        let found_addresses = self.job.targets.of_row(position, parts.address).await;
        let addresses = found_addresses.clone().unwrap_or_else(|| Arc::new(["".into()]));
        self.next_index += addresses.len() as u64;
        #[cfg(feature = "jq")]
        self.job.check_key(&row, &addresses, first_index..self.next_index)?;
        let exclusions = self.job.targets.exclusions();
        if !(first_index..)
            .zip(&*addresses)
            .any(|(index, address)| self.job.options.takes(index) && !exclusions.cover(address))
        {
            self.progress.exclude(self.job.count_excluded(first_index, &addresses));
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
        let signature = match fault {
            Some(fault) => Err(row.located(fault)),
            None => self.signature(&row, &method, own).await?,
        };
        let (input, metadata) = (self.job.input_row(&row, first_index, position), parts.metadata);
        #[cfg(feature = "jq")]
        let input = InputRow { key: self.job.call_key(&row, &addresses)?, ..input };
        Ok(Some(RoutedRow { row, input, addresses, method, metadata, signature }))
    }

    /// The outer error ends the run; the inner one fails the row.
    async fn signature(
        &mut self,
        row: &Row,
        method: &Method,
        own: &[Address],
    ) -> Result<Result<Arc<Signature>, Status>, Status> {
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
        if signature.streams_requests && self.job.options.map.is_none() && !self.job.options.has_batches() {
            self.rows_for_request_streams += 1;
            if self.rows_for_request_streams == 2 {
                let warning = format!("{method} takes a stream of requests, but each call sends only one");
                self.job.notes.warn(warning, Hint::SendOneStream);
            }
        }
        Ok(Ok(signature))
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
