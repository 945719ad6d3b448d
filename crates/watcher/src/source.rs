//! One type's list-and-watch, as a stream of events.

use std::{
    collections::BTreeMap,
    io::ErrorKind,
    sync::Arc,
    time::{Duration, SystemTime},
};

use futures::{Stream, StreamExt};
use knockon_model::{Action, Object, Origin, Projection, SyncState, TypeKey, Version};
use knockon_service::{
    describe,
    kubernetes::{Api, ApiError, Call},
};
use kube::core::Status;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep_until, timeout};

use crate::{
    Context,
    mirror::{Event, Start},
    plan::Plan,
    watch_request::{self, Events},
};

const RETRY: Duration = Duration::from_secs(1);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
const DISCOVERY_INTERVAL: Duration = Duration::from_secs(2);

/// What the source does next.
enum Step {
    /// Ask discovery whether the type has appeared, which unlike a list is nearly free.
    Discover,
    /// Empty the type and ask nothing, as nobody who declares it may read it.
    Withhold,
    Rest,
    List,
    /// Make sure that the cluster has got as far as this version, before watching from it.
    Resume(Version),
    /// Open a watch from this version.
    Watch(Version),
    /// Read the open watch, which has got to this version.
    Read(Version, Events),
}

struct Source {
    context: Context,
    api: Api,
    type_key: TypeKey,
    plan: Plan,
    /// No request is sent before this.
    not_before: Instant,
    failures: u32,
    allow_protobuf: bool,
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

/// Follows a type for ever, retrying whatever fails.
pub(crate) fn follow(
    context: &Context,
    type_key: &TypeKey,
    plan: &Plan,
    start: Start,
    not_before: Instant,
) -> impl Stream<Item = Event> + use<> {
    let source = Source {
        context: context.clone(),
        api: context.service.clusters().named(&type_key.cluster),
        type_key: type_key.clone(),
        plan: plan.clone(),
        not_before,
        failures: 0,
        allow_protobuf: true,
    };
    let first = match start {
        _ if plan.view.filters.is_empty() => Step::Withhold,
        Start::List => Step::List,
        Start::Watch(version) => Step::Resume(version),
        Start::Discover => Step::Discover,
    };
    futures::stream::unfold((source, first), async |(mut source, mut step)| {
        loop {
            let (event, next) = source.take(step).await;
            match event {
                Some(event) => return Some((event, (source, next))),
                None => step = next,
            }
        }
    })
}

impl Source {
    async fn take(&mut self, step: Step) -> (Option<Event>, Step) {
        if !matches!(step, Step::Read(..)) {
            sleep_until(self.not_before).await;
        }
        match step {
            Step::Discover => self.discover().await,
            Step::Withhold => (Some(Event::NotServed), Step::Rest),
            Step::Rest => std::future::pending().await,
            Step::List => self.list().await,
            Step::Resume(version) => (None, self.resume(version).await),
            Step::Watch(version) => self.watch(version).await,
            Step::Read(version, events) => self.read(version, events).await,
        }
    }

    async fn read(&mut self, version: Version, mut events: Events) -> (Option<Event>, Step) {
        match timeout(self.context.watch_silence, events.next()).await {
            Ok(Some(Ok(line))) => match self.interpret(&line) {
                Ok((version, event)) => (Some(event), Step::Read(version, events)),
                Err(error) => self.watch_failed(version, &error),
            },
            Ok(Some(Err(error))) if error.kind() == ErrorKind::InvalidData => {
                tracing::info!(%error, "cannot read an event; watching in JSON from now on");
                self.allow_protobuf = false;
                (None, Step::Resume(version))
            }
            _ => (None, Step::Resume(version)),
        }
    }

    async fn discover(&mut self) -> (Option<Event>, Step) {
        if let Ok(false) = self.api.discover(&self.type_key).await {
            self.not_before = Instant::now() + DISCOVERY_INTERVAL;
            return (None, Step::Discover);
        }
        (None, Step::List)
    }

