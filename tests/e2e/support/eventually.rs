//! Waiting for conditions.

use std::{fmt::Debug, time::Duration};

use tokio::time::{Instant, sleep};

/// Only a failing test waits this long.
const PATIENCE: Duration = Duration::from_mins(4);

/// What a check may return: a `bool`, an `Option`, or a `Result` whose error is shown on failure.
pub trait Outcome {
    /// What a successful check yields.
    type Value;

    /// The value, or a description of the failure.
    fn into_result(self) -> Result<Self::Value, String>;
}

impl Outcome for bool {
    type Value = ();

    fn into_result(self) -> Result<(), String> {
        self.then_some(()).ok_or_else(|| "false".into())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.ok_or_else(|| "None".into())
    }
}

impl<T, E: std::fmt::Display> Outcome for Result<T, E> {
    type Value = T;

    fn into_result(self) -> Result<T, String> {
        self.map_err(|error| format!("{error:#}"))
    }
}

/// Repeats `check` until it succeeds, and returns what it found.
pub async fn eventually<O: Outcome>(what: &str, mut check: impl AsyncFnMut() -> O) -> O::Value {
    let deadline = Instant::now() + PATIENCE;
    let mut pause = Duration::from_millis(10);
    loop {
        match check().await.into_result() {
            Ok(value) => return value,
            Err(last) => assert!(
                Instant::now() < deadline,
                "gave up waiting for {what}; last saw: {last}"
            ),
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(250));
    }
}

/// Repeats `observe` until it returns `expected`.
pub async fn eventually_eq<E: Debug, T: PartialEq<E> + Debug>(
    what: &str,
    expected: E,
    mut observe: impl AsyncFnMut() -> T,
) {
    eventually(&format!("{what} to be {expected:?}"), async || {
        let seen = observe().await;
        if seen == expected {
            Ok(())
        } else {
            Err(format!("{seen:?}"))
        }
    })
    .await;
}

/// Asserts that `check` keeps succeeding for `period`. Waiting for a later event that must pass
/// through the same queue is faster and surer, where there is one.
pub async fn consistently<O: Outcome>(
    what: &str,
    period: Duration,
    mut check: impl AsyncFnMut() -> O,
) {
    let end = Instant::now() + period;
    loop {
        if let Err(seen) = check().await.into_result() {
            panic!("expected that {what}; saw: {seen}");
        }
        if Instant::now() > end {
            return;
        }
        sleep(Duration::from_millis(100)).await;
    }
}
