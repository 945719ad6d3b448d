//! Which Secrets a policy's templates may read: those in its own namespace, in its Subscription's,
//! and in any that the operator was told of.

use std::net::IpAddr;

use serde_json::Value;

use crate::api::OperatorPolicy;
use crate::settings::EVERY_NAMESPACE;
use crate::template::{Cluster, Lookup};

pub const RULE: &str = "a template may read Secrets only in the policy's namespace, the \
    Subscription's, and those in the operator's --secret-namespaces";

/// A cluster that refuses the lookup of any other Secret.
pub struct ConfinedCluster<'a> {
    cluster: &'a mut dyn Cluster,
    policy: &'a OperatorPolicy,
    further: &'a [String],
    /// Where Secrets were read before the Subscription's namespace was known. Each has to be that one.
    pub unconfirmed: Vec<String>,
}

impl<'a> ConfinedCluster<'a> {
    pub fn new(
        cluster: &'a mut dyn Cluster,
        policy: &'a OperatorPolicy,
        further: &'a [String],
    ) -> Self {
        Self {
            cluster,
            policy,
            further,
            unconfirmed: Vec::new(),
        }
    }

    /// The namespace is empty in a list of all of them.
    fn admit(&mut self, namespace: &str) -> bool {
        let is_named = |name: &String| name == namespace || name == EVERY_NAMESPACE;
        if self
            .further
            .iter()
            .chain(&self.policy.metadata.namespace)
            .any(is_named)
        {
            return true;
        }
        match self
            .policy
            .spec
            .subscription
            .get("namespace")
            .and_then(Value::as_str)
        {
            _ if namespace.is_empty() => false,
            Some(stated) if !stated.contains("{{") => stated == namespace,
            _ => {
                self.unconfirmed.push(namespace.to_owned());
                true
            }
        }
    }
}

impl Cluster for ConfinedCluster<'_> {
    fn read(&mut self, lookup: &Lookup) -> Result<Vec<Value>, String> {
        if lookup.is_secret() && !self.admit(&lookup.namespace) {
            return Err(RULE.into());
        }
        self.cluster.read(lookup)
    }

    fn resolve(&mut self, host: &str) -> Result<Vec<IpAddr>, String> {
        self.cluster.resolve(host)
    }
}
