//! The directory given as `--hub-crds`.

use std::{collections::BTreeMap, path::Path};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use knockon_sdk::{InvalidFile, ManifestFile, stored};
use kube::{ResourceExt, api::DynamicObject};
use serde::Deserialize;
use serde_json::Value;

/// A file or directory given as `--hub-crds` that cannot be used.
#[derive(Debug, thiserror::Error)]
#[error("--hub-crds: {0}")]
pub struct InvalidDirectory(InvalidFile);

/// The hub CRDs that the user supplied, by name.
#[derive(Debug, Default, PartialEq)]
pub struct Definitions(BTreeMap<String, DynamicObject>);

impl Definitions {
    pub fn read(dir: &Path) -> Result<Self, InvalidDirectory> {
        let mut definitions = Self::default();
        for file in ManifestFile::read_all(dir).map_err(InvalidDirectory)? {
            definitions.add_file(file).map_err(InvalidDirectory)?;
        }
        if definitions.0.is_empty() {
            let reason = "no .yaml, .yml or .json file here holds a CRD of the hub";
            return Err(InvalidDirectory(InvalidFile::new(dir, reason)));
        }
        Ok(definitions)
    }

    pub fn get(&self, name: &str) -> Option<&DynamicObject> {
        self.0.get(name)
    }

    fn add_file(&mut self, mut file: ManifestFile) -> Result<(), InvalidFile> {
        file.text = without_placeholders(file.text);
        for object in file.objects()? {
            let name = object["metadata"]["name"].as_str().unwrap_or_default();
            if super::names::all().any(|known| known == name) {
                self.add(&object)
                    .map_err(|reason| InvalidFile::new(&file.path, format!("{name}: {reason}")))?;
            } else {
                let (file, kind) = (file.path.display(), object["kind"].as_str());
                tracing::warn!(%file, kind, name, "skipped: not a CRD of the hub");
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
        let crd = stored::without_history(crd);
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
