//! A plane and its objects as JSON, by the names of their kinds.

use std::collections::BTreeSet;
use std::ops::Deref;

use knockon_sdk::testing::TestObjects;
use serde_json::{Value, json};

pub use crate::testing::NAME;
use crate::testing::World;

pub const PLANE: &str = "OpenStackControlPlane";
pub const VERSION: &str = "OpenStackVersion";
pub const CREDENTIAL: &str = "KeystoneApplicationCredential";

/// Galera, RabbitMQ, Memcached, Keystone and Placement, with `more` merged in.
pub fn base(more: &Value) -> Value {
    let mut spec = json!({
        "secret": "s1",
        "storageClass": "local",
        "galera": {"templates": {"openstack": {"storageRequest": "1Gi"}}},
        "rabbitmq": {"templates": {"rabbitmq": {}}},
        "memcached": {"templates": {"memcached": {}}},
        "keystone": {},
        "placement": {},
    });
    json_patch::merge(&mut spec, more);
    spec
}

/// [`base`] with Cyborg.
pub fn with_cyborg(more: &Value) -> Value {
    let mut spec = base(&json!({"cyborg": {"enabled": true}}));
    json_patch::merge(&mut spec, more);
    spec
}

pub fn image(name: &str, version: &str) -> Value {
    let name = name.to_uppercase().replace('-', "_");
    json!(format!("RELATED_IMAGE_{name}_IMAGE_URL_DEFAULT:{version}"))
}

pub struct Plane(pub World);

impl Deref for Plane {
    type Target = World;

    fn deref(&self) -> &World {
        &self.0
    }
}

impl Plane {
    pub fn create(spec: &Value) -> Self {
        Self(World::new(spec))
    }

    pub fn settled(spec: &Value) -> Self {
        Self(World::settled(spec))
    }

    pub fn objects(&self, kind: &str) -> TestObjects<Value> {
        self.of(self.kind(kind)).json()
    }

    pub fn stored(&self) -> Value {
        self.objects(PLANE).get(NAME)
    }

    pub fn names(&self, kind: &str) -> BTreeSet<String> {
        let all = self.all(self.kind(kind)).into_iter();
        all.filter_map(|object| object.metadata.name).collect()
    }

    pub fn children(&self) -> Vec<Value> {
        let kinds = self.environment.catalogue.kinds();
        kinds.flat_map(|kind| self.of(kind).json().list()).collect()
    }

    /// The condition `OpenStackControlPlane<suffix>`, or `Ready` or `TopologyReady`, or else null.
    pub fn condition_json(&self, suffix: &str) -> Value {
        let plane = self.stored();
        assert_eq!(
            plane["status"]["observedGeneration"],
            plane["metadata"]["generation"]
        );
        let mut all = plane["status"]["conditions"].as_array().unwrap().iter();
        let found = all.find(|it| it["type"] == suffix || it["type"] == format!("{PLANE}{suffix}"));
        found.cloned().unwrap_or_default()
    }

    /// Runs the operators, and returns the condition, which must have this reason.
    #[track_caller]
    pub fn expect_reason(&self, suffix: &str, reason: &str) -> Value {
        self.reconcile();
        let condition = self.condition_json(suffix);
        assert_eq!(condition["reason"], reason, "{suffix} is {condition}");
        condition
    }

    /// As [`Plane::expect_reason`], once the others have played their parts.
    #[track_caller]
    pub fn play_until(&self, suffix: &str, reason: &str) -> Value {
        self.settle();
        self.expect_reason(suffix, reason)
    }

    pub fn put_tls_secret(&self, name: &str, certificate: &str) {
        self.put_secret(name, &[("tls.crt", certificate), ("tls.key", "its key")]);
    }
}
