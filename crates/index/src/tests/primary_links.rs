//! Links declared by the primary.

use super::{run::key, *};

/// `A -> {S}`, `B -> {S}` and `C -> {T}`, idle.
fn given() -> World {
    let mut world = World::with(&["A", "B", "C"]);
    for (primary, secondary) in [("A", "S"), ("B", "S"), ("C", "T")] {
        world.touch(Secondary, secondary);
        world.name(primary, &[secondary]);
    }
    world.runs();
    world
}

#[test]
fn case_11_shared_input() {
    let mut world = given();
    world.touch(Secondary, "S");
    assert_eq!(world.runs(), ["A", "B"]);
    world.delete(Secondary, "S");
    assert_eq!(world.runs(), ["A", "B"]);
}

#[test]
fn case_12_retarget() {
    let mut world = given();
    world.name("A", &["U"]);
    assert_eq!(world.runs(), ["A"]);
    world.touch(Secondary, "S");
    assert_eq!(world.runs(), ["B"]);
    world.touch(Secondary, "U");
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn case_13_absent_secondary() {
    let mut world = World::with(&["A", "B"]);
    world.name("A", &["S"]);
    world.runs();
    for _ in 0..2 {
        world.touch(Secondary, "S");
        assert_eq!(world.runs(), ["A"]);
        world.delete(Secondary, "S");
        assert_eq!(world.runs(), ["A"]);
    }
}

#[test]
fn case_14_new_link_races_a_change() {
    let mut world = World::with(&["A", "B"]);
    world.touch(Secondary, "S");
    world.name("A", &["S"]);
    let mut run = world.begin("A");
    run.reconcile(&mut world);
    world.touch(Secondary, "S");
    run.end(&mut world);
    assert_eq!(world.runs(), ["A"]);
    assert!(world.saw_latest("A", "S"));
}

#[test]
fn case_15_primary_deleted() {
    let mut world = given();
    let mut run = world.wake("A");
    run.reconcile(&mut world);
    run.fail(&mut world);
    assert!(world.advance().is_some(), "a retry is pending");

    world.delete(Primary, "A");
    assert_eq!(world.runs(), NOBODY);
    assert_eq!(world.advance(), None);
    assert!(!world.stream.contains_key(&format!("{:?}", key("A"))));
    world.touch(Secondary, "S");
    assert_eq!(world.runs(), ["B"]);

    world.delete(Primary, "B");
    world.delete(Primary, "C");
    world.runs();
    assert!(
        world.index.operators["op"]
            .readers
            .values()
            .all(|it| it.entries().count() == 0)
    );
}

#[test]
fn case_16_label_leaves_a_selector() {
    let mut world = World::with(&["A", "B", "C"]);
    world.edit(Primary, "A", json!({"spec": {"selects": "x"}}));
    world.edit(Primary, "B", json!({"spec": {"selects": "y"}}));
    world.label(Secondary, "S", Some("x"));
    world.runs();
    world.label(Secondary, "S", Some("y"));
    assert_eq!(world.runs(), ["A", "B"]);
    world.label(Secondary, "S", None);
    assert_eq!(world.runs(), ["B"]);
    world.touch(Secondary, "S");
    assert_eq!(world.runs(), NOBODY);
}

#[test]
fn case_17_label_leaves_the_watch() {
    // With a second operator that wants everything, S stays on the bus.
    for shared in [false, true] {
        let selective = json!({"secondary": {"labelSelector": {"matchLabels": {"app": "x"}}}});
        let mut world = World::declared(selective, &["A", "B"]);
        if shared {
            world.declare("other", json!({"primary": {"names": ["none"]}}));
        }
        world.label(Secondary, "S", Some("x"));
        world.point("S", &["A"]);
        assert_eq!(world.runs(), ["A"]);
        world.label(Secondary, "S", None);
        assert_eq!(world.runs(), ["A"]);
        assert_eq!(world.found_by("A"), NOBODY);
    }
}

#[test]
fn case_18_chain() {
    let mut world = World::with(&["A", "B"]);
    world.name("A", &["S"]);
    world.edit(Secondary, "S", json!({"spec": {"next": "T"}}));
    world.runs();
    world.edit(Secondary, "S", json!({"spec": {"next": "T2"}}));
    assert_eq!(world.runs(), ["A"]);
    world.touch(Secondary, "T2");
    assert_eq!(world.runs(), ["A"]);
    world.touch(Secondary, "T");
    assert_eq!(world.runs(), NOBODY);
}
