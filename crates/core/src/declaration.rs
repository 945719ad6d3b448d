//! A validated `OperatorInputs`.

mod shortfall;

use std::collections::{BTreeMap, btree_map::Entry};

use serde::Deserialize;

use crate::{
    Body, Detail, Filter, Object, Rule, Selector, TypeKey, View,
    selector::{is_dns_label, is_dns_subdomain, is_label_key},
    spec::{Input, OperatorInputsSpec, ServiceAccountName},
};

const MAX_INPUTS: usize = 256;
/// Of references in one input, and likewise of indexes.
const MAX_RULES: usize = 16;
/// Each pair of a namespace and a name may need an access review of its own.
const MAX_SCOPES: usize = 1024;
/// The account is part of a stream's name, which NATS limits.
const MAX_ACCOUNT_LENGTH: usize = 120;

/// What one operator reconciles and may read.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    /// Whose rights bound what it reads, and whose token its replicas show.
    pub service_account: ServiceAccountName,
    /// The revision that replicas should have.
    pub revision: String,
    /// `None` for an operator with one singleton run.
    pub primary: Option<Primary>,
    /// Whether its runs may be previewed.
    pub previewable: bool,
    /// Every type that it reads, the primary's included.
    pub views: BTreeMap<TypeKey, View>,
}

/// Which objects an operator reconciles, and for how long.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Primary {
    /// Their type.
    pub type_key: TypeKey,
    /// Which objects of that type.
    pub filter: Filter,
    /// A terminating primary runs only while it holds this.
    pub finalizer: Option<String>,
    /// Whether a primary runs once more after it has gone.
    pub run_after_deletion: bool,
    /// Whether a terminating primary runs like a live one.
    pub run_while_terminating: bool,
}

/// What is wrong with a declaration.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}: {reason}")]
pub struct Invalid {
    field: String,
    reason: String,
}

impl Invalid {
    fn new(field: impl Into<String>, reason: impl Into<String>) -> Self {
        Self {
            field: field.into(),
            reason: reason.into(),
        }
    }

    fn within(self, parent: &str) -> Self {
        Self::new(format!("{parent}.{}", self.field), self.reason)
    }
}

impl Declaration {
    /// Reads the declaration in a published `OperatorInputs`.
    pub fn from_object(object: &Object) -> Result<Self, Invalid> {
        Self::new(&stored_spec(object)?)
    }

    /// The types that a published `OperatorInputs` calls sensitive, even if it is otherwise invalid:
    /// a typing error must not put them on the bus.
    pub fn sensitive_types(object: &Object) -> Vec<TypeKey> {
        let spec = stored_spec(object).unwrap_or_default();
        let sensitive = spec
            .primary
            .iter()
            .chain(&spec.inputs)
            .filter(|input| input.sensitive);
        sensitive.filter_map(|input| type_key(input).ok()).collect()
    }

    /// Validates a specification.
    pub fn new(spec: &OperatorInputsSpec) -> Result<Self, Invalid> {
        check_spec(spec).map_err(|invalid| invalid.within("spec"))?;
        let mut declaration = Self {
            service_account: spec.service_account.clone(),
            revision: spec.revision.clone(),
            primary: None,
            previewable: spec.previewable,
            views: BTreeMap::new(),
        };
        if let Some(input) = &spec.primary {
            let added = declaration.add(input, true);
            let (type_key, filter) = added.map_err(|invalid| invalid.within("spec.primary"))?;
            declaration.primary = Some(Primary {
                type_key,
                filter,
                finalizer: spec.finalizer.clone(),
                run_after_deletion: spec.run_after_deletion,
                run_while_terminating: spec.run_while_terminating,
            });
        }
        for (index, input) in spec.inputs.iter().enumerate() {
            let added = declaration.add(input, false);
            added.map_err(|invalid| invalid.within(&format!("spec.inputs[{index}]")))?;
        }
        Ok(declaration)
    }

    fn add(&mut self, input: &Input, holds_primaries: bool) -> Result<(TypeKey, Filter), Invalid> {
        let type_key = type_key(input)?;
        let filter = filter(input)?;
        let sensitive = input.sensitive || type_key.is_always_sensitive();
        let view = View {
            filters: [filter.clone()].into(),
            rules: rules(input, sensitive)?
                .into_iter()
                .map(|rule| (rule.id(), rule))
                .collect(),
            wake_on: input.wake_on,
            holds_primaries,
            holds_declarations: type_key == TypeKey::declarations(),
            detail: match (input.managed_fields, input.metadata_only) {
                (true, _) => Detail::WithManagedFields,
                (false, true) => Detail::Metadata,
                (false, false) => Detail::Full,
            },
            sensitive,
        };
        match self.views.entry(type_key.clone()) {
            Entry::Occupied(mut entry) => entry.get_mut().merge(view),
            Entry::Vacant(entry) => {
                entry.insert(view);
            }
        }
        Ok((type_key, filter))
    }
}

