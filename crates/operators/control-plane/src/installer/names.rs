//! The names that the parts of the installer share.

use serde_json::{Value, json};

use crate::kinds::Kind;

pub(crate) const OPENSTACK: Kind =
    Kind::new("operator.openstack.org/v1beta1", "OpenStack", "openstacks");
pub(crate) const NAME: &str = "openstack-installer";
/// Marks what is installed cluster-wide, which an OpenStack cannot own.
pub(crate) const LABEL: (&str, &str) = ("knockon.dev/installed-by", NAME);
pub(crate) const FINALIZER: &str = "openstack.org/openstack";

/// The labels by which a Service finds the operator's pods.
pub(super) fn pod_labels(operator: &str) -> Value {
    json!({
        "app.kubernetes.io/name": format!("{operator}-operator"),
        "control-plane": "controller-manager",
    })
}
