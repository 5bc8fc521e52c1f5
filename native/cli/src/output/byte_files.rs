//! `--format bytes --output PATTERN`: files that appear only once they are whole.

use crate::exit::cannot;
use allcall::rows::ResultRow;
use allcall::{Address, Status};
use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread::JoinHandle;
use tempfile::TempPath;
use tokio::sync::mpsc;

const ADDRESS: &str = "{address}";
const INDEX: &str = "{index}";
/// The rows that wait for the disk.
const ROWS_AHEAD: usize = 4;

/// The name of the one file for all calls or, with `{address}` or `{index}` in it, of a file for each.
#[derive(Clone)]
pub(crate) struct FilePattern {
    text: String,
    overwrites: bool,
}

impl FilePattern {
    pub(crate) fn new(path: &Path, overwrites: bool) -> Result<Self, Status> {
        let text =
            path.to_str().ok_or_else(|| cannot(format_args!("write {}", path.display()), "its name is not UTF-8"))?;
        Ok(Self { text: text.to_owned(), overwrites })
    }

    /// Whether `name` stands for a file for each call.
    pub(crate) fn is_pattern(name: &str) -> bool {
        name.contains(ADDRESS) || name.contains(INDEX)
    }

    pub(crate) fn is_for_each_call(&self) -> bool {
        Self::is_pattern(&self.text)
    }

    /// Refuses what can be seen to fail before any call: a file that exists, or one that two calls would write.
    ///
    /// `is_part` says that the run leaves some calls out, whose files may be another run's.
    pub(crate) fn check(&self, servers: &[Address], calls: Option<u64>, is_part: bool) -> Result<(), Status> {
        let check = |path: &PathBuf| {
            let refusal = |error| Status::invalid_argument(format!("cannot write {error}"));
            self.spare_for(path).map(drop).map_err(refusal)
        };
        if self.text.contains(INDEX) {
            let first_calls = (0..calls.unwrap_or(1)).zip(if is_part { &[] } else { servers });
            return first_calls
                .map(|(index, server)| self.path(server.as_str(), index))
                .try_for_each(|path| check(&path));
        }
        let addresses = if self.is_for_each_call() { servers.iter().map(Address::as_str).collect() } else { vec![""] };
        let paths = HashSet::<PathBuf>::from_iter(addresses.into_iter().map(|address| self.path(address, 0)));
        if self.is_for_each_call() && !servers.is_empty() && calls.is_some_and(|calls| calls > paths.len() as u64) {
            return Err(Status::invalid_argument(format!(
                "several calls would write one file; add {INDEX} to {}",
                self.text
            )));
        }
        let mut paths = Vec::from_iter(paths);
        paths.sort();
        let is_for_each_server = calls.is_none_or(|calls| calls == paths.len() as u64);
        if is_for_each_server || !self.is_for_each_call() { paths.iter().try_for_each(check) } else { Ok(()) }
    }

    fn path(&self, address: &str, index: u64) -> PathBuf {
        // An address can come from a row, so it must not lead to another folder.
        let is_plain =
            |letter: char| letter.is_alphanumeric() || "-_.[]".contains(letter) || (letter == ':' && cfg!(unix));
        let name = address.replace(|letter| !is_plain(letter), "_").replace("..", "__");
        self.text.replace(INDEX, &index.to_string()).replace(ADDRESS, &name).into()
    }

    /// A hidden file beside `path`, which is removed unless it is put in its place.
    fn spare_for(&self, path: &Path) -> io::Result<TempPath> {
        let folder = path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let make = || {
            if !self.overwrites && path.metadata().is_ok_and(|file| file.len() > 0) {
                return Err(io::Error::other("it exists; add --overwrite to replace it"));
            }
            folder.metadata()?;
            Ok(tempfile::Builder::new().prefix(".allcall-").tempfile_in(folder)?.into_temp_path())
        };
        make().map_err(|error| at(path, &error))
    }
}

