//! From a row's request to the bytes of its call.

use super::options::JobOptions;
use crate::read::{Parts, Request};
use crate::{Row, json};
use allcall_batch::{Bytes, Hint, Status};
use allcall_schema::{Json, MessageDescriptor, MessageFormat};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use std::borrow::Cow;

/// Encodes a row's request as a `message`. Where the row has none, the job's stands in, and then the empty message.
pub(super) async fn request(
    row: &Row,
    parts: &Parts<'_>,
    (json, message): (&Json, &MessageDescriptor),
    options: &JobOptions,
) -> Result<Bytes, Status> {
    check_members(row, parts, options, message.fields().len() > 0)?;
    let text = match parts.request {
        None => None,
        Some(Request::Json(text)) => Some(known_members(row, text, message, options)?),
        Some(Request::Cells(cells)) => match cells.encode(json, message).await? {
            Some(encoded) => return Ok(encoded),
            None if json.get_message_format() == MessageFormat::Text => {
                cells.whole_request().map(|text| json::quoted(text).into())
            }
            None => cells.whole_request().map(|text| known_members(row, text, message, options)).transpose()?,
        },
    };
    match text.as_deref().or(options.request.as_deref()) {
        Some(text) => json.encode(message, text).await,
        None => Ok(Bytes::new()),
    }
}

/// As [`request`], for a job without a schema.
pub(super) fn raw_request(row: &Row, parts: &Parts<'_>, options: &JobOptions) -> Result<Bytes, Status> {
    check_members(row, parts, options, true)?;
    let text = match parts.request {
        None => None,
        Some(Request::Json(text)) => Some(text),
        Some(Request::Cells(cells)) => match cells.whole_request() {
            Some(base64) => return from_base64(base64),
            None => None,
        },
    };
    match text.or(options.request.as_deref()) {
        Some(text) => from_base64(&json::string(text).ok_or_else(|| not_base64("this is other JSON"))?),
        None => Ok(Bytes::new()),
    }
}

/// Refuses a call with a member that is none of its parts, unless that may be passed over.
///
/// It may not if the call is then left without a request, as when a file of results is given as calls.
fn check_members(row: &Row, parts: &Parts<'_>, options: &JobOptions, needs_request: bool) -> Result<(), Status> {
    let Some(name) = parts.unknown_member else { return Ok(()) };
    if !options.is_lenient && !row.ignores_unknown_columns() {
        let cause = format!("a call has no `{name}`, only `address`, `method`, `request` and `metadata`");
        return Err(Status::invalid_argument(cause).with_hint(Hint::ReadAsRequests));
    }
    if needs_request && parts.request.is_none() && options.request.is_none() {
        let cause = format!("the row has `{name}` but no `request`, so an empty request would be sent");
        return Err(Status::invalid_argument(cause).with_hint(Hint::SendEmptyRequests));
    }
    Ok(())
}

/// The JSON of a row from an input, without the members that are to be passed over. It fails if none would be left.
fn known_members<'a>(
    row: &Row,
    text: &'a str,
    message: &MessageDescriptor,
    options: &JobOptions,
) -> Result<Cow<'a, str>, Status> {
    let may_pass_over = row.ignores_unknown_columns() || (options.is_lenient && row.line().is_some());
    // The well-known types have JSON forms of their own, in which names are not fields.
    if !may_pass_over || message.package_name() == "google.protobuf" && message.fields().len() > 0 {
        return Ok(text.into());
    }
    let Some(members) = json::members(text) else { return Ok(text.into()) };
    let is_known = |name: &str| {
        let is_extension = name.starts_with('[');
        is_extension || message.get_field_by_json_name(name).is_some() || message.get_field_by_name(name).is_some()
    };
    let known = Vec::from_iter(members.iter().filter(|(name, _)| is_known(name)));
    if known.len() == members.len() {
        return Ok(text.into());
    }
    if known.is_empty() && message.fields().len() > 0 {
        return Err(Status::invalid_argument(format!(
            "no name in the row, such as `{}`, is a field of {}, so an empty request would be sent",
            String::from_iter(members[0].0.chars().take(80)),
            message.full_name()
        )));
    }
    Ok(json::object(known.into_iter().map(|(name, value)| (name, value))).into())
}

/// Reads base64 in either alphabet, padded or not, wrapped or not.
fn from_base64(text: &str) -> Result<Bytes, Status> {
    let bytes = STANDARD_PAD_INDIFFERENT.decode(text).or_else(|_| {
        let text: String = text.split_ascii_whitespace().collect();
        STANDARD_PAD_INDIFFERENT.decode(&text).or_else(|error| URL_SAFE_PAD_INDIFFERENT.decode(&text).or(Err(error)))
    });
    let start = || String::from_iter(text.chars().take(40));
    bytes.map(Bytes::from).map_err(|error| not_base64(&format!("`{}` is not: {error}", start())))
}

fn not_base64(cause: &str) -> Status {
    Status::invalid_argument(format!("a request is a base64 string, but {cause}")).with_hint(Hint::RawRequests)
}
