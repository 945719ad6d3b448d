//! Which declarations a plan is enough for.

use knockon_core::{Coverage, TypeKey, View};

use crate::plan::Plan;

impl Plan {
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
