//! A cluster, a NATS server and Knockon's services, for one test or shared by many.

use std::{
    path::Path,
    process::Command,
    sync::{
        Arc, OnceLock,
        atomic::{AtomicUsize, Ordering},
    },
};

use knockon_local::{Identities, Manifests, Service};
use knockon_sandbox::{Cluster, Nats, Port, ScratchDir, crd, programs};
use kube::Client;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{
    Audit, Healing, Metrics, Objects, Replica, Run, account_of, audit, eventually, knockon,
    pool::Pool,
};

static SHARED: Pool<System> = Pool::new();

/// One test's view of a running system, with a fresh namespace. A failing test prints its logs.
///
/// Dropping it asserts that there was no lapse, replay or relist: see [`Stack::expect_faults`].
pub struct Stack {
    system: Arc<System>,
    client: Client,
    namespace: String,
}

/// Belongs to no async runtime, so that it can outlive the test that started it.
struct System {
    replicas: Mutex<Vec<Replica>>,
    healing: Arc<Healing>,
    /// The process IDs that [`Stack::servers`] had at first.
    first_servers: OnceLock<Vec<Option<u32>>>,
    grpc: Port,
    nats: Nats,
    identities: Identities,
    cluster: Cluster,
    dir: ScratchDir,
}

/// Starting, and the parts.
impl Stack {
    /// A system of this test's own, with `watcher-0` and `indexer-0` ready and no operator.
    pub async fn start() -> Self {
        let stack = Self::bare().await;
        stack.install_operator("platform", &[]).await;
        let services = [
            stack.start_watcher(&[]).await,
            stack.start_indexer(&[]).await,
        ];
        for service in services {
            service.ready().await;
        }
        stack
    }

    /// A cluster and a NATS server of this test's own, with nothing of Knockon's.
    pub async fn bare() -> Self {
        Self::bare_with(&[]).await
    }

    /// Like [`Stack::bare`], with further flags for the API server.
    pub async fn bare_with(api_server_flags: &[&str]) -> Self {
        let dir = ScratchDir::new().unwrap();
        let mut flags = audit::api_server_flags(dir.path());
        flags.extend(api_server_flags.iter().map(|&flag| flag.to_owned()));
        let identities = Identities::open(dir.path(), "knockon").unwrap();
        for operator in [
            "example",
            "cluster-manager",
            "control-plane",
            "operator-policy",
        ] {
            identities.admit(&account_of(operator)).unwrap();
        }
        let system = System {
            replicas: Mutex::default(),
            healing: Arc::new(Healing::in_dir(dir.path())),
            first_servers: OnceLock::new(),
            grpc: Port::reserve(dir.path(), "indexer-0-grpc").unwrap(),
            nats: Nats::start(dir.path(), &identities.nats_config())
                .await
                .unwrap(),
            identities,
            cluster: Cluster::start_with(dir.path(), &flags).await.unwrap(),
            dir,
        };
        let stack = Self::view(Arc::new(system)).await;
        stack.system.first_servers.set(stack.servers()).unwrap();
        // Its watches open late, and would be mistaken for Knockon's in the metrics.
        eventually("the garbage collector to watch", async || {
            let labels = [("resource", "configmaps"), ("scope", "cluster")];
            stack
                .metrics()
                .await
                .sum("apiserver_longrunning_requests", &labels)
                > 0
        })
        .await;
        stack
    }

    /// The system that all tests giving this `key` share. The first of them starts it, as
    /// [`Stack::start`] does, and runs `set_up`. Keep to [`Stack::namespace`] and stop nothing.
    pub async fn shared<T>(key: &'static str, set_up: impl AsyncFnOnce(&Stack) -> T) -> Self {
        let cell = SHARED.cell(key);
        let start = async || {
            let stack = Self::start().await;
            set_up(&stack).await;
            stack.system.clone()
        };
        Self::view(Box::pin(cell.get_or_init(start)).await.clone()).await
    }

    async fn view(system: Arc<System>) -> Self {
        static VIEWS: AtomicUsize = AtomicUsize::new(0);

        SHARED.release_idle();
        let stack = Self {
            client: system.cluster.client().await.unwrap(),
            namespace: format!("test-{}", VIEWS.fetch_add(1, Ordering::Relaxed)),
            system,
        };
        stack.create_namespace(&stack.namespace).await;
        stack
    }

    /// This test's own namespace, which is the default of every helper.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// The administrator's client.
    pub fn client(&self) -> Client {
        self.client.clone()
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        self.system.cluster.kubeconfig()
    }

    /// A directory that goes when the system does.
    pub fn dir(&self) -> &Path {
        self.system.dir.path()
    }

