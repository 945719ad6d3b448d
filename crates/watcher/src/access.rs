//! Asks the API server whether each operator may read what it declares, and plans accordingly.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    sync::Arc,
    time::Duration,
};

use futures::StreamExt;
use knockon_core::{Denial, Object, ObjectName, TypeKey, describe, spec::ServiceAccountName};
use knockon_kube::{ApiError, Backoff, access};
use knockon_runtime::{Retry, Service};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until, timeout},
};

use crate::plan::{RequiredAccess, WatchPlan, plans};

const CONCURRENT_REVIEWS: usize = 8;
const REVIEW_TIMEOUT: Duration = Duration::from_secs(20);
/// Roles and declarations are applied together, so a first denial is often out of date at once.
const FIRST_RECHECK: Duration = Duration::from_millis(200);
const LONGEST_RECHECK: Duration = Duration::from_secs(5);
/// A right stands for this many intervals in which the API server gives no decision.
const INTERVALS_UNCONFIRMED: u32 = 10;

pub(crate) type Declarations = Option<Vec<Arc<Object>>>;
pub(crate) type Plans = BTreeMap<TypeKey, WatchPlan>;

/// The flags that say who may read what.
#[derive(Clone, Debug, clap::Args)]
#[group(id = "access")]
#[command(next_help_heading = "Access")]
pub(crate) struct Options {
    /// How often to check each operator's rights again, and so how soon a revocation takes effect
    #[arg(long, env = "KNOCKON_ACCESS_REVIEW_INTERVAL", value_name = "DURATION", default_value = "30s", value_parser = parse_interval)]
    access_review_interval: Duration,

    /// Lets a ServiceAccount's operators read a further cluster; may be repeated
    #[arg(long = "cluster-reader", env = "KNOCKON_CLUSTER_READER", value_name = "CLUSTER=NAMESPACE/SERVICEACCOUNT", value_delimiter = ',', value_parser = parse_reader)]
    cluster_readers: Vec<(String, ServiceAccountName)>,
}

fn parse_interval(text: &str) -> Result<Duration, String> {
    let interval = humantime::parse_duration(text).map_err(|error| error.to_string())?;
    let allowed = Duration::from_secs(1)..=Duration::from_hours(1);
    allowed
        .contains(&interval)
        .then_some(interval)
        .ok_or("use between 1s and 1h".into())
}

fn parse_reader(text: &str) -> Result<(String, ServiceAccountName), &'static str> {
    let parts = text.trim().split_once('=').and_then(|(cluster, account)| {
        let (namespace, name) = account.split_once('/')?;
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        Some((cluster.to_owned(), ServiceAccountName { namespace, name }))
    });
    parts.ok_or("expected CLUSTER=NAMESPACE/SERVICEACCOUNT")
}

struct AccessDecision {
    /// The right that is missing, if any.
    missing: Option<String>,
    reached_at: Instant,
    stands_for: Duration,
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
}

