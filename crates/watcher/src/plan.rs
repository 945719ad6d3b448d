//! What to watch, given the declarations.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use knockon_core::{
    Coverage, Declaration, Denial, Detail, Digest, Filter, Object, ObjectName, TypeKey, View,
    spec::ServiceAccountName,
};

/// What all operators together want of one type.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WatchPlan {
    /// The inputs that they may read, merged. Without a filter, the type is not watched.
    pub view: View,
    /// The declarations of those inputs.
    pub covers: Vec<Coverage>,
    /// The other declarations that name the type.
    pub denials: Vec<Denial>,
    /// What each covered declaration wants by itself, by UID.
    pub(crate) views: BTreeMap<Arc<str>, View>,
}

/// What a ServiceAccount must be allowed to list and watch for its inputs of one type.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RequiredAccess {
    pub(crate) account: ServiceAccountName,
    pub(crate) type_key: TypeKey,
    pub(crate) scopes: BTreeSet<ObjectName>,
}

impl WatchPlan {
    pub(crate) fn of(view: View) -> Self {
        Self {
            view,
            covers: Vec::new(),
            denials: Vec::new(),
            views: BTreeMap::new(),
        }
    }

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

    /// Whether whole objects are needed. If not, only metadata is asked of the API server.
    pub(crate) fn needs_bodies(&self) -> bool {
        let view = &self.view;
        !view.sensitive && (view.detail != Detail::Metadata || !view.rules.is_empty())
    }

    /// The same view, covering those of `wanted`'s declarations that ask for no more than it.
    pub(crate) fn serving(&self, wanted: &Self) -> Self {
        let is_enough_for = |view: &View| {
            let mut both = Self::of(self.view.clone());
            both.view.merge(view.clone());
            both.digest() == self.digest()
        };
        let mut plan = Self {
            view: self.view.clone(),
            ..wanted.clone()
        };
        if self.digest() != wanted.digest() {
            plan.covers
                .retain(|it| wanted.views.get(&it.uid).is_some_and(is_enough_for));
        }
        plan
    }

    /// The plan for some of its declarations.
    pub(crate) fn only_for(&self, type_key: &TypeKey, keep: impl Fn(&Coverage) -> bool) -> Self {
        let mut plan = self.clone();
        plan.covers.retain(keep);
        plan.view = if *type_key == TypeKey::declarations() {
            View::unrestricted(type_key)
        } else {
            View::empty(type_key)
        };
        plan.view.sensitive = self.view.sensitive;
        for view in plan.covers.iter().filter_map(|it| self.views.get(&it.uid)) {
            plan.view.merge(view.clone());
        }
        plan
    }

    /// Whether anyone depends on it. Knockon itself depends on the declarations.
    pub(crate) fn has_readers(&self, type_key: &TypeKey) -> bool {
        !self.covers.is_empty() || *type_key == TypeKey::declarations()
    }
}

/// A plan for every type that these `OperatorInputs` declare, and for that type itself. An invalid
/// one wants nothing; the indexer says why on its status. `missing_right` names a right
/// that an operator lacks, if any.
pub fn plans(
    declarations: &[&Object],
    mut missing_right: impl FnMut(RequiredAccess) -> Option<String>,
) -> BTreeMap<TypeKey, WatchPlan> {
    let own_type = TypeKey::declarations();
    let own_plan = WatchPlan::of(View::unrestricted(&own_type));
    let mut plans = BTreeMap::from([(own_type, own_plan)]);
    for &object in declarations {
        let Ok(declared) = Declaration::from_object(object) else {
            continue;
        };
        for (type_key, view) in declared.views {
            let missing = missing_right(RequiredAccess {
                account: declared.service_account.clone(),
                type_key: type_key.clone(),
                scopes: view.scopes(),
            });
            let plan = plans
                .entry(type_key)
                .or_insert_with_key(|key| WatchPlan::of(View::empty(key)));
            let declaration = object.into();
            if let Some(reason) = missing {
                plan.denials.push(Denial {
                    declaration,
                    reason,
                });
            } else {
                plan.views.insert(Coverage::from(object).uid, view.clone());
                plan.view.merge(view);
                plan.covers.push(declaration);
            }
        }
    }
    // Every version of a type serves the same objects.
    let resource_of = |it: &TypeKey| (it.cluster.clone(), it.group.clone(), it.resource.clone());
    let sensitive = declarations
        .iter()
        .flat_map(|object| Declaration::sensitive_types(object));
    let mut sensitive: BTreeSet<_> = sensitive.map(|it| resource_of(&it)).collect();
    sensitive.remove(&resource_of(&TypeKey::declarations()));
    for (type_key, plan) in &mut plans {
        plan.view.sensitive |= sensitive.contains(&resource_of(type_key));
    }
    plans
}

#[cfg(test)]
mod tests {
    use knockon_core::Projection;
    use serde_json::{Value, json};

    use super::*;

    /// The plan for ConfigMaps when each of `settings` is one operator's input. Nobody may read
    /// the namespace `closed`.
    fn plan(settings: &[Value]) -> WatchPlan {
        let declare = |setting: &Value| {
            let mut input = setting.clone();
            input["version"] = setting.get("version").cloned().unwrap_or(json!("v1"));
            input["resource"] = json!("configmaps");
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
        let closed = |need: RequiredAccess| {
            let asks = need.scopes.iter().any(|it| &*it.namespace == "closed");
            asks.then(|| "closed".to_owned())
        };
        plans(&Vec::from_iter(&declarations), closed)[&TypeKey::local("", "v1", "configmaps")]
            .clone()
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
    fn a_denied_input_adds_nothing_to_what_is_published() {
        let denied = json!({"namespaces": ["b", "closed"], "managedFields": true});
        assert!(plan(std::slice::from_ref(&denied)).view.filters.is_empty());
        let allowed = json!({"namespaces": ["a"]});
        let both = plan(&[allowed.clone(), denied]);
        assert_eq!(both.digest(), plan(&[allowed]).digest());
        assert_eq!((both.covers.len(), both.denials.len()), (1, 1));
    }

    #[test]
    fn one_operator_makes_a_type_sensitive_for_all() {
        assert!(plan(&[json!({}), json!({"metadataOnly": true})]).needs_bodies());
        assert!(!plan(&[json!({}), json!({"sensitive": true})]).needs_bodies());
        assert!(!plan(&[json!({}), json!({"sensitive": true, "version": "v2"})]).needs_bodies());
        let mistyped = json!({"sensitive": true, "namespaces": ["Not one"]});
        assert!(!plan(&[json!({}), mistyped]).needs_bodies());
    }
}
