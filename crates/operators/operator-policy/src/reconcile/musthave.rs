//! The order of a `musthave` evaluation, and what each step reads.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use k8s_openapi::jiff::Timestamp;
use knockon_sdk::{Expression, Result, Selector};
use kube::ResourceExt;
use serde_json::json;

use super::evaluation::Evaluation;
use super::lookups;
use super::target::Target;
use super::validate::Resolved;
use crate::api::OperatorPolicy;
use crate::evaluate::install_plan::{self, PlanDecision};
use crate::evaluate::intervention::{self, Step};
use crate::evaluate::{
    catalog, coverage, crds, csv, deployments, existing, group, package, subscription,
};
use crate::finding::{Finding, topic};
use crate::olm::{COPIED_FROM, ClusterServiceVersion, InstallPlan, OperatorGroup, Subscription};
use crate::resolve::Intent;

pub(super) async fn musthave(evaluation: &mut Evaluation<'_>, resolved: &Resolved) -> Result {
    let intent = &resolved.intent;
    let olm = evaluation.target.namespace(&intent.namespace);
    if resolved.has_valid_group {
        let may_install = intent.enforce
            && (olm.get::<Subscription>(&intent.package).await?.is_none()
                || olm
                    .list::<OperatorGroup>(&Selector::default())
                    .await?
                    .is_empty());
        if existing_installation(evaluation, &olm, resolved, may_install).await? {
            return Ok(());
        }
        let groups = evaluation
            .list_confirmed_if(may_install, &olm, &Selector::default())
            .await?;
        let recheck = |group: &_| {
            group::musthave(intent, std::slice::from_ref(group))
                .action
                .is_none()
        };
        evaluation
            .enforce(group::musthave(intent, &groups), recheck)
            .await?;
    }
    let subscription = enforce_subscription(evaluation, &olm, intent).await?;
    install_plans(evaluation, &olm, intent, subscription.as_ref()).await?;

    let csvs = olm.list(&intent.operator_label()).await?;
    let installed = csv::installed(subscription.as_ref(), &csvs);
    evaluation
        .report
        .record(csv::musthave(intent, subscription.as_ref(), &csvs));
    record_package(evaluation, resolved, installed);
    evaluation
        .report
        .record(crds::musthave(&evaluation.crds(intent).await?));
    evaluation.report.record(match installed {
        Some(csv) => deployments::musthave(intent, &evaluation.deployments(intent, csv).await?),
        None => deployments::without_csv(),
    });
    let source = evaluation.catalog(catalog::location(intent, None)).await?;
    evaluation
        .report
        .record(catalog::musthave(intent, source.as_ref()));
    Ok(())
}

/// Returns whether an installation in another namespace takes the place of the policy's own.
async fn existing_installation(
    evaluation: &mut Evaluation<'_>,
    olm: &Target,
    resolved: &Resolved,
    may_install: bool,
) -> Result<bool> {
    let intent = &resolved.intent;
    if !existing::would_do(intent) {
        return Ok(false);
    }
    let label = Expression::Exists(COPIED_FROM.into()).into();
    let copies = evaluation
        .list_confirmed_if(may_install, olm, &label)
        .await?;
    let Some(copy) = existing::find(intent, &copies) else {
        return Ok(false);
    };
    evaluation
        .report
        .record_all(existing::findings(intent, copy));
    evaluation.report.status.subscription_intervention_time = None;
    record_package(evaluation, resolved, Some(copy));
    if intent.enforce
        && let Some(own) = olm.get::<Subscription>(&intent.package).await?
        && subscription::is_managed_by(&own, intent)
    {
        olm.of()
            .delete(&own)
            .await
            .map_err(|error| evaluation.redact_error(error))?;
    }
    Ok(true)
}

fn record_package(
    evaluation: &mut Evaluation<'_>,
    resolved: &Resolved,
    installed: Option<&ClusterServiceVersion>,
) {
    let (intent, manifest) = (&resolved.intent, resolved.package.as_ref());
    let installed = installed.map(ResourceExt::name_any);
    evaluation.report.record_all(
        manifest.and_then(|manifest| package::deprecations(intent, manifest, installed.as_deref())),
    );
    evaluation
        .report
        .record(package::minor_channels(intent, manifest));
}

