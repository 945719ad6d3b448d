//! What `mustnothave` makes of the kinds that it can delete.

use kube::ResourceExt;

use super::{Action, Outcome};
use crate::api::Removal;
use crate::finding::{Entry, Finding, Subject, listed};
use crate::resolve::Intent;

pub const AS_ASKED: &str = "spec.removalBehavior says so";

/// `if_none` is the finding when there is nothing to remove.
pub fn evaluate<K: Subject>(
    intent: &Intent,
    behavior: Removal,
    objects: &[K],
    if_none: Finding,
) -> Outcome<K> {
    if objects.is_empty() {
        return if_none.into();
    }
    if behavior == Removal::Keep {
        return kept(objects, AS_ASKED).into();
    }
    let message = format!("{} is present but should not be", described(objects));
    let entries = objects
        .iter()
        .map(|object| Entry::bad(object, "Resource found but should not exist"));
    let present = Finding::about::<K>(false, "Present", message).with(entries);
    Outcome::violation(present, intent.enforce, Action::Delete(objects.to_vec()))
}

pub fn not_present<K: Subject>(namespace: &str, name: &str) -> Finding {
    let message = format!("the {} is not present", K::kind_name());
    Finding::about::<K>(true, "NotPresent", message).with([Entry::absent::<K>(namespace, name)])
}

pub fn kept<K: Subject>(objects: &[K], because: &str) -> Finding {
    let reason = format!("The {} stays because {because}", K::kind_name());
    let entries = objects
        .iter()
        .map(|object| Entry::good(object, &reason).counting_as(""));
    let message = format!("the {} is kept because {because}", K::kind_name());
    Finding::about::<K>(true, "Kept", message).with(entries)
}

pub fn is_deleting<K: Subject>(object: &K) -> bool {
    object.meta().deletion_timestamp.is_some()
}

/// The finding once every object that was not yet being deleted has been.
pub fn deleted<K: Subject>(objects: &[K]) -> Finding {
    let entries = objects.iter().map(|object| {
        if is_deleting(object) {
            Entry::bad(object, "The object is being deleted but has not gone yet").without_uid()
        } else {
            Entry::good(object, "K8s deletion success").without_uid()
        }
    });
    let finding = if objects.iter().any(is_deleting) {
        Finding::about::<K>(
            false,
            "Deleting",
            format!("{} is being deleted", described(objects)),
        )
    } else {
        Finding::about::<K>(
            true,
            "Deleted",
            format!("{} was deleted", described(objects)),
        )
    };
    finding.with(entries)
}

fn described<K: Subject>(objects: &[K]) -> String {
    format!(
        "the {} ({})",
        K::kind_name(),
        listed(objects.iter().map(ResourceExt::name_any))
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{entries, intent, object, summary, verdict};
    use crate::olm::ClusterServiceVersion as Csv;

    #[test]
    fn only_an_enforced_delete_removes_anything() {
        let csvs: [Csv; 2] = [object("v2", json!({})), object("v1", json!({}))];
        let judge = |action, behavior, csvs| {
            let intent = intent(json!({"remediationAction": action}));
            evaluate(&intent, behavior, csvs, not_present::<Csv>("ops", "quay"))
        };
        assert_eq!(
            summary(&judge("enforce", Removal::Delete, &[])),
            "True ClusterServiceVersionNotPresent"
        );
        assert_eq!(
            summary(&judge("Enforce", Removal::Delete, &csvs)),
            "False ClusterServiceVersionPresent, delete"
        );
        let informed = judge("inform", Removal::Delete, &csvs);
        assert_eq!(summary(&informed), "False ClusterServiceVersionPresent");
        assert!(informed.finding.message.contains("v1, v2"));
        let kept = judge("enforce", Removal::Keep, &csvs);
        assert_eq!(summary(&kept), "True ClusterServiceVersionKept");
        assert_eq!(entries(&kept.finding), ["v2 ", "v1 "]);
    }

    #[test]
    fn an_object_held_by_a_finalizer_is_still_a_violation() {
        let held = object(
            "v1",
            json!({"metadata": {"deletionTimestamp": "2030-01-01T00:00:00Z"}}),
        );
        let csvs: [Csv; 2] = [held, object("v2", json!({}))];
        let finding = deleted(&csvs);
        assert_eq!(verdict(&finding), "False ClusterServiceVersionDeleting");
        assert_eq!(entries(&finding), ["v1 NonCompliant", "v2 Compliant"]);
        assert!(
            finding
                .entries
                .iter()
                .all(|entry| entry.0.properties.is_none())
        );
        assert_eq!(
            verdict(&deleted(&csvs[1..])),
            "True ClusterServiceVersionDeleted"
        );
    }
}
