//! Names for types, objects and runs.

use std::{
    cmp::Ordering,
    fmt,
    hash::{Hash, Hasher},
    ops::{Deref, DerefMut},
    sync::{Arc, LazyLock},
};

use crate::interner::{Interned, Interner, shared};

static TYPES: Interner<TypeParts> = Interner::new();
static NAMES: Interner<NameParts> = Interner::new();

/// One version of one resource in one cluster: the unit that is listed and watched.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypeKey(Arc<TypeParts>);

/// The fields of a [`TypeKey`], which an indexer holds millions of copies of.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TypeParts {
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
        let make = || {
            Arc::new(TypeParts {
                cluster: shared(cluster),
                group: shared(group),
                version: shared(version),
                resource: shared(resource),
            })
        };
        Self(TYPES.intern(&[cluster, group, version, resource], make))
    }

    /// A type in the cluster that Knockon runs in.
    pub fn local(group: &str, version: &str, resource: &str) -> Self {
        Self::new("", group, version, resource)
    }

    /// The type of `OperatorInputs`, which is always watched.
    pub fn declarations() -> Self {
        static KEY: LazyLock<TypeKey> =
            LazyLock::new(|| TypeKey::local("knockon.dev", "v1alpha1", "operatorinputs"));
        KEY.clone()
    }

    /// Whether the type holds credentials, whatever the declarations say.
    pub fn is_always_sensitive(&self) -> bool {
        matches!(
            (&*self.group, &*self.resource),
            ("", "secrets") | ("route.openshift.io", "routes")
        )
    }
}

impl Interned for TypeParts {
    type Texts<'a> = [&'a str; 4];

    fn texts(&self) -> [&str; 4] {
        [&self.cluster, &self.group, &self.version, &self.resource]
    }
}

impl Ord for TypeKey {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(&self.cluster, &other.cluster)
            .then_with(|| compare(&self.group, &other.group))
            .then_with(|| compare(&self.version, &other.version))
            .then_with(|| compare(&self.resource, &other.resource))
    }
}

impl PartialOrd for TypeKey {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

/// Equal texts mostly share one copy, and then need not be read.
fn compare(a: &Arc<str>, b: &Arc<str>) -> Ordering {
    if Arc::ptr_eq(a, b) {
        Ordering::Equal
    } else {
        a.cmp(b)
    }
}

impl Deref for TypeKey {
    type Target = TypeParts;

    fn deref(&self) -> &TypeParts {
        &self.0
    }
}

impl DerefMut for TypeKey {
    fn deref_mut(&mut self) -> &mut TypeParts {
        Arc::make_mut(&mut self.0)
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
#[derive(Clone, Debug)]
pub struct ObjectName(Arc<NameParts>);

/// The fields of an [`ObjectName`]. Each has one copy, so a map finds a name by its address.
#[derive(Debug)]
pub struct NameParts {
    /// Empty for a cluster-scoped object.
    pub namespace: Arc<str>,
    /// `metadata.name`.
    pub name: Arc<str>,
}

impl ObjectName {
    /// The object `name` in `namespace`.
    pub fn new(namespace: &str, name: &str) -> Self {
        let make = || {
            Arc::new(NameParts {
                namespace: shared(namespace),
                name: name.into(),
            })
        };
        Self(NAMES.intern(&[namespace, name], make))
    }
}

impl Interned for NameParts {
    type Texts<'a> = [&'a str; 2];

    fn texts(&self) -> [&str; 2] {
        [&self.namespace, &self.name]
    }
}

impl PartialEq for ObjectName {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for ObjectName {}

impl Ord for ObjectName {
    fn cmp(&self, other: &Self) -> Ordering {
        compare(&self.namespace, &other.namespace).then_with(|| compare(&self.name, &other.name))
    }
}

impl PartialOrd for ObjectName {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for ObjectName {
    fn hash<H: Hasher>(&self, state: &mut H) {
        Arc::as_ptr(&self.0).hash(state);
    }
}

impl Default for ObjectName {
    fn default() -> Self {
        Self::new("", "")
    }
}

impl Deref for ObjectName {
    type Target = NameParts;

    fn deref(&self) -> &NameParts {
        &self.0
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
