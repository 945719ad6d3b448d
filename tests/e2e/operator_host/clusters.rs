//! A cluster for each cluster type.

use serde_json::json;

use super::{
    host::{self, config_map, operators_of, outcomes},
    sample::{self, CONDITION, CONFIG, OPERATOR, Sample},
};
use crate::support::{Stack, account_of};

#[tokio::test]
async fn scenario_09_three_clusters() {
    let (management, settings, guest) = tokio::join!(
        Box::pin(Stack::bare()),
        Box::pin(Stack::bare()),
        Box::pin(Stack::bare())
    );
    let (sample, clusters) = (Sample::new(""), [&management, &settings, &guest]);
    for cluster in clusters {
        cluster.install_crds(sample::crds()).await;
        sample.prepare(cluster).await;
    }
    let operator = sample.operator(&operators_of(&management));
    let mapping = [
        "--configuration-cluster=settings",
        "--user-workload-cluster=guest",
    ];
    host::grant(&management, &mapping, &management).await;
    let (mut run, mut watcher) = (host::command(&management, "run", &mapping), Vec::new());
    for (name, cluster) in [("settings", &settings), ("guest", &guest)] {
        host::grant(
            &management,
            &[mapping[0], mapping[1], "--for-cluster", name],
            cluster,
        )
        .await;
        let limited = cluster.kubeconfig_of(&host::service_of(&management)).await;
        run.arg(format!("--cluster={name}={}", limited.display()));
        watcher.push(format!(
            "--cluster={name}={}",
            cluster.kubeconfig().display()
        ));
    }
    management.install_operator("platform", &[]).await;
    let account = account_of(&host::service_of(&management));
    let readers = format!("--cluster-reader=settings={account},guest={account}");
    management
        .start_watcher(&[&watcher[0], &watcher[1], &readers])
        .await;
    management.start_indexer(&[]).await;
    let host = host::launch(&management, run).await;

    sample.play(&operator.next_call().await);
    assert_eq!(outcomes(&host, &operator, 1).await, ["succeeded"]);
    let mut found = Vec::new();
    for cluster in clusters {
        let authentication = cluster
            .objects(OPERATOR, "Authentication")
            .get("cluster")
            .await;
        let events = cluster
            .objects("v1", "Event")
            .in_namespace(&sample.eventing);
        found.push([
            cluster
                .objects(CONFIG, "Ingress")
                .find("cluster")
                .await
                .is_some(),
            !events.list("").await.is_empty(),
            authentication["status"]["conditions"][0]["type"] == CONDITION,
            sample.config_maps(cluster).find("foo").await.is_some(),
        ]);
    }
    let expected = [
        [false, true, true, false],
        [true, false, false, false],
        [false, false, false, true],
    ];
    assert_eq!(found, expected);

    let namesake = config_map("foo", &json!({"counter": "100"}));
    sample.config_maps(&management).create(namesake).await;
    operator.stays_idle().await;
    management
        .objects(CONFIG, "Proxy")
        .create(json!({"metadata": {"name": "cluster"}}))
        .await;
    sample.play(&operator.next_call().await);
    sample
        .config_maps(&guest)
        .wait_for("foo", "/data/counter", json!("2"))
        .await;
    settings
        .objects(CONFIG, "Ingress")
        .patch("cluster", json!({"spec": {"domain": "a"}}))
        .await;
    sample.play(&operator.next_call().await);
    sample
        .config_maps(&guest)
        .wait_for("foo", "/data/counter", json!("3"))
        .await;
    operator.stays_idle().await;
}
