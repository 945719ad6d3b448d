//! One release, from `helm install` to `helm uninstall`.

use std::fs::read_to_string;

use async_nats::{ConnectErrorKind, ConnectOptions};
use base64::{Engine, prelude::BASE64_STANDARD};
use knockon_local::Manifests;
use knockon_pki::{FOREVER, Identity};
use serde_json::{Value, json};

use super::{
    helm::{Helm, NAMESPACE},
    node::Node,
    operators::{self, EXAMPLE_API, documented},
};
use crate::support::{Objects, account_of, eventually, knockon};

const GUEST_NAMESPACE: &str = "team-a";
const DECLARATIONS_CRD: &str = "operatorinputs.knockon.dev";
const OF_THE_RELEASE: &str = "app.kubernetes.io/instance=knockon";
const SERVICES: [&str; 7] = [
    "watcher",
    "indexer",
    "example",
    "cluster-manager",
    "control-plane",
    "operator-policy",
    "operator-host",
];

struct Release {
    helm: Helm,
    node: Node,
}

#[tokio::test]
async fn a_release_works_from_its_installation_through_upgrades_and_leaves_users_objects() {
    let node = Node::start(&[NAMESPACE, GUEST_NAMESPACE]).await;
    let helm = Helm::new(node.stack.kubeconfig());
    let mut release = Release { helm, node };
    let audit = release.node.stack.audit();

    let (install, defaults) = (["install", "--create-namespace"], json!({}));
    release.helm.with_values(&install, &defaults).await.unwrap();
    // With no pod yet, the aggregated API is unavailable, as it is after a mistaken image.
    Box::pin(release.upgrades_its_crd_and_keeps_its_credentials()).await;
    Box::pin(release.runs_under_restricted_pod_security()).await;
    Box::pin(release.gains_every_operator_and_new_credentials_without_a_restart()).await;
    Box::pin(release.explains_a_run()).await;
    Box::pin(release.passes_helm_test()).await;
    Box::pin(release.admits_nobody_to_nats_without_a_password()).await;
    let causes = release.node.causes();
    assert!(!causes.is_empty() && !causes.contains(&"revision".into()));
    for service in SERVICES {
        let mut requests = audit.requests(service);
        assert!(!requests.is_empty(), "{service} asked for nothing");
        requests.retain(|request| request.code == 403);
        assert_eq!(requests, [], "{service} lacks rights");
    }

    Box::pin(release.moves_to_the_users_own_nats_and_secrets()).await;
    Box::pin(release.serves_a_guest_from_three_nats_servers()).await;
    Box::pin(release.uninstalls()).await;
}

impl Release {
    fn objects(&self, api_version: &str, kind: &str) -> Objects {
        let objects = self.node.stack.objects(api_version, kind);
        objects.in_namespace(NAMESPACE)
    }

    fn crds(&self) -> Objects {
        self.objects("apiextensions.k8s.io/v1", "CustomResourceDefinition")
    }

    /// Returns the pods that were started for it.
    async fn upgrade(&mut self, values: &Value) -> Vec<String> {
        self.helm.with_values(&["upgrade"], values).await.unwrap();
        self.node.sync().await
    }

    async fn upgrades_its_crd_and_keeps_its_credentials(&self) {
        let upgrade = async || self.helm.with_values(&["upgrade"], &json!({})).await;
        let current = self.crds().get(DECLARATIONS_CRD).await;
        let shown = self
            .helm
            .run(&["show", "crds", "charts/knockon"])
            .await
            .unwrap();
        let (file, stack) = (self.node.stack.dir().join("crd.yaml"), &self.node.stack);
        let apply = async |text: &str, manager: &str| {
            std::fs::write(&file, text).unwrap();
            let file = file.to_str().unwrap();
            let flags = ["--server-side", "--force-conflicts", "--field-manager"];
            stack
                .kubectl(&[&["apply", "-f", file], &flags[..], &[manager]].concat())
                .await;
        };
        let older = shown.replace("checksum: \"", "checksum: \"older-");
        apply(&older.replace("name: Ready", "name: Older"), "helm").await;
        assert_ne!(
            self.crds().get(DECLARATIONS_CRD).await["spec"],
            current["spec"]
        );
        let version = self.helm.run(&["version", "--short"]).await.unwrap();
        if version.starts_with("v3") {
            assert!(upgrade().await.unwrap_err().contains("helm show crds"));
            apply(&shown, "kubectl").await;
        }

        let secrets = self.objects("v1", "Secret");
        let data = async || {
            let all = secrets.list(OF_THE_RELEASE).await;
            all.iter().map(|it| it["data"].clone()).collect::<Vec<_>>()
        };
        let before = data().await;
        upgrade().await.unwrap();
        assert_eq!((before.len(), data().await), (3, before));
        let upgraded = self.crds().get(DECLARATIONS_CRD).await;
        assert_eq!(upgraded["spec"], current["spec"]);
        assert_eq!(upgraded["metadata"]["uid"], current["metadata"]["uid"]);
    }

