//! The stamp that ties each row of a result file to the input that it came from.
//!
//! It is `1-DIGEST`: the format's version, and a hash of the settings and of the input's bytes. A
//! row that is written while a pipe is still open has `1-DIGEST-LENGTH`, for the bytes read so far.
//! After that stand its *readings*, which say how the bytes were read, as in `/header=2/decimal-mark=comma`.
//! Last, where a call's index does not tell its input row, stands that row, as in `/row=7`.

use crate::input::Source;
use allcall::Status;
use allcall::rows::ResultRow;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use xxhash_rust::xxh3::Xxh3;

const VERSION: &str = "1";
/// The name under which a stamp gives the line of a table's header. Every other reading has the name of its flag.
pub(crate) const HEADER_LINE: &str = "header";
/// The switches that change which rows there are or how they are written, so that a resumed run cannot add them.
const SWITCHES: [&str; 4] = ["all-rows", "no-quotes", "no-formula-guard", "sheet"];
const INPUT_ROW: &str = "/row=";

#[derive(Clone)]
struct Digest {
    hasher: Xxh3,
    length: u64,
    is_whole: bool,
}

impl Digest {
    fn stamp(&self) -> String {
        let whole = format!("{VERSION}-{:016x}", self.hasher.digest());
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
    settings: Digest,
    /// The digest so far, while the input is a pipe that has not ended.
    reading: Option<Arc<Mutex<Digest>>>,
    stamp: String,
    /// The end of `stamp`, from its first slash.
    readings: String,
    /// If each row's stamp names its input row: the stamp of the latest.
    with_input_row: Option<String>,
}

impl Stamp {
    /// `settings` are those that decide which calls are made. A file is read through at once.
    pub(crate) fn new(settings: &[String], input: Option<&Source>, names_input_rows: bool) -> Result<Self, Status> {
        let mut hasher = Xxh3::new();
        for setting in settings {
            hasher.update(&(setting.len() as u64).to_le_bytes());
            hasher.update(setting.as_bytes());
        }
        let settings = Digest { hasher, length: 0, is_whole: false };
        let mut digest = Digest { is_whole: input.is_none_or(Source::is_file), ..settings.clone() };
        if let Some(input) = input {
            input.copy_start(u64::MAX, &mut digest)?;
        }
        let stamp = digest.stamp();
        let reading = (!digest.is_whole).then(|| Arc::new(Mutex::new(digest)));
        Ok(Self {
            settings,
            reading,
            stamp,
            readings: String::new(),
            with_input_row: names_input_rows.then(String::new),
        })
    }

    /// Adds how the input is read, once that is known.
    pub(crate) fn set_readings(&mut self, readings: impl Iterator<Item = (&'static str, String)>) {
        for (name, value) in readings {
            self.readings.extend(["/", name, "=", &value]);
        }
        self.stamp.push_str(&self.readings);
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
            self.stamp = now.stamp() + &self.readings;
            self.reading = (!now.is_whole).then(|| digest.clone());
        }
        match &mut self.with_input_row {
            Some(own) => {
                *own = format!("{}{INPUT_ROW}{}", self.stamp, row.input_row());
                own
            }
            None => &self.stamp,
        }
    }

    pub(super) fn names_input_rows(&self) -> bool {
        self.with_input_row.is_some()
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

    /// Checks a stamp from a file, without its readings, or says how it differs.
    pub(super) fn check(&self, stamp: &str, input: Option<&Source>) -> Result<(), String> {
        if stamp.split('-').next() != Some(VERSION) {
            return Err("it was written by another version of allcall".into());
        }
        let expected = match (partial_length(stamp), input) {
            (Some(length), Some(input)) => {
                let mut digest = self.settings.clone();
                input.copy_start(length, &mut digest).map_err(|error| error.message().to_owned())?;
                digest.stamp()
            }
            _ => split_readings(&self.stamp).0.to_owned(),
        };
        if stamp == expected {
            return Ok(());
        }
        Err("it holds the results of different input; the addresses, method, requests and --shard must be the same, \
             and so must any --expect, --select, --each, --paginate, --next and --max-messages"
            .into())
    }
}

/// A stamp without its input row, and that.
pub(super) fn split_input_row(stamp: &str) -> (&str, Option<u64>) {
    stamp.rsplit_once(INPUT_ROW).map_or((stamp, None), |(rest, row)| (rest, row.parse().ok()))
}

/// A stamp without its readings, and those.
pub(super) fn split_readings(stamp: &str) -> (&str, &str) {
    stamp.split_once('/').unwrap_or((stamp, ""))
}

/// The bytes of input that a stamp covers, if that is not all of them.
pub(super) fn partial_length(stamp: &str) -> Option<u64> {
    stamp.splitn(3, '-').nth(2)?.parse().ok()
}

fn lock(digest: &Mutex<Digest>) -> MutexGuard<'_, Digest> {
    digest.lock().unwrap_or_else(PoisonError::into_inner)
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
