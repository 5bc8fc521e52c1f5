//! Turns the `.proto` files into Rust, with no need for `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    #[cfg(feature = "graph")]
    {
        use prost_build::Config;
        use protox::prost::Message;

        let mut files = protox::compile(["graph.proto", "distributed.proto"], ["proto"])?;
        let mut config = Config::new();
        // A map reserves eleven values at a time, so a large value would cost every node 4 KiB.
        config.boxed(".tensorflow.AttrValue.value.tensor").boxed(".tensorflow.AttrValue.value.list");
        config.bytes(["."]).btree_map(["."]).compile_fds(files.clone())?;
        // The text format is read through the descriptors, which need no comments.
        files.file.iter_mut().for_each(|file| file.source_code_info = None);
        let folder = std::path::PathBuf::from(std::env::var("OUT_DIR")?);
        std::fs::write(folder.join("tensorflow.protoset"), files.encode_to_vec())?;
    }
    #[cfg(feature = "xla")]
    prost_build::Config::new().bytes(["."]).compile_fds(protox::compile(["xla.proto"], ["proto"])?)?;
    Ok(())
}
