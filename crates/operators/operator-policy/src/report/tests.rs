use serde_json::{Value, json};

use super::*;
use crate::evaluate::validity;
use crate::fixtures::{from, object, policy};
use crate::olm::{ClusterServiceVersion, Subscription};

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn finding(topic: &str, holds: bool, message: &str) -> Finding {
    Finding::new(topic, holds, "Because", message)
}

/// A report whose every required condition is good, with its topic's initial as the message.
fn compliant(spec: Value) -> Report {
    let mut report = Report::new(&policy(spec), 3, at(0));
    for (topic, good) in report.deciding.clone().into_iter().take(8) {
        report.record(finding(topic, good == "True", &topic[..1]));
    }
    report
}

/// The next evaluation of the same policy.
fn next(mut report: Report) -> Report {
    report.finish();
    let policy = OperatorPolicy {
        status: Some(report.status),
        ..policy(json!({}))
    };
    Report::new(&policy, 3, at(60))
}

fn subscription(uid: &str) -> Subscription {
    object("quay", json!({"metadata": {"uid": uid}}))
}

#[test]
fn the_message_joins_the_deciding_conditions_in_order() {
    let mut report = compliant(json!({}));
    report.record(finding(topic::NO_DEPRECATIONS, false, "does not count"));
    assert_eq!(
        report.finish().unwrap().text,
        "Compliant; V, O, S, I, C, C, D, C"
    );
    assert!(
        report
            .status
            .conditions
            .is_sorted_by_key(|condition| &condition.type_)
    );

    report.reject(validity::invalid("bad field"));
    assert_eq!(report.finish().unwrap().text, "NonCompliant; bad field");
}

#[test]
fn optional_conditions_count_on_request_and_in_musthave_only() {
    let counts = json!({"deprecationsPresent": "NonCompliant", "minorChannelUpgradeAvailable": "NonCompliant"});
    let mut report = compliant(json!({"complianceConfig": counts}));
    assert_eq!(
        report.finish().unwrap().compliance,
        Compliance::NonCompliant
    );
    report.record(finding(topic::NO_DEPRECATIONS, true, "N"));
    report.record(finding(topic::MINOR_CHANNEL, true, "M"));
    assert_eq!(
        report.finish().unwrap().text,
        "Compliant; V, O, S, I, C, C, D, C, N"
    );
    report.record(finding(topic::MINOR_CHANNEL, false, "M"));
    assert_eq!(
        report.finish().unwrap().text,
        "NonCompliant; V, O, S, I, C, C, D, C, N, M"
    );

    let mut report =
        compliant(json!({"complianceConfig": counts, "complianceType": "mustnothave"}));
    assert_eq!(report.finish().unwrap().compliance, Compliance::Compliant);
}

#[test]
fn the_same_findings_change_nothing_and_a_new_message_moves_the_time() {
    let mut report = next(compliant(json!({})));
    let before = report.status.clone();
    assert!(!report.record(finding(topic::CSV, true, "C")));
    assert_eq!((report.finish(), &report.status), (None, &before));

    assert!(report.record(finding(topic::CSV, true, "other")));
    let time = |topic| {
        report
            .status
            .condition(topic)
            .unwrap()
            .last_transition_time
            .0
    };
    assert_eq!((time(topic::CSV), time(topic::CRD)), (at(60), at(0)));
}

#[test]
fn history_is_newest_first_without_repeats_and_bounded() {
    let mut report = Report::new(&policy(json!({})), 3, at(0));
    for message in ["a", "b", "c", "d"] {
        report.reject(validity::invalid(message));
        report.finish();
    }
    report.set_operator_key("quay.ops".into());
    assert_eq!(report.finish().unwrap().text, "NonCompliant; d");
    assert_eq!(
        json!(report.status.history),
        json!([
            {"message": "NonCompliant; d", "lastTimestamp": "1970-01-01T00:00:00.000003Z"},
            {"message": "NonCompliant; c", "lastTimestamp": "1970-01-01T00:00:00.000002Z"},
            {"message": "NonCompliant; b", "lastTimestamp": "1970-01-01T00:00:00.000001Z"},
        ])
    );
}