    async fn runs_under_restricted_pod_security(&mut self) {
        let pods = ["indexer-0", "indexer-1", "watcher-0", "nats-0"];
        assert_eq!(
            self.node.sync().await,
            pods.map(|it| format!("knockon-{it}"))
        );

        let unrestricted = json!({
            "metadata": {"namespace": NAMESPACE, "name": "unrestricted"},
            "spec": {"containers": [{"name": "a", "image": "knockon"}]},
        });
        let unrestricted = serde_json::from_value(unrestricted).unwrap();
        let refusal = self.node.create(&unrestricted).await.unwrap_err();
        assert!(refusal.to_string().contains("PodSecurity"), "{refusal}");
    }

    async fn gains_every_operator_and_new_credentials_without_a_restart(&mut self) {
        for name in ["nats-passwords", "nats-tls", "indexer-tls"] {
            let secrets = self.objects("v1", "Secret");
            secrets.delete(&format!("knockon-{name}")).await;
        }
        let values = operators::prepare(&self.node.stack).await;
        let started = self.upgrade(&values).await;
        assert_eq!(started.len(), 6, "{started:?}");
        let stack = &self.node.stack;
        tokio::join!(
            operators::example(stack, "first"),
            operators::cluster_manager(stack),
            operators::control_plane(stack),
            operators::operator_policy(stack),
            operators::operator_host(stack),
        );
    }

    async fn explains_a_run(&self) {
        let stack = &self.node.stack;
        self.node.publish_endpoints(NAMESPACE, "knockon-api").await;
        let answer = eventually("`knockon why` to answer", async || {
            let mut why = tokio::process::Command::from(knockon());
            why.args(["why", "target/a", "-n", stack.namespace()]);
            let output = why
                .env("KUBECONFIG", stack.kubeconfig())
                .output()
                .await
                .unwrap();
            let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
            if output.status.success() {
                Ok(text)
            } else {
                Err(text)
            }
        })
        .await;
        assert!(answer.contains("absent"), "it read that Secret: {answer}");
    }

    async fn passes_helm_test(&self) {
        let (tested, log) = tokio::join!(
            self.helm.run(&["test", "knockon"]),
            self.node.run_once(NAMESPACE, "knockon-test"),
        );
        assert!(tested.is_ok(), "{tested:?}\n{log}");
        assert!(log.contains("knockon-test condition met"), "{log}");
    }

    async fn admits_nobody_to_nats_without_a_password(&self) {
        let secret = self.objects("v1", "Secret").get("knockon-nats-tls").await;
        let ca = BASE64_STANDARD.decode(secret["data"]["ca.crt"].as_str().unwrap());
        let ca_file = self.node.stack.dir().join("nats-ca.crt");
        std::fs::write(&ca_file, ca.unwrap()).unwrap();
        let url = format!(
            "tls://localhost:{}",
            self.node.port_of("knockon-nats-0", 4222).address().port()
        );
        let anonymous = ConnectOptions::new().add_root_certificates(ca_file);
        let refusal = anonymous.connect(url).await.unwrap_err();
        assert_eq!(refusal.kind(), ConnectErrorKind::AuthorizationViolation);
    }

