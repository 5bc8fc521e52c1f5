//! Reads one sheet of an xlsx workbook, a row at a time.

use super::guard::guarded;
use allcall_batch::{Hint, Status};
use allcall_rows::LONGEST_ROW;
use allcall_rows::{SharedFile, SheetCell};
use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use std::io::{self, BufReader, Read};
use std::sync::mpsc::{SyncSender, sync_channel};
use zip::ZipArchive;

/// A workbook may unpack to this many times its size, or else to this many bytes. Real ones stay under 30 times.
const MOST_GROWTH: u64 = 100;
const ALWAYS_ALLOWED: u64 = 64 << 20;
/// What a spreadsheet can hold.
pub(crate) const MOST_ROWS: u32 = 1 << 20;
const MOST_COLUMNS: u32 = 1 << 14;
/// The rows are handed over in chunks of about this many bytes.
const CHUNK_BYTES: usize = 64 << 10;

type Book = Xlsx<BufReader<SharedFile>>;
type Chunk = Vec<Result<Vec<WorkbookCell>, String>>;

/// A cell as the workbook has it.
#[derive(Clone)]
pub(crate) enum WorkbookCell {
    Plain(SheetCell),
    /// A number that is shown as a date, a time or a duration.
    Time(ExcelDateTime),
}

impl Default for WorkbookCell {
    fn default() -> Self {
        Self::Plain(SheetCell::Empty)
    }
}

/// A workbook, and the sheet of it to read.
pub(crate) struct Workbook {
    book: Book,
    pub(crate) sheet: String,
    /// The other sheets that have cells, if no sheet was asked for.
    others: Vec<String>,
}

impl Workbook {
    /// Whether a zip archive is an xlsx workbook.
    pub(crate) fn is_in(file: &SharedFile) -> Result<bool, String> {
        let archive = ZipArchive::new(BufReader::new(file.at(0)));
        let archive = archive.map_err(|error| format!("it starts as an xlsx or zip file, but is damaged ({error})"))?;
        let is_book = |name: &str| name.to_ascii_lowercase().ends_with("workbook.xml");
        Ok(archive.file_names().flatten().any(|name| is_book(&name)))
    }

    /// Messages call it `name`.
    pub(crate) fn open(name: &str, file: SharedFile, sheet: Option<&str>) -> Result<Self, Status> {
        let unreadable = |cause| Status::invalid_argument(format!("cannot read {name}: {cause}"));
        check_growth(&file).map_err(unreadable)?;
        let mut book = guarded(|| Xlsx::new(BufReader::new(file)).map_err(damaged)).map_err(unreadable)?;
        let mut sheets = book.sheets_metadata().to_vec();
        sheets.retain(|sheet| sheet.typ == SheetType::WorkSheet);
        sheets.sort_by_key(|sheet| sheet.visible != SheetVisible::Visible);
        let names = Vec::from_iter(sheets.into_iter().map(|sheet| sheet.name));
        if let Some(wanted) = sheet {
            // Excel, too, ignores their case.
            let Some(sheet) = names.iter().find(|name| name.to_lowercase() == wanted.to_lowercase()) else {
                let message = format!("{name} has no sheet `{wanted}`, only {}", listed(&names));
                return Err(Status::invalid_argument(message).with_hint(Hint::ChooseSheet));
            };
            return Ok(Self { book, sheet: sheet.clone(), others: Vec::new() });
        }
        let mut others = Vec::new();
        for name in &names {
            if guarded(|| has_cells(&mut book, name).map_err(damaged)).map_err(unreadable)? {
                others.push(name.clone());
            }
        }
        let sheet = if others.is_empty() { names.first().cloned() } else { Some(others.remove(0)) };
        Ok(Self { book, sheet: sheet.ok_or_else(|| unreadable("it has no sheet".to_owned()))?, others })
    }

    /// A warning of the sheets that are not read.
    pub(crate) fn passed_over(&self) -> Option<String> {
        (!self.others.is_empty())
            .then(|| format!("only the sheet `{}` is read, not {}", self.sheet, listed(&self.others)))
    }

    /// Whether its dates count from 1904.
    pub(crate) fn is_1904(&self) -> bool {
        self.book.has_1904_epoch()
    }

    /// As [`rows`](Self::rows), with times as text.
    pub(crate) fn cells(self) -> impl Iterator<Item = Result<Vec<SheetCell>, String>> + Send {
        let plain = |cell| match cell {
            WorkbookCell::Plain(cell) => cell,
            WorkbookCell::Time(time) => text_of_time(time),
        };
        self.rows().map(move |row| row.map(|cells| cells.into_iter().map(plain).collect()))
    }

    /// Each row from the sheet's first to the last that has a cell. An error is the last item.
    pub(crate) fn rows(mut self) -> impl Iterator<Item = Result<Vec<WorkbookCell>, String>> + Send {
        let (sender, receiver) = sync_channel(1);
        // The reader of a sheet borrows its workbook, so no iterator can hold both.
        std::thread::spawn(move || {
            let mut outbox = Outbox { sender, chunk: Vec::new(), bytes: 0 };
            let read = guarded(|| read_rows(&mut self.book, &self.sheet, &mut outbox));
            outbox.chunk.extend(read.err().map(Err));
            outbox.send();
        });
        receiver.into_iter().flatten()
    }
}

struct Outbox {
    sender: SyncSender<Chunk>,
    chunk: Chunk,
    bytes: usize,
}

