//! A pod's one container, as a local process.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    process::Command,
    sync::Arc,
};

use k8s_openapi::api::core::v1::{self, EnvVarSource, Pod};
use knockon_sandbox::{Process, programs};
use kube::ResourceExt;

use super::{
    network::Network,
    volumes::{self, Files},
};
use crate::support::Stack;

/// Where admission mounts the ServiceAccount's credentials. A kubeconfig stands in for them.
const IN_CLUSTER_CREDENTIALS: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

pub struct Container {
    pod: Pod,
    pub root: PathBuf,
    network: Arc<Network>,
}

pub fn spec_of(pod: &Pod) -> &v1::Container {
    let [container] = &pod.spec.as_ref().unwrap().containers[..] else {
        panic!("{} has several containers", pod.name_any());
    };
    container
}

impl Container {
    pub fn new(pod: Pod, stack: &Stack, network: &Arc<Network>) -> Self {
        Self {
            root: stack.dir().join("pods").join(pod.uid().unwrap()),
            network: network.clone(),
            pod,
        }
    }

    /// Writes its volumes, or brings them up to date.
    pub async fn mount(&self, stack: &Stack) {
        let spec = self.pod.spec.as_ref().unwrap();
        for mount in spec_of(&self.pod).volume_mounts.iter().flatten() {
            let dir = self.root.join(mount.mount_path.trim_start_matches('/'));
            std::fs::create_dir_all(&dir).unwrap();
            let mut declared = spec.volumes.iter().flatten();
            let volume = declared.find(|it| it.name == mount.name).unwrap();
            if mount.mount_path == IN_CLUSTER_CREDENTIALS {
                let namespace = self.pod.namespace().unwrap();
                let account = spec.service_account_name.as_ref().unwrap();
                let (cluster, kubeconfig) = (stack.cluster(), self.root.join("kubeconfig"));
                let written = cluster.write_kubeconfig_for(&namespace, account, &kubeconfig);
                written.await.unwrap();
            } else if volume.empty_dir.is_none() {
                let mut files = Files::of(volume, &self.pod, &stack.client()).await;
                files.edit(|text| self.localize(text));
                files.write(&dir);
            }
        }
    }

    pub async fn start(&self, stack: &Stack) -> Process {
        self.mount(stack).await;
        let spec = spec_of(&self.pod);
        let mut variables = BTreeMap::new();
        for variable in spec.env.iter().flatten() {
            let value = match &variable.value_from {
                Some(source) => self.look_up(source, stack).await,
                None => expand(variable.value.as_deref().unwrap_or_default(), &variables),
            };
            variables.insert(variable.name.clone(), value);
        }

        let program = program_in(spec.image.as_ref().unwrap()).await;
        let words = spec.command.iter().chain(&spec.args).flatten();
        let mut words = words.map(|word| self.localize(&expand(word, &variables)));
        let mut command = match spec.command {
            Some(_) => Command::new(words.next().unwrap()),
            None => Command::new(&program),
        };
        let path = std::env::var("PATH").unwrap();
        let path = format!("{}:{path}", program.parent().unwrap().display());
        command.args(words).current_dir(&self.root).env_clear();
        command.args(self.network.flags_for(&self.pod));
        command.env("PATH", path).env("HOME", &self.root);
        command.env("TMPDIR", self.root.join("tmp"));
        command.env("KUBECONFIG", self.root.join("kubeconfig"));
        command.envs(
            variables
                .iter()
                .map(|(name, value)| (name, self.localize(value))),
        );
        Process::start(stack.dir(), &self.pod.name_any(), command).unwrap()
    }

    async fn look_up(&self, source: &EnvVarSource, stack: &Stack) -> String {
        if let Some(reference) = &source.secret_key_ref {
            let secret = volumes::secret(&reference.name, &self.pod, &stack.client()).await;
            return secret[&reference.key].clone();
        }
        match source.field_ref.as_ref().unwrap().field_path.as_str() {
            "metadata.name" => self.pod.name_any(),
            "metadata.namespace" => self.pod.namespace().unwrap(),
            "metadata.uid" => self.pod.uid().unwrap(),
            "spec.nodeName" => "local".into(),
            other => panic!("the node does not know the field {other}"),
        }
    }

    /// Moves the mount paths in `text` under the pod's directory, and its addresses onto loopback.
    fn localize(&self, text: &str) -> String {
        let mounts = spec_of(&self.pod).volume_mounts.iter().flatten();
        let is_mounted = |word: &str| {
            mounts
                .clone()
                .any(|mount| Path::new(word).starts_with(&mount.mount_path))
        };
        let ends_path = |c: char| !c.is_alphanumeric() && !"/._-".contains(c);
        let moved = text.split_inclusive(ends_path).map(|word| {
            if is_mounted(word.trim_end_matches(ends_path)) {
                format!("{}{word}", self.root.display())
            } else {
                word.to_owned()
            }
        });
        self.network.localize(&self.pod, moved.collect())
    }
}

async fn program_in(image: &str) -> PathBuf {
    let repository = image.split(':').next().unwrap();
    let program = match repository.rsplit('/').next().unwrap() {
        "knockon" => return env!("CARGO_BIN_EXE_knockon").into(),
        "nats" => "nats-server",
        "kubectl" => "kubectl",
        _ => panic!("the node has no program for the image {image}"),
    };
    let [path] = programs([program]).await.unwrap();
    path
}

/// Replaces `$(NAME)` by the variable, and `$$` by `$`.
fn expand(text: &str, variables: &BTreeMap<String, String>) -> String {
    let expand_part = |part: &str| {
        variables
            .iter()
            .fold(part.to_owned(), |part, (name, value)| {
                part.replace(&format!("$({name})"), value)
            })
    };
    let parts: Vec<_> = text.split("$$").map(expand_part).collect();
    parts.join("$")
}
