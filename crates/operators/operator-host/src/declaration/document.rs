//! The two documents as operators print them, in which any key may be missing or null.
//!
//! Unknown keys are refused: an input that the host passed over would look absent to the operator.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow, ensure};
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json_path::JsonPath;

use super::entries::{Inputs, Labelled, Named, Outputs, Reference, Resource};
use crate::clusters::ClusterType;

const VALID_REFERENCE: &str = "ImplicitNamespacedReference";
// Parsing a path takes time and stack by its nesting, and all operators share the host's.
const MAX_PATH_LENGTH: usize = 512;
const MAX_NESTING: usize = 8;

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct InputDocument {
    apply_configuration_resources: Option<InputList>,
    #[serde(rename = "operandResources")]
    _for_health_checks: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct InputList {
    #[serde(rename = "exactResources")]
    exact: Option<Vec<Entry>>,
    #[serde(rename = "generatedNameResources")]
    generated: Option<Vec<Entry>>,
    #[serde(rename = "labelSelectedResources")]
    labelled: Option<Vec<Entry>>,
    #[serde(rename = "resourceReferences")]
    references: Option<Vec<ReferenceEntry>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct OutputDocument {
    #[serde(rename = "configurationResources")]
    configuration: Option<OutputList>,
    #[serde(rename = "managementResources")]
    management: Option<OutputList>,
    #[serde(rename = "userWorkloadResources")]
    user_workload: Option<OutputList>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct OutputList {
    exact_resources: Option<Vec<Entry>>,
    generated_name_resources: Option<Vec<Entry>>,
    eventing_namespaces: Option<Vec<String>>,
}

/// A type, with the fields of whichever list it is in.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Entry {
    group: Option<String>,
    version: Option<String>,
    resource: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
    label_selector: Option<LabelSelector>,
    #[serde(rename = "nameJSONPath")]
    name_path: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct LabelSelector {
    match_labels: Option<BTreeMap<String, String>>,
    match_expressions: Option<Vec<IgnoredAny>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct ReferenceEntry {
    referring_resource: Option<Entry>,
    #[serde(rename = "type")]
    type_: Option<String>,
    implicit_namespaced_reference: Option<Entry>,
    #[serde(rename = "explicitNamespacedReference")]
    _explicit: Option<IgnoredAny>,
    #[serde(rename = "clusterScopedReference")]
    _cluster_scoped: Option<IgnoredAny>,
}

pub(super) fn inputs(yaml: &[u8]) -> Result<Inputs> {
    let document: InputDocument = parse(yaml).context("input-resources")?;
    let list = document.apply_configuration_resources.unwrap_or_default();
    list.validate().context("input-resources")
}

pub(super) fn outputs(yaml: &[u8]) -> Result<BTreeMap<ClusterType, Outputs>> {
    let document: OutputDocument = parse(yaml).context("output-resources")?;
    let validate = |key: &str, list: Option<OutputList>| {
        list.unwrap_or_default()
            .validate()
            .with_context(|| format!("output-resources: {key}"))
    };
    let configuration = validate("configurationResources", document.configuration)?;
    let management = validate("managementResources", document.management)?;
    let user_workload = validate("userWorkloadResources", document.user_workload)?;
    Ok(BTreeMap::from([
        (ClusterType::Configuration, configuration),
        (ClusterType::Management, management),
        (ClusterType::UserWorkload, user_workload),
    ]))
}

fn parse<T: DeserializeOwned + Default>(yaml: &[u8]) -> Result<T> {
    let parsed = serde_saphyr::from_slice_multiple::<T>(yaml);
    let mut documents = parsed.map_err(|error| anyhow!("{}", error.without_snippet()))?;
    ensure!(documents.len() <= 1, "there is more than one YAML document");
    Ok(documents.pop().unwrap_or_default())
}

/// Validates the entries of the list `key`, and names the one at fault.
fn each<E, T, All: FromIterator<T>>(
    key: &str,
    entries: Option<Vec<E>>,
    validate: impl Fn(E) -> Result<T>,
) -> Result<All> {
    entries
        .into_iter()
        .flatten()
        .enumerate()
        .map(|(index, entry)| validate(entry).with_context(|| format!("{key}[{index}]")))
        .collect()
}

fn required(key: &str, value: Option<&String>) -> Result<String> {
    let value = value.filter(|value| !value.is_empty());
    value.cloned().with_context(|| format!("{key} is required"))
}

impl InputList {
    fn validate(self) -> Result<Inputs> {
        Ok(Inputs {
            exact: each("exactResources", self.exact, Entry::named)?,
            generated: each("generatedNameResources", self.generated, Entry::named)?,
            labelled: each("labelSelectedResources", self.labelled, Entry::labelled)?,
            references: each(
                "resourceReferences",
                self.references,
                ReferenceEntry::validate,
            )?,
        })
    }
}

impl OutputList {
    fn validate(self) -> Result<Outputs> {
        let generated = self.generated_name_resources;
        Ok(Outputs {
            exact: each("exactResources", self.exact_resources, Entry::named)?,
            generated: each("generatedNameResources", generated, Entry::named)?,
            eventing_namespaces: each("eventingNamespaces", self.eventing_namespaces, |name| {
                let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
                let valid = (1..=63).contains(&name.len()) && name.chars().all(plain);
                ensure!(valid, "{name:?} is not a namespace");
                Ok(name)
            })?,
        })
    }
}

impl Entry {
    fn resource(&self) -> Result<Resource> {
        Ok(Resource {
            group: self.group.clone().unwrap_or_default(),
            version: required("version", self.version.as_ref())?,
            plural: required("resource", self.resource.as_ref())?,
        })
    }

    fn named(self) -> Result<Named> {
        Ok(Named {
            resource: self.resource()?,
            name: required("name", self.name.as_ref())?,
            namespace: self.namespace.unwrap_or_default(),
        })
    }

    fn labelled(self) -> Result<Labelled> {
        let resource = self.resource()?;
        let selector = self.label_selector.unwrap_or_default();
        ensure!(
            selector.match_expressions.is_none_or(|all| all.is_empty()),
            "matchExpressions is not supported"
        );
        Ok(Labelled {
            resource,
            namespace: self.namespace.unwrap_or_default(),
            labels: selector.match_labels.unwrap_or_default(),
        })
    }
}

impl ReferenceEntry {
    fn validate(self) -> Result<Reference> {
        let type_ = self.type_.unwrap_or_default();
        ensure!(
            type_ == VALID_REFERENCE,
            "the type must be {VALID_REFERENCE}, not {type_:?}"
        );
        let referrer = self.referring_resource.unwrap_or_default();
        let target = self.implicit_namespaced_reference;
        let target = target.context("implicitNamespacedReference is required")?;
        Ok(Reference {
            referrer: referrer.named().context("referringResource")?,
            resource: target.resource()?,
            namespace: required("namespace", target.namespace.as_ref())?,
            path: parse_path(&required("nameJSONPath", target.name_path.as_ref())?)?,
        })
    }
}

fn parse_path(text: &str) -> Result<JsonPath> {
    ensure!(
        text.len() <= MAX_PATH_LENGTH && text.matches(['(', '[']).count() <= MAX_NESTING,
        "nameJSONPath may have at most {MAX_PATH_LENGTH} bytes and {MAX_NESTING} pairs of brackets"
    );
    JsonPath::parse(text.trim()).with_context(|| format!("nameJSONPath {text:?} does not parse"))
}
