//! Namespaces and CRDs: the objects without which others cannot exist.

use crate::{ObjectKey, ObjectName, TypeKey};

const NAMESPACES: (&str, &str) = ("", "namespaces");
const CRDS: (&str, &str) = ("apiextensions.k8s.io", "customresourcedefinitions");

impl TypeKey {
    /// The resource, at whichever version.
    #[must_use]
    pub fn unversioned(&self) -> Self {
        Self::new(&self.cluster, &self.group, "", &self.resource)
    }

    /// Whether the two are versions of one resource.
    pub fn is_resource(&self, other: &Self) -> bool {
        (&self.resource, &self.group, &self.cluster)
            == (&other.resource, &other.group, &other.cluster)
    }

    /// The unversioned key that its CRD has, if it has one.
    pub fn crd(&self) -> ObjectKey {
        self.sibling(CRDS, &format!("{}.{}", self.resource, self.group))
    }

    fn sibling(&self, (group, resource): (&str, &str), name: &str) -> ObjectKey {
        ObjectKey {
            type_key: Self::new(&self.cluster, group, "", resource),
            name: ObjectName::new("", name),
        }
    }
}

impl ObjectKey {
    /// The object, at whichever version.
    #[must_use]
    pub fn unversioned(&self) -> Self {
        Self {
            type_key: self.type_key.unversioned(),
            name: self.name.clone(),
        }
    }

    /// The unversioned key of its Namespace. Its name is empty for a cluster-scoped object.
    #[must_use]
    pub fn namespace(&self) -> Self {
        self.type_key.sibling(NAMESPACES, &self.name.namespace)
    }

    /// Whether it is a Namespace.
    pub fn is_namespace(&self) -> bool {
        (&*self.type_key.group, &*self.type_key.resource) == NAMESPACES
    }

    /// Whether it is a Namespace or a CRD, which goes only after all that it holds.
    pub fn is_container(&self) -> bool {
        self.is_namespace() || (&*self.type_key.group, &*self.type_key.resource) == CRDS
    }
}
