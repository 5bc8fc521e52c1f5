//! The formats of input files, by their names and by their first bytes.

use crate::Compression;
use allcall_rows::InputFormat;
use std::fmt;
use std::io::{self, Read};

/// The most bytes that are looked at.
const SAMPLE_BYTES: usize = 8 << 10;

/// The first bytes of the files that can be read and are not text.
const SIGNATURES: [(&[u8], Content); 7] = [
    (b"\x1f\x8b", Content::Packed(Compression::Gzip)),
    (b"\x28\xb5\x2f\xfd", Content::Packed(Compression::Zstd)),
    // pzstd starts with a frame that is to be skipped.
    (b"\x50\x2a\x4d\x18", Content::Packed(Compression::Zstd)),
    // After the name comes the first field of a Thrift header, which no line of text has.
    (b"PAR1\x15", Content::Parquet),
    (b"ARROW1\0\0", Content::ArrowFile),
    (b"\xff\xff\xff\xff", Content::ArrowStream),
    (b"PK\x03\x04", Content::Zip),
];

/// Files of data that `infer` does not know, or not by the name that their users do.
const OTHER_DATA: [(&[u8], &str); 8] = [
    (b"\xd0\xcf\x11\xe0", "an old Office file, such as .xls, or a workbook with a password"),
    (b"Obj\x01", "an Avro file"),
    (b"ORC", "an ORC file"),
    (b"FEA1", "a Feather file of version 1"),
    (b"PARE", "an encrypted Parquet file"),
    (b"\x93NUMPY", "a NumPy file"),
    (b"\x89HDF", "an HDF5 file"),
    (b"SQLite format", "an SQLite database"),
];

/// Files that start as text and hold no rows, in lower case.
const OTHER_TEXT: [(&[u8], &str); 5] = [
    (b"%pdf-", "a PDF file"),
    (b"<!doctype html", "an HTML page"),
    (b"<html", "an HTML page"),
    (b"<?xml", "an XML file"),
    (b"version https://git-lfs", "a Git LFS pointer, and not the file that it stands for"),
];

/// The format of a file of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum FileFormat {
    /// JSON, CSV, TSV or protobuf's text format.
    Text(InputFormat),
    /// Apache Parquet.
    Parquet,
    /// Arrow IPC, as a file or a stream. Feather is such a file.
    Arrow,
    /// An Excel workbook.
    Xlsx,
}

impl FileFormat {
    /// The format that the extension of a file's name stands for, before any `.gz` or `.zst`.
    pub fn of_name(name: &str) -> Option<Self> {
        let name = Compression::of_name(name).1;
        Some(match name.rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
            "parquet" | "parq" | "pq" => Self::Parquet,
            "arrow" | "arrows" | "feather" | "ipc" => Self::Arrow,
            "xlsx" | "xlsm" => Self::Xlsx,
            "json" | "jsonl" | "ndjson" => Self::Text(InputFormat::Json),
            _ => Self::Text(Some(InputFormat::of_name(name)).filter(|format| *format != InputFormat::Json)?),
        })
    }

    /// Whether one file can hold rows of both formats. A table's header shows its separator.
    pub fn is_like(self, other: Self) -> bool {
        let is_table = |format| matches!(format, Self::Text(InputFormat::Csv | InputFormat::Tsv));
        self == other || (is_table(self) && is_table(other))
    }
}

impl fmt::Display for FileFormat {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Text(InputFormat::Json) => "JSON",
            Self::Text(InputFormat::Csv) => "CSV",
            Self::Text(InputFormat::Tsv) => "TSV",
            Self::Text(_) => "text",
            Self::Parquet => "Parquet",
            Self::Arrow => "Arrow IPC",
            Self::Xlsx => "xlsx",
        })
    }
}

/// What the first bytes of a file say that it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Content {
    Packed(Compression),
    Parquet,
    ArrowFile,
    ArrowStream,
    Zip,
    /// Text, or something else that cannot be read.
    Other,
}

impl Content {
    pub(crate) fn of(start: &[u8]) -> Self {
        SIGNATURES.iter().find(|(signature, _)| start.starts_with(signature)).map_or(Self::Other, |(_, found)| *found)
    }
}

/// The first bytes. It waits for more only while they could become a signature, so a pipe's first row is not held up.
pub(crate) fn read_start(bytes: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut start, mut length) = (vec![0; SAMPLE_BYTES], 0);
    while SIGNATURES.iter().any(|(signature, _)| signature.len() > length && signature.starts_with(&start[..length])) {
        match bytes.read(&mut start[length..]) {
            Ok(0) => break,
            Ok(more) => length += more,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    start.truncate(length);
    Ok(start)
}

/// What a file that holds no rows is, such as `a PDF file`, if its first bytes tell.
pub(crate) fn other_type(start: &[u8]) -> Option<String> {
    let text = start.trim_ascii_start().to_ascii_lowercase();
    if let Some((_, name)) = OTHER_TEXT.iter().find(|(signature, _)| text.starts_with(signature)) {
        return Some((*name).to_owned());
    }
    // Many signatures are letters, which a header such as `BMI,age` could have.
    let is_binary = start.iter().any(|byte| *byte < b' ' && !b"\t\n\r\x0b\x0c\x1a\x1b\x1e\x1f".contains(byte));
    if !is_binary || start.starts_with(b"\xff\xfe") || start.starts_with(b"\xfe\xff") {
        return None;
    }
    match OTHER_DATA.iter().find(|(signature, _)| start.starts_with(signature)) {
        Some((_, name)) => Some((*name).to_owned()),
        None => infer::get(start).map(|kind| format!("a .{} file ({})", kind.extension(), kind.mime_type())),
    }
}
