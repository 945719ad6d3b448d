//! The manifests that `impact -f` asks about.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use knockon_core::TypeKey;
use serde_json::{Value, json};

use knockon_api::explain::{ImpactQuestion, ObjectRef};

use crate::kinds::Kinds;

const MAX_FILE_MIB: u64 = 16;

/// The text of a file, or of standard input if the path is `-`.
pub(crate) fn read(path: &Path) -> Result<String> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let (limit, mut bytes) = (MAX_FILE_MIB << 20, Vec::new());
    let length = source.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(length as u64 <= limit, "it is over {MAX_FILE_MIB} MiB");
    String::from_utf8(bytes).map_err(|_| anyhow!("it is not UTF-8"))
}

/// A question for each object in `yaml`. Those that name no namespace are in `namespace`.
pub(crate) fn questions(yaml: &str, kinds: &Kinds, namespace: &str) -> Result<Vec<ImpactQuestion>> {
    let documents: Vec<Value> =
        serde_saphyr::from_str_multiple(yaml.trim_start_matches('\u{feff}'))
            // The further lines quote the file, which may hold a Secret.
            .map_err(|error| anyhow!("{}", error.to_string().lines().next().unwrap_or_default()))?;
    let mut objects = Vec::new();
    for mut document in documents.into_iter().filter(|it| !it.is_null()) {
        let is_list = document["kind"]
            .as_str()
            .is_some_and(|it| it.ends_with("List"));
        match document.get_mut("items") {
            Some(Value::Array(items)) if is_list => objects.append(items),
            _ => objects.push(document),
        }
    }
    ensure!(!objects.is_empty(), "it holds no object");
    let numbered = (1..).zip(objects);
    numbered
        .map(|(n, object)| {
            question(object, kinds, namespace).with_context(|| format!("object {n}"))
        })
        .collect()
}

fn question(mut manifest: Value, kinds: &Kinds, namespace: &str) -> Result<ImpactQuestion> {
    let field = |pointer: &str| {
        let value = manifest.pointer(pointer).and_then(Value::as_str);
        value
            .filter(|it| !it.is_empty())
            .ok_or_else(|| anyhow!("it has no {}", pointer[1..].replace('/', ".")))
    };
    let (type_, namespaced) = kinds.of_manifest(field("/apiVersion")?, field("/kind")?)?;
    let namespace = field("/metadata/namespace").unwrap_or(namespace);
    let object = ObjectRef {
        namespace: if namespaced { namespace } else { "" }.to_owned(),
        name: field("/metadata/name")?.to_owned(),
        type_,
    };
    if TypeKey::local(&object.type_.group, "", &object.type_.resource).is_always_sensitive() {
        let mut metadata = manifest["metadata"].take();
        metadata["annotations"].take();
        manifest = json!({"metadata": metadata});
    }
    Ok(ImpactQuestion {
        object,
        proposed: Some(manifest),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kinds::tests::kinds;

    const SECRET: &str = "apiVersion: v1\nkind: Secret\nstringData: {password: hunter2}\n\
        metadata:\n  name: db\n  labels: {app: x}\n  annotations: {copy: hunter2}\n";

    #[test]
    fn a_secrets_values_stay_on_this_machine() {
        let sent = json!(questions(SECRET, &kinds(), "n").unwrap()).to_string();
        assert!(sent.contains(r#""app":"x""#) && !sent.contains("hunter2"));
        let broken = questions(&SECRET.replace("2}\nm", "2\nm"), &kinds(), "n");
        assert!(!format!("{:#}", broken.unwrap_err()).contains("hunter2"));
    }

    #[test]
    fn files_are_read_as_people_save_them() {
        let list = "kind: List\nitems:\n- {apiVersion: a.dev/v1, kind: Target, metadata: {name: a, namespace: m}}";
        let yaml = format!("\u{feff}# Two\n---\n---\n{SECRET}---\n{list}\n---\n");
        let asked = questions(&yaml.replace('\n', "\r\n"), &kinds(), "n").unwrap();
        let names: Vec<_> = asked
            .iter()
            .map(|it| it.object.place().to_string())
            .collect();
        assert_eq!(names, ["n/db", "m/a"]);
    }

    #[test]
    fn a_fault_names_its_object() {
        for (yaml, expected) in [
            ("# Nothing".to_owned(), "it holds no object"),
            (
                format!("{SECRET}---\nwords"),
                "object 2: it has no apiVersion",
            ),
            (
                SECRET.replace("name: db", "nmae: db"),
                "object 1: it has no metadata.name",
            ),
        ] {
            let error = questions(&yaml, &kinds(), "n").unwrap_err();
            assert_eq!(format!("{error:#}"), expected);
        }
    }
}
