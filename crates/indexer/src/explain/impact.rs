//! Which primaries a change would wake.

use http::StatusCode;
use knockon_api::explain::{Impact, ImpactQuestion, ObjectRef, Type, Wake};
use knockon_core::{ObjectKey, Projection, RunKey};
use serde_json::Value;

use super::{Refusal, Snapshot, runs::query};

pub(super) fn impact(
    snapshot: &Snapshot<'_>,
    question: &ImpactQuestion,
) -> Result<Impact, Refusal> {
    let object = &question.object;
    snapshot.require_listing(object)?;
    let proposed = question.proposed.as_ref();
    let proposed = proposed.map(|it| named(it, object)).transpose()?;
    let (mut wakes, mut exists, mut selective) = (Vec::new(), None, false);
    for operator in snapshot.index.operators() {
        let views = snapshot.index.declaration(operator).map(|it| &it.views);
        let views = views.into_iter().flatten();
        for (type_key, view) in views.filter(|(it, _)| Type::from(*it) == object.type_) {
            let projected = proposed.as_ref().map(|json| Projection::new(view, json));
            let projected = projected.transpose().map_err(unusable)?;
            let key = ObjectKey {
                type_key: type_key.clone(),
                name: object.place(),
            };
            let facts = projected.as_ref().map(Projection::facts);
            let impact = snapshot.index.explain().impact(operator, &key, facts);
            exists = exists.max(impact.exists);
            selective |= impact.selective;
            for (primary, found_by) in impact.wakes {
                let operator = operator.clone();
                let key = RunKey { operator, primary };
                wakes.extend(snapshot.primary(&key).map(|primary| Wake {
                    primary,
                    query: found_by.as_ref().map(query),
                    spec_only: impact.by_generation,
                    paused: snapshot.index.is_paused(&key),
                }));
            }
        }
    }
    // An operator can read a type at several versions.
    wakes.sort_by(|a, b| a.primary.cmp(&b.primary));
    wakes.dedup_by(|a, b| a.primary == b.primary);
    Ok(Impact {
        object: object.clone(),
        absent: exists == Some(false),
        open: selective && proposed.is_none(),
        wakes,
        partial: snapshot.is_partial(),
    })
}

/// The manifest's JSON, with the name and namespace that were asked about.
fn named(manifest: &Value, object: &ObjectRef) -> Result<Vec<u8>, Refusal> {
    let mut manifest = manifest.clone();
    let metadata = manifest.get_mut("metadata").and_then(Value::as_object_mut);
    let metadata = metadata.ok_or_else(|| unusable("it has none"))?;
    metadata.insert("name".into(), object.name.clone().into());
    metadata.insert("namespace".into(), object.namespace.clone().into());
    Ok(manifest.to_string().into_bytes())
}

fn unusable(fault: impl std::fmt::Display) -> Refusal {
    let message = format!("cannot use the manifest's metadata: {fault}");
    Refusal::new(StatusCode::BAD_REQUEST, message)
}
