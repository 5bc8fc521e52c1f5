//! XLA's messages, and the bounds that hold before one is decoded.

use crate::message_walk;
use allcall_batch::{Code, Status};
use bytes::Bytes;
use prost::Message;

pub(super) use generated::*;

// Some of the messages are only for the bridge.
#[allow(dead_code, unreachable_pub)]
mod generated {
    include!("../../generated/xla.rs");
}

/// How deep tuples may be nested.
pub(super) const MAX_DEPTH: usize = 32;

/// The most shapes and literals in one message. Two bytes on the wire can take 500 in memory.
const MAX_PARTS: usize = 1 << 16;

/// How many levels of messages can enclose the outermost tuple or lie below the innermost one, in addition to the
/// tuples.
const WRAPPERS: usize = 3;

/// Where a message holds shapes and literals.
#[derive(Clone, Copy)]
pub(super) enum Nesting {
    Flat,
    Shape,
    Literal,
    ShapeResponse,
    LiteralResponse,
    ProgramShape,
    Module,
}

impl Nesting {
    fn of_field(self, number: u32) -> Option<Self> {
        match (self, number) {
            (Self::Shape, 4) | (Self::Literal | Self::ShapeResponse, 1) | (Self::ProgramShape, 1 | 2) => {
                Some(Self::Shape)
            }
            (Self::Literal, 10) | (Self::LiteralResponse, 1) => Some(Self::Literal),
            (Self::Module, 4) => Some(Self::ProgramShape),
            _ => None,
        }
    }
}

/// Decodes a message, after checking that it is not nested too deep and has not too many shapes and literals.
pub(super) fn decode<M: Message + Default>(bytes: Bytes, nesting: Nesting) -> Result<M, Status> {
    let mut parts = 0;
    message_walk::walk(&bytes, nesting, 0, &mut |outer, number, depth| {
        let Some(inner) = outer.of_field(number) else { return Ok(None) };
        parts += 1;
        if parts > MAX_PARTS {
            let message = format!("the message holds more than {MAX_PARTS} shapes and literals");
            return Err(Status::new(Code::ResourceExhausted, message));
        }
        if depth < MAX_DEPTH + WRAPPERS { Ok(Some(inner)) } else { Err(too_deep()) }
    })?;
    M::decode(bytes).map_err(message_walk::malformed)
}

pub(super) fn too_deep() -> Status {
    Status::new(Code::ResourceExhausted, format!("tuples are nested more than {MAX_DEPTH} deep"))
}

/// Turns an error from reading a reply into one that blames the server, not the caller's arguments.
pub(super) fn bad_reply(fault: Status) -> Status {
    let code = if fault.code() == Code::InvalidArgument { Code::Internal } else { fault.code() };
    Status::new(code, format!("cannot decode the reply: {}", fault.message()))
}
