//! Which changes wake a run, by how it read and how it ended.

use std::time::Duration;

use k8s_openapi::api::core::v1::{ConfigMap, Pod, ServiceAccount};
use serde_json::json;

use crate::{Builder, Input, NoRetry, Operator, testing::TestCluster};

fn builder() -> Builder<ServiceAccount> {
    Operator::named("test", "1", Input::all())
}

fn with_primary(operator: Operator) -> TestCluster {
    let cluster = TestCluster::new(operator);
    cluster.of::<ServiceAccount>().apply_json("a", json!({}));
    cluster
}

#[tokio::test]
async fn a_field_index_wakes_only_for_its_value() {
    const NODE: &str = "$.spec.nodeName";
    let operator = builder()
        .reads(Input::<Pod>::all().indexed_by(NODE))
        .reconcile(async |_, run| {
            let indexed = run.list_by::<Pod>(NODE, "here").await?;
            let polled = run.polled(Duration::from_hours(1));
            assert_eq!(
                polled.list_by::<Pod>(NODE, "here").await?.len(),
                indexed.len()
            );
            assert!(run.list_by::<Pod>("$.spec.hostname", "here").await.is_err());
            Ok(())
        });
    let cluster = with_primary(operator);
    cluster.settle().await;
    for (node, wakes) in [("elsewhere", 0), ("here", 1), ("elsewhere", 1)] {
        let pod = json!({"spec": {"nodeName": node, "containers": []}});
        cluster.of::<Pod>().apply_json("p", pod);
        let report = cluster.settle().await;
        assert_eq!((report.runs().len(), report.errors().len()), (wakes, 0));
    }
}

#[tokio::test]
async fn a_failure_without_a_retry_waits_for_a_change_to_what_it_read_live() {
    let operator = builder()
        .reads(Input::<ConfigMap>::all())
        .reconcile(async |_, run| {
            let settings = run.get_live::<ConfigMap>("settings").await?;
            settings.ok_or_else(|| NoRetry::new("no settings"))?;
            Ok(())
        });
    let cluster = with_primary(operator);
    assert_eq!(cluster.settle().await.errors().len(), 1);
    cluster.of::<ConfigMap>().apply_json("settings", json!({}));
    let report = cluster.settle().await;
    assert_eq!((report.runs().len(), report.errors().len()), (1, 0));
}
