//! Plays the workload controllers and the kubelet, with local processes for containers.
//!
//! Each pod is created in the API server, and so passes admission. Its container then runs with the
//! stored arguments, variables, volumes and tokens. Only paths and addresses are changed: a mount
//! path gets the pod's directory in front, and [`network`] moves each address onto loopback.

mod container;
mod network;
mod volumes;

use std::{collections::BTreeMap, path::PathBuf, sync::Arc};

use futures::future::join_all;
use k8s_openapi::api::{
    apps::v1::{Deployment, StatefulSet},
    core::v1::{Pod, PodTemplateSpec},
};
use knockon_sandbox::{Port, Process, ScratchDir};
use kube::{
    Api, ResourceExt,
    api::{DeleteParams, ListParams, PostParams},
};
use serde_json::{Value, json};

pub use self::network::Probe;
use self::{container::Container, network::Network};
use crate::support::{Stack, eventually, finished_lines};

/// A cluster that enforces restricted Pod Security everywhere, and its one node.
pub struct Node {
    running: BTreeMap<String, Running>,
    namespaces: &'static [&'static str],
    pub network: Arc<Network>,
    pub stack: Stack,
    _settings: ScratchDir,
}

struct Running {
    wanted: Pod,
    container: Container,
    process: Process,
}

