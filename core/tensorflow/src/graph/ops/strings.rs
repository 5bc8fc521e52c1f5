//! Ops on strings, which are bytes unless an attribute says otherwise.

use super::{
    arguments::{axis, integers},
    broadcast::{joint_shape, map},
    copy::broadcast_to,
    reductions::Groups,
    shapes::distinct_axes,
};
use crate::{
    graph::{Kernel, Node, Ops},
    tensor::{DataType, Limit, Tensor, invalid},
};
use allcall_batch::{Code, Status};
use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};
use bytes::Bytes;

pub(super) fn register(ops: &mut Ops) {
    ops.define("StringJoin(inputs: N*string) -> (output: string); N: int, separator: string = ''", |node, _| {
        let separator = node.bytes("separator")?.clone();
        Ok(Kernel::new(move |inputs, limit| string_join(inputs, &separator, limit)))
    });
    ops.define(
        "ReduceJoin(inputs: string, reduction_indices: int32) -> (output: string); keep_dims: bool = false,
         separator: string = ''",
        reduce_join,
    );
    ops.define("StringLength(input: string) -> (output: int32); unit: string = 'BYTE'", |node, _| {
        let unit = TextUnit::of(node)?;
        Ok(Kernel::new(move |inputs, _| {
            let lengths = inputs[0].as_slice::<Bytes>()?.iter().map(|text| unit.count(text) as i32);
            Tensor::new(inputs[0].shape(), lengths.collect())
        }))
    });
    ops.define(
        "Substr(input: string, pos: T, len: T) -> (output: string); T: index, unit: string = 'BYTE'",
        |node, _| {
            let unit = TextUnit::of(node)?;
            Ok(Kernel::new(move |inputs, limit| substr(inputs, unit, limit)))
        },
    );
    ops.plain("StringStrip(input: string) -> (output: string)", |inputs, _| {
        map(&inputs[0], |text: Bytes| text.slice_ref(trim(&text)))
    });
    ops.define(
        "StringSplitV2(input: string, sep: string) -> (indices: int64, values: string, shape: int64); maxsplit: int = -1",
        |node, _| {
            let cuts = usize::try_from(node.int("maxsplit")?).unwrap_or(usize::MAX);
            Ok(Kernel::many(move |inputs, limit| split(&inputs[0], &inputs[1].item()?, cuts, limit)))
        },
    );
    ops.define("StringToHashBucketFast(input: string) -> (output: int64); num_buckets: int", |node, _| {
        let buckets = u64::try_from(node.int("num_buckets")?).ok().filter(|&buckets| buckets > 0);
        let buckets = buckets.ok_or_else(|| invalid!("num_buckets must be at least 1"))?;
        Ok(Kernel::new(move |inputs, _| {
            let hashes = inputs[0].as_slice::<Bytes>()?.iter().map(|text| farmhash2::fingerprint64(text));
            Tensor::new(inputs[0].shape(), hashes.map(|hash| (hash % buckets) as i64).collect())
        }))
    });
    ops.define("EncodeBase64(input: string) -> (output: string); pad: bool = false", |node, _| {
        let engine = web_safe(node.bool("pad")?);
        Ok(Kernel::new(move |inputs, limit| {
            limit.check(inputs[0].byte_size() / 3 * 4)?;
            rewrite(&inputs[0], limit, &|text| Ok(engine.encode(text).into()))
        }))
    });
    ops.plain("DecodeBase64(input: string) -> (output: string)", |inputs, limit| {
        let engine = web_safe(false);
        rewrite(&inputs[0], limit, &|text| {
            engine.decode(text).map(Bytes::from).map_err(|error| invalid!("not web-safe base64: {error}"))
        })
    });
}

fn web_safe(pad: bool) -> GeneralPurpose {
    let config = GeneralPurposeConfig::new()
        .with_encode_padding(pad)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    GeneralPurpose::new(&alphabet::URL_SAFE, config)
}

/// A string tensor made one string at a time, which stops as soon as it passes the limit.
pub(super) fn collect(
    shape: &[usize],
    limit: Limit,
    texts: &mut dyn Iterator<Item = Result<Bytes, Status>>,
) -> Result<Tensor, Status> {
    let mut size = limit.elements(DataType::String, shape)? * size_of::<Bytes>();
    let checked = texts.map(|text| {
        let text = text?;
        size = size.saturating_add(text.len());
        limit.check(size).map(|()| text)
    });
    Tensor::new(shape, checked.collect::<Result<_, _>>()?)
}

/// Replaces each string by another.
pub(super) fn rewrite(
    input: &Tensor,
    limit: Limit,
    change: &dyn Fn(&Bytes) -> Result<Bytes, Status>,
) -> Result<Tensor, Status> {
    collect(input.shape(), limit, &mut input.as_slice::<Bytes>()?.iter().map(change))
}

fn join(parts: &[Bytes], separator: &[u8], limit: Limit) -> Result<Bytes, Status> {
    limit.check(parts.iter().fold(0, |size: usize, part| size.saturating_add(part.len() + separator.len())))?;
    Ok(parts.join(separator).into())
}

fn string_join(inputs: &[Tensor], separator: &[u8], limit: Limit) -> Result<Tensor, Status> {
    let shape = inputs.iter().map(Tensor::shape).find(|shape| !shape.is_empty()).unwrap_or_default();
    if let Some(other) = inputs.iter().find(|input| input.rank() > 0 && input.shape() != shape) {
        return Err(invalid!("the inputs must be scalars or have one shape, not {shape:?} and {:?}", other.shape()));
    }
    let columns = inputs.iter().map(Tensor::as_slice::<Bytes>).collect::<Result<Vec<_>, _>>()?;
    let mut joined = (0..shape.iter().product()).map(|at: usize| {
        let parts: Vec<Bytes> = columns.iter().map(|column| column[at % column.len()].clone()).collect();
        join(&parts, separator, limit)
    });
    collect(shape, limit, &mut joined)
}

