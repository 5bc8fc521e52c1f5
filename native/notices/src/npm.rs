//! Installed npm packages.

use crate::Result;
use crate::package::Package;
use serde_json::Value;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// The packages in `folders`, and their dependencies, which a package may have bundled into its own files.
pub(crate) fn needed(folders: &[String]) -> Result<Vec<Package>> {
    let mut pending = folders.iter().map(std::path::absolute).collect::<std::io::Result<Vec<_>>>()?;
    let mut packages = BTreeMap::new();
    while let Some(folder) = pending.pop() {
        let path = folder.join("package.json");
        let manifest = std::fs::read(&path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let manifest: Value = serde_json::from_slice(&manifest)?;
        let text = |key: &str| manifest[key].as_str().unwrap_or_default();
        let (name, version) = (text("name"), text("version"));
        let author = manifest["author"].as_str().or(manifest["author"]["name"].as_str());
        let package = Package {
            name: format!("{name} {version}"),
            licence: text("license").to_owned(),
            source: format!("https://www.npmjs.com/package/{name}/v/{version}"),
            authors: Vec::from_iter(author.map(str::to_owned)),
            folder: Some(folder.clone()),
        };
        if packages.insert(package.name.clone(), package).is_some() {
            continue;
        }
        for (dependency, _) in manifest["dependencies"].as_object().into_iter().flatten() {
            let missing = || format!("{name} needs {dependency}, which is not installed");
            pending.push(resolve(&folder, dependency).ok_or_else(missing)?);
        }
    }
    Ok(packages.into_values().collect())
}

/// As Node.js finds a package.
fn resolve(from: &Path, name: &str) -> Option<PathBuf> {
    from.ancestors().map(|folder| folder.join("node_modules").join(name)).find(|folder| folder.is_dir())
}
