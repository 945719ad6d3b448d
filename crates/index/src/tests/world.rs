//! An index with a cluster, a watcher and a bus of plain data around it.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use knockon_core::{
    Action, Checkpoint, Coverage, Declaration, Delta, Object, ObjectName, Origin, Progress,
    Projection, Record, RunKey, Summary, SyncState, Time, TypeKey, Version, View,
};
use serde_json::{Value, json};

use crate::{Index, Task};

pub const NAMESPACE: &str = "ns";
pub const OPERATOR: &str = "op";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Declared,
    Primary,
    Secondary,
}

impl Kind {
    pub fn key(self) -> TypeKey {
        match self {
            Self::Declared => TypeKey::declarations(),
            Self::Primary => TypeKey::local("test", "v1", "primaries"),
            Self::Secondary => TypeKey::local("test", "v1", "secondaries"),
        }
    }

    pub fn name(self, name: &str) -> ObjectName {
        match name.split_once('/') {
            Some((namespace, name)) => ObjectName::new(namespace, name),
            None if self == Self::Declared => ObjectName::new("", name),
            None => ObjectName::new(NAMESPACE, name),
        }
    }
}

/// A key, its new state, and the resource version of the change.
type WatchEvent = (Kind, ObjectName, Option<Value>, u64);

/// One message on the bus, and when it arrived.
#[derive(Clone)]
pub struct Stored {
    pub sequence: u64,
    pub record: Record,
    pub at: Time,
}

#[derive(Default)]
pub struct World {
    pub index: Index,
    pub now: Time,
    /// The API server's objects.
    pub cluster: BTreeMap<(Kind, ObjectName), Value>,
    pub revision: u64,
    /// While set, the watcher's events wait here.
    lagging: Option<Vec<WatchEvent>>,
    published: BTreeMap<(Kind, ObjectName), Arc<Object>>,
    checkpoints: BTreeMap<Kind, Checkpoint>,
    /// The last message of each subject.
    pub stream: BTreeMap<String, Stored>,
    sequence: u64,
    /// While set, messages are stored and the index does not get them.
    pub deaf: bool,
    pub offers: Vec<RunKey>,
    /// What the last whole run of each primary found.
    pub findings: BTreeMap<RunKey, Vec<Object>>,
}

/// Building the cluster.
impl World {
    /// One operator, whose secondaries name primaries in `spec.targets`, and these idle primaries.
    pub fn with(primaries: &[&str]) -> Self {
        Self::declared(json!({}), primaries)
    }

    /// The same, with `changes` merged into the declaration; see [`Self::declare`].
    pub fn declared(changes: Value, primaries: &[&str]) -> Self {
        let mut world = Self {
            now: Time(1_000_000),
            ..Self::default()
        };
        world.index.finish_replay();
        world.declare(OPERATOR, changes);
        for name in primaries {
            world.edit(Kind::Primary, name, json!({}));
        }
        assert_eq!(world.runs(), primaries);
        world
    }

    /// In `changes`, `secondary` stands for the one input.
    pub fn declare(&mut self, operator: &str, changes: Value) {
        let mut spec = json!({
            "serviceAccount": {"namespace": "n", "name": "a"},
            "primary": {"group": "test", "version": "v1", "resource": "primaries"},
            "secondary": {
                "group": "test", "version": "v1", "resource": "secondaries",
                "references": [{"name": "$.spec.targets[*]"}],
            },
        });
        merge(&mut spec, changes);
        spec["inputs"] = json!([spec["secondary"].take()]);
        self.catch_up();
        let old = self
            .cluster
            .get_mut(&(Kind::Declared, Kind::Declared.name(operator)));
        if let Some(old) = old {
            old["spec"] = json!({});
        }
        self.edit(Kind::Declared, operator, json!({"spec": spec}));
        for kind in [Kind::Declared, Kind::Primary, Kind::Secondary] {
            self.relist(kind);
        }
    }

    /// Creates or merge-patches an object, as the API server would.
    pub fn edit(&mut self, kind: Kind, name: &str, patch: Value) -> Object {
        let name = kind.name(name);
        self.revision += 1;
        let uid = format!("uid-{}", self.revision);
        let new = json!({"metadata": {"namespace": *name.namespace, "name": *name.name, "uid": uid, "generation": 1}});
        let existed = self.cluster.contains_key(&(kind, name.clone()));
        let object = self.cluster.entry((kind, name.clone())).or_insert(new);
        let spec = object["spec"].clone();
        merge(object, patch);
        if let Some(generation) = object["metadata"]["generation"].as_u64()
            && existed
            && spec != object["spec"]
        {
            object["metadata"]["generation"] = json!(generation + 1);
        }
        object["metadata"]["resourceVersion"] = json!(self.revision.to_string());
        let object = object.clone();
        self.watch_event(kind, name, Some(object.clone()), self.revision);
        self.project(kind, &object)
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        self.revision += 1;
        self.cluster.remove(&(kind, kind.name(name)));
        self.watch_event(kind, kind.name(name), None, self.revision);
    }

