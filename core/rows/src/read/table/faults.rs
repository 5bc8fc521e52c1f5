//! Records whose cells do not line up with the header.

use super::columns::TableColumns;
use super::records::Record;
use super::role::Role;
use crate::counted;
use allcall_batch::{Hint, Status};

/// Why the cells of `record` would go to the wrong fields, or to none.
pub(super) fn of(record: &Record, columns: &TableColumns) -> Option<Status> {
    let TableColumns { roles, width, .. } = columns;
    if let Some(at) = record.misquoted {
        let cause = format!("cell {} has text after its closing quote; double the quotes inside a quoted cell", at + 1);
        return Some(Status::invalid_argument(cause).with_hint(Hint::QuotesAsText));
    }
    let ignores_unknown = columns.setup.options.ignores_unknown_columns;
    let takes_value = |at: usize| roles.get(at).map(|role| *role != Role::Unnamed || ignores_unknown);
    // An empty cell too many is harmless, unless it is there because a token held the separator and was split in two.
    let may_split_token = || {
        let from_metadata = roles.iter().zip(record.cells()).skip_while(|(role, _)| !role.is_metadata());
        record.width() > roles.len() && from_metadata.skip(1).any(|(_, cell)| !cell.trim().is_empty())
    };
    misaligned(record.cells(), *width, takes_value)
        .or_else(|| may_split_token().then(|| widths(record.width(), *width)))
}

/// Fails for a row that the caller has split, if its `cells` do not line up with `header`.
pub fn check_cells(header: &[String], cells: &[String]) -> Result<(), Status> {
    let is_named = |name: &String| !name.trim().is_empty();
    let width = header.iter().rposition(is_named).map_or(0, |last| last + 1);
    match misaligned(cells.iter().map(String::as_str), width, |at| header.get(at).map(is_named)) {
        // Such a caller has no reading options.
        Some(fault) => Err(fault.with_hint(None)),
        None => Ok(()),
    }
}

/// A row needs `width` cells. `takes_value` says whether a cell may be filled in, or `None` past the header's end.
fn misaligned<'a>(
    cells: impl ExactSizeIterator<Item = &'a str>,
    width: usize,
    takes_value: impl Fn(usize) -> Option<bool>,
) -> Option<Status> {
    let count = cells.len();
    let is_stray = |(at, cell): (usize, &str)| takes_value(at) != Some(true) && !cell.trim().is_empty();
    let Some(at) = cells.enumerate().position(is_stray) else { return (count < width).then(|| widths(count, width)) };
    Some(if takes_value(at).is_some() {
        let cause = format!("cell {} is in a column without a name", at + 1);
        Status::invalid_argument(cause).with_hint(Hint::IgnoreUnknownColumns)
    } else {
        let widths = widths(count, width);
        Status::invalid_argument(format!("{}; put a cell that holds the separator in double quotes", widths.message()))
    })
}

fn widths(row: usize, header: usize) -> Status {
    Status::invalid_argument(format!("the row has {}, but the header has {header}", counted(row as u64, "cell")))
}
