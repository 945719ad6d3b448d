//! The aggregated API behind `knockon why`, wired on loopback.

use std::{path::Path, process::Command};

use anyhow::{Context, Result, ensure};
use http::{Request, header::CONTENT_TYPE};
use k8s_openapi::kube_aggregator::pkg::apis::apiregistration::v1::APIService;
use knockon_api::{
    explain as api,
    explain::{GROUP, QUESTIONS, VERSION},
};
use knockon_sandbox::{Port, ROUTES_BY_SLICES_FROM};
use kube::{Api, Client, api::DeleteParams};
use serde_json::{Value, json};
use tokio::{net::TcpListener, sync::OnceCell};
use tokio_util::task::AbortOnDropHandle;

use crate::{
    admin, forward::forward, front_proxy::FrontProxy, identities::Environment, manifests::Manifests,
};

const SERVICE: &str = "knockon-api";
/// Not the platform's, which can change while the certificate stays.
const NAMESPACE: &str = "kube-public";

/// The name that the API server expects in the indexers' certificate.
pub(crate) fn host_name() -> String {
    format!("{SERVICE}.{NAMESPACE}.svc")
}

/// Has a sandbox pass the API's requests to a port of 127.0.0.1. `platform` prints the platform's
/// manifests.
pub async fn register_explain_api(
    client: &Client,
    platform: Command,
    ca_file: &Path,
    port: &Port,
) -> Result<()> {
    let printed = manifests(platform, ca_file).await?;
    register(client, &printed, port).await
}

/// Fails until the API server lists the API and an indexer answers through it.
pub async fn explain_api_answers(client: &Client) -> Result<()> {
    let question = Request::post(api::path(&format!("{QUESTIONS}/status")))
        .header(CONTENT_TYPE, "application/json")
        .body(b"{}".into())?;
    let answer = client.request_text(question).await;
    answer.with_context(|| format!("{GROUP} does not answer"))?;
    let groups = client.list_api_groups_aggregated().await?.items;
    let mut names = groups.into_iter().filter_map(|group| group.metadata?.name);
    ensure!(names.any(|name| name == GROUP), "{GROUP} is not listed yet");
    Ok(())
}

async fn manifests(mut platform: Command, ca_file: &Path) -> Result<Manifests> {
    platform.args([
        "--api-service",
        SERVICE,
        "--api-group",
        "system:authenticated",
    ]);
    platform.arg("--api-ca-file").arg(ca_file);
    Manifests::printed_by(platform).await
}

async fn register(client: &Client, printed: &Manifests, port: &Port) -> Result<()> {
    let minor: u32 = client
        .apiserver_version()
        .await?
        .minor
        .trim_end_matches('+')
        .parse()?;
    let (mut objects, service_port) = if minor >= ROUTES_BY_SLICES_FROM {
        (service_with_slice(port), 443)
    } else {
        (vec![service_with_name(port)], port.address().port())
    };
    for mut object in printed.access().to_vec() {
        if object["kind"] == "APIService" {
            object["spec"]["service"]["namespace"] = NAMESPACE.into();
            object["spec"]["service"]["port"] = service_port.into();
        }
        objects.push(object);
    }
    Manifests::new(objects)?.install_access(client).await
}

fn service_with_name(port: &Port) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"namespace": NAMESPACE, "name": SERVICE},
        "spec": {"type": "ExternalName", "externalName": port.address().ip()},
    })
}

fn service_with_slice(port: &Port) -> Vec<Value> {
    vec![
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": {"namespace": NAMESPACE, "name": SERVICE},
            "spec": {"ports": [{"name": "https", "port": 443}]},
        }),
        // An IPv4 slice may not hold a loopback address.
        json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"namespace": NAMESPACE, "name": SERVICE, "labels": {"kubernetes.io/service-name": SERVICE}},
            "addressType": "FQDN",
            "ports": [{"name": "https", "port": port.address().port()}],
            "endpoints": [{"addresses": [port.address().ip()], "conditions": {"ready": true}}],
        }),
    ]
}

