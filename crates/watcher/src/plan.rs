//! What to watch, given the declarations.

use std::collections::{BTreeMap, btree_map::Entry};

use knockon_model::{Coverage, Declaration, Detail, Digest, Filter, Object, TypeKey, View};

/// What all operators together want of one type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// Their inputs, merged.
    pub view: View,
    /// Their declarations.
    pub covers: Vec<Coverage>,
}

impl Plan {
    /// Identifies whatever decides what is published, so that only a change to that costs a relist.
    pub(crate) fn digest(&self) -> Digest {
        let view = &self.view;
        let detail = if view.sensitive {
            0
        } else {
            1 + view.detail as u8
        };
        Digest::of([detail])
            .set(view.filters.iter().map(Filter::digest))
            .set(view.rules.keys().copied())
    }

    /// Otherwise bodies need not even reach the watcher.
    pub(crate) fn needs_bodies(&self) -> bool {
        let view = &self.view;
        !view.sensitive && (view.detail != Detail::Metadata || !view.rules.is_empty())
    }
}

/// A plan for every type that these `OperatorInputs` declare, and for that type itself. An invalid
/// one wants nothing; the indexer says why on its status.
pub fn plans(declarations: &[&Object]) -> BTreeMap<TypeKey, Plan> {
    let own_type = TypeKey::declarations();
    let (view, covers) = (View::unrestricted(&own_type), Vec::new());
    let mut plans = BTreeMap::from([(own_type, Plan { view, covers })]);
    for &object in declarations {
        for (type_key, view) in Declaration::from_object(object)
            .into_iter()
            .flat_map(|it| it.views)
        {
            let covers = vec![object.into()];
            match plans.entry(type_key) {
                Entry::Vacant(entry) => drop(entry.insert(Plan { view, covers })),
                Entry::Occupied(mut entry) => {
                    entry.get_mut().view.merge(view);
                    entry.get_mut().covers.extend(covers);
                }
            }
        }
    }
    for type_key in declarations
        .iter()
        .flat_map(|object| Declaration::sensitive_types(object))
    {
        plans
            .entry(type_key)
            .and_modify(|plan| plan.view.sensitive = true);
    }
    plans
}

#[cfg(test)]
mod tests {
    use knockon_model::Projection;
    use serde_json::{Value, json};

    use super::*;

    /// The plan for ConfigMaps when each of `settings` is one operator's input.
    fn plan(settings: &[Value]) -> Plan {
        let declare = |setting: &Value| {
            let mut input = setting.clone();
            (input["version"], input["resource"]) = (json!("v1"), json!("configmaps"));
            let spec =
                json!({"serviceAccount": {"namespace": "n", "name": "a"}, "inputs": [input]});
            let json = json!({"metadata": {"uid": setting.to_string()}, "spec": spec}).to_string();
            let view = View::unrestricted(&TypeKey::declarations());
            Projection::new(&view, json.as_bytes())
                .unwrap()
                .into_object(|_| true)
                .unwrap()
        };
        let declarations: Vec<_> = settings.iter().map(declare).collect();
        plans(&Vec::from_iter(&declarations))[&TypeKey::local("", "v1", "configmaps")].clone()
    }

    #[test]
    fn an_operator_that_wants_nothing_new_costs_no_relist() {
        let narrow = json!({"namespaces": ["a"], "wakeOn": "generation", "metadataOnly": true});
        let both = plan(&[json!({}), narrow]);
        assert_eq!(both.digest(), plan(&[json!({})]).digest());
        assert_eq!(both.covers.len(), 2);
    }

    #[test]
    fn whatever_changes_the_published_objects_costs_one() {
        let first = json!({"namespaces": ["a"]});
        for more in [
            json!({"namespaces": ["b"]}),
            json!({"namespaces": ["a"], "managedFields": true}),
            json!({"namespaces": ["a"], "sensitive": true}),
            json!({"namespaces": ["a"], "references": [{"name": "$.data.a"}]}),
        ] {
            let alone = plan(std::slice::from_ref(&first)).digest();
            assert_ne!(
                plan(&[first.clone(), more.clone()]).digest(),
                alone,
                "{more}"
            );
        }
    }

    #[test]
    fn one_operator_makes_a_type_sensitive_for_all() {
        assert!(plan(&[json!({}), json!({"metadataOnly": true})]).needs_bodies());
        assert!(!plan(&[json!({}), json!({"sensitive": true})]).needs_bodies());
        let mistyped = json!({"sensitive": true, "namespaces": ["Not one"]});
        assert!(!plan(&[json!({}), mistyped]).needs_bodies());
    }
}
