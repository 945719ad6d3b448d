//! What a minor update needs to know of the data plane.

use kube::api::DynamicObject;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::api::{Strings, parse_field};
use crate::cluster::Observed;
use crate::engine::readiness;
use crate::kinds::{DATA_PLANE_SERVICE, DEPLOYMENT, NODE_SET};
use crate::problem::Problem;

#[derive(Default, Deserialize)]
#[serde(default)]
struct NodeSetSpec {
    nodes: Map<String, Value>,
    services: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSetStatus {
    container_images: Strings,
    deployed_version: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DeploymentSpec {
    node_sets: Vec<String>,
    services_override: Vec<String>,
}

struct NodeSet<'a> {
    object: &'a DynamicObject,
    spec: NodeSetSpec,
    status: NodeSetStatus,
}

pub(super) struct DataPlane<'a> {
    observed: &'a Observed,
    /// Every node set has observed its generation.
    is_current: bool,
    /// The node sets that have nodes.
    populated: Vec<NodeSet<'a>>,
}

impl<'a> DataPlane<'a> {
    pub fn read(observed: &'a Observed) -> Result<Self, Problem> {
        let all = observed.all(NODE_SET);
        let parse = |object| {
            Ok(NodeSet {
                object,
                spec: parse_field(object, "spec")?,
                status: parse_field(object, "status")?,
            })
        };
        let mut populated = all.iter().map(parse).collect::<Result<Vec<_>, Problem>>()?;
        populated.retain(|set| !set.spec.nodes.is_empty());
        Ok(Self {
            observed,
            is_current: all.iter().all(readiness::is_current),
            populated,
        })
    }

    pub fn has_nodes(&self) -> bool {
        !self.populated.is_empty()
    }

    /// Whether no node set reports another OVN controller image.
    pub fn has_ovn_image(&self, image: Option<&str>) -> bool {
        let agrees = |set: &NodeSet| {
            set.status
                .container_images
                .get("OvnControllerImage")
                .is_none_or(|own| Some(own.as_str()) == image)
        };
        self.is_current && self.populated.iter().all(agrees)
    }

    pub fn has_version(&self, version: &str) -> bool {
        self.is_current
            && self.populated.iter().all(|set| {
                readiness::is_ready(set.object) && set.status.deployed_version == version
            })
    }

    /// Whether an unfinished deployment runs an OVN service on some nodes.
    pub fn is_deploying_ovn(&self) -> Result<bool, Problem> {
        let is_ovn = |name: &String| {
            self.observed
                .get(DATA_PLANE_SERVICE, name)
                .is_some_and(|service| service.data["spec"]["edpmServiceType"] == "ovn")
        };
        for deployment in self
            .observed
            .all(DEPLOYMENT)
            .iter()
            .filter(|deployment| deployment.data["status"]["deployed"] != true)
        {
            let DeploymentSpec {
                node_sets,
                services_override,
            } = parse_field(deployment, "spec")?;
            let listed = self.populated.iter().filter(|set| {
                set.object
                    .metadata
                    .name
                    .as_ref()
                    .is_some_and(|name| node_sets.contains(name))
            });
            let services = listed.flat_map(|set| {
                if services_override.is_empty() {
                    &set.spec.services
                } else {
                    &services_override
                }
            });
            // Counting asks for every service in one round of reads.
            if services.filter(|name| is_ovn(name)).count() > 0 {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
