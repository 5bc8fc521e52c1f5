//! The stamp that ties each row of a result file to the job and the input that it came from.
//!
//! It starts with a *digest*, `2-HASH-CLUES`: the format's version, a hash of the settings and of the input's bytes, and
//! [clues](super::settings) to each. A row that is written while a pipe is still open adds `-LENGTH`, for the bytes read
//! so far. After that stand its *readings*, which say how the bytes were read, as in `/header=2/decimal-mark=comma`.
//! Last, where a call's index does not tell its input row, stands that row, as in `/row=7`.
//!
//! A job with a key leaves the input's bytes out of the digest, and ends each stamp in the call's own `/key=…`.
//!
//! Version 1 had no clues and no keys. A file that was begun in it goes on in it.

use super::settings::{Settings, difference, hasher, input_clue};
use crate::input::Source;
use allcall::Status;
use allcall::rows::ResultRow;
use allcall_core::support::lock;
use std::fmt::Write as _;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex};
use xxhash_rust::xxh3::{Xxh3, xxh3_64_with_seed};

/// The name under which a stamp gives the line of a table's header. Every other reading has the name of its flag.
pub(crate) const HEADER_LINE: &str = "header";
/// The switches that change which rows there are or how they are written, so that a resumed run cannot add them.
const SWITCHES: [&str; 4] = ["all-rows", "no-quotes", "no-formula-guard", "sheet"];
/// The readings that only decide which cells there are. A job with a key compares the cells themselves.
const OF_CELLS: [&str; 5] = [HEADER_LINE, "encoding", "all-rows", "no-quotes", "sheet"];
const INPUT_ROW: &str = "/row=";
const KEY: &str = "/key=";

/// A stamp from a file, taken apart.
pub(super) struct Parts<'a> {
    pub(super) digest: &'a str,
    pub(super) readings: &'a str,
    pub(super) input_row: Option<u64>,
    pub(super) key: Option<&'a str>,
}

impl<'a> Parts<'a> {
    pub(super) fn of(stamp: &'a str) -> Self {
        let (digest, rest) = stamp.split_at(stamp.find('/').unwrap_or(stamp.len()));
        let (before_last, last) = rest.split_at(rest.rfind('/').unwrap_or(0));
        let (input_row, key) = (last.strip_prefix(INPUT_ROW), last.strip_prefix(KEY));
        let readings = if input_row.or(key).is_some() { before_last } else { rest };
        Self { digest, readings, input_row: input_row.and_then(|row| row.parse().ok()), key }
    }
}

#[derive(Clone)]
enum Version {
    /// The hasher has taken the settings before the input.
    One,
    Two {
        settings: u64,
        clues: String,
        has_input: bool,
    },
}

#[derive(Clone)]
struct Digest {
    version: Version,
    hasher: Xxh3,
    length: u64,
    is_whole: bool,
}

impl Digest {
    fn text(&self) -> String {
        let hash = self.hasher.digest();
        let whole = match &self.version {
            Version::One => format!("1-{hash:016x}"),
            Version::Two { settings, clues, has_input } => {
                let input = if *has_input { input_clue(hash) } else { String::new() };
                format!("2-{:016x}-{clues}{input}", xxh3_64_with_seed(&hash.to_le_bytes(), *settings))
            }
        };
        if self.is_whole { whole } else { format!("{whole}-{}", self.length) }
    }
}

impl Write for Digest {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.hasher.update(bytes);
        self.length += bytes.len() as u64;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// What makes two runs the same job.
pub(crate) struct Stamp {
    before_input: Digest,
    /// The digest so far, while the input is a pipe that has not ended.
    reading: Option<Arc<Mutex<Digest>>>,
    digest: String,
    readings: String,
    names_input_rows: bool,
    /// The stamp of the latest row.
    latest: String,
}

impl Stamp {
    /// `earlier` is a stamp of the file that is resumed, whose version it takes. An `input` that is a file is read
    /// through at once.
    pub(crate) fn new(settings: &Settings, input: Option<&Source>, earlier: Option<&str>) -> Result<Self, Status> {
        let (version, hasher) = match &settings.version_1 {
            Ok(list) if earlier.is_some_and(is_version_1) => (Version::One, hasher(list)),
            _ => {
                let (clues, has_input) = (settings.clues(), input.is_some());
                (Version::Two { settings: settings.hash(), clues, has_input }, Xxh3::new())
            }
        };
        let before_input = Digest { version, hasher, length: 0, is_whole: false };
        let mut digest = Digest { is_whole: input.is_none_or(Source::is_file), ..before_input.clone() };
        if let Some(input) = input {
            input.copy_start(u64::MAX, &mut digest)?;
        }
        Ok(Self {
            before_input,
            digest: digest.text(),
            reading: (!digest.is_whole).then(|| Arc::new(Mutex::new(digest))),
            readings: String::new(),
            names_input_rows: false,
            latest: String::new(),
        })
    }

