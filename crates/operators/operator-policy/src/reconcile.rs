//! One evaluation of one policy: reads, calls the pure decisions, and writes.

mod evaluation;
mod lookups;
mod musthave;
mod mustnothave;
mod target;
mod validate;

use std::sync::Arc;

use k8s_openapi::jiff::Timestamp;
use knockon_sdk::{Result, Run};

use self::evaluation::Evaluation;
pub use self::lookups::cluster_claims;
use self::musthave::musthave;
use self::mustnothave::mustnothave;
use self::target::Target;
use self::validate::validate;
use crate::api::OperatorPolicy;
use crate::report::Report;
use crate::settings::Settings;

pub async fn reconcile(policy: OperatorPolicy, run: Run, settings: Arc<Settings>) -> Result {
    let target = Target::new(&run, settings.target_cluster());
    let rendered = lookups::render(&target, &settings, &policy).await?;
    let mut report = Report::new(&policy, settings.history_length.into(), Timestamp::now());
    report.secrets = rendered.provenance.secrets.clone();
    let mut evaluation = Evaluation {
        policy: &policy,
        settings: &settings,
        run,
        target,
        report,
        missing_namespace: None,
        is_volatile: rendered.provenance.is_volatile("spec") && policy.is_evaluated(),
    };

    let evaluated = async {
        match validate(&mut evaluation, &rendered).await? {
            Some(valid) if policy.is_musthave() => musthave(&mut evaluation, &valid).await,
            Some(valid) => mustnothave(&mut evaluation, &valid).await,
            None => Ok(()),
        }
    }
    .await;
    // What was found before an error is still worth knowing.
    let published = evaluation.publish().await;
    evaluated.and(published)
}
