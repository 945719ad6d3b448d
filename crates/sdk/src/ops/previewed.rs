//! The reads of a previewed run: what is stored, with the overlay laid over it.

use std::sync::Arc;

use knockon_client::{Document, Part};
use knockon_core::{self as model, ObjectKey, ObjectName, Query, TypeKey, decompress_after};
use knockon_proto::v1::{
    preview_request::{Asked, Read},
    preview_response::Found,
};
use serde_json::Value;
use tokio::sync::oneshot;

use super::read::{Source, candidates, project};
use crate::{
    error::Error,
    preview::{Base, Preview},
    scope::Scope,
};

/// The type as the overlay knows it. A cluster that Knockon does not watch goes by its address.
fn type_of(scope: &Scope) -> TypeKey {
    let mut type_key = scope.kind.type_key.clone();
    if let Some(remote) = &scope.run.remote {
        type_key.cluster = remote.address.clone();
    }
    type_key
}

pub(super) fn key_of(scope: &Scope, name: &ObjectName) -> ObjectKey {
    let (type_key, name) = (type_of(scope), name.clone());
    ObjectKey { type_key, name }
}

pub(super) async fn find(
    scope: &Scope,
    preview: &Preview,
    query: &Query,
    part: Part,
    source: Source,
) -> Result<Vec<Document>, Error> {
    let (view, type_key) = (scope.view(), type_of(scope));
    let operator = &scope.run.state.operator;
    let is_declared = operator.declaration.views.contains_key(&type_key) && view.permits(query);
    match scope.run.poll {
        Some(every) => scope.run.requeue_after(every),
        None if is_declared => {}
        None => {
            let name = &operator.name;
            let reason = format!("{type_key} ({query}) is outside the declaration of {name}");
            return Err(Error::Invalid(reason));
        }
    }
    let mut found = match preview.overlay.get(&type_key.crd()) {
        Some(None) => Vec::new(),
        _ => stored(scope, preview, query, part, source).await?,
    };
    for (name, planned) in preview.overlay.concerning(&type_key, query) {
        found.retain(|it| it.name != name);
        if let Some(planned) = planned.as_deref().map(|it| document(scope, &name, it)) {
            let (facts, document) = planned?;
            found.extend(view.answers(query, &facts).then_some(document));
        }
    }
    found.sort_by(|a, b| a.name.cmp(&b.name));
    note(scope, preview, query, &found);
    Ok(found)
}

/// What the overlay has under a name; `None` if the API server is to be asked.
pub(super) fn planned(scope: &Scope, name: &ObjectName) -> Option<Result<Vec<Document>, Error>> {
    let planned = scope.run.preview()?.overlay.get(&key_of(scope, name))?;
    let documents = planned.iter().map(|it| Ok(document(scope, name, it)?.1));
    Some(documents.collect())
}

/// Whether the type is served; `None` if discovery is to be asked.
pub(super) async fn is_served(scope: &Scope, preview: &Preview) -> Option<bool> {
    note(scope, preview, &Query::Served, &[]);
    match preview.overlay.get(&type_of(scope).crd()) {
        Some(crd) => Some(crd.is_some()),
        None if scope.run.poll.is_some() => None,
        None => Some(
            ask(scope, preview, &Query::Served, Part::Metadata)
                .await?
                .served,
        ),
    }
}

fn note(scope: &Scope, preview: &Preview, query: &Query, found: &[Document]) {
    preview.reads.lock().push(Asked {
        type_key: Some((&type_of(scope)).into()),
        query: Some(query.into()),
        found: found.iter().map(|it| (&it.name).into()).collect(),
        polled: scope.run.poll.is_some(),
    });
}

fn document(
    scope: &Scope,
    name: &ObjectName,
    object: &Value,
) -> Result<(model::Object, Document), Error> {
    let json = object.to_string().into_bytes();
    let facts = project(scope, name, &json)?;
    let document = Document {
        name: name.clone(),
        version: facts.version.clone(),
        json: json.into(),
        is_bare: false,
    };
    Ok((facts, document))
}

async fn ask(scope: &Scope, preview: &Preview, query: &Query, part: Part) -> Option<Found> {
    let Base::Index(indexer) = preview.base()? else {
        return None;
    };
    let read = Read {
        type_key: Some((&scope.kind.type_key).into()),
        query: Some(query.into()),
        whole: part == Part::Whole,
    };
    let (reply, found) = oneshot::channel();
    indexer.send((read, reply)).ok()?;
    found.await.ok().filter(|it| !it.live)
}

async fn stored(
    scope: &Scope,
    preview: &Preview,
    query: &Query,
    part: Part,
    source: Source,
) -> Result<Vec<Document>, Error> {
    let may_be_old = source == Source::Index && scope.run.poll.is_none();
    if may_be_old && let Some(found) = ask(scope, preview, query, part).await {
        let json = found
            .objects
            .iter()
            .map(|it| decompress_after(&it.head, &it.body));
        if let Some(documents) = json
            .map(|it| Document::parse(it.ok()?.into()).ok())
            .collect()
        {
            return Ok(documents);
        }
    }
    let view = scope.view();
    let candidates = match preview.base() {
        Some(Base::Lists(lists)) if may_be_old && !matches!(query, Query::Get(_)) => {
            let (type_key, requests) = (&scope.kind.type_key, view.requests_for(query));
            let by_body = view.selects_by_body(query);
            let key = format!("{type_key} {requests:?} {part:?} {by_body}");
            let known = lists.lock().get(&key).cloned();
            if let Some(list) = known {
                list
            } else {
                let list = Arc::new(candidates(scope, query, part).await?);
                lists.lock().insert(key, list.clone());
                list
            }
        }
        _ => Arc::new(candidates(scope, query, part).await?),
    };
    let selected = candidates.iter().filter(|it| view.answers(query, &it.0));
    Ok(selected.map(|it| it.1.clone()).collect())
}
