//! Plays DNS, kube-proxy and the network plugin, on loopback.
//!
//! Each container port is a port of 127.0.0.1. A Service's name becomes `localhost`, with a port that
//! leads to a ready pod if the NetworkPolicies allow. The API server keeps the real names, and
//! reaches Services through its egress proxy.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use k8s_openapi::{
    api::{
        core::v1::{Pod, Service},
        networking::v1::{NetworkPolicy, NetworkPolicyPeer},
    },
    apimachinery::pkg::{apis::meta::v1::LabelSelector, util::intstr::IntOrString},
};
use knockon_sandbox::Port;
use kube::{
    Api, Client, ResourceExt,
    api::ListParams,
    core::{Selector, SelectorExt},
};
use parking_lot::Mutex;
use serde_json::json;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, copy_bidirectional},
    net::{TcpListener, TcpStream, UnixListener, UnixStream},
    sync::watch,
};

use super::container::spec_of;

/// The container port at which NATS servers call each other.
const ROUTES: i32 = 6222;

#[derive(Clone, Copy, Debug)]
pub enum Probe {
    Startup,
    Liveness,
    Readiness,
}

pub struct Network {
    dir: PathBuf,
    /// By pod and container port.
    pod_ports: Mutex<BTreeMap<(String, i32), Arc<Port>>>,
    /// By the UID of the calling pod and the address that it calls.
    proxy_ports: Mutex<BTreeMap<(String, String), Port>>,
    /// By host and port.
    backends: Mutex<BTreeMap<String, Vec<Backend>>>,
    policies: Mutex<Vec<NetworkPolicy>>,
    cut_off: watch::Sender<Option<String>>,
    favourite: Mutex<Option<String>>,
}

#[derive(Clone)]
struct Backend {
    pod: Pod,
    port: i32,
    even_unready: bool,
}

impl Network {
    pub fn new(dir: &Path) -> Arc<Self> {
        Arc::new(Self {
            dir: dir.to_owned(),
            pod_ports: Mutex::default(),
            proxy_ports: Mutex::default(),
            backends: Mutex::default(),
            policies: Mutex::default(),
            cut_off: watch::Sender::default(),
            favourite: Mutex::default(),
        })
    }

    /// Starts the API server's egress proxy, and returns the flags that make it use that.
    pub fn route_api_server(self: &Arc<Self>) -> Vec<String> {
        let (socket, file) = (self.dir.join("egress"), self.dir.join("egress.json"));
        let connection =
            json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": socket}}});
        let egress = json!({
            "apiVersion": "apiserver.k8s.io/v1beta1",
            "kind": "EgressSelectorConfiguration",
            "egressSelections": [{"name": "cluster", "connection": connection}],
        });
        std::fs::write(&file, egress.to_string()).unwrap();
        let (listener, network) = (UnixListener::bind(socket).unwrap(), self.clone());
        tokio::spawn(async move {
            while let Ok((caller, _)) = listener.accept().await {
                tokio::spawn(network.clone().tunnel(caller));
            }
        });
        vec![
            format!("--egress-selector-config-file={}", file.display()),
            // It then asks for a Service's own address, which in the sandbox is on loopback.
            "--enable-aggregator-routing=false".into(),
        ]
    }

    /// Takes note of the cluster's Services, pods and NetworkPolicies.
    pub async fn refresh(&self, client: &Client) {
        let all = ListParams::default();
        let pods = Api::<Pod>::all(client.clone()).list(&all).await;
        let services = Api::<Service>::all(client.clone()).list(&all).await;
        let policies = Api::all(client.clone()).list(&all).await;
        let pods = pods.unwrap().items;
        *self.policies.lock() = policies.unwrap().items;
        *self.backends.lock() = services
            .unwrap()
            .iter()
            .flat_map(|service| addresses_of(service, &pods))
            .collect();
    }

    /// Replaces the addresses in `text` that `pod` listens on or calls.
    pub fn localize(self: &Arc<Self>, pod: &Pod, mut text: String) -> String {
        for port in spec_of(pod).ports.iter().flatten() {
            let local = self.port_of(pod, port.container_port).address();
            let declared = format!("0.0.0.0:{}", port.container_port);
            text = text.replace(&declared, &local.to_string());
        }
        for address in self.backends.lock().keys() {
            let in_url = format!("//{address}");
            if text.contains(&in_url) {
                let local = format!("//localhost:{}", self.proxy(pod, address));
                text = text.replace(&in_url, &local);
            }
        }
        assert!(
            !text.contains("0.0.0.0:") && !text.contains(".svc:"),
            "{} has an address that is not declared: {text}",
            pod.name_any()
        );
        text
    }

