//! Which file a path leads to, so that no output is written over an input or over another output.

use same_file::Handle;
use std::path::{Path, PathBuf};

/// A path without links, also of a file that does not exist yet.
pub(crate) fn real_path(path: &Path) -> PathBuf {
    let in_real_folder = || {
        let whole = std::path::absolute(path).ok()?;
        Some(whole.parent()?.canonicalize().ok()?.join(whole.file_name()?))
    };
    path.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| path.to_owned())
}

/// The identity of the regular file at `path`. Nothing else is opened, since opening a named pipe waits for its other end.
pub(super) fn regular_file(path: &Path) -> Option<Handle> {
    if path.is_file() { Handle::from_path(path).ok() } else { None }
}

/// Whether `path` is the regular file that `input` reads. An input of `-` is stdin.
pub(crate) fn is_read_as(path: &Path, input: &Path) -> bool {
    let Some(file) = regular_file(path) else { return false };
    let read = if input == Path::new("-") { Handle::stdin().ok() } else { regular_file(input) };
    read == Some(file)
}

/// Whether `path` is where `output` writes, even if it does not exist yet. No output, or `-`, is stdout.
pub(crate) fn is_written_as(path: &Path, output: Option<&Path>) -> bool {
    let (has_same_name, written) = match output.filter(|output| *output != Path::new("-")) {
        Some(output) => (real_path(output) == real_path(path), regular_file(output)),
        None => (path == Path::new("/dev/stdout"), Handle::stdout().ok()),
    };
    has_same_name || (written.is_some() && written == regular_file(path))
}
