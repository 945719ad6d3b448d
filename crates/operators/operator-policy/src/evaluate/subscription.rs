//! The Subscription, and what OLM says about resolving it.

use kube::ResourceExt;
use kube::core::ObjectMeta;
use serde_json::json;

use super::{Action, Outcome, removal};
use crate::api::{Fields, UpgradeApproval};
use crate::compare;
use crate::finding::{Entry, Finding, listed, topic};
use crate::olm::{Subscription, SubscriptionCondition};
use crate::resolve::Intent;

/// The key of the label and of the annotation that mark a Subscription as a policy's.
pub const MANAGED: &str = "operatorpolicy.policy.open-cluster-management.io/managed";

const UNSATISFIABLE: &str = "ConstraintsNotSatisfiable";

/// A violation if the Subscription is absent or differs from the policy.
pub fn violation(
    intent: &Intent,
    live: Option<&Subscription>,
    group_is_right: bool,
) -> Option<Outcome<Subscription>> {
    let Some(live) = live else {
        let missing = Finding::missing::<Subscription>(&intent.namespace, &intent.package);
        // Under a wrong group OLM would install the operator with the wrong reach.
        return Some(Outcome::violation(
            missing,
            intent.enforce && group_is_right,
            Action::Create(wanted(intent)),
        ));
    };
    let spec = compare::patch(&wanted_spec(intent), &live.spec);
    let is_marked =
        live.labels().get(MANAGED).is_some_and(String::is_empty) && is_managed_by(live, intent);
    let mark = (intent.enforce && !is_marked).then_some("the managed label and annotation");
    if spec.is_empty() && mark.is_none() {
        return None;
    }
    let mismatch = Finding::mismatch(live, &listed(spec.keys().map(String::as_str).chain(mark)));
    let metadata = json!({"labels": {MANAGED: ""}, "annotations": {MANAGED: intent.manager}});
    let update = Action::Update(live.clone(), json!({"metadata": metadata, "spec": spec}));
    Some(Outcome::violation(mismatch, intent.enforce, update))
}

/// The finding for a Subscription that matches the policy; none if the earlier one stands.
pub fn resolution(live: &Subscription, has_earlier_finding: bool) -> Option<Finding> {
    let Some(failure) = failure(live) else {
        return Some(Finding::matches(live));
    };
    let message = if own_constraints(live).is_some() {
        // OLM reorders the clauses of its message, and quoting it would make an Event each time.
        "the Subscription's constraints cannot be satisfied; its status has the details".into()
    } else if failure.reason == UNSATISFIABLE && has_earlier_finding {
        return None;
    } else {
        format!("OLM cannot resolve the Subscription: {}", failure.message)
    };
    let finding = Finding::new(topic::SUBSCRIPTION, false, &failure.reason, message);
    Some(finding.with([Entry::bad(live, &failure.reason)]))
}

pub fn mustnothave(intent: &Intent, live: Option<&Subscription>) -> Outcome<Subscription> {
    let absent = removal::not_present::<Subscription>(&intent.namespace, &intent.package);
    removal::evaluate(
        intent,
        intent.removal.subscriptions,
        live.cloned().as_slice(),
        absent,
    )
}

pub fn is_managed_by(subscription: &Subscription, intent: &Intent) -> bool {
    subscription.annotations().get(MANAGED) == Some(&intent.manager)
}

/// OLM's message about unsatisfiable constraints, if they are this Subscription's. OLM puts one
/// failure on every Subscription in the namespace.
pub fn own_constraints(live: &Subscription) -> Option<&str> {
    let message = &failure(live)
        .filter(|failure| failure.reason == UNSATISFIABLE)?
        .message;
    let (name, namespace) = (live.name_any(), live.namespace().unwrap_or_default());
    let mentions = |phrase: String| {
        message.split(&phrase).skip(1).any(|rest| {
            rest.chars()
                .next()
                .is_none_or(|c| c.is_whitespace() || matches!(c, ',' | ':'))
        })
    };
    let is_about =
        |noun| mentions(format!("{noun} {name}")) || mentions(format!("{noun} {namespace}/{name}"));
    (is_about("subscription") || is_about("package")).then_some(message)
}

