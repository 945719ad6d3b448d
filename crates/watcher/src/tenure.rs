//! Publishes one type for as long as this replica has it.
//!
//! The *working* watch feeds STATE. When the declarations want more or less than it brings, a
//! *candidate* lists the type beside it, and takes over once it has caught up. So those who are
//! covered never wait for another operator's list, and never hear of its failure.

use std::{
    future::{pending, ready},
    time::SystemTime,
};

use knockon_bus::Error;
use knockon_core::{Time, TypeKey};
use tokio::time::{Instant, sleep_until};

use crate::{
    Context,
    candidate::{Candidate, Contents},
    inbox::{Arrival, Inbox},
    plan::Plan,
    published::{Batch, Change, Event, MOST_LAG, Start},
    publisher::{CHECKPOINT_INTERVAL, Publisher},
    room::{Share, Sizes},
    source,
    telemetry::{self, TypeMetrics},
};

/// After any error it must be dropped, like its publisher.
pub(crate) struct Tenure<'a> {
    context: Context,
    type_key: &'a TypeKey,
    publisher: &'a mut Publisher,
    pub metrics: TypeMetrics,
    share: Share,
    /// What the declarations ask for now.
    wanted: Plan,
    working: Working,
    /// Of the working watch's objects.
    sizes: Sizes,
    next: Option<Next>,
    /// The last batch since the last checkpoint was published late.
    is_late: bool,
}

struct Working {
    /// It covers those of the wanted declarations that its view is enough for.
    plan: Plan,
    inbox: Inbox,
    /// It went on from objects that were listed for another plan.
    is_borrowed: bool,
    /// Its objects do not fit in NATS, so only their sizes are followed.
    is_too_large: bool,
    /// The resource versions at which it began, and of its last change.
    began_at: u64,
    changed_at: u64,
}

struct Next {
    plan: Plan,
    inbox: Inbox,
    candidate: Candidate,
}

/// Something to do.
pub(crate) enum Step {
    Checkpoint,
    Purge,
    Backfill,
    Working(Arrival),
    Candidate(Arrival),
}

impl Working {
    fn new(plan: Plan, inbox: Inbox, began_at: u64) -> Self {
        Self {
            plan,
            inbox,
            is_borrowed: false,
            is_too_large: false,
            began_at,
            changed_at: began_at,
        }
    }

    /// Follows the type for those whom STATE covers, or if there are none, for all who want it.
    fn start(context: &Context, key: &TypeKey, publisher: &mut Publisher, wanted: &Plan) -> Self {
        let state = &mut publisher.published;
        state.stop_backfilling();
        let covered = wanted.only_for(key, |declaration| state.covers(declaration));
        let is_in_use = state.start(wanted) == Start::List && covered.has_readers(key);
        let plan = (if is_in_use { &covered } else { wanted }).serving(wanted);
        let borrowed = is_in_use.then(|| state.borrow_for(&plan)).flatten();
        let is_borrowed = borrowed.is_some();
        let start = borrowed.map_or_else(|| state.start(&plan), Start::Watch);
        let began_at = match &start {
            Start::Watch(version) => version.position(),
            Start::List | Start::Discover => 0,
        };
        let events = source::follow(context, key, &plan, start, publisher.lists_from);
        Self {
            is_borrowed,
            ..Self::new(plan, Inbox::new(events), began_at)
        }
    }
}

impl<'a> Tenure<'a> {
    /// Publishes the first checkpoint. `sizes` are of the objects that STATE holds.
    pub async fn begin(
        context: &Context,
        type_key: &'a TypeKey,
        publisher: &'a mut Publisher,
        sizes: Sizes,
        wanted: Plan,
    ) -> Result<Self, Error> {
        let mut this = Self {
            working: Working::start(context, type_key, publisher, &wanted),
            metrics: context.metrics.of(type_key),
            share: context.room.share(type_key, sizes.total()),
            context: context.clone(),
            type_key,
            publisher,
            wanted,
            sizes,
            next: None,
            is_late: false,
        };
        if !this.share.may_stay_at(this.sizes.total()) {
            // NATS may be refusing every message by now, but it still takes a purge.
            this.publisher.purge_objects().await?;
            this.withdraw().await?;
        }
        this.replan();
        this.checkpoint().await?;
        Ok(this)
    }

