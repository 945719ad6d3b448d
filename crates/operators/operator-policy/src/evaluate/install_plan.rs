//! InstallPlans. The related ones are those with OLM's label for the operator, and no others:
//! OLM sets owner references inconsistently, so they are never consulted.

use std::cmp::Reverse;

use kube::ResourceExt;

use super::coverage;
use crate::api::{Compliance, UpgradeApproval};
use crate::finding::{Entry, Finding, NO_NAME, listed, topic};
use crate::olm::{InstallPlan, Subscription, SubscriptionStatus};
use crate::resolve::Intent;

pub enum PlanDecision<'a> {
    Report(Finding),
    /// The policy may approve the current plan, if everything in it is covered.
    Consider(Candidate<'a>),
}

pub struct Candidate<'a> {
    pub plan: &'a InstallPlan,
    intent: &'a Intent,
    subscription: &'a Subscription,
    related: &'a [InstallPlan],
}

pub fn musthave<'a>(
    intent: &'a Intent,
    subscription: Option<&'a Subscription>,
    related: &'a [InstallPlan],
) -> PlanDecision<'a> {
    if related.is_empty() {
        return PlanDecision::Report(none_found(intent));
    }
    let report = |finding: Finding| PlanDecision::Report(finding.with(entries(intent, related)));
    let nothing_to_approve = || {
        let message = "no InstallPlan requires approval";
        report(Finding::new(
            topic::INSTALL_PLAN,
            true,
            "NoInstallPlansRequiringApproval",
            message,
        ))
    };
    let current = subscription.and_then(|live| Some((live, current_plan(&live.status, related)?)));
    let Some((subscription, plan)) = current else {
        return nothing_to_approve();
    };
    let status = &subscription.status;
    let is_upgrade = !status.installed_csv.is_empty();
    match plan.status.phase.as_str() {
        "Installing" => report(Finding::new(
            topic::INSTALL_PLAN,
            false,
            "InstallPlansInstalling",
            "the InstallPlan is installing",
        )),
        "Failed" if failure_concerns(plan, &status.current_csv) => {
            report(Finding::about::<InstallPlan>(
                false,
                "Failed",
                "the InstallPlan failed",
            ))
        }
        phase if phase != "RequiresApproval" || status.installed_csv == status.current_csv => {
            nothing_to_approve()
        }
        _ if plan.spec.approved => report(approved(status)),
        _ if !intent.enforce
            || (is_upgrade && intent.upgrade_approval == UpgradeApproval::None) =>
        {
            report(requires_approval(intent, plan, ""))
        }
        _ => PlanDecision::Consider(Candidate {
            plan,
            intent,
            subscription,
            related,
        }),
    }
}

impl Candidate<'_> {
    /// The finding for after the approval, or the one that refuses it.
    pub fn judge(&self, accepted_by_peers: &[String]) -> Result<Finding, Finding> {
        let intent = self.intent;
        let mut accepted: Vec<_> = accepted_by_peers.iter().map(String::as_str).collect();
        accepted.extend(coverage::accepted(
            &intent.allowed,
            intent.upgrade_approval,
            self.subscription,
        ));
        let uncovered = coverage::uncovered(self.plan, &accepted);
        let entries = entries(intent, self.related);
        if uncovered.is_empty() {
            return Ok(approved(&self.subscription.status).with(entries));
        }
        let refusal = format!(" but no enforced policy allows [{}]", listed(uncovered));
        Err(requires_approval(intent, self.plan, &refusal).with(entries))
    }
}

pub fn mustnothave(intent: &Intent, related: &[InstallPlan]) -> Finding {
    if related.is_empty() {
        return none_found(intent);
    }
    Finding::about::<InstallPlan>(
        true,
        "NotApplicable",
        "mustnothave does not apply to the InstallPlan",
    )
    .with(related.iter().map(Entry::ignored))
}

