//! One plane in a test's namespace.

use std::{
    collections::BTreeSet,
    sync::atomic::{AtomicUsize, Ordering},
};

use knockon_control_plane::catalogue::{Catalogue, Kind};
use knockon_demo::FakeOperators;
use kube::{api::PostParams, core::Status};
use serde_json::{Value, json};

use super::deployment::{Deployment, NO_ADMISSION, OPERATOR};
use crate::support::{Objects, Stack, eventually};

pub const NAME: &str = "openstack";
pub const PLANE: &str = "OpenStackControlPlane";
pub const VERSION: &str = "OpenStackVersion";
pub const CREDENTIAL: &str = "KeystoneApplicationCredential";

/// The stack that most scenarios share, at version 1.
pub async fn shared_stack() -> Stack {
    Stack::shared(OPERATOR, async |stack| {
        stack.install_stand_ins(OPERATOR).await;
        let deployment = Box::leak(Box::new(Deployment::new(
            stack,
            &Catalogue::openstack(),
            "1",
        )));
        deployment.start(stack).await
    })
    .await
}

pub async fn without_admission(stack: Stack) -> Stack {
    let namespaces = stack.objects("v1", "Namespace");
    namespaces
        .patch(
            stack.namespace(),
            json!({"metadata": {"labels": {NO_ADMISSION: ""}}}),
        )
        .await;
    let planes = objects(&stack, PLANE);
    eventually("admission to be off", async || {
        try_create(
            &planes,
            "probe",
            &json!({"secret": "", "storageClass": "", "keystone": {}}),
        )
        .await
        .is_ok_and(|plane| plane["metadata"]["labels"].is_null())
    })
    .await;
    stack
}

pub fn child_kind(name: &str) -> Kind {
    Catalogue::openstack()
        .kinds()
        .find(|kind| kind.name == name)
        .unwrap_or_else(|| panic!("no child is a {name}"))
}

pub fn objects(stack: &Stack, kind: &str) -> Objects {
    let api_version = match kind {
        "ConfigMap" | "Secret" | "Service" => "v1",
        "Certificate" | "Issuer" => "cert-manager.io/v1",
        "Route" => "route.openshift.io/v1",
        "Topology" => "topology.openstack.org/v1beta1",
        "OpenStackBackupConfig" => "backup.openstack.org/v1beta1",
        "OpenStackDataPlaneNodeSet" | "OpenStackDataPlaneService" => {
            "dataplane.openstack.org/v1beta1"
        }
        CREDENTIAL => "keystone.openstack.org/v1beta1",
        PLANE | VERSION => "core.openstack.org/v1beta1",
        child => child_kind(child).api_version,
    };
    stack.objects(api_version, kind)
}

/// A dry run of creating a plane.
pub async fn try_create(planes: &Objects, name: &str, spec: &Value) -> Result<Value, Box<Status>> {
    let plane = json!({"apiVersion": "core.openstack.org/v1beta1", "kind": PLANE, "metadata": {"name": name}, "spec": spec});
    let dry_run = PostParams {
        dry_run: true,
        ..PostParams::default()
    };
    refusal(
        planes
            .api()
            .await
            .create(&dry_run, &serde_json::from_value(plane).unwrap())
            .await,
    )
}

pub fn refusal(result: kube::Result<impl serde::Serialize>) -> Result<Value, Box<Status>> {
    match result {
        Err(kube::Error::Api(status)) => Err(status),
        result => Ok(json!(result.unwrap())),
    }
}

pub fn fields(status: &Status) -> Vec<&str> {
    status
        .details
        .iter()
        .flat_map(|details| &details.causes)
        .map(|cause| cause.field.as_str())
        .collect()
}

pub struct Plane {
    pub stack: Stack,
    pub others: FakeOperators,
    /// The kinds of child that it can have.
    pub kinds: Vec<Kind>,
}

impl Plane {
    pub async fn create(spec: &Value) -> Self {
        Self::create_in(shared_stack().await, spec, None).await
    }

    pub async fn settled(spec: &Value) -> Self {
        let plane = Self::create(spec).await;
        plane.settle().await;
        plane
    }

    pub async fn create_in(stack: Stack, spec: &Value, further: Option<Kind>) -> Self {
        objects(&stack, PLANE)
            .create(json!({"metadata": {"name": NAME}, "spec": spec}))
            .await;
        let is_small = spec.get("nova").is_none();
        let base_groups = [
            "mariadb",
            "rabbitmq",
            "memcached",
            "keystone",
            "client",
            "placement",
            "cyborg",
            "ovn",
        ];
        let may_appear = |kind: &Kind| {
            !is_small
                || base_groups
                    .iter()
                    .any(|group| kind.api_version.starts_with(group))
        };
        let kinds: Vec<_> = Catalogue::openstack()
            .kinds()
            .filter(may_appear)
            .chain(further)
            .collect();
        Self {
            others: FakeOperators::new(stack.client(), stack.namespace(), kinds.clone()),
            stack,
            kinds,
        }
    }

