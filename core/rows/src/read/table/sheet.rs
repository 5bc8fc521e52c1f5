//! The rows of a workbook's sheet. Each becomes a line of CSV, so that a sheet follows the rules of any other table.

use super::Table;
use super::lines::{Line, SheetType};
use crate::read::options::CellKind;
use crate::read::{Broken, LONGEST_ROW, Reader, Row, Setup};
use allcall_batch::Status;
use allcall_schema::DecimalMark;
use std::io;
use std::sync::Arc;

/// From here on a float does not hold every integer, so a spreadsheet may have rounded what was typed.
const FIRST_INEXACT: f64 = 9_007_199_254_740_992.0;

/// A cell of a sheet.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq)]
pub enum SheetCell {
    Empty,
    Text(String),
    Number(f64),
    Bool(bool),
    /// What stands in place of a formula's result, such as `#DIV/0!`.
    Error(String),
}

impl Reader {
    /// The rows of a sheet, from its first row on. The format of the options is not looked at.
    #[doc(hidden)]
    pub fn sheet_rows<I>(&self, rows: I) -> impl Iterator<Item = Result<Row, Status>> + use<I>
    where
        I: Iterator<Item = Result<Vec<SheetCell>, String>> + Send + 'static,
    {
        let mut setup = Setup::clone(&self.0);
        (setup.options.cells, setup.options.has_quotes, setup.is_live) = (CellKind::Sheet, true, false);
        let mark = if setup.options.decimal_mark == Some(DecimalMark::Comma) { "," } else { "." };
        let lines = (1..).zip(rows).map(move |(number, cells)| {
            cells.and_then(|cells| line(number, &cells, mark)).map_err(|cause| Broken::new(number, cause))
        });
        let mut table = Table::new(io::empty(), Arc::new(setup));
        table.lines.given = Some(Box::new(lines));
        table
    }
}

fn line(number: u64, cells: &[SheetCell], mark: &str) -> Result<Line, String> {
    let (mut text, mut types) = (String::new(), Vec::with_capacity(cells.len()));
    for cell in cells {
        let (content, kind) = match cell {
            SheetCell::Empty => (String::new(), SheetType::Empty),
            SheetCell::Text(text) => (text.replace('"', "\"\""), SheetType::Text),
            // With an exponent, the rules for cells refuse it as an integer.
            SheetCell::Number(number) if number.abs() >= FIRST_INEXACT => {
                (format!("{number:e}").replace('.', mark), SheetType::Text)
            }
            SheetCell::Number(number) => (number.to_string().replace('.', mark), SheetType::Number),
            SheetCell::Bool(value) => (value.to_string(), SheetType::Bool),
            SheetCell::Error(error) => (error.replace('"', "\"\""), SheetType::Error),
        };
        text.extend([if types.is_empty() { "\"" } else { ",\"" }, &content, "\""]);
        types.push(kind);
        if text.len() > LONGEST_ROW {
            return Err("the row is larger than 256 MiB".to_owned());
        }
    }
    Ok(Line { number, text, is_rest_of_crlf: false, types })
}
