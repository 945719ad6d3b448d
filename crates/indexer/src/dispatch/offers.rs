//! Which indexer offers a primary.
//!
//! Every indexer knows every due primary. If each offered it, a replica would often take the second
//! offer too, only to be turned away. So the offers are left to the indexer that the operator's first
//! replica calls, and the others step in only if there is a sign that this is not enough.

use std::{collections::HashMap, time::Duration};

use knockon_core::RunKey;
use parking_lot::Mutex;
use tokio::time::Instant;

/// By its third offer, a primary has gone unclaimed for 750 ms.
const OFFERS_LEFT_TO_OTHERS: u32 = 2;
const SKIP_MEMORY: Duration = Duration::from_millis(250);
const MOST_SKIPS: usize = 1024;

#[derive(Default)]
pub(crate) struct Offers {
    /// When a replica was last turned away from each primary.
    skipped: Mutex<HashMap<RunKey, Instant>>,
}

impl Offers {
    /// The offer may have come from an indexer that is ahead of this one, and is then used up.
    pub fn skipped(&self, key: RunKey) {
        let mut skipped = self.skipped.lock();
        if skipped.len() >= MOST_SKIPS {
            skipped.clear();
        }
        skipped.insert(key, Instant::now());
    }

    /// Whether to make an offer that the index has now asked for so many `times`.
    pub fn should_make(&self, key: &RunKey, times: u32, is_responsible: bool) -> bool {
        let skipped_at = self.skipped.lock().remove(key);
        is_responsible
            || times > OFFERS_LEFT_TO_OTHERS
            || skipped_at.is_some_and(|at| at.elapsed() < SKIP_MEMORY)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn another_indexers_offer_is_made_only_if_it_seems_lost() {
        let key = RunKey {
            operator: "op".into(),
            primary: knockon_core::ObjectName::new("n", "a"),
        };
        let offers = Offers::default();
        assert!(offers.should_make(&key, 1, true));
        let made = [1, 2, 3].map(|times| offers.should_make(&key, times, false));
        assert_eq!(made, [false, false, true]);

        offers.skipped(key.clone());
        assert!(offers.should_make(&key, 1, false));
        assert!(!offers.should_make(&key, 1, false));
        offers.skipped(key.clone());
        tokio::time::advance(SKIP_MEMORY).await;
        assert!(!offers.should_make(&key, 1, false));
    }
}
