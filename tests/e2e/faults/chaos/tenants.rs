//! The real operators, each with one primary that is edited throughout the faults.

use std::{cell::Cell, time::Duration};

use knockon_control_plane::catalogue::Catalogue;
use knockon_core::CLAIM_LENGTH;
use knockon_demo::{FakeOperators, placeholder_images};
use knockon_local::Manifests;
use kube::{
    Api,
    api::{DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::rig::Rig;
use crate::support::{Objects, Stack, eventually, knockon};

pub const OPERATORS: [&str; 3] = ["cluster-manager", "operator-policy", "control-plane"];
const PAUSE: Duration = Duration::from_millis(400);

pub struct Tenants {
    links: [Link; 3],
    /// Plays the operators that a control plane waits for.
    others: FakeOperators,
    groups: Objects,
    edits: Cell<usize>,
}

/// A field of a primary, and the field of another object that its operator keeps equal to it.
struct Link {
    primaries: Api<DynamicObject>,
    from: Field,
    to: Field,
}

struct Field {
    objects: Objects,
    name: &'static str,
    pointer: &'static str,
}

impl Tenants {
    /// Starts two replicas of each operator, and waits until each has done its work.
    pub async fn move_in(rig: &Rig) -> Self {
        let (stack, catalogue) = (&rig.stack, Catalogue::openstack());
        for operator in OPERATORS {
            let command = |verb| {
                let mut command = knockon();
                command.args([verb, operator]);
                command.envs(placeholder_images(&catalogue, "1"));
                command
            };
            stack.install_stand_ins(operator).await;
            let manifests = Manifests::printed_by(command("manifests")).await.unwrap();
            stack.install(&manifests).await;
            for _ in 0..2 {
                rig.add_reconciler(operator, command("run")).await;
            }
            stack.wait_until_settled(&manifests).await;
        }
        let groups = [
            "mariadb",
            "rabbitmq",
            "memcached",
            "keystone",
            "client",
            "placement",
        ];
        let kinds = catalogue
            .kinds()
            .filter(|kind| groups.iter().any(|it| kind.api_version.starts_with(it)));
        let tenants = Self {
            links: [hub(stack).await, policy(stack).await, plane(stack).await],
            others: FakeOperators::new(stack.client(), stack.namespace(), kinds),
            groups: stack.objects("operators.coreos.com/v1", "OperatorGroup"),
            edits: Cell::new(0),
        };
        tenants.converge().await;
        tenants
    }

    /// Edits one primary, unless the API server is down.
    pub async fn edit(&self) {
        let count = self.edits.replace(self.edits.get() + 1);
        let Link {
            primaries, from, ..
        } = &self.links[count % self.links.len()];
        let keys = from.pointer.rsplit('/').filter(|key| !key.is_empty());
        let patch = keys.fold(json!(format!("v{count}")), |inner, key| json!({key: inner}));
        let params = PatchParams::default();
        let _ = primaries
            .patch(from.name, &params, &Patch::Merge(patch))
            .await;
        tokio::time::sleep(PAUSE).await;
    }

    /// Waits until each operator has caught up with its primary.
    pub async fn converge(&self) {
        eventually("the real operators", async || {
            if self
                .others
                .reconcile_once()
                .await
                .map_err(|it| it.to_string())?
            {
                return Err("a control plane's children are not ready".into());
            }
            for Link { from, to, .. } in &self.links {
                let ((primary, wanted), (_, found)) = (from.read().await, to.read().await);
                let is_current =
                    primary["status"]["observedGeneration"] == primary["metadata"]["generation"];
                if found != wanted || !is_current {
                    return Err(format!("{} has {found} for {primary}", to.name));
                }
            }
            Ok(())
        })
        .await;
        let groups = self.groups.list("").await;
        assert_eq!(groups.len(), 1, "made with generateName: {groups:?}");
    }

    /// Makes every primary run as if for the first time, by deleting STATE.
    pub async fn assert_a_fresh_start_writes_nothing(&self, rig: &Rig) {
        let runs = || OPERATORS.map(|operator| rig.stack.runs(operator).len());
        eventually("the last writes", async || {
            let audit = rig.stack.audit();
            self.converge().await;
            tokio::time::sleep(CLAIM_LENGTH).await;
            OPERATORS.iter().all(|it| audit.writes(it).is_empty())
        })
        .await;

        let (audit, before) = (rig.stack.audit(), runs());
        rig.judge_after(async {
            rig.streams().await.delete_state().await;
            let have_run = async || runs().iter().zip(before).all(|(now, then)| *now > then);
            eventually("every operator to run again", have_run).await;
            rig.ready().await;
            tokio::time::sleep(CLAIM_LENGTH).await;
        })
        .await;
        for operator in rig.operators() {
            assert_eq!(audit.writes(operator), [], "writes of the {operator}");
        }
    }
}

impl Field {
    fn new(objects: Objects, name: &'static str, pointer: &'static str) -> Self {
        Self {
            objects,
            name,
            pointer,
        }
    }

    /// The object and the field; null if absent.
    async fn read(&self) -> (Value, Value) {
        let object = self.objects.find(self.name).await.unwrap_or_default();
        let field = object.pointer(self.pointer).cloned().unwrap_or_default();
        (object, field)
    }
}

impl Link {
    async fn create(spec: Value, from: Field, to: Field) -> Self {
        let primary = json!({"metadata": {"name": from.name}, "spec": spec});
        from.objects.create(primary).await;
        let primaries = from.objects.api().await;
        Self {
            primaries,
            from,
            to,
        }
    }
}

async fn hub(stack: &Stack) -> Link {
    let managers = stack.objects("operator.open-cluster-management.io/v1", "ClusterManager");
    let deployments = stack.objects("apps/v1", "Deployment");
    Link::create(
        json!({"registrationImagePullSpec": "first"}),
        Field::new(
            managers,
            "cluster-manager",
            "/spec/registrationImagePullSpec",
        ),
        Field::new(
            deployments.in_namespace("open-cluster-management-hub"),
            "cluster-manager-registration-controller",
            "/spec/template/spec/containers/0/image",
        ),
    )
    .await
}

async fn policy(stack: &Stack) -> Link {
    let policies = stack.objects(
        "policy.open-cluster-management.io/v1beta1",
        "OperatorPolicy",
    );
    let subscriptions = stack.objects("operators.coreos.com/v1alpha1", "Subscription");
    let spec = json!({
        "remediationAction": "enforce",
        "complianceType": "musthave",
        "upgradeApproval": "None",
        "subscription": {
            "name": "widgets",
            "namespace": stack.namespace(),
            "channel": "first",
            "source": "catalog",
            "sourceNamespace": stack.namespace(),
        },
    });
    Link::create(
        spec,
        Field::new(policies, "policy", "/spec/subscription/channel"),
        Field::new(subscriptions, "widgets", "/spec/channel"),
    )
    .await
}

async fn plane(stack: &Stack) -> Link {
    let planes = stack.objects("core.openstack.org/v1beta1", "OpenStackControlPlane");
    let keystones = stack.objects("keystone.openstack.org/v1beta1", "KeystoneAPI");
    let spec = json!({
        "secret": "passwords",
        "storageClass": "local",
        "nodeSelector": {"zone": "first"},
        "galera": {"templates": {"openstack": {"storageRequest": "1Gi"}}},
        "rabbitmq": {"templates": {"rabbitmq": {}}},
        "memcached": {"templates": {"memcached": {}}},
        "keystone": {},
        "placement": {},
    });
    Link::create(
        spec,
        Field::new(planes, "openstack", "/spec/nodeSelector/zone"),
        Field::new(keystones, "keystone", "/spec/nodeSelector/zone"),
    )
    .await
}
