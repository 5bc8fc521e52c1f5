//! The files in `generated/` are checked in, so that building the crate needs no build script.
//!
//! After changing a file in `proto/`, write them again:
//! `REGENERATE=1 cargo test -p allcall-tensorflow --test generated`.
#![cfg(not(target_arch = "wasm32"))]

use prost::Message;
use prost_build::Config;
use std::{error::Error, fs, path::Path};

fn generate(protos: &Path, folder: &Path) -> Result<(), Box<dyn Error>> {
    let mut files = protox::compile(["graph.proto", "distributed.proto"], [protos])?;
    let mut config = Config::new();
    // A map allocates eleven values at a time, so an attribute with large variants would cost every node 4 KiB.
    config.boxed(".tensorflow.AttrValue.value.tensor").boxed(".tensorflow.AttrValue.value.list");
    config.out_dir(folder).bytes(["."]).btree_map(["."]).compile_fds(files.clone())?;

    // The text format is read through these descriptors, which need no comments.
    for file in &mut files.file {
        file.source_code_info = None;
    }
    fs::write(folder.join("tensorflow.protoset"), files.encode_to_vec())?;

    Ok(Config::new().out_dir(folder).bytes(["."]).compile_fds(protox::compile(["xla.proto"], [protos])?)?)
}

#[test]
fn the_generated_files_match_the_proto_files() -> Result<(), Box<dyn Error>> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (protos, checked_in, fresh) = (root.join("proto"), root.join("generated"), tempfile::tempdir()?);
    if std::env::var_os("REGENERATE").is_some() {
        generate(&protos, &checked_in)?;
    }
    generate(&protos, fresh.path())?;
    for name in ["tensorflow.rs", "tensorflow.protoset", "xla.rs"] {
        let is_fresh = fs::read(checked_in.join(name))? == fs::read(fresh.path().join(name))?;
        assert!(is_fresh, "generated/{name} is out of date; run this test with REGENERATE=1");
    }
    Ok(())
}
