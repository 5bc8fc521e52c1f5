//! A value on its way into a column, in the bytes that Arrow will hold.
//!
//! A cell is a tag and, unless that is [`NULL`], a content that depends on the column's type:
//!
//! | Type | Content |
//! |---|---|
//! | A number, time or boolean | Its little-endian bytes |
//! | Text or bytes | A length, and the bytes |
//! | A list or map | A count, and that many cells. After [`DENSE`], that many numbers without tags |
//! | A struct | A position and a cell for some of its members, in any order, and then [`END`] |

pub(super) const NULL: u8 = 0;
pub(super) const SET: u8 = 1;
pub(super) const DENSE: u8 = 2;
pub(super) const END: usize = u32::MAX as usize;

#[inline]
pub(super) fn push_fixed(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(SET);
    out.extend_from_slice(bytes);
}

#[inline]
pub(super) fn push_sized(out: &mut Vec<u8>, bytes: &[u8]) {
    out.push(SET);
    push_count(out, bytes.len());
    out.extend_from_slice(bytes);
}

/// Appends a length, a count or a position. No message is as long as 4 GiB.
#[inline]
pub(super) fn push_count(out: &mut Vec<u8>, count: usize) {
    out.extend_from_slice(&(count as u32).to_le_bytes());
}

/// Starts a list, and gives the mark for [`end_list`].
#[inline]
pub(super) fn start_list(out: &mut Vec<u8>) -> usize {
    out.extend_from_slice(&[SET, 0, 0, 0, 0]);
    out.len()
}

#[inline]
pub(super) fn end_list(out: &mut [u8], mark: usize, count: usize) {
    out[mark - 4..mark].copy_from_slice(&(count as u32).to_le_bytes());
}

#[inline]
pub(super) fn take<'a>(cell: &mut &'a [u8], length: usize) -> &'a [u8] {
    cell.split_off(..length).expect("a cell is read by the type that it was written for")
}

#[inline]
pub(super) fn take_count(cell: &mut &[u8]) -> usize {
    u32::from_le_bytes(take(cell, 4).try_into().expect("it took four bytes")) as usize
}
