//! From a row's request to the bytes of its call.

use super::methods::Signature;
use super::options::JobOptions;
use crate::read::{Parts, Request, names};
use crate::value::Value;
use crate::{Expression, Row, json};
use allcall_batch::{Bytes, Hint, Status};
use allcall_schema::prost_reflect::Syntax;
use allcall_schema::{Json, JsonTree, MessageDescriptor, MessageFormat, Node, Tree};
use base64::Engine;
use base64::engine::general_purpose::{STANDARD_PAD_INDIFFERENT, URL_SAFE_PAD_INDIFFERENT};
use std::borrow::Cow;

/// What a call sends.
#[derive(Clone)]
pub(super) enum Encoded {
    One(Bytes),
    Stream(Vec<Bytes>),
}

impl Encoded {
    pub(super) fn messages(&self) -> &[Bytes] {
        match self {
            Self::One(request) => std::slice::from_ref(request),
            Self::Stream(messages) => messages,
        }
    }
}

impl Signature {
    /// What the call of one row sends. An error does not say which row it is.
    pub(super) async fn encode_row(&self, row: &Row) -> Result<Encoded, Status> {
        match &self.options.map {
            Some(map) => Box::pin(self.encode_mapped(map, row, || row.value())).await,
            None => self.encode_plain(row).await.map(Encoded::One),
        }
    }

    /// What the call of a batch of rows sends. There must be at least one.
    pub(super) async fn encode_batch(&self, rows: &[&Row]) -> Result<Encoded, Status> {
        if let Some(map) = &self.options.map {
            return self.encode_mapped(map, rows[0], || Value::list(rows.iter().map(|row| row.value()))).await;
        }
        let mut messages = Vec::with_capacity(rows.len());
        for row in rows {
            messages.push(self.encode_plain(row).await?);
        }
        Ok(Encoded::Stream(messages))
    }

    /// Fails if the job's base request does not fit, since then no row would.
    pub(super) async fn check_base(&self) -> Result<(), Status> {
        match (self.base(), &self.json, &self.request) {
            // In the other syntaxes, it may lack a required field that the rows give.
            (Some(base), Some(json), Some(message)) if message.parent_file().syntax() == Syntax::Proto3 => {
                json.encode(message, base).await.map(drop).map_err(|error| error.within("the base request"))
            }
            _ => Ok(()),
        }
    }

    /// Encodes a row that is a request as it stands.
    pub(super) async fn encode_plain(&self, row: &Row) -> Result<Bytes, Status> {
        #[cfg(feature = "jq")]
        if let Some(given) = row.as_given() {
            return given.encode(self.json.as_ref().zip(self.request.as_ref())).await;
        }
        match self.json.as_ref().zip(self.request.as_ref()) {
            Some(schema) => request(row, &row.parts(), schema, &self.options, self.base()).await,
            None => raw_request(row, &row.parts(), &self.options),
        }
    }

    /// The text in the results is typed by the rules for the cells of `first`.
    async fn encode_mapped(&self, map: &Expression, first: &Row, input: impl Fn() -> Value) -> Result<Encoded, Status> {
        let encode_all = |encode: &mut dyn FnMut(&dyn Tree) -> Result<Bytes, Status>| {
            let results = map.run(&input())?;
            let mut messages = results.iter().map(|result| encode(&result.tree()));
            match (results.len(), self.streams_requests) {
                (0, _) => Err(Status::invalid_argument(format!("{map} gives no request"))),
                (_, true) => messages.collect::<Result<_, _>>().map(Encoded::Stream),
                (1, false) => messages.next().expect("there is one result").map(Encoded::One),
                (count, false) => Err(Status::invalid_argument(format!("{map} gives {count} requests, not one"))),
            }
        };
        let Some((json, message)) = self.json.as_ref().zip(self.request.as_ref()) else {
            return encode_all(&mut |result| match result.node() {
                Node::Bytes(bytes) => Ok(bytes.into_owned().into()),
                Node::Text(text) => from_base64(&text),
                _ => Err(not_base64("this is other JSON")),
            });
        };
        let (base, cells) = (self.base(), first.cell_options());
        json.encode_trees(message, |encoder| encode_all(&mut |result| encoder.encode(result, base, cells))).await
    }
}

/// Encodes a row's request as a `message`. Where the row has none, the job's stands in, and then the empty message.
async fn request(
    row: &Row,
    parts: &Parts<'_>,
    (json, message): (&Json, &MessageDescriptor),
    options: &JobOptions,
    base: Option<&str>,
) -> Result<Bytes, Status> {
    check_members(row, parts, options, message.fields().len() > 0)?;
    let text = match parts.request {
        None => None,
        Some(Request::Json(text)) => Some(known_members(row, text, message, options)?),
        Some(Request::Cells(cells)) => match cells.encode(json, message, base).await? {
            Some(encoded) => return Ok(encoded),
            None if json.get_message_format() == MessageFormat::Text => {
                cells.whole_request().map(|text| json::quoted(text).into())
            }
            None => cells.whole_request().map(|text| known_members(row, text, message, options)).transpose()?,
        },
    };
    if let Some((text, base)) = text.as_deref().zip(base) {
        return merged((json, message), text, base).await;
    }
    match text.as_deref().or(options.request.as_deref()) {
        Some(text) => json.encode(message, text).await,
        None => Ok(Bytes::new()),
    }
}

/// Encodes the JSON `text` over the JSON `base`. Only an object can be merged, so anything else stands alone.
pub(crate) async fn merged(
    (json, message): (&Json, &MessageDescriptor),
    text: &str,
    base: &str,
) -> Result<Bytes, Status> {
    match JsonTree::new(text).filter(|tree| tree.node() == Node::Object) {
        Some(tree) => Box::pin(json.encode_trees(message, |encoder| encoder.encode(&tree, Some(base), None))).await,
        None => Box::pin(json.encode(message, text)).await,
    }
}

/// As [`request`], for a job without a schema.
fn raw_request(row: &Row, parts: &Parts<'_>, options: &JobOptions) -> Result<Bytes, Status> {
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
    let Some(name) = row.unknown_member(&options.kept) else { return Ok(()) };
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
    if (!may_pass_over && options.kept.is_empty())
        || message.package_name() == "google.protobuf" && message.fields().len() > 0
    {
        return Ok(text.into());
    }
    let Some(members) = json::members(text) else { return Ok(text.into()) };
    let is_known = |name: &str| {
        let is_extension = name.starts_with('[');
        is_extension || message.get_field_by_json_name(name).is_some() || message.get_field_by_name(name).is_some()
    };
    let known = Vec::from_iter(
        members.iter().filter(|(name, _)| is_known(name) || !(may_pass_over || names::is_among(name, &options.kept))),
    );
    if known.len() == members.len() {
        return Ok(text.into());
    }
    if known.is_empty() && message.fields().len() > 0 && (may_pass_over || !options.merges_request) {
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
