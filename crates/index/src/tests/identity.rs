//! Identity and missed events.

use knockon_core::{Cause, Stage, SyncState};

use super::*;

#[test]
fn case_19_secondary_recreated() {
    for as_one_update in [false, true] {
        let mut world = World::with(&["A", "B", "C"]);
        world.point("S", &["A"]);
        world.runs();
        world.lag();
        world.delete(Secondary, "S");
        world.point("S", &["B"]);
        if as_one_update {
            world.relist(Secondary);
        }
        world.catch_up();
        assert_eq!(world.runs(), ["A", "B"]);
    }
}

#[test]
fn case_20_primary_recreated() {
    let mut world = World::declared(json!({"primary": {"wakeOn": "generation"}}), &["A", "B"]);
    world.terminate("A");
    world.begin("A").fail(&mut world);
    world.lag();
    world.delete(Primary, "A");
    let recreated = world.edit(Primary, "A", json!({}));
    world.relist(Primary);
    assert_eq!(recreated.generation, 1);

    let run = world.begin("A");
    assert_eq!(
        (run.recorder.cause(), run.recorder.stage()),
        (&Cause::New, Stage::Live)
    );
    assert_eq!(run.recorder.claim().counters.failures, 0);
    run.end(&mut world);
    assert_eq!(world.runs(), NOBODY);
}

#[test]
fn case_21_relist() {
    let mut world = World::with(&["A", "B", "C", "D"]);
    for (secondary, target) in [("S", "A"), ("T", "B"), ("U", "D")] {
        world.point(secondary, &[target]);
    }
    world.runs();
    world.lag();
    world.delete(Secondary, "S");
    world.point("T", &["C"]);
    world.relist(Secondary);
    assert_eq!(world.runs(), ["A", "B", "C"]);
}

#[test]
fn case_22_partial_list() {
    let mut world = World::with(&["A", "B"]);
    world.point("S", &["A"]);
    world.runs();

    // The watcher publishes nothing of a list that failed; the end-to-end test shows that.
    world.checkpoint(Secondary, SyncState::Failing);
    assert_eq!(world.runs(), NOBODY);
    // Nor is a list evaluated while only part of it has been published.
    world.checkpoint(Secondary, SyncState::Listing);
    world.publish_delta(Secondary, Secondary.name("S"), None, false);
    assert_eq!(world.runs(), NOBODY);
    world.relist(Secondary);
    assert_eq!(world.runs(), NOBODY);
}

#[test]
fn case_23_start() {
    let mut world = World::default();
    world.declare("op", json!({}));
    world.checkpoint(Secondary, SyncState::Listing);
    for primary in ["A", "B", "C"] {
        world.touch(Primary, primary);
    }
    assert_eq!(world.runs(), NOBODY, "the replay is not over");
    world.index.finish_replay();
    assert_eq!(world.runs(), NOBODY, "a type is not listed");
    world.point("S", &["A"]);
    world.relist(Secondary);
    assert_eq!(world.runs(), ["A", "B", "C"]);
    assert_eq!(world.found_by("A"), ["S"]);
}

#[test]
fn case_24_stale_or_repeated_event() {
    let mut world = World::with(&["A", "B"]);
    world.point("S", &["A"]);
    let earlier = world
        .stream
        .values()
        .max_by_key(|it| it.sequence)
        .cloned()
        .unwrap();
    world.point("S", &["B"]);
    world.runs();

    world
        .index
        .apply(earlier.sequence, earlier.record, world.now);
    assert_eq!(world.runs(), NOBODY);
    world.touch(Primary, "A");
    world.touch(Primary, "B");
    world.runs();
    assert_eq!(
        (world.found_by("A"), world.found_by("B")),
        (vec![], vec!["S"])
    );
}
