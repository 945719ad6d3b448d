//! The applies that a replica has seen change nothing, although the object differs from the
//! manifest. That happens where a CRD's default or a mutating webhook alters an applied value.

use std::collections::HashSet;

use knockon_core::Digest;

/// It holds at most twice as many. Forgetting one costs one request.
const GENERATION: usize = 16_384;

/// Each digest covers a manifest, an object's UID and the fields that the operator owns in it.
#[derive(Default)]
pub(crate) struct IdleApplies {
    recent: HashSet<Digest>,
    older: HashSet<Digest>,
}

impl IdleApplies {
    pub fn remember(&mut self, apply: Digest) {
        if self.recent.len() >= GENERATION {
            self.older = std::mem::take(&mut self.recent);
        }
        self.recent.insert(apply);
    }

    pub fn recall(&mut self, apply: Digest) -> bool {
        if self.older.remove(&apply) {
            self.remember(apply);
        }
        self.recent.contains(&apply)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_is_bounded_and_keeps_what_is_in_use() {
        let (mut idle, used, unused) = (IdleApplies::default(), Digest(0), Digest(1));
        idle.remember(used);
        for number in 1..3 * GENERATION as u64 {
            idle.remember(Digest(number));
            assert!(idle.recall(used));
        }
        assert!(!idle.recall(unused));
        assert!(idle.recent.len() + idle.older.len() <= 2 * GENERATION);
    }
}
