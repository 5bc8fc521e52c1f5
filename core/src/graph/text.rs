//! Reading a graph from a file's bytes, in protobuf's binary or text format.

use super::proto::GraphDef;
use crate::{Status, tensor::invalid};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage};

/// The deepest nesting of a text graph. The parser recurses, and has no bound of its own.
const MAX_DEPTH: usize = 64;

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
/// If the bytes are neither.
pub fn read(bytes: &[u8]) -> Result<GraphDef, Status> {
    if is_binary(bytes) {
        return GraphDef::decode(bytes).map_err(|error| invalid!("not a binary GraphDef: {error}"));
    }
    let text = str::from_utf8(bytes).map_err(|error| invalid!("a text graph must be UTF-8: {error}"))?;
    let pool = DescriptorPool::decode(&include_bytes!(concat!(env!("OUT_DIR"), "/tensorflow.protoset"))[..]);
    let descriptor = pool.ok().and_then(|pool| pool.get_message_by_name("tensorflow.GraphDef"));
    let descriptor = descriptor.expect("the build script describes GraphDef");
    let not_text = |error: &dyn std::fmt::Display| invalid!("not a text GraphDef: {error}");
    let message = DynamicMessage::parse_text_format(descriptor, &prepared(text.trim_start_matches('\u{feff}'))?);
    message.map_err(|error| not_text(&error))?.transcode_to().map_err(|error| not_text(&error))
}

/// In the binary format, the key before each node's op is a control character.
pub(super) fn is_binary(bytes: &[u8]) -> bool {
    bytes.iter().any(|byte| byte.is_ascii_control() && !byte.is_ascii_whitespace())
}

/// The text without its ignored blocks, if it is not nested too deeply.
fn prepared(text: &str) -> Result<String, Status> {
    let mut kept = String::with_capacity(text.len());
    let (mut depth, mut ignored_at) = (0_usize, None);
    // What ends the string or comment that is open, if one is.
    let (mut until, mut escaped) = (None, false);
    for letter in text.chars() {
        match (until, letter) {
            (Some(end), _) => {
                until = until.filter(|_| escaped || letter != end);
                escaped = !escaped && letter == '\\' && end != '\n';
            }
            (None, '"' | '\'') => until = Some(letter),
            (None, '#') => until = Some('\n'),
            (None, '{' | '<') => {
                let before = kept.trim_end_matches([' ', ':']);
                if ignored_at.is_none()
                    && let Some(rest) = IGNORED.iter().find_map(|name| before.strip_suffix(name))
                    && !rest.ends_with(|last: char| last.is_alphanumeric() || last == '_')
                {
                    kept.truncate(rest.len());
                    ignored_at = Some(depth);
                }
                depth += 1;
                if depth > MAX_DEPTH {
                    return Err(invalid!("a text graph is nested at most {MAX_DEPTH} deep"));
                }
            }
            (None, '}' | '>') => {
                depth = depth.saturating_sub(1);
                if ignored_at.take_if(|at| *at == depth).is_some() {
                    continue;
                }
            }
            _ => {}
        }
        if ignored_at.is_none() {
            kept.push(letter);
        }
    }
    if depth > 0 { Err(invalid!("not a text GraphDef: it ends inside a block")) } else { Ok(kept) }
}