    /// Takes in what the declarations ask for now.
    pub async fn want(&mut self, wanted: Plan) -> Result<(), Error> {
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
                Some(next) => next.inbox.next().await,
                None => pending().await,
            }
        };
        tokio::select! {
            () = sleep_until(self.publisher.next_checkpoint) => Step::Checkpoint,
            () = sleep_until(purge.unwrap_or_else(Instant::now)), if purge.is_some() => Step::Purge,
            () = ready(()), if self.publisher.published.is_backfilling() => Step::Backfill,
            arrival = self.working.inbox.next() => Step::Working(arrival),
            arrival = candidate => Step::Candidate(arrival),
        }
    }

    pub async fn take(&mut self, step: Step) -> Result<(), Error> {
        if let Step::Working(arrival) | Step::Candidate(arrival) = &step
            && let Arrival::Other(Event::Listed(..)) = arrival
        {
            self.metrics.lists.inc();
            self.context.room.measured().await;
        }
        match step {
            Step::Checkpoint => {
                self.check_room().await?;
                if !std::mem::take(&mut self.is_late) && self.working.inbox.is_empty() {
                    // The checkpoint below says so.
                    self.publisher.published.set_late(false);
                }
                self.checkpoint().await
            }
            Step::Purge => self.publisher.purge().await,
            Step::Backfill => {
                let batches = self.publisher.published.backfill(&self.working.plan);
                self.publish(batches).await
            }
            Step::Working(Arrival::Changes(changes)) => self.changed(changes).await,
            Step::Working(Arrival::Other(event)) => self.happened(event).await,
            Step::Candidate(arrival) => self.prepare(arrival).await,
        }
    }

    async fn changed(&mut self, changes: Vec<Change>) -> Result<(), Error> {
        self.working.changed_at = changes.last().map_or(0, |it| it.version.position());
        self.sizes.apply(&changes);
        if self.working.is_too_large {
            return Ok(());
        }
        if !self.share.may_stay_at(self.sizes.total()) {
            return self.withdraw().await;
        }
        self.share.resize(self.sizes.total());
        let now = Time::from(SystemTime::now());
        self.is_late = changes
            .last()
            .is_some_and(|it| now.since(it.origin.seen_at) > MOST_LAG);
        let mut batches = vec![self.publisher.published.apply_changes(changes)];
        batches.extend(self.publisher.published.set_late(self.is_late));
        self.publish(batches).await
    }

    async fn happened(&mut self, event: Event) -> Result<(), Error> {
        let (position, sizes) = match &event {
            Event::Listed(version, objects) => (version.position(), Sizes::of(objects.values())),
            Event::NotServed => (0, Sizes::default()),
            _ if self.working.is_too_large => return Ok(()),
            _ => return self.apply(event).await,
        };
        let (size, working) = (sizes.total(), &mut self.working);
        (working.began_at, working.changed_at) = (position, position);
        (working.is_borrowed, working.is_too_large) = (false, false);
        self.sizes = sizes;
        self.replan();
        let fits = if self.share.is_empty() {
            self.share.may_enter_at(size)
        } else {
            self.share.may_stay_at(size)
        };
        if !fits {
            return self.withdraw().await;
        }
        self.share.resize(size);
        self.apply(event).await
    }

    async fn apply(&mut self, event: Event) -> Result<(), Error> {
        let (published, plan) = (&mut self.publisher.published, &self.working.plan);
        self.metrics
            .relists
            .inc_by(published.is_relist(&event, plan).into());
        let batches = published.apply(event, plan);
        self.publish(batches).await
    }

    /// Takes the type out of STATE for lack of room. Its readers wait, so the objects serve nobody.
    async fn withdraw(&mut self) -> Result<(), Error> {
        let message = self.share.refusal(self.sizes.total());
        tracing::warn!("{message}");
        self.working.is_too_large = true;
        let batches = self
            .publisher
            .published
            .withdraw(message, &self.working.plan);
        self.publish(batches).await?;
        self.share.resize(0);
        Ok(())
    }

    /// The room changes also when this type does not.
    async fn check_room(&mut self) -> Result<(), Error> {
        if let Some(Next { candidate, .. }) = &self.next
            && matches!(candidate.contents, Contents::TooLarge)
            && self.share.may_enter_at(candidate.sizes.total())
        {
            self.start_candidate(Instant::now());
        }
        let size = self.sizes.total();
        if self.working.is_too_large && self.share.may_enter_at(size) {
            let plan = self.working.plan.clone();
            let inbox = self.list(&plan, Instant::now());
            self.working = Working::new(plan, inbox, 0);
        } else if !self.share.is_empty() && !self.share.may_stay_at(size) {
            self.withdraw().await?;
        }
        Ok(())
    }

    /// Starts, keeps or drops the candidate. One that is getting on is left to finish, or an operator
    /// that keeps editing would hold up every newcomer.
    fn replan(&mut self) {
        let (working, wanted) = (&self.working.plan, self.wanted.digest());
        if working.digest() == wanted && !self.working.is_borrowed {
            self.next = None;
            return self.publisher.published.explain_wait(None);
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
            inbox: self.list(&self.wanted, not_before),
            plan: self.wanted.clone(),
            candidate: Candidate::default(),
        });
        self.publisher.published.explain_wait(None);
    }

    fn list(&self, plan: &Plan, not_before: Instant) -> Inbox {
        let not_before = not_before.max(self.publisher.lists_from);
        let events = source::follow(&self.context, self.type_key, plan, Start::List, not_before);
        Inbox::new(events)
    }

    /// Takes in what the candidate has found, and lets it take over if it can.
    async fn prepare(&mut self, arrival: Arrival) -> Result<(), Error> {
        let Some(Next { candidate, .. }) = &mut self.next else {
            return Ok(());
        };
        candidate.apply(arrival);
        let size = candidate.sizes.total();
        match &candidate.contents {
            Contents::Listed(..) if !self.share.may_enter_at(size) => {
                candidate.contents = Contents::TooLarge;
                candidate.failure = Some(self.share.refusal(size));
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
        self.publisher.published.explain_wait(failure);
        if has_failed {
            self.replan();
        }
        Ok(())
    }

    async fn promote(&mut self) -> Result<(), Error> {
        let Some(next) = self.next.take() else {
            return Ok(());
        };
        let (plan, published) = (
            next.plan.serving(&self.wanted),
            &mut self.publisher.published,
        );
        published.explain_wait(None);
        let (position, sizes, batches) = match next.candidate.contents {
            Contents::Listed(version, objects) => (
                version.position(),
                next.candidate.sizes,
                published.adopt(version, objects, &plan),
            ),
            _ => (
                0,
                Sizes::default(),
                published.apply(Event::NotServed, &plan),
            ),
        };
        self.working = Working::new(plan, next.inbox, position);
        self.share.resize(sizes.total());
        self.sizes = sizes;
        self.replan();
        self.publish(batches).await
    }

    async fn checkpoint(&mut self) -> Result<(), Error> {
        let checkpoint = self.publisher.published.checkpoint(&self.working.plan);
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
