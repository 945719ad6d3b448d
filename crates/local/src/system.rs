//! A cluster, a bus and Knockon's services, started and stopped in order.

use std::{
    convert::Infallible,
    path::{Path, PathBuf},
    process::Command,
    time::Duration,
};

use anyhow::{Context, Result};
use futures::future::{join_all, select_all};
use k8s_openapi::api::core::v1::Namespace;
use knockon_kube::is_loopback;
use knockon_sandbox::{Cluster, Nats, Port, Process, crd, programs};
use kube::{Api, Client, ResourceExt};
use tokio::time::{Instant, sleep, timeout};

use crate::{
    accounts::Accounts,
    admin,
    directory::Directory,
    explain::ExplainApi,
    identities::Identities,
    manifests::Manifests,
    plan::{INDEXER, Plan, WATCHER},
    service::Service,
    supervisor::{keep_running, stop_after_failed_writes},
    terminal::note,
    webhooks::Webhooks,
};

/// The one setting that other commands need in order to find this system on its bus.
const INSTALLATION: &str = "KNOCKON_INSTALLATION";
const POLL_INTERVAL: Duration = Duration::from_millis(100);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);
/// How often to say what start-up is waiting for.
const NOTE_INTERVAL: Duration = Duration::from_secs(5);

/// Everything that `up` runs. Dropping it kills every process.
pub struct System {
    operators: Vec<Service>,
    indexers: Vec<Service>,
    watchers: Vec<Service>,
    _grpc_ports: Vec<Port>,
    webhooks: Vec<Webhooks>,
    explain_api: ExplainApi,
    nats: Nats,
    accounts: Accounts,
    sandbox: Option<Cluster>,
    manifests: Vec<Manifests>,
    client: Client,
    directory: Directory,
}

impl System {
    /// Starts the plan's services against the cluster of `kubeconfig`, or else a sandbox.
    pub(crate) async fn start(
        directory: Directory,
        kubeconfig: Option<&Path>,
        plan: &Plan<'_>,
    ) -> Result<Self> {
        let dir = directory.path();
        let knockon = Knockon {
            program: std::env::current_exe()?,
            plan,
            on_loopback: kubeconfig.is_none(),
        };

        // First, so that a bad setting is refused before anything starts.
        let mut manifests = Vec::new();
        for name in ["platform"].iter().chain(&plan.operators) {
            let printed = Manifests::printed_by(knockon.command(&["manifests", name])).await;
            manifests.push(printed.with_context(|| format!("cannot set up {name}"))?);
        }

        let (sandbox, kubeconfig, client) = if let Some(path) = kubeconfig {
            let client = admin::connect(path).await?;
            (None, std::path::absolute(path)?, client)
        } else {
            let cluster = start_sandbox(&directory, plan).await?;
            let (path, client) = (cluster.kubeconfig().to_owned(), cluster.client().await?);
            (Some(cluster), path, client)
        };
        let id = cluster_id(&client).await;
        directory.bind_to_cluster(
            &id.with_context(|| format!("cannot read the cluster of {}", kubeconfig.display()))?,
        )?;
        let installation = std::env::var(INSTALLATION).ok();
        let identities = Identities::open(dir, installation.as_deref().unwrap_or("knockon"))?;
        let accounts = Accounts::admit(identities, &kubeconfig, &manifests)?;
        let nats = Nats::start(dir, &accounts.identities.nats_config()).await?;
        for manifests in &manifests {
            manifests.install_access(&client).await?;
            manifests.install(&client).await?;
        }

        let indexer_names = plan.replicas_of(INDEXER);
        let reserve = |name| Port::reserve(dir, &format!("{name}-grpc"));
        let grpc_ports = indexer_names
            .iter()
            .map(reserve)
            .collect::<Result<Vec<_>>>()?;
        let indexer_urls: Vec<_> = grpc_ports
            .iter()
            .map(|port| format!("https://{}", port.address()))
            .collect();
        let addresses = [
            ("KNOCKON_NATS_URL", nats.url()),
            ("KNOCKON_INDEXER_URL", indexer_urls.join(",")),
        ];
        let ca_file = accounts.identities.ca_file();
        let explain_api = if sandbox.is_some() {
            let platform = knockon.command(&["manifests", "platform"]);
            ExplainApi::aggregated(dir, &indexer_names, platform, &ca_file).await?
        } else {
            ExplainApi::direct(dir, &indexer_names, &kubeconfig, &ca_file).await?
        };
        let admin = ["KUBECONFIG", "KNOCKON_KUBECONFIG"];
        let mut env = Vec::from(admin.map(|key| (key, kubeconfig.to_string_lossy().into_owned())));
        env.extend(addresses.iter().cloned());
        env.extend(accounts.identities.for_developer());
        env.extend(installation.map(|name| (INSTALLATION, name)));
        env.extend(explain_api.for_commands());
        directory.write_env(&env)?;

        let webhooks = knockon.webhooks(dir, &kubeconfig).await?;

        let start = async |service: &str, name: &str, args: &[&str]| {
            let mut command = knockon.command(args);
            command.envs(addresses.iter().cloned());
            command.envs(accounts.issue(service).await?);
            command.envs(webhooks.iter().flat_map(|hooks| hooks.environment(name)));
            command.envs(explain_api.environment(name));
            if service == WATCHER {
                command.args(accounts.watcher_flags());
            }
            Service::start(dir, name, command)
        };
        let (mut watchers, mut indexers, mut operators) = (Vec::new(), Vec::new(), Vec::new());
        for name in plan.replicas_of(WATCHER) {
            watchers.push(start(WATCHER, &name, &[WATCHER, "--replica-name", &name]).await?);
        }
        for (name, port) in indexer_names.iter().zip(&grpc_ports) {
            let args = [INDEXER, "--grpc-address", &port.address().to_string()];
            indexers.push(start(INDEXER, name, &args).await?);
        }
        for operator in &plan.operators {
            for name in plan.replicas_of(operator) {
                operators.push(start(operator, &name, &["run", operator]).await?);
            }
        }
        Ok(Self {
            operators,
            indexers,
            watchers,
            _grpc_ports: grpc_ports,
            webhooks,
            explain_api,
            nats,
            accounts,
            sandbox,
            manifests,
            client,
            directory,
        })
    }

