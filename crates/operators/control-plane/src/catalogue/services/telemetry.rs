//! Telemetry: one child with five parts.

use serde_json::json;

use crate::api::ca::Ca;
use crate::catalogue::certificate::{Leaf, Usage};
use crate::catalogue::child::Child;
use crate::catalogue::child::Inherit::{
    Bus, Class, ClassIfParent, Database, Notifications, Secret,
};
use crate::catalogue::credential::Credential;
use crate::catalogue::group::{Endpoint, Group};
use crate::catalogue::rule::Rule;
use crate::catalogue::service::Service;
use crate::kinds::Kind;

const APP: &str = "app.kubernetes.io/name";
const CLOUDKITTY: (&str, &str) = ("service", "cloudkitty");

pub(super) fn telemetry() -> Service {
    let child = Child::named(
        "telemetry",
        Kind::new(
            "telemetry.openstack.org/v1beta1",
            "Telemetry",
            "telemetries",
        ),
    );
    let child = child.always_has(&["logging"]);
    let parts = [ceilometer, autoscaling, cloudkitty, metric_storage];
    Service::new("telemetry", "Telemetry")
        .part(
            "Telemetry.Ceilometer",
            "ceilometer.enabled",
            &["RabbitMQ", "Keystone"],
        )
        .part(
            "Telemetry.Autoscaling",
            "autoscaling.enabled",
            &["Galera", "Heat", "RabbitMQ", "Keystone"],
        )
        .part(
            "Telemetry.CloudKitty",
            "cloudkitty.enabled",
            &["RabbitMQ", "Keystone"],
        )
        .part("Telemetry.MetricStorage", "metricStorage.enabled", &[])
        .part("Telemetry.Logging", "logging.enabled", &[])
        .child(parts.into_iter().fold(child, |child, add| add(child)))
}

fn ceilometer(child: Child) -> Child {
    let monitoring =
        |block, service| Group::monitoring(block, ("service", service), "CeilometerReady");
    let credential = Credential::within("ceilometer", "ceilometer", "CeilometerPassword")
        .named("ceilometer")
        .selector("ceilometer.passwordSelector.ceilometerService")
        .of_part("ceilometer.enabled", "applicationCredentialCeilometer")
        .data_plane();
    child
        .inherits_at(Secret, &["ceilometer.secret"])
        .inherits_at(Notifications, &["ceilometer.notificationsBus"])
        .image("ceilometerCentralImage", "ceilometer.centralImage")
        .image("ceilometerComputeImage", "ceilometer.computeImage")
        .image("ceilometerIpmiImage", "ceilometer.ipmiImage")
        .image(
            "ceilometerNotificationImage",
            "ceilometer.notificationImage",
        )
        .image("ceilometerSgcoreImage", "ceilometer.sgCoreImage")
        .image("ceilometerProxyImage", "ceilometer.proxyImage")
        .optional_image("ksmImage", "ceilometer.ksmImage")
        .optional_image(
            "ceilometerMysqldExporterImage",
            "ceilometer.mysqldExporterImage",
        )
        .group(monitoring("ceilometer.tls", "ceilometer"))
        .group(monitoring("ceilometer.ksmTls", "kube-state-metrics"))
        .group(
            monitoring("ceilometer.mysqldExporterTLS", "mysqld-exporter")
                .only_if("ceilometer.mysqldExporterEnabled"),
        )
        .trusts_bundle("ceilometer.mysqldExporterTLS")
        .credential(credential)
        .default("ceilometer.enabled", true)
        .default("ceilometer.secret", "osp-secret")
        .old_notifications("ceilometer.rabbitMqClusterName")
}