    /// Only a list can show that a type has gone. Discovery may lack one that is served, while the
    /// API server starts.
    async fn list(&mut self) -> (Option<Event>, Step) {
        let call = Call::collection(&self.type_key, "");
        let call = if self.plan.needs_bodies() {
            call
        } else {
            call.metadata_list()
        };
        let mut objects = BTreeMap::new();
        let mut collect = |json: &[u8]| {
            let projection = Projection::new(&self.plan.view, json).map_err(ApiError::from);
            if let Ok(object) = projection.and_then(|it| self.admit(it)) {
                objects.extend(object.map(|object| (object.name.clone(), object)));
            } else {
                tracing::warn!("skipping an object without valid metadata");
            }
        };
        match self.api.list(&call, &mut collect).await {
            Ok(version) => {
                tracing::info!(objects = objects.len(), "listed");
                let version = Version(version);
                (
                    Some(Event::Listed(version.clone(), objects)),
                    Step::Watch(version),
                )
            }
            Err(error) if error.code() == Some(404) => {
                self.not_before = Instant::now() + DISCOVERY_INTERVAL;
                (Some(Event::NotServed), Step::Discover)
            }
            Err(error) => (Some(self.stall("list", &error)), Step::List),
        }
    }

    /// After an etcd restore, a watch from a version of the lost history is accepted and stays silent.
    /// A get says that the version is too large, and for Events, which no cache holds, says so at once.
    async fn resume(&self, version: Version) -> Step {
        let events = Call::collection(&TypeKey::local("", "v1", "events"), "default");
        let probe = events
            .segment(crate::PROBED_EVENT)
            .parameter("resourceVersion", &version.0);
        match self.api.send(probe).await {
            Err(error) if error.code() == Some(504) => Step::List,
            _ => Step::Watch(version),
        }
    }

    async fn watch(&mut self, version: Version) -> (Option<Event>, Step) {
        // A server that ends every watch at once must not be asked in a tight loop.
        self.not_before = Instant::now() + RETRY;
        let (api, type_key, plan) = (&self.api, &self.type_key, &self.plan);
        match watch_request::open(api, type_key, plan, &version, self.allow_protobuf).await {
            Ok(events) => {
                self.failures = 0;
                let next = Step::Read(version.clone(), events);
                (Some(Event::Advanced(version)), next)
            }
            Err(error) => self.watch_failed(version, &error),
        }
    }

    fn watch_failed(&mut self, version: Version, error: &ApiError) -> (Option<Event>, Step) {
        match error.code() {
            Some(429) => (None, Step::Watch(version)),
            Some(code @ 400..500) if code != 404 && code != 410 => {
                (Some(self.stall("watch", error)), Step::Watch(version))
            }
            // The type has gone, the version is too old, or the API server has been away. It may
            // come back on a restored etcd, and would then accept the version and skip changes.
            _ => (None, Step::List),
        }
    }

    fn stall(&mut self, verb: &str, error: &ApiError) -> Event {
        self.failures = self.failures.saturating_add(1);
        self.not_before = Instant::now() + RETRY.saturating_mul(self.failures).min(LONGEST_RETRY);
        let state = match error.code() {
            Some(401 | 403) => SyncState::Forbidden,
            _ => SyncState::Failing,
        };
        let message = format!("cannot {verb}: {}", describe(error));
        tracing::warn!("{message}");
        Event::Stalled(state, message)
    }

    fn interpret(&self, line: &str) -> Result<(Version, Event), ApiError> {
        let WatchEvent { r#type, object } = serde_json::from_str(line)?;
        if r#type == "ERROR" {
            let status: Status = serde_json::from_str(object.get())?;
            return Err(ApiError::Status(status.boxed()));
        }
        let seen_at = SystemTime::now().into();
        let projection = Projection::new(&self.plan.view, object.get().as_bytes())?;
        let facts = projection.facts();
        let (version, name) = (facts.version.clone(), facts.name.clone());
        let action = match r#type {
            "BOOKMARK" => return Ok((version.clone(), Event::Advanced(version))),
            "ADDED" => Action::Created,
            "DELETED" => Action::Deleted,
            _ => Action::Updated,
        };
        let mut origin = Origin {
            action,
            seen_at,
            ..Origin::default()
        };
        // Neither a deletion nor its mark leaves an entry in `managedFields`.
        if action != Action::Deleted && !facts.terminating && self.passes_a_filter(facts) {
            origin.managers = projection.latest_managers();
        }
        let object = match action {
            Action::Deleted => None,
            _ => self.admit(projection)?.map(Arc::new),
        };
        Ok((
            version.clone(),
            Event::Changed(version, name, object, origin),
        ))
    }

    fn passes_a_filter(&self, facts: &Object) -> bool {
        (self.plan.view.filters.iter()).any(|filter| filter.admits(facts))
    }

    /// The object to publish, if it passes a filter.
    fn admit(&self, projection: Projection<'_>) -> Result<Option<Object>, ApiError> {
        if !self.passes_a_filter(projection.facts()) {
            return Ok(None);
        }
        let object = projection.into_object(|object| self.context.bus.fits_object(object));
        object.map(Some).map_err(|_| ApiError::Malformed)
    }
}
