//! The three ways to write bytes in JSON.

use super::text::{push_hex, push_string};
use allcall_batch::Status;
use base64::Engine;
use base64::alphabet;
use base64::engine::DecodePaddingMode;
use base64::engine::general_purpose::{GeneralPurpose, GeneralPurposeConfig, STANDARD};
use std::borrow::Cow;
use std::str::FromStr;

/// How `bytes` fields appear in JSON.
///
/// Whichever is chosen, input may give one value another way, as `{"base64": "…"}`, `{"text": "…"}`
/// or `{"hex": "…"}`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum BytesAs {
    /// As ProtoJSON has it. Input may be URL-safe, unpadded and broken into lines.
    #[default]
    Base64,
    /// As UTF-8 text. Bytes that are not UTF-8 are written as `{"base64": "…"}`, so nothing is lost.
    Text,
    /// Two digits a byte. Input may be in either case, and start with `0x`.
    Hex,
}

impl BytesAs {
    /// The bytes that `text` stands for, or what it should have been.
    #[doc(hidden)]
    pub fn read(self, text: &str) -> Result<Cow<'_, [u8]>, &'static str> {
        match self {
            Self::Text => Ok(text.as_bytes().into()),
            Self::Base64 => {
                const TOLERANT: GeneralPurposeConfig = GeneralPurposeConfig::new()
                    .with_decode_padding_mode(DecodePaddingMode::Indifferent)
                    .with_decode_allow_trailing_bits(true);
                const PLAIN: GeneralPurpose = GeneralPurpose::new(&alphabet::STANDARD, TOLERANT);
                const URL_SAFE: GeneralPurpose = GeneralPurpose::new(&alphabet::URL_SAFE, TOLERANT);
                let bytes = PLAIN.decode(text).or_else(|_| {
                    let joined = text.replace(['\r', '\n'], "");
                    PLAIN.decode(&joined).or_else(|_| URL_SAFE.decode(&joined))
                });
                bytes.map(Cow::Owned).map_err(|_| r#"base64; text goes in as {"text": "…"}"#)
            }
            Self::Hex => {
                let digit = |byte: &u8| char::from(*byte).to_digit(16);
                // PostgreSQL writes `\x`.
                let pairs = text.strip_prefix("0x").or(text.strip_prefix("\\x")).unwrap_or(text).as_bytes().chunks(2);
                let bytes = pairs.map(|pair| Some((digit(pair.first()?)? << 4 | digit(pair.get(1)?)?) as u8));
                bytes.collect::<Option<Vec<u8>>>().map(Cow::Owned).ok_or("hex, with two digits for each byte")
            }
        }
    }

    /// Appends the JSON for `bytes`.
    #[doc(hidden)]
    pub fn write(self, bytes: &[u8], out: &mut String) {
        match self {
            Self::Base64 => {
                out.push('"');
                STANDARD.encode_string(bytes, out);
                out.push('"');
            }
            Self::Hex => {
                out.push('"');
                for &byte in bytes {
                    push_hex(out, byte);
                }
                out.push('"');
            }
            Self::Text => match str::from_utf8(bytes) {
                Ok(text) => push_string(out, text),
                Err(_) => {
                    out.push_str(r#"{"base64":"#);
                    Self::Base64.write(bytes, out);
                    out.push('}');
                }
            },
        }
    }
}

impl FromStr for BytesAs {
    type Err = Status;

    fn from_str(text: &str) -> Result<Self, Status> {
        match text {
            "base64" => Ok(Self::Base64),
            "text" => Ok(Self::Text),
            "hex" => Ok(Self::Hex),
            _ => Err(Status::invalid_argument(format!("`{text}` is not a form of bytes; give base64, text or hex"))),
        }
    }
}
