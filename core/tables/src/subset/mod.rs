//! Writes some of the rows of an input as a file of the same format.

mod batches;
mod sheet;

use crate::input::Opened;
use crate::read::Container;
use crate::{FileFormat, Input};
use allcall_batch::Status;
use allcall_rows::{MergedHeader, Reader, TextCopy};
use arrow_schema::SchemaRef;
use std::io::{self, Write};

/// Opens one of the files of an input at its start, each time that it is called.
pub type Open = Box<dyn Fn() -> Result<Input, Status> + Send>;

/// Says of each row of an input in turn whether it is to be written.
type Wanted<'a> = &'a mut dyn FnMut() -> bool;

/// The files of an input, whose rows fit in one file. That has the columns of them all.
pub struct Subset {
    files: Vec<Open>,
    reader: Reader,
    format: FileFormat,
    header: MergedHeader,
    batches: Option<(Container, SchemaRef)>,
}

impl Subset {
    /// Looks at the start of each of `files`, as `reader` reads them.
    ///
    /// # Errors
    /// If there is no file, they differ in their formats or in the type of a column, or one cannot be opened.
    pub fn of(files: Vec<Open>, reader: &Reader) -> Result<Self, Status> {
        let (reader, mut header) = (reader.with_own_notes(), MergedHeader::default());
        let (mut first, mut batches): (Option<(String, FileFormat)>, _) = (None, None);
        for open in &files {
            let input = open()?;
            let name = input.name().to_owned();
            let opened = input.open(reader.format())?;
            let (first_name, format) = first.get_or_insert_with(|| (name.clone(), opened.format()));
            if !format.is_like(opened.format()) {
                let own = opened.format();
                return Err(Status::invalid_argument(format!("{first_name} is {format}, but {name} is {own}")));
            }
            match opened {
                Opened::Batches(own) => {
                    batches = Some(batches::merged(batches, &own).map_err(|error| error.within(&name))?);
                }
                opened => {
                    let row = opened.rows(&name, &reader).next().and_then(Result::ok);
                    header.places(row.as_ref().and_then(|row| row.header()).unwrap_or_default());
                }
            }
        }
        let (_, format) = first.ok_or_else(|| Status::invalid_argument("there is no file"))?;
        Ok(Self { files, reader, format, header, batches })
    }

    /// The format of the files, and of what [`write`](Self::write) writes.
    pub fn format(&self) -> FileFormat {
        self.format
    }

    /// Writes the rows for whose position in the input, from 0, `is_wanted` is true.
    ///
    /// Returns the errors after which the rest of a file could not be written.
    pub fn write(self, is_wanted: impl Fn(u64) -> bool, out: &mut (dyn Write + Send)) -> io::Result<Vec<Status>> {
        let mut positions = 0..;
        let wanted = &mut || positions.next().is_some_and(&is_wanted);
        let (files, reader) = (&self.files, &self.reader);
        match (self.format, self.batches) {
            (_, Some((container, schema))) => batches::write(files, reader, (container, schema), wanted, out),
            (FileFormat::Xlsx, _) => sheet::write(files, reader, self.header, wanted, out),
            _ => write_text(files, reader, self.header, wanted, out),
        }
    }
}

/// Opens a file that was readable when the subset was made.
fn reopen(open: &Open, reader: &Reader) -> io::Result<(String, Opened)> {
    let opened = open().and_then(|input| Ok((input.name().to_owned(), input.open(reader.format())?)));
    opened.map_err(|error| io::Error::other(error.message()))
}

fn has_changed(name: &str) -> io::Error {
    io::Error::other(format!("{name} has changed"))
}

fn write_text(
    files: &[Open],
    reader: &Reader,
    header: MergedHeader,
    wanted: Wanted<'_>,
    out: impl Write,
) -> io::Result<Vec<Status>> {
    let (mut copy, mut gaps) = (TextCopy::new(out, header), Vec::new());
    for open in files {
        let text = || match reopen(open, reader)? {
            (name, Opened::Text(format, bytes)) => Ok((reader.for_file(&name, format), bytes)),
            (name, _) => Err(has_changed(&name)),
        };
        gaps.extend(copy.add(&text()?.0, &|| text().map(|(_, bytes)| bytes), wanted)?.err());
    }
    copy.finish().map(|_| gaps)
}
