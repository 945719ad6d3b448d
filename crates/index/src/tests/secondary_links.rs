//! Links declared by the secondary.

use knockon_core::Query;

use super::*;

/// A, B and C, idle, with `S -> {targets}`.
fn given(targets: &[&str]) -> World {
    let mut world = World::with(&["A", "B", "C"]);
    world.point("S", targets);
    world.runs();
    world
}

#[test]
fn case_01_create() {
    let mut world = World::with(&["A", "B", "C"]);
    world.point("S", &["A", "B"]);
    assert_eq!(world.runs(), ["A", "B"]);
    assert_eq!(world.found_by("A"), ["S"]);
}

#[test]
fn case_02_content_change() {
    let mut world = given(&["A", "B"]);
    world.touch(Secondary, "S");
    assert_eq!(world.runs(), ["A", "B"]);
    assert!(world.saw_latest("A", "S") && world.saw_latest("B", "S"));
}

#[test]
fn case_03_move() {
    for link in [World::point, World::set_owners] {
        let mut world = World::with(&["A", "B", "C"]);
        link(&mut world, "S", &["A"]);
        world.runs();
        link(&mut world, "S", &["B"]);
        assert_eq!(world.runs(), ["A", "B"]);
        assert_eq!(
            (world.found_by("A"), world.found_by("B")),
            (vec![], vec!["S"])
        );
        world.touch(Secondary, "S");
        assert_eq!(world.runs(), ["B"]);
    }
}

#[test]
fn case_04_narrow() {
    let mut world = given(&["A", "B"]);
    world.point("S", &["A"]);
    assert_eq!(world.runs(), ["A", "B"]);
    world.touch(Secondary, "S");
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn case_05_widen() {
    let mut world = given(&["A"]);
    world.point("S", &["A", "B"]);
    assert_eq!(world.runs(), ["A", "B"]);
}

#[test]
fn case_06_overlap() {
    let mut world = given(&["A", "B"]);
    world.point("S", &["B", "C"]);
    assert_eq!(world.runs(), ["A", "B", "C"]);
}

#[test]
fn case_07_clear() {
    let mut world = given(&["A"]);
    let referrers = Query::referrers(Primary.name("A"), "".into());
    let tags = |world: &World| {
        let store = world.index.stores.of(&Secondary.key());
        store.tagged(&referrers).tags_held()
    };
    assert!(tags(&world) > 0);
    world.point("S", &[]);
    assert_eq!(world.runs(), ["A"]);
    assert_eq!(tags(&world), 0);
}

#[test]
fn case_08_sibling() {
    let mut world = given(&["A"]);
    world.point("T", &["A"]);
    world.runs();
    world.point("S", &["B"]);
    assert_eq!(world.runs(), ["A", "B"]);
    assert_eq!(world.found_by("A"), ["T"]);
}

#[test]
fn case_09_delete() {
    let mut world = given(&["A", "B"]);
    world.delete(Secondary, "S");
    assert_eq!(world.runs(), ["A", "B"]);
    assert_eq!([world.found_by("A"), world.found_by("B")], [NOBODY; 2]);
}

#[test]
fn case_10_absent_primary() {
    let mut world = World::with(&["B"]);
    world.point("S", &["A"]);
    assert_eq!(world.runs(), NOBODY);
    assert_eq!(world.advance(), None, "no retry");
    world.touch(Primary, "A");
    assert_eq!(world.runs(), ["A"]);
    assert_eq!(world.found_by("A"), ["S"]);
}

#[test]
fn a_link_stays_within_its_namespace() {
    let mut world = World::with(&["A"]);
    world.point("elsewhere/S", &["A"]);
    assert_eq!(world.runs(), NOBODY);
}

#[test]
fn a_cluster_scoped_primary_is_named_from_any_namespace() {
    let mut world = World::with(&[]);
    world.touch(Primary, "/A");
    world.runs();
    world.point("elsewhere/S", &["A"]);
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn an_opaque_secondary_wakes_everyone_that_it_might_name() {
    let mut world = World::with(&["A", "B"]);
    world.edit(
        Secondary,
        "S",
        json!({"huge": true, "spec": {"targets": ["A"]}}),
    );
    assert_eq!(world.runs(), ["A", "B"]);
}
