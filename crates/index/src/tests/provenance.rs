//! What a receipt says of where its run came from.

use knockon_core::{Action, Cause, Change, Receipt, Record, Trace, TraceId};

use super::{run::key, *};
use crate::explain::wakes::REMEMBERED;

fn receipt<'a>(world: &'a World, primary: &str) -> &'a Receipt {
    match &world.stream[&format!("{:?}", key(primary))].record {
        Record::Receipt(_, receipt) => receipt,
        other => panic!("{primary} has {other:?}"),
    }
}

fn change<'a>(world: &'a World, primary: &str) -> &'a Change {
    receipt(world, primary).change.as_ref().unwrap()
}

/// `A` and `B` are idle, and `B` reads `S`.
fn reader_of_s() -> World {
    let mut world = World::with(&["A", "B"]);
    world.name("B", &["S", "T"]);
    assert_eq!(world.runs(), ["B"]);
    world
}

#[test]
fn a_receipt_names_the_change_behind_it_even_across_a_restart() {
    let mut world = reader_of_s();
    for action in [Action::Created, Action::Updated, Action::Deleted] {
        match action {
            Action::Deleted => world.delete(Secondary, "S"),
            _ => world.touch(Secondary, "S"),
        }
        // A replay finds only a tombstone, which tells no index what it took away.
        if action != Action::Deleted {
            world.restart_indexer();
        }
        assert_eq!(world.runs(), ["B"]);
        let change = change(&world, "B");
        assert_eq!((&*change.key.name.name, change.action), ("S", action));
        assert_eq!(change.version.position(), world.revision);
        assert_eq!(
            (&change.managers[..], &change.writer),
            (&["kubectl".to_owned()][..], &None)
        );
    }
}

#[test]
fn a_deletion_while_no_indexer_was_running_is_inferred() {
    let mut world = reader_of_s();
    world.touch(Secondary, "S");
    world.runs();
    world.delete(Secondary, "S");
    world.restart_indexer();
    assert_eq!(world.runs(), ["B"]);
    let change = change(&world, "B");
    assert_eq!(
        (&*change.key.name.name, change.action),
        ("S", Action::Deleted)
    );
}

#[test]
fn a_first_run_names_its_primarys_creation_and_a_timer_names_nothing() {
    let mut world = World::with(&["A"]);
    assert_eq!(receipt(&world, "A").cause, Cause::New);
    assert_eq!(change(&world, "A").action, Action::Created);

    let mut run = world.wake("A");
    run.apply(&mut world, Primary, "A", json!({"status": 1}));
    run.requeue(&mut world, 10);
    world.wait(10);
    assert_eq!(world.runs(), ["A"]);
    let receipt = receipt(&world, "A");
    assert_eq!((&receipt.cause, &receipt.change), (&Cause::Timer, &None));
}

#[test]
fn changes_that_coalesce_are_kept_up_to_a_limit_and_then_forgotten() {
    let mut world = reader_of_s();
    for _ in 0..2 * REMEMBERED {
        world.touch(Secondary, "S");
    }
    world.touch(Secondary, "T");
    let mut run = world.begin("B");
    let names = run
        .recorder
        .wakes()
        .iter()
        .map(|it| &*it.change.key.name.name);
    assert_eq!(names.collect::<String>(), "SSSSSSST");
    run.apply(&mut world, Secondary, "S", json!({"spec": {"a": 1}}));
    run.end(&mut world);
    assert_eq!(world.runs(), NOBODY);
    assert!(world.index.explain().history.wakes.is_empty());
}

#[test]
fn the_echo_of_its_own_write_is_not_taken_for_the_cause() {
    let mut world = reader_of_s();
    let mut run = world.wake("B");
    run.reconcile(&mut world);
    world.lag();
    world.touch(Secondary, "T");
    run.apply(&mut world, Secondary, "S", json!({}));
    run.end(&mut world);
    world.catch_up();
    assert_eq!(world.runs(), ["B"]);
    assert_eq!(&*change(&world, "B").key.name.name, "T");
}

