//! A row of JSON that gives a whole call.

use super::row::{Parts, Request, masked};
use crate::json;
use allcall_batch::{Metadata, Status};
use serde_json::Value;
use std::borrow::Cow;
use std::ops::Range;

/// An object of `address`, `method`, `request` and `metadata`, taken apart once.
#[derive(Default)]
pub(super) struct JsonCall {
    json: Box<str>,
    address: Option<String>,
    method: Option<String>,
    /// Where the request stands in `json`.
    request: Option<Range<usize>>,
    metadata: Metadata,
    fault: Option<Status>,
    unknown_member: Option<String>,
}

impl JsonCall {
    pub(super) fn new(json: Box<str>) -> Self {
        let mut call = Self::default();
        match json::members(&json) {
            Some(members) => {
                call.fault = check_names(&Vec::from_iter(members.iter().map(|(name, _)| name.as_ref()))).err();
                for (name, value) in members.into_iter().filter(|(_, value)| *value != "null") {
                    let fault = call.take_member(&name, value, value.as_ptr().addr() - json.as_ptr().addr()).err();
                    call.fault = call.fault.or(fault);
                }
            }
            None => {
                let message = "a call is an object of `address`, `method`, `request` and `metadata`";
                call.fault = Some(Status::invalid_argument(message));
            }
        }
        Self { json, ..call }
    }

    fn take_member(&mut self, name: &str, value: &str, offset: usize) -> Result<(), Status> {
        let text = || {
            let not_text = || Status::invalid_argument(format!("`{name}` must be a string, not {}", masked(value)));
            json::string(value).map(Cow::into_owned).ok_or_else(not_text)
        };
        match name {
            "address" => self.address = Some(text()?),
            "method" => self.method = Some(text()?),
            "metadata" => add_metadata(&mut self.metadata, value)?,
            "request" => self.request = Some(offset..offset + value.len()),
            _ => self.unknown_member = self.unknown_member.take().or_else(|| Some(name.to_owned())),
        }
        Ok(())
    }

    pub(super) fn size(&self) -> usize {
        // The address, the method and the headers are held both in `json` and as copies.
        size_of::<Self>() + 2 * self.json.len() - self.request.as_ref().map_or(0, Range::len)
    }

    pub(super) fn parts(&self) -> Parts<'_> {
        Parts {
            address: self.address.as_deref(),
            method: self.method.as_deref(),
            request: self.request.clone().map(|range| Request::Json(&self.json[range])),
            metadata: self.metadata.clone(),
            fault: self.fault.as_ref(),
        }
    }

    pub(super) fn unknown_member(&self, kept: &[String]) -> Option<Cow<'_, str>> {
        let first = self.unknown_member.as_deref()?;
        if !super::names::is_among(first, kept) {
            return Some(first.into());
        }
        let mut names = json::members(&self.json)?.into_iter().map(|(name, _)| name);
        names.find(|name| !PARTS.contains(&&**name) && !super::names::is_among(name, kept))
    }

    /// A misspelt `Metadata` or `Address`, or `headers` in place of `metadata`, holds the same secrets, so names are matched loosely here.
    pub(super) fn to_json(&self) -> String {
        let json = json::on_one_line(&self.json);
        let Some(members) = json::members(&json) else { return json };
        let is = |name: &str, part| name.split('.').next().is_some_and(|head| head.trim().eq_ignore_ascii_case(part));
        json::object(
            members
                .iter()
                .filter(|(name, _)| !["metadata", "headers", "header"].iter().any(|part| is(name, part)))
                .map(|(name, value)| {
                    if is(name, "address")
                        && let Cow::Owned(address) = masked(&json::string(value).unwrap_or(Cow::Borrowed(value)))
                    {
                        return (name, Cow::Owned(json::quoted(&address)));
                    }
                    (name, Cow::Borrowed(*value))
                }),
        )
    }
}

/// The members of a call.
const PARTS: [&str; 4] = ["address", "method", "request", "metadata"];

/// Refuses a part that is given twice or misspelt, also where unknown members are passed over.
fn check_names(names: &[&str]) -> Result<(), Status> {
    if let Some(part) = PARTS.iter().find(|part| names.iter().filter(|name| name == part).count() > 1) {
        return Err(Status::invalid_argument(format!("the call has `{part}` twice")));
    }
    let mut unknown = names.iter().filter(|name| !PARTS.contains(name));
    unknown.try_for_each(|name| check_not_misspelt(name, |part| names.contains(&part)))
}

/// Fails if the unknown `name` is nearly that of a part which the call lacks. To pass over it would send the call to
/// the job's own address or method.
pub(super) fn check_not_misspelt(name: &str, has: impl Fn(&str) -> bool) -> Result<(), Status> {
    let lacking = Vec::from_iter(["address", "method"].into_iter().filter(|part| !has(part)).map(String::from));
    match allcall_schema::nearest_name(name, &lacking).filter(|_| !name.contains('.')) {
        Some(part) => Err(Status::invalid_argument(format!("a call has no `{name}`; did you mean `{part}`?"))),
        None => Ok(()),
    }
}

/// Adds the headers of a JSON object.
pub fn add_metadata(metadata: &mut Metadata, json: &str) -> Result<(), Status> {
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
