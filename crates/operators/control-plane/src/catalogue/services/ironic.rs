//! Ironic, with its inspector and its Neutron agent.

use crate::catalogue::Inherit::{Bus, Database, PinnedClass, Secret};
use crate::catalogue::{Child, Credential, Group, Kind, Service};
use crate::engine::Draft;

pub(super) fn ironic() -> Service {
    let inspector = Credential::within(
        "ironicInspector",
        "ironic-inspector",
        "IronicInspectorPassword",
    )
    .named("ironic-inspector")
    .secret("secret");
    let child = Child::named(
        "ironic",
        Kind::new("ironic.openstack.org/v1beta1", "Ironic", "ironics"),
    )
    .inherits(&[Secret, Database, PinnedClass, Bus])
    .image("ironicAPIImage", "images.api")
    .image("ironicConductorImage", "images.conductor")
    .image("ironicInspectorImage", "images.inspector")
    .image("ironicNeutronAgentImage", "images.neutronAgent")
    .image("ironicPxeImage", "images.pxe")
    .image("ironicPythonAgentImage", "images.ironicPythonAgent")
    .group(
        Group::pair("ironicAPI")
            .tag("ironic-api")
            .marker("api.ironic"),
    )
    .group(
        Group::pair("ironicInspector")
            .tag("ironic-inspector")
            .route_override("inspectorOverride")
            .marker("inspector.ironic"),
    )
    .credential(Credential::new("ironic", "IronicPassword"))
    .credential(inspector)
    .default("apiTimeout", 60)
    // A list is applied whole, so without its items' defaults it would never look settled.
    .default("ironicConductors[].replicas", 1)
    .default("ironicConductors[].storageClass", "")
    .default("ironicConductors[].terminationGracePeriodSeconds", 120)
    .requires_objects(&["ironicAPI", "ironicInspector", "ironicNeutronAgent"])
    .requires_text("", &["databaseInstance", "secret"])
    .requires_text("ironicConductors[]", &["storageRequest"])
    .requires_text("ironicConductors[].dhcpRanges[]", &["cidr", "end", "start"])
    .requires_text("ironicInspector.dhcpRanges[]", &["cidr", "end", "start"])
    .old_bus("rabbitMqClusterName")
    .old_bus("ironicNeutronAgent.rabbitMqClusterName")
    .adjust(share_the_bus_with_the_agent);
    Service::new("ironic", "Ironic")
        .off_by_default()
        .requires(&["Galera"])
        .requires_unless("Keystone", "standalone")
        .child(child)
}

fn share_the_bus_with_the_agent(draft: &mut Draft) {
    if let Some(bus) = draft.get("messagingBus").cloned() {
        draft.inherit_bus("ironicNeutronAgent.messagingBus", bus);
    }
}
