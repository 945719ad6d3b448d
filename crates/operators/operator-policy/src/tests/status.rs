//! A policy's status, as the tests look at it.

use serde_json::Value;

pub const VALID: &str = "ValidPolicySpec";
pub const GROUP: &str = "OperatorGroupCompliant";
pub const SUBSCRIPTION: &str = "SubscriptionCompliant";
pub const PLAN: &str = "InstallPlanCompliant";
pub const CSV: &str = "ClusterServiceVersionCompliant";
pub const CRD: &str = "CustomResourceDefinitionCompliant";
pub const DEPLOYMENT: &str = "DeploymentCompliant";
pub const CATALOG: &str = "CatalogSourcesUnhealthy";
pub const DEPRECATIONS: &str = "NoDeprecations";
pub const MINOR_CHANNEL: &str = "MinorChannelUpgradeAvailable";
pub const OVERALL: &str = "Compliant";

pub const COMPLIANT: (&str, &str) = (OVERALL, "True Compliant");
pub const NON_COMPLIANT: (&str, &str) = (OVERALL, "False NonCompliant");
pub const INVALID: (&str, &str) = (VALID, "False InvalidPolicySpec");
pub const VALIDATED: (&str, &str) = (VALID, "True PolicyValidated");

/// What an installed operator ends up with. Each kind has its own watch, so they arrive in any order.
pub const HEALTHY: [(&str, &str); 4] = [
    (GROUP, "True OperatorGroupMatches"),
    (CSV, "True InstallSucceeded"),
    (DEPLOYMENT, "True DeploymentsAvailable"),
    (CATALOG, "False CatalogSourcesFound"),
];

pub struct Status(pub Value);

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Status {
    fn list(&self, field: &str) -> impl Iterator<Item = &Value> {
        self.0[field].as_array().into_iter().flatten()
    }

    fn condition(&self, type_: &str) -> &Value {
        self.list("conditions")
            .find(|condition| condition["type"] == type_)
            .unwrap_or(&Value::Null)
    }

    /// A condition's status and reason; empty if there is no such condition.
    pub fn verdict(&self, type_: &str) -> String {
        let condition = self.condition(type_);
        format!(
            "{} {}",
            text(&condition["status"]),
            text(&condition["reason"])
        )
        .trim()
        .into()
    }

    pub fn message(&self, type_: &str) -> &str {
        text(&self.condition(type_)["message"])
    }

    #[track_caller]
    pub fn assert_mentions(&self, type_: &str, part: &str) {
        assert!(
            self.message(type_).contains(part),
            "{part:?} is not in {:?}",
            self.message(type_)
        );
    }

    pub fn related(&self, kind: &str) -> Vec<&Value> {
        self.list("relatedObjects")
            .filter(|entry| entry["object"]["kind"] == kind)
            .collect()
    }

    /// The name and compliance of each related object of a kind.
    pub fn entries(&self, kind: &str) -> Vec<String> {
        let describe = |entry: &Value| {
            format!(
                "{} {}",
                text(&entry["object"]["metadata"]["name"]),
                text(&entry["compliant"])
            )
            .trim()
            .into()
        };
        self.related(kind).into_iter().map(describe).collect()
    }

    pub fn history(&self) -> Vec<&str> {
        self.list("history")
            .map(|item| text(&item["message"]))
            .collect()
    }
}
