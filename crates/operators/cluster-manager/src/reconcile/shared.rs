//! What installing and removing a hub share.

use k8s_openapi::api::core::v1::Namespace;
use knockon_sdk::{Error, Kind, Run, Selector, Typed};
use kube::ResourceExt;

use crate::{
    api::{ClusterManager, Mode, Related},
    crds::Definitions,
    hub::{self, Hub},
    labels,
    settings::Settings,
};

pub(super) struct Configuration {
    pub settings: Settings,
    pub files: Definitions,
}

pub(super) fn crd_kind() -> Kind {
    Kind::cluster_scoped(
        "apiextensions.k8s.io/v1",
        "CustomResourceDefinition",
        "customresourcedefinitions",
    )
}

/// The other ClusterManager that this cluster's one hub belongs to, if there is such: the one
/// that the hub's namespace names, or else the oldest.
pub(super) async fn rival(run: &Run, hub: &Hub<'_>) -> Result<Option<String>, Error> {
    if hub.is_hosted() {
        return Ok(None);
    }
    let managers = run.list::<ClusterManager>(&Selector::default()).await?;
    let namespace = run
        .get::<Namespace>(hub::NAMESPACE)
        .await?
        .unwrap_or_default();
    let named = namespace.labels().get(labels::CREATED_BY);
    let holder = managers
        .iter()
        .filter(|manager| manager.spec.deploy_option.mode == Mode::Default)
        .min_by_key(|manager| {
            (
                manager.metadata.name.as_ref() != named,
                manager.creation_timestamp(),
            )
        });
    Ok(holder
        .map(ResourceExt::name_any)
        .filter(|holder| *holder != hub.name))
}

/// Deletes the object of this name if it is the hub's, and not just a namesake.
pub(super) async fn retire<K: Typed>(run: &Run, hub: &Hub<'_>, object: &K) -> Result<(), Error> {
    let objects = run.namespace(&hub.namespace).of::<K>();
    let Some(live) = objects.get_metadata(&object.name_any()).await? else {
        return Ok(());
    };
    let labelled = live.labels.unwrap_or_default().get(labels::CREATED_BY) == Some(&hub.name);
    if labelled || hub.related.contains(&Related::to(object)) {
        objects.delete_named(&object.name_any()).await?;
    }
    Ok(())
}