fn failure(live: &Subscription) -> Option<&SubscriptionCondition> {
    let mut conditions = live.status.conditions.iter();
    conditions.find(|condition| condition.type_ == "ResolutionFailed" && condition.status == "True")
}

fn wanted_spec(intent: &Intent) -> Fields {
    let mut spec = intent.subscription.clone();
    if intent.enforce {
        // Under Manual the policy approves each plan itself, and can refuse a version.
        let takes_all = intent.upgrade_approval == UpgradeApproval::Automatic
            && intent.allowed.versions.is_empty();
        spec.insert(
            "installPlanApproval".into(),
            if takes_all { "Automatic" } else { "Manual" }.into(),
        );
    }
    spec
}

fn wanted(intent: &Intent) -> Subscription {
    Subscription {
        metadata: ObjectMeta {
            name: Some(intent.package.clone()),
            namespace: Some(intent.namespace.clone()),
            labels: Some([(MANAGED.into(), String::new())].into()),
            annotations: Some([(MANAGED.into(), intent.manager.clone())].into()),
            ..ObjectMeta::default()
        },
        spec: wanted_spec(intent),
        ..Subscription::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{failing, intent, summary, verdict};

    #[test]
    fn it_is_created_only_under_the_right_group() {
        let judge =
            |group_is_right| summary(&violation(&intent(json!({})), None, group_is_right).unwrap());
        assert_eq!(judge(true), "False SubscriptionMissing, create");
        assert_eq!(judge(false), "False SubscriptionMissing");
    }

    #[test]
    fn approval_is_automatic_only_if_every_upgrade_is_allowed() {
        let approval = |spec| {
            wanted(&intent(spec))
                .field("installPlanApproval")
                .to_owned()
        };
        assert_eq!(
            approval(json!({"upgradeApproval": "Automatic", "versions": [" , "]})),
            "Automatic"
        );
        assert_eq!(
            approval(json!({"upgradeApproval": "Automatic", "versions": ["v1"]})),
            "Manual"
        );
        assert_eq!(approval(json!({})), "Manual");
    }

    #[test]
    fn only_enforce_asks_for_the_mark_and_the_approval() {
        let enforce = intent(json!({}));
        let inform = Intent {
            enforce: false,
            ..enforce.clone()
        };
        let mut unmarked = wanted(&enforce);
        assert!(violation(&enforce, Some(&unmarked), true).is_none());
        unmarked.metadata.labels = None;
        for live in [unmarked, wanted(&inform)] {
            assert!(violation(&inform, Some(&live), true).is_none());
            let outcome = violation(&enforce, Some(&live), false).unwrap();
            assert_eq!(summary(&outcome), "False SubscriptionMismatch, update");
        }
    }

    #[test]
    fn a_failure_is_its_own_only_if_it_is_named_in_full() {
        let is_own = |message| own_constraints(&failing(UNSATISFIABLE, message)).is_some();
        for message in [
            "subscription quay exists",
            "in package quay, x",
            "package ops/quay: x",
            "by subscription quay",
        ] {
            assert!(is_own(message), "{message}");
        }
        for message in [
            "subscription quay-bridge exists",
            "package other/quay",
            "quay",
            "package quay.v1",
        ] {
            assert!(!is_own(message), "{message}");
        }
    }

    #[test]
    fn anothers_constraints_leave_the_finding_alone() {
        let anothers = failing(UNSATISFIABLE, "subscription other exists");
        assert_eq!(resolution(&anothers, true), None);
        assert!(
            resolution(&anothers, false)
                .unwrap()
                .message
                .contains("subscription other exists")
        );

        let other_failure =
            resolution(&failing("ErrorPreventedResolution", "no catalog"), true).unwrap();
        assert_eq!(verdict(&other_failure), "False ErrorPreventedResolution");
        assert!(other_failure.message.contains("no catalog"));
    }
}
