//! From values to JSON text.

use super::{Origin, Val};
use allcall_schema::BytesAs;
use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use std::fmt::{self, Write};

/// The most bytes of a value that an error shows.
const LONGEST_SHOWN: usize = 60;

impl Val {
    pub(crate) fn to_json(&self) -> String {
        let mut json = String::with_capacity(self.size().min(4096) + 16);
        self.write(&mut json, usize::MAX);
        json
    }

    /// What `tostring` gives for anything but a string.
    pub(crate) fn to_plain_text(&self) -> String {
        let Self::Quoted(number) = self else { return self.to_json() };
        let mut text = String::new();
        number.write_quoted(&mut text);
        text
    }

    /// Appends JSON on one line. What comes after `most` bytes may be left out.
    fn write(&self, out: &mut String, most: usize) {
        match self {
            Self::Null => out.push_str("null"),
            Self::Bool(value) => out.push_str(if *value { "true" } else { "false" }),
            Self::Number(number) => number.write(out),
            Self::Quoted(number) => {
                out.push('"');
                number.write_quoted(out);
                out.push('"');
            }
            Self::String(bytes, Origin::Binary) => write_bytes(&bytes[..bytes.len().min(most)], BytesAs::Base64, out),
            Self::String(text, _) if text.len() > most => write_string(&String::from_utf8_lossy(&text[..most]), out),
            Self::String(text, _) => write_bytes(text, BytesAs::Text, out),
            Self::Array(array) => {
                out.push('[');
                for (index, item) in array.items().iter().enumerate() {
                    if out.len() > most {
                        break;
                    }
                    out.push_str(if index == 0 { "" } else { "," });
                    item.write(out, most);
                }
                out.push(']');
            }
            Self::Object(object) => {
                out.push('{');
                for (index, (key, value)) in object.members().iter().enumerate() {
                    if out.len() > most {
                        break;
                    }
                    out.push_str(if index == 0 { "" } else { "," });
                    write_string(&key.lossy(), out);
                    out.push(':');
                    value.write(out, most);
                }
                out.push('}');
            }
            Self::Message(message) => match message.json() {
                Some(json) => {
                    let json = &json[..json.len().min(most.saturating_add(1))];
                    // The strict check is several times quicker than the lossy one.
                    out.push_str(&str::from_utf8(json).map_or_else(|_| String::from_utf8_lossy(json), Into::into));
                }
                None => Self::Object(message.listed()).write(out, most),
            },
        }
    }
}

/// The start of the value's JSON. jaq uses this only for errors.
impl fmt::Display for Val {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = String::new();
        self.write(&mut json, LONGEST_SHOWN);
        match json.char_indices().find(|(at, _)| *at >= LONGEST_SHOWN) {
            Some((end, _)) => write!(f, "{}…", &json[..end]),
            None => f.write_str(&json),
        }
    }
}

/// Appends the JSON for `bytes`, as the decoder would.
pub(crate) fn write_bytes(bytes: &[u8], form: BytesAs, out: &mut String) {
    match form {
        BytesAs::Base64 => write_string(&STANDARD.encode(bytes), out),
        BytesAs::Hex => write_string(&bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>(), out),
        _ => match str::from_utf8(bytes) {
            Ok(text) => write_string(text, out),
            Err(_) => {
                out.push_str(r#"{"base64":"#);
                write_bytes(bytes, BytesAs::Base64, out);
                out.push('}');
            }
        },
    }
}

fn write_string(text: &str, out: &mut String) {
    out.push('"');
    // 0xc2 starts the control characters above ASCII, which a terminal may also obey.
    if !text.bytes().any(|byte| matches!(byte, ..b' ' | b'"' | b'\\' | 0x7f | 0xc2)) {
        out.push_str(text);
    } else {
        for letter in text.chars() {
            // Writing to a string cannot fail.
            let _ = match letter {
                '"' | '\\' => write!(out, "\\{letter}"),
                '\n' => out.write_str("\\n"),
                '\r' => out.write_str("\\r"),
                '\t' => out.write_str("\\t"),
                '\u{8}' => out.write_str("\\b"),
                '\u{c}' => out.write_str("\\f"),
                _ if letter.is_control() => write!(out, "\\u{:04x}", u32::from(letter)),
                _ => out.write_char(letter),
            };
        }
    }
    out.push('"');
}
