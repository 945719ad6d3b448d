//! Divides NATS's storage among the types, so that STATE never reaches its limit.
//!
//! Each type must leave free space in proportion to its own size. So the largest runs out first,
//! while the others, checkpoints, claims and receipts still fit. Replicas need no coordination.

use std::{collections::HashMap, convert::Infallible, sync::Arc, time::Duration};

use futures::TryFutureExt;
use knockon_bus::{
    Bus,
    storage::{self, stored_size},
};
use knockon_core::{Object, ObjectName, TypeKey, describe};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use crate::event::Change;

const MEASURE_INTERVAL: Duration = Duration::from_secs(2);
const PROBE_INTERVAL: Duration = Duration::from_secs(5);
/// A list waits this long for the first measurement, and its type's checkpoints with it.
const FIRST_MEASUREMENT_TIMEOUT: Duration = Duration::from_secs(3);
/// A published type must leave its own size, divided by this, free.
const MARGIN_TO_STAY: u64 = 8;
/// A new type must leave more, or one at the limit would be added and withdrawn in turn.
const MARGIN_TO_ENTER: u64 = 4;
/// A type smaller than the limit divided by this is never withdrawn to make space for others.
const SMALL: u64 = 16;

/// What a replica knows of NATS's storage.
#[derive(Clone, Default)]
pub(crate) struct StorageBudget {
    account: Arc<Mutex<Account>>,
    measured: CancellationToken,
}

#[derive(Default)]
struct Account {
    limit: Option<u64>,
    /// What this replica's types take, or will once they are published.
    own: u64,
    /// The rest of STATE, when it was last measured.
    foreign: u64,
    /// The servers' limit may have changed since it was probed.
    needs_probe: bool,
    /// Whether the servers and the account have both been asked for their limit.
    is_limit_known: bool,
    is_on_disk: bool,
}

impl Account {
    /// Whether a type may go from `held` bytes to `size`.
    fn allows(&self, held: u64, size: u64, margin: u64) -> bool {
        let used = self.foreign + self.own - held + size;
        self.limit.is_none_or(|limit| {
            used + size / margin <= limit || (size <= held && size < limit / SMALL)
        })
    }
}

impl StorageBudget {
    /// Keeps up with STATE's size and NATS's limits.
    pub async fn measure(&self, bus: &Bus) -> Infallible {
        let (mut server_limit, mut next_probe) = (None, Instant::now());
        let mut has_probed = false;
        self.request_probe();
        loop {
            if Instant::now() >= next_probe && std::mem::take(&mut self.account.lock().needs_probe)
            {
                // Of two replicas that probe at once, one deletes the stream under the other.
                match storage::server_limit(bus)
                    .or_else(|_| storage::server_limit(bus))
                    .await
                {
                    Ok(limit) => (server_limit, has_probed) = (limit, true),
                    Err(error) => {
                        tracing::warn!(error = describe(&error), "NATS's limit is unknown");
                        self.request_probe();
                    }
                }
                next_probe = Instant::now() + PROBE_INTERVAL;
            }
            // Each type's watcher already reports an unreachable NATS.
            if let Ok(usage) = storage::usage(bus).await {
                let mut account = self.account.lock();
                account.limit = server_limit.into_iter().chain(usage.allowed).min();
                (account.is_limit_known, account.is_on_disk) = (has_probed, usage.is_on_disk);
                account.foreign = usage.used.saturating_sub(account.own);
            }
            self.measured.cancel();
            sleep(MEASURE_INTERVAL).await;
        }
    }

    /// Has the servers' limit probed again soon.
    pub fn request_probe(&self) {
        self.account.lock().needs_probe = true;
    }

    /// Whether STATE is well under its limit.
    pub fn is_spacious(&self) -> bool {
        let account = self.account.lock();
        let used = account.own + account.foreign;
        account
            .limit
            .is_none_or(|limit| used + limit / SMALL <= limit)
    }

    /// The bytes of disk that STATE leaves, or will once this replica's types are published; `None`
    /// until the limit is known.
    pub fn free_on_disk(&self) -> Option<u64> {
        let account = self.account.lock();
        let limit = account.limit.filter(|_| account.is_on_disk);
        let limit = limit.unwrap_or(u64::MAX);
        let free = limit.saturating_sub(account.own + account.foreign);
        account.is_limit_known.then_some(free)
    }

    /// Waits for the first measurement, but not for long.
    pub async fn measured(&self) {
        let _ = timeout(FIRST_MEASUREMENT_TIMEOUT, self.measured.cancelled()).await;
    }

