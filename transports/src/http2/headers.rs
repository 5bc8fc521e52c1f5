//! The headers and trailers of replies: decoded, checked, and remembered while they repeat.

use super::frame::{ErrorCode, Violation};
use super::hpack::{Decoder, field_size};
use allcall_core::wire::{self, Fields, Protocol};
use std::{borrow::Cow, sync::Arc};

/// The most that one block may hold, as HPACK counts it.
pub(super) const MAX_HEADERS_SIZE: usize = 1 << 20;
/// Enough for the headers, the trailers and a few errors of a server.
const REMEMBERED_BLOCKS: usize = 6;
/// The largest block to remember, as HPACK counts it.
const LARGEST_REMEMBERED: usize = 2048;

/// One block of a reply's headers or trailers. It is cheap to clone.
#[derive(Clone)]
pub struct Headers(Arc<Block>);

#[derive(Default)]
struct Block {
    /// The names and values, one after another.
    text: Vec<u8>,
    /// The lengths of each name and its value.
    lengths: Vec<(u32, u32)>,
    size: usize,
    http_status: Option<u16>,
    flaw: Option<&'static str>,
    is_plain: bool,
}

impl Headers {
    /// The `:status`, which trailers lack.
    pub fn http_status(&self) -> Option<u16> {
        self.0.http_status
    }

    /// What makes the block malformed. That ends its own stream and no other (RFC 9113, section 8.1.1).
    pub(super) fn flaw(&self) -> Option<&'static str> {
        self.0.flaw
    }

    /// Whether these are the headers or the trailers of a plain success.
    pub(super) fn is_plain(&self) -> bool {
        self.0.is_plain
    }
}

impl Block {
    fn push(&mut self, name: &[u8], value: &[u8]) {
        let is_first = self.size == 0;
        self.size = self.size.saturating_add(field_size(name, value));
        if self.flaw.is_some() {
            return;
        }
        // RFC 9113, sections 8.2.1 and 8.3.
        let is_name_byte = |byte: &u8| byte.is_ascii_graphic() && !byte.is_ascii_uppercase() && *byte != b':';
        if self.size > MAX_HEADERS_SIZE {
            self.flaw = Some("a reply's headers or trailers are larger than the limit of 1 MiB");
        } else if let (b":status", true, [b'1'..=b'9', b'0'..=b'9', b'0'..=b'9']) = (name, is_first, value) {
            self.http_status = Some(value.iter().fold(0, |number, digit| number * 10 + u16::from(digit - b'0')));
        } else if name.is_empty() || !name.iter().all(is_name_byte) {
            self.flaw = Some("a reply has a header or trailer with a malformed name");
        } else if value.iter().any(|byte| matches!(byte, b'\0' | b'\n' | b'\r')) {
            self.flaw = Some("a reply has a line end or a zero byte in a header or trailer");
        } else {
            self.text.extend_from_slice(name);
            self.text.extend_from_slice(value);
            self.lengths.push((name.len() as u32, value.len() as u32));
        }
    }

    fn iter(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let mut text = &self.text[..];
        self.lengths.iter().map_while(move |&(name, value)| {
            Some((text.split_off(..name as usize)?, text.split_off(..value as usize)?))
        })
    }
}

impl Fields for Block {
    fn get(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        self.iter().find(|(known, _)| *known == name.as_bytes()).map(|(_, value)| value.into())
    }

    fn for_each(&self, visit: &mut dyn FnMut(&str, &[u8])) {
        for (name, value) in self.iter() {
            visit(str::from_utf8(name).expect("names were checked to be ASCII"), value);
        }
    }
}

impl Fields for Headers {
    fn get(&self, name: &str) -> Option<Cow<'_, [u8]>> {
        self.0.get(name)
    }

    fn for_each(&self, visit: &mut dyn FnMut(&str, &[u8])) {
        self.0.for_each(visit);
    }
}

/// Reads one connection's header blocks.
pub(super) struct HeaderReader {
    protocol: Protocol,
    decoder: Decoder,
    /// The last blocks that left HPACK's table as it is now, oldest first.
    remembered: Vec<(Box<[u8]>, Headers)>,
}

impl HeaderReader {
    pub(super) fn new(protocol: Protocol) -> Self {
        Self { protocol, decoder: Decoder::default(), remembered: Vec::new() }
    }

    #[inline]
    pub(super) fn read(&mut self, encoded: &[u8]) -> Result<Headers, Violation> {
        match self.remembered.iter().find(|(known, _)| **known == *encoded) {
            Some((_, headers)) => Ok(headers.clone()),
            None => self.decode(encoded),
        }
    }

    fn decode(&mut self, encoded: &[u8]) -> Result<Headers, Violation> {
        let changes = self.decoder.changes();
        let mut block = Block { text: Vec::with_capacity(128), ..Block::default() };
        self.decoder
            .decode(encoded, |name, value| block.push(name, value))
            .ok_or(Violation(ErrorCode::COMPRESSION_ERROR, "a block of headers is not valid HPACK"))?;
        block.is_plain = match block.http_status {
            Some(http_status) => wire::plain::is_start(self.protocol, http_status, &block),
            None => wire::plain::is_end(&block),
        };
        let headers = Headers(Arc::new(block));
        if self.decoder.changes() != changes {
            self.remembered.clear();
        } else if headers.0.size <= LARGEST_REMEMBERED {
            if self.remembered.len() == REMEMBERED_BLOCKS {
                self.remembered.remove(0);
            }
            self.remembered.push((encoded.into(), headers.clone()));
        }
        Ok(headers)
    }
}
