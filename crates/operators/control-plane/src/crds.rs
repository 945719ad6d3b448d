//! Compact CRDs for the two kinds, generated from the catalogue.
//!
//! They describe what the operator reads. A template keeps unknown fields, and the child's own
//! CRD checks it. Nothing in a template is required, so manifests need no webhook to be accepted.

pub(crate) mod neighbours;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use serde_json::{Map, Value, json};

use crate::api::plane::{CA_DURATION, EXPIRATION_DAYS, GRACE_PERIOD_DAYS, LEAF_DURATION, ROLES};
use crate::catalogue::{Catalogue, Child, ImageField, Naming, Service, Switch};
use crate::kinds::{Kind, PLANE, VERSION};
use crate::path::{Path, Step};

type Crd = Result<CustomResourceDefinition, serde_json::Error>;

pub(crate) fn plane(catalogue: &Catalogue) -> Crd {
    let bus = json!({"type": "object", "required": ["cluster"], "properties": {
        "cluster": {"type": "string", "minLength": 1}, "user": text(), "vhost": text(),
    }});
    let mut spec = object(json!({
        "secret": text(),
        "storageClass": text(),
        "nodeSelector": map(text()),
        "topologyRef": object(json!({"name": text(), "namespace": text()})),
        "messagingBus": bus,
        "notificationsBus": bus,
        "notificationsBusInstance": text(),
        "extraMounts": list(open()),
        "tls": tls(),
        "applicationCredential": top_level_credential(),
    }));
    for service in &catalogue.services {
        spec["properties"][service.section] = section(service);
    }
    let status = json!({
        "containerImages": images(catalogue.image_fields()),
        "deployedVersion": text(),
        "deployedOVNVersion": text(),
        "tls": object(json!({"caBundleSecretName": text(), "caList": list(object(json!({"name": text(), "expires": text()})))})),
    });
    let columns = [
        ("Status", ".status.conditions[0].status"),
        ("Message", ".status.conditions[0].message"),
    ];
    crd(
        PLANE,
        &["osctlplane", "osctlplanes", "oscp", "oscps"],
        "30",
        &columns,
        spec,
        status,
    )
}

pub(crate) fn version(catalogue: &Catalogue) -> Crd {
    let settable = || {
        catalogue
            .image_fields()
            .into_iter()
            .filter(|field| field.is_settable())
    };
    let spec =
        object(json!({"targetVersion": text(), "customContainerImages": images(settable())}));
    let status = json!({
        "availableVersion": text(),
        "deployedVersion": text(),
        "containerImages": images(catalogue.image_fields()),
        "containerImageVersionDefaults": map(map(text())),
        "serviceDefaults": map(text()),
        "availableServiceDefaults": map(map(text())),
        "trackedCustomImages": map(images(settable())),
    });
    let columns = [
        ("Target Version", ".spec.targetVersion"),
        ("Available Version", ".status.availableVersion"),
        ("Deployed Version", ".status.deployedVersion"),
    ];
    crd(VERSION, &["osv", "osvs"], "20", &columns, spec, status)
}

fn crd(
    kind: Kind,
    short_names: &[&str],
    restore_order: &str,
    columns: &[(&str, &str)],
    spec: Value,
    mut status: Value,
) -> Crd {
    let resource = kind.resource();
    status["observedGeneration"] = json!({"type": "integer", "format": "int64"});
    status["conditions"] = list(object(json!({
        "type": text(), "status": text(), "reason": text(), "severity": text(), "message": text(),
        "lastTransitionTime": {"type": "string", "format": "date-time"},
    })));
    let columns: Vec<_> = columns
        .iter()
        .map(|(name, path)| json!({"name": name, "jsonPath": path, "type": "string"}))
        .collect();
    let schema =
        object(Map::from_iter([("spec".into(), spec), ("status".into(), object(status))]).into());
    serde_json::from_value(json!({
        "metadata": {
            "name": kind.crd_name(),
            "labels": {
                "backup.openstack.org/category": "controlplane",
                "backup.openstack.org/restore": "true",
                "backup.openstack.org/restore-order": restore_order,
            },
        },
        "spec": {
            "group": resource.group,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural, "singular": kind.name.to_lowercase(), "shortNames": short_names},
            "versions": [{
                "name": resource.version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "additionalPrinterColumns": columns,
                "schema": {"openAPIV3Schema": schema},
            }],
        },
    }))
}

