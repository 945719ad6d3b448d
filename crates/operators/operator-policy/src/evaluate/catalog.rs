//! The CatalogSource. Its condition is good when False.

use crate::finding::{Entry, Finding, topic};
use crate::olm::{CatalogSource, Subscription};
use crate::resolve::Intent;

/// The namespace and name of the CatalogSource that `subscription`, or else the policy, uses.
pub fn location<'a>(
    intent: &'a Intent,
    subscription: Option<&'a Subscription>,
) -> (&'a str, &'a str) {
    let field = |name| subscription.map_or_else(|| intent.field(name), |live| live.field(name));
    (field("sourceNamespace"), field("source"))
}

pub fn musthave(intent: &Intent, catalog: Option<&CatalogSource>) -> Finding {
    let counts = intent.counts.catalog_source_unhealthy;
    let unhealthy = |reason, message: &str| {
        Finding::new(
            topic::CATALOG_UNHEALTHY,
            !counts.is_compliant(),
            reason,
            message,
        )
    };
    let Some(catalog) = catalog else {
        let (namespace, name) = location(intent, None);
        return unhealthy(
            "CatalogSourcesNotFound",
            &format!("the CatalogSource {name} was not found in the namespace {namespace}"),
        )
        .with([Entry::missing::<CatalogSource>(namespace, name).counting_as(counts.as_str())]);
    };
    let (finding, entry) = match &catalog.status.connection_state {
        None => (
            Finding::new(
                topic::CATALOG_UNKNOWN,
                true,
                "LastObservedUnknown",
                "the CatalogSource reports no state",
            ),
            Entry::bad(catalog, "Resource found but its state is unknown"),
        ),
        Some(state) if state.last_observed_state == "READY" => (
            Finding::new(
                topic::CATALOG_UNHEALTHY,
                false,
                "CatalogSourcesFound",
                "the CatalogSource is ready",
            ),
            Entry::found(catalog),
        ),
        Some(_) => (
            unhealthy(
                "CatalogSourcesFoundUnhealthy",
                "the CatalogSource is unhealthy",
            ),
            Entry::live(
                catalog,
                counts,
                "Resource found as expected but is unhealthy",
            ),
        ),
    };
    finding.with([entry.without_uid()])
}

pub fn mustnothave((namespace, name): (&str, &str), catalog: Option<&CatalogSource>) -> Finding {
    not_applicable().with([catalog.map_or_else(
        || Entry::absent::<CatalogSource>(namespace, name),
        Entry::ignored,
    )])
}

pub fn not_applicable() -> Finding {
    let message = "mustnothave does not apply to the CatalogSource";
    Finding::new(
        topic::CATALOG_UNHEALTHY,
        false,
        "CatalogSourceNotApplicable",
        message,
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{entries, intent, object, verdict};

    #[test]
    fn a_missing_catalog_counts_as_configured() {
        for (counts, expected) in [("Compliant", "False"), ("NonCompliant", "True")] {
            let finding = musthave(
                &intent(json!({"complianceConfig": {"catalogSourceUnhealthy": counts}})),
                None,
            );
            assert_eq!(
                verdict(&finding),
                format!("{expected} CatalogSourcesNotFound")
            );
            assert_eq!(entries(&finding), [format!("hub {counts}")]);
        }
    }

    #[test]
    fn an_unknown_state_has_a_condition_of_its_own() {
        let finding = musthave(&intent(json!({})), Some(&object("hub", json!({}))));
        assert_eq!(
            (finding.topic.as_str(), verdict(&finding).as_str()),
            (topic::CATALOG_UNKNOWN, "True LastObservedUnknown")
        );
        assert_eq!(finding.entries[0].0.properties, None);
    }

    #[test]
    fn a_live_subscription_says_where_its_catalog_is() {
        let live = object(
            "quay",
            json!({"spec": {"source": "mirror", "sourceNamespace": "far"}}),
        );
        assert_eq!(location(&intent(json!({})), Some(&live)), ("far", "mirror"));
    }
}
