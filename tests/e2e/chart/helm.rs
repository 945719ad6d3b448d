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
    render_with(values, &["--set=image.repository=knockon"]).await
}

/// As [`render`], with these flags in place of the one that names an image.
pub async fn render_with(values: &Value, flags: &[&str]) -> Result<Vec<Value>, String> {
    let home = ScratchDir::new().unwrap();
    let file = home.path().join("values.json");
    std::fs::write(&file, values.to_string()).unwrap();
    let [helm] = programs(["helm"]).await.unwrap();
    let mut command = Command::new(helm);
    command.env_clear().env("HOME", home.path());
    command.args(["template", "knockon", "--namespace=knockon"]);
    command.args(flags).arg("--values");
    command.args([file, in_checkout("charts/knockon")]);
    let output = command.kill_on_drop(true).output().await.unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    if !output.status.success() {
        return Err(stderr);
    }
    Ok(serde_saphyr::from_str_multiple(&stdout).unwrap())
}

pub fn find<'a>(objects: &'a [Value], kind: &str, name: &str) -> &'a Value {
    let mut all = objects.iter();
    let found = all.find(|it| it["kind"] == kind && it["metadata"]["name"] == name);
    found.unwrap_or_else(|| panic!("no {kind} {name}"))
}

pub fn container<'a>(objects: &'a [Value], deployment: &str) -> &'a Value {
    &find(objects, "Deployment", deployment)["spec"]["template"]["spec"]["containers"][0]
}

/// The value of a flag of a Deployment.
pub fn flag<'a>(objects: &'a [Value], deployment: &str, name: &str) -> &'a str {
    let args = container(objects, deployment)["args"].as_array().unwrap();
    let prefix = format!("--{name}=");
    let found = args
        .iter()
        .find_map(|arg| arg.as_str()?.strip_prefix(&prefix));
    found.unwrap_or_else(|| panic!("{deployment} has no --{name}"))
}

/// What the chart leaves to the registrar.
pub fn plan(objects: &[Value]) -> Value {
    let text = &find(objects, "ConfigMap", "knockon-registrar")["data"]["plan.json"];
    serde_json::from_str(text.as_str().unwrap()).unwrap()
}
