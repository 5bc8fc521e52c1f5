//! The requests of a run: `-d`, `--requests` or `--calls`.

use super::args::CallArgs;
use crate::args::read_text;
use crate::input::{Reader, Source, Values};
use crate::json;
use crate::table::{Layout, Setup};
use allcall::Status;
use std::path::Path;

/// The requests as the command line gives them. A file is open, but not read.
pub(super) struct Requests {
    /// The JSON of each `-d`.
    pub(super) data: Vec<Box<str>>,
    pub(super) file: Option<(Source, Reader)>,
}

impl Requests {
    pub(super) fn open(args: &CallArgs) -> Result<Self, Status> {
        let input = &args.input;
        if input.calls.is_some() && input.data.len() > 1 {
            return Err(Status::invalid_argument(
                "with --calls, -d is the request of the rows that have none; give it once",
            ));
        }
        let data = input.data.iter().map(|argument| datum(argument, args.messages.raw)).collect::<Result<_, _>>()?;
        let (path, layout) = match (&input.requests, &input.calls) {
            (Some(path), _) => (path, Layout::Requests),
            (None, Some(path)) => (path, Layout::Calls),
            (None, None) => return Ok(Self { data, file: None }),
        };
        let source = Source::open(path)?;
        let setup = Setup {
            name: source.name.clone(),
            layout,
            args: args.table.clone(),
            request: None,
            is_raw: args.messages.raw,
            has_data: !input.data.is_empty(),
            is_pipe: !source.is_file(),
        };
        let reader = Reader { is_table: args.table.is_table(path), setup };
        Ok(Self { data, file: Some((source, reader)) })
    }

    /// The file or pipe, if there is one.
    pub(super) fn source(&self) -> Option<&Source> {
        self.file.as_ref().map(|(source, _)| source)
    }

    /// Whether one request serves every call.
    pub(super) fn is_scalar(&self) -> bool {
        self.file.is_none() && self.data.len() <= 1
    }
}

/// The JSON of one `-d`.
fn datum(argument: &str, is_raw: bool) -> Result<Box<str>, Status> {
    let (name, text) = match argument.strip_prefix('@') {
        // grpcurl spells stdin as a lone `@`.
        Some("" | "-") => ("stdin", read_text(Path::new("-"))?),
        Some(path) => (path, read_text(Path::new(path))?),
        None => ("-d", argument.to_owned()),
    };
    if is_raw && !text.trim_start().starts_with('"') {
        return Ok(json::quoted(text.trim()).into());
    }
    if serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok() {
        return Ok(text.trim().into());
    }
    let refuse = |cause: &str| Err(Status::invalid_argument(format!("{name} {cause}")));
    match Values::new(text.as_bytes(), name.to_owned()).take(2).collect::<Result<Vec<_>, _>>() {
        Err(_) if name == "-d" && Path::new(argument).is_file() => {
            refuse(&format!("takes JSON; for the file, write -d @{argument} or --requests {argument}"))
        }
        Err(error) => Err(error),
        Ok(values) if values.is_empty() => refuse("holds no request; the empty message is {}"),
        Ok(_) => {
            refuse("holds more than one request; for one call each, use --requests FILE, or --requests - for stdin")
        }
    }
}
