//! The generated code is checked in, so that a user of the SDK builds no protobuf compiler.

use std::{fs, path::Path};

#[test]
fn the_generated_code_is_current() {
    let (root, scratch) = (
        Path::new(env!("CARGO_MANIFEST_DIR")),
        tempfile::tempdir().unwrap(),
    );
    let files = [
        "knockon/v1/history.proto",
        "knockon/v1/indexer.proto",
        "knockon/v1/state.proto",
    ];
    tonic_prost_build::configure()
        .build_transport(false)
        .codec_path("crate::codec::Compact")
        .bytes(".")
        .btree_map(".")
        .out_dir(scratch.path())
        .compile_fds(protox::compile(files, [root.join("..")]).unwrap())
        .unwrap();
    let generated = fs::read(scratch.path().join("knockon.v1.rs")).unwrap();
    let checked_in = root.join("../../crates/proto/src/generated/knockon.v1.rs");
    if std::env::var_os("KNOCKON_REGENERATE").is_some() {
        fs::write(&checked_in, &generated).unwrap();
    }
    assert!(
        fs::read(checked_in).unwrap() == generated,
        "run `just proto`"
    );
}
