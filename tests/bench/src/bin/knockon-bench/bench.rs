//! The one cluster that every system runs on, and what its objects should hold.

use std::{
    collections::{HashMap, VecDeque},
    ops::Range,
    path::PathBuf,
    time::Instant,
};

use anyhow::{Context, Result, ensure};
use futures::{StreamExt, TryStreamExt, stream};
use knockon_bench::{App, AppStatus, checksum, group_of, journal};
use knockon_sandbox::{Cluster, ScratchDir, crd, wait_for};
use kube::{ResourceExt, api::ObjectList};
use parking_lot::Mutex;
use serde_json::json;
use tokio::sync::OnceCell;

use crate::{
    Options,
    api::Api,
    changes::Change,
    etcd::Etcd,
    workload::{self, Input, Kind, UNREAD},
};

pub const CREATES_AT_ONCE: usize = 32;
/// The ServiceAccount and the ClusterRole of the operators that are not written on the SDK.
pub const PEER: &str = "peer";

pub struct Bench {
    pub options: Options,
    pub api: Api,
    pub etcd: Etcd,
    pub cluster: Cluster,
    /// For the peers' ServiceAccount.
    pub peer_kubeconfig: PathBuf,
    /// The revision and checksum of every input.
    contents: Mutex<HashMap<Input, (u64, String)>>,
    /// What the Apps read, in the order in which it changes.
    turns: Mutex<VecDeque<Input>>,
    inputs: OnceCell<()>,
    apps: OnceCell<()>,
    programs: PathBuf,
    started: Instant,
    _dir: ScratchDir,
}

impl Bench {
    pub async fn start(options: Options) -> Result<Self> {
        let (started, dir) = (Instant::now(), ScratchDir::new()?);
        let cluster = Cluster::start_with_bookmarks(dir.path()).await?;
        // Its garbage collector would watch everything, and take CPU from whichever system runs.
        let [controller_manager, ..] = cluster.processes();
        controller_manager.stop().await;
        let (this_program, objects) = (std::env::current_exe()?, options.objects.get());
        let bench = Self {
            turns: Mutex::new(
                workload::shuffled(objects, Input::Read)
                    .take(2 * objects)
                    .collect(),
            ),
            options,
            api: Api(cluster.client().await?),
            etcd: Etcd::at(&cluster.etcd_url())?,
            cluster,
            inputs: OnceCell::new(),
            apps: OnceCell::new(),
            peer_kubeconfig: dir.path().join("peer.kubeconfig"),
            contents: Mutex::default(),
            programs: this_program.parent().context("no folder")?.to_owned(),
            started,
            _dir: dir,
        };
        bench.create_namespaces_and_peer().await?;
        Ok(bench)
    }

    pub fn say(&self, progress: &str) {
        let seconds = self.started.elapsed().as_secs();
        eprintln!("{:>3}:{:02}  {progress}", seconds / 60, seconds % 60);
    }

    /// A program that was built beside this one.
    pub fn program(&self, name: &str) -> PathBuf {
        self.programs.join(name)
    }

    pub fn api_server_pid(&self) -> u32 {
        let [_, api_server, _] = self.cluster.processes();
        api_server.pid()
    }

    pub fn objects(&self) -> usize {
        self.options.objects.get()
    }

    /// The `knockon` binary, with none of this process's variables.
    pub fn knockon(&self, args: &[&str]) -> std::process::Command {
        let mut command = std::process::Command::new(self.program("knockon"));
        command.env_clear().args(args);
        command
    }

    /// The numbers of the Apps of these operators.
    pub fn apps_of(&self, operators: Range<usize>) -> Range<usize> {
        let each = self.objects() / self.options.operators;
        operators.start * each..operators.end * each
    }

    /// Creates the ConfigMaps and Secrets, unless that has been done.
    pub async fn need_inputs(&self) -> Result<()> {
        self.inputs
            .get_or_try_init(|| self.create_inputs())
            .await
            .copied()
    }

    async fn create_inputs(&self) -> Result<()> {
        self.say("creating ConfigMaps and Secrets");
        let inputs = workload::shuffled(self.objects(), Input::Read)
            .take(2 * self.objects())
            .chain(workload::shuffled(UNREAD, Input::Unread).take(2 * UNREAD))
            .chain([Input::Trigger]);
        let creates = stream::iter(inputs).map(async |input| {
            let first = (0, checksum(&input.content(0)));
            self.contents.lock().insert(input, first);
            self.api.create(&input.path(), &input.object(0)).await
        });
        creates
            .buffer_unordered(CREATES_AT_ONCE)
            .try_collect()
            .await
    }

