//! The chart's alerts, evaluated by `promtool` on what the services report.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::{Duration, Instant},
};

use futures::future::join_all;
use knockon_sandbox::programs;
use serde_json::json;
use tokio::{process::Command, time::timeout};

use crate::support::{Replica, Stack};

const RULES: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../../charts/knockon/files/alerts.yaml"
);
/// A paused replica accepts a connection and never answers.
pub const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

/// A row of scrapes, as a Prometheus server would keep them.
pub struct Scrapes {
    started: Instant,
    /// Each series and its value, by the second in which they were scraped.
    samples: BTreeMap<u64, BTreeMap<String, String>>,
}

impl Scrapes {
    pub fn new() -> Self {
        Self {
            started: Instant::now(),
            samples: BTreeMap::new(),
        }
    }

    pub async fn scrape(&mut self, stack: &Stack) {
        let replicas = stack.replicas();
        let pages = join_all(replicas.iter().map(series_of)).await;
        let second = self.started.elapsed().as_secs();
        self.samples
            .insert(second, pages.into_iter().flatten().collect());
    }

    /// The alerts whose expressions hold at the last scrape, however long they are to wait.
    pub async fn alerts(&self, dir: &Path) -> BTreeSet<String> {
        let last = *self.samples.keys().last().unwrap();
        let names: BTreeSet<_> = self.samples.values().flat_map(BTreeMap::keys).collect();
        let values = |name: &String| {
            let at = |second| match self.samples.get(&second) {
                Some(scrape) => scrape.get(name).map_or("stale", String::as_str),
                None => "_",
            };
            json!({"series": name, "values": (0..=last).map(at).collect::<Vec<_>>().join(" ")})
        };
        // promtool has no query of its own, but it prints what a failing test found.
        let expect_none = json!({"expr": "ALERTS", "eval_time": format!("{last}s")});
        let unit_test = json!({
            "rule_files": [RULES],
            "evaluation_interval": format!("{}s", last.max(1)),
            "tests": [{
                "interval": "1s",
                "input_series": names.into_iter().map(values).collect::<Vec<_>>(),
                "promql_expr_test": [expect_none],
            }],
        });
        let file = dir.join("logs/alerts.json");
        std::fs::write(&file, unit_test.to_string()).unwrap();
        let [promtool] = programs(["promtool"]).await.unwrap();
        let mut command = Command::new(promtool);
        command.args(["test", "rules"]).arg(file);
        let output = command.kill_on_drop(true).output().await.unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        let found = text.split("alertname=\"").skip(1);
        let found: BTreeSet<_> = found
            .filter_map(|it| it.split('"').next())
            .map(String::from)
            .collect();
        assert_eq!(found.is_empty(), output.status.success(), "{text}");
        found
    }
}

/// With the labels and the `up` series that a scrape through the chart's ServiceMonitor adds.
async fn series_of(replica: &Replica) -> Vec<(String, String)> {
    let name = replica.process().name();
    let target = format!(r#"job="knockon-metrics",namespace="knockon",instance="{name}""#);
    let page = timeout(PROBE_TIMEOUT, replica.probe("/metrics")).await;
    let page = page.ok().and_then(Result::ok);
    let up = format!("up {}", u8::from(page.is_some()));
    let lines = page.iter().flat_map(|it| it.lines()).chain([up.as_str()]);
    let labelled = |line: &str| {
        let (series, value) = line.rsplit_once(' ')?;
        let (metric, labels) = series.split_once('{').unwrap_or((series, "}"));
        Some((format!("{metric}{{{target},{labels}"), value.to_owned()))
    };
    let samples = lines.filter(|line| !line.starts_with('#'));
    samples.filter_map(labelled).collect()
}
