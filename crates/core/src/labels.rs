//! An object's labels.

use std::{collections::BTreeMap, sync::Arc};

use serde::{Serialize, Serializer};

use crate::interner::{Interned, Interner, TEXTS, shared};

static SETS: Interner<Pairs> = Interner::new();

/// The objects of a workload mostly have the same labels, and then share one copy.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(Option<Arc<Pairs>>);

/// Sorted by key, and never empty. A map would take several times the room.
#[derive(Debug, PartialEq, Eq)]
struct Pairs(Box<[[Arc<str>; 2]]>);

impl Labels {
    /// Frees the labels that no object has any more. Otherwise that waits until as many new ones
    /// have come, which after a list may be never.
    pub fn free_unused() {
        SETS.sweep();
        TEXTS.sweep();
    }

    /// The value of a label.
    pub fn get(&self, key: &str) -> Option<&str> {
        let pairs = &self.0.as_ref()?.0;
        let at = pairs.binary_search_by_key(&key, |[key, _]| key).ok()?;
        Some(&pairs[at][1])
    }

    /// Each key and its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        let pairs = self.0.iter().flat_map(|it| &it.0);
        pairs.map(|[key, value]| (&**key, &**value))
    }
}

impl Serialize for Labels {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl Interned for Pairs {
    type Texts<'a> = Vec<&'a str>;

    fn texts(&self) -> Vec<&str> {
        self.0.as_flattened().iter().map(Arc::as_ref).collect()
    }
}

/// Of a repeated key, the last value counts.
impl<Text: AsRef<str> + Ord> FromIterator<(Text, Text)> for Labels {
    fn from_iter<I: IntoIterator<Item = (Text, Text)>>(pairs: I) -> Self {
        let sorted = BTreeMap::from_iter(pairs);
        let pairs = sorted.iter().map(|(key, it)| [key.as_ref(), it.as_ref()]);
        let pairs: Vec<_> = pairs.collect();
        let make = || Arc::new(Pairs(pairs.iter().map(|it| it.map(shared)).collect()));
        Self((!pairs.is_empty()).then(|| SETS.intern(pairs.as_flattened(), make)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_labels_in_any_order_have_one_copy() {
        let first = Labels::from_iter([("b", "0"), ("a", "1"), ("b", "2")]);
        let second = Labels::from_iter([("a", "1"), ("b", "2")]);
        assert_eq!([first.get("b"), first.get("1")], [Some("2"), None]);
        assert_ne!(first, Labels::from_iter([("a", "2"), ("b", "1")]));
        assert!(Arc::ptr_eq(&first.0.unwrap(), &second.0.unwrap()));
        assert_eq!(Labels::from_iter([("a", "1"); 0]), Labels::default());
    }

    #[test]
    fn only_unused_labels_are_freed() {
        let [used, unused] = ["used", "unused"].map(|it| Labels::from_iter([("freed", it)]));
        let value = |it: &Labels| Arc::downgrade(&it.0.as_ref().unwrap().0[0][1]);
        let values = [value(&used), value(&unused)];
        drop(unused);
        Labels::free_unused();
        assert_eq!(values.map(|it| it.upgrade().is_some()), [true, false]);
    }
}
