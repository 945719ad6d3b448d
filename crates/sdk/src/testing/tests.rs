//! The kit's own promises.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Secret, ServiceAccount};
use kube::ResourceExt;
use serde_json::json;

use super::*;
use crate::{Builder, Cleanup, Input, Kind, Operator, Result, Run, Severity};

fn builder() -> Builder<ServiceAccount> {
    Operator::named("kit", "1", Input::<ServiceAccount>::all())
        .reads(Input::<Secret>::all())
        .manages(Input::<ConfigMap>::all())
}

fn child(run: &Run, suffix: &str, value: &str) -> ConfigMap {
    let name = format!("{}-{suffix}", run.name());
    let child = json!({"metadata": {"name": name}, "data": {"value": value}});
    let mut child: ConfigMap = serde_json::from_value(child).unwrap();
    run.own(&mut child);
    child
}

/// Gives each account two children, which hold the keys of the Secret of its name.
async fn copy_keys(_: ServiceAccount, run: Run) -> Result {
    let secret = run.get::<Secret>(run.name()).await?.unwrap_or_default();
    let keys: String = secret.data.unwrap_or_default().into_keys().collect();
    for suffix in ["one", "two"] {
        run.apply(&child(&run, suffix, &keys)).await?;
    }
    Ok(())
}

fn with_accounts(operator: Operator, names: &[&str]) -> TestCluster {
    let cluster = TestCluster::new(operator);
    for name in names {
        cluster.of::<ServiceAccount>().apply_json(name, json!({}));
    }
    cluster
}

#[tokio::test]
async fn a_change_wakes_only_its_readers_and_drift_is_repaired() {
    let cluster = with_accounts(builder().reconcile(copy_keys), &["a", "b"]);
    assert_eq!(cluster.settle().await.woken(), ["a", "b"]);
    assert!(cluster.due().is_empty());

    cluster
        .of::<Secret>()
        .apply_json("b", json!({"stringData": {"key": "hunter2"}}));
    assert_eq!(cluster.due(), ["b"]);
    let report = cluster.settle().await;
    assert_eq!(
        report.writes(),
        ["apply configmaps b-one", "apply configmaps b-two"]
    );
    assert_eq!(report.runs()[0].cause, "secrets.v1 default/b changed");

    let maps = cluster.of::<ConfigMap>();
    maps.patch(
        "b-two",
        json!({"data": {"value": "drifted", "theirs": "kept"}}),
    );
    assert_eq!(cluster.settle().await.writes(), ["apply configmaps b-two"]);
    assert_eq!(
        json!(maps.get("b-two").data),
        json!({"value": "key", "theirs": "kept"})
    );

    cluster.of::<ServiceAccount>().delete("b");
    assert!(cluster.settle().await.runs().is_empty());
    assert_eq!(maps.list().len(), 2);
}

#[tokio::test]
async fn each_fault_strikes_once_and_the_operator_recovers() {
    let (one, two) = ("apply configmaps a-one", "apply configmaps a-two");
    for (fault, cause, writes) in [
        (
            Fault::conflict(),
            "retry",
            vec![one, "apply configmaps a-two (409)", two],
        ),
        (
            Fault::failed_write(),
            "retry",
            vec![one, "apply configmaps a-two (500)", two],
        ),
        (
            Fault::lost_answer(),
            "retry",
            vec![one, "apply configmaps a-two (500)"],
        ),
        (Fault::crash(), "lapsed claim", vec![one, two]),
    ] {
        let cluster = with_accounts(builder().reconcile(copy_keys), &["a"]);
        cluster.inject(fault.after(1));
        let report = cluster.settle().await;
        assert_eq!(report.writes(), writes);
        assert_eq!(report.errors().len(), 1);
        assert!(report.runs()[1].cause == cause || report.runs()[1].cause.ends_with("changed"));
        assert_eq!(cluster.of::<ConfigMap>().list().len(), 2);
    }
}

