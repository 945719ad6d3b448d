//! The state of one run, which every read and write works on.

use std::{
    sync::{Arc, OnceLock},
    time::Duration,
};

use k8s_openapi::api::core::v1::ObjectReference;
use knockon_client::Session;
use knockon_core::{Declaration, ObjectName, Outcome, Trace};
use knockon_kube::{Api, Clusters};
use parking_lot::Mutex;

use crate::{
    cache::RunCache, cause::Cause, correlator::Correlator, error::Error, idle_applies::IdleApplies,
    preview::Preview, secrets::Secrets,
};

/// A handle on a run's state, and the namespace and cluster that this handle looks in.
#[derive(Clone)]
pub(crate) struct Context {
    pub state: Arc<RunState>,
    /// `None` for all namespaces.
    pub namespace: Option<Arc<str>>,
    /// Whether the operator chose that namespace, and so may write in no other.
    narrowed: bool,
    /// Set if reads bypass the index: how long until they are repeated.
    pub poll: Option<Duration>,
    /// Set for a cluster that Knockon does not watch.
    pub remote: Option<Arc<RemoteCluster>>,
    /// The parent of the spans of its reads and writes.
    pub trace: Option<Trace>,
}

/// What every run of one operator shares.
pub(crate) struct OperatorContext {
    /// The name of its `OperatorInputs`.
    pub name: String,
    /// The name that its writes carry in `managedFields`.
    pub manager: String,
    pub declaration: Declaration,
    pub clusters: Clusters,
    pub ignores_own_writes: bool,
    pub events: Mutex<Correlator>,
    pub idle_applies: Mutex<IdleApplies>,
    /// Set if the runs are only previews.
    pub preview: Option<Arc<Preview>>,
}

/// What all handles on one run share.
pub(crate) struct RunState {
    pub operator: Arc<OperatorContext>,
    pub session: Session,
    pub name: ObjectName,
    pub cause: Cause,
    /// Set once the primary has been read.
    pub primary: OnceLock<ObjectReference>,
    pub cache: Mutex<RunCache>,
    pub secrets: Secrets,
    pub requeue_after: Mutex<Option<Duration>>,
    /// The errors of the writes that were refused because their objects had changed.
    conflicts: Mutex<Vec<String>>,
}

/// A cluster that Knockon does not watch.
pub(crate) struct RemoteCluster {
    pub api: Api,
    pub address: Arc<str>,
    pub cache: Mutex<RunCache>,
}

impl Context {
    pub fn new(
        operator: Arc<OperatorContext>,
        session: Session,
        name: ObjectName,
        cause: Cause,
        trace: Option<Trace>,
    ) -> Self {
        let secrets = operator.preview.as_ref().map(|it| it.secrets.clone());
        Self {
            namespace: Some(name.namespace.clone()).filter(|namespace| !namespace.is_empty()),
            narrowed: false,
            poll: None,
            remote: None,
            trace,
            state: Arc::new(RunState {
                operator,
                session,
                name,
                cause,
                primary: OnceLock::new(),
                cache: Mutex::default(),
                secrets: secrets.unwrap_or_default(),
                requeue_after: Mutex::default(),
                conflicts: Mutex::default(),
            }),
        }
    }

    pub fn api(&self, cluster: &str) -> Api {
        let api = match &self.remote {
            Some(remote) => remote.api.clone(),
            None => self.state.operator.clusters.named(cluster),
        };
        match self.preview() {
            Some(_) => api.dry_run(),
            None => api.within(self.trace),
        }
    }

    pub fn preview(&self) -> Option<&Preview> {
        self.state.operator.preview.as_deref()
    }

    pub fn narrowed_to(&self) -> Option<&str> {
        self.namespace.as_deref().filter(|_| self.narrowed)
    }

    /// Notes that a write is left undone because the run's view was out of date.
    pub fn note_conflict(&self, conflict: Error) -> Error {
        self.state.conflicts.lock().push(conflict.to_string());
        conflict
    }

    /// Takes back a noted conflict, since its write has been made another way.
    pub fn forget_conflict(&self, conflict: &Error) {
        let (mut conflicts, text) = (self.state.conflicts.lock(), conflict.to_string());
        if let Some(place) = conflicts.iter().position(|it| *it == text) {
            conflicts.remove(place);
        }
    }

    /// How the run ended, given the redacted text of its error. A conflict counts even if the
    /// operator ignored it. An error counts as a conflict only if it quotes one.
    pub fn outcome(&self, error: Option<String>) -> Outcome {
        let conflicts = self.state.conflicts.lock().clone();
        let mut conflicts = conflicts
            .into_iter()
            .map(|it| self.state.secrets.redact(&it));
        match error {
            Some(error) if conflicts.any(|it| error.contains(&it)) => Outcome::Conflicted(error),
            Some(error) => Outcome::Failed(error),
            None => conflicts
                .next()
                .map_or(Outcome::Succeeded, Outcome::Conflicted),
        }
    }

    /// The same run, without narrowing, polling or a remote cluster.
    pub fn local(&self) -> Self {
        Self {
            narrowed: false,
            poll: None,
            remote: None,
            ..self.clone()
        }
    }

    pub fn namespace(&self, namespace: &str) -> Self {
        Self {
            namespace: Some(namespace.into()),
            narrowed: !namespace.is_empty(),
            ..self.clone()
        }
    }

    pub fn all_namespaces(&self) -> Self {
        Self {
            namespace: None,
            ..self.clone()
        }
    }

    pub fn polled(&self, every: Duration) -> Self {
        Self {
            poll: Some(every),
            ..self.clone()
        }
    }

    pub fn remote(&self, config: kube::Config, every: Duration) -> Result<Self, Error> {
        let url = &config.cluster_url;
        let port = url
            .port_u16()
            .map(|it| format!(":{it}"))
            .unwrap_or_default();
        let address = format!("{}{port}", url.host().unwrap_or("remote")).into();
        let api = Api::new(config).map_err(|e| Error::api("reach another cluster".into(), e))?;
        let cache = Mutex::default();
        Ok(Self {
            remote: Some(Arc::new(RemoteCluster {
                api,
                address,
                cache,
            })),
            ..self.polled(every)
        })
    }

    pub fn requeue_after(&self, delay: Duration) {
        let mut shortest = self.state.requeue_after.lock();
        *shortest = Some(shortest.map_or(delay, |earlier| earlier.min(delay)));
    }

    pub fn has_conflicted(&self) -> bool {
        !self.state.conflicts.lock().is_empty()
    }

    pub fn again(&self) {
        self.requeue_after(Duration::ZERO);
    }
}
