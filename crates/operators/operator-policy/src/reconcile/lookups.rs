//! Makes the reads that a policy's templates ask for.

use knockon_sdk::{Error, Kind, Run};
use serde_json::{Value, json};

use crate::Settings;
use crate::api::OperatorPolicy;
use crate::resolve::Rendered;
use crate::template::{Answers, CLUSTER_CLAIM_API, Lookup};

pub fn cluster_claims() -> Kind {
    Kind::cluster_scoped(CLUSTER_CLAIM_API, "ClusterClaim", "clusterclaims")
}

pub async fn render(
    run: &Run,
    settings: &Settings,
    policy: &OperatorPolicy,
) -> Result<Rendered, Error> {
    let mut answers = Answers::default();
    loop {
        let lookup = match Rendered::of(policy, &answers) {
            Ok(rendered) => return Ok(rendered),
            Err(lookup) => *lookup,
        };
        let found = match read(run, settings, &lookup).await {
            Ok(found) => Ok(found),
            Err(Error::Invalid(cause)) => Err(cause),
            Err(error)
                if error
                    .code()
                    .is_some_and(|code| matches!(code, 400 | 403 | 405)) =>
            {
                // No object changes when someone grants the right.
                run.requeue_after(settings.poll_interval);
                Err(error.to_string())
            }
            Err(error) => return Err(error),
        };
        answers.add(lookup, found);
    }
}

async fn read(run: &Run, settings: &Settings, lookup: &Lookup) -> Result<Vec<Value>, Error> {
    let api_version = lookup.kind.api_version();
    let kind = match (api_version.as_str(), lookup.kind.kind.as_str()) {
        ("v1", "ConfigMap") => Some(Kind::namespaced("v1", "ConfigMap", "configmaps")),
        ("v1", "Secret") => Some(Kind::namespaced("v1", "Secret", "secrets")),
        (CLUSTER_CLAIM_API, "ClusterClaim") => Some(cluster_claims()),
        (api_version, kind) => run.discover(api_version, kind).await?,
    };
    let Some(kind) = kind else {
        run.requeue_after(settings.poll_interval);
        return Ok(Vec::new());
    };
    let run = if run.declares(&kind) {
        run.clone()
    } else {
        run.polled(settings.poll_interval)
    };
    let objects = match lookup.namespace.as_str() {
        "" if kind.is_namespaced() && lookup.name.is_some() => {
            return Err(Error::Invalid("the namespace is empty".into()));
        }
        "" => run.all_namespaces().objects(&kind),
        namespace => run.namespace(namespace).objects(&kind),
    };
    let found = match &lookup.name {
        Some(name) => objects.get(name).await?.into_iter().collect(),
        None => objects.list(&lookup.selector).await?,
    };
    Ok(found.iter().map(|object| json!(object)).collect())
}
