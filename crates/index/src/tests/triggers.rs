//! Runs on request.

use knockon_core::{CLAIM_LENGTH, Record, SyncState, Trigger};

use super::{run::key, *};
use crate::STALE_AFTER;

fn trigger(world: &mut World, primary: &str, reason: &str) {
    world.publish(Record::Trigger(key(primary), Trigger::new("op", reason)));
}

fn stored_triggers(world: &World) -> usize {
    world
        .stream
        .values()
        .filter(|it| matches!(it.record, Record::Trigger(..)))
        .count()
}

#[test]
fn triggers_outlive_the_indexer_and_cause_one_run_with_the_last_reason() {
    let mut world = World::with(&["A", "B"]);
    trigger(&mut world, "A", "first");
    trigger(&mut world, "A", "second");
    world.restart_indexer();
    assert_eq!(world.runs(), ["A"]);
    let status = world.index.explain().status(&key("A"), world.now).unwrap();
    assert_eq!(
        status.receipt.unwrap().cause.to_string(),
        "triggered by op: second"
    );
    world.touch(Primary, "A");
    assert_eq!(world.runs(), ["A"]);
    world.restart_indexer();
    assert_eq!(world.runs(), NOBODY);
}

#[test]
fn triggers_during_a_run_cause_one_more_after_it_on_any_indexer() {
    let mut world = World::with(&["A"]);
    let run = world.wake("A");
    trigger(&mut world, "A", "");
    trigger(&mut world, "A", "");
    world.restart_indexer();
    assert_eq!(world.runs(), NOBODY);
    run.end(&mut world);
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn the_run_after_a_lapse_answers_the_trigger() {
    let mut world = World::with(&["A"]);
    let _lapsing = world.wake("A");
    trigger(&mut world, "A", "");
    world.now = world.now + CLAIM_LENGTH;
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn a_trigger_cuts_a_backoff_short() {
    let mut world = World::with(&["A"]);
    world.wake("A").fail(&mut world);
    assert_eq!(world.runs(), NOBODY);
    trigger(&mut world, "A", "");
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn a_trigger_goes_with_its_primary_or_its_declaration() {
    for (kind, name) in [(Primary, "A"), (Declared, "op")] {
        let mut world = World::with(&["A"]);
        trigger(&mut world, "A", "");
        world.runs();
        world.checkpoint(Declared, SyncState::Synced);
        world.delete(kind, name);
        assert_eq!(world.runs(), NOBODY);
        assert_eq!(stored_triggers(&world), 0);
    }
}

#[test]
fn a_trigger_without_a_primary_is_kept_until_the_absence_is_confirmed() {
    let mut world = World::with(&["A"]);
    trigger(&mut world, "B", "");
    for (kind, kept) in [(Declared, 1), (Primary, 0)] {
        world.checkpoint(kind, SyncState::Synced);
        world.now = world.now + STALE_AFTER;
        assert_eq!(world.runs(), NOBODY);
        assert_eq!(stored_triggers(&world), kept);
    }
}

#[test]
fn a_primary_is_missing_only_if_it_is_released_or_its_type_is_synced() {
    let mut world = World::declared(json!({"finalizer": "test/ours"}), &["A", "B"]);
    world.terminate("B");
    let found = |world: &World| ["A", "B", "C"].map(|it| world.index.has_primary(&key(it)));
    assert_eq!(found(&world), [Some(true), Some(false), Some(false)]);
    world.checkpoint(Primary, SyncState::Failing);
    assert_eq!(found(&world), [Some(true), None, None]);
}