    /// Drops all that passes between this NATS server and the others; with `None`, no longer.
    pub fn cut_routes_of(&self, pod: Option<&str>) {
        self.cut_off.send_replace(pod.map(String::from));
    }

    /// Gives this pod every new connection to a Service of its own; with `None`, no longer.
    pub fn send_clients_to(&self, pod: Option<&str>) {
        *self.favourite.lock() = pod.map(String::from);
    }

    /// NATS servers tell each other their own addresses, which would lead around this network. So
    /// they tell one at which nothing listens.
    pub fn flags_for(&self, pod: &Pod) -> Option<String> {
        pod.name_any().starts_with("knockon-nats-cluster").then(|| {
            let unused = self.port_of(pod, 0).address();
            format!("--cluster_advertise={unused}")
        })
    }

    /// Fails if the pod has this probe and does not pass it.
    pub async fn probe(&self, pod: &Pod, probe: Probe) -> Result<(), String> {
        let spec = spec_of(pod);
        let probe = match probe {
            Probe::Startup => &spec.startup_probe,
            Probe::Liveness => &spec.liveness_probe,
            Probe::Readiness => &spec.readiness_probe,
        };
        if let Some(probe) = probe {
            let get = probe.http_get.as_ref().unwrap();
            let port = self.port_of(pod, port_number(pod, &get.port).unwrap());
            let answer = port.http_get(get.path.as_ref().unwrap()).await;
            answer.map_err(|error| format!("{error:#}"))?;
        }
        Ok(())
    }

    pub fn port_of(&self, pod: &Pod, number: i32) -> Arc<Port> {
        let name = pod.name_any();
        let reserve = || Arc::new(Port::reserve(&self.dir, &format!("{name}-{number}")).unwrap());
        let (mut ports, key) = (self.pod_ports.lock(), (name.clone(), number));
        ports.entry(key).or_insert_with(reserve).clone()
    }

    /// The local port at which `caller` reaches `address`.
    fn proxy(self: &Arc<Self>, caller: &Pod, address: &str) -> u16 {
        let listen = || {
            let port = Port::reserve(&self.dir, "proxy").unwrap();
            let listener = std::net::TcpListener::bind(port.address()).unwrap();
            listener.set_nonblocking(true).unwrap();
            let listener = TcpListener::from_std(listener).unwrap();
            let parties = (self.clone(), caller.clone(), address.to_owned());
            tokio::spawn(async move {
                while let Ok((stream, _)) = listener.accept().await {
                    let (network, caller, address) = parties.clone();
                    tokio::spawn(async move {
                        let _ = stream.set_nodelay(true);
                        network.forward(stream, Some(&caller), &address).await;
                    });
                }
            });
            port
        };
        let (mut ports, key) = (
            self.proxy_ports.lock(),
            (caller.uid().unwrap(), address.into()),
        );
        ports.entry(key).or_insert_with(listen).address().port()
    }

    /// Serves one HTTP CONNECT.
    async fn tunnel(self: Arc<Self>, caller: UnixStream) -> std::io::Result<()> {
        let (mut caller, mut head) = (BufReader::new(caller), String::new());
        while caller.read_line(&mut head).await? > "\r\n".len() {}
        caller.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
        let address = head.split(' ').nth(1).unwrap_or_default();
        self.forward(caller, None, address).await;
        Ok(())
    }

