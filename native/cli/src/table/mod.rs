//! CSV and TSV input, as spreadsheets save it and people type it.

mod args;
mod header;
mod records;
mod role;
mod row;
mod setup;
mod shape;

pub(crate) use args::TableArgs;
pub(crate) use row::Row;
pub(crate) use setup::{Layout, Setup};

use crate::terminal::counted;
use allcall::Status;
use records::{Broken, Lines, Record};
use role::Role;
use shape::Shape;
use std::io::{BufReader, Read};
use std::sync::Arc;

/// The rows of a file, read as they are asked for. An error ends them.
pub(crate) struct Table {
    lines: Lines<BufReader<Box<dyn Read + Send>>>,
    /// `None` once there is nothing more to read.
    shape: Option<Arc<Shape>>,
    totals: Totals,
}

impl Table {
    /// Reads up to the header.
    pub(crate) fn open(bytes: Box<dyn Read + Send>, setup: Setup) -> Result<Self, Status> {
        let bytes = BufReader::with_capacity(64 << 10, setup.args.decode(bytes));
        let mut lines = Lines::new(bytes, setup.args.other_encoding().is_some());
        let header =
            setup.with_clues(|clues| header::find(&mut lines, clues)).map_err(|broken| setup.located(broken))?;
        let shape = header.map(|header| Shape::new(header, setup).map(Arc::new)).transpose()?;
        Ok(Self { lines, shape, totals: Totals::default() })
    }

    fn next_row(&mut self, shape: &Arc<Shape>) -> Result<Option<Row>, Broken> {
        while let Some(first) = self.lines.next()? {
            let mut record = shape.header.dialect.record(first, || self.lines.next())?;
            if record.cells.iter().any(|cell| !cell.trim().is_empty()) {
                let fault = self.fault(&record, shape).map(Status::invalid_argument);
                if fault.is_some() && shape.setup.layout == Layout::Calls {
                    clear_secrets(&mut record.cells, &shape.roles);
                }
                return Ok(Some(Row { shape: shape.clone(), line: record.line, cells: record.cells, fault }));
            }
        }
        Ok(None)
    }

    fn fault(&mut self, Record { cells, misquoted, .. }: &Record, shape: &Shape) -> Option<String> {
        let (names, roles) = (&shape.header.names, &shape.roles);
        let ignores_unknown = shape.setup.args.ignore_unknown_columns;
        let width = roles.iter().rposition(|role| *role != Role::Unnamed).map_or(0, |last| last + 1);
        let is_stray = |(at, cell): (usize, &String)| {
            roles.get(at).is_none_or(|role| *role == Role::Unnamed && !ignores_unknown) && !cell.trim().is_empty()
        };
        // Files that are joined keep their headers, and their byte-order marks.
        let is_name = |(name, cell): (&String, &String)| name == cell.trim_start_matches('\u{feff}').trim();
        // An empty cell too many is harmless, unless the rest of a token may have moved into a later column.
        let may_split_token = || {
            let from_metadata = roles.iter().zip(cells).skip_while(|(role, _)| !role.is_metadata());
            cells.len() > roles.len() && from_metadata.skip(1).any(|(_, cell)| !cell.trim().is_empty())
        };
        let widths = || format!("the row has {}, but the header has {width}", counted(cells.len() as u64, "cell"));
        Some(match (misquoted, cells.iter().enumerate().position(is_stray)) {
            (Some(at), _) => {
                format!("cell {} has text after its closing quote; double the quotes inside a quoted cell", at + 1)
            }
            (_, Some(at)) if at < roles.len() => {
                format!("cell {} is in a column without a name; name it, or give --ignore-unknown-columns", at + 1)
            }
            (_, Some(_)) => format!("{}; put a cell that holds the separator in double quotes", widths()),
            _ if cells.len() < width || may_split_token() => widths(),
            _ if width > 1 && names.iter().zip(cells).all(is_name) => {
                "the row repeats the header; take it out of the file".to_owned()
            }
            _ if self.totals.is_total(cells) => {
                "the row only totals the rows above it; take it out of the file".to_owned()
            }
            _ => return None,
        })
    }
}

impl Iterator for Table {
    type Item = Result<Row, Status>;

    fn next(&mut self) -> Option<Self::Item> {
        let shape = self.shape.take()?;
        let row = self.next_row(&shape).map_err(|broken| shape.setup.located(broken)).transpose();
        self.shape = matches!(row, Some(Ok(_))).then_some(shape);
        row
    }
}

/// Empties the cells of a malformed call into which a token, or an address with a password, may have shifted.
fn clear_secrets(cells: &mut [String], roles: &[Role]) {
    let missing = roles.len().saturating_sub(cells.len());
    let shifted = roles.iter().position(Role::is_metadata).map_or(usize::MAX, |first| first.saturating_sub(missing));
    for (at, cell) in cells.iter_mut().enumerate() {
        if at >= shifted || (cell.contains('@') && roles.get(at) != Some(&Role::Address)) {
            cell.clear();
        }
    }
}

/// The sum of each column so far, to tell a spreadsheet's total row from a row whose key is "total".
#[derive(Default)]
struct Totals {
    rows: u64,
    sums: Vec<f64>,
}

impl Totals {
    fn is_total(&mut self, cells: &[String]) -> bool {
        let is_labelled =
            ["total", "totals", "grand total", "sum"].iter().any(|label| cells[0].trim().eq_ignore_ascii_case(label));
        self.sums.resize(self.sums.len().max(cells.len()), 0.0);
        let mut adds_up = false;
        for (sum, cell) in self.sums.iter_mut().zip(cells).skip(1) {
            let number = cell.trim().parse::<f64>().unwrap_or(0.0);
            adds_up |= number != 0.0 && (number - *sum).abs() <= number.abs() * 1e-9;
            *sum += number;
        }
        self.rows += 1;
        is_labelled && adds_up && self.rows > 2
    }
}
