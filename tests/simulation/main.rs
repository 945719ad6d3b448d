//! The real watcher state, index, indexer session and client, under a seeded scheduler.
//!
//! Each step moves one party by one message, so a fault can fall between any two. The parties are
//! two watchers, two indexers and both ends of any number of runs of two revisions.
//! `KNOCKON_SEED=<n>` repeats a failure, and `KNOCKON_SEEDS=<n>` tries more.

#![cfg(test)]

mod backend;
mod bus;
#[path = "../e2e/faults/checks.rs"]
mod checks;
mod cluster;
mod indexer;
mod operator;
mod rollout;
mod run;
mod turn;
mod watcher;

use std::{sync::Arc, thread, time::Duration};

use fastrand::Rng;
use knockon_core::Time;
use knockon_indexer::Clock;
use parking_lot::Mutex;

use self::{
    bus::Bus,
    checks::{History, Moment},
    cluster::{Cluster, Kind},
    indexer::Indexer,
    rollout::{REVISIONS, Rollout},
    run::Run,
    watcher::TypeWatcher,
};

const START: Time = Time(1_000_000);
const SEEDS: u64 = 2000;
const STORMY_STEPS: usize = 300;
const CALM_ROUNDS: usize = 400;
/// Long enough for the checkpoints that would reveal a lost message.
const QUIET_ROUNDS: usize = 14;

/// What every party acts on.
pub(crate) struct World {
    cluster: Cluster,
    bus: Bus,
    history: History,
    rollout: Rollout,
    random: Rng,
    now: Time,
    moment: Moment,
    /// In a hundred, how many messages go wrong.
    trouble: u8,
}

type SharedWorld = Arc<Mutex<World>>;

impl World {
    fn is_unlucky(&mut self) -> bool {
        self.random.u8(..100) < self.trouble
    }

    fn pass(&mut self, millis: u64) {
        self.now = self.now + Duration::from_millis(millis);
    }
}

struct Simulation {
    world: SharedWorld,
    /// Paused, and moved on to the world's time before each round.
    clock: Clock,
    watchers: Vec<TypeWatcher>,
    indexers: [Indexer; 2],
    runs: Vec<Run>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let watchers = ["one", "two"]
            .into_iter()
            .flat_map(|name| Kind::ALL.map(|it| TypeWatcher::new(name, it)));
        Self {
            clock: Clock::start_at(START),
            world: Arc::new(Mutex::new(World {
                cluster: Cluster::new(),
                bus: Bus::default(),
                history: History::default(),
                rollout: Rollout::default(),
                random: Rng::with_seed(seed),
                now: START,
                moment: 0,
                trouble: 0,
            })),
            watchers: watchers.collect(),
            indexers: Default::default(),
            runs: Vec::new(),
        }
    }

    /// Each stretch of the storm leaves some parties out, which is how they come to lag or pause.
    async fn storm(&mut self) {
        let trouble = self.random().u8(..8);
        self.world.lock().trouble = trouble;
        let mut paused = 0;
        for step in 0..STORMY_STEPS {
            let mut random = self.random();
            if step % 40 == 0 {
                paused = random.u32(..) & random.u32(..);
            }
            self.world.lock().pass(random.u64(..100));
            match random.u8(..100) {
                0..20 => self.world.lock().cluster.edit(&mut random),
                20..24 => self.fault(&mut random),
                _ => {
                    self.round(|party| paused >> (party % 32) & 1 == 0 && random.bool())
                        .await;
                }
            }
        }
        let mut world = self.world.lock();
        world.trouble = 0;
        world.rollout.send_away(None);
        world.cluster.retired = None;
    }

    fn random(&self) -> Rng {
        self.world.lock().random.fork()
    }

    fn fault(&mut self, random: &mut Rng) {
        let world = &mut *self.world.lock();
        match random.u8(..17) {
            0 | 1 => self.watchers[random.usize(..2 * Kind::ALL.len())].crash(),
            2 => self.indexers[random.usize(..2)].restart(),
            3..=5 if !self.runs.is_empty() => {
                let victim = random.usize(..self.runs.len());
                self.runs[victim].crash_replica();
            }
            6 | 7 => world.bus.lose_a_watchers_record(random),
            8 => world.cluster.compact(),
            9 if random.bool() => world.bus.wipe(world.now),
            10 | 11 => world.cluster.roll_out(),
            12 | 13 => world
                .rollout
                .send_away(REVISIONS.get(random.usize(..4)).copied()),
            14 => {
                let kind = [Kind::Input, Kind::Child][random.usize(..2)];
                world.cluster.retired = world.cluster.retired.xor(Some(kind));
            }
            _ => world.pass(3000),
        }
    }

    /// Gives one turn to each party that `acts`.
    async fn round(&mut self, mut acts: impl FnMut(usize) -> bool) {
        let behind = self.world.lock().now.since(self.clock.now());
        tokio::time::advance(behind).await;
        let (mut parties, mut random) = (0.., self.random());
        let mut turn = || {
            self.world.lock().moment += 1;
            parties.next().is_some_and(&mut acts)
        };
        for watcher in &mut self.watchers {
            if turn() {
                watcher.step(&mut self.world.lock());
            }
        }
        for (number, indexer) in self.indexers.iter_mut().enumerate() {
            if turn() {
                indexer.step(&mut self.world.lock());
                self.runs
                    .extend(Run::pull(&self.world, self.clock, indexer, number));
            }
        }
        if turn() {
            let mut world = self.world.lock();
            world.bus.land_a_delayed_record();
            operator::land_a_write_unheard(&mut world);
        }
        for run in &mut self.runs {
            let (replica_acts, indexer_acts) = (turn(), turn());
            // A run takes many messages, and few would end in a storm at one for each turn.
            for _ in 0..random.u8(1..=6) {
                self.world.lock().moment += 1;
                if replica_acts {
                    run.step_replica();
                }
                if indexer_acts {
                    run.step_indexer(&self.indexers);
                }
            }
        }
        self.runs.retain(|run| !run.is_over());
    }

    /// Runs without faults until nothing is left to do, within a bound.
    async fn calm(&mut self) {
        let mut quiet_rounds = 0;
        for _ in 0..CALM_ROUNDS {
            self.round(|_| true).await;
            let mut world = self.world.lock();
            let busy = !self.runs.is_empty()
                || world.cluster.has_writes_in_flight()
                || !self.indexers.iter().all(|it| it.is_idle(&world))
                || !self.watchers.iter().all(|it| it.is_idle(&world));
            quiet_rounds = if busy { 0 } else { quiet_rounds + 1 };
            if quiet_rounds == QUIET_ROUNDS {
                return;
            }
            // Nothing but a timer is left, or a run that must not lose its claim.
            let alarm = self.indexers.iter().filter_map(|it| it.alarm).min();
            let wait = alarm.map_or(Duration::ZERO, |alarm| alarm.since(world.now));
            world.pass(if self.runs.is_empty() { 500 } else { 50 });
            if self.runs.is_empty() && wait > Duration::from_secs(10) {
                world.now = world.now + wait / 2;
            }
        }
        let reports = self
            .indexers
            .each_ref()
            .map(|it| (it.alarm, it.readiness()));
        panic!(
            "it never comes to rest: {} runs, {reports:?}",
            self.runs.len()
        );
    }

    async fn finish(mut self) -> (History, Rollout) {
        self.calm().await;
        self.storm().await;
        self.calm().await;
        let mut history = self.world.lock().cluster.outcome();
        history.settled = self.world.lock().moment;
        // A restart must find nothing to write either.
        self.indexers[0].restart();
        self.calm().await;
        let mut world = self.world.lock();
        history.runs = std::mem::take(&mut world.history.runs);
        (history, std::mem::take(&mut world.rollout))
    }
}

