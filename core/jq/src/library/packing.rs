//! `pack` and `unpack`: between arrays of numbers and little-endian bytes, as raw tensors hold them.

use super::Function;
use crate::budget;
use crate::val::{Array, Computed, Error, Number, Origin, Val};
use base64::Engine;
use base64::engine::general_purpose::STANDARD_PAD_INDIFFERENT;
use half::{bf16, f16};
use jaq_core::native::unary;

pub(super) fn all() -> Vec<Function> {
    vec![("pack", 1, |call| unary(call, pack)), ("unpack", 1, |call| unary(call, unpack))]
}

#[derive(Clone, Copy)]
enum Form {
    Signed,
    Unsigned,
    Float,
    BrainFloat,
}

/// Each type's name, form and size in bytes.
const TYPES: [(&str, Form, usize); 12] = [
    ("i8", Form::Signed, 1),
    ("i16", Form::Signed, 2),
    ("i32", Form::Signed, 4),
    ("i64", Form::Signed, 8),
    ("u8", Form::Unsigned, 1),
    ("u16", Form::Unsigned, 2),
    ("u32", Form::Unsigned, 4),
    ("u64", Form::Unsigned, 8),
    ("f16", Form::Float, 2),
    ("bf16", Form::BrainFloat, 2),
    ("f32", Form::Float, 4),
    ("f64", Form::Float, 8),
];

fn type_of(name: &Val) -> Computed<(&'static str, Form, usize)> {
    let text = name.string()?;
    TYPES.into_iter().find(|(known, ..)| known.as_bytes().eq_ignore_ascii_case(text)).ok_or_else(|| {
        // No value would mend this, so it is marked as an error that a trial reports.
        let message = format!("{name} is no type of number; there are {}", TYPES.map(|(name, ..)| name).join(", "));
        Error::new(Val::String(message.into(), Origin::NoSuchField))
    })
}

/// Arrays inside the array are flattened, so the rows of a matrix follow one another.
fn pack(numbers: Val, name: Val) -> Computed {
    let (mut bytes, of_type) = (Vec::new(), type_of(&name)?);
    push_all(numbers.array()?, of_type, &mut bytes)?;
    Val::new_bytes(bytes, Origin::Binary)
}

fn push_all(items: &[Val], of_type: (&str, Form, usize), bytes: &mut Vec<u8>) -> Computed<()> {
    let (name, form, size) = of_type;
    budget::spend(items.len())?;
    bytes.reserve(items.len() * size);
    for item in items {
        let number = match item {
            Val::Array(inner) => {
                push_all(inner.items(), of_type, bytes)?;
                continue;
            }
            Val::Bool(value) => Some(Number::Whole((*value).into())),
            // A table's cells are text.
            Val::String(text, Origin::Plain) => Number::parse(text.trim_ascii()),
            _ => item.number(),
        };
        let bits = number.and_then(|number| bits_of(number, form, size));
        let bits = bits.ok_or_else(|| Error::str(format_args!("{item} does not fit {name}")))?;
        bytes.extend_from_slice(&bits.to_le_bytes()[..size]);
    }
    Ok(())
}

fn bits_of(number: Number, form: Form, size: usize) -> Option<u64> {
    let float = number.float();
    let (bits, is_finite) = match (form, size) {
        (Form::Signed | Form::Unsigned, _) => {
            let least = if matches!(form, Form::Signed) { -1 << (8 * size - 1) } else { 0_i128 };
            return number
                .exactly_whole()
                .filter(|whole| (least..least + (1 << (8 * size))).contains(whole))
                .map(|whole| whole as u64);
        }
        (Form::BrainFloat, _) => (bf16::from_f64(float).to_bits().into(), bf16::from_f64(float).is_finite()),
        (Form::Float, 2) => (f16::from_f64(float).to_bits().into(), f16::from_f64(float).is_finite()),
        (Form::Float, 4) => ((float as f32).to_bits().into(), (float as f32).is_finite()),
        (Form::Float, _) => (float.to_bits(), float.is_finite()),
    };
    (is_finite == float.is_finite()).then_some(bits)
}

fn unpack(packed: Val, name: Val) -> Computed {
    let (name, form, size) = type_of(&name)?;
    let bytes = match &packed {
        // A string that is not known to be bytes comes from JSON or a cell, where bytes are base64.
        Val::String(text, Origin::Plain) => STANDARD_PAD_INDIFFERENT.decode(&text[..]).ok().map(Into::into),
        _ => packed.bytes(),
    };
    let bytes = bytes.ok_or_else(|| Error::typ(packed.clone(), "bytes or base64"))?;
    if !bytes.len().is_multiple_of(size) {
        return Err(Error::str(format_args!("{} bytes are not a whole number of {name}", bytes.len())));
    }
    budget::spend(bytes.len() / size)?;
    let mut numbers = Array::with_capacity(bytes.len() / size);
    for one in bytes.chunks_exact(size) {
        let bits = one.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        numbers.push(match (form, size) {
            (Form::Signed, _) => {
                Val::Number(Number::Whole(((bits << (64 - 8 * size)) as i64 >> (64 - 8 * size)).into()))
            }
            (Form::Unsigned, _) => Val::Number(Number::Whole(bits.into())),
            (Form::BrainFloat, _) => Val::exact(bf16::from_bits(bits as u16).into()),
            (Form::Float, 2) => Val::exact(f16::from_bits(bits as u16).into()),
            (Form::Float, 4) => Val::exact(f32::from_bits(bits as u32).into()),
            (Form::Float, _) => Val::exact(f64::from_bits(bits)),
        });
    }
    Ok(numbers.into())
}
