//! The example operator's objects, and which of them have run.

use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use crate::support::{Objects, Stack, eventually};

const FENCE: &str = "fence";

/// The Targets and Configs of one test's namespace.
pub struct Example<'a> {
    stack: &'a Stack,
    pub targets: Objects,
    pub configs: Objects,
    runs_seen: AtomicUsize,
}

impl<'a> Example<'a> {
    /// Creates these Targets, and each Config with its own name as its value. Returns once idle.
    pub async fn given(stack: &'a Stack, targets: &[&str], configs: &[(&str, &[&str])]) -> Self {
        let example = Self {
            targets: stack.objects("example.knockon.dev/v1", "Target"),
            configs: stack.objects("example.knockon.dev/v1", "Config"),
            runs_seen: AtomicUsize::new(0),
            stack,
        };
        for (name, targets) in configs {
            example.point(name, targets).await;
        }
        for name in targets.iter().chain(&[FENCE]) {
            example
                .targets
                .create(json!({"metadata": {"name": name}}))
                .await;
        }
        for name in targets {
            let naming = configs.iter().filter(|(_, named)| named.contains(name));
            example
                .expect(
                    name,
                    naming.map(|(config, _)| *config).min().unwrap_or("default"),
                )
                .await;
        }
        example.ran().await;
        example
    }

    pub async fn point(&self, config: &str, targets: &[&str]) {
        let spec = json!({"targetNames": targets, "value": config});
        self.configs
            .apply(json!({"metadata": {"name": config}, "spec": spec}))
            .await;
    }

    pub async fn expect(&self, target: &str, value: &str) {
        self.targets
            .wait_for(target, "/status/value", json!(value))
            .await;
    }

    /// The Targets that have run since the last call, sorted, once for each run. Sending a change of
    /// each type through the pipeline first flushes out any run that is still on its way.
    pub async fn ran(&self) -> Vec<String> {
        for _ in 0..2 {
            let token = format!("{:x}", fastrand::u64(..));
            let spec = json!({"targetNames": [FENCE], "value": token});
            self.configs
                .apply(json!({"metadata": {"name": FENCE}, "spec": spec}))
                .await;
            self.expect(FENCE, &token).await;
            self.targets
                .patch_status(FENCE, json!({"value": "stale"}))
                .await;
            self.expect(FENCE, &token).await;
        }
        let runs = self.runs();
        let seen = self.runs_seen.swap(runs.len(), Ordering::Relaxed);
        let mut new = runs[seen..].to_vec();
        new.sort();
        new
    }

    /// Waits until a Target has run since the last call of [`Self::ran`].
    pub async fn wait_for_run(&self, target: &str) {
        let seen = self.runs_seen.load(Ordering::Relaxed);
        let has_run = async || self.runs()[seen..].iter().any(|name| name == target);
        eventually(&format!("{target} to run"), has_run).await;
    }

    fn runs(&self) -> Vec<String> {
        let prefix = format!("{}/", self.stack.namespace());
        let runs = self.stack.replica("example-0").runs().into_iter();
        runs.filter_map(|run| run.primary.strip_prefix(&prefix).map(str::to_owned))
            .filter(|name| name != FENCE)
            .collect()
    }
}

/// A system of the test's own, with the example operator.
pub async fn own_stack() -> Stack {
    let stack = Stack::start().await;
    stack.run_operator("example", &[]).await;
    stack
}

/// The system that the core's tests share when they stop nothing.
pub async fn shared_stack() -> Stack {
    Stack::shared("pipeline", async |stack| {
        stack.run_operator("example", &[]).await
    })
    .await
}
