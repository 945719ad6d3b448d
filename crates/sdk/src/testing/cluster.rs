//! Running operators to rest.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use knockon_api::OperatorInputs;
use knockon_client::Request;
use knockon_core::{ObjectKey, ObjectName, Outcome, Revision, RunKey, TypeKey};
use knockon_indexer::{
    Clock,
    session::{self, Peer},
};
use knockon_kube::{Api, Clusters};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{runtime::Handle, task::JoinSet};

use super::{
    fault::Fault,
    http,
    objects::{TEST, TestObjects},
    report::{Report, RunRecord},
    store::{Edit, Store},
    triggers::Triggers,
    world::{World, short},
};
use crate::{
    background::{Background, Replicas},
    executor::Executor,
    kind::{Kind, Object, Typed},
    operator::{Operator, account_for},
    trigger::{Connected, TriggerTransport},
};

const RUN_TIMEOUT: Duration = Duration::from_mins(2);
/// A primary that runs more often than this in one call never rests.
const MOST_RUNS: usize = 100;
/// After this many failures of its own making in a row, a primary is left to its backoff.
const MOST_FAILURES: usize = 3;
/// Enough for a background task to make a few requests in memory.
const TASK_TURNS: usize = 64;
/// The rate limit holds a run up for no longer.
const SHORT_WAIT: Duration = Duration::from_millis(300);

/// A cluster in memory with operators on it. Use it within a tokio runtime, as in `#[tokio::test]`.
///
/// Its clock moves only as far as retries need, or when you [`advance`](Self::advance) it.
pub struct TestCluster {
    world: Arc<World>,
    operators: BTreeMap<Arc<str>, (Executor, Revision)>,
    backgrounds: Vec<(Background, Vec<Connected>)>,
    tasks: Mutex<JoinSet<()>>,
}

impl TestCluster {
    /// An empty cluster with one operator.
    #[track_caller]
    pub fn new(operator: Operator) -> Self {
        Self::with_operators(vec![operator])
    }

    /// An empty cluster with several.
    ///
    /// # Panics
    /// If a declaration is invalid.
    #[track_caller]
    pub fn with_operators(operators: Vec<Operator>) -> Self {
        let (mut store, mut declarations) = (Store::default(), Vec::new());
        for Operator { spec, .. } in &operators {
            let declared = account_for(&operators, "knockon").and_then(|it| spec.declare(it, None));
            let (declared, declaration) = match declared {
                Ok(declared) => declared,
                Err(error) => panic!("{error}"),
            };
            let key = ObjectKey {
                type_key: TypeKey::declarations(),
                name: ObjectName::new("", &spec.name),
            };
            let object = json!(OperatorInputs::new(&spec.name, declared.into()));
            let created = store.write(&key, Edit::Create(object), TEST);
            assert!(created.is_ok(), "two operators are named {}", spec.name);
            declarations.push(declaration);
        }
        let world = Arc::new(World::new(store));
        let connect = |Operator { spec, .. }: &Operator| {
            let transport: Arc<dyn TriggerTransport> = Arc::new(Triggers {
                platform: world.platform(),
                operator: spec.name.as_str().into(),
            });
            (spec.background.clone(), spec.background.connect(&transport))
        };
        let backgrounds = operators.iter().map(connect).collect();
        let api = |cluster: &str| Api::from_client(http::client(&world, cluster));
        let prepare = |(operator, declaration): (Operator, knockon_core::Declaration)| {
            let further = declaration
                .views
                .keys()
                .map(|it| &*it.cluster)
                .filter(|it| !it.is_empty());
            let clusters = Clusters::new(api(""), further.map(|it| (it.to_owned(), api(it))));
            let (name, revision) = (
                operator.spec.name.as_str().into(),
                declaration.revision.as_str().into(),
            );
            let executor = Executor::new(
                operator,
                declaration,
                clusters,
                Handle::current(),
                RUN_TIMEOUT,
            );
            (name, (executor, revision))
        };
        let operators = operators
            .into_iter()
            .zip(declarations)
            .map(prepare)
            .collect();
        Self {
            world,
            operators,
            backgrounds,
            tasks: Mutex::default(),
        }
    }

    /// The objects of a Rust type, in the namespace `default`.
    pub fn of<K: Typed>(&self) -> TestObjects<K> {
        self.objects(&Kind::of())
    }

    /// The objects of a kind that is named at run time. Discovery then knows the kind too.
    pub fn objects<K: Object>(&self, kind: &Kind<K>) -> TestObjects<K> {
        TestObjects::new(self.world.clone(), kind)
    }

    /// A client for code that makes requests of its own. Its writes count as the operator's.
    pub fn client(&self) -> kube::Client {
        http::client(&self.world, "")
    }

    /// Starts the operators' background tasks, which run until the cluster is dropped. What they
    /// wake runs at the next [`settle`](Self::settle).
    pub fn start_tasks(&self) {
        for (background, _) in &self.backgrounds {
            for replicas in [Replicas::All, Replicas::One] {
                let (background, api) = (background.clone(), Api::from_client(self.client()));
                let run = async move { background.run(replicas, &api, &Handle::current()).await };
                self.tasks.lock().spawn(run);
            }
        }
    }

    /// The primaries that are due now, sorted. Nothing runs.
    pub fn due(&self) -> Vec<String> {
        let platform = self.world.platform();
        let (mut due, _) = platform.due();
        due.retain(|key| {
            let (index, revision) = (&platform.shared.index, &self.operators[&key.operator].1);
            let now = platform.now();
            index.lock().admit(key, revision, now).is_some()
        });
        let mut due: Vec<_> = due.iter().map(|key| short(&key.primary)).collect();
        due.sort();
        due
    }

