//! etcd, kube-apiserver and kube-controller-manager.

mod etcd;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::{
    Api, Client, Config,
    api::PostParams,
    config::{KubeConfigOptions, Kubeconfig},
};
use nix::sys::signal::Signal;
use serde_json::{Value, json};
use tempfile::TempDir;
use tokio::{net::TcpStream, sync::OnceCell};

pub use self::etcd::Snapshot;
use self::etcd::{ask_etcd, copy_tree};
use crate::{
    credentials::{self, Credentials},
    port::Port,
    process::Process,
    programs::{programs, server_command},
    wait::wait_for,
};

/// No workload controller is among them: nothing could run a pod, so tests set a Deployment's
/// status themselves.
const CONTROLLERS: [&str; 6] = [
    "clusterrole-aggregation-controller",
    "garbage-collector-controller",
    "namespace-controller",
    "persistentvolumeclaim-protection-controller",
    "serviceaccount-controller",
    "serviceaccount-token-controller",
];

/// A Kubernetes control plane on loopback, with RBAC and ServiceAccount tokens, and no nodes.
pub struct Cluster {
    controller_manager: Process,
    api_server: Process,
    etcd: Process,
    kubeconfig: PathBuf,
    state: PathBuf,
    credentials: Credentials,
    ports: Ports,
}

struct Ports {
    etcd: Port,
    etcd_peer: Port,
    api_server: Port,
}

impl Ports {
    fn etcd_url(&self) -> String {
        format!("http://{}", self.etcd.address())
    }

    fn server_url(&self) -> String {
        format!("https://{}", self.api_server.address())
    }
}

impl Cluster {
    /// Starts a cluster in `dir`, or the one that is already there, and waits until it is ready.
    pub async fn start(dir: &Path) -> Result<Self> {
        Self::start_with(dir, &[]).await
    }

    /// Like [`Cluster::start`], with further flags for kube-apiserver.
    pub async fn start_with(dir: &Path, api_server_flags: &[String]) -> Result<Self> {
        Self::launch(dir, None, api_server_flags).await
    }

    /// Like [`Cluster::start`], with an etcd that reports its progress as often as kubeadm's. Only
    /// then does the API server send bookmarks to the watches of a type that never changes.
    pub async fn start_with_bookmarks(dir: &Path) -> Result<Self> {
        // Unlike a flag, a variable that a later etcd has dropped does no harm.
        let interval = ("ETCD_EXPERIMENTAL_WATCH_PROGRESS_NOTIFY_INTERVAL", "5s");
        Self::launch(dir, Some(interval), &[]).await
    }

