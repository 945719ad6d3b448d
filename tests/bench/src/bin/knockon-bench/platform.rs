//! NATS, the watcher and the indexer, with TLS and authorization on.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use knockon_bench::{FAN_OUT, SYNTHETIC};
use knockon_core::spec::ServiceAccountName;
use knockon_local::{Environment, Identities, Manifests};
use knockon_sandbox::{Nats, NatsCluster, Port, Process};
use serde_json::Value;

use crate::{
    bench::{Bench, PEER},
    fleet::System,
    workload,
};

pub const DECLARATIONS: &str = "/apis/knockon.dev/v1alpha1/operatorinputs";

/// How many there are of each process.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// One, as in the chart's `values-small.yaml`.
    Small,
    /// Three NATS servers, two watchers and two indexers, as in the chart's `values.yaml`.
    HighlyAvailable,
}

impl Shape {
    /// Of the watcher, the indexer and each operator.
    pub fn replicas(self) -> usize {
        match self {
            Self::Small => 1,
            Self::HighlyAvailable => 2,
        }
    }
}

pub struct Platform {
    pub watchers: Vec<Process>,
    indexers: Vec<Process>,
    nats: Servers,
    identities: Identities,
    /// What every Knockon process is told.
    addresses: Environment,
    _grpc: Vec<Port>,
}

enum Servers {
    One(Box<Nats>),
    Three(NatsCluster),
}

impl Servers {
    async fn start(dir: &Path, config: &Path, shape: Shape) -> Result<Self> {
        Ok(match shape {
            Shape::Small => Self::One(Box::new(Nats::start_with(dir, config, &Nats::SMALL).await?)),
            Shape::HighlyAvailable => {
                Self::Three(NatsCluster::start(dir, config, async |_, to| to).await?)
            }
        })
    }

    fn all(&self) -> &[Nats] {
        match self {
            Self::One(server) => std::slice::from_ref(server),
            Self::Three(cluster) => cluster.servers(),
        }
    }

    fn urls(&self) -> Vec<String> {
        self.all().iter().map(Nats::url).collect()
    }
}

impl Platform {
    /// `synthetic` is the kubeconfig of a stand-in for a further cluster.
    pub async fn start(
        bench: &Bench,
        dir: &Path,
        shape: Shape,
        synthetic: Option<PathBuf>,
    ) -> Result<Self> {
        install(bench, bench.knockon(&["manifests", "platform"])).await?;
        bench.api.delete(DECLARATIONS).await?;

        let identities = Identities::open(dir, "knockon")?;
        let operators = (0..bench.options.operators.get()).flat_map(|it| {
            [
                workload::operator_name(it),
                workload::pods::operator_name(it),
            ]
        });
        for operator in operators.chain([FAN_OUT.into(), SYNTHETIC.into()]) {
            identities.admit(&account_of(&operator))?;
        }
        let nats = Servers::start(dir, &identities.nats_config(), shape).await?;
        let grpc = (0..shape.replicas()).map(|it| Port::reserve(dir, &format!("grpc-{it}")));
        let grpc = grpc.collect::<Result<Vec<_>>>()?;
        let urls = grpc.iter().map(|it| format!("https://{}", it.address()));
        let mut addresses = vec![
            ("KNOCKON_NATS_URL", nats.urls().join(",")),
            ("KNOCKON_INDEXER_URL", urls.collect::<Vec<_>>().join(",")),
        ];
        if let Some(kubeconfig) = synthetic {
            let cluster = format!("{SYNTHETIC}={}", kubeconfig.display());
            let reader = format!("{SYNTHETIC}={}", account_of(SYNTHETIC));
            addresses.push(("KNOCKON_CLUSTER", cluster));
            addresses.push(("KNOCKON_CLUSTER_READER", reader));
        }
        // As in the chart, whose NATS has no volume by default.
        addresses.push(("KNOCKON_STATE_STORAGE", "memory".into()));
        let service = async |name| {
            let credentials = credentials(bench, &identities, name).await?;
            let replicas = grpc.iter().enumerate().map(|(number, port)| {
                let mut command = bench.knockon(&[name]);
                command.envs(addresses.clone()).envs(credentials.clone());
                command.env("KNOCKON_GRPC_ADDRESS", port.address().to_string());
                Process::start(dir, &format!("{name}-{number}"), command)
            });
            replicas.collect::<Result<Vec<_>>>()
        };
        Ok(Self {
            watchers: service("watcher").await?,
            indexers: service("indexer").await?,
            nats,
            identities,
            addresses,
            _grpc: grpc,
        })
    }