#[tokio::test]
#[should_panic(expected = "no write met these faults")]
async fn a_fault_that_never_strikes_fails_the_test() {
    let cluster = with_accounts(builder().reconcile(copy_keys), &["a"]);
    cluster.inject(Fault::crash().on(&Kind::<Secret>::of()));
    cluster.settle().await;
}

#[tokio::test]
#[should_panic(expected = "a second pass should write nothing")]
async fn a_value_that_differs_on_every_run_fails_the_second_pass() {
    let operator = builder().reconcile(async |_, run| {
        run.apply(&child(&run, "random", &fastrand::u64(..).to_string()))
            .await?;
        Ok(())
    });
    with_accounts(operator, &["a"]).settle().await;
}

#[tokio::test]
#[should_panic(expected = "default/a never rests")]
async fn a_primary_that_never_rests_fails_the_test() {
    let operator = builder().reconcile(async |_, run| {
        run.again();
        Ok(())
    });
    with_accounts(operator, &["a"]).run_to_rest().await;
}

#[tokio::test]
async fn a_failing_primary_is_tried_three_times_and_then_left_to_its_backoff() {
    let cluster = with_accounts(builder().reconcile(async |_, _| Err("no".into())), &["a"]);
    let report = cluster.settle().await;
    assert_eq!(report.errors(), ["no"; 3]);
    assert_eq!(report.events()[0], "Warning ReconcileFailed a: no");
    assert!(cluster.due().is_empty());
    cluster.advance(Duration::from_secs(2));
    assert_eq!(cluster.due(), ["a"]);
}

#[tokio::test]
async fn a_finalizer_holds_until_its_cleanup_is_done_and_timers_wait_for_the_clock() {
    let operator = builder()
        .cleanup("example.com/kit", async |account, run| {
            if !account.labels().contains_key("released") {
                return Ok(Cleanup::Waiting);
            }
            run.event(Severity::Normal, "Released", "at last").await;
            Ok(Cleanup::Done)
        })
        .reconcile(copy_keys);
    let cluster = with_accounts(operator, &["a"]);
    let accounts = cluster.of::<ServiceAccount>();
    cluster.settle().await;
    accounts.delete("a");
    assert_eq!(cluster.settle().await.runs().len(), 1);
    cluster.advance(Duration::from_secs(6));
    assert_eq!(cluster.settle().await.runs()[0].cause, "timer");

    accounts.patch("a", json!({"metadata": {"labels": {"released": ""}}}));
    assert_eq!(
        cluster.settle().await.events(),
        ["Normal Released a: at last"]
    );
    assert!(accounts.find("a").is_none() && cluster.of::<ConfigMap>().list().is_empty());
}

#[tokio::test]
async fn more_primaries_than_are_offered_at_a_time_all_run() {
    let names: Vec<_> = (0..150).map(|n| format!("a{n}")).collect();
    let names: Vec<_> = names.iter().map(String::as_str).collect();
    let cluster = with_accounts(builder().reconcile(async |_, _| Ok(())), &names);
    assert_eq!(cluster.settle().await.runs().len(), 150);
}

#[tokio::test]
async fn a_task_wakes_a_primary_through_its_trigger() {
    let wake = async |task: crate::Task| Ok(task.trigger().wake("default", "b").await?);
    let operator = builder().task("wake", crate::Replicas::One, wake);
    let cluster = with_accounts(operator.reconcile(copy_keys), &["a", "b"]);
    cluster.settle().await;
    cluster.start_tasks();
    assert_eq!(cluster.settle().await.woken(), ["b"]);
}

#[tokio::test]
async fn a_failure_without_a_retry_is_not_retried_for_the_sake_of_a_resync() {
    let operator = builder().resync_every(Duration::from_hours(1));
    let operator = operator.reconcile(async |_, _| Err(crate::NoRetry::new("invalid").into()));
    assert_eq!(
        with_accounts(operator, &["a"]).settle().await.runs().len(),
        1
    );
}
