//! A namespace in memory, for running whole passes in unit tests.

mod players;
pub mod upstream;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use futures::FutureExt;
use k8s_openapi::ByteString;
use k8s_openapi::jiff::Timestamp;
use knockon_sdk::pki::Identity;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};

pub use self::players::service_name;
use crate::api::conditions::{self, Condition};
use crate::api::plane::Plane;
use crate::api::version::Version;
use crate::catalogue::{Catalogue, Naming};
use crate::cluster::{Observed, Query, Reader, Verb, Write, Writer, decide};
use crate::environment::Environment;
use crate::image_variables;
use crate::kinds::{Kind, PLANE, SECRET, VERSION};
use crate::path::Path;
use crate::problem::Problem;
use crate::release::Release;
use crate::structure::StructuralSchema;

pub const NAME: &str = "plane";

/// Every image is called `<variable>:<version>`.
pub fn environment(version: &str) -> Environment {
    let catalogue = Catalogue::openstack();
    let variables = image_variables(&catalogue)
        .into_iter()
        .map(|name| (name.clone(), format!("{name}:{version}")));
    let release = Release {
        version: version.into(),
        ..Release::new(&catalogue, &variables.collect())
    };
    Environment {
        catalogue,
        release,
        system_trust: Vec::new(),
    }
}

/// A spec with every service and part of the catalogue on, and as few templates as that takes.
pub fn everything() -> Value {
    let mut spec = json!({"secret": "s1", "storageClass": "fast"});
    for service in Catalogue::openstack().services {
        let section = &mut spec[service.section];
        *section = json!({"enabled": true});
        for child in &service.children {
            if let Naming::ByKey { .. } = child.naming {
                child
                    .template
                    .with_key(Some(service.section))
                    .set(section, json!({}));
            }
            service
                .parts
                .iter()
                .for_each(|part| child.template.join(&part.switch).set(section, true));
        }
    }
    spec["ovn"]["template"]["ovnController"] = json!({"nicMappings": {"datacentre": "eth1"}});
    spec["ironic"]["template"] = json!({"ironicConductors": [{}]});
    spec
}

/// Applies a JSON merge patch.
pub fn merged(mut base: Value, patch: &Value) -> Value {
    json_patch::merge(&mut base, patch);
    base
}

pub fn plane_object(spec: &Value) -> DynamicObject {
    let mut plane = PLANE.object(NAME, json!({"spec": spec})).within("ns");
    plane.metadata.uid = Some("abcdef-uid".into());
    plane
}

/// A self-signed certificate that expires at the start of `year`.
pub fn certificate(name: &str, year: i32) -> String {
    let end: Timestamp = format!("{year}-01-01T00:00:00Z").parse().unwrap();
    let identity = Identity::self_signed(name, &[], 0..end.as_second()).unwrap();
    identity.certificate.pem()
}

pub struct World {
    pub environment: Environment,
    pub now: Timestamp,
    /// Writes of this kind are refused.
    pub refused: Option<Kind>,
    /// The kinds whose CRD has a schema.
    pub structures: BTreeMap<Kind, Arc<StructuralSchema>>,
    objects: Mutex<BTreeMap<(Kind, String), DynamicObject>>,
    changes: Mutex<usize>,
}

impl Reader for World {
    async fn read(&self, kind: Kind, query: &Query) -> Result<Vec<DynamicObject>, Problem> {
        let matches = |object: &DynamicObject| match query {
            Query::Named(name) | Query::NamedIn { name, .. } => object.name_any() == *name,
            Query::Owned => !object.owner_references().is_empty(),
            Query::Labelled(labels) => labels
                .iter()
                .all(|(key, value)| object.labels().get(key) == Some(value)),
            Query::HavingLabel(key) => object.labels().contains_key(key),
        };
        let objects = self.objects.lock().unwrap();
        Ok(objects
            .iter()
            .filter(|((of, _), object)| *of == kind && matches(object))
            .map(|(_, object)| object.clone())
            .collect())
    }
}

impl Writer for World {
    async fn write(&self, Write { kind, verb, object }: &Write) -> Result<DynamicObject, Problem> {
        let name = object.name_any();
        if self.refused == Some(*kind) {
            return Err(Problem::Request(format!("{name} is refused")));
        }
        match verb {
            Verb::Apply | Verb::Succeed(_) | Verb::Create => {
                let (mut object, mut unknown) = (object.clone(), Vec::new());
                if let Some(structure) = self.structures.get(kind) {
                    structure.prune(&mut object.data["spec"], "spec", &mut unknown);
                    structure.fill(&mut object.data["spec"]);
                }
                if !unknown.is_empty() {
                    return Err(Problem::Request(format!("{name} has {unknown:?}")));
                }
                self.put(*kind, object);
            }
            Verb::Patch(patch) => self.patch(*kind, &name, patch),
            Verb::Delete => self.remove(*kind, &name),
        }
        Ok(self.find(*kind, &name).unwrap_or_else(|| object.clone()))
    }

