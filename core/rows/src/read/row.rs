//! One row of input, and the parts of a call that it gives.

use super::json_call::JsonCall;
use super::table::TableRow;
use super::{Broken, Layout, Setup, names};
use crate::json;
use crate::value::Value;
use allcall_batch::{Address, Cancel, Metadata, Status};
use allcall_schema::{CellOptions, MessageDescriptor};
use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

/// One row of input: a request, or a call with its own address, method or headers. Whether it fits its method is found
/// out when the job encodes it.
pub struct Row {
    /// The input that it is from, and the line that it starts on.
    origin: Option<(Arc<Setup>, u64)>,
    body: Body,
}

enum Body {
    Request(Box<str>),
    Call(Box<JsonCall>),
    Cells(Box<TableRow>),
    #[cfg(feature = "jq")]
    Given(Box<super::Given>),
}

/// What a row says of its call. The job gives the rest.
#[derive(Default)]
pub(crate) struct Parts<'a> {
    pub(crate) address: Option<&'a str>,
    pub(crate) method: Option<&'a str>,
    pub(crate) request: Option<Request<'a>>,
    pub(crate) metadata: Metadata,
    /// Why the call cannot be made. The other parts still say which call it is.
    pub(crate) fault: Option<&'a Status>,
}

/// A request that is yet to be encoded.
#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    Json(&'a str),
    Cells(&'a TableRow),
}

impl Row {
    /// A request as JSON. For a job without a schema, that is a string of base64.
    pub fn request(json: impl Into<Box<str>>) -> Self {
        Self { origin: None, body: Body::Request(json.into()) }
    }

    /// A JSON object with any of `address`, `method`, `request` and `metadata`.
    pub fn call(json: impl Into<Box<str>>) -> Self {
        Self { origin: None, body: Body::Call(Box::new(JsonCall::new(json.into()))) }
    }

    /// A row of a program's own values.
    #[cfg(feature = "jq")]
    #[doc(hidden)]
    pub fn given(given: super::Given) -> Self {
        Self { origin: None, body: Body::Given(Box::new(given)) }
    }

    #[cfg(feature = "jq")]
    pub(crate) fn as_given(&self) -> Option<&super::Given> {
        if let Body::Given(given) = &self.body { Some(given) } else { None }
    }

    pub(super) fn of_json(setup: &Arc<Setup>, line: u64, json: Box<str>) -> Self {
        let row = if setup.options.layout == Layout::Calls { Self::call(json) } else { Self::request(json) };
        Self { origin: Some((setup.clone(), line)), ..row }
    }

    pub(super) fn of_cells(setup: &Arc<Setup>, line: u64, cells: TableRow) -> Self {
        Self { origin: Some((setup.clone(), line)), body: Body::Cells(Box::new(cells)) }
    }

    /// The line that it starts on, if a [`Reader`](crate::Reader) gave it. For a sheet or Arrow, its row, from 1.
    pub fn line(&self) -> Option<u64> {
        self.origin.as_ref().map(|(_, line)| *line)
    }

    /// The names of its columns, if it is from a table.
    #[doc(hidden)]
    pub fn header(&self) -> Option<&[String]> {
        self.cells().map(TableRow::header_names)
    }

    /// The types of its columns, if it is from Arrow.
    #[cfg(feature = "arrow")]
    #[doc(hidden)]
    pub fn arrow_schema(&self) -> Option<&arrow_schema::SchemaRef> {
        self.cells()?.arrow_schema()
    }

    /// Roughly the memory that it takes, for bounding how far an input is read ahead.
    pub fn size(&self) -> usize {
        64 + match &self.body {
            Body::Request(json) => json.len(),
            Body::Call(call) => call.size(),
            Body::Cells(cells) => cells.size(),
            #[cfg(feature = "jq")]
            Body::Given(given) => given.size(),
        }
    }

    /// The row as one line of JSON, without a call's metadata or the secrets of its address. The cells of a table
    /// stand under their columns' names, and those of CSV are strings.
    pub fn to_json(&self) -> String {
        match &self.body {
            Body::Request(json) => json::on_one_line(json),
            Body::Call(call) => call.to_json(),
            Body::Cells(cells) => cells.to_json(),
            #[cfg(feature = "jq")]
            Body::Given(given) => given.to_json(),
        }
    }