/// One port that leads to any of `up`'s indexers, and the commands' way to it.
pub(crate) struct ExplainApi {
    ports: Ports,
    route: Route,
}

enum Route {
    /// Through a sandbox's API server.
    Aggregated {
        manifests: Manifests,
        registered: OnceCell<()>,
    },
    Direct(FrontProxy),
}

struct Ports {
    indexers: Vec<(String, Port)>,
    front: Port,
    _forwarding: AbortOnDropHandle<()>,
}

impl Ports {
    async fn open(dir: &Path, indexers: &[String]) -> Result<Self> {
        let reserve =
            |name: &String| Ok((name.clone(), Port::reserve(dir, &format!("{name}-api"))?));
        let indexers = indexers.iter().map(reserve).collect::<Result<Vec<_>>>()?;
        let front = Port::reserve(dir, "indexer-api")?;
        let listener = TcpListener::bind(front.address()).await?;
        let backends = indexers.iter().map(|(_, port)| port.address()).collect();
        let forwarding = tokio::spawn(forward(listener, backends, std::sync::Arc::default()));
        Ok(Self {
            indexers,
            front,
            _forwarding: AbortOnDropHandle::new(forwarding),
        })
    }
}

impl ExplainApi {
    /// For a sandbox. `platform` prints the platform's manifests.
    pub async fn aggregated(
        dir: &Path,
        indexers: &[String],
        platform: Command,
        ca_file: &Path,
    ) -> Result<Self> {
        let route = Route::Aggregated {
            manifests: manifests(platform, ca_file).await?,
            registered: OnceCell::new(),
        };
        let ports = Ports::open(dir, indexers).await?;
        Ok(Self { ports, route })
    }

    /// For the cluster of `kubeconfig`, in which it registers nothing.
    pub async fn direct(
        dir: &Path,
        indexers: &[String],
        kubeconfig: &Path,
        ca_file: &Path,
    ) -> Result<Self> {
        let cluster = admin::settings(kubeconfig).await?.config.cluster_url;
        let ports = Ports::open(dir, indexers).await?;
        let proxy = FrontProxy::write(dir, &cluster, ports.front.address(), ca_file)?;
        let route = Route::Direct(proxy);
        Ok(Self { ports, route })
    }

    /// The variables that make `replica` serve, if it is an indexer.
    pub fn environment(&self, replica: &str) -> Environment {
        let Some((_, port)) = self.ports.indexers.iter().find(|(name, _)| name == replica) else {
            return Vec::new();
        };
        let mut variables = vec![("KNOCKON_API_ADDRESS", port.address().to_string())];
        if let Route::Direct(proxy) = &self.route {
            let file = proxy.ca_file.display().to_string();
            variables.push(("KNOCKON_API_PROXY_CA_FILE", file));
        }
        variables
    }

    /// The variable that leads commands to the indexers, if the API server does not.
    pub fn for_commands(&self) -> Option<(&'static str, String)> {
        let Route::Direct(proxy) = &self.route else {
            return None;
        };
        let file = proxy.kubeconfig.display().to_string();
        Some(("KNOCKON_INDEXER_KUBECONFIG", file))
    }

    /// Registers the API, and fails until it answers. Call it once the indexers are ready: the API
    /// server backs off from one that was not there.
    pub async fn ensure_wired(&self, client: &Client) -> Result<()> {
        let Route::Aggregated {
            manifests,
            registered,
        } = &self.route
        else {
            return Ok(());
        };
        let register = || register(client, manifests, &self.ports.front);
        registered.get_or_try_init(register).await?;
        explain_api_answers(client).await
    }

    /// Spares the sandbox's next start an API that nothing serves.
    pub async fn unregister(&self, client: &Client) -> kube::Result<()> {
        if matches!(self.route, Route::Aggregated { .. }) {
            let services = Api::<APIService>::all(client.clone());
            let name = format!("{VERSION}.{GROUP}");
            services.delete(&name, &DeleteParams::default()).await?;
        }
        Ok(())
    }
}
