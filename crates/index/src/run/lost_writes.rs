//! The types that a run must read live, because a write to them may have landed unreported.

use std::collections::BTreeSet;

use knockon_core::{Cause, Ending, Outcome, Receipt, TypeKey};

pub(super) enum LostWrites {
    Of(BTreeSet<TypeKey>),
    OfAnyType,
}

impl LostWrites {
    /// Those that a run begins with. A run whose claim lapsed could have written anything.
    pub fn before(cause: &Cause, last: Option<&Receipt>) -> Self {
        match last {
            _ if *cause == Cause::Lapsed => Self::OfAnyType,
            Some(last) => Self::stated(last.read_live, &last.live_types),
            None => Self::stated(false, &[]),
        }
    }

    fn stated(any: bool, types: &[TypeKey]) -> Self {
        match types {
            [] if any => Self::OfAnyType,
            _ => Self::Of(types.iter().cloned().collect()),
        }
    }

    /// A write shows in every version of its resource.
    pub fn include(&self, type_key: &TypeKey) -> bool {
        match self {
            Self::OfAnyType => true,
            Self::Of(types) => types.iter().any(|it| {
                (&it.cluster, &it.group, &it.resource)
                    == (&type_key.cluster, &type_key.group, &type_key.resource)
            }),
        }
    }

    /// Those that the next run begins with, as a receipt's `read_live` and `live_types`. A run that
    /// failed may not have got as far as looking.
    pub fn after(&self, ending: &Ending) -> (bool, Box<[TypeKey]>) {
        let own = Self::Of(ending.unknown_writes.iter().cloned().collect());
        let inherited = (ending.outcome != Outcome::Succeeded).then_some(self);
        let mut all = BTreeSet::new();
        for lost in inherited.into_iter().chain([&own]) {
            match lost {
                Self::OfAnyType => return (true, Box::default()),
                Self::Of(types) => all.extend(types.iter().cloned()),
            }
        }
        (!all.is_empty(), all.into_iter().collect())
    }
}
