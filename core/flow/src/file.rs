//! Tells a flow's file from a `GraphDef`.

use crate::definition::located;
use allcall_batch::Status;
use allcall_tensorflow::graph::{self, GraphDef};

/// What a file holds.
#[derive(Debug)]
pub enum GraphFile {
    /// A binary or text `GraphDef`, with the bytes that it was read from.
    Graph(GraphDef, Vec<u8>),
    /// The text of a flow, which has not been checked.
    Flow(String),
}

impl GraphFile {
    /// Reads the file that has this name. Text is UTF-8, or UTF-16 with a byte order mark.
    ///
    /// # Errors
    /// If it is no graph with nodes, and is not meant as a flow either.
    pub fn read(name: &str, bytes: Vec<u8>) -> Result<Self, Status> {
        let bytes = without_byte_order_mark(bytes);
        let cause = match graph::read(&bytes) {
            Ok(graph) if !graph.node.is_empty() => return Ok(Self::Graph(graph, bytes)),
            Ok(_) => "the graph has no nodes".to_owned(),
            Err(error) => error.message().to_owned(),
        };
        if !is_meant_as_flow(name, &bytes) {
            return Err(Status::invalid_argument(format!("cannot read {name}: {cause}")));
        }
        String::from_utf8(bytes).map(Self::Flow).map_err(|error| {
            let line = error.as_bytes()[..error.utf8_error().valid_up_to()].split(|&byte| byte == b'\n').count();
            located(name, line, Status::invalid_argument("a flow is UTF-8, and this is not"))
        })
    }
}

/// Text that starts with a byte order mark becomes UTF-8 without one.
fn without_byte_order_mark(bytes: Vec<u8>) -> Vec<u8> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units = Vec::from_iter(rest.chunks_exact(2).map(|pair| unit([pair[0], pair[1]])));
        String::from_utf16_lossy(&units).into_bytes()
    };
    match &bytes[..] {
        [0xef, 0xbb, 0xbf, rest @ ..] => rest.to_vec(),
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        _ => bytes,
    }
}

/// Whether a file that is no graph was meant as a flow, by its name or its look.
fn is_meant_as_flow(name: &str, bytes: &[u8]) -> bool {
    let name = name.to_ascii_lowercase();
    let has_key = |line: &[u8]| ["inputs:", "steps:", "outputs:"].iter().any(|key| line.starts_with(key.as_bytes()));
    [".yaml", ".yml", ".json"].iter().any(|extension| name.ends_with(extension))
        || bytes.trim_ascii_start().starts_with(b"{")
        || bytes.split(|&byte| byte == b'\n').any(|line| has_key(line.trim_ascii_start()))
}
