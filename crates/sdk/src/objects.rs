//! Reading and writing the objects of one kind.

mod adoption;
mod applied;
mod apply;
mod delete;
mod emptied;
mod generated;
mod live;
mod merge_patch;
mod observations;
mod ownership;
mod raw;
mod read;
mod request;
mod write;

use std::{borrow::Cow, sync::Arc};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use knockon_core::{ObjectKey, ObjectName, Version, View};
use knockon_kube::Api;
use knockon_telemetry::traces::{self, Span, SpanKind};
use parking_lot::MutexGuard;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

pub(crate) use self::observations::Observations;
pub use self::raw::{RawWrite, Verb};
use crate::{Error, Kind, Object, Run, run::Memory};

/// The objects of one kind, as one [`Run`] sees them.
///
/// A kind whose CRD is absent has no objects, and its readers run again when the CRD arrives.
///
/// A write that takes an object is conditional on the version that the run read, or has written
/// since. If someone else got in between, it fails with [`Error::Conflict`] and the primary runs
/// again. It also runs again if the write changes something that the run's own code had read, other
/// than the primary's status.
pub struct Objects<K> {
    run: Run,
    kind: Kind<K>,
}

/// An object as the run last read or wrote it.
#[derive(Clone)]
pub(crate) struct Known {
    name: ObjectName,
    version: Version,
    json: Arc<Value>,
    /// Earlier versions that only the run's own writes lie between.
    replaced: Vec<Version>,
}

impl<K: Object> Objects<K> {
    pub(crate) fn new(run: Run, kind: Kind<K>) -> Self {
        Self { run, kind }
    }

    fn api(&self) -> Api {
        self.run.api(&self.kind.type_key.cluster)
    }

    /// The span of one read or write.
    fn span(&self, verb: &str, name: &ObjectName) -> Option<Span> {
        let parent = self.run.trace.map(|run| traces::current().unwrap_or(run));
        let mut span = Span::child(parent, SpanKind::Internal)?;
        let type_key = &self.kind.type_key;
        span.name(format!("{verb} {}", type_key.resource))
            .object(type_key, name);
        Some(span)
    }

