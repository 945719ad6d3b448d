//! How long a claim is known to hold, and when to renew it.

use std::{collections::VecDeque, time::Duration};

use tokio::time::Instant;

const RENEWALS_PER_CLAIM: u32 = 4;

/// It counts from when a request was sent, so a slow answer can only shorten the claim.
pub(crate) struct Claim {
    length: Duration,
    pub holds_until: Instant,
    pub renew_at: Instant,
    /// When each unanswered renewal was sent.
    renewals: VecDeque<Instant>,
}

impl Claim {
    pub fn new(requested_at: Instant, length: Duration) -> Self {
        Self {
            length,
            holds_until: requested_at + length,
            renew_at: requested_at + length / RENEWALS_PER_CLAIM,
            renewals: VecDeque::new(),
        }
    }

    pub fn renewal_sent(&mut self, now: Instant) {
        self.renewals.push_back(now);
        self.renew_at = now + self.length / RENEWALS_PER_CLAIM;
    }

    /// A late answer still proves that nobody took the primary over, as a renewal is a
    /// compare-and-set.
    pub fn renewal_answered(&mut self) {
        if let Some(sent_at) = self.renewals.pop_front() {
            self.holds_until = sent_at + self.length;
        }
    }
}
