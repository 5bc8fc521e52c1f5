//! The body of an HTTP error, such as a proxy's page.

use super::{Body, Part};
use std::task::{Context, Poll, ready};

/// The most that is read of a page, of which a message shows less.
pub(super) const MAX_PAGE_SIZE: usize = 4 << 10;
const MAX_TEXT_SIZE: usize = 200;

/// Adds as much of `chunk` as fits.
pub(super) fn add(page: &mut Vec<u8>, chunk: &[u8], limit: usize) {
    page.extend(chunk.iter().take(limit - page.len()));
}

/// Reads on until the body has ended or broken, or the page has `limit` bytes.
pub(super) fn poll_rest(page: &mut Vec<u8>, body: &mut impl Body, cx: &mut Context<'_>, limit: usize) -> Poll<()> {
    while page.len() < limit {
        let Part::Data(chunk) = ready!(body.poll_part(cx)) else { break };
        add(page, &chunk, limit);
    }
    Poll::Ready(())
}

/// The start of a page's text, on one line, without HTML's tags, and up to anything that is not text.
pub(super) fn text(page: &[u8]) -> String {
    let is_html = page.trim_ascii_start().starts_with(b"<");
    let (mut text, mut is_in_tag) = (Vec::new(), false);
    for &byte in page {
        is_in_tag |= is_html && byte == b'<';
        let is_gap = is_in_tag || byte.is_ascii_whitespace();
        is_in_tag &= byte != b'>';
        if text.len() == MAX_TEXT_SIZE || (byte.is_ascii_control() && !is_gap) {
            break;
        } else if !is_gap {
            text.push(byte);
        } else if text.last().is_some_and(|&last| last != b' ') {
            text.push(b' ');
        }
    }
    text.trim_ascii().utf8_chunks().next().map_or("", |chunk| chunk.valid()).to_owned()
}
