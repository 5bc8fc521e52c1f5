//! Where the rows of a run go, and in what form.

use super::args::CallArgs;
use super::form::Form;
use crate::device::is_device;
use crate::exit::cannot;
use crate::input::Source;
use crate::output::{
    ByteFiles, FilePattern, Format, Formatter, Grouped, Sink, Table, TableOptions, Target, write_options,
};
use crate::results::{Existing, HEADER_LINE, Packing, PlacementCheck, ResultFile, Stamp};
use crate::terminal;
use allcall::rows::{Only, Preview, Run, Writer};
use allcall::{Address, Status};
use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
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
    pub(super) stamp: Option<Stamp>,
    device: Option<File>,
    packing: Option<Packing>,
    /// The rows that are to be packed for stdout or a device.
    spool: Option<File>,
}

impl Destination {
    pub(super) fn open(args: &CallArgs, input: Option<&Source>) -> Result<Self, Status> {
        let flags = &args.output;
        let path = flags.output.as_deref().filter(|&path| path != Path::new("-"));
        let name = path.map_or_else(|| "stdout".into(), |path| path.display().to_string());
        // Other tools choose their format with -o.
        let names_format =
            ["json", "jsonl", "ndjson", "csv", "tsv", "parquet", "table", "responses", "bytes", "wide", "yaml"]
                .contains(&name.as_str());
        if names_format && path.is_some_and(|path| !path.exists()) {
            let advice = format!("for the form of the rows, give --format; for a file of that name, write ./{name}");
            return Err(Status::invalid_argument(format!(
                "--output takes a file, and `{name}` looks like a format; {advice}"
            )));
        }
        let form @ Form { format, packing } = Form::of(args, path)?;
        let obstacle = form.obstacle_to_resuming(args);
        let (can_resume, file, pattern, stamp, device, spool) = (obstacle.is_none(), None, None, None, None, None);
        let plain = Self { name: name.clone(), format, can_resume, file, pattern, stamp, device, packing, spool };
        // A dry run only reads the file, to leave out the calls that are done.
        if args.rollout.dry_run && !flags.resume {
            return Ok(plain);
        }
        let Some(path) = path.filter(|path| !is_device(path)) else {
            if flags.resume {
                return Err(Status::invalid_argument("--resume needs --output FILE, with a regular file"));
            }
            let device = path.map(|path| File::options().append(true).open(path)).transpose();
            let failed = |error| cannot(format_args!("write {name}"), error);
            let spool = packing.map(|_| tempfile::tempfile()).transpose();
            return Ok(Self { device: device.map_err(failed)?, spool: spool.map_err(failed)?, ..plain });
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
        Ok(Self { file: Some(ResultFile::open(path, form.syntax(), packing, existing)?), ..plain })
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

    /// The file, if it can be resumed.
    pub(super) fn result_file(&mut self) -> Option<&mut ResultFile> {
        self.file.as_mut().filter(|_| self.can_resume)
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
                (flags.no_formula_guard && self.format.has_cells()).then(|| ("no-formula-guard", "on".to_owned()));
            let readings = header.into_iter().chain(args.read.readings()).chain(unguarded);
            stamp.set_readings(readings, args.input.key_column.is_some());
            file.check_readings(stamp)?;
        }
        let clock_start = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(now);
        let options = (write_options().notes(run.notes()).stamped(self.stamp.is_some()))
            .metadata(flags.show_metadata)
            .timestamps(flags.timestamps.then_some(clock_start))
            .tabs(self.format == Format::Tsv)
            .formula_guard(!flags.no_formula_guard);
        let earlier_columns = self.file.as_ref().and_then(ResultFile::columns);
        let resumed = earlier_columns.map(|columns| Writer::csv_under(columns, preview, options.clone())).transpose();
        let resumed = resumed.map_err(|error| {
            let remedy = "give the same flags and schema as before, or start again with --overwrite";
            cannot(format_args!("resume {}", self.name), format_args!("{}; {remedy}", error.message()))
        })?;

        let escapes = self.format != Format::Table;
        let unwritable = |error| cannot(format_args!("write {}", self.name), error);
        let target = match (&mut self.file, &self.spool) {
            (Some(file), _) => Target::File(file.begin()?),
            (None, Some(spool)) => Target::Device(spool.try_clone().map_err(unwritable)?),
            (None, None) => match self.device.take() {
                Some(device) if device.is_terminal() => Target::NamedTerminal { device, escapes },
                Some(device) => Target::Device(device),
                None => Target::stdout(escapes),
            },
        };
        let (has_colour, is_terminal) = (target.has_colour(), target.is_terminal());
        let mut sink = Sink::new(target);
        let stamp = self.stamp.take().map(Box::new);
        let formatter = match (self.format, resumed) {
            (format, _) if args.replies.group_by.is_some() => {
                Formatter::Grouped(Box::new(Grouped::new(format, options, has_colour)))
            }
            (Format::Jsonl | Format::Parquet, _) => Formatter::Text(Box::new(Writer::json_lines(options)), stamp),
            (Format::Csv | Format::Tsv, Some(writer)) => Formatter::Text(Box::new(writer), stamp),
            (Format::Csv | Format::Tsv, None) => {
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

    /// Once every row is written: puts those of a result file in input order, and packs them. Returns false if nobody
    /// is left to read them.
    pub(super) fn finish(&mut self, args: &CallArgs, preview: &Preview) -> io::Result<bool> {
        if let Some(file) = &mut self.file {
            // The messages of streams stay in the order of their arrival, unless rows of other inputs are among them.
            let has_order = !preview.has_streams() || args.input.key_column.is_some();
            if self.can_resume
                && has_order
                && !args.output.unordered
                && let Err(error) = file.sort()
            {
                terminal::warn(format_args!("{} has every row, but not in input order: {error}", self.name));
            }
            file.finish(preview)?;
        }
        let Some((spool, packing)) = self.spool.as_ref().zip(self.packing) else { return Ok(true) };
        let mut out: Box<dyn Write> = match self.device.take() {
            Some(device) => Box::new(device),
            None => Box::new(io::stdout()),
        };
        match packing.pour(spool, preview, &mut out) {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            written => written.map(|()| true),
        }
    }
}