    /// `S -> {targets}`.
    pub fn point(&mut self, secondary: &str, targets: &[&str]) {
        self.edit(
            Kind::Secondary,
            secondary,
            json!({"spec": {"targets": targets}}),
        );
    }

    /// `A -> {secondaries}`.
    pub fn name(&mut self, primary: &str, secondaries: &[&str]) {
        self.edit(
            Kind::Primary,
            primary,
            json!({"spec": {"reads": secondaries}}),
        );
    }

    /// Changes an object's content and none of its links.
    pub fn touch(&mut self, kind: Kind, name: &str) {
        self.edit(kind, name, json!({"spec": {"content": self.revision}}));
    }

    pub fn set_status(&mut self, kind: Kind, name: &str) {
        self.edit(kind, name, json!({"status": self.revision}));
    }

    pub fn label(&mut self, kind: Kind, name: &str, app: Option<&str>) {
        self.edit(kind, name, json!({"metadata": {"labels": {"app": app}}}));
    }

    pub fn set_owners(&mut self, secondary: &str, primaries: &[&str]) {
        let owner = |name: &&str| Some(json!({"uid": self.live(Kind::Primary, name)?.uid}));
        let owners: Vec<_> = primaries.iter().filter_map(owner).collect();
        self.edit(
            Kind::Secondary,
            secondary,
            json!({"metadata": {"ownerReferences": owners}}),
        );
    }

    pub fn terminate(&mut self, primary: &str) {
        self.edit(
            Kind::Primary,
            primary,
            json!({"metadata": {"deletionTimestamp": "now"}}),
        );
    }

    /// The object as the API server has it now.
    pub fn live(&self, kind: Kind, name: &str) -> Option<Object> {
        Some(self.project(kind, self.cluster.get(&(kind, kind.name(name)))?))
    }

    pub fn all_live(&self, kind: Kind) -> Vec<Object> {
        let objects = self.cluster.iter().filter(|((of, _), _)| *of == kind);
        objects.map(|(_, json)| self.project(kind, json)).collect()
    }
}

/// The watcher.
impl World {
    /// Holds back watch events until [`Self::catch_up`], or [`Self::relist`] drops them.
    pub fn lag(&mut self) {
        self.lagging.get_or_insert_default();
    }

    pub fn catch_up(&mut self) {
        for (kind, name, object, revision) in self.lagging.take().into_iter().flatten() {
            self.watch_event(kind, name, object, revision);
        }
    }

    pub fn relist(&mut self, kind: Kind) {
        self.lagging
            .iter_mut()
            .for_each(|events| events.retain(|event| event.0 != kind));
        self.checkpoint(kind, SyncState::Listing);
        let keys = self.cluster.keys().chain(self.published.keys());
        for key in keys
            .filter(|key| key.0 == kind)
            .cloned()
            .collect::<BTreeSet<_>>()
        {
            let object = self.cluster.get(&key).cloned();
            self.publish_delta(kind, key.1, object.as_ref(), false);
        }
        self.checkpoints.entry(kind).or_default().progress.version = Version::from(self.revision);
        self.checkpoint(kind, SyncState::Synced);
    }

    /// Has the next relist find resource versions that have gone backwards.
    pub fn restore_etcd(&mut self, kind: Kind) {
        self.checkpoints.entry(kind).or_default().epoch += 1;
    }

    pub fn checkpoint(&mut self, kind: Kind, state: SyncState) {
        let covers = self
            .all_live(Kind::Declared)
            .iter()
            .map(Coverage::from)
            .collect();
        let checkpoint = self.checkpoints.entry(kind).or_default();
        checkpoint.state = state;
        if state != SyncState::Listing {
            checkpoint.covers = covers;
        }
        let record = Record::Checkpoint(kind.key(), checkpoint.clone());
        self.publish(record);
    }

    fn watch_event(&mut self, kind: Kind, name: ObjectName, object: Option<Value>, revision: u64) {
        if let Some(events) = &mut self.lagging {
            return events.push((kind, name, object, revision));
        }
        self.checkpoints.entry(kind).or_default().progress.version = Version::from(revision);
        self.publish_delta(kind, name, object.as_ref(), true);
    }

