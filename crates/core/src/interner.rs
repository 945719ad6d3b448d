//! One copy of each value that repeats: types, names and labels.

use std::{
    hash::BuildHasher,
    sync::{Arc, LazyLock},
};

use foldhash::fast::RandomState;
use hashbrown::HashTable;
use parking_lot::Mutex;

/// What a value is taken to need besides its texts.
const VALUE_BYTES: usize = 64;
/// Less than this is not worth a sweep.
const LEAST_SWEPT_BYTES: usize = 8 << 10;

pub(crate) static TEXTS: Interner<str> = Interner::new();

/// A value that consists of a few texts.
pub(crate) trait Interned {
    type Texts<'a>: AsRef<[&'a str]>
    where
        Self: 'a;

    fn texts(&self) -> Self::Texts<'_>;
}

impl Interned for str {
    type Texts<'a> = [&'a str; 1];

    fn texts(&self) -> [&str; 1] {
        [self]
    }
}

/// It drops the values that nobody else holds once it has doubled since it last did so.
pub(crate) struct Interner<T: ?Sized>(LazyLock<Mutex<Table<T>>>);

struct Table<T: ?Sized> {
    values: HashTable<Arc<T>>,
    hasher: RandomState,
    bytes_until_sweep: usize,
}

impl<T: Interned + ?Sized> Interner<T> {
    pub const fn new() -> Self {
        Self(LazyLock::new(|| {
            Mutex::new(Table {
                values: HashTable::new(),
                hasher: RandomState::default(),
                bytes_until_sweep: LEAST_SWEPT_BYTES,
            })
        }))
    }

    /// The one copy of the value that consists of `texts`.
    pub fn intern(&self, texts: &[&str], make: impl FnOnce() -> Arc<T>) -> Arc<T> {
        let table = &mut *self.0.lock();
        let hash = table.hasher.hash_one(texts);
        if let Some(held) = table.values.find(hash, |it| it.texts().as_ref() == texts) {
            return held.clone();
        }
        let (value, rehash) = (make(), hash_with(table.hasher.clone()));
        table.values.insert_unique(hash, value.clone(), rehash);
        match table.bytes_until_sweep.checked_sub(bytes_of(&*value)) {
            Some(left) => table.bytes_until_sweep = left,
            None => table.sweep(),
        }
        value
    }

    /// Drops the values that nobody else holds.
    pub fn sweep(&self) {
        self.0.lock().sweep();
    }
}

impl<T: Interned + ?Sized> Table<T> {
    fn sweep(&mut self) {
        self.values.retain(|it| Arc::strong_count(it) > 1);
        let room = 2 * self.values.len();
        self.values.shrink_to(room, hash_with(self.hasher.clone()));
        let kept: usize = self.values.iter().map(|it| bytes_of(&**it)).sum();
        self.bytes_until_sweep = kept.max(LEAST_SWEPT_BYTES);
    }
}

fn hash_with<T: Interned + ?Sized>(hasher: RandomState) -> impl Fn(&Arc<T>) -> u64 {
    move |value| hasher.hash_one(value.texts().as_ref())
}

fn bytes_of<T: Interned + ?Sized>(value: &T) -> usize {
    let texts = value.texts();
    VALUE_BYTES + texts.as_ref().iter().map(|it| it.len()).sum::<usize>()
}

/// The one copy of `text`.
pub fn shared(text: &str) -> Arc<str> {
    TEXTS.intern(&[text], || text.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ObjectName, TypeKey};

    #[test]
    fn a_value_has_one_copy_for_as_long_as_it_is_held_and_is_then_dropped() {
        let interner = Interner::<str>::new();
        let intern = |number: usize| {
            let text = number.to_string();
            interner.intern(&[&text], || text.as_str().into())
        };
        let held: Vec<_> = (0..1000).map(intern).collect();
        (1000..100_000).map(intern).for_each(drop);
        for (number, first) in held.iter().enumerate() {
            assert_eq!(**first, number.to_string());
            assert!(Arc::ptr_eq(first, &intern(number)));
        }
        assert!(interner.0.lock().values.len() <= 2 * held.len());
    }

    #[test]
    fn long_values_are_dropped_as_soon_as_they_outweigh_the_rest() {
        let (interner, long) = (Interner::<str>::new(), "x".repeat(1 << 20));
        let intern = |length| interner.intern(&[&long[..length]], || long[..length].into());
        (1..20).for_each(|less| drop(intern(long.len() - less)));
        assert!(interner.0.lock().values.len() <= 2);
    }

    #[test]
    fn names_are_equal_only_if_each_part_is() {
        let [a, b] = [("a", "bc"), ("ab", "c")].map(|(ns, name)| ObjectName::new(ns, name));
        assert_eq!(a, ObjectName::new("a", "bc"));
        assert!(a != b && a < b);
    }

    #[test]
    fn editing_a_type_leaves_its_other_copies_alone() {
        let mut edited = TypeKey::declarations();
        edited.cluster = "guest".into();
        assert_eq!(&*edited.cluster, "guest");
        assert_eq!(&*TypeKey::declarations().cluster, "");
    }
}
