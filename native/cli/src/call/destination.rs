//! Where the rows of a run go, and in what form.

use super::args::{CallArgs, bytes_name};
use super::requests::Requests;
use crate::exit::cannot;
use crate::input::Source;
use crate::output::{
    ByteFiles, FilePattern, Format, Formatter, Grouped, Sink, Table, TableOptions, Target, write_options,
};
use crate::results::{Existing, HEADER_LINE, PlacementCheck, ResultFile, Stamp};
use crate::terminal;
use allcall::rows::{IndexSet, InputFormat, Only, Run, Shard, Writer};
use allcall::{Address, Status};
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::time::{Duration, SystemTime};

/// An output that has been checked and locked, but not changed.
pub(super) struct Destination {
    /// The path, or `stdout`.
    pub(super) name: String,
    pub(super) format: Format,
    /// Whether the rows are those that `--resume` reads.
    can_resume: bool,
    file: Option<ResultFile>,
    /// For bytes, in place of `file`.
    pattern: Option<FilePattern>,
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
        let names_format =
            ["json", "jsonl", "ndjson", "csv", "table", "responses", "bytes", "wide", "yaml"].contains(&name.as_str());
        if names_format && path.is_some_and(|path| !path.exists()) {
            let advice = format!("for the form of the rows, give --format; for a file of that name, write ./{name}");
            return Err(Status::invalid_argument(format!(
                "--output takes a file, and `{name}` looks like a format; {advice}"
            )));
        }
        check_format(args, format)?;
        let obstacle = obstacle_to_resuming(args, format);
        let (can_resume, file, pattern, stamp, device) = (obstacle.is_none(), None, None, None, None);
        let plain = Self { name: name.clone(), format, can_resume, file, pattern, stamp, device };
        // A dry run only reads the file, to leave out the calls that are done.
        if args.rollout.dry_run && !flags.resume {
            return Ok(plain);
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
            return Ok(Self { device, ..plain });
        };

