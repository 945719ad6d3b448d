//! Relinks a Subscription to a ClusterServiceVersion that OLM lost track of.
//!
//! OLM usually recovers by itself, so the policy waits first, and then has a short window to act.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::subscription::own_constraints;
use crate::olm::{COPIED_FROM, ClusterServiceVersion, Subscription};

const GRACE_SECONDS: i64 = 30;
const WINDOW: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, PartialEq)]
pub enum Step<'a> {
    /// Nothing is wrong. A time that was set is kept until its window closes.
    Idle(Option<Timestamp>),
    WaitUntil(Timestamp),
    /// The window is open for the ClusterServiceVersion of this name.
    Relink(&'a str),
}

pub fn step(
    enforce: bool,
    live: &Subscription,
    planned: Option<Timestamp>,
    now: Timestamp,
) -> Step<'_> {
    let planned = planned.filter(|time| now.duration_since(*time) <= WINDOW);
    // After an upgrade OLM can leave the complaint on a Subscription that has its link.
    let is_linked = !live.status.current_csv.is_empty() || !live.status.installed_csv.is_empty();
    match (
        unreferenced_csv(live).filter(|_| enforce && !is_linked),
        planned,
    ) {
        (None, planned) => Step::Idle(planned),
        // The status keeps whole seconds.
        (Some(_), None) => {
            Step::WaitUntil(Timestamp::from_second(now.as_second() + GRACE_SECONDS).unwrap_or(now))
        }
        (Some(_), Some(time)) if time > now => Step::WaitUntil(time),
        (Some(csv), Some(_)) => Step::Relink(csv),
    }
}

/// The fields to set in the Subscription's status, if relinking is safe.
pub fn relink(live: &Subscription, csv: &ClusterServiceVersion, now: Timestamp) -> Option<Value> {
    let home = csv.annotations().get("olm.operatorNamespace");
    let is_copy = csv.labels().contains_key(COPIED_FROM)
        || csv.status.reason == "Copied"
        || home.is_some_and(|home| Some(home) != live.metadata.namespace.as_ref());
    if is_copy {
        return None;
    }
    let last_updated = live.status.last_updated.clone().unwrap_or(Time(now));
    Some(json!({"currentCSV": csv.name_any(), "lastUpdated": last_updated}))
}

fn unreferenced_csv(live: &Subscription) -> Option<&str> {
    own_constraints(live)?
        .split("clusterserviceversion ")
        .skip(1)
        .find_map(|clause| {
            let (name, rest) = clause.split_once(' ')?;
            rest.starts_with("exists and is not referenced")
                .then_some(name)
        })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixtures::{failing, from, object};

    fn stuck(subscription: &str) -> Subscription {
        let message = format!(
            "subscription {subscription} exists, clusterserviceversion other requires x, \
             clusterserviceversion quay.v1 exists and is not referenced by a subscription"
        );
        failing("ConstraintsNotSatisfiable", &message)
    }

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(second).unwrap()
    }

    #[test]
    fn it_waits_acts_within_the_window_and_then_starts_over() {
        let live = stuck("quay");
        assert_eq!(step(true, &live, None, at(100)), Step::WaitUntil(at(130)));
        assert_eq!(
            step(true, &live, Some(at(130)), at(129)),
            Step::WaitUntil(at(130))
        );
        assert_eq!(
            step(true, &live, Some(at(130)), at(140)),
            Step::Relink("quay.v1")
        );
        assert_eq!(
            step(true, &live, Some(at(130)), at(141)),
            Step::WaitUntil(at(171))
        );
    }

    #[test]
    fn with_nothing_to_do_the_time_outlives_its_window_only() {
        assert_eq!(step(false, &stuck("quay"), None, at(100)), Step::Idle(None));
        assert_eq!(
            step(true, &stuck("other"), Some(at(130)), at(140)),
            Step::Idle(Some(at(130)))
        );
        assert_eq!(
            step(true, &stuck("other"), Some(at(130)), at(141)),
            Step::Idle(None)
        );
    }

    #[test]
    fn a_copy_or_an_existing_link_is_left_alone() {
        let own = object(
            "quay.v1",
            json!({"metadata": {"annotations": {"olm.operatorNamespace": "ops"}}}),
        );
        assert_eq!(
            relink(&stuck("quay"), &own, at(0)),
            Some(json!({"currentCSV": "quay.v1", "lastUpdated": "1970-01-01T00:00:00Z"}))
        );
        for copy in [
            json!({"metadata": {"labels": {COPIED_FROM: "x"}}}),
            json!({"status": {"reason": "Copied"}}),
            json!({"metadata": {"annotations": {"olm.operatorNamespace": "x"}}}),
        ] {
            assert_eq!(
                relink(&stuck("quay"), &object("quay.v1", copy), at(0)),
                None
            );
        }
        for field in ["currentCSV", "installedCSV"] {
            let mut linked = json!(stuck("quay"));
            linked["status"][field] = json!("v0");
            assert_eq!(step(true, &from(linked), None, at(0)), Step::Idle(None));
        }
    }
}
