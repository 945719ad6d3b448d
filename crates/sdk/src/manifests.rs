//! The objects that install an operator, generated from its declaration.

mod deployment;

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::api::rbac::v1::PolicyRule;
use knockon_api::OperatorInputs;
use knockon_core::spec::{Input, ServiceAccountName};
use knockon_kube::rbac;
use serde_json::{Value, json};

#[cfg(feature = "admission")]
use crate::webhook::registration::Registration;
use crate::{
    error::Result,
    operator::{Operator, account_for},
    operator_spec::{OperatorSpec, lease_name},
};

const READ: &[&str] = &["get", "list", "watch"];
const WRITE: &[&str] = &["create", "delete", "patch"];

/// The flags of the `manifests` command.
#[derive(Clone, Debug, clap::Args)]
pub struct ManifestOptions {
    /// The namespace of the operator's ServiceAccount
    #[arg(long, short, env = "KNOCKON_NAMESPACE", default_value = "knockon")]
    namespace: String,

    /// The namespace that Knockon is installed in, whose watcher gets to read the operator's inputs
    #[arg(
        long,
        env = "KNOCKON_WATCHER_NAMESPACE",
        value_name = "NAMESPACE",
        default_value = "knockon"
    )]
    watcher_namespace: String,

    /// Print only the ServiceAccount and roles that the operator needs in this further cluster
    #[arg(long, env = "KNOCKON_FOR_CLUSTER", value_name = "NAME")]
    for_cluster: Option<String>,

    /// The revision to declare; give `run` the same [default: from the version and settings]
    #[arg(long, env = "KNOCKON_REVISION", value_name = "TEXT", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    revision: Option<String>,

    #[command(flatten)]
    deployment: deployment::Options,

    #[cfg(feature = "admission")]
    #[command(flatten)]
    webhooks: Registration,
}

impl ManifestOptions {
    /// For a program whose `run` needs these arguments first, such as a subcommand and its settings.
    #[must_use]
    pub fn run_with(mut self, arguments: Vec<String>) -> Self {
        self.deployment.run_arg.splice(..0, arguments);
        self
    }
}

/// YAML for the operators' CRDs, one ServiceAccount with the rights of them all, and their
/// `OperatorInputs`. The account and its roles are named `knockon-<the first operator>`; a role of
/// that name plus `:inputs` lets the watcher follow their inputs.
pub fn manifests(operators: &[Operator], options: &ManifestOptions) -> Result<String> {
    let account = account_for(operators, &options.namespace)?;
    let all = || operators.iter().map(|operator| &operator.spec);
    let mut rights = Rights {
        cluster: options.for_cluster.clone().unwrap_or_default(),
        ..Default::default()
    };
    all().for_each(|spec| rights.add(spec, &account.namespace));
    let local = || all().filter(|_| rights.cluster.is_empty());
    let mut documents: Vec<Value> = local()
        .flat_map(|it| &it.crds)
        .map(|crd| json!(crd))
        .collect();
    #[cfg(feature = "admission")]
    for conversion in local().flat_map(|it| &it.conversions) {
        documents.push(options.webhooks.crd(conversion, &account)?);
    }
    documents.push(rbac::account(&account));
    for (namespace, rules) in rights.rules() {
        documents.extend(rbac::grant(&account, &namespace, &account.name, rules));
    }
    let watcher = ServiceAccountName {
        namespace: options.watcher_namespace.clone(),
        name: rbac::WATCHER.into(),
    };
    if !rights.watched.is_empty() {
        let name = format!("{}:inputs", account.name);
        documents.extend(rbac::grant(&watcher, "", &name, rights.watcher_rules()));
    }
    for spec in local() {
        let (declared, _) = spec.declare(account.clone(), options.revision.as_deref())?;
        documents.push(json!(OperatorInputs::new(&spec.name, declared.into())));
    }
    #[cfg(feature = "admission")]
    if options.for_cluster.is_none() {
        documents.extend(options.webhooks.configurations(operators, &account)?);
    }
    #[cfg(feature = "admission")]
    let webhook_service = options.webhooks.service.as_deref();
    #[cfg(not(feature = "admission"))]
    let webhook_service = None;
    let revision = options.revision.as_deref();
    documents.extend(
        options
            .deployment
            .objects(&account, revision, webhook_service),
    );
    Ok(serde_saphyr::to_string_multiple(&documents)?)
}

