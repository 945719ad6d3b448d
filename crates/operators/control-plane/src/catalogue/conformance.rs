//! The catalogue's facts about schemas, against upstream's CRDs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{Catalogue, Constraint, Kind};
use crate::crds;
use crate::kinds::{PLANE, VERSION};
use crate::path::Path;
use crate::testing::upstream;

/// Kubernetes' and Prometheus' own types inside templates, where an empty value helps nobody, and
/// fields that may not be empty.
const NOT_COMPLETED: [&str; 11] = [
    "affinity",
    "Bus.cluster",
    "claims[]",
    "computeDriver",
    "customMonitoringStack",
    "env[]",
    "extraVol[].mounts[]",
    "extraVol[].volumes[]",
    "matchExpressions[]",
    "ports[]",
    "statefulSet",
];

/// Every node of a CRD's schema, by path.
fn nodes(crd: &Value) -> BTreeMap<String, Value> {
    fn walk(schema: &Value, path: &str, found: &mut BTreeMap<String, Value>) {
        let properties = schema["properties"]
            .as_object()
            .into_iter()
            .flatten()
            .map(|(key, inner)| (format!("{path}.{key}"), inner));
        let others = [
            (format!("{path}.*"), &schema["additionalProperties"]),
            (format!("{path}[]"), &schema["items"]),
        ];
        for (path, inner) in properties
            .chain(others)
            .filter(|(_, inner)| inner.is_object())
        {
            walk(inner, &path, found);
            let is_required = schema["required"].as_array().is_some_and(|required| {
                required
                    .iter()
                    .any(|key| path.rsplit('.').next() == key.as_str())
            });
            found.insert(path[1..].into(), json!({"type": inner["type"], "default": inner["default"], "required": is_required}));
        }
    }
    let mut found = BTreeMap::new();
    walk(
        &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"],
        "",
        &mut found,
    );
    found
}

fn upstream(kind: Kind) -> BTreeMap<String, Value> {
    nodes(&upstream::crd(kind).data)
}

#[test]
#[ignore = "needs the upstream data"]
fn required_fields_are_those_of_upstreams_templates() {
    let real = upstream(PLANE);
    for service in Catalogue::openstack().services {
        for child in &service.children {
            let template = service.field(&child.template);
            let is_completed = |(path, node): &(&String, &Value)| {
                let is_within = path.starts_with(&format!("{template}."));
                is_within
                    && node["required"] == true
                    && node["default"].is_null()
                    && !NOT_COMPLETED.iter().any(|part| path.contains(part))
            };
            let expected: BTreeSet<_> = real
                .iter()
                .filter(is_completed)
                .map(|(path, node)| (path.clone(), node["type"].as_str().unwrap()))
                .collect();
            let type_of = |empty: &Value| match empty {
                Value::String(_) => "string",
                Value::Number(_) => "integer",
                Value::Bool(_) => "boolean",
                Value::Array(_) => "array",
                _ => "object",
            };
            let is_just_the_default = |path: &Path, empty: &Value| {
                real[&template.join(path).to_string()]["default"] == *empty
            };
            let known = child
                .schema
                .required
                .iter()
                .filter(|(path, empty)| !is_just_the_default(path, empty))
                .map(|(path, empty)| (template.join(path).to_string(), type_of(empty)));
            assert_eq!(known.collect::<BTreeSet<_>>(), expected);
        }
    }
}

#[test]
#[ignore = "needs the upstream data"]
fn the_compact_crds_agree_with_upstreams() {
    let catalogue = Catalogue::openstack();
    for (kind, compact) in [
        (PLANE, crds::plane(&catalogue)),
        (VERSION, crds::version(&catalogue)),
    ] {
        let (real, compact) = (upstream(kind), nodes(&json!(compact.unwrap())));
        // The compact CRD has these as maps, where upstream's lists the keys.
        for (path, node) in compact
            .iter()
            .filter(|(path, _)| !path.ends_with("Defaults.*") && !path.ends_with("Defaults.*.*"))
        {
            let theirs = real
                .get(path)
                .unwrap_or_else(|| panic!("upstream has no {path}"));
            assert_eq!(node["type"], theirs["type"], "{path}");
            if !node["default"].is_null() && node["default"] != json!({}) {
                assert_eq!(node["default"], theirs["default"], "{path}");
            }
        }
        let is_shallow = |path: &&String| {
            path.matches('.').count() <= 2
                && !path.contains(['*', '['])
                && !path.contains("Defaults.")
        };
        let missing: Vec<_> = real
            .keys()
            .filter(is_shallow)
            .filter(|path| path.contains('.') && !compact.contains_key(*path))
            .collect();
        assert!(missing.is_empty(), "{missing:?}");
    }
}

#[test]
#[ignore = "needs the upstream data"]
fn every_path_that_an_entry_writes_is_in_its_childs_crd() {
    for child in Catalogue::openstack().children() {
        let real = upstream(child.kind);
        let leaves = child.certificates.iter().chain(
            child
                .groups
                .iter()
                .filter_map(|group| Some(&group.certificate.as_ref()?.1)),
        );
        let checked: Vec<_> = child
            .rules
            .iter()
            .map(|rule| match rule.constraint {
                Constraint::Having(field) => rule.path.join(field),
                Constraint::Probe => rule.path.to_string().trim_end_matches('*').into(),
                _ => rule.path.clone(),
            })
            .collect();
        let paths = child
            .inherits
            .iter()
            .map(|(_, path)| path)
            .chain(child.images.iter().map(|image| &image.to))
            .chain(
                leaves
                    .flat_map(|leaf| leaf.to.iter().chain(leaf.sets.iter().map(|(path, _)| path))),
            )
            .chain(child.credentials.iter().map(|credential| &credential.to))
            .chain(child.groups.iter().map(|group| &group.base))
            .chain(
                child
                    .groups
                    .iter()
                    .filter_map(|group| group.switch.as_ref()),
            )
            .chain(child.deprecated.iter().map(|(path, _)| path))
            .chain(child.fills.iter().map(|(path, _)| path))
            .chain(&checked)
            .chain(child.key_limits.iter().map(|(path, _)| path))
            .chain(&child.trusting);
        for path in paths {
            assert!(
                real.keys().any(|known| {
                    Path::from(known.as_str()).matches(Path::from("spec").join(path).steps())
                }),
                "{} has no {path}",
                child.kind.name
            );
        }
    }
}
