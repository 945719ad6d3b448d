//! Recorded reads.

use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::ObjectMeta};
pub(super) use knockon_client::Part;
use knockon_client::{ApiReader, Document};
use knockon_core::{self as model, ObjectName, Projection, Query};
use knockon_telemetry::traces::Span;
use kube::core::Selector;

use super::{Known, Objects, live::LiveReader};
use crate::{Error, Object, input::label_selector};

impl<K: Object> Objects<K> {
    /// The object of this name. Its absence is recorded too, so its creation wakes the primary.
    pub async fn get(&self, name: &str) -> Result<Option<K>, Error> {
        let query = Query::Get(self.locate(None, name)?);
        Ok(self.whole(&query).await?.pop())
    }

    /// The objects with matching labels, sorted by namespace and name.
    pub async fn list(&self, selector: &Selector) -> Result<Vec<K>, Error> {
        self.whole(&self.list_query(selector)?).await
    }

    /// The objects that have the primary as an owner or name it at a declared path, sorted by
    /// namespace and name.
    pub async fn referrers(&self) -> Result<Vec<K>, Error> {
        self.whole(&self.referrers_query()).await
    }

    /// Like [`get`](Self::get), without the body, and so without a request to the API server for a
    /// sensitive or metadata-only kind. A sensitive kind's annotations may be missing.
    pub async fn get_metadata(&self, name: &str) -> Result<Option<ObjectMeta>, Error> {
        let query = Query::Get(self.locate(None, name)?);
        Ok(self
            .heads(&self.observe(&query, Part::Metadata).await?)?
            .pop())
    }

    /// Like [`list`](Self::list), with what [`get_metadata`](Self::get_metadata) returns.
    pub async fn list_metadata(&self, selector: &Selector) -> Result<Vec<ObjectMeta>, Error> {
        self.heads(
            &self
                .observe(&self.list_query(selector)?, Part::Metadata)
                .await?,
        )
    }

    /// Whether the API server knows the kind.
    pub async fn is_served(&self) -> Result<bool, Error> {
        let type_key = &self.kind.type_key;
        if let Some(every) = self.run.poll {
            self.run.requeue_after(every);
            let served = knockon_kube::discovery::is_served(&self.api(), type_key).await;
            return served.map_err(|error| Error::api(format!("discover {type_key}"), &error));
        }
        Ok(self.run.shared.session.is_served(type_key).await?)
    }

    /// Reads the primary, and notes its identity for owner references and Events even if it does
    /// not parse.
    pub(crate) async fn get_primary(&self) -> Result<Option<K>, Error> {
        let query = Query::Get(self.run.shared.name.clone());
        let Some(known) = self.observe(&query, Part::Whole).await?.pop() else {
            return Ok(None);
        };
        let metadata = self.metadata(&known)?;
        self.run.shared.primary.get_or_init(|| ObjectReference {
            api_version: Some(self.kind.api_version()),
            kind: Some(self.kind.name.clone()),
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
            ..Default::default()
        });
        self.parse(&known.name, &known.json).map(Some)
    }

    /// Asks the API server, and records nothing.
    pub(crate) async fn exists_now(&self, name: &str) -> Result<bool, Error> {
        let found = self
            .live()
            .get(&self.locate(None, name)?, Part::Metadata)
            .await?;
        Ok(found.is_some())
    }

    /// Asks the API server what has this name, whatever its labels, and records nothing.
    pub(super) async fn occupant(
        &self,
        name: &ObjectName,
    ) -> Result<Option<(model::Object, Known)>, Error> {
        let Some(found) = self.live().get(name, Part::Whole).await? else {
            return Ok(None);
        };
        let facts = self.project(&found.name, &found.json)?;
        Ok(Some((
            facts,
            self.recognise(found.name, found.version, &found.json)?,
        )))
    }

    /// What decides which queries the object answers.
    pub(super) fn facts(&self, known: &Known) -> Result<model::Object, Error> {
        self.project(&known.name, known.json.to_string().as_bytes())
    }

