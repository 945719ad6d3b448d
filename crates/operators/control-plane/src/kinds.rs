//! The resource types that the operator touches, other than the catalogue's children.

use kube::api::{ApiResource, DynamicObject};

/// A resource type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Kind {
    /// The group and version, as in `apiVersion`.
    pub api_version: &'static str,
    /// The name, as in `kind`.
    pub name: &'static str,
    /// The name in URLs and RBAC rules.
    pub plural: &'static str,
}

impl Kind {
    /// A type from its three names.
    pub const fn new(api_version: &'static str, name: &'static str, plural: &'static str) -> Self {
        Self {
            api_version,
            name,
            plural,
        }
    }

    /// The type as `kube` describes it.
    pub fn resource(self) -> ApiResource {
        let (group, version) = self
            .api_version
            .split_once('/')
            .unwrap_or(("", self.api_version));
        ApiResource {
            group: group.into(),
            version: version.into(),
            api_version: self.api_version.into(),
            kind: self.name.into(),
            plural: self.plural.into(),
        }
    }

    pub(crate) fn crd_name(self) -> String {
        format!("{}.{}", self.plural, self.resource().group)
    }

    pub(crate) fn object(self, name: &str, body: serde_json::Value) -> DynamicObject {
        DynamicObject::new(name, &self.resource()).data(body)
    }
}

const CORE: &str = "core.openstack.org/v1beta1";
const DATA_PLANE: &str = "dataplane.openstack.org/v1beta1";

pub(crate) const PLANE: Kind = Kind::new(CORE, "OpenStackControlPlane", "openstackcontrolplanes");
pub(crate) const VERSION: Kind = Kind::new(CORE, "OpenStackVersion", "openstackversions");

pub(crate) const NODE_SET: Kind = Kind::new(
    DATA_PLANE,
    "OpenStackDataPlaneNodeSet",
    "openstackdataplanenodesets",
);
pub(crate) const DEPLOYMENT: Kind = Kind::new(
    DATA_PLANE,
    "OpenStackDataPlaneDeployment",
    "openstackdataplanedeployments",
);
pub(crate) const DATA_PLANE_SERVICE: Kind = Kind::new(
    DATA_PLANE,
    "OpenStackDataPlaneService",
    "openstackdataplaneservices",
);

pub(crate) const BACKUP_CONFIG: Kind = Kind::new(
    "backup.openstack.org/v1beta1",
    "OpenStackBackupConfig",
    "openstackbackupconfigs",
);
pub(crate) const CREDENTIAL: Kind = Kind::new(
    "keystone.openstack.org/v1beta1",
    "KeystoneApplicationCredential",
    "keystoneapplicationcredentials",
);
pub(crate) const TOPOLOGY: Kind =
    Kind::new("topology.openstack.org/v1beta1", "Topology", "topologies");

pub(crate) const CERTIFICATE: Kind = Kind::new("cert-manager.io/v1", "Certificate", "certificates");
pub(crate) const ISSUER: Kind = Kind::new("cert-manager.io/v1", "Issuer", "issuers");
pub(crate) const ROUTE: Kind = Kind::new("route.openshift.io/v1", "Route", "routes");
pub(crate) const IMAGE_CONFIG: Kind = Kind::new("config.openshift.io/v1", "Image", "images");

pub(crate) const CONFIG_MAP: Kind = Kind::new("v1", "ConfigMap", "configmaps");
pub(crate) const SECRET: Kind = Kind::new("v1", "Secret", "secrets");
pub(crate) const SERVICE: Kind = Kind::new("v1", "Service", "services");
