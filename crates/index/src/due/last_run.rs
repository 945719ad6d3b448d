//! A primary's claim or receipt.

use std::sync::Arc;

use knockon_core::{
    Barrier, Claim, Effect, Object, Receipt, Revision, RunCounters, Time, Uid, Wake,
};

use crate::store::Stores;

/// What a primary's `run` subject holds.
#[derive(Default)]
pub(crate) struct LastRun {
    pub sequence: u64,
    pub claim: Option<Box<Held>>,
    /// Under a claim it is void, and kept only because the run will likely repeat its queries.
    pub receipt: Option<Box<Receipt>>,
}

/// A claim that no receipt has replaced.
pub(crate) struct Held {
    pub claim: Claim,
    /// By this replica's own clock.
    pub lapses_at: Time,
    /// This and the rest are of the primary's wait, which goes on if the claim is released.
    pub due_since: Option<Time>,
    pub wakes: Vec<Arc<Wake>>,
    pub previous: Option<Arc<Object>>,
}

impl LastRun {
    /// The receipt, unless a claim has replaced it.
    pub fn current_receipt(&self) -> Option<&Receipt> {
        self.receipt.as_deref().filter(|_| self.claim.is_none())
    }

    /// The barriers that keep some of the receipt's queries from being evaluated.
    pub fn pending_barriers<'a>(&'a self, stores: &'a Stores) -> impl Iterator<Item = &'a Barrier> {
        self.current_receipt()
            .into_iter()
            .flat_map(|receipt| &receipt.barriers)
            .filter(|barrier| barrier.effect != Effect::Conflicted && !stores.has_reached(barrier))
    }

    /// The revision of the run that began last, and that run's counters.
    pub fn author(&self) -> Option<(&Revision, &RunCounters)> {
        let claimed = self
            .claim
            .as_deref()
            .map(|it| (&it.claim.revision, &it.claim.counters));
        claimed.or(self
            .receipt
            .as_deref()
            .map(|it| (&it.revision, &it.counters)))
    }

    pub fn uid(&self) -> Option<&Uid> {
        let claimed = self.claim.as_deref().map(|it| &it.claim.uid);
        claimed.or(self.receipt.as_deref().map(|receipt| &receipt.uid))
    }

    pub fn is_running(&self, now: Time) -> bool {
        self.claim.as_deref().is_some_and(|it| now < it.lapses_at)
    }

    pub fn failures(&self, now: Time) -> u32 {
        match (self.claim.as_deref(), &self.receipt) {
            (Some(held), _) => {
                let lapses = (held.lapses_at <= now).into();
                held.claim.counters.failures.saturating_add(lapses)
            }
            (None, receipt) => receipt.as_ref().map_or(0, |it| it.counters.failures),
        }
    }
}
