//! An operator's own writes.

use knockon_core::{Ending, Outcome, Write};

use super::{run::list, *};

fn child() -> serde_json::Value {
    json!({"metadata": {"labels": {"app": "x"}}})
}

#[test]
fn case_28_read_your_writes() {
    let mut world = World::with(&["A"]);
    let mut run = world.wake("A");
    world.lag();
    run.apply(&mut world, Secondary, "S", child());
    run.apply(&mut world, Primary, "A", json!({"status": "written"}));
    let (s, a) = (world.live(Secondary, "S"), world.live(Primary, "A"));
    for _later_run in 0..3 {
        assert_eq!(run.get(&world, Secondary, "S"), s);
        assert_eq!(run.read(&world, Secondary, list("x")).pop(), s);
        assert_eq!(run.get(&world, Primary, "A"), a);
        run.requeue(&mut world, 0);
        // A run that reads nothing in between must pass the knowledge on.
        world.begin("A").requeue(&mut world, 0);
        run = world.begin("A");
    }
    run.read(&world, Secondary, list("x"));
    run.end(&mut world);
    world.wait(3_600_000);
    assert_eq!(world.runs(), NOBODY, "lag is no reason to run");
    world.catch_up();
    assert_eq!(world.runs(), NOBODY);
}

#[test]
fn case_29_echo() {
    for event_comes_first in [true, false] {
        let mut world = World::with(&["A"]);
        for content in ["created", "updated"] {
            let mut run = world.wake("A");
            if !event_comes_first {
                world.lag();
            }
            run.read(&world, Secondary, list("x"));
            run.apply(
                &mut world,
                Secondary,
                "S",
                json!({"spec": {"content": content}, "metadata": child()["metadata"]}),
            );
            run.end(&mut world);
            assert_eq!(world.runs(), NOBODY);
            world.catch_up();
            assert_eq!(world.runs(), NOBODY);
        }
        world.touch(Secondary, "S");
        assert_eq!(world.runs(), ["A"]);
    }
}

#[test]
fn case_29_echo_of_a_write_to_what_the_code_had_read() {
    let mut world = World::with(&["A", "B"]);
    for is_undone in [true, false, false] {
        let mut run = world.wake("A");
        let based_on = run.get(&world, Secondary, "S").map(|it| it.version);
        let object = world.edit(Secondary, "S", child());
        let write = match based_on {
            None => Write::Created(object),
            based_on => Write::Updated { object, based_on },
        };
        run.recorder
            .write_over_read(&world.index, &Secondary.key(), write, None);
        if is_undone {
            world.delete(Secondary, "S");
        }
        run.end(&mut world);
        assert_eq!(world.runs(), ["A"]);
    }
}

#[test]
fn case_30_echo_with_other_readers() {
    let mut world = World::with(&["A", "B", "C"]);
    world.name("B", &["S"]);
    world.runs();
    for _create_then_update in 0..2 {
        let mut run = world.wake("A");
        run.apply(&mut world, Secondary, "S", child());
        run.end(&mut world);
        assert_eq!(world.runs(), ["B"]);
    }
}

#[test]
fn case_31_foreign_write_beside_an_own_write() {
    let foreign: [fn(&mut World); 2] = [
        |it| it.touch(Secondary, "S"),
        |it| it.delete(Secondary, "S"),
    ];
    for (foreign, before) in foreign.into_iter().flat_map(|it| [(it, true), (it, false)]) {
        let mut world = World::with(&["A", "B"]);
        world.touch(Secondary, "S");
        let mut run = world.wake("A");
        run.get(&world, Secondary, "S");
        world.lag();
        if before {
            foreign(&mut world);
        }
        run.patch_unseen(&mut world, Secondary, "S", child());
        if !before {
            foreign(&mut world);
        }
        run.end(&mut world);
        world.relist(Secondary);
        assert_eq!(world.runs(), ["A"]);
    }
}

