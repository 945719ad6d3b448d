//! OVN: one section, three kinds.

use crate::api::ca::Ca;
use crate::api::plane::CA_BUNDLE;
use crate::api::version::Stage;
use crate::catalogue::certificate::Leaf;
use crate::catalogue::certificate::Usage::{Client, Server};
use crate::catalogue::child::Inherit::Class;
use crate::catalogue::child::{Child, Naming};
use crate::catalogue::service::Service;
use crate::draft::Draft;
use crate::kinds::Kind;

pub(super) fn ovn() -> Service {
    let clusters = Naming::ByKey {
        longest: 63,
        needed: true,
    };
    let databases = member(
        ("OVNDBCluster", "ovndbclusters"),
        clusters,
        "template.ovnDBCluster.*",
        &["*"],
    )
    .inherits(&[Class])
    .image_if(
        |draft| draft.text("dbType") == Some("NB"),
        "ovnNbDbclusterImage",
        "containerImage",
    )
    .image_if(
        |draft| draft.text("dbType") == Some("SB"),
        "ovnSbDbclusterImage",
        "containerImage",
    )
    .default("dbType", "NB")
    .requires_text("", &["storageRequest"]);
    let northd = member(
        ("OVNNorthd", "ovnnorthds"),
        Naming::Fixed("ovnnorthd"),
        "template.ovnNorthd",
        &["ovn-northd"],
    )
    .image("ovnNorthdImage", "containerImage");
    let controller = member(
        ("OVNController", "ovncontrollers"),
        Naming::Fixed("ovncontroller"),
        "template.ovnController",
        &["ovn-controller"],
    )
    .image("ovnControllerImage", "ovnContainerImage")
    .image("ovnControllerOvsImage", "ovsContainerImage")
    .updated_in(Stage::OvnControlPlane)
    .only_if(maps_a_nic);
    Service::new("ovn", "OVN")
        .infrastructure()
        .child(databases)
        .child(northd)
        .child(controller)
}

/// What the three kinds have in common.
fn member(
    (kind, plural): (&'static str, &'static str),
    naming: Naming,
    template: &str,
    hosts: &'static [&'static str],
) -> Child {
    let databases = Leaf::new("{child}-ovndbs", Ca::Ovn, &[Server, Client])
        .hosts(hosts)
        .to("tls.secretName");
    let metrics = Leaf::new("ovn-metrics", Ca::Ovn, &[Server, Client])
        .hosts(&["*"])
        .to("metricsTLS.secretName")
        .sets("metricsTLS.caBundleSecretName", CA_BUNDLE);
    Child::new(
        Kind::new("ovn.openstack.org/v1beta1", kind, plural),
        naming,
        template,
    )
    .optional_image("openstackNetworkExporterImage", "exporterImage")
    .certificate(databases)
    .certificate(metrics)
    .trusts_bundle("tls")
}

fn maps_a_nic(draft: &Draft) -> bool {
    !draft.keys("nicMappings").is_empty()
}
