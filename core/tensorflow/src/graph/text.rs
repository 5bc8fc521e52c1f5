//! Reading a graph from a file's bytes, and protobuf's text format.

use super::options::{MAX_HELD_BYTES, MAX_NODES};
use super::{binary, proto::GraphDef};
use crate::{tensor::invalid, tensor::within};
use allcall_batch::{Bytes, Status};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MessageDescriptor};

/// The deepest nesting of a text. The parser recurses, and has no bound of its own.
const MAX_DEPTH: usize = 64;

/// The most words, numbers and blocks in one outermost block. The parser takes some 100 bytes for each.
const MAX_ITEMS: usize = 1 << 23;

/// Fields that TensorFlow writes for its own tools, and that the messages here leave out.
const IGNORED: [&str; 6] =
    ["experimental_debug_info", "experimental_type", "experimental_full_type", "debug_info", "handle_data", "gradient"];

/// Reads a `GraphDef` in the binary format (`.pb`) or the text format (`.pbtxt`).
///
/// ```
/// let graph = allcall_core::graph::read(b"node { name: 'done' op: 'NoOp' }")?;
/// assert_eq!(graph.node[0].name, "done");
/// # Ok::<(), allcall_core::Status>(())
/// ```
///
/// # Errors
/// If the bytes are neither, or pass the default limits of [`GraphOptions`](super::GraphOptions).
pub fn read(bytes: &[u8]) -> Result<GraphDef, Status> {
    if is_binary(bytes) {
        return binary::decode(Bytes::copy_from_slice(bytes), MAX_NODES, MAX_HELD_BYTES);
    }
    let text = str::from_utf8(bytes).map_err(|error| invalid!("a text graph must be UTF-8: {error}"))?;
    let pool = DescriptorPool::decode(&include_bytes!("../../generated/tensorflow.protoset")[..]);
    let descriptor = pool.ok().and_then(|pool| pool.get_message_by_name("tensorflow.GraphDef"));
    let descriptor = descriptor.expect("the generated descriptor set has GraphDef");
    let encoded = to_binary(text.trim_start_matches('\u{feff}'), &descriptor, &IGNORED);
    binary::decode(encoded.map_err(|fault| within("not a text GraphDef", &fault))?, MAX_NODES, MAX_HELD_BYTES)
}

/// Tells the formats apart: a binary graph always has control characters, such as the tag of a node's `op` field.
pub(super) fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
}

/// Encodes a message in the text format, without the blocks that are named in `ignored`.
///
/// Each top-level block is parsed by itself, so that the parser holds one node at a time and an error can name its
/// line.
pub(super) fn to_binary(text: &str, descriptor: &MessageDescriptor, ignored: &[&str]) -> Result<Bytes, Status> {
    let mut encoded = Vec::new();
    split(text, ignored, &mut |block| {
        let message = DynamicMessage::parse_text_format(descriptor.clone(), block);
        encoded.extend(message.map_err(|error| invalid!("{error}"))?.encode_to_vec());
        Ok(())
    })?;
    Ok(encoded.into())
}

/// Gives `parse` the text in pieces, each up to the end of an outermost block, and without comments.
fn split(text: &str, ignored: &[&str], parse: &mut dyn FnMut(&str) -> Result<(), Status>) -> Result<(), Status> {
    let (mut piece, mut start, mut items, mut is_whole) = (String::new(), 0, 0, true);
    let (mut depth, mut ignored_at) = (0_usize, None);
    // The quote or `#` that opened the current string or comment, if the scan is inside one.
    let (mut opened, mut escaped) = (None, false);
    let at = |start: usize, fault: Status| {
        let line = 1 + text[..start].replace("\r\n", "\n").matches(['\r', '\n']).count();
        within(format_args!("from line {line}"), &fault)
    };
    for (offset, letter) in text.char_indices() {
        match (opened, letter) {
            (Some('#'), '\r' | '\n') => opened = None,
            (Some('#'), _) => continue,
            (Some(quote), _) => {
                opened = opened.filter(|_| escaped || letter != quote);
                escaped = !escaped && letter == '\\';
            }
            (None, '#') => {
                opened = Some(letter);
                continue;
            }
            (None, '"' | '\'') => opened = Some(letter),
            (None, '{' | '<' | '[') => {
                if ignored_at.is_none()
                    && let before = piece.trim_end_matches(|last: char| last == ':' || last.is_whitespace())
                    && let Some(rest) = ignored.iter().find_map(|name| before.strip_suffix(name))
                    && !rest.ends_with(|last: char| last.is_alphanumeric() || last == '_')
                {
                    piece.truncate(rest.len());
                    ignored_at = Some(depth);
                }
                (depth, items) = (depth + 1, items + 1);
            }
            (None, '}' | '>' | ']') => {
                depth = depth.saturating_sub(1);
                is_whole = depth == 0;
                if ignored_at.take_if(|at| *at == depth).is_some() {
                    continue;
                }
            }
            (None, ',' | ':') => items += 1,
            (None, _) if is_whole && letter.is_alphabetic() => {
                parse(&piece).map_err(|fault| at(start, fault))?;
                piece.clear();
                (start, items, is_whole) = (offset, 0, false);
            }
            _ => {}
        }
        if depth > MAX_DEPTH || items > MAX_ITEMS {
            return Err(at(start, invalid!("a block is nested at most {MAX_DEPTH} deep, with {MAX_ITEMS} values")));
        }
        if ignored_at.is_none() {
            piece.push(letter);
        }
    }
    if depth > 0 { Err(invalid!("the text ends inside the block")) } else { parse(&piece) }
        .map_err(|fault| at(start, fault))
}
