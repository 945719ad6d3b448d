//! Scheduling.

use std::time::Duration;

use knockon_core::Record;

use super::{run::key, *};
use crate::due::{
    pacing,
    schedule::{FRESH, WINDOW},
};

/// Lets time pass until the next alarm, and returns how many milliseconds that took.
fn wait_for_alarm(world: &mut World) -> u64 {
    let millis = world.advance().unwrap().0 - world.now.0;
    world.wait(millis - 1);
    assert_eq!(world.runs(), NOBODY, "before the alarm");
    world.wait(1);
    millis
}

#[test]
fn case_33_exclusion() {
    let mut world = World::with(&["A", "B"]);
    let run = world.wake("A");
    world.touch(Primary, "A");
    world.touch(Primary, "B");
    assert_eq!(world.runs(), ["B"]);

    let mut other_replica = world.replay();
    other_replica.finish_replay();
    for index in [&world.index, &other_replica] {
        assert!(index.admit(&key("A"), &"".into(), world.now).is_none());
    }
    run.end(&mut world);
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn case_34_coalescing() {
    let mut world = World::with(&["A"]);
    world.point("S", &["A"]);
    let mut run = world.begin("A");
    run.reconcile(&mut world);
    let change_100_times = |world: &mut World| {
        for _ in 0..100 {
            world.touch(Secondary, "S");
            world.advance();
        }
    };
    change_100_times(&mut world);
    run.end(&mut world);
    change_100_times(&mut world);
    assert_eq!(world.runs(), ["A"]);
    assert!(world.saw_latest("A", "S"));
}

#[test]
fn case_35_retry() {
    let mut world = World::with(&["A", "B"]);
    world.touch(Primary, "A");
    let mut delays = Vec::new();
    for _ in 0..13 {
        world.begin("A").fail(&mut world);
        world.touch(Primary, "B");
        assert_eq!(world.runs(), ["B"]);
        delays.push(wait_for_alarm(&mut world));
    }
    assert_eq!(delays[..4], [250, 500, 1000, 2000]);
    assert_eq!(delays[10..], [256_000, 300_000, 300_000]);

    assert_eq!(world.runs(), ["A"]);
    world.wake("A").fail(&mut world);
    assert_eq!(wait_for_alarm(&mut world), 250);
}

#[test]
fn case_36_change_during_backoff() {
    let mut world = World::with(&["A", "B"]);
    world.wake("A").fail(&mut world);
    assert_eq!(world.runs(), NOBODY);
    world.touch(Primary, "A");
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn case_37_requeue() {
    let mut world = World::with(&["A", "B"]);
    world.wake("A").requeue(&mut world, 5000);
    assert_eq!(wait_for_alarm(&mut world), 5000);
    world.begin("A").requeue(&mut world, 5000);

    world.wake("A").requeue(&mut world, 9000);
    world.restart_indexer();
    assert_eq!(wait_for_alarm(&mut world), 9000);
    assert_eq!(world.runs(), ["A"]);
    assert_eq!(world.advance(), None);
}

#[test]
fn case_38_rate_limit() {
    let mut world = World::with(&["A", "B"]);
    for _ in 1..pacing::BURST {
        world.wake("A").end(&mut world);
    }
    for _ in 0..3 {
        world.touch(Primary, "A");
        assert_eq!(
            Duration::from_millis(wait_for_alarm(&mut world)),
            pacing::INTERVAL
        );
        assert_eq!(world.runs(), ["A"]);
    }
}

#[test]
fn a_lost_offer_is_repeated() {
    let mut world = World::with(&["A"]);
    world.touch(Primary, "A");
    world.advance();
    world.offers.clear();
    wait_for_alarm(&mut world);
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn only_a_window_is_on_offer_and_a_fresh_change_overtakes_a_backlog_of_10_000() {
    let mut world = World::with(&["fresh"]);
    for n in 0..10_000 {
        world.touch(Primary, &format!("backlog-{n}"));
        world.advance();
    }
    world.touch(Primary, "fresh");
    world.advance();
    let mut overtaken_by = 0;
    while world.offers[0] != key("fresh") {
        assert_eq!(world.offers.len(), WINDOW);
        let next = world.offers.remove(0);
        world.claim(&next, "");
        world.advance();
        overtaken_by += 1;
    }
    assert!(overtaken_by < WINDOW + 2 * FRESH, "{overtaken_by}");
}

#[test]
fn a_released_primary_does_not_queue_behind_a_backlog_again() {
    let mut world = World::with(&["ran"]);
    let receipt = world.index.last_receipt(&key("ran")).unwrap().clone();
    for name in ["ran", "new"] {
        world.wake(name);
    }
    for n in 0..2 * WINDOW {
        world.touch(Primary, &format!("backlog-{n}"));
    }
    world.advance();
    world.offers.clear();
    world.publish(Record::Receipt(key("ran"), receipt));
    world.publish(Record::Released(key("new")));
    world.advance();
    assert_eq!(world.offers, [key("new"), key("ran")]);
}

#[test]
fn an_operator_without_a_primary_type_has_one_run() {
    let mut world = World::with(&[]);
    world.declare("lone", json!({"primary": null}));
    assert_eq!(world.runs(), ["lone:"]);
    assert_eq!(world.runs(), NOBODY);
}

#[test]
fn an_offer_that_was_queued_for_long_is_repeated_soon_after_it_is_handed_out() {
    let mut world = World::with(&["A"]);
    world.touch(Primary, "A");
    for _ in 0..10 {
        world.wait(4000);
        world.advance();
    }
    for millis in [250, 500] {
        world.index.handed_out(&super::run::key("A"), world.now);
        let soon = world.now + std::time::Duration::from_millis(millis);
        assert_eq!(world.advance(), Some(soon));
    }
}
