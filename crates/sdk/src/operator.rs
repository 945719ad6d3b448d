//! Declaring an operator.

use std::{fmt::Debug, sync::Arc, time::Duration};

use futures::FutureExt;
use k8s_openapi::{
    api::rbac::v1::PolicyRule,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use knockon_core::{
    Digest,
    spec::{OperatorInputsSpec, ServiceAccountName},
};
use knockon_kube::rbac;
#[cfg(feature = "admission")]
use kube::core::DynamicObject;
use prometheus_client::registry::Registry;

#[cfg(feature = "admission")]
use crate::{
    admission::{Request, Violation},
    conversion::Conversion,
};
use crate::{
    background::{Replicas, Task},
    error::{Error, Result},
    input::Input,
    kind::{Kind, Object},
    lifecycle::{Cleanup, Finalizer, Handler, Hooks},
    operator_spec::OperatorSpec,
    run::Run,
    trigger::Trigger,
};

/// A declaration and the function that reconciles its primaries. A program with several primary
/// types has an `Operator` for each.
///
/// ```
/// use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
/// use knockon_sdk::{Input, Operator, Severity};
///
/// let operator = Operator::named("checker", "1.0", Input::<Deployment>::all())
///     .reads(Input::<ConfigMap>::all())
///     .reconcile(async |_deployment, run| {
///         if run.get::<ConfigMap>(run.name()).await?.is_none() {
///             run.event(Severity::Warning, "NoConfig", "The ConfigMap is missing").await;
///         }
///         Ok(())
///     });
/// ```
pub struct Operator {
    pub(crate) spec: OperatorSpec,
    pub(crate) handler: Handler,
}

/// An operator that lacks only its reconcile function. `S` is its [shared state](Self::with_state).
#[must_use]
pub struct Builder<K, S = ()> {
    pub(crate) spec: OperatorSpec,
    primary: Kind<K>,
    hooks: Hooks<K>,
    state: S,
}

/// The primary type of an operator that has none.
pub struct Singleton;

impl Operator {
    /// Starts an operator that reconciles `primary`. `name` is that of its `OperatorInputs`, and a
    /// new `version`, or a new build of the program, runs every primary once more.
    pub fn named<K: Object>(name: &str, version: &str, primary: Input<K>) -> Builder<K> {
        let mut builder = Builder::new(name, version, primary.kind);
        builder.spec.declared.primary = Some(primary.spec);
        builder
    }

    /// Starts an operator with no primary type: it has one run, woken by whatever that read.
    pub fn singleton(name: &str, version: &str) -> Builder<Singleton> {
        Builder::new(name, version, Kind::cluster_scoped("", "", ""))
    }
}

impl<K> Builder<K> {
    fn new(name: &str, version: &str, primary: Kind<K>) -> Self {
        let spec = OperatorInputsSpec {
            revision: version.to_owned(),
            ..Default::default()
        };
        Self {
            spec: OperatorSpec {
                name: name.to_owned(),
                declared: spec,
                ..Default::default()
            },
            primary,
            hooks: Hooks::default(),
            state: (),
        }
    }

    /// Passes `state`, in an `Arc`, as the last argument of the reconcile, the cleanup, the run after
    /// deletion and the tasks that are declared from here on. Each replica has its own.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use k8s_openapi::api::core::v1::Service;
    /// use knockon_sdk::{Input, Operator, Result, Run};
    ///
    /// struct Dns {
    ///     zone: String,
    /// }
    ///
    /// async fn reconcile(_service: Service, run: Run, dns: Arc<Dns>) -> Result {
    ///     println!("{}.{}", run.name(), dns.zone);
    ///     Ok(())
    /// }
    ///
    /// let operator = Operator::named("dns", "1.0", Input::<Service>::all())
    ///     .with_state(Dns { zone: "example.com".into() })
    ///     .reconcile(reconcile);
    /// ```
    pub fn with_state<S: ?Sized>(self, state: impl Into<Arc<S>>) -> Builder<K, Arc<S>> {
        self.swap_state(state.into()).0
    }

    /// Runs `task` in the background for as long as the operator is served, and drops it when that
    /// stops. If it fails or panics, it is logged and started again after a pause, which doubles from
    /// a second to a minute. If it returns `Ok`, it is done.
    ///
    /// ```
    /// use k8s_openapi::api::apps::v1::Deployment;
    /// use knockon_sdk::{Input, Operator, Replicas, Result, Task};
    /// # async fn next_push() -> Result<String> { Ok("web".into()) }
    ///
    /// async fn follow_registry(task: Task) -> Result {
    ///     loop {
    ///         let name = next_push().await?;
    ///         task.trigger().wake("shop", &name).await?;
    ///     }
    /// }
    ///
    /// let builder = Operator::named("deployer", "1.0", Input::<Deployment>::all())
    ///     .task("registry", Replicas::One, follow_registry);
    /// ```
    pub fn task<Done: Future<Output = Result> + Send + 'static>(
        mut self,
        name: &str,
        replicas: Replicas,
        task: impl Fn(Task) -> Done + Send + Sync + 'static,
    ) -> Self {
        let start = Arc::new(move |context| task(context).boxed());
        self.spec.background.add(name, replicas, start);
        self
    }
}

