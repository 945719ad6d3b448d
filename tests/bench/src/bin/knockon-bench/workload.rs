//! The objects. Each follows from its number and revision, so every run has the same ones.

pub mod pods;

use std::fmt::Write as _;

use fastrand::Rng;
use k8s_openapi::ByteString;
use knockon_bench::{
    AppSpec, COMMON_LABEL, CONTENT_KEY, FAN_OUT_TRIGGER, INSTANCE_LABEL, UNREAD_NAMESPACE, group_of,
};
use serde_json::{Value, json};

const CONTENT_BYTES: usize = 2048;
const NAMESPACES: usize = 50;
/// How many ConfigMaps, and how many Secrets, no App reads.
pub const UNREAD: usize = 100;

const WORDS: &str = "account address agent alert archive audit auth backend backoff balance batch \
    billing broker bucket buffer cache capacity cart catalog channel checkout circuit client cluster \
    codec compression connection consumer cookie credential currency cursor database deadline \
    delivery discovery domain driver duration endpoint engine event expiry export failure feature \
    filter format gateway graph group handler header health history host idle image index ingest \
    interval inventory invoice issuer journal latency recorder level limit listener locale lock logging \
    mail mapping media metric migration mode monitor network offset order origin parser partition \
    payment policy pool prefix pricing priority probe producer profile proxy queue quota rate region \
    registry replica report request retention retry route sampling scheduler schema scope search \
    session shard shipping snapshot source storage stream tenant thread threshold timeout token topic \
    tracing upload upstream vendor warehouse webhook window worker zone";

/// The two types that Apps read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    ConfigMap,
    Secret,
}

impl Kind {
    pub const BOTH: [Self; 2] = [Self::ConfigMap, Self::Secret];

    pub fn plural(self) -> &'static str {
        match self {
            Self::ConfigMap => "configmaps",
            Self::Secret => "secrets",
        }
    }
}

/// A ConfigMap or a Secret.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The App of this number reads it.
    Read(Kind, usize),
    /// No App does.
    Unread(Kind, usize),
    /// Every primary of the fan-out operator does.
    Trigger,
}

impl Input {
    pub fn kind(self) -> Kind {
        match self {
            Self::Read(kind, _) | Self::Unread(kind, _) => kind,
            Self::Trigger => Kind::ConfigMap,
        }
    }

    fn place(self) -> (String, String) {
        match self {
            Self::Read(_, number) => (namespace_of(number), name_of(number)),
            Self::Unread(_, number) => (UNREAD_NAMESPACE.into(), name_of(number)),
            Self::Trigger => (UNREAD_NAMESPACE.into(), FAN_OUT_TRIGGER.into()),
        }
    }

    pub fn path(self) -> String {
        let ((namespace, name), plural) = (self.place(), self.kind().plural());
        format!("/api/v1/namespaces/{namespace}/{plural}/{name}")
    }

    pub fn etcd_key(self) -> String {
        let ((namespace, name), plural) = (self.place(), self.kind().plural());
        format!("/registry/{plural}/{namespace}/{name}")
    }

    pub fn content(self, revision: u64) -> Vec<u8> {
        let identity = knockon_core::Digest::of(self.path()).number(revision);
        let mut random = Rng::with_seed(identity.0);
        match self.kind() {
            Kind::ConfigMap => settings_file(&mut random).into_bytes(),
            Kind::Secret => (0..CONTENT_BYTES).map(|_| random.u8(..)).collect(),
        }
    }

    pub fn data(self, content: Vec<u8>) -> Value {
        match self.kind() {
            Kind::ConfigMap => json!({CONTENT_KEY: String::from_utf8_lossy(&content)}),
            Kind::Secret => json!({CONTENT_KEY: ByteString(content)}),
        }
    }

    pub fn object(self, revision: u64) -> Value {
        let (namespace, name) = self.place();
        let labels = match self {
            Self::Read(..) => labels(&name),
            _ => json!({}),
        };
        json!({
            "apiVersion": "v1",
            "kind": format!("{:?}", self.kind()),
            "metadata": {"namespace": namespace, "name": name, "labels": labels},
            "data": self.data(self.content(revision)),
        })
    }
}

