//! The CRDs that OLM has labelled as the operator's.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::core::PartialObjectMeta;

use super::{Outcome, removal};
use crate::finding::{Entry, Finding, topic};
use crate::resolve::Intent;

/// CRDs are large, and a policy needs only their metadata.
pub type Crd = PartialObjectMeta<CustomResourceDefinition>;

pub fn musthave(labelled: &[Crd]) -> Finding {
    if labelled.is_empty() {
        let message = "no CustomResourceDefinition of the operator was found";
        return Finding::new(topic::CRD, true, "RelevantCRDNotFound", message)
            .with([Entry::none::<Crd>()]);
    }
    Finding::new(
        topic::CRD,
        true,
        "RelevantCRDFound",
        "the operator has CustomResourceDefinitions",
    )
    .with(labelled.iter().map(Entry::found))
}

pub fn mustnothave(intent: &Intent, labelled: &[Crd]) -> Outcome<Crd> {
    removal::evaluate(
        intent,
        intent.removal.custom_resource_definitions,
        labelled,
        musthave(&[]),
    )
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{entries, intent, object, summary};

    #[test]
    fn crds_are_deleted_only_on_request() {
        let crds = [object("widgets.example.com", json!({}))];
        let delete = intent(json!({"removalBehavior": {"customResourceDefinitions": "Delete"}}));
        assert_eq!(
            summary(&mustnothave(&intent(json!({})), &crds)),
            "True CustomResourceDefinitionKept"
        );
        assert_eq!(
            summary(&mustnothave(&delete, &crds)),
            "False CustomResourceDefinitionPresent, delete"
        );
        let none = mustnothave(&delete, &[]);
        assert_eq!(summary(&none), "True RelevantCRDNotFound");
        assert_eq!(entries(&none.finding), ["- Inapplicable"]);
    }
}
