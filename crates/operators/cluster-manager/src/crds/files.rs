//! The directory given as `--hub-crds`.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    ResourceExt,
    api::{DynamicObject, ObjectMeta},
};
use serde::Deserialize;
use serde_json::{Value, json};

/// Several times what the API server accepts as one object.
const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file or directory given as `--hub-crds` that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("--hub-crds: {}: {reason}", path.display())]
pub struct InvalidDirectory {
    path: PathBuf,
    reason: String,
}

/// The hub CRDs that the user supplied, by name.
#[derive(Debug, Default, PartialEq)]
pub struct Definitions(BTreeMap<String, DynamicObject>);

impl Definitions {
    pub fn read(dir: &Path) -> Result<Self, InvalidDirectory> {
        let invalid = |path: &Path, reason| InvalidDirectory {
            path: path.into(),
            reason,
        };
        let mut definitions = Self::default();
        for path in manifests_in(dir).map_err(|error| invalid(dir, error.to_string()))? {
            definitions
                .add_file(&path)
                .map_err(|reason| invalid(&path, reason))?;
        }
        if definitions.0.is_empty() {
            let reason = "no .yaml, .yml or .json file here holds a CRD of the hub";
            return Err(invalid(dir, reason.into()));
        }
        Ok(definitions)
    }

    pub fn get(&self, name: &str) -> Option<&DynamicObject> {
        self.0.get(name)
    }

    fn add_file(&mut self, path: &Path) -> Result<(), String> {
        if path.metadata().map_err(|error| error.to_string())?.len() > MAX_FILE_BYTES {
            return Err(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20));
        }
        let text = fs::read_to_string(path).map_err(|error| error.to_string())?;
        let documents: Vec<Value> = serde_saphyr::from_multiple(&without_placeholders(text))
            .map_err(|error| error.to_string())?;
        for document in documents.iter().filter(|document| !document.is_null()) {
            let listed = document["items"].as_array();
            for object in listed.map_or(std::slice::from_ref(document), Vec::as_slice) {
                let name = object["metadata"]["name"].as_str().unwrap_or_default();
                if super::all().any(|known| known == name) {
                    self.add(object)
                        .map_err(|reason| format!("{name}: {reason}"))?;
                } else {
                    let (file, kind) = (path.display(), object["kind"].as_str());
                    tracing::warn!(%file, kind, name, "skipped: not a CRD of the hub");
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, object: &Value) -> Result<(), String> {
        let typed =
            CustomResourceDefinition::deserialize(object).map_err(|error| error.to_string())?;
        if typed.spec.versions.is_empty() {
            return Err("spec.versions is missing".into());
        }
        let crd = DynamicObject::deserialize(object).map_err(|error| error.to_string())?;
        let crd = without_history(crd);
        match self.0.insert(crd.name_any(), crd.clone()) {
            Some(earlier) if earlier != crd => Err("it is defined twice, differently".into()),
            _ => Ok(()),
        }
    }
}

/// OCM's own files are Go templates, with two values that depend on the hub and are set later.
fn without_placeholders(mut text: String) -> String {
    for (field, value) in [
        ("AddonAPIServiceCABundle", ""),
        ("ClusterManagerNamespace", crate::hub::NAMESPACE),
    ] {
        for space in [" ", ""] {
            text = text.replace(&["{{", space, ".", field, space, "}}"].concat(), value);
        }
    }
    text
}

/// Hidden entries are editors' leftovers, or the workings of a mounted ConfigMap.
fn manifests_in(dir: &Path) -> std::io::Result<Vec<PathBuf>> {
    let mut paths = Vec::new();
    for entry in dir.read_dir()? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().to_lowercase();
        let extension = name.rsplit_once('.').map(|(_, extension)| extension);
        if !name.starts_with('.') && matches!(extension, Some("yaml" | "yml" | "json")) {
            paths.push(entry.path());
        }
    }
    paths.sort();
    Ok(paths)
}

/// Drops what a cluster adds, so that the output of `kubectl get` serves as a file.
pub(super) fn without_history(mut crd: DynamicObject) -> DynamicObject {
    let ObjectMeta {
        name,
        labels,
        mut annotations,
        ..
    } = crd.metadata;
    if let Some(annotations) = &mut annotations {
        annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
    }
    let mut spec = crd.data["spec"].take();
    if let Some(spec) = spec.as_object_mut() {
        spec.retain(|field, value| field != "preserveUnknownFields" || *value == true);
    }
    DynamicObject {
        types: crd.types,
        metadata: ObjectMeta {
            name,
            labels,
            annotations,
            ..ObjectMeta::default()
        },
        data: json!({"spec": spec}),
    }
}
