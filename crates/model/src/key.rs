//! Names for types, objects and runs.

use std::{fmt, sync::Arc};

use crate::text::shared;

/// One version of one resource in one cluster: the unit that is listed and watched.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TypeKey {
    /// Empty for the cluster that Knockon runs in.
    pub cluster: Arc<str>,
    /// Empty for the core group.
    pub group: Arc<str>,
    /// The API version, such as `v1`.
    pub version: Arc<str>,
    /// The lower-case plural, such as `configmaps`.
    pub resource: Arc<str>,
}

impl TypeKey {
    /// A type in any cluster.
    pub fn new(cluster: &str, group: &str, version: &str, resource: &str) -> Self {
        Self {
            cluster: shared(cluster),
            group: shared(group),
            version: shared(version),
            resource: shared(resource),
        }
    }

    /// A type in the cluster that Knockon runs in.
    pub fn local(group: &str, version: &str, resource: &str) -> Self {
        Self::new("", group, version, resource)
    }

    /// The type of `OperatorInputs`, which is always watched.
    pub fn declarations() -> Self {
        Self::local("knockon.dev", "v1alpha1", "operatorinputs")
    }

    /// Whether the type holds credentials, whatever the declarations say.
    pub fn is_always_sensitive(&self) -> bool {
        matches!(
            (&*self.group, &*self.resource),
            ("", "secrets") | ("route.openshift.io", "routes")
        )
    }
}

impl fmt::Display for TypeKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.resource, self.version)?;
        if !self.group.is_empty() {
            write!(f, ".{}", self.group)?;
        }
        if !self.cluster.is_empty() {
            write!(f, "@{}", self.cluster)?;
        }
        Ok(())
    }
}

/// An object's place within its type. The default is the key of an operator with no primary type.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectName {
    /// Empty for a cluster-scoped object.
    pub namespace: Arc<str>,
    /// `metadata.name`.
    pub name: Arc<str>,
}

impl ObjectName {
    /// The object `name` in `namespace`.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self {
            namespace: shared(namespace),
            name: shared(name),
        }
    }
}

impl fmt::Display for ObjectName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.namespace.is_empty() {
            write!(f, "{}/", self.namespace)?;
        }
        f.write_str(&self.name)
    }
}

/// A place that successive objects can occupy; their UIDs tell them apart.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    /// The object's type.
    pub type_key: TypeKey,
    /// Its namespace and name.
    pub name: ObjectName,
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.type_key, self.name)
    }
}

/// One operator's primary: the unit that runs one at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct RunKey {
    /// The name of the operator's `OperatorInputs`.
    pub operator: Arc<str>,
    /// The primary's namespace and name.
    pub primary: ObjectName,
}

/// A Kubernetes resource version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Version(pub String);

impl Version {
    /// Orders the versions of one type. A version that is not a number, as an aggregated API may
    /// issue, is 0 and so never waited for.
    pub fn position(&self) -> u64 {
        self.0.parse().unwrap_or(0)
    }
}
