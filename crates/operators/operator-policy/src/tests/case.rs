//! One test's policy, with a package and an operator namespace.

use std::rc::Rc;

use serde_json::{Value, json};

use super::cluster::{Cluster, Objects};
use super::olm::Olm;
use super::status::{Status, text};

pub const POLICY: &str = "policy";

pub struct Case {
    pub cluster: Rc<Cluster>,
    pub olm: Olm,
    pub policies: Objects,
}

impl Case {
    /// The operator's namespace exists and is empty, and the catalog is ready.
    pub fn new() -> Self {
        let case = Self::without_namespace();
        case.cluster.create_namespace(&case.olm.namespace);
        case
    }

    pub fn without_namespace() -> Self {
        let cluster = Rc::new(Cluster::new());
        let case = Self {
            olm: Olm::new(cluster.clone()),
            policies: cluster.objects(
                "policy.open-cluster-management.io/v1beta1",
                "OperatorPolicy",
            ),
            cluster,
        };
        case.olm.serve_catalog();
        case
    }

    /// The operator is installed at `v1` and healthy.
    pub fn installed() -> Self {
        let case = Self::new();
        case.olm.create_default_group();
        case.olm.subscribe(json!({}));
        case.olm.install("v1");
        case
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
        json_patch::merge(&mut spec, &changes);
        let parent = json!({"apiVersion": "policy.open-cluster-management.io/v1", "kind": "Policy", "name": "parent", "uid": "1"});
        json!({"metadata": {"name": name, "ownerReferences": [parent]}, "spec": spec})
    }

    pub fn inform(&self, changes: Value) {
        self.policies.create(self.policy(POLICY, "inform", changes));
    }

    pub fn enforce(&self, changes: Value) {
        self.policies
            .create(self.policy(POLICY, "enforce", changes));
    }

    pub fn edit(&self, changes: Value) {
        self.policies
            .patch(POLICY, Value::from_iter([("spec", changes)]));
    }

    pub fn start_enforcing(&self) {
        self.edit(json!({"remediationAction": "enforce"}));
    }

    /// Runs the operator, and asserts that each condition has this status and reason.
    #[track_caller]
    pub fn expect(&self, verdicts: &[(&str, &str)]) -> Status {
        self.expect_of(POLICY, verdicts)
    }

    #[track_caller]
    pub fn expect_of(&self, policy: &str, verdicts: &[(&str, &str)]) -> Status {
        let holds = |status: &Status| {
            verdicts
                .iter()
                .all(|(type_, verdict)| status.verdict(type_) == *verdict)
        };
        self.expect_that_of(policy, &format!("{verdicts:?}"), holds)
    }

    #[track_caller]
    pub fn expect_that(&self, what: &str, holds: impl Fn(&Status) -> bool) -> Status {
        self.expect_that_of(POLICY, what, holds)
    }

    #[track_caller]
    fn expect_that_of(&self, policy: &str, what: &str, holds: impl Fn(&Status) -> bool) -> Status {
        self.cluster.run();
        let policy = self.policies.get(policy);
        let status = Status(policy["status"].clone());
        assert_eq!(
            status.0["observedGeneration"],
            policy["metadata"]["generation"]
        );
        assert!(holds(&status), "expected {what}: {:#}", status.0);
        status
    }

    /// The compliance Events, oldest first, as the policy framework orders them.
    pub fn events(&self) -> Vec<Value> {
        let mut events = self.cluster.objects("v1", "Event").list();
        events.retain(|event| event["involvedObject"]["kind"] == "Policy");
        events.sort_by_key(|event| text(&event["metadata"]["name"]).to_owned());
        events
    }

    /// What the operator has tried to write in the operator's namespace, as `verb resource`.
    pub fn olm_writes(&self) -> Vec<String> {
        self.cluster.writes_in(&self.olm.namespace)
    }

    #[track_caller]
    pub fn assert_olm_untouched(&self) {
        assert_eq!(self.olm_writes(), [""; 0]);
    }
}
