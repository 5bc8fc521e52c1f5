//! The XLA client without a server: literals, and the handles of runs under a simulated clock.

mod literals;
mod runs;

use prost::encoding::encode_varint;

/// A length-delimited protobuf field. The tests write messages by hand, apart from the client's own definitions.
fn field(number: u64, body: &[u8]) -> Vec<u8> {
    [&varints(&[(number << 3 | 2) as i64, body.len() as i64]), body].concat()
}

fn varints(numbers: &[i64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    numbers.iter().for_each(|&number| encode_varint(number as u64, &mut bytes));
    bytes
}

const S32: i64 = 4;

/// A `Shape` message for an array.
fn array_shape(element: i64, dimensions: &[i64], minor_to_major: &[i64]) -> Vec<u8> {
    let layout = field(5, &field(1, &varints(minor_to_major)));
    [varints(&[2 << 3, element]), field(3, &varints(dimensions)), layout].concat()
}

/// A `LiteralProto` of 32-bit integers.
fn s32s(dimensions: &[i64], minor_to_major: &[i64], values: &[i64]) -> Vec<u8> {
    [field(1, &array_shape(S32, dimensions, minor_to_major)), field(4, &varints(values))].concat()
}
