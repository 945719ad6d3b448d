//! The Deployments that the installed ClusterServiceVersion names.

use k8s_openapi::api::apps::v1::Deployment;

use crate::finding::{Entry, Finding, listed, topic};
use crate::resolve::Intent;

/// A name from the ClusterServiceVersion, and the Deployment if it exists.
pub type Named<'a> = (&'a str, Option<Deployment>);

pub fn without_csv() -> Finding {
    let message = "there is no relevant Deployment because no ClusterServiceVersion is installed";
    Finding::new(topic::DEPLOYMENT, true, "NoRelevantDeployments", message)
        .with([Entry::none::<Deployment>()])
}

pub fn musthave(intent: &Intent, named: &[Named]) -> Finding {
    let counts = intent.counts.deployments_unavailable;
    let unavailable = named
        .iter()
        .filter(|(_, live)| live.as_ref().is_some_and(is_unavailable));
    let unavailable = listed(unavailable.map(|(name, _)| name));
    let (holds, reason, message) = if named.iter().all(|(_, live)| live.is_none()) {
        (
            true,
            "NoExistingDeployments",
            "no Deployment of the operator exists".into(),
        )
    } else if unavailable.is_empty() {
        (
            true,
            "DeploymentsAvailable",
            "every Deployment of the operator is available".into(),
        )
    } else {
        let message = format!("the Deployment ({unavailable}) has unavailable replicas");
        (counts.is_compliant(), "DeploymentsUnavailable", message)
    };
    let entries = named.iter().map(|(name, live)| match live {
        None => Entry::missing::<Deployment>(&intent.namespace, name),
        Some(live) if is_unavailable(live) => Entry::live(live, counts, "Deployment Unavailable"),
        Some(live) => Entry::good(live, "Deployment Available"),
    });
    Finding::new(topic::DEPLOYMENT, holds, reason, message).with(entries)
}

pub fn mustnothave(namespace: &str, named: &[Named]) -> Finding {
    let entries = named.iter().map(|(name, live)| match live {
        None => Entry::absent::<Deployment>(namespace, name),
        Some(live) => Entry::ignored(live),
    });
    Finding::about::<Deployment>(
        true,
        "NotApplicable",
        "mustnothave does not apply to the Deployment",
    )
    .with(entries)
    .with(named.is_empty().then(Entry::none::<Deployment>))
}

fn is_unavailable(deployment: &Deployment) -> bool {
    deployment
        .status
        .as_ref()
        .and_then(|status| status.unavailable_replicas)
        .is_some_and(|count| count > 0)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{entries, intent, object, verdict};

    #[test]
    fn only_unavailable_replicas_are_a_violation() {
        let named = [
            ("a", None),
            (
                "b",
                Some(object("b", json!({"status": {"unavailableReplicas": 0}}))),
            ),
            (
                "c",
                Some(object("c", json!({"status": {"unavailableReplicas": 2}}))),
            ),
        ];
        let judge = |count| musthave(&intent(json!({})), &named[..count]);
        assert_eq!(verdict(&judge(1)), "True NoExistingDeployments");
        assert_eq!(verdict(&judge(2)), "True DeploymentsAvailable");
        assert_eq!(verdict(&judge(3)), "False DeploymentsUnavailable");
        assert!(judge(3).message.contains("(c)"));
        assert_eq!(
            entries(&judge(3)),
            ["a NonCompliant", "b Compliant", "c NonCompliant"]
        );
        assert_eq!(
            entries(&mustnothave("ops", &named)),
            ["a Compliant", "b Compliant", "c Compliant"]
        );
    }
}
