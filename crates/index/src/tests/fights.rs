//! Telling a fight from other busy objects. Two operators each have a primary `A`, and read `S`.

use knockon_core::RunKey;
use serde_json::Value;

use super::{run::body, world::OPERATOR, *};
use crate::explain::fights::{FIGHT_OVER_AFTER, TURNS};

const RIVAL: &str = "rival";

fn rivals() -> World {
    let mut world = World::with(&["A"]);
    world.declare(RIVAL, json!({}));
    world.touch(Secondary, "S");
    world.name("A", &["S"]);
    world.runs();
    world
}

fn writer(operator: &str) -> RunKey {
    RunKey {
        operator: operator.into(),
        primary: Primary.name("A"),
    }
}

/// Runs an operator if it is due. From the spec of `S` it works out the spec that it wants.
fn turn(world: &mut World, operator: &str, wanted: impl Fn(&Value) -> Value) {
    world.wait(250);
    world.advance();
    let Some(mut run) = world.claim(&writer(operator), "") else {
        return;
    };
    let spec = body(&run.get(world, Secondary, "S").unwrap())["spec"].take();
    let wanted = wanted(&spec);
    let differs = |(field, value): (&String, &Value)| spec[field] != *value;
    if wanted.as_object().unwrap().iter().any(differs) {
        run.apply(world, Secondary, "S", json!({"spec": wanted}));
    }
    run.end(world);
}

fn fighting(world: &World) -> bool {
    !world.index.explain().fights(world.now).is_empty()
}

#[test]
fn two_operators_that_overwrite_each_other_are_named_until_they_stop() {
    let mut world = rivals();
    world.touch(Secondary, "S");
    for _ in 0..TURNS {
        turn(&mut world, OPERATOR, |_| json!({"colour": "red"}));
        turn(&mut world, RIVAL, |_| json!({"colour": "blue"}));
    }
    let fights = world.index.explain().fights(world.now);
    assert_eq!(fights.len(), 1);
    assert_eq!(fights[0].object.name, Secondary.name("S"));
    assert_eq!(fights[0].writers, [writer(OPERATOR), writer(RIVAL)]);
    assert_eq!(
        world.index.explain().fights(world.now + FIGHT_OVER_AFTER),
        []
    );
}

#[test]
fn a_controller_that_updates_the_status_does_not_hide_a_fight() {
    let mut world = rivals();
    world.touch(Secondary, "S");
    for _ in 0..TURNS {
        for (operator, replicas) in [(OPERATOR, 1), (RIVAL, 2)] {
            turn(&mut world, operator, |_| json!({"replicas": replicas}));
            world.set_status(Secondary, "S");
        }
    }
    assert!(fighting(&world));
}

#[test]
fn a_cascade_that_converges_is_no_fight_however_often_a_person_starts_it() {
    let mut world = rivals();
    let count_down =
        |spec: &Value| json!({"steps": spec["steps"].as_u64().unwrap().saturating_sub(1)});
    for _ in 0..TURNS {
        world.edit(Secondary, "S", json!({"spec": {"steps": 10}}));
        for operator in [OPERATOR, RIVAL].repeat(6) {
            turn(&mut world, operator, count_down);
            assert!(!fighting(&world));
        }
        assert_eq!(
            body(&world.live(Secondary, "S").unwrap())["spec"]["steps"],
            0
        );
    }
}

#[test]
fn a_busy_person_whom_both_operators_answer_is_no_fight() {
    let mut world = rivals();
    for _ in 0..4 * TURNS {
        world.touch(Secondary, "S");
        turn(&mut world, OPERATOR, |spec| json!({"a": spec["content"]}));
        turn(&mut world, RIVAL, |spec| json!({"b": spec["a"]}));
        assert!(!fighting(&world));
    }
}

#[test]
fn an_operator_that_answers_anothers_steady_writes_is_no_fight() {
    let mut world = rivals();
    world.touch(Secondary, "S");
    for round in 0..4 * TURNS {
        // It relays a person's edits of its primary, and in between accepts the rival's answer.
        world.touch(Primary, "A");
        world.wait(500);
        let mut run = world.begin("A");
        run.apply(&mut world, Secondary, "S", json!({"spec": {"a": round}}));
        run.end(&mut world);
        turn(&mut world, RIVAL, |spec| json!({"b": spec["a"]}));
        world.runs();
        assert!(!fighting(&world));
    }
}