    async fn structure(&self, kind: Kind) -> Result<Arc<StructuralSchema>, Problem> {
        Ok(self.structures.get(&kind).cloned().unwrap_or_default())
    }

    fn again(&self) {}
}

impl World {
    pub fn new(spec: &Value) -> Self {
        let now = "2030-01-01T00:00:00Z".parse().unwrap();
        let world = Self {
            environment: environment("1"),
            now,
            refused: None,
            structures: BTreeMap::new(),
            objects: Mutex::default(),
            changes: Mutex::default(),
        };
        world.put(PLANE, plane_object(spec));
        world
    }

    pub fn settled(spec: &Value) -> Self {
        let world = Self::new(spec);
        world.settle();
        assert!(
            world.condition("Ready").is_true(),
            "{:?}",
            world.condition("Ready")
        );
        world
    }

    pub fn all(&self, kind: Kind) -> Vec<DynamicObject> {
        self.read(kind, &Query::Labelled(BTreeMap::new()))
            .now_or_never()
            .unwrap()
            .unwrap()
    }

    pub fn find(&self, kind: Kind, name: &str) -> Option<DynamicObject> {
        self.objects
            .lock()
            .unwrap()
            .get(&(kind, name.into()))
            .cloned()
    }

    pub fn get(&self, kind: Kind, name: &str) -> DynamicObject {
        self.find(kind, name)
            .unwrap_or_else(|| panic!("no {} {name}", kind.name))
    }

    pub fn spec(&self, kind: Kind, name: &str) -> Value {
        self.get(kind, name).data["spec"].take()
    }

    /// The spec of the child called `name` of the kind called `kind`.
    pub fn child(&self, kind: &str, name: &str) -> Value {
        self.spec(self.kind(kind), name)
    }

    pub fn kind(&self, name: &str) -> Kind {
        self.environment
            .catalogue
            .kinds()
            .find(|kind| kind.name == name)
            .unwrap()
    }

    /// Replaces an object, but for its identity and, unless it brings one, its status.
    pub fn put(&self, kind: Kind, mut object: DynamicObject) {
        let name = object.name_any();
        let before = self.find(kind, &name);
        object
            .metadata
            .uid
            .get_or_insert_with(|| format!("{}-{name}", kind.name));
        object.metadata.generation = Some(1);
        if let Some(before) = &before {
            object.metadata.generation = before.metadata.generation.map(|generation| {
                generation + i64::from(before.data["spec"] != object.data["spec"])
            });
            if let (Some(status), None) = (before.data.get("status"), object.data.get("status")) {
                object.data["status"] = status.clone();
            }
        }
        *self.changes.lock().unwrap() += usize::from(before.as_ref() != Some(&object));
        self.objects.lock().unwrap().insert((kind, name), object);
    }

    pub fn patch(&self, kind: Kind, name: &str, patch: &Value) {
        let mut object = json!(self.get(kind, name));
        json_patch::merge(&mut object, patch);
        self.put(kind, serde_json::from_value(object).unwrap());
    }

    pub fn edit(&self, spec: &Value) {
        self.patch(PLANE, NAME, &json!({"spec": spec}));
    }

    pub fn remove(&self, kind: Kind, name: &str) {
        *self.changes.lock().unwrap() += 1;
        self.objects.lock().unwrap().remove(&(kind, name.into()));
    }

    pub fn put_secret(&self, name: &str, data: &[(&str, &str)]) {
        let data: BTreeMap<_, _> = data
            .iter()
            .map(|(key, text)| (*key, ByteString(text.as_bytes().into())))
            .collect();
        self.put(SECRET, SECRET.object(name, json!({"data": data})));
    }

    pub fn secret_text(&self, name: &str, key: &str) -> String {
        self.observe(|observed| observed.secret(name).map(|secret| secret.data[key].clone()))
            .unwrap()
    }

    pub fn observe<T: Send>(&self, look: impl Fn(&Observed) -> T + Send + Sync) -> T {
        decide(self, |observed| Ok(look(observed)))
            .now_or_never()
            .unwrap()
            .unwrap()
    }

    pub fn plane(&self) -> Plane {
        Plane::parse(self.get(PLANE, NAME)).unwrap()
    }

    pub fn version(&self) -> Version {
        Version::parse(&self.get(VERSION, NAME)).unwrap()
    }

    pub fn condition(&self, type_: &str) -> Condition {
        let all = [
            self.plane().status.conditions,
            self.version().status.conditions,
        ]
        .concat();
        conditions::find(&all, type_)
            .unwrap_or_else(|| panic!("no condition {type_}"))
            .clone()
    }
}

/// The value at a dotted path, or null.
pub fn at(value: &Value, path: impl Into<Path>) -> Value {
    path.into().get(value).cloned().unwrap_or_default()
}