    /// The cluster, for `restart_api_server`.
    pub fn cluster(&self) -> &Cluster {
        &self.system.cluster
    }

    /// The NATS server, for its `url`, `restart` and `wipe`.
    pub fn nats(&self) -> &Nats {
        &self.system.nats
    }

    /// The services' credentials.
    pub fn identities(&self) -> &Identities {
        &self.system.identities
    }

    /// Where `indexer-0` serves gRPC.
    pub fn indexer_url(&self) -> String {
        format!("https://{}", self.system.grpc.address())
    }
}

/// Services. Each runs under the ServiceAccount `knockon/knockon-<service>`.
impl Stack {
    /// Installs an operator, starts a replica, and waits until runs can start. Both steps get
    /// `flags`; for a flag of `knockon run` alone, take the steps one by one.
    pub async fn run_operator(&self, operator: &str, flags: &[&str]) -> Replica {
        let manifests = self.install_operator(operator, flags).await;
        let replica = self.start_operator(operator, flags).await;
        replica.ready().await;
        self.wait_until_settled(&manifests).await;
        replica
    }

    /// Installs what `knockon manifests <operator> <flags>` prints.
    pub async fn install_operator(&self, operator: &str, flags: &[&str]) -> Manifests {
        let mut command = knockon();
        command.args(["manifests", operator]).args(flags);
        let manifests = Manifests::printed_by(command).await.unwrap();
        self.install(&manifests).await;
        manifests
    }

    /// Applies RBAC, with its namespaces, and declarations. A CRD that exists is kept.
    pub async fn install(&self, manifests: &Manifests) {
        manifests.install_access(&self.client).await.unwrap();
        manifests.install(&self.client).await.unwrap();
    }

    /// Waits until the declarations are Ready, or lack only another project's primary CRD.
    pub async fn wait_until_settled(&self, manifests: &Manifests) {
        eventually("declarations", async || {
            manifests.ensure_settled(&self.client).await
        })
        .await;
    }

    /// Starts the next replica of an installed operator, with only its generated rights.
    pub async fn start_operator(&self, operator: &str, flags: &[&str]) -> Replica {
        let mut command = knockon();
        command.args(["run", operator]).args(flags);
        self.start_service(operator, command).await
    }

    /// Starts the next watcher.
    pub async fn start_watcher(&self, flags: &[&str]) -> Replica {
        let mut command = knockon();
        command
            .args(["watcher", "--replica-name", &self.next_name("watcher")])
            .args(flags);
        self.start_service("watcher", command).await
    }

    /// Starts an indexer at [`Stack::indexer_url`].
    pub async fn start_indexer(&self, flags: &[&str]) -> Replica {
        let mut command = knockon();
        command
            .args([
                "indexer",
                "--grpc-address",
                &self.system.grpc.address().to_string(),
            ])
            .args(flags);
        self.start_service("indexer", command).await
    }

    /// Gives `command` the environment of `service`, and starts it as `<service>-<n>`.
    pub async fn start_service(&self, service: &str, mut command: Command) -> Replica {
        command.envs(self.environment_of(service).await);
        self.launch(service, command)
    }

    /// Like [`Stack::start_service`], for a command that has its own credentials.
    pub fn launch(&self, service: &str, mut command: Command) -> Replica {
        command.args(["--log-format", "json"]);
        let started = Service::start(self.dir(), &self.next_name(service), command);
        let replica = Replica(Arc::new(started.unwrap()), self.system.healing.clone());
        self.system.replicas.lock().push(replica.clone());
        replica
    }

    /// A replica by name: `watcher-0`, `indexer-0`, `example-0`.
    pub fn replica(&self, name: &str) -> Replica {
        let found = self
            .replicas()
            .into_iter()
            .find(|replica| replica.process().name() == name);
        found.unwrap_or_else(|| panic!("{name} was never started"))
    }

    /// Every replica, running or not, in the order in which they first started.
    pub fn replicas(&self) -> Vec<Replica> {
        self.system.replicas.lock().clone()
    }

    /// The runs that all replicas of `operator` have finished, in any namespace.
    pub fn runs(&self, operator: &str) -> Vec<Run> {
        self.replicas_of(operator)
            .iter()
            .flat_map(Replica::runs)
            .collect()
    }

    /// The replicas of one service, running or not.
    pub fn replicas_of(&self, service: &str) -> Vec<Replica> {
        let mut replicas = self.replicas();
        replicas.retain(|replica| {
            replica
                .process()
                .name()
                .rsplit_once('-')
                .is_some_and(|(name, _)| name == service)
        });
        replicas
    }

