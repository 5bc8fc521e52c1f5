//! The hash of a row's content: its values under their names, however they were ordered, quoted or encoded.
//!
//! Result files hold these hashes. A change here would make every resumed job send all of its rows again.

use crate::Row;
use allcall_batch::Address;
use allcall_schema::{Node, Tree};
use xxhash_rust::xxh3::xxh3_64_with_seed as hash;

/// Up to here, a float that is whole stands for exactly one integer.
const LARGEST_EXACT: f64 = (1u64 << 53) as f64;

pub(super) fn of_row(row: &Row, addresses: &[Address]) -> u64 {
    let (value, parts) = (row.value().0, row.parts());
    let mut sum = match value.node() {
        // Some part of it cannot be a value.
        Node::Other => hash(row.to_json().as_bytes(), b'j'.into()),
        #[cfg(feature = "arrow")]
        _ if row.cells().is_some_and(|cells| cells.is_typed()) => of_members(&value, of_cell),
        // In CSV an empty cell is what a null is in a typed table.
        _ if row.cells().is_some() => {
            of_members(&value, |cell| of_cell(cell).filter(|_| cell.node() != Node::Text("".into())))
        }
        _ => of_value(&value),
    };
    // A row's value leaves out its headers, and the cells beyond the last column.
    for (name, value) in parts.metadata.iter() {
        sum = sum.wrapping_add(hash(value.as_bytes(), hash(name.as_bytes(), b'h'.into())));
    }
    sum = sum.wrapping_add(parts.fault.is_some().into());
    addresses.iter().fold(sum, |sum, address| hash(address.as_str().as_bytes(), sum))
}

/// A whole float as an integer, since a table library turns a column of one into the other as nulls come and go.
pub(super) fn plain(node: Node<'_>) -> Node<'_> {
    match node {
        Node::Float(float) if float.fract() == 0.0 && float.abs() <= LARGEST_EXACT => Node::Whole(float as i128),
        node => node,
    }
}

/// A null sets nothing, so an empty column may come and go. A number or a boolean counts as its text, so a table may
/// be saved again as CSV.
fn of_cell(cell: &dyn Tree) -> Option<u64> {
    let text = match plain(cell.node()) {
        Node::Null => return None,
        Node::Bool(value) => value.to_string(),
        Node::Whole(whole) => whole.to_string(),
        Node::Float(float) => float.to_string(),
        _ => return Some(of_value(cell)),
    };
    Some(hash(text.as_bytes(), b't'.into()))
}

fn of_value(value: &dyn Tree) -> u64 {
    let of = |kind: u8, bytes: &[u8]| hash(bytes, kind.into());
    match plain(value.node()) {
        Node::Null => of(b'n', &[]),
        Node::Bool(value) => of(b'b', &[value.into()]),
        Node::Whole(whole) => of(b'w', &whole.to_le_bytes()),
        Node::Float(float) => of(b'f', &float.to_le_bytes()),
        Node::Text(text) => of(b't', text.as_bytes()),
        Node::Bytes(bytes) => of(b'y', &bytes),
        Node::Other => of(b'j', value.json().as_bytes()),
        Node::Object => of_members(value, |member| Some(of_value(member))),
        Node::List => {
            let mut list = of(b'l', &[]);
            value.parts(&mut |_, item| {
                list = hash(&of_value(item).to_le_bytes(), list);
                true
            });
            list
        }
    }
}

/// A sum, which the members' order does not change.
fn of_members(object: &dyn Tree, of_member: fn(&dyn Tree) -> Option<u64>) -> u64 {
    let mut sum = 0u64;
    object.parts(&mut |name, value| {
        if let Some(member) = of_member(value) {
            sum = sum.wrapping_add(hash(name.as_bytes(), member));
        }
        true
    });
    hash(&sum.to_le_bytes(), b'o'.into())
}
