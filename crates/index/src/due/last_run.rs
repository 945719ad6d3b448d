//! A primary's claim or receipt.

use knockon_core::{Barrier, Claim, Effect, Receipt, Revision, RunCounters, Time, Uid};

use crate::store::Stores;

/// What a primary's `run` subject holds.
#[derive(Default)]
pub(crate) struct LastRun {
    pub sequence: u64,
    /// The claim and when it lapses, by this replica's own clock.
    pub claim: Option<Box<(Claim, Time)>>,
    /// Under a claim it is void, and kept only because the run will likely repeat its queries.
    pub receipt: Option<Box<Receipt>>,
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
            .map(|(it, _)| (&it.revision, &it.counters));
        claimed.or(self
            .receipt
            .as_deref()
            .map(|it| (&it.revision, &it.counters)))
    }

    pub fn uid(&self) -> Option<&Uid> {
        let claimed = self.claim.as_deref().map(|(claim, _)| &claim.uid);
        claimed.or(self.receipt.as_deref().map(|receipt| &receipt.uid))
    }

    pub fn is_running(&self, now: Time) -> bool {
        self.claim.as_deref().is_some_and(|(_, lapse)| now < *lapse)
    }

    pub fn failures(&self, now: Time) -> u32 {
        match (self.claim.as_deref(), &self.receipt) {
            (Some((claim, lapse)), _) => claim
                .counters
                .failures
                .saturating_add((*lapse <= now).into()),
            (None, receipt) => receipt.as_ref().map_or(0, |it| it.counters.failures),
        }
    }
}
