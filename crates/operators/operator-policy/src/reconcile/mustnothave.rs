//! The order of a `mustnothave` evaluation, and what each step reads.

use knockon_sdk::{Result, Selector};
use kube::ResourceExt;

use super::Pass;
use super::validate::Resolved;
use crate::evaluate::{
    catalog, crds, csv, deployments, group, install_plan, package, subscription,
};
use crate::olm::Subscription;

impl Pass<'_> {
    pub(super) async fn mustnothave(&mut self, resolved: &Resolved) -> Result {
        let intent = &resolved.intent;
        let olm = self.target.namespace(&intent.namespace);
        let (all, label) = (Selector::default(), intent.operator_label());
        self.report.status.subscription_intervention_time = None;

        if resolved.has_valid_group {
            let groups = olm.list(&all).await?;
            let mut users = Vec::new();
            if group::removal_depends_on_use(intent, &groups) {
                let subscriptions = self
                    .list_confirmed_if::<Subscription>(intent.enforce, &olm, &all)
                    .await?;
                users.extend(subscriptions.iter().map(ResourceExt::name_any));
            }
            self.remove(group::mustnothave(intent, &groups, &users))
                .await?;
        }
        let live = olm.get(&intent.package).await?;
        self.remove(subscription::mustnothave(intent, live.as_ref()))
            .await?;
        self.report
            .record(install_plan::mustnothave(intent, &olm.list(&label).await?));

        let csvs = olm.list(&label).await?;
        self.remove(csv::mustnothave(intent, &csvs)).await?;
        self.report.record(package::minor_channels_skipped());
        self.remove(crds::mustnothave(intent, &self.crds(intent).await?))
            .await?;

        let named = match csv::installed(live.as_ref(), &csvs) {
            Some(csv) => self.deployments(intent, csv).await?,
            None => Vec::new(),
        };
        self.report
            .record(deployments::mustnothave(&intent.namespace, &named));
        let location = catalog::location(intent, live.as_ref());
        self.report.record(catalog::mustnothave(
            location,
            self.catalog(location).await?.as_ref(),
        ));
        Ok(())
    }
}
