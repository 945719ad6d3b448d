//! Pausing and resuming.

use knockon_core::{Cause, Pause, Record, SyncState, Trigger};

use super::{
    run::{key, replica},
    world::OPERATOR,
    *,
};
use crate::{LONGEST_WAIT, Phase, Trouble};

/// Leaves exactly these paused. The empty name stands for the whole operator.
fn pause(world: &mut World, primaries: &[&str]) {
    let entry = |name: &&str| match world.live(Primary, name) {
        Some(it) => json!({"namespace": *it.name.namespace, "name": name, "uid": it.uid}),
        None => json!({"by": "ann"}),
    };
    let pauses: Vec<_> = primaries.iter().map(entry).collect();
    world.edit(Declared, OPERATOR, json!({"status": {"pauses": pauses}}));
}

fn troubles(world: &mut World) -> Vec<Trouble> {
    world.advance();
    let troubles = &world.index.explain().troubles(world.now)[OPERATOR];
    troubles.keys().copied().collect()
}

fn stored(world: &World) -> Pause {
    Pause::all_of(&world.live(Declared, OPERATOR).unwrap()).remove(0)
}

#[test]
fn pausing_and_resuming_run_nothing() {
    let mut world = World::with(&["A", "B"]);
    for paused in [&["A"][..], &["", "A"], &[""], &[]] {
        pause(&mut world, paused);
        assert_eq!(world.runs(), NOBODY);
    }
}

#[test]
fn changes_timers_and_triggers_wait_for_the_resume_and_then_cause_one_run() {
    let mut world = World::with(&["A", "B", "C", "D", "E"]);
    world.wake("B").requeue(&mut world, 1000);
    pause(&mut world, &["A", "B", "C", "D"]);
    world.point("S", &["A", "E"]);
    world.touch(Primary, "A");
    world.publish(Record::Trigger(key("C"), Trigger::new("ann", "")));
    world.wait(2000);
    assert_eq!(world.runs(), ["E"]);
    world.restart_indexer();
    assert_eq!(world.runs(), NOBODY);
    pause(&mut world, &[]);
    assert_eq!(world.runs(), ["A", "B", "C"]);
}

#[test]
fn the_run_after_a_resume_still_knows_who_made_the_change() {
    let mut world = World::with(&["A"]);
    pause(&mut world, &["A"]);
    world.point("S", &["A"]);
    assert_eq!(world.runs(), NOBODY);
    pause(&mut world, &[]);
    assert_eq!(world.runs(), ["A"]);
    let change = world.index.last_receipt(&key("A")).unwrap().change.clone();
    assert_eq!(change.unwrap().managers, ["kubectl"]);
}

#[test]
fn an_offer_from_before_the_pause_is_not_claimed_and_a_run_under_way_ends() {
    let mut world = World::with(&["A", "B"]);
    let under_way = world.wake("B");
    world.touch(Primary, "A");
    world.advance();
    assert_eq!(world.offers, [key("A")]);
    pause(&mut world, &[""]);
    under_way.end(&mut world);
    assert_eq!(world.runs(), NOBODY);
    pause(&mut world, &[]);
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn an_operators_pause_covers_new_primaries_and_revisions_and_no_other_operator() {
    let mut world = World::with(&["A"]);
    pause(&mut world, &["", "A"]);
    world.declare("other", json!({}));
    world.declare(OPERATOR, json!({"revision": "2"}));
    world.touch(Primary, "B");
    assert_eq!(world.runs_as("2"), ["other:A", "other:B"]);
    pause(&mut world, &["A"]);
    assert_eq!(world.runs_as("2"), ["B"]);
}

#[test]
fn what_is_paused_is_in_no_trouble() {
    let mut world = World::with(&["A", "B"]);
    world.wake("A").fail(&mut world);
    world.touch(Primary, "B");
    world.advance();
    world.now = world.now + LONGEST_WAIT;
    assert_eq!(
        troubles(&mut world),
        [Trouble::NoReplica, Trouble::RunsFailing]
    );
    pause(&mut world, &["A", "B"]);
    assert_eq!(troubles(&mut world), []);
    assert_eq!(world.index.explain().workloads().next().unwrap().1.due, 0);

    world.index.set_replicas(|_| vec![replica("other")]);
    assert_eq!(troubles(&mut world), [Trouble::OtherRevision]);
    pause(&mut world, &[""]);
    assert_eq!(troubles(&mut world), []);
}

#[test]
fn a_cleanup_waits_for_the_resume() {
    let mut world = World::declared(json!({"finalizer": "test/ours"}), &["A"]);
    world.edit(
        Primary,
        "A",
        json!({"metadata": {"finalizers": ["test/ours"]}}),
    );
    world.runs();
    pause(&mut world, &["A"]);
    world.terminate("A");
    assert_eq!(world.runs(), NOBODY);
    pause(&mut world, &[]);
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn so_does_the_run_after_a_deletion() {
    let mut world = World::declared(json!({"runAfterDeletion": true}), &["A"]);
    pause(&mut world, &["A"]);
    world.delete(Primary, "A");
    assert_eq!(world.runs(), NOBODY);
    assert!(!world.index.has_outlived_primary(OPERATOR, &stored(&world)));
    let status = world.index.explain().status(&key("A"), world.now).unwrap();
    assert!(matches!(
        status.phase,
        Phase::Due {
            cause: Cause::Changed { .. },
            ..
        }
    ));
    pause(&mut world, &[]);
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn a_pause_does_not_pass_to_a_new_object_of_the_same_name() {
    let mut world = World::with(&["A"]);
    pause(&mut world, &["A"]);
    world.delete(Primary, "A");
    world.touch(Primary, "A");
    assert_eq!(world.runs(), ["A"]);
    assert_eq!(world.index.pauses(OPERATOR).count(), 0);
    assert!(world.index.has_outlived_primary(OPERATOR, &stored(&world)));
}

#[test]
fn an_index_that_has_yet_to_see_the_primary_keeps_its_pause() {
    let mut world = World::with(&["A"]);
    world.deaf = true;
    world.touch(Primary, "B");
    world.deaf = false;
    pause(&mut world, &["B"]);
    assert!(!world.index.has_outlived_primary(OPERATOR, &stored(&world)));
    world.checkpoint(Primary, SyncState::Synced);
    assert!(!world.index.has_outlived_primary(OPERATOR, &stored(&world)));
}