    async fn launch(
        dir: &Path,
        etcd_variable: Option<(&str, &str)>,
        api_server_flags: &[String],
    ) -> Result<Self> {
        let [etcd, api_server, controller_manager] =
            programs(["etcd", "kube-apiserver", "kube-controller-manager"]).await?;
        let dir = &std::path::absolute(dir)?;
        let state = dir.join("cluster");
        fs::create_dir_all(&state).with_context(|| format!("cannot create {}", state.display()))?;
        let ports = Ports {
            etcd: Port::reserve(dir, "etcd-0")?,
            etcd_peer: Port::reserve(dir, "etcd-0-peer")?,
            api_server: Port::reserve(dir, "kube-apiserver-0")?,
        };

        let credentials = Credentials::open(&state)?;
        let kubeconfig = dir.join("kubeconfig");
        for (path, user) in [
            (&kubeconfig, credentials::ADMIN),
            (
                &state.join(CONTROLLER_MANAGER_KUBECONFIG),
                credentials::CONTROLLER_MANAGER,
            ),
        ] {
            credentials.write_kubeconfig(
                path,
                &ports.server_url(),
                &credentials.token_of(user)?,
            )?;
        }
        let client = connect_sandbox(&kubeconfig).await?;

        // Flags name files relative to `state`, since some would split a full path at a comma.
        let start = |name, mut command: Command| {
            command.current_dir(&state);
            Process::start(dir, name, command)
        };

        let mut command = etcd_command(&etcd, &ports);
        command.envs(etcd_variable);
        let etcd = start("etcd-0", command)?;
        let listening = wait_for("etcd", || async {
            Ok(TcpStream::connect(ports.etcd.address()).await?)
        });
        etcd.while_running(listening).await?;

        let mut command = api_server_command(&api_server, &ports);
        // With it, not even a Service of the type ExternalName leads off this machine.
        if routes_by_slices(&api_server).await? {
            command.arg("--enable-aggregator-routing");
        }
        command.args(api_server_flags);
        let api_server = start("kube-apiserver-0", command)?;
        etcd.while_running(api_server.while_running(serving(&client)))
            .await?;

        let command = controller_manager_command(&controller_manager);
        let controller_manager = start("kube-controller-manager-0", command)?;
        let accounts = Api::<ServiceAccount>::namespaced(client, "default");
        let working = wait_for("kube-controller-manager", || async {
            Ok(accounts.get("default").await?)
        });
        controller_manager.while_running(working).await?;

        Ok(Self {
            controller_manager,
            api_server,
            etcd,
            kubeconfig,
            state,
            credentials,
            ports,
        })
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// A new client for the administrator. It works as long as the current async runtime does.
    pub async fn client(&self) -> Result<Client> {
        connect_sandbox(&self.kubeconfig).await
    }

    /// Writes a kubeconfig with a token, good for a year, of a ServiceAccount that exists.
    pub async fn write_kubeconfig_for(
        &self,
        namespace: &str,
        account: &str,
        path: &Path,
    ) -> Result<()> {
        let request = json!({"spec": {"expirationSeconds": 365 * 24 * 3600}});
        let granted: Value = Api::<ServiceAccount>::namespaced(self.client().await?, namespace)
            .create_subresource("token", account, &PostParams::default(), &request)
            .await
            .with_context(|| format!("cannot get a token for {namespace}/{account}"))?;
        let token = granted["status"]["token"]
            .as_str()
            .context("the API server sent no token")?;
        self.credentials
            .write_kubeconfig(path, &self.ports.server_url(), token)
    }

    /// Where etcd's clients connect.
    pub fn etcd_url(&self) -> String {
        self.ports.etcd_url()
    }

    /// The processes, in the order in which to stop them: the controller manager, the API server, etcd.
    pub fn processes(&self) -> [&Process; 3] {
        [&self.controller_manager, &self.api_server, &self.etcd]
    }

    /// Kills the API server if it is running, starts it on the same port and waits until it is ready.
    pub async fn restart_api_server(&self) -> Result<()> {
        self.api_server.kill().await;
        self.api_server.start_again()?;
        self.api_server
            .while_running(serving(&self.client().await?))
            .await
    }

    /// Stops every process gracefully.
    pub async fn stop(&self) {
        for process in self.processes() {
            process.stop().await;
        }
    }

    /// Copies etcd's data. It is paused meanwhile, so the copy is what a crash would have left.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let copy = TempDir::new_in(&self.state).context("cannot create a snapshot")?;
        self.etcd.signal(Signal::SIGSTOP);
        let copied = copy_tree(&self.state.join("etcd"), copy.path());
        self.etcd.signal(Signal::SIGCONT);
        copied.context("cannot copy etcd's data")?;
        Ok(Snapshot(copy))
    }

    /// Kills the control plane and starts it on `snapshot`. Resource versions go back with it.
    pub async fn restore(&self, snapshot: &Snapshot) -> Result<()> {
        for process in self.processes() {
            process.kill().await;
        }
        let data = self.state.join("etcd");
        fs::remove_dir_all(&data)
            .and_then(|()| copy_tree(snapshot.0.path(), &data))
            .context("cannot replace etcd's data")?;
        self.etcd.start_again()?;
        self.etcd.while_running(self.restart_api_server()).await?;
        self.controller_manager.start_again()
    }

    /// Discards every revision but the last. That expires the watches of a type only if the API
    /// server does not cache it, as after `--watch-cache-sizes=configmaps#0`.
    pub async fn compact(&self) -> Result<()> {
        let status = ask_etcd(&self.ports.etcd, "maintenance/status", &json!({})).await?;
        let request = json!({"revision": status["header"]["revision"], "physical": true});
        ask_etcd(&self.ports.etcd, "kv/compaction", &request)
            .await
            .map(drop)
    }
}

/// A client for the kubeconfig of a sandbox, which another program may be running.
pub async fn connect_sandbox(kubeconfig: &Path) -> Result<Client> {
    let kubeconfig = Kubeconfig::read_from(kubeconfig)?;
    let mut config =
        Config::from_custom_kubeconfig(kubeconfig, &KubeConfigOptions::default()).await?;
    // HTTPS_PROXY is not meant for loopback.
    config.proxy_url = None;
    Ok(config.try_into()?)
}

