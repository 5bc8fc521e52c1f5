//! A third-party package, and the texts of its licences.

use crate::Result;
use spdx::{Expression, ParseMode};
use std::path::{Path, PathBuf};
use std::{fs, io};

/// What the name of a file with a licence or a notice starts with, in lower case.
const FILE_NAMES: [&str; 6] = ["license", "licence", "unlicense", "copying", "copyright", "notice"];

/// The extensions of code that may have such a name.
const CODE: [&str; 6] = ["rs", "js", "mjs", "cjs", "ts", "map"];

pub(crate) struct Package {
    /// With its version.
    pub(crate) name: String,
    /// An SPDX expression.
    pub(crate) licence: String,
    /// Where its source can be had, which the MPL requires.
    pub(crate) source: String,
    pub(crate) authors: Vec<String>,
    pub(crate) folder: Option<PathBuf>,
}

impl Package {
    /// Each text, with where it is from. Files in subfolders count, since they cover code that the package has taken in.
    pub(crate) fn texts(&self) -> Result<Vec<(String, String)>> {
        let mut texts = Vec::new();
        if let Some(folder) = &self.folder {
            add_files(folder, "", &mut texts)?;
        }
        if texts.iter().all(|(path, _)| path.contains('/')) {
            texts.extend(self.standard_texts()?);
        }
        Ok(texts)
    }

    /// For a package that names its licences and does not include them.
    fn standard_texts(&self) -> Result<Vec<(String, String)>> {
        let unknown = || format!("it has no licence file, and `{}` is not a known licence", self.licence);
        let expression = Expression::parse_mode(&self.licence, ParseMode::LAX).map_err(|_| unknown())?;
        let by = if self.authors.is_empty() { String::new() } else { format!(", by {}", self.authors.join(", ")) };
        let mut texts = Vec::new();
        for requirement in expression.requirements() {
            let licence = requirement.req.license.id().ok_or_else(unknown)?;
            texts.push((format!("the standard text of {}{by}", licence.name), licence.text().to_owned()));
        }
        Ok(texts)
    }
}

fn add_files(folder: &Path, prefix: &str, texts: &mut Vec<(String, String)>) -> io::Result<()> {
    let mut entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        if !entry.file_type()?.is_dir() {
            if is_licence(&name) {
                let text = String::from_utf8_lossy(&fs::read(entry.path())?).replace("\r\n", "\n");
                texts.push((format!("{prefix}{name}"), text));
            }
        } else if name != "node_modules" {
            add_files(&entry.path(), &format!("{prefix}{name}/"), texts)?;
        }
    }
    Ok(())
}

fn is_licence(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_code = name.rsplit_once('.').is_some_and(|(_, extension)| CODE.contains(&extension));
    !is_code && FILE_NAMES.iter().any(|start| name.starts_with(start))
}
