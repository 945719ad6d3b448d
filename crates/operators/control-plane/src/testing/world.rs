//! Both operators on the SDK's test kit, with one plane.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::FutureExt;
use k8s_openapi::ByteString;
use knockon_sdk::testing::{Report, TestCluster, TestObjects};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};
use tokio::runtime::{Builder, Runtime};

use super::fixtures::{NAME, environment, plane_object};
use crate::api::conditions::{self, Condition};
use crate::api::plane::Plane;
use crate::api::version::Version;
use crate::builtin::CRD;
use crate::cluster::{Observed, Query, Reader, decide};
use crate::environment::Environment;
use crate::kinds::{self, Kind, PLANE, SECRET, VERSION};
use crate::operator::declare;
use crate::problem::Problem;
use crate::sdk_kinds::sdk_kind;
use crate::structure::StructuralSchema;

/// The kinds that the tests use, besides the children.
const OTHER_KINDS: [Kind; 14] = [
    kinds::BACKUP_CONFIG,
    kinds::CERTIFICATE,
    kinds::CONFIG_MAP,
    kinds::CREDENTIAL,
    kinds::DATA_PLANE_SERVICE,
    kinds::DEPLOYMENT,
    kinds::ISSUER,
    kinds::NODE_SET,
    kinds::ROUTE,
    kinds::SERVICE,
    kinds::TOPOLOGY,
    PLANE,
    SECRET,
    VERSION,
];

pub struct World {
    pub environment: Environment,
    pub kit: TestCluster,
    namespace: String,
    runtime: Runtime,
}

/// Feeds [`World::observe`].
impl Reader for World {
    async fn read(&self, kind: Kind, query: &Query) -> Result<Vec<DynamicObject>, Problem> {
        let mut all = self.all(kind);
        all.retain(|object| match query {
            Query::Named(name) | Query::NamedIn { name, .. } => object.name_any() == *name,
            Query::Owned => !object.owner_references().is_empty(),
            Query::Labelled(labels) => labels
                .iter()
                .all(|(key, value)| object.labels().get(key) == Some(value)),
            Query::HavingLabel(key) => object.labels().contains_key(key),
        });
        Ok(all)
    }
}

impl World {
    pub fn new(spec: &Value) -> Self {
        Self::with(environment("1"), spec)
    }

    pub fn with(environment: Environment, spec: &Value) -> Self {
        let world = Self::without_plane(environment, "ns");
        world.restore(PLANE, plane_object(spec));
        world
    }

    pub fn without_plane(environment: Environment, namespace: &str) -> Self {
        let runtime = Builder::new_current_thread().enable_all().build().unwrap();
        let operators = declare(environment.clone()).unwrap();
        let kit = runtime.block_on(async { TestCluster::with_operators(operators) });
        Self {
            environment,
            kit,
            namespace: namespace.into(),
            runtime,
        }
    }

    /// Starts the operators anew on the same objects, with a changed environment.
    pub fn restart(&mut self, change: impl FnOnce(&mut Environment)) {
        change(&mut self.environment);
        let next = Self::without_plane(self.environment.clone(), &self.namespace);
        for kind in self.environment.catalogue.kinds().chain(OTHER_KINDS) {
            for object in self.all(kind) {
                next.of(kind).restore(object);
            }
        }
        *self = next;
    }

    /// Runs the operators until they rest.
    pub fn reconcile(&self) -> Report {
        // Past the backoff of a run that has failed before.
        self.kit.advance(Duration::from_hours(1));
        self.runtime.block_on(self.kit.run_to_rest())
    }

    pub fn assert_a_pass_writes_nothing(&self) {
        self.runtime.block_on(self.kit.settle());
    }

    pub fn of(&self, kind: Kind) -> TestObjects<DynamicObject> {
        self.kit.objects(&sdk_kind(kind)).namespace(&self.namespace)
    }

    /// Shows the operator a CRD, and has the API server fill its defaults and refuse unknown fields.
    pub fn install_crd(&self, kind: Kind, mut crd: DynamicObject) {
        let structure = StructuralSchema::of_spec(kind, &crd);
        crd.metadata.name = Some(kind.crd_name());
        // The process keeps schemas by UID, and other tests run in it too.
        crd.metadata.uid = Some(fastrand::u64(..).to_string());
        self.restore(CRD, crd);
        self.of(kind).admit_with(move |object| {
            let mut unknown = Vec::new();
            structure.prune(&mut object["spec"], "spec", &mut unknown);
            structure.fill(&mut object["spec"]);
            unknown
                .first()
                .map_or(Ok(()), |field| Err((422, format!("{field} is unknown"))))
        });
    }

    pub fn all(&self, kind: Kind) -> Vec<DynamicObject> {
        self.of(kind).list()
    }

    pub fn find(&self, kind: Kind, name: &str) -> Option<DynamicObject> {
        self.of(kind).find(name)
    }

    #[track_caller]
    pub fn get(&self, kind: Kind, name: &str) -> DynamicObject {
        self.of(kind).get(name)
    }

    pub fn spec(&self, kind: Kind, name: &str) -> Value {
        self.get(kind, name).data["spec"].take()
    }

    /// The spec of the child called `name` of the kind called `kind`.
    pub fn child(&self, kind: &str, name: &str) -> Value {
        self.spec(self.kind(kind), name)
    }

    pub fn kind(&self, name: &str) -> Kind {
        let mut all = self.environment.catalogue.kinds().chain(OTHER_KINDS);
        all.find(|kind| kind.name == name).unwrap()
    }

    /// Creates or replaces an object, but not its status.
    pub fn put(&self, kind: Kind, object: DynamicObject) {
        match self.find(kind, &object.name_any()) {
            Some(_) => self.of(kind).replace(object),
            None => self.of(kind).create(object),
        };
    }

    /// Stores an object as it is. Unless it has a UID, that is `<kind>-<name>`.
    pub fn restore(&self, kind: Kind, mut object: DynamicObject) {
        let uid = format!("{}-{}", kind.name, object.name_any());
        object.metadata.uid.get_or_insert(uid);
        object.metadata.generation = Some(1);
        self.of(kind).restore(object);
    }

    /// Applies a merge patch to the status if it has one, and otherwise to the rest.
    pub fn patch(&self, kind: Kind, name: &str, patch: &Value) {
        match patch.get("status") {
            Some(status) => self.of(kind).patch_status(name, status),
            None => self.of(kind).patch(name, patch),
        };
    }

    pub fn edit(&self, spec: &Value) {
        self.patch(PLANE, NAME, &json!({"spec": spec}));
    }

    pub fn remove(&self, kind: Kind, name: &str) {
        self.of(kind).delete(name);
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

    /// Calls a pure decision with what it asks for.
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
