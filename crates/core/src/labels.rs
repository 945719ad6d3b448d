//! An object's labels.

use std::{collections::BTreeMap, sync::Arc};

use crate::interner::shared;

/// Sorted by key. An indexer holds one for every object, and a map would take several times the room.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Labels(Box<[(Arc<str>, Arc<str>)]>);

impl Labels {
    /// The value of a label.
    pub fn get(&self, key: &str) -> Option<&str> {
        let at = self.0.binary_search_by_key(&key, |(key, _)| key).ok()?;
        Some(&self.0[at].1)
    }

    /// Each key and its value.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (&**key, &**value))
    }
}

/// Of a repeated key, the last value counts.
impl<Text: AsRef<str>> FromIterator<(Text, Text)> for Labels {
    fn from_iter<Pairs: IntoIterator<Item = (Text, Text)>>(pairs: Pairs) -> Self {
        let share = |(key, value): (Text, Text)| (shared(key.as_ref()), shared(value.as_ref()));
        let sorted: BTreeMap<_, _> = pairs.into_iter().map(share).collect();
        let mut labels = Vec::with_capacity(sorted.len());
        labels.extend(sorted);
        Self(labels.into())
    }
}
