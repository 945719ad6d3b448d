//! When to register the API, and when to withdraw it.

use std::time::Duration;

use tokio::time::Instant;

/// It outlasts the replacement of a lost endpoint. Kubernetes tries a namespace's deletion again after
/// as long as it has failed, so the whole delay stays under a minute.
const SILENCE_LIMIT: Duration = Duration::from_secs(15);
const MIN_PAUSE: Duration = Duration::from_secs(30);
const MAX_PAUSE: Duration = Duration::from_mins(10);

#[derive(Clone, Copy)]
pub(super) struct Observation {
    pub is_registered: bool,
    /// Through the registration if there is one, and else by proxy.
    pub answers: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Step {
    /// Have it registered, and up to date.
    Keep,
    Withdraw,
    Wait,
}

#[derive(Default)]
pub(super) struct Gate {
    silent_since: Option<Instant>,
    /// The pause after the last registration that failed although an indexer was within reach.
    pause: Duration,
    paused_until: Option<Instant>,
}

impl Gate {
    pub fn step(&mut self, seen: Observation, now: Instant) -> Step {
        match (seen.is_registered, seen.answers) {
            (true, true) => {
                *self = Self::default();
                Step::Keep
            }
            (true, false) if now - *self.silent_since.get_or_insert(now) < SILENCE_LIMIT => {
                Step::Keep
            }
            (true, false) => Step::Withdraw,
            (false, answers) => {
                // Only the registration fails, as with a wrong certificate. Each trial disturbs
                // discovery. Whichever replica withdrew it, all of them get here.
                if self.silent_since.take().is_some() && answers {
                    self.pause = (self.pause * 2).clamp(MIN_PAUSE, MAX_PAUSE);
                    self.paused_until = Some(now + self.pause);
                }
                let is_paused = self.paused_until.is_some_and(|end| now < end);
                if answers && !is_paused {
                    Step::Keep
                } else {
                    Step::Wait
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The seconds at which the API is registered or withdrawn. `answers` is given the second, and
    /// whether the API is registered.
    fn changes(seconds: u64, answers: impl Fn(u64, bool) -> bool) -> Vec<u64> {
        let (mut gate, start, mut is_registered) = (Gate::default(), Instant::now(), false);
        let is_change = |second: &u64| {
            let answers = answers(*second, is_registered);
            let now = start + Duration::from_secs(*second);
            let wanted = gate.step(
                Observation {
                    is_registered,
                    answers,
                },
                now,
            ) == Step::Keep;
            std::mem::replace(&mut is_registered, wanted) != wanted
        };
        (0..seconds).filter(is_change).collect()
    }

    #[test]
    fn what_is_out_of_reach_is_never_registered() {
        assert_eq!(changes(100, |_, _| false), [0; 0]);
    }

    #[test]
    fn a_short_silence_is_borne_and_a_long_one_ends_the_registration_until_it_is_over() {
        let answers = |second, _| !(10..20).contains(&second) && !(30..60).contains(&second);
        assert_eq!(changes(100, answers), [0, 45, 60]);
    }

    #[test]
    fn a_registration_that_never_works_is_tried_ever_more_rarely() {
        let changes = changes(250, |_, is_registered| !is_registered);
        assert_eq!(changes, [0, 16, 47, 63, 124, 140]);
    }
}
