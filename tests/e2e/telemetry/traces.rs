//! What a collector receives. The API server is one of its senders.

use base64::{Engine, prelude::BASE64_STANDARD};
use knockon_sandbox::ScratchDir;
use serde_json::{Value, json};

use super::{
    collector::{Collector, Span},
    command,
    relay::{self, Order},
    start, start_all, wait_for_series,
};
use crate::support::{Objects, Stack, eventually};

const PASSWORD: &str = "correct-horse-battery";
const TO_EXAMPLE: [&str; 3] = ["index configs", "queue example", "run example"];

struct Traced {
    stack: Stack,
    collector: Collector,
    targets: Objects,
    configs: Objects,
    secrets: Objects,
}

#[tokio::test]
async fn a_change_is_traced_through_every_process() {
    if relay::serve_if_asked().await {
        return;
    }
    let traced = Traced::start().await;
    traced
        .one_trace_leads_from_a_change_to_the_api_server()
        .await;
    traced.changes_that_coalesce_are_links().await;
    traced
        .a_write_that_wakes_another_operator_continues_the_trace()
        .await;
    traced.no_secret_value_is_sent_or_logged().await;
    traced
        .only_the_watcher_decides_whether_a_change_is_sampled()
        .await;
}

impl Traced {
    async fn start() -> Self {
        let (collector, dir) = (Collector::start().await, ScratchDir::new().unwrap());
        let file = dir.path().join("tracing.json");
        let config = json!({
            "apiVersion": "apiserver.config.k8s.io/v1beta1", "kind": "TracingConfiguration",
            "endpoint": collector.grpc, "samplingRatePerMillion": 1_000_000,
        });
        std::fs::write(&file, config.to_string()).unwrap();
        let stack = Stack::bare_with(&[&format!("--tracing-config-file={}", file.display())]).await;
        let endpoint = format!("http://{}", collector.grpc);
        let variables = [
            ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
            ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc"),
        ];
        start_all(&stack, &variables).await;
        let this = Self {
            targets: stack.objects("example.knockon.dev/v1", "Target"),
            configs: stack.objects("example.knockon.dev/v1", "Config"),
            secrets: stack.objects("v1", "Secret"),
            stack,
            collector,
        };
        this.set_password(PASSWORD).await;
        for name in ["a", "b"] {
            let target = json!({"metadata": {"name": name}, "spec": {"secretName": "db"}});
            this.targets.apply(target).await;
            let keys = json!(["password"]);
            this.targets
                .wait_for(name, "/status/secretKeys", keys)
                .await;
        }
        this.wait_until_idle().await;
        this
    }

