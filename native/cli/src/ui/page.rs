//! The files of the console. They are all in memory, so no request ever names a path on the disk.

use crate::exit::cannot;
use allcall::{Bytes, Status};
use std::collections::HashMap;
use std::path::Path;
use std::{fs, io};

/// The files that `build.rs` put inside the program, by name.
const EMBEDDED: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/console_files.rs"));

pub(super) struct Page {
    files: HashMap<String, Bytes>,
}

impl Page {
    /// The console in `folder`, or else inside the program, or else in the checkout that the program was built from.
    pub(super) fn load(folder: Option<&Path>) -> Result<Self, Status> {
        if let Some(folder) = folder {
            return Self::read(folder);
        }
        if !EMBEDDED.is_empty() {
            return Ok(Self { files: EMBEDDED.iter().map(|&(name, bytes)| (name.into(), bytes.into())).collect() });
        }
        let checkout = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap_or(Path::new(""));
        Self::of_checkout(checkout)
    }

    fn of_checkout(checkout: &Path) -> Result<Self, Status> {
        let (built, script) = (checkout.join("wasm/console/dist"), checkout.join("wasm/scripts/build-console"));
        if built.join("index.html").is_file() {
            return Self::read(&built);
        }
        let remedy = if script.is_file() {
            format!("build it with this command, which needs Node.js:\n\n  {}\n", script.display())
        } else {
            "in a checkout of allcall, run wasm/scripts/build-console, and give --page wasm/console/dist".to_owned()
        };
        Err(Status::invalid_argument(format!("this program was built without the console's page; {remedy}")))
    }

    fn read(folder: &Path) -> Result<Self, Status> {
        let read = || -> io::Result<_> {
            if !folder.join("index.html").is_file() {
                return Err(io::Error::other("it has no index.html"));
            }
            let mut files = HashMap::new();
            for file in fs::read_dir(folder)? {
                let file = file?;
                if file.path().is_file() {
                    files.insert(file.file_name().to_string_lossy().into_owned(), fs::read(file.path())?.into());
                }
            }
            Ok(Self { files })
        };
        read().map_err(|error| cannot(format_args!("read the console in {}", folder.display()), error))
    }

    pub(super) fn add(&mut self, name: &str, content: impl Into<Bytes>) {
        self.files.insert(name.to_owned(), content.into());
    }

    /// A file's content type and content.
    pub(super) fn file(&self, name: &str) -> Option<(&'static str, Bytes)> {
        let content_type = match name.rsplit('.').next() {
            Some("html") => "text/html; charset=utf-8",
            Some("css") => "text/css; charset=utf-8",
            Some("js") => "text/javascript; charset=utf-8",
            Some("json") => "application/json",
            Some("svg") => "image/svg+xml",
            Some("txt") => "text/plain; charset=utf-8",
            Some("wasm") => "application/wasm",
            _ => "application/octet-stream",
        };
        Some((content_type, self.files.get(name)?.clone()))
    }
}

#[cfg(test)]
mod tests {
    use super::Page;
    use std::fs;

    #[test]
    fn a_checkout_without_the_page_names_the_command_that_builds_it_and_then_serves_it() {
        let checkout = tempfile::tempdir().unwrap();
        let (script, built) =
            (checkout.path().join("wasm/scripts/build-console"), checkout.path().join("wasm/console/dist"));
        let refusal = || Page::of_checkout(checkout.path()).err().unwrap().message().to_owned();
        assert!(refusal().contains("in a checkout of allcall, run wasm/scripts/build-console"));

        fs::create_dir_all(script.parent().unwrap()).unwrap();
        fs::write(&script, "").unwrap();
        assert!(refusal().contains(&format!("\n  {}\n", script.display())));

        fs::create_dir_all(&built).unwrap();
        fs::write(built.join("index.html"), "page").unwrap();
        assert_eq!(Page::of_checkout(checkout.path()).unwrap().file("index.html").unwrap().1, "page");
    }
}
