//! The files that a folder or a pattern stands for.

use super::formats::Decoding;
use crate::exit::cannot;
use crate::terminal::{self, counted};
use allcall::Status;
use allcall::rows::SharedFile;
use same_file::Handle;
use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What Hive and Spark call a partition whose value is null.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// One file of an input.
#[derive(Clone)]
pub(super) struct Part {
    /// Its path as it was given or found.
    pub(super) name: String,
    place: Place,
    /// The columns that the folders above it give, as `year=2030` does.
    pub(super) partition: Vec<(String, Option<String>)>,
}

#[derive(Clone)]
enum Place {
    Open(SharedFile, Option<Arc<Handle>>),
    /// One of many, which are not all open at once.
    Path(PathBuf),
}

impl Part {
    pub(super) fn of_file(name: String, file: File) -> Self {
        let handle = file.try_clone().and_then(Handle::from_file).ok().map(Arc::new);
        Self { name, place: Place::Open(SharedFile::new(file), handle), partition: Vec::new() }
    }

    pub(super) fn at(path: PathBuf) -> Self {
        Self { name: path.display().to_string(), place: Place::Path(path), partition: Vec::new() }
    }

    /// A reader at its start.
    pub(super) fn open(&self) -> Result<SharedFile, Status> {
        match &self.place {
            Place::Open(file, _) => Ok(file.at(0)),
            Place::Path(path) => File::open(path).map(SharedFile::new).map_err(|error| unreadable(&self.name, error)),
        }
    }

    pub(super) fn is(&self, other: &Handle) -> bool {
        match &self.place {
            Place::Open(_, own) => own.as_deref() == Some(other),
            Place::Path(path) => Handle::from_path(path).is_ok_and(|own| own == *other),
        }
    }
}

pub(super) fn unreadable(name: &str, error: impl std::fmt::Display) -> Status {
    cannot(format_args!("read {name}"), error)
}

/// Whether `next`, a word after the input `first`, is one more file of a pattern that the shell has expanded, and not
/// the addresses or the method.
pub(crate) fn is_more_input(first: &OsStr, next: &OsStr) -> bool {
    let (first, next) = (Path::new(first), Path::new(next));
    let has_folder = next.parent().is_some_and(|folder| folder != Path::new(""));
    let is_alike = Decoding::knows(&next.to_string_lossy())
        || (next.extension().is_some() && next.extension() == first.extension())
        || (has_folder && next.components().next() == first.components().next())
        || start_in_common(first, next) >= 4;
    is_alike && (next.is_file() || next.is_dir())
}

/// The length of the start that two names share, as `part-0` in `part-00` and `part-01`.
///
/// It is 0 unless `next` is a file, since a word that names a folder could also be a host.
fn start_in_common(first: &Path, next: &Path) -> usize {
    if !next.is_file() {
        return 0;
    }
    let [first, next] = [first, next].map(|path| path.as_os_str().as_encoded_bytes());
    first.iter().zip(next).take_while(|(one, other)| one == other).count()
}

/// The paths that a pattern matches, in order, if no file has that very name. Any other path stands for itself.
pub(super) fn matches(path: &Path) -> Result<Vec<PathBuf>, Status> {
    let Some(pattern) = path.to_str().filter(|text| text.contains(['*', '?', '[']) && !path.exists()) else {
        return Ok(vec![path.to_owned()]);
    };
    let found = glob::glob(pattern).map_err(|error| unreadable(pattern, error))?;
    let mut found = found.collect::<Result<Vec<_>, _>>().map_err(|error| unreadable(pattern, error))?;
    found.retain(|path| !is_hidden(path));
    if found.is_empty() { Err(unreadable(pattern, "no file matches it")) } else { Ok(found) }
}

/// Whether it is hidden, a marker such as `_SUCCESS`, or the lock file of an open workbook.
pub(super) fn is_hidden(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.') || name.starts_with("~$") || (name.starts_with('_') && !name.contains('='))
}

/// The files in a folder and those below it, in the order of their paths.
pub(super) fn in_folder(folder: &Path) -> Result<Vec<Part>, Status> {
    let (name, mut paths) = (folder.display().to_string(), Vec::new());
    add_files(folder, &mut paths, &mut HashSet::new()).map_err(|error| unreadable(&name, error))?;
    paths.sort();
    let (known, others): (Vec<_>, Vec<_>) =
        paths.into_iter().partition(|path| Decoding::knows(&path.to_string_lossy()));
    if let (Some(first), false) = (others.first(), known.is_empty()) {
        let (files, first) = (counted(others.len() as u64, "file"), first.display());
        terminal::warn(format_args!("{name}: passed over {files} without the extension of a format, such as {first}"));
    }
    let paths = if known.is_empty() { others } else { known };
    if paths.is_empty() {
        return Err(unreadable(&name, "the folder has no file of rows"));
    }
    Ok(paths.into_iter().map(|path| Part { partition: partition(folder, &path), ..Part::at(path) }).collect())
}

/// `seen` has the folders so far, since a link may lead back to one.
fn add_files(folder: &Path, files: &mut Vec<PathBuf>, seen: &mut HashSet<PathBuf>) -> io::Result<()> {
    if !seen.insert(folder.canonicalize()?) {
        return Ok(());
    }
    for entry in folder.read_dir()? {
        let path = entry?.path();
        match path.metadata() {
            _ if is_hidden(&path) => {}
            Ok(kind) if kind.is_dir() => add_files(&path, files, seen)?,
            Ok(kind) if !kind.is_file() => {}
            // A link that leads nowhere is reported when it is opened.
            _ => files.push(path),
        }
    }
    Ok(())
}

fn partition(folder: &Path, file: &Path) -> Vec<(String, Option<String>)> {
    let between = file.parent().and_then(|parent| parent.strip_prefix(folder).ok()).unwrap_or(Path::new(""));
    let decoded = |text: &str| percent_encoding::percent_decode_str(text).decode_utf8_lossy().into_owned();
    let column = |name: &OsStr| {
        let (column, value) = name.to_str()?.split_once('=')?;
        Some((decoded(column), (value != NULL_PARTITION).then(|| decoded(value))))
    };
    between.iter().filter_map(column).collect()
}