impl<K, S> Builder<K, S> {
    fn swap_state<T>(self, state: T) -> (Builder<K, T>, S) {
        let builder = Builder {
            spec: self.spec,
            primary: self.primary,
            hooks: self.hooks,
            state,
        };
        (builder, self.state)
    }

    /// Makes settings part of the revision, so that changing one runs every primary again. Equal
    /// settings must print alike, which rules out a `HashMap`.
    pub fn settings(mut self, settings: &impl Debug) -> Self {
        let revision = &mut self.spec.declared.revision;
        *revision = format!("{revision}+{:016x}", Digest::of(format!("{settings:?}")).0);
        self
    }

    /// Adds a CRD to the operator's manifests.
    pub fn crd(mut self, crd: CustomResourceDefinition) -> Self {
        self.spec.crds.push(crd);
        self
    }

    /// Adds a CRD with several versions, and a webhook that converts between them. `convert` gets an
    /// object and the version to make of it, such as `v2`, and must lose nothing either way. The
    /// result's `apiVersion` is set for it.
    ///
    /// Unless `manifests` is told where the webhooks are, the CRD serves only its stored version.
    ///
    /// ```
    /// use k8s_openapi::api::core::v1::ConfigMap;
    /// use knockon_sdk::{Input, Operator};
    /// # let crd = Default::default();
    ///
    /// let builder = Operator::named("disks", "1.0", Input::<ConfigMap>::all())
    ///     .crd_with_conversion(crd, |mut disk, version| {
    ///         let (from, to) = if version == "v2" { ("gb", "size") } else { ("size", "gb") };
    ///         if let Some(spec) = disk.data["spec"].as_object_mut() {
    ///             let moved = spec.remove(from);
    ///             spec.extend(moved.map(|value| (to.to_owned(), value)));
    ///         }
    ///         Ok(disk)
    ///     });
    /// ```
    #[cfg(feature = "admission")]
    pub fn crd_with_conversion(
        mut self,
        crd: CustomResourceDefinition,
        convert: impl Fn(DynamicObject, &str) -> Result<DynamicObject> + Send + Sync + 'static,
    ) -> Self {
        let convert = Arc::new(convert);
        self.spec.conversions.push(Conversion { crd, convert });
        self
    }

    /// Lets runs read these objects.
    pub fn reads<I>(mut self, input: Input<I>) -> Self {
        self.spec.declared.inputs.push(input.spec);
        self
    }

    /// Lets runs read these objects, and apply, create, patch and delete them.
    pub fn manages<I>(mut self, mut input: Input<I>) -> Self {
        // `apply` tells from these whether it has anything to do.
        input.spec.managed_fields = true;
        self.spec.managed.push(input.spec.clone());
        self.reads(input)
    }

    /// Lets runs [`patch`](Run::patch) their primary, with no right to create or delete one.
    pub fn patches_primary(mut self) -> Self {
        self.spec.patches_primary = true;
        self
    }

    /// Runs each primary again this long after its last run, and up to a tenth later so that they
    /// spread out. Changes in the cluster need no resync: it is for drift outside.
    pub fn resync_every(mut self, interval: Duration) -> Self {
        self.spec.resync = Some(interval);
        // A primary at rest gets its timer only by running.
        self.settings(&interval)
    }

    /// Makes `trigger` wake this operator's primaries. It can serve no other operator.
    pub fn triggered_by(mut self, trigger: &Trigger) -> Self {
        self.spec.background.triggers.push(trigger.clone());
        self
    }

    /// Serves these metrics on the replica's `/metrics`, under their own names.
    ///
    /// ```
    /// use k8s_openapi::api::core::v1::Service;
    /// use knockon_sdk::prometheus_client::{metrics::counter::Counter, registry::Registry};
    /// use knockon_sdk::{Input, Operator};
    ///
    /// let (mut registry, updates) = (Registry::default(), Counter::<u64>::default());
    /// registry.register("dns_updates", "Records written", updates.clone());
    /// let builder = Operator::named("dns", "1.0", Input::<Service>::all()).metrics(registry);
    /// ```
    pub fn metrics(mut self, registry: Registry) -> Self {
        self.spec.metrics.push(registry);
        self
    }

