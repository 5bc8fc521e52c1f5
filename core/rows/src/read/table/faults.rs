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
    let is_stray = |(at, cell): (usize, &str)| {
        roles.get(at).is_none_or(|role| *role == Role::Unnamed && !ignores_unknown) && !cell.trim().is_empty()
    };
    // An empty cell too many is harmless, unless it is there because a token held the separator and was split in two.
    let may_split_token = || {
        let from_metadata = roles.iter().zip(record.cells()).skip_while(|(role, _)| !role.is_metadata());
        record.width() > roles.len() && from_metadata.skip(1).any(|(_, cell)| !cell.trim().is_empty())
    };
    let widths = || format!("the row has {}, but the header has {width}", counted(record.width() as u64, "cell"));
    Some(match record.cells().enumerate().position(is_stray) {
        Some(at) if at < roles.len() => {
            let cause = format!("cell {} is in a column without a name", at + 1);
            Status::invalid_argument(cause).with_hint(Hint::IgnoreUnknownColumns)
        }
        Some(_) => {
            Status::invalid_argument(format!("{}; put a cell that holds the separator in double quotes", widths()))
        }
        None if record.width() < *width || may_split_token() => Status::invalid_argument(widths()),
        None => return None,
    })
}
