//! Services that need no hook.

use serde_json::{Value, json};

use crate::api::ca::Ca;
use crate::api::plane::CA_BUNDLE;
use crate::api::version::Stage;
use crate::catalogue::certificate::{Leaf, Usage};
use crate::catalogue::child::Child;
use crate::catalogue::child::Inherit::{Bus, Database, Mounts, Notifications, Secret};
use crate::catalogue::credential::Credential;
use crate::catalogue::group::Group;
use crate::catalogue::rule::Rule;
use crate::catalogue::service::Service;
use crate::draft::Draft;
use crate::kinds::Kind;

pub(super) fn keystone() -> Service {
    let child = Child::named(
        "keystone",
        Kind::new(
            "keystone.openstack.org/v1beta1",
            "KeystoneAPI",
            "keystoneapis",
        ),
    )
    .inherits(&[Secret, Database, Notifications, Mounts])
    .image("keystoneAPIImage", "containerImage")
    .group(Group::pair("").marker("api.keystone"))
    .api_timeout(60)
    .rules(
        [
            Rule::having("", "override.service.public.endpointURL"),
            Rule::having("", "override.service.internal.endpointURL"),
            Rule::url("override.service.*.endpointURL"),
        ]
        .map(|rule| rule.only_if(|draft| draft.is_on("externalKeystoneAPI"))),
    )
    .requires_text("", &["databaseInstance", "secret"])
    .old_notifications("rabbitMqClusterName")
    .updated_in(Stage::Keystone);
    Service::new("keystone", "Keystone")
        .stem("KeystoneAPI")
        .requires(&["Galera", "Memcached", "RabbitMQ"])
        .child(child)
}

pub(super) fn placement() -> Service {
    let child = Child::named(
        "placement",
        Kind::new(
            "placement.openstack.org/v1beta1",
            "PlacementAPI",
            "placementapis",
        ),
    )
    .inherits(&[Secret, Database])
    .image("placementAPIImage", "containerImage")
    .group(Group::pair("").marker("api.placement"))
    .credential(Credential::new("placement", "PlacementPassword"))
    .default("apiTimeout", 60)
    .rules([Rule::overwrites("", &["policy.yaml"]), Rule::probes("")])
    .requires_text("", &["databaseInstance", "secret"]);
    Service::new("placement", "Placement")
        .run_by("nova")
        .stem("PlacementAPI")
        .requires(&["Galera", "Memcached", "Keystone"])
        .child(child)
}

/// A client certificate for OVN's databases.
fn ovn_client(path: &str) -> Leaf {
    Leaf::new("{child}-ovndbs", Ca::Ovn, &[Usage::Client])
        .hosts(&["{child}"])
        .to(path)
}

pub(super) fn neutron() -> Service {
    let child = Child::named(
        "neutron",
        Kind::new("neutron.openstack.org/v1beta1", "NeutronAPI", "neutronapis"),
    )
    .inherits(&[Secret, Database, Bus, Notifications, Mounts])
    .image("neutronAPIImage", "containerImage")
    .group(Group::pair("").marker("api.neutron"))
    .certificate(ovn_client("tls.ovn.secretName"))
    .credential(Credential::new("neutron", "NeutronPassword"))
    .api_timeout(120)
    .rules([Rule::overwrites("", &["policy.yaml"])])
    .requires_text("", &["databaseInstance", "secret"])
    .old_bus("rabbitMqClusterName")
    .old_notifications("notificationsBusInstance");
    Service::new("neutron", "Neutron")
        .requires(&["Galera", "Memcached", "RabbitMQ", "Keystone"])
        .child(child)
}

pub(super) fn heat() -> Service {
    let child = Child::named(
        "heat",
        Kind::new("heat.openstack.org/v1beta1", "Heat", "heats"),
    )
    .inherits(&[Secret, Database, Bus, Notifications, Mounts])
    .image("heatAPIImage", "heatAPI.containerImage")
    .image("heatCfnapiImage", "heatCfnAPI.containerImage")
    .image("heatEngineImage", "heatEngine.containerImage")
    .group(Group::pair("heatAPI").tag("heat-api").marker("api.heat"))
    // The API spells this key so.
    .group(
        Group::pair("heatCfnAPI")
            .tag("heat-cfn")
            .route_override("cnfAPIOverride")
            .marker("api.heat"),
    )
    .credential(Credential::new("heat", "HeatPassword"))
    .default("apiTimeout", 600)
    .purges_nightly()
    .rules([Rule::fixed("databaseInstance")])
    .requires_objects(&["heatAPI", "heatCfnAPI", "heatEngine"])
    .requires_text("", &["secret"])
    .old_bus("rabbitMqClusterName");
    Service::new("heat", "Heat")
        .off_by_default()
        .requires(&["Galera", "Memcached", "RabbitMQ", "Keystone"])
        .child(child)
}

