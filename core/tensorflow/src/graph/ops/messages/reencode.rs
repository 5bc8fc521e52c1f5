//! `DecodeProtoV2`'s text format and `sanitize`, for which each message is parsed whole and written again.

use super::{super::strings::rewrite, Messages, descriptors};
use crate::graph::{Node, text};
use crate::message_walk;
use crate::tensor::{Limit, Tensor, invalid};
use allcall_batch::{Bytes, Code, Status};
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, Kind, MessageDescriptor};

/// About the most memory that one byte of a message takes once it is parsed.
const GROWTH: usize = 64;

/// The most descriptor files. `prost_reflect` recurses along imports, so a long chain would overflow the stack.
const MAX_FILES: usize = 256;

pub(super) struct Rewriter {
    descriptor: MessageDescriptor,
    is_text: bool,
}

impl Rewriter {
    /// `None` if the node reads its messages as they are.
    pub(super) fn of(node: &Node<'_>) -> Result<Option<Self>, Status> {
        let is_text = match node.string("message_format")? {
            "binary" if !node.bool("sanitize")? => return Ok(None),
            "binary" => false,
            "text" => true,
            other => return Err(invalid!("the message_format must be binary or text, not {other:?}")),
        };
        let pool = pool(descriptors(node)?)?;
        let name = node.string("message_type")?;
        let descriptor = pool.get_message_by_name(name);
        let descriptor = descriptor.ok_or_else(|| invalid!("the descriptors have no message type `{name}`"))?;
        Ok(Some(Self { descriptor, is_text }))
    }

    pub(super) fn to_binary(&self, messages: &Tensor, limit: Limit) -> Result<Tensor, Status> {
        rewrite(messages, limit, &|message| {
            limit.check(message.len().saturating_mul(GROWTH))?;
            self.parse(message.clone()).map_err(|fault| {
                Status::new(Code::DataLoss, format!("not a valid {}: {}", self.descriptor.full_name(), fault.message()))
            })
        })
    }

    fn parse(&self, mut message: Bytes) -> Result<Bytes, Status> {
        if self.is_text {
            let text = str::from_utf8(&message).map_err(|error| invalid!("{error}"))?;
            message = text::to_binary(text, &self.descriptor, &[])?;
        }
        Ok(DynamicMessage::decode(self.descriptor.clone(), message)
            .map_err(message_walk::malformed)?
            .encode_to_vec()
            .into())
    }
}

/// Refuses what `prost_reflect` would accept and then panic on.
fn pool(descriptors: &[u8]) -> Result<DescriptorPool, Status> {
    let Messages(set) = Messages::decode(descriptors)?;
    if set.file.len() > MAX_FILES {
        return Err(invalid!("the text format and `sanitize` take at most {MAX_FILES} descriptor files"));
    }
    let pool = DescriptorPool::from_file_descriptor_set(set).map_err(|error| invalid!("bad descriptors: {error}"))?;
    let is_key = |kind| !matches!(kind, Kind::Double | Kind::Float | Kind::Bytes | Kind::Message(_) | Kind::Enum(_));
    let is_sound = |entry: &MessageDescriptor| match (entry.get_field(1), entry.get_field(2)) {
        (Some(key), Some(value)) => is_key(key.kind()) && !key.is_list() && !value.is_list() && !value.is_map(),
        _ => false,
    };
    let unsound = pool.all_messages().find(|message| message.is_map_entry() && !is_sound(message));
    unsound.map_or(Ok(pool), |entry| Err(invalid!("bad descriptors: {} is not a map's entry", entry.full_name())))
}
