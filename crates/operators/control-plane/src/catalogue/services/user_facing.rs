//! The dashboard and the command-line client.

use crate::api::plane::CA_BUNDLE;
use crate::catalogue::child::Child;
use crate::catalogue::child::Inherit::{Mounts, Secret};
use crate::catalogue::group::{Endpoint, Group};
use crate::catalogue::images::CLIENT_IMAGE;
use crate::catalogue::service::Service;
use crate::draft::Draft;
use crate::kinds::Kind;

pub(super) fn horizon() -> Service {
    let dashboard = Group::single("", Endpoint::Public)
        .route_override("apiOverride")
        .route_annotation((
            "haproxy.router.openshift.io/hsts_header",
            "max-age=31536000;includeSubDomains;preload",
        ));
    let child = Child::named(
        "horizon",
        Kind::new("horizon.openstack.org/v1beta1", "Horizon", "horizons"),
    )
    .inherits(&[Secret, Mounts])
    .image("horizonImage", "containerImage")
    .group(dashboard)
    .requires_text("", &["secret"]);
    Service::new("horizon", "Horizon")
        .off_by_default()
        .requires(&["Galera", "Memcached", "Keystone"])
        .child(child)
}

pub(super) fn client() -> Service {
    let child = Child::named(
        "openstackclient",
        Kind::new(
            "client.openstack.org/v1beta1",
            "OpenStackClient",
            "openstackclients",
        ),
    )
    .without_topology()
    .image(CLIENT_IMAGE, "containerImage")
    .adjust(trust_the_plane);
    Service::new("openstackclient", "Client")
        .run_by(crate::catalogue::operators::UPSTREAM)
        .enabled_with("Keystone")
        .child(child)
}

fn trust_the_plane(draft: &mut Draft) {
    let tls = &draft.plane.spec.tls;
    if tls.at_ingress() || tls.at_pod_level() {
        draft.set("caBundleSecretName", CA_BUNDLE);
    }
}