    fn memory(&self) -> MutexGuard<'_, Memory> {
        let remote = self.run.remote.as_ref();
        remote
            .map_or(&self.run.shared.memory, |remote| &remote.memory)
            .lock()
    }

    fn manager(&self) -> &str {
        &self.run.shared.operator.manager
    }

    fn view(&self) -> Cow<'_, View> {
        self.view_for(self.run.poll.is_some())
    }

    /// What the operator declared of the kind. Polling is not bound by its filters.
    fn view_for(&self, polled: bool) -> Cow<'_, View> {
        let type_key = &self.kind.type_key;
        match self.run.shared.operator.declaration.views.get(type_key) {
            Some(view) if !polled => Cow::Borrowed(view),
            Some(view) => Cow::Owned(View {
                filters: View::unrestricted(type_key).filters,
                ..view.clone()
            }),
            None => Cow::Owned(View::unrestricted(type_key)),
        }
    }

    fn key(&self, name: &ObjectName) -> ObjectKey {
        ObjectKey {
            type_key: self.kind.type_key.clone(),
            name: name.clone(),
        }
    }

    fn describe(&self, name: &ObjectName) -> String {
        format!("{} {name}", self.kind.name)
    }

    /// Places `name` in `namespace`, or else in the run's.
    fn locate(&self, namespace: Option<&str>, name: &str) -> Result<ObjectName, Error> {
        match namespace.or(self.run.namespace.as_deref()) {
            _ if !self.kind.namespaced => Ok(ObjectName::new("", name)),
            Some("") | None => Err(Error::Invalid(format!(
                "{} {name:?} needs a namespace; name one with `run.namespace(..)`",
                self.kind.name
            ))),
            Some(namespace) => Ok(ObjectName::new(namespace, name)),
        }
    }

    fn name_of(&self, metadata: &ObjectMeta) -> Result<ObjectName, Error> {
        let name = metadata.name.as_deref().unwrap_or_default();
        let name = self.locate(metadata.namespace.as_deref(), name)?;
        match self.run.narrowed_to() {
            Some(namespace) if self.kind.namespaced && namespace != &*name.namespace => {
                let object = self.describe(&name);
                Err(Error::Invalid(format!(
                    "{object} is not in the namespace {namespace}, which the run was narrowed to"
                )))
            }
            _ => Ok(name),
        }
    }

    fn holds_secrets(&self) -> bool {
        let type_key = &self.kind.type_key;
        type_key.group.is_empty() && &*type_key.resource == "secrets"
    }

    fn is_primary(&self, name: &ObjectName) -> bool {
        let primaries = self.run.shared.operator.declaration.primary.as_ref();
        self.run.remote.is_none()
            && *name == self.run.shared.name
            && primaries.is_some_and(|it| it.type_key == self.kind.type_key)
    }

    /// Parses an object's JSON, in which the bus and lists leave out `apiVersion` and `kind`.
    fn recognise(&self, name: ObjectName, version: Version, json: &[u8]) -> Result<Known, Error> {
        let parsed = serde_json::from_slice::<serde_json::Map<_, _>>(json);
        let mut json = parsed.map_err(|error| self.unparsable(&name, "", &error))?;
        json.insert("apiVersion".into(), self.kind.api_version().into());
        json.insert("kind".into(), self.kind.name.clone().into());
        let json = Arc::new(json.into());
        if self.holds_secrets() {
            self.run.shared.secrets.note(&json);
        }
        Ok(Known {
            name,
            version,
            json,
            replaced: Vec::new(),
        })
    }

    fn parse<T: DeserializeOwned>(&self, name: &ObjectName, json: &Value) -> Result<T, Error> {
        serde_path_to_error::deserialize(json)
            .map_err(|error| self.unparsable(name, &format!("{}: ", error.path()), error.inner()))
    }

    fn unparsable(&self, name: &ObjectName, path: &str, error: &impl ToString) -> Error {
        let detail = if self.view().sensitive {
            "unexpected value".to_owned()
        } else {
            error.to_string()
        };
        Error::Parse {
            object: self.describe(name),
            reason: format!("{path}{detail}"),
        }
    }

    fn to_json(&self, value: impl Serialize) -> Result<Value, Error> {
        serde_json::to_value(value)
            .map_err(|error| Error::Invalid(format!("cannot encode a {}: {error}", self.kind.name)))
    }

    /// Remembers what a read found, and whether someone else has changed it during the run.
    fn remember_read(&self, known: Known) {
        let key = self.key(&known.name);
        let earlier = self.memory().known.get(&key).map(|it| it.version.clone());
        if let Some(earlier) = earlier.filter(|version| *version != known.version) {
            self.memory().overtaken.entry(key).or_insert(earlier);
        }
        self.remember(known);
    }

    fn remember(&self, mut known: Known) {
        let key = self.key(&known.name);
        let mut memory = self.memory();
        if let Some(earlier) = memory.known.remove(&key)
            && (earlier.version == known.version || known.replaced.contains(&earlier.version))
        {
            known.replaced.extend(earlier.replaced);
        }
        memory.known.insert(key, known);
    }

    /// The state that a write to this object builds on: the version in `metadata` as the API server
    /// gave it, whatever the caller did to its copy, plus the run's own writes since.
    fn basis(&self, metadata: &ObjectMeta) -> Result<Known, Error> {
        let name = self.name_of(metadata)?;
        let Some(version) = metadata.resource_version.clone().map(Version) else {
            let object = self.describe(&name);
            return Err(Error::Invalid(format!(
                "{object} must be read before it is changed"
            )));
        };
        let known = self.memory().known.get(&self.key(&name)).cloned();
        match known.filter(|it| it.version == version || it.replaced.contains(&version)) {
            Some(known) => Ok(known),
            None => Ok(Known {
                name,
                version,
                json: Arc::new(serde_json::json!({"metadata": metadata})),
                replaced: Vec::new(),
            }),
        }
    }

    fn metadata(&self, known: &Known) -> Result<ObjectMeta, Error> {
        self.parse(&known.name, &known.json["metadata"])
    }
}
