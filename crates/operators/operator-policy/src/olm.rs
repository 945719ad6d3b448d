//! The parts of OLM's objects that a policy reads.
//!
//! These are views: they drop every other field, so they are written only by create or patch.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, Time};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;

use crate::api::Fields;

/// On a ClusterServiceVersion that OLM copied here; the value is the original's namespace.
pub const COPIED_FROM: &str = "olm.copiedFrom";

macro_rules! view {
    ($kind:ident, $group:literal, $version:literal, $plural:literal, $spec:ty, $status:ty) => {
        #[derive(Clone, Debug, Default, Deserialize)]
        #[serde(default)]
        pub struct $kind {
            pub metadata: ObjectMeta,
            pub spec: $spec,
            pub status: $status,
        }

        impl k8s_openapi::Resource for $kind {
            const API_VERSION: &'static str = concat!($group, "/", $version);
            const GROUP: &'static str = $group;
            const KIND: &'static str = stringify!($kind);
            const VERSION: &'static str = $version;
            const URL_PATH_SEGMENT: &'static str = $plural;
            type Scope = k8s_openapi::NamespaceResourceScope;
        }

        impl k8s_openapi::Metadata for $kind {
            type Ty = ObjectMeta;

            fn metadata(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }

        impl Serialize for $kind {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                use serde::ser::SerializeMap;
                let mut object = serializer.serialize_map(None)?;
                object.serialize_entry("apiVersion", concat!($group, "/", $version))?;
                object.serialize_entry("kind", stringify!($kind))?;
                object.serialize_entry("metadata", &self.metadata)?;
                object.serialize_entry("spec", &self.spec)?;
                object.end()
            }
        }
    };
}

view!(
    OperatorGroup,
    "operators.coreos.com",
    "v1",
    "operatorgroups",
    Fields,
    Unread
);
view!(
    Subscription,
    "operators.coreos.com",
    "v1alpha1",
    "subscriptions",
    Fields,
    SubscriptionStatus
);
view!(
    InstallPlan,
    "operators.coreos.com",
    "v1alpha1",
    "installplans",
    PlanSpec,
    PlanStatus
);
view!(
    ClusterServiceVersion,
    "operators.coreos.com",
    "v1alpha1",
    "clusterserviceversions",
    CsvSpec,
    CsvStatus
);
view!(
    CatalogSource,
    "operators.coreos.com",
    "v1alpha1",
    "catalogsources",
    Unread,
    CatalogStatus
);
view!(
    PackageManifest,
    "packages.operators.coreos.com",
    "v1",
    "packagemanifests",
    Unread,
    PackageStatus
);

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Unread {}

impl Subscription {
    /// A string field of the spec; empty if it is unset.
    pub fn field(&self, name: &str) -> &str {
        self.spec
            .get(name)
            .and_then(Value::as_str)
            .unwrap_or_default()
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubscriptionStatus {
    #[serde(rename = "currentCSV")]
    pub current_csv: String,
    #[serde(rename = "installedCSV")]
    pub installed_csv: String,
    pub conditions: Vec<SubscriptionCondition>,
    pub last_updated: Option<Time>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct SubscriptionCondition {
    #[serde(rename = "type")]
    pub type_: String,
    pub status: String,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PlanSpec {
    pub approved: bool,
    pub cluster_service_version_names: Vec<String>,
    pub generation: i64,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PlanStatus {
    pub phase: String,
    pub plan: Vec<PlanStep>,
    pub bundle_lookups: Vec<BundleLookup>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct PlanStep {
    pub resolving: String,
    pub status: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct BundleLookup {
    pub identifier: String,
    pub properties: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct CsvSpec {
    pub install: InstallStrategy,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct InstallStrategy {
    pub spec: InstallSpec,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct InstallSpec {
    pub deployments: Vec<NamedDeployment>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct NamedDeployment {
    pub name: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct CsvStatus {
    pub phase: String,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct CatalogStatus {
    pub connection_state: Option<ConnectionState>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ConnectionState {
    pub last_observed_state: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PackageStatus {
    pub package_name: String,
    pub catalog_source: String,
    pub catalog_source_namespace: String,
    pub default_channel: String,
    pub deprecation: Option<Deprecation>,
    #[serde(deserialize_with = "null_as_empty")]
    pub channels: Vec<Channel>,
}

impl PackageStatus {
    pub fn channel(&self, name: &str) -> Option<&Channel> {
        self.channels.iter().find(|channel| channel.name == name)
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Channel {
    pub name: String,
    #[serde(rename = "currentCSVDesc")]
    pub current_csv: CsvDescription,
    pub deprecation: Option<Deprecation>,
    #[serde(deserialize_with = "null_as_empty")]
    pub entries: Vec<ChannelEntry>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct CsvDescription {
    pub annotations: BTreeMap<String, String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct ChannelEntry {
    pub name: String,
    pub deprecation: Option<Deprecation>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct Deprecation {
    pub message: String,
}

/// PackageManifests come from a Go server with no schema to prune its nil slices.
fn null_as_empty<'de, D, T>(deserializer: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: Deserialize<'de>,
{
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// What a bundle says about itself, in an annotation of its ClusterServiceVersion or in a plan.
#[derive(Debug, Default, Deserialize)]
pub struct BundleProperties {
    properties: Vec<Property>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct Property {
    #[serde(rename = "type")]
    type_: String,
    value: Value,
}

impl BundleProperties {
    /// Text that is not such JSON says nothing.
    pub fn parse(json: &str) -> Self {
        serde_json::from_str(json).unwrap_or_default()
    }

    pub fn provides(&self, package: &str) -> bool {
        self.packages("olm.package").any(|name| name == package)
    }

    pub fn required_packages(&self) -> impl Iterator<Item = &str> {
        self.packages("olm.package.required")
    }

    fn packages(&self, type_: &'static str) -> impl Iterator<Item = &str> {
        self.properties
            .iter()
            .filter(move |property| property.type_ == type_)
            .filter_map(|property| property.value.get("packageName")?.as_str())
    }
}
