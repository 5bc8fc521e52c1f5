//! The crates in a build, as Cargo resolves them.

use crate::Result;
use crate::package::Package;
use serde_json::Value;
use std::collections::HashSet;
use std::path::Path;
use std::process::{Command, Stdio};

/// The standard library, and the crates from outside this workspace that a build with `flags` links. Those that only
/// run during the build are left out.
pub(crate) fn linked(flags: &[String]) -> Result<Vec<Package>> {
    // `cargo metadata` joins the features of the whole workspace, so only `cargo tree` knows what one build has.
    let tree = cargo(&["tree", "--edges=normal,no-proc-macro", "--prefix=none", "-f", "{p}"], flags)?;
    let linked: HashSet<_> = tree.lines().map(|line| Vec::from_iter(line.split(' ').take(2)).join(" ")).collect();
    let metadata: Value = serde_json::from_str(&cargo(&["metadata", "--format-version=1", "--all-features"], &[])?)?;

    let mut packages = vec![standard_library()];
    for package in metadata["packages"].as_array().ok_or("cargo metadata lists no packages")? {
        let text = |key: &str| package[key].as_str().unwrap_or_default();
        let (name, version) = (text("name"), text("version"));
        if package["source"].is_null() || !linked.contains(&format!("{name} v{version}")) {
            continue;
        }
        let authors = package["authors"].as_array().into_iter().flatten().filter_map(Value::as_str);
        packages.push(Package {
            name: format!("{name} {version}"),
            licence: text("license").to_owned(),
            source: format!("https://crates.io/crates/{name}/{version}"),
            authors: authors.map(str::to_owned).collect(),
            folder: Path::new(text("manifest_path")).parent().map(Path::to_owned),
        });
    }
    Ok(packages)
}

fn standard_library() -> Package {
    Package {
        name: "The Rust standard library".to_owned(),
        licence: "MIT OR Apache-2.0".to_owned(),
        source: "https://github.com/rust-lang/rust".to_owned(),
        authors: vec!["The Rust Project Developers".to_owned()],
        folder: None,
    }
}

fn cargo(words: &[&str], flags: &[String]) -> Result<String> {
    let mut cargo = Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    let output = cargo.args(words).args(["--locked", "--color=never"]).args(flags).stderr(Stdio::inherit()).output()?;
    if !output.status.success() {
        return Err(format!("cargo {} failed", words[0]).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
