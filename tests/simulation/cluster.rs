//! An API server as plain data. A primary's label names an input, whose value its child should have.

use std::{
    collections::{BTreeMap, VecDeque},
    sync::{Arc, LazyLock},
};

use bytes::Bytes;
use fastrand::Rng;
use knockon_core::{
    Body, Coverage, Object, ObjectName, Projection, TypeKey, Version, View, compress_json,
};
use knockon_watcher::plan::{WatchPlan, plans};
use serde_json::json;

use super::{operator::Request, rollout::declared_in};
use crate::checks::History;

const PRIMARIES: [&str; 2] = ["a", "b"];
const INPUTS: [&str; 2] = ["x", "y"];
const VALUE: &str = "value";

pub fn value_of(object: &Object) -> &str {
    object.labels.get(VALUE).unwrap()
}

/// What a revision gives a child.
pub fn wanted(input: Option<&Object>, revision: &str) -> String {
    format!("{} in {revision}", input.map_or("default", value_of))
}

pub fn set_value(object: &mut Object, value: &str) {
    object.labels = [(VALUE, value)].into_iter().collect();
}

/// The object as the API server would send it.
pub fn to_json(object: &Object) -> Bytes {
    let (name, uid, version) = (&object.name.name, &object.uid, &object.version);
    let owner = object
        .relations
        .owners()
        .first()
        .map_or(String::new(), |it| format!(r#"{{"uid":"{it}"}}"#));
    let identity = format!(r#""name":"{name}","uid":"{uid}","resourceVersion":"{version}""#);
    let labels = format!(r#""labels":{{"{VALUE}":"{}"}}"#, value_of(object));
    format!(r#"{{"metadata":{{{identity},{labels},"ownerReferences":[{owner}]}}}}"#).into()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Declared,
    Primary,
    Input,
    Child,
}

/// So many generations of the declaration are made ahead, and every plan covers them all.
const GENERATIONS: u64 = 8;

static DECLARED: LazyLock<Vec<Object>> =
    LazyLock::new(|| (1..=GENERATIONS).map(declaration).collect());

fn declaration(generation: u64) -> Object {
    let input = |resource| json!({"version": "v1", "resource": resource});
    let json = json!({
        "metadata": {"name": "copier", "uid": "copier", "resourceVersion": "1", "generation": generation},
        "spec": {
            "serviceAccount": {"namespace": "n", "name": "n"},
            "revision": declared_in(generation),
            "primary": input("primaries"),
            "inputs": [input("inputs"), input("children")],
        },
    });
    let (view, json) = (
        View::unrestricted(&TypeKey::declarations()),
        json.to_string(),
    );
    Projection::new(&view, json.as_bytes())
        .unwrap()
        .into_object(|_| true)
        .unwrap()
}

impl Kind {
    pub const ALL: [Self; 4] = [Self::Declared, Self::Primary, Self::Input, Self::Child];

    pub fn key(self) -> &'static TypeKey {
        static KEYS: LazyLock<[TypeKey; 4]> = LazyLock::new(|| {
            let key = |resource| TypeKey::local("", "v1", resource);
            [
                TypeKey::declarations(),
                key("primaries"),
                key("inputs"),
                key("children"),
            ]
        });
        &KEYS[self as usize]
    }

    pub fn of(type_key: &TypeKey) -> Self {
        Self::ALL
            .into_iter()
            .find(|kind| kind.key().resource == type_key.resource)
            .unwrap()
    }

    pub fn plan(self) -> &'static WatchPlan {
        static PLANS: LazyLock<[WatchPlan; 4]> = LazyLock::new(|| {
            let plans = plans(&[&DECLARED[0]], |_| None);
            Kind::ALL.map(|kind| {
                let mut plan = plans[kind.key()].clone();
                plan.covers = DECLARED.iter().map(Coverage::from).collect();
                plan
            })
        });
        &PLANS[self as usize]
    }
}

/// One change: its resource version, its key, and the key's new state.
pub type Change = (u64, ObjectName, Option<Arc<Object>>);

#[derive(Default)]
pub struct Cluster {
    pub revision: u64,
    objects: [BTreeMap<ObjectName, Arc<Object>>; 4],
    changes: [Vec<Change>; 4],
    /// A watch cannot start before this.
    pub compacted: u64,
    /// Writes that have been sent and have not landed.
    pub in_flight: VecDeque<Request>,
    /// The declaration's.
    pub generation: u64,
    /// The type whose declared version is not served, while its objects live on under another.
    pub retired: Option<Kind>,
}

impl Cluster {
    pub fn new() -> Self {
        let mut cluster = Self::default();
        cluster.roll_out();
        for name in PRIMARIES {
            cluster.set(Kind::Primary, name, "x");
        }
        cluster
    }

    /// Declares the other revision.
    pub fn roll_out(&mut self) {
        if let Some(next) = DECLARED.iter().find(|it| it.generation > self.generation) {
            self.generation = next.generation;
            self.put(Kind::Declared, next.clone());
        }
    }

    pub fn objects(&self, kind: Kind) -> &BTreeMap<ObjectName, Arc<Object>> {
        &self.objects[kind as usize]
    }

    pub fn change_after(&self, kind: Kind, version: u64) -> Option<&Change> {
        let changes = &self.changes[kind as usize];
        changes.get(changes.partition_point(|change| change.0 <= version))
    }

    pub fn compact(&mut self) {
        self.compacted = self.revision;
    }

    pub fn has_writes_in_flight(&self) -> bool {
        !self.in_flight.is_empty()
    }

    /// Stores an object under a new resource version.
    pub fn put(&mut self, kind: Kind, mut object: Object) -> Arc<Object> {
        self.revision += 1;
        object.version = Version::from(self.revision);
        object.headless = false;
        object.body = match kind {
            Kind::Declared => object.body,
            // Like a Secret, it is read from the API server.
            Kind::Input => Body::Absent,
            Kind::Primary | Kind::Child => Body::Full(compress_json(&to_json(&object)).unwrap()),
        };
        let object = Arc::new(object);
        self.objects[kind as usize].insert(object.name.clone(), object.clone());
        self.changes[kind as usize].push((
            self.revision,
            object.name.clone(),
            Some(object.clone()),
        ));
        object
    }

    fn set(&mut self, kind: Kind, name: &str, value: &str) {
        let name = ObjectName::new("", name);
        let mut object = self.objects(kind).get(&name).map_or_else(
            || Object {
                name,
                uid: format!("uid-{}", self.revision).into(),
                ..Object::default()
            },
            |existing| (**existing).clone(),
        );
        set_value(&mut object, value);
        self.put(kind, object);
    }

    /// What a user might do next.
    pub fn edit(&mut self, random: &mut Rng) {
        let (input, value) = (INPUTS[random.usize(..2)], self.revision.to_string());
        match random.u8(..8) {
            0 => self.set(Kind::Primary, PRIMARIES[random.usize(..2)], input),
            1 => {
                let name = ObjectName::new("", input);
                if self.objects[Kind::Input as usize].remove(&name).is_some() {
                    self.revision += 1;
                    self.changes[Kind::Input as usize].push((self.revision, name, None));
                }
            }
            2..=4 => {
                let child = random.choice(self.objects(Kind::Child).keys()).cloned();
                if let Some(child) = child {
                    self.set(Kind::Child, &child.name, "drifted");
                }
            }
            _ => self.set(Kind::Input, input, &value),
        }
    }

    /// What each primary's child should hold, and what its children do hold.
    pub fn outcome(&self) -> History {
        let mut history = History::default();
        for (name, primary) in self.objects(Kind::Primary) {
            let input = self
                .objects(Kind::Input)
                .get(&ObjectName::new("", value_of(primary)));
            let wanted = wanted(input.map(|it| &**it), declared_in(self.generation));
            history.wanted.insert(name.to_string(), wanted);
            let children = self
                .objects(Kind::Child)
                .values()
                .filter(|it| primary.uid.is(&it.relations.owners()[0]));
            history.children.insert(
                name.to_string(),
                children.map(|it| value_of(it).to_owned()).collect(),
            );
        }
        history
    }
}
