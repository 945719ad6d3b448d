use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, MicroTime, Time};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the last evaluation found.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct OperatorPolicyStatus {
    /// `Compliant` or `NonCompliant`. Remove it to get a fresh compliance Event.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub compliant: String,
    /// One condition for each check, sorted by type.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schemars(extend("x-kubernetes-list-type" = "map", "x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// The latest compliance messages, newest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub history: Vec<HistoryEvent>,
    /// The generation that was evaluated.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub observed_generation: Option<i64>,
    /// The enforced policies that manage the same Subscription, as `<name>.<namespace>`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overlapping_policies: Vec<String>,
    /// The objects that were examined, sorted by kind and name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub related_objects: Vec<RelatedObject>,
    /// The Subscription as `<name>.<namespace>`, cut as in OLM's label for the operator.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub resolved_subscription_label: String,
    /// When the policy may link the Subscription to a ClusterServiceVersion that OLM lost track of.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subscription_intervention_time: Option<Time>,
}

impl OperatorPolicyStatus {
    pub fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions
            .iter()
            .find(|condition| condition.type_ == type_)
    }
}

/// A compliance message and its time.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HistoryEvent {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_timestamp: Option<MicroTime>,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
}

/// An object that was examined, or looked for.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RelatedObject {
    #[serde(default)]
    pub object: ObjectResource,
    /// `Compliant`, `NonCompliant` or `Inapplicable`; absent for an object that is kept.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub compliant: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub properties: Option<ObjectProperties>,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectResource {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub api_version: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub kind: String,
    pub metadata: ObjectName,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
pub struct ObjectName {
    /// `-` if the name is not known.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectProperties {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub created_by_policy: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub uid: Option<String>,
}