impl Node {
    /// The node runs the workloads of these namespaces.
    pub async fn start(namespaces: &'static [&'static str]) -> Self {
        let settings = ScratchDir::new().unwrap();
        let network = Network::new(settings.path());
        let admission = settings.path().join("admission.json");
        std::fs::write(&admission, restricted_everywhere().to_string()).unwrap();
        let mut flags = network.route_api_server();
        flags.push(format!(
            "--admission-control-config-file={}",
            admission.display()
        ));
        let flags: Vec<_> = flags.iter().map(String::as_str).collect();
        Self {
            running: BTreeMap::new(),
            namespaces,
            network,
            stack: Stack::bare_with(&flags).await,
            _settings: settings,
        }
    }

    /// Replaces the pods that differ from their workloads, updates the others' volumes, and waits
    /// until every probe passes. Returns the names of the pods that it started.
    pub async fn sync(&mut self) -> Vec<String> {
        let mut wanted = self.wanted().await;
        let is_stale = |_: &String, pod: &mut Running| !wanted.contains(&pod.wanted);
        let stale: Vec<_> = self.running.extract_if(.., is_stale).collect();
        join_all(stale.iter().map(|(_, pod)| self.remove(pod))).await;

        wanted.retain(|pod| !self.running.contains_key(&pod.name_any()));
        let stored = join_all(wanted.iter().map(|pod| self.create(pod))).await;
        self.network.refresh(&self.stack.client()).await;
        for pod in self.running.values() {
            pod.container.mount(&self.stack).await;
        }
        let started = wanted.iter().map(ResourceExt::name_any).collect();
        for (wanted, stored) in wanted.into_iter().zip(stored) {
            let container = Container::new(stored.unwrap(), &self.stack, &self.network);
            let running = Running {
                process: container.start(&self.stack).await,
                wanted,
                container,
            };
            self.running.insert(running.wanted.name_any(), running);
        }
        for (name, pod) in &self.running {
            for probe in [Probe::Startup, Probe::Liveness, Probe::Readiness] {
                eventually(&format!("the {probe:?} probe of {name}"), async || {
                    pod.process.ensure_running().unwrap();
                    self.probe(name, probe).await
                })
                .await;
            }
        }
        started
    }

    /// Fails if a pod has this probe and does not pass it now.
    pub async fn probe(&self, pod: &str, probe: Probe) -> Result<(), String> {
        self.network.probe(&self.running[pod].wanted, probe).await
    }

    /// A pod's container.
    pub fn process(&self, pod: &str) -> &Process {
        &self.running[pod].process
    }

    /// Where a path of a pod's volumes is on this machine.
    pub fn path_in(&self, pod: &str, path: &str) -> PathBuf {
        self.running[pod].container.root.join(path)
    }

    /// Stores a pod, if admission lets it.
    pub async fn create(&self, pod: &Pod) -> kube::Result<Pod> {
        self.pods_beside(pod)
            .create(&PostParams::default(), pod)
            .await
    }

    /// Waits for a pod that has no workload, runs it to its end and reports that. Returns its log.
    pub async fn run_once(&self, namespace: &str, name: &str) -> String {
        let pods = self.stack.objects("v1", "Pod").in_namespace(namespace);
        let pod = pods.wait_for(name, "/status/phase", json!("Pending")).await;
        let pod = serde_json::from_value(pod).unwrap();
        let container = Container::new(pod, &self.stack, &self.network);
        let process = container.start(&self.stack).await;
        let succeeded = process.exited().await.success();
        let phase = if succeeded { "Succeeded" } else { "Failed" };
        pods.patch_status(name, json!({"phase": phase})).await;
        process.log_tail(20)
    }

    /// Says that a Service has an endpoint, as the API server demands of an aggregated API's. It
    /// calls the Service's own address all the same.
    pub async fn publish_endpoints(&self, namespace: &str, service: &str) {
        let services = self.stack.objects("v1", "Service").in_namespace(namespace);
        let port = services.get(service).await["spec"]["ports"][0].take();
        let labels = json!({"kubernetes.io/service-name": service});
        let slice = json!({
            "apiVersion": "discovery.k8s.io/v1",
            "kind": "EndpointSlice",
            "metadata": {"namespace": namespace, "name": service, "labels": labels},
            "addressType": "FQDN",
            "endpoints": [{"addresses": ["pod.localhost"], "conditions": {"ready": true}}],
            "ports": [{"name": port["name"], "port": port["port"]}],
        });
        self.stack.apply(slice).await;
    }

    /// The local port behind a container port.
    pub fn port_of(&self, pod: &str, number: i32) -> Arc<Port> {
        self.network.port_of(&self.running[pod].wanted, number)
    }

    /// The causes of the runs that the pods have finished.
    pub fn causes(&self) -> Vec<String> {
        let logs = self.running.values();
        let text: String = logs
            .map(|pod| finished_lines(pod.process.log(), 0))
            .collect();
        text.lines()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter_map(|line| Some(line["cause"].as_str()?.to_owned()))
            .collect()
    }

    fn pods_beside(&self, pod: &Pod) -> Api<Pod> {
        Api::namespaced(self.stack.client(), &pod.namespace().unwrap())
    }

    async fn remove(&self, pod: &Running) {
        pod.process.stop().await;
        let (pods, name) = (self.pods_beside(&pod.wanted), pod.wanted.name_any());
        pods.delete(&name, &DeleteParams::default()).await.unwrap();
    }

    async fn wanted(&self) -> Vec<Pod> {
        let (all, mut pods) = (ListParams::default(), Vec::new());
        for namespace in self.namespaces {
            let deployments = Api::<Deployment>::namespaced(self.stack.client(), namespace);
            for deployment in deployments.list(&all).await.unwrap() {
                let (name, spec) = (deployment.name_any(), deployment.spec.unwrap());
                pods.extend(replicas(namespace, &name, spec.replicas, &spec.template));
            }
            let sets = Api::<StatefulSet>::namespaced(self.stack.client(), namespace);
            for set in sets.list(&all).await.unwrap() {
                let (name, mut spec) = (set.name_any(), set.spec.unwrap());
                let template = spec.template.spec.as_mut().unwrap();
                template.subdomain = spec.service_name;
                for claim in spec.volume_claim_templates.into_iter().flatten() {
                    let volume = json!({"name": claim.name_any(), "emptyDir": {}});
                    let volumes = template.volumes.get_or_insert_default();
                    volumes.push(serde_json::from_value(volume).unwrap());
                }
                pods.extend(replicas(namespace, &name, spec.replicas, &spec.template));
            }
        }
        pods
    }
}

impl Drop for Node {
    fn drop(&mut self) {
        if std::thread::panicking() {
            for (name, pod) in &self.running {
                eprintln!("---- {name}\n{}", pod.process.log_tail(12));
            }
        }
    }
}

fn replicas(
    namespace: &str,
    name: &str,
    count: Option<i32>,
    template: &PodTemplateSpec,
) -> Vec<Pod> {
    let replica = |ordinal| {
        let mut metadata = template.metadata.clone().unwrap();
        metadata.namespace = Some(namespace.to_owned());
        metadata.name = Some(format!("{name}-{ordinal}"));
        Pod {
            metadata,
            spec: template.spec.clone(),
            status: None,
        }
    };
    (0..count.unwrap()).map(replica).collect()
}

fn restricted_everywhere() -> Value {
    json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "AdmissionConfiguration",
        "plugins": [{
            "name": "PodSecurity",
            "configuration": {
                "apiVersion": "pod-security.admission.config.k8s.io/v1",
                "kind": "PodSecurityConfiguration",
                "defaults": {"enforce": "restricted", "warn": "restricted"},
            },
        }],
    })
}
