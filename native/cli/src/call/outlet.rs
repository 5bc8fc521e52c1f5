//! Where the rows of a run go, and in what form.

use super::args::{CallArgs, Shard};
use super::preview::Preview;
use super::requests::Requests;
use crate::exit::cannot;
use crate::output::{Csv, CsvColumns, Destination, Format, Formatter, Sink, Table};
use crate::results::{Existing, HEADER, IndexSet, Job, ResultFile};
use allcall::{Address, Status};
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::Path;

/// An output that has been checked and locked, but not changed.
pub(super) struct Outlet {
    /// The path, or `stdout`.
    pub(super) name: String,
    pub(super) format: Format,
    pub(super) results: Option<ResultFile>,
    /// For a result file in a format that can be resumed.
    pub(super) job: Option<Job>,
    device: Option<File>,
}

impl Outlet {
    /// Opens the output, and returns the calls that it already has.
    pub(super) fn open(
        args: &CallArgs,
        addresses: &[Address],
        requests: &mut Requests,
    ) -> Result<(Self, IndexSet), Status> {
        let flags = &args.output;
        let path = flags.output.as_deref().filter(|&path| path != Path::new("-"));
        let format = flags.format.unwrap_or(match path {
            None if io::stdout().is_terminal() => Format::Table,
            Some(path) if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv")) => {
                Format::Csv
            }
            _ => Format::Jsonl,
        });
        let name = path.map_or_else(|| "stdout".into(), |path| path.display().to_string());
        let mut outlet = Self { name, format, results: None, job: None, device: None };
        // /dev/stdout may lead to a file that the shell has opened, which is not ours to replace.
        let is_stream = |path: &Path| {
            path.starts_with("/dev/stdout")
                || path.starts_with("/dev/fd")
                || path.metadata().is_ok_and(|kind| !kind.is_file())
        };
        let Some(path) = path.filter(|path| !is_stream(path)) else {
            if flags.resume {
                return Err(Status::invalid_argument("--resume needs --output FILE, with a regular file"));
            }
            let device = path.map(|path| File::options().append(true).open(path)).transpose();
            outlet.device = device.map_err(|error| cannot(format_args!("write {}", outlet.name), error))?;
            return Ok((outlet, IndexSet::default()));
        };

        if flags.resume && format == Format::Table {
            return Err(Status::invalid_argument("a table cannot be resumed; use --format jsonl or csv"));
        }
        if requests.source().is_some_and(|source| source.is_at(path)) {
            return Err(Status::invalid_argument(format!("{} is the input, so it cannot be the output", outlet.name)));
        }
        let existing = match (flags.resume, flags.overwrite) {
            (true, _) => Existing::Resume,
            (false, true) => Existing::Overwrite,
            (false, false) => Existing::Refuse,
        };
        let results = outlet.results.insert(ResultFile::open(path, format, existing)?);
        if let (Some((source, _)), true) = (&mut requests.file, flags.resume) {
            source.spool()?;
        }
        let job = Job::new(&job_settings(args, addresses, requests), requests.source())?;
        let done = if flags.resume { results.read(&job, requests.source())? } else { IndexSet::default() };
        outlet.job = (format != Format::Table).then_some(job);
        Ok((outlet, done))
    }

    /// Clears what does not stay, and starts writing.
    pub(super) fn begin(
        &mut self,
        args: &CallArgs,
        preview: &Preview,
        done: &IndexSet,
    ) -> Result<(Formatter, Sink), Status> {
        if let (Some(job), Some(results)) = (&mut self.job, &self.results) {
            let header = preview.header_line.map(|line| (HEADER, line.to_string()));
            job.set_readings(header.into_iter().chain(args.table.readings()));
            results.check_readings(job)?;
        }
        let escapes = self.format != Format::Table;
        let destination = match (&mut self.results, self.device.take()) {
            (Some(results), _) => Destination::File(results.begin(done)?),
            (None, Some(device)) if device.is_terminal() => Destination::NamedTerminal { device, escapes },
            (None, Some(device)) => Destination::Device(device),
            (None, None) if io::stdout().is_terminal() => Destination::Terminal { escapes },
            (None, None) => Destination::Stdout,
        };
        let has_colour = matches!(destination, Destination::Terminal { .. }) && console::colors_enabled();
        let mut sink = Sink::new(destination);
        let formatter = match self.format {
            Format::Jsonl => Formatter::Jsonl,
            Format::Table => Formatter::Table(Table::new(preview.address_width, preview.method_width, has_colour)),
            Format::Csv => match self.results.as_ref().and_then(ResultFile::columns) {
                Some(columns) => Formatter::Csv(Csv::new(columns).0),
                None => {
                    let (csv, header) = Csv::new(self.csv_columns(args, preview).names());
                    sink.buffer = header;
                    Formatter::Csv(csv)
                }
            },
        };
        Ok((formatter, sink))
    }

    fn csv_columns(&self, args: &CallArgs, preview: &Preview) -> CsvColumns {
        let mut responses = preview.signatures.iter().map(|signature| signature.response.clone());
        let first = responses.next().flatten();
        let is_uniform = responses.all(|other| other == first);
        let input = match preview.input_columns.as_slice() {
            _ if !args.output.copy_input => Vec::new(),
            [] => vec!["input".to_owned()],
            names => names.iter().map(|name| format!("input.{name}")).collect(),
        };
        CsvColumns {
            response: first.filter(|_| is_uniform),
            may_vary: args.input.calls.is_some(),
            proto_names: args.messages.proto_names,
            has_streams: preview.has_streams(),
            shows_metadata: args.output.show_metadata,
            input,
            has_job: self.job.is_some(),
        }
    }
}

/// The settings that decide which calls are made, and how their fields are named. Limits, headers
/// and certificates may change between runs. Result files hold a hash of this, so it must not change.
fn job_settings(args: &CallArgs, addresses: &[Address], requests: &Requests) -> Vec<String> {
    let (batch, messages) = (&args.batch, &args.messages);
    let mut addresses: Vec<&str> = addresses.iter().map(Address::as_str).collect();
    if batch.spread {
        addresses.sort_unstable();
    }
    let switches =
        [batch.cross, batch.spread, batch.each_ip, messages.raw, messages.proto_names, args.input.calls.is_some()];
    let Shard { number, count } = batch.shard.unwrap_or(Shard::WHOLE);
    let settings = [
        addresses.join(","),
        args.method().map_or_else(String::new, ToString::to_string),
        switches.iter().map(|&on| if on { '1' } else { '0' }).collect(),
        format!("{number}/{count}"),
        super::args::bytes_name(messages.bytes).to_owned(),
    ];
    settings.into_iter().chain(requests.data.iter().map(|json| json.to_string())).collect()
}
