//! Upstream's files, which only the ignored `conformance` tests read.

use std::path::PathBuf;

use kube::api::DynamicObject;

use crate::kinds::Kind;

pub fn text(file: &str) -> String {
    let beside_checkout =
        || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../../shared/upstream");
    let root = std::env::var_os("KNOCKON_UPSTREAM_DIR").map_or_else(beside_checkout, PathBuf::from);
    std::fs::read_to_string(root.join("control-plane").join(file)).unwrap()
}

pub fn crd(kind: Kind) -> DynamicObject {
    let file = format!("crds/{}_{}.yaml", kind.resource().group, kind.plural);
    let crd: serde_json::Value = serde_saphyr::from_str(&text(&file)).unwrap();
    assert_eq!(crd["spec"]["names"]["kind"], kind.name);
    serde_json::from_value(crd).unwrap()
}
