//! How long to wait before asking again.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::ApiError;

const SHORTEST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(4);
/// A `Retry-After` beyond this is more likely a mistake than advice.
const LONGEST_ADVICE: Duration = Duration::from_mins(1);
/// How often a read is sent again, as in client-go.
const RETRIES: u32 = 10;
/// How long a read may spend waiting to be sent again, in all.
const BUDGET: Duration = Duration::from_secs(30);

/// The failures in a row of one request.
pub struct Backoff {
    pauses: ExponentialBackoff,
    failures: u32,
    waited: Duration,
}

impl Default for Backoff {
    fn default() -> Self {
        let doubling = ExponentialBuilder::new().without_max_times();
        Self {
            pauses: doubling
                .with_min_delay(SHORTEST)
                .with_max_delay(LONGEST)
                .build(),
            failures: 0,
            waited: Duration::ZERO,
        }
    }
}

impl Backoff {
    /// How many there have been.
    pub fn failures(&self) -> u32 {
        self.failures
    }

    /// Counts a failure. The pause doubles with each, is at least what the server asks for, and has
    /// up to a quarter added at random.
    pub fn after(&mut self, error: &ApiError) -> Duration {
        let doubled = self.pauses.next().unwrap_or(LONGEST);
        let advice = error.retry_after().unwrap_or_default().min(LONGEST_ADVICE);
        let pause = doubled.max(advice).mul_f64(1.0 + fastrand::f64() / 4.0);
        self.failures = self.failures.saturating_add(1);
        self.waited = self.waited.saturating_add(pause);
        pause
    }

    /// The pause before a read is sent again, if the server asks for that and retries are left.
    pub(crate) fn retry(&mut self, error: &ApiError) -> Option<Duration> {
        let invited = match error.code()? {
            429 => true,
            500.. => error.retry_after().is_some(),
            _ => false,
        };
        let pause = self.after(error);
        (invited && self.failures <= RETRIES && self.waited <= BUDGET).then_some(pause)
    }
}

#[cfg(test)]
mod tests {
    use http::Response;

    use super::*;

    fn refusal(code: u16, retry_after: Option<&str>) -> ApiError {
        let mut answer = Response::builder().status(code);
        if let Some(seconds) = retry_after {
            answer = answer.header("retry-after", seconds);
        }
        ApiError::refusal(&answer.body(()).unwrap().into_parts().0, b"")
    }

    #[test]
    fn pauses_double_up_to_a_limit_and_differ() {
        let (mut backoff, error) = (Backoff::default(), refusal(500, None));
        let pauses: Vec<_> = (0..40).map(|_| backoff.after(&error)).collect();
        for (pause, least) in pauses.iter().zip([250, 500, 1000, 2000, 4000, 4000]) {
            assert!((least..=least * 5 / 4).contains(&pause.as_millis()));
        }
        assert!(pauses[39] <= LONGEST * 5 / 4 && pauses[39] != pauses[38]);
    }

    #[test]
    fn a_read_is_retried_only_when_invited_and_not_for_ever() {
        let retries = |code, retry_after| {
            let (mut backoff, error) = (Backoff::default(), refusal(code, retry_after));
            std::iter::from_fn(|| backoff.retry(&error)).count()
        };
        assert!((8..=10).contains(&retries(429, None)));
        assert_eq!(retries(503, Some("20")), 1);
        for (code, retry_after) in [(503, None), (403, Some("1")), (429, Some("99999"))] {
            assert_eq!(retries(code, retry_after), 0, "{code}");
        }
    }
}
