//! Works out a step's `when`, `to`, `request` and `headers`, and broadcasts their results to calls.

use super::request::Request;
use super::values::Scope;
use crate::definition::Step;
use allcall_batch::{Address, Cancel, Code, Metadata, Status};
use allcall_jq::Value;
use allcall_rows::{Given, Row, add_metadata, counted};
use allcall_schema::{CellOptions, Node, Tree};

/// The most calls of one step in one run.
const MOST_CALLS: usize = 1_000_000;

/// The calls of one step in one run. Each list has one entry for all calls, or one for each.
pub(super) struct Calls {
    /// An entry of a step that spreads is a comma list of replicas.
    addresses: Vec<String>,
    requests: Vec<Request>,
    headers: Vec<Metadata>,
    is_cross: bool,
    pub(super) count: usize,
}

impl Calls {
    /// `None` if the step's `when` says that it does not run.
    pub(super) fn of(step: &Step, scope: &Scope<'_>, max_bytes: usize) -> Result<Option<Self>, Status> {
        if let Some(when) = &step.when {
            let result = scope.at_most_one(when, "`any` or `all` makes one of several")?;
            match result.as_ref().map(Tree::node) {
                Some(Node::Bool(true)) => {}
                None | Some(Node::Null | Node::Bool(false)) => return Ok(None),
                // To jq, the text "false", the number 0 and an empty list are all true.
                Some(other) => {
                    let cause = format!("it gives {}, and must give true or false; {TRUE_OR_FALSE}", kind(&other));
                    return Err(scope.blame(when, Status::invalid_argument(cause)));
                }
            }
        }
        let addresses = addresses(&scope.results(&step.to)?, step.settings.spread);
        let addresses = addresses.map_err(|error| scope.blame(&step.to, error))?;
        let requests = match &step.request {
            Some(request) => {
                requests(&scope.results(request)?, max_bytes).map_err(|error| scope.blame(request, error))?
            }
            None => vec![Request::empty()],
        };
        let is_cross = step.settings.cross;
        let count = match (addresses.len(), requests.len()) {
            (addresses, requests) if is_cross => addresses.saturating_mul(requests),
            (_, 0) => 0,
            (count, 1) | (1, count) => count,
            (addresses, requests) if addresses == requests => requests,
            (addresses, requests) => {
                let advice = if addresses == 0 || step.settings.spread { "" } else { CROSS_OR_SPREAD };
                let (addresses, requests) = (counted(addresses as u64, "address"), counted(requests as u64, "request"));
                return Err(Status::invalid_argument(format!("cannot broadcast: {addresses} but {requests}{advice}")));
            }
        };
        if count > MOST_CALLS {
            return Err(Status::new(
                Code::ResourceExhausted,
                format!("it has {count} calls, and at most {MOST_CALLS} can be made"),
            ));
        }
        let mut calls = Self { addresses, requests, headers: vec![Metadata::new()], is_cross, count };
        if let Some(formula) = step.headers.as_ref().filter(|_| count > 0) {
            let results = scope.secret_results(formula)?;
            calls.set_headers(&results).map_err(|error| scope.blame(formula, error))?;
        }
        Ok(Some(calls))
    }

    fn set_headers(&mut self, results: &[Value]) -> Result<(), Status> {
        if self.count == 1 && !results.is_empty() {
            self.count = results.len();
        }
        if results.len() != 1 && results.len() != self.count {
            let (results, calls) = (counted(results.len() as u64, "result"), counted(self.count as u64, "call"));
            return Err(Status::invalid_argument(format!("cannot broadcast: it gives {results} for {calls}")));
        }
        self.headers = results.iter().map(metadata).collect::<Result<_, _>>()?;
        Ok(())
    }

    /// The servers to ask for the schema, and the headers that go with them. A header may be a secret between a call and
    /// its server, so with any, only the first server is asked.
    pub(super) fn for_reflection(&self) -> (Vec<Address>, &Metadata) {
        let headers = &self.headers[0];
        let servers = self.addresses.iter().take(if self.headers.len() > 1 { 1 } else { usize::MAX });
        (servers.flat_map(|list| list.split(',')).filter_map(|server| server.parse().ok()).collect(), headers)
    }

