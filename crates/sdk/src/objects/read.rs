//! Recorded reads.

use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use knockon_model::{self as model, Body, ObjectName, Projection, Query, Rule};
use knockon_service::{
    kubernetes::{ApiError, Call, is_segment},
    traces::Span,
};
use kube::core::Selector;

use super::{Known, Objects};
use crate::{Error, Object, discovery::list_if_served, input::label_selector, replica::Reply};

const BODIES_AT_ONCE: usize = 8;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Part {
    Whole,
    Metadata,
}

/// One object in the API server's answer.
struct Live {
    facts: model::Object,
    json: Vec<u8>,
}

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
            let served = self.api().discover(type_key).await;
            return served.map_err(|error| Error::api(format!("discover {type_key}"), &error));
        }
        let reply = self
            .run
            .shared
            .session
            .read(type_key, &Query::Served)
            .await?;
        Ok(matches!(reply, Reply::Found { served: true, .. }))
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
            .get_live(&self.locate(None, name)?, Part::Metadata)
            .await?;
        Ok(found.is_some())
    }

    /// Asks the API server what has this name, whatever its labels, and records nothing.
    pub(super) async fn occupant(
        &self,
        name: &ObjectName,
    ) -> Result<Option<(model::Object, Known)>, Error> {
        let Some(Live { facts, json }) = self.get_live(name, Part::Whole).await? else {
            return Ok(None);
        };
        let known = self.recognise(facts.name.clone(), facts.version.clone(), &json)?;
        Ok(Some((facts, known)))
    }

    /// What decides which queries the object answers.
    pub(super) fn facts(&self, known: &Known) -> Result<model::Object, Error> {
        let live = self.live(known.json.to_string().as_bytes());
        (live.map(|live| live.facts)).map_err(|error| self.unparsable(&known.name, "", &error))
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
        (found
            .iter()
            .map(|known| self.parse(&known.name, &known.json)))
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
        let session = &self.run.shared.session;
        let found = if let Some(every) = self.run.poll {
            self.run.requeue_after(every);
            let namespaces = [self.view().scope_of(query).to_owned()];
            let live = self.read_live(query, &namespaces, part).await?;
            self.complete_live(query, live, part).await?
        } else {
            match session.read(&self.kind.type_key, query).await? {
                Reply::Found { objects, .. } => {
                    let bodies = objects.into_iter().map(|it| self.complete(query, it, part));
                    let bodies = stream::iter(bodies.collect::<Vec<_>>()).buffered(BODIES_AT_ONCE);
                    bodies.try_concat().await?
                }
                Reply::ReadLive { id, namespaces } => {
                    let live = self.read_live(query, &namespaces, part).await?;
                    session.observed(id, live.iter().map(|live| &live.facts));
                    self.complete_live(query, live, part).await?
                }
            }
        };
        if part == Part::Whole {
            found
                .iter()
                .cloned()
                .for_each(|known| self.remember_read(known));
        }
        Ok(found)
    }

    /// Unpacks an object from the index, or fetches what the bus does not carry. If the API server
    /// has moved on, the index follows and wakes the primary.
    async fn complete(
        &self,
        query: &Query,
        object: model::Object,
        part: Part,
    ) -> Result<Vec<Known>, Error> {
        if let (Body::Full(_), _) | (Body::Metadata(_), Part::Metadata) = (&object.body, part) {
            let json = object.body.json();
            let json = json.map_err(|error| self.unparsable(&object.name, "", &error))?;
            return Ok(vec![self.recognise(object.name, object.version, &json)?]);
        }
        let live = self
            .get_live(&object.name, self.part_for(query, part))
            .await?;
        self.select(query, live.into_iter().collect())
    }

    /// Selects from what [`read_live`](Self::read_live) found, and fetches the bodies that it left out.
    async fn complete_live(
        &self,
        query: &Query,
        live: Vec<Live>,
        part: Part,
    ) -> Result<Vec<Known>, Error> {
        let found = self.select(query, live)?;
        if part == Part::Metadata || self.part_to_list(query, part) == Part::Whole {
            return Ok(found);
        }
        let bodies = found.iter().map(|it| self.get_live(&it.name, Part::Whole));
        let bodies = stream::iter(bodies.collect::<Vec<_>>()).buffered(BODIES_AT_ONCE);
        let bodies: Vec<_> = bodies.try_collect().await?;
        self.select(query, bodies.into_iter().flatten().collect())
    }

    /// Links may lie in the body.
    fn part_for(&self, query: &Query, part: Part) -> Part {
        let are_in_metadata = || self.view().rules.values().all(Rule::reads_metadata_only);
        match query {
            Query::Referrers { .. } if !are_in_metadata() => Part::Whole,
            _ => part,
        }
    }

    /// The API server cannot select referrers, so they are picked out by as little as will do.
    fn part_to_list(&self, query: &Query, part: Part) -> Part {
        match query {
            Query::Referrers { .. } => self.part_for(query, Part::Metadata),
            _ => part,
        }
    }

    fn select(&self, query: &Query, mut found: Vec<Live>) -> Result<Vec<Known>, Error> {
        let view = self.view();
        found.retain(|live| view.answers(query, &live.facts));
        found.sort_by(|a, b| a.facts.name.cmp(&b.facts.name));
        let recognise = |Live { facts, json }| self.recognise(facts.name, facts.version, &json);
        found.into_iter().map(recognise).collect()
    }

    async fn read_live(
        &self,
        query: &Query,
        namespaces: &[String],
        part: Part,
    ) -> Result<Vec<Live>, Error> {
        let part = self.part_to_list(query, part);
        let mut selectors = match query {
            Query::Get(name) => return Ok(self.get_live(name, part).await?.into_iter().collect()),
            Query::List { selector, .. } => vec![selector.to_string()],
            _ => Vec::new(),
        };
        if let [only] = Vec::from_iter(&self.view().filters)[..] {
            selectors.push(only.selector.to_string());
        }
        selectors.retain(|it| !it.is_empty());
        let selector = selectors.join(",");
        let everywhere = [String::new()];
        let namespaces = if self.kind.namespaced {
            namespaces
        } else {
            &everywhere[..]
        };
        let type_key = &self.kind.type_key;
        let failed = |error| Error::api(format!("list {type_key}"), &error);
        let mut found = Vec::new();
        for namespace in namespaces.iter().filter(|namespace| is_segment(namespace)) {
            let call = Call::collection(type_key, namespace).parameter("labelSelector", &selector);
            let call = if part == Part::Metadata {
                call.metadata_list()
            } else {
                call
            };
            let visit = |json: &[u8]| found.push(self.live(json));
            list_if_served(&self.api(), type_key, &call, visit).await?;
        }
        found.into_iter().collect::<Result<_, _>>().map_err(failed)
    }

    async fn get_live(&self, name: &ObjectName, part: Part) -> Result<Option<Live>, Error> {
        let Some(call) = Call::object(&self.kind.type_key, name) else {
            return Ok(None);
        };
        let call = if part == Part::Metadata {
            call.metadata()
        } else {
            call
        };
        let api = self.api();
        let found = match api.send(call).await {
            Ok((_, json)) => self.live(&json).map(Some),
            Err(error) => (api.confirm_absence(&self.kind.type_key, error).await).map(|_| None),
        };
        found.map_err(|error| Error::api(format!("get {}", self.describe(name)), &error))
    }

    fn live(&self, json: &[u8]) -> Result<Live, ApiError> {
        Ok(Live {
            facts: Projection::new(&self.view(), json)?.facts().clone(),
            json: json.to_vec(),
        })
    }
}
