//! OpenStackControlPlane.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ca::Ca;
use super::conditions::Condition;
use super::version::Images;
use super::{Strings, parse_field};
use crate::kinds::PLANE;
use crate::path::Path;
use crate::problem::Problem;

pub(crate) const FINALIZER: &str = "openstack.org/openstackcontrolplane";
pub(crate) const CA_BUNDLE: &str = "combined-ca-bundle";

/// A plane, with the fields that all services share in typed form.
#[derive(Clone, Debug)]
pub(crate) struct Plane {
    pub name: String,
    pub namespace: String,
    pub metadata: ObjectMeta,
    pub spec: PlaneSpec,
    pub status: PlaneStatus,
    /// The whole object but for its metadata. Catalogue paths into sections resolve here.
    pub body: Value,
}

impl Plane {
    pub fn parse(object: DynamicObject) -> Result<Self, Problem> {
        Ok(Self {
            name: object.name_any(),
            namespace: object.namespace().unwrap_or_default(),
            spec: parse_field(&object, "spec")?,
            status: parse_field(&object, "status")?,
            metadata: object.metadata,
            body: object.data,
        })
    }

    /// The stored value at `path` in a service's section.
    pub fn setting(&self, section: &str, path: impl Into<Path>) -> Option<&Value> {
        Path::from("spec").key(section).join(path).get(&self.body)
    }

    pub fn is_infrastructure_only(&self) -> bool {
        let annotations = self.metadata.annotations.as_ref();
        let stage = annotations.and_then(|all| all.get("core.openstack.org/deployment-stage"));
        stage.is_some_and(|stage| stage == "infrastructure-only")
    }

    /// The reference that makes this plane an object's controller.
    pub fn as_controller(&self) -> OwnerReference {
        OwnerReference {
            api_version: PLANE.api_version.into(),
            kind: PLANE.name.into(),
            name: self.name.clone(),
            uid: self.metadata.uid.clone().unwrap_or_default(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        }
    }
}

pub(crate) fn controller_of(object: &DynamicObject) -> Option<&OwnerReference> {
    object
        .owner_references()
        .iter()
        .find(|owner| owner.controller == Some(true))
}

/// Whether `object`'s controller is the object with the metadata `owner`.
pub(crate) fn is_owned_by(object: &DynamicObject, owner: &ObjectMeta) -> bool {
    controller_of(object).is_some_and(|controller| Some(&controller.uid) == owner.uid.as_ref())
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PlaneSpec {
    pub secret: String,
    pub storage_class: String,
    pub node_selector: Option<Strings>,
    pub topology_ref: Option<TopologyRef>,
    pub messaging_bus: Option<Bus>,
    pub notifications_bus: Option<Bus>,
    pub extra_mounts: Vec<Value>,
    pub tls: Tls,
    pub application_credential: CredentialSettings,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct TopologyRef {
    pub name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Bus {
    pub cluster: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub user: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub vhost: String,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Tls {
    pub ca_bundle_secret_name: String,
    ingress: IngressTls,
    pod_level: PodLevelTls,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct IngressTls {
    enabled: Option<bool>,
    #[serde(flatten)]
    public: CaSettings,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
struct PodLevelTls {
    enabled: Option<bool>,
    internal: CaSettings,
    libvirt: CaSettings,
    ovn: CaSettings,
}

impl Tls {
    pub fn at_ingress(&self) -> bool {
        self.ingress.enabled.unwrap_or(true)
    }

    pub fn at_pod_level(&self) -> bool {
        self.pod_level.enabled.unwrap_or(true)
    }

    pub fn settings(&self, ca: Ca) -> &CaSettings {
        match ca {
            Ca::Public => &self.ingress.public,
            Ca::Internal => &self.pod_level.internal,
            Ca::Libvirt => &self.pod_level.libvirt,
            Ca::Ovn => &self.pod_level.ovn,
        }
    }
}

pub(crate) const CA_DURATION: &str = "87600h";
pub(crate) const LEAF_DURATION: &str = "43800h";

/// The settings of a CA's own certificate, and of those that it signs.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct CaSettings {
    pub ca: CertificateSettings,
    pub cert: CertificateSettings,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CertificateSettings {
    pub custom_issuer: String,
    pub duration: String,
    pub renew_before: String,
}

pub(crate) const EXPIRATION_DAYS: i64 = 730;
pub(crate) const GRACE_PERIOD_DAYS: i64 = 364;
pub(crate) const ROLES: [&str; 2] = ["admin", "service"];

/// Application credential settings as written, at the top level or in a section.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CredentialSettings {
    enabled: bool,
    expiration_days: Option<i64>,
    grace_period_days: Option<i64>,
    roles: Vec<String>,
    unrestricted: Option<bool>,
    access_rules: Vec<Value>,
}

/// The settings of one credential, with the top level's and the defaults merged in.
#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ResolvedCredential {
    pub expiration_days: i64,
    pub grace_period_days: i64,
    roles: Vec<String>,
    unrestricted: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    access_rules: Vec<Value>,
}

impl CredentialSettings {
    /// A service's settings over those of the top level, if both switch the credential on.
    pub fn over(self, top: &Self) -> Option<ResolvedCredential> {
        fn filled<T>(list: Vec<T>) -> Option<Vec<T>> {
            (!list.is_empty()).then_some(list)
        }
        (self.enabled && top.enabled).then(|| ResolvedCredential {
            expiration_days: self
                .expiration_days
                .or(top.expiration_days)
                .unwrap_or(EXPIRATION_DAYS),
            grace_period_days: self
                .grace_period_days
                .or(top.grace_period_days)
                .unwrap_or(GRACE_PERIOD_DAYS),
            roles: filled(self.roles)
                .or_else(|| filled(top.roles.clone()))
                .unwrap_or_else(|| ROLES.map(String::from).into()),
            unrestricted: self.unrestricted.or(top.unrestricted).unwrap_or(false),
            access_rules: filled(self.access_rules).unwrap_or_else(|| top.access_rules.clone()),
        })
    }
}

/// A section's `apiOverride`, or one of its siblings.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct RouteOverride {
    pub route: RoutePatch,
    pub tls: SecretName,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct RoutePatch {
    pub metadata: ObjectMeta,
    pub spec: Value,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SecretName {
    pub secret_name: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PlaneStatus {
    pub conditions: Vec<Condition>,
    #[serde(skip_serializing_if = "Images::is_empty")]
    pub container_images: Images,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployed_version: Option<String>,
    #[serde(rename = "deployedOVNVersion", skip_serializing_if = "Option::is_none")]
    pub deployed_ovn_version: Option<String>,
    pub observed_generation: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tls: Option<TlsStatus>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TlsStatus {
    pub ca_bundle_secret_name: String,
    pub ca_list: Vec<CaStatus>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct CaStatus {
    pub name: String,
    pub expires: String,
}
