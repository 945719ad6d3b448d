//! The optional discovery files, for an operator that lists or patches types it has no table for.

use anyhow::Result;
use clap::ValueEnum;
use knockon_sdk::{Run, host};
use serde_json::Value;

use crate::clusters::{ClusterType, Clusters};

const FILES: [&str; 2] = [
    "aggregated-discovery-api.yaml",
    "aggregated-discovery-apis.yaml",
];

/// The lists that nest in a document, each with the field that names its items.
const LEVELS: [(&str, &str); 3] = [
    ("items", "/metadata/name"),
    ("versions", "/version"),
    ("resources", "/resource"),
];

/// The files by name. They replace the operator's table, so they cover all of its clusters.
pub(crate) async fn files(run: &Run, clusters: &Clusters) -> Result<Vec<(&'static str, Value)>> {
    let mut files = Vec::<(_, Value)>::new();
    for cluster in clusters.of_each(ClusterType::value_variants().iter().copied()) {
        let documents = host::discovery_documents(run, cluster).await?;
        if files.is_empty() {
            files.extend(FILES.into_iter().zip(documents));
        } else {
            for ((_, merged), document) in files.iter_mut().zip(&documents) {
                merge(merged, document, &LEVELS);
            }
        }
    }
    Ok(files)
}

fn merge(merged: &mut Value, other: &Value, levels: &[(&str, &str)]) {
    let [(list, name), inner @ ..] = levels else {
        return;
    };
    let Some(items) = merged.get_mut(list).and_then(Value::as_array_mut) else {
        return;
    };
    for item in other[list].as_array().into_iter().flatten() {
        match items
            .iter_mut()
            .find(|it| it.pointer(name) == item.pointer(name))
        {
            Some(known) => merge(known, item, inner),
            None => items.push(item.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn group(name: &str, resources: &[&str]) -> Value {
        let resources: Vec<_> = resources.iter().map(|it| json!({"resource": it})).collect();
        json!({"metadata": {"name": name}, "versions": [{"version": "v1", "resources": resources}]})
    }

    #[test]
    fn the_types_of_two_clusters_are_each_listed_once() {
        let mut merged = json!({"items": [group("a", &["x"])]});
        let other = json!({"items": [group("b", &["z"]), group("a", &["y", "x"])]});
        merge(&mut merged, &other, &LEVELS);
        assert_eq!(
            merged,
            json!({"items": [group("a", &["x", "y"]), group("b", &["z"])]})
        );
    }
}
