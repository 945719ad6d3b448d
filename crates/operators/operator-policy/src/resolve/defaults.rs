//! Fills in the channel, catalog and namespace that a policy leaves out.

use super::fields::{Request, string};
use super::intent::Intent;
use super::invalid::Invalid;
use crate::api::OperatorPolicy;
use crate::names;
use crate::olm::{PackageManifest, PackageStatus, Subscription};

const DEFAULTED: [&str; 3] = ["source", "sourceNamespace", "channel"];
const SUGGESTED_NAMESPACE: &str = "operatorframework.io/suggested-namespace";

/// Where defaults can come from.
#[derive(Clone, Copy, Default)]
pub struct Defaults<'a> {
    pub manifest: Option<&'a PackageManifest>,
    /// The live Subscription, which stands in for a missing PackageManifest.
    pub subscription: Option<&'a Subscription>,
    /// The operator's setting, used if nothing else names a namespace.
    pub namespace: Option<&'a str>,
}

/// The namespace that the last evaluation used, so that a new suggestion does not move the operator.
pub fn remembered_namespace(policy: &OperatorPolicy) -> Option<&str> {
    let entries = &policy.status.as_ref()?.related_objects;
    let mut subscriptions = entries
        .iter()
        .filter(|entry| entry.object.kind == "Subscription");
    let only = subscriptions
        .next()
        .filter(|_| subscriptions.next().is_none())?;
    Some(only.object.metadata.namespace.as_str()).filter(|namespace| names::is_label(namespace))
}

impl Request {
    pub fn needs_defaults(&self) -> bool {
        self.namespace.is_none()
            || DEFAULTED
                .iter()
                .any(|field| !self.spec.contains_key(*field))
    }

    pub fn resolve(mut self, policy: &OperatorPolicy, from: Defaults) -> Result<Intent, Invalid> {
        if self.needs_defaults() {
            if let Some(manifest) = from.manifest {
                self.fill_from_manifest(&manifest.status)
                    .map_err(Invalid::Unresolved)?;
                let fallback = remembered_namespace(policy)
                    .or_else(|| self.suggested_namespace(&manifest.status))
                    .or(from.namespace);
                self.namespace = self.namespace.take().or(fallback.map(str::to_owned));
            } else if let Some(live) = from.subscription {
                for field in DEFAULTED {
                    self.fill(field, live.field(field));
                }
                self.namespace.clone_from(&live.metadata.namespace);
            } else {
                return Err(Invalid::Unavailable(format!(
                    "the PackageManifest {} was not found, so the channel, source, \
                     sourceNamespace and namespace in spec.subscription have no defaults",
                    self.package
                )));
            }
        }
        let Some(namespace) = self.namespace.take() else {
            let message = "spec.subscription needs a namespace, because the package suggests none";
            return Err(Invalid::Unresolved(message.into()));
        };
        Ok(Intent::new(policy, self, namespace))
    }

    fn fill_from_manifest(&mut self, package: &PackageStatus) -> Result<(), String> {
        let manifest = format!("the PackageManifest {}", self.package);
        let (source, namespace) = (&package.catalog_source, &package.catalog_source_namespace);
        if source.is_empty() || namespace.is_empty() {
            return Err(format!(
                "{manifest} names no catalog, so spec.subscription has no defaults"
            ));
        }
        for (field, value) in [("source", source), ("sourceNamespace", namespace)] {
            self.fill(field, value);
            if string(&self.spec, field) != value {
                return Err(format!(
                    "{manifest} comes from another catalog, {namespace}/{source}, \
                     than spec.subscription.{field} names, so it cannot supply defaults"
                ));
            }
        }
        self.fill("channel", &package.default_channel);
        if !self.spec.contains_key("channel") {
            return Err(format!(
                "{manifest} has no default channel, so set spec.subscription.channel"
            ));
        }
        Ok(())
    }

    fn suggested_namespace<'a>(&self, package: &'a PackageStatus) -> Option<&'a str> {
        let channel = package.channel(string(&self.spec, "channel"))?;
        let suggested = channel.current_csv.annotations.get(SUGGESTED_NAMESPACE)?;
        names::is_label(suggested).then_some(suggested)
    }

    fn fill(&mut self, field: &str, default: &str) {
        if !default.is_empty() {
            self.spec.entry(field).or_insert_with(|| default.into());
        }
    }
}