    pub(super) fn list_query(&self, selector: &Selector) -> Result<Query, Error> {
        let kind = &self.kind.name;
        let namespace = match &self.run.namespace {
            Some(namespace) if self.kind.namespaced && namespace.is_empty() => {
                return Err(Error::Invalid(format!(
                    "cannot list {kind} in an empty namespace"
                )));
            }
            Some(namespace) if self.kind.namespaced => namespace.clone(),
            _ => "".into(),
        };
        let selector = model::Selector::try_from(&label_selector(selector.clone()))
            .map_err(|error| Error::Invalid(format!("cannot list {kind}: {error}")))?;
        Ok(Query::List {
            namespace,
            selector,
        })
    }

    pub(super) fn referrers_query(&self) -> Query {
        let uid = self
            .run
            .shared
            .primary
            .get()
            .and_then(|it| it.uid.as_deref());
        Query::Referrers {
            primary: self.run.shared.name.clone(),
            uid: uid.unwrap_or_default().into(),
        }
    }

    pub(super) async fn whole(&self, query: &Query) -> Result<Vec<K>, Error> {
        let found = self.observe(query, Part::Whole).await?;
        found
            .iter()
            .map(|known| self.parse(&known.name, &known.json))
            .collect()
    }

    pub(super) fn heads(&self, found: &[Known]) -> Result<Vec<ObjectMeta>, Error> {
        found.iter().map(|known| self.metadata(known)).collect()
    }

    /// Reads for the SDK itself. What goes to the operator's code is read by `observe`.
    pub(super) async fn read(&self, query: &Query, part: Part) -> Result<Vec<Known>, Error> {
        let Some(mut span) = self.run.trace.and_then(|_| self.span_of(query)) else {
            return self.find(query, part).await;
        };
        let mut within = Self::new(self.run.clone(), self.kind.clone());
        within.run.trace = Some(span.trace());
        let found = Box::pin(within.find(query, part)).await;
        match &found {
            Ok(found) => span.set(
                "knockon.found",
                i64::try_from(found.len()).unwrap_or(i64::MAX),
            ),
            Err(_) => span.fail("failed"),
        };
        found
    }

    fn span_of(&self, query: &Query) -> Option<Span> {
        match query {
            Query::Get(name) => self.span("get", name),
            Query::Referrers { .. } => self.span("referrers", &ObjectName::default()),
            _ => self.span("list", &ObjectName::new(query.namespace(), "")),
        }
    }

    async fn find(&self, query: &Query, part: Part) -> Result<Vec<Known>, Error> {
        let found = match self.run.poll {
            Some(every) => {
                self.run.requeue_after(every);
                self.poll(query, part).await?
            }
            None => {
                knockon_client::read(&self.run.shared.session, &self.live(), query, part).await?
            }
        };
        let recognise = |it: Document| self.recognise(it.name, it.version, &it.json);
        let found: Vec<_> = found.into_iter().map(recognise).collect::<Result<_, _>>()?;
        if part == Part::Whole {
            for known in &found {
                self.remember_read(known.clone());
            }
        }
        Ok(found)
    }

    /// A polled read is not recorded, so no indexer selects for it.
    async fn poll(&self, query: &Query, part: Part) -> Result<Vec<Document>, Error> {
        let view = self.view();
        let needs_links = matches!(query, Query::Referrers { .. }) && view.has_links_in_bodies();
        let part = if needs_links { Part::Whole } else { part };
        let mut selected = Vec::new();
        for found in knockon_client::fetch(&self.live(), &view.requests_for(query), part).await? {
            if view.answers(query, &self.project(&found.name, &found.json)?) {
                selected.push(found);
            }
        }
        selected.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(selected)
    }

    fn live(&self) -> LiveReader {
        LiveReader {
            api: self.api(),
            kind: self.kind.untyped(),
        }
    }

    fn project(&self, name: &ObjectName, json: &[u8]) -> Result<model::Object, Error> {
        let view = self.view();
        let projection = Projection::new(&view, json).map(|it| it.facts().clone());
        projection.map_err(|error| self.unparsable(name, "", &error))
    }
}
