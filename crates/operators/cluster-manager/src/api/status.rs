use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ClusterManagerStatus {
    #[serde(skip_serializing_if = "is_default")]
    pub observed_generation: i64,
    #[serde(skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-list-type" = "map"))]
    #[schemars(extend("x-kubernetes-list-map-keys" = ["type"]))]
    pub conditions: Vec<Condition>,
    /// Each Deployment's generation after the operator last wrote it.
    #[serde(skip_serializing_if = "is_default")]
    pub generations: Vec<Generation>,
    /// Every applied object except Secrets and the CA bundle.
    #[serde(skip_serializing_if = "is_default")]
    pub related_resources: Vec<Related>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Generation {
    #[serde(flatten)]
    pub deployment: Related,
    pub last_generation: i64,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize, JsonSchema)]
pub struct Related {
    pub group: String,
    pub version: String,
    pub resource: String,
    #[serde(default)]
    pub namespace: String,
    pub name: String,
}

impl Related {
    pub fn to<K: kube::Resource<DynamicType = ()>>(object: &K) -> Self {
        Self {
            group: K::group(&()).into(),
            version: K::version(&()).into(),
            resource: K::plural(&()).into(),
            namespace: object.meta().namespace.clone().unwrap_or_default(),
            name: object.meta().name.clone().unwrap_or_default(),
        }
    }
}

/// A field skipped this way gets no `default` in the schema, so it is not added to users' objects.
pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