    /// Whether each row's stamp names its input row.
    pub(crate) fn with_input_rows(self, names_input_rows: bool) -> Self {
        Self { names_input_rows, ..self }
    }

    /// Adds how the input is read, once that is known.
    pub(crate) fn set_readings(&mut self, readings: impl Iterator<Item = (&'static str, String)>, has_key: bool) {
        for (name, value) in readings.filter(|(name, _)| !(has_key && OF_CELLS.contains(name))) {
            self.readings.extend(["/", name, "=", &value]);
        }
    }

    /// Lets the stamp follow a pipe as it is read.
    pub(crate) fn watch(&self, input: Box<dyn Read + Send>) -> Box<dyn Read + Send> {
        match &self.reading {
            Some(digest) => Box::new(Watched { input, digest: digest.clone() }),
            None => input,
        }
    }

    /// The stamp for a row that is written now.
    pub(crate) fn of_row(&mut self, row: &ResultRow) -> &str {
        if let Some(digest) = self.reading.take() {
            let now = lock(&digest);
            self.digest = now.text();
            self.reading = (!now.is_whole).then(|| digest.clone());
        }
        self.latest.clear();
        self.latest.extend([&*self.digest, &self.readings]);
        let written = match row.key() {
            Some(key) => write!(self.latest, "{KEY}{key}"),
            None if self.names_input_rows => write!(self.latest, "{INPUT_ROW}{}", row.input_row()),
            None => Ok(()),
        };
        written.expect("a string takes any text");
        &self.latest
    }

    pub(super) fn names_input_rows(&self) -> bool {
        self.names_input_rows
    }

    /// Checks the readings of rows that stay. A flag may be added, since that is how ambiguous cells are mended.
    pub(super) fn check_readings(&self, earlier: &str) -> Result<(), String> {
        let has = |readings: &str, name| readings.split('/').any(|reading| reading.split('=').next() == Some(name));
        if let Some(switch) = SWITCHES.into_iter().find(|switch| has(earlier, switch) != has(&self.readings, switch)) {
            let before = if has(earlier, switch) { "with" } else { "without" };
            return Err(format!("its rows were made {before} --{switch}, which must stay the same"));
        }
        let changed = earlier.split('/').find(|reading| !self.readings.split('/').any(|now| now == *reading));
        match changed.and_then(|reading| reading.split_once('=')) {
            None => Ok(()),
            Some((HEADER_LINE, line)) => Err(format!(
                "its rows count from a header on line {line}, which is not the one found now; \
                 finding the same header takes the same schema, so see that a server is up"
            )),
            Some((flag, value)) => Err(format!("its rows were read with --{flag} {value}, which must stay the same")),
        }
    }

    /// Checks the digest of a stamp from a file, or says how it differs.
    pub(crate) fn check(&self, stamp: &str, input: Option<&Source>) -> Result<(), String> {
        let digest = Parts::of(stamp).digest;
        if !is_version_1(digest) && !digest.starts_with("2-") {
            return Err("it was written by another version of allcall".into());
        }
        let expected = match (partial_length(digest), input) {
            (Some(length), Some(input)) => {
                let mut start = self.before_input.clone();
                input.copy_start(length, &mut start).map_err(|error| error.message().to_owned())?;
                start.text()
            }
            _ => self.digest.clone(),
        };
        match (clues(digest), clues(&expected)) {
            _ if digest == expected => Ok(()),
            (Some(earlier), Some(now)) => Err(difference(earlier, now)),
            _ => Err("it holds the results of different input or settings, and a file of version 1 does not say which"
                .into()),
        }
    }
}

impl Settings {
    /// Fails if a file with this stamp is of a version that lacks one of the settings.
    pub(crate) fn check_version(&self, stamp: &str) -> Result<(), String> {
        match &self.version_1 {
            Err(flag) if is_version_1(stamp) => {
                Err(format!("it holds the results of another job: {flag} is given now, and was not then"))
            }
            _ => Ok(()),
        }
    }
}

fn is_version_1(stamp: &str) -> bool {
    stamp.starts_with("1-")
}

fn clues(digest: &str) -> Option<&str> {
    digest.strip_prefix("2-")?.split('-').nth(1)
}

/// The bytes of input that a digest covers, if that is not all of them.
pub(super) fn partial_length(digest: &str) -> Option<u64> {
    digest.split('-').nth(if is_version_1(digest) { 2 } else { 3 })?.parse().ok()
}

struct Watched {
    input: Box<dyn Read + Send>,
    digest: Arc<Mutex<Digest>>,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        let mut digest = lock(&self.digest);
        digest.is_whole = length == 0 && !buffer.is_empty();
        digest.write(&buffer[..length])
    }
}
