//! What one check found: a condition, and the objects behind it.

use kube::{Resource, ResourceExt};
use serde::Serialize;

use crate::api::{Compliance, ObjectName, ObjectProperties, ObjectResource, RelatedObject};

/// The types of a policy's conditions. Those about a kind are `<Kind>Compliant`.
pub mod topic {
    pub const OVERALL: &str = "Compliant";
    pub const VALID: &str = "ValidPolicySpec";
    pub const GROUP: &str = "OperatorGroupCompliant";
    pub const SUBSCRIPTION: &str = "SubscriptionCompliant";
    pub const INSTALL_PLAN: &str = "InstallPlanCompliant";
    pub const CSV: &str = "ClusterServiceVersionCompliant";
    pub const CRD: &str = "CustomResourceDefinitionCompliant";
    pub const DEPLOYMENT: &str = "DeploymentCompliant";
    pub const CATALOG_UNHEALTHY: &str = "CatalogSourcesUnhealthy";
    pub const CATALOG_UNKNOWN: &str = "CatalogSourcesUnknownState";
    pub const NO_DEPRECATIONS: &str = "NoDeprecations";
    pub const MINOR_CHANNEL: &str = "MinorChannelUpgradeAvailable";
}

/// The name in an entry for an object that has none, or none that is known.
pub const NO_NAME: &str = "-";

/// A kind that a policy reports on.
pub trait Subject: Resource<DynamicType = ()> + Clone + Serialize {
    fn kind_name() -> String {
        Self::kind(&()).into_owned()
    }
}

impl<K: Resource<DynamicType = ()> + Clone + Serialize> Subject for K {}

#[derive(Clone, Debug, PartialEq)]
pub struct Finding {
    /// The condition's type.
    pub topic: String,
    /// The condition's status; `None` is Unknown.
    pub holds: Option<bool>,
    pub reason: String,
    pub message: String,
    /// These replace the entries of their kind. With none, the old ones stay.
    pub entries: Vec<Entry>,
}

impl Finding {
    pub fn new(topic: &str, holds: bool, reason: &str, message: impl Into<String>) -> Self {
        Self {
            topic: topic.into(),
            holds: Some(holds),
            reason: reason.into(),
            message: message.into(),
            entries: Vec::new(),
        }
    }

    /// Whether `K` is compliant, for the reason `<Kind><state>`.
    pub fn about<K: Subject>(compliant: bool, state: &str, message: impl Into<String>) -> Self {
        let kind = K::kind_name();
        Self::new(
            &format!("{kind}Compliant"),
            compliant,
            &format!("{kind}{state}"),
            message,
        )
    }

    pub fn with(mut self, entries: impl IntoIterator<Item = Entry>) -> Self {
        self.entries.extend(entries);
        self
    }

    pub fn missing<K: Subject>(namespace: &str, name: &str) -> Self {
        let message = format!(
            "the {} that the policy requires was not found",
            K::kind_name()
        );
        Self::about::<K>(false, "Missing", message).with([Entry::missing::<K>(namespace, name)])
    }

    pub fn matches<K: Subject>(object: &K) -> Self {
        let message = format!("the {} matches the policy", K::kind_name());
        Self::about::<K>(true, "Matches", message).with([Entry::found(object)])
    }

    pub fn mismatch<K: Subject>(object: &K, difference: &str) -> Self {
        let message = format!(
            "the {} differs from the policy in {difference}",
            K::kind_name()
        );
        let entry = Entry::bad(object, "Resource found but does not match");
        Self::about::<K>(false, "Mismatch", message).with([entry])
    }

    pub fn created<K: Subject>(object: &K) -> Self {
        let mut entry = Entry::good(object, "K8s creation success");
        entry.0.properties.get_or_insert_default().created_by_policy = Some(true);
        let message = format!(
            "the {} that the policy requires was created",
            K::kind_name()
        );
        Self::about::<K>(true, "Created", message).with([entry])
    }

    pub fn updated<K: Subject>(object: &K) -> Self {
        let message = format!("the {} was updated to match the policy", K::kind_name());
        Self::about::<K>(true, "Updated", message).with([Entry::good(object, "K8s update success")])
    }

    /// The same violation, which an attempt to repair did not end.
    pub fn unenforceable(mut self, cause: &str) -> Self {
        self.message = format!("{} and cannot be enforced: {cause}", self.message);
        self
    }
}

/// An item of `status.relatedObjects`.
#[derive(Clone, Debug, PartialEq)]
pub struct Entry(pub RelatedObject);

impl Entry {
    /// An entry for an object that does not exist.
    pub fn named<K: Subject>(
        namespace: &str,
        name: &str,
        compliance: Compliance,
        reason: &str,
    ) -> Self {
        Self(RelatedObject {
            object: ObjectResource {
                api_version: K::api_version(&()).into_owned(),
                kind: K::kind_name(),
                metadata: ObjectName {
                    name: name.into(),
                    namespace: namespace.into(),
                },
            },
            compliant: compliance.as_str().into(),
            reason: reason.into(),
            properties: None,
        })
    }

    pub fn live<K: Subject>(object: &K, compliance: Compliance, reason: &str) -> Self {
        let namespace = object.namespace().unwrap_or_default();
        let mut entry = Self::named::<K>(&namespace, &object.name_any(), compliance, reason);
        entry.0.properties = Some(ObjectProperties {
            uid: object.uid(),
            created_by_policy: None,
        });
        entry
    }

    pub fn good<K: Subject>(object: &K, reason: &str) -> Self {
        Self::live(object, Compliance::Compliant, reason)
    }

    pub fn bad<K: Subject>(object: &K, reason: &str) -> Self {
        Self::live(object, Compliance::NonCompliant, reason)
    }

    pub fn found<K: Subject>(object: &K) -> Self {
        Self::good(object, "Resource found as expected")
    }

    pub fn missing<K: Subject>(namespace: &str, name: &str) -> Self {
        Self::named::<K>(
            namespace,
            name,
            Compliance::NonCompliant,
            "Resource not found but should exist",
        )
    }

    pub fn absent<K: Subject>(namespace: &str, name: &str) -> Self {
        Self::named::<K>(
            namespace,
            name,
            Compliance::Compliant,
            "Resource not found as expected",
        )
    }

    /// An object that `mustnothave` never deletes.
    pub fn ignored<K: Subject>(object: &K) -> Self {
        Self::good(object, "Resource found but ignored in mustnothave mode")
    }

    pub fn none<K: Subject>() -> Self {
        let reason = format!("No relevant {} found", K::kind_name());
        Self::named::<K>("", NO_NAME, Compliance::Compliant, &reason).counting_as("Inapplicable")
    }

    pub fn counting_as(mut self, compliant: &str) -> Self {
        self.0.compliant = compliant.into();
        self
    }

    pub fn without_uid(mut self) -> Self {
        self.0.properties = None;
        self
    }
}

/// Names for a message: sorted, each once.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>) -> String {
    let mut names: Vec<_> = names
        .into_iter()
        .map(|name| name.as_ref().to_owned())
        .collect();
    names.sort();
    names.dedup();
    names.join(", ")
}
