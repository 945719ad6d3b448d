//! The ClusterServiceVersion: the installed version of the operator.

use kube::ResourceExt;

use super::{Outcome, removal};
use crate::api::Compliance;
use crate::finding::{Entry, Finding, topic};
use crate::olm::{ClusterServiceVersion, Subscription};
use crate::resolve::Intent;

fn installed_name(subscription: Option<&Subscription>) -> &str {
    subscription.map_or("", |subscription| &subscription.status.installed_csv)
}

pub fn installed<'a>(
    subscription: Option<&Subscription>,
    labelled: &'a [ClusterServiceVersion],
) -> Option<&'a ClusterServiceVersion> {
    labelled
        .iter()
        .find(|csv| csv.name_any() == installed_name(subscription))
}

pub fn musthave(
    intent: &Intent,
    subscription: Option<&Subscription>,
    labelled: &[ClusterServiceVersion],
) -> Finding {
    if let Some(csv) = installed(subscription, labelled) {
        return judge(intent, csv);
    }
    let mut missing = Finding::missing::<ClusterServiceVersion>(&intent.namespace, &intent.package);
    if installed_name(subscription).is_empty() && !labelled.is_empty() {
        missing.entries = labelled.iter().map(entry).collect();
    }
    missing
}

pub fn judge(intent: &Intent, csv: &ClusterServiceVersion) -> Finding {
    let name = csv.name_any();
    if !intent.allowed.allows(&name) {
        let message = format!("the ClusterServiceVersion ({name}) is not an allowed version");
        let entry = Entry::bad(
            csv,
            &format!("ClusterServiceVersion ({name}) is not an approved version"),
        );
        return Finding::new(topic::CSV, false, "UnapprovedVersion", message).with([entry]);
    }
    let state = match (csv.status.message.as_str(), csv.status.phase.as_str()) {
        ("", "") => "no status yet",
        ("", phase) => phase,
        (message, _) => message,
    };
    let message = format!("ClusterServiceVersion ({name}) - {state}");
    Finding::new(topic::CSV, has_succeeded(csv), reason(csv), message).with([entry(csv)])
}

pub fn mustnothave(
    intent: &Intent,
    labelled: &[ClusterServiceVersion],
) -> Outcome<ClusterServiceVersion> {
    let absent = removal::not_present::<ClusterServiceVersion>(&intent.namespace, &intent.package);
    removal::evaluate(
        intent,
        intent.removal.cluster_service_versions,
        labelled,
        absent,
    )
}

pub fn has_succeeded(csv: &ClusterServiceVersion) -> bool {
    csv.status.phase == "Succeeded"
}

fn reason(csv: &ClusterServiceVersion) -> &str {
    if csv.status.reason.is_empty() {
        "Unknown"
    } else {
        &csv.status.reason
    }
}

fn entry(csv: &ClusterServiceVersion) -> Entry {
    Entry::live(csv, Compliance::of(has_succeeded(csv)), reason(csv))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{entries, intent, object, verdict};

    #[test]
    fn the_subscription_picks_the_installed_version() {
        let labelled = [
            object(
                "v1",
                json!({"status": {"phase": "Succeeded", "reason": "InstallSucceeded"}}),
            ),
            object("v2", json!({})),
        ];
        let judge = |installed| {
            let subscription = object("quay", json!({"status": {"installedCSV": installed}}));
            let finding = musthave(&intent(json!({})), Some(&subscription), &labelled);
            format!("{}: {}", verdict(&finding), entries(&finding).join(", "))
        };
        assert_eq!(judge("v1"), "True InstallSucceeded: v1 Compliant");
        assert_eq!(judge("v2"), "False Unknown: v2 NonCompliant");
        assert_eq!(
            judge("v3"),
            "False ClusterServiceVersionMissing: quay NonCompliant"
        );
        assert_eq!(
            judge(""),
            "False ClusterServiceVersionMissing: v1 Compliant, v2 NonCompliant"
        );
    }
}
