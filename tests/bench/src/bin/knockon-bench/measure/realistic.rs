//! Operators that own Deployments and list Pods by label, in a cluster that is mostly other people's.
//!
//! The objects and their changes go straight into etcd. Through the API server, the changes alone
//! would take the whole machine.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use fastrand::Rng;
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::apps::v1::Deployment;
use knockon_bench::{App, Rollout, group_of};
use knockon_sandbox::wait_for;
use kube::{ResourceExt, api::ObjectList};
use serde_json::{Value, json};
use tokio::time::{Duration, sleep};

use super::Turn;
use crate::{
    bench::{Bench, CREATES_AT_ONCE},
    changes,
    etcd::Entry,
    figures::Figures,
    fleet::Fleet,
    usage,
    workload::{
        self,
        pods::{self, REPLICAS},
    },
};

/// There are twice as many Pods as `--objects`, and ten to a Deployment.
const OBJECTS_PER_DEPLOYMENT: usize = 5;
/// One in so many Deployments belongs to an App.
const OWNED_ONE_IN: usize = 10;
/// Each check lists every App, which takes CPU from the system.
const CHECK_INTERVAL: Duration = Duration::from_millis(250);

/// What the cluster holds. The systems use it in turn.
#[derive(Default)]
pub struct Workload {
    deployments: usize,
    /// For each of the first Deployments, a reference to its App.
    owners: Vec<Value>,
    revisions: HashMap<Object, i32>,
}

/// By the number of the Deployment.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Object {
    Deployment(usize),
    Pod(usize, i32),
}

impl Workload {
    pub(super) async fn measure(
        &mut self,
        bench: &Bench,
        turn: &Turn,
        figures: &mut Figures,
    ) -> Result<()> {
        let system = turn.system;
        let operators = (0..bench.options.operators.get()).map(pods::operator_name);
        let operators: Vec<_> = operators.collect();
        if self.deployments == 0 {
            self.create(bench, &operators).await?;
        }
        bench.say(&format!("{system}: a fleet that watches Pods"));
        self.disturb(bench).await?;
        let mut fleet = Fleet::start(bench, system).await?;
        for operator in &operators {
            fleet.add(operator, &[]).await?;
        }
        self.check(bench, &operators).await.context(fleet.logs())?;
        self.check_replicas(bench).await?;

        fleet.settle().await?;
        bench.say(&format!("{system}: Pod churn"));
        let mut all: Vec<_> = self.objects().collect();
        Rng::with_seed(turn.round as u64).shuffle(&mut all);
        all.truncate(bench.options.changes(1));
        // Whoever has seen the last change has seen them all, so each operator is woken by one.
        let last: Vec<_> = (0..operators.len()).map(|it| Object::Pod(it, 0)).collect();
        all.retain(|it| !last.contains(it));
        let [churn, last] = [all, last].map(|it| self.change_all(it));
        let (churn, last, parts) = (churn?, last?, fleet.parts());
        let before = usage::cpu(&parts)?;
        let work = async {
            for entries in [&churn, &last] {
                let put = async |entry| bench.etcd.put(entry).await;
                changes::paced(entries.iter(), bench.options.rate.get(), put).await?;
            }
            self.check(bench, &operators).await
        };
        let ((), peak) = usage::peak_memory(&parts, work).await?;
        let cpu = usage::cpu(&parts)?.since(&before, 1e3 / (churn.len() + last.len()) as f64);
        figures.add_parts(system, "realistic_memory_mb", &peak);
        figures.add_parts(system, "realistic_cpu_per_change_ms", &cpu);
        Ok(())
    }