pub(super) fn barbican() -> Service {
    let child = Child::named(
        "barbican",
        Kind::new("barbican.openstack.org/v1beta1", "Barbican", "barbicans"),
    )
    .inherits(&[Secret, Database])
    .image("barbicanAPIImage", "barbicanAPI.containerImage")
    .image("barbicanWorkerImage", "barbicanWorker.containerImage")
    .image(
        "barbicanKeystoneListenerImage",
        "barbicanKeystoneListener.containerImage",
    )
    .group(Group::pair("barbicanAPI").marker("api.barbican"))
    .credential(Credential::new("barbican", "BarbicanPassword"))
    .api_timeout(90)
    .fill("messagingBus.cluster", "rabbitmq")
    .fill("databaseAccount", "barbican")
    .rules([Rule::having("", "pkcs11").only_if(stores_in_hardware)])
    .default("secret", "osp-secret")
    .requires_objects(&["barbicanAPI", "barbicanKeystoneListener", "barbicanWorker"])
    .requires_text("", &["databaseInstance", "serviceAccount"])
    .own_mounts()
    .requires_text("pkcs11", &["clientDataSecret", "loginSecret"])
    .old_bus("rabbitMqClusterName");
    Service::new("barbican", "Barbican")
        .requires(&["Galera", "Keystone"])
        .child(child)
}

fn stores_in_hardware(draft: &Draft) -> bool {
    let stores = draft.get("enabledSecretStores").and_then(Value::as_array);
    stores.is_some_and(|stores| stores.iter().any(|store| store == "pkcs11"))
}

pub(super) fn octavia() -> Service {
    let mut child = Child::named(
        "octavia",
        Kind::new("octavia.openstack.org/v1beta1", "Octavia", "octavias"),
    )
    .inherits(&[Secret, Database, Bus, Notifications])
    .image("octaviaAPIImage", "octaviaAPI.containerImage")
    .image("octaviaWorkerImage", "octaviaWorker.containerImage")
    .image(
        "octaviaHealthmanagerImage",
        "octaviaHealthManager.containerImage",
    )
    .image(
        "octaviaHealthmanagerImage",
        "octaviaRsyslog.initContainerImage",
    )
    .image(
        "octaviaHousekeepingImage",
        "octaviaHousekeeping.containerImage",
    )
    .image("octaviaApacheImage", "apacheContainerImage")
    .optional_image("octaviaRsyslogImage", "octaviaRsyslog.containerImage")
    .group(Group::pair("octaviaAPI").marker("api.octavia"))
    .certificate(ovn_client("octaviaAPI.tls.ovn.secretName"))
    .credential(Credential::new("octavia", "OctaviaPassword"))
    .default("apiTimeout", 120)
    .requires_objects(&["octaviaAPI"])
    .requires_text("", &["apacheContainerImage", "databaseInstance", "secret"])
    .requires_text(
        "octaviaAPI",
        &["databaseInstance", "secret", "serviceAccount"],
    )
    .requires_text("octaviaRsyslog", &["serviceAccount"])
    .old_bus("rabbitMqClusterName");
    let controllers = [
        "octaviaHealthManager",
        "octaviaHousekeeping",
        "octaviaWorker",
    ];
    for controller in controllers {
        child = child.requires_text(
            controller,
            &["databaseInstance", "role", "secret", "serviceAccount"],
        );
    }
    for parent in controllers.into_iter().chain([""]) {
        let flavor = format!("{parent}.amphoraCustomFlavors[]");
        child = child.requires_text(&flavor, &["name"]).requires(
            &flavor,
            &["RAM", "VCPUs", "disk"],
            &json!(0),
        );
    }
    for target in [
        "octaviaRsyslog.adminLogTargets[]",
        "octaviaRsyslog.tenantLogTargets[]",
    ] {
        child = child.requires_text(target, &["host", "protocol"]).requires(
            target,
            &["port"],
            &json!(0),
        );
    }
    Service::new("octavia", "Octavia")
        .off_by_default()
        .requires(&[
            "Galera",
            "Memcached",
            "RabbitMQ",
            "Keystone",
            "Glance",
            "Neutron",
            "Nova",
        ])
        .child(child)
}

