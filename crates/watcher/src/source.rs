//! One type's list-and-watch, as a stream of events.

mod decoder;
mod health;

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, ErrorKind},
    time::Duration,
};

use futures::{Stream, StreamExt, stream};
use knockon_core::{Object, ObjectName, SyncState, TypeKey, Version, describe};
use knockon_kube::{Absent, Api, ApiError, Backoff, Call, Keepalive, Pages};
use tokio::time::{Instant, sleep_until, timeout};

use self::{decoder::Decoder, health::Report};
use crate::{
    Context,
    plan::Plan,
    published::{Event, Start},
    watch_request::{self, Watch},
};

const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);
/// How long after it was last known to work a type stops counting as synced.
const UNCONFIRMED_TIMEOUT: Duration = Duration::from_secs(10);
/// How long a refusal that usually passes by itself goes unreported.
const GRACE: Duration = Duration::from_secs(3);
/// A watch that lasts this long works. The API server sends some refusals as its first event.
const TRIAL: Duration = Duration::from_secs(1);
/// After this many failures of one page, its list starts over.
const PAGE_ATTEMPTS: u32 = 10;

/// What the source does next.
enum Step {
    /// Ask discovery whether the type has appeared, which unlike a list is nearly free.
    Discover,
    /// Empty the type and ask nothing, as nobody who declares it may read it.
    Withhold,
    Rest,
    List,
    /// Get the next page of a list, which has found these objects so far.
    Page(Box<Pages>, BTreeMap<ObjectName, Object>),
    /// Make sure that the cluster has got as far as this version, before watching from it.
    Resume(Version),
    /// Open a watch from this version.
    Watch(Version),
    /// The same, from the version of a list that has just ended.
    FirstWatch(Version),
    /// Ask discovery whether the 404 for this verb means that the type has gone, and else retry.
    Confirm(&'static str, ApiError, Box<Step>),
    /// Read the open watch, which has got to this version.
    Read(Version, Watch),
}

struct Source {
    api: Api,
    type_key: TypeKey,
    plan: Plan,
    decoder: Decoder,
    watch_silence: Duration,
    /// What the last step has to say.
    reports: VecDeque<Report>,
    /// No request is sent before this.
    not_before: Instant,
    backoff: Backoff,
    /// A watch could skip changes, so a list is owed. It waits until watches work again.
    owes_list: bool,
    allow_protobuf: bool,
}

/// Follows a type for ever, retrying whatever fails. Whenever that has not worked for ten seconds,
/// there is a `Stalled` with the cause.
pub(crate) fn follow(
    context: &Context,
    type_key: &TypeKey,
    plan: &Plan,
    start: Start,
    not_before: Instant,
) -> impl Stream<Item = Event> + use<> {
    let mut source = Source {
        api: context.service.clusters().named(&type_key.cluster),
        type_key: type_key.clone(),
        plan: plan.clone(),
        decoder: Decoder {
            view: plan.view.clone(),
            bus: context.bus.clone(),
        },
        watch_silence: context.watch_silence,
        reports: VecDeque::new(),
        not_before,
        backoff: Backoff::default(),
        owes_list: false,
        allow_protobuf: true,
    };
    let delay = not_before.saturating_duration_since(Instant::now());
    source.expect_answer(delay + UNCONFIRMED_TIMEOUT);
    let first = match start {
        _ if plan.view.filters.is_empty() => Step::Withhold,
        Start::List => Step::List,
        Start::Watch(version) => Step::Resume(version),
        Start::Discover => Step::Discover,
    };
    let reports = stream::unfold((source, first), |(mut source, mut step)| async move {
        loop {
            match source.reports.pop_front() {
                Some(report) => return Some((report, (source, step))),
                None => step = source.take(step).await,
            }
        }
    });
    health::events(reports.boxed())
}

impl Source {
    async fn take(&mut self, step: Step) -> Step {
        if !matches!(step, Step::Read(..)) && self.not_before > Instant::now() {
            sleep_until(self.not_before).await;
        }
        match step {
            Step::Discover => self.discover().await,
            Step::Withhold => {
                self.found(Event::NotServed);
                Step::Rest
            }
            Step::Rest => std::future::pending().await,
            Step::List => self.list(),
            Step::Page(pages, objects) => self.page(pages, objects).await,
            Step::Resume(version) => self.resume(version).await,
            Step::Watch(version) => self.watch(version, self.backoff.failures() > 0).await,
            Step::FirstWatch(version) => self.watch(version, true).await,
            Step::Confirm(verb, error, retry) => self.confirm(verb, error, *retry).await,
            Step::Read(version, mut watch) => {
                let silent = |_| Some(Err(ErrorKind::TimedOut.into()));
                let next = timeout(self.watch_silence, watch.events.next()).await;
                self.read(version, watch, next.unwrap_or_else(silent))
            }
        }
    }