    async fn create(&mut self, bench: &Bench, operators: &[String]) -> Result<()> {
        bench.say("creating Deployments and Pods");
        let deployments = (bench.objects() / OBJECTS_PER_DEPLOYMENT).max(operators.len());
        let owned = (deployments / OWNED_ONE_IN).max(operators.len());
        bench.create_types(operators).await?;
        for (number, operator) in (0..owned).zip(operators.iter().cycle()) {
            let path = workload::app_path(operator, number);
            let mut app = workload::app(operator, number);
            app["spec"] = json!({"replicas": REPLICAS});
            bench.api.create(&path, &app).await?;
            let stored: App = bench.api.get(&path).await?;
            let reference = json!({
                "apiVersion": app["apiVersion"], "kind": "App", "controller": true,
                "name": stored.name_any(), "uid": stored.uid(),
            });
            self.owners.push(reference);
        }
        self.deployments = deployments;
        let puts =
            stream::iter(self.objects()).map(async |it| bench.etcd.put(&self.entry(it)?).await);
        puts.buffer_unordered(CREATES_AT_ONCE).try_collect().await
    }

    fn objects(&self) -> impl Iterator<Item = Object> + use<> {
        (0..self.deployments).flat_map(|number| {
            let pods = (0..REPLICAS).map(move |replica| Object::Pod(number, replica));
            pods.chain([Object::Deployment(number)])
        })
    }

    fn revision(&self, object: Object) -> i32 {
        self.revisions.get(&object).copied().unwrap_or_default()
    }

    fn deployment(&self, number: usize) -> Result<Value> {
        let owner = self.owners.get(number);
        pods::deployment(number, self.revision(Object::Deployment(number)), owner)
    }

    fn entry(&self, object: Object) -> Result<Entry> {
        Ok(match object {
            Object::Deployment(number) => Entry::of("deployments", &self.deployment(number)?),
            Object::Pod(number, replica) => {
                Entry::of("pods", &pods::pod(number, replica, self.revision(object))?)
            }
        })
    }

    /// The next revision of each object's status.
    fn change_all(&mut self, objects: impl IntoIterator<Item = Object>) -> Result<Vec<Entry>> {
        let change = |object| {
            *self.revisions.entry(object).or_default() += 1;
            self.entry(object)
        };
        objects.into_iter().map(change).collect()
    }

    /// Leaves every App with a Deployment to scale and a status to correct.
    async fn disturb(&mut self, bench: &Bench) -> Result<()> {
        let owned = 0..self.owners.len();
        let mut entries = self.change_all(owned.clone().map(|it| Object::Pod(it, 0)))?;
        for number in owned {
            let mut deployment = self.deployment(number)?;
            deployment["spec"]["replicas"] = json!(1);
            entries.push(Entry::of("deployments", &deployment));
        }
        for entry in &entries {
            bench.etcd.put(entry).await?;
        }
        Ok(())
    }

    async fn check_replicas(&self, bench: &Bench) -> Result<()> {
        for number in 0..self.owners.len() {
            let (namespace, name) = (workload::namespace_of(number), workload::name_of(number));
            let path = format!("/apis/apps/v1/namespaces/{namespace}/deployments/{name}");
            let deployment: Deployment = bench.api.get(&path).await?;
            let replicas = deployment.spec.and_then(|it| it.replicas);
            ensure!(replicas == Some(REPLICAS), "{name} was not scaled");
        }
        Ok(())
    }

    /// Fails unless every App comes to have the right status.
    async fn check(&self, bench: &Bench, operators: &[String]) -> Result<()> {
        wait_for("the statuses of the Apps that own Deployments", || async {
            sleep(CHECK_INTERVAL).await;
            let mut rollouts = HashMap::new();
            for group in operators.iter().map(|it| group_of(it)) {
                let apps: ObjectList<App> =
                    bench.api.get(&format!("/apis/{group}/v1/apps")).await?;
                rollouts.extend(apps.iter().map(|it| (it.name_any(), it.status.rollout)));
            }
            for number in 0..self.owners.len() {
                let expected = Rollout {
                    available_replicas: pods::available_at(
                        self.revision(Object::Deployment(number)),
                    ),
                    restarts: (0..REPLICAS)
                        .map(|it| self.revision(Object::Pod(number, it)))
                        .sum(),
                };
                let name = workload::name_of(number);
                let found = rollouts.remove(&name).flatten();
                ensure!(
                    found == Some(expected),
                    "{name} has {found:?}, not {expected:?}"
                );
            }
            Ok(())
        })
        .await
    }
}
