//! Operators that are found at run time, and so look after their own `OperatorInputs`.

use std::time::Duration;

use http::Method;
use k8s_openapi::api::core::v1::ObjectReference;
use knockon_api::OperatorInputs;
use knockon_core::{
    ObjectName, TypeKey,
    spec::{self, OperatorInputsSpec},
};
use knockon_kube::{Api, ApiError, Call, access};
use kube::ResourceExt;
use serde_json::json;

use crate::{
    Builder, Error, Kind, Operator, RawWrite, Run, Severity, Verb, manifests::account_for,
};

const ANNOTATION: &str = "knockon.dev/last-run";
const MAX_ANNOUNCEMENT_LENGTH: usize = 8192;
const PATIENCE: Duration = Duration::from_secs(10);

impl<K> Builder<K> {
    /// Makes each replica apply the operator's `OperatorInputs` when it starts, and restore it if it is
    /// edited or deleted. The operator runs as the ServiceAccount `knockon-<program>`.
    pub fn self_declared(mut self, program: &str) -> Self {
        let declarations = TypeKey::declarations();
        let own = spec::Input {
            group: declarations.group.to_string(),
            resource: declarations.resource.to_string(),
            names: vec![self.needs.name.clone()],
            ..Default::default()
        };
        // Events about a cluster-scoped object go into `default`.
        let events = spec::Input {
            resource: "events".into(),
            namespaces: vec!["default".into()],
            ..Default::default()
        };
        self.needs.grants.add(own, "", &["create", "get", "patch"]);
        self.needs.grants.add(events, "", &["create", "patch"]);
        self.needs.declared_by = Some(program.to_owned());
        self
    }
}

impl Operator {
    /// Fails if the declaration is invalid, which would stop every operator that is served with it.
    pub fn validate(&self) -> Result<(), Error> {
        let account = account_for(std::slice::from_ref(self), "knockon")?;
        self.needs.declare(account, None).map(drop)
    }
}

impl Run {
    /// Shows how a run of a [`self_declared`](Builder::self_declared) operator went, in the annotation
    /// `knockon.dev/last-run` of its `OperatorInputs`. A change, and every warning, is also an Event
    /// there. Failure is logged and fails nothing.
    pub async fn announce(&self, severity: Severity, reason: &str, message: &str) {
        let (run, name) = (self.at_home(), &self.shared.operator.name);
        let mut text = self.shared.secrets.redact(&format!("{reason}: {message}"));
        text.truncate(text.floor_char_boundary(MAX_ANNOUNCEMENT_LENGTH));
        let announce = async {
            let stored = fetch(&run.api(""), name).await;
            let stored = stored.map_err(|error| Error::api(format!("get {name}"), &error))?;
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
                    Severity::Warning => run.publishable(message, &kind.type_key, &own),
                    Severity::Normal => message.to_owned(),
                };
                run.event_about(&about, "", severity, reason, &message)
                    .await;
            }
            if changed {
                let patch = json!({"metadata": {"annotations": {ANNOTATION: text}}});
                run.objects(&kind)
                    .send(RawWrite::new(Verb::MergePatch, name, patch))
                    .await?;
            }
            Ok(())
        };
        let error = match tokio::time::timeout(PATIENCE, announce).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(reason, error, "a run was not announced");
    }
}

/// What [`restore`] left in place.
pub(crate) enum Standing {
    Own,
    OtherRevision,
}

/// Applies the declaration unless it is there. One of another revision is replaced only when
/// `insisting`, so that the replicas of a rolling upgrade do not fight over it.
pub(crate) async fn restore(
    api: &Api,
    name: &str,
    mut spec: OperatorInputsSpec,
    insisting: bool,
) -> Result<Standing, ApiError> {
    let stored = fetch(api, name).await?.map(|stored| stored.spec.fields);
    // Only the manifests know the account's namespace, so a replica that runs as it says which it is.
    let stored_account = stored.as_ref().map(|it| it.service_account.clone());
    if let Some(account) = access::own_account(api).await?.or(stored_account) {
        spec.service_account = account;
    }
    match stored {
        Some(it) if it == spec => return Ok(Standing::Own),
        Some(it) if it.revision != spec.revision && !insisting => {
            return Ok(Standing::OtherRevision);
        }
        _ => {}
    }
    let body = json!(OperatorInputs::new(name, spec.into()));
    let call = call(name)?
        .parameter("fieldManager", "knockon")
        .parameter("force", "true");
    let apply = call.with_body(Method::PATCH, "application/apply-patch+yaml", &body);
    api.send(apply).await.map(|_| Standing::Own)
}

pub(crate) async fn fetch(api: &Api, name: &str) -> Result<Option<OperatorInputs>, ApiError> {
    match api.send(call(name)?).await {
        Ok((_, json)) => Ok(Some(serde_json::from_slice(&json)?)),
        Err(error) if error.code() == Some(404) => Ok(None),
        Err(error) => Err(error),
    }
}

fn call(name: &str) -> Result<Call, ApiError> {
    Call::object(&TypeKey::declarations(), &ObjectName::new("", name)).ok_or(ApiError::Malformed)
}
