//! Starts and stops a [`TypeWatcher`] per type as the declarations change.

use std::{collections::BTreeMap, convert::Infallible, sync::Arc};

use knockon_bus::{Error, Scope};
use knockon_core::{Checkpoint, Coverage, Object, Record, SyncState, TypeKey, describe};
use knockon_runtime::{Dependency, Retry};
use tokio::{sync::watch, task::JoinSet};
use tracing::Instrument;

use crate::{
    access::{AccessChecker, Declarations, Plans},
    context::{Context, SHUTDOWN_TIMEOUT},
    plan::{WatchPlan, plans},
    type_watcher::TypeWatcher,
};

struct Supervisor {
    context: Context,
    declarations_needed: Dependency,
    declared: watch::Sender<Declarations>,
    planned: watch::Receiver<Plans>,
    plans: BTreeMap<TypeKey, watch::Sender<Option<WatchPlan>>>,
    watchers: JoinSet<TypeKey>,
}

/// The declarations come from STATE like any other objects, so a restart need not list them.
pub(crate) async fn supervise(context: Context, checker: AccessChecker, starting: Dependency) {
    let (declared, planned) = (watch::Sender::default(), watch::Sender::default());
    let stopping = context.service.stopping().clone();
    let mut supervisor = Supervisor {
        declarations_needed: context.service.dependency("the declarations"),
        context,
        planned: planned.subscribe(),
        declared,
        plans: BTreeMap::new(),
        watchers: JoinSet::new(),
    };
    drop(starting);
    supervisor.assign(plans(&[], |_| None));
    let planning = checker.plan(supervisor.declared.subscribe(), planned);
    let forever = async {
        let mut retry = Retry::default();
        loop {
            let Err(error) = supervisor.follow_declarations().await;
            supervisor
                .declarations_needed
                .waiting(format!("NATS: {}", describe(&error)));
            retry.pause().await;
        }
    };
    tokio::select! {
        () = stopping.cancelled() => {}
        () = forever => {}
        never = planning => match never {},
    }
    let _ = tokio::time::timeout(SHUTDOWN_TIMEOUT, supervisor.watchers.join_all()).await;
}

impl Supervisor {
    async fn follow_declarations(&mut self) -> Result<Infallible, Error> {
        let mut published = self.published_types().await?;
        let mut feed = self
            .context
            .bus
            .follow(Scope::Type(&TypeKey::declarations()))
            .await?;
        let mut declarations = BTreeMap::new();
        let mut checkpoint = Checkpoint::default();
        let mut changed = true;
        loop {
            let entry = tokio::select! {
                entry = feed.next() => entry?,
                Some(ended) = self.watchers.join_next() => {
                    self.watcher_ended(ended);
                    continue;
                }
                Ok(()) = self.planned.changed() => {
                    let plans = self.planned.borrow_and_update().clone();
                    self.assign(plans);
                    published.drain(..).for_each(|type_key| self.start(type_key, None));
                    continue;
                }
            };
            match entry.record {
                Some(Record::Checkpoint(_, new)) => checkpoint = new,
                Some(Record::Delta(_, delta)) => {
                    let old = match delta.object {
                        Some(object) => declarations.insert(delta.name.clone(), object),
                        None => declarations.remove(&delta.name),
                    };
                    let coverage = |object: &Arc<Object>| Coverage::from(&**object);
                    changed |=
                        old.as_ref().map(coverage) != declarations.get(&delta.name).map(coverage);
                }
                _ => {}
            }
            if !feed.has_replayed() {
                continue;
            }
            if changed && matches!(checkpoint.state, SyncState::Synced | SyncState::NotServed) {
                let objects = declarations.values().cloned().collect();
                self.declared.send_replace(Some(objects));
                changed = false;
            }
            self.report(&checkpoint);
        }
    }

    /// The types in STATE. Some may have lost their last operator while no watcher was running.
    async fn published_types(&self) -> Result<Vec<TypeKey>, Error> {
        let mut feed = self.context.bus.follow(Scope::Checkpoints).await?;
        let mut types = Vec::new();
        while !feed.has_replayed() {
            if let Some(Record::Checkpoint(type_key, _)) = feed.next().await?.record {
                types.push(type_key);
            }
        }
        Ok(types)
    }

    fn assign(&mut self, mut plans: Plans) {
        for (type_key, current) in &self.plans {
            let plan = plans.remove(type_key);
            if *current.borrow() != plan {
                current.send_replace(plan);
            }
        }
        for (type_key, plan) in plans {
            self.start(type_key, Some(plan));
        }
    }

    fn start(&mut self, type_key: TypeKey, plan: Option<WatchPlan>) {
        if self.plans.contains_key(&type_key) {
            return;
        }
        let (sender, receiver) = watch::channel(plan);
        self.plans.insert(type_key.clone(), sender);
        let watcher = TypeWatcher {
            context: self.context.clone(),
            type_key: type_key.clone(),
            plan: receiver,
        };
        let span = tracing::info_span!("watch", %type_key);
        self.watchers.spawn(async move {
            Box::pin(watcher.run().instrument(span)).await;
            type_key
        });
    }

    fn watcher_ended(&mut self, ended: Result<TypeKey, tokio::task::JoinError>) {
        // A watcher that has silently lost a type is worse than one that restarts.
        let type_key = ended.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()));
        let wanted_again = self
            .plans
            .remove(&type_key)
            .and_then(|plan| plan.borrow().clone());
        if wanted_again.is_some() {
            self.start(type_key, wanted_again);
        }
    }

    fn report(&self, declarations: &Checkpoint) {
        let needed = &self.declarations_needed;
        match declarations.state {
            SyncState::Synced => needed.met(),
            SyncState::Listing | SyncState::Retired => needed.waiting("a list of OperatorInputs"),
            SyncState::NotServed => {
                needed.waiting("the OperatorInputs CRD, which `knockon manifests platform` prints");
            }
            SyncState::Forbidden | SyncState::Failing => {
                needed.waiting(format!("the API server: {}", declarations.message));
            }
        }
    }
}
