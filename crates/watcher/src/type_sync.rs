//! Publishes one type for as long as this replica has it.
//!
//! The *working* watch feeds STATE. When the declarations want more or less than it brings, a
//! *candidate* lists the type beside it, and takes over once it has caught up. So an operator that
//! is already covered never waits for another operator's list, nor fails with it.

use std::{
    future::{pending, ready},
    time::SystemTime,
};

use knockon_bus::Error;
use knockon_core::{Time, TypeKey};
use tokio::time::{Instant, sleep_until};

use crate::{
    batch::Batch,
    budget::{Allocation, Sizes},
    candidate::{Candidate, Contents},
    context::Context,
    event::{Change, Event, Start},
    plan::WatchPlan,
    published::MAX_LAG,
    publisher::{CHECKPOINT_INTERVAL, Publisher},
    queue::{EventQueue, QueueItem},
    telemetry::{self, TypeMetrics},
};

/// After any error it must be dropped, like its publisher.
pub(crate) struct TypeSync<'a> {
    context: Context,
    type_key: &'a TypeKey,
    publisher: &'a mut Publisher,
    pub metrics: TypeMetrics,
    allocation: Allocation,
    /// What the declarations ask for now.
    wanted: WatchPlan,
    working: Working,
    /// The sizes of the working watch's objects.
    sizes: Sizes,
    next: Option<Next>,
    /// The last batch since the last checkpoint was published late.
    is_late: bool,
}

struct Working {
    /// It covers those of the wanted declarations that its view is enough for.
    plan: WatchPlan,
    queue: EventQueue,
    /// It continues from objects that were listed for another plan, so a list is still needed.
    is_inherited: bool,
    /// Its objects do not fit in NATS, so only their sizes are followed.
    is_too_large: bool,
    /// The resource versions at which it began, and of its last change.
    began_at: u64,
    changed_at: u64,
}

struct Next {
    plan: WatchPlan,
    queue: EventQueue,
    candidate: Candidate,
}

/// Something to do.
pub(crate) enum Step {
    Checkpoint,
    Purge,
    Backfill,
    Working(QueueItem),
    Candidate(QueueItem),
}

impl Working {
    fn new(plan: WatchPlan, queue: EventQueue, began_at: u64) -> Self {
        Self {
            plan,
            queue,
            is_inherited: false,
            is_too_large: false,
            began_at,
            changed_at: began_at,
        }
    }

    /// Follows the type for the declarations that STATE covers, or for all if it covers none.
    fn start(
        context: &Context,
        key: &TypeKey,
        publisher: &mut Publisher,
        wanted: &WatchPlan,
    ) -> Self {
        let state = &mut publisher.state;
        state.stop_backfilling();
        let covered = wanted.only_for(key, |declaration| state.covers(declaration));
        let is_in_use = state.start(wanted) == Start::List && covered.has_readers(key);
        let plan = (if is_in_use { &covered } else { wanted }).serving(wanted);
        let inherited = is_in_use.then(|| state.inherit_for(&plan)).flatten();
        let is_inherited = inherited.is_some();
        let start = inherited.map_or_else(|| state.start(&plan), Start::Watch);
        let began_at = match &start {
            Start::Watch(version) => version.position(),
            Start::List | Start::Discover => 0,
        };
        let queue = context.list_watch(key, &plan, start, publisher.lists_from);
        Self {
            is_inherited,
            ..Self::new(plan, queue, began_at)
        }
    }
}

impl<'a> TypeSync<'a> {
    /// Publishes the first checkpoint. `sizes` are of the objects that STATE holds.
    pub async fn begin(
        context: &Context,
        type_key: &'a TypeKey,
        publisher: &'a mut Publisher,
        sizes: Sizes,
        wanted: WatchPlan,
    ) -> Result<Self, Error> {
        let mut this = Self {
            working: Working::start(context, type_key, publisher, &wanted),
            metrics: context.metrics.of(type_key),
            allocation: context.budget.allocate(type_key, sizes.total()),
            context: context.clone(),
            type_key,
            publisher,
            wanted,
            sizes,
            next: None,
            is_late: false,
        };
        if !this.allocation.may_stay_at(this.sizes.total()) {
            // NATS may be refusing every message by now, but it still takes a purge.
            this.publisher.purge_objects().await?;
            this.withdraw().await?;
        }
        this.replan();
        this.checkpoint().await?;
        Ok(this)
    }

