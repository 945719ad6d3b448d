//! What the benchmark's harness and its Rust operators share.
//!
//! The operator is written three times: on Knockon, on kube-rs and, in Go, on controller-runtime.
//! For each [`App`] it reads a ConfigMap and then a Secret, adds a line to the [`journal`], and puts
//! their checksums in the App's status unless they are there.
//!
//! The [`SITES`] operators, on Knockon and controller-runtime, have the realistic workload. Each App
//! owns a Deployment, keeps its replicas, lists its Pods by label, and reports their [`Rollout`].

pub mod journal;

use std::{borrow::Cow, sync::LazyLock};

use k8s_openapi::{
    NamespaceResourceScope,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{Resource, api::ObjectMeta};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The one key of every ConfigMap and Secret.
pub const CONTENT_KEY: &str = "content";
/// The label that tells the objects of one App from all others.
pub const INSTANCE_LABEL: &str = "app.kubernetes.io/instance";
/// A label and value that the objects of every App have.
pub const COMMON_LABEL: (&str, &str) = ("app.kubernetes.io/part-of", "storefront");
/// The namespace of the objects that no App reads.
pub const UNREAD_NAMESPACE: &str = "unread";

/// The Knockon operator whose primaries are the Apps' ConfigMaps, and all read one object.
pub const FAN_OUT: &str = "fan-out";
/// That object, a ConfigMap in [`UNREAD_NAMESPACE`].
pub const FAN_OUT_TRIGGER: &str = "trigger";
/// The Knockon operator whose objects come from a stand-in for the API server, and that cluster's name.
pub const SYNTHETIC: &str = "synthetic";

/// How the names of the operators that own Deployments start.
pub const SITES: &str = "sites";

/// The name of this process's operator.
pub static OPERATOR: LazyLock<String> = LazyLock::new(|| setting("BENCH_OPERATOR"));

/// A variable that the harness sets; empty if it has not.
pub fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_default()
}

/// Each operator has a type of App to itself, in this API group.
pub fn group_of(operator: &str) -> String {
    format!("{operator}.bench.knockon.dev")
}

/// A primary of [`OPERATOR`].
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct App {
    /// Its name ends in its number.
    pub metadata: ObjectMeta,
    /// What it reads.
    pub spec: AppSpec,
    /// What it last read.
    #[serde(default)]
    pub status: AppStatus,
}

/// What an [`App`] reads.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AppSpec {
    /// A ConfigMap in its namespace.
    pub config_map: String,
    /// A Secret in its namespace.
    pub secret: String,
    /// How long a reconcile waits after its reads.
    pub work_millis: u64,
    /// Makes the [`SYNTHETIC`] operator find the ConfigMap by its labels.
    pub by_selector: bool,
    /// For the Deployment that has the App's name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replicas: Option<i32>,
}

/// The checksums of what was read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AppStatus {
    /// Of the ConfigMap's content.
    pub config_map: String,
    /// Of the Secret's content.
    pub secret: String,
    /// For an App that owns a Deployment.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rollout: Option<Rollout>,
}

/// How an [`App`]'s Deployment and Pods are doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollout {
    /// As the Deployment's status has it.
    pub available_replicas: i32,
    /// Of all containers together.
    pub restarts: i32,
}

impl Resource for App {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        "App".into()
    }

    fn group((): &()) -> Cow<'_, str> {
        group_of(&OPERATOR).into()
    }

    fn version((): &()) -> Cow<'_, str> {
        "v1".into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        "apps".into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// The first 64 bits of SHA-256, in hexadecimal.
pub fn checksum(content: &[u8]) -> String {
    let digest = Sha256::digest(content);
    let head = digest.first_chunk().copied().unwrap_or_default();
    format!("{:016x}", u64::from_be_bytes(head))
}

/// A ConfigMap or a Secret.
pub trait Content {
    /// The value at [`CONTENT_KEY`].
    fn content(&self) -> Option<&[u8]>;
}

impl Content for ConfigMap {
    fn content(&self) -> Option<&[u8]> {
        Some(self.data.as_ref()?.get(CONTENT_KEY)?.as_bytes())
    }
}

impl Content for Secret {
    fn content(&self) -> Option<&[u8]> {
        Some(&self.data.as_ref()?.get(CONTENT_KEY)?.0)
    }
}