fn current_plan<'a>(
    status: &SubscriptionStatus,
    related: &'a [InstallPlan],
) -> Option<&'a InstallPlan> {
    let holds = |plan: &InstallPlan, csv: &String| {
        !csv.is_empty() && plan.spec.cluster_service_version_names.contains(csv)
    };
    let under_way = related.iter().filter(|plan| {
        holds(plan, &status.current_csv)
            && matches!(plan.status.phase.as_str(), "Installing" | "Complete")
    });
    under_way.min_by_key(|plan| plan.name_any()).or_else(|| {
        related
            .iter()
            .filter(|plan| holds(plan, &status.current_csv) || holds(plan, &status.installed_csv))
            .min_by_key(|plan| (Reverse(plan.spec.generation), plan.name_any()))
    })
}

/// A shared plan can fail on another operator's account.
fn failure_concerns(plan: &InstallPlan, csv: &str) -> bool {
    plan.spec.cluster_service_version_names.len() == 1
        || plan.status.plan.iter().any(|step| {
            step.resolving == csv && !matches!(step.status.as_str(), "Created" | "Present")
        })
}

fn none_found(intent: &Intent) -> Finding {
    let reason = "There are no relevant InstallPlans in this namespace";
    Finding::new(
        topic::INSTALL_PLAN,
        true,
        "NoInstallPlansFound",
        "no relevant InstallPlan was found",
    )
    .with([Entry::named::<InstallPlan>(
        &intent.namespace,
        NO_NAME,
        Compliance::Compliant,
        reason,
    )])
}

fn approved(status: &SubscriptionStatus) -> Finding {
    Finding::about::<InstallPlan>(
        true,
        "Approved",
        format!("the InstallPlan for {} was approved", status.current_csv),
    )
}

fn requires_approval(intent: &Intent, plan: &InstallPlan, refusal: &str) -> Finding {
    let csvs = listed(&plan.spec.cluster_service_version_names);
    let message = format!("an InstallPlan for [{csvs}] requires approval{refusal}");
    Finding::about::<InstallPlan>(
        intent.counts.upgrades_available.is_compliant(),
        "RequiresApproval",
        message,
    )
}