/// What the operators need in one cluster.
#[derive(Default)]
struct Rights {
    cluster: String,
    /// Verbs by namespace (empty for all of them), group and resource.
    derived: BTreeMap<(String, String, String), BTreeSet<&'static str>>,
    stated: Vec<PolicyRule>,
    /// Rules by namespace.
    granted: Vec<(String, PolicyRule)>,
    /// The group and resource of each input.
    watched: BTreeSet<(String, String)>,
}

impl Rights {
    /// `home` is the namespace of the operator's ServiceAccount.
    fn add(&mut self, spec: &OperatorSpec, home: &str) {
        self.granted.extend(spec.grants.remote(&self.cluster));
        let inputs = spec.declared.primary.iter().chain(&spec.declared.inputs);
        let here = inputs.clone().filter(|it| it.cluster == self.cluster);
        self.watched
            .extend(here.map(|it| (it.group.clone(), it.resource.clone())));
        for input in inputs.filter(|_| !spec.grants.exclusive) {
            self.allow(input, "", READ);
        }
        for input in &spec.managed {
            self.allow(input, "", WRITE);
        }
        if let Some(primary) = &spec.declared.primary {
            self.allow(primary, "/status", &["patch"]);
            if spec.declared.finalizer.is_some() || spec.patches_primary {
                self.allow(primary, "", &["patch"]);
            }
            // Some clusters ask for this before an owner reference may block the owner's deletion.
            if !spec.managed.is_empty() {
                self.allow(primary, "/finalizers", &["update"]);
            }
            let events = Input {
                cluster: primary.cluster.clone(),
                resource: "events".into(),
                namespaces: primary.namespaces.clone(),
                ..Default::default()
            };
            self.allow(&events, "", &["create", "patch"]);
        }
        if self.cluster.is_empty() {
            self.stated.extend(spec.rules.iter().cloned());
        }
        if self.cluster.is_empty() && spec.background.needs_lease() {
            let leases = |verbs| rbac::rule("coordination.k8s.io", "leases", verbs);
            let own = PolicyRule {
                resource_names: Some(vec![lease_name(&spec.name)]),
                ..leases(&["get", "update"])
            };
            // RBAC cannot limit a create to a name.
            self.granted
                .extend([leases(&["create"]), own].map(|rule| (home.to_owned(), rule)));
        }
    }