    async fn forward(
        &self,
        mut stream: impl AsyncRead + AsyncWrite + Unpin,
        caller: Option<&Pod>,
        address: &str,
    ) {
        let backends = self.backends.lock().get(address).cloned();
        let mut backends = backends.unwrap_or_default();
        backends.retain(|backend| admits(&self.policies.lock(), backend, caller));
        fastrand::shuffle(&mut backends);
        let favourite = self.favourite.lock().clone();
        let is_favourite = |backend: &Backend| backend.pod.metadata.name == favourite;
        if backends.iter().any(is_favourite) {
            backends.retain(is_favourite);
        }
        for backend in backends {
            let pod = &backend.pod;
            if (backend.even_unready || self.probe(pod, Probe::Readiness).await.is_ok())
                && let Ok(mut server) =
                    TcpStream::connect(self.port_of(pod, backend.port).address()).await
            {
                let _ = server.set_nodelay(true);
                let is_cut = |name: &Option<String>| {
                    let mut ends = caller.into_iter().chain([pod]);
                    backend.port == ROUTES && ends.any(|it| it.metadata.name == *name)
                };
                let mut cut_off = self.cut_off.subscribe();
                tokio::select! {
                    biased;
                    true = async { cut_off.wait_for(is_cut).await.is_ok() } => {}
                    _ = copy_bidirectional(&mut stream, &mut server) => return,
                }
                let _ = cut_off.wait_for(|name| !is_cut(name)).await;
                return;
            }
        }
    }
}

/// The pods behind each name and address of a Service.
fn addresses_of(service: &Service, pods: &[Pod]) -> Vec<(String, Vec<Backend>)> {
    let spec = service.spec.as_ref().unwrap();
    let Some(labels) = &spec.selector else {
        return Vec::new();
    };
    let selector: Selector = labels.clone().into_iter().collect();
    let host = format!(
        "{}.{}.svc",
        service.name_any(),
        service.namespace().unwrap()
    );
    let mut addresses = Vec::new();
    for port in spec.ports.iter().flatten() {
        let backend = |pod: &Pod| {
            Some(Backend {
                pod: pod.clone(),
                port: port_number(pod, port.target_port.as_ref()?)?,
                even_unready: spec.publish_not_ready_addresses == Some(true),
            })
        };
        let backends: Vec<_> = pods
            .iter()
            .filter(|pod| pod.namespace() == service.namespace() && selector.matches(pod.labels()))
            .filter_map(backend)
            .collect();
        for backend in &backends {
            if backend.pod.spec.as_ref().unwrap().subdomain == service.metadata.name {
                let own = format!("{}.{host}:{}", backend.pod.name_any(), backend.port);
                addresses.push((own, vec![backend.clone()]));
            }
        }
        for host in [&host, spec.cluster_ip.as_ref().unwrap()] {
            addresses.push((format!("{host}:{}", port.port), backends.clone()));
        }
    }
    addresses
}

fn port_number(pod: &Pod, port: &IntOrString) -> Option<i32> {
    match port {
        IntOrString::Int(number) => Some(*number),
        IntOrString::String(name) => spec_of(pod)
            .ports
            .iter()
            .flatten()
            .find(|port| port.name.as_ref() == Some(name))
            .map(|port| port.container_port),
    }
}

/// Whether a rule lets the caller in; `None` is the API server. Unlike in Kubernetes, a pod that no
/// policy selects admits nobody, so that a missing policy fails the test.
fn admits(policies: &[NetworkPolicy], backend: &Backend, caller: Option<&Pod>) -> bool {
    let selects = |selector: &Option<LabelSelector>, labels: &BTreeMap<String, String>| {
        let selector = Selector::try_from(selector.clone().unwrap_or_default());
        selector.unwrap().matches(labels)
    };
    let is_caller = |peer: &NetworkPolicyPeer| {
        let Some(caller) = caller else {
            return false;
        };
        let name = (
            "kubernetes.io/metadata.name".into(),
            caller.namespace().unwrap(),
        );
        let is_in_namespace = match peer.namespace_selector {
            Some(_) => selects(&peer.namespace_selector, &[name].into()),
            None => caller.namespace() == backend.pod.namespace(),
        };
        is_in_namespace && selects(&peer.pod_selector, caller.labels())
    };
    let port = Some(IntOrString::Int(backend.port));
    policies
        .iter()
        .filter(|policy| policy.namespace() == backend.pod.namespace())
        .filter_map(|policy| policy.spec.as_ref())
        .filter(|policy| selects(&policy.pod_selector, backend.pod.labels()))
        .flat_map(|policy| policy.ingress.iter().flatten())
        .filter(|rule| rule.ports.iter().flatten().any(|it| it.port == port))
        .any(|rule| {
            rule.from
                .as_ref()
                .is_none_or(|peers| peers.iter().any(is_caller))
        })
}
