//! CSV and TSV input, as spreadsheets save it and people type it.

mod args;
mod header;
mod records;
mod row;

pub(crate) use args::TableArgs;
pub(crate) use row::Row;

use crate::terminal::{self, counted};
use allcall::Status;
use allcall::schema::{Columns, MessageDescriptor, UnknownColumns};
use header::Header;
use records::{Broken, Dialect, Lines, Record};
use row::{Role, Shape};
use std::io::{BufReader, Read};
use std::path::Path;
use std::sync::Arc;

/// What each row of a file is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Layout {
    /// A request.
    Requests,
    /// An address, a method, a request and metadata, each of which may be missing.
    Calls,
}

/// The rows of a file, read as they are asked for. An error ends them.
pub(crate) struct Table {
    name: String,
    lines: Lines<BufReader<Box<dyn Read + Send>>>,
    /// `None` once there is nothing more to read.
    reading: Option<(Dialect, Arc<Shape>)>,
    ignores_unknown: bool,
    totals: Totals,
}

impl Table {
    /// Reads up to the header. `request` is the type of the requests, if it is known beforehand.
    pub(crate) fn open(
        bytes: Box<dyn Read + Send>,
        name: &str,
        args: &TableArgs,
        layout: Layout,
        request: Option<&MessageDescriptor>,
    ) -> Result<Self, Status> {
        let is_known = |column: &str| match Role::of(column, layout, request) {
            Role::Field(path) => request.is_some_and(|message| Columns::is_field(message, &path)),
            role => role != Role::Unnamed,
        };
        let can_know = request.is_some() || layout == Layout::Calls;
        let mut lines =
            Lines::new(BufReader::with_capacity(64 << 10, args.decode(bytes)), args.other_encoding().is_some());
        let header = header::find(&mut lines, args.usual_separator(Path::new(name)), can_know.then_some(&is_known));
        let reading = match header.map_err(|broken| located(name, broken))? {
            Some(header) => {
                let (line, dialect, titles) = (header.line, header.dialect, header.titles);
                let is_recognized = header.names.iter().any(|column| is_known(column));
                let shape = shape(header, args, layout, request, is_recognized)
                    .map_err(|cause| located(name, Broken { line, cause }))?;
                if titles > 0 {
                    terminal::note(format_args!(
                        "{name}: the header is on line {line}, below {}",
                        counted(titles as u64, "title line")
                    ));
                }
                Some((dialect, Arc::new(shape)))
            }
            None => None,
        };
        Ok(Self {
            name: name.to_owned(),
            lines,
            reading,
            ignores_unknown: args.ignore_unknown_columns,
            totals: Totals::default(),
        })
    }

    fn next_row(&mut self) -> Result<Option<Row>, Broken> {
        let Some((dialect, shape)) = self.reading.clone() else { return Ok(None) };
        while let Some(first) = self.lines.next()? {
            let record = dialect.record(first, || self.lines.next())?;
            if record.cells.iter().any(|cell| !cell.trim().is_empty()) {
                let fault = self.fault(&record, &shape).map(Status::invalid_argument);
                return Ok(Some(Row { shape, line: record.line, cells: record.cells, fault }));
            }
        }
        Ok(None)
    }

    fn fault(
        &mut self,
        Record { cells, misquoted, .. }: &Record,
        Shape { names, roles, .. }: &Shape,
    ) -> Option<String> {
        let width = roles.iter().rposition(|role| *role != Role::Unnamed).map_or(0, |last| last + 1);
        let is_stray = |(at, cell): (usize, &String)| {
            roles.get(at).is_none_or(|role| *role == Role::Unnamed && !self.ignores_unknown) && !cell.trim().is_empty()
        };
        // Files that are joined keep their headers, and their byte-order marks.
        let is_name = |(name, cell): (&String, &String)| name == cell.trim_start_matches('\u{feff}').trim();
        let widths = || format!("the row has {}, but the header has {width}", counted(cells.len() as u64, "cell"));
        Some(match (misquoted, cells.iter().enumerate().position(is_stray)) {
            (Some(at), _) => {
                format!("cell {} has text after its closing quote; double the quotes inside a quoted cell", at + 1)
            }
            (_, Some(at)) if at < roles.len() => {
                format!("cell {} is in a column without a name; name it, or give --ignore-unknown-columns", at + 1)
            }
            (_, Some(_)) => format!("{}; put a cell that holds the separator in double quotes", widths()),
            _ if cells.len() < width => widths(),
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
        let row = self.next_row().map_err(|broken| located(&self.name, broken)).transpose();
        if !matches!(row, Some(Ok(_))) {
            self.reading = None;
        }
        row
    }
}

fn shape(
    header: Header,
    args: &TableArgs,
    layout: Layout,
    request: Option<&MessageDescriptor>,
    is_recognized: bool,
) -> Result<Shape, String> {
    let roles: Vec<Role> = header.names.iter().map(|name| Role::of(name, layout, request)).collect();
    for single in [Role::Address, Role::Method, Role::Request] {
        if roles.iter().filter(|role| **role == single).count() > 1 {
            return Err(format!("two columns are named `{single:?}`").to_lowercase());
        }
    }
    let methods_vary = roles.contains(&Role::Method);
    let unknown = match args.ignore_unknown_columns {
        // To ignore every column would be to send empty requests.
        true if is_recognized || request.is_none() => UnknownColumns::Ignore,
        _ if methods_vary => UnknownColumns::RefuseValues,
        _ => UnknownColumns::Refuse,
    };
    let options = args.cell_options(header.dialect.separator).unknown_columns(unknown);
    let shape = Shape { names: header.names, roles, options, columns: Default::default() };
    if let Some(Err(error)) = request.filter(|_| !methods_vary).map(|message| shape.columns(message)) {
        return Err(match error.message() {
            message if !is_recognized => format!("{message} (the first row must name the columns)"),
            message if message.starts_with("unknown") => format!("{message} (--ignore-unknown-columns passes over it)"),
            message => message.to_owned(),
        });
    }
    Ok(shape)
}

fn located(name: &str, Broken { line, cause }: Broken) -> Status {
    Status::invalid_argument(format!("{name}, line {line}: {cause}"))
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