/// Writes the rows' bytes on a thread of its own.
pub(crate) struct ByteFiles {
    rows: mpsc::Sender<ResultRow>,
    writer: JoinHandle<io::Result<Files>>,
}

impl ByteFiles {
    pub(crate) fn new(pattern: FilePattern) -> Self {
        let (rows, mut receiver) = mpsc::channel(ROWS_AHEAD);
        let write = move || {
            let mut files = Files { pattern, open: HashMap::new(), taken: HashSet::new(), bytes_of_open_call: 0 };
            while let Some(row) = receiver.blocking_recv() {
                files.add(&row)?;
            }
            Ok(files)
        };
        Self { rows, writer: std::thread::spawn(write) }
    }

    /// Returns false if writing has failed.
    pub(super) async fn write(&self, row: ResultRow) -> bool {
        self.rows.send(row).await.is_ok()
    }

    /// The one file for all calls appears now, if the run `is_success`.
    pub(super) async fn finish(self, is_success: bool) -> io::Result<()> {
        let Self { rows, writer } = self;
        drop(rows);
        let finish = move || {
            let mut files = writer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
            if !is_success || files.pattern.is_for_each_call() {
                return Ok(());
            }
            files.append(0, "", &[])?;
            files.complete(0)
        };
        tokio::task::spawn_blocking(finish).await?
    }
}

struct Files {
    pattern: FilePattern,
    /// The files that are being written and their places, by their calls. They are not kept open, since they may be many.
    open: HashMap<u64, (TempPath, PathBuf)>,
    taken: HashSet<PathBuf>,
    /// The bytes that have been written since the last call ended.
    bytes_of_open_call: u64,
}

impl Files {
    fn add(&mut self, row: &ResultRow) -> io::Result<()> {
        let is_own = self.pattern.is_for_each_call();
        let call = if is_own { row.index() } else { 0 };
        if row.outcome().is_some_and(|outcome| !outcome.is_ok()) {
            if is_own {
                self.open.remove(&call);
                return Ok(());
            }
            return self.drop_open_call();
        }
        let bytes = row.bytes().unwrap_or_default();
        self.append(call, &row.address(), bytes)?;
        self.bytes_of_open_call =
            if row.outcome().is_some() { 0 } else { self.bytes_of_open_call + bytes.len() as u64 };
        if is_own && row.outcome().is_some() { self.complete(call) } else { Ok(()) }
    }

    /// Takes a failed stream's bytes out of the one file, since a run with a quorum can succeed without it.
    fn drop_open_call(&mut self) -> io::Result<()> {
        let (Some((spare, path)), bytes_of_open_call) =
            (self.open.get(&0), std::mem::take(&mut self.bytes_of_open_call))
        else {
            return Ok(());
        };
        let cut = |file: File| file.set_len(file.metadata()?.len().saturating_sub(bytes_of_open_call));
        File::options().write(true).open(spare).and_then(cut).map_err(|error| at(path, &error))
    }

    fn append(&mut self, call: u64, address: &str, bytes: &[u8]) -> io::Result<()> {
        if !self.open.contains_key(&call) {
            let path = self.pattern.path(address, call);
            if !self.pattern.text.contains(INDEX) && !self.taken.insert(path.clone()) {
                return Err(at(&path, &io::Error::other(format!("two calls would write it; add {INDEX} to its name"))));
            }
            self.open.insert(call, (self.pattern.spare_for(&path)?, path));
        }
        let (spare, path) = &self.open[&call];
        File::options()
            .append(true)
            .open(spare)
            .and_then(|mut file| file.write_all(bytes))
            .map_err(|error| at(path, &error))
    }

    fn complete(&mut self, call: u64) -> io::Result<()> {
        let Some((spare, path)) = self.open.remove(&call) else { return Ok(()) };
        let synced = File::options().append(true).open(&spare).and_then(|file| file.sync_data());
        synced.and_then(|()| Ok(spare.persist(&path)?)).map_err(|error| at(&path, &error))
    }
}

fn at(path: &Path, error: &io::Error) -> io::Error {
    io::Error::other(format!("{}: {error}", path.display()))
}