impl Outbox {
    /// Returns false if nobody reads the rows any more.
    fn push(&mut self, row: Vec<WorkbookCell>, text_bytes: usize) -> bool {
        self.bytes += (row.len() + 1) * size_of::<WorkbookCell>() + text_bytes;
        self.chunk.push(Ok(row));
        self.bytes < CHUNK_BYTES || self.send()
    }

    fn send(&mut self) -> bool {
        self.bytes = 0;
        self.sender.send(std::mem::take(&mut self.chunk)).is_ok()
    }
}

fn read_rows(book: &mut Book, sheet: &str, outbox: &mut Outbox) -> Result<(), String> {
    let mut reader = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut row, mut number, mut text_bytes) = (Vec::new(), 0, 0);
    while let Some(found) = reader.next_cell_with_formula_metadata().map_err(damaged)? {
        let Some(cell) = cell_of(found.value, found.formula.is_some()) else { continue };
        let (own_row, column) = found.pos;
        if own_row < number || own_row >= MOST_ROWS || column >= MOST_COLUMNS {
            return Err("the workbook has a cell that is out of order, or outside any sheet".to_owned());
        }
        while number < own_row {
            if !outbox.push(std::mem::take(&mut row), std::mem::take(&mut text_bytes)) {
                return Ok(());
            }
            number += 1;
        }
        if let WorkbookCell::Plain(SheetCell::Text(text)) = &cell {
            text_bytes += text.len();
        }
        // The cells of a small file may all name one long shared string.
        if text_bytes > LONGEST_ROW {
            return Err("the row is larger than 256 MiB".to_owned());
        }
        row.resize(row.len().max(column as usize + 1), WorkbookCell::default());
        row[column as usize] = cell;
    }
    if !row.is_empty() {
        outbox.push(row, text_bytes);
    }
    Ok(())
}

fn has_cells(book: &mut Book, sheet: &str) -> Result<bool, XlsxError> {
    let mut reader = book.worksheet_cells_reader(sheet)?;
    while let Some(found) = reader.next_cell_with_formula_metadata()? {
        if cell_of(found.value, found.formula.is_some()).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn cell_of(value: DataRef<'_>, has_formula: bool) -> Option<WorkbookCell> {
    Some(WorkbookCell::Plain(match value {
        // Libraries write formulas without working them out.
        DataRef::Empty if has_formula => SheetCell::Error("a formula that was saved without its result".to_owned()),
        DataRef::Empty | DataRef::SharedString("") => return None,
        DataRef::String(text) if text.is_empty() => return None,
        DataRef::Int(whole) => SheetCell::Number(whole as f64),
        DataRef::Float(number) => SheetCell::Number(number),
        DataRef::Bool(value) => SheetCell::Bool(value),
        DataRef::SharedString(text) => SheetCell::Text(text.to_owned()),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => SheetCell::Text(text),
        DataRef::Error(error) => SheetCell::Error(error.to_string()),
        DataRef::DateTime(time) => return Some(WorkbookCell::Time(time)),
    }))
}

/// A spreadsheet keeps milliseconds at most, and no zone.
fn text_of_time(time: ExcelDateTime) -> SheetCell {
    const LAST_DAY: f64 = 2_958_466.0;
    let days = time.as_f64();
    if time.is_duration() {
        return SheetCell::Text(format!("{}s", (days * 86_400_000.0).round() / 1000.0));
    }
    if !(0.0..LAST_DAY).contains(&days) {
        return SheetCell::Error("a date that is out of range".to_owned());
    }
    let (year, month, day, hour, minute, second, millisecond) = time.to_ymd_hms_milli();
    let date = format!("{year:04}-{month:02}-{day:02}");
    let fraction = if millisecond == 0 { String::new() } else { format!(".{millisecond:03}") };
    let clock = format!("{hour:02}:{minute:02}:{second:02}{fraction}");
    SheetCell::Text(match days {
        ..1.0 => clock,
        _ if clock == "00:00:00" => date,
        _ => format!("{date}T{clock}"),
    })
}

/// Refuses a zip bomb. The sizes that an archive states need not be true, so it is unpacked and counted.
fn check_growth(file: &SharedFile) -> Result<(), String> {
    let mut left = file.length().map_err(damaged)?.saturating_mul(MOST_GROWTH).max(ALWAYS_ALLOWED);
    let mut archive = ZipArchive::new(BufReader::new(file.at(0))).map_err(damaged)?;
    for position in 0..archive.len() {
        let mut part = archive.by_index(position).map_err(damaged)?.take(left + 1);
        left = left.checked_sub(io::copy(&mut part, &mut io::sink()).map_err(damaged)?).ok_or_else(|| {
            format!(
                "it unpacks to more than {MOST_GROWTH} times its size, and to more than {} MiB",
                ALWAYS_ALLOWED >> 20
            )
        })?;
    }
    Ok(())
}

fn damaged(error: impl std::fmt::Display) -> String {
    format!("the xlsx workbook is damaged ({error})")
}

fn listed(names: &[String]) -> String {
    const MOST_SHOWN: usize = 10;
    let shown = Vec::from_iter(names.iter().take(MOST_SHOWN).map(|name| format!("`{name}`"))).join(", ");
    if names.len() > MOST_SHOWN { format!("{shown} and {} more", names.len() - MOST_SHOWN) } else { shown }
}
