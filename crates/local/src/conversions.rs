//! Pointing an operator's CRDs at its conversion webhooks on loopback, and back.

use anyhow::Result;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use kube::{Api, Client, ResourceExt, api::PostParams};

use crate::manifests::Manifests;

/// The CRDs that have a conversion webhook, as the manifests give them.
pub(crate) struct Conversions(Vec<Crd>);

impl Conversions {
    pub(crate) fn of(manifests: &Manifests) -> Self {
        let crds = manifests.crds().iter().filter(|crd| is_on_loopback(crd));
        Self(crds.cloned().collect())
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) async fn wire(&self, client: &Client) -> Result<()> {
        self.edit(client, wire).await
    }

    pub(crate) async fn unwire(&self, client: &Client) -> Result<()> {
        self.edit(client, |live, _| unwire(live)).await
    }

    async fn edit(&self, client: &Client, edit: fn(&mut Crd, &Crd)) -> Result<()> {
        let crds = Api::<Crd>::all(client.clone());
        for wanted in &self.0 {
            let live = crds.get(&wanted.name_any()).await?;
            let mut edited = live.clone();
            edit(&mut edited, wanted);
            if edited != live {
                crds.replace(&wanted.name_any(), &PostParams::default(), &edited)
                    .await?;
            }
        }
        Ok(())
    }
}

/// A webhook elsewhere is that of an installation in the cluster, and stays.
fn wire(live: &mut Crd, wanted: &Crd) {
    let webhook = live
        .spec
        .conversion
        .as_ref()
        .and_then(|it| it.webhook.as_ref());
    // A Service with no CA is only what `manifests` prints when it is told of no webhook.
    let has_webhook = webhook
        .and_then(|it| it.client_config.as_ref())
        .is_some_and(|it| it.url.is_some() || it.ca_bundle.is_some());
    if has_webhook && !is_on_loopback(live) {
        return;
    }
    live.spec.conversion.clone_from(&wanted.spec.conversion);
    for version in &mut live.spec.versions {
        let mut wanted = wanted.spec.versions.iter();
        version.served |= wanted.any(|it| it.name == version.name && it.served);
    }
}

/// Leaves only the stored version served. The dead webhook stays, so that an object stored in
/// another version fails to be read and is not misread.
fn unwire(live: &mut Crd) {
    if is_on_loopback(live) {
        for version in &mut live.spec.versions {
            version.served &= version.storage;
        }
    }
}

fn is_on_loopback(crd: &Crd) -> bool {
    let webhook = crd
        .spec
        .conversion
        .as_ref()
        .and_then(|it| it.webhook.as_ref());
    let url = webhook.and_then(|it| it.client_config.as_ref()?.url.as_deref());
    let host = url.and_then(|url| url.strip_prefix("https://")?.split([':', '/']).next());
    host == Some("127.0.0.1")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn crd(url: Option<&str>) -> Crd {
        let conversion = url.map(|url| {
            json!({"strategy": "Webhook", "webhook": {"conversionReviewVersions": ["v1"], "clientConfig": {"url": url}}})
        });
        let spec = json!({
            "group": "a.test", "scope": "Cluster", "names": {"kind": "Disk", "plural": "disks"},
            "conversion": conversion,
            "versions": [
                {"name": "v1", "served": true, "storage": true},
                {"name": "v2", "served": url.is_some(), "storage": false},
            ],
        });
        serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap()
    }

    #[test]
    fn wiring_is_undone_and_spares_the_webhook_of_an_installation() {
        let (wanted, mut live) = (crd(Some("https://127.0.0.1:1/convert")), crd(None));
        wire(&mut live, &wanted);
        assert_eq!(live, wanted);
        unwire(&mut live);
        assert_eq!(live.spec.versions, crd(None).spec.versions);
        assert_eq!(live.spec.conversion, wanted.spec.conversion);

        let installed = crd(Some("https://disks.example/convert"));
        let mut live = installed.clone();
        wire(&mut live, &wanted);
        unwire(&mut live);
        assert_eq!(live, installed);
    }
}
