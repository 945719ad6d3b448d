//! Why a query is refused, in words for the operator's author.

use knockon_core::{Query, TypeKey};

use crate::due::State;

pub(super) fn undeclared(
    index: &State,
    operator: &str,
    type_key: &TypeKey,
    query: &Query,
) -> String {
    if let Query::Indexed(indexed) = query
        && let path = &indexed.path
        && index
            .view(operator, type_key)
            .is_some_and(|view| !view.has_index(path))
    {
        return format!(
            "{operator} declares no index {path:?} on {type_key}; add it to the input's indexes"
        );
    }
    let (group, version, resource) = (&type_key.group, &type_key.version, &type_key.resource);
    let mut input = vec![format!(
        "group: {group:?}, version: {version}, resource: {resource}"
    )];
    if !query.namespace().is_empty() {
        input.push(format!("namespaces: [{:?}]", query.namespace()));
    }
    if let Query::Indexed(it) = query {
        input.push(format!("indexes: [{:?}]", it.path));
    }
    format!(
        "{type_key} ({query}) is outside the declaration of {operator}; add the input {{{}}}",
        input.join(", ")
    )
}

pub(super) fn sensitive(type_key: &TypeKey, query: &Query) -> String {
    let what = match query {
        Query::Indexed(_) => "indexes",
        _ => "references",
    };
    format!(
        "another operator declares {type_key} sensitive, so {what} can only be read from its metadata"
    )
}
