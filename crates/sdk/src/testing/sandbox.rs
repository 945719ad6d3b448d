//! An operator on a real API server, within a test's own process.

mod idle;

use std::{
    path::Path,
    sync::{Arc, OnceLock},
    time::Duration,
};

use clap::{Args, Command};
use knockon_bus::Bus;
use knockon_core::{describe, spec::ServiceAccountName};
use knockon_kube::{Api, rbac};
use knockon_local::{Environment, Identities, Manifests, platform_objects};
use knockon_sandbox::{Cluster, Nats, Port, ScratchDir};
use tokio::{
    runtime::Builder,
    time::{Instant, sleep},
};
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::{
    error::Result,
    manifests::manifests,
    operator::{Operator, account_for},
    replica::serve_until,
};

const NAMESPACE: &str = "knockon";
/// Only a failing test waits this long.
const IDLE_TIMEOUT: Duration = Duration::from_mins(2);
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// A real etcd, API server and NATS on loopback, with Knockon and an operator on them. The operator
/// has only the rights that its manifests give it. There are no nodes, so no pod runs.
///
/// It takes some seconds to start, and the first start installs the servers unless they are on the
/// `PATH`. Dropping it ends them and removes their data.
///
/// ```no_run
/// # use knockon_sdk::{Operator, Result, testing::Sandbox};
/// # async fn test(operator: Operator) -> Result {
/// let sandbox = Sandbox::start(vec![operator]).await?;
/// // Create objects through `sandbox.client()`.
/// sandbox.wait_until_idle().await?;
/// # Ok(()) }
/// ```
pub struct Sandbox {
    /// The watcher, the indexer and the operator.
    _services: DropGuard,
    /// Why they have stopped, if they have.
    ended: Arc<OnceLock<String>>,
    client: kube::Client,
    bus: Bus,
    operators: Vec<String>,
    _ports: [Port; 2],
    _nats: Nats,
    cluster: Cluster,
    _dir: ScratchDir,
}

impl Sandbox {
    /// Starts everything, installs the operators' CRDs, roles and webhooks, and returns once it is idle.
    pub async fn start(operators: Vec<Operator>) -> Result<Self> {
        Box::pin(Self::start_unboxed(operators)).await
    }

    async fn start_unboxed(operators: Vec<Operator>) -> Result<Self> {
        let dir = ScratchDir::new()?;
        let (identities, account) = (
            Identities::open(dir.path(), "knockon")?,
            account_for(&operators, NAMESPACE)?,
        );
        identities.admit(&account)?;
        let cluster = Cluster::start(dir.path()).await?;
        let nats = Nats::start(dir.path(), &identities.nats_config()).await?;
        let [grpc, webhooks] = [
            Port::reserve(dir.path(), "grpc")?,
            Port::reserve(dir.path(), "webhooks")?,
        ];

        let text = |path: &Path| path.to_string_lossy().into_owned();
        let printing = vec![
            (
                "KNOCKON_WEBHOOK_URL",
                format!("https://{}", webhooks.address()),
            ),
            ("KNOCKON_WEBHOOK_CA_FILE", text(&identities.ca_file())),
        ];
        let printed =
            serde_saphyr::from_str_multiple(&manifests(&operators, &options(&printing)?)?)?;
        let client = cluster.client().await?;
        for objects in [platform_objects(NAMESPACE), printed] {
            let manifests = Manifests::new(objects)?;
            manifests.install_access(&client).await?;
            manifests.install(&client).await?;
        }

        let settings = async |name: &str| -> Result<Environment> {
            let account = ServiceAccountName {
                namespace: NAMESPACE.into(),
                name: name.into(),
            };
            let mut settings = identities.issue(cluster.kubeconfig(), &account).await?;
            settings.extend([
                ("KNOCKON_NATS_URL", nats.url()),
                ("KNOCKON_GRPC_ADDRESS", grpc.address().to_string()),
                ("KNOCKON_INDEXER_URL", format!("https://{}", grpc.address())),
                ("KNOCKON_WEBHOOK_ADDRESS", webhooks.address().to_string()),
                ("KNOCKON_WEBHOOK_CERT_DIR", text(&identities.tls_dir())),
            ]);
            Ok(settings)
        };
        let for_indexer = settings(rbac::INDEXER).await?;
        let (watcher, indexer) = (
            options(&settings(rbac::WATCHER).await?)?,
            options(&for_indexer)?,
        );
        let replica = options(&settings(&account.name).await?)?;
        let names = operators.iter().map(|it| it.spec.name.clone()).collect();
        let (stopping, ended) = (CancellationToken::new(), Arc::new(OnceLock::new()));
        let (stop, report) = (stopping.clone(), ended.clone());
        let runtime = Builder::new_current_thread().enable_all().build()?;
        // On a thread of their own, they go on whatever the test does with its runtime.
        std::thread::spawn(move || {
            let serve = async {
                tokio::select! {
                    ended = knockon_watcher::serve_embedded(&watcher) => Ok(ended?),
                    ended = knockon_indexer::serve_embedded(&indexer) => Ok(ended?),
                    ended = serve_until(operators, &replica, std::future::pending()) => ended,
                }
            };
            if let Some(Err(error)) = runtime.block_on(stop.run_until_cancelled(Box::pin(serve))) {
                report.get_or_init(|| describe(&*error));
            }
        });

        let sandbox = Self {
            _services: stopping.drop_guard(),
            ended,
            bus: Bus::connect(&options(&for_indexer)?).await?,
            client,
            operators: names,
            _ports: [grpc, webhooks],
            _nats: nats,
            cluster,
            _dir: dir,
        };
        sandbox.wait_until_idle().await?;
        Ok(sandbox)
    }

    /// An administrator's client.
    pub fn client(&self) -> kube::Client {
        self.client.clone()
    }

    /// An administrator's kubeconfig, for other programs.
    pub fn kubeconfig(&self) -> &Path {
        self.cluster.kubeconfig()
    }

    /// Waits until the operators have seen every change so far, and no primary is due or running.
    /// Timers do not count, nor does Kubernetes' own garbage collector.
    ///
    /// It fails with the run's error once a primary has failed three times in a row, and after two
    /// minutes with what it still waits for.
    pub async fn wait_until_idle(&self) -> Result {
        let (api, deadline) = (
            Api::from_client(self.client()),
            Instant::now() + IDLE_TIMEOUT,
        );
        loop {
            if let Some(error) = self.ended.get() {
                return Err(error.as_str().into());
            }
            match Box::pin(idle::check(&self.bus, &api, &self.operators)).await {
                Ok(()) => return Ok(()),
                Err(idle::NotIdle::Failing(error)) => return Err(error.into()),
                Err(idle::NotIdle::Busy(why)) if Instant::now() > deadline => {
                    return Err(format!("still not idle: {why}").into());
                }
                Err(idle::NotIdle::Busy(_)) => sleep(POLL_INTERVAL).await,
            }
        }
    }
}

/// A service's flags from those of `settings` that it has, and never from the test's environment.
fn options<T: Args>(settings: &Environment) -> Result<T> {
    let command = T::augment_args(Command::new("sandbox").no_binary_name(true));
    let flags = command.get_arguments().filter_map(|flag| {
        let (_, value) = settings
            .iter()
            .find(|it| flag.get_env().is_some_and(|name| name == it.0))?;
        Some(format!("--{}={value}", flag.get_long()?))
    });
    let flags: Vec<_> = flags.collect();
    let matches = command
        .mut_args(|flag| flag.env(None))
        .try_get_matches_from(flags)?;
    Ok(T::from_arg_matches(&matches)?)
}
