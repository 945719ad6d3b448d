//! Asks the API server whether each operator may read what it declares, and plans accordingly.

mod options;
mod rbac;
mod review;

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use futures::{StreamExt, future::OptionFuture};
use knockon_core::{Denial, Object, TypeKey, describe};
use knockon_kube::{ApiError, Backoff};
use knockon_runtime::{Retry, Service};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use tokio_util::task::AbortOnDropHandle;

pub(crate) use self::options::Options;
use self::{
    rbac::{Listing, RbacVersions},
    review::{REVIEW_TIMEOUT, Verdict},
};
use crate::{
    heartbeats::{Covers, Heartbeats},
    plan::{RequiredAccess, WatchPlan, plans},
};

const CONCURRENT_REVIEWS: usize = 8;
/// Reviewing this many rights costs the API server less than listing its roles and bindings.
const FEW_RIGHTS: usize = 16;
/// The watches resume in this time, and the reviews of inherited rights would slow them down.
const INHERITED_FOR: Duration = Duration::from_secs(1);
/// Roles and declarations are applied together, so a first denial is often out of date at once.
const FIRST_RECHECK: Duration = Duration::from_millis(200);
const LONGEST_RECHECK: Duration = Duration::from_secs(5);
/// A right stands for this many intervals in which the API server gives no decision.
const INTERVALS_UNCONFIRMED: u32 = 10;

pub(crate) type Declarations = Option<Vec<Arc<Object>>>;
pub(crate) type Plans = BTreeMap<TypeKey, WatchPlan>;

struct AccessDecision {
    verdict: Verdict,
    /// `None` if it is inherited from another replica's checkpoints.
    reviewed_at: Option<Instant>,
    /// When it was last reviewed, or found to rest on unchanged roles and bindings.
    reached_at: Instant,
    stands_for: Duration,
}

impl AccessDecision {
    fn is_upheld_by(&self, rbac: &RbacVersions, interval: Duration) -> bool {
        match (&self.verdict, self.reviewed_at) {
            (Verdict::Allowed(grounds), Some(at)) => rbac.uphold(grounds, at, interval / 3),
            _ => false,
        }
    }
}

struct Undecided {
    reason: String,
    retry_at: Instant,
    backoff: Backoff,
}

pub(crate) struct AccessChecker {
    service: Service,
    options: Options,
    decisions: BTreeMap<RequiredAccess, AccessDecision>,
    /// The access whose last review had an evaluation error.
    undecided: BTreeMap<RequiredAccess, Undecided>,
    heartbeats: Heartbeats,
    rbac: RbacVersions,
    next_comparison: Instant,
    /// It runs beside the reviews, so that a slow list puts none off.
    listing: Option<AbortOnDropHandle<Option<Listing>>>,
}

impl AccessChecker {
    pub fn new(service: Service, options: Options, heartbeats: Heartbeats) -> Self {
        Self {
            heartbeats,
            rbac: RbacVersions::default(),
            listing: None,
            next_comparison: Instant::now() + options.access_review_interval,
            service,
            options,
            decisions: BTreeMap::new(),
            undecided: BTreeMap::new(),
        }
    }

    /// Keeps `planned` in step with `declared` and with the cluster's RBAC.
    pub async fn plan(
        mut self,
        mut declared: watch::Receiver<Declarations>,
        planned: watch::Sender<Plans>,
    ) -> Infallible {
        let _ = declared.wait_for(Option::is_some).await;
        let reviews = self.service.dependency("access reviews");
        let mut retry = Retry::default();
        let mut inheritance = self.heartbeats.reviewed_covers().await;
        loop {
            let declarations = declared.borrow_and_update().clone().unwrap_or_default();
            let declarations: Vec<_> = declarations.iter().map(Arc::as_ref).collect();
            if let Some((covers, due_at)) = inheritance.take() {
                self.inherit(&declarations, &covers, due_at);
            }
            let mut required = BTreeSet::new();
            plans(&declarations, |wanted| {
                required.insert(wanted);
                None
            });
            let next_review = match self.refresh(&required).await {
                Ok(()) => {
                    reviews.met();
                    self.heartbeats.set_reviews_due(self.first_grant_expiry());
                    planned.send_replace(self.plans(&declarations));
                    Some(self.next_expiry(&required))
                }
                // Planning without a decision would empty types that are in use.
                Err(error) => {
                    let reason = format!("access reviews: {}", describe(&error));
                    planned.send_if_modified(|plans| self.suspend(plans, &reason));
                    reviews.waiting(reason);
                    None
                }
            };
            let pause = async {
                match next_review {
                    Some(at) => sleep_until(at).await,
                    None => retry.pause().await,
                }
            };
            tokio::select! {
                Ok(()) = declared.changed() => {}
                () = pause => {}
                Some(listing) = OptionFuture::from(self.listing.as_mut()) => {
                    self.listing = None;
                    if let Ok(Some(listing)) = listing {
                        self.extend_rights(listing);
                    }
                }
            }
        }
    }

