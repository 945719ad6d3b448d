//! One test's policy, with a package and an operator namespace of its own.

use serde_json::{Value, json};

use super::olm::Olm;
use super::status::{Status, text};
use crate::support::{Audit, Objects, Stack, eventually};

pub const OPERATOR: &str = "operator-policy";
pub const API_VERSION: &str = "policy.open-cluster-management.io/v1beta1";
pub const POLICY: &str = "policy";

pub struct Case {
    pub stack: Stack,
    pub olm: Olm,
    pub policies: Objects,
    audit: Audit,
}

pub async fn shared_stack() -> Stack {
    Stack::shared(OPERATOR, async |stack| {
        stack.install_stand_ins(OPERATOR).await;
        stack
            .run_operator(OPERATOR, &["--poll-interval", "1h"])
            .await
    })
    .await
}

impl Case {
    /// The operator's namespace exists and is empty, and the catalog is ready.
    pub async fn new() -> Self {
        let case = Self::without_namespace().await;
        case.stack.create_namespace(&case.olm.namespace).await;
        case
    }

    pub async fn without_namespace() -> Self {
        let case = Self::within(shared_stack().await);
        case.olm.serve_catalog().await;
        case
    }

    /// The operator is installed at `v1` and healthy.
    pub async fn installed() -> Self {
        let case = Self::new().await;
        case.olm.create_default_group().await;
        case.olm.subscribe(json!({})).await;
        case.olm.install("v1").await;
        case
    }

    pub fn within(stack: Stack) -> Self {
        let own = stack.namespace();
        Self {
            olm: Olm::new(&stack, &format!("{own}-ops"), &format!("{own}-package")),
            policies: stack.objects(API_VERSION, "OperatorPolicy"),
            audit: stack.audit(),
            stack,
        }
    }

    /// A musthave policy with a parent that needs no defaults, with `changes` merged into its spec.
    pub fn policy(&self, name: &str, action: &str, changes: Value) -> Value {
        let mut subscription = self.olm.subscription_spec();
        subscription["namespace"] = json!(self.olm.namespace);
        let mut spec = json!({
            "remediationAction": action,
            "complianceType": "musthave",
            "upgradeApproval": "None",
            "subscription": subscription,
        });
        merge(&mut spec, changes);
        // Nothing serves this kind, so the garbage collector leaves the policy alone.
        let parent = json!({"apiVersion": "policy.open-cluster-management.io/v1", "kind": "Policy", "name": "parent", "uid": "1"});
        json!({"metadata": {"name": name, "ownerReferences": [parent]}, "spec": spec})
    }

    pub async fn inform(&self, changes: Value) {
        self.policies
            .create(self.policy(POLICY, "inform", changes))
            .await;
    }

    pub async fn enforce(&self, changes: Value) {
        self.policies
            .create(self.policy(POLICY, "enforce", changes))
            .await;
    }

    pub async fn edit(&self, changes: Value) {
        self.policies
            .patch(POLICY, Value::from_iter([("spec", changes)]))
            .await;
    }

    pub async fn start_enforcing(&self) {
        self.edit(json!({"remediationAction": "enforce"})).await;
    }

    /// Waits until the current spec has been evaluated, and each condition has this status and reason.
    pub async fn expect(&self, verdicts: &[(&str, &str)]) -> Status {
        self.expect_of(POLICY, verdicts).await
    }

    pub async fn expect_of(&self, policy: &str, verdicts: &[(&str, &str)]) -> Status {
        let holds = |status: &Status| {
            verdicts
                .iter()
                .all(|(type_, verdict)| status.verdict(type_) == *verdict)
        };
        self.until_of(policy, &format!("{verdicts:?}"), holds).await
    }

    pub async fn until(&self, what: &str, holds: impl Fn(&Status) -> bool) -> Status {
        self.until_of(POLICY, what, holds).await
    }

    async fn until_of(&self, policy: &str, what: &str, holds: impl Fn(&Status) -> bool) -> Status {
        eventually(what, async || {
            let policy = self.policies.get(policy).await;
            let status = Status(policy["status"].clone());
            let is_current = status.0["observedGeneration"] == policy["metadata"]["generation"];
            if is_current && holds(&status) {
                Ok(status)
            } else {
                Err(status.0)
            }
        })
        .await
    }

    /// The compliance Events, oldest first, as the policy framework orders them.
    pub async fn events(&self) -> Vec<Value> {
        let mut events = self.stack.objects("v1", "Event").list("").await;
        events.retain(|event| event["involvedObject"]["kind"] == "Policy");
        events.sort_by_key(|event| text(&event["metadata"]["name"]).to_owned());
        events
    }

    /// What the operator has tried to write in the operator's namespace, as `verb resource`.
    pub fn olm_writes(&self) -> Vec<String> {
        self.writes_in(&self.olm.namespace)
    }

    fn writes_in(&self, namespace: &str) -> Vec<String> {
        let writes = self.audit.writes(OPERATOR).into_iter();
        // A conflict changes nothing, and the test's own writes can cause one at any time.
        writes
            .filter(|write| {
                (write.namespace == namespace || write.name == namespace) && write.code != 409
            })
            .map(|write| format!("{} {}", write.verb, write.resource))
            .collect()
    }

    #[track_caller]
    pub fn assert_olm_untouched(&self) {
        assert_eq!(self.olm_writes(), [""; 0]);
    }
}

/// Applies a JSON merge patch.
pub fn merge(base: &mut Value, changes: Value) {
    match (base, changes) {
        (Value::Object(base), Value::Object(changes)) => {
            for (key, change) in changes {
                if change.is_null() {
                    base.remove(&key);
                } else {
                    merge(base.entry(key).or_insert(Value::Null), change);
                }
            }
        }
        (base, change) => *base = change,
    }
}
