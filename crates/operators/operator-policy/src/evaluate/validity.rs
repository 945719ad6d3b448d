//! What a policy reports about its own spec.

use super::{catalog, crds, deployments, package};
use crate::finding::{Entry, Finding, topic};
use crate::olm::ClusterServiceVersion;

const INVALID: &str = "InvalidPolicySpec";

pub fn valid() -> Finding {
    Finding::new(
        topic::VALID,
        true,
        "PolicyValidated",
        "the policy spec is valid",
    )
}

pub fn invalid(message: &str) -> Finding {
    Finding::new(topic::VALID, false, INVALID, message)
}

fn unknown(topic: &str, kind: &str) -> Finding {
    let message = format!("the state of the {kind} is unknown because the policy is invalid");
    Finding {
        holds: None,
        ..Finding::new(topic, false, INVALID, message)
    }
}

pub fn unknown_group() -> Finding {
    unknown(topic::GROUP, "OperatorGroup")
}

/// The findings of a policy that cannot tell which Subscription it may act on.
pub fn unresolved(musthave: bool) -> Vec<Finding> {
    let no_csv = "no relevant ClusterServiceVersion was found";
    let (deployments, catalog) = if musthave {
        (
            deployments::without_csv(),
            unknown(topic::CATALOG_UNHEALTHY, "CatalogSource"),
        )
    } else {
        (deployments::mustnothave("", &[]), catalog::not_applicable())
    };
    vec![
        unknown_group(),
        unknown(topic::SUBSCRIPTION, "Subscription"),
        unknown(topic::INSTALL_PLAN, "InstallPlan"),
        Finding::new(topic::CSV, false, "RelevantCSVNotFound", no_csv)
            .with([Entry::none::<ClusterServiceVersion>()]),
        package::minor_channels_skipped(),
        crds::musthave(&[]),
        deployments,
        catalog,
    ]
}
