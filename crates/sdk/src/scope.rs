//! One kind as one run sees it: naming, decoding and caching its objects.

use std::borrow::Cow;

use bytes::Bytes;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use knockon_client::Document;
use knockon_core::{self as model, Fields, ObjectKey, ObjectName, Query, Version, View, join};
use knockon_kube::Api;
use knockon_telemetry::traces::{self, Span, SpanKind};
use parking_lot::MutexGuard;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, value::to_raw_value};

use crate::{
    cache::{CachedObject, RunCache},
    context::Context,
    error::{Error, Failure},
    kind::Kind,
};

/// What the functions in `ops` work on. It has no type parameter, so they are compiled once.
#[derive(Clone)]
pub(crate) struct Scope {
    pub run: Context,
    pub kind: Kind,
}

impl Scope {
    pub fn new<K>(run: Context, kind: &Kind<K>) -> Self {
        Self {
            run,
            kind: kind.untyped(),
        }
    }

    pub fn api(&self) -> Api {
        self.run.api(&self.kind.type_key.cluster)
    }

    /// The span of one read or write.
    pub fn span(&self, verb: &str, name: &ObjectName) -> Option<Span> {
        let parent = self.run.trace.map(|run| traces::current().unwrap_or(run));
        let mut span = Span::child(parent, SpanKind::Internal)?;
        let type_key = &self.kind.type_key;
        span.name(format!("{verb} {}", type_key.resource))
            .object(type_key, name);
        Some(span)
    }