    fn allow(&mut self, input: &Input, subresource: &str, verbs: &[&'static str]) {
        if input.cluster != self.cluster {
            return;
        }
        let everywhere = input.namespaces.is_empty().then(String::new);
        for namespace in input.namespaces.iter().cloned().chain(everywhere) {
            let key = (
                namespace,
                input.group.clone(),
                format!("{}{subresource}", input.resource),
            );
            self.derived.entry(key).or_default().extend(verbs);
        }
    }

    /// One watch serves every operator, so it is cluster-wide whatever this one declares.
    fn watcher_rules(&self) -> Vec<PolicyRule> {
        let types = self.watched.iter();
        types
            .map(|(group, resource)| rbac::rule(group, resource, &["list", "watch"]))
            .collect()
    }

    fn rules(&self) -> BTreeMap<String, Vec<PolicyRule>> {
        let mut rules = BTreeMap::<_, Vec<_>>::new();
        for ((namespace, group, resource), verbs) in self.derived.clone() {
            let rule = rbac::rule(&group, &resource, &Vec::from_iter(verbs));
            rules.entry(namespace).or_default().push(rule);
        }
        for rule in self.stated.clone() {
            rules.entry(String::new()).or_default().push(rule);
        }
        for (namespace, rule) in &self.granted {
            let rules = rules.entry(namespace.clone()).or_default();
            if !rules.contains(rule) {
                rules.push(rule.clone());
            }
        }
        rules
    }
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::core::v1::{ConfigMap, Node, Secret};

    use super::*;
    use crate::{Input, Replicas};

    fn render(operator: Operator) -> Result<Vec<Value>> {
        let namespace = "home".into();
        let yaml = manifests(
            &[operator],
            &ManifestOptions {
                namespace,
                watcher_namespace: "platform".into(),
                for_cluster: None,
                revision: None,
                deployment: deployment::Options::default(),
                #[cfg(feature = "admission")]
                webhooks: Registration::default(),
            },
        )?;
        Ok(serde_saphyr::from_str_multiple(&yaml)?)
    }

    #[test]
    fn rights_follow_the_inputs_and_end_at_their_namespaces() {
        let operator = Operator::singleton("lone", "1.0")
            .reads(Input::<Node>::all())
            .reads(Input::<Secret>::all().namespaces(["a"]))
            .manages(Input::<ConfigMap>::all().namespaces(["a"]))
            .reconcile(async |_| Ok(()));
        let documents = render(operator).unwrap();
        let of = |kind: &str| documents.iter().find(|it| it["kind"] == kind).unwrap();
        let rule = |resource: &str, verbs: &[&str]| json!({"apiGroups": [""], "resources": [resource], "verbs": verbs});
        let all = ["create", "delete", "get", "list", "patch", "watch"];
        assert_eq!(of("ClusterRole")["rules"], json!([rule("nodes", READ)]));
        assert_eq!(
            of("Role")["rules"],
            json!([rule("configmaps", &all), rule("secrets", READ)])
        );
        assert_eq!(
            of("Role")["metadata"],
            json!({"namespace": "a", "name": "knockon-lone"})
        );
        assert_eq!(of("RoleBinding")["subjects"][0]["namespace"], "home");
        assert_eq!(of("OperatorInputs")["spec"]["revision"], "1.0");

        let for_watcher = |it: &&Value| it["metadata"]["name"] == "knockon-lone:inputs";
        let for_watcher: Vec<_> = documents.iter().filter(for_watcher).collect();
        let watched = ["configmaps", "nodes", "secrets"].map(|it| rule(it, &["list", "watch"]));
        assert_eq!(for_watcher[0]["rules"], json!(watched));
        assert_eq!(for_watcher[1]["subjects"][0]["namespace"], "platform");
    }

    #[test]
    fn patching_the_primary_and_leading_grant_no_more_than_they_need() {
        let operator = Operator::named("tagger", "1", Input::<Node>::all())
            .patches_primary()
            .with_state(7_u8)
            .task("poll", Replicas::One, async |_, _| Ok(()))
            .reconcile(async |_, _, _| Ok(()));
        let documents = render(operator).unwrap();
        let of = |kind: &str| documents.iter().find(|it| it["kind"] == kind).unwrap();
        let nodes = &of("ClusterRole")["rules"][1];
        assert_eq!(nodes["resources"], json!(["nodes"]));
        assert_eq!(nodes["verbs"], json!(["get", "list", "patch", "watch"]));
        assert_eq!(of("Role")["metadata"]["namespace"], "home");
        assert_eq!(of("Role")["rules"][0]["verbs"], json!(["create"]));
        assert_eq!(
            of("Role")["rules"][1]["resourceNames"],
            json!(["knockon-tagger"])
        );
    }

    #[test]
    fn an_empty_list_of_namespaces_does_not_grant_them_all() {
        let secrets = Input::<Secret>::all().namespaces([""; 0]);
        let operator = Operator::singleton("lone", "1")
            .reads(secrets)
            .reconcile(async |_| Ok(()));
        let error = render(operator).unwrap_err().to_string();
        assert!(error.contains("spec.inputs[0].namespaces[0]"), "{error}");
    }

    #[test]
    fn an_invalid_declaration_is_refused_with_its_field() {
        let operator = Operator::singleton("lone", "1")
            .reads(Input::<Node>::all().naming_primaries_at("spec.name"))
            .reconcile(async |_| Ok(()));
        let error = render(operator).unwrap_err().to_string();
        assert!(
            error.contains("spec.inputs[0].references[0].name"),
            "{error}"
        );
    }
}
