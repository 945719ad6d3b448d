//! An operator's admission and conversion webhooks, wired on loopback.
//!
//! The API server calls one port of this program, which stands in for a Service and passes each
//! connection to a replica that is up.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use anyhow::{Context, Result, ensure};
use knockon_sandbox::Port;
use kube::{
    Api, Client,
    api::{
        ApiResource, DeleteParams, DynamicObject, GroupVersionKind, Patch, PatchParams, PostParams,
    },
    core::{GroupVersion, Status},
};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::{
    conversions::Conversions, forward::forward, loopback::write_loopback_certificate,
    manifests::Manifests, terminal::note,
};

const GROUP: &str = "admissionregistration.k8s.io";

pub(crate) struct Webhooks {
    operator: String,
    configurations: Vec<Value>,
    conversions: Conversions,
    certificate_dir: PathBuf,
    replicas: Vec<(String, Port)>,
    was_called: Arc<AtomicBool>,
    front: Port,
    _forwarding: AbortOnDropHandle<()>,
}

impl Webhooks {
    /// Prepares for the webhooks of `operator`, if it has any. `manifests` prints its manifests.
    pub(crate) async fn prepare(
        dir: &Path,
        operator: &str,
        replicas: Vec<String>,
        manifests: impl Fn() -> Command,
    ) -> Result<Option<Self>> {
        // Any address will do to learn whether there are webhooks.
        let anywhere = printed(manifests(), "https://127.0.0.1").await?;
        if configurations(&anywhere).is_empty() && Conversions::of(&anywhere).is_empty() {
            return Ok(None);
        }
        let certificate_dir = dir.join("webhooks").join(operator);
        write_loopback_certificate(&certificate_dir)?;
        let front = Port::reserve(dir, &format!("{operator}-webhooks"))?;
        let mut with_ca = manifests();
        with_ca
            .arg("--webhook-ca-file")
            .arg(certificate_dir.join("tls.crt"));
        let wired = printed(with_ca, &format!("https://{}", front.address())).await?;

        let reserve = |name: String| {
            Ok((
                name.clone(),
                Port::reserve(dir, &format!("{name}-webhooks"))?,
            ))
        };
        let replicas = replicas
            .into_iter()
            .map(reserve)
            .collect::<Result<Vec<_>>>()?;
        let backends = replicas.iter().map(|(_, port)| port.address()).collect();
        let was_called = Arc::<AtomicBool>::default();
        let forwarding = tokio::spawn(forward(
            TcpListener::bind(front.address()).await?,
            backends,
            was_called.clone(),
        ));
        let operator = operator.to_owned();
        Ok(Some(Self {
            operator,
            configurations: configurations(&wired),
            conversions: Conversions::of(&wired),
            certificate_dir,
            replicas,
            was_called,
            front,
            _forwarding: AbortOnDropHandle::new(forwarding),
        }))
    }

    /// The environment that makes `replica` serve, if it is one of this operator's.
    pub(crate) fn environment(&self, replica: &str) -> Vec<(&'static str, OsString)> {
        let own = self.replicas.iter().filter(|(name, _)| name == replica);
        own.flat_map(|(_, port)| {
            [
                ("KNOCKON_WEBHOOK_ADDRESS", port.address().to_string().into()),
                (
                    "KNOCKON_WEBHOOK_CERT_DIR",
                    self.certificate_dir.clone().into(),
                ),
            ]
        })
        .collect()
    }

    /// Points the CRDs at the replicas. Call it before waiting for the operator's inputs, which may
    /// need a conversion.
    pub(crate) async fn ensure_converting(&self, client: &Client) -> Result<()> {
        if self.replicas.is_empty() {
            return Ok(());
        }
        self.conversions.wire(client).await
    }

    /// Registers the webhooks, and fails until the API server has called one. Call it once the
    /// replicas are ready. If the API server cannot reach them, it does without.
    pub(crate) async fn ensure_wired(&self, client: &Client) -> Result<()> {
        if self.replicas.is_empty() {
            self.unregister(client).await;
            return Ok(());
        }
        if self.configurations.is_empty() {
            return Ok(());
        }
        let refusal = match self.register(client).await {
            Ok(()) => self.dry_run(client).await?,
            Err(kube::Error::Api(status)) if status.code == 403 => Some(status),
            Err(error) => return Err(error.into()),
        };
        let was_called = self.was_called.load(Ordering::Relaxed);
        let is_hopeless = |status: &Status| {
            status.code == 403 || status.message.contains("failed calling webhook")
        };
        if let Some(status) = refusal
            .as_deref()
            .filter(|status| !was_called && is_hopeless(status))
        {
            note(format_args!(
                "{} runs without admission webhooks: {}",
                self.operator, status.message
            ));
            self.unregister(client).await;
            return Ok(());
        }
        // A failed call quotes its URL. The API server may still have an earlier start's CA.
        let has_failed = refusal
            .is_some_and(|status| status.message.contains(&self.front.address().to_string()));
        ensure!(
            was_called && !has_failed,
            "the API server does not call the webhooks of {} yet",
            self.operator
        );
        Ok(())
    }

