//! Each kind of trouble, from its start to its end.

use knockon_core::{Ending, Outcome, Query, SyncState};

use super::{run::key, world::OPERATOR, *};
use crate::{
    Absence, LONGEST_WAIT, STALE_AFTER,
    Trouble::{self, *},
    explain::trouble::{LONGEST_CLEANUP, LONGEST_STREAK},
};

const NONE: [Trouble; 0] = [];

fn troubles(world: &mut World) -> Vec<Trouble> {
    world.advance();
    let troubles = &world.index.explain().troubles(world.now)[OPERATOR];
    troubles.keys().copied().collect()
}

#[test]
fn nothing_runs_on_a_stale_type_and_nothing_of_it_is_absent() {
    let mut world = World::with(&["A"]);
    world.wake("A").requeue(&mut world, 10_000);
    world.touch(Primary, "B");
    let mut under_way = world.begin("B");
    let absence = |world: &World| {
        world
            .index
            .explain()
            .absence(OPERATOR, &Secondary.key(), &Secondary.name("S"))
    };
    assert_eq!(absence(&world), Absence::Absent);

    world.now = world.now + STALE_AFTER;
    for kind in [Declared, Primary] {
        world.checkpoint(kind, SyncState::Synced);
    }
    world.index.expire(world.now);
    under_way.read(&world, Secondary, Query::Get(Secondary.name("S")));
    assert_eq!(under_way.live_reads, 1);
    under_way.end(&mut world);
    assert_eq!(world.runs(), NOBODY);
    assert_eq!(troubles(&mut world), [Stale]);
    assert_eq!(absence(&world), Absence::Unknown);
    assert_eq!(
        world.index.explain().describe(OPERATOR, Stale),
        "Waiting for secondaries.v1.test: no watcher has reported through NATS for over 10s"
    );

    world.checkpoint(Secondary, SyncState::Synced);
    assert_eq!(world.runs(), ["A"]);
    assert_eq!(troubles(&mut world), NONE);
}

#[test]
fn declarations_that_cannot_be_followed_are_every_operators_trouble() {
    let mut world = World::with(&["A"]);
    world.checkpoint(Declared, SyncState::Failing);
    assert_eq!(troubles(&mut world), [Stale]);
}

#[test]
fn a_blocked_operator_remembers_nothing_of_primaries_that_came_and_went() {
    let mut world = World::with(&["A"]);
    world.checkpoint(Secondary, SyncState::Failing);
    for n in 0..100 {
        world.touch(Primary, &n.to_string());
        world.advance();
        world.delete(Primary, &n.to_string());
    }
    let operator = &world.index.operators[OPERATOR];
    assert!(operator.dirty.is_empty() && world.index.explain().history.wakes.is_empty());
    assert_eq!(troubles(&mut world), [Failing]);
}

#[test]
fn a_long_wait_is_for_a_replica_or_for_a_free_one_or_for_a_slow_run() {
    let mut world = World::with(&[]);
    world.touch(Primary, "A");
    assert_eq!(troubles(&mut world), NONE);
    world.now = world.now + LONGEST_WAIT;
    assert_eq!(troubles(&mut world), [NoReplica]);
    world.connect(&[""]);
    assert_eq!(troubles(&mut world), [Backlog]);

    let slow = world.begin("A");
    let renew_after_a_while = |world: &mut World| {
        world.now = world.now + LONGEST_WAIT;
        world.publish(knockon_core::Record::Claim(key("A"), slow.recorder.claim()));
    };
    renew_after_a_while(&mut world);
    assert_eq!(troubles(&mut world), NONE);
    world.touch(Primary, "A");
    renew_after_a_while(&mut world);
    assert_eq!(troubles(&mut world), [Backlog]);
}

#[test]
fn one_failure_or_lapse_is_trouble_and_so_are_two_conflicts() {
    let mut world = World::with(&["A"]);
    world.wake("A").fail(&mut world);
    assert_eq!(troubles(&mut world), [RunsFailing]);
    world.wake("A").end(&mut world);
    for expected in [&NONE[..], &[Conflicts]] {
        let outcome = Outcome::Conflicted(String::new());
        let ending = Ending {
            outcome,
            ..Ending::default()
        };
        world.wake("A").end_with(&mut world, ending, |_| true);
        assert_eq!(troubles(&mut world), expected);
    }
    let _never_ends = world.wake("A");
    world.wait(5000);
    assert_eq!(troubles(&mut world), [RunsFailing]);
}

#[test]
fn a_primary_is_restless_if_it_asks_for_run_after_run_but_not_if_it_polls() {
    for (delay, expected) in [(0, &[Restless][..]), (1000, &NONE)] {
        let mut world = World::with(&["A"]);
        world.touch(Primary, "A");
        for _ in 0..LONGEST_STREAK {
            world.wait(delay.max(250));
            world.begin("A").requeue(&mut world, delay);
        }
        assert_eq!(troubles(&mut world), expected);
        world.wait(1000);
        world.runs();
        world.wait(1000);
        assert_eq!(troubles(&mut world), NONE);
    }
}

#[test]
fn a_primary_is_restless_if_a_slow_controller_keeps_undoing_its_write() {
    let mut world = World::with(&["A"]);
    world.point("S", &["A"]);
    world.runs();
    for _ in 0..LONGEST_STREAK {
        world.wait(5000);
        world.touch(Secondary, "S");
        let mut run = world.begin("A");
        run.apply(
            &mut world,
            Secondary,
            "S",
            json!({"spec": {"content": "ours"}}),
        );
        run.end(&mut world);
    }
    assert_eq!(troubles(&mut world), [Restless]);
}

#[test]
fn a_cleanup_is_slow_until_the_operator_lets_go() {
    let mut world = World::declared(json!({"finalizer": "test/ours"}), &["A"]);
    let hold = |finalizers: &[&str]| json!({"metadata": {"finalizers": finalizers}});
    world.edit(Primary, "A", hold(&["test/ours", "theirs"]));
    world.terminate("A");
    world.runs();
    assert_eq!(troubles(&mut world), NONE);
    world.now = world.now + LONGEST_CLEANUP;
    world.wake("A").end(&mut world);
    assert_eq!(troubles(&mut world), [SlowCleanup]);
    world.edit(Primary, "A", hold(&["theirs"]));
    assert_eq!(troubles(&mut world), NONE);
}
