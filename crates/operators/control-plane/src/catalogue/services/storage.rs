//! Images, volumes, shares and objects.

use crate::catalogue::Inherit::{Bus, Class, Database, Mounts, Notifications, PinnedClass, Secret};
use crate::catalogue::{Child, Credential, Endpoint, Group, Kind, Naming, Service, Site};
use crate::engine::Draft;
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
    .default("apiTimeout", 60)
    .default("glanceAPIs.*.type", "split")
    .requires_objects(&["imageCache"])
    // The server would fill this in, and an empty `imageCache` would never look settled.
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
    });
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

/// Each API has its own label, may have its own timeout, and at the edge is internal only.
fn follow_the_api(draft: &Draft, site: &mut Site) {
    let key = site.key.as_deref().unwrap_or_default();
    let type_ = api_type(draft, key);
    site.labels.insert(
        "tlGlanceAPI".into(),
        format!("{}-{key}-{type_}", draft.name),
    );
    site.timeout = draft
        .number(site.base.key("apiTimeout"))
        .filter(|own| *own != 0)
        .or(site.timeout);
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
    .default("apiTimeout", 60)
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
    .default("apiTimeout", 60)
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
    .requires_objects(&["swiftProxy", "swiftRing", "swiftStorage"])
    .old_notifications("swiftProxy.rabbitMqClusterName");
    Service::new("swift", "Swift")
        .requires(&["Memcached", "Keystone"])
        .child(child)
}
