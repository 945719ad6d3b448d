//! Which primaries are paused.
//!
//! A pause changes no decision, and only keeps a due primary from being offered or claimed. Its
//! receipt, timer and trigger stay as they are, so on resuming it runs exactly if it is due.

use std::collections::BTreeMap;

use knockon_core::{ObjectName, Pause, Receipt, RunKey, Uid};

use super::{State, last_run::LastRun, operator::Operator};
use crate::store::Stores;

/// One operator's, as its status lists them. The whole operator's has the default name.
#[derive(Default)]
pub(crate) struct Pauses {
    by_primary: BTreeMap<ObjectName, Pause>,
    /// The sequence number of the record that last changed them.
    changed_at: u64,
}

impl Operator {
    /// Follows the pauses in the status of the operator's `OperatorInputs`.
    pub fn set_pauses(&mut self, stores: &Stores, sequence: u64, pauses: Vec<Pause>) {
        let new: BTreeMap<_, _> = pauses.into_iter().map(|it| (it.primary(), it)).collect();
        if new == self.pauses.by_primary {
            return;
        }
        let was_paused = self.own_pause().is_some();
        self.dirty
            .extend(new.keys().chain(self.pauses.by_primary.keys()).cloned());
        self.pauses = Pauses {
            by_primary: new,
            changed_at: sequence,
        };
        if was_paused != self.own_pause().is_some() {
            self.mark_all_dirty(stores);
        }
    }

    /// The pause of the whole operator.
    pub fn own_pause(&self) -> Option<&Pause> {
        let first = self.pauses.by_primary.values().next();
        first.filter(|it| it.is_of_operator())
    }

    pub fn is_paused(&self, stores: &Stores, name: &ObjectName) -> bool {
        let pause = self.pauses.by_primary.get(name);
        self.own_pause().is_some() || pause.is_some_and(|it| self.holds(stores, it))
    }

    /// Whether what the pause is of still exists.
    fn holds(&self, stores: &Stores, pause: &Pause) -> bool {
        let uid = || self.uid_of(stores, &pause.primary());
        pause.is_of_operator() || uid().is_some_and(|it| it.is(&pause.uid))
    }

    fn uid_of(&self, stores: &Stores, name: &ObjectName) -> Option<Uid> {
        let never_ran = LastRun::default();
        let last = self.runs.get(name).unwrap_or(&never_ran);
        Some(self.decider(stores)?.identify(name, last)?.0)
    }
}

impl State {
    /// Whether the primary or its whole operator is paused.
    pub fn is_paused(&self, key: &RunKey) -> bool {
        let operator = self.operators.get(&key.operator);
        operator.is_some_and(|it| it.is_paused(&self.stores, &key.primary))
    }

    /// The pauses that hold: the operator's own first, and then those of its primaries.
    pub fn pauses<'a>(&'a self, operator: &str) -> impl Iterator<Item = &'a Pause> + use<'a> {
        self.operators.get(operator).into_iter().flat_map(|it| {
            let pauses = it.pauses.by_primary.values();
            pauses.filter(|pause| it.holds(&self.stores, pause))
        })
    }

    /// Whether the primary of one of an operator's pauses has gone for certain. An index that lags
    /// can meet a pause before its primary, so the absence counts only once a later summary has
    /// confirmed it.
    pub fn has_outlived_primary(&self, operator: &str, pause: &Pause) -> bool {
        self.operators.get(operator).is_some_and(|it| {
            let is_confirmed = |of| self.stores.of(of).agreed_at() > it.pauses.changed_at;
            self.is_current()
                && it.declaration().is_some()
                && it.can_decide(&self.stores)
                && it.primary_type().is_none_or(is_confirmed)
                && !it.holds(&self.stores, pause)
        })
    }

    /// The UID of the primary that the key stands for, if there is one.
    pub fn uid_of(&self, key: &RunKey) -> Option<Uid> {
        let operator = self.operators.get(&key.operator)?;
        operator.uid_of(&self.stores, &key.primary)
    }

    /// The receipt of the primary's last finished run, even if a claim has replaced it since.
    pub fn last_receipt(&self, key: &RunKey) -> Option<&Receipt> {
        let operator = self.operators.get(&key.operator)?;
        operator.runs.get(&key.primary)?.receipt.as_deref()
    }
}
