//! Where the rows of a run go, and in what form.

use super::args::{CallArgs, bytes_name};
use super::requests::Requests;
use crate::exit::cannot;
use crate::input::Source;
use crate::output::{Format, Formatter, Sink, Table, Target, write_options};
use crate::results::{Existing, HEADER_LINE, PlacementCheck, ResultFile, Stamp};
use crate::terminal;
use allcall::rows::{IndexSet, InputFormat, Notes, Preview, Shard, Writer};
use allcall::{Address, Status};
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

/// An output that has been checked and locked, but not changed.
pub(super) struct Destination {
    /// The path, or `stdout`.
    pub(super) name: String,
    pub(super) format: Format,
    file: Option<ResultFile>,
    /// For a file in a format that can be resumed.
    stamp: Option<Stamp>,
    device: Option<File>,
}

impl Destination {
    pub(super) fn open(args: &CallArgs, input: Option<&Source>) -> Result<Self, Status> {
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
        // Other tools choose their format with -o.
        let names_format = ["json", "jsonl", "ndjson", "csv", "table", "wide", "yaml"].contains(&name.as_str());
        if names_format && path.is_some_and(|path| !path.exists()) {
            let advice = format!("for the form of the rows, give --format; for a file of that name, write ./{name}");
            return Err(Status::invalid_argument(format!(
                "--output takes a file, and `{name}` looks like a format; {advice}"
            )));
        }
        // /dev/stdout may lead to a file that the shell has opened, which is not ours to replace.
        let is_device = |path: &Path| {
            path.starts_with("/dev/stdout")
                || path.starts_with("/dev/fd")
                || path.metadata().is_ok_and(|kind| !kind.is_file())
        };
        let Some(path) = path.filter(|path| !is_device(path)) else {
            if flags.resume {
                return Err(Status::invalid_argument("--resume needs --output FILE, with a regular file"));
            }
            let device = path.map(|path| File::options().append(true).open(path)).transpose();
            let device = device.map_err(|error| cannot(format_args!("write {name}"), error))?;
            return Ok(Self { name, format, file: None, stamp: None, device });
        };

        if flags.resume && format == Format::Table {
            return Err(Status::invalid_argument("a table cannot be resumed; use --format jsonl or csv"));
        }
        if input.is_some_and(|source| source.is_at(path)) {
            return Err(Status::invalid_argument(format!("{name} is the input, so it cannot be the output")));
        }
        let existing = match (flags.resume, flags.overwrite) {
            (true, _) => Existing::Resume,
            (false, true) => Existing::Overwrite,
            (false, false) => Existing::Refuse,
        };
        Ok(Self { name, format, file: Some(ResultFile::open(path, format, existing)?), stamp: None, device: None })
    }

    /// Whether it is a file that can be resumed.
    pub(super) fn is_result_file(&self) -> bool {
        self.file.is_some() && self.format != Format::Table
    }

    /// Its name, if it is a regular file.
    pub(super) fn file_name(&self) -> Option<&str> {
        self.file.as_ref().map(|_| self.name.as_str())
    }

    /// Works out the stamp of a result file's rows. With `--resume`, returns the calls that have an OK row.
    pub(super) fn read_earlier_rows(
        &mut self,
        args: &CallArgs,
        addresses: &[Address],
        requests: &mut Requests,
    ) -> Result<IndexSet, Status> {
        let Some(file) = self.file.as_mut().filter(|_| self.format != Format::Table) else {
            return Ok(IndexSet::default());
        };
        if args.output.resume {
            requests.spool()?;
        }
        let names_may_move = args.input.calls.is_some() && args.batch.each_ip && !args.batch.spread;
        let mut stamp = Stamp::new(&settings(args, addresses, requests.data()), requests.source(), names_may_move)?;
        let mut done = IndexSet::default();
        if args.output.resume {
            done = file.read(&stamp, requests.source()).or_else(|refusal| {
                // A `-d @-` with one message is stamped as a `-d` where it was read whole before the first call.
                let Some(single) = requests.as_single(args.request_format()) else { return Err(refusal) };
                stamp = Stamp::new(&settings(args, addresses, &[single]), None, false)?;
                file.read(&stamp, None)
            })?;
            if args.messages.raw {
                file.check_kind(args.messages.stream)?;
            }
        }
        self.stamp = Some(stamp);
        Ok(done)
    }