#[test]
fn case_32_ghost() {
    let mut world = World::with(&["A", "B"]);
    world.name("A", &["S"]);
    let mut run = world.begin("A");
    world.lag();
    run.apply(&mut world, Secondary, "S", child());
    run.end(&mut world);
    world.delete(Secondary, "S");
    assert_eq!(world.runs(), NOBODY);
    world.relist(Secondary);
    assert_eq!(world.runs(), ["A"]);
    assert_eq!(world.found_by("A"), NOBODY);
}

#[test]
fn a_change_to_another_key_is_not_held_up_by_an_own_write() {
    let mut world = World::with(&["A"]);
    let mut run = world.wake("A");
    run.get(&world, Secondary, "T");
    world.touch(Secondary, "T");
    world.lag();
    run.apply(&mut world, Secondary, "S", child());
    run.end(&mut world);
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn a_deleted_object_is_not_seen_again_and_its_going_wakes_the_primary() {
    let mut world = World::with(&["A"]);
    world.edit(Secondary, "S", child());
    let mut run = world.wake("A");
    world.lag();
    run.delete(&mut world, "S");
    run.end(&mut world);
    assert_eq!(world.runs(), NOBODY);
    world.catch_up();

    let mut run = world.begin("A");
    world.edit(Secondary, "T", child());
    world.lag();
    run.delete(&mut world, "T");
    assert_eq!(run.read(&world, Secondary, list("x")), []);
}

#[test]
fn a_removal_spares_its_author_unless_the_object_comes_back() {
    let mut world = World::with(&["A"]);
    world.edit(Secondary, "S", child());
    let mut run = world.wake("A");
    run.remove(&mut world, "S");
    run.end(&mut world);
    assert_eq!(world.runs(), NOBODY);
    world.edit(Secondary, "S", child());
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn a_write_does_not_hide_a_change_from_a_query_made_before_that_change() {
    let mut world = World::with(&["A"]);
    world.edit(Secondary, "S", child());
    let mut run = world.wake("A");
    run.read(&world, Secondary, list("x"));
    world.touch(Secondary, "S");
    run.apply(&mut world, Secondary, "S", json!({"status": "ours"}));
    run.end(&mut world);
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn a_repeated_read_that_differs_runs_the_primary_again_even_if_the_change_is_undone() {
    let mut world = World::with(&["A"]);
    let mut run = world.wake("A");
    run.get(&world, Secondary, "S");
    world.touch(Secondary, "S");
    run.get(&world, Secondary, "S");
    world.delete(Secondary, "S");
    run.end(&mut world);
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn after_a_conflict_the_primary_runs_at_once_on_fresh_state() {
    let mut world = World::with(&["A"]);
    world.touch(Secondary, "S");
    let mut run = world.wake("A");
    world.lag();
    world.touch(Secondary, "S");
    run.apply(&mut world, Secondary, "S", child());
    let conflicted = || Ending {
        outcome: Outcome::Conflicted(String::new()),
        ..Ending::default()
    };
    run.end_with(&mut world, conflicted(), |_| true);

    let mut run = world.begin("A");
    assert_eq!(run.get(&world, Secondary, "S"), world.live(Secondary, "S"));
    run.end_with(&mut world, conflicted(), |_| true);
    assert_eq!(world.runs(), NOBODY, "a second conflict backs off");
}

#[test]
fn a_message_replaced_before_it_was_read_does_not_count_as_reached() {
    let mut world = World::with(&["A"]);
    world.touch(Secondary, "S");
    let mut run = world.wake("A");
    world.deaf = true;
    run.apply(&mut world, Secondary, "S", child());
    world.deaf = false;
    // A later version of the type arrives, while the write's own delta is still to be replaced.
    world.touch(Secondary, "T");
    assert_eq!(run.get(&world, Secondary, "S"), world.live(Secondary, "S"));
}

#[test]
fn an_unseen_write_that_is_undone_before_the_next_run_still_wakes() {
    let mut world = World::with(&["A"]);
    world.label(Secondary, "S", None);
    let mut run = world.wake("A");
    assert!(run.read(&world, Secondary, list("x")).is_empty());
    run.patch_unseen(&mut world, Secondary, "S", child());
    run.end(&mut world);
    world.delete(Secondary, "S");
    assert_eq!(world.runs(), ["A"]);
}
