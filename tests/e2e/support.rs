//! What the end-to-end tests are written with. Every helper panics on failure.
//!
//! ```ignore
//! let stack = Stack::shared("example", async |stack| stack.run_operator("example", &[]).await).await;
//! let targets = stack.objects("example.knockon.dev/v1", "Target");
//! targets.apply(json!({"metadata": {"name": "a"}, "spec": {}})).await;
//! targets.wait_for("a", "/status/value", json!("default")).await;
//! ```

mod audit;
mod credentials;
mod disk;
mod eventually;
mod foreground;
pub mod gateway;
mod healing;
mod metrics;
mod objects;
mod pool;
mod replica;
mod stack;

use std::{
    path::{Path, PathBuf},
    process::Command,
};

pub use audit::{Audit, Request};
pub use credentials::account_of;
pub use disk::SmallDisk;
pub use eventually::{Outcome, consistently, eventually, eventually_eq};
pub use foreground::{Decoy, Foreground};
pub use healing::Healing;
pub use metrics::Metrics;
pub use objects::Objects;
pub use replica::{Replica, Run};
use serde_json::Value;
pub use stack::Stack;

/// The `knockon` binary, cut off from the settings and the cluster of whoever runs the tests.
pub fn knockon() -> Command {
    isolated(Path::new(env!("CARGO_BIN_EXE_knockon")))
}

/// Any program, cut off in the same way.
pub fn isolated(program: &Path) -> Command {
    let mut command = Command::new(program);
    for (key, _) in std::env::vars_os() {
        let name = key.to_string_lossy().to_uppercase();
        let ambient = ["KNOCKON_", "KUBE", "OTEL_"]
            .iter()
            .any(|it| name.starts_with(it))
            || name == "HTTPS_PROXY";
        if ambient && name != "KNOCKON_CACHE_DIR" {
            command.env_remove(key);
        }
    }
    command
}

/// A file or directory of other projects' data, for conformance tests. `KNOCKON_UPSTREAM_DIR` says
/// where that is; by default, `shared/upstream` beside the checkout.
pub fn upstream(path: &str) -> PathBuf {
    let beside_checkout = || Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/upstream");
    let root = std::env::var_os("KNOCKON_UPSTREAM_DIR").map_or_else(beside_checkout, PathBuf::from);
    let path = root.join(path);
    path.canonicalize()
        .unwrap_or_else(|error| panic!("no upstream data at {}: {error}", path.display()))
}

/// The documents of a YAML file, or of every `.yaml` file in a directory, in order of name.
pub fn read_yaml(path: &Path) -> Vec<Value> {
    if path.is_dir() {
        let mut files: Vec<_> = path
            .read_dir()
            .unwrap()
            .map(|entry| entry.unwrap().path())
            .collect();
        files.retain(|file| {
            file.extension()
                .is_some_and(|extension| extension == "yaml")
        });
        files.sort();
        return files.iter().flat_map(|file| read_yaml(file)).collect();
    }
    let text = std::fs::read(path).unwrap_or_else(|error| panic!("{}: {error}", path.display()));
    serde_saphyr::from_slice_multiple(&text)
        .unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// The finished lines of a file that is still being written, from byte `start` on.
pub fn finished_lines(path: &Path, start: u64) -> String {
    use std::io::{Read, Seek, SeekFrom};

    let mut bytes = Vec::new();
    let mut file = std::fs::File::open(path).unwrap();
    file.seek(SeekFrom::Start(start)).unwrap();
    file.read_to_end(&mut bytes).unwrap();
    bytes.truncate(
        bytes
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(0, |end| end + 1),
    );
    String::from_utf8_lossy(&bytes).into_owned()
}
