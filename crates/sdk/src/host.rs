//! For a program that hosts other operators: it finds them at run time and relays their requests.
//! An ordinary operator needs none of this.

use std::time::Duration;

use k8s_openapi::api::core::v1::ObjectReference;
use knockon_api::OperatorInputs;
use knockon_core::{ObjectName, Query, TypeKey, spec};
use kube::ResourceExt;
use serde_json::{Value, json};

pub use crate::replica::serve_each;
use crate::{
    correlator::Severity,
    error::Error,
    input::Input,
    kind::{Kind, Object},
    objects::Objects,
    operator::{Builder, Operator, account_for},
    ops::{
        discovery, events,
        raw::{self, RawWrite, Verb},
    },
    own_declaration::fetch,
    run::Run,
    scope::Scope,
};

const ANNOTATION: &str = "knockon.dev/last-run";
const MAX_ANNOUNCEMENT_LENGTH: usize = 8192;
const ANNOUNCE_TIMEOUT: Duration = Duration::from_secs(10);

/// Declares a hosted operator.
pub trait BuilderExt {
    /// Makes each replica apply the operator's `OperatorInputs` when it starts, and restore it if it is
    /// edited or deleted. The operator runs as the ServiceAccount `knockon-<program>`.
    #[must_use]
    fn self_declared(self, program: &str) -> Self;

    /// Derives no right to read from the inputs, leaving that to [`grant`](Builder::grant).
    #[must_use]
    fn only_granted_reads(self) -> Self;
}

impl<K, S> BuilderExt for Builder<K, S> {
    fn self_declared(mut self, program: &str) -> Self {
        let declarations = TypeKey::declarations();
        let own = spec::Input {
            group: declarations.group.to_string(),
            resource: declarations.resource.to_string(),
            names: vec![self.spec.name.clone()],
            ..Default::default()
        };
        // Events about a cluster-scoped object go into `default`.
        let events = spec::Input {
            resource: "events".into(),
            namespaces: vec!["default".into()],
            ..Default::default()
        };
        self.spec.grants.add(own, "", &["create", "get", "patch"]);
        self.spec.grants.add(events, "", &["create", "patch"]);
        self.spec.declared_by = Some(program.to_owned());
        self
    }

    fn only_granted_reads(mut self) -> Self {
        self.spec.grants.exclusive = true;
        self
    }
}

/// Declares the inputs of a hosted operator.
pub trait InputExt {
    /// Lets [`generated`] find these objects. The kind's inputs can have no other paths.
    #[must_use]
    fn by_generate_name(self) -> Self;
}

impl<K> InputExt for Input<K> {
    fn by_generate_name(self) -> Self {
        self.naming_primaries_at("$.metadata.generateName")
    }
}

/// The options of a relayed request.
pub trait RawWriteExt {
    /// Sends it to the `status` subresource.
    #[must_use]
    fn of_status(self) -> Self;

    /// Says that the body is in this version of the API group, which need not be the declared one.
    #[must_use]
    fn in_version(self, version: &str) -> Self;

    /// Adds a query parameter, such as `fieldManager`, `force` or `dryRun`.
    #[must_use]
    fn option(self, name: &'static str, value: &str) -> Self;
}

impl RawWriteExt for RawWrite {
    fn of_status(mut self) -> Self {
        self.subresource = "status";
        self
    }

    fn in_version(mut self, version: &str) -> Self {
        self.version = Some(version.to_owned());
        self
    }

    fn option(mut self, name: &'static str, value: &str) -> Self {
        if !value.is_empty() {
            self.options.push((name, value.to_owned()));
        }
        self
    }
}

/// Fails if the declaration is invalid, which would stop every operator that is served with it.
pub fn validate(operator: &Operator) -> Result<(), Error> {
    let account = account_for(std::slice::from_ref(operator), "knockon")?;
    operator.spec.declare(account, None).map(drop)
}

/// The objects whose `generateName` is `prefix`, sorted by name. No other object of the kind wakes
/// the primary. The input must be declared [`by_generate_name`](InputExt::by_generate_name).
pub async fn generated<K: Object>(objects: &Objects<K>, prefix: &str) -> Result<Vec<K>, Error> {
    // The index already links an object to the name at a declared path.
    let primary = objects.scope.locate(None, prefix)?;
    let query = Query::referrers(primary, "".into());
    objects.query(&query).await
}

/// Asks the API server what `kind` is in the objects of a type that is known only by its plural;
/// `None` if it serves the type in no version. This is not recorded.
pub async fn discover_name<K>(run: &Run, kind: &Kind<K>) -> Result<Option<String>, Error> {
    discovery::kind_name(&run.context, &kind.type_key).await
}

/// A cluster's aggregated discovery documents, of the core group and of all others. This is not
/// recorded.
pub async fn discovery_documents(run: &Run, cluster: &str) -> Result<[Value; 2], Error> {
    discovery::documents(&run.context, cluster).await
}

/// Shows how a run of a [`self_declared`](BuilderExt::self_declared) operator went, in the
/// annotation `knockon.dev/last-run` of its `OperatorInputs`. A change, and every warning, is also
/// an Event there. Failure is logged and fails nothing.
pub async fn announce(run: &Run, severity: Severity, reason: &str, message: &str) {
    let run = run.context.local();
    let name = &run.state.operator.name;
    let mut text = run.state.secrets.redact(&format!("{reason}: {message}"));
    text.truncate(text.floor_char_boundary(MAX_ANNOUNCEMENT_LENGTH));
    let announce = async {
        let stored = fetch(&run.api(""), name).await;
        let stored = stored.map_err(|error| Error::api(format!("get {name}"), error))?;
        let Some(stored) = stored else {
            return Ok::<_, Error>(());
        };
        let kind = Kind::<OperatorInputs>::of();
        let changed = stored.annotations().get(ANNOTATION) != Some(&text);
        if changed || severity == Severity::Warning {
            let about = ObjectReference {
                api_version: Some(kind.api_version()),
                kind: Some(kind.name.clone()),
                name: Some(name.clone()),
                uid: stored.uid(),
                ..Default::default()
            };
            let own = ObjectName::new("", name);
            let message = match severity {
                Severity::Warning => events::publishable(&run, message, &kind.type_key, &own),
                Severity::Normal => message.to_owned(),
            };
            events::event_about(&run, &about, "", severity, reason, &message).await;
        }
        if changed {
            let patch = json!({"metadata": {"annotations": {ANNOTATION: text}}});
            raw::send(
                &Scope::new(run.clone(), &kind),
                RawWrite::new(Verb::MergePatch, name, patch),
            )
            .await?;
        }
        Ok(())
    };
    let error = match tokio::time::timeout(ANNOUNCE_TIMEOUT, announce).await {
        Ok(Ok(())) => return,
        Ok(Err(error)) => error.to_string(),
        Err(elapsed) => elapsed.to_string(),
    };
    tracing::warn!(reason, error, "a run was not announced");
}