    /// Discovery alone never empties a type: it may lack one that is served, while the API server
    /// starts.
    async fn discover(&mut self) -> Step {
        match self.api.discover(&self.type_key).await {
            Ok(false) => self.absent(None),
            _ => Step::List,
        }
    }

    fn absent(&mut self, event: Option<Event>) -> Step {
        self.reports.push_back(Report::Working(event));
        self.expect_answer(UNCONFIRMED_TIMEOUT);
        self.backoff = Backoff::default();
        self.not_before = Instant::now() + DISCOVERY_INTERVAL;
        Step::Discover
    }

    fn list(&mut self) -> Step {
        if self.backoff.failures() == 0 {
            self.expect_list();
        }
        let mut call = Call::collection(&self.type_key, "");
        if !self.plan.needs_bodies() {
            call = call.metadata_list();
        }
        Step::Page(Box::new(Pages::of(call)), BTreeMap::new())
    }

    async fn page(
        &mut self,
        mut pages: Box<Pages>,
        mut objects: BTreeMap<ObjectName, Object>,
    ) -> Step {
        if !pages.has_more() {
            // Another attempt at the first page is another list.
            objects.clear();
        }
        let decoder = &self.decoder;
        let mut collect =
            |json: &[u8]| objects.extend(decoder.item(json).map(|it| (it.name.clone(), it)));
        match self.api.page(&mut pages, &mut collect).await {
            Ok(_) if pages.has_more() => {
                self.backoff = Backoff::default();
                self.expect_list();
                Step::Page(pages, objects)
            }
            Ok(version) => {
                tracing::info!(objects = objects.len(), "listed");
                self.owes_list = false;
                self.found(Event::Listed(version.clone(), objects));
                self.expect_answer(UNCONFIRMED_TIMEOUT);
                Step::FirstWatch(version)
            }
            Err(error) => {
                // An API server that cannot be reached may come back on a restored etcd.
                let is_there = pages.broke_off() || matches!(error.code(), Some(429 | 500..));
                let retry = if is_there && self.backoff.failures() < PAGE_ATTEMPTS {
                    Step::Page(pages, objects)
                } else {
                    Step::List
                };
                self.failed("list", error, retry)
            }
        }
    }

    /// After an etcd restore, a watch from a version of the lost history is accepted and stays
    /// silent. A list of one object tells how far the etcd that holds this type has got.
    async fn resume(&mut self, version: Version) -> Step {
        // A watch from no version would leave out what has been deleted.
        self.owes_list |= version.0.is_empty();
        if self.owes_list {
            // While watches fail, each list would be wasted.
            return match self.backoff.failures() {
                0 => Step::List,
                _ => Step::Watch(version),
            };
        }
        // The connection that requests share may have died with the watch's, and not know it yet.
        let call = Call::collection(&self.type_key, "").on_own_connection();
        let mut probe = Pages::of_size(call.metadata_list(), 1);
        match self.api.page(&mut probe, &mut |_: &[u8]| {}).await {
            Ok(current) if current.position() < version.position() => Step::List,
            Ok(_) => Step::Watch(version),
            Err(error) if error.code() == Some(429) => {
                self.failed("list", error, Step::Resume(version))
            }
            Err(error) => self.failed("list", error, Step::List),
        }
    }

    /// A watch on trial counts as working only once it has had an event, or lasted.
    async fn watch(&mut self, version: Version, on_trial: bool) -> Step {
        let (api, type_key, plan) = (&self.api, &self.type_key, &self.plan);
        let opened = watch_request::open(api, type_key, plan, &version, self.allow_protobuf).await;
        let mut watch = match opened {
            Ok(watch) => watch,
            Err(error) => return self.watch_failed(version, error),
        };
        // A server that ends every watch after one event must not be asked in a tight loop.
        self.not_before = Instant::now() + TRIAL;
        if on_trial {
            match timeout(TRIAL, watch.events.next()).await {
                Ok(Some(Ok(line))) if self.decoder.interpret(&line).is_ok() => {
                    watch.events = stream::iter([Ok(line)]).chain(watch.events).boxed();
                }
                Ok(end) => return self.read(version, watch, end),
                Err(_) => {}
            }
            self.backoff = Backoff::default();
        }
        if self.owes_list {
            return Step::List;
        }
        self.found(Event::Advanced(version.clone()));
        Step::Read(version, watch)
    }

