//! Random histories. `KNOCKON_SEED=<n>` repeats the one that failed.

use std::collections::BTreeSet;

use fastrand::Rng;
use knockon_core::{Digest, Object, Query, RunKey, SyncState, spec::WakeOn};

use super::{
    run::{Run, inputs_of, list},
    world::OPERATOR,
    *,
};
use crate::{Index, Task, due::decision::Decision};

const SEEDS: u64 = 100;
const STEPS: usize = 100;
const PRIMARIES: [&str; 3] = ["A", "B", "C"];
const SECONDARIES: [&str; 4] = ["S", "T", "U", "far/S"];

struct History {
    world: World,
    open_runs: Vec<Run>,
    random: Rng,
}

impl History {
    fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())].clone()
    }

    fn some_of(&mut self, choices: &[&'static str]) -> Vec<&'static str> {
        choices
            .iter()
            .copied()
            .filter(|_| self.random.u8(..3) == 0)
            .collect()
    }

    fn step(&mut self) {
        match self.random.u8(..10) {
            0..=3 => self.change_the_cluster(),
            4..=7 => self.move_a_run(),
            _ => self.upset_the_system(),
        }
        self.world.advance();
    }

    fn change_the_cluster(&mut self) {
        let (primary, secondary) = (self.pick(&PRIMARIES), self.pick(&SECONDARIES));
        let (primaries, secondaries) = (self.some_of(&PRIMARIES), self.some_of(&SECONDARIES));
        let (kind, name) = self.pick(&[(Primary, primary), (Secondary, secondary)]);
        let app = self.pick(&[Some("x"), Some("y"), None]);
        let world = &mut self.world;
        match self.random.u8(..11) {
            0 | 1 => world.point(secondary, &primaries),
            2 => world.set_owners(secondary, &primaries),
            3 => world.name(primary, &secondaries),
            4 => {
                world.edit(Primary, primary, json!({"spec": {"selects": app}}));
            }
            5 => {
                world.edit(
                    Secondary,
                    secondary,
                    json!({"spec": {"next": secondaries.first()}}),
                );
            }
            6 => world.label(kind, name, app),
            7 => world.set_status(kind, name),
            8 => {
                world.edit(Secondary, secondary, json!({"huge": app.is_none()}));
            }
            9 if app.is_none() => world.terminate(primary),
            _ => world.delete(kind, name),
        }
    }

    fn move_a_run(&mut self) {
        let (secondary, app) = (self.pick(&SECONDARIES), self.pick(&["x", "y"]));
        let world = &mut self.world;
        if self.open_runs.is_empty() || self.random.u8(..4) == 0 {
            let run = world.offers.pop().and_then(|key| world.claim(&key, ""));
            // A claim that had lapsed is no longer its old holder's.
            self.open_runs
                .retain(|old| run.as_ref().is_none_or(|new| new.key != old.key));
            return self.open_runs.extend(run);
        }
        let mut run = self
            .open_runs
            .swap_remove(self.random.usize(..self.open_runs.len()));
        let patch = json!({"metadata": {"labels": {"app": app}}});
        let action = self.random.u8(..9);
        match action {
            0 | 1 => run.apply(world, Secondary, secondary, patch),
            2 => run.patch_unseen(world, Secondary, secondary, patch),
            3 => run.delete(world, secondary),
            4 => {
                run.read(world, Secondary, list(app));
            }
            _ => {
                run.reconcile(world);
                return match action {
                    5 => run.fail(world),
                    6 => run.requeue(world, 1000),
                    _ => run.end(world),
                };
            }
        }
        self.open_runs.push(run);
    }

    fn upset_the_system(&mut self) {
        let kind = self.pick(&[Primary, Secondary]);
        let wake_on = self.pick(&["anyChange", "generation"]);
        let filter = self.pick(&[
            json!({}),
            json!({"namespaces": ["ns"]}),
            json!({"labelSelector": {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["y"]}]}}),
        ]);
        let operator = self.pick(&[OPERATOR, "other"]);
        let world = &mut self.world;
        match self.random.u8(..9) {
            0 | 1 => world.lag(),
            2 => world.catch_up(),
            3 => world.relist(kind),
            4 => world.checkpoint(kind, SyncState::Synced),
            5 => {
                self.open_runs.pop();
            }
            6 => {
                let mut changes =
                    json!({"secondary": filter, "runAfterDeletion": self.random.bool()});
                changes["secondary"]["wakeOn"] = json!(wake_on);
                world.declare(operator, changes);
            }
            _ => world.wait(self.random.u64(..3000)),
        }
    }
}

