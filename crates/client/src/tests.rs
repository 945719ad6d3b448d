//! The client against a scripted indexer, on a paused clock.

use std::time::Duration;

use bytes::Bytes;
use futures::FutureExt;
use knockon_core::{
    ApiRequest, ObjectName, Outcome, Query, Revision, RunKey, Selector, TypeKey, Write,
    compress_json,
};
use knockon_proto::v1::{
    self,
    run_response::{self as response, Item, item::Body},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{
    sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel},
    task::JoinHandle,
    time::{Instant, sleep},
};
use tonic::Status;

use super::*;

const SECOND: Duration = Duration::from_secs(1);

struct Pipe(UnboundedSender<Request>, UnboundedReceiver<Response>);

impl Transport for Pipe {
    fn send(&mut self, request: Request) {
        let _ = self.0.send(request);
    }

    async fn receive(&mut self) -> Result<Response, Status> {
        self.1.recv().await.ok_or(Status::aborted("closed"))
    }
}

struct Indexer {
    requests: UnboundedReceiver<Request>,
    responses: UnboundedSender<Response>,
    driver: JoinHandle<Result<(), Status>>,
}

fn things() -> TypeKey {
    TypeKey::local("", "v1", "things")
}

fn key() -> RunKey {
    RunKey {
        operator: "o".into(),
        primary: ObjectName::default(),
    }
}

/// A run whose claim of 4 s is granted after `delay`.
async fn start(delay: Duration, body_types: &[TypeKey]) -> (Session, Indexer) {
    let ((sent, mut requests), (responses, received)) = (unbounded_channel(), unbounded_channel());
    let (mut pipe, key, revision) = (Pipe(sent, received), key(), Revision::default());
    let grant = async {
        requests.recv().await;
        sleep(delay).await;
        let started = response::Started {
            stage: v1::Stage::Live.into(),
            claim_millis: 4000,
            body_types: body_types.iter().map(Into::into).collect(),
            ..Default::default()
        };
        responses.send(Response::Started(started)).unwrap();
    };
    let (started, ()) = tokio::join!(begin(&mut pipe, &key, &revision), grant);
    let Started {
        session, driver, ..
    } = started.unwrap().unwrap();
    let driver = tokio::spawn(async move { driver.drive(&mut pipe).await });
    (
        session,
        Indexer {
            requests,
            responses,
            driver,
        },
    )
}

impl Indexer {
    fn say(&self, response: Response) {
        self.responses.send(response).unwrap();
    }

    async fn hear(&mut self) -> Request {
        self.requests.recv().await.unwrap()
    }

    /// Answers a read with a list of everything, selects `places`, and returns what was observed.
    async fn have_it_read_live(&mut self, asked_live: bool, places: &[u32]) -> Vec<Value> {
        let Request::Read(read) = self.hear().await else {
            panic!("no Read")
        };
        assert_eq!(read.live, asked_live);
        let (namespace, label_selector) = Default::default();
        let (id, requests) = (
            read.id,
            vec![
                ApiRequest::List {
                    namespace,
                    label_selector,
                }
                .into(),
            ],
        );
        self.say(Response::ReadLive(response::ReadLive { id, requests }));
        let Request::Observed(observed) = self.hear().await else {
            panic!("no Observed")
        };
        let places = places.to_vec();
        self.say(Response::Selected(response::Selected { id, places }));
        observed
            .objects
            .iter()
            .map(|it| serde_json::from_slice(it).unwrap())
            .collect()
    }

    /// Answers a read with one part for each item.
    async fn find(&mut self, items: &[(&str, &str, Option<Body>)]) {
        let Request::Read(read) = self.hear().await else {
            panic!("no Read")
        };
        for (place, (name, version, body)) in items.iter().enumerate() {
            let item = Item {
                head: Bytes::new(),
                name: Some((&ObjectName::new("", name)).into()),
                resource_version: (*version).into(),
                body: body.clone(),
            };
            self.say(Response::Found(response::Found {
                id: read.id,
                items: vec![item],
                more: place + 1 < items.len(),
                served: true,
            }));
        }
    }
}

