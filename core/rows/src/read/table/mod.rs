//! Tables under a header: CSV and TSV as spreadsheets save them and people type them, and the sheets of a workbook.

mod columns;
mod faults;
mod header;
mod lines;
mod not_data;
mod records;
mod role;
mod row;
#[cfg(feature = "arrow")]
mod sheet;
mod totals;
#[cfg(feature = "arrow")]
mod typed;

pub use faults::check_cells;
pub(crate) use row::TableRow;
#[cfg(feature = "arrow")]
pub use sheet::SheetCell;

use super::{Broken, Row, Setup};
use crate::counted;
use allcall_batch::{Hint, Status};
pub(super) use columns::TableColumns;
use lines::Lines;
use not_data::{Doubt, Doubts};
use records::Record;
use role::Roles;
use std::io::{BufReader, Read};
use std::sync::Arc;

/// The most rows of a table that each get a warning. The rest are counted.
const MOST_WARNINGS: u64 = 10;

/// The rows of a table, read as they are asked for. An error ends them.
pub(super) struct Table<R> {
    lines: Lines<BufReader<R>>,
    setup: Arc<Setup>,
    state: State,
    doubts: Doubts,
    warnings: u64,
    blanks: Blanks,
}

enum State {
    BeforeHeader,
    Reading(Arc<TableColumns>),
    Ended,
}

/// The blank rows that were passed over.
#[derive(Default)]
struct Blanks {
    count: u64,
    first_line: u64,
    /// How many of them are empty lines after which no row has come yet. Many files end in those.
    trailing: u64,
}

impl<R: Read> Table<R> {
    pub(super) fn new(text: R, setup: Arc<Setup>) -> Self {
        let is_decoded = setup.options.encoding.is_some_and(|encoding| !encoding.is_utf8());
        let lines = Lines::new(BufReader::with_capacity(64 << 10, text), is_decoded);
        let (doubts, blanks) = (Doubts::default(), Blanks::default());
        Self { lines, setup, state: State::BeforeHeader, doubts, warnings: 0, blanks }
    }

    fn read_header(&mut self) -> Result<Option<Arc<TableColumns>>, Status> {
        let header = Roles::new(&self.setup).with_clues(|clues| header::find(&mut self.lines, clues));
        let Some(header) = header.map_err(|broken| self.setup.located(broken))? else { return Ok(None) };
        let (line, titles) = (header.line, header.titles as u64);
        let columns = TableColumns::new(header, self.setup.clone())?;
        if titles > 0 {
            let (name, titles) = (&self.setup.options.name, counted(titles, "title line"));
            self.setup.notes.inform(format!("{name}: the header is on {} {line}, below {titles}", self.setup.unit()));
        }
        Ok(Some(Arc::new(columns)))
    }

    fn read_row(&mut self, columns: &Arc<TableColumns>) -> Result<Option<Row>, Broken> {
        while let Some(first) = self.lines.next()? {
            if first.is_rest_of_crlf {
                continue;
            }
            let mut record = columns.header.dialect.record(first, || self.lines.next())?;
            if self.lines.given.is_some() {
                // A sheet does not keep the empty cells at the end of a row.
                record.pad(columns.width);
            }
            let is_blank = record.is_blank();
            if is_blank && !self.setup.options.reads_all_rows {
                self.blanks.add(&record, columns.width);
                continue;
            }
            self.blanks.trailing = 0;
            let fault = if is_blank { None } else { self.judge(&record, columns) };
            return Ok(Some(Row::of_cells(&self.setup, record.line, TableRow::new(columns.clone(), record, fault))));
        }
        Ok(None)
    }

    /// Why a record must not be sent. One that is only in doubt is sent, with a warning.
    fn judge(&mut self, record: &Record, columns: &TableColumns) -> Option<Status> {
        if let Some(fault) = faults::of(record, columns) {
            return Some(fault);
        }
        match self.doubts.about(record, columns)? {
            Doubt::Refuse(status) => Some(status),
            Doubt::Warn(cause) => {
                self.warnings += 1;
                if self.warnings <= MOST_WARNINGS {
                    let warning = self.setup.located(Broken { line: record.line, cause });
                    self.setup.notes.warn(warning.message().to_owned(), warning.hint());
                }
                None
            }
        }
    }

    fn sum_up(&self) {
        let Setup { options, notes, .. } = &*self.setup;
        let Blanks { count, first_line, trailing } = self.blanks;
        if count > trailing {
            let (rows, at) =
                (counted(count - trailing, "blank row"), if count - trailing == 1 { "on" } else { "from" });
            notes.warn(
                format!("{}: passed over {rows}, {at} {} {first_line}", options.name, self.setup.unit()),
                Hint::SendAllRows,
            );
        }
        if self.warnings > MOST_WARNINGS {
            let more = counted(self.warnings - MOST_WARNINGS, "more such row");
            notes.warn(format!("{} has {more}", options.name), None);
        }
    }
}

impl Blanks {
    /// In a table of one column, an empty line is how a row without a value is written.
    fn add(&mut self, record: &Record, width: usize) {
        if self.count == 0 {
            self.first_line = record.line;
        }
        self.count += 1;
        self.trailing = if width > 1 && record.width() == 1 { self.trailing + 1 } else { 0 };
    }
}

impl<R: Read> Iterator for Table<R> {
    type Item = Result<Row, Status>;

    fn next(&mut self) -> Option<Self::Item> {
        let columns = match std::mem::replace(&mut self.state, State::Ended) {
            State::BeforeHeader => match self.read_header() {
                Ok(columns) => columns?,
                Err(error) => return Some(Err(error)),
            },
            State::Reading(columns) => columns,
            State::Ended => return None,
        };
        let row = self.read_row(&columns).map_err(|broken| self.setup.located(broken)).transpose();
        match row {
            Some(Ok(_)) => self.state = State::Reading(columns),
            _ => self.sum_up(),
        }
        row
    }
}
