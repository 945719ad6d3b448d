//! The parts from which the hub's pods are put together.

use k8s_openapi::{
    api::core::v1::{
        Affinity, Capabilities, ConfigMapVolumeSource, Container, ContainerPort,
        EmptyDirVolumeSource, EnvVar, EnvVarSource, HTTPGetAction, ObjectFieldSelector,
        PodAffinityTerm, PodAntiAffinity, Probe, SecretVolumeSource, SecurityContext, Volume,
        VolumeMount, WeightedPodAffinityTerm,
    },
    apimachinery::pkg::{
        apis::meta::v1::{LabelSelector, LabelSelectorRequirement},
        util::intstr::IntOrString,
    },
};

use crate::{api::Bind, labels};

/// A container with the volumes that it mounts.
pub struct Program {
    pub container: Container,
    pub volumes: Vec<Volume>,
}

impl Program {
    fn new(name: &str, image: &str, command: [&str; 2]) -> Self {
        let container = Container {
            name: name.into(),
            image: Some(image.into()),
            args: Some(command.map(String::from).into()),
            security_context: Some(SecurityContext {
                allow_privilege_escalation: Some(false),
                capabilities: Some(Capabilities {
                    drop: Some(vec!["ALL".into()]),
                    add: None,
                }),
                privileged: Some(false),
                read_only_root_filesystem: Some(true),
                run_as_non_root: Some(true),
                ..SecurityContext::default()
            }),
            ..Container::default()
        };
        Self {
            container,
            volumes: Vec::new(),
        }
    }

    pub fn controller(name: &str, image: &str, command: [&str; 2]) -> Self {
        let scratch = Volume {
            name: "tmpdir".into(),
            empty_dir: Some(EmptyDirVolumeSource::default()),
            ..Volume::default()
        };
        Self::new(name, image, command)
            .env_first("POD_NAME", "metadata.name")
            .mount("/tmp", scratch)
            .probes("HTTPS", 8443, "/healthz")
    }

    pub fn webhook(name: &str, image: &str, binary: &str, bind: Bind, readiness: &str) -> Self {
        let mut program = Self::new(name, image, [binary, "webhook-server"]).args([
            format!("--port={}", bind.port),
            format!("--health-probe-port={}", bind.health_probe_port),
            format!("--metrics-port={}", bind.metrics_port),
        ]);
        program.container.ports = Some(vec![ContainerPort {
            container_port: bind.port,
            protocol: Some("TCP".into()),
            ..ContainerPort::default()
        }]);
        if bind.health_probe_port > 0 {
            program = program.probes("HTTP", bind.health_probe_port, readiness);
        }
        program
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let all = self.container.args.get_or_insert_default();
        all.extend(args.into_iter().map(Into::into));
        self
    }

    /// Adds `--flag=a,b`, unless that value would be empty.
    pub fn list(self, flag: &str, values: &[String]) -> Self {
        let value = values.join(",");
        self.args((!value.is_empty()).then(|| format!("--{flag}={value}")))
    }

    /// Puts a field of the pod at the head of the environment.
    pub fn env_first(mut self, name: &str, field_path: &str) -> Self {
        let field = ObjectFieldSelector {
            api_version: Some("v1".into()),
            field_path: field_path.into(),
        };
        let variable = EnvVar {
            name: name.into(),
            value_from: Some(EnvVarSource {
                field_ref: Some(field),
                ..EnvVarSource::default()
            }),
            value: None,
        };
        self.container
            .env
            .get_or_insert_default()
            .insert(0, variable);
        self
    }

    pub fn mount(mut self, path: &str, volume: Volume) -> Self {
        self.container
            .volume_mounts
            .get_or_insert_default()
            .push(VolumeMount {
                name: volume.name.clone(),
                mount_path: path.into(),
                read_only: volume.empty_dir.is_none().then_some(true),
                ..VolumeMount::default()
            });
        self.volumes.push(volume);
        self
    }

    pub fn probes(mut self, scheme: &str, port: i32, readiness: &str) -> Self {
        let probe = |path: &str| Probe {
            http_get: Some(HTTPGetAction {
                scheme: Some(scheme.into()),
                port: IntOrString::Int(port),
                path: Some(path.into()),
                ..HTTPGetAction::default()
            }),
            initial_delay_seconds: Some(2),
            period_seconds: Some(10),
            ..Probe::default()
        };
        self.container.liveness_probe = Some(probe("/healthz"));
        self.container.readiness_probe = Some(probe(readiness));
        self
    }
}

pub fn secret(volume: &str, name: &str) -> Volume {
    Volume {
        name: volume.into(),
        secret: Some(SecretVolumeSource {
            secret_name: Some(name.into()),
            ..SecretVolumeSource::default()
        }),
        ..Volume::default()
    }
}

pub fn config_map(volume: &str, name: &str) -> Volume {
    Volume {
        name: volume.into(),
        config_map: Some(ConfigMapVolumeSource {
            name: name.into(),
            ..ConfigMapVolumeSource::default()
        }),
        ..Volume::default()
    }
}

pub fn optional(mut volume: Volume) -> Volume {
    if let Some(source) = &mut volume.secret {
        source.optional = Some(true);
    }
    if let Some(source) = &mut volume.config_map {
        source.optional = Some(true);
    }
    volume
}

/// Prefers to keep the replicas of `app` in different zones, and on different Nodes.
pub fn spread(app: &str) -> Affinity {
    let term = |(weight, topology): (i32, &str)| WeightedPodAffinityTerm {
        weight,
        pod_affinity_term: PodAffinityTerm {
            label_selector: Some(any_app([app.to_owned()])),
            topology_key: topology.into(),
            ..PodAffinityTerm::default()
        },
    };
    let terms = [
        (70, "failure-domain.beta.kubernetes.io/zone"),
        (30, "kubernetes.io/hostname"),
    ];
    Affinity {
        pod_anti_affinity: Some(PodAntiAffinity {
            preferred_during_scheduling_ignored_during_execution: Some(terms.map(term).into()),
            required_during_scheduling_ignored_during_execution: None,
        }),
        ..Affinity::default()
    }
}

pub fn any_app(apps: impl Into<Vec<String>>) -> LabelSelector {
    LabelSelector {
        match_expressions: Some(vec![LabelSelectorRequirement {
            key: labels::APP.into(),
            operator: "In".into(),
            values: Some(apps.into()),
        }]),
        match_labels: None,
    }
}