fn autoscaling(child: Child) -> Child {
    let api = Group::pair("autoscaling.aodh")
        .except(CLOUDKITTY)
        .route_override("aodhApiOverride")
        .marker("api.aodh")
        .timeout_from("autoscaling.aodh.apiTimeout");
    let credential = Credential::within("autoscaling.aodh", "aodh", "AodhPassword")
        .named("aodh")
        .selector("autoscaling.aodh.passwordSelector.aodhService")
        .of_part("autoscaling.enabled", "applicationCredentialAodh");
    let aodh = json!({
        "databaseAccount": "aodh",
        "databaseInstance": "openstack",
        "memcachedInstance": "memcached",
        "passwordSelector": {"aodhService": "AodhPassword"},
        "rabbitMqClusterName": "rabbitmq",
        "secret": "osp-secret",
        "serviceUser": "aodh",
    });
    child
        .inherits_at(Secret, &["autoscaling.aodh.secret"])
        .inherits_at(Database, &["autoscaling.aodh.databaseInstance"])
        .inherits_at(Notifications, &["autoscaling.aodh.notificationsBus"])
        .image("aodhAPIImage", "autoscaling.aodh.apiImage")
        .image("aodhEvaluatorImage", "autoscaling.aodh.evaluatorImage")
        .image("aodhNotifierImage", "autoscaling.aodh.notifierImage")
        .image("aodhListenerImage", "autoscaling.aodh.listenerImage")
        .group(api)
        .credential(credential)
        .default("autoscaling.aodh", aodh)
        .default("autoscaling.aodh.apiTimeout", 60)
        .default("autoscaling.aodh.secret", "osp-secret")
        .fill("autoscaling.aodh.memcachedInstance", "memcached")
        .fill("autoscaling.heatInstance", "heat")
        .requires_text("autoscaling.prometheusTLSCaCertSecret", &["key"])
        .old_notifications("autoscaling.aodh.rabbitMqClusterName")
}

fn cloudkitty(child: Child) -> Child {
    let credential = Credential::within("cloudkitty", "cloudkitty", "CloudKittyPassword")
        .named("cloudkitty")
        .selector("cloudkitty.passwordSelector.cloudKittyService")
        .of_part("cloudkitty.enabled", "applicationCredentialCloudKitty");
    let stores = &["alibabacloud", "azure", "gcs", "s3", "swift"];
    let storage = [
        Rule::having("cloudkitty.s3StorageConfig", "secret.name"),
        Rule::having("cloudkitty.s3StorageConfig", "secret.type"),
        Rule::one_of("cloudkitty.s3StorageConfig.secret.type", stores),
        Rule::having("cloudkitty.s3StorageConfig.schemas[]", "effectiveDate"),
        Rule::having("cloudkitty.s3StorageConfig.schemas[]", "version"),
        Rule::having("cloudkitty.s3StorageConfig.tls", "caName"),
    ];
    child
        .inherits_at(Secret, &["cloudkitty.secret"])
        .inherits_at(Bus, &["cloudkitty.messagingBus"])
        .inherits_at(Class, &["cloudkitty.storageClass"])
        .optional_image(
            "cloudkittyAPIImage",
            "cloudkitty.cloudKittyAPI.containerImage",
        )
        .optional_image(
            "cloudkittyProcImage",
            "cloudkitty.cloudKittyProc.containerImage",
        )
        .group(
            Group::pair("cloudkitty.cloudKittyAPI")
                .found_by(CLOUDKITTY)
                .route_override("cloudKittyApiOverride"),
        )
        .trusts_bundle("cloudkitty.cloudKittyProc.tls")
        .credential(credential)
        .default("cloudkitty.secret", "osp-secret")
        .rules(storage.map(|rule| rule.only_if(|draft| draft.is_on("cloudkitty.enabled"))))
        .requires_text("cloudkitty.prometheusTLSCaCertSecret", &["key"])
        .old_bus("cloudkitty.rabbitMqClusterName")
}

fn metric_storage(child: Child) -> Child {
    let monitoring = |block, app| Group::monitoring(block, (APP, app), "MetricStorageReady");
    let client = Leaf::new("{service}-client", Ca::Internal, &[Usage::Client])
        .hosts(&["*"])
        .to("metricStorage.prometheusClientCertSecret.secretName");
    let prometheus = monitoring("metricStorage.prometheusTls", "metric-storage-prometheus")
        .route_override("prometheusOverride")
        .certificate(Endpoint::Internal, client);
    let storage = json!({"persistent": {"pvcStorageRequest": "20G"}, "retention": "24h", "strategy": "persistent"});
    child
        .inherits_at(
            ClassIfParent,
            &["metricStorage.monitoringStack.storage.persistent.pvcStorageClass"],
        )
        .group(prometheus)
        .group(
            monitoring(
                "metricStorage.alertmanagerTls",
                "metric-storage-alertmanager",
            )
            .route_override("alertmanagerOverride"),
        )
        .default("metricStorage.monitoringStack.storage", storage)
}