    /// Takes in what the declarations ask for now.
    pub async fn want(&mut self, wanted: WatchPlan) -> Result<(), Error> {
        self.wanted = wanted;
        self.working.plan = self.working.plan.serving(&self.wanted);
        let plan = &self.working.plan;
        let shows_too_much = self.wanted.view.sensitive && !plan.view.sensitive;
        let is_useless = plan.digest() != self.wanted.digest() && !plan.has_readers(self.type_key);
        if shows_too_much || is_useless {
            let Self {
                context, wanted, ..
            } = self;
            self.working = Working::start(context, self.type_key, self.publisher, wanted);
            self.next = None;
        }
        self.replan();
        self.checkpoint().await
    }

    /// Waits for something to do. Dropping the future loses nothing.
    pub async fn next_step(&mut self) -> Step {
        let purge = self.publisher.next_purge();
        let candidate = async {
            match &mut self.next {
                Some(next) => next.queue.next().await,
                None => pending().await,
            }
        };
        tokio::select! {
            () = sleep_until(self.publisher.next_checkpoint) => Step::Checkpoint,
            () = sleep_until(purge.unwrap_or_else(Instant::now)), if purge.is_some() => Step::Purge,
            () = ready(()), if self.publisher.state.is_backfilling() => Step::Backfill,
            item = self.working.queue.next() => Step::Working(item),
            item = candidate => Step::Candidate(item),
        }
    }

    pub async fn take(&mut self, step: Step) -> Result<(), Error> {
        if let Step::Working(item) | Step::Candidate(item) = &step
            && let QueueItem::Other(Event::Listed(..)) = item
        {
            self.metrics.lists.inc();
            self.context.budget.measured().await;
        }
        match step {
            Step::Checkpoint => {
                self.check_budget().await?;
                if !std::mem::take(&mut self.is_late) && self.working.queue.is_empty() {
                    // The checkpoint below says so.
                    self.publisher.state.set_late(false);
                }
                self.checkpoint().await
            }
            Step::Purge => self.publisher.purge().await,
            Step::Backfill => {
                let batches = self.publisher.state.backfill(&self.working.plan);
                self.publish(batches).await
            }
            Step::Working(QueueItem::Changes(changes)) => self.on_changes(changes).await,
            Step::Working(QueueItem::Other(event)) => self.on_event(event).await,
            Step::Candidate(item) => self.on_candidate(item).await,
        }
    }

    async fn on_changes(&mut self, changes: Vec<Change>) -> Result<(), Error> {
        self.working.changed_at = changes.last().map_or(0, |it| it.version.position());
        self.sizes.apply(&changes);
        if self.working.is_too_large {
            return Ok(());
        }
        if !self.allocation.may_stay_at(self.sizes.total()) {
            return self.withdraw().await;
        }
        self.allocation.resize(self.sizes.total());
        let now = Time::from(SystemTime::now());
        self.is_late = changes
            .last()
            .is_some_and(|it| now.since(it.origin.seen_at) > MAX_LAG);
        let mut batches = vec![self.publisher.state.apply_changes(changes)];
        batches.extend(self.publisher.state.set_late(self.is_late));
        self.publish(batches).await
    }

    async fn on_event(&mut self, event: Event) -> Result<(), Error> {
        let (position, sizes) = match &event {
            Event::Listed(version, objects) => (version.position(), Sizes::of(objects.values())),
            Event::NotServed => (0, Sizes::default()),
            _ if self.working.is_too_large => return Ok(()),
            _ => return self.apply(event).await,
        };
        let (size, working) = (sizes.total(), &mut self.working);
        (working.began_at, working.changed_at) = (position, position);
        (working.is_inherited, working.is_too_large) = (false, false);
        self.sizes = sizes;
        self.replan();
        let fits = if self.allocation.is_empty() {
            self.allocation.may_enter_at(size)
        } else {
            self.allocation.may_stay_at(size)
        };
        if !fits {
            return self.withdraw().await;
        }
        self.allocation.resize(size);
        self.apply(event).await
    }

    async fn apply(&mut self, event: Event) -> Result<(), Error> {
        let (state, plan) = (&mut self.publisher.state, &self.working.plan);
        self.metrics
            .relists
            .inc_by(state.is_relist(&event, plan).into());
        let batches = state.apply(event, plan);
        self.publish(batches).await
    }

    /// Takes the type out of STATE for lack of storage. Its readers wait, so none needs the objects.
    async fn withdraw(&mut self) -> Result<(), Error> {
        let message = self.allocation.refusal(self.sizes.total());
        tracing::warn!("{message}");
        self.working.is_too_large = true;
        let batches = self.publisher.state.withdraw(message, &self.working.plan);
        self.publish(batches).await?;
        self.allocation.resize(0);
        Ok(())
    }

