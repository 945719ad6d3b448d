//! Two replicas of every service, and the verdict on what they did.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    path::PathBuf,
    process::Command,
    time::Duration,
};

use k8s_openapi::api::core::v1::ConfigMap;
use knockon_core::CLAIM_LENGTH;
use knockon_sandbox::Port;
use kube::{
    Api, ResourceExt,
    api::{DynamicObject, ListParams},
    config::Kubeconfig,
};

use super::{
    editor::Editor,
    hardships::Detours,
    journal::Journal,
    nats::ThreeServers,
    proxy::Proxy,
    recorder::{self, API_VERSION, FATAL},
    stalls::Stalls,
    streams::Streams,
    tenants::{self, Tenants},
};
use crate::{
    faults::checks::{History, Moment},
    support::{Replica, SmallDisk, Stack, eventually, knockon},
};

/// A Mirror that nobody edits, so that only Knockon can mend what it loses of it.
pub const UNTOUCHED: &str = "untouched";

#[derive(Clone, Copy)]
pub struct Setup {
    pub three_nats_servers: bool,
    /// Puts NATS 20 ms away, and gateways before the API server in place of the proxy.
    pub detours: bool,
    /// Makes the watches of ConfigMaps come straight from etcd, where compaction can expire them.
    pub uncached: bool,
    /// Delays every watch, so that a run ends before the index has its writes.
    pub watch_lag: Duration,
    pub watch_silence: &'static str,
    pub seed: u64,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            three_nats_servers: false,
            detours: false,
            uncached: true,
            watch_lag: Duration::from_millis(50),
            watch_silence: "5s",
            seed: 0,
        }
    }
}

pub struct Rig {
    pub three_servers: Option<ThreeServers>,
    pub detours: Option<Detours>,
    pub stack: Stack,
    pub proxy: Proxy,
    pub journal: Journal,
    pub editor: Editor,
    pub tenants: Option<Tenants>,
    pub revision: Cell<u32>,
    pub restores: RefCell<Vec<Moment>>,
    pub declarations: Api<DynamicObject>,
    pub stalls: Stalls,
    pub disks: RefCell<Vec<SmallDisk>>,
    setup: Setup,
    proxied_kubeconfig: PathBuf,
    /// One is spare, for a replica that is added.
    indexer_ports: [Port; 3],
}

/// Starting.
impl Rig {
    pub async fn start(setup: Setup) -> Self {
        let flags = Vec::from_iter(setup.uncached.then_some("--watch-cache-sizes=configmaps#0"));
        let stack = Box::pin(Stack::bare_with(&flags)).await;
        stack.install_operator("platform", &[]).await;
        stack.install(&recorder::manifests(1)).await;
        // The cluster reads its users once, so the recorder must be among them by then.
        stack.environment_of(recorder::NAME).await;
        let mut three_servers = None;
        if setup.three_nats_servers {
            three_servers = Some(ThreeServers::start(&stack).await);
        }
        let mut detours = None;
        if setup.detours {
            detours = Some(Detours::start(&stack).await);
        }
        let declarations = stack.objects("knockon.dev/v1alpha1", "OperatorInputs");
        let (proxy, proxied_kubeconfig) = proxy_for_watchers(&stack, setup.watch_lag).await;
        let port = |n| Port::reserve(stack.dir(), &format!("chaos-grpc-{n}")).unwrap();
        let rig = Self {
            three_servers,
            detours,
            declarations: declarations.api().await,
            stalls: Stalls::default(),
            disks: RefCell::default(),
            proxy,
            journal: Journal::create(stack.dir().join("logs/journal.jsonl")),
            editor: Editor::new(&stack, setup.seed).await,
            tenants: None,
            revision: Cell::new(1),
            restores: RefCell::default(),
            setup,
            proxied_kubeconfig,
            indexer_ports: [0, 1, 2].map(port),
            stack,
        };
        for _ in 0..2 {
            rig.add_watcher().await;
            rig.add_indexer().await;
            rig.add_recorder().await;
        }
        rig.ready().await;
        rig.editor.set(UNTOUCHED, "first").await.unwrap();
        rig.editor.create_mirror(UNTOUCHED).await.unwrap();
        rig.converge().await;
        rig
    }

