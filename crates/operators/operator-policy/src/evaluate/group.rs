//! The OperatorGroup. OLM installs nothing in a namespace that lacks exactly one.

use kube::ResourceExt;
use kube::core::ObjectMeta;
use serde_json::json;

use super::{Action, Outcome, removal};
use crate::api::{GroupRemoval, Removal};
use crate::compare;
use crate::finding::{Entry, Finding, NO_NAME, listed, topic};
use crate::olm::OperatorGroup;
use crate::resolve::Intent;

pub fn musthave(intent: &Intent, groups: &[OperatorGroup]) -> Outcome<OperatorGroup> {
    let group = match groups {
        [] => {
            let missing = Finding::missing::<OperatorGroup>(&intent.namespace, wanted_name(intent));
            return Outcome::violation(missing, intent.enforce, Action::Create(wanted(intent)));
        }
        [group] => group,
        several => return too_many(several).into(),
    };
    match (&intent.group, is_the_policys(intent, group)) {
        (None, true) => Finding::matches(group).into(),
        (None, false) => {
            let message = "the policy specifies no OperatorGroup, and uses the one that exists";
            let finding =
                Finding::new(topic::GROUP, true, "PreexistingOperatorGroupFound", message);
            finding.with([Entry::found(group)]).into()
        }
        (Some(wanted), false) => {
            let missing = Entry::missing::<OperatorGroup>(&intent.namespace, &wanted.name);
            Finding::mismatch(group, "name").with([missing]).into()
        }
        (Some(wanted), true) => {
            let patch = compare::patch(&wanted.spec, &group.spec);
            if patch.is_empty() {
                return Finding::matches(group).into();
            }
            let mismatch = Finding::mismatch(group, &listed(patch.keys()));
            let update = Action::Update(group.clone(), json!({"spec": patch}));
            Outcome::violation(mismatch, intent.enforce, update)
        }
    }
}

/// Whether the namespace's Subscriptions can decide the group's fate.
pub fn removal_depends_on_use(intent: &Intent, groups: &[OperatorGroup]) -> bool {
    groups.len() == 1 && intent.removal.operator_groups == GroupRemoval::DeleteIfUnused
}

/// `subscriptions` are the names of all those in the namespace.
pub fn mustnothave(
    intent: &Intent,
    groups: &[OperatorGroup],
    subscriptions: &[String],
) -> Outcome<OperatorGroup> {
    let absent = || removal::not_present::<OperatorGroup>(&intent.namespace, wanted_name(intent));
    let finding = match groups {
        [] => absent(),
        [_, _, ..] => too_many(groups),
        _ if intent.removal.operator_groups == GroupRemoval::Keep => {
            removal::kept(groups, removal::AS_ASKED)
        }
        _ if subscriptions.iter().any(|name| *name != intent.package) => {
            removal::kept(groups, "another Subscription uses it")
        }
        [group] if !is_the_policys(intent, group) => absent(),
        [group] if !group.owner_references().is_empty() => removal::kept(groups, "it has an owner"),
        _ => return removal::evaluate(intent, Removal::Delete, groups, absent()),
    };
    finding.into()
}

fn too_many(groups: &[OperatorGroup]) -> Finding {
    let message = "the namespace has more than one OperatorGroup";
    let entries = groups.iter().map(|group| {
        Entry::bad(
            group,
            "There is more than one OperatorGroup in this namespace",
        )
    });
    Finding::new(topic::GROUP, false, "TooManyOperatorGroups", message).with(entries)
}

fn is_the_policys(intent: &Intent, group: &OperatorGroup) -> bool {
    match &intent.group {
        Some(wanted) => group.metadata.name.as_ref() == Some(&wanted.name),
        None => group.metadata.generate_name == Some(name_prefix(intent)),
    }
}

fn name_prefix(intent: &Intent) -> String {
    format!("{}-", intent.namespace)
}

fn wanted_name(intent: &Intent) -> &str {
    intent.group.as_ref().map_or(NO_NAME, |group| &group.name)
}

