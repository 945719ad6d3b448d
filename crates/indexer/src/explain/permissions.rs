//! What one caller is known to be allowed.

use std::{
    cell::{Cell, RefCell},
    collections::{HashMap, HashSet},
};

use knockon_api::explain::{CLUSTERS, GROUP, VERSION};
use knockon_core::{ObjectKey, ObjectName, TypeKey};

/// The subject of one SubjectAccessReview. An empty part of `scope` stands for all.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Right {
    pub verb: &'static str,
    pub type_key: TypeKey,
    pub scope: ObjectName,
}

impl Right {
    /// The caller is unknown in a further cluster, so one right here stands for all of it.
    pub fn new(verb: &'static str, type_key: &TypeKey, scope: ObjectName) -> Self {
        let (type_key, scope) = match &*type_key.cluster {
            "" => (type_key.clone(), scope),
            cluster => (
                TypeKey::local(GROUP, VERSION, CLUSTERS),
                ObjectName::new("", cluster),
            ),
        };
        Self {
            verb,
            type_key,
            scope,
        }
    }
}

/// Whether each right that has been reviewed is granted.
pub(super) type Reviews = HashMap<Right, bool>;

/// Answers from the reviews so far, and notes those that are missing. Until it has them it says no,
/// so an answer that is computed too early shows too little and never too much.
pub(super) struct Permissions<'a> {
    reviews: &'a Reviews,
    missing: RefCell<HashSet<Right>>,
    refusals: Cell<usize>,
}

impl<'a> Permissions<'a> {
    pub fn new(reviews: &'a Reviews) -> Self {
        Self {
            reviews,
            missing: RefCell::default(),
            refusals: Cell::new(0),
        }
    }

    /// Whether the caller may list a type in a namespace, or everywhere if that is empty. One review
    /// settles it for those who may list it everywhere.
    pub fn may_list(&self, type_key: &TypeKey, namespace: &str) -> bool {
        let right = |namespace| Right::new("list", type_key, ObjectName::new(namespace, ""));
        let allowed = self
            .reviewed(right(""))
            .is_some_and(|everywhere| everywhere || self.may(right(namespace)));
        self.refusals.set(self.refusals() + usize::from(!allowed));
        allowed
    }

    /// Whether the caller may do this to one object. A right in its namespace, or everywhere, saves a
    /// review for each.
    pub fn may_on(&self, verb: &'static str, key: &ObjectKey) -> bool {
        let namespace = &key.name.namespace;
        let scopes = [
            ObjectName::default(),
            ObjectName::new(namespace, ""),
            key.name.clone(),
        ];
        let mut reviews = scopes
            .into_iter()
            .map(|scope| self.reviewed(Right::new(verb, &key.type_key, scope)));
        reviews.find(|it| *it != Some(false)) == Some(Some(true))
    }

    pub fn may(&self, right: Right) -> bool {
        self.reviewed(right) == Some(true)
    }

    /// How many times [`Permissions::may_list`] has said no.
    pub fn refusals(&self) -> usize {
        self.refusals.get()
    }

    pub fn into_missing(self) -> HashSet<Right> {
        self.missing.into_inner()
    }

    fn reviewed(&self, right: Right) -> Option<bool> {
        let reviewed = self.reviews.get(&right).copied();
        if reviewed.is_none() {
            self.missing.borrow_mut().insert(right);
        }
        reviewed
    }
}
