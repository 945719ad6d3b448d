//! Upstream's gauge of each policy's compliance.
//!
//! A policy runs on any replica, and on none after a restart, so runs cannot keep a gauge right.
//! Each replica takes it from the policies' statuses instead.

use std::sync::{Arc, Mutex, PoisonError};

use knockon_sdk::prometheus_client::{
    collector::Collector, encoding::DescriptorEncoder, metrics::MetricType, registry::Registry,
};
use knockon_sdk::{Result, Task};
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, ResourceExt};

use crate::api::OperatorPolicy;
use crate::settings::Settings;

const NAME: &str = "cluster_policy_governance_info";
const HELP: &str =
    "Whether a policy is compliant (0), not compliant (1) or not yet evaluated (-1).";

type Series = ([(&'static str, String); 4], i64);

/// A series for each policy of the last list.
#[derive(Clone, Debug, Default)]
pub struct Compliance(Arc<Mutex<Vec<Series>>>);

impl Compliance {
    pub fn registry(&self) -> Registry {
        let mut registry = Registry::default();
        registry.register_collector(Box::new(self.clone()));
        registry
    }

    /// Lists the policies at each poll interval. While it cannot, there are no series.
    pub async fn follow(self, task: Task, settings: Arc<Settings>) -> Result {
        loop {
            let listed = list(&task, &settings).await;
            self.show(listed.as_deref().unwrap_or_default());
            listed?;
            tokio::time::sleep(settings.poll_interval).await;
        }
    }

    fn show(&self, policies: &[DynamicObject]) {
        let series = policies.iter().map(series).collect();
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = series;
    }
}

impl Collector for Compliance {
    fn encode(&self, mut page: DescriptorEncoder) -> std::fmt::Result {
        let mut gauge = page.encode_descriptor(NAME, HELP, None, MetricType::Gauge)?;
        for (labels, value) in self.0.lock().unwrap_or_else(PoisonError::into_inner).iter() {
            gauge.encode_family(labels)?.encode_gauge(value)?;
        }
        Ok(())
    }
}

/// Untyped, so that a policy that does not parse hides no other.
async fn list(task: &Task, settings: &Settings) -> Result<Vec<DynamicObject>> {
    let (client, resource) = (task.client()?, ApiResource::erase::<OperatorPolicy>(&()));
    let within = |namespace: &String| Api::namespaced_with(client.clone(), namespace, &resource);
    let apis: Vec<Api<DynamicObject>> = match settings.policy_namespaces.as_slice() {
        [] => vec![Api::all_with(client.clone(), &resource)],
        namespaces => namespaces.iter().map(within).collect(),
    };
    let mut policies = Vec::new();
    for api in apis {
        // The API server's cache is recent enough.
        policies.extend(api.list(&ListParams::default().match_any()).await?);
    }
    Ok(policies)
}

fn series(policy: &DynamicObject) -> Series {
    let severity = policy.data["spec"]["severity"].as_str().unwrap_or_default();
    let labels = [
        ("kind", "OperatorPolicy".to_owned()),
        ("policy", policy.name_any()),
        ("policy_namespace", policy.namespace().unwrap_or_default()),
        ("severity", severity.to_owned()),
    ];
    let value = match policy.data["status"]["compliant"].as_str() {
        Some("Compliant") => 0,
        Some("NonCompliant") => 1,
        _ => -1,
    };
    (labels, value)
}

#[cfg(test)]
mod tests {
    use knockon_sdk::prometheus_client::encoding::text;
    use serde_json::json;

    use super::*;

    #[test]
    fn each_policy_has_a_series_for_as_long_as_it_is_listed() {
        let policies =
            [("a", "Compliant"), ("b", "NonCompliant"), ("c", "")].map(|(name, state)| {
                let policy = json!({
                    "metadata": {"namespace": "n", "name": name},
                    "spec": {"severity": "low"}, "status": {"compliant": state},
                });
                serde_json::from_value(policy).unwrap()
            });
        let compliance = Compliance::default();
        let page_of = |policies| {
            compliance.show(policies);
            let mut page = String::new();
            text::encode(&mut page, &compliance.registry()).unwrap();
            page
        };
        let page = page_of(&policies);
        for (name, value) in [("a", 0), ("b", 1), ("c", -1)] {
            let labels = format!(
                r#"kind="OperatorPolicy",policy="{name}",policy_namespace="n",severity="low""#
            );
            assert!(
                page.contains(&format!("\n{NAME}{{{labels}}} {value}\n")),
                "{page}"
            );
        }
        assert!(!page_of(&policies[1..]).contains(r#"policy="a""#));
    }
}
