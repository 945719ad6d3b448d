//! Rights that an operator states exactly, down to the names of objects.

use k8s_openapi::api::rbac::v1::PolicyRule;
use knockon_core::spec;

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
            resource_names: Some(objects.names.clone()).filter(|names| !names.is_empty()),
            ..knockon_kube::rbac::rule(&objects.group, &resource, verbs)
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
