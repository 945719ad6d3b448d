//! What the API server makes of the values of built-in kinds: it respells quantities, and fills in
//! defaults. Only defaults inside atomic values are listed, since no other is the applier's to own.

use serde_json::{Map, Value, json};

use crate::quantity;

const WORKLOADS: &[&str] = &[
    "v1/Pod",
    "v1/PodTemplate",
    "v1/ReplicationController",
    "apps/v1/DaemonSet",
    "apps/v1/Deployment",
    "apps/v1/ReplicaSet",
    "apps/v1/StatefulSet",
    "batch/v1/CronJob",
    "batch/v1/Job",
];

/// Where a value lies in an object: the names of the fields that lead to it, through any lists.
#[derive(Clone)]
pub(super) struct Place<'a> {
    /// Such as `apps/v1/Deployment`.
    kind: &'a str,
    path: Vec<&'a str>,
}

impl<'a> Place<'a> {
    pub fn root(kind: &'a str) -> Self {
        let path = Vec::new();
        Self { kind, path }
    }

    pub fn child(&self, field: &'a str) -> Self {
        let mut child = self.clone();
        child.path.push(field);
        child
    }

    /// Whether `wanted`, which replaces the value here whole, would be stored as `live`.
    pub fn stores_as(&self, wanted: &Value, live: &Value) -> bool {
        match (wanted, live) {
            _ if wanted == live => true,
            (Value::Object(wanted), Value::Object(live)) => {
                let (wanted, live) = (self.with_defaults(wanted), self.with_defaults(live));
                wanted.len() == live.len()
                    && wanted.iter().all(|(field, wanted)| {
                        let live = live.get(field);
                        live.is_some_and(|live| self.child(field).stores_as(wanted, live))
                    })
            }
            (Value::Array(wanted), Value::Array(live)) => {
                let mut pairs = wanted.iter().zip(live);
                wanted.len() == live.len() && pairs.all(|(a, b)| self.stores_as(a, b))
            }
            _ => self.precision().is_some_and(|step| {
                let both = amount(wanted).zip(amount(live));
                both.is_some_and(|(wanted, live)| wanted.next_multiple_of(step) == live)
            }),
        }
    }

    fn is_workload(&self) -> bool {
        WORKLOADS.contains(&self.kind)
    }

    /// If a quantity lies here, the billionths that it is rounded up to.
    fn precision(&self) -> Option<u128> {
        const RESOURCE_LIST: Option<u128> = Some(1_000_000);
        match (self.kind, self.path.as_slice()) {
            (_, [.., "resources", "limits" | "requests", _] | [.., "spec", "overhead", _])
                if self.is_workload() =>
            {
                RESOURCE_LIST
            }
            (_, [.., "emptyDir", "sizeLimit"] | [.., "resourceFieldRef", "divisor"])
                if self.is_workload() =>
            {
                Some(1)
            }
            ("v1/PersistentVolumeClaim", ["spec", "resources", _, _])
            | ("v1/PersistentVolume", ["spec", "capacity", _])
            | ("v1/ResourceQuota", ["spec", "hard", _])
            | ("v1/LimitRange", ["spec", "limits", _, _]) => RESOURCE_LIST,
            (
                "autoscaling/v2/HorizontalPodAutoscaler",
                [.., "target", "value" | "averageValue"],
            ) => Some(1),
            _ => None,
        }
    }

    fn with_defaults(&self, fields: &Map<String, Value>) -> Map<String, Value> {
        let mut fields = fields.clone();
        // Some releases write a `creationTimestamp` of null into each template.
        fields.retain(|field, value| !(field == "creationTimestamp" && value.is_null()));
        if let Value::Object(defaults) = self.defaults(&fields) {
            for (field, default) in defaults {
                fields.entry(field).or_insert(default);
            }
        }
        fields
    }

