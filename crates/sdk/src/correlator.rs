//! Folds repeated Events and limits their rate, with the figures of client-go's `EventCorrelator`.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use k8s_openapi::jiff::Timestamp;
use knockon_core::Digest;

const BURST: u32 = 25;
const REFILL: Duration = Duration::from_mins(5);
/// After this many messages for one reason, further ones share an Event.
const SEPARATE_MESSAGES: usize = 9;
/// A reason that has been quiet for longer starts afresh.
const SIMILAR_WITHIN: Duration = Duration::from_mins(10);
const OBJECTS_REMEMBERED: usize = 4096;
const SERIES_REMEMBERED: usize = 32;

/// The type of an Event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    /// Things are going as they should.
    Normal,
    /// Someone may need to look.
    Warning,
}

/// The Events that one replica has recorded lately. Warnings have a rate limit of their own, so
/// that Normal Events cannot crowd out a failure.
#[derive(Default)]
pub(crate) struct Correlator(HashMap<(String, Severity), ObjectEvents>);

struct ObjectEvents {
    /// When the whole burst will be available again.
    refilled_at: Instant,
    /// The most recently seen is last.
    series: Vec<Series>,
}

/// The occurrences that one Event stands for.
#[derive(Clone, Debug)]
pub(crate) struct Series {
    /// Ends the Event's name.
    pub id: u64,
    /// Includes those that were over the rate.
    pub count: i32,
    pub began: Timestamp,
    reason: Digest,
    /// `None` if it combines different messages.
    message: Option<Digest>,
    seen_at: Instant,
}

impl Series {
    pub fn is_combined(&self) -> bool {
        self.message.is_none()
    }
}

impl Correlator {
    /// Counts an occurrence about the object with this UID. Returns the Event to write, unless that
    /// would be over the rate.
    pub(crate) fn observe(
        &mut self,
        about: (String, Severity),
        reason: &str,
        message: &str,
        (now, timestamp): (Instant, Timestamp),
    ) -> Option<Series> {
        if !self.0.contains_key(&about) && self.0.len() >= OBJECTS_REMEMBERED {
            self.forget_the_quietest();
        }
        let history = self.0.entry(about).or_insert_with(|| ObjectEvents {
            refilled_at: now,
            series: Vec::new(),
        });
        let (reason, message) = (Digest::of(reason), Digest::of(message));
        let message = history.keeps_apart(reason, message, now).then_some(message);
        let is_same = |it: &Series| (it.reason, it.message) == (reason, message);
        let mut series = match history.series.iter().position(is_same) {
            Some(index) => history.series.remove(index),
            None => Series {
                id: fastrand::u64(..),
                count: 0,
                began: timestamp,
                reason,
                message,
                seen_at: now,
            },
        };
        (series.count, series.seen_at) = (series.count.saturating_add(1), now);
        if history.series.len() >= SERIES_REMEMBERED {
            history.series.remove(0);
        }
        history.series.push(series.clone());
        history.spend(now).then_some(series)
    }

    fn forget_the_quietest(&mut self) {
        let last_seen = |history: &ObjectEvents| history.series.last().map(|it| it.seen_at);
        let quietest = self.0.iter().min_by_key(|(_, history)| last_seen(history));
        if let Some(key) = quietest.map(|(key, _)| key.clone()) {
            self.0.remove(&key);
        }
    }
}

impl ObjectEvents {
    /// Whether this message has, or may have, an Event of its own.
    fn keeps_apart(&mut self, reason: Digest, message: Digest, now: Instant) -> bool {
        let similar = || self.series.iter().filter(|it| it.reason == reason);
        if similar().any(|it| it.message == Some(message)) {
            return true;
        }
        if similar().any(|it| now - it.seen_at <= SIMILAR_WITHIN) {
            return similar().count() < SEPARATE_MESSAGES && !similar().any(Series::is_combined);
        }
        self.series.retain(|it| it.reason != reason);
        true
    }

    fn spend(&mut self, now: Instant) -> bool {
        let refilled_at = self.refilled_at.max(now) + REFILL;
        let is_allowed = refilled_at - now <= REFILL * BURST;
        if is_allowed {
            self.refilled_at = refilled_at;
        }
        is_allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    struct Clocked(Correlator, Instant);

    impl Clocked {
        fn new() -> Self {
            Self(Correlator::default(), Instant::now())
        }

        fn warn(&mut self, object: &str, message: &str) -> Option<Series> {
            let (about, now) = ((object.into(), Severity::Warning), self.1);
            self.0
                .observe(about, "Failed", message, (now, Timestamp::UNIX_EPOCH))
        }
    }

    #[test]
    fn after_the_burst_one_event_in_five_minutes_counts_those_left_out() {
        let mut events = Clocked::new();
        let written: Vec<_> = (0..100).filter_map(|_| events.warn("a", "same")).collect();
        assert_eq!(written.len(), 25);
        assert!(written.iter().all(|it| it.id == written[0].id));
        assert_eq!(events.warn("b", "same").unwrap().count, 1);

        events.1 += REFILL;
        assert_eq!(events.warn("a", "same").unwrap().count, 101);
        assert!(events.warn("a", "same").is_none());
    }

    #[test]
    fn messages_are_combined_from_the_tenth_until_ten_quiet_minutes() {
        let mut events = Clocked::new();
        for n in 1..=60 {
            events.1 += REFILL;
            let series = events.warn("a", &n.to_string()).unwrap();
            assert_eq!(
                (series.is_combined(), series.count),
                (n >= 10, 1.max(n - 9))
            );
        }
        events.1 += REFILL * 3;
        assert!(!events.warn("a", "new").unwrap().is_combined());
    }

    #[test]
    fn the_object_that_has_been_quiet_longest_is_forgotten() {
        let mut events = Clocked::new();
        for n in 0..=OBJECTS_REMEMBERED {
            events.1 += Duration::from_secs(1);
            events.warn(&n.to_string(), "same");
        }
        assert_eq!(events.warn("1", "same").unwrap().count, 2);
        assert_eq!(events.warn("0", "same").unwrap().count, 1);
    }
}
