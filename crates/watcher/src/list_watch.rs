//! One type's list-and-watch: a state machine that turns API calls into a stream of events.
//!
//! It never reports part of a list, and reports a type as absent only when discovery agrees. It may
//! skip intermediate states of an object, because a list replaces a watch that cannot be resumed.

mod api;
mod cadence;
mod decoder;
mod gather;
mod health;
mod kubernetes;
mod protobuf;
#[cfg(test)]
mod scripted;
mod state;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, VecDeque},
    io::{self, ErrorKind},
    time::Duration,
};

use futures::{Stream, StreamExt, stream};
use knockon_core::{Object, ObjectName, SyncState, TypeKey, Version, describe};
use knockon_kube::{ApiError, Backoff, Keepalive, discovery::Absent, list::Cursor};
use tokio::time::{Instant, sleep_until, timeout};

use self::{
    api::{Line, TypeApi, Watch},
    decoder::{Decoder, SizeCheck},
    health::Report,
    state::State,
};
pub(crate) use self::{cadence::Cadence, kubernetes::Kubernetes};
use crate::{
    event::{Event, Start},
    plan::WatchPlan,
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

/// What to follow.
pub(crate) struct Config<'a> {
    pub type_key: &'a TypeKey,
    pub plan: &'a WatchPlan,
    /// Whether an object is small enough to be published with its body.
    pub fits: SizeCheck,
    /// A watch without data for this long is opened again.
    pub silence_timeout: Duration,
}

struct ListWatch<A> {
    api: A,
    decoder: Decoder,
    silence_timeout: Duration,
    /// An edit of the type's CRD could change what is published.
    depends_on_crd: bool,
    /// What the last step found.
    reports: VecDeque<Report>,
    /// No request is sent before this.
    not_before: Instant,
    backoff: Backoff,
    /// Resuming could skip changes. The list is put off until a watch works again.
    needs_list: bool,
    allow_protobuf: bool,
}

/// Follows a type for ever, retrying whatever fails. Whenever that has not worked for ten seconds,
/// there is a `Stalled` with the cause.
pub(crate) fn follow<A: TypeApi>(
    api: A,
    config: Config<'_>,
    start: Start,
    not_before: Instant,
) -> impl Stream<Item = Event> + use<A> {
    let Config {
        type_key,
        plan,
        fits,
        silence_timeout,
    } = config;
    let mut machine = ListWatch {
        api,
        decoder: Decoder {
            view: plan.view.clone(),
            fits,
        },
        silence_timeout,
        // The group of a custom resource has a dot.
        depends_on_crd: type_key.group.contains('.') && plan.needs_bodies(),
        reports: VecDeque::new(),
        not_before,
        backoff: Backoff::default(),
        needs_list: false,
        allow_protobuf: true,
    };
    let delay = not_before.saturating_duration_since(Instant::now());
    machine.expect_answer(delay + UNCONFIRMED_TIMEOUT);
    let first = match start {
        _ if plan.view.filters.is_empty() => State::Denied,
        Start::List => State::List,
        Start::Watch(version) => State::Resume(version),
        Start::Discover => State::Discover,
    };
    let reports = stream::unfold((machine, first), |(mut machine, mut state)| async move {
        loop {
            match machine.reports.pop_front() {
                Some(report) => return Some((report, (machine, state))),
                None => state = machine.step(state).await,
            }
        }
    });
    health::events(reports.boxed())
}

impl<A: TypeApi> ListWatch<A> {
    async fn step(&mut self, state: State) -> State {
        if !matches!(state, State::Read(..)) && self.not_before > Instant::now() {
            sleep_until(self.not_before).await;
        }
        match state {
            State::Discover => self.discover().await,
            State::Denied => {
                self.found(Event::NotServed);
                State::Idle
            }
            State::Idle => std::future::pending().await,
            State::List => self.list(),
            State::Page(cursor, objects) => self.page(cursor, objects).await,
            State::Resume(version) => self.resume(version).await,
            State::Watch(version) => self.watch(version, self.backoff.failures() > 0).await,
            State::FirstWatch(version) => self.watch(version, true).await,
            State::Confirm(verb, error, retry) => self.confirm(verb, error, *retry).await,
            State::Read(version, mut watch) => {
                let silent = |_| Some(Err(ErrorKind::TimedOut.into()));
                let next = timeout(self.silence_timeout, watch.events.next()).await;
                self.read(version, watch, next.unwrap_or_else(silent))
            }
        }
    }

    /// Discovery alone never empties a type: while the API server starts, it may omit a served one.
    async fn discover(&mut self) -> State {
        match self.api.is_served().await {
            Ok(false) => self.absent(None),
            _ => State::List,
        }
    }

    fn absent(&mut self, event: Option<Event>) -> State {
        self.reports.push_back(Report::Working(event));
        self.expect_answer(UNCONFIRMED_TIMEOUT);
        self.backoff = Backoff::default();
        self.not_before = Instant::now() + DISCOVERY_INTERVAL;
        State::Discover
    }

    fn list(&mut self) -> State {
        if self.backoff.failures() == 0 {
            self.expect_list();
        }
        State::Page(Cursor::default(), BTreeMap::new())
    }

