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

use crate::table::{Layout, Table, TableArgs};
use allcall::{Status, schema::MessageDescriptor};
use std::io::Read;

/// How to turn bytes into rows.
#[derive(Clone)]
pub(crate) struct Reader {
    /// The input's name, for messages.
    pub(crate) name: String,
    pub(crate) layout: Layout,
    pub(crate) is_table: bool,
    pub(crate) table_args: TableArgs,
    /// The type of the requests, if it is known before the rows are read.
    pub(crate) request: Option<MessageDescriptor>,
}

impl Reader {
    /// Reads rows as they are asked for. An error ends them.
    pub(crate) fn rows(self, bytes: Box<dyn Read + Send>) -> Box<dyn Iterator<Item = Result<Row, Status>>> {
        if self.is_table {
            return match Table::open(bytes, &self.name, &self.table_args, self.layout, self.request.as_ref()) {
                Ok(table) => Box::new(table.map(|row| Ok(Row::Table(Box::new(row?))))),
                Err(error) => Box::new(std::iter::once(Err(error))),
            };
        }
        let values = Values::new(self.table_args.decode(bytes), self.name);
        Box::new(values.map(move |value| {
            let (line, json) = value?;
            Ok(match self.layout {
                Layout::Requests => Row::Request { line, json },
                Layout::Calls => Row::Call { line, json },
            })
        }))
    }
}