    /// Goes on serving those whom another replica was serving, until their rights have been reviewed.
    /// That begins no later than `due_at`, when the other would have begun.
    fn inherit(&mut self, declarations: &[&Object], covers: &Covers, due_at: Instant) {
        let reached_at = Instant::now();
        let stands_for = INHERITED_FOR.min(due_at.saturating_duration_since(reached_at));
        for &declaration in declarations {
            plans(&[declaration], |wanted| {
                let is_served = covers.get(&wanted.type_key)?.contains(&declaration.into());
                // For a further cluster, this replica's own flags decide.
                if is_served && wanted.type_key.cluster.is_empty() {
                    let decision = AccessDecision {
                        verdict: Verdict::Allowed(None),
                        reviewed_at: None,
                        reached_at,
                        stands_for,
                    };
                    self.decisions.insert(wanted, decision);
                }
                None
            });
        }
    }

    /// An operator without a decision is not served. What it declares is still watched, so that no
    /// relist follows when its reviews work again.
    fn plans(&self, declarations: &[&Object]) -> Plans {
        let denial =
            |wanted: &RequiredAccess| self.decisions.get(wanted)?.verdict.missing().cloned();
        let mut watched = plans(declarations, |wanted| denial(&wanted));
        if !self.undecided.is_empty() {
            let served = plans(declarations, |it| {
                denial(&it).or_else(|| self.undecided_reason(&it))
            });
            for (watched, served) in watched.values_mut().zip(served.into_values()) {
                (watched.covers, watched.denials) = (served.covers, served.denials);
            }
        }
        watched
    }

    /// Why there is no decision, unless an earlier one still stands.
    fn undecided_reason(&self, wanted: &RequiredAccess) -> Option<String> {
        let undecided = self.undecided.get(wanted)?;
        let stands = self
            .decisions
            .get(wanted)
            .is_some_and(|it| !self.is_overdue(it));
        (!stands).then(|| undecided.reason.clone())
    }

    fn is_overdue(&self, decision: &AccessDecision) -> bool {
        let intervals = decision.reviewed_at.map_or(1, |_| INTERVALS_UNCONFIRMED);
        decision.reached_at.elapsed() > self.options.access_review_interval * intervals
    }

    /// When `wanted` is to be reviewed again; `None` if it never has been.
    fn expiry(&self, wanted: &RequiredAccess) -> Option<Instant> {
        let retry = self.undecided.get(wanted).map(|it| it.retry_at);
        retry.or_else(|| {
            self.decisions
                .get(wanted)
                .map(|it| it.reached_at + it.stands_for)
        })
    }

    /// Reviews those of `required` that are due, and forgets all others.
    async fn refresh(&mut self, required: &BTreeSet<RequiredAccess>) -> Result<(), ApiError> {
        self.decisions.retain(|wanted, _| required.contains(wanted));
        self.undecided.retain(|wanted, _| required.contains(wanted));
        if self.has_rights_to_compare() && self.next_comparison <= Instant::now() {
            self.start_listing();
        }
        let now = Instant::now();
        let due = required
            .iter()
            .filter(|wanted| self.expiry(wanted).is_none_or(|at| at <= now));
        let reviews = due.map(|wanted| async { (wanted.clone(), self.review(wanted).await) });
        let reviews = futures::stream::iter(reviews).buffer_unordered(CONCURRENT_REVIEWS);
        let mut failure = Ok(());
        for (wanted, review) in reviews.collect::<Vec<_>>().await {
            match review {
                Ok(verdict) => self.record(wanted, verdict, now),
                // It may concern one operator alone, and so must hold up no other.
                Err(error @ ApiError::NoVerdict(_)) => self.postpone(wanted, &error),
                Err(error) => failure = Err(error),
            }
        }
        failure
    }

    fn has_rights_to_compare(&self) -> bool {
        let decisions = self.decisions.values();
        let by_rbac = decisions.filter(|it| matches!(it.verdict, Verdict::Allowed(Some(_))));
        by_rbac.count() > FEW_RIGHTS
    }