fn thing(name: &str, version: &str) -> Bytes {
    let metadata = json!({
        "name": name, "resourceVersion": version,
        "annotations": {"copy": "hunter2"}, "managedFields": [{}],
    });
    json!({"metadata": metadata, "data": "hunter2"})
        .to_string()
        .into()
}

struct Api {
    type_key: TypeKey,
    objects: Vec<Document>,
    calls: Mutex<Vec<String>>,
}

fn api(objects: &[(&str, &str)]) -> Api {
    let parse = |(name, version): &(&str, &str)| Document::parse(thing(name, version)).unwrap();
    Api {
        type_key: things(),
        objects: objects.iter().map(parse).collect(),
        calls: Mutex::default(),
    }
}

impl ApiReader for Api {
    type Error = Error;

    fn type_key(&self) -> &TypeKey {
        &self.type_key
    }

    async fn get(&self, name: &ObjectName, part: Part) -> Result<Option<Document>, Error> {
        self.calls.lock().push(format!("get {name} {part:?}"));
        Ok(self.objects.iter().find(|it| it.name == *name).cloned())
    }

    async fn list(&self, _: &str, _: &str, part: Part) -> Result<Vec<Document>, Error> {
        self.calls.lock().push(format!("list {part:?}"));
        Ok(self.objects.clone())
    }
}

fn list() -> Query {
    Query::list("", Selector::default())
}

fn referrers() -> Query {
    let (primary, uid) = (ObjectName::default(), "".into());
    Query::referrers(primary, uid)
}

async fn names(session: &Session, api: &Api, query: Query) -> Vec<String> {
    let found = read(session, api, &query, Part::Whole).await.unwrap();
    found
        .iter()
        .map(|it| format!("{}@{}", it.name, it.version))
        .collect()
}

fn may_write(session: &Session) -> bool {
    matches!(session.until_claimed().now_or_never(), Some(Ok(())))
}

#[tokio::test(start_paused = true)]
async fn a_claim_counts_from_when_it_was_asked_for_and_so_does_a_renewal() {
    let (session, mut indexer) = start(5 * SECOND, &[]).await;
    assert!(!may_write(&session));
    assert!(matches!(indexer.hear().await, Request::Renew(_)));
    let renewed_at = Instant::now();
    sleep(3 * SECOND).await;
    indexer.say(Response::Renewed(response::Renewed {}));
    session.until_claimed().await.unwrap();
    tokio::time::sleep_until(renewed_at + 4 * SECOND).await;
    assert!(!may_write(&session));
}

#[tokio::test(start_paused = true)]
async fn a_broken_stream_fails_the_reads_and_writes_that_wait() {
    let (session, indexer) = start(5 * SECOND, &[]).await;
    let (api, query) = (api(&[]), list());
    let (found, permit, ()) = tokio::join!(
        read(&session, &api, &query, Part::Whole),
        session.permit(&api.type_key, None),
        async { drop(indexer.responses) },
    );
    assert_eq!(
        (found, permit.err()),
        (Err(Error::Ended), Some(Error::Ended))
    );
    assert!(indexer.driver.await.unwrap().is_err());
}

#[tokio::test(start_paused = true)]
async fn an_indexer_that_never_answers_is_given_up() {
    let ((sent, _requests), (_responses, received)) = (unbounded_channel(), unbounded_channel());
    let begun = begin(&mut Pipe(sent, received), &key(), &Revision::default()).await;
    assert_eq!(begun.err().unwrap().code(), tonic::Code::DeadlineExceeded);
}

