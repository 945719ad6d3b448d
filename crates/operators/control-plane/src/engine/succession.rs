//! Taking objects over from upstream's operator.
//!
//! It wrote by update, so its field manager owns what it set, and an apply could remove none of it.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Map, json};

use crate::api::plane::{Plane, is_owned_by};
use crate::cluster::FieldTransfer;
use crate::kinds::{Kind, ROUTE};

/// Upstream's field manager, named after its binary. The service operators have the same one, but
/// keep nothing in a child's spec, since upstream overwrites all of it.
const UPSTREAM: &str = "manager";

/// What must change hands before `wanted` is applied over `live`.
pub(super) fn handover(
    plane: &Plane,
    kind: Kind,
    live: &DynamicObject,
    wanted: &DynamicObject,
) -> Option<FieldTransfer> {
    let reference = format!("k:{}", json!({"uid": plane.metadata.uid}));
    let is_predecessor = |entry: &&ManagedFieldsEntry| {
        let made_it_the_planes = entry
            .fields_v1
            .iter()
            .any(|fields| fields.0["f:metadata"]["f:ownerReferences"][&reference].is_object());
        entry.operation.as_deref() == Some("Update")
            && entry.subresource.is_none()
            && (made_it_the_planes || entry.manager.as_deref() == Some(UPSTREAM))
    };
    let predecessors = live.managed_fields().iter().filter(is_predecessor);
    let managers: Vec<_> = predecessors
        .filter_map(|entry| entry.manager.clone())
        .collect();
    (!managers.is_empty() && is_owned_by(live, &plane.metadata)).then(|| FieldTransfer {
        live: live.clone(),
        managers,
        paths: paths(kind, live, wanted),
    })
}

/// All of the content, and the labels and annotations that the plane sets.
fn paths(kind: Kind, live: &DynamicObject, wanted: &DynamicObject) -> Vec<Vec<String>> {
    let path = |steps: &[&str]| steps.iter().copied().map(String::from).collect();
    let labels = wanted
        .labels()
        .keys()
        .map(|key| path(&["metadata", "labels", key]));
    let annotations = wanted
        .annotations()
        .keys()
        .map(|key| path(&["metadata", "annotations", key]));
    let mut paths: Vec<_> = labels.chain(annotations).collect();
    if kind == ROUTE && wanted.data["spec"]["host"].is_null() {
        // An assigned host is not the plane's to remove.
        let fields = live.data["spec"]
            .as_object()
            .into_iter()
            .flat_map(Map::keys);
        let fields = fields.filter(|field| *field != "host");
        paths.extend(fields.map(|field| path(&["spec", field])));
    } else {
        paths.extend([path(&["spec"]), path(&["data"])]);
    }
    paths
}
