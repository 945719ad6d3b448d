//! One pass over a hub, step by step.

use std::{sync::Arc, time::Duration};

use k8s_openapi::{
    api::{
        admissionregistration::v1::{MutatingWebhookConfiguration, ValidatingWebhookConfiguration},
        apps::v1::Deployment,
        core::v1::{ConfigMap, Node, Secret, Service},
    },
    jiff::Timestamp,
};
use knockon_sdk::{Error, Failure, Result, Run, Selector, Typed};
use kube::ResourceExt;

use super::{
    remote::Remote,
    shared::{Configuration, crd_kind, retire, rival},
};
use crate::{
    api::{ClusterManager, Related},
    certificates::{self, Authority, CertificateAction},
    component::Component,
    crds::{self, Definitions, Plan, Protection},
    enforce::{CONTENT, enforce, over_live},
    hub::Hub,
    labels::CREATED_BY,
    objects::{
        self, Planned, WORK_DRIVER_SECRET, access,
        deployments::{self, DeploymentInputs},
        policies, services,
        webhooks::{self, AdmissionWebhook},
    },
    status::{self, StatusInputs, Step},
    tls,
};

pub async fn run(manager: ClusterManager, run: Run, configuration: Arc<Configuration>) -> Result {
    let hub = Hub::new(&manager, &configuration.settings);
    let local = run.namespace(&hub.namespace);
    let mut pass = Reconciler {
        hub: &hub,
        local: &local,
        step: Step::HubResources,
        findings: StatusInputs::default(),
        stale: false,
    };
    Box::pin(pass.all_steps(&configuration.files)).await;
    let Reconciler {
        findings, stale, ..
    } = pass;

    // A pass that met a newer object is repeated at once, and its failure is no news.
    if !stale {
        let mut watched = Vec::new();
        for component in status::WATCHED {
            watched.extend(
                local
                    .get::<Deployment>(&hub.deployment_name(component))
                    .await?,
            );
        }
        run.set_status(&manager, status::after(&manager, &hub, &findings, &watched))
            .await?;
    }
    if findings.failures.is_empty() {
        Ok(())
    } else {
        Err(findings.failure_message().into())
    }
}

struct Reconciler<'a> {
    hub: &'a Hub<'a>,
    /// The cluster that runs the pods, narrowed to the hub's namespace.
    local: &'a Run,
    step: Step,
    findings: StatusInputs,
    stale: bool,
}

