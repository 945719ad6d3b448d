//! Finalizers. The SDK edits them; the index decides who runs.

use knockon_core::Stage;
use serde_json::Value;

use super::*;

const OURS: &str = "test/ours";

fn holding(finalizers: &[&str]) -> Value {
    json!({"metadata": {"finalizers": finalizers}})
}

/// A, idle, with these finalizers and `S -> {A}`.
fn given(finalizers: &[&str]) -> World {
    let mut world = World::declared(json!({"finalizer": OURS}), &["A", "B"]);
    world.edit(Primary, "A", holding(finalizers));
    world.point("S", &["A"]);
    world.runs();
    world
}

#[test]
fn case_39_add_first() {
    for wake_on in ["anyChange", "generation"] {
        let mut world = World::declared(
            json!({"finalizer": OURS, "primary": {"wakeOn": wake_on}}),
            &[],
        );
        let mut run = world.wake("A");
        world.lag();
        run.patch_unseen(&mut world, Primary, "A", holding(&[OURS]));
        run.requeue(&mut world, 0);

        let mut run = world.begin("A");
        assert!(run.get(&world, Primary, "A").unwrap().holds(OURS));
        run.end(&mut world);
        world.catch_up();
        assert_eq!(world.runs(), NOBODY);
    }
}

#[test]
fn case_40_cleanup() {
    let mut world = given(&[OURS, "theirs"]);
    world.terminate("A");
    let run = world.begin("A");
    assert_eq!(run.recorder.stage(), Stage::Terminating);
    run.fail(&mut world);
    world.wait(250);
    assert_eq!(world.runs(), ["A"], "the retry, which waits for S");

    world.delete(Secondary, "S");
    let mut run = world.begin("A");
    run.patch_unseen(&mut world, Primary, "A", holding(&["theirs"]));
    run.end(&mut world);
    assert_eq!(world.runs(), NOBODY);
}

#[test]
fn case_41_someone_elses_finalizer() {
    let mut world = given(&["theirs"]);
    world.terminate("A");
    world.touch(Primary, "A");
    world.touch(Secondary, "S");
    assert_eq!(world.runs(), NOBODY);

    // An operator with no finalizer of its own hears of the deletion mark, and then nothing.
    world.declare("op", json!({}));
    assert_eq!(world.runs(), ["A"]);
    world.touch(Primary, "A");
    world.touch(Secondary, "S");
    assert_eq!(world.runs(), NOBODY);
}

#[test]
fn with_no_finalizer_a_terminating_primary_runs_on_its_timer_and_for_no_change() {
    let mut world = World::with(&["A"]);
    world.terminate("A");
    world.begin("A").requeue(&mut world, 5000);
    world.touch(Primary, "A");
    assert_eq!(world.runs(), NOBODY);
    world.wait(5000);
    assert_eq!(world.runs(), ["A"]);
    assert_eq!(world.advance(), None);
}

#[test]
fn a_last_run_follows_the_deletion_until_it_succeeds() {
    let mut world = World::declared(json!({"runAfterDeletion": true}), &["A"]);
    world.delete(Primary, "A");
    world.restart_indexer();
    let run = world.begin("A");
    assert_eq!(run.recorder.stage(), Stage::Gone);
    run.fail(&mut world);
    world.wait(250);
    assert_eq!(world.runs(), ["A"]);
    assert!(world.index.operators["op"].runs.is_empty());
}