    pub fn cache(&self) -> MutexGuard<'_, RunCache> {
        let remote = self.run.remote.as_ref();
        remote
            .map_or(&self.run.state.cache, |remote| &remote.cache)
            .lock()
    }

    pub fn manager(&self) -> &str {
        &self.run.state.operator.manager
    }

    pub fn view(&self) -> Cow<'_, View> {
        self.view_for(self.run.poll.is_some())
    }

    /// What the operator declared of the kind. Polling is not bound by its filters.
    pub fn view_for(&self, polled: bool) -> Cow<'_, View> {
        let type_key = &self.kind.type_key;
        match self.run.state.operator.declaration.views.get(type_key) {
            Some(view) if !polled => Cow::Borrowed(view),
            Some(view) => Cow::Owned(View {
                filters: View::unrestricted(type_key).filters,
                ..view.clone()
            }),
            None => Cow::Owned(View::unrestricted(type_key)),
        }
    }

    pub fn key(&self, name: &ObjectName) -> ObjectKey {
        ObjectKey {
            type_key: self.kind.type_key.clone(),
            name: name.clone(),
        }
    }

    pub fn describe(&self, name: &ObjectName) -> String {
        format!("{} {name}", self.kind.name)
    }

    /// Places `name` in `namespace`, or else in the run's.
    pub fn locate(&self, namespace: Option<&str>, name: &str) -> Result<ObjectName, Error> {
        match namespace.or(self.run.namespace.as_deref()) {
            _ if !self.kind.namespaced => Ok(ObjectName::new("", name)),
            Some("") | None => Err(Error::Invalid(format!(
                "{} {name:?} needs a namespace; name one with `run.namespace(..)`",
                self.kind.name
            ))),
            Some(namespace) => Ok(ObjectName::new(namespace, name)),
        }
    }

    pub fn name_of(&self, metadata: &ObjectMeta) -> Result<ObjectName, Error> {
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

    pub fn holds_secrets(&self) -> bool {
        let type_key = &self.kind.type_key;
        type_key.group.is_empty() && &*type_key.resource == "secrets"
    }

    pub fn is_primary(&self, name: &ObjectName) -> bool {
        let primaries = self.run.state.operator.declaration.primary.as_ref();
        self.run.remote.is_none()
            && *name == self.run.state.name
            && primaries.is_some_and(|it| it.type_key == self.kind.type_key)
    }

    /// Completes an object's JSON, in which the bus and lists leave out `apiVersion` and `kind`.
    pub fn decode(&self, found: Document) -> Result<CachedObject, Error> {
        let json = self.with_type(&found);
        let json = json.map_err(|error| self.unparsable(&found.name, "", error.into()))?;
        let cached = CachedObject {
            name: found.name,
            version: found.version,
            json,
            is_whole: true,
            replaced: Vec::new(),
        };
        if self.holds_secrets() {
            self.run.state.secrets.note(cached.json.clone());
        }
        Ok(cached)
    }

    fn with_type(&self, found: &Document) -> serde_json::Result<Bytes> {
        let api_version = to_raw_value(&self.kind.api_version())?;
        let kind = to_raw_value(&self.kind.name)?;
        let start = [
            r#"{"kind":"#,
            kind.get(),
            r#","apiVersion":"#,
            api_version.get(),
            ",",
        ]
        .concat();
        // Finding the fields would take a third as long as parsing them.
        if found.json.starts_with(start.as_bytes()) {
            return Ok(found.json.clone());
        }
        if let Some(fields) = found.json.strip_prefix(b"{").filter(|_| found.is_bare) {
            return Ok([start.as_bytes(), fields].concat().into());
        }
        let mut fields: Fields<'_> = serde_json::from_slice(&found.json)?;
        fields.extend([
            ("apiVersion".into(), &*api_version),
            ("kind".into(), &*kind),
        ]);
        join(&fields).map(Into::into)
    }

    pub fn parse<T: DeserializeOwned>(&self, cached: &CachedObject) -> Result<T, Error> {
        let json = str::from_utf8(&cached.json);
        let json = json.map_err(|error| self.unparsable(&cached.name, "", error.into()))?;
        serde_json::from_str(json).map_err(|error| self.blame::<T>(&cached.name, json, error))
    }

    /// Parses again to name the field at fault, since keeping track of it copies every key.
    #[cold]
    fn blame<T: DeserializeOwned>(
        &self,
        name: &ObjectName,
        json: &str,
        error: serde_json::Error,
    ) -> Error {
        let mut json = serde_json::Deserializer::from_str(json);
        let tracked = serde_path_to_error::deserialize::<_, T>(&mut json).err();
        let path = tracked.map(|it| format!("{}: ", it.path()));
        self.unparsable(name, &path.unwrap_or_default(), error.into())
    }

    /// The parser's message can quote the object, so it is left out for a sensitive kind.
    pub fn unparsable(&self, name: &ObjectName, path: &str, error: Failure) -> Error {
        let source = (!self.view().sensitive).then_some(error);
        let detail = source
            .as_ref()
            .map_or("unexpected value".into(), ToString::to_string);
        // The place is in a text that nobody else has seen.
        let detail = detail.rsplit_once(" at line ").map_or(&*detail, |it| it.0);
        Error::Parse {
            object: self.describe(name),
            reason: format!("{path}{detail}"),
            source,
        }
    }

    pub fn to_json(&self, value: impl Serialize) -> Result<Value, Error> {
        serde_json::to_value(value)
            .map_err(|error| Error::Invalid(format!("cannot encode a {}: {error}", self.kind.name)))
    }

    /// Remembers what a read found, and whether someone else has changed it during the run.
    pub fn cache_read(&self, cached: CachedObject) {
        let key = self.key(&cached.name);
        let earlier = self.cache().objects.get(&key).cloned();
        if let Some(earlier) = earlier.filter(|it| it.version != cached.version) {
            let mut cache = self.cache();
            let first_read = cache.changed_by_others.entry(key.clone());
            first_read.or_insert_with(|| earlier.version.clone());
            cache.superseded.entry(key).or_insert(earlier);
        }
        self.cache_object(cached);
    }

    pub fn cache_object(&self, mut cached: CachedObject) {
        let key = self.key(&cached.name);
        let mut cache = self.cache();
        if let Some(earlier) = cache.objects.remove(&key)
            && (earlier.version == cached.version || cached.replaced.contains(&earlier.version))
        {
            cached.replaced.extend(earlier.replaced);
        }
        cache.objects.insert(key, cached);
    }

    /// The state that a write is based on: the object at the version in `metadata`, plus the run's
    /// own writes since. It comes from the cache, since the caller may have edited its copy.
    pub fn base(&self, metadata: &ObjectMeta) -> Result<CachedObject, Error> {
        let name = self.name_of(metadata)?;
        let Some(version) = metadata.resource_version.clone().map(Version::from) else {
            let object = self.describe(&name);
            return Err(Error::Invalid(format!(
                "{object} must be read before it is changed"
            )));
        };
        let cached = self.cache().objects.get(&self.key(&name)).cloned();
        match cached.filter(|it| it.stands_for(&version)) {
            Some(cached) => Ok(cached),
            None => Ok(CachedObject {
                name,
                version,
                json: serde_json::json!({"metadata": metadata}).to_string().into(),
                is_whole: false,
                replaced: Vec::new(),
            }),
        }
    }

    pub fn metadata(&self, cached: &CachedObject) -> Result<ObjectMeta, Error> {
        #[derive(Deserialize)]
        struct Envelope {
            metadata: ObjectMeta,
        }

        self.parse(cached).map(|it: Envelope| it.metadata)
    }

    /// Whether the operator's inputs would cover the object, but for its labels.
    pub fn is_hidden(&self, object: &model::Object) -> bool {
        let view = self.view();
        view.covers(&object.name) && !view.answers(&Query::Get(object.name.clone()), object)
    }

    pub fn hidden(&self, name: &ObjectName) -> Error {
        Error::Foreign {
            object: self.describe(name),
            reason: "exists, but lacks the labels that the operator's input selects".into(),
        }
    }
}
