//! The requests of a run: `-d`, `--requests` or `--calls`.

use super::args::CallArgs;
use crate::args::{read_text, text_of};
use crate::input::Source;
use crate::{advice, terminal};
use allcall::rows::{InputFormat, Job, Layout, ReadOptions, Reader, Row, json};
use allcall::{Hint, Status};
use futures_util::{Stream, stream};
use std::io::{self, IsTerminal};
use std::path::Path;

/// The requests as the command line gives them. A file is open, but not read.
pub(super) enum Requests {
    /// The JSON of each `-d`, which may be none.
    Data(Vec<Box<str>>),
    /// The rows of `--requests` or `--calls`, with the `-d` that is their base.
    Rows { source: Source, options: ReadOptions, data: Option<Box<str>> },
    /// One `-d` with several messages, or `-d @-` on a pipe, which make one stream if the method takes that.
    Messages(Source),
}

impl Requests {
    pub(super) fn open(args: &CallArgs) -> Result<Self, Status> {
        let (input, messages) = (&args.input, &args.messages);
        let format = args.request_format();
        let rows = Some(input.row_files()).filter(|paths| !paths.is_empty());
        let refusal = match (rows, input.data.as_slice()) {
            (Some(_), [_, _, ..]) => Some("with --requests or --calls, -d is the base of every row; give it once"),
            (Some(_), [_]) if !input.requests.is_empty() && !args.can_merge() => {
                Some("only JSON requests can be merged over -d, so it does not go with --raw or the text format")
            }
            (Some(paths), [only]) if paths.iter().any(|path| path == Path::new("-") && file_of(only) == Some(path)) => {
                Some("stdin cannot hold both -d and the rows")
            }
            _ => None,
        };
        if let Some(refusal) = refusal {
            return Err(Status::invalid_argument(refusal));
        }
        if let ([only], None) = (input.data.as_slice(), rows)
            && let Some(path) = file_of(only)
            && (!messages.raw || messages.stream_requests)
        {
            let source = Source::open(path)?;
            let is_stream = messages.stream_requests || !source.is_file() || has_several_values(&source, format)?;
            return if is_stream { Ok(Self::Messages(source)) } else { Self::one_message(source, format) };
        }
        if let ([only], None) = (input.data.as_slice(), rows)
            && !messages.raw
            && reader("-d", format).rows(only.as_bytes()).take(2).flatten().count() == 2
        {
            return Source::of_text("-d", only).map(Self::Messages);
        }
        if messages.stream_requests {
            return Err(Status::invalid_argument("--stream-requests takes its messages from one -d @FILE, or -d @-"));
        }
        let data = input
            .data
            .iter()
            .map(|argument| json_of_argument(argument, messages.raw, format))
            .collect::<Result<Vec<_>, _>>()?;
        let Some(paths) = rows else { return Ok(Self::Data(data)) };
        let source = Source::of_rows(paths, &args.read)?;
        let (layout, usual) =
            if input.has_calls() { (Layout::Calls, InputFormat::Json) } else { (Layout::Requests, format) };
        let options = args.read.options(&source.name, usual).layout(layout);
        Ok(Self::Rows { source, options, data: data.into_iter().next() })
    }

    /// Asks whether the method streams its requests, where that matters. If it does not, `Messages` must be one request.
    pub(super) async fn settled(self, job: &mut Job, format: InputFormat) -> Result<Self, Status> {
        let Self::Messages(source) = self else { return Ok(self) };
        match job.streams_requests().await {
            Ok(true) => Ok(Self::Messages(source)),
            Ok(false) => Self::one_message(source, format),
            // Nobody should have to end their input to learn that the server is down.
            Err(_) if source.is_stdin() && io::stdin().is_terminal() => Ok(Self::Messages(source)),
            Err(cause) => Self::one_message(source, format).inspect_err(|_| {
                let cause = advice::explained(&cause);
                terminal::warn(format_args!("it is not known whether the method takes a stream of requests: {cause}"));
            }),
        }
    }

    /// `Messages` as the one request that they are, if there is only one.
    pub(super) fn as_single(&self, format: InputFormat) -> Option<Box<str>> {
        let Self::Messages(source) = self else { return None };
        let text = source.peek(|file| text_of(file, &source.name)).ok()??.ok()?;
        request(&text, &source.name, format).ok()
    }

