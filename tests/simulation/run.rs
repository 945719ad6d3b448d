//! One run: the real client and the real session, each moved only in its own turn.

use std::sync::{Arc, OnceLock};

use futures::{FutureExt, future::BoxFuture};
use knockon_client::{Request, Started};
use knockon_indexer::{
    Clock,
    session::{self, Peer},
};

use super::{SharedWorld, World, backend::RunBackend, indexer::Indexer, operator::Copier};

type Party = Option<BoxFuture<'static, Option<()>>>;

pub struct Run {
    replica: Party,
    indexer: Party,
    /// The indexer's number, and its life.
    served_by: (usize, u32),
}

impl Run {
    /// Lets a replica take a wake-up, and call this indexer.
    pub fn pull(
        world: &SharedWorld,
        clock: Clock,
        indexer: &Indexer,
        number: usize,
    ) -> Option<Self> {
        let (key, revision) = {
            let world = &mut *world.lock();
            let key = world.bus.take_work(&mut world.random)?;
            (key, world.random.choice(world.rollout.present())?)
        };
        let ((mut transport, mut peer), terms) = (session::pipe(), Arc::new(OnceLock::new()));
        let backend = RunBackend {
            world: world.clone(),
            revision,
            bus_incarnation: indexer.bus_incarnation,
            terms: terms.clone(),
            has_claimed: false.into(),
        };
        let (world, shared, bus) = (
            world.clone(),
            indexer.shared.clone(),
            indexer.bus_incarnation,
        );
        let replica = async move {
            let begun = knockon_client::begin(&mut transport, &key, &revision.into()).await;
            let started = begun.ok()??;
            if is_held_up(&mut world.lock()) {
                return started.release(&mut transport).await.ok();
            }
            let Started {
                session, driver, ..
            } = started;
            let work = async {
                session.until_claimed().await.ok()?;
                let copier = Copier::start(&world, &session, &key, *terms.get()?, bus);
                copier.reconcile().await;
                std::future::pending().await
            };
            tokio::select! {
                biased;
                ended = work => ended,
                stored = driver.drive(&mut transport) => stored.ok(),
            }
        };
        let serve = async move {
            let Request::Begin(begin) = peer.receive().await.ok()? else {
                panic!("a run starts with Begin");
            };
            session::serve(&backend, &shared, clock, &mut peer, begin)
                .await
                .ok()
        };
        Some(Self {
            replica: Some(replica.boxed()),
            indexer: Some(serve.boxed()),
            served_by: (number, indexer.life),
        })
    }

    pub fn crash_replica(&mut self) {
        self.replica = None;
    }

    pub fn step_replica(&mut self) {
        step(&mut self.replica);
    }

    /// Until an indexer that has restarted gets a turn, the replica does not hear of it.
    pub fn step_indexer(&mut self, indexers: &[Indexer]) {
        let (number, life) = self.served_by;
        self.indexer.take_if(|_| indexers[number].life != life);
        step(&mut self.indexer);
    }

    pub fn is_over(&self) -> bool {
        self.replica.is_none() && self.indexer.is_none()
    }
}

/// Whether a claim has waited too long behind another run.
fn is_held_up(world: &mut World) -> bool {
    world.trouble > 0 && world.random.u8(..6) == 0
}

fn step(party: &mut Party) {
    party.take_if(|future| future.now_or_never().is_some());
}
