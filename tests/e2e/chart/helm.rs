//! Helm, with the checkout's chart as the release `knockon`.

use std::path::{Path, PathBuf};

use knockon_sandbox::{ScratchDir, programs};
use serde_json::Value;
use tokio::process::Command;

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

/// The objects that the chart renders with no cluster to look at, or else Helm's error.
pub async fn render(values: &Value) -> Result<Vec<Value>, String> {
    let home = ScratchDir::new().unwrap();
    let file = home.path().join("values.json");
    std::fs::write(&file, values.to_string()).unwrap();
    let [helm] = programs(["helm"]).await.unwrap();
    let mut command = Command::new(helm);
    command.env_clear().env("HOME", home.path());
    command.args(["template", "knockon", "--namespace=knockon", "--values"]);
    command.args([file, in_checkout("charts/knockon")]);
    let output = command.kill_on_drop(true).output().await.unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if !output.status.success() {
        return Err(stderr);
    }
    Ok(serde_saphyr::from_str_multiple(&stdout).unwrap())
}
