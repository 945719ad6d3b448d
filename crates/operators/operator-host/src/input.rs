//! Writing the input directory.

use std::{
    collections::BTreeMap,
    fmt::Write as _,
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::declaration::Named;

/// One list for each type and namespace, sorted by name, and a file for each Namespace.
pub(crate) fn lay_out(objects: BTreeMap<Named, Value>) -> Result<BTreeMap<PathBuf, Value>> {
    let mut files = BTreeMap::new();
    for (name, object) in objects {
        let path = path_of(&name).with_context(|| format!("cannot write {name}"))?;
        if name.resource.is("", "namespaces") {
            files.insert(path, object);
            continue;
        }
        let list = files.entry(path).or_insert_with(|| {
            let kind = format!("{}List", object["kind"].as_str().unwrap_or_default());
            json!({"apiVersion": name.resource.api_version(), "kind": kind, "items": []})
        });
        if let Some(items) = list["items"].as_array_mut() {
            items.push(object);
        }
    }
    Ok(files)
}

pub(crate) fn write(dir: &Path, files: &BTreeMap<PathBuf, Value>) -> Result<()> {
    for (path, content) in files {
        let file = dir.join(path);
        file.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&file, to_yaml(content)))
            .with_context(|| format!("cannot write the input {}", path.display()))?;
    }
    Ok(())
}

fn path_of(object: &Named) -> Result<PathBuf> {
    let resource = &object.resource;
    let group = if resource.group.is_empty() {
        "core"
    } else {
        &resource.group
    };
    let steps: &[&str] = match &*object.namespace {
        _ if resource.is("", "namespaces") => &["namespaces", &object.name, &object.name],
        "" => &["cluster-scoped-resources", group, &resource.plural],
        namespace => &["namespaces", namespace, group, &resource.plural],
    };
    for step in steps {
        let plain = !matches!(*step, "" | "." | "..") && !step.contains(['/', '\0']);
        ensure!(plain, "{step:?} cannot be one step of a path");
    }
    Ok(format!("{}.yaml", steps.join("/")).into())
}

/// JSON, which leaves no doubt about the type of a scalar, with escapes for the characters that YAML
/// forbids or takes for line ends.
fn to_yaml(value: &Value) -> String {
    let mut yaml = String::new();
    for c in value.to_string().chars() {
        match c {
            '\u{7f}'..='\u{9f}'
            | '\u{2028}'
            | '\u{2029}'
            | '\u{feff}'
            | '\u{fffe}'
            | '\u{ffff}' => {
                let _ = write!(yaml, "\\u{:04x}", u32::from(c));
            }
            _ => yaml.push(c),
        }
    }
    yaml
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::declaration::Resource;

    fn object(group: &str, plural: &str, namespace: &str, name: &str) -> (Named, Value) {
        let named = Named {
            resource: Resource::new(group, "v1", plural),
            namespace: namespace.into(),
            name: name.into(),
        };
        (named, json!({"kind": "Thing", "metadata": {"name": name}}))
    }

    #[test]
    fn objects_go_into_typed_lists_and_namespaces_into_their_own_files() {
        let (a, b) = (
            object("", "pods", "n", "a"),
            object("", "pods", "n", "../b"),
        );
        let (role, namespace) = (
            object("x.io", "roles", "", "a:b"),
            object("", "namespaces", "", "n"),
        );
        let files = lay_out([a.clone(), b.clone(), role.clone(), namespace.clone()].into());
        let expected = json!({
            "cluster-scoped-resources/x.io/roles.yaml":
                {"apiVersion": "x.io/v1", "kind": "ThingList", "items": [role.1]},
            "namespaces/n/core/pods.yaml":
                {"apiVersion": "v1", "kind": "ThingList", "items": [b.1, a.1]},
            "namespaces/n/n.yaml": namespace.1,
        });
        assert_eq!(json!(files.unwrap()), expected);
    }

    #[test]
    fn no_name_leads_out_of_the_directory() {
        for bad in ["..", "../..", "/etc", "a/b", "."] {
            let objects = [
                object("", "namespaces", "", bad),
                object("", "pods", bad, "a"),
                object(bad, "pods", "", "a"),
                object("", bad, "", "a"),
            ];
            for object in objects {
                assert!(lay_out([object].into()).is_err(), "{bad}");
            }
        }
    }

    #[test]
    fn any_text_survives_a_yaml_parser() {
        let value = json!({"a": "no\u{7f}\u{85}\u{2028}\u{ffff}\0 é😀", "b": "1e3"});
        assert_eq!(
            serde_saphyr::from_str::<Value>(&to_yaml(&value)).unwrap(),
            value
        );
    }
}