    async fn moves_to_the_users_own_nats_and_secrets(&mut self) {
        let (stack, secrets) = (&self.node.stack, self.objects("v1", "Secret"));
        let example = knockon_bus::user_of(&account_of("example"));
        let users = ["watcher", "indexer", "indexer-work", &example];
        let password = |user| read_to_string(stack.identities().password_file(user)).unwrap();
        let passwords = Value::from_iter(users.map(|user| (user, password(user))));
        let nats_ca = read_to_string(stack.identities().ca_file()).unwrap();
        let own = Identity::self_signed("own", &["localhost".into()], FOREVER).unwrap();
        let (certificate, key) = (
            own.certificate.pem(),
            String::from_utf8(own.key_pem).unwrap(),
        );
        for (name, data) in [
            ("own-passwords", passwords),
            ("own-nats", json!({"ca.crt": nats_ca})),
            (
                "own-indexer",
                json!({"ca.crt": certificate, "tls.crt": certificate, "tls.key": key}),
            ),
        ] {
            let secret = json!({"metadata": {"name": name}, "stringData": data});
            secrets.create(secret).await;
        }

        let values = json!({
            "operators": {"example": {"enabled": true}},
            "indexer": {"replicas": 1},
            "explainAPI": {"enabled": false},
            "nats": {"externalURL": stack.nats().url(), "existingSecret": "own-passwords"},
            "tls": {"existingSecrets": {"nats": "own-nats", "indexer": "own-indexer"}},
        });
        self.upgrade(&values).await;
        assert_eq!(secrets.list(OF_THE_RELEASE).await, [Value::Null; 0]);
        let apis = self.objects("apiregistration.k8s.io/v1", "APIService");
        assert_eq!(apis.find("v1alpha1.explain.knockon.dev").await, None);
        operators::example(&self.node.stack, "second").await;
    }

    async fn serves_a_guest_from_three_nats_servers(&mut self) {
        let stack = &self.node.stack;
        stack.create_namespace(GUEST_NAMESPACE).await;
        let awkward = json!({
            "watcher": "\u{feff}saved on Windows\r\n",
            "indexer": "$HOME \"quoted\" back\\slash # {é}",
            "indexer-work": "  1e3\n\n",
            "team-a_knockon-example": "true",
            "unused": "",
        });
        let secret = json!({"metadata": {"name": "awkward"}, "stringData": awkward});
        self.objects("v1", "Secret").create(secret).await;
        let values = json!({
            "guests": ["team-a/knockon-example"],
            "indexer": {"replicas": 1},
            "nats": {
                "replicas": 3,
                "persistence": {"enabled": true},
                "installation": "east",
                "existingSecret": "awkward",
            },
        });
        self.helm.with_values(&["upgrade"], &values).await.unwrap();

        let mut command = knockon();
        command.args(["manifests", "example", "--namespace", GUEST_NAMESPACE]);
        stack
            .install(&Manifests::printed_by(command).await.unwrap())
            .await;
        let deployment = documented("install.md", "kind: Deployment")
            .replace("registry.example/sync", "knockon")
            .replace("[run]", "[run, example]")
            .replace("knockon-sync", "knockon-example");
        stack
            .apply(serde_saphyr::from_str(&deployment).unwrap())
            .await;

        let started = self.node.sync().await;
        assert!(started.contains(&"knockon-nats-cluster-2".into()));
        operators::example(&self.node.stack, "third").await;
    }

    async fn uninstalls(&self) {
        self.helm.run(&["uninstall", "knockon"]).await.unwrap();
        for (api_version, kind) in [
            ("apiregistration.k8s.io/v1", "APIService"),
            ("apps/v1", "Deployment"),
            ("apps/v1", "StatefulSet"),
            ("v1", "Secret"),
            ("rbac.authorization.k8s.io/v1", "ClusterRoleBinding"),
            ("rbac.authorization.k8s.io/v1", "RoleBinding"),
        ] {
            let objects = self.objects(api_version, kind).everywhere();
            assert_eq!(objects.list(OF_THE_RELEASE).await, [Value::Null; 0]);
        }
        for (api_version, kind) in [
            (EXAMPLE_API, "Target"),
            ("core.openstack.org/v1beta1", "OpenStackControlPlane"),
            ("operator.open-cluster-management.io/v1", "ClusterManager"),
            (
                "policy.open-cluster-management.io/v1beta1",
                "OperatorPolicy",
            ),
        ] {
            let left = self.node.stack.objects(api_version, kind).list("").await;
            assert_eq!(left.len(), 1, "{kind}");
            assert_eq!(left[0]["metadata"]["deletionTimestamp"], Value::Null);
        }
        let declarations = self.objects("knockon.dev/v1alpha1", "OperatorInputs");
        assert!(declarations.find("example").await.is_some(), "the guest's");
    }
}