fn wanted(intent: &Intent) -> OperatorGroup {
    let mut group = OperatorGroup {
        metadata: ObjectMeta {
            namespace: Some(intent.namespace.clone()),
            ..ObjectMeta::default()
        },
        ..OperatorGroup::default()
    };
    match &intent.group {
        Some(wanted) => {
            group.metadata.name = Some(wanted.name.clone());
            group.spec.clone_from(&wanted.spec);
        }
        None => group.metadata.generate_name = Some(name_prefix(intent)),
    }
    group
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{entries, intent, object, summary};

    fn generated() -> OperatorGroup {
        object("ops-abcde", json!({"metadata": {"generateName": "ops-"}}))
    }

    fn specified() -> Intent {
        intent(json!({"operatorGroup": {"name": "mine", "targetNamespaces": ["a", "b"]}}))
    }

    fn mine(targets: &[&str]) -> OperatorGroup {
        object(
            "mine",
            json!({"spec": {"targetNamespaces": targets, "serviceAccountName": "x"}}),
        )
    }

    #[test]
    fn without_a_specified_group_any_single_one_will_do() {
        let any = intent(json!({}));
        assert_eq!(
            summary(&musthave(&any, &[])),
            "False OperatorGroupMissing, create"
        );
        assert_eq!(entries(&musthave(&any, &[]).finding), ["- NonCompliant"]);
        assert_eq!(
            summary(&musthave(&any, &[generated()])),
            "True OperatorGroupMatches"
        );
        assert_eq!(
            summary(&musthave(&any, &[mine(&[])])),
            "True PreexistingOperatorGroupFound"
        );
        assert_eq!(
            summary(&musthave(&any, &[generated(), mine(&[])])),
            "False TooManyOperatorGroups"
        );
    }

    #[test]
    fn only_the_specified_group_is_updated() {
        assert_eq!(
            summary(&musthave(&specified(), &[mine(&["b", "a"])])),
            "True OperatorGroupMatches"
        );
        assert_eq!(
            summary(&musthave(&specified(), &[mine(&["a"])])),
            "False OperatorGroupMismatch, update"
        );
        let other = musthave(&specified(), &[generated()]);
        assert_eq!(summary(&other), "False OperatorGroupMismatch");
        assert_eq!(
            entries(&other.finding),
            ["ops-abcde NonCompliant", "mine NonCompliant"]
        );
        let inform = Intent {
            enforce: false,
            ..specified()
        };
        assert_eq!(
            summary(&musthave(&inform, &[mine(&["a"])])),
            "False OperatorGroupMismatch"
        );
        assert_eq!(
            summary(&musthave(&inform, &[])),
            "False OperatorGroupMissing"
        );
    }

    #[test]
    fn only_the_policys_unused_and_unowned_group_is_deleted() {
        let judge = |intent: &Intent, groups: &[OperatorGroup], subscription: &str| {
            summary(&mustnothave(intent, groups, &[subscription.to_owned()]))
        };
        let any = intent(json!({}));
        let keep = intent(json!({"removalBehavior": {"operatorGroups": "Keep"}}));
        let parent = json!({"apiVersion": "v1", "kind": "X", "name": "x", "uid": "1"});
        let owned = object("mine", json!({"metadata": {"ownerReferences": [parent]}}));

        assert_eq!(
            judge(&any, &[generated()], "quay"),
            "False OperatorGroupPresent, delete"
        );
        assert_eq!(
            judge(&specified(), &[mine(&[])], "quay"),
            "False OperatorGroupPresent, delete"
        );
        assert_eq!(judge(&keep, &[], "quay"), "True OperatorGroupNotPresent");
        assert_eq!(
            judge(&keep, &[generated(), mine(&[])], "quay"),
            "False TooManyOperatorGroups"
        );
        assert_eq!(
            judge(&keep, &[generated()], "quay"),
            "True OperatorGroupKept"
        );
        assert_eq!(judge(&any, &[mine(&[])], "other"), "True OperatorGroupKept");
        assert_eq!(
            judge(&any, &[mine(&[])], "quay"),
            "True OperatorGroupNotPresent"
        );
        assert_eq!(
            judge(&specified(), &[owned], "quay"),
            "True OperatorGroupKept"
        );
    }
}
