//! Floats as the shortest text that reads back as the same number, with an exponent where JavaScript has one.

use std::fmt::{Display, LowerExp, Write};

pub(super) trait Float: zmij::Float + Into<f64> + Copy + Display + LowerExp {
    /// With more binary places than this, a number has too many decimal digits to lie halfway between two shortest texts.
    const MOST_PLACES_OF_A_TIE: i32;
}

impl Float for f32 {
    const MOST_PLACES_OF_A_TIE: i32 = 14;
}

impl Float for f64 {
    const MOST_PLACES_OF_A_TIE: i32 = 26;
}

#[inline]
pub(super) fn write<T: Float>(number: T, out: &mut String) {
    let size = number.into().abs();
    // In these ranges zmij, which is several times quicker than the standard library, lays a number out as it is wanted.
    if (1e-5..1e12).contains(&size) || size < 9e-7 {
        let mut buffer = zmij::Buffer::new();
        let text = buffer.format_finite(number);
        let places = binary_places(size);
        if size == 0.0 || places <= 0 {
            return out.push_str(text.strip_suffix(".0").unwrap_or(text));
        }
        // Of two texts that are equally near, zmij takes the even one, and the standard library the larger.
        if places > T::MOST_PLACES_OF_A_TIE || places != decimal_places(text) + 1 {
            return out.push_str(text);
        }
    }
    write_any(number, out);
}

#[cold]
fn write_any<T: Float>(number: T, out: &mut String) {
    // Writing to a string cannot fail.
    let _ = match number.into() {
        wide if wide.is_nan() => out.write_str("\"NaN\""),
        f64::INFINITY => out.write_str("\"Infinity\""),
        f64::NEG_INFINITY => out.write_str("\"-Infinity\""),
        wide if (1e-6..1e21).contains(&wide.abs()) => write!(out, "{number}"),
        _ => write!(out, "{number:e}"),
    };
}

/// How many binary digits `size` has after its point. Its exact decimal form has as many.
fn binary_places(size: f64) -> i32 {
    let bits = size.to_bits();
    1075 - (bits >> 52) as i32 - (bits | 1 << 52).trailing_zeros() as i32
}

/// How many digits `text` would have after its point, without an exponent.
fn decimal_places(text: &str) -> i32 {
    let (digits, exponent) = text.split_once('e').unwrap_or((text, "0"));
    digits.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32) - exponent.parse().unwrap_or(0)
}
