//! Taking fields from other managers, so that an apply can remove them.

use k8s_openapi::{
    apimachinery::pkg::apis::meta::v1::{FieldsV1, ManagedFieldsEntry, Time},
    jiff::Timestamp,
};
use kube::ResourceExt;
use serde_json::{Map, Value, json};

use super::Objects;
use crate::{Error, Object};

/// A set of fields as `managedFields` writes it: `{}` is a member, and so is a value with `.`.
type Fields = Map<String, Value>;

/// The managers whose fields are taken.
#[derive(Clone, Copy, PartialEq)]
enum Donors<'a> {
    All,
    Named(&'a [&'a str]),
}

impl Donors<'_> {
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

impl<K: Object> Objects<K> {
    /// What the operator last applied to this object, and when; `None` if it never has.
    pub fn applied_fields<'a>(&self, object: &'a K) -> Option<&'a ManagedFieldsEntry> {
        let manager = &self.run.shared.operator.manager;
        object
            .managed_fields()
            .iter()
            .find(|entry| is_apply_by(entry, manager))
    }

    /// Makes the operator the only owner of what others have set at or below these paths, such as
    /// `["spec"]` or `["metadata", "labels", "team"]`. The next [`apply`](Self::apply) then removes
    /// whatever it leaves out: use this to undo additions, or to succeed another operator.
    ///
    /// A nested `metadata`, such as a pod template's, is spared unless a path leads into it.
    /// Nothing is sent if others own nothing there.
    pub async fn take_over(&self, object: &K, paths: &[Vec<&str>]) -> Result<(), Error> {
        self.take_fields(object, Donors::All, paths).await
    }

    /// As [`take_over`](Self::take_over), but only from the field managers of these names, and with
    /// every nested `metadata`. Use it to succeed an operator and leave other people's fields alone.
    pub async fn take_over_from(
        &self,
        object: &K,
        managers: &[&str],
        paths: &[Vec<&str>],
    ) -> Result<(), Error> {
        self.take_fields(object, Donors::Named(managers), paths)
            .await
    }

    async fn take_fields(
        &self,
        object: &K,
        donors: Donors<'_>,
        paths: &[Vec<&str>],
    ) -> Result<(), Error> {
        let blank = ManagedFieldsEntry {
            manager: Some(self.run.shared.operator.manager.clone()),
            operation: Some("Apply".into()),
            api_version: Some(self.kind.api_version()),
            fields_type: Some("FieldsV1".into()),
            time: Some(Time(Timestamp::now())),
            ..Default::default()
        };
        let ours = self.applied_fields(object).unwrap_or(&blank);
        if let Some(entries) = transfer(object.managed_fields(), ours, donors, paths) {
            let patch = json!({"metadata": {"managedFields": entries}});
            self.patch(object, patch).await?;
        }
        Ok(())
    }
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
    donors: Donors,
    paths: &[Vec<&str>],
) -> Option<Vec<ManagedFieldsEntry>> {
    let mut taken = Fields::new();
    let mut result = Vec::new();
    for entry in entries.iter().filter(|entry| *entry != ours) {
        let mut fields = fields_of(entry);
        for path in paths.iter().filter(|_| donors.include(entry)) {
            unite(&mut taken, take(&mut fields, path, donors == Donors::All));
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
        let after = transfer(&entries, &ours, Donors::All, &paths).unwrap();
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
        assert_eq!(transfer(&after, &after[1], Donors::All, &paths), None);
    }

    #[test]
    fn a_named_manager_hands_over_nested_metadata_and_others_keep_theirs() {
        let theirs = json!({"f:spec": {"f:service": {"f:metadata": {"f:labels": {"f:a": {}}}}}});
        let editor = entry("editor", &json!({"f:spec": {"f:paused": {}}}));
        let after = transfer(
            &[entry("predecessor", &theirs), editor.clone()],
            &entry("us", &json!({})),
            Donors::Named(&["predecessor"]),
            &[vec!["spec"]],
        );
        assert_eq!(after, Some(vec![editor, entry("us", &theirs)]));
    }
}