    pub async fn add_watcher(&self) -> Replica {
        let mut command = knockon();
        command.arg("watcher");
        command.args(["--replica-name", &self.stack.next_name("watcher")]);
        command.args(["--watch-silence", self.setup.watch_silence]);
        if self.detours.is_none() {
            command.arg("--kubeconfig").arg(&self.proxied_kubeconfig);
        }
        self.add("watcher", command).await
    }

    pub async fn add_indexer(&self) -> Replica {
        let port = &self.indexer_ports[self.stack.replicas_of("indexer").len()];
        let mut command = knockon();
        command.args(["indexer", "--grpc-address", &port.address().to_string()]);
        self.add("indexer", command).await
    }

    pub async fn add_recorder(&self) -> Replica {
        let command = recorder::command(self.journal.path(), self.revision.get());
        self.add_reconciler(recorder::NAME, command).await
    }

    pub async fn add_reconciler(&self, operator: &str, mut command: Command) -> Replica {
        let urls = self
            .indexer_ports
            .each_ref()
            .map(|it| format!("https://{}", it.address()));
        command.args(["--indexer-url", &urls.join(",")]);
        self.add(operator, command).await
    }

    async fn add(&self, service: &str, mut command: Command) -> Replica {
        command.args(["--nats-url", &self.nats_url()]);
        if self.three_servers.is_some() {
            // As in the chart.
            command.env("KNOCKON_STATE_STORAGE", "memory");
        }
        command.args(self.detours.iter().flat_map(|it| it.flags(service)));
        self.stack.start_service(service, command).await
    }

    /// Every server that the rig may run.
    fn nats_url(&self) -> String {
        if let Some(detours) = &self.detours {
            return detours.nats.url();
        }
        let three = self.three_servers.iter().map(|it| it.cluster.url());
        let urls: Vec<_> = three.chain([self.stack.nats().url()]).collect();
        urls.join(",")
    }

    pub async fn streams(&self) -> Streams {
        Streams::connect(&self.stack, &self.nats_url()).await
    }

    pub fn running(&self, service: &str) -> Vec<Replica> {
        let mut replicas = self.stack.replicas_of(service);
        replicas.retain(|replica| replica.process().exit_status().is_none());
        replicas
    }

    /// The recorder and the tenants.
    pub fn operators(&self) -> Vec<&'static str> {
        let tenants = self.tenants.iter().flat_map(|_| tenants::OPERATORS);
        std::iter::once(recorder::NAME).chain(tenants).collect()
    }

    /// Waits until every service has two replicas, both ready. None may have died by itself.
    pub async fn ready(&self) {
        for service in ["watcher", "indexer"].into_iter().chain(self.operators()) {
            let replicas = self.running(service);
            assert_eq!(replicas.len(), 2, "replicas of the {service}");
            for replica in replicas {
                replica.ready().await;
            }
        }
    }
}

/// Editing and judging.
impl Rig {
    /// Makes edits for as long as `work` takes.
    pub async fn editing<T>(&self, work: impl Future<Output = T>) -> T {
        let is_done = Cell::new(false);
        // An edit is never cancelled, since it might land after the cluster was found right.
        let mirrors = async {
            while !is_done.get() {
                self.editor.edit().await;
            }
        };
        let tenants = async {
            while let Some(tenants) = self.tenants.as_ref().filter(|_| !is_done.get()) {
                tenants.edit().await;
            }
        };
        let work = async {
            let result = work.await;
            is_done.set(true);
            result
        };
        Box::pin(async { tokio::join!(work, mirrors, tenants).0 }).await
    }

    /// Waits until the cluster is what a fresh start would make of it.
    pub async fn converge(&self) -> History {
        eventually("every Mirror to be right", async || self.survey().await).await
    }

