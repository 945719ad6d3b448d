//! What a reconcile is handed.

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, OnceLock},
    time::Duration,
};

use k8s_openapi::{
    api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use knockon_client::Session;
use knockon_core::{Declaration, ObjectKey, ObjectName, Outcome, Trace, TypeKey, Version};
use knockon_kube::{Api, Clusters};
use kube::core::Selector;
use parking_lot::Mutex;
use serde::Serialize;

use crate::{
    Error, Kind, Object, Objects, Typed,
    objects::{Known, Observations},
    secrets::Secrets,
};

/// One run of one primary. Everything read through it is recorded, and wakes the primary when it
/// changes. A read sees the writes of this run and of earlier ones.
///
/// A namespaced kind is looked for in the primary's namespace, unless the run is narrowed or widened
/// with [`namespace`](Self::namespace) or [`all_namespaces`](Self::all_namespaces). The methods
/// here are shorthands for those of [`Objects`], which documents them.
#[derive(Clone)]
pub struct Run {
    pub(crate) shared: Arc<Shared>,
    /// `None` for all namespaces.
    pub(crate) namespace: Option<Arc<str>>,
    /// Whether the code has named that namespace.
    narrowed: bool,
    /// Set if reads bypass the index: how long until they are repeated.
    pub(crate) poll: Option<Duration>,
    /// Set for a cluster that Knockon does not watch.
    pub(crate) remote: Option<Arc<Remote>>,
    /// The parent of the spans of its reads and writes.
    pub(crate) trace: Option<Trace>,
}

/// What every run of one operator shares.
pub(crate) struct Identity {
    /// The name of its `OperatorInputs`.
    pub name: String,
    /// The name that its writes carry in `managedFields`.
    pub manager: String,
    pub declaration: Declaration,
    pub clusters: Clusters,
    pub ignores_own_writes: bool,
    pub events: Mutex<crate::event::Correlator>,
}

pub(crate) struct Shared {
    pub operator: Arc<Identity>,
    pub session: Session,
    pub name: ObjectName,
    /// Set once the primary has been read.
    pub primary: OnceLock<ObjectReference>,
    pub memory: Mutex<Memory>,
    pub secrets: Secrets,
    pub requeue_after: Mutex<Option<Duration>>,
    /// The errors of the writes that were refused because their objects had changed.
    conflicts: Mutex<Vec<String>>,
}

pub(crate) struct Remote {
    pub api: Api,
    pub memory: Mutex<Memory>,
}

/// What a run has done in one cluster.
#[derive(Default)]
pub(crate) struct Memory {
    pub known: HashMap<ObjectKey, Known>,
    /// Of each object that it has seen someone else change, the version that it had before.
    pub overtaken: HashMap<ObjectKey, Version>,
    /// The objects that it applied or created, or tried to, which pruning spares.
    pub wanted: HashSet<ObjectKey>,
    pub observations: HashMap<TypeKey, Observations>,
}

impl Run {
    pub(crate) fn new(
        operator: Arc<Identity>,
        session: Session,
        name: ObjectName,
        trace: Option<Trace>,
    ) -> Self {
        Self {
            namespace: Some(name.namespace.clone()).filter(|namespace| !namespace.is_empty()),
            narrowed: false,
            poll: None,
            remote: None,
            trace,
            shared: Arc::new(Shared {
                operator,
                session,
                name,
                primary: OnceLock::new(),
                memory: Mutex::default(),
                secrets: Secrets::default(),
                requeue_after: Mutex::default(),
                conflicts: Mutex::default(),
            }),
        }
    }

    /// The primary's name; empty for a singleton.
    pub fn name(&self) -> &str {
        &self.shared.name.name
    }

    /// The primary's namespace, if it has one.
    pub fn primary_namespace(&self) -> Option<&str> {
        Some(&*self.shared.name.namespace).filter(|namespace| !namespace.is_empty())
    }

    /// The same run, looking in another namespace. It refuses to write an object of any other.
    #[must_use]
    pub fn namespace(&self, namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.into()),
            narrowed: !namespace.is_empty(),
            ..self.clone()
        }
    }

    /// The same run, listing across every declared namespace.
    #[must_use]
    pub fn all_namespaces(&self) -> Self {
        Self {
            namespace: None,
            ..self.clone()
        }
    }

    /// The same run, reading straight from the API server: for kinds that are not declared or cannot
    /// be watched. No change wakes such a read, so making one asks for another run after `every`.
    #[must_use]
    pub fn polled(&self, every: Duration) -> Self {
        Self {
            poll: Some(every),
            ..self.clone()
        }
    }

    /// The same run, [`polled`](Self::polled), in a cluster that Knockon does not watch.
    pub fn remote(&self, config: kube::Config, every: Duration) -> Result<Self, Error> {
        let api = Api::new(config).map_err(|e| Error::api("reach another cluster".into(), &e))?;
        let memory = Mutex::default();
        Ok(Self {
            remote: Some(Arc::new(Remote { api, memory })),
            ..self.polled(every)
        })
    }

    pub(crate) fn api(&self, cluster: &str) -> Api {
        let api = match &self.remote {
            Some(remote) => remote.api.clone(),
            None => self.shared.operator.clusters.named(cluster),
        };
        api.within(self.trace)
    }

    pub(crate) fn narrowed_to(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|_| self.narrowed)
    }

    /// Notes that a write is left undone because the run's view was out of date.
    pub(crate) fn note_conflict(&self, conflict: Error) -> Error {
        self.shared.conflicts.lock().push(conflict.to_string());
        conflict
    }

    /// How the run ended, given the redacted text of its error. A conflict counts even if the code
    /// carried on, but it explains only an error that quotes it.
    pub(crate) fn outcome(&self, error: Option<String>) -> Outcome {
        let conflicts = self.shared.conflicts.lock().clone();
        let mut conflicts = conflicts
            .into_iter()
            .map(|it| self.shared.secrets.redact(&it));
        match error {
            Some(error) if conflicts.any(|it| error.contains(&it)) => Outcome::Conflicted(error),
            Some(error) => Outcome::Failed(error),
            None => conflicts
                .next()
                .map_or(Outcome::Succeeded, Outcome::Conflicted),
        }
    }

    pub(crate) fn at_home(&self) -> Self {
        Self {
            narrowed: false,
            poll: None,
            remote: None,
            ..self.clone()
        }
    }

    /// Runs the primary again after `delay`, if nothing wakes it first. The shortest request wins.
    pub fn requeue_after(&self, delay: Duration) {
        let mut shortest = self.shared.requeue_after.lock();
        *shortest = Some(shortest.map_or(delay, |earlier| earlier.min(delay)));
    }

    /// Runs the primary again as soon as this run ends.
    pub fn again(&self) {
        self.requeue_after(Duration::ZERO);
    }

    /// Makes the primary the controlling owner of `object`, which then goes when the primary does
    /// and is among its [`referrers`](Self::referrers). Without a primary it does nothing.
    pub fn own(&self, object: &mut impl Object) {
        let Some(primary) = self.shared.primary.get().cloned() else {
            return;
        };
        let owner = OwnerReference {
            api_version: primary.api_version.unwrap_or_default(),
            kind: primary.kind.unwrap_or_default(),
            name: primary.name.unwrap_or_default(),
            uid: primary.uid.unwrap_or_default(),
            controller: Some(true),
            block_owner_deletion: Some(true),
        };
        let owners = object.meta_mut().owner_references.get_or_insert_default();
        owners.retain(|existing| existing.uid != owner.uid);
        owners.push(owner);
    }

    /// The objects of a kind, which may be named at run time.
    pub fn objects<K: Object>(&self, kind: &Kind<K>) -> Objects<K> {
        Objects::new(self.clone(), kind.clone())
    }

    /// The objects of a Rust type.
    pub fn of<K: Typed>(&self) -> Objects<K> {
        Objects::new(self.clone(), Kind::of())
    }

    /// See [`Objects::get`].
    pub async fn get<K: Typed>(&self, name: &str) -> Result<Option<K>, Error> {
        self.of().get(name).await
    }

    /// See [`Objects::list`].
    pub async fn list<K: Typed>(&self, selector: &Selector) -> Result<Vec<K>, Error> {
        self.of().list(selector).await
    }

    /// See [`Objects::referrers`].
    pub async fn referrers<K: Typed>(&self) -> Result<Vec<K>, Error> {
        self.of().referrers().await
    }

    /// See [`Objects::apply`].
    pub async fn apply<K: Typed>(&self, object: &K) -> Result<K, Error> {
        self.of().apply(object).await
    }

    /// See [`Objects::adopt`].
    pub async fn adopt<K: Typed>(&self, object: &K) -> Result<K, Error> {
        self.of().adopt(object).await
    }

    /// See [`Objects::create`].
    pub async fn create<K: Typed>(&self, object: &K) -> Result<K, Error> {
        self.of().create(object).await
    }

    /// See [`Objects::patch`].
    pub async fn patch<K: Typed>(&self, object: &K, patch: impl Serialize) -> Result<K, Error> {
        self.of().patch(object, patch).await
    }

    /// See [`Objects::set_status`].
    pub async fn set_status<K: Typed>(
        &self,
        object: &K,
        status: impl Serialize,
    ) -> Result<(), Error> {
        self.of().set_status(object, status).await
    }

    /// See [`Objects::delete`].
    pub async fn delete<K: Typed>(&self, object: &K) -> Result<(), Error> {
        self.of().delete(object).await
    }

    /// See [`Objects::prune`].
    pub async fn prune<K: Typed>(&self, selector: &Selector) -> Result<(), Error> {
        self.of::<K>().prune(selector).await
    }

    /// See [`Objects::prune_owned`].
    pub async fn prune_owned<K: Typed>(&self) -> Result<(), Error> {
        self.of::<K>().prune_owned().await
    }

    /// See [`Objects::add_finalizer`].
    pub async fn add_finalizer<K: Typed>(&self, object: &K, name: &str) -> Result<(), Error> {
        self.of().add_finalizer(object, name).await
    }

    /// See [`Objects::remove_finalizer`].
    pub async fn remove_finalizer<K: Typed>(&self, object: &K, name: &str) -> Result<(), Error> {
        self.of().remove_finalizer(object, name).await
    }
}
