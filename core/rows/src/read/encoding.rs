//! Turns bytes into UTF-8.

use allcall_batch::Status;
use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use std::io::Read;
use std::str::FromStr;

/// An encoding of the WHATWG Encoding Standard. Parse it from a name such as `windows-1252`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Encoding(&'static encoding_rs::Encoding);

impl Encoding {
    /// Its name in the standard.
    pub fn name(self) -> &'static str {
        self.0.name()
    }

    /// `text` in this encoding, without a byte-order mark.
    pub(super) fn encode(self, text: &str) -> std::io::Result<Vec<u8>> {
        // The standard has no encoder for UTF-16.
        if self.0 == encoding_rs::UTF_16LE {
            return Ok(text.encode_utf16().flat_map(u16::to_le_bytes).collect());
        }
        if self.0 == encoding_rs::UTF_16BE {
            return Ok(text.encode_utf16().flat_map(u16::to_be_bytes).collect());
        }
        match self.0.encode(text) {
            (bytes, _, false) => Ok(bytes.into_owned()),
            _ => Err(std::io::Error::other(format!("a row has a character that {} lacks", self.name()))),
        }
    }

    pub(super) fn is_utf8(self) -> bool {
        self.0 == encoding_rs::UTF_8
    }
}

impl FromStr for Encoding {
    type Err = Status;

    fn from_str(label: &str) -> Result<Self, Status> {
        // Python spells `latin-1`, `utf_16_le` and `cp932` in ways that the standard's labels lack.
        let bare = label.replace(['-', '_'], "").to_ascii_lowercase();
        let unicode = bare.replace("utf", "utf-").replace("sig", "");
        let code_page = bare.replace("cp932", "ms932").replace("cp936", "gbk").replace("cp949", "windows-949");
        let find = |label: &str| encoding_rs::Encoding::for_label_no_replacement(label.as_bytes());
        [label, &bare, &unicode, &code_page].into_iter().find_map(find).map(Self).ok_or_else(|| {
            Status::invalid_argument(
                "give an encoding such as utf-8, utf-16le, windows-1252, macintosh, shift_jis, gbk or euc-kr",
            )
        })
    }
}

pub(super) type Decoded<R> = DecodeReaderBytes<R, Vec<u8>>;

/// A byte-order mark outranks `encoding`. Bytes that claim to be UTF-8 pass unchecked, for their reader to refuse.
pub(super) fn decoded<R: Read>(bytes: R, encoding: Option<Encoding>) -> Decoded<R> {
    let other = encoding.filter(|encoding| !encoding.is_utf8()).map(|encoding| encoding.0);
    DecodeReaderBytesBuilder::new().encoding(other).bom_override(true).utf8_passthru(true).strip_bom(true).build(bytes)
}

/// The encoding that [`decoded`] would read `bytes` in, unless that is UTF-8, and the length of their byte-order mark.
pub(super) fn sniffed(bytes: &[u8], encoding: Option<Encoding>) -> (Option<Encoding>, usize) {
    let marked = encoding_rs::Encoding::for_bom(bytes).map(|(marked, length)| (Some(Encoding(marked)), length));
    let (encoding, length) = marked.unwrap_or((encoding, 0));
    (encoding.filter(|encoding| !encoding.is_utf8()), length)
}
