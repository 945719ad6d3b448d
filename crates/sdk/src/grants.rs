//! Rights that an operator states exactly, down to the names of objects.

use k8s_openapi::api::rbac::v1::PolicyRule;
use knockon_core::spec;

use crate::{Builder, Input};

#[derive(Default)]
pub(crate) struct Grants {
    /// Whether no rights follow from the operator's inputs.
    pub exclusive: bool,
    all: Vec<(spec::Input, PolicyRule)>,
}

impl Grants {
    pub fn add(&mut self, objects: spec::Input, subresource: &str, verbs: &[&str]) {
        let resource = match subresource {
            "" => objects.resource.clone(),
            subresource => format!("{}/{subresource}", objects.resource),
        };
        let rule = PolicyRule {
            api_groups: Some(vec![objects.group.clone()]),
            resources: Some(vec![resource]),
            resource_names: Some(objects.names.clone()).filter(|names| !names.is_empty()),
            verbs: verbs.iter().map(ToString::to_string).collect(),
            non_resource_urls: None,
        };
        self.all.push((objects, rule));
    }

    /// The rules for one cluster, each with its namespace; empty for all of them.
    pub fn remote(&self, cluster: &str) -> Vec<(String, PolicyRule)> {
        let mut rules = Vec::new();
        for (objects, rule) in self.all.iter().filter(|it| it.0.cluster == cluster) {
            let everywhere = objects.namespaces.is_empty().then(String::new);
            let namespaces = objects.namespaces.iter().cloned().chain(everywhere);
            rules.extend(namespaces.map(|namespace| (namespace, rule.clone())));
        }
        rules
    }
}

impl<K> Builder<K> {
    /// Grants `verbs` on these objects, within their cluster, namespaces and names, or on a
    /// `subresource` of theirs if that is not empty. RBAC cannot go by labels.
    pub fn grant<I>(mut self, objects: Input<I>, subresource: &str, verbs: &[&str]) -> Self {
        self.needs.grants.add(objects.spec, subresource, verbs);
        self
    }

    /// Derives no right to read from the inputs, leaving that to [`grant`](Self::grant).
    pub fn only_granted_reads(mut self) -> Self {
        self.needs.grants.exclusive = true;
        self
    }
}
