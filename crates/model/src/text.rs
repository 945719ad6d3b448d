//! Sharing the texts that repeat: type names, namespaces and labels.

use std::{cell::RefCell, sync::Arc};

use crate::Digest;

const SLOTS: u16 = 2048;
/// As long as a DNS name. It bounds what the slots keep alive.
const LONGEST_KEPT: usize = 253;

thread_local! {
    /// A text evicts whichever other has its slot, so the table needs no upkeep.
    static RECENT: RefCell<Vec<Option<Arc<str>>>> = RefCell::new(vec![None; SLOTS.into()]);
}

/// A copy of `text`, which is most likely the same one that this thread got for it last.
pub(crate) fn shared(text: &str) -> Arc<str> {
    if text.len() > LONGEST_KEPT {
        return text.into();
    }
    let [low, high, ..] = Digest::of(text).0.to_le_bytes();
    let slot = usize::from(u16::from_le_bytes([low, high]) % SLOTS);
    RECENT.with_borrow_mut(|recent| match &mut recent[slot] {
        Some(held) if **held == *text => held.clone(),
        other => other.insert(text.into()).clone(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_text_is_shared_and_texts_that_meet_in_a_slot_stay_apart() {
        for number in 0..4 * SLOTS {
            let text = number.to_string();
            let [first, second] = [shared(&text), shared(&text)];
            assert_eq!(*first, text);
            assert!(Arc::ptr_eq(&first, &second));
        }
    }
}