fn section(service: &Service) -> Value {
    let mut section = object(json!({}));
    if let Switch::Own { default } = service.switch {
        section["properties"]["enabled"] = flag(default);
    }
    for child in &service.children {
        *node(&mut section, &child.template, || object(json!({}))) = template(child);
        if let Naming::Unique(_) = child.naming {
            section["properties"]["uniquePodNames"] = flag(false);
            section["properties"]["serviceName"] = text();
        }
        for place in child
            .groups
            .iter()
            .filter_map(|group| group.route_override.as_ref())
        {
            *node(&mut section, place, || object(json!({}))) = route_override();
        }
        for credential in &child.credentials {
            section["properties"][credential.settings] = credential_settings();
        }
    }
    section
}

/// An open object with the defaults that the catalogue knows, stored as upstream's CRD stores them.
fn template(child: &Child) -> Value {
    let mut template = open();
    for (path, default) in &child.schema.defaults {
        let field = node(&mut template, path, open);
        match default {
            Value::String(_) => *field = text(),
            Value::Bool(_) => *field = json!({"type": "boolean"}),
            Value::Number(_) => *field = json!({"type": "integer"}),
            _ => {}
        }
        field["default"] = default.clone();
    }
    template
}

/// The schema of the place `path`, with `blank` for objects that have none yet.
fn node<'s>(root: &'s mut Value, path: &Path, blank: fn() -> Value) -> &'s mut Value {
    path.steps().iter().fold(root, |parent, step| {
        let inner = match step {
            Step::Key(key) => &mut parent["properties"][key],
            Step::EveryKey if parent.get("additionalProperties").is_some() => {
                &mut parent["additionalProperties"]
            }
            Step::EveryItem if parent.get("items").is_some() => &mut parent["items"],
            Step::EveryKey => {
                *parent = map(Value::Null);
                &mut parent["additionalProperties"]
            }
            Step::EveryItem => {
                *parent = list(Value::Null);
                &mut parent["items"]
            }
        };
        if inner.is_null() {
            *inner = blank();
        }
        inner
    })
}

fn tls() -> Value {
    let lifetime = |duration| json!({"duration": with_default(text(), json!(duration)), "renewBefore": text()});
    let filled = |properties| with_default(object(properties), json!({}));
    let mut root = lifetime(CA_DURATION);
    root["customIssuer"] = text();
    let ca = json!({"ca": filled(root), "cert": filled(lifetime(LEAF_DURATION))});
    let mut ingress = ca.clone();
    ingress["enabled"] = flag(true);
    let ca = filled(ca);
    let pod_level = json!({"enabled": flag(true), "internal": ca, "libvirt": ca, "ovn": ca});
    filled(
        json!({"caBundleSecretName": text(), "ingress": filled(ingress), "podLevel": filled(pod_level)}),
    )
}

fn credential_settings() -> Value {
    let rule = json!({"type": "object", "required": ["service", "method", "path"], "properties": {
        "service": text(), "method": text(), "path": text(),
    }});
    object(json!({
        "enabled": flag(false),
        "expirationDays": {"type": "integer", "minimum": 2},
        "gracePeriodDays": {"type": "integer", "minimum": 1},
        "roles": list(text()),
        "unrestricted": {"type": "boolean"},
        "accessRules": list(rule),
    }))
}

fn top_level_credential() -> Value {
    let mut settings = credential_settings();
    let defaults = [
        ("expirationDays", json!(EXPIRATION_DAYS)),
        ("gracePeriodDays", json!(GRACE_PERIOD_DAYS)),
        ("roles", json!(ROLES)),
        ("unrestricted", json!(false)),
    ];
    for (field, default) in defaults {
        settings["properties"][field]["default"] = default;
    }
    settings
}

fn route_override() -> Value {
    let metadata = object(json!({"labels": map(text()), "annotations": map(text())}));
    object(
        json!({"route": object(json!({"metadata": metadata, "spec": open()})), "tls": object(json!({"secretName": text()}))}),
    )
}

fn images(fields: impl IntoIterator<Item = ImageField>) -> Value {
    let property = |field: ImageField| {
        (
            field.0.to_owned(),
            if field.is_map() { map(text()) } else { text() },
        )
    };
    object(
        fields
            .into_iter()
            .map(property)
            .collect::<Map<_, _>>()
            .into(),
    )
}

fn text() -> Value {
    json!({"type": "string"})
}

fn flag(default: bool) -> Value {
    json!({"type": "boolean", "default": default})
}

fn open() -> Value {
    json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true})
}

fn object(properties: Value) -> Value {
    typed("object", "properties", properties)
}

fn map(values: Value) -> Value {
    typed("object", "additionalProperties", values)
}

fn list(items: Value) -> Value {
    typed("array", "items", items)
}

fn typed(type_: &str, key: &str, inner: Value) -> Value {
    Map::from_iter([("type".into(), type_.into()), (key.into(), inner)]).into()
}

fn with_default(mut schema: Value, default: Value) -> Value {
    schema["default"] = default;
    schema
}
