//! What every type's task shares.

use std::time::Duration;

use knockon_bus::Bus;
use knockon_core::TypeKey;
use knockon_runtime::Service;
use tokio::{sync::watch, time::Instant};

use crate::{
    budget::StorageBudget,
    event::Start,
    heartbeats::Heartbeats,
    list_watch::{self, Cadence, Config, Kubernetes},
    peers::Peers,
    plan::WatchPlan,
    queue::EventQueue,
    telemetry::Metrics,
};

/// How long each step of a shutdown may wait for NATS.
pub(crate) const SHUTDOWN_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Context {
    pub service: Service,
    pub bus: Bus,
    pub metrics: Metrics,
    pub budget: StorageBudget,
    pub cadence: Cadence,
    pub heartbeats: Heartbeats,
    pub replica: String,
    pub peers: watch::Receiver<Peers>,
    pub watch_silence: Duration,
}

impl Context {
    /// Starts a list-and-watch on the type's cluster.
    pub fn list_watch(
        &self,
        type_key: &TypeKey,
        plan: &WatchPlan,
        start: Start,
        not_before: Instant,
    ) -> EventQueue {
        let api = Kubernetes {
            api: self.service.clusters().named(&type_key.cluster),
            type_key: type_key.clone(),
            needs_bodies: plan.needs_bodies(),
            detail: plan.view.detail,
            cadence: self.cadence.clone(),
        };
        let bus = self.bus.clone();
        let config = Config {
            type_key,
            plan,
            fits: Box::new(move |object| bus.fits_object(object)),
            silence_timeout: self.watch_silence,
        };
        EventQueue::new(list_watch::follow(api, config, start, not_before))
    }
}
