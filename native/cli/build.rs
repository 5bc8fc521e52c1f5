//! Puts the console inside the program, if `EMBED_CONSOLE` names the folder that `wasm/scripts/build-console` made.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-env-changed=EMBED_CONSOLE");
    // The limits on nesting are tested with the 8 MB stack that unix gives the main thread, and Windows gives it 1 MB.
    if env::var("CARGO_CFG_TARGET_ENV").is_ok_and(|name| name == "msvc") {
        println!("cargo::rustc-link-arg-bins=/STACK:{}", 8 << 20);
    }
    let mut entries = Vec::new();
    if let Some(folder) = env::var_os("EMBED_CONSOLE").filter(|folder| !folder.is_empty()).map(PathBuf::from) {
        if !folder.is_absolute() || !folder.join("index.html").is_file() {
            println!("cargo::error=EMBED_CONSOLE must be the absolute path of a built console, and is {folder:?}");
            return Ok(());
        }
        println!("cargo::rerun-if-changed={}", folder.display());
        for file in fs::read_dir(&folder)? {
            let file = file?;
            entries.push(format!("({:?}, include_bytes!({:?})),", file.file_name(), file.path()));
        }
        entries.sort();
    }
    let list = Path::new(&env::var_os("OUT_DIR").unwrap_or_default()).join("console_files.rs");
    fs::write(list, format!("&[{}]", entries.concat()))
}
