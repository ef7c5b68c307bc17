//! Compiles `proto/` with protox, so that building needs no protoc.

use std::{env, error::Error, fs, path::PathBuf};

use prost::Message;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["engine.proto", "monitor.proto", "provider.proto"], ["proto"])?;

    let mut ours = descriptors.clone();
    ours.file.retain(|file| file.package() == "pulumirpc");
    for file in &mut ours.file {
        file.source_code_info = None;
    }
    fs::write(PathBuf::from(env::var("OUT_DIR")?).join("descriptors.bin"), ours.encode_to_vec())?;

    tonic_prost_build::configure().build_transport(false).compile_fds(descriptors)?;
    Ok(())
}
