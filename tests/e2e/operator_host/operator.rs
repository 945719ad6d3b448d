//! A hosted operator that a test plays, one run at a time.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use serde_json::{Value, json};

use crate::support::{consistently, eventually, read_yaml};

const QUIET: Duration = Duration::from_millis(1200);

/// A link to `operator.sh`, and the declarations that it prints.
pub struct Operator {
    pub path: PathBuf,
    home: PathBuf,
}

/// An `apply-configuration` that waits to be finished.
pub struct Call {
    dir: PathBuf,
    arguments: Vec<String>,
}

/// A request that has yet to be written.
pub struct Request {
    cluster_type: &'static str,
    metadata: Value,
    body: Value,
    options: Option<Value>,
}

/// An entry of a declaration. `type_` is like `v1/configmaps` or `apps/v1/deployments`.
pub fn entry(type_: &str, namespace: &str, name: &str) -> Value {
    let mut steps = type_.rsplit('/');
    let (resource, version) = (steps.next(), steps.next());
    let group = steps.next().unwrap_or_default();
    json!({"group": group, "version": version, "resource": resource, "namespace": namespace, "name": name})
}

impl Operator {
    /// `inputs` is the list under `applyConfigurationResources`.
    pub fn new(dir: &Path, name: &str, inputs: &Value, outputs: &Value) -> Self {
        let inputs = json!({"applyConfigurationResources": inputs});
        Self::printing(dir, name, &inputs.to_string(), &outputs.to_string())
    }

    pub fn printing(dir: &Path, name: &str, inputs: &str, outputs: &str) -> Self {
        let (path, home) = (dir.join(name), dir.join(format!("{name}.d")));
        fs::create_dir_all(home.join("calls")).unwrap();
        fs::write(home.join("input-resources"), inputs).unwrap();
        fs::write(home.join("output-resources"), outputs).unwrap();
        let script = "../../tests/e2e/operator_host/operator.sh";
        let script = Path::new(env!("CARGO_MANIFEST_DIR")).join(script);
        std::os::unix::fs::symlink(script, &path).unwrap();
        Self { path, home }
    }

    /// The name of its `OperatorInputs`.
    pub fn declaration(&self) -> String {
        format!("hosted-{}", self.path.file_name().unwrap().display())
    }

    /// Waits until the host runs it.
    pub async fn next_call(&self) -> Call {
        let what = format!("a run of {}", self.declaration());
        let dir = eventually(&what, async || self.waiting()).await;
        fs::write(dir.join("taken"), "").unwrap();
        let arguments = fs::read_to_string(dir.join("arguments")).unwrap();
        let arguments = arguments.lines().map(str::to_owned).collect();
        Call { dir, arguments }
    }

    /// Asserts that the host does not run it.
    pub async fn stays_idle(&self) {
        let what = format!("{} does not run", self.declaration());
        consistently(&what, QUIET, async || self.waiting().is_none()).await;
    }

    fn waiting(&self) -> Option<PathBuf> {
        let calls = self.home.join("calls").read_dir().unwrap();
        calls
            .map(|call| call.unwrap().path())
            .find(|call| call.join("arguments").exists() && !call.join("taken").exists())
    }
}

impl Call {
    pub fn flag(&self, name: &str) -> Option<&str> {
        let position = self.arguments.iter().position(|it| it == name)?;
        Some(&self.arguments[position + 1])
    }

    pub fn input(&self) -> &Path {
        Path::new(self.flag("--input-dir").unwrap())
    }

    pub fn output(&self) -> &Path {
        Path::new(self.flag("--output-dir").unwrap())
    }

    pub fn environment(&self) -> String {
        fs::read_to_string(self.dir.join("environment")).unwrap()
    }

    /// Whether the process that the operator left in the background is alive.
    pub fn child_lives(&self) -> bool {
        let pid = fs::read_to_string(self.dir.join("child")).unwrap();
        let stat = fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
        stat.is_ok_and(|stat| !stat.contains(") Z "))
    }

    /// The input objects of an entry's type and namespace.
    pub fn list(&self, entry: &Value) -> Vec<Value> {
        let file = self.input().join(format!("{}.yaml", directory_of(entry)));
        if !file.exists() {
            return Vec::new();
        }
        let list = read_yaml(&file).remove(0);
        let items = list["items"].as_array().unwrap().clone();
        assert_eq!(
            list["kind"],
            format!("{}List", items[0]["kind"].as_str().unwrap())
        );
        items
    }

    pub fn names(&self, entry: &Value) -> Vec<String> {
        let name = |object: &Value| object["metadata"]["name"].as_str().unwrap().to_owned();
        self.list(entry).iter().map(name).collect()
    }

    pub fn get(&self, entry: &Value) -> Option<Value> {
        self.list(entry)
            .into_iter()
            .find(|object| object["metadata"]["name"] == entry["name"])
    }

    pub fn write(&self, request: Request) {
        let metadata = &request.metadata;
        let text = |key: &str| metadata[key].as_str().unwrap_or_default();
        let type_ = &metadata["resourceType"];
        let place = json!({"group": type_["Group"], "resource": type_["Resource"], "namespace": text("namespace")});
        let dir = self
            .output()
            .join(request.cluster_type)
            .join(text("action"))
            .join(directory_of(&place));
        fs::create_dir_all(&dir).unwrap();
        let (hash, name) = (
            fastrand::u16(..),
            [text("mame"), text("generateName")].concat(),
        );
        let parts = [
            ("metadata", Some(request.metadata)),
            ("body", Some(request.body)),
            ("options", request.options),
        ];
        for (part, content) in parts {
            if let Some(content) = content {
                let yaml = serde_saphyr::to_string(&content).unwrap();
                fs::write(dir.join(format!("{hash:04x}-{part}-{name}.yaml")), yaml).unwrap();
            }
        }
    }

    /// Ends with one controller that succeeded.
    pub fn succeed(&self) {
        self.finish(
            &json!([{"controllerName": "only", "status": "Succeeded"}]),
            0,
        );
    }

    pub fn finish(&self, results: &Value, status: u8) {
        let results = json!({"controllerResults": results}).to_string();
        fs::write(self.output().join("controller-results.yaml"), results).unwrap();
        self.exit(status);
    }

    pub fn exit(&self, status: u8) {
        fs::write(self.dir.join("status"), status.to_string()).unwrap();
    }
}

impl Request {
    pub fn new(cluster_type: &'static str, action: &str, entry: &Value, body: Value) -> Self {
        let type_ = json!({"Group": entry["group"], "Version": entry["version"], "Resource": entry["resource"]});
        Self {
            cluster_type,
            metadata: json!({"action": action, "resourceType": type_, "namespace": entry["namespace"], "mame": entry["name"]}),
            body,
            options: None,
        }
    }

    pub fn patch_type(mut self, patch_type: &str) -> Self {
        self.metadata["patchType"] = json!(format!("application/{patch_type}+json"));
        self
    }

    pub fn options(mut self, options: Value) -> Self {
        self.options = Some(options);
        self
    }

    /// Makes its name a `generateName`.
    pub fn generated(mut self) -> Self {
        self.metadata["generateName"] = self.metadata["mame"].take();
        self
    }
}

fn directory_of(entry: &Value) -> String {
    let text = |key: &str| entry[key].as_str().filter(|text| !text.is_empty());
    let root = text("namespace").map_or("cluster-scoped-resources".into(), |it| {
        format!("namespaces/{it}")
    });
    format!(
        "{root}/{}/{}",
        text("group").unwrap_or("core"),
        text("resource").unwrap()
    )
}
