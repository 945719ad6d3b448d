//! What the index tells people: a primary's status, a change's impact, and triggers.

use knockon_core::{Cause, ObjectKey, Record};

use super::{run::key, world::OPERATOR, *};
use crate::Phase;

fn impact(world: &World, secondary: &str, proposed: Option<&knockon_core::Object>) -> Vec<String> {
    let key = ObjectKey {
        type_key: Secondary.key(),
        name: Secondary.name(secondary),
    };
    let wakes = world.index.explain().impact(OPERATOR, &key, proposed).wakes;
    wakes.keys().map(|it| it.name.to_string()).collect()
}

fn phase(world: &World, primary: &str) -> Phase {
    world
        .index
        .explain()
        .status(&key(primary), world.now)
        .unwrap()
        .phase
}

#[test]
fn the_impact_of_any_edit_is_the_runs_that_follow() {
    const PRIMARIES: [&str; 4] = ["A", "B", "C", "D"];
    const SECONDARIES: [&str; 3] = ["S", "T", "U"];
    let mut random = fastrand::Rng::with_seed(9);
    let mut world = World::with(&PRIMARIES);
    let mut woken = 0;
    for step in 0..400 {
        let [primary, target] = [(); 2].map(|()| random.choice(PRIMARIES).unwrap());
        let [read, edited] = [(); 2].map(|()| random.choice(SECONDARIES).unwrap());
        let [selected, app] = [(); 2].map(|()| random.choice(["x", "y", "z"]).unwrap());
        let spec = json!({"reads": [read], "selects": selected});
        world.wait(1000);
        world.edit(Primary, primary, json!({"spec": spec}));
        if step % 3 == 0 {
            world.delete(Secondary, read);
        }
        world.runs();

        world.lag();
        let predicted = if step % 2 == 0 {
            let edit = json!({"metadata": {"labels": {"app": app}}, "spec": {"targets": [target]}});
            let proposed = world.edit(Secondary, edited, edit);
            impact(&world, edited, Some(&proposed))
        } else {
            world.touch(Secondary, edited);
            impact(&world, edited, None)
        };
        world.catch_up();
        assert_eq!(predicted, world.runs(), "step {step}");
        woken += predicted.len();
    }
    assert!(woken > 400);
}

#[test]
fn a_released_primary_is_not_woken() {
    let mut world = World::declared(json!({"finalizer": "test/ours"}), &["A", "B"]);
    world.point("S", &["A", "B"]);
    world.runs();
    world.terminate("A");
    assert_eq!(phase(&world, "A"), Phase::Released);
    assert_eq!(impact(&world, "S", None), ["B"]);
}

#[test]
fn a_status_follows_a_run_that_never_ends() {
    let mut world = World::with(&["A"]);
    assert_eq!(phase(&world, "A"), Phase::Idle);
    let _abandoned = world.wake("A");
    assert_eq!(phase(&world, "A"), Phase::Running);
    world.wait(5000);
    assert!(matches!(
        phase(&world, "A"),
        Phase::Due {
            cause: Cause::Lapsed,
            ..
        }
    ));
    assert!(world.index.explain().status(&key("B"), world.now).is_none());
}

#[test]
fn a_trigger_that_an_earlier_release_stored_in_a_receipt_causes_one_run() {
    let mut world = World::with(&["A", "B"]);
    let status = world.index.explain().status(&key("A"), world.now).unwrap();
    let mut receipt = status.receipt.unwrap().clone();
    receipt.triggered_by = Some("someone".into());
    world.publish(Record::Receipt(key("A"), receipt));
    world.restart_indexer();
    assert_eq!(world.runs(), ["A"]);
    let status = world.index.explain().status(&key("A"), world.now).unwrap();
    assert_eq!(
        status.receipt.unwrap().cause.to_string(),
        "triggered by someone"
    );
    assert_eq!(status.phase, Phase::Idle);
}