impl AccessChecker {
    pub fn new(service: Service, options: Options) -> Self {
        Self {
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
        loop {
            let declarations = declared.borrow_and_update().clone().unwrap_or_default();
            let declarations: Vec<_> = declarations.iter().map(Arc::as_ref).collect();
            let mut required = BTreeSet::new();
            plans(&declarations, |wanted| {
                required.insert(wanted);
                None
            });
            let next_review = match self.refresh(&required).await {
                Ok(()) => {
                    reviews.met();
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
            }
        }
    }

    /// An operator without a decision is not served. What it declares is still watched, so that no
    /// relist follows when its reviews work again.
    fn plans(&self, declarations: &[&Object]) -> Plans {
        let denial = |wanted: &RequiredAccess| self.decisions.get(wanted)?.missing.clone();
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
        decision.reached_at.elapsed() > self.options.access_review_interval * INTERVALS_UNCONFIRMED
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
        let now = Instant::now();
        let due = required
            .iter()
            .filter(|wanted| self.expiry(wanted).is_none_or(|at| at <= now));
        let reviews = due.map(|wanted| async { (wanted.clone(), self.review(wanted).await) });
        let reviews = futures::stream::iter(reviews).buffer_unordered(CONCURRENT_REVIEWS);
        let mut failure = Ok(());
        for (wanted, review) in reviews.collect::<Vec<_>>().await {
            match review {
                Ok(missing) => self.record(wanted, missing, now),
                // It may concern one operator alone, and so must hold up no other.
                Err(error @ ApiError::NoVerdict(_)) => self.postpone(wanted, &error),
                Err(error) => failure = Err(error),
            }
        }
        failure
    }

    fn postpone(&mut self, wanted: RequiredAccess, error: &ApiError) {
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

    fn record(&mut self, wanted: RequiredAccess, missing: Option<String>, reached_at: Instant) {
        self.undecided.remove(&wanted);
        let last_denial = self
            .decisions
            .get(&wanted)
            .filter(|it| it.missing.is_some());
        let stands_for = match (&missing, last_denial) {
            (None, _) => self.options.access_review_interval,
            (Some(reason), None) => {
                tracing::warn!("{reason}");
                FIRST_RECHECK
            }
            (Some(_), Some(last)) => (last.stands_for * 2).min(LONGEST_RECHECK),
        };
        let decision = AccessDecision {
            missing,
            reached_at,
            stands_for,
        };
        self.decisions.insert(wanted, decision);
    }

    fn next_expiry(&self, required: &BTreeSet<RequiredAccess>) -> Instant {
        let expiries = required.iter().filter_map(|wanted| self.expiry(wanted));
        let latest = Instant::now() + self.options.access_review_interval;
        expiries.min().unwrap_or(latest)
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

    /// The first right that is missing, if any.
    async fn review(&self, wanted: &RequiredAccess) -> Result<Option<String>, ApiError> {
        let (account, cluster) = (&wanted.account, &*wanted.type_key.cluster);
        if !cluster.is_empty() {
            let mut readers = self.options.cluster_readers.iter();
            let is_named = readers.any(|reader| reader.0 == cluster && reader.1 == *account);
            return Ok((!is_named).then(|| {
                format!("the watcher lacks the flag --cluster-reader {cluster}={account}")
            }));
        }
        // Whoever may read everywhere needs no review for each place.
        let everywhere = ObjectName::default();
        if wanted.scopes.len() > 1 {
            match self.review_scope(wanted, &everywhere).await {
                Ok(Some(_)) | Err(ApiError::NoVerdict(_)) => {}
                decisive => return decisive,
            }
        }
        for scope in &wanted.scopes {
            if let Some(missing) = self.review_scope(wanted, scope).await? {
                return Ok(Some(missing));
            }
        }
        Ok(None)
    }

    async fn review_scope(
        &self,
        wanted: &RequiredAccess,
        scope: &ObjectName,
    ) -> Result<Option<String>, ApiError> {
        let RequiredAccess {
            account, type_key, ..
        } = wanted;
        let (api, user) = (self.service.clusters().named(""), access::user_of(account));
        for verb in ["list", "watch"] {
            if !timeout(
                REVIEW_TIMEOUT,
                access::allows(&api, &user, verb, type_key, scope),
            )
            .await??
            {
                let place = describe_scope(scope);
                return Ok(Some(format!(
                    "the ServiceAccount {account} may not {verb} {type_key} {place}"
                )));
            }
        }
        Ok(None)
    }
}

fn describe_scope(scope: &ObjectName) -> String {
    let place = match &*scope.namespace {
        "" => "cluster-wide".to_owned(),
        namespace => format!("in the namespace {namespace}"),
    };
    match &*scope.name {
        "" => place,
        name => format!("named {:?} {place}", &name[..name.floor_char_boundary(253)]),
    }
}
