//! Answers that are given before they are asked for.

use knockon_core::Query;

use super::{run::key, *};
use crate::Prefetch;

/// A, idle, which reads S and T by name.
fn given() -> World {
    let mut world = World::with(&[]);
    world.edit(Primary, "A", json!({"spec": {"reads": ["S", "T"]}}));
    for name in ["S", "T"] {
        world.touch(Secondary, name);
    }
    world.runs();
    world
}

fn names_asked(prefetches: &[Prefetch]) -> Vec<&str> {
    let gets = prefetches.iter().filter_map(|it| match &it.query {
        Query::Get(name) => Some(&*name.name),
        _ => None,
    });
    gets.collect()
}

#[test]
fn a_first_run_gets_its_primary_and_a_later_one_what_the_last_one_read() {
    let mut world = given();
    world.touch(Primary, "B");
    let first = world.claim(&key("B"), "").unwrap();
    assert_eq!(names_asked(&first.recorder.prefetches(&world.index)), ["B"]);

    world.touch(Secondary, "S");
    let later = world.claim(&key("A"), "").unwrap();
    let prefetches = later.recorder.prefetches(&world.index);
    assert_eq!(names_asked(&prefetches), ["A", "S", "T"]);
    let latest = world.live(Secondary, "S").unwrap();
    assert!(
        prefetches
            .iter()
            .any(|it| it.objects == [latest.clone().into()])
    );
}

#[test]
fn only_a_prefetch_that_is_taken_wakes_and_it_wakes_for_any_change_since() {
    for (changed, expected) in [("S", &["A"][..]), ("T", &[])] {
        let mut world = given();
        let mut run = world.wake("A");
        let mut prefetches = run.recorder.prefetches(&world.index);
        prefetches.retain(|it| it.query == Query::Get(Secondary.name("S")));
        world.touch(Secondary, changed);
        run.recorder.take(prefetches.remove(0));
        run.end(&mut world);
        assert_eq!(world.runs(), expected);
    }
}