        if let Some(obstacle) = obstacle.filter(|_| flags.resume) {
            return Err(Status::invalid_argument(obstacle));
        }
        if input.is_some_and(|source| source.is_at(path)) {
            return Err(Status::invalid_argument(format!("{name} is the input, so it cannot be the output")));
        }
        if format == Format::Bytes {
            return Ok(Self { pattern: Some(FilePattern::new(path, flags.overwrite)?), ..plain });
        }
        if FilePattern::is_pattern(&name) {
            terminal::warn(format_args!(
                "{name} is one file of that very name; only --format bytes gives each call its own"
            ));
        }
        let existing = match (flags.resume, flags.overwrite) {
            (true, _) => Existing::Resume,
            (false, true) => Existing::Overwrite,
            (false, false) => Existing::Refuse { can_resume },
        };
        Ok(Self { file: Some(ResultFile::open(path, format, existing)?), ..plain })
    }

    /// Whether it is a file that can be resumed.
    pub(super) fn is_result_file(&self) -> bool {
        self.file.is_some() && self.can_resume
    }

    /// Whether the bytes of all calls go into one output, where those of two streams must not mix.
    pub(super) fn joins_bytes(&self) -> bool {
        self.format == Format::Bytes && !self.pattern.as_ref().is_some_and(FilePattern::is_for_each_call)
    }

    /// What has become of the rows of failures, if nobody sees them go by.
    pub(super) fn unseen_failures(&self, args: &CallArgs) -> Option<String> {
        match self.format {
            Format::Responses | Format::Bytes => None,
            _ if args.output.only == Some(Only::Ok) => Some("--only ok leaves their rows out".to_owned()),
            _ => self.file.as_ref().map(|_| format!("{} has their rows", self.name)),
        }
    }

    /// Works out the stamp of a result file's rows. With `--resume`, returns the calls that have an OK row.
    pub(super) fn read_earlier_rows(
        &mut self,
        args: &CallArgs,
        addresses: &[Address],
        requests: &Requests,
    ) -> Result<IndexSet, Status> {
        let Some(file) = self.file.as_mut().filter(|_| self.can_resume) else {
            return Ok(IndexSet::default());
        };
        let names_may_move = args.input.has_calls() && args.batch.each_ip && !args.batch.spread;
        let mut stamp = Stamp::new(&settings(args, addresses, requests.data()), requests.source(), names_may_move)?;
        let mut done = IndexSet::default();
        if args.output.resume {
            done = file.read(&stamp, requests.source()).or_else(|refusal| {
                // A `-d @-` with one message is stamped as a `-d` where it was read whole before the first call.
                let Some(single) = requests.as_single(args.request_format()) else { return Err(refusal) };
                stamp = Stamp::new(&settings(args, addresses, &[single]), None, false)?;
                file.read(&stamp, None)
            })?;
            if args.messages.raw && !args.replies.selects() {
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

    /// Makes the last checks, clears what does not stay, and starts writing. `now` is the time on the batch's clock.
    pub(super) fn begin(
        &mut self,
        args: &CallArgs,
        run: &Run,
        servers: &[Address],
        now: Duration,
    ) -> Result<(Formatter, Sink), Status> {
        let (flags, preview) = (&args.output, run.preview());
        if let Some(pattern) = self.pattern.take() {
            let is_part = args.rollout.excludes() || args.batch.shard.is_some();
            pattern.check(servers, preview.calls(), is_part)?;
            return Ok((Formatter::ByteFiles(ByteFiles::new(pattern)), Sink::new(Target::stdout(true))));
        }
        if self.format == Format::Bytes && args.batch.quorum.is_some() && preview.has_streams() {
            return Err(Status::invalid_argument(
                "with --quorum, the bytes of a stream that fails would stay among the others; give --output FILE",
            ));
        }
        if let (Some(stamp), Some(file)) = (&mut self.stamp, &self.file) {
            let header = preview.header_line().map(|line| (HEADER_LINE, line.to_string()));
            let unguarded =
                (flags.no_formula_guard && self.format == Format::Csv).then(|| ("no-formula-guard", "on".to_owned()));
            stamp.set_readings(header.into_iter().chain(args.read.readings()).chain(unguarded));
            file.check_readings(stamp)?;
        }
        let clock_start = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(now);
        let options = (write_options().notes(run.notes()).stamped(self.stamp.is_some()))
            .metadata(flags.show_metadata)
            .timestamps(flags.timestamps.then_some(clock_start))
            .formula_guard(!flags.no_formula_guard);
        let earlier_columns = self.file.as_ref().and_then(ResultFile::columns);
        let resumed = earlier_columns.map(|columns| Writer::csv_under(columns, preview, options.clone())).transpose();
        let resumed = resumed.map_err(|error| {
            let remedy = "give the same flags and schema as before, or start again with --overwrite";
            cannot(format_args!("resume {}", self.name), format_args!("{}; {remedy}", error.message()))
        })?;

        let escapes = self.format != Format::Table;
        let target = match (&mut self.file, self.device.take()) {
            (Some(file), _) => Target::File(file.begin()?),
            (None, Some(device)) if device.is_terminal() => Target::NamedTerminal { device, escapes },
            (None, Some(device)) => Target::Device(device),
            (None, None) => Target::stdout(escapes),
        };
        let (has_colour, is_terminal) = (target.has_colour(), target.is_terminal());
        let mut sink = Sink::new(target);
        let stamp = self.stamp.take().map(Box::new);
        let formatter = match (self.format, resumed) {
            (format, _) if args.replies.group_by.is_some() => {
                Formatter::Grouped(Box::new(Grouped::new(format, options, has_colour)))
            }
            (Format::Jsonl, _) => Formatter::Text(Box::new(Writer::json_lines(options)), stamp),
            (Format::Csv, Some(writer)) => Formatter::Text(Box::new(writer), stamp),
            (Format::Csv, None) => {
                let writer = Writer::csv(preview, options);
                sink.buffer = writer.header().to_vec();
                Formatter::Text(Box::new(writer), stamp)
            }
            (Format::Responses, _) => Formatter::Responses(Box::new(Writer::responses())),
            (Format::Bytes, _) => Formatter::Bytes,
            (Format::Table, _) => {
                let options = TableOptions {
                    has_metadata: flags.show_metadata,
                    has_colour,
                    expects: !args.replies.expect.is_empty(),
                    has_members: preview.is_reshaped(),
                    indents: is_terminal
                        && flags.format.is_none()
                        && preview.calls() == Some(1)
                        && !preview.has_streams(),
                    times: options,
                };
                Formatter::Table(Box::new(Table::new(preview.longest_address(), preview.methods(), options)))
            }
        };
        Ok((formatter, sink))
    }

    /// Puts a result file's rows in input order.
    pub(super) fn sort(&mut self, shard: Shard) {
        if self.can_resume
            && let Some(Err(error)) = self.file.as_mut().map(|file| file.sort(shard.count()))
        {
            terminal::warn(format_args!("{} has every row, but not in input order: {error}", self.name));
        }
    }
}

/// Refuses flags that the format has no place for.
fn check_format(args: &CallArgs, format: Format) -> Result<(), Status> {
    let flags = &args.output;
    let name = match format {
        Format::Responses => "responses",
        Format::Bytes => "bytes",
        _ => return Ok(()),
    };
    if format == Format::Bytes && !args.replies.selects() && !args.messages.raw {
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
        Some((_, flag)) => Err(Status::invalid_argument(format!("--format {name} has no place for what {flag} gives"))),
        None => Ok(()),
    }
}

/// Why such an output does not tell which calls are done, if it does not.
fn obstacle_to_resuming(args: &CallArgs, format: Format) -> Option<&'static str> {
    match format {
        _ if args.replies.group_by.is_some() => Some("the rows of --group-by cannot be resumed"),
        _ if args.output.only == Some(Only::Failed) => {
            Some("--resume needs the OK rows, which --only failed leaves out")
        }
        Format::Table => Some("a table cannot be resumed; use --format jsonl or csv"),
        Format::Responses | Format::Bytes => Some("only whole rows can be resumed; use --format jsonl or csv"),
        Format::Jsonl | Format::Csv => None,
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
        [batch.cross, batch.spread, batch.each_ip, messages.raw, messages.proto_names, args.input.has_calls()];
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
    settings.extend(args.replies.settings());
    settings.extend(args.table.settings().into_iter().map(|(flag, value)| format!("{flag} {value}")));
    settings
}
