//! Finds the parts of a JSON array or object without reading them.
//!
//! The text is taken to be valid. Any other gives parts that mean nothing, but never a panic.

/// The text of each element of an array. For an object, keys and values come in turn.
pub(super) fn parts(json: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = json.get(1..json.len().saturating_sub(1)).unwrap_or_default();
    std::iter::from_fn(move || {
        let start = rest.iter().position(|byte| !is_separator(*byte))?;
        let part;
        (part, rest) = rest[start..].split_at(value_length(&rest[start..]));
        Some(part)
    })
}

/// The text of each key, with its quotes, and of its value.
pub(super) fn members(json: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut parts = parts(json);
    std::iter::from_fn(move || parts.next().zip(parts.next()))
}

/// What stands between a string's quotes.
pub(super) fn unquoted(json: &[u8]) -> Option<&[u8]> {
    json.strip_prefix(b"\"")?.strip_suffix(b"\"")
}

fn is_separator(byte: u8) -> bool {
    matches!(byte, b',' | b':' | b' ' | b'\t' | b'\r' | b'\n')
}

/// The length of the value at the start of `json`, which is not empty.
fn value_length(json: &[u8]) -> usize {
    match json[0] {
        b'"' => string_end(json, 1),
        b'[' | b'{' => {
            let (mut at, mut depth) = (1, 1_usize);
            while depth > 0 && at < json.len() {
                at += 1;
                match json[at - 1] {
                    b'"' => at = string_end(json, at),
                    b'[' | b'{' => depth += 1,
                    b']' | b'}' => depth -= 1,
                    _ => {}
                }
            }
            at
        }
        _ => json.iter().position(|byte| is_separator(*byte)).unwrap_or(json.len()),
    }
}

/// The position after the closing quote of the string that goes on at `at`.
fn string_end(json: &[u8], mut at: usize) -> usize {
    while let Some(found) = json.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if json[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    json.len()
}
