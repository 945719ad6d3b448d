//! The checks that a policy passes, in order, before it may act.

use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use knockon_sdk::{Error, Result};

use super::Pass;
use super::target::Target;
use crate::api::OperatorPolicy;
use crate::evaluate::validity;
use crate::olm::{PackageManifest, PackageStatus, Subscription};
use crate::resolve::{Defaults, Intent, Invalid, Rendered, Request, overlap, remembered_namespace};

/// The package server shows the packages of every global catalog in any namespace.
const PACKAGE_NAMESPACE: &str = "default";
/// A catalog that has just been added takes a moment to serve its packages.
const RETRY_UNAVAILABLE: Duration = Duration::from_secs(10);

/// A policy that can be evaluated.
pub struct Resolved {
    pub intent: Intent,
    pub package: Option<PackageStatus>,
    /// If not, the group is not evaluated and the policy only informs.
    pub has_valid_group: bool,
}

impl Pass<'_> {
    /// Records whether the policy is valid, and returns it unless nothing more can be evaluated.
    pub(super) async fn validate(&mut self, rendered: &Rendered) -> Result<Option<Resolved>> {
        let mut resolved = match self.resolve(rendered).await? {
            Ok(resolved) => resolved,
            Err(invalid) => {
                self.find_overlap().await?;
                self.reject(&invalid);
                return Ok(None);
            }
        };
        let intent = &mut resolved.intent;
        match rendered.group(&intent.namespace) {
            Ok(group) => intent.group = group,
            Err(message) => {
                self.find_overlap().await?;
                self.report.reject(validity::invalid(&message));
                self.report.record(validity::unknown_group());
                intent.enforce = false;
                return Ok(Some(Resolved {
                    has_valid_group: false,
                    ..resolved
                }));
            }
        }

        let namespace = &intent.namespace;
        let is_missing = self.policy.is_musthave()
            && self
                .target
                .of::<Namespace>()
                .get_metadata(namespace)
                .await?
                .is_none();
        self.missing_namespace = is_missing.then(|| namespace.clone());
        let missing =
            is_missing.then(|| format!("the operator's namespace {namespace} does not exist"));

        self.report.set_operator_key(intent.operator_key());
        if let Some(overlap) = self.find_overlap().await? {
            let faults: Vec<_> = missing.into_iter().chain([overlap]).collect();
            self.reject(&Invalid::Unresolved(faults.join(", and ")));
            return Ok(None);
        }
        // A rival that was applied together with this policy has no status yet. Its first one wakes us.
        if intent.enforce && !self.policy.is_musthave() {
            let policies = self.confirmed_rivals().await?;
            intent.enforce = !overlap::is_contested(self.policy, intent, &policies);
        }
        self.report.record(
            missing
                .as_deref()
                .map_or_else(validity::valid, validity::invalid),
        );
        Ok(Some(resolved))
    }

    async fn resolve(&mut self, rendered: &Rendered) -> Result<Result<Resolved, Invalid>> {
        let request = match rendered.request() {
            Ok(request) => request,
            Err(invalid) => return Ok(Err(invalid)),
        };
        let packages = self
            .target
            .polled(self.settings.poll_interval)
            .namespace(PACKAGE_NAMESPACE);
        let manifest = match packages.get::<PackageManifest>(&request.package).await {
            Ok(manifest) => manifest,
            Err(error) => {
                return Ok(Err(Invalid::Unavailable(format!(
                    "the PackageManifest cannot be read: {error}"
                ))));
            }
        };
        let subscription = match manifest {
            None if request.needs_defaults() => self.live_subscription(&request).await?,
            _ => None,
        };
        let defaults = Defaults {
            manifest: manifest.as_ref(),
            subscription: subscription.as_ref(),
            namespace: self.settings.default_namespace.as_deref(),
        };
        let intent = request.resolve(self.policy, defaults).and_then(|intent| {
            rendered
                .check_secret_reads(&intent.namespace)
                .map(|()| intent)
        });
        let package = manifest.map(|manifest| manifest.status);
        Ok(intent.map(|intent| Resolved {
            intent,
            package,
            has_valid_group: true,
        }))
    }

    async fn live_subscription(&self, request: &Request) -> Result<Option<Subscription>, Error> {
        match request
            .namespace
            .as_deref()
            .or(remembered_namespace(self.policy))
        {
            Some(namespace) => self.target.namespace(namespace).get(&request.package).await,
            None => Ok(None),
        }
    }

    /// A live list needs the right to it, which ends at the operator's namespaces.
    async fn confirmed_rivals(&self) -> Result<Vec<OperatorPolicy>, Error> {
        let home = Target::new(&self.run, "");
        let scopes = match self.settings.policy_namespaces.as_slice() {
            [] => vec![home.all_namespaces()],
            namespaces => namespaces.iter().map(|name| home.namespace(name)).collect(),
        };
        let (mut rivals, candidates) = (Vec::new(), overlap::candidates(self.policy));
        for scope in &scopes {
            rivals.extend(self.list_confirmed_if(true, scope, &candidates).await?);
        }
        Ok(rivals)
    }

    /// Updates the status's list of overlapping policies, and describes them if there are any.
    ///
    /// A policy that fails an earlier check keeps its claim, so that a broken template does not
    /// hand its operator to a `mustnothave` rival.
    async fn find_overlap(&mut self) -> Result<Option<String>, Error> {
        let status = &mut self.report.status;
        let key = &status.resolved_subscription_label;
        let mut others = Vec::new();
        if self.policy.is_enforced() && !key.is_empty() {
            others = self
                .run
                .all_namespaces()
                .list::<OperatorPolicy>(&overlap::candidates(self.policy))
                .await?;
        }
        status.overlapping_policies = overlap::find(self.policy, key, &others);
        let names = status.overlapping_policies.join(", ");
        Ok((!names.is_empty())
            .then(|| format!("several enforced policies manage the same Subscription: {names}")))
    }

    fn reject(&mut self, invalid: &Invalid) {
        let (Invalid::Halt(message) | Invalid::Unavailable(message) | Invalid::Unresolved(message)) =
            invalid;
        self.report.reject(validity::invalid(message));
        match invalid {
            Invalid::Halt(_) => {}
            Invalid::Unavailable(_) => self.run.requeue_after(RETRY_UNAVAILABLE),
            Invalid::Unresolved(_) => self
                .report
                .record_all(validity::unresolved(self.policy.is_musthave())),
        }
    }
}
