//! Recorded reads.

use std::sync::Arc;

use k8s_openapi::{api::core::v1::ObjectReference, apimachinery::pkg::apis::meta::v1::ObjectMeta};
use knockon_client::{ApiReader, Document, Part};
use knockon_core::{self as model, ObjectName, Projection, Query};
use knockon_kube::discovery;
use knockon_telemetry::traces::Span;
use kube::core::Selector;
use serde::Deserialize;

use super::{live::LiveReader, observations, previewed};
use crate::{
    cache::{CachedObject, Observation},
    error::Error,
    input::label_selector,
    scope::Scope,
};

/// Who answers a recorded read.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Source {
    /// The index, wherever it can.
    Index,
    ApiServer,
}

pub(crate) async fn get_metadata(scope: &Scope, name: &str) -> Result<Option<ObjectMeta>, Error> {
    let query = Query::Get(scope.locate(None, name)?);
    Ok(metadata_of_each(scope, &observe(scope, &query, Part::Metadata).await?)?.pop())
}

pub(crate) async fn list_metadata(
    scope: &Scope,
    selector: &Selector,
) -> Result<Vec<ObjectMeta>, Error> {
    let found = observe(scope, &list_query(scope, selector)?, Part::Metadata).await?;
    metadata_of_each(scope, &found)
}

pub(crate) async fn is_served(scope: &Scope) -> Result<bool, Error> {
    let type_key = &scope.kind.type_key;
    let preview = scope.run.preview();
    if let Some(every) = scope.run.poll {
        scope.run.requeue_after(every);
    }
    if let Some(preview) = preview
        && let Some(served) = Box::pin(previewed::is_served(scope, preview)).await
    {
        return Ok(served);
    }
    if scope.run.poll.is_some() || preview.is_some() {
        let served = discovery::is_served(&scope.api(), type_key).await;
        return served.map_err(|error| Error::api(format!("discover {type_key}"), error));
    }
    Ok(scope.run.state.session.is_served(type_key).await?)
}

/// Reads the primary, and notes its identity for owner references and Events even if it does
/// not parse.
pub(crate) async fn get_primary(scope: &Scope) -> Result<Option<CachedObject>, Error> {
    #[derive(Deserialize)]
    struct Envelope {
        metadata: Identity,
    }
    #[derive(Deserialize)]
    struct Identity {
        namespace: Option<String>,
        name: Option<String>,
        uid: Option<String>,
    }

    let query = Query::Get(scope.run.state.name.clone());
    let Some(cached) = observe(scope, &query, Part::Whole).await?.pop() else {
        return Ok(None);
    };
    let Envelope { metadata } = scope.parse(&cached)?;
    scope.run.state.primary.get_or_init(|| ObjectReference {
        api_version: Some(scope.kind.api_version()),
        kind: Some(scope.kind.name.clone()),
        namespace: metadata.namespace,
        name: metadata.name,
        uid: metadata.uid,
        ..Default::default()
    });
    Ok(Some(cached))
}

/// Asks the API server, and records nothing.
pub(crate) async fn exists_now(scope: &Scope, name: &str) -> Result<bool, Error> {
    let found = get_now(scope, &scope.locate(None, name)?, Part::Metadata).await?;
    Ok(found.is_some())
}

async fn get_now(scope: &Scope, name: &ObjectName, part: Part) -> Result<Option<Document>, Error> {
    match previewed::planned(scope, name) {
        Some(planned) => Ok(planned?.pop()),
        None => live(scope).get(name, part).await,
    }
}

/// Asks the API server what has this name, whatever its labels, and records nothing.
pub(super) async fn get_unfiltered(
    scope: &Scope,
    name: &ObjectName,
) -> Result<Option<(model::Object, CachedObject)>, Error> {
    let Some(found) = get_now(scope, name, Part::Whole).await? else {
        return Ok(None);
    };
    let facts = project(scope, &found.name, &found.json)?;
    Ok(Some((facts, scope.decode(found)?)))
}

/// The object's name, labels and links, which decide the queries that find it.
pub(super) fn facts(scope: &Scope, cached: &CachedObject) -> Result<model::Object, Error> {
    project(scope, &cached.name, &cached.json)
}

pub(crate) fn list_query(scope: &Scope, selector: &Selector) -> Result<Query, Error> {
    let kind = &scope.kind.name;
    let namespace = listed_namespace(scope)?;
    let selector = model::Selector::try_from(&label_selector(selector.clone()))
        .map_err(|error| Error::Invalid(format!("cannot list {kind}: {error}")))?;
    Ok(Query::list(&namespace, selector))
}

pub(crate) fn indexed_query(scope: &Scope, path: &str, value: &str) -> Result<Query, Error> {
    if !scope.view().has_index(path) {
        let kind = &scope.kind.name;
        return Err(Error::Invalid(format!(
            "no input of {kind} is indexed by {path}; declare one with `indexed_by`"
        )));
    }
    Ok(Query::indexed(&listed_namespace(scope)?, path, value))
}

/// Empty for all of them.
fn listed_namespace(scope: &Scope) -> Result<Arc<str>, Error> {
    let kind = &scope.kind.name;
    Ok(match &scope.run.namespace {
        Some(namespace) if scope.kind.namespaced && namespace.is_empty() => {
            return Err(Error::Invalid(format!(
                "cannot list {kind} in an empty namespace"
            )));
        }
        Some(namespace) if scope.kind.namespaced => namespace.clone(),
        _ => "".into(),
    })
}