/// Every ConfigMap and Secret of `objects` Apps, in a fixed random order, over and over.
pub fn shuffled(objects: usize, input: fn(Kind, usize) -> Input) -> impl Iterator<Item = Input> {
    let pairs = (0..objects).flat_map(|number| Kind::BOTH.map(|kind| input(kind, number)));
    let mut inputs: Vec<_> = pairs.collect();
    Rng::with_seed(1).shuffle(&mut inputs);
    inputs.into_iter().cycle()
}

pub fn operator_name(operator: usize) -> String {
    format!("apps{operator}")
}

pub fn namespaces() -> impl Iterator<Item = String> {
    let of_apps = (0..NAMESPACES).map(namespace_of);
    of_apps.chain([UNREAD_NAMESPACE.to_owned()])
}

pub fn namespace_of(number: usize) -> String {
    format!("team-{}", number % NAMESPACES)
}

pub fn name_of(number: usize) -> String {
    format!("storefront-{number}")
}

pub fn labels(name: &str) -> Value {
    json!({COMMON_LABEL.0: COMMON_LABEL.1, INSTANCE_LABEL: name})
}

pub fn app_path(operator: &str, number: usize) -> String {
    let (group, namespace) = (group_of(operator), namespace_of(number));
    let name = name_of(number);
    format!("/apis/{group}/v1/namespaces/{namespace}/apps/{name}")
}

pub fn app(operator: &str, number: usize) -> Value {
    let name = name_of(number);
    json!({
        "apiVersion": format!("{}/v1", group_of(operator)),
        "kind": "App",
        "metadata": {"namespace": namespace_of(number), "name": name, "labels": labels(&name)},
        "spec": AppSpec {
            config_map: name.clone(),
            secret: name.clone(),
            ..AppSpec::default()
        },
    })
}

pub fn app_crd(operator: &str) -> Value {
    let (group, text) = (group_of(operator), json!({"type": "string"}));
    let number = json!({"type": "integer"});
    let spec = json!({
        "configMap": text, "secret": text,
        "workMillis": number, "bySelector": {"type": "boolean"}, "replicas": number,
    });
    let rollout = json!({"availableReplicas": number, "restarts": number});
    let status = json!({
        "configMap": text, "secret": text, "rollout": {"type": "object", "properties": rollout},
    });
    let schema = json!({"type": "object", "properties": {
        "spec": {"type": "object", "properties": spec},
        "status": {"type": "object", "properties": status},
    }});
    json!({
        "metadata": {"name": format!("apps.{group}")},
        "spec": {
            "group": group,
            "names": {"kind": "App", "plural": "apps"},
            "scope": "Namespaced",
            "versions": [{
                "name": "v1", "served": true, "storage": true,
                "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}},
            }],
        },
    })
}

/// YAML like a service's settings: words, numbers, addresses and identifiers.
fn settings_file(random: &mut Rng) -> String {
    static VOCABULARY: std::sync::LazyLock<Vec<&str>> =
        std::sync::LazyLock::new(|| WORDS.split(' ').collect());
    let mut text = String::new();
    while text.len() < CONTENT_BYTES {
        let [a, b, c, d] = [(); 4].map(|()| VOCABULARY[random.usize(..VOCABULARY.len())]);
        let number = random.u16(1..10_000);
        let _ = match random.u8(..10) {
            _ if text.is_empty() => writeln!(text, "{a}:"),
            0 => writeln!(text, "{a}-{b}:"),
            1 => writeln!(text, "  # The {a} {b} for each {c}; see the {d} guide."),
            2 => writeln!(text, "  {a}-url: https://{b}.{c}.svc:{number}/v1/{d}"),
            3 => writeln!(text, "  {a}-id: {:032x}", random.u128(..)),
            4 => writeln!(text, "  {a}-{b}-enabled: {}", random.bool()),
            5 => writeln!(text, "  {a}-{b}-timeout: {number}ms"),
            6 => writeln!(text, "  {a}: [{b}, {c}, {d}]"),
            7 => writeln!(text, "  {a}-{b}: {c}-{d}"),
            _ => writeln!(text, "  max-{a}-{b}: {number}"),
        };
    }
    text
}
