//! What the templates of one policy may use up in one evaluation.

use std::cell::Cell;
use std::time::{Duration, Instant};

use super::error::Result;

const MAX_STEPS: usize = 1_000_000;
const MAX_COMPUTED_BYTES: usize = 32 << 20;
const MAX_SLOW_CALLS: usize = 4;
/// Steps and bytes run out long before this, except in a costly regular expression.
const MAX_TIME: Duration = Duration::from_secs(10);
/// Finding primes takes a random time. This is far above the usual, so that chance does not decide
/// whether a policy is valid.
const MAX_KEY_TIME: Duration = Duration::from_mins(1);
const MAX_VALUE_DEPTH: usize = 100;

/// What an item of a list or a dict counts as, apart from its text.
pub const ITEM_BYTES: usize = 32;
/// Reading this much text counts as a step.
pub const BYTES_PER_STEP: usize = 128;

pub struct Budget {
    steps: Cell<usize>,
    bytes: Cell<usize>,
    slow_calls: Cell<usize>,
    deadline: Cell<Instant>,
    key_time: Cell<Duration>,
}

impl Budget {
    pub fn new() -> Self {
        Self {
            steps: MAX_STEPS.into(),
            bytes: MAX_COMPUTED_BYTES.into(),
            slow_calls: MAX_SLOW_CALLS.into(),
            deadline: (Instant::now() + MAX_TIME).into(),
            key_time: MAX_KEY_TIME.into(),
        }
    }

    pub fn step(&self, steps: usize) -> Result<()> {
        if Instant::now() > self.deadline.get() {
            return Err(format!(
                "the policy's templates take more than {MAX_TIME:?}"
            ));
        }
        take(&self.steps, steps)
            .ok_or_else(|| format!("the policy's templates take more than {MAX_STEPS} steps"))
    }

    /// A function whose result can be much larger than its arguments calls this before it allocates.
    pub fn spend(&self, bytes: usize) -> Result<()> {
        take(&self.bytes, bytes).ok_or_else(|| {
            format!("the policy's templates compute more than {MAX_COMPUTED_BYTES} bytes")
        })
    }

    /// For a password hash or a new key, which are slow on purpose.
    pub fn slow_call(&self) -> Result<()> {
        take(&self.slow_calls, 1).ok_or_else(|| {
            format!(
                "the policy's templates make more than {MAX_SLOW_CALLS} keys or password hashes"
            )
        })
    }

    /// One step into a value. A dict can be made to hold itself, so this is what ends a walk of it.
    pub fn descend(&self, depth: usize) -> Result<usize> {
        self.step(1)?;
        if depth == MAX_VALUE_DEPTH {
            return Err(format!(
                "a value is nested more than {MAX_VALUE_DEPTH} deep"
            ));
        }
        Ok(depth + 1)
    }

    /// Runs `search` on the time allowed for keys. It gets the instant at which it must give up.
    pub fn search_for_key<T>(
        &self,
        search: impl FnOnce(Instant) -> Option<T>,
    ) -> Result<Option<T>> {
        let deadline = Instant::now() + self.key_time.get();
        let key = self.off_the_clock(|| search(deadline));
        self.key_time
            .set(deadline.saturating_duration_since(Instant::now()));
        if key.is_none() && self.key_time.get().is_zero() {
            return Err(format!(
                "the policy's templates take more than {MAX_KEY_TIME:?} to make RSA keys"
            ));
        }
        Ok(key)
    }

    /// Stops the clock while `wait` runs.
    pub fn off_the_clock<T>(&self, wait: impl FnOnce() -> T) -> T {
        let start = Instant::now();
        let result = wait();
        self.deadline.set(self.deadline.get() + start.elapsed());
        result
    }
}

fn take(left: &Cell<usize>, amount: usize) -> Option<()> {
    left.get().checked_sub(amount).map(|rest| left.set(rest))
}

pub const MAX_OUTPUT_BYTES: usize = 256 << 10;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_search_for_a_key_that_runs_out_of_time_says_so() {
        let budget = Budget::new();
        let search = |deadline| (Instant::now() < deadline).then_some("key");
        assert_eq!(budget.search_for_key(search), Ok(Some("key")));
        budget.key_time.set(Duration::ZERO);
        assert!(
            budget
                .search_for_key(search)
                .unwrap_err()
                .contains("60s to make RSA keys")
        );
    }

    #[test]
    fn no_step_is_taken_after_the_deadline() {
        let budget = Budget::new();
        assert_eq!(budget.step(1), Ok(()));
        budget
            .deadline
            .set(budget.deadline.get().checked_sub(2 * MAX_TIME).unwrap());
        assert!(budget.step(1).unwrap_err().contains("more than 10s"));
    }
}
