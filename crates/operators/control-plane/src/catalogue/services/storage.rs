//! Images, volumes, shares and objects.

use knockon_sdk::admission::Violation;

use crate::catalogue::child::Inherit::{
    Bus, Class, Database, Mounts, Notifications, PinnedClass, Secret,
};
use crate::catalogue::child::{Child, Naming};
use crate::catalogue::credential::Credential;
use crate::catalogue::group::{Endpoint, Group, Site};
use crate::catalogue::rule::Rule;
use crate::catalogue::service::Service;
use crate::draft::Draft;
use crate::kinds::Kind;
use crate::path::Path;

pub(super) fn glance() -> Service {
    let apis = Group::pair("glanceAPIs.*")
        .route_override("apiOverrides.*")
        .marker("api.glance")
        .adjust(follow_the_api);
    let child = Child::new(
        Kind::new("glance.openstack.org/v1beta1", "Glance", "glances"),
        Naming::Unique("glance"),
        "template",
    )
    .inherits(&[Secret, Database, Notifications, Mounts])
    .inherits_at(Class, &["storage.storageClass"])
    .image("glanceAPIImage", "containerImage")
    .group(apis)
    .credential(Credential::new("glance", "GlancePassword").to("glanceAPIs.*"))
    .api_timeout(60)
    .default("glanceAPIs.*.replicas", 1)
    .default("glanceAPIs.*.type", "split")
    .purges_nightly()
    .always_has(&["quotas"])
    .fill_from("glanceAPIs.*.apiTimeout", "apiTimeout")
    .fill("glanceAPIs.*.imageCache.cleanerScheduler", "*/30 * * * *")
    .fill("glanceAPIs.*.imageCache.prunerScheduler", "1 0 * * *")
    .rules([
        Rule::probes("glanceAPIs.*"),
        Rule::fixed("glanceAPIs.*.type"),
    ])
    .requires_objects(&["imageCache"])
    .requires_text("imageCache", &["size"])
    .requires_text("", &["databaseInstance", "secret"])
    .old_notifications("notificationBusInstance")
    .keys("glanceAPIs", |draft, key| {
        50_usize.saturating_sub(draft.name.len() + api_type(draft, key).len())
    })
    .adjust(|draft| {
        draft.annotate_from_release("glance.openstack.org/wsgi", "glanceWsgi");
        draft.annotate_from_release("glance.openstack.org/location-api", "glanceLocationAPI");
        have_an_api(draft);
        if draft.text("storage.storageRequest").is_none() {
            draft.set("storage.external", true);
        }
    })
    .check(apis_can_serve);
    Service::new("glance", "Glance")
        .requires(&["Galera", "Memcached", "Keystone"])
        .child(child)
}

fn api_type<'d>(draft: &'d Draft, key: &str) -> &'d str {
    draft
        .text(Path::from("glanceAPIs").key(key).key("type"))
        .unwrap_or_default()
}

/// Without an API, Glance gets an idle one and a configuration to fill in.
fn have_an_api(draft: &mut Draft) {
    if draft.keys("glanceAPIs").is_empty() {
        draft.set("glanceAPIs.default.replicas", 0);
        draft.set("keystoneEndpoint", "default");
        if draft.text("customServiceConfig").is_none() {
            draft.set(
                "customServiceConfig",
                "[DEFAULT]\nenabled_backends=backend1:type1 # CHANGE_ME",
            );
        }
    }
    if let ([only], None) = (
        &draft.keys("glanceAPIs")[..],
        draft.text("keystoneEndpoint"),
    ) {
        draft.set("keystoneEndpoint", only.as_str());
    }
}

fn apis_can_serve(draft: &Draft) -> Vec<Violation> {
    let keys = draft.keys("glanceAPIs");
    let mut found = Vec::new();
    let is_listed = |key: &String| {
        draft.text("keystoneEndpoint") == Some(key.as_str()) && api_type(draft, key) != "edge"
    };
    if !keys.iter().any(is_listed) {
        found.push(Violation::invalid(
            draft.field("keystoneEndpoint"),
            "must name one of the glanceAPIs, and not one of type edge",
        ));
    }
    for key in keys.iter().filter(|key| api_type(draft, key) == "split") {
        let api = Path::from("glanceAPIs").key(key);
        let backends = [api.key("customServiceConfig"), "customServiceConfig".into()]
            .iter()
            .find_map(|config| enabled_backends(draft.text(config)?));
        let stores_in_files = backends.is_none_or(|backends| {
            !backends.contains(',') && backends.split_once(':').is_some_and(|(_, it)| it == "file")
        });
        if stores_in_files && draft.number(api.key("replicas")) != Some(0) {
            found.push(Violation::invalid(
                draft.field(api.key("type")),
                "must not be split with only the file backend, which two pods cannot share: use single, or set enabled_backends in customServiceConfig",
            ));
        }
    }
    found
}

fn enabled_backends(config: &str) -> Option<&str> {
    let mut settings = config.lines().filter_map(|line| line.split_once('='));
    let (_, backends) = settings.find(|(name, _)| name.trim() == "enabled_backends")?;
    Some(backends.trim())
}

