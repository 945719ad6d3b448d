//! The directories given as `--openstack-manifests`.

use std::collections::BTreeMap;
use std::path::PathBuf;

use knockon_sdk::{InvalidFile, ManifestFile, stored};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::{Value, json};

use super::names::OPENSTACK;
use super::settings::USUAL_NAMESPACE;
use crate::builtin::{ACCOUNT, BINDING, CLUSTER_BINDING, CLUSTER_ROLE, CRD, ROLE};
use crate::client::CLIENT;
use crate::kinds::{Kind, PLANE, VERSION};

pub(super) const ACCESS: [Kind; 5] = [ACCOUNT, ROLE, CLUSTER_ROLE, BINDING, CLUSTER_BINDING];

/// Their CRDs come with Knockon's operators. Upstream's for the plane may lack a section, such as
/// Cyborg's, which would then be dropped from every plane.
const OWN: [Kind; 4] = [PLANE, VERSION, CLIENT, OPENSTACK];

/// The CRDs and RBAC that the user supplied, ready to apply.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Files(BTreeMap<(Kind, String), DynamicObject>);

impl Files {
    pub fn read(dirs: &[PathBuf], namespace: &str) -> Result<Self, InvalidFile> {
        let mut files = Self::default();
        for dir in dirs {
            let mut is_used = false;
            for file in ManifestFile::read_all(dir)? {
                for object in file.objects()? {
                    let kind = object["kind"].as_str().unwrap_or_default();
                    let name = object["metadata"]["name"].as_str().unwrap_or_default();
                    let invalid =
                        |why| InvalidFile::new(&file.path, format!("{kind} {name}: {why}"));
                    let mut known = ACCESS.into_iter().chain([CRD]);
                    let file = file.path.display();
                    match known.find(|known| known.name == kind) {
                        Some(CRD) if OWN.into_iter().any(|own| own.crd_name() == name) => {
                            tracing::info!(%file, name, "skipped: this CRD comes with Knockon");
                        }
                        Some(kind) => {
                            files.add(kind, &object, namespace).map_err(invalid)?;
                            is_used = true;
                        }
                        None => {
                            tracing::warn!(%file, kind, name, "skipped: neither a CRD nor RBAC");
                        }
                    }
                }
            }
            if !is_used {
                let reason =
                    "no .yaml, .yml or .json file here holds a service operator's CRD or RBAC";
                return Err(InvalidFile::new(dir, reason));
            }
        }
        Ok(files)
    }

    pub fn of(&self, kind: Kind) -> impl Iterator<Item = &DynamicObject> {
        let of_kind = self.0.iter().filter(move |((its, _), _)| *its == kind);
        of_kind.map(|(_, object)| object)
    }

    pub fn has_access(&self) -> bool {
        self.0.keys().any(|(kind, _)| *kind != CRD)
    }

    fn add(&mut self, kind: Kind, object: &Value, namespace: &str) -> Result<(), String> {
        if object["apiVersion"] != kind.api_version {
            return Err(format!("apiVersion must be {}", kind.api_version));
        }
        let object = DynamicObject::deserialize(object).map_err(|error| error.to_string())?;
        let name = object.metadata.name.clone().filter(|name| !name.is_empty());
        let name = name.ok_or("metadata.name is missing")?;
        let is_here = |given: Option<&str>| {
            given.is_none_or(|given| ["", USUAL_NAMESPACE, namespace].contains(&given))
        };
        if !is_here(object.namespace().as_deref()) {
            return Err(format!(
                "it is not in the operators' namespace, {namespace}"
            ));
        }
        let mut object = stored::without_history(object);
        if let Value::Object(fields) = &mut object.data {
            // Controllers fill these in.
            fields.remove("secrets");
            if fields.contains_key("aggregationRule") {
                fields.remove("rules");
            }
        }
        let subjects = object
            .data
            .get_mut("subjects")
            .and_then(Value::as_array_mut);
        for subject in subjects.into_iter().flatten() {
            if subject["kind"] == ACCOUNT.name && is_here(subject["namespace"].as_str()) {
                *subject =
                    json!({"kind": ACCOUNT.name, "name": subject["name"], "namespace": namespace});
            }
        }
        match self.0.insert((kind, name), object.clone()) {
            Some(earlier) if earlier != object => Err("it is defined twice, differently".into()),
            _ => Ok(()),
        }
    }
}
