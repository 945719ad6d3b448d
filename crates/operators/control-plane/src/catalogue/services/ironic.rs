//! Ironic, with its inspector and its Neutron agent.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use knockon_sdk::admission::Violation;
use serde_json::Value;

use crate::catalogue::child::Child;
use crate::catalogue::child::Inherit::{Bus, Database, PinnedClass, Secret};
use crate::catalogue::credential::Credential;
use crate::catalogue::group::Group;
use crate::catalogue::rule::Rule;
use crate::catalogue::service::Service;
use crate::draft::Draft;
use crate::kinds::Kind;
use crate::path::Path;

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
    .default("ironicNeutronAgent.replicas", 1)
    .fill("rpcTransport", "json-rpc")
    .rules([
        Rule::one_of("rpcTransport", &["oslo", "json-rpc"]),
        Rule::having("", "ironicConductors").only_if(has_a_template),
    ])
    .requires_objects(&["ironicAPI", "ironicInspector", "ironicNeutronAgent"])
    .requires_text("", &["databaseInstance", "secret"])
    .requires_text("ironicConductors[]", &["storageRequest"])
    .requires_text("ironicConductors[].dhcpRanges[]", &["cidr", "end", "start"])
    .requires_text("ironicInspector.dhcpRanges[]", &["cidr", "end", "start"])
    .old_bus("rabbitMqClusterName")
    .old_bus("ironicNeutronAgent.rabbitMqClusterName")
    .adjust(share_the_bus_with_the_agent)
    .check(|draft| [parts_fit_together(draft), ranges_are_usable(draft)].concat());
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

fn has_a_template(draft: &Draft) -> bool {
    draft.field("").get(&draft.plane.body).is_some()
}

fn places<'d>(draft: &'d Draft, pattern: &str) -> Vec<(String, &'d Value)> {
    Path::from(pattern).places(&draft.spec, &draft.field("").to_string())
}

fn parts_fit_together(draft: &Draft) -> Vec<Violation> {
    let mut found = Vec::new();
    let agents = "ironicNeutronAgent.replicas";
    if draft.is_on("standalone") && draft.number(agents) > Some(0) {
        let message = "must be 0 in a standalone Ironic, which has no Neutron";
        found.push(Violation::invalid(draft.field(agents), message));
    }
    let mut groups = BTreeSet::new();
    for (place, conductor) in places(draft, "ironicConductors[]") {
        if !groups.insert(conductor["conductorGroup"].as_str().unwrap_or_default()) {
            let message = "must differ from that of every other conductor";
            found.push(Violation::invalid(
                format!("{place}.conductorGroup"),
                message,
            ));
        }
    }
    found
}

fn ranges_are_usable(draft: &Draft) -> Vec<Violation> {
    let patterns = [
        "ironicInspector.dhcpRanges[]",
        "ironicConductors[].dhcpRanges[]",
    ];
    let (mut found, mut spans) = (Vec::new(), Vec::new());
    for (place, range) in patterns.iter().flat_map(|pattern| places(draft, pattern)) {
        match span(range) {
            Ok((start, end)) => spans.push((start, end, place)),
            Err((field, fault)) => {
                found.push(Violation::invalid(format!("{place}.{field}"), fault));
            }
        }
    }
    spans.sort();
    for ((_, end, earlier), (start, _, place)) in spans.iter().zip(spans.iter().skip(1)) {
        if start <= end {
            let message = format!("must not overlap {earlier}");
            found.push(Violation::invalid(place, message));
        }
    }
    found
}

/// The first and last address of a DHCP range, or a field and what is wrong with it.
fn span(range: &Value) -> Result<(IpAddr, IpAddr), (&'static str, String)> {
    let text = |field: &str| range[field].as_str().unwrap_or_default();
    let Ok(network) = text("cidr").parse::<IpNet>() else {
        return Err(("cidr", "must be a network such as 192.0.2.0/24".into()));
    };
    let address = |field: &'static str| {
        let address = text(field).parse::<IpAddr>().ok();
        address
            .filter(|address| network.contains(address))
            .ok_or_else(|| (field, format!("must be an address in {network}")))
    };
    let (start, end) = (address("start")?, address("end")?);
    if end <= start {
        return Err(("end", format!("must be after {start}")));
    }
    if !text("gateway").is_empty() && address("gateway")?.is_ipv6() {
        return Err(("gateway", "must not be set for IPv6".into()));
    }
    Ok((start, end))
}
