//! Compact CRDs for OpenStackClient and OpenStack.

use serde_json::{Value, json};

use super::{Crd, crd, list, map, object, open, text};
use crate::catalogue::{Catalogue, UPSTREAM};
use crate::client::{CLIENT, CONFIG_MAP_NAME, SECRET_NAME};
use crate::installer::OPENSTACK;
use crate::kinds::Kind;

pub(crate) fn client() -> Crd {
    let spec = object(json!({
        "containerImage": text(),
        "openStackConfigMap": {"type": "string", "default": CONFIG_MAP_NAME},
        "openStackConfigSecret": {"type": "string", "default": SECRET_NAME},
        "caBundleSecretName": text(),
        "nodeSelector": map(text()),
        "env": by_name(json!({"name": text(), "value": text(), "valueFrom": open()})),
    }));
    let status = json!({"podName": text(), "hash": map(text())});
    unrestored(CLIENT, &["osclient", "osclients"], spec, status)
}

pub(crate) fn openstack(catalogue: &Catalogue) -> Crd {
    let operators = catalogue.operators().into_iter().map(|it| it.name);
    let names: Vec<_> = operators.chain([UPSTREAM]).collect();
    let amounts = map(json!({"x-kubernetes-int-or-string": true}));
    let count = json!({"type": "integer"});
    let toleration = json!({
        "key": text(), "operator": text(), "value": text(), "effect": text(),
        "tolerationSeconds": count,
    });
    let overrides = by_name(json!({
        "name": {"type": "string", "enum": names},
        "replicas": {"type": "integer", "minimum": 0, "maximum": 1},
        "controllerManager": object(json!({
            "resources": object(json!({"requests": amounts, "limits": amounts})),
        })),
        "tolerations": list(object(toleration)),
    }));
    let status = json!({
        "releaseVersion": text(),
        "totalOperatorCount": count,
        "enabledOperatorCount": count,
        "disabledOperatorCount": count,
        "deployedOperatorCount": count,
    });
    let spec = object(json!({"operatorOverrides": overrides}));
    unrestored(OPENSTACK, &[], spec, status)
}

fn by_name(properties: Value) -> Value {
    let mut item = object(properties);
    item["required"] = json!(["name"]);
    let mut items = list(item);
    items["x-kubernetes-list-type"] = json!("map");
    items["x-kubernetes-list-map-keys"] = json!(["name"]);
    items
}

/// Without the labels by which a backup restores a kind.
fn unrestored(kind: Kind, short_names: &[&str], spec: Value, status: Value) -> Crd {
    let columns = [
        ("Status", ".status.conditions[0].status"),
        ("Message", ".status.conditions[0].message"),
    ];
    let mut crd = crd(kind, short_names, "", &columns, spec, status)?;
    crd.metadata.labels = None;
    Ok(crd)
}
