//! One operator with one primary, `ns/a`, and an input of things.

use std::{collections::BTreeMap, sync::Arc};

use knockon_core::{
    Checkpoint, Coverage, Declaration, Delta, Object, ObjectName, Progress, Projection, Query,
    Receipt, Record, RunKey, Summary, SyncState, Time, TypeKey, Version, View,
};
use knockon_index::Index;
use knockon_proto::v1::{
    self,
    run_request::{self, Begin, Kind as Request},
    run_response::{Kind as Response, Started},
};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::{sync::mpsc, task::JoinHandle};
use tonic::Status;

use crate::{
    Clock, SharedIndex,
    session::{self, Backend, Peer},
};

pub fn key() -> RunKey {
    RunKey {
        operator: "op".into(),
        primary: ObjectName::new("ns", "a"),
    }
}

pub fn primaries() -> TypeKey {
    TypeKey::local("test", "v1", "primaries")
}

pub fn things() -> TypeKey {
    TypeKey::local("test", "v1", "things")
}

/// An object of the namespace `ns`, whose UID is its name.
pub fn object(name: &str, version: u64, spec: Value) -> Value {
    let metadata = json!({"namespace": "ns", "name": name, "uid": name, "resourceVersion": version.to_string()});
    Value::from_iter([("metadata", metadata), ("spec", spec)])
}

pub struct Rig {
    pub shared: SharedIndex,
    pub clock: Clock,
    pub bus: Mutex<Bus>,
    declaration: Declaration,
    spec: Value,
}

#[derive(Default)]
pub struct Bus {
    pub sequence: u64,
    /// The sequence number of each primary's claim or receipt.
    pub runs: BTreeMap<RunKey, u64>,
    /// While set, records wait here instead of reaching the index.
    pub held: Option<Vec<(u64, Record)>>,
    /// While set, no trigger is stored.
    pub is_down: bool,
    pub offers: Vec<RunKey>,
    pub receipts: Vec<Receipt>,
    /// What the watcher has published of each type.
    types: BTreeMap<TypeKey, BTreeMap<ObjectName, Arc<Object>>>,
}

impl Rig {
    /// `input` holds further fields of the input.
    pub fn new(mut input: Value) -> Arc<Self> {
        for (field, value) in [("group", "test"), ("version", "v1"), ("resource", "things")] {
            input[field] = value.into();
        }
        let spec = json!({
            "serviceAccount": {"namespace": "n", "name": "a"},
            "primary": {"group": "test", "version": "v1", "resource": "primaries"},
            "inputs": [input],
        });
        let rig = Self {
            shared: SharedIndex::default(),
            clock: Clock::start_at(Time(1_000_000)),
            bus: Mutex::default(),
            declaration: Declaration::new(&serde_json::from_value(spec.clone()).unwrap()).unwrap(),
            spec,
        };
        rig.shared.index.lock().finish_replay();
        rig.set_status(1, &json!({}));
        rig.put(&primaries(), &object("a", 1, json!({})));
        rig.checkpoint(&things(), false);
        Arc::new(rig)
    }

    /// Publishes the declaration with this status.
    pub fn set_status(&self, version: u64, status: &Value) {
        let metadata = json!({"name": "op", "uid": "op", "generation": 1, "resourceVersion": version.to_string()});
        let declaration = json!({"metadata": metadata, "spec": self.spec, "status": status});
        self.put(&TypeKey::declarations(), &declaration);
    }

    /// Publishes an object as a watcher would. One whose spec is "huge" does not fit in a message.
    pub fn put(&self, type_key: &TypeKey, json: &Value) {
        let (whole, text) = (View::unrestricted(type_key), json.to_string());
        let view = self.declaration.views.get(type_key).unwrap_or(&whole);
        let projection = Projection::new(view, text.as_bytes()).unwrap();
        let fits = |object: &Object| json["spec"] != "huge" || object.opaque;
        let object = Arc::new(projection.into_object(fits).unwrap());
        let name = object.name.clone();
        self.bus
            .lock()
            .types
            .entry(type_key.clone())
            .or_default()
            .insert(name.clone(), object.clone());
        let delta = Delta {
            name,
            object: Some(object),
            ..Delta::default()
        };
        self.store(&Record::Delta(type_key.clone(), delta));
        self.checkpoint(type_key, false);
    }

    pub fn checkpoint(&self, type_key: &TypeKey, sensitive: bool) {
        let (mut summary, mut position) = (Summary::default(), 0);
        for object in self
            .bus
            .lock()
            .types
            .entry(type_key.clone())
            .or_default()
            .values()
        {
            summary.replace(None, Some(object.fingerprint()));
            position = object.version.position().max(position);
        }
        let checkpoint = Checkpoint {
            state: SyncState::Synced,
            progress: Progress {
                version: Version::from(position),
                summary,
            },
            covers: vec![Coverage {
                uid: "op".into(),
                generation: 1,
            }],
            sensitive,
            ..Checkpoint::default()
        };
        self.store(&Record::Checkpoint(type_key.clone(), checkpoint));
    }

    /// Stores a record, by way of its wire format.
    fn store(&self, record: &Record) -> u64 {
        let record = Record::try_from(v1::Record::from(record).packed()).unwrap();
        let mut bus = self.bus.lock();
        bus.sequence += 1;
        let sequence = bus.sequence;
        if let Record::Claim(key, _) | Record::Released(key) | Record::Receipt(key, _) = &record {
            bus.runs.insert(key.clone(), sequence);
        }
        if let Record::Receipt(_, receipt) = &record {
            bus.receipts.push(receipt.clone());
        }
        match &mut bus.held {
            Some(held) => held.push((sequence, record)),
            None => self.apply(sequence, record),
        }
        sequence
    }