impl Reconciler<'_> {
    /// Returns `None` at the first step that fails.
    async fn all_steps(&mut self, files: &Definitions) -> Option<()> {
        let (hub, local) = (self.hub, self.local);
        let prepared = self.namespace_and_certificates().await;
        let bundle = self.note(prepared)?;

        self.step = Step::ServiceAccounts;
        let remote = self.note(Remote::prepare(local, hub).await)?;
        let on_hub = remote.as_ref().map_or(local, |remote| &remote.run);

        self.step = Step::Crds;
        self.crds(on_hub, files, &bundle).await?;

        self.step = Step::HubResources;
        let has_pull_secret = self.copy_secrets(on_hub).await;
        self.access_and_network(on_hub).await?;

        if let Some(remote) = &remote {
            self.step = Step::ServiceAccounts;
            self.note(remote.give_pods_credentials(local, hub).await)?;
        }

        self.step = Step::Deployments;
        let rolling = self.deployments(has_pull_secret).await?;

        self.step = Step::Webhooks;
        self.webhooks::<ValidatingWebhookConfiguration>(
            on_hub,
            &webhooks::VALIDATING,
            &bundle,
            rolling,
        )
        .await;
        self.webhooks::<MutatingWebhookConfiguration>(
            on_hub,
            &[webhooks::MUTATING],
            &bundle,
            rolling,
        )
        .await;
        Some(())
    }

    /// Returns the CA bundle.
    async fn namespace_and_certificates(&mut self) -> Result<String> {
        let (hub, run) = (self.hub, self.local);
        if let Some(rival) = rival(run, hub).await? {
            return Err(format!("this cluster's hub belongs to ClusterManager {rival}").into());
        }
        let namespace = enforce(run, &objects::namespace(hub)).await?;
        self.findings.applied.push(Related::to(&namespace));

        let signer = run.get::<Secret>(certificates::SIGNER).await?;
        let bundle = run.get::<ConfigMap>(certificates::BUNDLE).await?;
        let mut authority = Authority::new(
            signer.as_ref(),
            bundle.as_ref(),
            Timestamp::now().as_second(),
        )?;
        enforce(run, &authority.signer_secret(hub)).await?;
        enforce(run, &authority.bundle_config_map(hub)).await?;

        let balancer = run
            .get::<Service>(&hub.service_name(Component::GrpcServer))
            .await?;
        for server in certificates::SERVERS {
            let name = server.serving_secret();
            match certificates::need(hub, server, balancer.as_ref()) {
                CertificateAction::Nothing => {
                    run.of::<Secret>().delete_named(&name).await?;
                }
                CertificateAction::Address => {
                    if let Some(earlier) = run.get::<Secret>(&name).await? {
                        enforce(
                            run,
                            &Secret {
                                metadata: hub.namespaced(name),
                                ..earlier
                            },
                        )
                        .await?;
                    }
                }
                CertificateAction::Certificate(hosts) => {
                    let live = run.get::<Secret>(&name).await?;
                    let secret = authority.serving_secret(hub, &name, &hosts, live.as_ref());
                    let secret = secret
                        .map_err(|error| format!("cannot issue {name} for {hosts:?}: {error}"))?;
                    enforce(run, &secret).await?;
                }
            }
        }
        run.requeue_after(Duration::from_secs(authority.seconds_to_next_change()));
        Ok(authority.bundle())
    }

    async fn crds(&mut self, run: &Run, files: &Definitions, bundle: &str) -> Option<()> {
        let (objects, before) = (run.objects(&crd_kind()), self.findings.failures.len());
        let mut missing = Vec::new();
        for name in crds::all() {
            let Some(live) = self.note(objects.get(name).await) else {
                continue;
            };
            let needed = crds::is_needed(self.hub, name);
            // One that outlives its gate still carries the hub's labels, so they are kept current.
            if !needed
                && !live
                    .as_ref()
                    .is_some_and(|live| live.labels().contains_key(CREATED_BY))
            {
                continue;
            }
            let file = files.get(name).filter(|_| needed);
            match crds::plan(self.hub, bundle, file, live.as_ref()) {
                Plan::Install(crd) => {
                    self.note(over_live(&objects, &crd, CONTENT).await);
                }
                Plan::Maintain(crd, protection) => {
                    self.note(over_live(&objects, &crd, &[]).await);
                    match protection {
                        None => {}
                        Some(Protection::Newer) => self.findings.newer_crds += 1,
                        Some(Protection::Unversioned(stamp)) => self.fail(format!(
                            "CRD {name}: {stamp:?} in {} is no version",
                            crds::VERSION_ANNOTATION
                        )),
                    }
                }
                Plan::Missing => missing.push(name),
            }
            self.findings
                .applied
                .extend(needed.then(|| crds::related(name)));
        }
        if !missing.is_empty() {
            let names = missing.join(", ");
            self.fail(format!(
                "install these CRDs, or put them in the directory that --hub-crds names: {names}"
            ));
        }
        self.clean_since(before)
    }

    /// Returns whether the pull Secret exists. A failure here stops nothing.
    async fn copy_secrets(&mut self, run: &Run) -> bool {
        let (hub, settings) = (self.hub, self.hub.settings);
        let sources = self
            .local
            .namespace(&settings.operator_namespace)
            .of::<Secret>();
        let pull_secret = settings.image_pull_secret_name.as_str();
        for (name, needed) in [
            (pull_secret, true),
            (WORK_DRIVER_SECRET, hub.has_external_work_driver()),
        ] {
            let source = if needed {
                sources.get(name).await
            } else {
                Ok(None)
            };
            if let Some(source) = self
                .note(source)
                .filter(|_| !hub.shares_operator_namespace())
            {
                let copied = match objects::secret_copy(hub, name, source) {
                    Planned::On(copy) => enforce(run, &copy).await.map(drop),
                    Planned::Off(copy) => retire(run, hub, &copy).await,
                };
                self.note(copied);
            }
        }
        self.note(sources.get_metadata(pull_secret).await)
            .flatten()
            .is_some()
    }

    async fn access_and_network(&mut self, on_hub: &Run) -> Option<()> {
        let (hub, local, before) = (self.hub, self.local, self.findings.failures.len());
        for field in hub.missing_webhook_addresses() {
            self.fail(format!(
                "Hosted mode needs spec.deployOption.hosted.{field}.address"
            ));
        }
        self.sync(on_hub, access::roles(hub)).await;
        self.sync(on_hub, access::bindings(hub)).await;
        self.sync(on_hub, access::service_accounts(hub)).await;
        self.sync(on_hub, services::for_hosted_webhooks(hub)).await;
        self.sync(on_hub, services::endpoints(hub)).await;
        self.sync(local, services::for_pods(hub)).await;
        self.sync(local, policies::all(hub)).await;
        self.clean_since(before)
    }

    /// Returns whether any is still rolling.
    async fn deployments(&mut self, has_pull_secret: bool) -> Option<bool> {
        let (hub, run, before) = (self.hub, self.local, self.findings.failures.len());
        let profile = run
            .namespace(&hub.settings.operator_namespace)
            .get(tls::PROFILE)
            .await;
        let profile = self.note(profile)?;
        let inputs = DeploymentInputs {
            tls_arguments: self.note(tls::arguments(profile.as_ref()))?,
            replicas: self.replicas().await,
            has_pull_secret,
        };
        let planned = Component::ALL.map(|component| deployments::of(hub, component, &inputs));
        let applied = self.sync(run, Vec::from(planned)).await;
        let rolling = applied.iter().any(status::is_rolling);
        // Those that were applied cannot vouch for one that failed.
        if rolling || self.clean_since(before).is_some() {
            self.findings.deployments = Some(applied);
        }
        self.clean_since(before).map(|()| rolling)
    }

    async fn replicas(&self) -> i32 {
        match self.hub.settings.deployment_replicas {
            fixed @ 1.. => fixed,
            _ if self.hub.is_hosted() => 1,
            _ => match self
                .local
                .of::<Node>()
                .list_metadata(&Selector::default())
                .await
            {
                Ok(control_plane) if control_plane.len() <= 1 => 1,
                _ => 3,
            },
        }
    }

    /// The webhooks fail closed, so none is created while their pods are `rolling`.
    async fn webhooks<K: Typed + webhooks::Configuration>(
        &mut self,
        run: &Run,
        admissions: &[AdmissionWebhook],
        bundle: &str,
        rolling: bool,
    ) {
        for admission in admissions {
            let live = self.note(run.of::<K>().get_metadata(admission.name).await);
            if !rolling || live.flatten().is_some() {
                self.sync(run, vec![Planned::On(K::new(self.hub, admission, bundle))])
                    .await;
            }
        }
    }

    /// Deletes what is off and applies what is on, trying them all. Returns what was applied.
    async fn sync<K: Typed>(&mut self, run: &Run, planned: Vec<Planned<K>>) -> Vec<K> {
        let mut applied = Vec::new();
        for object in &planned {
            if let Planned::Off(object) = object {
                self.note(retire(run, self.hub, object).await);
            }
        }
        for object in &planned {
            if let Planned::On(object) = object {
                applied.extend(self.note(enforce(run, object).await));
                self.findings.applied.push(Related::to(object));
            }
        }
        applied
    }

    /// Records an error as a failure of the current step.
    fn note<T>(&mut self, result: Result<T, impl Into<Failure>>) -> Option<T> {
        let failed = |error: Failure| {
            self.stale |= matches!(error.downcast_ref(), Some(Error::Conflict { .. }));
            self.fail(error.to_string());
        };
        result.map_err(Into::into).map_err(failed).ok()
    }

    fn fail(&mut self, message: String) {
        self.findings.failures.push((self.step, message));
    }

    fn clean_since(&self, failures: usize) -> Option<()> {
        (self.findings.failures.len() == failures).then_some(())
    }
}
