//! The order of a `mustnothave` evaluation, and what each step reads.

use knockon_sdk::{Result, Selector};
use kube::ResourceExt;

use super::evaluation::Evaluation;
use super::validate::Resolved;
use crate::evaluate::{
    catalog, crds, csv, deployments, group, install_plan, package, subscription,
};
use crate::olm::Subscription;

pub(super) async fn mustnothave(evaluation: &mut Evaluation<'_>, resolved: &Resolved) -> Result {
    let intent = &resolved.intent;
    let olm = evaluation.target.namespace(&intent.namespace);
    let (all, label) = (Selector::default(), intent.operator_label());
    evaluation.report.status.subscription_intervention_time = None;

    if resolved.has_valid_group {
        let groups = olm.list(&all).await?;
        let mut users = Vec::new();
        if group::removal_depends_on_use(intent, &groups) {
            let subscriptions = evaluation
                .list_confirmed_if::<Subscription>(intent.enforce, &olm, &all)
                .await?;
            users.extend(subscriptions.iter().map(ResourceExt::name_any));
        }
        evaluation
            .remove(group::mustnothave(intent, &groups, &users))
            .await?;
    }
    let live = olm.get(&intent.package).await?;
    evaluation
        .remove(subscription::mustnothave(intent, live.as_ref()))
        .await?;
    evaluation
        .report
        .record(install_plan::mustnothave(intent, &olm.list(&label).await?));

    let csvs = olm.list(&label).await?;
    evaluation.remove(csv::mustnothave(intent, &csvs)).await?;
    evaluation.report.record(package::minor_channels_skipped());
    evaluation
        .remove(crds::mustnothave(intent, &evaluation.crds(intent).await?))
        .await?;

    let named = match csv::installed(live.as_ref(), &csvs) {
        Some(csv) => evaluation.deployments(intent, csv).await?,
        None => Vec::new(),
    };
    evaluation
        .report
        .record(deployments::mustnothave(&intent.namespace, &named));
    let location = catalog::location(intent, live.as_ref());
    evaluation.report.record(catalog::mustnothave(
        location,
        evaluation.catalog(location).await?.as_ref(),
    ));
    Ok(())
}
