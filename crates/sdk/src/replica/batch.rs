//! Running the primaries of one offer, one after another.
//!
//! A short run costs less than its messages do. So a slot claims several such primaries together and
//! ends their runs together, and every process on the way wakes once for all of them.

use std::time::Duration;

use futures::{
    StreamExt,
    future::{BoxFuture, OptionFuture, join, join_all, ready},
    stream::FuturesUnordered,
};
use tokio::{
    task::JoinSet,
    time::{Instant, timeout},
};

const LARGEST: u32 = 8;
/// After this long, a batch releases the claims that are still waiting, for other slots to take.
/// Their prefetches age meanwhile, and nothing renews them.
const PATIENCE: Duration = Duration::from_millis(20);

/// A primary that is claimed.
pub(super) trait Claim: Send + 'static {
    /// Returns as soon as the operator is done. The future that it returns stores the receipt.
    fn run(self) -> impl Future<Output = Option<BoxFuture<'static, ()>>> + Send;

    /// Gives the claim back.
    fn release(self) -> impl Future<Output = ()> + Send;
}

/// The batches of one slot.
#[derive(Default)]
pub(super) struct Batches {
    extra: u32,
    /// The receipts and releases that are on their way.
    endings: JoinSet<()>,
}

impl Batches {
    /// How many more primaries than one the next batch may have.
    pub fn extra(&self) -> u32 {
        self.extra
    }

    /// Returns when the slot is free again.
    pub async fn run<C: Claim>(
        &mut self,
        claims: FuturesUnordered<impl Future<Output = Option<C>> + Send + 'static>,
    ) {
        while self.endings.try_join_next().is_some() {}
        // Nothing waits for a single run, so no timer need interrupt it.
        let patience = if claims.len() > 1 {
            PATIENCE
        } else {
            Duration::MAX
        };
        let mut claims = claims.filter_map(ready);
        let Some(first) = claims.next().await else {
            return;
        };
        let (mut running, mut receipts) = (Some(Box::pin(first.run())), Vec::new());
        let (began, mut runs) = (Instant::now(), 1);
        let in_turn = async {
            while let Some(run) = &mut running {
                receipts.extend(run.await);
                running = None;
                running = claims.next().await.map(|it| Box::pin(it.run()));
                runs += u32::from(running.is_some());
            }
        };
        let _ = timeout(patience, in_turn).await;
        self.endings.spawn(async move {
            join(
                join_all(receipts),
                claims.for_each_concurrent(None, C::release),
            )
            .await;
        });
        if let Some(receipt) = OptionFuture::from(running).await.flatten() {
            self.endings.spawn(receipt);
        }
        self.extra = size_after(runs, began.elapsed()) - 1;
    }

    /// Waits until every receipt is stored.
    pub async fn finish(self) {
        self.endings.join_all().await;
    }
}

/// As many runs as would take half the patience. It grows by doubling, so that few claims are wasted
/// where short and long runs are mixed.
fn size_after(runs: u32, took: Duration) -> u32 {
    let fits = |size: &u32| took * *size <= PATIENCE / 2 * runs;
    (2..=LARGEST.min(2 * runs)).rfind(fits).unwrap_or(1)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use futures::FutureExt;
    use parking_lot::Mutex;
    use tokio::time::sleep;

    use super::*;

    #[derive(Clone)]
    struct Timed {
        name: char,
        run_millis: u64,
        log: Arc<Mutex<Vec<String>>>,
        since: Instant,
    }

    impl Timed {
        fn note(&self, what: &str) {
            let at = self.since.elapsed().as_millis();
            self.log.lock().push(format!("{at} {what} {}", self.name));
        }
    }

    impl Claim for Timed {
        async fn run(self) -> Option<BoxFuture<'static, ()>> {
            self.note("run");
            sleep(Duration::from_millis(self.run_millis)).await;
            Some(async move { self.note("end") }.boxed())
        }

        async fn release(self) {
            self.note("release");
        }
    }

    /// Each primary has the milliseconds until it is claimed, and those of its run.
    async fn log_of(primaries: &[(u64, u64)]) -> String {
        let (log, since, mut batches) = (Arc::default(), Instant::now(), Batches::default());
        let claim = |(name, &(claim_millis, run_millis))| {
            let log = Arc::clone(&log);
            sleep(Duration::from_millis(claim_millis)).map(move |()| {
                Some(Timed {
                    name,
                    run_millis,
                    log,
                    since,
                })
            })
        };
        batches
            .run(('a'..).zip(primaries).map(claim).collect())
            .await;
        batches.finish().await;
        log.lock().join(", ")
    }

    #[tokio::test(start_paused = true)]
    async fn short_runs_take_turns_and_end_together_however_long_their_claims_took() {
        let expected = "100 run a, 102 run b, 105 end a, 105 end b";
        assert_eq!(log_of(&[(100, 2), (101, 3)]).await, expected);
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_run_holds_up_no_other_primary() {
        let expected = "1 run a, 3 run b, 21 end a, 21 release c, 903 end b";
        assert_eq!(log_of(&[(1, 2), (2, 900), (3, 2)]).await, expected);
    }

    #[tokio::test(start_paused = true)]
    async fn nor_does_a_slow_claim() {
        let expected = "1 run a, 21 end a, 900 release b";
        assert_eq!(log_of(&[(1, 2), (900, 2)]).await, expected);
    }

    #[test]
    fn a_batch_doubles_while_it_takes_half_the_patience() {
        let after = [(1, 0), (2, 1), (8, 1), (8, 20), (1, 6), (3, 900)];
        let sizes = after.map(|(runs, millis)| size_after(runs, Duration::from_millis(millis)));
        assert_eq!(sizes, [2, 4, 8, 4, 1, 1]);
    }
}
