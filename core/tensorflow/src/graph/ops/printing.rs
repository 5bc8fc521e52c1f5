//! Numbers to text, as C's `printf` writes them, and back.

use super::strings::{collect, trim};
use crate::{
    graph::{Kernel, Node, Ops},
    tensor::{DataType, Limit, Scalar, Tensor, Widen, invalid, with_type},
};
use allcall_batch::Status;
use bytes::Bytes;

/// The largest width and precision. No float has more digits after the point.
const MAX_DIGITS: i64 = 1100;

pub(super) fn register(ops: &mut Ops) {
    ops.define(
        "AsString(input: T) -> (output: string); T: number|bool|string, precision: int = -1,
         scientific: bool = false, shortest: bool = false, width: int = -1, fill: string = ''",
        |node, _| {
            let format = Format::of(node)?;
            Ok(Kernel::new(move |inputs, limit| {
                collect(inputs[0].shape(), limit, &mut inputs[0].scalars().map(|value| Ok(format.write(value))))
            }))
        },
    );
    ops.define("StringToNumber(string_tensor: string) -> (output: out_type); out_type: number = float32", to_number);
}

struct Format {
    dtype: DataType,
    precision: usize,
    scientific: bool,
    shortest: bool,
    width: usize,
    /// One of `printf`'s flags.
    flag: Option<u8>,
}

impl Format {
    fn of(node: &Node<'_>) -> Result<Format, Status> {
        let (dtype, precision, width) = (node.dtype("T")?, node.int("precision")?, node.int("width")?);
        let (scientific, shortest) = (node.bool("scientific")?, node.bool("shortest")?);
        if !dtype.is_float() && (scientific || shortest || precision >= 0) {
            return Err(invalid!("precision, scientific and shortest are for floats, not for {dtype}"));
        }
        if scientific && shortest {
            return Err(invalid!("scientific and shortest cannot both be set"));
        }
        if precision.max(width) > MAX_DIGITS {
            return Err(invalid!("width and precision are at most {MAX_DIGITS}"));
        }
        let flag = match node.bytes("fill")?[..] {
            [] => None,
            [flag @ (b' ' | b'+' | b'-' | b'0' | b'#')] => Some(flag),
            _ => return Err(invalid!("the fill must be a space, `+`, `-`, `0` or `#`")),
        };
        let (precision, width) = (usize::try_from(precision).unwrap_or(6), usize::try_from(width).unwrap_or(0));
        Ok(Format { dtype, precision, scientific, shortest, width, flag })
    }

    fn write(&self, value: Scalar) -> Bytes {
        let (negative, digits) = match value {
            Scalar::Text(text) => return self.pad("", &text, false),
            Scalar::Int(value) if self.dtype == DataType::Bool => return (value != 0).to_string().into(),
            Scalar::Int(value) => (value < 0, value.unsigned_abs().to_string()),
            Scalar::Float(value) => (value.is_sign_negative() && !value.is_nan(), self.float(value.abs())),
        };
        let unsigned = self.dtype.name().starts_with('u');
        let sign = match self.flag {
            _ if negative => "-",
            Some(b'+') if !unsigned => "+",
            Some(b' ') if !unsigned => " ",
            _ => "",
        };
        self.pad(sign, digits.as_bytes(), digits.starts_with(|first: char| first.is_ascii_digit()))
    }

    fn pad(&self, sign: &str, body: &[u8], is_number: bool) -> Bytes {
        let (sign, missing) = (sign.as_bytes(), self.width.saturating_sub(sign.len() + body.len()));
        Bytes::from(match self.flag {
            Some(b'-') => [sign, body, &b" ".repeat(missing)].concat(),
            Some(b'0') if is_number => [sign, &b"0".repeat(missing), body].concat(),
            _ => [&b" ".repeat(missing), sign, body].concat(),
        })
    }

    /// `%f`, `%e` or `%g` of a value that is not negative.
    fn float(&self, value: f64) -> String {
        if !value.is_finite() {
            return if value.is_nan() { "nan" } else { "inf" }.into();
        }
        let decimals = if self.shortest { self.precision.saturating_sub(1) } else { self.precision };
        let scientific = format!("{value:.decimals$e}");
        let (mantissa, exponent) = scientific.split_once('e').unwrap_or_default();
        let exponent: isize = exponent.parse().unwrap_or_default();
        let (mut digits, suffix) =
            if self.scientific || (self.shortest && !(-4..=decimals as isize).contains(&exponent)) {
                (mantissa.to_owned(), format!("e{exponent:+03}"))
            } else {
                let decimals = if self.shortest { decimals.saturating_add_signed(-exponent) } else { decimals };
                (format!("{value:.decimals$}"), String::new())
            };
        match (self.flag == Some(b'#'), digits.contains('.')) {
            (true, false) => digits.push('.'),
            (false, true) if self.shortest => digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len()),
            _ => {}
        }
        digits + &suffix
    }
}

fn to_number(node: &Node<'_>, _: Limit) -> Result<Kernel, Status> {
    let dtype = node.dtype("out_type")?;
    let parse: fn(&str) -> Option<Scalar> =
        with_type!(dtype, numbers T => |text| Some(text.parse::<T>().ok()?.widen()), else |_| None);
    let takes_plus = dtype.is_float() || !node.is_legacy;
    Ok(Kernel::new(move |inputs, _| {
        let numbers = inputs[0].as_slice::<Bytes>()?.iter().map(|text| {
            str::from_utf8(trim(text))
                .ok()
                .filter(|text| takes_plus || !text.starts_with('+'))
                .and_then(parse)
                .ok_or_else(|| {
                    invalid!(
                        "{:?} is not a number of the dtype {dtype}",
                        String::from_utf8_lossy(&text[..text.len().min(64)])
                    )
                })
        });
        Tensor::from_scalars(dtype, inputs[0].shape(), &mut numbers.collect::<Result<Vec<_>, _>>()?.into_iter())
    }))
}
