//! One request, from its two or three files.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use knockon_sdk::{RawWrite, Verb, host::RawWriteExt};
use serde::Deserialize;
use serde_json::Value;

use super::yaml::parse;
use crate::clusters::ClusterType;
use crate::declaration::{Named, Resource};

pub(super) const PARTS: [&str; 3] = ["metadata", "body", "options"];

/// The content of a request's files, by part.
pub(super) type Parts = BTreeMap<&'static str, Vec<u8>>;

/// The protocol's verbs, in the order in which they are sent: those that depend on the version or on
/// array positions come before those that do not.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
pub(crate) enum Action {
    Create,
    Update,
    UpdateStatus,
    Patch,
    PatchStatus,
    Apply,
    ApplyStatus,
    Delete,
}

/// A request that is well formed, but not yet checked against the allow-list.
pub(crate) struct Request {
    pub cluster_type: ClusterType,
    pub action: Action,
    pub verb: Verb,
    /// Its name is empty if it is to be generated.
    pub object: Named,
    pub generate_name: String,
    pub body: Value,
    /// Query parameters.
    pub options: Vec<(&'static str, String)>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metadata {
    action: Action,
    resource_type: ResourceType,
    namespace: Option<String>,
    name: Option<String>,
    /// How earlier libraries spell `name`.
    mame: Option<String>,
    generate_name: Option<String>,
    patch_type: Option<String>,
    field_manager: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ResourceType {
    group: Option<String>,
    version: String,
    resource: String,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Options {
    field_manager: Option<String>,
    force: Option<bool>,
    field_validation: Option<String>,
    dry_run: Option<Vec<String>>,
}

impl Request {
    pub(super) fn parse(path: &Path, parts: &Parts) -> Result<Self> {
        let mut steps = path.iter().map(|step| step.to_string_lossy());
        let cluster_type = match &*steps.next().unwrap_or_default() {
            "Unspecified" => bail!("it fits none of the declared outputs"),
            other => ClusterType::named(other).context("it is under no cluster type")?,
        };
        let part = |name| {
            parts
                .get(name)
                .with_context(|| format!("it has no {name} file"))
        };
        let metadata: Metadata = parse(part("metadata")?).context("its metadata")?;
        let action = metadata.action;
        let directory = steps.next().unwrap_or_default();
        ensure!(
            directory == format!("{action:?}"),
            "its metadata says {action:?}"
        );
        let options = parts
            .get("options")
            .map(|file| parse::<Option<Options>>(file));
        let options = options.transpose().context("its options")?.flatten();

        let (verb, body) = (metadata.verb()?, parse_body(part("body")?)?);
        match verb {
            Verb::JsonPatch => ensure!(body.is_array(), "its body is not a list"),
            Verb::Delete if body.is_null() => {}
            _ => ensure!(body.is_object(), "its body is not a map"),
        }
        let type_ = metadata.resource_type;
        let mut names = [metadata.name, metadata.mame].into_iter().flatten();
        Ok(Self {
            cluster_type,
            action,
            verb,
            object: Named {
                resource: Resource {
                    group: type_.group.unwrap_or_default(),
                    version: type_.version,
                    plural: type_.resource,
                },
                namespace: metadata.namespace.unwrap_or_default(),
                name: names.find(|name| !name.is_empty()).unwrap_or_default(),
            },
            generate_name: metadata.generate_name.unwrap_or_default(),
            body,
            options: options
                .unwrap_or_default()
                .parameters(metadata.field_manager),
        })
    }

    /// Namespaces and CRDs go first and Events last.
    pub(super) fn turn(&self) -> (u8, Action) {
        let resource = &self.object.resource;
        let holds_others = resource.is("", "namespaces")
            || resource.is("apiextensions.k8s.io", "customresourcedefinitions");
        let phase = match (holds_others, resource.is_events()) {
            (true, _) => 0,
            (_, false) => 1,
            (_, true) => 2,
        };
        (phase, self.action)
    }

    pub fn into_write(self) -> RawWrite {
        let mut write = RawWrite::new(self.verb, &self.object.name, self.body)
            .in_version(&self.object.resource.version);
        if matches!(
            self.action,
            Action::UpdateStatus | Action::PatchStatus | Action::ApplyStatus
        ) {
            write = write.of_status();
        }
        self.options
            .iter()
            .fold(write, |write, (name, value)| write.option(name, value))
    }
}

impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{:?} of {}{}",
            self.action, self.object, self.generate_name
        )
    }
}

impl Metadata {
    fn verb(&self) -> Result<Verb> {
        Ok(match self.action {
            Action::Create => Verb::Create,
            Action::Update | Action::UpdateStatus => Verb::Update,
            Action::Apply | Action::ApplyStatus => Verb::Apply,
            Action::Delete => Verb::Delete,
            Action::Patch | Action::PatchStatus => {
                match self.patch_type.as_deref().unwrap_or_default() {
                    "application/json-patch+json" => Verb::JsonPatch,
                    "application/merge-patch+json" => Verb::MergePatch,
                    "application/strategic-merge-patch+json" => Verb::StrategicMergePatch,
                    "application/apply-patch+yaml" => Verb::Apply,
                    other => bail!("the patchType {other:?} is unknown"),
                }
            }
        })
    }
}

impl Options {
    fn parameters(self, manager_in_metadata: Option<String>) -> Vec<(&'static str, String)> {
        let single = [
            ("fieldManager", self.field_manager.or(manager_in_metadata)),
            ("force", self.force.map(|force| force.to_string())),
            ("fieldValidation", self.field_validation),
        ];
        let dry_run = self
            .dry_run
            .into_iter()
            .flatten()
            .map(|stage| ("dryRun", stage));
        single
            .into_iter()
            .filter_map(|(name, value)| Some((name, value?)))
            .chain(dry_run)
            .collect()
    }
}

/// The parser's own message could quote a Secret.
fn parse_body(yaml: &[u8]) -> Result<Value> {
    serde_saphyr::from_slice(yaml)
        .ok()
        .context("its body is not valid YAML")
}
