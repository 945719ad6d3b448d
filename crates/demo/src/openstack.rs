//! What a sandbox lacks to run an OpenStack control plane: a release, and the other operators.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
};

use anyhow::Result;
use knockon_control_plane::{
    catalogue::{Catalogue, Kind},
    image_variables,
};
use knockon_pki::{FOREVER, Identity};
use kube::{
    Api, Client, ResourceExt,
    api::{DynamicObject, ListParams, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};

const IMAGE_SUFFIX: &str = "_IMAGE_URL_DEFAULT";

const CERTIFICATE: Kind = Kind::new("cert-manager.io/v1", "Certificate", "certificates");
const CREDENTIAL: Kind = Kind::new(
    "keystone.openstack.org/v1beta1",
    "KeystoneApplicationCredential",
    "keystoneapplicationcredentials",
);
const ROUTE: Kind = Kind::new("route.openshift.io/v1", "Route", "routes");
const SECRET: Kind = Kind::new("v1", "Secret", "secrets");
const SERVICE: Kind = Kind::new("v1", "Service", "services");

/// A value for every image variable, such as `registry.invalid/cyborg-api:<tag>`.
pub fn placeholder_images(catalogue: &Catalogue, tag: &str) -> BTreeMap<String, String> {
    let with_image = |variable: String| {
        let name = variable
            .trim_start_matches("RELATED_IMAGE_")
            .trim_end_matches(IMAGE_SUFFIX);
        let image = format!(
            "registry.invalid/{}:{tag}",
            name.to_lowercase().replace('_', "-")
        );
        (variable, image)
    };
    image_variables(catalogue)
        .into_iter()
        .map(with_image)
        .collect()
}

/// The images for a sandbox, in which nothing is pulled: placeholders, unless the user gives any.
pub(crate) fn sandbox_images() -> BTreeMap<String, String> {
    let is_image = |(name, _): (OsString, _)| name.to_string_lossy().ends_with(IMAGE_SUFFIX);
    if std::env::vars_os().any(is_image) {
        return BTreeMap::new();
    }
    placeholder_images(&Catalogue::openstack(), "sandbox")
}

/// Fakes cert-manager, OpenShift's router and the service operators in one namespace. Each method
/// does what is due, and returns whether there was anything.
pub struct FakeOperators {
    client: Client,
    namespace: String,
    kinds: Vec<Kind>,
}

impl FakeOperators {
    /// Stands in for the operators of these kinds of child.
    pub fn new(client: Client, namespace: &str, kinds: impl IntoIterator<Item = Kind>) -> Self {
        Self {
            client,
            namespace: namespace.into(),
            kinds: kinds.into_iter().collect(),
        }
    }

    /// Does the work of every faked operator once.
    pub async fn reconcile_once(&self) -> Result<bool> {
        let mut acted = self.issue_certificates().await?
            | self.admit_routes().await?
            | self.report_ready(CREDENTIAL).await?;
        let mut services = self.names(SERVICE).await?;
        for kind in &self.kinds {
            for child in self.list(*kind).await? {
                acted |= self.create_services(&child, &mut services).await?
                    | self.mark_ready(*kind, &child).await?;
            }
        }
        Ok(acted)
    }

    /// Gives each Certificate its Secret. Only a CA's holds a real certificate.
    pub async fn issue_certificates(&self) -> Result<bool> {
        let (issued, mut acted) = (self.names(SECRET).await?, false);
        for certificate in self.list(CERTIFICATE).await? {
            let spec = &certificate.data["spec"];
            let Some(name) = spec["secretName"]
                .as_str()
                .filter(|name| !issued.contains(*name))
            else {
                continue;
            };
            let ca = if spec["isCA"] == true {
                Identity::self_signed(name, &[], FOREVER)?.certificate.pem()
            } else {
                format!("CA of {name}")
            };
            let data = json!({"tls.crt": format!("certificate {name}"), "tls.key": format!("key {name}"), "ca.crt": ca});
            self.create(SECRET, json!({"metadata": {"name": name, "labels": spec["secretTemplate"]["labels"]}, "stringData": data})).await?;
            acted = true;
        }
        Ok(acted)
    }

    /// Admits each new Route under the host `<name>.apps.test`.
    async fn admit_routes(&self) -> Result<bool> {
        let mut routes = self.list(ROUTE).await?;
        routes.retain(|route| route.data["status"]["ingress"].is_null());
        for name in routes.iter().map(ResourceExt::name_any) {
            let ingress = json!({"host": format!("{name}.apps.test"), "conditions": [{"type": "Admitted", "status": "True"}]});
            self.set_status(ROUTE, &name, json!({"ingress": [ingress]}))
                .await?;
        }
        Ok(!routes.is_empty())
    }

    /// Reports each object of a kind as Ready for its present generation.
    pub async fn report_ready(&self, kind: Kind) -> Result<bool> {
        let mut acted = false;
        for object in self.list(kind).await? {
            acted |= self.mark_ready(kind, &object).await?;
        }
        Ok(acted)
    }

    async fn mark_ready(&self, kind: Kind, object: &DynamicObject) -> Result<bool> {
        if object.data["status"]["observedGeneration"].as_i64() == object.metadata.generation {
            return Ok(false);
        }
        let (name, since) = (object.name_any(), &object.metadata.creation_timestamp);
        let ready = json!({"type": "Ready", "status": "True", "reason": "Ready", "message": "Setup complete", "lastTransitionTime": since});
        let mut status =
            json!({"observedGeneration": object.metadata.generation, "conditions": [ready]});
        if kind == CREDENTIAL {
            status["secretName"] = json!(format!("{name}-secret"));
        }
        self.set_status(kind, &name, status).await.map(|()| true)
    }

    async fn create_services(
        &self,
        child: &DynamicObject,
        existing: &mut BTreeSet<String>,
    ) -> Result<bool> {
        let mut wanted = Vec::new();
        find_overrides(&child.data["spec"], &mut Vec::new(), &mut wanted);
        wanted.retain(|(name, _)| existing.insert(name.clone()));
        for (_, service) in &wanted {
            self.create(SERVICE, service.clone()).await?;
        }
        Ok(!wanted.is_empty())
    }

    fn api(&self, kind: Kind) -> Api<DynamicObject> {
        Api::namespaced_with(self.client.clone(), &self.namespace, &kind.resource())
    }

    async fn list(&self, kind: Kind) -> Result<Vec<DynamicObject>> {
        Ok(self.api(kind).list(&ListParams::default()).await?.items)
    }

    async fn names(&self, kind: Kind) -> Result<BTreeSet<String>> {
        Ok(self
            .api(kind)
            .list_metadata(&ListParams::default())
            .await?
            .iter()
            .map(ResourceExt::name_any)
            .collect())
    }

    async fn create(&self, kind: Kind, mut object: Value) -> Result<()> {
        (object["apiVersion"], object["kind"]) = (kind.api_version.into(), kind.name.into());
        self.api(kind)
            .create(&PostParams::default(), &serde_json::from_value(object)?)
            .await?;
        Ok(())
    }

    async fn set_status(&self, kind: Kind, name: &str, status: Value) -> Result<()> {
        match self
            .api(kind)
            .patch_status(
                name,
                &PatchParams::default(),
                &Patch::Merge(json!({"status": status})),
            )
            .await
        {
            Err(kube::Error::Api(status)) if status.code == 404 => Ok(()),
            patched => Ok(patched.map(drop)?),
        }
    }
}

/// Collects a named Service for each Service override that the plane has labelled.
fn find_overrides<'v>(value: &'v Value, path: &mut Vec<&'v str>, found: &mut Vec<(String, Value)>) {
    if value["metadata"]["labels"].get("osctlplane").is_some() {
        found.push(service(value, path));
    }
    for (key, inner) in value.as_object().into_iter().flatten() {
        path.push(key);
        find_overrides(inner, path, found);
        path.pop();
    }
}

fn service(overrides: &Value, path: &[&str]) -> (String, Value) {
    let mut labels = overrides["metadata"]["labels"].clone();
    if path.contains(&"cloudKittyAPI") {
        labels["service"] = json!("cloudkitty");
    }
    let is_internal = path.last() == Some(&"internal") || path.contains(&"metadataServiceTemplate");
    let endpoint = if is_internal { "internal" } else { "public" };
    let stem = ["tlGlanceAPI", "service", "osctlplane-service"]
        .iter()
        .find_map(|label| labels[label].as_str());
    let name = [stem, labels["cell"].as_str(), Some(endpoint)]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("-");
    let annotations = json!({"endpoint": endpoint, "core.openstack.org/ingress_create": (!is_internal).to_string()});
    let spec = json!({"type": overrides["spec"]["type"], "ports": [{"name": name, "port": 80}]});
    (
        name.clone(),
        json!({"metadata": {"name": name, "labels": labels, "annotations": annotations}, "spec": spec}),
    )
}