fn stored_spec(object: &Object) -> Result<OperatorInputsSpec, Invalid> {
    #[derive(Deserialize)]
    struct Stored {
        spec: OperatorInputsSpec,
    }

    if !matches!(object.body, Body::Full(_)) {
        return Err(Invalid::new("spec", "it does not fit in one NATS message"));
    }
    let json = object.json().map_err(serde_json::Error::io);
    let stored = json.and_then(|json| serde_json::from_slice::<Stored>(&json));
    stored
        .map(|stored| stored.spec)
        .map_err(|error| Invalid::new("spec", error.to_string()))
}

fn require(valid: bool, field: &str, value: &str, what: &str) -> Result<(), Invalid> {
    if valid {
        return Ok(());
    }
    let shown: String = value.chars().take(80).collect();
    Err(Invalid::new(field, format!("{shown:?} is not {what}")))
}

fn check_spec(spec: &OperatorInputsSpec) -> Result<(), Invalid> {
    let (namespace, name) = (&spec.service_account.namespace, &spec.service_account.name);
    let field = "serviceAccount.namespace";
    require(is_dns_label(namespace), field, namespace, "a namespace")?;
    let field = "serviceAccount.name";
    let valid = is_dns_subdomain(name) && name.len() <= MAX_ACCOUNT_LENGTH;
    let what = format!("a valid name of at most {MAX_ACCOUNT_LENGTH} characters");
    require(valid, field, name, &what)?;
    if let Some(name) = &spec.finalizer {
        let what = "a name like \"example.com/cleanup\"";
        require(is_label_key(name), "finalizer", name, what)?;
    }
    let follows_deletion =
        spec.finalizer.is_some() || spec.run_after_deletion || spec.run_while_terminating;
    if spec.primary.is_none() && follows_deletion {
        let reason = "finalizer, runAfterDeletion and runWhileTerminating need a primary type";
        return Err(Invalid::new("primary", reason));
    }
    if spec.inputs.len() > MAX_INPUTS {
        let reason = format!("at most {MAX_INPUTS} are allowed");
        return Err(Invalid::new("inputs", reason));
    }
    let scopes = |input: &Input| input.namespaces.len().max(1) * input.names.len().max(1);
    let scopes: usize = spec.primary.iter().chain(&spec.inputs).map(scopes).sum();
    if scopes > MAX_SCOPES {
        let reason = format!(
            "namespaces times names, over all inputs, is {scopes}; at most {MAX_SCOPES} are allowed"
        );
        return Err(Invalid::new("inputs", reason));
    }
    Ok(())
}

fn type_key(input: &Input) -> Result<TypeKey, Invalid> {
    let Input {
        cluster,
        group,
        version,
        resource,
        ..
    } = input;
    let valid = cluster.is_empty() || is_dns_label(cluster);
    require(valid, "cluster", cluster, "the name of a cluster")?;
    let valid = group.is_empty() || is_dns_subdomain(group);
    require(valid, "group", group, "an API group like \"apps\"")?;
    let what = "a version like \"v1\"";
    require(is_dns_label(version), "version", version, what)?;
    let what = "a lower-case plural like \"configmaps\"";
    require(is_dns_label(resource), "resource", resource, what)?;
    let type_key = TypeKey::new(cluster, group, version, resource);
    if input.sensitive && type_key == TypeKey::declarations() {
        let reason = "Knockon itself reads this type from the bus";
        return Err(Invalid::new("sensitive", reason));
    }
    Ok(type_key)
}

fn filter(input: &Input) -> Result<Filter, Invalid> {
    for (index, namespace) in input.namespaces.iter().enumerate() {
        let field = format!("namespaces[{index}]");
        require(is_dns_label(namespace), &field, namespace, "a namespace")?;
    }
    for (index, name) in input.names.iter().enumerate() {
        let valid = !name.is_empty() && !name.contains('/');
        require(valid, &format!("names[{index}]"), name, "an object name")?;
    }
    let selector = input.label_selector.as_ref().map(Selector::try_from);
    Ok(Filter {
        namespaces: input.namespaces.iter().cloned().collect(),
        names: input.names.iter().cloned().collect(),
        selector: selector
            .transpose()
            .map_err(|error| Invalid::new("labelSelector", error.to_string()))?
            .unwrap_or_default(),
    })
}

