//! Locking a file, and replacing one atomically.

use std::fs::{self, File, OpenOptions};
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
            let file = open_alone(File::options().read(true).write(true).create(true).truncate(false), path)?;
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
    let file = open_alone(File::options().read(true).write(true).create_new(true), &spare)?;
    let fill = || {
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

/// Opens a file that no other run can write until it is closed. Anyone can still read it.
#[cfg(not(windows))]
fn open_alone(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    let file = options.open(path)?;
    match file.try_lock() {
        Err(fs::TryLockError::WouldBlock) => Err(io::Error::other("another run is writing to it")),
        Err(fs::TryLockError::Error(error)) if error.kind() != io::ErrorKind::Unsupported => Err(error),
        _ => Ok(file),
    }
}

/// On Windows a lock would keep readers out too, so the file is shared for everything but writing.
#[cfg(windows)]
fn open_alone(options: &mut OpenOptions, path: &Path) -> io::Result<File> {
    use std::os::windows::fs::OpenOptionsExt;
    const FILE_SHARE_READ: u32 = 1;
    const FILE_SHARE_DELETE: u32 = 4;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    options.share_mode(FILE_SHARE_READ | FILE_SHARE_DELETE).open(path).map_err(|error| match error.raw_os_error() {
        Some(ERROR_SHARING_VIOLATION) => io::Error::other("another run is writing to it, or a program has it open"),
        _ => error,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_locked_file_can_be_read_and_replaced_but_not_locked_again() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("rows.jsonl");
        let assert_held_with = |text: &str| {
            assert_eq!(fs::read_to_string(&path).unwrap(), text);
            let refusal = LockedFile::open(&path).err().unwrap().to_string();
            assert!(refusal.starts_with("another run is writing to it"), "{refusal}");
        };
        let mut locked = LockedFile::open(&path).unwrap();
        locked.file.write_all(b"first").unwrap();
        assert_held_with("first");
        locked.file = replace(&locked.path, &locked.file, |out| out.write_all(b"second")).unwrap();
        assert_held_with("second");
        drop(locked);
        assert_eq!(LockedFile::open(&path).unwrap().length().unwrap(), 6);
    }
}
