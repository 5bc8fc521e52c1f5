//! Decodes a binary graph, or a message between the tasks of a cluster, after checking that the decoded form will fit in memory.

use super::proto::op_def::{ArgDef, AttrDef};
use super::proto::{self, AttrValue, FunctionDef, GraphDef, NamedTensor, NodeDef, TensorProto, attr_value::ListValue};
use crate::message_walk;
use crate::tensor::{invalid, within};
use allcall_batch::{Bytes, Code, Status};
use prost::Message;

/// The deepest nesting that `prost` decodes.
const MAX_DEPTH: usize = 100;

/// The memory of a map of attributes that is not empty: a `BTreeMap` allocates eleven entries at a time.
const MAP_BYTES: usize = 11 * size_of::<(String, AttrValue)>();

/// The most memory for the lists of a message between tasks, apart from its tensors' values.
const MAX_LIST_BYTES: u64 = 128 << 20;

/// The messages that hold lists or maps, and `Leaf` for any other.
#[derive(Clone, Copy, PartialEq)]
pub enum MessageType {
    RunGraphRequest,
    CleanupAllRequest,
    RecvTensorResponse,
    NamedTensor,
    Graph,
    Versions,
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
            (Self::RunGraphRequest, 3) => (Self::NamedTensor, 2 * size_of::<NamedTensor>()),
            (Self::RunGraphRequest, 4) | (Self::CleanupAllRequest, 1) => (Self::Leaf, 2 * size_of::<String>()),
            (Self::NamedTensor, 2) | (Self::RecvTensorResponse, 1) => (Self::Tensor, 0),
            (Self::Graph, 2) => (Self::Library, 0),
            (Self::Graph, 4) => (Self::Versions, 0),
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
            (Self::Node, 3) | (Self::List | Self::Shape, 2) => (Self::Leaf, 64),
            (Self::Function, 4 | 6 | 8) | (Self::Signature, 20) => (Self::Leaf, 128),
            _ => return None,
        })
    }

    /// The memory for what a field adds to a list of numbers, or to a tensor's strings. `content` is absent for a number
    /// that is not packed.
    fn values(self, number: u32, content: Option<&[u8]>) -> u64 {
        let varints = || content.map_or(1, |packed| packed.iter().filter(|&&byte| byte < 0x80).count() as u64);
        let fixed = |size| content.map_or(size, |packed| packed.len() as u64);
        match (self, number) {
            (Self::Tensor, 8) => size_of::<Bytes>() as u64,
            (Self::Tensor, 5 | 9) | (Self::List, 4) => fixed(4),
            (Self::Tensor, 6 | 12) => fixed(8),
            (Self::Tensor, 11) | (Self::List, 5) => varints(),
            (Self::Tensor, 7 | 13 | 16) | (Self::List, 6) | (Self::Versions, 3) => 4 * varints(),
            (Self::Tensor, 10 | 17) | (Self::List, 3) => 8 * varints(),
            _ => 0,
        }
    }
}

/// A message that a worker receives.
#[doc(hidden)]
pub trait Received: Message + Default {
    /// Where its lists are.
    const TYPE: MessageType = MessageType::Leaf;

    /// Decodes it, unless its lists would be too long, or its tensors' values would take more than `max_value_bytes`.
    fn decode_within(bytes: Bytes, max_value_bytes: usize) -> Result<Self, Status> {
        let (mut lists, mut values) = (0, 0);
        let measured = message_walk::walk_all(&bytes, Self::TYPE, 0, &mut |outer, number, _, content| {
            let (inner, cost) = content.and(outer.field(number)).unwrap_or((MessageType::Leaf, 0));
            (lists, values) = (lists + cost as u64, values + outer.values(number, content));
            let passed = |what, limit| {
                let message = format!("the message's {what} pass the limit of {limit} bytes in memory");
                Status::new(Code::ResourceExhausted, message)
            };
            match inner {
                _ if lists > MAX_LIST_BYTES => Err(passed("feeds, keys and dimensions", MAX_LIST_BYTES)),
                _ if values > max_value_bytes as u64 => Err(passed("tensors", max_value_bytes as u64)),
                MessageType::Leaf => Ok(None),
                _ => Ok(Some(inner)),
            }
        });
        measured.and_then(|()| Self::decode(bytes).map_err(message_walk::malformed)).map_err(|fault| {
            match fault.code() {
                Code::InvalidArgument => {
                    Status::new(Code::Internal, fault.message()).within("cannot decode the message")
                }
                _ => fault,
            }
        })
    }
}

impl Received for proto::RunGraphRequest {
    const TYPE: MessageType = MessageType::RunGraphRequest;
}

impl Received for proto::CleanupAllRequest {
    const TYPE: MessageType = MessageType::CleanupAllRequest;
}

impl Received for proto::RecvTensorResponse {
    const TYPE: MessageType = MessageType::RecvTensorResponse;
}

// Its graph is bytes, and the items of its one list take no memory.
impl Received for proto::RegisterGraphRequest {}
impl Received for proto::CleanupGraphRequest {}
impl Received for proto::CreateWorkerSessionRequest {}
impl Received for proto::DeregisterGraphRequest {}
impl Received for proto::Empty {}
impl Received for proto::RecvTensorRequest {}
impl Received for proto::SessionHandle {}

pub(super) fn decode(bytes: Bytes, max_nodes: usize, max_bytes: u64) -> Result<GraphDef, Status> {
    let (mut nodes, mut size) = (0, 0);
    let measured = message_walk::walk_all(&bytes, MessageType::Graph, 0, &mut |outer, number, depth, content| {
        let (inner, cost) = content.and(outer.field(number)).unwrap_or((MessageType::Leaf, 0));
        nodes += usize::from(outer == MessageType::Graph && inner == MessageType::Node);
        size += cost as u64 + outer.values(number, content);
        let passed = |limit| Status::new(Code::ResourceExhausted, format!("the graph passes the limit of {limit}"));
        match inner {
            _ if nodes > max_nodes => Err(passed(format!("{max_nodes} nodes"))),
            _ if size > max_bytes => Err(passed(format!("{max_bytes} bytes in memory"))),
            MessageType::Leaf => Ok(None),
            _ if depth == MAX_DEPTH => Err(invalid!("it is nested more than {MAX_DEPTH} deep")),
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
