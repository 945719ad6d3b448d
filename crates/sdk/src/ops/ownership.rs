//! Taking fields from other managers, so that an apply can remove them.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry, ObjectMeta, Time},
    jiff::Timestamp,
};
use serde_json::{Map, Value, json};

use super::write;
use crate::{error::Error, scope::Scope};

/// A set of fields as `managedFields` writes it: `{}` is a member, and so is a value with `.`.
type Fields = Map<String, Value>;

/// The managers whose fields are taken.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FromManagers<'a> {
    All,
    Named(&'a [&'a str]),
}

impl FromManagers<'_> {
    fn include(self, entry: &ManagedFieldsEntry) -> bool {
        match self {
            Self::All => true,
            Self::Named(names) => entry
                .manager
                .as_deref()
                .is_some_and(|it| names.contains(&it)),
        }
    }
}

pub(crate) fn applied_fields<'a>(
    scope: &Scope,
    metadata: &'a ObjectMeta,
) -> Option<&'a ManagedFieldsEntry> {
    let manager = &scope.run.state.operator.manager;
    entries(metadata)
        .iter()
        .find(|entry| is_apply_by(entry, manager))
}

pub(crate) async fn take_fields(
    scope: &Scope,
    metadata: &ObjectMeta,
    from: FromManagers<'_>,
    paths: &[Vec<&str>],
) -> Result<(), Error> {
    let blank = ManagedFieldsEntry {
        manager: Some(scope.run.state.operator.manager.clone()),
        operation: Some("Apply".into()),
        api_version: Some(scope.kind.api_version()),
        fields_type: Some("FieldsV1".into()),
        time: Some(Time(Timestamp::now())),
        ..Default::default()
    };
    let ours = applied_fields(scope, metadata).unwrap_or(&blank);
    if let Some(entries) = transfer(entries(metadata), ours, from, paths) {
        let patch = json!({"metadata": {"managedFields": entries}});
        write::patch(scope, metadata, patch).await?;
    }
    Ok(())
}

fn entries(metadata: &ObjectMeta) -> &[ManagedFieldsEntry] {
    metadata.managed_fields.as_deref().unwrap_or_default()
}

fn is_apply_by(entry: &ManagedFieldsEntry, manager: &str) -> bool {
    entry.manager.as_deref() == Some(manager)
        && entry.operation.as_deref() == Some("Apply")
        && entry.subresource.is_none()
}

/// The entries after moving everything at `paths` to `ours`; `None` if there is nothing to move.
fn transfer(
    entries: &[ManagedFieldsEntry],
    ours: &ManagedFieldsEntry,
    from: FromManagers,
    paths: &[Vec<&str>],
) -> Option<Vec<ManagedFieldsEntry>> {
    let mut taken = Fields::new();
    let mut result = Vec::new();
    for entry in entries.iter().filter(|entry| *entry != ours) {
        let mut fields = fields_of(entry);
        for path in paths.iter().filter(|_| from.include(entry)) {
            unite(
                &mut taken,
                take(&mut fields, path, from == FromManagers::All),
            );
        }
        result.extend((!fields.is_empty()).then(|| with_fields(entry, fields)));
    }
    if taken.is_empty() {
        return None;
    }
    unite(&mut taken, fields_of(ours));
    result.push(with_fields(ours, taken));
    Some(result)
}

fn fields_of(entry: &ManagedFieldsEntry) -> Fields {
    let fields = entry
        .fields_v1
        .as_ref()
        .and_then(|fields| fields.0.as_object());
    fields.cloned().unwrap_or_default()
}

fn with_fields(entry: &ManagedFieldsEntry, fields: Fields) -> ManagedFieldsEntry {
    ManagedFieldsEntry {
        fields_v1: Some(FieldsV1(fields.into())),
        ..entry.clone()
    }
}

/// Removes and returns the part of `fields` that lies at `path`.
fn take(fields: &mut Fields, path: &[&str], spare_metadata: bool) -> Fields {
    let (step, rest) = path.split_first().map_or((None, path), |(step, rest)| {
        (Some(format!("f:{step}")), rest)
    });
    let mut taken = Fields::new();
    fields.retain(|key, value| {
        let Value::Object(below) = value else {
            return true;
        };
        let on_path = match &step {
            Some(step) => key == step && (rest.is_empty() || !below.is_empty()),
            None => !spare_metadata || key != "f:metadata" || below.is_empty(),
        };
        if !on_path {
            return true;
        }
        let is_leaf = below.is_empty();
        let part = take(below, rest, spare_metadata);
        if is_leaf || !part.is_empty() {
            taken.insert(key.clone(), part.into());
        }
        !below.is_empty()
    });
    taken
}

fn unite(fields: &mut Fields, other: Fields) {
    for (key, value) in other {
        match (fields.get_mut(&key), value) {
            (Some(Value::Object(below)), Value::Object(more)) => {
                if below.is_empty() != more.is_empty() {
                    below.insert(".".into(), json!({}));
                }
                unite(below, more);
            }
            (_, value) => {
                fields.insert(key, value);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(manager: &str, fields: &Value) -> ManagedFieldsEntry {
        serde_json::from_value(json!({"manager": manager, "fieldsV1": fields})).unwrap()
    }

    #[test]
    fn only_the_named_paths_change_hands() {
        let template = json!({"f:metadata": {"f:annotations": {"f:restarted": {}}}});
        let ours = entry("us", &json!({"f:spec": {"f:volume": {}}}));
        let entries = [
            entry("editor", &json!({"f:spec": {"f:volume": {"f:size": {}}}})),
            entry(
                "predecessor",
                &json!({
                    "f:metadata": {"f:labels": {".": {}, "f:team": {}, "f:other": {}}},
                    "f:spec": {"f:replicas": {}, "f:template": template},
                }),
            ),
            ours.clone(),
        ];
        let paths = [
            vec!["spec"],
            vec!["metadata", "labels", "team"],
            vec!["absent"],
        ];
        let after = transfer(&entries, &ours, FromManagers::All, &paths).unwrap();
        let expected = [
            entry(
                "predecessor",
                &json!({
                    "f:metadata": {"f:labels": {".": {}, "f:other": {}}},
                    "f:spec": {"f:template": template},
                }),
            ),
            entry(
                "us",
                &json!({
                    "f:metadata": {"f:labels": {"f:team": {}}},
                    "f:spec": {"f:replicas": {}, "f:volume": {".": {}, "f:size": {}}},
                }),
            ),
        ];
        assert_eq!(after, expected);
        assert_eq!(transfer(&after, &after[1], FromManagers::All, &paths), None);
    }

    #[test]
    fn a_named_manager_hands_over_nested_metadata_and_others_keep_theirs() {
        let theirs = json!({"f:spec": {"f:service": {"f:metadata": {"f:labels": {"f:a": {}}}}}});
        let editor = entry("editor", &json!({"f:spec": {"f:paused": {}}}));
        let after = transfer(
            &[entry("predecessor", &theirs), editor.clone()],
            &entry("us", &json!({})),
            FromManagers::Named(&["predecessor"]),
            &[vec!["spec"]],
        );
        assert_eq!(after, Some(vec![editor, entry("us", &theirs)]));
    }
}