    /// For rows whose calls depend on what their names resolve to: a check that the earlier rows still have their places.
    pub(super) fn placement_check(&self) -> Option<PlacementCheck<'_>> {
        self.file.as_ref()?.placement_check()
    }

    /// Lets the stamp follow a pipe as it is read.
    pub(super) fn watch(&self, input: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
        match &self.stamp {
            Some(stamp) => stamp.watch(input),
            None => input,
        }
    }

    /// Makes the last checks, clears what does not stay, and starts writing.
    pub(super) fn begin(
        &mut self,
        args: &CallArgs,
        preview: &Preview,
        notes: &Notes,
    ) -> Result<(Formatter, Sink), Status> {
        let flags = &args.output;
        if let (Some(stamp), Some(file)) = (&mut self.stamp, &self.file) {
            let header = preview.header_line().map(|line| (HEADER_LINE, line.to_string()));
            let unguarded =
                (flags.no_formula_guard && self.format == Format::Csv).then(|| ("no-formula-guard", "on".to_owned()));
            stamp.set_readings(header.into_iter().chain(args.read.readings()).chain(unguarded));
            file.check_readings(stamp)?;
        }
        let options = (write_options().notes(notes).stamped(self.stamp.is_some()))
            .metadata(flags.show_metadata)
            .formula_guard(!flags.no_formula_guard);
        let earlier_columns = self.file.as_ref().and_then(ResultFile::columns);
        let has_header = earlier_columns.is_some();
        let writer = match (self.format, earlier_columns) {
            (Format::Table, _) => None,
            (Format::Jsonl, _) => Some(Writer::json_lines(options)),
            (Format::Csv, None) => Some(Writer::csv(preview, options)),
            (Format::Csv, Some(columns)) => Some(Writer::csv_under(columns, preview, options).map_err(|error| {
                let remedy = "give the same flags and schema as before, or start again with --overwrite";
                cannot(format_args!("resume {}", self.name), format_args!("{}; {remedy}", error.message()))
            })?),
        };

        let escapes = writer.is_some();
        let target = match (&mut self.file, self.device.take()) {
            (Some(file), _) => Target::File(file.begin()?),
            (None, Some(device)) if device.is_terminal() => Target::NamedTerminal { device, escapes },
            (None, Some(device)) => Target::Device(device),
            (None, None) => Target::stdout(escapes),
        };
        let has_colour = target.has_colour();
        let mut sink = Sink::new(target);
        let Some(writer) = writer else {
            let table = Table::new(preview.longest_address(), preview.methods(), flags.show_metadata, has_colour);
            return Ok((Formatter::Table(table), sink));
        };
        if !has_header {
            sink.buffer = writer.header().to_vec();
        }
        Ok((Formatter::Text(Box::new(writer), self.stamp.take().map(Box::new)), sink))
    }

    /// Puts a result file's rows in input order.
    pub(super) fn sort(&mut self, shard: Shard) {
        if self.format != Format::Table
            && let Some(Err(error)) = self.file.as_mut().map(|file| file.sort(shard.count()))
        {
            terminal::warn(format_args!("{} has every row, but not in input order: {error}", self.name));
        }
    }
}

/// The settings that decide which calls are made, and how their fields are named. Limits, headers and certificates may
/// change between runs.
///
/// Result files hold a hash of this list, so a new setting may only be added at its end, and only when it is given.
fn settings(args: &CallArgs, addresses: &[Address], data: &[Box<str>]) -> Vec<String> {
    let (batch, messages) = (&args.batch, &args.messages);
    let mut addresses: Vec<&str> = addresses.iter().map(Address::as_str).collect();
    if batch.spread {
        addresses.sort_unstable();
    }
    let switches =
        [batch.cross, batch.spread, batch.each_ip, messages.raw, messages.proto_names, args.input.calls.is_some()];
    let mut settings = vec![
        addresses.join(","),
        args.method().map_or_else(String::new, ToString::to_string),
        switches.iter().map(|&on| if on { '1' } else { '0' }).collect(),
        batch.shard.unwrap_or_default().to_string(),
        bytes_name(messages.bytes).to_owned(),
    ];
    settings.extend(data.iter().map(|json| json.to_string()));
    // The same file makes other calls as one stream than as `--requests`.
    if data.is_empty() && !args.input.data.is_empty() {
        settings.push("one stream".to_owned());
    }
    if args.request_format() == InputFormat::Text {
        settings.push("text format".to_owned());
    }
    settings
}