    /// Gives the index what was held back.
    pub fn catch_up(&self) {
        for (sequence, record) in self.bus.lock().held.take().into_iter().flatten() {
            self.apply(sequence, record);
        }
    }

    fn apply(&self, sequence: u64, record: Record) {
        self.shared
            .index
            .lock()
            .apply(sequence, record, self.clock.now());
        self.shared.progress.send_replace(());
    }

    pub fn is_due(&self) -> bool {
        self.shared
            .index
            .lock()
            .admit(&key(), &"".into(), self.clock.now())
            .is_some()
    }

    /// Asks to run the primary as a replica of `revision`. The declared one is empty.
    pub fn begin(self: &Arc<Self>, revision: &str) -> Replica {
        let (requests, received) = mpsc::unbounded_channel();
        let (sent, responses) = mpsc::unbounded_channel();
        let begin = Begin {
            key: Some((&key()).into()),
            revision: revision.into(),
            ..Begin::default()
        };
        let rig = self.clone();
        let session = tokio::spawn(async move {
            let mut peer = Channels(received, sent);
            session::serve(&*rig, &rig.shared, rig.clock, &mut peer, begin).await
        });
        Replica {
            requests,
            responses,
            session,
        }
    }

    pub async fn start(self: &Arc<Self>) -> Replica {
        let mut replica = self.begin("");
        replica.started().await;
        replica
    }
}

impl Backend for Rig {
    fn authorize(&self, operator: &str, _: &Index) -> Result<(), Status> {
        match operator {
            "op" => Ok(()),
            _ => Err(Status::permission_denied("it is another's")),
        }
    }

    async fn publish(&self, record: &Record, replaces: u64) -> Result<Option<u64>, Status> {
        let last = self.last_run(&key()).await?;
        Ok((last == replaces).then(|| self.store(record)))
    }

    async fn overwrite(&self, record: &Record) -> Result<(), Status> {
        if self.bus.lock().is_down {
            return Err(Status::unavailable("the bus is down"));
        }
        self.store(record);
        Ok(())
    }

    async fn last_run(&self, key: &RunKey) -> Result<u64, Status> {
        Ok(self.bus.lock().runs.get(key).copied().unwrap_or(0))
    }

    fn fits(&self, _: &RunKey, _: &Receipt) -> bool {
        true
    }

    async fn offer(&self, key: &RunKey) {
        self.bus.lock().offers.push(key.clone());
    }
}

struct Channels(
    mpsc::UnboundedReceiver<Request>,
    mpsc::UnboundedSender<Response>,
);

impl Peer for Channels {
    async fn receive(&mut self) -> Result<Request, Status> {
        self.0.recv().await.ok_or_else(|| Status::aborted("closed"))
    }

    async fn send(&mut self, response: Response) -> Result<(), Status> {
        self.1.send(response).map_err(|_| Status::aborted("closed"))
    }
}

/// The other end of one session.
pub struct Replica {
    requests: mpsc::UnboundedSender<Request>,
    responses: mpsc::UnboundedReceiver<Response>,
    session: JoinHandle<Result<(), Status>>,
}

impl Replica {
    pub fn send(&self, request: Request) {
        self.requests.send(request).unwrap();
    }

    pub async fn receive(&mut self) -> Response {
        self.responses.recv().await.expect("the session has ended")
    }

    pub async fn started(&mut self) -> Started {
        match self.receive().await {
            Response::Started(started) => started,
            other => panic!("{other:?}"),
        }
    }

    /// Asks about things.
    pub fn ask(&self, query: &Query, live: bool) {
        self.send(Request::Read(run_request::Read {
            id: 1,
            type_key: Some((&things()).into()),
            query: Some(query.into()),
            live,
            no_objects: false,
        }));
    }

    pub async fn read(&mut self, query: &Query) -> Response {
        self.ask(query, false);
        self.receive().await
    }

    pub fn observe(&self, objects: &[Value], more: bool) {
        let objects = objects.iter().map(|it| it.to_string().into()).collect();
        self.send(Request::Observed(run_request::Observed {
            id: 1,
            objects,
            more,
        }));
    }

    /// Sends the last part of a live read, and returns the places selected.
    pub async fn select(&mut self, objects: &[Value]) -> Vec<u32> {
        self.observe(objects, false);
        match self.receive().await {
            Response::Selected(selected) => selected.places,
            other => panic!("{other:?}"),
        }
    }

    /// Reports that it has created a thing.
    pub fn created(&self, json: String) {
        self.send(Request::Wrote(run_request::Wrote {
            type_key: Some((&things()).into()),
            write: Some(run_request::wrote::Write::Created(json.into())),
            ..Default::default()
        }));
    }

    pub async fn end(self) {
        self.end_with(&knockon_core::Ending::default()).await;
    }

    pub async fn end_with(mut self, ending: &knockon_core::Ending) {
        self.send(Request::End(ending.into()));
        assert!(matches!(self.receive().await, Response::Ended(_)));
        self.session.await.unwrap().unwrap();
    }

    /// The error that ends the session.
    pub async fn failure(self) -> Status {
        self.session.await.unwrap().unwrap_err()
    }
}
