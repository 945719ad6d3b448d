//! OpenStackVersion.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::api::DynamicObject;
use serde::{Deserialize, Serialize};

use super::conditions::{self, Condition};
use super::{Strings, parse_field};
use crate::problem::Problem;

pub(crate) const FINALIZER: &str = "openstack.org/openstackversion";
pub(crate) const INITIALIZED: &str = "Initialized";
pub(crate) const SKIP_IMAGE_CHECK: &str = "core.openstack.org/skip-custom-images-validation";

/// Images by field name, such as `cyborgAPIImage`.
pub(crate) type Images = BTreeMap<String, Image>;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(untagged)]
pub(crate) enum Image {
    One(String),
    /// An image per back end, with the key `default` for the rest.
    ByKey(Strings),
}

impl Image {
    /// The image for a map entry, or the only one. An empty string counts as unset.
    pub fn url(&self, key: Option<&str>) -> Option<&str> {
        let url = match self {
            Self::One(url) => url,
            Self::ByKey(urls) => key
                .and_then(|key| urls.get(key))
                .or_else(|| urls.get("default"))?,
        };
        (!url.is_empty()).then_some(url)
    }
}

/// `images` without the fields and map entries that are empty.
pub(crate) fn without_empty(images: &Images) -> Images {
    let mut images = images.clone();
    images.retain(|_, image| match image {
        Image::One(url) => !url.is_empty(),
        Image::ByKey(urls) => {
            urls.retain(|_, url| !url.is_empty());
            !urls.is_empty()
        }
    });
    images
}

#[derive(Clone, Debug)]
pub(crate) struct Version {
    pub metadata: ObjectMeta,
    pub spec: VersionSpec,
    pub status: VersionStatus,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VersionSpec {
    pub target_version: String,
    pub custom_container_images: Images,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VersionStatus {
    pub conditions: Vec<Condition>,
    pub observed_generation: Option<i64>,
    pub available_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deployed_version: Option<String>,
    pub container_images: Images,
    pub container_image_version_defaults: BTreeMap<String, Images>,
    pub service_defaults: Strings,
    pub available_service_defaults: BTreeMap<String, Strings>,
    pub tracked_custom_images: BTreeMap<String, Images>,
}

impl Version {
    pub fn parse(object: &DynamicObject) -> Result<Self, Problem> {
        Ok(Self {
            metadata: object.metadata.clone(),
            spec: parse_field(object, "spec")?,
            status: parse_field(object, "status")?,
        })
    }

    /// The target. With none stored it is what is deployed, so that a new release starts no update.
    pub fn target(&self) -> &str {
        match self.spec.target_version.as_str() {
            "" => self
                .status
                .deployed_version
                .as_deref()
                .unwrap_or(&self.status.available_version),
            target => target,
        }
    }

    /// Whether the status describes the present spec.
    pub fn is_current(&self) -> bool {
        self.status.observed_generation == self.metadata.generation
    }

    pub fn is_initialized(&self) -> bool {
        self.is_current() && conditions::is_true(&self.status.conditions, INITIALIZED)
    }

    pub fn is_updating(&self) -> bool {
        self.status
            .deployed_version
            .as_ref()
            .is_some_and(|deployed| deployed != self.target())
    }

    /// The first stage that has not passed. Children of later stages must not be written.
    pub fn stage(&self) -> Stage {
        let outstanding = |stage: &Stage| {
            self.is_updating() && !conditions::is_true(&self.status.conditions, stage.condition())
        };
        Stage::ALL
            .into_iter()
            .find(outstanding)
            .unwrap_or(Stage::DataPlane)
    }
}

/// The stages of a minor update, in order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Stage {
    OvnControlPlane,
    OvnDataPlane,
    RabbitMq,
    MariaDb,
    Memcached,
    Keystone,
    ControlPlane,
    DataPlane,
}

impl Stage {
    pub const ALL: [Self; 8] = [
        Self::OvnControlPlane,
        Self::OvnDataPlane,
        Self::RabbitMq,
        Self::MariaDb,
        Self::Memcached,
        Self::Keystone,
        Self::ControlPlane,
        Self::DataPlane,
    ];

    pub fn condition(self) -> &'static str {
        match self {
            Self::OvnControlPlane => "MinorUpdateOVNControlplane",
            Self::OvnDataPlane => "MinorUpdateOVNDataplane",
            Self::RabbitMq => "MinorUpdateRabbitMQ",
            Self::MariaDb => "MinorUpdateMariaDB",
            Self::Memcached => "MinorUpdateMemcached",
            Self::Keystone => "MinorUpdateKeystone",
            Self::ControlPlane => "MinorUpdateControlplane",
            Self::DataPlane => "MinorUpdateDataplane",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_release_starts_no_update_without_a_target() {
        let status = serde_json::json!({"availableVersion": "2", "deployedVersion": "1"});
        let object = serde_json::json!({"metadata": {"name": "v"}, "spec": {}, "status": status});
        let version = Version::parse(&serde_json::from_value(object).unwrap()).unwrap();
        assert_eq!((version.target(), version.is_updating()), ("1", false));
    }
}
