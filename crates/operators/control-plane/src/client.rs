//! The operator of OpenStackClients: a pod to run the `openstack` command in.
//!
//! ```text
//! OpenStackClient ──owns──▶ ServiceAccount, Role, RoleBinding, Pod
//!        └──reads──▶ KeystoneAPI, its ConfigMap and Secret, the CA bundle, MetricStorage
//! ```
//!
//! This file reads and writes. The others are pure.

mod decide;
mod hash;
mod objects;
#[cfg(test)]
mod tests;

use k8s_openapi::jiff::Timestamp;
use knockon_sdk::{Operator, RawWrite, Result, Run, Selector, Verb};
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::json;

use self::decide::{Found, Step, TLS_READY, client_is, waiting_for};
pub(crate) use self::objects::{CONFIG_MAP_NAME, SECRET_NAME};
use self::objects::{METRIC_STORAGE_NAME, POD_LABEL, Spec};
use crate::api::conditions::{self, Condition, State};
use crate::api::{parse, parse_field};
use crate::builtin::{ACCOUNT, BINDING, POD, ROLE};
use crate::catalogue::{CLIENT_IMAGE, Catalogue};
use crate::crds;
use crate::kinds::{CONFIG_MAP, Kind, SECRET};
use crate::problem::Problem;
use crate::release::Release;
use crate::sdk_kinds::{input, sdk_kind};

pub(crate) const CLIENT: Kind = Kind::new(
    "client.openstack.org/v1beta1",
    "OpenStackClient",
    "openstackclients",
);
const KEYSTONE: Kind = Kind::new(
    "keystone.openstack.org/v1beta1",
    "KeystoneAPI",
    "keystoneapis",
);
const METRIC_STORAGE: Kind = Kind::new(
    "telemetry.openstack.org/v1beta1",
    "MetricStorage",
    "metricstorages",
);

/// The operator. A client that names no image gets the release's.
pub fn operator() -> Result<Operator> {
    let release = Release::new(&Catalogue::openstack(), &crate::environment::variables());
    let image = release.images.get(CLIENT_IMAGE).and_then(|it| it.url(None));
    let image = image.unwrap_or_default().to_owned();
    let version = env!("CARGO_PKG_VERSION");
    let pods = || input(POD).labels(Selector::from_iter([POD_LABEL]));
    let mut builder = Operator::named("openstack-client", version, input(CLIENT))
        .settings(&image)
        .crd(crds::neighbours::client()?)
        .reads(input(KEYSTONE))
        .reads(
            input(METRIC_STORAGE)
                .names([METRIC_STORAGE_NAME])
                .wake_on_generation(),
        )
        .reads(input(CONFIG_MAP))
        .reads(input(SECRET))
        .reads(pods())
        .grant(pods(), "", &["create", "delete"])
        // Only one who has a right may put it in a Role.
        .allow(serde_json::from_value(objects::any_user())?);
    for kind in [ACCOUNT, ROLE, BINDING] {
        builder = builder.manages(input(kind));
    }
    Ok(builder
        .previewable()
        .reconcile(move |client, run| reconcile(client, run, image.clone())))
}

/// One run for one client.
struct Reconciler<'a> {
    client: &'a DynamicObject,
    run: &'a Run,
    namespace: String,
    /// The conditions of the steps that have succeeded.
    done: Vec<Condition>,
    /// The hash of the spec of the pod that exists.
    pod_hash: Option<String>,
}

async fn reconcile(client: DynamicObject, run: Run, default_image: String) -> Result {
    if client.metadata.deletion_timestamp.is_some() {
        return Ok(());
    }
    let stored = &client.data["status"];
    let mut pass = Reconciler {
        client: &client,
        run: &run,
        namespace: client.namespace().unwrap_or_default(),
        done: Vec::new(),
        pod_hash: stored["hash"]["podSpec"].as_str().map(Into::into),
    };
    let outcome = pass.converge(default_image).await;
    let mut all = pass.done;
    all.push(
        outcome
            .clone()
            .unwrap_or_else(|problem| client_is((&problem).into())),
    );
    if conditions::find(&all, decide::CLIENT_READY).is_none() {
        all.push(client_is(State::NotStarted));
    }
    let before: Vec<_> = parse(stored, "conditions").unwrap_or_default();
    let mut status = json!({
        "observedGeneration": client.metadata.generation,
        "conditions": conditions::assemble(all, None, &before, Timestamp::now()),
    });
    if let Some(hash) = pass.pod_hash {
        status["hash"] = json!({"podSpec": hash});
        status["podName"] = json!(client.name_any());
    }
    run.objects(&sdk_kind(CLIENT))
        .set_status(&client, status)
        .await?;
    match outcome {
        Err(problem @ (Problem::Request(_) | Problem::Conflict(_))) => Err(problem.into()),
        _ => Ok(()),
    }
}

