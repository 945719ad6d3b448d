//! Polling for a condition.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::time::{Instant, sleep, timeout};

/// Long enough for a cluster to start on a busy machine.
const WAIT_TIMEOUT: Duration = Duration::from_mins(3);
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(20);
pub(crate) const INTERVAL: Duration = Duration::from_millis(50);

/// Repeats `check` until it succeeds. After three minutes, fails with its last error.
pub async fn wait_for<T, F>(what: &str, mut check: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = Result<T>>,
{
    let deadline = Instant::now() + WAIT_TIMEOUT;
    loop {
        let attempt = timeout(ATTEMPT_TIMEOUT, check()).await;
        let result = attempt.unwrap_or_else(|_| Err(anyhow!("no answer")));
        if result.is_ok() || Instant::now() > deadline {
            return result.with_context(|| format!("gave up waiting for {what}"));
        }
        sleep(INTERVAL).await;
    }
}
