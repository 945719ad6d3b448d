//! What a run can ask about a type.

use std::{fmt, sync::Arc};

use crate::{ObjectName, Selector, shared};

/// A question whose answer is a set of objects of one type. It is small, and cheap to clone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Query {
    /// The object of this name.
    Get(ObjectName),
    /// The objects with matching labels.
    List(Arc<List>),
    /// The objects that name a primary at a declared path, or have it as an owner.
    Referrers(Arc<Referrers>),
    /// The objects that have a value at the path of a declared field index.
    Indexed(Arc<Indexed>),
    /// Whether the API server knows the type. The answer holds no objects.
    Served,
    /// Every change to the type. It stands in for queries too many to fit in a receipt.
    Everything,
}

/// The terms of a [`Query::List`].
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct List {
    /// Empty for every declared namespace.
    pub namespace: Arc<str>,
    /// The labels wanted.
    pub selector: Selector,
}

/// The terms of a [`Query::Referrers`].
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Referrers {
    /// The name that paths must yield.
    pub primary: ObjectName,
    /// The UID that owner references must hold.
    pub uid: Arc<str>,
}

/// The terms of a [`Query::Indexed`].
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Indexed {
    /// Empty for every declared namespace.
    pub namespace: Arc<str>,
    /// The JSONPath, spelt as in the declaration.
    pub path: Arc<str>,
    /// A string, or a number or boolean as JSON writes it.
    pub value: Arc<str>,
}

/// A request to the API server that finds at least the answer to a [`Query`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ApiRequest {
    /// Gets one object.
    Get(ObjectName),
    /// Lists objects.
    List {
        /// Empty for all namespaces.
        namespace: String,
        /// In Kubernetes' text form.
        label_selector: String,
    },
}

impl Query {
    /// A [`Query::List`].
    pub fn list(namespace: &str, selector: Selector) -> Self {
        Self::List(Arc::new(List {
            namespace: shared(namespace),
            selector,
        }))
    }

    /// A [`Query::Referrers`].
    pub fn referrers(primary: ObjectName, uid: Arc<str>) -> Self {
        Self::Referrers(Arc::new(Referrers { primary, uid }))
    }

    /// A [`Query::Indexed`].
    pub fn indexed(namespace: &str, path: &str, value: &str) -> Self {
        Self::Indexed(Arc::new(Indexed {
            namespace: shared(namespace),
            path: shared(path),
            value: value.into(),
        }))
    }

    /// The one namespace that the answer lies in, or empty if it can span several.
    pub fn namespace(&self) -> &str {
        match self {
            Self::Get(name) => &name.namespace,
            Self::List(it) => &it.namespace,
            Self::Indexed(it) => &it.namespace,
            Self::Referrers(_) | Self::Served | Self::Everything => "",
        }
    }

    /// Whether an object of this name could be in the answer.
    pub fn concerns(&self, name: &ObjectName) -> bool {
        match self {
            Self::Get(wanted) => wanted == name,
            Self::Served => false,
            _ => self.namespace().is_empty() || self.namespace() == &*name.namespace,
        }
    }
}

impl fmt::Display for Query {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |f: &mut fmt::Formatter<'_>| match self.namespace() {
            "" => f.write_str("list"),
            namespace => write!(f, "list in {namespace}"),
        };
        match self {
            Self::Get(name) => write!(f, "get {name}"),
            Self::List(it) if it.selector.is_empty() => list(f),
            Self::List(it) => list(f).and_then(|()| write!(f, " with {}", it.selector)),
            Self::Referrers(it) => write!(f, "referrers of {}", it.primary),
            Self::Indexed(it) => {
                list(f).and_then(|()| write!(f, " where {} is {:?}", it.path, it.value))
            }
            Self::Served => f.write_str("whether it is served"),
            Self::Everything => f.write_str("everything"),
        }
    }
}
