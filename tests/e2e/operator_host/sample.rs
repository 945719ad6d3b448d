//! An operator with the controllers, and the traps, of multi-operator-manager's sample.

use std::path::Path;

use knockon_sandbox::crd::{Scope, StandIn};
use serde_json::{Value, json};

use super::operator::{Call, Operator, Request, entry};
use crate::support::{Objects, Stack};

pub const CONFIG: &str = "config.openshift.io/v1";
pub const OPERATOR: &str = "operator.openshift.io/v1";
pub const LABEL: (&str, &str) = (
    "operator.openshift.io/controller-instance-name",
    "oauth-apiserver-RevisionController",
);
pub const CONDITION: &str = "ResourceSyncControllerDegraded";
pub const STALE: &str = "WebhookAuthenticatorCertApprover_OpenShiftAuthenticatorDegraded";
const SYNC_MANAGER: &str = "sample-operator-example-ResourceSync";

/// The names of the sample's objects. A suffix keeps tests apart.
pub struct Sample {
    /// Of every cluster-scoped object.
    pub name: String,
    pub home: String,
    pub eventing: String,
    pub labelled: String,
    pub referenced: String,
}

pub fn crds() -> Vec<Value> {
    let crd =
        |group, kind, plural| json!(StandIn::new(group, "v1", kind, plural, Scope::Cluster).crd());
    let mut authentications = crd("operator.openshift.io", "Authentication", "authentications");
    let condition = json!({
        "type": "object", "x-kubernetes-preserve-unknown-fields": true,
        "required": ["type"], "properties": {"type": {"type": "string"}},
    });
    authentications["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] = json!({
        "status": {"type": "object", "properties": {"conditions": {
            "type": "array", "items": condition,
            "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"],
        }}},
    });
    vec![
        authentications,
        crd("config.openshift.io", "Ingress", "ingresses"),
        crd("config.openshift.io", "Proxy", "proxies"),
    ]
}

impl Sample {
    pub fn new(suffix: &str) -> Self {
        Self {
            name: format!("cluster{suffix}"),
            home: format!("openshift-authentication{suffix}"),
            eventing: format!("openshift-example-operator{suffix}"),
            labelled: format!("openshift-oauth-apiserver{suffix}"),
            referenced: format!("openshift-config{suffix}"),
        }
    }

    pub fn operator(&self, dir: &Path) -> Operator {
        let labelled = json!({
            "version": "v1", "resource": "secrets", "namespace": self.labelled,
            "labelSelector": {"matchLabels": {LABEL.0: LABEL.1}},
        });
        let path = r#"$.spec.componentRoutes[?(@.name == "my-route" && @.namespace == "openshift-authentication")].servingCertKeyPairSecret.name"#;
        let reference = json!({
            "type": "ImplicitNamespacedReference",
            "referringResource": self.ingress(),
            "implicitNamespacedReference":
                {"version": "v1", "resource": "secrets", "namespace": self.referenced, "nameJSONPath": path},
        });
        let proxy = entry(&format!("{CONFIG}/proxies"), "", &self.name);
        let inputs = json!({
            "exactResources": [proxy, self.config_map("fail-check"), self.config_map("foo"), self.ingress()],
            "labelSelectedResources": [labelled],
            "resourceReferences": [reference],
        });
        let unserved = entry("oauth.openshift.io/v1/oauthclients", "", &self.name);
        let outputs = json!({
            "configurationResources": {"exactResources": [self.ingress()]},
            "managementResources":
                {"exactResources": [self.authentication()], "eventingNamespaces": [self.eventing]},
            "userWorkloadResources": {"exactResources": [unserved, self.config_map("foo")]},
        });
        Operator::new(dir, &format!("sample-{}", self.name), &inputs, &outputs)
    }

    /// Creates what the sample needs, but for its CRDs.
    pub async fn prepare(&self, stack: &Stack) {
        for namespace in [&self.home, &self.eventing] {
            stack.create_namespace(namespace).await;
        }
        let object =
            json!({"metadata": {"name": self.name}, "spec": {"managementState": "Managed"}});
        stack
            .objects(OPERATOR, "Authentication")
            .apply(object)
            .await;
    }

