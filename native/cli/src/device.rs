//! Paths that are written to as they are, and never locked or replaced.

use std::path::{Component, Path, Prefix};

/// Whether `path` is anything but a regular file or a name for a new one.
pub(crate) fn is_device(path: &Path) -> bool {
    // These may lead to a file that the shell has opened, which is not ours to replace.
    ["/dev/stdout", "/dev/stderr", "/dev/fd"].iter().any(|device| path.starts_with(device))
        || is_windows_device(path)
        || path.metadata().is_ok_and(|kind| !kind.is_file())
}

/// `NUL`, `CON` or `\\.\pipe\NAME`. The absolute form of each starts with `\\.\`, and so does `\\.\C:\file`, which is not one.
fn is_windows_device(path: &Path) -> bool {
    let Ok(path) = std::path::absolute(path) else { return false };
    let Some(Component::Prefix(prefix)) = path.components().next() else { return false };
    matches!(prefix.kind(), Prefix::DeviceNS(name) if !name.as_encoded_bytes().ends_with(b":"))
}

#[cfg(all(test, windows))]
mod tests {
    use super::*;

    #[test]
    fn windows_names_its_devices_without_a_folder() {
        for device in ["NUL", "nul", "CON", r"\\.\pipe\rows"] {
            assert!(is_device(Path::new(device)), "{device}");
        }
        for file in ["null.jsonl", r"C:\no such\rows.jsonl", r"\\.\C:\no such\rows.jsonl"] {
            assert!(!is_device(Path::new(file)), "{file}");
        }
    }
}