    async fn wait_until_idle(&self) {
        let (indexer, example) = (
            self.stack.replica("indexer-0"),
            self.stack.replica("example-0"),
        );
        let gauges = [(indexer, "indexer_due_primaries"), (example, "active_runs")];
        for (replica, gauge) in gauges {
            wait_for_series(
                &replica,
                &format!(r#"knockon_{gauge}{{operator="example"}} 0"#),
            )
            .await;
        }
    }

    async fn set_password(&self, password: &str) -> Value {
        let secret = json!({"metadata": {"name": "db"}, "stringData": {"password": password}});
        self.secrets.apply(secret).await
    }

    async fn configure(&self, value: &str) -> Value {
        let spec = json!({"targetNames": ["a"], "value": value});
        self.configs
            .apply(json!({"metadata": {"name": "c"}, "spec": spec}))
            .await
    }

    /// The span of this name about this version of an object.
    async fn span_of(&self, name: &str, object: &Value) -> Span {
        let wanted = |it: &Span| it.name == name && is_about(it, object);
        self.collector.wait_for(name, wanted).await
    }

    async fn one_trace_leads_from_a_change_to_the_api_server(&self) {
        let collector = &self.collector;
        let watch = self
            .span_of("watch configs", &self.configure("one").await)
            .await;
        assert_eq!((&*watch.service, &*watch.parent), ("knockon-watcher", ""));
        assert!(watch.has("knockon.action", "created"), "{watch:?}");
        assert!(watch.has("k8s.namespace.name", self.stack.namespace()));
        assert!(watch.attributes.contains_key("knockon.managers"));

        let queue = collector.descend(&watch, &TO_EXAMPLE[..2]).await;
        let run = collector.child(&queue, "run example").await;
        assert_eq!(
            (&*queue.service, &*run.service),
            ("knockon-indexer", "knockon-example")
        );
        assert!(run.has("k8s.object.name", "a") && run.has("knockon.outcome", "succeeded"));
        collector.child(&queue, "receipt example").await;
        assert!(
            collector
                .child(&run, "referrers configs")
                .await
                .has("knockon.found", "1")
        );
        let get = collector.descend(&run, &["get secrets", "GET"]).await;
        assert!(get.has("http.response.status_code", "200"));

        let is_write = |it: &Span| {
            it.trace == run.trace
                && it
                    .attributes
                    .get("url.path")
                    .is_some_and(|path| path.ends_with("/a/status"))
        };
        let write = collector.wait_for("the write", is_write).await;
        // For a caller who is not an administrator, the API server starts a trace that links back.
        let continues = |it: &Span| it.parent == write.id || it.links.contains(&write.id);
        let served = collector.wait_for("the API server's span", continues).await;
        assert_eq!(served.service, "apiserver");

        let logged =
            |line: &Value| line["message"] == "run finished" && line["trace_id"] == run.trace;
        let example = self.stack.replica("example-0");
        eventually("the log line", async || example.logs().iter().any(logged)).await;
    }

    async fn changes_that_coalesce_are_links(&self) {
        let example = self.stack.replica("example-0");
        example.stop().await;
        let mut watches = Vec::new();
        for value in ["two", "three", "four"] {
            watches.push(
                self.span_of("watch configs", &self.configure(value).await)
                    .await,
            );
        }
        // Once the index holds a later Config, it has applied those changes.
        self.configs
            .apply(json!({"metadata": {"name": "later"}, "spec": {}}))
            .await;
        let held = r#"knockon_indexer_objects{type="configs.v1.example.knockon.dev"} 2"#;
        let due = r#"knockon_indexer_due_primaries{operator="example"} 1"#;
        for series in [held, due] {
            wait_for_series(&self.stack.replica("indexer-0"), series).await;
        }
        example.start();
        let queue = self.collector.descend(&watches[2], &TO_EXAMPLE[..2]).await;
        assert_eq!(queue.links, [&*watches[0].id, &*watches[1].id]);
        self.collector.child(&queue, "run example").await;
    }

    /// The woken run can begin before the write has been reported, which few rounds in a row do.
    async fn a_write_that_wakes_another_operator_continues_the_trace(&self) {
        let collector = &self.collector;
        for round in 0..10 {
            let (target, value) = ("b".to_owned(), format!("round {round}"));
            let order = Order::Configure {
                target,
                value: value.clone(),
            };
            let order = order.give(&self.stack, "order").await;
            self.targets
                .wait_for("b", "/status/value", json!(value))
                .await;
            let first = self.span_of("watch configmaps", &order).await;
            let to_relay = ["index configmaps", "queue relay", "run relay"];
            let relay = collector.descend(&first, &to_relay).await;

            let own = collector.child(&relay, "plan").await;
            let traceparent = format!("00-{}-{}-01", own.trace, own.id);
            let logs = self.stack.replica("relay-0").logs();
            assert!(logs.iter().any(|line| line["traceparent"] == traceparent));

            let config = self.configs.get("order").await;
            let indexed = self.span_of("index configs", &config).await;
            if indexed.trace != first.trace {
                continue;
            }
            let write = collector
                .wait_for("the write", |it| it.id == indexed.parent)
                .await;
            assert_eq!(
                (&*write.service, &write.parent),
                ("knockon-relay", &relay.id)
            );
            let queue = collector.child(&indexed, "queue example").await;
            assert_eq!(
                queue.links,
                [self.span_of("watch configs", &config).await.id]
            );
            collector.child(&queue, "run example").await;
            assert!(!config.to_string().contains(&first.trace), "{config}");

            let logs = self.stack.replica("relay-0").logs();
            let own_line = |line: &Value| {
                line["message"] == "obeying" && line["span"]["trace_id"] == first.trace
            };
            return assert!(logs.iter().any(own_line));
        }
        panic!("no cascade was joined");
    }

    async fn no_secret_value_is_sent_or_logged(&self) {
        let order = Order::Leak {
            secret: "db".into(),
        };
        order.give(&self.stack, "leak").await;
        let failed = |it: &Span| it.name == "run relay" && it.has("error.type", "failed");
        self.collector.wait_for("the failure", failed).await;
        let retried = |it: &Span| it.has("knockon.cause", "retry") && !it.links.is_empty();
        self.collector
            .wait_for("a retry that links back", retried)
            .await;
        let failing = r#"knockon_indexer_failing_primaries{operator="relay"} 1"#;
        wait_for_series(&self.stack.replica("indexer-0"), failing).await;
        self.stack.objects("v1", "ConfigMap").delete("leak").await;

        let logs = self.stack.replicas().into_iter().flat_map(|it| it.logs());
        let events = self.stack.objects("v1", "Event").list("").await;
        for (text, expected) in [
            (logs.collect::<Value>(), "cannot log in with [redacted]"),
            (json!(events), "knockon why configmaps/leak"),
        ] {
            let text = text.to_string();
            assert!(text.contains(expected) && !text.contains(PASSWORD));
        }
        assert!(self.collector.received("watch secrets"));
        for spelling in [PASSWORD, &BASE64_STANDARD.encode(PASSWORD)] {
            assert!(!self.collector.received(spelling));
        }
    }

    /// The other services would sample everything. The second watcher uses the default protocol.
    async fn only_the_watcher_decides_whether_a_change_is_sampled(&self) {
        let (endpoint, mut watcher) = (
            format!("http://{}", self.collector.http),
            self.stack.replica("watcher-0"),
        );
        let mut changes = Vec::new();
        for sampler in ["always_off", "always_on"] {
            watcher.stop().await;
            let variables = [
                ("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint.as_str()),
                ("OTEL_TRACES_SAMPLER", sampler),
                ("OTEL_SERVICE_NAME", "renamed"),
            ];
            let command = command(&["watcher", "--replica-name", "only"]);
            watcher = start(&self.stack, "watcher", command, &variables).await;
            // A watcher that starts may list, which samples nothing. This one is watching once a
            // change has come through.
            for value in ["first", sampler] {
                changes.push(self.configure(value).await);
                self.targets
                    .wait_for("a", "/status/value", json!(value))
                    .await;
            }
        }
        let watch = self.span_of("watch configs", &changes[3]).await;
        assert_eq!(watch.service, "renamed");
        let run = self.collector.descend(&watch, &TO_EXAMPLE).await;
        assert!(
            self.collector
                .all(|it| is_about(it, &changes[1]))
                .is_empty()
        );
        let example = self.stack.replica("example-0");
        let is_run = |line: &Value| line["message"] == "run finished";
        let runs: Vec<_> = example.logs().into_iter().filter(is_run).collect();
        assert!(runs.iter().any(|line| line["trace_id"].is_null()));
        assert!(runs.iter().any(|line| line["trace_id"] == run.trace));
    }
}

fn is_about(span: &Span, object: &Value) -> bool {
    let version = object["metadata"]["resourceVersion"].as_str().unwrap();
    span.has("k8s.object.resource_version", version)
}
