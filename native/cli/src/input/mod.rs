//! The rows of `--requests` and `--calls`.
//!
//! A thread reads and splits the input, so a slow pipe never blocks the calls. It stays a bounded
//! way ahead of them.

mod queue;
mod row;
mod source;
mod values;

pub(crate) use queue::Rows;
pub(crate) use row::{Parts, Request, Row};
pub(crate) use source::Source;
pub(crate) use values::Values;

use crate::table::{Layout, Setup, Table};
use allcall::Status;
use std::io::Read;

/// How to turn bytes into rows.
#[derive(Clone)]
pub(crate) struct Reader {
    pub(crate) is_table: bool,
    pub(crate) setup: Setup,
}

impl Reader {
    /// Reads rows as they are asked for. An error ends them.
    pub(crate) fn rows(self, bytes: Box<dyn Read + Send>) -> Box<dyn Iterator<Item = Result<Row, Status>>> {
        if self.is_table {
            return match Table::open(bytes, self.setup) {
                Ok(table) => Box::new(table.map(|row| Ok(Row::Table(Box::new(row?))))),
                Err(error) => Box::new(std::iter::once(Err(error))),
            };
        }
        let Setup { name, layout, args, .. } = self.setup;
        let values = Values::new(args.decode(bytes), name);
        Box::new(values.map(move |value| {
            let (line, json) = value?;
            Ok(match layout {
                Layout::Requests => Row::Request { line, json },
                Layout::Calls => Row::Call { line, json },
            })
        }))
    }
}