    /// Makes one of the operator's coming writes go wrong.
    pub fn inject(&self, fault: Fault) {
        self.world.faults.lock().push(fault);
    }

    /// Moves the clock of timers and backoff on. `Timestamp::now` does not follow it.
    pub fn advance(&self, by: Duration) {
        let platform = self.world.platform();
        platform.move_to(platform.now() + by);
    }

    /// Runs whatever is due until nothing is, and then checks that a second pass over every primary
    /// writes nothing. The report leaves that pass out.
    ///
    /// # Panics
    /// If the second pass writes or records an Event, and as [`run_to_rest`](Self::run_to_rest) does.
    pub async fn settle(&self) -> Report {
        let report = self.run_to_rest().await;
        let (settled, fresh) = (self.world.wipe(), self.world.platform());
        // The index offers only so many at a time.
        let mut seen = std::collections::BTreeSet::new();
        while let Some(key) = fresh.due().0.into_iter().find(|it| !seen.contains(it)) {
            self.run(&key, settled.has_succeeded(&key)).await;
            seen.insert(key);
        }
        self.world.restore(settled);
        let Report { writes, events, .. } = std::mem::take(&mut *self.world.report.lock());
        assert!(
            writes.is_empty() && events.is_empty(),
            "a second pass should write nothing, and wrote {:#?}",
            [writes, events].concat()
        );
        report
    }

    /// Like [`settle`](Self::settle), without the second pass. A run that fails is retried, until it
    /// has failed three times in a row with no injected fault.
    ///
    /// # Panics
    /// If a primary runs a hundred times, or an injected fault meets no write.
    pub async fn run_to_rest(&self) -> Report {
        let (platform, mut runs) = (self.world.platform(), BTreeMap::<_, (usize, usize)>::new());
        loop {
            self.let_tasks_run().await;
            let (due, alarm) = platform.due();
            if let Some(key) = due.into_iter().next() {
                let faults = self.world.faults.lock().len();
                self.run(&key, true).await;
                let is_own_fault =
                    platform.awaits_retry(&key) && self.world.faults.lock().len() == faults;
                let (count, failures) = runs.entry(key.clone()).or_default();
                (*count, *failures) = (*count + 1, if is_own_fault { *failures + 1 } else { 0 });
                assert!(
                    *count < MOST_RUNS,
                    "{} never rests: {:#?}",
                    key.primary,
                    self.last_runs()
                );
                continue;
            }
            let is_retrying = runs.iter().any(|(key, (_, failures))| {
                *failures < MOST_FAILURES && platform.awaits_retry(key)
            });
            match alarm.filter(|it| is_retrying || it.since(platform.now()) <= SHORT_WAIT) {
                Some(alarm) => platform.move_to(alarm),
                None => break,
            }
        }
        let unused = std::mem::take(&mut *self.world.faults.lock());
        assert!(unused.is_empty(), "no write met these faults: {unused:?}");
        std::mem::take(&mut self.world.report.lock())
    }

    /// A test's runtime has one thread, so its tasks move only when the test waits.
    async fn let_tasks_run(&self) {
        let turns = if self.tasks.lock().is_empty() {
            0
        } else {
            TASK_TURNS
        };
        for _ in 0..turns {
            tokio::task::yield_now().await;
        }
    }

    fn last_runs(&self) -> Vec<RunRecord> {
        self.world
            .report
            .lock()
            .runs
            .iter()
            .rev()
            .take(3)
            .cloned()
            .collect()
    }

    /// One run, from its claim to its receipt. Unless it `calls_operator`, it does nothing between.
    async fn run(&self, key: &RunKey, calls_operator: bool) {
        let (platform, (executor, revision)) =
            (self.world.platform(), &self.operators[&key.operator]);
        platform.take(key);
        let (clock, (mut transport, mut peer)) = (Clock::start_at(platform.now()), session::pipe());
        let indexer = async move {
            let Request::Begin(begin) = peer.receive().await.ok()? else {
                return None;
            };
            session::serve(&*platform, &platform.shared, clock, &mut peer, begin)
                .await
                .ok()
        };
        let replica = async move {
            let started = knockon_client::begin(&mut transport, key, revision)
                .await
                .ok()??;
            let work = async {
                if !calls_operator {
                    started.session.end(Outcome::Succeeded, None);
                    return Outcome::Succeeded;
                }
                executor
                    .execute(
                        started.session,
                        key.primary.clone(),
                        started.stage,
                        started.cause.clone(),
                        None,
                    )
                    .await
            };
            let error = tokio::select! {
                () = self.world.crashed.notified() => Some("the replica crashed".into()),
                ended = async { tokio::join!(work, started.driver.drive(&mut transport)) } => match ended {
                    (_, Err(status)) => Some(status.message().into()),
                    (Outcome::Conflicted(error) | Outcome::Failed(error), _) => Some(error),
                    (Outcome::Succeeded, _) => None,
                },
            };
            Some(RunRecord {
                operator: key.operator.to_string(),
                primary: short(&key.primary),
                cause: started.cause.to_string(),
                error,
            })
        };
        let (record, _) = Box::pin(futures::future::join(replica, indexer)).await;
        self.world.report.lock().runs.extend(record);
        self.world.platform().move_to(clock.now());
    }
}
