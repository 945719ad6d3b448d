//! The ClusterManager type. Field names and defaults are those of Open Cluster Management, so
//! an object is valid under its CRD and under the one generated here.

mod spec;
mod status;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, JSON,
};
use kube::CustomResourceExt;
pub use spec::*;
pub use status::*;

/// The ClusterManager CRD, in which `spec` may be left out.
pub fn crd() -> CustomResourceDefinition {
    let mut crd = ClusterManager::crd();
    let versions = crd.spec.versions.iter_mut();
    for root in versions.filter_map(|v| v.schema.as_mut()?.open_api_v3_schema.as_mut()) {
        root.required = None;
        if let Some(spec) = root.properties.as_mut().and_then(|p| p.get_mut("spec")) {
            spec.default = Some(JSON(serde_json::json!({})));
        }
    }
    crd
}
