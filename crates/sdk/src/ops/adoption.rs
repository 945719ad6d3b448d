//! Whether an apply would make someone else's object go with the primary.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{
    ManagedFieldsEntry, ObjectMeta, OwnerReference,
};

/// Who has a better right to a live object.
#[derive(Debug, PartialEq)]
pub(super) enum OtherOwner<'a> {
    Controller(&'a OwnerReference),
    /// Whoever made it: the operator has never written it.
    Creator,
}

/// Who would lose `live` if `manager` gave it the owners in `wanted`.
pub(super) fn other_owner<'a>(
    wanted: &ObjectMeta,
    live: &'a ObjectMeta,
    manager: &str,
) -> Option<OtherOwner<'a>> {
    let entries = || {
        live.managed_fields
            .iter()
            .flatten()
            .filter(|it| it.subresource.is_none())
    };
    // Labelling someone's object does not make it the operator's.
    let has_maker = entries().any(|it| has_content(it) && it.manager.as_deref() != Some(manager));
    let is_ours = entries()
        .any(|it| it.manager.as_deref() == Some(manager) && (has_content(it) || !has_maker));
    match (controller(wanted), controller(live)) {
        (Some(new), Some(old)) if new.uid == old.uid => None,
        // The primary was made anew before the garbage collector had got to its children.
        (Some(new), Some(old)) if is_ours && new.kind == old.kind && new.name == old.name => None,
        (Some(_), Some(old)) => Some(OtherOwner::Controller(old)),
        // A further owner only makes an owned object live longer.
        (None, _) if owners(live).next().is_some() => None,
        _ => (owners(wanted).next().is_some() && !is_ours).then_some(OtherOwner::Creator),
    }
}

fn has_content(entry: &ManagedFieldsEntry) -> bool {
    let fields = entry.fields_v1.as_ref().and_then(|it| it.0.as_object());
    fields.is_some_and(|fields| fields.keys().any(|key| key != "f:metadata"))
}

fn owners(metadata: &ObjectMeta) -> impl Iterator<Item = &OwnerReference> {
    metadata.owner_references.iter().flatten()
}

fn controller(metadata: &ObjectMeta) -> Option<&OwnerReference> {
    owners(metadata).find(|owner| owner.controller == Some(true))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn owner(name: &str, uid: &str, controller: bool) -> Value {
        json!([{"apiVersion": "v1", "kind": "K", "name": name, "uid": uid, "controller": controller}])
    }

    #[test]
    fn a_label_does_not_make_a_strangers_object_ours() {
        let wanted = json!({"ownerReferences": owner("a", "1", true)});
        let live = json!({"managedFields": [
            {"manager": "them", "fieldsV1": {"f:data": {}}},
            {"manager": "us", "fieldsV1": {"f:metadata": {}}},
        ]});
        let [wanted, live] = [wanted, live].map(|it| serde_json::from_value(it).unwrap());
        assert_eq!(other_owner(&wanted, &live, "us"), Some(OtherOwner::Creator));
    }

    #[test]
    fn only_an_object_that_is_someone_elses_has_a_holder() {
        let (none, primary) = (json!([]), owner("a", "1", true));
        let (rival, forebear) = (owner("b", "2", true), owner("a", "0", true));
        let co_owner = owner("a", "1", false);
        for (wanted, live, written_by, expected) in [
            (&none, &none, "them", "nobody"),
            (&none, &rival, "them", "nobody"),
            (&primary, &none, "them", "stranger"),
            (&primary, &none, "us", "nobody"),
            (&primary, &primary, "them", "nobody"),
            (&primary, &rival, "us", "b"),
            (&primary, &forebear, "us", "nobody"),
            (&primary, &forebear, "them", "a"),
            (&co_owner, &none, "them", "stranger"),
            (&co_owner, &rival, "them", "nobody"),
        ] {
            let metadata = |owners| -> ObjectMeta {
                let managers = json!([{"manager": written_by}]);
                let metadata = json!({"ownerReferences": owners, "managedFields": managers});
                serde_json::from_value(metadata).unwrap()
            };
            let stored = metadata(live);
            let found = match other_owner(&metadata(wanted), &stored, "us") {
                None => "nobody",
                Some(OtherOwner::Creator) => "stranger",
                Some(OtherOwner::Controller(owner)) => &owner.name,
            };
            assert_eq!(found, expected, "{wanted} over {live} by {written_by}");
        }
    }
}
