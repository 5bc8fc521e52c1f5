//! One input file of any format, and its rows.

use crate::format::{Content, other_type, read_start};
use crate::read::{self, Batches, Workbook};
use crate::{Compression, FileFormat};
use allcall_batch::{Hint, Status};
use allcall_rows::{InputFormat, Reader, Row, SharedFile};
use std::fmt::Display;
use std::io::{self, Read};

/// The rows of an input. An error is the last item.
pub type Rows = Box<dyn Iterator<Item = Result<Row, Status>> + Send>;

/// A file or a pipe that has not been read. Its first bytes tell whether it is compressed.
#[must_use]
pub struct Input {
    name: String,
    bytes: Bytes,
    format: Option<FileFormat>,
    sheet: Option<String>,
    partition: Vec<(String, Option<String>)>,
}

enum Bytes {
    File(SharedFile),
    Pipe(Box<dyn Read + Send>),
}

/// An input whose format is known.
pub(crate) enum Opened {
    Text(InputFormat, Box<dyn Read + Send>),
    Batches(Batches),
    Workbook(Box<Workbook>),
}

impl Input {
    /// A file, which messages call `name`.
    pub fn file(name: impl Into<String>, file: SharedFile) -> Self {
        Self::new(name.into(), Bytes::File(file))
    }

    /// Bytes that can only be read in order. Text and Arrow streams give their rows as they come, and the other formats
    /// are first copied to a temporary file.
    pub fn pipe(name: impl Into<String>, pipe: impl Read + Send + 'static) -> Self {
        Self::new(name.into(), Bytes::Pipe(Box::new(pipe)))
    }

    fn new(name: String, bytes: Bytes) -> Self {
        Self { name, bytes, format: None, sheet: None, partition: Vec::new() }
    }

    /// The format that it must have. By default its first bytes tell, and text has the format of the reader.
    pub fn format(self, format: impl Into<Option<FileFormat>>) -> Self {
        Self { format: format.into(), ..self }
    }

    /// The sheet to read, if it is a workbook. Defaults to the first that is not hidden or empty.
    pub fn sheet(self, name: impl Into<Option<String>>) -> Self {
        Self { sheet: name.into(), ..self }
    }

    /// Columns of text that have one value for all rows, as folders such as `year=2030` give them to Parquet and Arrow
    /// files. A column that the file has stays as it is.
    pub fn partition(self, columns: Vec<(String, Option<String>)>) -> Self {
        Self { partition: columns, ..self }
    }

