//! Nova and its cells.

use std::collections::BTreeMap;

use knockon_sdk::admission::Violation;
use serde_json::json;

use crate::api::ca::Ca;
use crate::catalogue::certificate::Leaf;
use crate::catalogue::certificate::Usage::{Client, Server};
use crate::catalogue::child::Child;
use crate::catalogue::child::Inherit::{Bus, Notifications, Secret};
use crate::catalogue::credential::Credential;
use crate::catalogue::group::Endpoint::{Internal, Public};
use crate::catalogue::group::Group;
use crate::catalogue::rule::Rule;
use crate::catalogue::service::Service;
use crate::dns_name::bad_name;
use crate::draft::Draft;
use crate::kinds::Kind;
use crate::path::Path;

const CELLS: &str = "cellTemplates";
/// The cell that holds instances which were never scheduled.
const CELL0: &str = "cell0";
const COMPUTES: &str = "cellTemplates.*.novaComputeTemplates.*";
const METADATA_SWITCH: &str = "metadataServiceTemplate.enabled";

pub(super) fn nova() -> Service {
    let cells = json!({
        "cell0": {"cellDatabaseAccount": "nova-cell0", "hasAPIAccess": true},
        "cell1": {
            "cellDatabaseAccount": "nova-cell1",
            "cellDatabaseInstance": "openstack-cell1",
            "hasAPIAccess": true,
            "messagingBus": {"cluster": "rabbitmq-cell1"},
        },
    });
    let child = Child::named(
        "nova",
        Kind::new("nova.openstack.org/v1beta1", "Nova", "nova"),
    )
    .inherits(&[Secret, Bus, Notifications])
    .image("novaAPIImage", "apiContainerImageURL")
    .image("novaAPIImage", "metadataContainerImageURL")
    .image("novaComputeImage", "computeContainerImageURL")
    .image("novaConductorImage", "conductorContainerImageURL")
    .image("novaSchedulerImage", "schedulerContainerImageURL")
    .image("novaNovncImage", "novncproxyContainerImageURL")
    .group(
        Group::pair("apiServiceTemplate")
            .tag("nova-api")
            .marker("api.nova"),
    )
    .group(metadata("metadataServiceTemplate").label(("type", "central")))
    .group(
        metadata("cellTemplates.*.metadataServiceTemplate")
            .label(("type", "cell"))
            .label(("cell", "{key}")),
    )
    .group(console_proxy())
    .credential(Credential::new("nova", "NovaPassword").data_plane())
    .default("apiServiceTemplate", json!({"replicas": 1}))
    .api_timeout(60)
    .default(CELLS, cells)
    .default("metadataServiceTemplate", json!({"enabled": true}))
    .always_has(&[
        "cellTemplates.*.conductorServiceTemplate",
        "cellTemplates.*.dbPurge",
    ])
    .rules(rules())
    .requires_text("", &["secret"])
    .requires_text("cellTemplates.*", &["cellDatabaseAccount"])
    .requires("cellTemplates.*", &["hasAPIAccess"], &json!(false))
    .old_bus("apiMessageBusInstance")
    .old_bus("cellTemplates.*.cellMessageBusInstance")
    .old_notifications("notificationsBusInstance")
    .keys(CELLS, |_, _| 35)
    .adjust(fill_in_the_cells)
    .check(|draft| [cells_fit_together(draft), cells_can_run(draft)].concat());
    Service::new("nova", "Nova")
        .requires(&[
            "Galera",
            "Memcached",
            "RabbitMQ",
            "Keystone",
            "Glance",
            "Neutron",
            "Placement",
        ])
        .child(child)
}

fn rules() -> impl Iterator<Item = Rule> {
    let api_files = &["policy.yaml", "api-paste.ini", "nova_api_audit_map.conf"];
    let probed = [
        "apiServiceTemplate",
        "metadataServiceTemplate",
        "schedulerServiceTemplate",
        "cellTemplates.*.conductorServiceTemplate",
        "cellTemplates.*.metadataServiceTemplate",
        "cellTemplates.*.noVNCProxyServiceTemplate",
        COMPUTES,
    ];
    probed.into_iter().map(Rule::probes).chain([
        Rule::overwrites("apiServiceTemplate", api_files),
        Rule::overwrites("metadataServiceTemplate", &["api-paste.ini"]),
        Rule::overwrites(
            "cellTemplates.*.metadataServiceTemplate",
            &["api-paste.ini"],
        ),
        Rule::overwrites(COMPUTES, &["provider*.yaml"]),
        Rule::schedule("cellTemplates.*.dbPurge.schedule"),
    ])
}

