//! Writing a batch of messages from one tensor per field.

use super::{super::strings::collect, Field};
use crate::tensor::{DataType, Limit, Scalar, Tensor, invalid};
use allcall_batch::Status;
use bytes::BufMut;
use prost::encoding::{WireType, encode_key, encode_varint};

/// Each of `values` has the batch's shape and one more axis. `sizes` says how many values along that axis each message
/// gets.
pub(super) fn encode(
    fields: &[(Field, DataType)],
    sizes: &Tensor,
    values: &[Tensor],
    limit: Limit,
) -> Result<Tensor, Status> {
    let Some((_, batch)) = sizes.shape().split_last().filter(|(columns, _)| **columns == fields.len()) else {
        return Err(invalid!("the last axis of the sizes {:?} must count the {} fields", sizes.shape(), fields.len()));
    };
    let mut columns = Vec::new();
    for (column, ((field, _), tensor)) in fields.iter().zip(values).enumerate() {
        let Some(&[width]) = tensor.shape().strip_prefix(batch) else {
            let (name, shape) = (&field.name, tensor.shape());
            return Err(invalid!(
                "`{name}` has the shape {shape:?}, but needs the batch's {batch:?} and one more axis"
            ));
        };
        columns.push((column, field, width, tensor.reader()));
    }
    columns.sort_by_key(|(_, field, ..)| field.number);

    let sizes = sizes.as_slice::<i32>()?;
    let mut messages = (0..batch.iter().product()).map(|row: usize| {
        let mut message = Vec::new();
        for (column, field, width, read) in &columns {
            let size = usize::try_from(sizes[row * fields.len() + column]).unwrap_or(0);
            if size > *width {
                return Err(invalid!("message {row} is to have {size} of `{}`, but there are {width}", field.name));
            }
            let packs = field.packed && !matches!(field.wire_type(), WireType::LengthDelimited | WireType::StartGroup);
            let mut run = Vec::new();
            for at in row * width..row * width + size {
                if packs {
                    write(field, read(at), &mut run);
                } else {
                    encode_key(field.number, field.wire_type(), &mut message);
                    write(field, read(at), &mut message);
                }
                limit.check(message.len() + run.len())?;
            }
            if !run.is_empty() {
                prost::encoding::bytes::encode(field.number, &run, &mut message);
            }
        }
        Ok(message.into())
    });
    collect(batch, limit, &mut messages)
}

/// Writes a field's value, without its tag. Like TensorFlow, this writes default values too.
fn write(field: &Field, value: Scalar, message: &mut Vec<u8>) {
    match (field.wire_type(), value) {
        (WireType::StartGroup, Scalar::Text(group)) => {
            message.extend_from_slice(&group);
            encode_key(field.number, WireType::EndGroup, message);
        }
        (_, Scalar::Text(text)) => {
            encode_varint(text.len() as u64, message);
            message.extend_from_slice(&text);
        }
        (WireType::ThirtyTwoBit, value) => message.put_u32_le(field.bits_of(value) as u32),
        (WireType::SixtyFourBit, value) => message.put_u64_le(field.bits_of(value)),
        (_, value) => encode_varint(field.bits_of(value), message),
    }
}