    /// Its rows, which are read as they are asked for.
    ///
    /// # Errors
    /// If it is not of its format, or its start is damaged.
    pub fn rows(self, reader: &Reader) -> Result<Rows, Status> {
        let (name, partition) = (self.name.clone(), self.partition.first().map(|(column, _)| column.clone()));
        let opened = self.open(reader.format())?;
        if let Some(column) = partition.filter(|_| !matches!(opened, Opened::Batches(_))) {
            let format = opened.format();
            reader.warn(format!("{name}: `{column}` in a folder's name is not a column of {format} rows"), None);
        }
        Ok(opened.rows(&name, reader))
    }

    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    /// `usual` is the format of text, if none was given.
    pub(crate) fn open(self, usual: InputFormat) -> Result<Opened, Status> {
        let Self { name, mut bytes, format, sheet, partition } = self;
        let unreadable = |cause: &dyn Display| Status::invalid_argument(format!("cannot read {name}: {cause}"));
        let mut start = bytes.start().map_err(|error| unreadable(&error))?;
        if let Content::Packed(compression) = Content::of(&start) {
            bytes = bytes.unpacked(compression).map_err(|error| unreadable(&error))?;
            start = bytes.start().map_err(|error| unreadable(&error))?;
        }
        let is_other = |what: &str| Status::invalid_argument(format!("{name} is {what}")).with_hint(Hint::ConvertFile);
        let expect =
            |found: FileFormat| match format.filter(|format| *format != found) {
                Some(format) => Err(Status::invalid_argument(format!("{name} is {found}, not {format}"))
                    .with_hint(Hint::GiveInputFormat)),
                None => Ok(()),
            };
        let file = |bytes: Bytes| bytes.into_file().map_err(|error| unreadable(&error));
        let batches =
            match (Content::of(&start), format) {
                (Content::Packed(inner), _) => return Err(is_other(&format!("compressed twice, with {inner} inside"))),
                (Content::Parquet, _) => {
                    expect(FileFormat::Parquet)?;
                    read::parquet(file(bytes)?)
                }
                (Content::ArrowFile, _) => {
                    expect(FileFormat::Arrow)?;
                    read::arrow_file(file(bytes)?)
                }
                (Content::ArrowStream, _) => {
                    expect(FileFormat::Arrow)?;
                    read::arrow_stream(bytes.into_pipe())
                }
                (Content::Zip, _) => {
                    let file = file(bytes)?;
                    if !Workbook::is_in(&file).map_err(|cause| unreadable(&cause))? {
                        return Err(is_other(&other_type(&start).unwrap_or_else(|| "a zip archive".to_owned())));
                    }
                    expect(FileFormat::Xlsx)?;
                    return Workbook::open(&name, file, sheet.as_deref()).map(Box::new).map(Opened::Workbook);
                }
                (Content::Other, format) => {
                    if let Some(what) = other_type(&start) {
                        return Err(is_other(&what));
                    }
                    return match format.unwrap_or(FileFormat::Text(usual)) {
                        FileFormat::Text(format) => Ok(Opened::Text(format, bytes.into_pipe())),
                        format if start.is_empty() => {
                            Err(unreadable(&format_args!("it is empty, which {format} never is")))
                        }
                        format => Err(Status::invalid_argument(format!("{name} is not {format}"))
                            .with_hint(Hint::GiveInputFormat)),
                    };
                }
            };
        Ok(Opened::Batches(batches.map_err(|cause| unreadable(&cause))?.with_constants(partition)))
    }
}

impl Opened {
    pub(crate) fn format(&self) -> FileFormat {
        match self {
            Self::Text(format, _) => FileFormat::Text(*format),
            Self::Batches(batches) => batches.format(),
            Self::Workbook(_) => FileFormat::Xlsx,
        }
    }

    pub(crate) fn rows(self, name: &str, reader: &Reader) -> Rows {
        match self {
            Self::Text(format, bytes) => Box::new(reader.for_file(name, format).rows(bytes)),
            Self::Batches(batches) => Box::new(reader.for_file(name, reader.format()).batch_rows(batches)),
            Self::Workbook(workbook) => {
                if let Some(warning) = workbook.passed_over() {
                    reader.warn(format!("{name}: {warning}"), Some(Hint::ChooseSheet));
                }
                Box::new(reader.for_file(name, reader.format()).sheet_rows(workbook.cells()))
            }
        }
    }
}

impl Bytes {
    /// The first bytes, which stay unread.
    fn start(&mut self) -> io::Result<Vec<u8>> {
        match self {
            Self::File(file) => read_start(&mut file.at(0)),
            Self::Pipe(pipe) => {
                let start = read_start(pipe)?;
                let rest = std::mem::replace(pipe, Box::new(io::empty()));
                // A terminal would wait for its end to be typed a second time.
                if !start.is_empty() {
                    *pipe = Box::new(io::Cursor::new(start.clone()).chain(rest));
                }
                Ok(start)
            }
        }
    }

    fn unpacked(self, compression: Compression) -> io::Result<Self> {
        compression.reader(self.into_pipe()).map(Self::Pipe)
    }

    fn into_pipe(self) -> Box<dyn Read + Send> {
        match self {
            Self::File(file) => Box::new(file),
            Self::Pipe(pipe) => pipe,
        }
    }

    fn into_file(self) -> io::Result<SharedFile> {
        match self {
            Self::File(file) => Ok(file),
            Self::Pipe(mut pipe) => {
                let mut copy = tempfile::tempfile()?;
                io::copy(&mut pipe, &mut copy)?;
                Ok(SharedFile::new(copy))
            }
        }
    }
}
