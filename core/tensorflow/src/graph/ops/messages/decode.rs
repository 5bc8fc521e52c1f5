//! Reading chosen fields of a batch of messages into one tensor each.

use super::Field;
use crate::tensor::{DataType, Limit, Scalar, Tensor};
use allcall_batch::{Code, Status};
use bytes::{Buf, Bytes};
use prost::encoding::{DecodeContext, WireType, decode_key, decode_varint, key_len, skip_field};
use std::collections::BTreeMap;

pub(super) struct Decoder {
    fields: Vec<(Field, DataType)>,
    /// The positions in `fields` of each field number.
    columns: BTreeMap<u32, Vec<usize>>,
}

/// The values of one field, message after message.
#[derive(Clone, Default)]
struct Column {
    values: Vec<Scalar>,
    /// Where each message's values end.
    ends: Vec<usize>,
}

impl Decoder {
    pub(super) fn new(fields: Vec<(Field, DataType)>) -> Decoder {
        let mut columns = BTreeMap::<u32, Vec<usize>>::new();
        for (column, (field, _)) in fields.iter().enumerate() {
            columns.entry(field.number).or_default().push(column);
        }
        Decoder { fields, columns }
    }

    /// How many values each message has for each field, then the fields, padded with their defaults.
    pub(super) fn decode(&self, input: &Tensor, limit: Limit) -> Result<Vec<Tensor>, Status> {
        let shape_with = |last: usize| [input.shape(), &[last]].concat();
        let mut sizes = Vec::with_capacity(limit.elements(DataType::Int32, &shape_with(self.fields.len()))?);
        let mut columns = vec![Column::default(); self.fields.len()];
        let mut room = limit.bytes() / size_of::<Scalar>();
        for (row, message) in input.as_slice::<Bytes>()?.iter().enumerate() {
            if self.read(message.clone(), &mut columns, &mut room).is_none() {
                limit.check(if room == 0 { limit.bytes() + 1 } else { 0 })?;
                return Err(Status::new(Code::DataLoss, format!("message {row} is not a valid protobuf message")));
            }
            for column in &mut columns {
                sizes.push((column.values.len() - column.start()) as i32);
                column.ends.push(column.values.len());
            }
        }

        let mut outputs = vec![Tensor::new(&shape_with(self.fields.len()), sizes)?];
        // The fields share the limit, since padding can make each far larger than the messages.
        let mut total = 0;
        for ((field, dtype), column) in self.fields.iter().zip(&columns) {
            let width = column.rows().map(<[Scalar]>::len).fold(1, usize::max);
            limit.elements(*dtype, &shape_with(width))?;
            let padding = std::iter::repeat(&field.default);
            let mut values = column.rows().flat_map(|row| row.iter().chain(padding.clone()).take(width)).cloned();
            let output = Tensor::from_scalars(*dtype, &shape_with(width), &mut values)?;
            total = output.byte_size().saturating_add(total);
            limit.check(total)?;
            outputs.push(output);
        }
        Ok(outputs)
    }

    /// Adds one message's values to the columns. Fails if it is malformed, or its values take more than `room` bytes.
    fn read(&self, mut message: Bytes, columns: &mut [Column], room: &mut usize) -> Option<()> {
        while !message.is_empty() {
            let (number, wire_type) = decode_key(&mut message).ok()?;
            let rest = message.clone();
            skip_field(wire_type, number, &mut message, DecodeContext::default()).ok()?;
            for &column in self.columns.get(&number).into_iter().flatten() {
                let (field, column) = (&self.fields[column].0, &mut columns[column]);
                let mut add = |value: Scalar| {
                    // Of a singular field, the last value counts.
                    if !field.repeated {
                        column.values.truncate(column.start());
                    }
                    *room = room.checked_sub(1)?;
                    column.values.push(value);
                    Some(())
                };
                read_values(field, wire_type, rest.slice(..rest.len() - message.len()), &mut add)?;
            }
        }
        Some(())
    }
}

impl Column {
    /// Where the values of the message being read begin.
    fn start(&self) -> usize {
        self.ends.last().copied().unwrap_or(0)
    }

    fn rows(&self) -> impl Iterator<Item = &[Scalar]> {
        self.ends.iter().scan(0, |start, &end| Some(&self.values[std::mem::replace(start, end)..end]))
    }
}

/// Reads the value that follows one tag, or a packed run of values.
fn read_values(
    field: &Field,
    found: WireType,
    mut body: Bytes,
    add: &mut dyn FnMut(Scalar) -> Option<()>,
) -> Option<()> {
    let expected = field.wire_type();
    if found == WireType::LengthDelimited {
        decode_varint(&mut body).ok()?;
    }
    match expected {
        WireType::LengthDelimited if found == expected => return add(Scalar::Text(body)),
        WireType::StartGroup if found == expected => {
            return add(Scalar::Text(body.slice(..body.len().checked_sub(key_len(field.number))?)));
        }
        // As in any protobuf parser, a value of the wrong wire type is an unknown field.
        WireType::LengthDelimited | WireType::StartGroup => return Some(()),
        _ if found != expected && !(found == WireType::LengthDelimited && field.repeated) => return Some(()),
        _ => {}
    }
    while !body.is_empty() {
        add(field.value_of(match expected {
            WireType::ThirtyTwoBit => body.try_get_u32_le().ok()?.into(),
            WireType::SixtyFourBit => body.try_get_u64_le().ok()?,
            _ => decode_varint(&mut body).ok()?,
        }))?;
    }
    Some(())
}
