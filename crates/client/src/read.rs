//! A recorded read: from the index where it can answer, and otherwise from the API server.

use futures::{StreamExt, TryStreamExt, stream};
use knockon_core::{ApiRequest, ObjectName, Query, TypeKey, Version, decompress_after};
use knockon_proto::v1::run_response::{Item, item::Body};

use crate::{Document, Error, Part, Session, state::Reply};

const BODIES_AT_ONCE: usize = 8;

/// The API server's objects of one type. An absence must be the API server's own word.
pub trait ApiReader: Sync {
    /// Its failures, and the session's.
    type Error: From<Error> + Send;

    /// The type that it reads.
    fn type_key(&self) -> &TypeKey;

    /// The object of this name.
    fn get(
        &self,
        name: &ObjectName,
        part: Part,
    ) -> impl Future<Output = Result<Option<Document>, Self::Error>> + Send;

    /// The objects with matching labels, in all namespaces if `namespace` is empty.
    fn list(
        &self,
        namespace: &str,
        label_selector: &str,
        part: Part,
    ) -> impl Future<Output = Result<Vec<Document>, Self::Error>> + Send;
}

/// An object that answers a query.
enum Selected {
    AtHand(Document),
    /// The API server must be asked for its JSON.
    Named(ObjectName, Version),
}

impl Selected {
    fn at_hand(self) -> Option<Document> {
        match self {
            Self::AtHand(document) => Some(document),
            Self::Named(..) => None,
        }
    }

    fn version(&self) -> &Version {
        let (Self::AtHand(Document { version, .. }) | Self::Named(_, version)) = self;
        version
    }
}

/// The objects that answer `query`, by namespace and name. A change to them wakes the primary.
pub async fn read<A: ApiReader>(
    session: &Session,
    api: &A,
    query: &Query,
    part: Part,
) -> Result<Vec<Document>, A::Error> {
    // The API server cannot select by these, so it lists only the metadata unless the indexer needs more.
    let to_list = match query {
        Query::Referrers(_) | Query::Indexed(_) => Part::Metadata,
        _ => part,
    };
    let selected = select(session, api, query, [to_list, part], false).await?;
    if let Some(documents) = complete(api, selected, part).await? {
        return Ok(documents);
    }
    // An object has changed since it was selected, and may no longer answer the query.
    read_live(session, api, query, part).await
}

/// Like [`read`], but always from the API server.
pub async fn read_live<A: ApiReader>(
    session: &Session,
    api: &A,
    query: &Query,
    part: Part,
) -> Result<Vec<Document>, A::Error> {
    let selected = select(session, api, query, [part, part], true).await?;
    Ok(complete(api, selected, part)
        .await?
        .ok_or(Error::Unexpected)?)
}

/// Makes requests of the API server, and records nothing.
pub async fn fetch<A: ApiReader>(
    api: &A,
    requests: &[ApiRequest],
    part: Part,
) -> Result<Vec<Document>, A::Error> {
    let mut found = Vec::new();
    for request in requests {
        match request {
            ApiRequest::Get(name) => found.extend(api.get(name, part).await?),
            ApiRequest::List {
                namespace,
                label_selector,
            } => found.extend(api.list(namespace, label_selector, part).await?),
        }
    }
    Ok(found)
}

async fn select<A: ApiReader>(
    session: &Session,
    api: &A,
    query: &Query,
    [mut to_list, wanted]: [Part; 2],
    live: bool,
) -> Result<Vec<Selected>, A::Error> {
    let type_key = api.type_key();
    let (id, requests) = match session.ask(type_key, query, live).await? {
        Reply::Found { items, .. } => {
            let selected = items.into_iter().map(|item| unpack(item, wanted));
            return Ok(selected.collect::<Result<_, _>>()?);
        }
        Reply::ReadLive { id, requests } => (id, requests),
        Reply::Selected(_) => return Err(Error::Unexpected.into()),
    };
    if session.state.lock().reports_bodies_of(type_key) {
        to_list = Part::Whole;
    }
    let found = fetch(api, &requests, to_list).await?;
    let is_enough = to_list == Part::Whole || wanted == Part::Metadata;
    let selected = session.select(id, type_key, &found).await?.into_iter();
    let selected = selected.map(|it| {
        if is_enough {
            Selected::AtHand(it)
        } else {
            Selected::Named(it.name, it.version)
        }
    });
    Ok(selected.collect())
}

fn unpack(item: Item, wanted: Part) -> Result<Selected, Error> {
    let name = ObjectName::from(item.name.unwrap_or_default());
    let version = Version::from(item.resource_version);
    let ((Some(Body::Whole(packed)), _) | (Some(Body::Metadata(packed)), Part::Metadata)) =
        (item.body, wanted)
    else {
        return Ok(Selected::Named(name, version));
    };
    let json = decompress_after(&item.head, &packed).map_err(|_| Error::Damaged(name.clone()))?;
    Ok(Selected::AtHand(Document {
        name,
        version,
        json: json.into(),
        is_bare: true,
    }))
}

/// Gets the JSON that is missing; `None` if that is of another version. An object that has gone is
/// left out: the index will follow, and wake the primary.
async fn complete<A: ApiReader>(
    api: &A,
    selected: Vec<Selected>,
    part: Part,
) -> Result<Option<Vec<Document>>, A::Error> {
    if selected.iter().all(|it| matches!(it, Selected::AtHand(_))) {
        return Ok(selected.into_iter().map(Selected::at_hand).collect());
    }
    let versions: Vec<_> = selected.iter().map(|it| it.version().clone()).collect();
    let documents: Vec<_> = selected
        .into_iter()
        .map(|it| document(api, it, part))
        .collect();
    let documents: Vec<_> = stream::iter(documents)
        .buffered(BODIES_AT_ONCE)
        .try_collect()
        .await?;
    let present = documents
        .into_iter()
        .zip(versions)
        .filter_map(|(it, version)| it.map(|it| (it.version == version).then_some(it)));
    Ok(present.collect())
}

async fn document<A: ApiReader>(
    api: &A,
    selected: Selected,
    part: Part,
) -> Result<Option<Document>, A::Error> {
    match selected {
        Selected::AtHand(document) => Ok(Some(document)),
        Selected::Named(name, _) => api.get(&name, part).await,
    }
}