/// Each API has its own label and timeout, and at the edge is internal only.
fn follow_the_api(draft: &Draft, site: &mut Site) {
    let key = site.key.as_deref().unwrap_or_default();
    let type_ = api_type(draft, key);
    site.labels.insert(
        "tlGlanceAPI".into(),
        format!("{}-{key}-{type_}", draft.name),
    );
    site.timeout = draft.number(site.base.key("apiTimeout"));
    if type_ == "edge" {
        site.endpoints = vec![Endpoint::Internal];
    }
}

pub(super) fn cinder() -> Service {
    let child = Child::new(
        Kind::new("cinder.openstack.org/v1beta1", "Cinder", "cinders"),
        Naming::Unique("cinder"),
        "template",
    )
    .inherits(&[Secret, Database, Bus, Notifications, Mounts])
    .image("cinderAPIImage", "cinderAPI.containerImage")
    .image("cinderSchedulerImage", "cinderScheduler.containerImage")
    .image("cinderBackupImage", "cinderBackup.containerImage")
    .image("cinderBackupImage", "cinderBackups.*.containerImage")
    .image("cinderVolumeImages", "cinderVolumes.*.containerImage")
    .group(Group::pair("cinderAPI").marker("api.cinder"))
    .credential(Credential::new("cinder", "CinderPassword"))
    .api_timeout(60)
    .default("cinderBackup.replicas", 1)
    .purges_nightly()
    .rules(
        [
            "cinderAPI",
            "cinderScheduler",
            "cinderVolumes.*",
            "cinderBackups.*",
        ]
        .map(Rule::probes),
    )
    .check(backups_have_one_form)
    .requires_objects(&["cinderAPI", "cinderScheduler"])
    .requires_text("", &["databaseInstance", "secret"])
    .old_bus("rabbitMqClusterName")
    .old_notifications("notificationsBusInstance")
    .keys("cinderBackups", |_, _| 63)
    .keys("cinderVolumes", |draft, _| {
        44_usize.saturating_sub(draft.name.len())
    });
    Service::new("cinder", "Cinder")
        .requires(&["Galera", "Memcached", "RabbitMQ", "Keystone"])
        .child(child)
}

fn backups_have_one_form(draft: &Draft) -> Vec<Violation> {
    let has_both =
        draft.number("cinderBackup.replicas") > Some(0) && !draft.keys("cinderBackups").is_empty();
    let field = draft.field("cinderBackup.replicas");
    let message = "must be 0 when there are cinderBackups, which replace cinderBackup";
    Vec::from_iter(has_both.then(|| Violation::invalid(field, message)))
}

pub(super) fn manila() -> Service {
    let child = Child::named(
        "manila",
        Kind::new("manila.openstack.org/v1beta1", "Manila", "manilas"),
    )
    .inherits(&[Secret, Database, Bus, Notifications, Mounts])
    .image("manilaAPIImage", "manilaAPI.containerImage")
    .image("manilaSchedulerImage", "manilaScheduler.containerImage")
    .image("manilaShareImages", "manilaShares.*.containerImage")
    .group(Group::pair("manilaAPI").marker("api.manila"))
    .credential(Credential::new("manila", "ManilaPassword"))
    .api_timeout(60)
    .purges_nightly()
    .always_has(&["debug"])
    .rules(["manilaAPI", "manilaScheduler", "manilaShares.*"].map(Rule::probes))
    .rules(["databaseAccount", "memcachedInstance"].map(Rule::not_empty))
    .requires_objects(&["manilaAPI", "manilaScheduler"])
    .requires_text("", &["databaseInstance"])
    .old_bus("rabbitMqClusterName")
    .old_notifications("notificationsBusInstance")
    .keys("manilaShares", |_, _| 63)
    .adjust(|draft| draft.annotate_from_release("manila.openstack.org/sharev1", "manilaSharev1"));
    Service::new("manila", "Manila")
        .off_by_default()
        .requires(&["Galera", "Memcached", "RabbitMQ", "Keystone"])
        .child(child)
}

pub(super) fn swift() -> Service {
    let child = Child::named(
        "swift",
        Kind::new("swift.openstack.org/v1beta1", "Swift", "swifts"),
    )
    .inherits_at(Secret, &["swiftProxy.secret"])
    .inherits_at(Notifications, &["swiftProxy.notificationsBus"])
    .inherits_at(PinnedClass, &["swiftStorage.storageClass"])
    .image("swiftAccountImage", "swiftStorage.containerImageAccount")
    .image(
        "swiftContainerImage",
        "swiftStorage.containerImageContainer",
    )
    .image("swiftObjectImage", "swiftStorage.containerImageObject")
    .image("swiftProxyImage", "swiftStorage.containerImageProxy")
    .image("swiftProxyImage", "swiftProxy.containerImageProxy")
    .image("swiftProxyImage", "swiftRing.containerImage")
    .group(Group::pair("swiftProxy").route_override("proxyOverride"))
    .credential(Credential::within("swiftProxy", "swift", "SwiftPassword"))
    .default("swiftProxy.secret", "osp-secret")
    .default("swiftStorage.replicas", 1)
    .always_has(&["swiftStorage.tls"])
    .rules([Rule::no_decrease("swiftStorage.replicas")])
    .requires_objects(&["swiftProxy", "swiftRing", "swiftStorage"])
    .old_notifications("swiftProxy.rabbitMqClusterName");
    Service::new("swift", "Swift")
        .requires(&["Memcached", "Keystone"])
        .child(child)
}
