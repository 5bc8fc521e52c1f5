//! Request headers, from `-H` and from files that are read again.

use super::{content_lines, read_text};
use allcall::{Dispatcher, Metadata, Options, Status};
use allcall_core::support::lock;
use clap::{Arg, Command, builder::TypedValueParser, error::ErrorKind};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Attempts that start this close together share one reading of the files.
const FRESH_FOR: Duration = Duration::from_millis(2);

/// The value of `-H`.
#[derive(Clone)]
pub(crate) enum Header {
    Given(Metadata),
    File(PathBuf),
}

/// Parses `-H`. clap would quote a value that a plain function refuses, and this one may be a secret.
#[derive(Clone)]
pub(crate) struct HeaderParser;

impl TypedValueParser for HeaderParser {
    type Value = Header;

    fn parse_ref(&self, _: &Command, _: Option<&Arg>, value: &OsStr) -> Result<Header, clap::Error> {
        let text = value.to_string_lossy();
        if let Some(path) = text.strip_prefix('@') {
            return Ok(Header::File(path.into()));
        }
        let mut header = Metadata::new();
        append(&mut header, &text)
            .map_err(|error| clap::Error::raw(ErrorKind::ValueValidation, format!("{}\n", error.message())))?;
        Ok(Header::Given(header))
    }
}

/// `client`, with `headers` after its own. They are for only some of a run's calls, so a file of them is read once.
pub(crate) fn with_headers(client: &Dispatcher, headers: &[Header]) -> Result<Dispatcher, Status> {
    let mut all = vec![client.options().get_metadata().clone()];
    for header in headers {
        all.push(match header {
            Header::Given(header) => header.clone(),
            Header::File(path) => HeaderFile::open(path)?.headers,
        });
    }
    let all = joined(all.iter())?;
    Ok(client.with(|options| options.metadata(all)))
}

fn append(headers: &mut Metadata, line: &str) -> Result<(), Status> {
    let starts_with =
        |start: &str| line.trim_start().get(..start.len()).is_some_and(|it| it.eq_ignore_ascii_case(start));
    if starts_with(":authority") || starts_with("host:") {
        return Err(Status::invalid_argument("this header is set by the protocol; give its value with --authority"));
    }
    let (name, value) =
        line.split_once(':').ok_or_else(|| Status::invalid_argument("write a header as 'name: value'"))?;
    headers.append(name.trim(), value.trim())
}

fn joined<'a>(parts: impl Iterator<Item = &'a Metadata>) -> Result<Metadata, Status> {
    let mut all = Metadata::new();
    parts.flat_map(Metadata::iter).try_for_each(|(name, value)| all.append(name, value))?;
    Ok(all)
}

/// Those of `headers` that are not in files.
pub(super) fn given(headers: &[Header]) -> Result<Metadata, Status> {
    joined(headers.iter().filter_map(|header| if let Header::Given(header) = header { Some(header) } else { None }))
}

/// Gives every call the headers that the files hold when it starts.
pub(super) fn with_files(options: Options, headers: &[Header], more_files: &[PathBuf]) -> Result<Options, Status> {
    let paths = headers.iter().filter_map(|header| if let Header::File(path) = header { Some(path) } else { None });
    let files = paths.chain(more_files).map(|path| HeaderFile::open(path)).collect::<Result<Vec<_>, _>>()?;
    if files.is_empty() {
        return Ok(options);
    }
    for file in files.iter().filter(|file| file.headers.is_empty()) {
        crate::terminal::warn(format_args!("{} holds no headers", file.path.display()));
    }
    let headers = joined(files.iter().map(|file| &file.headers))?;
    let files = Mutex::new(HeaderFiles { files, headers, read_at: Instant::now() });
    Ok(options.metadata_with(move || std::future::ready(lock(&files).current())))
}

struct HeaderFiles {
    files: Vec<HeaderFile>,
    headers: Metadata,
    read_at: Instant,
}

impl HeaderFiles {
    fn current(&mut self) -> Result<Metadata, Status> {
        if self.read_at.elapsed() > FRESH_FOR {
            self.files.iter_mut().for_each(HeaderFile::read_again);
            self.headers = joined(self.files.iter().map(|file| &file.headers))?;
            self.read_at = Instant::now();
        }
        Ok(self.headers.clone())
    }
}

struct HeaderFile {
    path: PathBuf,
    headers: Metadata,
}

impl HeaderFile {
    fn open(path: &Path) -> Result<Self, Status> {
        let mut headers = Metadata::new();
        for (number, line) in content_lines(&read_text(path)?) {
            append(&mut headers, line).map_err(|error| {
                Status::invalid_argument(format!("{}, line {number}: {}", path.display(), error.message()))
            })?;
        }
        Ok(Self { path: path.to_owned(), headers })
    }

    /// Keeps the last good headers if the file is missing, empty or malformed, as it can be for a moment while it is
    /// replaced. A pipe is never read again.
    fn read_again(&mut self) {
        if self.path.is_file()
            && let Ok(file) = Self::open(&self.path)
            && !file.headers.is_empty()
        {
            *self = file;
        }
    }
}
