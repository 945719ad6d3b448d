//! What a reconcile is handed.

#[cfg(all(test, feature = "testing"))]
mod tests;

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use knockon_telemetry::traces;
use kube::core::Selector;
use serde::Serialize;

use crate::{
    cause::Cause,
    context::Context,
    correlator::Severity,
    error::Error,
    kind::{Kind, Object, Typed},
    objects::Objects,
    ops::{discovery, events},
};

/// One run of one primary. Everything read through it is recorded, and wakes the primary when it
/// changes. A read sees the writes of this run and of earlier ones.
///
/// A namespaced kind is looked for in the primary's namespace, unless the run is narrowed or widened
/// with [`namespace`](Self::namespace) or [`all_namespaces`](Self::all_namespaces). The methods
/// here are shorthands for those of [`Objects`], which documents them.
///
/// ```no_run
/// use k8s_openapi::api::core::v1::{ConfigMap, Pod};
/// use knockon_sdk::{Expression, Result, Run, Selector};
///
/// async fn read(run: Run) -> Result {
///     // The primary runs again when this is created, changed or deleted.
///     let settings = run.namespace("shared").get::<ConfigMap>("settings").await?;
///
///     let selector = Selector::from(Expression::Equal("app".into(), run.name().into()));
///     let pods = run.list::<Pod>(&selector).await?;
///     Ok(())
/// }
/// ```
#[derive(Clone)]
pub struct Run {
    pub(crate) context: Context,
}

impl Run {
    /// The primary's name; empty for a singleton.
    pub fn name(&self) -> &str {
        &self.context.state.name.name
    }

    /// The primary's namespace, if it has one.
    pub fn primary_namespace(&self) -> Option<&str> {
        Some(&*self.context.state.name.namespace).filter(|namespace| !namespace.is_empty())
    }

    /// Why the primary runs.
    pub fn cause(&self) -> &Cause {
        &self.context.state.cause
    }

    /// Whether the run is only a [preview](crate::Builder::previewable). Its writes are then dry runs,
    /// and it must do nothing that lasts, outside Kubernetes or in the operator's shared state.
    pub fn is_preview(&self) -> bool {
        self.context.preview().is_some()
    }

    /// The value for a W3C `traceparent` header, which makes a request to another service part of
    /// the run's trace. It is `None` unless the run is traced.
    pub fn traceparent(&self) -> Option<String> {
        let run = self.context.trace?;
        Some(traces::traceparent(traces::current().unwrap_or(run)))
    }

    /// The same run, looking in another namespace. It refuses to write an object of any other.
    #[must_use]
    pub fn namespace(&self, namespace: &str) -> Self {
        Self {
            context: self.context.namespace(namespace),
        }
    }

    /// The same run, listing across every declared namespace.
    #[must_use]
    pub fn all_namespaces(&self) -> Self {
        Self {
            context: self.context.all_namespaces(),
        }
    }

    /// The same run, reading straight from the API server: for kinds that are not declared or cannot
    /// be watched. No change wakes such a read, so making one asks for another run after `every`.
    #[must_use]
    pub fn polled(&self, every: Duration) -> Self {
        Self {
            context: self.context.polled(every),
        }
    }

    /// The same run, [`polled`](Self::polled), in a cluster that Knockon does not watch.
    pub fn remote(&self, config: kube::Config, every: Duration) -> Result<Self, Error> {
        Ok(Self {
            context: self.context.remote(config, every)?,
        })
    }

    /// Runs the primary again after `delay`, if nothing wakes it first. The shortest request wins.
    pub fn requeue_after(&self, delay: Duration) {
        self.context.requeue_after(delay);
    }

    /// Runs the primary again as soon as this run ends.
    pub fn again(&self) {
        self.context.again();
    }

    /// Makes the primary the controlling owner of `object`, which then goes when the primary does
    /// and is among its [`referrers`](Self::referrers). Without a primary it does nothing.
    pub fn own(&self, object: &mut impl Object) {
        let Some(primary) = self.context.state.primary.get().cloned() else {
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

    /// Records an Event about the primary; a singleton has none. An Event is a write, so emit one
    /// when something happens and not in every run. Failure is logged and fails nothing.
    ///
    /// As in client-go, a repeat raises the count of the earlier Event, and from the tenth message
    /// for one reason they share an Event. A primary gets 25 writes of each severity at once, and
    /// then one in five minutes.
    pub async fn event(&self, severity: Severity, reason: &str, message: &str) {
        events::event(&self.context, severity, reason, message).await;
    }

    /// Asks the API server for a kind's plural and scope; `None` if it serves the kind in no version.
    /// This is not recorded, so use [`requeue_after`](Self::requeue_after) to notice its arrival.
    pub async fn discover(&self, api_version: &str, kind: &str) -> Result<Option<Kind>, Error> {
        self.discover_on("", api_version, kind).await
    }

    /// Like [`discover`](Self::discover), in a [further cluster](Kind::on_cluster).
    pub async fn discover_on(
        &self,
        cluster: &str,
        api_version: &str,
        kind: &str,
    ) -> Result<Option<Kind>, Error> {
        discovery::find_kind(&self.context, cluster, api_version, kind).await
    }

    /// Whether the operator declares the kind. Any other can be read only when [`polled`](Self::polled).
    pub fn declares<K>(&self, kind: &Kind<K>) -> bool {
        self.context
            .state
            .operator
            .declaration
            .views
            .contains_key(&kind.type_key)
    }

    /// The objects of a kind, which may be named at run time.
    pub fn objects<K: Object>(&self, kind: &Kind<K>) -> Objects<K> {
        Objects::new(self.context.clone(), kind)
    }

    /// The objects of a Rust type.
    pub fn of<K: Typed>(&self) -> Objects<K> {
        self.objects(&Kind::of())
    }

    /// See [`Objects::get`].
    pub async fn get<K: Typed>(&self, name: &str) -> Result<Option<K>, Error> {
        self.of().get(name).await
    }

    /// See [`Objects::get_live`].
    pub async fn get_live<K: Typed>(&self, name: &str) -> Result<Option<K>, Error> {
        self.of().get_live(name).await
    }

    /// See [`Objects::list`].
    pub async fn list<K: Typed>(&self, selector: &Selector) -> Result<Vec<K>, Error> {
        self.of().list(selector).await
    }

    /// See [`Objects::list_by`].
    pub async fn list_by<K: Typed>(&self, path: &str, value: &str) -> Result<Vec<K>, Error> {
        self.of().list_by(path, value).await
    }

    /// See [`Objects::referrers`].
    pub async fn referrers<K: Typed>(&self) -> Result<Vec<K>, Error> {
        self.of().referrers().await
    }

    /// See [`Objects::apply`].
    ///
    /// ```no_run
    /// use k8s_openapi::api::core::v1::ConfigMap;
    /// use knockon_sdk::{Result, Run};
    ///
    /// async fn write(run: Run) -> Result {
    ///     let mut child = ConfigMap::default();
    ///     child.metadata.name = Some(format!("{}-settings", run.name()));
    ///     child.data = Some([("mode".into(), "fast".into())].into());
    ///     run.own(&mut child);
    ///     run.apply(&child).await?;
    ///     // Deletes the primary's other ConfigMaps.
    ///     run.prune_owned::<ConfigMap>().await?;
    ///     Ok(())
    /// }
    /// ```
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
