//! The form of the output: what `--format` says, or else the file's extension.

use super::args::CallArgs;
use crate::output::Format;
use crate::results::{Packing, Syntax};
use crate::terminal;
use allcall::Status;
use allcall::rows::Only;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

/// The extensions of tables, archives and compressions that are not written. JSON Lines under such a name would only
/// fail in the program that opens it, after every call has been made.
const NOT_WRITTEN: [&str; 46] = [
    "xlsx", "xlsm", "xlsb", "xls", "ods", "numbers", "arrow", "arrows", "feather", "ipc", "orc", "avro", "lance",
    "vortex", "sqlite", "sqlite3", "db", "duckdb", "mdb", "accdb", "dbf", "h5", "hdf5", "npy", "npz", "pkl", "pickle",
    "rds", "dta", "sav", "sas7bdat", "tfrecord", "psv", "bz2", "xz", "lzma", "lz", "lz4", "br", "sz", "snappy", "zip",
    "7z", "rar", "tar", "tgz",
];

/// A format, and how the rows are packed once they are all there.
#[derive(Clone, Copy)]
pub(super) struct Form {
    pub(super) format: Format,
    pub(super) packing: Option<Packing>,
}

impl Form {
    /// `path` is that of `--output`, unless it is stdout.
    pub(super) fn of(args: &CallArgs, path: Option<&Path>) -> Result<Self, Status> {
        let given = args.output.format;
        let form = match path {
            Some(path) => match Self::of_plain_file(path, given).filter(|_| args.output.resume) {
                Some(form) => form.warn_of_misleading_name(args, path),
                None => Self::of_name(args, path)?,
            },
            None if given == Some(Format::Parquet) && io::stdout().is_terminal() && !args.rollout.dry_run => {
                return Err(Status::invalid_argument("Parquet cannot be shown on a terminal; give --output FILE"));
            }
            None => Self::new(
                args,
                given.unwrap_or(if io::stdout().is_terminal() { Format::Table } else { Format::Jsonl }),
            )?,
        };
        form.check(args).map(|()| form)
    }

    fn new(args: &CallArgs, format: Format) -> Result<Self, Status> {
        let packing = (format == Format::Parquet)
            .then(|| Packing::parquet(args.messages.bytes.unwrap_or_default()))
            .transpose()?;
        Ok(Self { format, packing })
    }

    fn of_name(args: &CallArgs, path: &Path) -> Result<Self, Status> {
        let given = args.output.format;
        // The bytes of a reply are whatever their name says already.
        if given == Some(Format::Bytes) {
            return Self::new(args, Format::Bytes);
        }
        let compression = Packing::compression_of(path)?;
        let inner = if compression.is_some() { Path::new(path.file_stem().unwrap_or_default()) } else { path };
        let extension = inner.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase();
        let format = match (given, extension.as_str()) {
            (Some(format), _) => format,
            (None, "csv") => Format::Csv,
            (None, "tsv" | "tab") => Format::Tsv,
            (None, "parquet" | "parq" | "pq") => Format::Parquet,
            (None, other) if NOT_WRITTEN.contains(&other) => {
                return Err(Status::invalid_argument(format!(
                    "cannot write {}: allcall writes no .{other} files; end the name in .parquet, or in .jsonl, .csv \
                     or .tsv with or without .gz or .zst, or say what to write with --format",
                    path.display()
                )));
            }
            (None, _) => Format::Jsonl,
        };
        match compression {
            Some(_) if format == Format::Parquet => Err(Status::invalid_argument(format!(
                "cannot write {}: Parquet is compressed inside, so end the name in .parquet",
                path.display()
            ))),
            Some(_) => Ok(Self { format, packing: compression }),
            None => Self::new(args, format),
        }
    }

    /// The form of a file that holds plain rows though its name may say otherwise. Release 0.1.0 knew only `.csv`, and
    /// wrote such rows under any other name.
    fn of_plain_file(path: &Path, given: Option<Format>) -> Option<Self> {
        let is_csv = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
        let format = given.unwrap_or(if is_csv { Format::Csv } else { Format::Jsonl });
        let form = Self { format, packing: None };
        let (expected, mut start) = (form.syntax().start(), Vec::new());
        if !path.is_file() || format == Format::Parquet {
            return None;
        }
        File::open(path).ok()?.take(expected.len() as u64).read_to_end(&mut start).ok()?;
        (start == expected).then_some(form)
    }

    fn warn_of_misleading_name(self, args: &CallArgs, path: &Path) -> Self {
        if !Self::of_name(args, path).is_ok_and(|named| named.format == self.format && named.packing.is_none()) {
            let text = if self.format == Format::Jsonl { "JSON Lines" } else { "text" };
            terminal::warn(format_args!("{} holds plain {text} despite its name, and goes on so", path.display()));
        }
        self
    }

    /// The syntax of the rows before they are packed.
    pub(super) fn syntax(self) -> Syntax {
        match self.format {
            Format::Csv => Syntax::Csv,
            Format::Tsv => Syntax::Tsv,
            _ => Syntax::Jsonl,
        }
    }

    /// Refuses flags that the format has no place for.
    fn check(self, args: &CallArgs) -> Result<(), Status> {
        let flags = &args.output;
        let name = match self.format {
            Format::Responses => "responses",
            Format::Bytes => "bytes",
            Format::Parquet if args.replies.group_by.is_some() => {
                return Err(Status::invalid_argument(
                    "the rows of --group-by cannot be written as Parquet; use JSON Lines, CSV or TSV",
                ));
            }
            _ => return Ok(()),
        };
        if self.format == Format::Bytes && !args.replies.selects() && !args.messages.raw {
            return Err(Status::invalid_argument("--format bytes needs the field to write, as in --select .data"));
        }
        let given = [
            (args.replies.group_by.is_some(), "--group-by"),
            (flags.only == Some(Only::Failed), "--only failed"),
            (flags.timestamps, "--timestamps"),
            (flags.copy_input, "--copy-input"),
            (!args.table.keep.is_empty(), "--keep"),
            (flags.show_metadata, "--show-metadata"),
        ];
        match given.into_iter().find(|&(is_given, _)| is_given) {
            Some((_, flag)) => {
                Err(Status::invalid_argument(format!("--format {name} has no place for what {flag} gives")))
            }
            None => Ok(()),
        }
    }

    /// Why such an output does not tell which calls are done, if it does not.
    pub(super) fn obstacle_to_resuming(self, args: &CallArgs) -> Option<&'static str> {
        match self.format {
            _ if args.replies.group_by.is_some() => Some("the rows of --group-by cannot be resumed"),
            _ if args.output.only == Some(Only::Failed) => {
                Some("--resume needs the OK rows, which --only failed leaves out")
            }
            Format::Table => Some("a table cannot be resumed; use --format jsonl or csv"),
            Format::Responses | Format::Bytes => Some("only whole rows can be resumed; use --format jsonl or csv"),
            Format::Jsonl | Format::Csv | Format::Tsv | Format::Parquet => None,
        }
    }
}
