//! Generates the protocol's types and descriptors from `proto/`, with no need for `protoc`.

use std::{env, error::Error, fs, path::PathBuf};

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    // A macro embeds the built-in scenarios, so Cargo does not track them by itself.
    println!("cargo::rerun-if-changed=scenarios");

    let mut compiler = protox::Compiler::new(["proto"])?;
    compiler.include_imports(true).open_files(["pubsub.proto", "schema.proto", "rpc.proto"])?;

    let output_directory = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(output_directory.join("descriptors.bin"), compiler.encode_file_descriptor_set())?;
    prost_build::Config::new()
        .bytes(["."])
        .btree_map(["."])
        .compile_fds(compiler.file_descriptor_set())?;
    Ok(())
}
