//! Types of object, known at compile time or named at run time.

use std::{fmt, marker::PhantomData};

use k8s_openapi::{ClusterResourceScope, NamespaceResourceScope};
use knockon_core::TypeKey;
use kube::{Resource, core::DynamicObject};
use serde::{Serialize, de::DeserializeOwned};

/// Anything that kube can treat as an object: a `k8s-openapi` type, a derived custom resource,
/// a [`DynamicObject`] or a [`kube::core::Object`].
pub trait Object: Resource + Serialize + DeserializeOwned + Send + Sync + 'static {}

impl<K: Resource + Serialize + DeserializeOwned + Send + Sync + 'static> Object for K {}

/// An [`Object`] whose Rust type says what kind it is.
pub trait Typed: Object<DynamicType = (), Scope: KnownScope> {}

impl<K: Object<DynamicType = (), Scope: KnownScope>> Typed for K {}

/// Tells namespaced Rust types from cluster-scoped ones.
pub trait KnownScope {
    const NAMESPACED: bool;
}

impl KnownScope for NamespaceResourceScope {
    const NAMESPACED: bool = true;
}

impl KnownScope for ClusterResourceScope {
    const NAMESPACED: bool = false;
}

/// A kind of object, and the Rust type `K` that its objects are read as.
pub struct Kind<K = DynamicObject> {
    pub(crate) type_key: TypeKey,
    pub(crate) name: String,
    pub(crate) namespaced: bool,
    read_as: PhantomData<fn() -> K>,
}

impl<K: Typed> Kind<K> {
    /// The kind of a Rust type.
    pub fn of() -> Self {
        let (api_version, name, plural) = (K::api_version(&()), K::kind(&()), K::plural(&()));
        Self::new(&api_version, &name, &plural, K::Scope::NAMESPACED)
    }
}

impl<K> Kind<K> {
    /// A namespaced kind, as in `Kind::namespaced("apps/v1", "Deployment", "deployments")`.
    pub fn namespaced(api_version: &str, kind: &str, plural: &str) -> Self {
        Self::new(api_version, kind, plural, true)
    }

    /// A cluster-scoped kind, as in `Kind::cluster_scoped("v1", "Node", "nodes")`.
    pub fn cluster_scoped(api_version: &str, kind: &str, plural: &str) -> Self {
        Self::new(api_version, kind, plural, false)
    }

    fn new(api_version: &str, name: &str, plural: &str, namespaced: bool) -> Self {
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        Self {
            type_key: TypeKey::local(group, version, plural),
            name: name.to_owned(),
            namespaced,
            read_as: PhantomData,
        }
    }

    /// The same kind in a further cluster, which the watcher and the operator are both given with
    /// `--cluster`. The empty name is the cluster that Knockon runs in.
    #[must_use]
    pub fn on_cluster(mut self, name: &str) -> Self {
        self.type_key.cluster = name.into();
        self
    }

    pub(crate) fn untyped(&self) -> Kind {
        Kind {
            type_key: self.type_key.clone(),
            name: self.name.clone(),
            namespaced: self.namespaced,
            read_as: PhantomData,
        }
    }

    /// The value of `apiVersion` in its objects.
    pub fn api_version(&self) -> String {
        match &*self.type_key.group {
            "" => self.type_key.version.to_string(),
            group => format!("{group}/{}", self.type_key.version),
        }
    }

    /// Whether its objects live in namespaces.
    pub fn is_namespaced(&self) -> bool {
        self.namespaced
    }

    /// The value of `kind` in its objects.
    pub fn name(&self) -> &str {
        &self.name
    }
}

impl<K> Clone for Kind<K> {
    fn clone(&self) -> Self {
        Self {
            type_key: self.type_key.clone(),
            name: self.name.clone(),
            ..*self
        }
    }
}

impl<K> fmt::Debug for Kind<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kind({})", self.type_key)
    }
}