    async fn register(&self, client: &Client) -> kube::Result<()> {
        let params = PatchParams::apply("knockon").force();
        for mut configuration in self.configurations.iter().cloned() {
            configuration["metadata"]["name"] = self.name().into();
            api_for(client, &configuration)
                .patch(&self.name(), &params, &Patch::Apply(&configuration))
                .await?;
        }
        Ok(())
    }

    /// Without this, a cluster that outlives this program would refuse the operator's objects.
    pub(crate) async fn unregister(&self, client: &Client) {
        if let Err(error) = self.conversions.unwire(client).await {
            note(format_args!(
                "Cannot remove the conversion webhooks of {}: {error:#}",
                self.operator
            ));
        }
        for configuration in &self.configurations {
            match api_for(client, configuration)
                .delete(&self.name(), &DeleteParams::default())
                .await
            {
                Err(kube::Error::Api(status)) if [403, 404].contains(&status.code) => {}
                Err(error) => note(format_args!(
                    "Cannot remove the webhook configuration {}: {error}",
                    self.name()
                )),
                Ok(_) => {}
            }
        }
    }

    /// Not the name in the manifests, which an installation in the cluster may be using.
    fn name(&self) -> String {
        format!("knockon-up-{}", self.operator)
    }

    /// Offers the API server an empty primary without storing it. Returns its refusal, if any.
    async fn dry_run(&self, client: &Client) -> Result<Option<Box<Status>>> {
        let rule = &self
            .configurations
            .first()
            .context("there are no webhooks")?["webhooks"][0]["rules"][0];
        let [group, version, plural] = ["apiGroups", "apiVersions", "resources"]
            .map(|field| rule[field][0].as_str().unwrap_or_default());
        let served = client
            .list_api_group_resources(&GroupVersion::gv(group, version).api_version())
            .await?;
        let primary = served
            .resources
            .iter()
            .find(|resource| resource.name == plural)
            .with_context(|| format!("{plural} are not served"))?;
        let resource = ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(group, version, &primary.kind),
            plural,
        );
        let api: Api<DynamicObject> = if primary.namespaced {
            Api::namespaced_with(client.clone(), "default", &resource)
        } else {
            Api::all_with(client.clone(), &resource)
        };
        let dry_run = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        match api
            .create(
                &dry_run,
                &DynamicObject::new("knockon-probe", &resource).data(json!({})),
            )
            .await
        {
            Err(kube::Error::Api(status)) => Ok(Some(status)),
            created => Ok(created.map(|_| None)?),
        }
    }
}

async fn printed(mut manifests: Command, url: &str) -> Result<Manifests> {
    manifests.args(["--webhook-url", url]);
    Manifests::printed_by(manifests).await
}

fn configurations(manifests: &Manifests) -> Vec<Value> {
    let mut objects = manifests.access().to_vec();
    objects.retain(|object| object["webhooks"].is_array());
    // The operator's webhooks see only its primaries, and the probe may be none.
    if let Some(webhooks) = objects
        .first_mut()
        .and_then(|it| it["webhooks"].as_array_mut())
        && let Some(mut probe) = webhooks.first().cloned()
    {
        let is_probe = "has(request.name) && request.name == 'knockon-probe'";
        probe["name"] = "probe.knockon.dev".into();
        probe["matchConditions"] = serde_json::json!([{"name": "probe", "expression": is_probe}]);
        (probe["namespaceSelector"], probe["objectSelector"]) = (Value::Null, Value::Null);
        webhooks.push(probe);
    }
    objects
}

fn api_for(client: &Client, configuration: &Value) -> Api<DynamicObject> {
    let kind = GroupVersionKind::gvk(
        GROUP,
        "v1",
        configuration["kind"].as_str().unwrap_or_default(),
    );
    Api::all_with(client.clone(), &ApiResource::from_gvk(&kind))
}