    /// Where its state and logs are.
    pub fn dir(&self) -> &Path {
        self.directory.path()
    }

    /// The administrator's client.
    pub fn client(&self) -> &Client {
        &self.client
    }

    /// Every process, in the order in which they started.
    pub fn processes(&self) -> Vec<&Process> {
        let cluster = self
            .sandbox
            .iter()
            .flat_map(|cluster| cluster.processes().into_iter().rev());
        cluster
            .chain([self.nats.process()])
            .chain(self.services().map(Service::process))
            .collect()
    }

    fn services(&self) -> impl Iterator<Item = &Service> {
        self.watchers
            .iter()
            .chain(&self.indexers)
            .chain(&self.operators)
    }

    /// Waits until operators can run, saying what it waits for. Fails if a process ends first.
    pub async fn ready(&self) -> Result<()> {
        let mut noted = Instant::now();
        loop {
            for process in self.processes() {
                process.ensure_running()?;
            }
            let checked = timeout(PROBE_TIMEOUT, self.ensure_ready()).await;
            let Err(cause) = checked.context("a probe got no answer").flatten() else {
                return Ok(());
            };
            if noted.elapsed() > NOTE_INTERVAL {
                note(format_args!("Still starting: {cause:#}"));
                noted = Instant::now();
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    async fn ensure_ready(&self) -> Result<()> {
        for webhooks in &self.webhooks {
            webhooks.ensure_converting(&self.client).await?;
        }
        for service in self.services() {
            service
                .probe("/readyz")
                .await
                .with_context(|| service.process().name().to_owned())?;
        }
        for manifests in &self.manifests {
            manifests.ensure_settled(&self.client).await?;
        }
        for webhooks in &self.webhooks {
            webhooks.ensure_wired(&self.client).await?;
        }
        self.explain_api.ensure_wired(&self.client).await
    }

    /// Restarts any process that ends and renews the tokens, for as long as this is polled.
    pub async fn supervise(&self) -> Infallible {
        let processes = self.processes().into_iter();
        let kept = select_all(processes.map(|process| Box::pin(keep_running(process))));
        tokio::select! {
            (never, ..) = kept => never,
            never = stop_after_failed_writes(&self.nats) => never,
            never = self.accounts.keep_renewed() => never,
        }
    }

    /// Stops each process after those that depend on it.
    pub(crate) async fn stop(&self) {
        for webhooks in &self.webhooks {
            let _ = timeout(PROBE_TIMEOUT, webhooks.unregister(&self.client)).await;
        }
        let _ = timeout(PROBE_TIMEOUT, self.explain_api.unregister(&self.client)).await;
        for services in [&self.operators, &self.indexers, &self.watchers] {
            join_all(services.iter().map(|service| service.process().stop())).await;
        }
        self.nats.process().stop().await;
        if let Some(cluster) = &self.sandbox {
            cluster.stop().await;
        }
    }
}

/// Runs this same binary, with this program's environment.
struct Knockon<'a> {
    program: PathBuf,
    plan: &'a Plan<'a>,
    on_loopback: bool,
}

impl Knockon<'_> {
    fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new(&self.program);
        command.args(args).envs(self.plan.settings.iter().copied());
        if let Some(namespace) = std::env::var_os("KNOCKON_NAMESPACE") {
            command.env("KNOCKON_WATCHER_NAMESPACE", namespace);
        }
        if self.on_loopback {
            command.env_remove("HTTPS_PROXY").env_remove("https_proxy");
            command.envs(self.plan.sandbox_environment());
        }
        command
    }

    /// The operators' admission webhooks, unless the API server is on another machine.
    async fn webhooks(&self, dir: &Path, kubeconfig: &Path) -> Result<Vec<Webhooks>> {
        let mut all = Vec::new();
        let config = admin::settings(kubeconfig).await?.config;
        if is_loopback(&config.cluster_url) && config.proxy_url.is_none() {
            for operator in &self.plan.operators {
                let (replicas, manifests) = (self.plan.replicas_of(operator), || {
                    self.command(&["manifests", operator])
                });
                all.extend(Webhooks::prepare(dir, operator, replicas, manifests).await?);
            }
        }
        Ok(all)
    }
}

async fn start_sandbox(directory: &Directory, plan: &Plan<'_>) -> Result<Cluster> {
    directory.ensure_room_for_sandbox()?;
    // All at once, so that no install interrupts the start.
    programs([
        "etcd",
        "kube-apiserver",
        "kube-controller-manager",
        "nats-server",
    ])
    .await?;
    note(format_args!(
        "Starting a sandbox cluster in {}",
        directory.path().display()
    ));
    let cluster = Cluster::start(directory.path()).await?;
    let crds = plan.sandbox_crds();
    crd::install_missing(&cluster.client().await?, &crds).await?;
    Ok(cluster)
}

/// The UID of `kube-system`, which lasts as long as the cluster.
async fn cluster_id(client: &Client) -> Result<String> {
    let namespace = Api::<Namespace>::all(client.clone())
        .get("kube-system")
        .await?;
    namespace.uid().context("kube-system has no UID")
}