#[tokio::test(start_paused = true)]
async fn an_unanswered_write_is_reported_as_unknown_and_nothing_follows_the_end() {
    let (session, mut indexer) = start(Duration::ZERO, &[]).await;
    let others = TypeKey::local("", "v1", "others");
    session
        .permit(&others, None)
        .await
        .unwrap()
        .settle(None, false);
    let late = session.permit(&things(), None).await.unwrap();
    session.end(Outcome::Succeeded, None);
    late.settle(Some(Write::Created(thing("a", "1"))), false);
    assert_eq!(
        session.permit(&things(), None).await.err(),
        Some(Error::Ended)
    );
    assert_eq!(session.is_served(&things()).await, Err(Error::Ended));

    let Request::End(end) = indexer.hear().await else {
        panic!("no End")
    };
    assert_eq!(end.unknown_writes, [(&things()).into()]);
    sleep(10 * SECOND).await;
    indexer.say(Response::Ended(response::Ended {}));
    indexer.driver.await.unwrap().unwrap();
    assert!(indexer.requests.recv().await.is_none());
}

#[tokio::test(start_paused = true)]
async fn a_failure_without_a_retry_says_so_and_keeps_its_requeue() {
    let (session, mut indexer) = start(Duration::ZERO, &[]).await;
    session.fail_without_retry("invalid".into(), Some(SECOND));
    let Request::End(end) = indexer.hear().await else {
        panic!("no End")
    };
    assert_eq!((end.no_retry, end.requeue_after_millis), (true, Some(1000)));
    assert_eq!(
        end.outcome,
        Some((&Outcome::Failed("invalid".into())).into())
    );
}

#[tokio::test(start_paused = true)]
async fn only_what_the_index_lacks_is_fetched_and_what_has_gone_is_left_out() {
    let (session, mut indexer) = start(Duration::ZERO, &[]).await;
    let api = api(&[("b", "2")]);
    let packed = Bytes::from(compress_json(&thing("a", "1")).unwrap());
    let items = [
        ("a", "1", Some(Body::Whole(packed.clone()))),
        ("b", "2", Some(Body::Metadata(packed))),
        ("gone", "3", None),
    ];
    let (found, ()) = tokio::join!(names(&session, &api, list()), indexer.find(&items));
    assert_eq!(found, ["a@1", "b@2"]);
    assert_eq!(*api.calls.lock(), ["get b Whole", "get gone Whole"]);
}

#[tokio::test(start_paused = true)]
async fn a_body_of_another_version_is_judged_again_by_the_indexer() {
    let (session, mut indexer) = start(Duration::ZERO, &[]).await;
    let api = api(&[("relabelled", "9"), ("b", "2")]);
    let (found, _) = tokio::join!(names(&session, &api, list()), async {
        indexer
            .find(&[("b", "2", None), ("relabelled", "1", None)])
            .await;
        indexer.have_it_read_live(true, &[1]).await
    });
    assert_eq!(found, ["b@2"]);
}

#[tokio::test(start_paused = true)]
async fn referrers_are_listed_by_metadata_and_no_value_reaches_the_indexer() {
    let (session, mut indexer) = start(Duration::ZERO, &[]).await;
    let api = api(&[("stranger", "1"), ("child", "2")]);
    let (found, observed) = tokio::join!(
        names(&session, &api, referrers()),
        indexer.have_it_read_live(false, &[1])
    );
    assert_eq!(found, ["child@2"]);
    assert_eq!(*api.calls.lock(), ["list Metadata", "get child Whole"]);
    let metadata = json!({"metadata": {"name": "child", "resourceVersion": "2"}});
    assert_eq!(observed[1], metadata);

    let permit = session.permit(&things(), None).await.unwrap();
    permit.settle(Some(Write::Created(thing("child", "2"))), false);
    let Request::Wrote(wrote) = indexer.hear().await else {
        panic!("no Wrote")
    };
    assert_eq!(
        wrote.write,
        Some(Write::Created(Bytes::from(metadata.to_string())).into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_type_with_links_in_its_bodies_is_reported_whole() {
    let (session, mut indexer) = start(Duration::ZERO, &[things()]).await;
    let api = api(&[("a", "1")]);
    let (_, observed) = tokio::join!(
        names(&session, &api, referrers()),
        indexer.have_it_read_live(false, &[0])
    );
    assert_eq!(*api.calls.lock(), ["list Whole"]);
    assert_eq!(observed[0]["data"], "hunter2");
}
