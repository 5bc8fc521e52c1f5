//! Reads the base64 of `-bin` headers, and of gRPC-Web's text form.
//!
//! The `base64` crate's decoder is unrolled for long texts, and would be a fiftieth of the npm package's small entry.

/// Appends the bytes of standard base64, with or without padding. After `None`, `out` may hold a part of them.
pub(crate) fn decode_into(text: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let padding = text.iter().rev().take_while(|&&byte| byte == b'=').count();
    let digits = &text[..text.len() - padding];
    if digits.len() % 4 == 1 || digits.len() + padding > digits.len().next_multiple_of(4) {
        return None;
    }
    let (mut bits, mut count) = (0_u32, 0);
    for &digit in digits {
        let value = match digit {
            b'A'..=b'Z' => digit - b'A',
            b'a'..=b'z' => digit - b'a' + 26,
            b'0'..=b'9' => digit - b'0' + 52,
            b'+' => 62,
            b'/' => 63,
            _ => return None,
        };
        (bits, count) = (bits << 6 | u32::from(value), count + 6);
        if count >= 8 {
            count -= 8;
            out.push((bits >> count) as u8);
            bits &= (1 << count) - 1;
        }
    }
    // The bits after the last byte must be zero.
    (bits == 0).then_some(())
}

/// The bytes of standard base64, with or without padding.
pub(crate) fn decode(text: &[u8]) -> Option<Vec<u8>> {
    let mut bytes = Vec::with_capacity(text.len() / 4 * 3 + 2);
    decode_into(text, &mut bytes).map(|()| bytes)
}

#[cfg(test)]
mod tests {
    use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT};

    #[test]
    fn it_agrees_with_the_base64_crate() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50_000 {
            let length = random.usize(..10);
            let text: Vec<u8> = (0..length).filter_map(|_| random.choice(*b"AAQgwZaz09+/===-")).collect();
            assert_eq!(super::decode(&text), STANDARD_PAD_INDIFFERENT.decode(&text).ok(), "{text:?}");
        }
    }
}