fn entries(intent: &Intent, related: &[InstallPlan]) -> Vec<Entry> {
    let entry = |plan: &InstallPlan| {
        let (phase, compliance) = match plan.status.phase.as_str() {
            phase @ "Complete" => (phase, Compliance::Compliant),
            phase @ ("RequiresApproval" | "Installing") => {
                (phase, intent.counts.upgrades_available)
            }
            "" => ("Unknown", Compliance::NonCompliant),
            phase => (phase, Compliance::NonCompliant),
        };
        Entry::live(plan, compliance, &format!("The InstallPlan is {phase}"))
    };
    related.iter().map(entry).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::fixtures::{self, intent, object, verdict};

    fn plan(name: &str, csvs: &[&str], phase: &str, generation: i64) -> InstallPlan {
        let spec = json!({"clusterServiceVersionNames": csvs, "generation": generation});
        object(name, json!({"spec": spec, "status": {"phase": phase}}))
    }

    fn subscription(installed: &str, current: &str) -> Subscription {
        let status = json!({"installedCSV": installed, "currentCSV": current});
        object(
            "quay",
            json!({"spec": {"startingCSV": current}, "status": status}),
        )
    }

    fn judge(spec: Value, subscription: &Subscription, plans: &[InstallPlan]) -> String {
        match musthave(&intent(spec), Some(subscription), plans) {
            PlanDecision::Report(finding) => verdict(&finding),
            PlanDecision::Consider(candidate) => match candidate.judge(&[]) {
                Ok(_) => format!("approve {}", candidate.plan.name_any()),
                Err(refusal) => refusal.message,
            },
        }
    }

    #[test]
    fn the_current_plan_is_one_under_way_or_else_the_latest() {
        let status = subscription("v1", "v2").status;
        let pick = |plans: &[InstallPlan]| current_plan(&status, plans).map(ResourceExt::name_any);
        let old = plan("a", &["v1"], "Complete", 1);
        let retry = plan("c", &["v2"], "Failed", 3);
        assert_eq!(pick(&[plan("x", &["other"], "Complete", 9)]), None);
        assert_eq!(pick(&[old.clone(), retry.clone()]).unwrap(), "c");
        assert_eq!(
            pick(&[old, plan("b", &["v2"], "Installing", 2), retry.clone()]).unwrap(),
            "b"
        );
        assert_eq!(
            pick(&[retry, plan("b", &["v2"], "Failed", 3)]).unwrap(),
            "b"
        );
    }

    #[test]
    fn each_entry_follows_its_phase() {
        let plans = ["Complete", "RequiresApproval", "Installing", "Failed", ""]
            .map(|phase| plan(phase, &[], phase, 0));
        let judge = |counts| {
            let intent = intent(json!({"complianceConfig": {"upgradesAvailable": counts}}));
            let PlanDecision::Report(finding) = musthave(&intent, None, &plans) else {
                panic!("nothing to approve")
            };
            assert_eq!(finding.entries[4].0.reason, "The InstallPlan is Unknown");
            fixtures::entries(&finding).join(", ")
        };
        let rest = "Failed NonCompliant,  NonCompliant";
        assert_eq!(
            judge("Compliant"),
            format!("Complete Compliant, RequiresApproval Compliant, Installing Compliant, {rest}")
        );
        assert_eq!(
            judge("NonCompliant"),
            format!(
                "Complete Compliant, RequiresApproval NonCompliant, Installing NonCompliant, {rest}"
            )
        );
    }

    #[test]
    fn a_shared_plan_fails_only_the_operator_whose_step_failed() {
        let mut shared = plan("a", &["v1", "other"], "Failed", 0);
        shared.status.plan = fixtures::from(json!([
            {"resolving": "v1", "status": "Created"},
            {"resolving": "v1", "status": "Present"},
            {"resolving": "other", "status": "Unknown"},
        ]));
        let plans = [shared];
        assert_eq!(
            judge(json!({}), &subscription("", "v1"), &plans),
            "True NoInstallPlansRequiringApproval"
        );
        assert_eq!(
            judge(json!({}), &subscription("", "other"), &plans),
            "False InstallPlanFailed"
        );
    }

    #[test]
    fn a_plan_is_approved_only_when_enforcing_and_allowed() {
        let mut plans = [plan("a", &["v2"], "RequiresApproval", 0)];
        let (first, upgrade) = (subscription("", "v2"), subscription("v1", "v2"));
        let automatic = json!({"upgradeApproval": "Automatic"});
        assert_eq!(judge(json!({}), &first, &plans), "approve a");
        assert_eq!(judge(automatic.clone(), &upgrade, &plans), "approve a");
        assert_eq!(
            judge(json!({}), &upgrade, &plans),
            "True InstallPlanRequiresApproval"
        );
        assert_eq!(
            judge(json!({"remediationAction": "inform"}), &first, &plans),
            "True InstallPlanRequiresApproval"
        );
        assert_eq!(
            judge(automatic, &subscription("v2", "v2"), &plans),
            "True NoInstallPlansRequiringApproval"
        );
        // The live Subscription's startingCSV is v2, which allows nothing.
        assert!(judge(json!({"versions": ["v1"]}), &first, &plans).ends_with("allows [v2]"));
        plans[0].spec.approved = true;
        assert_eq!(
            judge(json!({}), &upgrade, &plans),
            "True InstallPlanApproved"
        );
    }

    #[test]
    fn a_refusal_lists_the_plan_and_then_what_is_not_covered() {
        let plans = [plan("a", &["z", "v1", "b"], "RequiresApproval", 0)];
        assert_eq!(
            judge(json!({}), &subscription("", "v1"), &plans),
            "an InstallPlan for [b, v1, z] requires approval but no enforced policy allows [b, z]"
        );
    }
}