    /// Spares a primary the run that follows when it changes something which its code had read. This
    /// is for code that would never come to rest, as when each run writes the time. What such a run
    /// concluded before its write stays as it is. `delete` and a finalizer edit still wake it.
    pub fn ignore_own_writes(mut self) -> Self {
        self.spec.ignores_own_writes = true;
        self
    }

    /// Lets `knockon plan` and `--dry-run` call the reconcile and the cleanup, with every write through
    /// the [`Run`] made a dry run. Declare it only if they have no other effect, or skip each such
    /// effect when [`Run::is_preview`] says so.
    pub fn previewable(mut self) -> Self {
        self.spec.declared.previewable = true;
        self
    }

    /// Grants `verbs` on these objects, within their cluster, namespaces and names, or on a
    /// `subresource` of theirs if that is not empty. RBAC cannot go by labels.
    pub fn grant<I>(mut self, objects: Input<I>, subresource: &str, verbs: &[&str]) -> Self {
        self.spec.grants.add(objects.spec, subresource, verbs);
        self
    }

    /// Grants the operator a cluster-wide right that does not follow from its inputs.
    pub fn allow(mut self, rule: PolicyRule) -> Self {
        self.spec.rules.push(rule);
        self
    }
}

impl<K: Object, S> Builder<K, S> {
    /// Withholds the finalizer from a primary until `needed` says that there will be something to
    /// clean up.
    pub fn cleanup_only_if(mut self, needed: impl Fn(&K) -> bool + Send + Sync + 'static) -> Self {
        self.hooks.needs_finalizer = Box::new(needed);
        self
    }

    /// Lets `mutate` change each primary before it is stored. It must be idempotent.
    #[cfg(feature = "admission")]
    pub fn mutate<Done: Future<Output = Result<DynamicObject>> + Send + 'static>(
        mut self,
        mutate: impl Fn(Request) -> Done + Send + Sync + 'static,
    ) -> Self {
        self.spec.webhooks.mutate = Some(Arc::new(move |request| mutate(request).boxed()));
        self
    }

    /// Refuses each primary in which `validate` finds a violation, and reports them all.
    ///
    /// ```
    /// use k8s_openapi::api::apps::v1::Deployment;
    /// use knockon_sdk::{Input, Operator, admission::Violation};
    ///
    /// let builder = Operator::named("guard", "1.0", Input::<Deployment>::all())
    ///     .validate(async |request| {
    ///         let is_stopped = request.object.data["spec"]["replicas"] == 0;
    ///         let violation = is_stopped.then(|| Violation::invalid("spec.replicas", "must not be 0"));
    ///         Ok(Vec::from_iter(violation))
    ///     });
    /// ```
    #[cfg(feature = "admission")]
    pub fn validate<Done: Future<Output = Result<Vec<Violation>>> + Send + 'static>(
        mut self,
        validate: impl Fn(Request) -> Done + Send + Sync + 'static,
    ) -> Self {
        self.spec.webhooks.validate = Some(Arc::new(move |request| validate(request).boxed()));
        self
    }
}

impl<K: Object> Builder<K> {
    /// Puts `finalizer` on each primary before its first reconcile, and calls `cleanup` instead of
    /// the reconcile once the primary is marked for deletion.
    ///
    /// ```
    /// use k8s_openapi::api::{apps::v1::Deployment, core::v1::ConfigMap};
    /// use knockon_sdk::{Cleanup, Input, Operator};
    ///
    /// let builder = Operator::named("registry", "1.0", Input::<Deployment>::all())
    ///     .manages(Input::<ConfigMap>::all().namespaces(["shared"]))
    ///     .cleanup("example.com/registry", async |_deployment, run| {
    ///         let entries = run.namespace("shared").of::<ConfigMap>();
    ///         let was_there = entries.delete_named(run.name()).await?;
    ///         Ok(if was_there { Cleanup::Waiting } else { Cleanup::Done })
    ///     });
    /// ```
    pub fn cleanup<Done: Future<Output = Result<Cleanup>> + Send + 'static>(
        mut self,
        finalizer: &str,
        cleanup: impl Fn(K, Run) -> Done + Send + Sync + 'static,
    ) -> Self {
        self.spec.declared.finalizer = Some(finalizer.to_owned());
        self.hooks.finalizer = Some(Finalizer {
            name: finalizer.to_owned(),
            cleanup: Box::new(move |primary, run| cleanup(primary, run).boxed()),
        });
        self
    }

    /// Calls `last_run` after a primary has gone, until it succeeds and asks for no requeue. This
    /// is forgotten if the bus is wiped first; use [`cleanup`](Self::cleanup) for what must happen.
    pub fn after_deletion<Done: Future<Output = Result> + Send + 'static>(
        mut self,
        last_run: impl Fn(Run) -> Done + Send + Sync + 'static,
    ) -> Self {
        self.spec.declared.run_after_deletion = true;
        self.hooks.last_run = Some(Box::new(move |run| last_run(run).boxed()));
        self
    }

    /// Completes the operator with the function that makes the cluster right for one primary.
    pub fn reconcile<Done: Future<Output = Result> + Send + 'static>(
        self,
        reconcile: impl Fn(K, Run) -> Done + Send + Sync + 'static,
    ) -> Operator {
        let reconcile = Box::new(move |primary, run| reconcile(primary, run).boxed());
        Operator {
            spec: self.spec,
            handler: self.hooks.into_handler(self.primary, reconcile),
        }
    }
}

