//! Planning an edit, making it with kubectl, and comparing the two.

use std::collections::BTreeMap;

use knockon_api::plan::{Action, Change, Outcome, Plan, without_bookkeeping};
use serde_json::{Value, json};

use super::{plan, until_at_rest, write_file};
use crate::{
    explain::User,
    support::{Objects, Stack, eventually},
};

/// Fields whose values are generated, or taken from the clock.
const GENERATED: [&str; 7] = [
    "clusterIP",
    "clusterIPs",
    "deletionTimestamp",
    "lastTimestamp",
    "lastTransitionTime",
    "lastUpdateTime",
    "uid",
];

/// By resource, namespace and name.
type Snapshot = BTreeMap<[String; 3], Value>;

/// The part of a cluster that some operators work on.
pub struct Truth<'a> {
    pub stack: &'a Stack,
    pub operators: &'a [&'a str],
    /// Every kind that the edits or the operators write.
    pub kinds: Vec<Objects>,
    /// Whether other tests share the cluster, and only this one's namespaces count.
    pub is_shared: bool,
}

impl Truth<'_> {
    pub async fn apply(&self, what: &str, manifests: &[Value]) -> Plan {
        self.check(what, manifests, &[], &["apply"]).await
    }

    pub async fn delete(&self, what: &str, manifests: &[Value]) -> Plan {
        let kubectl = ["delete", "--wait=false"];
        self.check(what, manifests, &["--delete"], &kubectl).await
    }

    async fn check(&self, what: &str, edit: &[Value], flags: &[&str], kubectl: &[&str]) -> Plan {
        self.rest().await;
        let before = self.snapshot().await;
        let flags = [flags, &["-o", "json"]].concat();
        let printed = plan(&User::admin(self.stack), edit, &flags).await;
        printed.assert(1, &[]);
        assert_eq!(
            self.snapshot().await,
            before,
            "{what}: the plan has written"
        );
        let plan = printed.plan();
        let text = plan
            .lines(&ToString::to_string)
            .into_iter()
            .map(|it| it.1 + "\n");
        let text: String = text.collect();
        let mut own = plan
            .runs
            .iter()
            .filter(|it| self.covers(&it.primary.object.namespace));
        assert!(
            plan.limit.is_none() && own.all(|it| it.outcome == Outcome::Succeeded),
            "{what}:\n{text}"
        );
        let mut expected = before;
        plan.changes()
            .for_each(|it| self.predict(&mut expected, it));

        let [program] = knockon_sandbox::programs(["kubectl"]).await.unwrap();
        let mut command = tokio::process::Command::new(program);
        command.env("KUBECONFIG", self.stack.kubeconfig());
        command.env("KUBECACHEDIR", self.stack.dir().join("kubectl"));
        let placed: Vec<_> = edit.iter().map(|it| self.placed(it)).collect();
        command
            .args(kubectl)
            .arg("-f")
            .arg(write_file(self.stack, &placed));
        let output = command.output().await.unwrap();
        assert!(output.status.success(), "{what}: {output:?}");
        // Twice, since the first match may be only a state on the way.
        for _ in 0..2 {
            eventually(what, async || {
                let differences = differences(&expected, &self.snapshot().await).join("\n");
                differences.is_empty().then_some(()).ok_or(differences)
            })
            .await;
            self.rest().await;
        }
        plan
    }

    fn placed(&self, manifest: &Value) -> Value {
        let mut manifest = manifest.clone();
        if manifest["metadata"]["namespace"].is_null() {
            manifest["metadata"]["namespace"] = json!(self.stack.namespace());
        }
        manifest
    }

    async fn rest(&self) {
        for operator in self.operators {
            until_at_rest(self.stack, operator, if self.is_shared { "" } else { "-A" }).await;
        }
    }

    fn covers(&self, namespace: &str) -> bool {
        let own = self.stack.namespace();
        !self.is_shared || namespace == own || namespace.starts_with(&format!("{own}-"))
    }

    async fn snapshot(&self) -> Snapshot {
        let mut snapshot = Snapshot::new();
        for kind in &self.kinds {
            let (kind, api) = (kind.everywhere(), kind.api().await);
            let resource = api.resource_url().rsplit('/').next().unwrap();
            for object in kind.list("").await {
                let text = |field| object["metadata"][field].as_str().unwrap_or_default();
                let key = [resource, text("namespace"), text("name")].map(String::from);
                if self.counts(&key) {
                    snapshot.insert(key, object);
                }
            }
        }
        snapshot
    }

    fn counts(&self, [_, namespace, name]: &[String; 3]) -> bool {
        let is_kubernetes_own = ["default", "kube-root-ca.crt"].contains(&&**name);
        !is_kubernetes_own
            && self.covers(if namespace.is_empty() {
                name
            } else {
                namespace
            })
    }

    fn predict(&self, objects: &mut Snapshot, change: &Change) {
        let object = &change.object;
        let key = [&object.type_.resource, &object.namespace, &object.name].map(String::clone);
        match (change.action, &change.after) {
            _ if !self.counts(&key) => {}
            (Action::Delete, _) => _ = objects.remove(&key),
            (_, Some(after)) => _ = objects.insert(key, after.clone()),
            (_, None) => {
                let mark = json!({"deletionTimestamp": "", "deletionGracePeriodSeconds": 0});
                json_patch::merge(&mut objects.get_mut(&key).unwrap()["metadata"], &mark);
            }
        }
    }
}

fn differences(planned: &Snapshot, real: &Snapshot) -> Vec<String> {
    let [planned, real] = [planned, real].map(comparable);
    let mut found = Vec::new();
    compare("", &planned, &real, &mut found);
    found
}

/// One map of all objects, in which each generated name is cut to its prefix.
fn comparable(objects: &Snapshot) -> Value {
    let entries = objects.iter().map(|(key, object)| {
        let mut object = without_bookkeeping(object.clone());
        // Kubernetes' own controllers write these.
        if key[0] == "customresourcedefinitions" || key[0] == "namespaces" {
            object["status"].take();
        }
        (key.join(" "), object)
    });
    let mut text = entries.collect::<Value>().to_string();
    for ([.., name], object) in objects {
        if let Some(prefix) = object["metadata"]["generateName"].as_str() {
            text = text.replace(name, prefix);
        }
    }
    serde_json::from_str(&text).unwrap()
}

fn compare(path: &str, planned: &Value, real: &Value, found: &mut Vec<String>) {
    let is_generated = GENERATED.iter().any(|it| path.ends_with(&format!("/{it}")));
    let is_masked = planned.as_str().is_some_and(|it| it.starts_with("***"));
    match (planned, real) {
        (Value::Null, Value::Null) => {}
        _ if (is_generated || is_masked) && !planned.is_null() && !real.is_null() => {}
        (Value::Object(ours), Value::Object(theirs)) => {
            let unplanned = theirs.keys().filter(|it| !ours.contains_key(*it));
            for key in ours.keys().chain(unplanned) {
                compare(&format!("{path}/{key}"), &planned[key], &real[key], found);
            }
        }
        (Value::Array(ours), Value::Array(theirs)) if ours.len() == theirs.len() => {
            for (place, (ours, theirs)) in ours.iter().zip(theirs).enumerate() {
                compare(&format!("{path}/{place}"), ours, theirs, found);
            }
        }
        _ if planned == real => {}
        _ => found.push(format!("{path}: planned {planned}, but it is {real}")),
    }
}
