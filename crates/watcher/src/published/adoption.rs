//! Moving a synced type from one plan to another, without a pause for those whom both cover.

use std::{collections::BTreeMap, sync::Arc};

use knockon_core::{Coverage, Digest, Object, ObjectName, SyncState, Version};

use super::{Batch, PublishedState, Wanted};
use crate::plan::Plan;

/// Stands for the plan while the objects are of more than one.
const MIXED: Digest = Digest(0);

impl PublishedState {
    /// Whether the published objects were listed for this declaration.
    pub(crate) fn covers(&self, declaration: &Coverage) -> bool {
        self.checkpoint.covers.contains(declaration)
    }

    /// Lets a watch for `plan` go on from objects that were listed for another, which is good enough
    /// for the declarations that both cover. Returns where, if that is possible and necessary.
    pub(crate) fn borrow_for(&mut self, plan: &Plan) -> Option<Version> {
        let checkpoint = &mut self.checkpoint;
        if checkpoint.state != SyncState::Synced || checkpoint.plan == plan.digest() {
            return None;
        }
        checkpoint.plan = MIXED;
        checkpoint.sensitive |= plan.view.sensitive;
        Some(checkpoint.progress.version.clone())
    }

    /// Sets what the checkpoints of a synced type tell the declarations that they do not cover.
    pub(crate) fn explain_wait(&mut self, obstacle: Option<String>) {
        self.obstacle = obstacle;
    }

    /// Moves to the list of a new plan, which has every change that has been published. A synced type
    /// stays so: only what is newer goes out now, and the rest by [`PublishedState::backfill`].
    pub(crate) fn adopt(
        &mut self,
        version: Version,
        listed: BTreeMap<ObjectName, Arc<Object>>,
        plan: &Plan,
    ) -> Vec<Batch> {
        if self.checkpoint.state != SyncState::Synced {
            return self.relist(version, listed, plan);
        }
        let reached = self.checkpoint.progress.version.position();
        let wanted = self.wanted_by(listed).into_iter();
        let (newer, rest): (Wanted, Wanted) = wanted.partition(|(name, object)| match object {
            // Without numbers for versions, any object may be newer.
            Some(object) => !(1..=reached).contains(&object.version.position()),
            None => plan.view.covers(name),
        });
        self.checkpoint.plan = MIXED;
        self.checkpoint.sensitive |= plan.view.sensitive;
        self.checkpoint.covers.retain(|it| plan.covers.contains(it));
        let mut batches = self.in_batches(newer);
        self.advance(version);
        self.backlog = Some(rest);
        batches.push(vec![self.snapshot()]);
        batches
    }

    pub(crate) fn is_backfilling(&self) -> bool {
        self.backlog.is_some()
    }

    /// Gives up an adopted list, whose watch has ended.
    pub(crate) fn stop_backfilling(&mut self) {
        self.backlog = None;
    }

    /// The next part of an adopted list. After the last, its plan's declarations are covered.
    pub(crate) fn backfill(&mut self, plan: &Plan) -> Vec<Batch> {
        let Some(mut backlog) = self.backlog.take() else {
            return Vec::new();
        };
        let deltas = self.next_deltas(&mut std::iter::from_fn(|| backlog.pop_first()));
        let mut batches = vec![self.ending_in_progress(deltas)];
        if backlog.is_empty() {
            batches.push(self.complete(plan));
        } else {
            self.backlog = Some(backlog);
        }
        batches
    }
}
