//! The real state machines of the watcher and the indexer, under a seeded scheduler.
//!
//! Each step moves one party by one message, so a fault can fall between any two. The parties are
//! two watchers, two indexers and any number of runs of two revisions. `KNOCKON_SEED=<n>` repeats a failure, and
//! `KNOCKON_SEEDS=<n>` tries more.

mod bus;
mod cluster;
mod indexer;
mod rollout;
mod run;
mod watcher;

use std::time::Duration;

use fastrand::Rng;
use knockon_model::{RunKey, Time};

use self::{
    bus::Bus,
    cluster::{Cluster, Kind},
    indexer::Indexer,
    rollout::{REVISIONS, Rollout},
    run::Run,
    watcher::Keeper,
};
use super::checks::{History, Moment};

const SEEDS: u64 = 2000;
const STORMY_STEPS: usize = 300;
const CALM_ROUNDS: usize = 400;
/// Long enough for the checkpoints that would reveal a lost message.
const QUIET_ROUNDS: usize = 14;

/// What every party acts on.
pub struct World {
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

impl World {
    fn is_unlucky(&mut self) -> bool {
        self.random.u8(..100) < self.trouble
    }

    fn pass(&mut self, millis: u64) {
        self.now = self.now + Duration::from_millis(millis);
    }
}

struct Simulation {
    world: World,
    keepers: Vec<Keeper>,
    indexers: [Indexer; 2],
    runs: Vec<Run>,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let keepers = ["one", "two"]
            .into_iter()
            .flat_map(|name| Kind::ALL.map(|it| Keeper::new(name, it)));
        Self {
            world: World {
                cluster: Cluster::new(),
                bus: Bus::default(),
                history: History::default(),
                rollout: Rollout::default(),
                random: Rng::with_seed(seed),
                now: Time(1_000_000),
                moment: 0,
                trouble: 0,
            },
            keepers: keepers.collect(),
            indexers: Default::default(),
            runs: Vec::new(),
        }
    }

    /// Each stretch of the storm leaves some parties out, which is how they come to lag or pause.
    fn storm(&mut self) {
        self.world.trouble = self.world.random.u8(..8);
        let mut paused = 0;
        for step in 0..STORMY_STEPS {
            let world = &mut self.world;
            if step % 40 == 0 {
                paused = world.random.u32(..) & world.random.u32(..);
            }
            let millis = world.random.u64(..100);
            world.pass(millis);
            match world.random.u8(..100) {
                0..20 => world.cluster.edit(&mut world.random),
                20..24 => self.fault(),
                _ => self.round(|party, random| paused >> (party % 32) & 1 == 0 && random.bool()),
            }
        }
        self.world.trouble = 0;
        self.world.rollout.send_away(None);
        self.world.cluster.retired = None;
    }

    fn fault(&mut self) {
        let world = &mut self.world;
        match world.random.u8(..17) {
            0 | 1 => self.keepers[world.random.usize(..2 * Kind::ALL.len())].crash(),
            2 => self.indexers[world.random.usize(..2)].restart(),
            3..=5 if !self.runs.is_empty() => {
                drop(self.runs.remove(world.random.usize(..self.runs.len())));
            }
            6 | 7 => world.bus.lose_a_watchers_record(&mut world.random),
            8 => world.cluster.compact(),
            9 if world.random.bool() => world.bus.wipe(world.now),
            10 | 11 => world.cluster.roll_out(),
            12 | 13 => (world.rollout).send_away(REVISIONS.get(world.random.usize(..4)).copied()),
            14 => {
                let kind = [Kind::Input, Kind::Child][world.random.usize(..2)];
                world.cluster.retired = world.cluster.retired.xor(Some(kind));
            }
            _ => world.pass(3000),
        }
    }

