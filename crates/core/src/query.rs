//! What a run can ask about a type.

use std::{fmt, sync::Arc};

use crate::{ObjectName, Selector};

/// A question whose answer is a set of objects of one type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Query {
    /// The object of this name.
    Get(ObjectName),
    /// The objects with matching labels.
    List {
        /// Empty for every declared namespace.
        namespace: Arc<str>,
        /// The labels wanted.
        selector: Selector,
    },
    /// The objects that name a primary at a declared path, or have it as an owner.
    Referrers {
        /// The name that paths must yield.
        primary: ObjectName,
        /// The UID that owner references must hold.
        uid: Arc<str>,
    },
    /// The objects that have a value at the path of a declared field index.
    Indexed {
        /// Empty for every declared namespace.
        namespace: Arc<str>,
        /// The JSONPath, spelt as in the declaration.
        path: Arc<str>,
        /// A string, or a number or boolean as JSON writes it.
        value: Arc<str>,
    },
    /// Whether the API server knows the type. The answer holds no objects.
    Served,
    /// Every change to the type. It stands in for queries too many to fit in a receipt.
    Everything,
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
    /// The one namespace that the answer lies in, or empty if it can span several.
    pub fn namespace(&self) -> &str {
        match self {
            Self::Get(name) => &name.namespace,
            Self::List { namespace, .. } | Self::Indexed { namespace, .. } => namespace,
            Self::Referrers { .. } | Self::Served | Self::Everything => "",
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
        match self {
            Self::Get(name) => write!(f, "get {name}"),
            Self::List {
                namespace,
                selector,
            } => {
                f.write_str("list")?;
                if !namespace.is_empty() {
                    write!(f, " in {namespace}")?;
                }
                if !selector.is_empty() {
                    write!(f, " with {selector}")?;
                }
                Ok(())
            }
            Self::Referrers { primary, .. } => write!(f, "referrers of {primary}"),
            Self::Indexed {
                namespace,
                path,
                value,
            } => {
                f.write_str("list")?;
                if !namespace.is_empty() {
                    write!(f, " in {namespace}")?;
                }
                write!(f, " where {path} is {value:?}")
            }
            Self::Served => f.write_str("whether it is served"),
            Self::Everything => f.write_str("everything"),
        }
    }
}