async fn serving(client: &Client) -> Result<()> {
    wait_for("kube-apiserver", || async {
        client
            .request_text(http::Request::get("/readyz").body(Vec::new())?)
            .await?;
        Ok(())
    })
    .await
}

/// From this minor version on, the API server finds a Service's pods in EndpointSlices. Before, it
/// reads Endpoints, which can hold no loopback address.
pub const ROUTES_BY_SLICES_FROM: u32 = 34;

async fn routes_by_slices(api_server: &Path) -> Result<bool> {
    static MINOR: OnceCell<u32> = OnceCell::const_new();
    let ask = async || {
        let mut command = tokio::process::Command::from(server_command(api_server));
        let printed = command.arg("--version").output().await?.stdout;
        let printed = String::from_utf8_lossy(&printed);
        let minor = printed.split('.').nth(1).and_then(|it| it.parse().ok());
        minor.with_context(|| format!("kube-apiserver gives its version as {printed:?}"))
    };
    Ok(*MINOR.get_or_try_init(ask).await? >= ROUTES_BY_SLICES_FROM)
}

fn etcd_command(program: &Path, ports: &Ports) -> Command {
    let clients = ports.etcd_url();
    let peers = format!("http://{}", ports.etcd_peer.address());
    let mut command = server_command(program);
    command.args([
        "--data-dir=etcd",
        &format!("--listen-client-urls={clients}"),
        &format!("--advertise-client-urls={clients}"),
        &format!("--listen-peer-urls={peers}"),
        &format!("--initial-advertise-peer-urls={peers}"),
        &format!("--initial-cluster=default={peers}"),
    ]);
    if cfg!(target_arch = "aarch64") {
        // etcd 3.4 refuses to start on Arm without it.
        command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
    }
    command
}

fn api_server_command(program: &Path, ports: &Ports) -> Command {
    let mut command = server_command(program);
    command.args([
        &format!("--etcd-servers={}", ports.etcd_url()),
        &format!("--secure-port={}", ports.api_server.address().port()),
        &format!("--tls-cert-file={}", credentials::SERVING_CERTIFICATE),
        &format!("--tls-private-key-file={}", credentials::SERVING_KEY),
        &format!("--token-auth-file={}", credentials::TOKENS),
        &format!("--service-account-key-file={}", credentials::VERIFYING_KEY),
        &format!(
            "--service-account-signing-key-file={}",
            credentials::SIGNING_KEY
        ),
        "--service-account-issuer=https://kubernetes.default.svc",
        "--authorization-mode=RBAC",
        // How an aggregated API learns who is asking.
        &format!(
            "--proxy-client-cert-file={}",
            credentials::PROXY_CERTIFICATE
        ),
        &format!("--proxy-client-key-file={}", credentials::PROXY_KEY),
        &format!("--requestheader-client-ca-file={}", credentials::PROXY_CA),
        &format!("--requestheader-allowed-names={}", credentials::PROXY),
        "--requestheader-username-headers=X-Remote-User",
        "--requestheader-group-headers=X-Remote-Group",
        "--requestheader-extra-headers-prefix=X-Remote-Extra-",
        // With these four, a registered webhook's Service has an address on this machine.
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=127.100.0.0/16",
        // Streaming lists need watch progress, which etcd 3.4.16 lacks. Left on, they also break
        // every plain watch from resource version 0.
        "--feature-gates=WatchList=false",
        // Otherwise someone's open watch holds up a stop for a minute.
        "--shutdown-send-retry-after",
    ]);
    // It shares the machine's cores with its clients, and memory is the easier to spare.
    command.env("GOGC", "200");
    command
}

const CONTROLLER_MANAGER_KUBECONFIG: &str = "controller-manager.kubeconfig";

fn controller_manager_command(program: &Path) -> Command {
    let mut command = server_command(program);
    command.args([
        &format!("--kubeconfig={CONTROLLER_MANAGER_KUBECONFIG}"),
        &format!("--controllers={}", CONTROLLERS.join(",")),
        &format!(
            "--service-account-private-key-file={}",
            credentials::SIGNING_KEY
        ),
        &format!("--root-ca-file={}", credentials::CA),
        "--leader-elect=false",
        "--secure-port=0",
        "--kube-api-qps=200",
        "--kube-api-burst=400",
    ]);
    command
}