    /// Gives one step to each party that `acts`.
    fn round(&mut self, acts: impl Fn(usize, &mut Rng) -> bool) {
        let world = &mut self.world;
        let mut parties = 0..;
        let mut turn = |world: &mut World| {
            world.moment += 1;
            parties
                .next()
                .is_some_and(|party| acts(party, &mut world.random))
        };
        for keeper in &mut self.keepers {
            if turn(world) {
                keeper.step(world);
            }
        }
        for (number, indexer) in self.indexers.iter_mut().enumerate() {
            if turn(world) {
                indexer.step(world);
                let work: Option<RunKey> = world.bus.take_work(&mut world.random);
                self.runs
                    .extend(work.and_then(|key| Run::admit(world, indexer, number, key)));
            }
        }
        if turn(world) {
            world.bus.land_a_delayed_record();
            run::land_a_write_unheard(world);
        }
        (self.runs).retain_mut(|run| !turn(world) || run.step(world, &self.indexers));
    }

    /// Runs without faults until nothing is left to do, within a bound.
    fn calm(&mut self) {
        let mut quiet_rounds = 0;
        for _ in 0..CALM_ROUNDS {
            self.round(|_, _| true);
            let busy = !self.runs.is_empty()
                || self.world.cluster.has_writes_in_flight()
                || !self
                    .indexers
                    .iter()
                    .all(|indexer| indexer.is_idle(&self.world))
                || !self
                    .keepers
                    .iter()
                    .all(|keeper| keeper.is_idle(&self.world));
            quiet_rounds = if busy { 0 } else { quiet_rounds + 1 };
            if quiet_rounds == QUIET_ROUNDS {
                return;
            }
            // Nothing but a timer is left, or a run that must not lose its claim.
            let alarm = self
                .indexers
                .iter()
                .filter_map(|indexer| indexer.alarm)
                .min();
            let wait = alarm.map_or(Duration::ZERO, |alarm| alarm.since(self.world.now));
            let millis = if self.runs.is_empty() { 500 } else { 50 };
            self.world.pass(millis);
            if self.runs.is_empty() && wait > Duration::from_secs(10) {
                self.world.now = self.world.now + wait / 2;
            }
        }
        let reports = self
            .indexers
            .each_ref()
            .map(|it| (it.alarm, it.index.report("copier").map(|it| it.readiness)));
        panic!(
            "it never comes to rest: {} runs, {reports:?}",
            self.runs.len()
        );
    }

    fn finish(mut self) -> (History, Rollout) {
        self.calm();
        self.storm();
        self.calm();
        let mut history = self.world.cluster.outcome();
        history.settled = self.world.moment;
        // A restart must find nothing to write either.
        self.indexers[0].restart();
        self.calm();
        history.runs = self.world.history.runs;
        (history, self.world.rollout)
    }
}

fn setting(name: &str) -> Option<u64> {
    std::env::var(name)
        .ok()
        .map(|number| number.parse().unwrap())
}

#[test]
fn the_promises_hold_for_every_seed() {
    let all = 0..setting("KNOCKON_SEEDS").unwrap_or(SEEDS);
    let (mut seeds, mut runs, mut old_runs, mut writes) = (0, 0, 0, 0);
    for seed in setting("KNOCKON_SEED").map_or(all, |seed| seed..seed + 1) {
        let history = std::panic::catch_unwind(|| Simulation::new(seed).finish());
        let (history, rollout) = history.unwrap_or_else(|_| panic!("KNOCKON_SEED={seed} fails"));
        assert_eq!(history.violations(), [""; 0], "KNOCKON_SEED={seed}");
        assert_eq!(rollout.violation(), None, "KNOCKON_SEED={seed}");
        seeds += 1;
        old_runs += rollout.old_runs();
        runs += history.runs.len();
        writes += history
            .runs
            .iter()
            .map(|run| run.writes.len())
            .sum::<usize>();
    }
    println!("{seeds} seeds, {runs} runs, {old_runs} by an old revision, {writes} writes");
    assert!(writes > seeds, "the histories are empty");
    assert!(old_runs >= seeds / 2, "the revisions hardly mix");
}