    /// What a [map](crate::JobOptions::map) sees: the same as [`to_json`](Self::to_json).
    pub(crate) fn value(&self) -> Value {
        match &self.body {
            Body::Request(json) => Value::untyped(json),
            Body::Call(call) => Value::untyped(&call.to_json()),
            Body::Cells(cells) => cells.value(),
            #[cfg(feature = "jq")]
            Body::Given(given) => Value::untyped(&given.to_json()),
        }
    }

    /// The JSON of a table's cell or of a JSON row's member, on one line. A call also has the members of its request.
    pub(crate) fn column(&self, name: &str) -> Option<String> {
        let member = |object: &str, name| {
            let members = json::members(object)?;
            names::find(name, members.iter().map(|(name, value)| (&**name, *value))).map(json::on_one_line)
        };
        match &self.body {
            Body::Request(json) => member(json, name),
            Body::Call(call) => {
                let json = call.to_json();
                member(&json, name).or_else(|| member(&member(&json, "request")?, name))
            }
            Body::Cells(cells) => cells.column(name),
            #[cfg(feature = "jq")]
            Body::Given(given) => member(&given.to_json(), name),
        }
    }

    /// How its text is typed, if it is from a table.
    #[doc(hidden)]
    pub fn cell_options(&self) -> Option<&CellOptions> {
        #[cfg(feature = "jq")]
        if let Some(given) = self.as_given() {
            return given.cells.as_ref();
        }
        self.cells().map(TableRow::cell_options)
    }

    /// The signal that ends this row's calls alone.
    pub(crate) fn cancel(&self) -> Option<Cancel> {
        match &self.body {
            #[cfg(feature = "jq")]
            Body::Given(given) => given.cancel.clone(),
            _ => None,
        }
    }

    /// The first member of a JSON call that is neither one of its parts nor `kept`.
    pub(crate) fn unknown_member(&self, kept: &[String]) -> Option<Cow<'_, str>> {
        if let Body::Call(call) = &self.body { call.unknown_member(kept) } else { None }
    }

    pub(crate) fn parts(&self) -> Parts<'_> {
        match &self.body {
            Body::Request(json) => Parts { request: Some(Request::Json(json)), ..Parts::default() },
            Body::Call(call) => call.parts(),
            Body::Cells(cells) => cells.parts(),
            #[cfg(feature = "jq")]
            Body::Given(given) => given.parts(),
        }
    }

    /// The record, if it is from a table.
    pub(crate) fn cells(&self) -> Option<&TableRow> {
        if let Body::Cells(cells) = &self.body { Some(cells) } else { None }
    }

    /// Whether it could name a method of its own.
    pub(crate) fn is_call(&self) -> bool {
        #[cfg(feature = "jq")]
        if let Some(given) = self.as_given() {
            return given.address.is_some() || given.method.is_some();
        }
        matches!(self.body, Body::Call(_)) || self.setup().is_some_and(|setup| setup.options.layout == Layout::Calls)
    }

    pub(crate) fn ignores_unknown_columns(&self) -> bool {
        self.setup().is_some_and(|setup| setup.options.ignores_unknown_columns)
    }

    /// Fails for a row of a table whose header, chosen before the schema came, is not one for `message`.
    pub(crate) fn confirm_header(&self, message: &MessageDescriptor) -> Result<(), Status> {
        self.cells().map_or(Ok(()), |cells| cells.confirm_header(message))
    }

    /// Puts the row's input and line before the message.
    pub(crate) fn located(&self, cause: Status) -> Status {
        match &self.origin {
            Some((setup, line)) => setup.located(Broken { line: *line, cause }),
            None => cause,
        }
    }

    fn setup(&self) -> Option<&Setup> {
        self.origin.as_ref().map(|(setup, _)| &**setup)
    }
}

/// A row may hold secrets, so only its line is shown.
impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Row").field("line", &self.line()).finish_non_exhaustive()
    }
}

/// An address, or a list of them, without credentials, a query or a fragment.
pub(super) fn masked(addresses: &str) -> Cow<'_, str> {
    if !addresses.contains(['@', '?', '#']) {
        return addresses.into();
    }
    // The whole goes first, since a password may hold a comma.
    let whole = Address::from(addresses);
    Vec::from_iter(whole.as_str().split(',').map(|one| Address::from(one).to_string())).join(",").into()
}
