//! Decodes a binary graph, after checking that the decoded form will fit in memory.

use super::proto::op_def::{ArgDef, AttrDef};
use super::proto::{AttrValue, FunctionDef, GraphDef, NodeDef, TensorProto, attr_value::ListValue};
use crate::message_walk;
use crate::tensor::{invalid, within};
use allcall_batch::{Bytes, Code, Status};
use prost::Message;

/// The deepest nesting that `prost` decodes.
const MAX_DEPTH: usize = 100;

/// The memory of a map of attributes that is not empty: a `BTreeMap` allocates eleven entries at a time.
const MAP_BYTES: usize = 11 * size_of::<(String, AttrValue)>();

/// The messages of `graph.proto` that hold lists or maps, and `Leaf` for any other item of a list.
#[derive(Clone, Copy, PartialEq)]
enum MessageType {
    Graph,
    Library,
    Function,
    Signature,
    AttrDef,
    ArgEntry,
    ArgAttrs,
    Node,
    AttrEntry,
    Attr,
    List,
    Func,
    Shape,
    Tensor,
    Leaf,
}

impl MessageType {
    /// The message type of a field, and the memory that one value of it takes apart from its text and numbers. Items of
    /// a list count twice, since a `Vec` may have twice the capacity that it needs.
    fn field(self, number: u32) -> Option<(Self, usize)> {
        Some(match (self, number) {
            (Self::Graph, 1) | (Self::Function, 3) => (Self::Node, 2 * size_of::<NodeDef>() + MAP_BYTES),
            (Self::Graph, 2) => (Self::Library, 0),
            (Self::Library, 1) => (Self::Function, 2 * size_of::<FunctionDef>() + 4 * MAP_BYTES),
            (Self::Function, 1) => (Self::Signature, 0),
            (Self::Signature, 2 | 3) => (Self::Leaf, 2 * size_of::<ArgDef>()),
            (Self::Signature, 4) => (Self::AttrDef, 2 * size_of::<AttrDef>()),
            (Self::Function, 7) => (Self::ArgEntry, MAP_BYTES),
            (Self::ArgEntry, 2) => (Self::ArgAttrs, 0),
            (Self::Node | Self::Function, 5) | (Self::ArgAttrs, 1) | (Self::Func, 2) => {
                (Self::AttrEntry, MAP_BYTES / 5)
            }
            (Self::AttrEntry, 2) | (Self::AttrDef, 3 | 7) => (Self::Attr, 0),
            (Self::Attr, 1) => (Self::List, size_of::<ListValue>()),
            (Self::Attr, 10) | (Self::List, 9) => (Self::Func, MAP_BYTES),
            (Self::Attr | Self::List, 7) | (Self::Tensor, 2) => (Self::Shape, 128),
            (Self::Attr | Self::List, 8) => (Self::Tensor, 2 * size_of::<TensorProto>()),
            (Self::Node, 3) | (Self::List | Self::Shape, 2) | (Self::Tensor, 8) => (Self::Leaf, 64),
            (Self::Function, 4 | 6) | (Self::Signature, 20) => (Self::Leaf, 128),
            _ => return None,
        })
    }
}

pub(super) fn decode(bytes: Bytes, max_nodes: usize, max_bytes: u64) -> Result<GraphDef, Status> {
    let (mut nodes, mut size) = (0, 0);
    let measured = message_walk::walk(&bytes, MessageType::Graph, 0, &mut |outer, number, depth| {
        let Some((inner, cost)) = outer.field(number) else { return Ok(None) };
        nodes += usize::from(outer == MessageType::Graph && inner == MessageType::Node);
        size += cost as u64;
        let passed = |limit| Status::new(Code::ResourceExhausted, format!("the graph passes the limit of {limit}"));
        match inner {
            _ if nodes > max_nodes => Err(passed(format!("{max_nodes} nodes"))),
            _ if size > max_bytes => Err(passed(format!("{max_bytes} bytes in memory"))),
            _ if depth == MAX_DEPTH => Err(invalid!("it is nested more than {MAX_DEPTH} deep")),
            MessageType::Leaf => Ok(None),
            _ => Ok(Some(inner)),
        }
    });
    measured.and_then(|()| GraphDef::decode(bytes).map_err(message_walk::malformed)).map_err(|fault| {
        match fault.code() {
            Code::InvalidArgument => within("not a binary GraphDef", &fault),
            _ => fault,
        }
    })
}
