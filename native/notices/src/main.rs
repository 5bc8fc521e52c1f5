//! Prints the licences of the third-party code in something that is given out.
//!
//! It is in Rust because every build has Cargo, while the wheel's may lack Node.js and the npm package's may lack Python.

mod crates;
mod npm;
mod package;

use package::Package;
use std::collections::BTreeMap;
use std::io::{self, Write};
use std::process::ExitCode;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "\
usage: allcall-notices crates SUBJECT CARGO_FLAG...   the crates that a build with these flags links
       allcall-notices npm SUBJECT FOLDER...          these npm packages, and those that they depend on";

fn main() -> ExitCode {
    match run(&Vec::from_iter(std::env::args().skip(1))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("allcall-notices: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run(words: &[String]) -> Result<()> {
    let (heading, packages) = match words {
        [kind, subject, flags @ ..] if kind == "crates" => (format!("Rust code in {subject}"), crates::linked(flags)?),
        [kind, subject, folders @ ..] if kind == "npm" => (format!("JavaScript in {subject}"), npm::needed(folders)?),
        _ => return Err(USAGE.into()),
    };
    Ok(io::stdout().write_all(notices(&heading, &packages)?.as_bytes())?)
}

/// A list of the packages, and then each text once, under the names of the packages that have it.
fn notices(heading: &str, packages: &[Package]) -> Result<String> {
    let (thick, thin) = ("=".repeat(80), "-".repeat(80));
    let mut out = format!("{thick}\nThird-party {heading}\n{thick}\n\n");
    let mut by_words = BTreeMap::<String, (Vec<String>, String)>::new();
    for package in packages {
        let Package { name, licence, source, .. } = package;
        out += &format!("{name} ({licence}), source at {source}\n");
        for (origin, text) in package.texts().map_err(|error| format!("{name}: {error}"))? {
            let words = Vec::from_iter(text.split_whitespace()).join(" ");
            by_words.entry(words).or_insert_with(|| (Vec::new(), text)).0.push(format!("{name}: {origin}"));
        }
    }
    let mut texts = Vec::from_iter(by_words.into_values());
    texts.sort();
    for (owners, text) in texts {
        out += &format!("\n{thin}\n{}\n{thin}\n\n{}\n", owners.join("\n"), text.trim_matches('\n'));
    }
    Ok(out + "\n")
}
