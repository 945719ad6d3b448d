//! Declaring an operator.

use std::{fmt::Debug, sync::Arc};

use futures::FutureExt;
use k8s_openapi::{
    api::rbac::v1::PolicyRule,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use knockon_core::{
    Declaration, Digest,
    spec::{self, OperatorInputsSpec, ServiceAccountName},
};
use knockon_kube::rbac;
#[cfg(feature = "admission")]
use kube::core::DynamicObject;

#[cfg(feature = "admission")]
use crate::admission::{Request, Violation, Webhooks};
use crate::{
    error::{Error, Result},
    grants::Grants,
    input::Input,
    kind::{Kind, Object},
    lifecycle::{Cleanup, Finalizer, Handler, Hooks},
    run::Run,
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

/// Everything about an operator but its code.
#[derive(Default)]
pub(crate) struct OperatorSpec {
    pub name: String,
    /// Its `OperatorInputs`, without the ServiceAccount.
    pub declared: OperatorInputsSpec,
    /// The inputs that it also writes.
    pub managed: Vec<spec::Input>,
    pub grants: Grants,
    /// The program whose replicas keep its `OperatorInputs`, if they do.
    pub declared_by: Option<String>,
    pub rules: Vec<PolicyRule>,
    pub crds: Vec<CustomResourceDefinition>,
    #[cfg(feature = "admission")]
    pub webhooks: Webhooks,
    pub ignores_own_writes: bool,
}

/// An operator that lacks only its reconcile function.
#[must_use]
pub struct Builder<K> {
    pub(crate) spec: OperatorSpec,
    primary: Kind<K>,
    hooks: Hooks<K>,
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

impl OperatorSpec {
    /// The `OperatorInputs` spec for running as `account`, and its validated form.
    pub fn declare(
        &self,
        account: ServiceAccountName,
        revision: Option<&str>,
    ) -> Result<(OperatorInputsSpec, Declaration), Error> {
        let spec = OperatorInputsSpec {
            service_account: account,
            revision: revision.unwrap_or(&self.declared.revision).to_owned(),
            ..self.declared.clone()
        };
        let declaration = Declaration::new(&spec).map_err(|invalid| {
            Error::Invalid(format!(
                "the declaration of {} is invalid: {invalid}",
                self.name
            ))
        })?;
        Ok((spec, declaration))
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
        }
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

    /// Spares a primary the run that follows when it changes something which its code had read. This
    /// is for code that would never come to rest, as when each run writes the time. What such a run
    /// concluded before its write stays as it is. `delete` and a finalizer edit still wake it.
    pub fn ignore_own_writes(mut self) -> Self {
        self.spec.ignores_own_writes = true;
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

    /// Withholds the finalizer from a primary until `needed` says that there will be something to
    /// clean up.
    pub fn cleanup_only_if(mut self, needed: impl Fn(&K) -> bool + Send + Sync + 'static) -> Self {
        self.hooks.needs_finalizer = Box::new(needed);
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