fn reduce_join(node: &Node<'_>, _: Limit) -> Result<Kernel, Status> {
    let (keep_dims, separator) = (node.bool("keep_dims")?, node.bytes("separator")?.clone());
    Ok(Kernel::new(move |inputs, limit| {
        if let Some(fault) = integers(&inputs[1]).find_map(|given| axis(given, inputs[0].rank()).err()) {
            return Err(Status::new(Code::OutOfRange, fault.message()));
        }
        // The axis that is listed first is joined first.
        let mut axes = distinct_axes(&inputs[1], inputs[0].rank(), false)?;
        axes.reverse();
        let groups = Groups::new(&inputs[0], &axes, keep_dims, limit)?;
        let texts = groups.values.as_slice::<Bytes>()?;
        collect(&groups.shape, limit, &mut groups.ranges().map(|range| join(&texts[range], &separator, limit)))
    }))
}

/// Whether positions and lengths count bytes or UTF-8 characters.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum TextUnit {
    Byte,
    Character,
}

impl TextUnit {
    fn of(node: &Node<'_>) -> Result<TextUnit, Status> {
        match node.string("unit")? {
            "BYTE" => Ok(TextUnit::Byte),
            "UTF8_CHAR" => Ok(TextUnit::Character),
            other => Err(invalid!("the unit must be BYTE or UTF8_CHAR, not {other:?}")),
        }
    }

    pub(super) fn starts_at(self, byte: u8) -> bool {
        self == TextUnit::Byte || byte & 0xC0 != 0x80
    }

    fn count(self, text: &[u8]) -> usize {
        text.iter().filter(|&&byte| self.starts_at(byte)).count()
    }

    /// The offset in bytes of the unit with this number, or else the end.
    fn offset(self, text: &[u8], number: usize) -> usize {
        (0..text.len()).filter(|&at| self.starts_at(text[at])).nth(number).unwrap_or(text.len())
    }
}

fn substr(inputs: &[Tensor], unit: TextUnit, limit: Limit) -> Result<Tensor, Status> {
    if inputs[1].shape() != inputs[2].shape() {
        return Err(invalid!(
            "pos and len must have one shape, not {:?} and {:?}",
            inputs[1].shape(),
            inputs[2].shape()
        ));
    }
    let shape = joint_shape(inputs[0].shape(), inputs[1].shape())?;
    let [texts, starts, lengths] = [0, 1, 2].map(|index| broadcast_to(&inputs[index], &shape, limit));
    let (texts, starts, lengths) = (texts?, starts?, lengths?);
    let bounds = integers(&starts).zip(integers(&lengths));
    let mut parts = texts.as_slice::<Bytes>()?.iter().zip(bounds).map(|(text, (start, length))| {
        let count = unit.count(text);
        let first = usize::try_from(if start < 0 { start + count as i64 } else { start })
            .ok()
            .filter(|&first| first <= count)
            .ok_or_else(|| invalid!("the position {start} lies outside a string of length {count}"))?;
        let end = first.saturating_add(usize::try_from(length).unwrap_or(usize::MAX));
        Ok(text.slice(unit.offset(text, first)..unit.offset(text, end)))
    });
    collect(&shape, limit, &mut parts)
}

/// C's `isspace`, which unlike Rust's has the vertical tab.
fn is_space(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || *byte == 0x0B
}

fn trim_start(text: &[u8]) -> &[u8] {
    &text[text.iter().take_while(|byte| is_space(byte)).count()..]
}

pub(super) fn trim(text: &[u8]) -> &[u8] {
    let text = trim_start(text);
    &text[..text.len() - text.iter().rev().take_while(|byte| is_space(byte)).count()]
}

/// The parts of a string as Python's `split` gives them. An empty separator means runs of spaces.
///
/// As in TensorFlow, what follows the last cut is a part even if it is empty.
fn parts<'a>(text: &'a [u8], separator: &'a [u8], mut cuts: usize) -> impl Iterator<Item = &'a [u8]> {
    let (mut rest, by_spaces) = (Some(text), separator.is_empty() && cuts > 0);
    std::iter::from_fn(move || {
        let text = if by_spaces { trim_start(rest.take()?) } else { rest.take()? };
        let end = match separator {
            _ if by_spaces && text.is_empty() => return (cuts == 0).then_some(text),
            _ if cuts == 0 => None,
            [] => text.iter().position(is_space).or(Some(text.len())),
            _ => memchr::memmem::find(text, separator),
        };
        let Some(end) = end else { return Some(text) };
        cuts -= 1;
        rest = Some(&text[end + separator.len()..]);
        Some(&text[..end])
    })
}

/// The parts of each string, as the indices, values and shape of a sparse matrix.
fn split(input: &Tensor, separator: &Bytes, cuts: usize, limit: Limit) -> Result<Vec<Tensor>, Status> {
    if input.rank() != 1 {
        return Err(invalid!("the input must be a vector, but has the shape {:?}", input.shape()));
    }
    let (mut indices, mut values, mut columns) = (Vec::new(), Vec::new(), 0);
    for (row, text) in (0_i64..).zip(input.as_slice::<Bytes>()?) {
        for (column, part) in (0_i64..).zip(parts(text, separator, cuts)) {
            limit.check((values.len() + 1) * size_of::<Bytes>())?;
            indices.extend([row, column]);
            values.push(text.slice_ref(part));
            columns = columns.max(column + 1);
        }
    }
    Ok(vec![Tensor::new(&[values.len(), 2], indices)?, values.into(), vec![input.len() as i64, columns].into()])
}