    /// Free storage can change even while this type does not.
    async fn check_budget(&mut self) -> Result<(), Error> {
        if let Some(Next { candidate, .. }) = &self.next
            && matches!(candidate.contents, Contents::TooLarge)
            && self.allocation.may_enter_at(candidate.sizes.total())
        {
            self.start_candidate(Instant::now());
        }
        let size = self.sizes.total();
        if self.working.is_too_large && self.allocation.may_enter_at(size) {
            let plan = self.working.plan.clone();
            let queue = self.list(&plan, Instant::now());
            self.working = Working::new(plan, queue, 0);
        } else if !self.allocation.is_empty() && !self.allocation.may_stay_at(size) {
            self.withdraw().await?;
        }
        Ok(())
    }

    /// Starts, keeps or drops the candidate. One that has not failed is left to finish, or an
    /// operator that keeps editing its declaration would hold up every new operator.
    fn replan(&mut self) {
        let (working, wanted) = (&self.working.plan, self.wanted.digest());
        if working.digest() == wanted && !self.working.is_inherited {
            self.next = None;
            return self.publisher.state.set_wait_reason(None);
        }
        let is_worth_keeping = |next: &Next| {
            let covers = next.plan.serving(&self.wanted).covers;
            let drops_nobody = working.covers.iter().all(|it| covers.contains(it));
            next.plan.digest() == wanted || (next.candidate.failure.is_none() && drops_nobody)
        };
        if !self.next.as_ref().is_some_and(is_worth_keeping) {
            self.start_candidate(Instant::now());
        }
    }

    fn start_candidate(&mut self, not_before: Instant) {
        self.next = Some(Next {
            queue: self.list(&self.wanted, not_before),
            plan: self.wanted.clone(),
            candidate: Candidate::default(),
        });
        self.publisher.state.set_wait_reason(None);
    }

    fn list(&self, plan: &WatchPlan, not_before: Instant) -> EventQueue {
        let not_before = not_before.max(self.publisher.lists_from);
        self.context
            .list_watch(self.type_key, plan, Start::List, not_before)
    }

    /// Takes in what the candidate has found, and lets it take over if it can.
    async fn on_candidate(&mut self, item: QueueItem) -> Result<(), Error> {
        let Some(Next { candidate, .. }) = &mut self.next else {
            return Ok(());
        };
        candidate.apply(item);
        let size = candidate.sizes.total();
        match &candidate.contents {
            Contents::Listed(..) if !self.allocation.may_enter_at(size) => {
                candidate.contents = Contents::TooLarge;
                candidate.failure = Some(self.allocation.refusal(size));
            }
            // Its watch might not get to the working watch's list before the next bookmark.
            Contents::Listed(reached, _) if reached.position() < self.working.began_at => {
                self.start_candidate(Instant::now() + CHECKPOINT_INTERVAL);
                return Ok(());
            }
            Contents::Listed(reached, _) if reached.position() < self.working.changed_at => {}
            Contents::Listed(..) | Contents::NotServed => return self.promote().await,
            Contents::Unknown | Contents::TooLarge => {}
        }
        let failure = candidate.failure.clone();
        let has_failed = failure.is_some();
        self.publisher.state.set_wait_reason(failure);
        if has_failed {
            self.replan();
        }
        Ok(())
    }

    async fn promote(&mut self) -> Result<(), Error> {
        let Some(next) = self.next.take() else {
            return Ok(());
        };
        let (plan, state) = (next.plan.serving(&self.wanted), &mut self.publisher.state);
        state.set_wait_reason(None);
        let (position, sizes, batches) = match next.candidate.contents {
            Contents::Listed(version, objects) => (
                version.position(),
                next.candidate.sizes,
                state.adopt(version, objects, &plan),
            ),
            _ => (0, Sizes::default(), state.apply(Event::NotServed, &plan)),
        };
        self.working = Working::new(plan, next.queue, position);
        self.allocation.resize(sizes.total());
        self.sizes = sizes;
        self.replan();
        self.publish(batches).await
    }

    async fn checkpoint(&mut self) -> Result<(), Error> {
        let checkpoint = self.publisher.state.checkpoint(&self.working.plan);
        if self.publisher.repeat(&checkpoint) {
            return Ok(());
        }
        self.publish(vec![vec![checkpoint]]).await
    }

    async fn publish(&mut self, batches: Vec<Batch>) -> Result<(), Error> {
        for mut batch in batches {
            let _spans: Vec<_> = batch.iter_mut().filter_map(telemetry::sample).collect();
            self.publisher.publish(&batch).await?;
            self.metrics.published(&batch);
        }
        Ok(())
    }
}