    fn one_message(source: Source, format: InputFormat) -> Result<Self, Status> {
        let name = source.name.clone();
        Ok(Self::Data(vec![request(&text_of(source.into_reader()?, &name)?, &name, format)?]))
    }

    /// The file or pipe, if there is one.
    pub(super) fn source(&self) -> Option<&Source> {
        match self {
            Self::Data(_) => None,
            Self::Rows { source, .. } | Self::Messages(source) => Some(source),
        }
    }

    /// Copies a pipe into a temporary file, so that it can be read more than once.
    pub(super) fn spool(&mut self) -> Result<(), Status> {
        match self {
            Self::Data(_) => Ok(()),
            Self::Rows { source, .. } | Self::Messages(source) => source.spool(),
        }
    }

    /// The JSON that the command line itself holds.
    pub(super) fn data(&self) -> &[Box<str>] {
        match self {
            Self::Data(data) => data,
            Self::Rows { data, .. } => data.as_slice(),
            Self::Messages(_) => &[],
        }
    }

    /// The `-d` that is given beside `--requests` or `--calls`.
    pub(super) fn base_request(&self) -> Option<&str> {
        if let Self::Rows { data, .. } = self { data.as_deref() } else { None }
    }

    /// Whether every address gets the same.
    pub(super) fn is_one_for_all(&self) -> bool {
        !matches!(self, Self::Rows { .. }) && self.data().len() <= 1
    }
}

/// The rows of `Requests::Data`. Without any `-d` there is one, with the empty message.
pub(super) fn data_rows(mut data: Vec<Box<str>>, is_raw: bool) -> impl Stream<Item = Result<Row, Status>> {
    if data.is_empty() {
        data.push(if is_raw { "\"\"" } else { "{}" }.into());
    }
    stream::iter(data.into_iter().map(|json| Ok(Row::request(json))))
}

/// The file that a `-d` names. grpcurl spells stdin as a lone `@`.
fn file_of(argument: &str) -> Option<&Path> {
    argument.strip_prefix('@').map(|path| Path::new(if path.is_empty() { "-" } else { path }))
}

fn reader(name: &str, format: InputFormat) -> Reader {
    Reader::new(ReadOptions::new(name, format))
}

fn has_several_values(source: &Source, format: InputFormat) -> Result<bool, Status> {
    Ok(source.peek(|file| reader(&source.name, format).rows(file).take(2).flatten().count())? == Some(2))
}

/// The JSON of one `-d`.
fn json_of_argument(argument: &str, is_raw: bool, format: InputFormat) -> Result<Box<str>, Status> {
    let (name, text) = match file_of(argument) {
        Some(path) if path == Path::new("-") => ("stdin", read_text(path)?),
        Some(path) => (&argument[1..], read_text(path)?),
        None => ("-d", argument.to_owned()),
    };
    if is_raw && !text.trim_start().starts_with('"') {
        return Ok(json::quoted(text.trim()).into());
    }
    request(&text, name, format).map_err(|error| {
        let advice = match argument.split_once('=') {
            _ if name != "-d" => return error,
            _ if Path::new(argument).is_file() => {
                format!("for the file, write -d @{argument} or --requests {argument}")
            }
            Some((field, _)) if field.chars().all(|letter| letter.is_alphanumeric() || "_.".contains(letter)) => {
                format!("write -d '{{\"{field}\": \"…\"}}'")
            }
            _ => return error,
        };
        Status::invalid_argument(format!("-d takes JSON; {advice}"))
    })
}

/// The JSON of `text`, if that is one request.
fn request(text: &str, name: &str, format: InputFormat) -> Result<Box<str>, Status> {
    if format == InputFormat::Text && !text.contains('\u{1e}') {
        return Ok(json::quoted(text).into());
    }
    if format == InputFormat::Json && serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok() {
        return Ok(text.trim().into());
    }
    // A `-d` is never a table.
    let values = reader(name, format).rows(text.as_bytes()).take(2).collect::<Result<Vec<_>, _>>();
    let values =
        values.map_err(|error| error.clone().with_hint(error.hint().filter(|&hint| hint != Hint::ReadAsTable)))?;
    Err(Status::invalid_argument(match values.len() {
        0 => format!("{name} holds no request; the empty message is {{}}"),
        _ => format!(
            "{name} holds more than one request; for one call each, use --requests FILE, or --requests - for stdin; \
             for one stream, give a single -d and no --calls"
        ),
    }))
}