fn metadata(base: &str) -> Group {
    Group::single(base, Internal)
        .tag("nova-metadata")
        .unannotated()
        .plain_upstream()
        .only_if(&format!("{base}.enabled"))
}

fn console_proxy() -> Group {
    let vencrypt = Leaf::new(
        "nova-novncproxy-{key}-vencrypt",
        Ca::Libvirt,
        &[Server, Client],
    )
    .hosts(&["{service}"])
    .common_name("{service}")
    .organization()
    .to("cellTemplates.*.noVNCProxyServiceTemplate.tls.vencrypt.secretName");
    Group::single("cellTemplates.*.noVNCProxyServiceTemplate", Public)
        .only_if("cellTemplates.*.noVNCProxyServiceTemplate.enabled")
        .tag("nova-novncproxy")
        .label(("cell", "{key}"))
        .route_override("cellOverride.*.noVNCProxy")
        .certificate_name_at("service.secretName")
        .certificate(Public, vencrypt)
}

fn fill_in_the_cells(draft: &mut Draft) {
    draft.set_if_absent(METADATA_SWITCH, true);
    for name in draft.keys(CELLS) {
        let cell = Path::from(CELLS).key(&name);
        draft.set_if_absent(cell.join(METADATA_SWITCH), false);
        draft.set_if_absent(
            cell.join("noVNCProxyServiceTemplate.enabled"),
            name != CELL0,
        );
        let shared = draft.get("messagingBus").filter(|_| name == CELL0).cloned();
        let bus = shared.unwrap_or_else(|| json!({"cluster": format!("rabbitmq-{name}")}));
        draft.inherit_bus(cell.key("messagingBus"), bus);
    }
}

fn cells_fit_together(draft: &Draft) -> Vec<Violation> {
    let names = draft.keys(CELLS);
    let mut faults = Vec::new();
    if !names.iter().any(|name| name == CELL0) {
        faults.push(format!("must have the cell {CELL0}"));
    }
    let mut cells_by_bus = BTreeMap::new();
    for name in &names {
        let cell = Path::from(CELLS).key(name);
        if name != CELL0
            && let Some(bus) = draft.text(cell.join("messagingBus.cluster"))
            && let Some(other) = cells_by_bus.insert(bus, name)
        {
            faults.push(format!(
                "the cells {other} and {name} must not share the bus cluster {bus}"
            ));
        }
        if draft.is_on(METADATA_SWITCH) && draft.is_on(cell.join(METADATA_SWITCH)) {
            faults.push(format!(
                "the metadata service must not be enabled both centrally and in the cell {name}"
            ));
        }
    }
    faults
        .into_iter()
        .map(|fault| Violation::invalid(draft.field(CELLS), fault))
        .collect()
}

fn cells_can_run(draft: &Draft) -> Vec<Violation> {
    let mut found = Vec::new();
    for name in draft.keys(CELLS) {
        let cell = Path::from(CELLS).key(&name);
        let mut refuse = |path, message| found.push(Violation::invalid(draft.field(path), message));
        for switch in [METADATA_SWITCH, "noVNCProxyServiceTemplate.enabled"] {
            if name == CELL0 && draft.is_on(cell.join(switch)) {
                refuse(cell.join(switch), "must be false in cell0");
            }
        }
        let computes = cell.key("novaComputeTemplates");
        for key in draft.keys(&computes) {
            let compute = computes.key(&key);
            let is_ironic = draft.text(compute.key("computeDriver")) == Some("ironic.IronicDriver");
            if is_ironic && draft.number(compute.key("replicas")) > Some(1) {
                refuse(
                    compute.key("replicas"),
                    "must be at most 1 with Ironic's driver",
                );
            }
            if name == CELL0 {
                refuse(compute, "must not be in cell0, which runs no instances");
            }
        }
        let names = draft.keys(&computes).into_iter();
        found.extend(names.filter_map(|key| bad_name(draft.field(computes.key(&key)), &key, 20)));
    }
    found
}
