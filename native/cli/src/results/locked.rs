//! Locking a file, and replacing one atomically.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// A regular file that this process alone has locked.
pub(super) struct LockedFile {
    /// Without symbolic links, so that a replacement lands on the file itself.
    pub(super) path: PathBuf,
    pub(super) file: File,
    /// Whether it is removed when it is dropped, if it is still empty. A run that is refused then leaves nothing behind.
    pub(super) is_unused: bool,
}

impl LockedFile {
    /// Opens or creates the file, and changes nothing in it.
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        let is_unused = !path.exists();
        loop {
            let file = File::options().read(true).write(true).create(true).truncate(false).open(path)?;
            lock(&file)?;
            // The run that held the lock may have replaced or removed the file between the opening and the locking.
            let locked = same_file::Handle::from_file(file.try_clone()?)?;
            match same_file::Handle::from_path(path) {
                Ok(named) if named == locked => return Ok(Self { path: path.canonicalize()?, file, is_unused }),
                Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
                _ => {}
            }
        }
    }

    pub(super) fn length(&self) -> io::Result<u64> {
        Ok(self.file.metadata()?.len())
    }

    /// A file without a name on the same disk. The system's temporary folder may be in memory.
    pub(super) fn scratch(&self) -> io::Result<File> {
        tempfile::tempfile_in(folder(&self.path))
    }
}

impl Drop for LockedFile {
    fn drop(&mut self) {
        if self.is_unused && self.length().is_ok_and(|length| length == 0) {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Puts what `write` writes at `path`, whole or not at all, with the permissions of `model`. Returns the new file,
/// which is locked before it is seen.
pub(super) fn replace(
    path: &Path,
    model: &File,
    write: impl FnOnce(&mut BufWriter<&File>) -> io::Result<()>,
) -> io::Result<File> {
    remove_spare(path)?;
    let spare = spare_path(path);
    let file = File::create_new(&spare)?;
    let fill = || {
        lock(&file)?;
        file.set_permissions(model.metadata()?.permissions())?;
        let mut out = BufWriter::with_capacity(64 << 10, &file);
        write(&mut out)?;
        out.flush()?;
        file.sync_data()?;
        fs::rename(&spare, path)
    };
    fill().inspect_err(|_| drop(fs::remove_file(&spare)))?;
    Ok(file)
}

/// Clears away what a crash during [`replace`] left.
pub(super) fn remove_spare(path: &Path) -> io::Result<()> {
    remove_if_present(&spare_path(path))
}

pub(super) fn remove_if_present(path: &Path) -> io::Result<()> {
    if path.symlink_metadata().is_ok() { fs::remove_file(path) } else { Ok(()) }
}

/// Forces the name of the file at `path` to disk.
pub(super) fn sync_name(path: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder(path))?.sync_all() } else { Ok(()) }
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// The name is fixed, so that the next run finds it.
fn spare_path(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.allcall-new", path.file_name().unwrap_or_default().display()))
}

fn lock(file: &File) -> io::Result<()> {
    match file.try_lock() {
        Err(TryLockError::WouldBlock) => Err(io::Error::other("another run is writing to it")),
        Err(TryLockError::Error(error)) if error.kind() != io::ErrorKind::Unsupported => Err(error),
        _ => Ok(()),
    }
}