fn simulate(seed: u64) -> (History, Rollout) {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_time().start_paused(true).build().unwrap();
    // The scheduler decides who waits, and tokio must not.
    runtime.block_on(tokio::task::unconstrained(async {
        Simulation::new(seed).finish().await
    }))
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name)
        .ok()
        .map(|number| number.parse().unwrap())
}

/// Checks one seed. Returns its numbers of runs, of runs by an old revision, and of writes.
fn check(seed: u64) -> [usize; 3] {
    let history = std::panic::catch_unwind(|| simulate(seed));
    let (history, rollout) = history.unwrap_or_else(|_| panic!("KNOCKON_SEED={seed} fails"));
    assert_eq!(history.violations(), [""; 0], "KNOCKON_SEED={seed}");
    assert_eq!(rollout.violation(), None, "KNOCKON_SEED={seed}");
    let writes = history.runs.iter().map(|run| run.writes.len()).sum();
    [history.runs.len(), rollout.old_runs(), writes]
}

#[test]
fn the_promises_hold_for_every_seed() {
    let all = 0..setting("KNOCKON_SEEDS").unwrap_or(SEEDS);
    let seeds: Vec<_> = setting("KNOCKON_SEED")
        .map_or(all, |seed| seed..seed + 1)
        .collect();
    let share = seeds
        .len()
        .div_ceil(thread::available_parallelism().unwrap().get());
    let counts: Vec<_> = thread::scope(|scope| {
        let spawn =
            |seeds: Vec<u64>| scope.spawn(|| seeds.into_iter().map(check).collect::<Vec<_>>());
        let threads: Vec<_> = seeds.chunks(share).map(Vec::from).map(spawn).collect();
        threads
            .into_iter()
            .flat_map(|it| it.join().unwrap())
            .collect()
    });
    let [runs, old_runs, writes] =
        [0, 1, 2].map(|place| counts.iter().map(|it| it[place]).sum::<usize>());
    let seeds = seeds.len();
    println!("{seeds} seeds, {runs} runs, {old_runs} by an old revision, {writes} writes");
    assert!(writes > seeds, "the histories are empty");
    assert!(old_runs >= seeds / 2, "the revisions hardly mix");
}
