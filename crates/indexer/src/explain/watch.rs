//! Runs as they end, one a line.

use std::{sync::Arc, time::Duration};

use axum::{body::Body, response::IntoResponse};
use futures::{StreamExt, stream};
use http::{StatusCode, header::CONTENT_TYPE};
use knockon_api::explain::Event;
use knockon_core::{Receipt, RunKey};
use tokio::{
    sync::{OwnedSemaphorePermit, broadcast},
    time::{Instant, Interval, MissedTickBehavior, interval},
};

use super::{Refusal, Snapshot, User, WATCHES_AT_ONCE, runs};

/// The caller's rights are reviewed again as often.
const HEARTBEAT: Duration = Duration::from_secs(10);
/// After this, the caller has to show the API server its credentials again.
const LONGEST: Duration = Duration::from_hours(1);

struct Watch {
    user: User,
    endings: broadcast::Receiver<Arc<(RunKey, Receipt)>>,
    heartbeats: Interval,
    opened: Instant,
    _place: OwnedSemaphorePermit,
}

pub(super) async fn watch(user: User) -> Result<impl IntoResponse, Refusal> {
    let place = user.server.watches.clone().try_acquire_owned();
    let place = place.map_err(|_| {
        let message = format!("the indexer has {WATCHES_AT_ONCE} watches open already");
        Refusal::new(StatusCode::TOO_MANY_REQUESTS, message)
    })?;
    let mut heartbeats = interval(HEARTBEAT);
    heartbeats.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let watch = Watch {
        endings: user.shared.endings.subscribe(),
        user,
        heartbeats,
        opened: Instant::now(),
        _place: place,
    };
    let events = stream::unfold(watch, |mut watch| async move {
        Some((watch.next().await?, watch))
    });
    let lines = events.map(|event| serde_json::to_string(&event).map(|line| line + "\n"));
    Ok((
        [(CONTENT_TYPE, "application/json")],
        Body::from_stream(lines),
    ))
}

impl Watch {
    async fn next(&mut self) -> Option<Event> {
        loop {
            let ending = tokio::select! {
                biased;
                () = self.user.shared.abandoned.cancelled() => return None,
                () = self.user.context.service.stopping().cancelled() => return None,
                _ = self.heartbeats.tick() => {
                    self.user.forget_rights();
                    return (self.opened.elapsed() < LONGEST).then_some(Event::Heartbeat);
                }
                ending = self.endings.recv() => ending,
            };
            let Ok(ending) = ending else {
                return Some(Event::Gap);
            };
            let (key, receipt) = &*ending;
            match self
                .user
                .ask(|snapshot| Ok(event(snapshot, key, receipt)))
                .await
            {
                Ok(Some(event)) => return Some(event),
                Ok(None) => {}
                Err(_) => return Some(Event::Gap),
            }
        }
    }
}

fn event(snapshot: &Snapshot<'_>, key: &RunKey, receipt: &Receipt) -> Option<Event> {
    Some(Event::Run {
        primary: snapshot.primary(key)?,
        run: runs::run(snapshot, key, receipt).into(),
    })
}