    pub fn config_maps(&self, stack: &Stack) -> Objects {
        stack.objects("v1", "ConfigMap").in_namespace(&self.home)
    }

    fn config_map(&self, name: &str) -> Value {
        entry("v1/configmaps", &self.home, name)
    }

    fn ingress(&self) -> Value {
        entry(&format!("{CONFIG}/ingresses"), "", &self.name)
    }

    fn authentication(&self) -> Value {
        entry(&format!("{OPERATOR}/authentications"), "", &self.name)
    }

    /// Runs every controller once, and ends the call.
    pub fn play(&self, call: &Call) {
        let (results, status) = self.work(call, call.flag("--now").unwrap());
        call.finish(&results, status);
    }

    /// Writes the requests, and returns the results and the exit status.
    pub fn work(&self, call: &Call, now: &str) -> (Value, u8) {
        self.count(call);
        let ingress = json!({"apiVersion": CONFIG, "kind": "Ingress", "metadata": {"name": self.name}, "spec": {}});
        call.write(Request::new(
            "Configuration",
            "Create",
            &self.ingress(),
            ingress,
        ));
        self.emit_event(call, now);
        self.keep_conditions(call, now);

        let fails = call.get(&self.config_map("fail-check")).is_some();
        let controllers = [
            "Demo",
            "FailureGenerator",
            "IngressCreator",
            "RemoveStaleConditions",
            "example-ResourceSync",
        ];
        let mut results = controllers
            .map(|name| json!({"controllerName": format!("sample-operator-{name}"), "status": "Succeeded"}));
        if fails {
            results[1]["status"] = json!("Failed");
            results[1]["errors"] = json!([{"message": "fail the process"}]);
        }
        (json!(results), fails.into())
    }

    fn count(&self, call: &Call) {
        let target = self.config_map("foo");
        let request = if let Some(mut object) = call.get(&target) {
            let counter: u32 = object["data"]["counter"].as_str().unwrap().parse().unwrap();
            object["data"]["counter"] = json!((counter + 1).to_string());
            Request::new("UserWorkload", "Update", &target, object)
        } else {
            let metadata =
                json!({"name": "foo", "namespace": self.home, "creationTimestamp": null});
            let object = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"counter": "1"}});
            Request::new("UserWorkload", "Create", &target, object)
        };
        call.write(request);
    }

    fn emit_event(&self, call: &Call, now: &str) {
        let name = format!(
            "example-operator.{}",
            now.replace(|c: char| !c.is_ascii_digit(), "")
        );
        let event = json!({
            "apiVersion": "v1", "kind": "Event", "metadata": {"name": name}, "reason": "must",
            "involvedObject": {"kind": "Deployment", "namespace": self.eventing, "name": "example-operator"},
        });
        call.write(Request::new(
            "Management",
            "Create",
            &entry("v1/events", &self.eventing, &name),
            event,
        ));
    }

    fn keep_conditions(&self, call: &Call, now: &str) {
        let entry = self.authentication();
        let object = call.get(&entry).expect("an output is also an input");
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let managers = items(&object["metadata"]["managedFields"]);
        if !managers.iter().any(|it| it["manager"] == SYNC_MANAGER) {
            let condition =
                json!({"type": CONDITION, "status": "False", "lastTransitionTime": now});
            let body = json!({
                "apiVersion": OPERATOR, "kind": "Authentication", "metadata": {"name": self.name},
                "status": {"conditions": [condition]},
            });
            let options = json!({"fieldManager": SYNC_MANAGER, "force": true});
            call.write(Request::new("Management", "ApplyStatus", &entry, body).options(options));
        }
        if let Some(index) = items(&object["status"]["conditions"])
            .iter()
            .position(|it| it["type"] == STALE)
        {
            let path = format!("/status/conditions/{index}");
            let operations = json!([
                {"op": "test", "path": format!("{path}/type"), "value": STALE},
                {"op": "remove", "path": path},
            ]);
            call.write(
                Request::new("Management", "PatchStatus", &entry, operations)
                    .patch_type("json-patch"),
            );
        }
    }
}
