//! Splits an encoded message into the records that count.

use super::Missing;
use super::fault::Converted;
use super::plan::MessagePlan;
use super::records::{self, Record};
use std::collections::HashMap;
use std::ops::Range;

/// The order of fields. The two differ only for extensions, whose positions come last.
#[derive(Clone, Copy)]
pub(super) enum Order {
    Position,
    Number,
}

/// Adds the records of a message to `all`, with those of each field together, and tells where they are.
/// A message that occurs several times is the same as its `parts` joined.
pub(super) fn split<'a>(
    message: &MessagePlan,
    parts: &[&'a [u8]],
    order: Order,
    all: &mut Vec<Record<'a>>,
    missing: &mut Missing,
) -> Converted<Range<usize>> {
    let start = all.len();
    let (mut previous, mut is_plain, mut oneofs) = (0, true, 0_u64);
    for &(mut rest) in parts {
        while !rest.is_empty() {
            let (number, wire_type) = records::take_key(&mut rest)?;
            let payload = records::take(number, wire_type, &mut rest)?;
            let Some(position) = message.by_number(number) else {
                missing.field(&message.descriptor, number);
                continue;
            };
            let field = &message.fields[position as usize];
            let oneof = field.oneof.map_or(0, |oneof| 1 << (oneof % 64));
            is_plain &= previous <= position && oneofs & oneof == 0 && !field.is_extension;
            (previous, oneofs) = (position, oneofs | oneof);
            all.push(Record { field: position, wire_type, payload });
        }
    }
    if !is_plain {
        put_in_order(message, order, all, start);
    }
    Ok(start..all.len())
}

fn put_in_order(message: &MessagePlan, order: Order, all: &mut Vec<Record<'_>>, start: usize) {
    // In a `oneof`, the records that count are those that no other field came after.
    let mut latest = HashMap::new();
    let mut first_kept = all.len();
    for index in (start..all.len()).rev() {
        let record = all[index];
        let counts = message.fields[record.field as usize].oneof.is_none_or(|oneof| {
            let winner = latest.entry(oneof).or_insert(Some(record.field));
            winner.take_if(|winner| *winner != record.field);
            winner.is_some()
        });
        if counts {
            first_kept -= 1;
            all[first_kept] = record;
        }
    }
    all.drain(start..first_kept);
    all[start..].sort_by_key(|record| match order {
        Order::Position => record.field,
        Order::Number => message.fields[record.field as usize].number,
    });
}
