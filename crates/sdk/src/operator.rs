//! Declaring an operator.

use std::{fmt::Debug, sync::Arc};

use futures::{FutureExt, future::BoxFuture};
use k8s_openapi::{
    api::rbac::v1::PolicyRule,
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
};
use knockon_core::{
    Declaration, Digest, Stage,
    spec::{self, OperatorInputsSpec, ServiceAccountName},
};

use crate::{
    Cleanup, Error, Input, Kind, Object, Result, Run,
    admission::Webhooks,
    grants::Grants,
    lifecycle::{Finalizer, Hooks},
};

pub(crate) type Handler = Arc<dyn Fn(Run, Stage) -> BoxFuture<'static, Result> + Send + Sync>;

/// A declaration and the function that reconciles its primaries. A program with several primary
/// types has an `Operator` for each.
pub struct Operator {
    pub(crate) needs: OperatorSpec,
    pub(crate) handler: Handler,
}

/// Everything about an operator but its code.
#[derive(Default)]
pub(crate) struct OperatorSpec {
    pub name: String,
    pub spec: OperatorInputsSpec,
    /// The inputs that it also writes.
    pub managed: Vec<spec::Input>,
    pub grants: Grants,
    /// The program whose replicas keep its `OperatorInputs`, if they do.
    pub declared_by: Option<String>,
    pub rules: Vec<PolicyRule>,
    pub crds: Vec<CustomResourceDefinition>,
    pub webhooks: Webhooks,
    pub ignores_own_writes: bool,
}

/// An operator that lacks only its reconcile function.
#[must_use]
pub struct Builder<K> {
    pub(crate) needs: OperatorSpec,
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
        builder.needs.spec.primary = Some(primary.spec);
        builder
    }

    /// Starts an operator with no primary type: it has one run, woken by whatever that read.
    pub fn singleton(name: &str, version: &str) -> Builder<Singleton> {
        Builder::new(name, version, Kind::cluster_scoped("", "", ""))
    }
}

impl OperatorSpec {
    /// The specification for an installation as `account`, and what it means.
    pub fn declare(
        &self,
        account: ServiceAccountName,
        revision: Option<&str>,
    ) -> Result<(OperatorInputsSpec, Declaration), Error> {
        let spec = OperatorInputsSpec {
            service_account: account,
            revision: revision.unwrap_or(&self.spec.revision).to_owned(),
            ..self.spec.clone()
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
            needs: OperatorSpec {
                name: name.to_owned(),
                spec,
                ..Default::default()
            },
            primary,
            hooks: Hooks::default(),
        }
    }

    /// Makes settings part of the revision, so that changing one runs every primary again. Equal
    /// settings must print alike, which rules out a `HashMap`.
    pub fn settings(mut self, settings: &impl Debug) -> Self {
        let revision = &mut self.needs.spec.revision;
        *revision = format!("{revision}+{:016x}", Digest::of(format!("{settings:?}")).0);
        self
    }

    /// Adds a CRD to the operator's manifests.
    pub fn crd(mut self, crd: CustomResourceDefinition) -> Self {
        self.needs.crds.push(crd);
        self
    }

    /// Lets runs read these objects.
    pub fn reads<I>(mut self, input: Input<I>) -> Self {
        self.needs.spec.inputs.push(input.spec);
        self
    }

    /// Lets runs read these objects, and apply, create, patch and delete them.
    pub fn manages<I>(mut self, mut input: Input<I>) -> Self {
        // `apply` tells from these whether it has anything to do.
        input.spec.managed_fields = true;
        self.needs.managed.push(input.spec.clone());
        self.reads(input)
    }

    /// Spares a primary the run that follows when it changes something which its code had read. This
    /// is for code that would never come to rest, as when each run writes the time. What such a run
    /// concluded before its write stays as it is. `delete` and a finalizer edit still wake it.
    pub fn ignore_own_writes(mut self) -> Self {
        self.needs.ignores_own_writes = true;
        self
    }

    /// Grants the operator a cluster-wide right that does not follow from its inputs.
    pub fn allow(mut self, rule: PolicyRule) -> Self {
        self.needs.rules.push(rule);
        self
    }
}

impl<K: Object> Builder<K> {
    /// Puts `finalizer` on each primary before its first reconcile, and calls `cleanup` instead of
    /// the reconcile once the primary is marked for deletion.
    pub fn cleanup<Done: Future<Output = Result<Cleanup>> + Send + 'static>(
        mut self,
        finalizer: &str,
        cleanup: impl Fn(K, Run) -> Done + Send + Sync + 'static,
    ) -> Self {
        self.needs.spec.finalizer = Some(finalizer.to_owned());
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
        self.needs.spec.run_after_deletion = true;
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
            needs: self.needs,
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
            needs: self.needs,
            handler: Arc::new(move |run, _| reconcile(run).boxed()),
        }
    }
}
