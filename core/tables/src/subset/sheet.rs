//! Some rows of workbooks, as a workbook of one sheet. Cells keep their values and types, but not formulas or looks.

use super::{Open, Wanted, has_changed, reopen};
use crate::input::Opened;
use crate::read::{MOST_ROWS, WorkbookCell};
use allcall_batch::Status;
use allcall_rows::{IndexSet, MergedHeader, Reader, SheetCell};
use std::fmt::Write as _;
use std::io::{self, BufWriter, Write};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

/// The days from the start of Excel's usual calendar to that of its other one.
const DAYS_TO_1904: f64 = 1462.0;

const SHEETS: &str = "http://schemas.openxmlformats.org/spreadsheetml/2006/main";
const PACKAGES: &str = "http://schemas.openxmlformats.org/package/2006";
const RELATIONS: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";
const TYPES: &str = "application/vnd.openxmlformats-officedocument.spreadsheetml";

/// The number formats of times. A cell names one by its position, from 1.
const TIME_FORMATS: [&str; 4] = ["yyyy-mm-dd", "yyyy-mm-dd hh:mm:ss", "hh:mm:ss", "[h]:mm:ss"];

pub(super) fn write(
    files: &[Open],
    reader: &Reader,
    mut header: MergedHeader,
    wanted: Wanted<'_>,
    out: impl Write,
) -> io::Result<Vec<Status>> {
    let mut zip = ZipWriter::new_stream(out);
    zip.start_file("xl/worksheets/sheet1.xml", SimpleFileOptions::default())?;
    let (mut sheet, mut gaps, mut title) =
        (Sheet { out: BufWriter::new(&mut zip), rows: 0 }, Vec::new(), String::new());
    write!(sheet.out, r#"<worksheet xmlns="{SHEETS}"><sheetData>"#)?;
    sheet.add(
        &Vec::from_iter(header.names().iter().map(|name| WorkbookCell::Plain(SheetCell::Text(name.clone())))),
        0.0,
    )?;
    for open in files {
        // The reader of rows says which of the sheet's rows are data.
        let (name, opened) = reopen(open, reader)?;
        let (mut numbers, mut places) = (IndexSet::default(), None);
        for row in opened.rows(&name, reader) {
            match row {
                Ok(row) if wanted() => {
                    places.get_or_insert_with(|| header.places(row.header().unwrap_or_default()));
                    numbers.insert(row.line().unwrap_or(0));
                }
                Ok(_) => {}
                Err(error) => gaps.push(error),
            }
        }
        let Some(places) = places else { continue };
        let (_, Opened::Workbook(workbook)) = reopen(open, reader)? else { return Err(has_changed(&name)) };
        title.clone_from(&workbook.sheet);
        let days = if workbook.is_1904() { DAYS_TO_1904 } else { 0.0 };
        for (_, cells) in (1..).zip(workbook.rows().flatten()).filter(|(number, _)| numbers.contains(*number)) {
            sheet.add(&header.arrange(&places, cells), days)?;
        }
    }
    write!(sheet.out, "</sheetData></worksheet>")?;
    sheet.out.flush()?;
    drop(sheet);
    for (name, content) in other_parts(if title.is_empty() { "Sheet1" } else { &title }) {
        zip.start_file(name, SimpleFileOptions::default())?;
        zip.write_all(content.as_bytes())?;
    }
    zip.finish()?;
    Ok(gaps)
}

struct Sheet<W> {
    out: W,
    rows: u32,
}

impl<W: Write> Sheet<W> {
    /// `days` is added to each date.
    fn add(&mut self, cells: &[WorkbookCell], days: f64) -> io::Result<()> {
        self.rows += 1;
        if self.rows > MOST_ROWS {
            return Err(io::Error::other("there are more rows than a sheet can hold"));
        }
        write!(self.out, r#"<row r="{}">"#, self.rows)?;
        for (column, cell) in cells.iter().enumerate() {
            let content = match cell {
                WorkbookCell::Plain(SheetCell::Empty) => continue,
                WorkbookCell::Plain(SheetCell::Text(text)) => {
                    format!(r#" t="inlineStr"><is><t xml:space="preserve">{}</t></is>"#, escaped(text))
                }
                WorkbookCell::Plain(SheetCell::Number(number)) => format!("><v>{number:?}</v>"),
                WorkbookCell::Plain(SheetCell::Bool(value)) => format!(r#" t="b"><v>{}</v>"#, u8::from(*value)),
                WorkbookCell::Plain(SheetCell::Error(error)) => {
                    format!(r#" t="e"><v>{}</v>"#, if error.starts_with('#') { escaped(error) } else { "#N/A".into() })
                }
                WorkbookCell::Time(time) => {
                    let (style, value) = match time.as_f64() {
                        value if time.is_duration() => (4, value),
                        value @ ..1.0 => (3, value),
                        value => (if value.fract() == 0.0 { 1 } else { 2 }, value + days),
                    };
                    format!(r#" s="{style}"><v>{value:?}</v>"#)
                }
            };
            write!(self.out, r#"<c r="{}{}"{content}</c>"#, letters(column), self.rows)?;
        }
        write!(self.out, "</row>")
    }
}

/// `A` for 0, and `AA` for 26.
fn letters(column: usize) -> String {
    let last = char::from(b'A' + (column % 26) as u8);
    if column < 26 { last.to_string() } else { format!("{}{last}", letters(column / 26 - 1)) }
}

/// XML cannot hold most control characters, so a workbook writes them as `_x0001_`.
fn escaped(text: &str) -> String {
    let mut xml = String::with_capacity(text.len());
    for (at, letter) in text.char_indices() {
        let is_like_escape = || text[at..].starts_with("_x") && text.as_bytes().get(at + 6) == Some(&b'_');
        // Writing to a string cannot fail.
        let _ = match letter {
            '&' | '<' | '>' | '"' | '\r' => write!(xml, "&#{};", u32::from(letter)),
            '\t' | '\n' => xml.write_char(letter),
            '_' if !is_like_escape() => xml.write_char(letter),
            ..' ' | '_' | '\u{fffe}' | '\u{ffff}' => write!(xml, "_x{:04X}_", u32::from(letter)),
            _ => xml.write_char(letter),
        };
    }
    xml
}

/// The least that Excel needs besides the sheet.
fn other_parts(title: &str) -> [(&'static str, String); 5] {
    let relations = |targets: &[(&str, &str)]| {
        let one = |(id, (kind, target)): (u8, &(&str, &str))| {
            format!(r#"<Relationship Id="rId{id}" Type="{RELATIONS}/{kind}" Target="{target}"/>"#)
        };
        let all = String::from_iter((1..).zip(targets).map(one));
        format!(r#"<Relationships xmlns="{PACKAGES}/relationships">{all}</Relationships>"#)
    };
    let types = format!(
        r#"<Types xmlns="{PACKAGES}/content-types">
<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>
<Override PartName="/xl/workbook.xml" ContentType="{TYPES}.sheet.main+xml"/>
<Override PartName="/xl/worksheets/sheet1.xml" ContentType="{TYPES}.worksheet+xml"/>
<Override PartName="/xl/styles.xml" ContentType="{TYPES}.styles+xml"/></Types>"#
    );
    let book = format!(
        r#"<workbook xmlns="{SHEETS}" xmlns:r="{RELATIONS}">
<sheets><sheet name="{}" sheetId="1" r:id="rId1"/></sheets></workbook>"#,
        escaped(title)
    );
    // The numbers below 164 are those of the formats that are built in.
    let numbered = || (164..).zip(TIME_FORMATS);
    let formats =
        String::from_iter(numbered().map(|(id, code)| format!(r#"<numFmt numFmtId="{id}" formatCode="{code}"/>"#)));
    let uses =
        String::from_iter(numbered().map(|(id, _)| format!(r#"<xf numFmtId="{id}" xfId="0" applyNumberFormat="1"/>"#)));
    let styles = format!(
        r#"<styleSheet xmlns="{SHEETS}"><numFmts>{formats}</numFmts>
<fonts><font><sz val="11"/><name val="Calibri"/></font></fonts>
<fills><fill><patternFill patternType="none"/></fill><fill><patternFill patternType="gray125"/></fill></fills>
<borders><border/></borders><cellStyleXfs><xf numFmtId="0"/></cellStyleXfs>
<cellXfs><xf numFmtId="0" xfId="0"/>{uses}</cellXfs>
<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>"#
    );
    [
        ("[Content_Types].xml", types),
        ("_rels/.rels", relations(&[("officeDocument", "xl/workbook.xml")])),
        ("xl/workbook.xml", book),
        ("xl/_rels/workbook.xml.rels", relations(&[("worksheet", "worksheets/sheet1.xml"), ("styles", "styles.xml")])),
        ("xl/styles.xml", styles),
    ]
}
