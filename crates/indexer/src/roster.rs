//! Counting each operator's replicas, whichever indexer they call.

use std::{collections::HashMap, convert::Infallible, pin::pin, time::Duration};

use futures::StreamExt;
use knockon_bus::Bus;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

/// A replica calls every second.
const SILENCE: Duration = Duration::from_secs(5);

/// When each replica of each operator last called.
#[derive(Default)]
pub(crate) struct Roster(Mutex<HashMap<String, HashMap<u64, Instant>>>);

impl Roster {
    pub fn count(&self, operator: &str) -> usize {
        let roster = self.0.lock();
        let calls = roster.get(operator).into_iter().flat_map(HashMap::values);
        calls.filter(|at| at.elapsed() < SILENCE).count()
    }

    pub async fn keep(&self, bus: &Bus) -> Infallible {
        let mut swept = Instant::now();
        loop {
            if let Ok(calls) = bus.calls().await {
                let mut calls = pin!(calls);
                while let Some(call) = calls.next().await {
                    let mut roster = self.0.lock();
                    let replicas = roster.entry(call.operator).or_default();
                    replicas.insert(call.replica, Instant::now());
                    if swept.elapsed() > SILENCE {
                        swept = Instant::now();
                        roster.retain(|_, replicas| {
                            replicas.retain(|_, at| at.elapsed() < SILENCE);
                            !replicas.is_empty()
                        });
                    }
                }
            }
            sleep(SILENCE).await;
        }
    }
}
