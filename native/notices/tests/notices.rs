//! The notices of this workspace's real builds, and of npm packages that the tests make.

use std::fs;
use std::path::Path;
use std::process::Command;

fn notices(words: &[&str]) -> Result<String, String> {
    let output = Command::new(env!("CARGO_BIN_EXE_allcall-notices")).args(words).output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

fn lists(notices: &str, name: &str) -> bool {
    notices.lines().any(|line| line.starts_with(&format!("{name} ")) && line.contains("source at"))
}

#[test]
fn the_command_has_the_texts_of_what_it_links() {
    let text = notices(&["crates", "the command", "--package=allcall-cli"]).unwrap();
    assert!(["tokio", "clap", "aws-lc-sys", "The Rust standard library"].iter().all(|name| lists(&text, name)));
    assert!(text.contains("Copyright (c) Tokio Contributors"));
    assert!(text.contains(": zstd/LICENSE\n") && text.contains("Meta Platforms"), "the C code inside a crate");
    assert!(text.contains(": NOTICE.txt\n") && text.contains("Apache Arrow"));
    for left_out in ["allcall-core", "clap_derive", "cc", "pyo3"] {
        assert!(!lists(&text, left_out), "{left_out}");
    }
}

#[test]
fn the_list_follows_the_target_and_the_features() {
    let of =
        |flag| notices(&["crates", "it", "--package=allcall-wasm", "--target=wasm32-unknown-unknown", flag]).unwrap();
    let (small, full) = (of("--no-default-features"), of("--features=full"));
    assert!(lists(&small, "wasm-bindgen") && !lists(&small, "jaq-core"));
    assert!(lists(&full, "jaq-core") && !lists(&full, "aws-lc-sys"));
}

fn install(root: &Path, name: &str, fields: &str, licence: Option<&str>) -> String {
    let folder = root.join("node_modules").join(name);
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("package.json"), format!(r#"{{"name": "{name}", "version": "1.0.0", {fields}}}"#)).unwrap();
    if let Some(text) = licence {
        fs::write(folder.join("License.md"), text).unwrap();
    }
    folder.to_str().unwrap().to_owned()
}

#[test]
fn npm_dependencies_are_followed_and_a_shared_text_stands_once() {
    let root = tempfile::tempdir().unwrap();
    let a = install(root.path(), "a", r#""dependencies": {"@s/b": "1"}"#, Some("Use it\r\nwell."));
    install(root.path(), "@s/b", r#""dependencies": {"a": "1", "c": "1"}"#, Some("Use it well.\n"));
    install(root.path(), "c", r#""license": "ISC", "author": "The c project""#, None);
    install(root.path(), "unused", r#""license": "MIT""#, None);
    let text = notices(&["npm", "the page", &a]).unwrap();
    assert!(text.contains("@s/b 1.0.0: License.md\na 1.0.0: License.md\n"), "{text}");
    assert_eq!(text.matches("Use it").count(), 1);
    assert!(text.contains("c 1.0.0: the standard text of ISC, by The c project"));
    assert!(text.contains("Permission to use, copy, modify") && !lists(&text, "unused"));
}

#[test]
fn a_package_without_any_licence_stops_the_build() {
    let root = tempfile::tempdir().unwrap();
    let folder = install(root.path(), "a", r#""license": "SEE THE WEBSITE""#, None);
    let error = notices(&["npm", "the page", &folder]).unwrap_err();
    assert!(error.contains("a 1.0.0: it has no licence file, and `SEE THE WEBSITE` is not a known licence"), "{error}");
}
