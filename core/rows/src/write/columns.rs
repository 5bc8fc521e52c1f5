//! The columns of a CSV. The header comes first, so they are settled before any call.

use super::WriteOptions;
use crate::Preview;
use allcall_batch::Status;
use allcall_schema::MessageDescriptor;
use rustc_hash::FxHashSet;

/// Nested messages get columns of their own down to this depth, unless that makes too many.
const DEEPEST: usize = 4;
const MOST_RESPONSE_COLUMNS: usize = 200;
/// The most members of a selected object that get columns.
const MOST_MEMBER_COLUMNS: usize = 10_000;

/// The header's names.
pub(super) fn names(preview: &Preview, options: &WriteOptions) -> Vec<String> {
    let members = preview.members.as_ref().filter(|members| preview.is_reshaped && !members.is_empty());
    let fields = match (members, &preview.response) {
        (Some(members), _) => members.iter().take(MOST_MEMBER_COLUMNS).map(|name| format!("response.{name}")).collect(),
        (None, Some(message)) => response_columns(message, preview.proto_names),
        (None, None) => Vec::new(),
    };
    // A response that the fields' columns cannot hold goes whole into one.
    let is_open = preview.response.as_ref().map_or(members.is_none(), |message| message.extensions().len() > 0);
    let may_not_fit = preview.may_vary || is_open;
    let input = match preview.input_columns.as_slice() {
        _ if !preview.copies_input => Vec::new(),
        [] => vec!["input".to_owned()],
        names => names.iter().map(|name| format!("input.{name}")).collect(),
    };
    let some = |is_wanted: bool, names: &[&str]| {
        Vec::from_iter(names.iter().filter(|_| is_wanted).map(|&name| name.to_owned()))
    };
    [
        some(true, &["index", "address", "method", "code", "status", "message"]),
        some(preview.has_streams() || preview.may_vary, &["seq"]),
        some(may_not_fit && fields != ["response"], &["response"]),
        fields,
        some(true, &["details", "attempts", "elapsed_ms", "sent"]),
        some(options.clock_start.is_some(), &["time"]),
        some(options.has_metadata, &["headers", "trailers"]),
        some(options.has_input_lines, &["line"]),
        input,
        some(options.has_stamp, &["job"]),
    ]
    .concat()
}

/// Fails unless each column that the rows need is among `earlier`, by itself or inside a column that holds it as JSON.
pub(super) fn check_fit(earlier: &[String], preview: &Preview, options: &WriteOptions) -> Result<(), Status> {
    let wholes: FxHashSet<&str> = earlier.iter().map(String::as_str).collect();
    let split: FxHashSet<&str> = earlier.iter().flat_map(|name| parents(name)).collect();
    let fits = |name: &&String| {
        // The members of selected responses are only known from the rows, which have settled the earlier header.
        (preview.is_reshaped && name.starts_with("response"))
            || wholes.contains(name.as_str())
            || split.contains(name.as_str())
            || parents(name).any(|parent| wholes.contains(parent))
    };
    match names(preview, options).iter().find(|name| !fits(name)) {
        Some(name) => {
            Err(Status::invalid_argument(format!("its header has no column for `{name}`, which the rows now have")))
        }
        None => Ok(()),
    }
}

/// `response` and `response.header`, for `response.header.revision`.
pub(super) fn parents(name: &str) -> impl Iterator<Item = &str> {
    name.match_indices('.').map(|(at, _)| &name[..at])
}

fn response_columns(message: &MessageDescriptor, proto_names: bool) -> Vec<String> {
    let mut columns = flatten("response".into(), message, 1, proto_names);
    for depth in 2..=DEEPEST {
        if columns.len() > MOST_RESPONSE_COLUMNS {
            break;
        }
        match flatten("response".into(), message, depth, proto_names) {
            deeper if deeper.len() <= MOST_RESPONSE_COLUMNS => columns = deeper,
            _ => break,
        }
    }
    columns
}

fn flatten(name: String, message: &MessageDescriptor, depth: usize, proto_names: bool) -> Vec<String> {
    // The well-known types have JSON forms of their own.
    if depth == 0 || message.package_name() == "google.protobuf" || message.fields().len() == 0 {
        return vec![name];
    }
    let columns = message.fields().flat_map(|field| {
        let name = format!("{name}.{}", if proto_names { field.name() } else { field.json_name() });
        match field.kind().as_message() {
            Some(inner) if !field.is_list() && !field.is_map() && inner != message => {
                flatten(name, inner, depth - 1, proto_names)
            }
            _ => vec![name],
        }
    });
    columns.collect()
}
