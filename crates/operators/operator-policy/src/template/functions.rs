//! The functions that a template can call: Go's, Sprig's and Open Cluster Management's.

mod builtin;
mod call;
mod certificates;
mod cluster;
mod crypto;
mod dicts;
mod encoding;
mod keys;
mod lists;
mod numbers;
mod paths;
mod patterns;
mod random;
mod strings;
mod time;
mod versions;
mod words;

use std::collections::HashMap;
use std::sync::LazyLock;

pub use self::call::{Call, Function};
pub use self::encoding::{parse_bool, parse_yaml};
use super::error::Result;
use super::value::Value;

static BY_NAME: LazyLock<HashMap<&str, &Function>> = LazyLock::new(|| {
    let tables = [
        builtin::ALL,
        certificates::ALL,
        cluster::ALL,
        crypto::ALL,
        dicts::ALL,
        encoding::ALL,
        lists::ALL,
        numbers::ALL,
        paths::ALL,
        patterns::ALL,
        random::ALL,
        strings::ALL,
        time::ALL,
        versions::ALL,
        words::ALL,
    ];
    tables
        .into_iter()
        .flatten()
        .flat_map(|function| function.names.split(' ').map(move |name| (name, function)))
        .collect()
});

pub fn find(name: &str) -> Result<&'static Function> {
    BY_NAME
        .get(name)
        .copied()
        .ok_or_else(|| format!("there is no function `{name}`"))
}

/// A method is listed as `Type.Name`, and gets its receiver as the first argument.
pub fn method(receiver: &Value, name: &str) -> Option<&'static Function> {
    let type_name = match receiver {
        Value::Time(_) => "Time",
        Value::Version(_) => "Version",
        Value::Named(..) => "Named",
        _ => return None,
    };
    find(&format!("{type_name}.{name}")).ok()
}