#[test]
fn a_violation_is_announced_once_even_if_its_repair_is_refused() {
    let violation = Finding::mismatch(&subscription("1"), "channel");
    let refused = violation.clone().unenforceable("forbidden");
    let mut report = next(compliant(json!({})));
    assert_eq!(
        report.announce(violation.clone()).unwrap().compliance,
        Compliance::NonCompliant
    );
    report.record(refused.clone());

    let mut report = next(report);
    assert_eq!(report.announce(violation), None);
    report.record(refused);
    assert_eq!(report.finish(), None);
}

#[test]
fn created_by_policy_lasts_as_long_as_the_object() {
    let mut report = compliant(json!({}));
    let mut created_after = |finding| {
        report.record(finding);
        report.status.related_objects[0]
            .properties
            .clone()
            .unwrap()
            .created_by_policy
    };
    assert_eq!(
        created_after(Finding::created(&subscription("1"))),
        Some(true)
    );
    assert_eq!(
        created_after(Finding::matches(&subscription("1"))),
        Some(true)
    );
    assert_eq!(
        created_after(finding(topic::SUBSCRIPTION, true, "no entries")),
        Some(true)
    );
    assert_eq!(created_after(Finding::matches(&subscription("2"))), None);
}

#[test]
fn the_unknown_catalog_state_goes_when_it_ends() {
    let mut report = compliant(json!({}));
    report.record(finding(topic::CATALOG_UNKNOWN, true, ""));
    let mut report = next(report);
    assert!(report.record(finding(topic::CATALOG_UNHEALTHY, false, "C")));
    assert_eq!(report.status.condition(topic::CATALOG_UNKNOWN), None);
}

#[test]
fn text_from_olm_is_made_to_fit() {
    let mut report = compliant(json!({}));
    report.record(Finding::new(
        topic::CSV,
        false,
        "not a reason",
        "é".repeat(40_000),
    ));
    let text = report.finish().unwrap().text;
    assert!((4095..=4096).contains(&text.len()) && text.ends_with("é...[truncated]"));
    let condition = report.status.condition(topic::CSV).unwrap();
    assert_eq!(
        (condition.reason.as_str(), condition.message.len()),
        ("Unknown", 32768)
    );
}

#[test]
fn a_secret_is_hidden_in_messages_and_entries() {
    let mut report = compliant(json!({}));
    report.secrets.add("spec.versions[0]", &json!("hunter2"));
    let csv: ClusterServiceVersion = object("hunter2", json!({}));
    report
        .record(finding(topic::CSV, true, "runs hunter2").with([Entry::good(&csv, "is hunter2")]));
    report.finish();
    let status = json!(report.status).to_string();
    assert!(
        status.contains("runs [redacted]") && !status.contains("hunter2"),
        "{status}"
    );
}

#[test]
fn the_event_is_addressed_to_the_parent() {
    let mut policy = policy(json!({}));
    let message = Message {
        compliance: Compliance::NonCompliant,
        text: "NonCompliant; x".into(),
        time: at(1),
    };
    assert_eq!(event::compliance_event(&policy, &message, "pod-1"), None);

    let parent = json!({"apiVersion": "policy.open-cluster-management.io/v1", "kind": "Policy", "name": "parent", "uid": "p"});
    policy.metadata.owner_references = from(json!([parent]));
    assert_eq!(
        json!(event::compliance_event(&policy, &message, "pod-1")),
        json!({
            "apiVersion": "v1", "kind": "Event",
            "metadata": {"name": "parent.3b9aca00", "namespace": "policies"},
            "involvedObject": {"apiVersion": "policy.open-cluster-management.io/v1", "kind": "Policy",
                "name": "parent", "namespace": "policies", "uid": "p"},
            "related": {"apiVersion": "policy.open-cluster-management.io/v1beta1", "kind": "OperatorPolicy",
                "name": "install", "namespace": "policies", "uid": "u"},
            "reason": "policy: policies/install", "message": "NonCompliant; x",
            "type": "Warning", "action": "ComplianceStateUpdate", "count": 1,
            "source": {"component": "configuration-policy-controller", "host": "pod-1"},
            "reportingComponent": "configuration-policy-controller", "reportingInstance": "pod-1",
            "firstTimestamp": "1970-01-01T00:00:01Z", "lastTimestamp": "1970-01-01T00:00:01Z",
        })
    );
}