fn rules(input: &Input, sensitive: bool) -> Result<Vec<Rule>, Invalid> {
    for (field, count) in [
        ("references", input.references.len()),
        ("indexes", input.indexes.len()),
    ] {
        if count > MAX_RULES {
            return Err(Invalid::new(
                field,
                format!("at most {MAX_RULES} are allowed"),
            ));
        }
    }
    let mut rules = Vec::new();
    let mut add = |field: &str, rule: Rule| {
        if sensitive && !rule.reads_metadata_only() {
            let reason = "paths into a sensitive type must start with \"$.metadata.\" \
                          and cannot read annotations";
            return Err(Invalid::new(field, reason));
        }
        rules.push(rule);
        Ok(())
    };
    for (position, reference) in input.references.iter().enumerate() {
        let field = format!("references[{position}]");
        let rule = Rule::compile(reference);
        add(
            &field,
            rule.map_err(|(path, reason)| Invalid::new(path, reason).within(&field))?,
        )?;
    }
    for (position, path) in input.indexes.iter().enumerate() {
        let field = format!("indexes[{position}]");
        let rule = Rule::compile_index(path);
        add(&field, rule.map_err(|reason| Invalid::new(&field, reason))?)?;
    }
    Ok(rules)
}

#[cfg(test)]
pub(crate) mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::{ObjectName, Query, spec::WakeOn};

    fn declare(inputs: Value) -> Result<Declaration, Invalid> {
        let mut spec = json!({"serviceAccount": {"namespace": "n", "name": "a"}});
        spec["inputs"] = inputs;
        Declaration::new(&serde_json::from_value(spec).unwrap())
    }

    pub(crate) fn view_of(input: Value) -> View {
        let declaration = declare(Value::Array(vec![input])).unwrap();
        declaration.views.into_values().next().unwrap()
    }

    #[test]
    fn each_fault_names_its_field() {
        let bad_operator = json!({"matchExpressions": [{"key": "a", "operator": "Is"}]});
        let faults = [
            ("cluster", json!("Far away"), "cluster"),
            ("group", json!("apps/v1"), "group"),
            ("version", json!("../v1"), "version"),
            ("resource", json!("ConfigMap"), "resource"),
            ("resource", json!("pods/log"), "resource"),
            ("namespaces", json!(["a", "*"]), "namespaces[1]"),
            ("names", json!([""]), "names[0]"),
            ("labelSelector", bad_operator, "labelSelector"),
            ("references", json!([{"name": ".a"}]), "references[0].name"),
            (
                "references",
                json!([{"name": "$[*,*][*,*,*]"}]),
                "references[0].name",
            ),
            (
                "references",
                json!([{"name": "$..a"}]),
                "references[0].name",
            ),
            ("references", json!([{"name": "$.data.a"}]), "references[0]"),
            ("indexes", json!(["$.metadata.name", "$..a"]), "indexes[1]"),
            ("indexes", json!(["$.data.a"]), "indexes[0]"),
            ("indexes", json!(["$.metadata.annotations.a"]), "indexes[0]"),
            ("indexes", json!(vec!["$.metadata.name"; 17]), "indexes"),
        ];
        for (key, value, field) in faults {
            let good = json!({"version": "v1", "resource": "secrets"});
            let mut bad = good.clone();
            bad[key] = value;
            let invalid = declare(json!([good, bad])).unwrap_err();
            assert_eq!(invalid.field, format!("spec.inputs[1].{field}"));
        }
    }

    #[test]
    fn a_declaration_past_a_limit_names_the_limit() {
        let input = |namespaces: usize| {
            let namespaces: Vec<_> = (0..namespaces).map(|n| format!("n{n}")).collect();
            json!({"version": "v1", "resource": "pods", "namespaces": namespaces, "names": ["a", "b"]})
        };
        assert!(declare(json!([input(512)])).is_ok());
        let wide = declare(json!([input(512), input(1)])).unwrap_err();
        assert!(wide.reason.contains("is 1026; at most 1024"), "{wide}");
        let long = declare(json!(vec![input(1); 257])).unwrap_err();
        assert_eq!(long.to_string(), "spec.inputs: at most 256 are allowed");
    }

    #[test]
    fn no_operator_can_hide_the_declarations_of_the_others() {
        let invalid = declare(json!([{
            "group": "knockon.dev", "version": "v1alpha1", "resource": "operatorinputs",
            "sensitive": true,
        }]));
        assert_eq!(invalid.unwrap_err().field, "spec.inputs[0].sensitive");
    }

    #[test]
    fn inputs_of_one_type_merge() {
        let declaration = declare(json!([
            {"version": "v1", "resource": "pods", "namespaces": ["a"], "wakeOn": "generation"},
            {"version": "v1", "resource": "pods", "namespaces": ["b"], "names": ["x"]},
        ]));
        let view = &declaration.unwrap().views[&TypeKey::local("", "v1", "pods")];
        let permits = |namespace, name| view.permits(&Query::Get(ObjectName::new(namespace, name)));
        assert!(permits("a", "y") && permits("b", "x"));
        assert!(!permits("b", "y") && !permits("c", "x"));
        assert_eq!(view.wake_on, WakeOn::AnyChange);
        assert_eq!(view.namespaces_of(&Query::Everything), ["a", "b"].into());
    }
}
