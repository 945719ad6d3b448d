//! When a reader lets events gather in its connection, and how long they may have been there. No I/O.

use std::time::Duration;

use tokio::time::Instant;

const HELD_UP_AFTER: Duration = Duration::from_millis(500);
/// A reader that has waited this long in all has emptied its connection.
const CAUGHT_UP_AFTER: Duration = Duration::from_millis(300);

/// After some changes, the next gather for this long for each of them. Every service spends less on a
/// batch than on its changes one by one, and a type that is seldom changed never waits.
const PAUSE_PER_CHANGE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_millis(30);

/// Events carry no timestamp, so an event's wait counts from when the reader last kept up.
pub(super) struct Backlog {
    looked_at: Instant,
    /// Since when the reader has been behind, and how long it has waited for events since.
    behind: Option<(Instant, Duration)>,
    /// Those read since it last found nothing to read.
    changes: u32,
    /// When that was, if it paused then.
    paused_at: Option<Instant>,
}

impl Backlog {
    pub fn new(now: Instant) -> Self {
        Self {
            looked_at: now,
            behind: None,
            changes: 0,
            paused_at: None,
        }
    }

    pub fn count_change(&mut self) {
        self.changes = self.changes.saturating_add(1);
    }

    /// The reader has found nothing to read. Returns how long it should pause, if at all.
    pub fn ran_dry(&mut self, now: Instant) -> Option<Duration> {
        let pause = LONGEST_PAUSE.min(PAUSE_PER_CHANGE * std::mem::take(&mut self.changes));
        self.paused_at = (!pause.is_zero() && self.behind.is_none()).then_some(now);
        self.paused_at.map(|_| pause)
    }

    pub fn fell_behind(&mut self) {
        let since = self.unread_since().unwrap_or(self.looked_at);
        self.behind = Some((since, Duration::ZERO));
    }

    /// The reader has an event or has given up, after finding nothing to read for `waited`. Returns
    /// how long the event may have been unread.
    pub fn looked(&mut self, now: Instant, waited: Duration) -> Duration {
        if now - self.looked_at > HELD_UP_AFTER {
            self.fell_behind();
        } else if let Some((_, idle)) = &mut self.behind {
            *idle += waited;
        }
        self.looked_at = now;
        self.behind.take_if(|(_, idle)| *idle >= CAUGHT_UP_AFTER);
        self.unread_since().map_or(Duration::ZERO, |it| now - it)
    }

    fn unread_since(&self) -> Option<Instant> {
        self.behind.map(|(since, _)| since).or(self.paused_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pause_counts_as_unread_until_the_reader_runs_dry_again() {
        let start = Instant::now();
        let at = |millis| start + Duration::from_millis(millis);
        let mut backlog = Backlog::new(start);
        backlog.count_change();
        assert_eq!(backlog.ran_dry(at(1)), Some(PAUSE_PER_CHANGE));
        assert_eq!(backlog.looked(at(12), Duration::ZERO).as_millis(), 11);
        assert_eq!(backlog.ran_dry(at(12)), None);
        assert_eq!(backlog.looked(at(50), Duration::ZERO), Duration::ZERO);
    }

    #[test]
    fn a_reader_that_is_behind_does_not_pause() {
        let mut backlog = Backlog::new(Instant::now());
        backlog.count_change();
        backlog.fell_behind();
        assert_eq!(backlog.ran_dry(Instant::now()), None);
    }

    #[test]
    fn events_count_as_unread_from_a_hold_up_until_the_reader_has_to_wait() {
        let start = Instant::now();
        let mut backlog = Backlog::new(start);
        let mut look = |at, waited| {
            let [at, waited] = [at, waited].map(Duration::from_millis);
            backlog.looked(start + at, waited).as_millis()
        };
        assert_eq!([look(400, 400), look(700, 300)], [0, 0]);
        assert_eq!([look(3700, 3000), look(4000, 0)], [3000, 3300]);
        assert_eq!(
            [look(4200, 200), look(4400, 200), look(4401, 0)],
            [3500, 0, 0]
        );
    }
}