    pub fn objects(&self, kind: &str) -> Objects {
        match self.kinds.iter().find(|known| known.name == kind) {
            Some(known) => self.stack.objects(known.api_version, kind),
            None => objects(&self.stack, kind),
        }
    }

    pub async fn get(&self) -> Value {
        self.objects(PLANE).get(NAME).await
    }

    /// Merges `spec` into the plane's.
    pub async fn edit(&self, spec: Value) {
        self.objects(PLANE).patch(NAME, json!({"spec": spec})).await;
    }

    pub async fn names(&self, kind: &str) -> BTreeSet<String> {
        let all = self.objects(kind).list("").await;
        all.iter()
            .map(|object| object["metadata"]["name"].as_str().unwrap().into())
            .collect()
    }

    pub async fn children(&self) -> Vec<Value> {
        let mut all = Vec::new();
        for kind in &self.kinds {
            all.extend(self.objects(kind.name).list("").await);
        }
        all
    }

    /// The condition `OpenStackControlPlane<suffix>`, or `Ready` or `TopologyReady`, if the status
    /// is for the present spec; else null.
    pub async fn condition(&self, suffix: &str) -> Value {
        let plane = self.get().await;
        let is_current = plane["status"]["observedGeneration"] == plane["metadata"]["generation"];
        let mut all = plane["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten()
            .filter(|_| is_current);
        all.find(|condition| {
            condition["type"] == suffix || condition["type"] == format!("{PLANE}{suffix}")
        })
        .cloned()
        .unwrap_or_default()
    }

    pub async fn wait_for_reason(&self, suffix: &str, reason: &str) -> Value {
        eventually(
            &format!("{suffix} to have the reason {reason}"),
            async || self.has_reason(suffix, reason).await,
        )
        .await
    }

    /// As [`Plane::wait_for_reason`], while the others play their parts.
    pub async fn play_until(&self, suffix: &str, reason: &str) -> Value {
        eventually(
            &format!("{suffix} to have the reason {reason}"),
            async || {
                self.others.reconcile_once().await.unwrap();
                self.has_reason(suffix, reason).await
            },
        )
        .await
    }

    async fn has_reason(&self, suffix: &str, reason: &str) -> Result<Value, String> {
        let condition = self.condition(suffix).await;
        if condition["reason"] == reason {
            Ok(condition)
        } else {
            Err(format!(
                "{condition}; Ready is {}",
                self.condition("Ready").await
            ))
        }
    }

    /// Plays every part until the plane is Ready and nobody has anything left to do.
    pub async fn settle(&self) {
        let is_quiet = async || {
            if self.others.reconcile_once().await.unwrap() {
                Err("the others are busy".into())
            } else {
                self.has_reason("Ready", "Ready").await
            }
        };
        eventually("the plane to settle", async || {
            is_quiet().await?;
            // A plane is Ready before it has seen its Services, too.
            let (services, routes) = (
                self.objects("Service").list("osctlplane").await,
                self.names("Route").await,
            );
            let is_routed = |service: &&Value| {
                service["metadata"]["annotations"]["core.openstack.org/ingress_create"] == "true"
                    && service["spec"]["type"] == "ClusterIP"
            };
            if let Some(service) = services
                .iter()
                .filter(is_routed)
                .find(|service| !routes.contains(service["metadata"]["name"].as_str().unwrap()))
            {
                return Err(format!("{} has no Route", service["metadata"]["name"]));
            }
            self.pass().await;
            is_quiet().await
        })
        .await;
    }

    /// Waits for a pass that starts after this call.
    pub async fn pass(&self) {
        static POKES: AtomicUsize = AtomicUsize::new(0);

        let primary = format!("{}/{NAME}", self.stack.namespace());
        let finished = || {
            self.stack
                .runs(OPERATOR)
                .iter()
                .filter(|run| {
                    run.operator == OPERATOR
                        && run.primary == primary
                        && run.outcome != "conflicted"
                })
                .count()
        };
        // The first to finish may have been under way already.
        for _ in 0..2 {
            let (before, poke) = (
                finished(),
                POKES.fetch_add(1, Ordering::Relaxed).to_string(),
            );
            self.objects(PLANE)
                .patch(NAME, json!({"metadata": {"annotations": {"poke": poke}}}))
                .await;
            eventually("a pass", async || finished() > before).await;
        }
        eventually("a status for the present spec", async || {
            self.condition("Ready").await.is_object()
        })
        .await;
    }

    pub async fn assert_a_pass_writes_nothing(&self) {
        self.objects(VERSION)
            .wait_for(NAME, "/status/deployedVersion", json!("1"))
            .await;
        self.pass().await;
        let audit = self.stack.audit();
        self.objects(VERSION)
            .patch(NAME, json!({"metadata": {"annotations": {"poke": ""}}}))
            .await;
        self.pass().await;
        let in_namespace = |mut requests: Vec<crate::support::Request>| {
            requests.retain(|request| request.namespace == self.stack.namespace());
            requests
        };
        assert!(
            !in_namespace(audit.requests(OPERATOR)).is_empty(),
            "the audit log misses the pass"
        );
        assert_eq!(in_namespace(audit.writes(OPERATOR)), []);
    }
}
