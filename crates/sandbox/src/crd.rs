//! Installing CustomResourceDefinitions, and standing in for those of other projects.

use anyhow::{Context, Result, ensure};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition, CustomResourceDefinitionNames, CustomResourceDefinitionSpec,
    CustomResourceDefinitionVersion, CustomResourceSubresourceStatus, CustomResourceSubresources,
    CustomResourceValidation, JSONSchemaProps,
};
use kube::{
    Api, Client, ResourceExt,
    api::{ObjectMeta, PostParams},
};

use crate::wait::wait_for;

/// Whether a type's objects live in namespaces.
#[derive(Clone, Copy, Debug)]
pub enum Scope {
    /// They do.
    Namespaced,
    /// They do not.
    Cluster,
}

/// A type that accepts any content, in place of another project's CRD.
#[derive(Clone, Copy, Debug)]
pub struct StandIn<'a> {
    group: &'a str,
    version: &'a str,
    kind: &'a str,
    plural: &'a str,
    scope: Scope,
    status: bool,
}

impl<'a> StandIn<'a> {
    /// A type with a status subresource.
    pub const fn new(
        group: &'a str,
        version: &'a str,
        kind: &'a str,
        plural: &'a str,
        scope: Scope,
    ) -> Self {
        Self {
            group,
            version,
            kind,
            plural,
            scope,
            status: true,
        }
    }

    /// The same type with no status subresource.
    #[must_use]
    pub const fn without_status(self) -> Self {
        Self {
            status: false,
            ..self
        }
    }

    /// Its definition.
    pub fn crd(&self) -> CustomResourceDefinition {
        let anything = JSONSchemaProps {
            type_: Some("object".into()),
            x_kubernetes_preserve_unknown_fields: Some(true),
            ..Default::default()
        };
        let version = CustomResourceDefinitionVersion {
            name: self.version.into(),
            served: true,
            storage: true,
            schema: Some(CustomResourceValidation {
                open_api_v3_schema: Some(anything),
            }),
            subresources: self.status.then(|| CustomResourceSubresources {
                status: Some(CustomResourceSubresourceStatus(serde_json::json!({}))),
                scale: None,
            }),
            ..Default::default()
        };
        // The API server asks for this in groups under k8s.io, and ignores it in others.
        let approval = (
            "api-approved.kubernetes.io".into(),
            "unapproved, a stand-in".into(),
        );
        CustomResourceDefinition {
            metadata: ObjectMeta {
                name: Some(format!("{}.{}", self.plural, self.group)),
                annotations: self.group.ends_with(".k8s.io").then(|| [approval].into()),
                ..Default::default()
            },
            spec: CustomResourceDefinitionSpec {
                group: self.group.into(),
                names: CustomResourceDefinitionNames {
                    kind: self.kind.into(),
                    plural: self.plural.into(),
                    ..Default::default()
                },
                scope: match self.scope {
                    Scope::Namespaced => "Namespaced".into(),
                    Scope::Cluster => "Cluster".into(),
                },
                versions: vec![version],
                ..Default::default()
            },
            status: None,
        }
    }
}

/// Creates those of `crds` that the cluster lacks, and waits until all are served. One that exists
/// is left exactly as it is.
pub async fn install_missing(client: &Client, crds: &[CustomResourceDefinition]) -> Result<()> {
    let api = Api::<CustomResourceDefinition>::all(client.clone());
    for crd in crds {
        create_if_missing(&api, crd)
            .await
            .with_context(|| format!("cannot install the CRD {}", crd.name_any()))?;
    }
    for name in crds.iter().map(ResourceExt::name_any) {
        wait_for(&format!("the CRD {name}"), || async {
            ensure_served(client, &api.get(&name).await?).await
        })
        .await?;
    }
    Ok(())
}

async fn create_if_missing(
    api: &Api<CustomResourceDefinition>,
    crd: &CustomResourceDefinition,
) -> kube::Result<()> {
    // Looking first lets someone who may not create CRDs use those that are there.
    if api.get_metadata_opt(&crd.name_any()).await?.is_some() {
        return Ok(());
    }
    match api.create(&PostParams::default(), crd).await {
        Err(kube::Error::Api(status)) if status.is_already_exists() => Ok(()),
        result => result.map(drop),
    }
}

/// Discovery lists a type only once it is established, and is what clients go by.
async fn ensure_served(client: &Client, crd: &CustomResourceDefinition) -> Result<()> {
    for version in crd.spec.versions.iter().filter(|version| version.served) {
        let api_version = format!("{}/{}", crd.spec.group, version.name);
        let listed = client
            .list_api_group_resources(&api_version)
            .await?
            .resources;
        ensure!(
            listed
                .iter()
                .any(|resource| resource.name == crd.spec.names.plural),
            "{api_version} does not list it"
        );
    }
    Ok(())
}