impl Reconciler<'_> {
    /// Goes as far as it can, and returns the condition of the last step.
    async fn converge(&mut self, default_image: String) -> Result<Condition, Problem> {
        let name = self.client.name_any();
        let mut spec: Spec = parse_field(self.client, "spec")?;
        if spec.container_image.is_empty() {
            spec.container_image = default_image;
        }
        for (kind, object) in objects::access(&self.namespace, &name) {
            self.claim(kind, object).await?;
            let created = State::Done.condition(&format!("{}Ready", kind.name), "");
            self.done
                .push(created.saying(format!("{} created", kind.name)));
        }
        let found = self.find(&spec).await?;
        let configuration = match decide::configuration(&spec, &found) {
            Ok(configuration) => configuration,
            Err(lack) => return Ok(*lack),
        };
        self.done
            .push(State::Done.condition(TLS_READY, "TLS input"));
        let pod = objects::pod(&self.namespace, &name, &spec, &configuration);
        self.keep_pod(pod).await
    }

    async fn get(&self, kind: Kind, name: &str) -> Result<Option<DynamicObject>, Problem> {
        if name.is_empty() {
            return Ok(None);
        }
        Ok(self.run.objects(&sdk_kind(kind)).get(name).await?)
    }

    async fn find(&self, spec: &Spec) -> Result<Found, Problem> {
        let keystones = self.run.objects(&sdk_kind(KEYSTONE));
        Ok(Found {
            keystones: keystones.list(&Selector::default()).await?,
            config_map: self.get(CONFIG_MAP, &spec.open_stack_config_map).await?,
            secret: self.get(SECRET, &spec.open_stack_config_secret).await?,
            bundle: self.get(SECRET, &spec.ca_bundle_secret_name).await?,
            metric_storage: self.get(METRIC_STORAGE, METRIC_STORAGE_NAME).await?,
        })
    }

    /// Adopts an object that has no controller, as one restored from a backup does not.
    async fn claim(&self, kind: Kind, mut wanted: DynamicObject) -> Result<(), Problem> {
        if let Some(live) = self.get(kind, &wanted.name_any()).await? {
            decide::refuse_if_taken(self.client, kind, &live)?;
        }
        self.run.own(&mut wanted);
        self.run.objects(&sdk_kind(kind)).adopt(&wanted).await?;
        Ok(())
    }

    /// A pod's spec cannot change, so an outdated one is deleted and the next run makes another.
    async fn keep_pod(&mut self, mut wanted: DynamicObject) -> Result<Condition, Problem> {
        let (pods, name) = (self.run.objects(&sdk_kind(POD)), wanted.name_any());
        let hash = decide::hash_of(&wanted).map(Into::into);
        let Some(live) = pods.get(&name).await? else {
            self.run.own(&mut wanted);
            let created = pods
                .create(&wanted)
                .await
                .map_err(|error| match error.code() {
                    // That pod is not watched, so only another try can find it gone.
                    Some(409) => {
                        Problem::Request(format!("a Pod {name} that is no client's already exists"))
                    }
                    _ => error.into(),
                })?;
            self.pod_hash = hash;
            return Ok(decide::readiness(&created));
        };
        decide::refuse_if_taken(self.client, POD, &live)?;
        match decide::step(self.client, &wanted, &live, Timestamp::now()) {
            Step::Keep => {
                self.pod_hash = hash;
                return Ok(decide::readiness(&live));
            }
            Step::Wait(delay) => self.run.requeue_after(delay),
            Step::Delete => pods.delete(&live).await?,
            Step::DeleteByForce => {
                let options = json!({"gracePeriodSeconds": 0});
                pods.send(RawWrite::new(Verb::Delete, &name, options))
                    .await?;
            }
        }
        Ok(waiting_for("its pod to be replaced"))
    }
}
