//! Applying an object so that its content is exactly what is wanted, whoever wrote it before.

use std::time::Duration;

use knockon_sdk::{Error, Kind, Object, Objects, Run, Typed};
use kube::ResourceExt;
use serde_json::json;

use crate::{crds, labels, objects::access::AWS_ROLE};

/// What others add under these fields is drift. Elsewhere, as in labels, it is their business.
pub const CONTENT: &[&str] = &[
    "spec",
    "rules",
    "aggregationRule",
    "subjects",
    "subsets",
    "data",
    "webhooks",
];

const IMMUTABLE: [&str; 3] = ["/type", "/roleRef", "/spec/selector/matchLabels"];

/// For a live read whose result is acted on at once, so that polling it has no purpose.
pub const IDLE_POLL_INTERVAL: Duration = Duration::from_hours(24);

pub async fn enforce<K: Typed>(run: &Run, wanted: &K) -> Result<K, Error> {
    let run = run.namespace(&wanted.namespace().unwrap_or_default());
    match over_live(&run.objects(&Kind::of()), wanted, CONTENT).await {
        Err(invalid) if invalid.code() == Some(422) => replace(&run, wanted).await?.ok_or(invalid),
        result => result,
    }
}

/// Applies `wanted`, having made the operator the only owner of `content`.
pub async fn over_live<K: Object>(
    objects: &Objects<K>,
    wanted: &K,
    content: &[&str],
) -> Result<K, Error> {
    if let Some(live) = objects.get(&wanted.name_any()).await? {
        let mut paths: Vec<_> = content.iter().map(|&field| vec![field]).collect();
        if wanted.name_any() == "registration-controller-sa" {
            paths.push(vec!["metadata", "annotations", AWS_ROLE]);
        }
        if objects.applied_fields(&live).is_none() && is_from_predecessor(&live) {
            paths.extend(inherited(wanted));
        }
        objects.take_over(&live, &paths).await?;
    }
    objects.adopt(wanted).await
}

/// Whether Open Cluster Management's own programs made the object.
fn is_from_predecessor(live: &impl Object) -> bool {
    [labels::CREATED_BY, labels::CLUSTER_NAME]
        .iter()
        .any(|key| live.labels().contains_key(*key))
        || live.annotations().contains_key(crds::VERSION_ANNOTATION)
}

/// The labels and annotations that a predecessor wrote for the same reason as they are wanted now.
/// While it shared them, they could never be removed.
fn inherited(wanted: &impl Object) -> impl Iterator<Item = Vec<&str>> {
    let labels = wanted.labels().keys().flat_map(|key| {
        [
            vec!["metadata", "labels", key],
            vec!["spec", "template", "metadata", "labels", key],
        ]
    });
    labels.chain(
        wanted
            .annotations()
            .keys()
            .map(|key| vec!["metadata", "annotations", key]),
    )
}

/// Makes the object anew if an immutable field is in the way. The one that is there may lack the
/// label by which it would be watched, so this reads live.
async fn replace<K: Typed>(run: &Run, wanted: &K) -> Result<Option<K>, Error> {
    let objects = run.polled(IDLE_POLL_INTERVAL).of::<K>();
    let Some(live) = objects.get(&wanted.name_any()).await? else {
        return Ok(None);
    };
    let (old, new) = (json!(live), json!(wanted));
    if IMMUTABLE
        .iter()
        .any(|field| old.pointer(field) != new.pointer(field))
    {
        objects.delete(&live).await?;
    }
    over_live(&objects, wanted, CONTENT).await.map(Some)
}