#[test]
fn a_change_is_traced_to_the_run_that_wrote_or_deleted_it() {
    let mut world = reader_of_s();
    let mut run = world.wake("A");
    run.apply(&mut world, Secondary, "S", json!({}));
    run.end(&mut world);
    world.restart_indexer();
    assert_eq!(world.runs(), ["B"]);
    assert_eq!(change(&world, "B").writer, Some(key("A")));
    let written = &receipt(&world, "A").writes[0];
    assert_eq!(
        (&*written.key.name.name, written.action),
        ("S", Action::Created)
    );

    let mut run = world.wake("A");
    run.remove(&mut world, "S");
    run.end(&mut world);
    assert_eq!(world.runs(), ["B"]);
    assert_eq!(change(&world, "B").writer, Some(key("A")));

    world.touch(Secondary, "S");
    assert_eq!(world.runs(), ["A", "B"]);
    assert_eq!(change(&world, "B").writer, None);
}

#[test]
fn a_writer_that_is_still_running_is_known_from_its_claim() {
    let mut world = reader_of_s();
    let mut writer = world.wake("A");
    writer.span = Some(Trace {
        id: TraceId([1; 16]),
        span: [2; 8],
        hops: 0,
    });
    writer.apply(&mut world, Secondary, "S", json!({}));
    let reader = world.begin("B");
    let woken_by = reader.recorder.wakes()[0].change.clone();
    assert!(world.index.explain().writer_of(&woken_by).is_none());

    world.publish(Record::Claim(key("A"), writer.recorder.claim()));
    assert_eq!(
        world.index.explain().writer_of(&woken_by).unwrap().trace,
        writer.span.map(Box::new)
    );
    reader.end(&mut world);
    assert_eq!(change(&world, "B").writer, Some(key("A")));
}

#[test]
fn a_change_during_a_first_read_is_inferred() {
    let mut world = World::with(&["A", "B"]);
    let mut reader = world.wake("B");
    reader.get(&world, Secondary, "S");
    let mut writer = world.wake("A");
    writer.apply(&mut world, Secondary, "S", json!({}));
    writer.end(&mut world);
    reader.end(&mut world);
    assert_eq!(world.runs(), ["B"]);
    let change = change(&world, "B");
    assert_eq!(
        (change.action, &change.writer),
        (Action::Changed, &Some(key("A")))
    );
}

#[test]
fn the_oldest_due_primary_keeps_its_age_while_it_is_offered_again() {
    let mut world = World::with(&["A", "B"]);
    let workload = |world: &World| world.index.explain().workloads().next().unwrap().1;
    world.wake("B").fail(&mut world);
    world.touch(Primary, "A");
    world.advance();
    let since = world.now;
    assert_eq!(workload(&world).due, 1);
    world.wait(10_000);
    world.advance();
    assert_eq!(
        (workload(&world).due, workload(&world).oldest_due),
        (2, Some(since))
    );
    world.runs();
    assert_eq!(workload(&world).oldest_due, None);
}

#[test]
fn a_released_primary_keeps_its_age_and_the_changes_that_woke_it() {
    for (primary, is_claim_delivered) in [("B", true), ("B", false), ("N", true), ("N", false)] {
        let mut world = reader_of_s();
        let (release, kind, [before, during]) = match world.index.last_receipt(&key(primary)) {
            Some(it) => (Record::Receipt(key("B"), it.clone()), Secondary, ["S", "T"]),
            None => (Record::Released(key("N")), Primary, ["N", "N"]),
        };
        world.touch(kind, before);
        world.advance();
        let (since, first) = (world.now, world.revision);
        world.wait(100);
        if is_claim_delivered {
            world.claim(&key(primary), "").unwrap();
        }
        world.touch(kind, during);
        world.publish(release);
        world.advance();

        let run = world.claim(&key(primary), "").unwrap();
        let wakes = run.recorder.wakes().iter();
        let versions: Vec<_> = wakes.map(|it| it.change.version.position()).collect();
        assert_eq!(versions, [first, world.revision], "{primary}");
        assert_eq!(run.recorder.due_since(), since, "{primary}");
    }
}
