//! Helm, with the checkout's chart as the release `knockon`.

use std::path::{Path, PathBuf};

use knockon_sandbox::{ScratchDir, programs};
use serde_json::Value;
use tokio::process::Command;

pub const NAMESPACE: &str = "knockon";

pub fn in_checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

pub struct Helm {
    home: ScratchDir,
    kubeconfig: PathBuf,
}

impl Helm {
    pub fn new(kubeconfig: &Path) -> Self {
        Self {
            home: ScratchDir::new().unwrap(),
            kubeconfig: kubeconfig.to_owned(),
        }
    }

    /// Its output, or else its error message. A warning, as from Pod Security, is an error.
    pub async fn run(&self, args: &[&str]) -> Result<String, String> {
        let [helm] = programs(["helm"]).await.unwrap();
        let mut command = Command::new(helm);
        command.env_clear().env("HOME", self.home.path());
        command.env("KUBECONFIG", &self.kubeconfig);
        command.env("HELM_NAMESPACE", NAMESPACE);
        command.current_dir(in_checkout("")).args(args);
        let output = command.kill_on_drop(true).output().await.unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        if output.status.success() && !stderr.contains("Warning:") {
            Ok(stdout)
        } else {
            Err(stdout + &stderr)
        }
    }

    /// Runs `install`, `upgrade` or `template`.
    pub async fn with_values(&self, verb: &[&str], values: &Value) -> Result<String, String> {
        let file = self.home.path().join("values.json");
        std::fs::write(&file, values.to_string()).unwrap();
        let rest = ["knockon", "charts/knockon", "-f", file.to_str().unwrap()];
        self.run(&[verb, &rest].concat()).await
    }
}

/// The objects that the chart renders with no cluster to look at.
pub async fn render(values: &Value) -> Result<Vec<Value>, String> {
    let helm = Helm::new(Path::new("/nonexistent"));
    let yaml = helm.with_values(&["template"], values).await?;
    Ok(serde_saphyr::from_str_multiple(&yaml).unwrap())
}
