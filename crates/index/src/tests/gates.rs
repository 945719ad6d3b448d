//! Runs that the operator's own predicates may pass over, and `runWhileTerminating`.

use knockon_core::{Ending, Query, Record, Stage, Trigger, Version};

use super::{
    run::{Run, key, replica},
    world::OPERATOR,
    *,
};

/// Starts a run that asks for a gate, and reads the primary.
fn gated_as(world: &mut World, primary: &str, revision: &str) -> Run {
    world.advance();
    let key = key(primary);
    world.offers.retain(|it| *it != key);
    let mut recorder = world
        .index
        .admit(&key, &replica(revision), world.now)
        .unwrap();
    recorder.open_gate(&world.index);
    world.publish(Record::Claim(key.clone(), recorder.claim()));
    let mut run = Run {
        key,
        recorder,
        live_reads: 0,
        span: None,
    };
    run.get(world, Primary, primary);
    run
}

fn gated(world: &mut World, primary: &str) -> Run {
    gated_as(world, primary, "")
}

fn pass(run: Run, world: &mut World) {
    let ending = Ending {
        pass: true,
        ..Ending::default()
    };
    run.end_with(world, ending, |_| true);
}

fn previous(run: &Run) -> Option<Version> {
    Some(
        run.recorder
            .gate()
            .unwrap()
            .previous
            .as_ref()?
            .version
            .clone(),
    )
}

fn version(world: &World) -> Option<Version> {
    world.live(Primary, "A").map(|it| it.version)
}

#[test]
fn a_pass_keeps_the_last_runs_queries_and_timer() {
    let mut world = World::with(&["A"]);
    let mut run = world.wake("A");
    run.get(&world, Secondary, "S");
    run.requeue(&mut world, 60_000);
    let timer = world.advance();

    let read = version(&world);
    world.set_status(Primary, "A");
    world.set_status(Primary, "A");
    let run = gated(&mut world, "A");
    assert_eq!(previous(&run), read);
    pass(run, &mut world);
    assert_eq!((world.advance(), world.runs()), (timer, vec![]));

    world.restart_indexer();
    world.touch(Secondary, "S");
    assert!(gated(&mut world, "A").recorder.gate().is_none());
}

#[test]
fn a_change_during_a_pass_leaves_the_primary_due() {
    for kind in [Primary, Secondary] {
        let mut world = World::with(&["A"]);
        world.point("A", &["A"]);
        assert_eq!(world.runs(), ["A"]);
        world.set_status(Primary, "A");
        let run = gated(&mut world, "A");
        world.touch(kind, "A");
        pass(run, &mut world);
        assert_eq!(world.runs(), ["A"]);
    }
}

#[test]
fn a_pass_keeps_the_last_runs_queries_though_the_declaration_is_invalid_meanwhile() {
    let mut world = World::with(&["A"]);
    let mut run = world.wake("A");
    run.get(&world, Secondary, "S");
    run.end(&mut world);
    let reads = |world: &World| world.index.last_receipt(&key("A")).unwrap().reads.clone();
    let before = reads(&world);

    world.set_status(Primary, "A");
    let run = gated(&mut world, "A");
    world.edit(
        super::world::Kind::Declared,
        OPERATOR,
        json!({"spec": {"primary": {"resource": ""}}}),
    );
    assert!(world.index.declaration(OPERATOR).is_none());
    pass(run, &mut world);
    assert_eq!(reads(&world), before);
}

#[test]
fn any_other_reason_closes_the_gate() {
    let reasons: [fn(&mut World); 3] = [
        |world| world.point("S", &["A"]),
        |world| world.publish(Record::Trigger(key("A"), Trigger::default())),
        |world| world.wait(1000),
    ];
    for reason in reasons {
        let mut world = World::with(&["A"]);
        let mut run = world.wake("A");
        run.reconcile(&mut world);
        run.requeue(&mut world, 1000);
        reason(&mut world);
        world.set_status(Primary, "A");
        assert!(gated(&mut world, "A").recorder.gate().is_none());
    }
}

#[test]
fn previous_is_what_the_run_wrote_even_if_it_was_replaced_before_the_receipt() {
    let mut world = World::with(&["A"]);
    let mut run = world.wake("A");
    for status in 0..20 {
        run.apply(&mut world, Primary, "A", json!({"status": status}));
    }
    let written = version(&world);
    world.touch(Primary, "A");
    run.end(&mut world);
    let run = gated(&mut world, "A");
    assert_eq!(previous(&run), written);

    let read = version(&world);
    (0..20).for_each(|_| world.touch(Primary, "A"));
    run.end(&mut world);
    assert_eq!(previous(&gated(&mut world, "A")), read);
}