    async fn page(
        &mut self,
        mut cursor: Cursor,
        mut objects: BTreeMap<ObjectName, Object>,
    ) -> State {
        if !cursor.has_more() {
            // A retry of the first page is a new list, at a new version.
            objects.clear();
        }
        let decoder = &self.decoder;
        let mut collect =
            |json: &[u8]| objects.extend(decoder.item(json).map(|it| (it.name.clone(), it)));
        match self.api.list_page(&mut cursor, &mut collect).await {
            Ok(_) if cursor.has_more() => {
                self.backoff = Backoff::default();
                self.expect_list();
                State::Page(cursor, objects)
            }
            Ok(version) => {
                tracing::info!(objects = objects.len(), "listed");
                self.needs_list = false;
                self.found(Event::Listed(version.clone(), objects));
                self.expect_answer(UNCONFIRMED_TIMEOUT);
                State::FirstWatch(version)
            }
            Err(error) => {
                // An unreachable API server may return on a restored etcd, so the list starts over.
                let is_reachable = cursor.broke_off || matches!(error.code(), Some(429 | 500..));
                let retry = if is_reachable && self.backoff.failures() < PAGE_ATTEMPTS {
                    State::Page(cursor, objects)
                } else {
                    State::List
                };
                self.failed("list", error, retry)
            }
        }
    }

    /// After an etcd restore, a watch from a version of the lost history is accepted and stays
    /// silent. So the version is first compared with the current one.
    async fn resume(&mut self, version: Version) -> State {
        // A watch from no version would leave out what has been deleted.
        self.needs_list |= version.is_empty();
        if self.needs_list {
            // While watches fail, each list would be wasted.
            return match self.backoff.failures() {
                0 => State::List,
                _ => State::Watch(version),
            };
        }
        match self.api.current_version().await {
            Ok(current) if current.position() < version.position() => State::List,
            Ok(_) => State::Watch(version),
            Err(error) if error.code() == Some(429) => {
                self.failed("list", error, State::Resume(version))
            }
            Err(error) => self.failed("list", error, State::List),
        }
    }

    /// A watch on trial counts as working only once it has had an event, or lasted.
    async fn watch(&mut self, version: Version, on_trial: bool) -> State {
        let mut watch = match self.api.watch(&version, self.allow_protobuf).await {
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
        if self.needs_list {
            return State::List;
        }
        self.found(Event::Advanced(version.clone()));
        State::Read(version, watch)
    }

    fn read(&mut self, version: Version, watch: Watch, next: Option<io::Result<Line>>) -> State {
        let grace = match next {
            Some(Ok(line)) => {
                return match self.decoder.interpret(&line) {
                    Ok((version, event)) => {
                        self.found(event);
                        State::Read(version, watch)
                    }
                    Err(error) => self.watch_failed(version, error),
                };
            }
            Some(Err(error)) if error.kind() == ErrorKind::InvalidData && self.allow_protobuf => {
                tracing::info!(%error, "cannot read an event; watching in JSON from now on");
                self.allow_protobuf = false;
                self.expect_answer(UNCONFIRMED_TIMEOUT);
                return State::Resume(version);
            }
            Some(Err(_)) => UNCONFIRMED_TIMEOUT.saturating_sub(Keepalive::WATCH.detection_time()),
            None => {
                // The API server ends the watches of a custom resource when its CRD is edited. Any
                // object may then read differently, and no event would say so.
                self.needs_list |= self.depends_on_crd && watch.ended_early();
                UNCONFIRMED_TIMEOUT
            }
        };
        if watch.opened_at.elapsed() < TRIAL {
            let error = ApiError::WatchEnded;
            return self.failed("watch", error, State::Resume(version));
        }
        self.expect_answer(grace);
        State::Resume(version)
    }

    fn watch_failed(&mut self, version: Version, error: ApiError) -> State {
        let is_expired = matches!(&error, ApiError::Status(status)
            if status.code == 410 || status.message.contains("Too large resource version"));
        if is_expired {
            // Expiry is routine, so no failure is reported. Repeated expiries still back off.
            self.not_before = Instant::now() + self.backoff.after(&error);
            self.expect_list();
            return State::List;
        }
        // An API server that has been away may come back on a restored etcd, and would then accept
        // the version and skip changes.
        self.needs_list |= !matches!(error.code(), Some(401 | 403 | 429));
        self.failed("watch", error, State::Resume(version))
    }

    /// Goes on to `retry` after a pause, unless the error shows that the type has gone.
    fn failed(&mut self, verb: &'static str, error: ApiError, retry: State) -> State {
        let grace = match error.code() {
            Some(404) => {
                if self.backoff.failures() == 0 {
                    self.expect_answer(UNCONFIRMED_TIMEOUT);
                }
                return State::Confirm(verb, error, Box::new(retry));
            }
            Some(410 | 429) => GRACE,
            _ if matches!(error, ApiError::WatchEnded) => GRACE,
            _ => Duration::ZERO,
        };
        self.back_off(verb, &error, grace);
        retry
    }

    async fn confirm(&mut self, verb: &str, error: ApiError, retry: State) -> State {
        let error = match self.api.confirm_absence(error).await {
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

    /// Reports the type as listing, unless something works in time.
    fn expect_list(&mut self) {
        let message = "waiting for the API server to finish a list".into();
        let listing = Report::Waiting(UNCONFIRMED_TIMEOUT, SyncState::Listing, message);
        self.reports.push_back(listing);
    }

    /// Reports the type as failing, unless something works in time.
    fn expect_answer(&mut self, within: Duration) {
        let message = "cannot watch: the API server is not answering in time".into();
        self.reports
            .push_back(Report::Waiting(within, SyncState::Failing, message));
    }
}