    /// The name that the next replica of `service` will have.
    pub fn next_name(&self, service: &str) -> String {
        format!("{service}-{}", self.replicas_of(service).len())
    }
}

/// The cluster's content.
impl Stack {
    /// The objects of a kind; if it is namespaced, those in this test's namespace.
    pub fn objects(&self, api_version: &str, kind: &str) -> Objects {
        Objects::new(&self.client, api_version, kind).in_namespace(&self.namespace)
    }

    /// Applies a whole object, in its own namespace or else this test's.
    pub async fn apply(&self, object: Value) -> Value {
        let field = |name: &str| {
            object[name]
                .as_str()
                .unwrap_or_else(|| panic!("no {name} in {object}"))
        };
        let namespace = object["metadata"]["namespace"]
            .as_str()
            .unwrap_or(&self.namespace);
        let objects = self
            .objects(field("apiVersion"), field("kind"))
            .in_namespace(namespace);
        objects.apply(object).await
    }

    /// Creates a namespace unless it exists.
    pub async fn create_namespace(&self, name: &str) {
        self.objects("v1", "Namespace")
            .apply(json!({"metadata": {"name": name}}))
            .await;
    }

    /// Creates the CRDs that are missing, typed or as JSON, and waits until they are served.
    pub async fn install_crds(&self, crds: impl IntoIterator<Item = impl serde::Serialize>) {
        let crds: Vec<_> = crds
            .into_iter()
            .map(|crd| serde_json::from_value(json!(crd)).unwrap())
            .collect();
        crd::install_missing(&self.client, &crds).await.unwrap();
    }

    /// Installs the stand-in CRDs that `knockon up` gives this operator.
    pub async fn install_stand_ins(&self, operator: &str) {
        self.install_crds(knockon_demo::stand_ins(operator)).await;
    }

    /// Runs kubectl as the administrator in this test's namespace, and returns its output. For
    /// `-f`, write a file in [`Stack::dir`].
    pub async fn kubectl(&self, args: &[&str]) -> String {
        let [kubectl] = programs(["kubectl"]).await.unwrap();
        let mut command = tokio::process::Command::new(kubectl);
        command
            .env("KUBECONFIG", self.kubeconfig())
            .env("KUBECACHEDIR", self.dir().join("kubectl"));
        command.args(["--namespace", &self.namespace]).args(args);
        let output = command.output().await.unwrap();
        assert!(
            output.status.success(),
            "kubectl {args:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// Reads the API server's metrics.
    pub async fn metrics(&self) -> Metrics {
        Metrics::read(&self.client).await
    }

    /// Starts recording the services' requests to the API server.
    pub fn audit(&self) -> Audit {
        Audit::from_now(self.dir())
    }
}

/// Ending.
impl Stack {
    /// Says that this test inflicts a fault, so that a lapse, a replay or a relist does not fail it.
    /// Killing or pausing a replica says so too, as does stopping NATS or a part of the cluster.
    pub fn expect_faults(&self) {
        self.system.healing.expect();
    }

    /// What the system has done to heal itself.
    pub fn healing(&self) -> &Healing {
        &self.system.healing
    }

    /// The process ID of NATS and of each part of the cluster, if it is running.
    fn servers(&self) -> Vec<Option<u32>> {
        let processes = self.cluster().processes().into_iter();
        processes
            .chain([self.nats().process()])
            .map(|it| it.exit_status().is_none().then(|| it.pid()))
            .collect()
    }
}

impl Drop for Stack {
    fn drop(&mut self) {
        let _logs = LogsOnFailure(self);
        if !std::thread::panicking() && self.system.first_servers.get() == Some(&self.servers()) {
            self.healing().assert_none();
        }
    }
}

struct LogsOnFailure<'a>(&'a Stack);

impl Drop for LogsOnFailure<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.show_logs();
        }
    }
}

impl Stack {
    fn show_logs(&self) {
        let kept =
            Path::new(env!("CARGO_TARGET_TMPDIR")).join(self.dir().file_name().unwrap_or_default());
        let _ = std::fs::create_dir_all(&kept);
        for log in self
            .dir()
            .join("logs")
            .read_dir()
            .into_iter()
            .flatten()
            .flatten()
        {
            let _ = std::fs::copy(log.path(), kept.join(log.file_name()));
        }
        for replica in self.replicas() {
            let process = replica.process();
            let state = process
                .exit_status()
                .map_or("running".into(), |status| status.to_string());
            eprintln!(
                "---- {} ({state})\n{}",
                process.name(),
                process.log_tail(25)
            );
        }
        eprintln!(
            "---- this test's namespace is {}; whole logs are in {}",
            self.namespace,
            kept.display()
        );
    }
}