#[test]
fn a_released_primary_keeps_previous_and_its_age_even_after_a_pass() {
    let mut world = World::with(&["A"]);
    world.set_status(Primary, "A");
    pass(gated(&mut world, "A"), &mut world);
    let (read, receipt) = (version(&world), world.index.last_receipt(&key("A")));
    let receipt = receipt.unwrap().clone();

    world.set_status(Primary, "A");
    let since = gated(&mut world, "A").recorder.due_since();
    world.wait(100);
    world.set_status(Primary, "A");
    world.publish(Record::Receipt(key("A"), receipt));
    let run = gated(&mut world, "A");
    assert_eq!((previous(&run), run.recorder.due_since()), (read, since));
}

#[test]
fn a_list_that_holds_the_primary_is_passed_too_but_only_with_previous() {
    let mut world = World::with(&["A"]);
    let siblings = Query::list("", knockon_core::Selector::default());
    let mut run = world.wake("A");
    run.read(&world, Primary, siblings);
    run.end(&mut world);
    world.set_status(Primary, "A");
    pass(gated(&mut world, "A"), &mut world);
    assert_eq!(world.runs(), NOBODY);

    world.set_status(Primary, "A");
    world.restart_indexer();
    assert!(gated(&mut world, "A").recorder.gate().is_none());
}

#[test]
fn a_primary_that_was_never_reconciled_keeps_its_gate_until_it_is_triggered() {
    let mut world = World::with(&[]);
    world.edit(Primary, "A", json!({}));
    let mut run = gated(&mut world, "A");
    assert!(
        run.recorder
            .gate()
            .is_some_and(|it| it.unseen && !it.changed)
    );
    assert_eq!(previous(&run), version(&world));
    run.reconcile(&mut world);
    pass(run, &mut world);

    world.point("S", &["A"]);
    let run = gated(&mut world, "A");
    assert!(
        run.recorder
            .gate()
            .is_some_and(crate::Gate::never_reconciled)
    );
    world.wait(5000);
    let lapsed = gated(&mut world, "A");
    assert!(
        lapsed
            .recorder
            .gate()
            .is_some_and(|it| it.unseen && it.changed)
    );
    pass(lapsed, &mut world);

    world.edit(Primary, "B", json!({}));
    for primary in ["A", "B"] {
        world.publish(Record::Trigger(key(primary), Trigger::default()));
        assert!(gated(&mut world, primary).recorder.gate().is_none());
    }
}

#[test]
fn a_lapse_after_a_reconcile_has_no_gate_and_its_pass_counts_as_a_run() {
    let mut world = World::with(&["A"]);
    world.wake("A");
    world.wait(5000);
    let run = gated(&mut world, "A");
    assert!(run.recorder.gate().is_none());
    pass(run, &mut world);
    let status = world.index.explain().status(&key("A"), world.now).unwrap();
    assert!(!status.receipt.unwrap().passed);
}

#[test]
fn a_change_does_not_hide_a_new_revision() {
    let mut world = World::with(&["A"]);
    world.declare(OPERATOR, json!({"revision": "2"}));
    world.set_status(Primary, "A");
    let run = gated_as(&mut world, "A", "2");
    assert!(
        run.recorder
            .gate()
            .is_some_and(|it| it.unseen && it.changed)
    );
    pass(run, &mut world);
    assert_eq!(world.runs_as("2"), NOBODY);
}

#[test]
fn a_deleted_primary_comes_with_previous_and_a_pass_ends_it() {
    let mut world = World::declared(json!({"runAfterDeletion": true}), &["A"]);
    let read = version(&world);
    world.delete(Primary, "A");
    let run = gated(&mut world, "A");
    assert_eq!((run.recorder.stage(), previous(&run)), (Stage::Gone, read));
    pass(run, &mut world);
    assert_eq!(world.runs(), NOBODY);
    assert!(!world.stream.contains_key(&format!("{:?}", key("A"))));
}

#[test]
fn run_while_terminating_goes_on_waking_a_terminating_primary() {
    for (declared, woken) in [(false, &NOBODY[..]), (true, &["A"])] {
        let mut world = World::declared(json!({"runWhileTerminating": declared}), &["A"]);
        world.terminate("A");
        assert_eq!(world.runs(), ["A"]);
        world.point("S", &["A"]);
        assert_eq!(world.runs(), woken);
    }
}