pub(super) fn designate() -> Service {
    let child = Child::named(
        "designate",
        Kind::new("designate.openstack.org/v1beta1", "Designate", "designates"),
    )
    .inherits(&[Secret, Database, Bus, Notifications])
    .image("designateAPIImage", "designateAPI.containerImage")
    .image("designateCentralImage", "designateCentral.containerImage")
    .image("designateMdnsImage", "designateMdns.containerImage")
    .image("designateProducerImage", "designateProducer.containerImage")
    .image("designateWorkerImage", "designateWorker.containerImage")
    .image(
        "designateBackendbind9Image",
        "designateBackendbind9.containerImage",
    )
    .image("designateUnboundImage", "designateUnbound.containerImage")
    .image("netUtilsImage", "designateBackendbind9.netUtilsImage")
    .image("netUtilsImage", "designateMdns.netUtilsImage")
    .group(Group::pair("designateAPI"))
    .credential(Credential::new("designate", "DesignatePassword").to("designateAPI"))
    .requires_objects(&["designateAPI", "designateBackendbind9", "designateCentral"])
    .requires_objects(&["designateMdns", "designateProducer", "designateWorker"])
    .requires_text("", &["databaseInstance", "secret"])
    .requires_text("designateUnbound.stubZones[]", &["name"])
    .requires_text("nsRecords[]", &["hostname"])
    .requires("nsRecords[]", &["priority"], &json!(0))
    .old_bus("rabbitMqClusterName");
    Service::new("designate", "Designate")
        .off_by_default()
        .requires(&["Galera", "RabbitMQ", "Keystone"])
        .child(child)
}

pub(super) fn watcher() -> Service {
    let child = Child::named(
        "watcher",
        Kind::new("watcher.openstack.org/v1beta1", "Watcher", "watchers"),
    )
    .inherits(&[Secret, Database, Bus, Notifications])
    .image("watcherAPIImage", "apiContainerImageURL")
    .image("watcherApplierImage", "applierContainerImageURL")
    .image(
        "watcherDecisionEngineImage",
        "decisionengineContainerImageURL",
    )
    .group(Group::pair("apiServiceTemplate").marker("api.watcher"))
    .credential(Credential::new("watcher", "WatcherPassword"))
    .default("apiServiceTemplate", json!({"replicas": 1}))
    .default("apiTimeout", 60)
    .default("secret", "osp-secret")
    .always_has(&["dbPurge"])
    .requires_text("", &["databaseInstance"])
    .old_bus("rabbitMqClusterName")
    .old_notifications("notificationsBusInstance");
    Service::new("watcher", "Watcher")
        .off_by_default()
        .requires(&["Galera", "Memcached", "RabbitMQ", "Keystone"])
        .requires(&[
            "Telemetry",
            "Telemetry.Ceilometer",
            "Telemetry.MetricStorage",
        ])
        .child(child)
}

pub(super) fn cyborg() -> Service {
    let child = Child::named(
        "cyborg",
        Kind::new("cyborg.openstack.org/v1beta1", "Cyborg", "cyborgs"),
    )
    .inherits(&[Secret, Database, Bus])
    .image("cyborgAPIImage", "apiContainerImageURL")
    .image("cyborgConductorImage", "conductorContainerImageURL")
    .image("cyborgAgentImage", "agentContainerImageURL")
    .group(Group::pair("apiServiceTemplate").marker("api.cyborg"))
    .credential(Credential::new("cyborg", "CyborgPassword"))
    .default("apiServiceTemplate", json!({"replicas": 1}))
    .default("apiTimeout", 60)
    .default("secret", "osp-secret")
    .rules(["apiServiceTemplate", "conductorServiceTemplate"].map(Rule::probes));
    Service::new("cyborg", "Cyborg")
        .run_by("nova")
        .behind("ENABLE_CYBORG")
        .off_by_default()
        .requires(&["Galera", "RabbitMQ", "Keystone", "Placement"])
        .child(child)
        .data_plane_service(json!({
            "playbook": "osp.edpm.cyborg",
            "edpmServiceType": "cyborg",
            "dependsOn": ["nova"],
            "containerImageFields": ["CyborgAgentImage"],
            "caCerts": CA_BUNDLE,
            "addCertMounts": false,
            "dataSources": [
                {"secretRef": {"name": "cyborg-agent-config"}},
                {"configMapRef": {"name": "cyborg-extra-config", "optional": true}},
            ],
        }))
}