    pub fn publish_delta(
        &mut self,
        kind: Kind,
        name: ObjectName,
        json: Option<&Value>,
        watching: bool,
    ) {
        let filters = self.view(kind).filters;
        let object = json.map(|json| Arc::new(self.project(kind, json)));
        let object = object.filter(|object| filters.iter().any(|filter| filter.admits(object)));
        let old = match &object {
            Some(object) => self.published.insert((kind, name.clone()), object.clone()),
            None => self.published.remove(&(kind, name.clone())),
        };
        if old != object {
            let Progress { version, summary } =
                &mut self.checkpoints.entry(kind).or_default().progress;
            let fingerprints = [&old, &object].map(|it| it.as_deref().map(Object::fingerprint));
            Summary::replace(summary, fingerprints[0], fingerprints[1]);
            let progress = watching.then(|| Progress {
                version: version.clone(),
                summary: *summary,
            });
            let origin = watching.then(|| Origin {
                action: match (&old, json) {
                    (_, None) => Action::Deleted,
                    (None, _) => Action::Created,
                    _ => Action::Updated,
                },
                managers: vec!["kubectl".into()],
                ..Origin::default()
            });
            self.publish(Record::Delta(
                kind.key(),
                Delta {
                    name,
                    object,
                    progress,
                    origin,
                },
            ));
        }
    }

    /// What all operators together want of a type.
    fn view(&self, kind: Kind) -> View {
        let declarations = self
            .cluster
            .iter()
            .filter(|((of, _), _)| *of == Kind::Declared);
        let specs =
            declarations.map(|(_, json)| serde_json::from_value(json["spec"].clone()).unwrap());
        let mut views =
            specs.filter_map(|spec| Declaration::new(&spec).ok()?.views.remove(&kind.key()));
        let mut merged = views.next().unwrap_or(View::unrestricted(&kind.key()));
        views.for_each(|view| merged.merge(view));
        merged
    }

    fn project(&self, kind: Kind, json: &Value) -> Object {
        let (view, text) = (self.view(kind), json.to_string());
        let fits = |object: &Object| json["huge"] != true || object.opaque;
        Projection::new(&view, text.as_bytes())
            .unwrap()
            .into_object(fits)
            .unwrap()
    }
}

/// The bus and the indexer.
impl World {
    pub fn publish(&mut self, record: Record) {
        self.sequence += 1;
        let subject = match &record {
            Record::Delta(type_key, delta) => format!("{type_key} {}", delta.name),
            Record::Checkpoint(type_key, _) => type_key.to_string(),
            Record::Heartbeat(it) => format!("heartbeat {}", it.owner),
            Record::Claim(key, _) | Record::Released(key) | Record::Receipt(key, _) => {
                format!("{key:?}")
            }
            Record::Trigger(key, _) => format!("trigger {key:?}"),
        };
        let (sequence, at) = (self.sequence, self.now);
        if !self.deaf {
            self.index.apply(sequence, record.clone(), at);
        }
        self.stream.insert(
            subject,
            Stored {
                sequence,
                record,
                at,
            },
        );
    }

    /// A new index that has applied what the stream holds, and has yet to finish its replay.
    pub fn replay(&self) -> Index {
        let mut messages: Vec<_> = self.stream.values().cloned().collect();
        messages.sort_by_key(|message| message.sequence);
        let mut index = Index::default();
        for Stored {
            sequence,
            record,
            at,
        } in messages
        {
            index.apply(sequence, record, at);
        }
        index
    }

    pub fn restart_indexer(&mut self) {
        self.index = self.replay();
        self.index.finish_replay();
    }

    /// Carries out the index's tasks, and returns its next alarm.
    pub fn advance(&mut self) -> Option<Time> {
        let step = self.index.advance(self.now);
        for task in step.tasks {
            match task {
                Task::Offer(key) if self.offers.contains(&key) => {}
                Task::Offer(key) => self.offers.push(key),
                Task::DiscardTrigger(key, _) => {
                    self.stream.remove(&format!("trigger {key:?}"));
                }
                Task::Discard(key, _) => {
                    self.stream.remove(&format!("{key:?}"));
                }
            }
        }
        step.alarm
    }

    pub fn wait(&mut self, millis: u64) {
        self.now = self.now + Duration::from_millis(millis);
    }
}

fn merge(target: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else {
        *target = patch;
        return;
    };
    if !target.is_object() {
        *target = json!({});
    }
    for (key, value) in fields {
        if value.is_null() {
            target.as_object_mut().unwrap().remove(&key);
        } else {
            merge(&mut target[&key], value);
        }
    }
}
