//! Field ownership, as server-side apply keeps it in `metadata.managedFields`.
//!
//! With no schema at hand, every map merges by key and every list is replaced whole, except for
//! owner references and finalizers.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value, json};

/// Steps in the notation of `fieldsV1`: `f:name`, `k:{"uid":…}` or `v:"text"`.
type Path = Vec<String>;

/// The fields of metadata that a manager can own.
const OWNED_METADATA: [&str; 5] = [
    "annotations",
    "finalizers",
    "generateName",
    "labels",
    "ownerReferences",
];

/// Who writes, and how.
#[derive(Clone, Copy)]
pub(super) struct Manager<'a> {
    pub name: &'a str,
    pub is_status: bool,
}

struct Entry {
    /// The entry without its fields.
    head: Value,
    paths: BTreeSet<Path>,
}

/// Merges `config` into `object`. Without `force`, returns the name of a manager that would lose a field.
pub(super) fn apply(
    object: &mut Value,
    config: &Value,
    manager: Manager<'_>,
    force: bool,
) -> Result<(), String> {
    let (mut entries, wanted, live) = (entries(object), leaves(config), leaves(object));
    let own = place(&mut entries, manager, "Apply", object);
    let earlier = std::mem::take(&mut entries[own].paths);
    for path in earlier.iter().filter(|it| !wanted.contains_key(*it)) {
        let mut kept = entries.iter().flat_map(|it| &it.paths).chain(wanted.keys());
        if !kept.any(|it| it.starts_with(path)) {
            remove(object, path);
        }
    }
    for (path, value) in &wanted {
        // An empty map only asks that there be one.
        if (live.get(path) == Some(value) || *value == json!({})) && exists(object, path) {
            continue;
        }
        for entry in &mut entries {
            if entry.paths.remove(path) && !force {
                return Err(entry.head["manager"].to_string());
            }
        }
        set(object, path, value.clone());
    }
    for list in ["/metadata/finalizers", "/metadata/ownerReferences"] {
        if let (Some(Value::Array(items)), Some(Value::Array(applied))) =
            (object.pointer_mut(list), config.pointer(list))
        {
            reorder(items, applied);
        }
    }
    entries[own].paths = wanted.into_keys().collect();
    store(object, entries);
    Ok(())
}

/// Puts the applied items in the order in which they were applied. The others keep their places.
fn reorder(items: &mut [Value], applied: &[Value]) {
    let steps: Vec<_> = applied.iter().map(step_to).collect();
    let places = items.iter_mut().filter(|it| steps.contains(&step_to(it)));
    for (place, item) in places.zip(applied) {
        place.clone_from(item);
    }
}

/// Gives `manager` the fields in which `new` differs from `old`.
pub(super) fn update(old: &Value, new: &mut Value, manager: Manager<'_>) {
    let states_owners = new["metadata"]["managedFields"]
        .as_array()
        .is_some_and(|it| !it.is_empty());
    let mut entries = entries(if states_owners { new } else { old });
    let (before, after) = (leaves(old), leaves(new));
    for entry in &mut entries {
        entry.paths.retain(|path| {
            before.get(path) == after.get(path) || !after.contains_key(path) && exists(new, path)
        });
    }
    let changed = after
        .iter()
        .filter(|(path, value)| before.get(*path) != Some(value));
    let own = place(&mut entries, manager, "Update", new);
    entries[own]
        .paths
        .extend(changed.map(|(path, _)| path.clone()));
    store(new, entries);
}

fn place(entries: &mut Vec<Entry>, manager: Manager<'_>, operation: &str, object: &Value) -> usize {
    let found = entries.iter().position(|Entry { head, .. }| {
        head["manager"] == manager.name
            && head["operation"] == operation
            && (head["subresource"] == "status") == manager.is_status
    });
    found.unwrap_or_else(|| {
        let mut head = json!({"manager": manager.name, "operation": operation, "apiVersion": object["apiVersion"]});
        if manager.is_status {
            head["subresource"] = json!("status");
        }
        entries.push(Entry { head, paths: BTreeSet::new() });
        entries.len() - 1
    })
}

