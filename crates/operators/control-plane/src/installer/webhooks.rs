//! What an operator needs in order to serve admission webhooks.

use kube::api::DynamicObject;
use serde_json::{Value, json};

use super::names::pod_labels;
use crate::api::strings;
use crate::builtin::{MUTATING, VALIDATING};
use crate::catalogue::ServiceOperator;
use crate::kinds::{CERTIFICATE, ISSUER, Kind, SERVICE};

pub(super) const CONFIGURATIONS: [Kind; 2] = [MUTATING, VALIDATING];

pub(super) fn secret_name(operator: &str) -> String {
    format!("{operator}-operator-webhook-server-cert")
}

pub(super) fn configuration_name(operator: &str, kind: Kind) -> String {
    let effect = if kind == MUTATING {
        "mutating"
    } else {
        "validating"
    };
    format!("{operator}-operator-{effect}-webhook-configuration")
}

/// Its Issuer, Certificate, Service and two configurations; nothing if it admits no kind.
pub(super) fn render(operator: &ServiceOperator, namespace: &str) -> Vec<(Kind, DynamicObject)> {
    if operator.admits.is_empty() {
        return Vec::new();
    }
    let [issuer, certificate, service] = ["selfsigned-issuer", "serving-cert", "webhook-service"]
        .map(|part| format!("{}-operator-{part}", operator.name));
    let host = format!("{service}.{namespace}.svc");
    let certificate_spec = json!({
        "dnsNames": [host, format!("{host}.cluster.local")],
        "issuerRef": {"kind": ISSUER.name, "name": issuer},
        "privateKey": {"algorithm": "ECDSA", "size": 256},
        "secretName": secret_name(operator.name),
    });
    let service_spec = json!({
        "selector": pod_labels(operator.name),
        "ports": [{"port": 443, "targetPort": 9443, "protocol": "TCP"}],
    });
    let with_spec = |kind: Kind, name, spec| (kind, kind.object(name, json!({"spec": spec})));
    let mut all = vec![
        with_spec(ISSUER, &issuer, json!({"selfSigned": {}})),
        with_spec(CERTIFICATE, &certificate, certificate_spec),
        with_spec(SERVICE, &service, service_spec),
    ];
    let ca = format!("{namespace}/{certificate}");
    all.extend(CONFIGURATIONS.map(|kind| {
        let webhooks = json!({"webhooks": webhooks(operator, kind, namespace, &service)});
        let mut configuration = kind.object(&configuration_name(operator.name, kind), webhooks);
        configuration.metadata.annotations =
            Some(strings([("cert-manager.io/inject-ca-from", &ca)]));
        (kind, configuration)
    }));
    all
}

/// Names and paths are those that controller-runtime gives a kind.
fn webhooks(operator: &ServiceOperator, kind: Kind, namespace: &str, service: &str) -> Value {
    let verb = if kind == MUTATING {
        "mutate"
    } else {
        "validate"
    };
    let all = operator.admits.iter().map(|admitted| {
        let (group, singular) = (admitted.group, admitted.singular);
        let mut operations = vec!["CREATE", "UPDATE"];
        operations.extend((kind == VALIDATING && admitted.validates_deletion).then_some("DELETE"));
        let path = format!("/{verb}-{group}-openstack-org-v1beta1-{singular}");
        json!({
            "name": format!("{}{singular}-v1beta1.kb.io", &verb[..1]),
            "admissionReviewVersions": ["v1"],
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": namespace, "name": service, "path": path}},
            "rules": [{
                "apiGroups": [format!("{group}.openstack.org")],
                "apiVersions": ["v1beta1"],
                "resources": [admitted.plural],
                "operations": operations,
                "scope": "*",
            }],
        })
    });
    all.collect()
}

fn clients(configuration: &DynamicObject) -> impl Iterator<Item = &Value> {
    let webhooks = configuration.data["webhooks"].as_array();
    webhooks.into_iter().flatten().map(|it| &it["clientConfig"])
}

/// Whether cert-manager has told the API server which CA to trust.
pub(super) fn has_ca(configuration: &DynamicObject) -> bool {
    clients(configuration).all(|client| client["caBundle"].is_string())
}

pub(super) fn is_served_from(configuration: &DynamicObject, namespace: &str) -> bool {
    clients(configuration).all(|client| client["service"]["namespace"] == namespace)
}
