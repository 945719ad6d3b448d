//! `-f`: the manifests that a command is given, read as kubectl reads them.

mod documents;
mod sources;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail, ensure};
use clap::builder::BoolishValueParser;
use serde_json::Value;

use knockon_api::explain::ObjectRef;

use crate::{kinds::Kinds, output::note};

/// The flags that name manifests.
#[derive(Debug, clap::Args)]
pub(crate) struct Files {
    /// A file or folder of manifests, in YAML or JSON; - is standard input. Repeatable
    #[arg(short, long, env = "KNOCKON_FILENAME", value_name = "FILE")]
    filename: Vec<PathBuf>,

    /// Also read the folders within a folder
    #[arg(short = 'R', long, env = "KNOCKON_RECURSIVE", value_parser = BoolishValueParser::new())]
    recursive: bool,
}

/// What the files hold.
#[derive(Debug, Default)]
pub(crate) struct Bundle {
    /// In the order of the flags, of the names within a folder, and of the objects within a file.
    pub manifests: Vec<Manifest>,
    /// Where each unusable object is, and what is wrong with it.
    pub skipped: Vec<String>,
}

/// An object of a type that the API server knows, or that an earlier manifest defines.
#[derive(Debug)]
pub(crate) struct Manifest {
    pub object: ObjectRef,
    /// The object as it was written, a Secret's values included.
    pub body: Value,
}

impl Files {
    pub fn is_empty(&self) -> bool {
        self.filename.is_empty()
    }

    /// Objects that name no namespace are in `namespace`. Fails if a file cannot be parsed, or if no
    /// object is usable.
    pub fn read(&self, kinds: &Kinds, namespace: &str) -> Result<Bundle> {
        let (mut bundle, mut kinds) = (Bundle::default(), kinds.clone());
        let mut reader = sources::Reader::default();
        for path in sources::find(&self.filename, self.recursive)? {
            let name = sources::name(&path);
            let objects = reader
                .read(&path)
                .and_then(|text| documents::objects(&text))
                .with_context(|| format!("cannot use {name}"))?;
            for (number, body) in (1..).zip(objects) {
                kinds.learn(&body);
                match identify(&body, &kinds, namespace) {
                    Ok(object) => bundle.manifests.push(Manifest { object, body }),
                    Err(error) => bundle
                        .skipped
                        .push(format!("object {number} of {name}: {error}")),
                }
            }
        }
        if bundle.manifests.is_empty() {
            let given: Vec<_> = self.filename.iter().map(|it| sources::name(it)).collect();
            let Some((last, others)) = bundle.skipped.split_last() else {
                bail!("there is no object in {}", given.join(" or "));
            };
            note_skipped(others);
            bail!("cannot use {last}");
        }
        Ok(bundle)
    }
}

impl Bundle {
    /// Names the skipped objects, and fails if there are any. Like kubectl, a command does that
    /// after it has dealt with the rest.
    pub fn report_skipped(&self) -> Result<()> {
        note_skipped(&self.skipped);
        let (skipped, used) = (self.skipped.len(), self.manifests.len());
        ensure!(
            skipped == 0,
            "the answer leaves out {skipped} of {} objects",
            skipped + used
        );
        Ok(())
    }
}

fn note_skipped(skipped: &[String]) {
    for reason in skipped {
        note(format_args!("Skipped {reason}"));
    }
}

fn identify(body: &Value, kinds: &Kinds, namespace: &str) -> Result<ObjectRef> {
    let optional = |field: &str| match field.split('.').fold(body, |value, key| &value[key]) {
        Value::Null => Ok(None),
        Value::String(text) => Ok(Some(&**text).filter(|it| !it.is_empty())),
        _ => Err(anyhow!("its {field} is not a string; put it in quotes")),
    };
    let required = |field| optional(field)?.ok_or_else(|| anyhow!("it has no {field}"));
    let (type_, namespaced) = kinds.of_manifest(required("apiVersion")?, required("kind")?)?;
    let namespace = optional("metadata.namespace")?.unwrap_or(namespace);
    Ok(ObjectRef {
        namespace: if namespaced { namespace } else { "" }.to_owned(),
        name: required("metadata.name")?.to_owned(),
        type_,
    })
}
