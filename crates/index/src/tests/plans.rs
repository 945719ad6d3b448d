//! Changes that are only planned.

use knockon_core::{Object, ObjectKey, Query, Stage, Version};

use super::{run::key, world::Kind, *};
use crate::{Cascade, Collection, PlannedRun};

fn object_key(kind: Kind, name: &str) -> ObjectKey {
    ObjectKey {
        type_key: kind.key(),
        name: kind.name(name),
    }
}

/// Plans a change, and returns the primaries that it wakes.
fn plan(
    (world, cascade): (&World, &mut Cascade),
    kind: Kind,
    name: &str,
    edit: impl FnOnce(Object) -> Option<Object>,
) -> Vec<String> {
    let key = object_key(kind, name);
    let mut object = Object::clone(&cascade.get(&world.index, &key).unwrap());
    object.version = Version::from(format!("after {}", object.version));
    let woken = cascade.change(&world.index, &key, edit(object)).into_iter();
    woken.map(|it| it.primary.name.to_string()).collect()
}

#[test]
fn a_planned_run_takes_the_place_of_the_receipt_and_the_index_stays_as_it_is() {
    let mut world = World::with(&["A", "B"]);
    for (primary, secondary) in [("A", "S"), ("B", "T")] {
        world.touch(Secondary, secondary);
        world.name(primary, &[secondary]);
    }
    world.runs();
    let cascade = &mut Cascade::default();
    assert_eq!(plan((&world, cascade), Secondary, "S", Some), ["A"]);
    let run = PlannedRun {
        stage: Stage::Live,
        reads: vec![(Secondary.key(), Query::Get(Secondary.name("T")))],
        is_final: true,
    };
    cascade.ran(key("A"), run);
    assert_eq!(plan((&world, cascade), Secondary, "S", Some), NOBODY);
    assert_eq!(plan((&world, cascade), Secondary, "T", Some), ["A", "B"]);
    assert_eq!(world.runs(), NOBODY);
}

#[test]
fn an_operator_that_wakes_on_generation_does_so_in_a_plan_too() {
    let mut world = World::declared(json!({"primary": {"wakeOn": "generation"}}), &["A"]);
    world.runs();
    let cascade = &mut Cascade::default();
    assert_eq!(plan((&world, cascade), Primary, "A", Some), NOBODY);
    let next = |it: Object| {
        let generation = it.generation + 1;
        Some(Object { generation, ..it })
    };
    assert_eq!(plan((&world, cascade), Primary, "A", next), ["A"]);
}

#[test]
fn a_dependent_is_collected_only_with_its_last_owner() {
    let mut world = World::with(&["A", "B"]);
    world.set_owners("S", &["A", "B"]);
    world.runs();
    let cascade = &mut Cascade::default();
    plan((&world, cascade), Primary, "A", |_| None);
    assert_eq!(cascade.stage(&world.index, &key("A")), None);
    assert!(cascade.collect(&world.index).is_empty());
    plan((&world, cascade), Primary, "B", |_| None);
    let dependent = object_key(Secondary, "S").unversioned();
    assert_eq!(
        cascade.collect(&world.index),
        [(dependent, Collection::Remove)].into()
    );
}
