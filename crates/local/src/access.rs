//! Applying an operator's ServiceAccount, roles and bindings.

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::Namespace;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams},
};

use crate::manifests::Manifests;

impl Manifests {
    /// Applies the RBAC, and creates the namespaces that it needs.
    pub async fn install_access(&self, client: &Client) -> Result<()> {
        for object in self.access() {
            let object: DynamicObject = serde_json::from_value(object.clone())?;
            let kind = GroupVersionKind::try_from(object.types.as_ref().context("no kind")?)?;
            let (resource, name) = (ApiResource::from_gvk(&kind), object.name_any());
            let api = match object.namespace() {
                Some(namespace) => {
                    let created = create_missing(client, &namespace).await;
                    created.with_context(|| format!("cannot create the namespace {namespace}"))?;
                    Api::<DynamicObject>::namespaced_with(client.clone(), &namespace, &resource)
                }
                None => Api::all_with(client.clone(), &resource),
            };
            let params = PatchParams::apply("knockon").force();
            let applied = api.patch(&name, &params, &Patch::Apply(&object)).await;
            applied.with_context(|| format!("cannot apply the {} {name}", kind.kind))?;
        }
        Ok(())
    }
}

async fn create_missing(client: &Client, name: &str) -> Result<()> {
    let namespaces = Api::<Namespace>::all(client.clone());
    if namespaces.get_opt(name).await?.is_none() {
        let mut namespace = Namespace::default();
        namespace.metadata.name = Some(name.to_owned());
        match namespaces.create(&PostParams::default(), &namespace).await {
            Err(kube::Error::Api(status)) if status.is_already_exists() => {}
            created => {
                created?;
            }
        }
    }
    Ok(())
}
