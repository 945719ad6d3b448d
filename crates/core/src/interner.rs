//! Sharing the values that repeat: types, names and labels.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::Digest;

const SLOTS: usize = 2048;
/// Room for two DNS names. It bounds what the slots keep alive.
const LONGEST_KEPT: usize = 512;

static TEXTS: Recent<str> = Recent::new();

/// A value evicts whichever other has its slot, so the table needs no upkeep.
pub(crate) struct Recent<T: ?Sized>([Mutex<Option<Arc<T>>>; SLOTS]);

impl<T: ?Sized> Recent<T> {
    pub const fn new() -> Self {
        Self([const { Mutex::new(None) }; SLOTS])
    }

    /// The value that consists of `texts`, which is most likely the same copy as last time.
    pub fn share(
        &self,
        texts: &[&str],
        is_it: impl FnOnce(&T) -> bool,
        make: impl FnOnce() -> Arc<T>,
    ) -> Arc<T> {
        if texts.iter().map(|text| text.len()).sum::<usize>() > LONGEST_KEPT {
            return make();
        }
        let digest = texts.iter().fold(Digest(0), |sum, text| sum.text(text));
        let [low, high, ..] = digest.0.to_le_bytes();
        let slot = usize::from(u16::from_le_bytes([low, high])) % SLOTS;
        let mut held = self.0[slot].lock();
        held.take_if(|held| !is_it(held));
        held.get_or_insert_with(make).clone()
    }
}

/// A copy of `text`, which is most likely the same one as last time.
pub fn shared(text: &str) -> Arc<str> {
    TEXTS.share(&[text], |held| held == text, || text.into())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{ObjectName, TypeKey};

    #[test]
    fn a_repeated_text_is_shared_and_texts_that_meet_in_a_slot_stay_apart() {
        static OWN: Recent<str> = Recent::new();
        let shared = |text: &str| OWN.share(&[text], |held| held == text, || text.into());
        for number in 0..4 * SLOTS {
            let text = number.to_string();
            let [first, second] = [shared(&text), shared(&text)];
            assert_eq!(*first, text);
            assert!(Arc::ptr_eq(&first, &second));
            assert_eq!(*ObjectName::new(&text, "a").namespace, text);
            assert_eq!(*ObjectName::new("a", &text).name, text);
            assert_eq!(*TypeKey::new(&text, "", "v1", "a").cluster, text);
        }
    }

    #[test]
    fn editing_a_type_leaves_its_other_copies_alone() {
        let mut edited = TypeKey::declarations();
        edited.cluster = "guest".into();
        assert_eq!(&*edited.cluster, "guest");
        assert_eq!(&*TypeKey::declarations().cluster, "");
    }
}
