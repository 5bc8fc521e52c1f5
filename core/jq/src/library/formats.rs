//! Turning arrays into lines of text, and base64 into bytes.

use super::Function;
use crate::budget;
use crate::val::{Computed, Error, Origin, Val};
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig};
use base64::{Engine, alphabet};
use jaq_core::ValT;
use jaq_core::native::{bome, unary};

pub(super) fn all() -> Vec<Function> {
    vec![
        ("join", 1, |call| unary(call, |row, separator| join(row, separator.string()?, Vec::extend_from_slice))),
        ("@csv", 0, |(_, row)| bome(row.array().map(drop).and_then(|()| join(row, b",", csv_cell)))),
        ("@tsv", 0, |(_, row)| bome(row.array().map(drop).and_then(|()| join(row, b"\t", tsv_cell)))),
        ("decode_base64", 0, |(_, text)| bome(decode_base64(&text))),
    ]
}

fn join(row: Val, separator: &[u8], write_string: fn(&mut Vec<u8>, &[u8])) -> Computed {
    let mut line = Vec::new();
    for (index, cell) in row.values().enumerate() {
        if index > 0 {
            line.extend_from_slice(separator);
        }
        match cell? {
            Val::Null => {}
            Val::String(text, _) => write_string(&mut line, &text),
            cell @ (Val::Bool(_) | Val::Number(_) | Val::Quoted(_)) => line.extend(cell.to_plain_text().bytes()),
            cell => return Err(Error::typ(cell, "a part of a line of text")),
        }
        budget::allow(line.len(), 0)?;
    }
    Ok(Val::new_text(line))
}

fn csv_cell(line: &mut Vec<u8>, text: &[u8]) {
    line.push(b'"');
    for &byte in text {
        if byte == b'"' {
            line.push(b'"');
        }
        line.push(byte);
    }
    line.push(b'"');
}

fn tsv_cell(line: &mut Vec<u8>, text: &[u8]) {
    for &byte in text {
        match byte {
            b'\t' => line.extend(b"\\t"),
            b'\n' => line.extend(b"\\n"),
            b'\r' => line.extend(b"\\r"),
            b'\\' => line.extend(b"\\\\"),
            _ => line.push(byte),
        }
    }
}

/// Like jq, and unlike jaq, this does without the padding.
fn decode_base64(text: &Val) -> Computed {
    const CONFIG: GeneralPurposeConfig = GeneralPurposeConfig::new()
        .with_decode_padding_mode(DecodePaddingMode::Indifferent)
        .with_decode_allow_trailing_bits(true);
    const ENGINE: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, CONFIG);
    let bytes = ENGINE.decode(&text.string()?[..]).map_err(|_| Error::typ(text.clone(), "base64"))?;
    Val::new_bytes(bytes, Origin::Decoded)
}