/// The primaries that the incremental machinery has put on offer.
fn on_offer(index: &Index) -> BTreeSet<RunKey> {
    let offers = index.operators.iter().flat_map(|(operator, state)| {
        let key = |primary| RunKey {
            operator: operator.clone(),
            primary,
        };
        state.schedule.on_offer().cloned().map(key)
    });
    offers.collect()
}

/// Checks every maintained digest against a scan of all objects, and then evaluates every primary.
fn recomputed(world: &World) -> BTreeSet<RunKey> {
    let index = &world.index;
    let mut due = BTreeSet::new();
    for (operator, state) in &index.operators {
        for (type_key, readers) in &state.readers {
            for (query, entry) in readers.entries() {
                let objects = index.stores.of(type_key).objects();
                let members = objects.filter(|object| readers.view.answers(query, object));
                let sum: Digest = members
                    .map(|object| readers.view.stamp(query, object))
                    .sum();
                assert_eq!(entry.sum, sum, "{operator}: {query}");
            }
        }
        for primary in PRIMARIES.map(|name| Primary.name(name)) {
            if matches!(state.decision(&index.stores, &primary, state.audience()), Decision::Due(at, _) if at <= world.now)
            {
                due.insert(RunKey {
                    operator: operator.clone(),
                    primary,
                });
            }
        }
    }
    due
}

fn after_compacted_replay(world: &World) -> BTreeSet<RunKey> {
    let mut index = world.replay();
    index.finish_replay();
    let offer = |task| match task {
        Task::Offer(key) => key,
        Task::Discard(key, _) | Task::DiscardTrigger(key, _) => {
            panic!("only the replay discards {key:?}")
        }
    };
    index
        .advance(world.now)
        .tasks
        .into_iter()
        .map(offer)
        .collect()
}

/// Lets everything finish. Each primary's last run must then have found what is really there, which
/// is checked without any digest.
fn assert_no_missed_wake_up(world: &mut World) {
    world.catch_up();
    for kind in [Primary, Secondary] {
        world.checkpoint(kind, SyncState::Synced);
    }
    world.wait(3_600_000);
    world.runs();
    for (operator, state) in &world.index.operators {
        let any_change = state.readers[&Secondary.key()].view.wake_on == WakeOn::AnyChange;
        let significant = |found: &[Object]| -> Vec<_> {
            let version = |it: &Object| any_change.then(|| it.version.clone());
            found
                .iter()
                .map(|it| (it.uid.clone(), it.generation, version(it)))
                .collect()
        };
        for primary in world.all_live(Primary).iter().filter(|it| !it.terminating) {
            let truth = inputs_of(primary, |query: Query| {
                world.truth(operator, Secondary, &query)
            });
            let key = RunKey {
                operator: operator.clone(),
                primary: primary.name.clone(),
            };
            assert_eq!(
                significant(&world.findings[&key]),
                significant(&truth),
                "{key:?}"
            );
        }
    }
}

#[test]
fn the_incremental_index_agrees_with_recomputing_and_with_a_compacted_replay() {
    let chosen = std::env::var("KNOCKON_SEED")
        .ok()
        .map(|seed| seed.parse().unwrap());
    let mut steps_with_work = 0;
    for seed in chosen.map_or(0..SEEDS, |seed| seed..seed + 1) {
        let checked = std::panic::catch_unwind(|| {
            let mut history = History {
                world: World::with(&PRIMARIES),
                open_runs: Vec::new(),
                random: Rng::with_seed(seed),
            };
            let mut with_work = 0;
            for step in 0..STEPS {
                history.step();
                let offered = on_offer(&history.world.index);
                assert_eq!(offered, recomputed(&history.world), "step {step}");
                assert_eq!(
                    offered,
                    after_compacted_replay(&history.world),
                    "step {step}"
                );
                with_work += usize::from(!offered.is_empty());
            }
            assert_no_missed_wake_up(&mut history.world);
            with_work
        });
        steps_with_work += checked.unwrap_or_else(|_| panic!("KNOCKON_SEED={seed} fails"));
    }
    assert!(steps_with_work > 0);
}
