//! What Prometheus scrapes, here from services whose collector never answers.

use std::{collections::BTreeSet, path::Path};

use serde_json::{Value, json};

use super::{relay::Order, start_all, wait_for_series};
use crate::support::{Stack, eventually};

const QUERIES: [&str; 2] = [
    "charts/knockon/files/alerts.yaml",
    "charts/knockon/files/dashboard.json",
];

#[tokio::test]
async fn a_fight_is_reported_and_every_documented_metric_exists() {
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let endpoint = format!("http://{}", silent.local_addr().unwrap());
    let stack = Stack::bare().await;
    let variables = [
        ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
        ("OTEL_EXPORTER_OTLP_TIMEOUT", "1000"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "8"),
    ];
    start_all(&stack, &variables).await;
    let targets = stack.objects("example.knockon.dev/v1", "Target");
    targets.apply(json!({"metadata": {"name": "prize"}})).await;
    targets
        .wait_for("prize", "/status/value", json!("default"))
        .await;
    let page = scrape(&stack).await;
    assert!(
        !page.contains("knockon_indexer_fight{") && !page.contains("prize"),
        "{page}"
    );

    let target = "prize".to_owned();
    Order::Overwrite { target }.give(&stack, "order").await;
    let fight = format!(
        "knockon_indexer_fight{{operators=\"example,relay\",\
         type=\"targets.v1.example.knockon.dev\",object=\"{}/prize\"}} 1",
        stack.namespace()
    );
    wait_for_series(&stack.replica("indexer-0"), &fight).await;

    let page = scrape(&stack).await;
    for series in [
        "knockon_ready 1",
        r#"knockon_runs_total{operator="example",cause="new",outcome="succeeded"} 1"#,
        r#"knockon_watcher_lists_total{type="targets.v1.example.knockon.dev"} "#,
        r#"knockon_indexer_objects{type="targets.v1.example.knockon.dev"} 1"#,
        r#"knockon_indexer_primaries{operator="relay"} 1"#,
    ] {
        assert!(page.contains(series), "no {series} in {page}");
    }
    assert_documented_metrics_are_in(&page);

    let example = stack.replica("example-0");
    let complains = |line: &Value| line["message"] == "cannot export spans; dropping them";
    eventually("the warning", async || example.logs().iter().any(complains)).await;
    example.stop().await;
}

/// Each metric that a query names is served, and the manual lists exactly those that are.
fn assert_documented_metrics_are_in(page: &str) {
    let samples = page.lines().filter(|line| !line.starts_with('#'));
    let series: BTreeSet<_> = samples.flat_map(metric_names).collect();
    for file in QUERIES {
        let text = read(file);
        let named: BTreeSet<_> = metric_names(&text).collect();
        let missing: Vec<_> = named.difference(&series).collect();
        assert!(
            !named.is_empty() && missing.is_empty(),
            "{file} names {missing:?}"
        );
    }
    let is_part = |name: &&str| name.ends_with("_sum") || name.ends_with("_count");
    let wholes = series.into_iter().filter(|name| !is_part(name));
    let served: BTreeSet<_> = wholes
        .map(|name| name.trim_end_matches("_bucket"))
        .collect();
    assert_eq!(
        served,
        metric_names(&read("docs/observability.md")).collect()
    );
}

fn read(file: &str) -> String {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    std::fs::read_to_string(root.join(file)).unwrap()
}

async fn scrape(stack: &Stack) -> String {
    let mut pages = String::new();
    for replica in stack.replicas() {
        pages += &replica.probe("/metrics").await.unwrap();
    }
    pages
}

fn metric_names(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|it: char| !it.is_ascii_alphanumeric() && it != '_');
    words.filter(|word| word.starts_with("knockon_"))
}
