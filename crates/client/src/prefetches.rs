//! The answers that came with the start of a run.

use std::time::Duration;

use knockon_core::{Query, TypeKey};
use knockon_proto::v1::{self, run_response::Prefetch};
use tokio::time::Instant;

/// An older answer would be as correct, since a change runs the primary again, but that run is wasted.
const FRESH_FOR: Duration = Duration::from_millis(20);

#[derive(Default)]
pub(crate) struct Prefetches {
    /// Each with its place in the message.
    unused: Vec<(u32, Prefetch)>,
    fresh_until: Option<Instant>,
}

impl Prefetches {
    pub fn new(prefetches: Vec<Prefetch>, now: Instant) -> Self {
        Self {
            unused: (0..).zip(prefetches).collect(),
            fresh_until: Some(now + FRESH_FOR),
        }
    }

    /// The prefetch for a query, and its place. Without one the run gets a newer answer, and the
    /// other prefetches of that type go, so that it never sees the type move back in time.
    pub fn take(&mut self, of: &TypeKey, query: &Query, now: Instant) -> Option<(u32, Prefetch)> {
        self.fresh_until.filter(|until| now < *until)?;
        let (type_key, query) = (Some(v1::TypeKey::from(of)), Some(v1::Query::from(query)));
        let answers = |it: &Prefetch| it.type_key == type_key && it.query == query;
        let Some(found) = self.unused.iter().position(|(_, it)| answers(it)) else {
            self.unused.retain(|(_, it)| it.type_key != type_key);
            return None;
        };
        Some(self.unused.swap_remove(found))
    }
}

#[cfg(test)]
mod tests {
    use knockon_core::ObjectName;

    use super::*;

    fn question(resource: &str, name: &str) -> (TypeKey, Query) {
        let query = Query::Get(ObjectName::new("here", name));
        (TypeKey::local("", "v1", resource), query)
    }

    /// Which prefetch serves each of `reads`, made this long after the start.
    fn served(after: Duration, reads: &[(&str, &str)]) -> Vec<Option<u32>> {
        let sent = [("pods", "a"), ("pods", "b"), ("nodes", "a")].map(|(resource, name)| {
            let (type_key, query) = question(resource, name);
            Prefetch {
                type_key: Some((&type_key).into()),
                query: Some((&query).into()),
                ..Prefetch::default()
            }
        });
        let start = Instant::now();
        let mut prefetches = Prefetches::new(sent.into(), start);
        let take = |(resource, name): &(&str, &str)| {
            let (type_key, query) = question(resource, name);
            Some(prefetches.take(&type_key, &query, start + after)?.0)
        };
        reads.iter().map(take).collect()
    }

    #[test]
    fn a_prefetch_serves_its_own_query_once() {
        let reads = [("pods", "a"), ("nodes", "a"), ("pods", "b"), ("pods", "a")];
        let expected = [Some(0), Some(2), Some(1), None];
        assert_eq!(served(Duration::ZERO, &reads), expected);
    }

    #[test]
    fn a_newer_answer_ends_the_prefetches_of_its_type() {
        let reads = [("pods", "c"), ("pods", "a"), ("nodes", "a")];
        assert_eq!(served(Duration::ZERO, &reads), [None, None, Some(2)]);
    }

    #[test]
    fn a_stale_prefetch_serves_nothing() {
        assert_eq!(served(FRESH_FOR, &[("pods", "a")]), [None]);
    }
}
