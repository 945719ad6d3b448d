//! An installation in another namespace that already serves this one. OLM shows that by copying
//! its ClusterServiceVersion here, and a second installation would conflict with it.

use kube::ResourceExt;

use super::csv;
use crate::finding::{Finding, topic};
use crate::olm::{BundleProperties, COPIED_FROM, ClusterServiceVersion};
use crate::resolve::Intent;

/// Whether such an installation would satisfy the policy.
pub fn would_do(intent: &Intent) -> bool {
    intent
        .group
        .as_ref()
        .is_none_or(|group| !group.spec.contains_key("targetNamespaces"))
}

/// During an upgrade there are two, and the one that runs is preferred.
pub fn find<'a>(
    intent: &Intent,
    copies: &'a [ClusterServiceVersion],
) -> Option<&'a ClusterServiceVersion> {
    let is_of_package = |copy: &&ClusterServiceVersion| {
        let properties = copy.annotations().get("operatorframework.io/properties");
        properties.is_some_and(|json| BundleProperties::parse(json).provides(&intent.package))
    };
    copies
        .iter()
        .filter(is_of_package)
        .min_by_key(|copy| !csv::has_succeeded(copy))
}

pub fn findings(intent: &Intent, copy: &ClusterServiceVersion) -> Vec<Finding> {
    let mut findings = vec![csv::judge(intent, copy)];
    if intent.allowed.allows(&copy.name_any()) {
        let home = copy.labels().get(COPIED_FROM).map_or("", String::as_str);
        let served = [
            (topic::GROUP, true, "OperatorGroup"),
            (topic::SUBSCRIPTION, true, "Subscription"),
            (topic::INSTALL_PLAN, true, "InstallPlan"),
            (topic::CRD, true, "CustomResourceDefinition"),
            (topic::DEPLOYMENT, true, "Deployment"),
            (topic::CATALOG_UNHEALTHY, false, "CatalogSource"),
        ];
        findings.extend(served.map(|(topic, holds, kind)| {
            let message = format!("the {kind} is left to the installation in the namespace {home}");
            Finding::new(topic, holds, "ExistingInstallation", message)
        }));
    }
    findings
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{intent, object, verdict};

    fn copy(name: &str, package: &str, phase: &str) -> ClusterServiceVersion {
        let properties =
            json!({"properties": [{"type": "olm.package", "value": {"packageName": package}}]});
        let annotations = json!({"operatorframework.io/properties": properties.to_string()});
        object(
            name,
            json!({"metadata": {"annotations": annotations}, "status": {"phase": phase}}),
        )
    }

    #[test]
    fn a_copy_is_recognised_by_its_package_and_not_by_its_name() {
        let copies = [
            copy("quay.v1", "other", "Succeeded"),
            copy("v1", "quay", "Replacing"),
            copy("v2", "quay", "Succeeded"),
        ];
        let found = |count| find(&intent(json!({})), &copies[..count]).map(ResourceExt::name_any);
        assert_eq!(
            [found(1), found(2), found(3)],
            [None, Some("v1".into()), Some("v2".into())]
        );
    }

    #[test]
    fn a_version_that_is_not_allowed_satisfies_nothing() {
        let findings = findings(
            &intent(json!({"versions": ["v2"]})),
            &copy("v1", "quay", "Succeeded"),
        );
        assert_eq!(
            findings.iter().map(verdict).collect::<Vec<_>>(),
            ["False UnapprovedVersion"]
        );
    }

    #[test]
    fn target_namespaces_ask_for_an_installation_of_their_own() {
        let with = |targets: &[&str]| {
            intent(json!({"operatorGroup": {"name": "g", "targetNamespaces": targets}}))
        };
        assert!(would_do(&with(&[])) && !would_do(&with(&["a"])));
    }
}
