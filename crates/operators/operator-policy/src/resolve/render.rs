//! Renders the three templated fields of a policy.

use kube::ResourceExt;
use serde_json::json;

use super::Invalid;
use crate::api::{Fields, OperatorPolicy};
use crate::secrecy::Secrets;
use crate::template::{Answers, Lookup, Renderer, Stop, parse_bool};

const DISABLE_TEMPLATES: &str = "policy.open-cluster-management.io/disable-templates";

/// A policy's templated fields after rendering, not yet validated.
pub struct Rendered {
    pub(super) versions: Vec<String>,
    pub(super) subscription: Result<Fields, Invalid>,
    pub(super) group: Option<Result<Fields, String>>,
    pub secrets: Secrets,
}

impl Rendered {
    /// Fails with the next lookup that `answers` lacks.
    pub fn of(policy: &OperatorPolicy, answers: &Answers) -> Result<Self, Box<Lookup>> {
        let spec = &policy.spec;
        if json!([spec.subscription, spec.operator_group, spec.versions])
            .to_string()
            .contains("{{hub")
        {
            let message = "the policy has unresolved hub templates, which only the hub can resolve";
            return Ok(Self::invalid(Invalid::Halt(message.into())));
        }
        let disabled = policy
            .annotations()
            .get(DISABLE_TEMPLATES)
            .and_then(|text| parse_bool(text));
        if disabled == Some(true) {
            return Ok(Self {
                versions: spec
                    .versions
                    .iter()
                    .flat_map(|entry| split(entry))
                    .collect(),
                subscription: Ok(spec.subscription.clone()),
                group: spec.operator_group.clone().map(Ok),
                secrets: Secrets::default(),
            });
        }

        let mut renderer = Renderer::new(answers);
        let required = versions(&mut renderer, &spec.versions).and_then(|versions| {
            Ok((
                versions,
                renderer.fields("spec.subscription", &spec.subscription)?,
            ))
        });
        let (versions, subscription) = match answered(required)? {
            Ok(both) => both,
            Err(cause) => return Ok(Self::invalid(Invalid::Unresolved(cause))),
        };
        let group = (spec.operator_group.as_ref())
            .map(|group| answered(renderer.fields("spec.operatorGroup", group)))
            .transpose()?;
        Ok(Self {
            versions,
            subscription: Ok(subscription),
            group,
            secrets: renderer.secrets,
        })
    }

    fn invalid(invalid: Invalid) -> Self {
        Self {
            versions: Vec::new(),
            subscription: Err(invalid),
            group: None,
            secrets: Secrets::default(),
        }
    }
}

fn answered<T>(result: Result<T, Stop>) -> Result<Result<T, String>, Box<Lookup>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(Stop::Failed(cause)) => Ok(Err(cause)),
        Err(Stop::Needs(lookup)) => Err(lookup),
    }
}

fn versions(renderer: &mut Renderer, entries: &[String]) -> Result<Vec<String>, Stop> {
    let mut versions = Vec::new();
    for (i, entry) in entries.iter().enumerate() {
        let path = format!("spec.versions[{i}]");
        let names = split(&renderer.item(&path, entry)?);
        if renderer.secrets.field_holding(&path).is_some() {
            renderer.secrets.add(&path, &json!(names));
        }
        versions.extend(names);
    }
    Ok(versions)
}

/// An entry can be a file's content, by way of a ConfigMap, byte-order mark and all.
fn split(entry: &str) -> Vec<String> {
    entry
        .split(',')
        .map(|name| name.trim_start_matches('\u{feff}').trim())
        .filter(|name| !name.is_empty())
        .map(str::to_owned)
        .collect()
}