    fn read(&mut self, version: Version, watch: Watch, next: Option<io::Result<String>>) -> Step {
        let grace = match next {
            Some(Ok(line)) => {
                return match self.decoder.interpret(&line) {
                    Ok((version, event)) => {
                        self.found(event);
                        Step::Read(version, watch)
                    }
                    Err(error) => self.watch_failed(version, error),
                };
            }
            Some(Err(error)) if error.kind() == ErrorKind::InvalidData && self.allow_protobuf => {
                tracing::info!(%error, "cannot read an event; watching in JSON from now on");
                self.allow_protobuf = false;
                self.expect_answer(UNCONFIRMED_TIMEOUT);
                return Step::Resume(version);
            }
            Some(Err(_)) => UNCONFIRMED_TIMEOUT.saturating_sub(Keepalive::WATCH.notice()),
            None => {
                // The API server ends the watches of a custom resource when its CRD is edited. Any
                // object may then read differently, and no event would say so.
                let may_be_custom = self.type_key.group.contains('.');
                self.owes_list |= may_be_custom && self.plan.needs_bodies() && watch.ended_early();
                UNCONFIRMED_TIMEOUT
            }
        };
        if watch.opened_at.elapsed() < TRIAL {
            let error = ApiError::WatchEnded;
            return self.failed("watch", error, Step::Resume(version));
        }
        self.expect_answer(grace);
        Step::Resume(version)
    }

    fn watch_failed(&mut self, version: Version, error: ApiError) -> Step {
        let is_expired = matches!(&error, ApiError::Status(status)
            if status.code == 410 || status.message.contains("Too large resource version"));
        if is_expired {
            // This is routine, and so has no cause to report; a list that repeats it backs off.
            self.not_before = Instant::now() + self.backoff.after(&error);
            self.expect_list();
            return Step::List;
        }
        // An API server that has been away may come back on a restored etcd, and would then accept
        // the version and skip changes.
        self.owes_list |= !matches!(error.code(), Some(401 | 403 | 429));
        self.failed("watch", error, Step::Resume(version))
    }

    /// Goes on to `retry` after a pause, unless the error shows that the type has gone.
    fn failed(&mut self, verb: &'static str, error: ApiError, retry: Step) -> Step {
        let grace = match error.code() {
            Some(404) => {
                if self.backoff.failures() == 0 {
                    self.expect_answer(UNCONFIRMED_TIMEOUT);
                }
                return Step::Confirm(verb, error, Box::new(retry));
            }
            Some(410 | 429) => GRACE,
            _ if matches!(error, ApiError::WatchEnded) => GRACE,
            _ => Duration::ZERO,
        };
        self.back_off(verb, &error, grace);
        retry
    }

    async fn confirm(&mut self, verb: &str, error: ApiError, retry: Step) -> Step {
        let error = match self.api.confirm_absence(&self.type_key, error).await {
            Ok(Absent::Type) => return self.absent(Some(Event::NotServed)),
            Ok(Absent::Object) => ApiError::StrayNotFound,
            Err(error) => error,
        };
        // Discovery lags a moment behind the removal of a CRD.
        self.back_off(verb, &error, GRACE);
        retry
    }

    fn back_off(&mut self, verb: &str, error: &ApiError, grace: Duration) {
        self.not_before = Instant::now() + self.backoff.after(error);
        let state = match error.code() {
            Some(401 | 403) => SyncState::Forbidden,
            _ => SyncState::Failing,
        };
        let message = format!("cannot {verb}: {}", describe(error));
        self.reports
            .push_back(Report::Waiting(grace, state, message));
    }

    fn found(&mut self, event: Event) {
        self.reports.push_back(Report::Working(Some(event)));
    }

    fn expect_list(&mut self) {
        let message = "waiting for the API server to finish a list".into();
        let listing = Report::Waiting(UNCONFIRMED_TIMEOUT, SyncState::Listing, message);
        self.reports.push_back(listing);
    }

    fn expect_answer(&mut self, within: Duration) {
        let message = "cannot watch: the API server is not answering in time".into();
        self.reports
            .push_back(Report::Waiting(within, SyncState::Failing, message));
    }
}
