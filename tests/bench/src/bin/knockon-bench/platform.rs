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
use knockon_sandbox::{Nats, Port, Process};

use crate::{bench::Bench, workload};

const DECLARATIONS: &str = "/apis/knockon.dev/v1alpha1/operatorinputs";

pub struct Platform {
    watcher: Process,
    indexer: Process,
    nats: Nats,
    identities: Identities,
    /// What every Knockon process is told.
    addresses: Environment,
    _grpc: Port,
}

impl Platform {
    /// `synthetic` is the kubeconfig of a stand-in for a further cluster.
    pub async fn start(bench: &Bench, dir: &Path, synthetic: Option<PathBuf>) -> Result<Self> {
        let knockon = |args: &[&str]| {
            let mut command = Command::new(bench.program("knockon"));
            command.env_clear().args(args);
            command
        };
        install(bench, knockon(&["manifests", "platform"])).await?;
        bench.api.delete(DECLARATIONS).await?;

        let identities = Identities::open(dir, "knockon")?;
        let operators = (0..bench.options.operators.get()).map(workload::operator_name);
        for operator in operators.chain([FAN_OUT.into(), SYNTHETIC.into()]) {
            identities.admit(&account_of(&operator))?;
        }
        let nats = Nats::start(dir, &identities.nats_config()).await?;
        let grpc = Port::reserve(dir, "grpc")?;
        let mut addresses = vec![
            ("KNOCKON_NATS_URL", nats.url()),
            ("KNOCKON_GRPC_ADDRESS", grpc.address().to_string()),
            ("KNOCKON_INDEXER_URL", format!("https://{}", grpc.address())),
        ];
        if let Some(kubeconfig) = synthetic {
            let cluster = format!("{SYNTHETIC}={}", kubeconfig.display());
            let reader = format!("{SYNTHETIC}={}", account_of(SYNTHETIC));
            addresses.push(("KNOCKON_CLUSTER", cluster));
            addresses.push(("KNOCKON_CLUSTER_READER", reader));
        }
        let service = async |name| {
            let mut command = knockon(&[name]);
            command.envs(addresses.clone());
            command.envs(credentials(bench, &identities, name).await?);
            Process::start(dir, name, command)
        };
        Ok(Self {
            watcher: service("watcher").await?,
            indexer: service("indexer").await?,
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
        operator: &str,
        program: impl Fn() -> Command,
    ) -> Result<Command> {
        let [mut print, mut run] = [program(), program()];
        print.arg("manifests");
        install(bench, print).await?;
        run.arg("run").envs(self.addresses.clone());
        run.envs(credentials(bench, &self.identities, operator).await?);
        Ok(run)
    }

    /// In the order in which to stop them.
    pub fn processes(&self) -> [(&'static str, &Process); 3] {
        [
            ("indexer", &self.indexer),
            ("watcher", &self.watcher),
            ("nats", self.nats.process()),
        ]
    }

    /// Leaves NATS alone with what they have stored.
    pub async fn stop_services(&self) {
        self.indexer.stop().await;
        self.watcher.stop().await;
    }

    /// Connects to NATS as the user that `variable` names for a service or an operator.
    pub async fn connect_as(
        &self,
        bench: &Bench,
        service: &str,
        variable: &str,
    ) -> Result<async_nats::Client> {
        let variables = credentials(bench, &self.identities, service).await?;
        let named = variables.into_iter().find(|(name, _)| *name == variable);
        let (_, user) = named.with_context(|| format!("{service} has no {variable}"))?;
        let password = fs::read_to_string(self.identities.password_file(&user))?;
        let options = async_nats::ConnectOptions::new()
            .custom_inbox_prefix(format!("_INBOX.{user}"))
            .user_and_password(user, password)
            .add_root_certificates(self.identities.ca_file())
            .require_tls(true);
        Ok(Box::pin(options.connect(self.nats.url())).await?)
    }
}

fn account_of(service: &str) -> ServiceAccountName {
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
