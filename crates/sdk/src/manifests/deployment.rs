//! An operator's pods, on a platform that the chart installed.

use knockon_core::spec::ServiceAccountName;
use knockon_kube::access::{AUDIENCE, CONNECTION};
use serde_json::{Value, json};

/// By default glibc gives each slot's thread a heap and a cache of free blocks of up to 1 KiB, and
/// keeps the peak of each.
const GLIBC_TUNABLES: &str = "glibc.malloc.arena_max=2:glibc.malloc.tcache_max=128";
const ADMIN_PORT: u16 = 8080;
/// The one port besides 443 that the API server of a private GKE cluster may call.
const WEBHOOK_PORT: u16 = 10250;
/// Longer than the default `--run-timeout`.
const GRACE_SECONDS: u32 = 130;

/// The flags that add a Deployment to the manifests.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "deployment")]
pub(super) struct Options {
    /// Add a Deployment of this image, whose entry point is this program, and a Service for its metrics
    #[arg(long, env = "KNOCKON_IMAGE", value_name = "IMAGE", conflicts_with = "for_cluster", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub image: Option<String>,

    /// A further argument for its `run`, such as --run-arg=--concurrency=4; may be repeated
    #[arg(
        long,
        env = "KNOCKON_RUN_ARG",
        value_name = "ARGUMENT",
        requires = "image",
        allow_hyphen_values = true
    )]
    pub run_arg: Vec<String>,
}

impl Options {
    /// `webhook_service` names the Service of its webhooks, and with `-tls` the Secret of their
    /// certificate.
    pub fn objects(
        &self,
        account: &ServiceAccountName,
        revision: Option<&str>,
        webhook_service: Option<&str>,
    ) -> Vec<Value> {
        let Some(image) = &self.image else {
            return Vec::new();
        };
        let labels = json!({"app.kubernetes.io/name": account.name});
        let metadata =
            |name: &str| json!({"namespace": account.namespace, "name": name, "labels": labels});
        let service = |name: &str, port: Value| json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata(name), "spec": {"selector": labels, "ports": [port]}});

        // A Service's name may hold no dot.
        let name = format!("{}-metrics", account.name.replace('.', "-"));
        let mut metrics = service(&name, json!({"name": "admin", "port": ADMIN_PORT}));
        metrics["metadata"]["labels"]["knockon.dev/metrics"] = "true".into();
        metrics["spec"]["clusterIP"] = "None".into();
        metrics["spec"]["publishNotReadyAddresses"] = true.into();

        let pod = self.pod(image, account, revision, webhook_service);
        let deployment = json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": metadata(&account.name),
            "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        });
        let webhooks = webhook_service
            .map(|name| service(name, json!({"port": 443, "targetPort": WEBHOOK_PORT})));
        [deployment, metrics].into_iter().chain(webhooks).collect()
    }

    fn pod(
        &self,
        image: &str,
        account: &ServiceAccountName,
        revision: Option<&str>,
        webhook_service: Option<&str>,
    ) -> Value {
        // The kubelet expands $(NAME) in arguments and variables.
        let literal = |text: &str| text.replace('$', "$$");
        let variable = |name: &str, value: &str| json!({"name": format!("KNOCKON_{name}"), "value": literal(value)});
        let published = |name: &str, key: &str| json!({"name": format!("KNOCKON_{name}"), "valueFrom": {"configMapKeyRef": {"name": CONNECTION, "key": key}}});
        let mut env = vec![
            published("NATS_URL", "nats-url"),
            variable("NATS_CA_FILE", "/etc/knockon/nats-ca"),
            variable("NATS_USER", &knockon_bus::user_of(account)),
            variable("NATS_PASSWORD_FILE", "/etc/knockon/token"),
            published("INDEXER_URL", "indexer-url"),
            variable("INDEXER_CA_FILE", "/etc/knockon/indexer-ca"),
            variable("TOKEN_FILE", "/etc/knockon/token"),
            variable("ADMIN_ADDRESS", &format!("[::]:{ADMIN_PORT}")),
            json!({"name": "GLIBC_TUNABLES", "value": GLIBC_TUNABLES}),
        ];
        env.extend(revision.map(|it| variable("REVISION", it)));
        let mut sources = vec![
            json!({"configMap": {"name": CONNECTION}}),
            json!({"serviceAccountToken": {"audience": AUDIENCE, "path": "token"}}),
        ];
        let mut readiness = "/readyz";
        if let Some(service) = webhook_service {
            env.push(variable("WEBHOOK_ADDRESS", &format!("[::]:{WEBHOOK_PORT}")));
            env.push(variable("WEBHOOK_CERT_DIR", "/etc/knockon"));
            sources.push(json!({"secret": {"name": format!("{service}-tls")}}));
            // Webhooks need neither NATS nor an indexer, so they stay in their Service without them.
            readiness = "/livez";
        }
        let args = ["run"]
            .into_iter()
            .chain(self.run_arg.iter().map(String::as_str));
        let probe = |path: &str| json!({"httpGet": {"path": path, "port": "admin"}, "timeoutSeconds": 5, "failureThreshold": 6});
        let container = json!({
            "name": "operator",
            "image": image,
            "args": args.map(literal).collect::<Vec<_>>(),
            "env": env,
            "ports": [{"name": "admin", "containerPort": ADMIN_PORT}],
            "livenessProbe": probe("/livez"),
            "readinessProbe": probe(readiness),
            "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}},
            "securityContext": {"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": "knockon", "mountPath": "/etc/knockon", "readOnly": true}, {"name": "tmp", "mountPath": "/tmp"}],
        });
        json!({
            "serviceAccountName": account.name,
            // A Service called knockon-… would set variables that read as flags.
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": GRACE_SECONDS,
            "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
            "containers": [container],
            "volumes": [{"name": "knockon", "projected": {"sources": sources}}, {"name": "tmp", "emptyDir": {"medium": "Memory"}}],
        })
    }
}