    /// Creates each operator's type and Apps, and what they read, unless that has been done.
    pub async fn need_apps(&self) -> Result<()> {
        self.need_inputs().await?;
        self.apps
            .get_or_try_init(|| self.create_apps())
            .await
            .copied()
    }

    async fn create_apps(&self) -> Result<()> {
        self.say("creating primaries");
        let operators = (0..self.options.operators.get()).map(workload::operator_name);
        let operators: Vec<_> = operators.collect();
        self.create_types(&operators).await?;
        let apps = operators
            .iter()
            .enumerate()
            .flat_map(|(at, name)| self.apps_of(at..at + 1).map(move |number| (name, number)));
        let creates = stream::iter(apps).map(async |(operator, number)| {
            let path = workload::app_path(operator, number);
            self.api
                .create(&path, &workload::app(operator, number))
                .await
        });
        creates
            .buffer_unordered(CREATES_AT_ONCE)
            .try_collect()
            .await
    }

    /// Creates each operator's type of App.
    pub async fn create_types(&self, operators: &[String]) -> Result<()> {
        let crds = operators
            .iter()
            .map(|name| serde_json::from_value(workload::app_crd(name)));
        crd::install_missing(&self.api.0, &crds.collect::<Result<Vec<_>, _>>()?).await
    }

    async fn create_namespaces_and_peer(&self) -> Result<()> {
        for name in workload::namespaces() {
            let namespace = json!({"metadata": {"name": name}});
            self.api.create("/api/v1/namespaces/", &namespace).await?;
        }
        let rules = json!([{
            "apiGroups": ["*"],
            "resources": [
                "configmaps", "secrets", "pods", "deployments", "apps", "apps/status", "leases", "events",
            ],
            "verbs": ["get", "list", "watch", "create", "update", "patch"],
        }]);
        self.api.create_account("default", PEER, rules).await?;
        self.cluster
            .write_kubeconfig_for("default", PEER, &self.peer_kubeconfig)
            .await
    }

    /// The input to change next. None comes again before every other has had its turn.
    pub fn pick(&self) -> Input {
        let mut turns = self.turns.lock();
        turns.rotate_left(1);
        turns[0]
    }

    /// Gives an input new content.
    pub async fn change(&self, input: Input) -> Result<Change> {
        let (content, checksum) = {
            let mut contents = self.contents.lock();
            let (revision, latest) = contents.get_mut(&input).context("no such input")?;
            *revision += 1;
            let content = input.content(*revision);
            *latest = checksum(&content);
            (content, latest.clone())
        };
        let patch = json!({"data": input.data(content)});
        let at = journal::now();
        self.api.patch(&input.path(), &patch).await?;
        Ok(Change {
            input,
            checksum,
            at,
            answered_at: journal::now(),
        })
    }

    /// What the App of this number should have last read.
    pub fn expected(&self, number: usize) -> AppStatus {
        let contents = self.contents.lock();
        let [config_map, secret] = Kind::BOTH.map(|kind| {
            let latest = contents.get(&Input::Read(kind, number));
            latest.map(|(_, sum)| sum.clone()).unwrap_or_default()
        });
        AppStatus {
            config_map,
            secret,
            rollout: None,
        }
    }

    /// Fails unless every App of these operators comes to have the right status.
    pub async fn check_statuses(&self, operators: Range<usize>) -> Result<()> {
        for operator in operators {
            let group = group_of(&workload::operator_name(operator));
            wait_for(&format!("the statuses in {group}"), || async {
                let apps: ObjectList<App> = self.api.get(&format!("/apis/{group}/v1/apps")).await?;
                let statuses: HashMap<_, _> = apps
                    .iter()
                    .map(|app| (app.name_any(), &app.status))
                    .collect();
                for number in self.apps_of(operator..operator + 1) {
                    let (name, expected) = (workload::name_of(number), self.expected(number));
                    let status = statuses.get(&name);
                    ensure!(
                        status == Some(&&expected),
                        "{name} has {status:?}, not {expected:?}"
                    );
                }
                Ok(())
            })
            .await?;
        }
        Ok(())
    }
}
