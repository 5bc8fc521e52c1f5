//! One row of input, and the parts of a call that it gives.

use crate::{json, table};
use allcall::{Address, Metadata, Status};
use serde_json::Value;
use std::borrow::Cow;

/// A row as it was read. Its JSON is well formed, but may not fit.
pub(crate) enum Row {
    /// The JSON of a `-d`.
    Data(Box<str>),
    /// A value of `--requests`.
    Request { line: u64, json: Box<str> },
    /// A value of `--calls`.
    Call { line: u64, json: Box<str> },
    /// A record of a CSV or TSV file.
    Table(Box<table::Row>),
}

/// What a row says of its call. The command line gives the rest.
#[derive(Default)]
pub(crate) struct Parts<'a> {
    pub(crate) address: Option<Cow<'a, str>>,
    pub(crate) method: Option<Cow<'a, str>>,
    pub(crate) request: Option<Request<'a>>,
    pub(crate) metadata: Metadata,
    /// Why the call cannot be made. The other parts still say which call it is.
    pub(crate) fault: Option<Status>,
}

/// A request that is yet to be encoded.
#[derive(Clone, Copy)]
pub(crate) enum Request<'a> {
    Json(&'a str),
    Cells(&'a table::Row),
}

impl Row {
    /// The line that it starts on, if it is from a file.
    pub(crate) fn line(&self) -> Option<u64> {
        match self {
            Self::Data(_) => None,
            Self::Request { line, .. } | Self::Call { line, .. } => Some(*line),
            Self::Table(row) => Some(row.line()),
        }
    }

    /// The record, if it is from a table.
    pub(crate) fn cells(&self) -> Option<&table::Row> {
        if let Self::Table(row) = self { Some(row) } else { None }
    }

    /// Roughly the memory that it takes.
    pub(super) fn size(&self) -> usize {
        64 + match self {
            Self::Data(json) | Self::Request { json, .. } | Self::Call { json, .. } => json.len(),
            Self::Table(row) => row.size(),
        }
    }

    /// Takes the row apart. With `lenient`, a call may have members that mean nothing here.
    pub(crate) fn parts(&self, lenient: bool) -> Parts<'_> {
        match self {
            Self::Data(json) | Self::Request { json, .. } => {
                Parts { request: Some(Request::Json(json)), ..Parts::default() }
            }
            Self::Call { json, .. } => call_parts(json, lenient),
            Self::Table(row) => {
                let metadata = row.metadata().and_then(|mut metadata| {
                    row.metadata_json().map_or(Ok(()), |json| add_metadata(&mut metadata, json)).map(|()| metadata)
                });
                Parts {
                    address: row.address().map(Cow::from),
                    method: row.method().map(Cow::from),
                    request: Some(Request::Cells(row)),
                    fault: metadata.as_ref().err().cloned(),
                    metadata: metadata.unwrap_or_default(),
                }
            }
        }
    }

    /// The row as one line of JSON, without a call's metadata or the secrets of its address.
    pub(crate) fn to_json(&self) -> String {
        let json = match self {
            Self::Data(json) | Self::Request { json, .. } => return json::on_one_line(json),
            Self::Table(row) => return row.to_json(masked),
            Self::Call { json, .. } => json::on_one_line(json),
        };
        let Some(members) = json::members(&json) else { return json };
        let is = |name: &str, part| name.split('.').next().is_some_and(|head| head.trim().eq_ignore_ascii_case(part));
        let kept = members.iter().filter(|(name, _)| !is(name, "metadata")).map(|(name, value)| {
            let address = is(name, "address").then(|| json::string(value).unwrap_or(Cow::Borrowed(value)));
            match address.as_deref().map(masked) {
                Some(Cow::Owned(address)) => format!("{}:{}", json::quoted(name), json::quoted(&address)),
                _ => format!("{}:{value}", json::quoted(name)),
            }
        });
        format!("{{{}}}", Vec::from_iter(kept).join(","))
    }
}

/// An address, or a list of them, without credentials or a query.
fn masked(addresses: &str) -> Cow<'_, str> {
    if !addresses.contains(['@', '?']) {
        return addresses.into();
    }
    // The whole goes first, since a password may hold a comma.
    let whole = Address::from(addresses);
    Vec::from_iter(whole.as_str().split(',').map(|one| Address::from(one).to_string())).join(",").into()
}

const MEMBERS: &str = "`address`, `method`, `request` and `metadata`";

fn call_parts(json: &str, lenient: bool) -> Parts<'_> {
    let mut parts = Parts::default();
    let Some(members) = json::members(json) else {
        parts.fault = Some(Status::invalid_argument(format!("a call is an object of {MEMBERS}")));
        return parts;
    };
    for (name, value) in members {
        let text = || {
            json::string(value)
                .ok_or_else(|| Status::invalid_argument(format!("`{name}` must be a string, not {}", masked(value))))
        };
        let read = match name.as_ref() {
            _ if value == "null" => Ok(()),
            "address" => text().map(|address| parts.address = Some(address)),
            "method" => text().map(|method| parts.method = Some(method)),
            "metadata" => add_metadata(&mut parts.metadata, value),
            "request" => {
                parts.request = Some(Request::Json(value));
                Ok(())
            }
            _ if lenient => Ok(()),
            _ => Err(Status::invalid_argument(format!(
                "a call has no `{name}`, only {MEMBERS}; a file of bare requests goes with --requests"
            ))),
        };
        parts.fault = parts.fault.take().or(read.err());
    }
    parts
}

fn add_metadata(metadata: &mut Metadata, json: &str) -> Result<(), Status> {
    let malformed =
        || Status::invalid_argument("`metadata` must be an object whose values are strings or lists of strings");
    for (name, values) in json::members(json).ok_or_else(malformed)? {
        let values = match serde_json::from_str(values).map_err(|_| malformed())? {
            Value::Array(values) => values,
            // A number keeps its spelling.
            Value::Number(_) | Value::Bool(_) => vec![values.into()],
            Value::Null => Vec::new(),
            value => vec![value],
        };
        for value in values {
            metadata.append(&name, value.as_str().ok_or_else(malformed)?)?;
        }
    }
    Ok(())
}