    /// The rows of the step's job, in the order of the calls.
    pub(super) fn into_rows(self, cells: CellOptions, cancel: Option<Cancel>) -> impl Iterator<Item = Row> + use<> {
        (0..self.count).map(move |call| {
            let request = if self.is_cross { call / self.addresses.len() } else { call };
            Row::given(Given {
                address: Some(self.addresses[call % self.addresses.len()].clone()),
                metadata: self.headers[call % self.headers.len()].clone(),
                request: self.requests[request % self.requests.len()].clone().given(),
                cells: Some(cells.clone()),
                cancel: cancel.clone(),
                ..Given::default()
            })
        })
    }
}

const TRUE_OR_FALSE: &str = "compare it with something, or give the input a default of true or false";
const CROSS_OR_SPREAD: &str =
    "; add `cross: true` to send every request to every address, or `spread: true` to send each to one";

fn requests(results: &[Value], max_bytes: usize) -> Result<Vec<Request>, Status> {
    let mut bytes = 0_usize;
    let copy = |result| {
        let request = Request::of(result);
        bytes = bytes.saturating_add(request.size);
        if bytes > max_bytes { Err(too_large("requests", max_bytes)) } else { Ok(request) }
    };
    results.iter().map(copy).collect()
}

pub(super) fn too_large(what: &str, max_bytes: usize) -> Status {
    Status::new(Code::ResourceExhausted, format!("its {what} take more than a step's limit of {max_bytes} bytes"))
}

/// A result is an address, a comma list or an array. For a step that spreads, each array is a set of replicas, and without
/// arrays all results together are one.
pub(super) fn addresses(results: &[Value], spreads: bool) -> Result<Vec<String>, Status> {
    let mut addresses = Vec::with_capacity(results.len());
    let has_sets = spreads && results.iter().any(|result| result.node() == Node::List);
    for result in results {
        let start = addresses.len();
        add_addresses(result, &mut addresses)?;
        if has_sets {
            let set = addresses.split_off(start).join(",");
            addresses.push(set);
        }
    }
    addresses.retain(|set| !has_sets || results.len() > 1 || !set.is_empty());
    Ok(if spreads && !has_sets && addresses.len() > 1 { vec![addresses.join(",")] } else { addresses })
}

fn add_addresses(result: &dyn Tree, addresses: &mut Vec<String>) -> Result<(), Status> {
    match result.node() {
        _ if addresses.len() > MOST_CALLS => {
            Err(Status::new(Code::ResourceExhausted, format!("it gives more than {MOST_CALLS} addresses")))
        }
        Node::Text(list) => {
            let list = list.trim_end().trim_end_matches(',').split(',');
            addresses.extend(list.take(MOST_CALLS + 1).map(|address| address.trim().to_owned()));
            Ok(())
        }
        Node::List => {
            let mut added = Ok(());
            result.parts(&mut |_, item| {
                added = add_addresses(item, addresses);
                added.is_ok()
            });
            added
        }
        other => {
            let kind = kind(&other);
            Err(Status::invalid_argument(format!("an address is a string such as \"host:443\", and this is {kind}")))
        }
    }
}

fn kind(node: &Node<'_>) -> &'static str {
    match node {
        Node::Null => "null",
        Node::Bool(_) => "true or false",
        Node::Whole(_) | Node::Float(_) => "a number",
        Node::Text(_) => "text",
        Node::List => "a list",
        Node::Object => "an object",
        Node::Bytes(_) | Node::Other => "bytes",
    }
}

fn metadata(result: &Value) -> Result<Metadata, Status> {
    let mut metadata = Metadata::new();
    match result.node() {
        Node::Null => {}
        Node::Object => add_metadata(&mut metadata, &result.to_json())
            .map_err(|error| Status::invalid_argument(error.message().replace("`metadata`", "it")))?,
        _ => return Err(Status::invalid_argument("it must give an object, as in {authorization: $token}")),
    }
    Ok(metadata)
}