impl Builder<Singleton> {
    /// Completes the operator with the function that makes the cluster right.
    pub fn reconcile<Done: Future<Output = Result> + Send + 'static>(
        self,
        reconcile: impl Fn(Run) -> Done + Send + Sync + 'static,
    ) -> Operator {
        Operator {
            spec: self.spec,
            handler: Arc::new(move |run, _| reconcile(run).boxed()),
        }
    }
}

impl<K, S: ?Sized + Send + Sync + 'static> Builder<K, Arc<S>> {
    /// Calls a method of the builder without state.
    fn bind(self, declare: impl FnOnce(Builder<K>, Arc<S>) -> Builder<K>) -> Self {
        let (builder, state) = self.swap_state(());
        declare(builder, state.clone()).swap_state(state).0
    }

    /// Adds a background task that gets the shared state.
    pub fn task<Done: Future<Output = Result> + Send + 'static>(
        self,
        name: &str,
        replicas: Replicas,
        task: impl Fn(Task, Arc<S>) -> Done + Send + Sync + 'static,
    ) -> Self {
        self.bind(|it, state| it.task(name, replicas, move |context| task(context, state.clone())))
    }
}

impl<K: Object, S: ?Sized + Send + Sync + 'static> Builder<K, Arc<S>> {
    /// Adds a finalizer whose cleanup gets the shared state.
    pub fn cleanup<Done: Future<Output = Result<Cleanup>> + Send + 'static>(
        self,
        finalizer: &str,
        cleanup: impl Fn(K, Run, Arc<S>) -> Done + Send + Sync + 'static,
    ) -> Self {
        self.bind(|it, state| {
            it.cleanup(finalizer, move |primary, run| {
                cleanup(primary, run, state.clone())
            })
        })
    }

    /// Adds a run after deletion that gets the shared state.
    pub fn after_deletion<Done: Future<Output = Result> + Send + 'static>(
        self,
        last_run: impl Fn(Run, Arc<S>) -> Done + Send + Sync + 'static,
    ) -> Self {
        self.bind(|it, state| it.after_deletion(move |run| last_run(run, state.clone())))
    }

    /// Completes the operator with a reconcile that gets the shared state.
    pub fn reconcile<Done: Future<Output = Result> + Send + 'static>(
        self,
        reconcile: impl Fn(K, Run, Arc<S>) -> Done + Send + Sync + 'static,
    ) -> Operator {
        let (builder, state) = self.swap_state(());
        builder.reconcile(move |primary, run| reconcile(primary, run, state.clone()))
    }
}

impl<S: ?Sized + Send + Sync + 'static> Builder<Singleton, Arc<S>> {
    /// Completes the operator with a reconcile that gets the shared state.
    pub fn reconcile<Done: Future<Output = Result> + Send + 'static>(
        self,
        reconcile: impl Fn(Run, Arc<S>) -> Done + Send + Sync + 'static,
    ) -> Operator {
        let (builder, state) = self.swap_state(());
        builder.reconcile(move |run| reconcile(run, state.clone()))
    }
}

/// The ServiceAccount that these operators run as.
pub(crate) fn account_for(
    operators: &[Operator],
    namespace: &str,
) -> Result<ServiceAccountName, Error> {
    let first = operators
        .first()
        .ok_or(Error::Invalid("there are no operators".into()))?;
    let program = first.spec.declared_by.as_ref().unwrap_or(&first.spec.name);
    let (namespace, name) = (namespace.to_owned(), format!("knockon-{program}"));
    if [rbac::WATCHER, rbac::INDEXER].contains(&name.as_str()) {
        let reason = format!("{program:?} is one of Knockon's own services; choose another name");
        return Err(Error::Invalid(reason));
    }
    Ok(ServiceAccountName { namespace, name })
}