    /// Each Mirror, the value that it should have, and whether its status has that.
    async fn mirrors(&self) -> kube::Result<Vec<(String, String, bool)>> {
        let (stack, all) = (&self.stack, ListParams::default());
        let sources = Api::<ConfigMap>::namespaced(stack.client(), stack.namespace());
        let sources = sources.list(&all).await?.into_iter();
        let sources: BTreeMap<_, _> = sources.map(|it| (it.name_any(), it)).collect();
        let judge = |mirror: DynamicObject| {
            let name = mirror.name_any();
            let value = sources.get(&name).and_then(recorder::value_of);
            let wanted = recorder::wanted(self.revision.get(), value);
            let is_right = mirror.data["status"]["value"] == wanted;
            (name != FATAL).then_some((name, wanted, is_right))
        };
        let mirrors = self.editor.mirrors.list(&all).await?.into_iter();
        Ok(mirrors.filter_map(judge).collect())
    }

    /// Each Mirror whose status is wrong, and the value that it lacks.
    pub async fn lacking(&self) -> kube::Result<Vec<(String, String)>> {
        let wrong = self.mirrors().await?.into_iter().filter(|it| !it.2);
        Ok(wrong.map(|(name, wanted, _)| (name, wanted)).collect())
    }

    async fn survey(&self) -> Result<History, Box<dyn std::error::Error>> {
        let mut history = History::default();
        for (name, wanted, is_right) in self.mirrors().await? {
            if !is_right {
                return Err(format!("the status of {name} is not {wanted:?}").into());
            }
            history.wanted.insert(name, wanted);
        }
        let copies = self.stack.objects(API_VERSION, "Copy").api().await;
        for copy in copies.list(&ListParams::default()).await? {
            let value = copy.data["spec"]["value"].as_str().unwrap().to_owned();
            let owner = copy.owner_references()[0].name.clone();
            history.children.entry(owner).or_default().push(value);
        }
        for (name, wanted) in &history.wanted {
            let held = history.children.get(name);
            if held.is_none_or(|held| held.iter().any(|value| value != wanted)) {
                return Err(format!("the Copies of {name} hold {held:?}, not {wanted:?}").into());
            }
        }
        history.settled = self.journal.now();
        Ok(history)
    }

    /// Waits for the cluster to be right, and asserts that no promise was broken on the way.
    pub async fn judge(&self) {
        self.judge_after(async {}).await;
    }

    /// Like [`Rig::judge`], and asserts that nothing is written until every claim has run out.
    pub async fn judge_at_rest(&self) {
        let rest = async { tokio::time::sleep(CLAIM_LENGTH + Duration::from_secs(1)).await };
        self.judge_after(rest).await;
    }

    /// Like [`Rig::judge`], and asserts that nothing is written during `rest`.
    pub async fn judge_after(&self, rest: impl Future<Output = ()>) {
        let mut history = self.converge().await;
        rest.await;
        let entries = eventually("every write to end", async || {
            let (entries, replicas) = (self.journal.since(0), self.running(recorder::NAME));
            let is_alive = |pid| replicas.iter().any(|it| it.process().pid() == pid);
            let is_busy = entries.iter().any(|it| it.is_writing && is_alive(it.pid));
            (!is_busy).then_some(entries)
        })
        .await;
        // Only a write that was let through shows that a run held its claim when it was noted as
        // started. Nothing hides among the others: a stale read makes the recorder write.
        let runs = entries.into_iter().map(|entry| entry.run);
        history.runs = runs.filter(|run| !run.writes.is_empty()).collect();
        history.restores.clone_from(&self.restores.borrow());
        assert_eq!(history.violations(), [""; 0]);
    }
}

async fn proxy_for_watchers(stack: &Stack, lag: Duration) -> (Proxy, PathBuf) {
    let direct = stack.kubeconfig_of("watcher").await;
    let clusters = Kubeconfig::read_from(&direct).unwrap().clusters;
    let server = clusters[0].cluster.clone().unwrap().server.unwrap();
    let server = server.trim_start_matches("https://");
    let proxy = Proxy::start(server.parse().unwrap(), lag).await;
    let text = std::fs::read_to_string(&direct).unwrap();
    let proxied = direct.with_extension("proxied");
    std::fs::write(&proxied, text.replace(server, &proxy.address().to_string())).unwrap();
    (proxy, proxied)
}