    fn defaults(&self, fields: &Map<String, Value>) -> Value {
        const RBAC: &str = "rbac.authorization.k8s.io";
        let group = self.kind.split('/').next().unwrap_or_default();
        if self.is_workload() {
            return self.workload_defaults();
        }
        match (self.kind, self.path.as_slice()) {
            ("networking.k8s.io/v1/NetworkPolicy", ["spec", "ingress" | "egress", "ports"])
            | ("v1/Endpoints", ["subsets", "ports"]) => json!({"protocol": "TCP"}),
            ("discovery.k8s.io/v1/EndpointSlice", ["ports"]) => {
                json!({"protocol": "TCP", "name": ""})
            }
            (_, ["subjects"]) if group == RBAC => {
                let is_account = fields.get("kind").is_some_and(|it| it == "ServiceAccount");
                json!({"apiGroup": if is_account { "" } else { RBAC }})
            }
            (_, ["roleRef"]) if group == RBAC => json!({"apiGroup": RBAC}),
            (_, path) if group == "admissionregistration.k8s.io" => match path {
                ["webhooks", "rules"] | ["spec", _, "resourceRules" | "excludeResourceRules"] => {
                    json!({"scope": "*"})
                }
                ["spec", "matchConstraints" | "matchResources"] => {
                    json!({"matchPolicy": "Equivalent", "namespaceSelector": {}, "objectSelector": {}})
                }
                _ => Value::Null,
            },
            _ => Value::Null,
        }
    }

    fn workload_defaults(&self) -> Value {
        match self.path.as_slice() {
            [.., "fieldRef"] => json!({"apiVersion": "v1"}),
            [.., "resourceFieldRef"] => json!({"divisor": "0"}),
            [.., "sources", "serviceAccountToken"] => json!({"expirationSeconds": 3600}),
            [.., "onPodConditions"] => json!({"status": "True"}),
            ["spec", "volumeClaimTemplates"] => {
                json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": {}})
            }
            ["spec", "volumeClaimTemplates", "spec"] => json!({"volumeMode": "Filesystem"}),
            ["spec", "volumeClaimTemplates", "status"] => json!({"phase": "Pending"}),
            _ => Value::Null,
        }
    }
}

/// In billionths. A negative quantity has none, and so equals only its own spelling.
fn amount(value: &Value) -> Option<u128> {
    let parsed = match value {
        Value::String(text) => quantity::parse(text),
        Value::Number(number) => quantity::parse(&number.to_string()),
        _ => None,
    };
    parsed?.try_into().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at<'a>(kind: &'a str, path: &'a str) -> Place<'a> {
        let path = path.split('.').collect();
        Place { kind, path }
    }

    #[test]
    fn amounts_are_compared_only_where_a_quantity_lies() {
        let path = "spec.template.spec.containers.resources.limits.cpu";
        let (cpu, half, stored) = (at("apps/v1/Deployment", path), json!("0.5"), json!("500m"));
        assert!(cpu.stores_as(&half, &stored));
        assert!(cpu.stores_as(&json!(2), &json!("2")));
        assert!(cpu.stores_as(&json!("100u"), &json!("1m")));
        assert!(!cpu.stores_as(&json!("1G"), &json!("1Gi")));
        assert!(!at("a.test/v1/Deployment", path).stores_as(&half, &stored));
        let variable = at(
            "apps/v1/Deployment",
            "spec.template.spec.containers.env.value",
        );
        assert!(!variable.stores_as(&half, &stored));
    }

    #[test]
    fn a_default_in_an_atomic_value_is_no_difference_but_a_withdrawn_field_is() {
        let claims = at("apps/v1/StatefulSet", "spec.volumeClaimTemplates");
        let wanted = json!([{"metadata": {"name": "a"}, "spec": {"resources": {"requests": {"storage": "1024Mi"}}}}]);
        let live = json!([{
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "status": {"phase": "Pending"},
            "metadata": {"name": "a", "creationTimestamp": null},
            "spec": {"volumeMode": "Filesystem", "resources": {"requests": {"storage": "1Gi"}}},
        }]);
        assert!(claims.stores_as(&wanted, &live));
        for (field, value) in [("volumeMode", "Block"), ("storageClassName", "")] {
            let mut live = live.clone();
            live[0]["spec"][field] = json!(value);
            assert!(!claims.stores_as(&wanted, &live), "{field}");
        }
    }

    #[test]
    fn an_empty_selector_is_a_difference() {
        let rules = at("networking.k8s.io/v1/NetworkPolicy", "spec.ingress");
        let live =
            json!([{"from": [{"podSelector": {}}], "ports": [{"port": 1, "protocol": "TCP"}]}]);
        let from = |peer| json!([{"from": [peer], "ports": [{"port": 1}]}]);
        assert!(rules.stores_as(&from(json!({"podSelector": {}})), &live));
        assert!(!rules.stores_as(
            &from(json!({"podSelector": {}, "namespaceSelector": {}})),
            &live
        ));
    }
}
