//! The checks that a policy passes, in order, before it may act.

use std::time::Duration;

use k8s_openapi::api::core::v1::Namespace;
use knockon_sdk::{Error, Result};

use super::evaluation::Evaluation;
use super::target::Target;
use crate::api::OperatorPolicy;
use crate::evaluate::validity;
use crate::olm::{PackageManifest, PackageStatus, Subscription};
use crate::resolve::{Defaults, Intent, Invalid, Rendered, Request, overlap, remembered_namespace};

/// The package server shows the packages of every global catalog in any namespace.
const PACKAGE_NAMESPACE: &str = "default";
/// A catalog that has just been added takes a moment to serve its packages.
const UNAVAILABLE_REQUEUE: Duration = Duration::from_secs(10);

/// A policy that can be evaluated.
pub struct Resolved {
    pub intent: Intent,
    pub package: Option<PackageStatus>,
    /// If not, the group is not evaluated and the policy only informs.
    pub has_valid_group: bool,
}

/// Records whether the policy is valid, and returns it unless nothing more can be evaluated.
pub(super) async fn validate(
    evaluation: &mut Evaluation<'_>,
    rendered: &Rendered,
) -> Result<Option<Resolved>> {
    let mut resolved = match resolve_policy(evaluation, rendered).await? {
        Ok(resolved) => resolved,
        Err(invalid) => {
            find_overlap(evaluation).await?;
            reject(evaluation, &invalid);
            return Ok(None);
        }
    };
    let intent = &mut resolved.intent;
    match rendered.group(&intent.namespace) {
        Ok(group) => intent.group = group,
        Err(message) => {
            find_overlap(evaluation).await?;
            evaluation.report.reject(validity::invalid(&message));
            evaluation.report.record(validity::unknown_group());
            intent.enforce = false;
            return Ok(Some(Resolved {
                has_valid_group: false,
                ..resolved
            }));
        }
    }

    let namespace = &intent.namespace;
    let is_missing = evaluation.policy.is_musthave()
        && evaluation
            .target
            .of::<Namespace>()
            .get_metadata(namespace)
            .await?
            .is_none();
    evaluation.missing_namespace = is_missing.then(|| namespace.clone());
    let missing =
        is_missing.then(|| format!("the operator's namespace {namespace} does not exist"));

    evaluation.report.set_operator_key(intent.operator_key());
    if let Some(overlap) = find_overlap(evaluation).await? {
        let faults: Vec<_> = missing.into_iter().chain([overlap]).collect();
        reject(evaluation, &Invalid::Unresolved(faults.join(", and ")));
        return Ok(None);
    }
    // A rival that was applied together with this policy has no status yet. Its first one wakes us.
    if intent.enforce && !evaluation.policy.is_musthave() {
        let policies = confirmed_rivals(evaluation).await?;
        intent.enforce = !overlap::is_contested(evaluation.policy, intent, &policies);
    }
    evaluation.report.record(
        missing
            .as_deref()
            .map_or_else(validity::valid, validity::invalid),
    );
    Ok(Some(resolved))
}

async fn resolve_policy(
    evaluation: &mut Evaluation<'_>,
    rendered: &Rendered,
) -> Result<Result<Resolved, Invalid>> {
    let request = match rendered.request() {
        Ok(request) => request,
        Err(invalid) => return Ok(Err(invalid)),
    };
    let packages = evaluation
        .target
        .polled(evaluation.settings.poll_interval)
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
        None if request.needs_defaults() => live_subscription(evaluation, &request).await?,
        _ => None,
    };
    let defaults = Defaults {
        manifest: manifest.as_ref(),
        subscription: subscription.as_ref(),
        namespace: evaluation.settings.default_namespace.as_deref(),
    };
    let intent = request
        .resolve(evaluation.policy, defaults)
        .and_then(|intent| {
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

async fn live_subscription(
    evaluation: &Evaluation<'_>,
    request: &Request,
) -> Result<Option<Subscription>, Error> {
    match request
        .namespace
        .as_deref()
        .or(remembered_namespace(evaluation.policy))
    {
        Some(namespace) => {
            evaluation
                .target
                .namespace(namespace)
                .get(&request.package)
                .await
        }
        None => Ok(None),
    }
}

/// A live list needs the right to it, which ends at the operator's namespaces.
async fn confirmed_rivals(evaluation: &Evaluation<'_>) -> Result<Vec<OperatorPolicy>, Error> {
    let home = Target::new(&evaluation.run, "");
    let scopes = match evaluation.settings.policy_namespaces.as_slice() {
        [] => vec![home.all_namespaces()],
        namespaces => namespaces.iter().map(|name| home.namespace(name)).collect(),
    };
    let (mut rivals, candidates) = (Vec::new(), overlap::candidates(evaluation.policy));
    for scope in &scopes {
        rivals.extend(
            evaluation
                .list_confirmed_if(true, scope, &candidates)
                .await?,
        );
    }
    Ok(rivals)
}

/// Updates the status's list of overlapping policies, and describes them if there are any.
///
/// A policy that fails an earlier check keeps its claim, so that a broken template does not
/// hand its operator to a `mustnothave` rival.
async fn find_overlap(evaluation: &mut Evaluation<'_>) -> Result<Option<String>, Error> {
    let status = &mut evaluation.report.status;
    let key = &status.resolved_subscription_label;
    let mut others = Vec::new();
    if evaluation.policy.is_enforced() && !key.is_empty() {
        others = evaluation
            .run
            .all_namespaces()
            .list::<OperatorPolicy>(&overlap::candidates(evaluation.policy))
            .await?;
    }
    status.overlapping_policies = overlap::find(evaluation.policy, key, &others);
    let names = status.overlapping_policies.join(", ");
    Ok((!names.is_empty())
        .then(|| format!("several enforced policies manage the same Subscription: {names}")))
}

fn reject(evaluation: &mut Evaluation<'_>, invalid: &Invalid) {
    let (Invalid::Halt(message) | Invalid::Unavailable(message) | Invalid::Unresolved(message)) =
        invalid;
    evaluation.report.reject(validity::invalid(message));
    match invalid {
        Invalid::Halt(_) => {}
        Invalid::Unavailable(_) => evaluation.run.requeue_after(UNAVAILABLE_REQUEUE),
        Invalid::Unresolved(_) => evaluation
            .report
            .record_all(validity::unresolved(evaluation.policy.is_musthave())),
    }
}
