//! Checking a request against the operator's declared outputs, which the operator is not trusted to
//! have done.

use anyhow::{Result, ensure};
use knockon_sdk::Verb;
use serde_json::Value;

use super::request::Request;
use crate::declaration::{Declaration, Named, Outputs, Resource};

/// The type, in its declared version, of the entry that allows this request.
pub(crate) fn check<'a>(
    request: &'a Request,
    declaration: &'a Declaration,
) -> Result<&'a Resource> {
    let allowed = declaration.outputs.get(&request.cluster_type);
    let Some(resource) = allowed.and_then(|allowed| fit(request, allowed)) else {
        anyhow::bail!("it is not a declared output of {:?}", request.cluster_type);
    };
    check_body(request).map(|()| resource)
}

fn fit<'a>(request: &'a Request, allowed: &'a Outputs) -> Option<&'a Resource> {
    let Named {
        resource,
        namespace,
        name,
    } = &request.object;
    let (entries, name) = match (&**name, &*request.generate_name) {
        (name, "") => (Some(&allowed.exact), name),
        ("", prefix) if request.verb == Verb::Create => (Some(&allowed.generated), prefix),
        _ => (None, ""),
    };
    let entry = entries.into_iter().flatten().find(|entry| {
        entry.resource.is(&resource.group, &resource.plural)
            && (&entry.namespace, &*entry.name) == (namespace, name)
    });
    let is_event = resource.is_events() && allowed.eventing_namespaces.contains(namespace);
    entry
        .map(|entry| &entry.resource)
        .or(is_event.then_some(resource))
}

/// The API server takes a new object's name from the body, so that must be the one checked.
fn check_body(request: &Request) -> Result<()> {
    let creates = request.verb == Verb::Create;
    let mut identity = vec![
        ("/metadata/name", &request.object.name, creates),
        ("/metadata/namespace", &request.object.namespace, false),
    ];
    if creates {
        identity.push(("/metadata/generateName", &request.generate_name, true));
    }
    for (pointer, expected, required) in identity {
        let stated = stated(request, pointer);
        let agrees = stated.iter().all(|value| *value == expected)
            && !(required && stated.is_empty() && !expected.is_empty());
        ensure!(agrees, "its body names another object at {pointer}");
    }
    if let (Some(stated), false) = (
        request.body["apiVersion"].as_str(),
        request.verb == Verb::Delete,
    ) {
        let group = stated.split_once('/').map_or("", |(group, _)| group);
        ensure!(
            group == request.object.resource.group,
            "its body is of another API group"
        );
    }
    Ok(())
}

/// The values that the body gives to a field.
fn stated<'a>(request: &'a Request, pointer: &str) -> Vec<&'a Value> {
    let mut values: Vec<_> = match request.body.as_array() {
        Some(operations) => operations
            .iter()
            .filter(|it| it["op"] != "test")
            .filter_map(|it| {
                it.get("value")?
                    .pointer(pointer.strip_prefix(it["path"].as_str()?)?)
            })
            .collect(),
        None => request.body.pointer(pointer).into_iter().collect(),
    };
    values.retain(|value| !value.is_null() && *value != "");
    values
}
