//! Looking objects up by the value of a field.

use std::sync::Arc;

use knockon_core::{ObjectKey, Query};
use serde_json::Value;

use super::{run::key, world::OPERATOR, *};
use crate::Answer;

const NODE: &str = "$.spec.node";

fn world_with(paths: &[&str]) -> World {
    World::declared(json!({"secondary": {"indexes": paths}}), &["A"])
}

fn place(world: &mut World, secondary: &str, node: impl Into<Value>) {
    world.edit(Secondary, secondary, json!({"spec": {"node": node.into()}}));
}

/// Runs `A` with this query, and returns what it finds.
fn ask(world: &mut World, query: Query) -> Vec<String> {
    let mut run = world.wake("A");
    let found = run.read(world, Secondary, query);
    run.end(world);
    found.iter().map(|it| it.name.to_string()).collect()
}

fn is_due(world: &World) -> bool {
    world
        .index
        .admit(&key("A"), &"".into(), world.now)
        .is_some()
}

#[test]
fn only_an_object_that_enters_leaves_or_changes_within_the_answer_wakes_its_reader() {
    type Edit = fn(&mut World);
    let edits: [(Edit, bool); 8] = [
        (|world| place(world, "U", "a"), true),
        (|world| place(world, "T", "a"), true),
        (|world| place(world, "S", "b"), true),
        (|world| world.set_status(Secondary, "S"), true),
        (|world| world.delete(Secondary, "S"), true),
        (|world| place(world, "T", "c"), false),
        (|world| world.delete(Secondary, "T"), false),
        (|world| place(world, "other/U", "a"), false),
    ];
    for (case, (edit, wakes)) in edits.into_iter().enumerate() {
        let mut world = world_with(&[NODE]);
        place(&mut world, "S", "a");
        place(&mut world, "T", "b");
        assert_eq!(ask(&mut world, Query::indexed("ns", NODE, "a")), ["ns/S"]);
        edit(&mut world);
        assert_eq!(is_due(&world), wakes, "case {case}");
        world.restart_indexer();
        assert_eq!(is_due(&world), wakes, "case {case}, replayed");
    }
}

#[test]
fn a_query_of_all_namespaces_finds_namespaced_and_cluster_scoped_objects() {
    let mut world = world_with(&[NODE]);
    for name in ["/S", "other/T"] {
        place(&mut world, name, "a");
    }
    assert_eq!(
        ask(&mut world, Query::indexed("", NODE, "a")),
        ["S", "other/T"]
    );
    place(&mut world, "/U", "a");
    assert!(is_due(&world));
}

#[test]
fn every_scalar_that_a_path_yields_counts_as_text() {
    let path = "$.spec.node[*]";
    let mut world = world_with(&[path]);
    place(&mut world, "S", json!(["a", "", 80, true, null, {}]));
    for value in ["a", "", "80", "true"] {
        assert_eq!(ask(&mut world, Query::indexed("", path, value)), ["ns/S"]);
    }
    for value in ["null", "{}"] {
        assert_eq!(ask(&mut world, Query::indexed("", path, value)), NOBODY);
    }
}

#[test]
fn an_indexed_value_is_no_reference_even_to_a_cluster_scoped_primary() {
    let mut world = world_with(&[NODE]);
    world.edit(Primary, "/B", json!({}));
    assert_eq!(world.runs(), ["B"]);
    place(&mut world, "S", "A");
    place(&mut world, "T", "B");
    assert_eq!(world.runs(), NOBODY);
    let referrers = Query::referrers(Primary.name("/B"), "".into());
    assert_eq!(world.truth(OPERATOR, Secondary, &referrers), []);
}

#[test]
fn under_wake_on_generation_a_status_counts_only_by_moving_an_object_in_or_out() {
    let path = "$.status.phase";
    let input = json!({"indexes": [path], "wakeOn": "generation"});
    let mut world = World::declared(json!({"secondary": input}), &["A"]);
    world.edit(Secondary, "S", json!({"status": {"phase": "up"}}));
    ask(&mut world, Query::indexed("", path, "up"));
    world.edit(Secondary, "S", json!({"status": {"other": 1}}));
    assert!(!is_due(&world));
    world.edit(Secondary, "S", json!({"status": {"phase": "down"}}));
    assert!(is_due(&world));

    ask(&mut world, Query::Get(Secondary.name("S")));
    world.edit(Secondary, "S", json!({"status": {"phase": "up"}}));
    assert!(!is_due(&world));
}

#[test]
fn a_run_finds_what_it_has_created_and_is_not_woken_by_it() {
    let mut world = world_with(&[NODE]);
    let mut run = world.wake("A");
    world.lag();
    run.read(&world, Secondary, Query::indexed("ns", NODE, "a"));
    run.apply(&mut world, Secondary, "S", json!({"spec": {"node": "a"}}));
    assert_eq!(
        run.read(&world, Secondary, Query::indexed("ns", NODE, "a"))
            .len(),
        1
    );
    assert_eq!(run.live_reads, 1);
    run.end(&mut world);
    world.catch_up();
    assert!(!is_due(&world));
}

#[test]
fn an_undeclared_path_is_refused_and_declaring_it_wakes_the_primary() {
    let mut world = world_with(&[]);
    let mut run = world.wake("A");
    let query = Arc::new(Query::indexed("", NODE, "a"));
    let Answer::Refused(reason) = run.recorder.read(&world.index, &Secondary.key(), &query) else {
        panic!("it was answered");
    };
    assert!(
        reason.starts_with("op declares no index \"$.spec.node\" on secondaries"),
        "{reason}"
    );
    run.end(&mut world);
    assert!(!is_due(&world));
    world.declare(OPERATOR, json!({"secondary": {"indexes": [NODE]}}));
    assert!(is_due(&world));
}

#[test]
fn the_impact_of_a_matching_object_names_the_query() {
    let mut world = world_with(&[NODE]);
    place(&mut world, "S", "a");
    place(&mut world, "T", "b");
    ask(&mut world, Query::indexed("", NODE, "a"));
    let queries = |name| {
        let key = ObjectKey {
            type_key: Secondary.key(),
            name: Secondary.name(name),
        };
        let impact = world.index.explain().impact(OPERATOR, &key, None);
        impact.wakes.into_values().collect::<Vec<_>>()
    };
    assert_eq!(queries("S"), [Some(Query::indexed("", NODE, "a"))]);
    assert_eq!(queries("T"), []);
}
