//! The two kinds of `core.openstack.org/v1beta1`, as far as the operator reads and writes them.

pub(crate) mod ca;
pub(crate) mod conditions;
pub(crate) mod lifetime;
pub(crate) mod plane;
pub(crate) mod version;

use std::collections::BTreeMap;

use kube::api::DynamicObject;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::path::Path;
use crate::problem::Problem;

/// Labels, annotations and other maps of text.
pub(crate) type Strings = BTreeMap<String, String>;

pub(crate) fn strings<const N: usize>(pairs: [(&str, &str); N]) -> Strings {
    pairs
        .into_iter()
        .map(|(key, value)| (key.into(), value.into()))
        .collect()
}

/// The typed form of the value at `path`, or the type's default if there is none.
pub(crate) fn parse<T: DeserializeOwned + Default>(
    root: &Value,
    path: impl Into<Path>,
) -> Result<T, Problem> {
    let path = path.into();
    path.get(root).map_or_else(
        || Ok(T::default()),
        |value| {
            T::deserialize(value).map_err(|cause| Problem::Malformed {
                place: path.to_string(),
                cause: cause.to_string(),
            })
        },
    )
}

/// As [`parse`], naming the object in the error.
pub(crate) fn parse_field<T: DeserializeOwned + Default>(
    object: &DynamicObject,
    field: &str,
) -> Result<T, Problem> {
    parse(&object.data, field).map_err(|problem| problem.within(object))
}