fn entries(object: &Value) -> Vec<Entry> {
    fn collect(tree: &Value, path: &Path, paths: &mut BTreeSet<Path>) {
        let children = tree.as_object().into_iter().flatten();
        let mut children = children.filter(|(step, _)| *step != ".").peekable();
        if children.peek().is_none() && !path.is_empty() {
            paths.insert(path.clone());
        }
        for (step, child) in children {
            collect(
                child,
                &[&path[..], std::slice::from_ref(step)].concat(),
                paths,
            );
        }
    }

    let stored = object["metadata"]["managedFields"]
        .as_array()
        .into_iter()
        .flatten();
    let entry = |stored: &Value| {
        let mut paths = BTreeSet::new();
        collect(&stored["fieldsV1"], &Path::new(), &mut paths);
        Entry {
            head: stored.clone(),
            paths,
        }
    };
    stored.map(entry).collect()
}

fn store(object: &mut Value, entries: Vec<Entry>) {
    let stored =
        entries
            .into_iter()
            .filter(|it| !it.paths.is_empty())
            .map(|Entry { mut head, paths }| {
                let mut tree = json!({});
                for path in paths {
                    *path.iter().fold(&mut tree, |node, step| &mut node[step]) = json!({});
                }
                (head["fieldsType"], head["fieldsV1"]) = (json!("FieldsV1"), tree);
                head
            });
    object["metadata"]["managedFields"] = stored.collect();
}

/// Each value that is owned as a whole.
fn leaves(object: &Value) -> BTreeMap<Path, Value> {
    fn collect(value: &Value, path: &Path, leaves: &mut BTreeMap<Path, Value>) {
        let below = |step: String| [&path[..], &[step]].concat();
        let is_metadata = path.first().is_some_and(|it| it == "f:metadata");
        match value {
            Value::Null => {}
            Value::Object(fields) if !fields.is_empty() || is_metadata || path.is_empty() => {
                let is_owned = |name: &str| match path.len() {
                    0 => name != "apiVersion" && name != "kind",
                    1 if is_metadata => OWNED_METADATA.contains(&name),
                    _ => true,
                };
                for (name, child) in fields.iter().filter(|(name, _)| is_owned(name)) {
                    collect(child, &below(format!("f:{name}")), leaves);
                }
            }
            Value::Array(items) if is_metadata => {
                leaves.extend(
                    items
                        .iter()
                        .map(|item| (below(step_to(item)), item.clone())),
                );
            }
            _ => {
                leaves.insert(path.clone(), value.clone());
            }
        }
    }

    let mut leaves = BTreeMap::new();
    collect(object, &Path::new(), &mut leaves);
    leaves
}

/// The step to an owner reference or a finalizer.
fn step_to(item: &Value) -> String {
    match item.get("uid") {
        Some(uid) => format!("k:{}", json!({"uid": uid})),
        None => format!("v:{item}"),
    }
}

/// Whether anything lies at `path`.
fn exists(object: &Value, path: &[String]) -> bool {
    let found = path
        .iter()
        .try_fold(object, |node, step| match step.strip_prefix("f:") {
            Some(name) => node.get(name),
            None => node.as_array()?.iter().find(|it| step_to(it) == *step),
        });
    found.is_some()
}

fn set(node: &mut Value, path: &[String], value: Value) {
    let Some((step, rest)) = path.split_first() else {
        *node = value;
        return;
    };
    if let Some(name) = step.strip_prefix("f:") {
        if !node.is_object() {
            *node = Map::new().into();
        }
        return set(&mut node[name], rest, value);
    }
    let mut items = node.as_array().cloned().unwrap_or_default();
    match items.iter_mut().find(|it| step_to(it) == *step) {
        Some(item) => *item = value,
        None => items.push(value),
    }
    *node = items.into();
}

/// Also removes the maps and lists that this empties.
fn remove(node: &mut Value, path: &[String]) {
    match (node, path) {
        (Value::Array(items), [step]) => items.retain(|it| step_to(it) != *step),
        (Value::Object(fields), [step, rest @ ..]) => {
            let name = step.strip_prefix("f:").unwrap_or(step);
            let Some(child) = fields.get_mut(name) else {
                return;
            };
            remove(child, rest);
            if rest.is_empty() || [json!({}), json!([])].contains(child) {
                fields.remove(name);
            }
        }
        _ => {}
    }
}
