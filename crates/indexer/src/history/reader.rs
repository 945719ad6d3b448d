//! Searching history, in a copy that the indexer holds for as long as people ask.

use std::{collections::BTreeSet, convert::Infallible, sync::Arc, time::Duration};

use knockon_bus::{
    Bus,
    history::{Mirror, Part},
};
use knockon_core::{PastRun, Time, describe};
use knockon_index::history::{Archive, Found, Search};
use tokio::{
    sync::Mutex,
    task::spawn_blocking,
    time::{Instant, sleep, timeout},
};

use super::batch;

/// Less than the commands wait.
const TIMEOUT: Duration = Duration::from_secs(30);
const FORGET_AFTER: Duration = Duration::from_mins(5);

/// It answers one question at a time, so that questions take at most one core.
#[derive(Default)]
pub(crate) struct Reader(Arc<Mutex<Mirrors>>);

#[derive(Default)]
struct Mirrors {
    parts: [Mirror; 2],
    used_at: Option<Instant>,
}

impl Reader {
    /// Also returns whether runs are being recorded.
    pub async fn search(&self, bus: &Bus, search: Search) -> Result<(Found, bool), String> {
        let refreshed = timeout(TIMEOUT, async {
            let mut mirrors = self.0.clone().lock_owned().await;
            mirrors.used_at = Some(Instant::now());
            for (mirror, part) in mirrors.parts.iter_mut().zip(Part::ALL) {
                let refreshed = Box::pin(mirror.refresh(bus, part)).await;
                refreshed.map_err(|error| describe(&error))?;
            }
            Ok::<_, String>(mirrors)
        });
        let too_slow = |_| "the indexer is still reading the history; ask again".to_owned();
        let mirrors = refreshed.await.map_err(too_slow)??;
        let searched = spawn_blocking(move || {
            let is_recording = mirrors.parts.iter().any(Mirror::exists);
            (search.run(&*mirrors), is_recording)
        });
        searched.await.map_err(|error| describe(&error))
    }

    /// Gives the copy's memory back when nobody has asked for a while.
    pub async fn keep(&self) -> Infallible {
        loop {
            sleep(FORGET_AFTER).await;
            let mut mirrors = self.0.lock().await;
            if mirrors
                .used_at
                .is_some_and(|it| it.elapsed() >= FORGET_AFTER)
            {
                *mirrors = Mirrors::default();
            }
        }
    }
}

impl Archive for Mirrors {
    fn find(
        &self,
        tags: &BTreeSet<u32>,
        since: Time,
        most: usize,
        wanted: &dyn Fn(&PastRun) -> bool,
    ) -> Vec<PastRun> {
        let find = |part: &Mirror| batch::find(part.batches(), tags, since, most, wanted);
        self.parts.iter().flat_map(find).collect()
    }
}