    fn start_listing(&mut self) {
        // Twice in each interval, so that a replica that restarts has rights to inherit.
        let period = self.options.access_review_interval / 2;
        self.next_comparison = Instant::now() + period;
        let api = self.service.clusters().named("");
        let listing = rbac::list(api, self.options.trust_rbac, REVIEW_TIMEOUT.min(period));
        self.listing
            .get_or_insert_with(|| AbortOnDropHandle::new(tokio::spawn(listing)));
    }

    /// Extends the rights whose roles and bindings are unchanged.
    fn extend_rights(&mut self, Listing { began, versions }: Listing) {
        self.rbac.update(versions, Instant::now());
        for decision in self.decisions.values_mut() {
            if decision.is_upheld_by(&self.rbac, self.options.access_review_interval) {
                decision.reached_at = decision.reached_at.max(began);
            }
        }
    }

    fn postpone(&mut self, wanted: RequiredAccess, error: &ApiError) {
        if self
            .decisions
            .get(&wanted)
            .is_some_and(|it| it.reviewed_at.is_none())
        {
            self.decisions.remove(&wanted);
        }
        let reason = error.to_string();
        let mut backoff = self
            .undecided
            .remove(&wanted)
            .map_or_else(Backoff::default, |it| it.backoff);
        if backoff.failures() == 0 {
            tracing::warn!(account = %wanted.account, type_key = %wanted.type_key, "{reason}");
        }
        let undecided = Undecided {
            reason,
            retry_at: Instant::now() + backoff.after(error),
            backoff,
        };
        self.undecided.insert(wanted, undecided);
    }

    fn record(&mut self, wanted: RequiredAccess, verdict: Verdict, reached_at: Instant) {
        self.undecided.remove(&wanted);
        let (last, interval) = (
            self.decisions.get(&wanted),
            self.options.access_review_interval,
        );
        let last_denial = last.filter(|it| it.verdict.missing().is_some());
        let stands_for = match (&verdict, last_denial) {
            (Verdict::Allowed(grounds), _) => {
                if self.rbac.lacks(grounds) {
                    self.next_comparison = self.next_comparison.min(reached_at + interval / 6);
                }
                interval
            }
            (Verdict::Denied(reason), None) => {
                tracing::warn!("{reason}");
                FIRST_RECHECK
            }
            (Verdict::Denied(_), Some(last)) => (last.stands_for * 2).min(LONGEST_RECHECK),
        };
        let decision = AccessDecision {
            verdict,
            reviewed_at: Some(reached_at),
            reached_at,
            stands_for,
        };
        self.decisions.insert(wanted, decision);
    }

    fn first_grant_expiry(&self) -> Instant {
        let grants = self
            .decisions
            .values()
            .filter(|it| it.verdict.missing().is_none());
        let expiries = grants.map(|it| it.reached_at + it.stands_for);
        let latest = Instant::now() + self.options.access_review_interval;
        expiries.fold(latest, Instant::min)
    }

    fn next_expiry(&self, required: &BTreeSet<RequiredAccess>) -> Instant {
        let expiries = required.iter().filter_map(|wanted| self.expiry(wanted));
        let latest = Instant::now() + self.options.access_review_interval;
        let comparison = self.has_rights_to_compare().then_some(self.next_comparison);
        expiries.chain(comparison).min().unwrap_or(latest)
    }

    /// Stops serving every operator once a decision is too old. The watches go on, so that no relist
    /// follows when reviews work again.
    fn suspend(&self, plans: &mut Plans, reason: &str) -> bool {
        let overdue = self
            .decisions
            .iter()
            .any(|(wanted, it)| self.is_overdue(it) && !self.undecided.contains_key(wanted));
        for plan in plans.values_mut().filter(|_| overdue) {
            let denials = plan.covers.drain(..).map(|declaration| Denial {
                declaration,
                reason: format!("the watcher is waiting for {reason}"),
            });
            plan.denials.extend(denials);
        }
        overdue
    }

    async fn review(&self, wanted: &RequiredAccess) -> Result<Verdict, ApiError> {
        let (account, cluster) = (&wanted.account, &*wanted.type_key.cluster);
        if cluster.is_empty() {
            return review::review(&self.service.clusters().named(""), wanted).await;
        }
        let mut readers = self.options.cluster_readers.iter();
        Ok(
            if readers.any(|reader| reader.0 == cluster && reader.1 == *account) {
                Verdict::Allowed(None)
            } else {
                Verdict::Denied(format!(
                    "the watcher lacks the flag --cluster-reader {cluster}={account}"
                ))
            },
        )
    }
}