    /// The allocation of a type that has `held` bytes in STATE already.
    pub fn allocate(&self, type_key: &TypeKey, held: u64) -> Allocation {
        let mut account = self.account.lock();
        account.own += held;
        account.foreign = account.foreign.saturating_sub(held);
        Allocation {
            budget: self.clone(),
            held,
            // Without the declarations, no status could report the shortage.
            is_exempt: *type_key == TypeKey::declarations(),
        }
    }
}

/// One type's part of the [`StorageBudget`].
pub(crate) struct Allocation {
    budget: StorageBudget,
    held: u64,
    is_exempt: bool,
}

impl Allocation {
    /// Whether the objects that are being followed may take `size` bytes.
    pub fn may_stay_at(&self, size: u64) -> bool {
        self.allows(size, MARGIN_TO_STAY)
    }

    /// Whether a first or a wider list may take `size` bytes.
    pub fn may_enter_at(&self, size: u64) -> bool {
        size <= self.held || self.allows(size, MARGIN_TO_ENTER)
    }

    fn allows(&self, size: u64, margin: u64) -> bool {
        let mut account = self.budget.account.lock();
        let is_allowed = self.is_exempt || account.allows(self.held, size, margin);
        account.needs_probe |= !is_allowed;
        is_allowed
    }

    pub fn is_empty(&self) -> bool {
        self.held == 0
    }

    pub fn resize(&mut self, size: u64) {
        let mut account = self.budget.account.lock();
        account.own = account.own - self.held + size;
        self.held = size;
    }

    /// Why `size` bytes were not allowed.
    pub fn refusal(&self, size: u64) -> String {
        let limit = self.budget.account.lock().limit.unwrap_or_default();
        let [size, limit] = [size, limit].map(|bytes| {
            let tenths = (bytes * 10 + (1 << 19)) >> 20;
            format!("{}.{} MiB", tenths / 10, tenths % 10)
        });
        format!(
            "its objects need {size}, which leaves too little for everything else under NATS's \
             storage limit of {limit}; raise the limit, narrow the inputs or delete objects"
        )
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let mut account = self.budget.account.lock();
        account.own -= self.held;
        account.foreign += self.held;
    }
}

/// What each of a type's objects takes in STATE, or would.
#[derive(Default)]
pub(crate) struct Sizes {
    each: HashMap<ObjectName, u64>,
    total: u64,
}

impl Sizes {
    pub fn of<'a>(objects: impl Iterator<Item = &'a Object>) -> Self {
        let mut sizes = Self::default();
        objects.for_each(|object| sizes.set(&object.name, Some(object)));
        sizes
    }

    pub fn set(&mut self, name: &ObjectName, object: Option<&Object>) {
        let new = object.map(stored_size);
        let old = match new {
            Some(size) => self.each.insert(name.clone(), size),
            None => self.each.remove(name),
        };
        self.total = self.total + new.unwrap_or(0) - old.unwrap_or(0);
    }

    pub fn apply(&mut self, changes: &[Change]) {
        for change in changes {
            self.set(&change.name, change.object.as_deref());
        }
    }

    pub fn total(&self) -> u64 {
        self.total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Allocations of these sizes under a limit of 9,000 bytes.
    fn allocations<const N: usize>(sizes: [u64; N]) -> [Allocation; N] {
        let budget = StorageBudget::default();
        budget.account.lock().limit = Some(9000);
        sizes.map(|size| budget.allocate(&TypeKey::local("", "v1", "things"), size))
    }

    #[test]
    fn a_large_type_runs_out_while_a_small_one_can_still_grow() {
        let [large, mut small] = allocations([7000, 900]);
        assert!(large.may_stay_at(7200) && !large.may_stay_at(7201));
        assert!(small.may_stay_at(1700));
        small.resize(1700);
        assert!(!large.may_stay_at(7000));
    }

    #[test]
    fn a_type_that_has_left_does_not_come_back_at_the_same_size() {
        let [mut large] = allocations([8000]);
        assert!(large.may_stay_at(8000) && !large.may_stay_at(8001));
        large.resize(0);
        assert!(!large.may_enter_at(7201) && large.may_enter_at(7200));
    }

    #[test]
    fn over_the_limit_only_large_types_make_way() {
        let [large, small] = allocations([20_000, 500]);
        assert!(!large.may_stay_at(20_000) && small.may_stay_at(500));
    }
}