/// Returns the Subscription as this step leaves it.
async fn enforce_subscription(
    evaluation: &mut Evaluation<'_>,
    olm: &Target,
    intent: &Intent,
) -> Result<Option<Subscription>> {
    let live = olm.get(&intent.package).await?;
    if let Some(violation) =
        subscription::violation(intent, live.as_ref(), evaluation.report.holds(topic::GROUP))
    {
        evaluation.report.status.subscription_intervention_time = None;
        let recheck = |written: &_| subscription::violation(intent, Some(written), true).is_none();
        return Ok(evaluation.enforce(violation, recheck).await?.or(live));
    }
    if let Some(live) = &live {
        let has_earlier_finding = evaluation
            .report
            .status
            .condition(topic::SUBSCRIPTION)
            .is_some();
        evaluation
            .report
            .record_all(subscription::resolution(live, has_earlier_finding));
        intervene(evaluation, olm, intent, live).await?;
    }
    Ok(live)
}

async fn intervene(
    evaluation: &mut Evaluation<'_>,
    olm: &Target,
    intent: &Intent,
    live: &Subscription,
) -> Result {
    let now = Timestamp::now();
    let planned = &mut evaluation.report.status.subscription_intervention_time;
    match intervention::step(
        intent.enforce,
        live,
        planned.as_ref().map(|time| time.0),
        now,
    ) {
        Step::Idle(kept) => *planned = kept.map(Time),
        Step::WaitUntil(time) => {
            *planned = Some(Time(time));
            evaluation
                .run
                .requeue_after(time.duration_since(now).unsigned_abs() + Duration::from_secs(1));
        }
        Step::Relink(name) => {
            let csv = olm.get(name).await?;
            if let Some(status) = csv.and_then(|csv| intervention::relink(live, &csv, now)) {
                olm.of()
                    .set_status(live, status)
                    .await
                    .map_err(|error| evaluation.redact_error(error))?;
                evaluation.report.record(Finding::updated(live));
            }
        }
    }
    Ok(())
}

async fn install_plans(
    evaluation: &mut Evaluation<'_>,
    olm: &Target,
    intent: &Intent,
    subscription: Option<&Subscription>,
) -> Result {
    let related = olm.list::<InstallPlan>(&intent.operator_label()).await?;
    let candidate = match install_plan::musthave(intent, subscription, &related) {
        PlanDecision::Consider(candidate) => candidate,
        PlanDecision::Report(finding) => {
            evaluation.report.record(finding);
            return Ok(());
        }
    };
    let mut judgement = candidate.judge(&[]);
    if judgement.is_err() {
        judgement = candidate.judge(&accepted_by_peers(evaluation, olm, intent).await?);
    }
    if judgement.is_ok() {
        // The patch is conditional, so it approves no other content than was judged.
        let approval = json!({"spec": {"approved": true}});
        olm.of()
            .patch(candidate.plan, approval)
            .await
            .map_err(|error| evaluation.redact_error(error))?;
    }
    let (Ok(finding) | Err(finding)) = judgement;
    evaluation.report.record(finding);
    Ok(())
}

/// What the policies of the namespace's other Subscriptions would approve.
async fn accepted_by_peers(
    evaluation: &Evaluation<'_>,
    olm: &Target,
    intent: &Intent,
) -> Result<Vec<String>> {
    let mut accepted = Vec::new();
    let managed = Expression::Exists(subscription::MANAGED.into()).into();
    for other in olm.list::<Subscription>(&managed).await? {
        if other.name_any() != intent.package
            && let Some((namespace, name)) = coverage::manager(&other)
            && evaluation.settings.serves(namespace)
            && let Some(peer) = evaluation
                .run
                .namespace(namespace)
                .get::<OperatorPolicy>(name)
                .await?
            && coverage::may_vouch(&peer)
            && let rendered =
                lookups::render(&evaluation.target, evaluation.settings, &peer).await?
            && rendered.check_secret_reads(&intent.namespace).is_ok()
            && let Ok(request) = rendered.request()
        {
            accepted.extend(coverage::accepted_by_peer(&peer, &request, &other).map(str::to_owned));
        }
    }
    Ok(accepted)
}
