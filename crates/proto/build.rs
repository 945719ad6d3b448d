//! Generates the Rust code for `proto/`, with a compiler written in Rust so that `protoc` is not needed.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    const ROOT: &str = "../../proto";
    println!("cargo::rerun-if-changed={ROOT}");
    let files = ["knockon/v1/indexer.proto", "knockon/v1/state.proto"];
    tonic_prost_build::configure()
        .build_transport(false)
        .bytes(".")
        .btree_map(".")
        .compile_fds(protox::compile(files, [ROOT])?)?;
    Ok(())
}