    /// Installs the operator that `program` makes, and returns the command for a replica.
    pub async fn admit(
        &self,
        bench: &Bench,
        system: System,
        operator: &str,
        program: impl Fn() -> Command,
    ) -> Result<Command> {
        let [mut print, mut run] = [program(), program()];
        if system == System::KnockonGo {
            // A Go operator prints only what it needs beyond its own rights.
            let account = account_of(operator);
            bench
                .api
                .bind(PEER, &account.namespace, &account.name)
                .await?;
            print.env("KNOCKON_DECLARE", "print");
        } else {
            print.arg("manifests");
            // As in the Deployment that `manifests --image` prints.
            let tunables = "glibc.malloc.arena_max=2:glibc.malloc.tcache_max=128";
            run.arg("run").env("GLIBC_TUNABLES", tunables);
        }
        install(bench, print).await?;
        run.envs(self.addresses.clone());
        run.envs(credentials(bench, &self.identities, operator).await?);
        Ok(run)
    }

    /// In the order in which to stop them.
    pub fn processes(&self) -> impl Iterator<Item = (&'static str, &Process)> {
        let indexers = self.indexers.iter().map(|it| ("indexer", it));
        let watchers = self.watchers.iter().map(|it| ("watcher", it));
        let servers = self.nats.all().iter().map(|it| ("nats", it.process()));
        indexers.chain(watchers).chain(servers)
    }

    /// Leaves NATS alone with what they have stored.
    pub async fn stop_services(&self) {
        for service in self.indexers.iter().chain(&self.watchers) {
            service.stop().await;
        }
    }

    /// How many messages of any kind clients have sent to NATS.
    pub async fn messages_sent(&self) -> Result<f64> {
        let mut messages = 0.0;
        for server in self.nats.all() {
            let clients = server.monitor().http_get("/connz").await?;
            let clients: Value = serde_json::from_str(&clients)?;
            let clients = clients["connections"].as_array().context("no clients")?;
            messages += clients
                .iter()
                .filter_map(|it| it["in_msgs"].as_f64())
                .sum::<f64>();
        }
        Ok(messages)
    }

    /// Starts a further server with the same users, on all cores.
    pub async fn another_server(&self, dir: &Path, gogc: &str) -> Result<Nats> {
        Nats::start_with(dir, &self.identities.nats_config(), &[("GOGC", gogc)]).await
    }

    /// Connects to NATS as one of the services' users.
    pub async fn connect_as(&self, user: &str) -> Result<async_nats::Client> {
        self.connect_to(self.nats.urls(), user).await
    }

    pub async fn connect_to(&self, urls: Vec<String>, user: &str) -> Result<async_nats::Client> {
        let password = fs::read_to_string(self.identities.password_file(user))?;
        let options = async_nats::ConnectOptions::new()
            .custom_inbox_prefix(format!("_INBOX.{user}"))
            .user_and_password(user.into(), password)
            .add_root_certificates(self.identities.ca_file())
            .require_tls(true);
        Ok(Box::pin(options.connect(urls)).await?)
    }
}

pub fn account_of(service: &str) -> ServiceAccountName {
    ServiceAccountName {
        namespace: "knockon".into(),
        name: format!("knockon-{service}"),
    }
}

async fn credentials(bench: &Bench, identities: &Identities, service: &str) -> Result<Environment> {
    let account = account_of(service);
    identities.issue(bench.cluster.kubeconfig(), &account).await
}

async fn install(bench: &Bench, print: Command) -> Result<()> {
    let manifests = Manifests::printed_by(print).await?;
    manifests.install_access(&bench.api.0).await?;
    manifests.install(&bench.api.0).await
}