pub(crate) fn referrers_query(scope: &Scope) -> Query {
    let uid = scope
        .run
        .state
        .primary
        .get()
        .and_then(|it| it.uid.as_deref());
    Query::referrers(scope.run.state.name.clone(), uid.unwrap_or_default().into())
}

pub(super) fn metadata_of_each(
    scope: &Scope,
    found: &[CachedObject],
) -> Result<Vec<ObjectMeta>, Error> {
    found.iter().map(|cached| scope.metadata(cached)).collect()
}

/// Reads for the operator's code, and notes the answer so that later writes are conditional on it.
pub(crate) async fn observe(
    scope: &Scope,
    query: &Query,
    part: Part,
) -> Result<Vec<CachedObject>, Error> {
    observe_from(scope, query, part, Source::Index).await
}

pub(crate) async fn observe_from(
    scope: &Scope,
    query: &Query,
    part: Part,
    source: Source,
) -> Result<Vec<CachedObject>, Error> {
    // Noted first, since a concurrent write may be reported before the answer is.
    let place = observations::with_observations(scope, |it| {
        it.reads.push(Observation {
            query: query.clone(),
            polled: scope.run.poll.is_some(),
            found: None,
        });
        it.reads.len() - 1
    });
    let found = read_from(scope, query, part, source).await;
    let versions = found
        .iter()
        .flatten()
        .map(|it| (it.name.clone(), it.version.clone()));
    let versions = found.is_ok().then(|| versions.collect());
    observations::with_observations(scope, |it| it.reads[place].found = versions);
    found
}

/// Reads for the SDK's own use. Use [`observe`] for what the operator's code will see.
pub(super) async fn read(
    scope: &Scope,
    query: &Query,
    part: Part,
) -> Result<Vec<CachedObject>, Error> {
    read_from(scope, query, part, Source::Index).await
}

async fn read_from(
    scope: &Scope,
    query: &Query,
    part: Part,
    source: Source,
) -> Result<Vec<CachedObject>, Error> {
    let Some(mut span) = scope.run.trace.and_then(|_| span_of(scope, query)) else {
        return find(scope, query, part, source).await;
    };
    let mut within = scope.clone();
    within.run.trace = Some(span.trace());
    let found = Box::pin(find(&within, query, part, source)).await;
    match &found {
        Ok(found) => span.set(
            "knockon.found",
            i64::try_from(found.len()).unwrap_or(i64::MAX),
        ),
        Err(_) => span.fail("failed"),
    };
    found
}

fn span_of(scope: &Scope, query: &Query) -> Option<Span> {
    match query {
        Query::Get(name) => scope.span("get", name),
        Query::Referrers(_) => scope.span("referrers", &ObjectName::default()),
        _ => scope.span("list", &ObjectName::new(query.namespace(), "")),
    }
}

async fn find(
    scope: &Scope,
    query: &Query,
    part: Part,
    source: Source,
) -> Result<Vec<CachedObject>, Error> {
    let session = &scope.run.state.session;
    let found = match (scope.run.preview(), scope.run.poll) {
        (Some(preview), _) => {
            Box::pin(previewed::find(scope, preview, query, part, source)).await?
        }
        (None, Some(every)) => {
            scope.run.requeue_after(every);
            poll(scope, query, part).await?
        }
        _ if source == Source::ApiServer => {
            knockon_client::read_live(session, &live(scope), query, part).await?
        }
        _ => knockon_client::read(session, &live(scope), query, part).await?,
    };
    let found = found.into_iter().map(|it| scope.decode(it));
    let found: Vec<_> = found.collect::<Result<_, _>>()?;
    if part == Part::Whole {
        for cached in &found {
            scope.cache_read(cached.clone());
        }
    }
    Ok(found)
}

/// A polled read is not recorded, so no indexer selects for it.
async fn poll(scope: &Scope, query: &Query, part: Part) -> Result<Vec<Document>, Error> {
    let (view, found) = (scope.view(), candidates(scope, query, part).await?);
    let selected = found.into_iter().filter(|it| view.answers(query, &it.0));
    let mut selected: Vec<_> = selected.map(|it| it.1).collect();
    selected.sort_by(|a, b| a.name.cmp(&b.name));
    Ok(selected)
}

/// The API server's objects among which the answer to a query lies, each with its facts.
pub(super) async fn candidates(
    scope: &Scope,
    query: &Query,
    part: Part,
) -> Result<Vec<(model::Object, Document)>, Error> {
    let view = scope.view();
    let needs_links = view.selects_by_body(query);
    let part = if needs_links { Part::Whole } else { part };
    let found = knockon_client::fetch(&live(scope), &view.requests_for(query), part).await?;
    let with_facts = |it: Document| Ok((project(scope, &it.name, &it.json)?, it));
    found.into_iter().map(with_facts).collect()
}

fn live(scope: &Scope) -> LiveReader {
    LiveReader {
        api: scope.api(),
        kind: scope.kind.clone(),
    }
}

pub(super) fn project(
    scope: &Scope,
    name: &ObjectName,
    json: &[u8],
) -> Result<model::Object, Error> {
    let view = scope.view();
    let projection = Projection::new(&view, json).map(|it| it.facts().clone());
    projection.map_err(|error| scope.unparsable(name, "", error.into()))
}
