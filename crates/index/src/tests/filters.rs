//! The generation filter.

use super::*;

#[test]
fn case_25_a_filter_never_hides_a_link_change() {
    let mut world = World::declared(
        json!({"secondary": {"wakeOn": "generation"}}),
        &["A", "B", "C", "D"],
    );
    world.edit(Primary, "C", json!({"spec": {"selects": "x"}}));
    world.point("S", &["A"]);
    world.runs();

    world.set_status(Secondary, "S");
    assert_eq!(world.runs(), NOBODY);
    world.touch(Primary, "A");
    world.runs();
    assert!(world.saw_latest("A", "S"));

    world.set_owners("S", &["B"]);
    assert_eq!(world.runs(), ["A", "B"]);
    world.label(Secondary, "S", Some("x"));
    assert_eq!(world.runs(), ["A", "B", "C"]);
    world.set_owners("S", &[]);
    assert_eq!(world.runs(), ["A", "B", "C"]);
    world.label(Secondary, "S", None);
    assert_eq!(world.runs(), ["A", "C"]);
    world.delete(Secondary, "S");
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn case_26_filters_are_per_operator() {
    let mut world = World::declared(json!({"secondary": {"wakeOn": "generation"}}), &["A"]);
    world.declare("second", json!({}));
    world.point("S", &["A"]);
    assert_eq!(world.runs(), ["A", "second:A"]);
    world.set_status(Secondary, "S");
    assert_eq!(world.runs(), ["second:A"]);
}

#[test]
fn case_27_generation_filter() {
    let mut world = World::declared(json!({"primary": {"wakeOn": "generation"}}), &["A"]);
    world.point("S", &["A"]);
    world.edit(Primary, "B", json!({"metadata": {"generation": null}}));
    world.runs();

    world.set_status(Primary, "A");
    world.label(Primary, "A", Some("x"));
    world.edit(
        Primary,
        "A",
        json!({"metadata": {"annotations": {"a": "b"}}}),
    );
    assert_eq!(world.runs(), NOBODY);
    world.touch(Primary, "A");
    assert_eq!(world.runs(), ["A"]);
    world.set_status(Primary, "B");
    assert_eq!(world.runs(), ["B"]);
    world.set_status(Secondary, "S");
    assert_eq!(world.runs(), ["A"]);
    world.terminate("A");
    assert_eq!(world.runs(), ["A"]);
}
