//! Crashes, damage, and changes to declarations.

use knockon_core::{CLAIM_LENGTH, Cause, Ending, Query, Record, SyncState};

use super::{run::key, *};
use crate::Readiness;

fn readiness(world: &World) -> Readiness {
    world.index.explain().report("op").unwrap().readiness
}

#[test]
fn a_claim_lapses_unless_renewed_and_the_next_run_reads_live() {
    let mut world = World::with(&["A"]);
    let crashed = world.wake("A");
    world.wait(3999);
    world.publish(Record::Claim(key("A"), crashed.recorder.claim()));
    world.wait(3999);
    assert_eq!(world.runs(), NOBODY);

    world.lag();
    let unreported = world.edit(Secondary, "S", json!({}));
    world.wait(1);
    let mut run = world.begin("A");
    assert_eq!(run.recorder.cause(), &Cause::Lapsed);
    assert_eq!(run.get(&world, Secondary, "S"), Some(unreported));
    run.end(&mut world);
    world.catch_up();
    assert_eq!(world.runs(), NOBODY);
    assert_eq!(world.wake("A").live_reads, 0);
}

#[test]
fn a_primary_that_keeps_killing_its_replica_is_backed_off_and_loses_its_victims() {
    let mut world = World::with(&["killer", "victim"]);
    world.touch(Primary, "killer");
    world.touch(Primary, "victim");
    let (mut deaths, mut victim_ran) = (Vec::new(), false);
    while deaths.len() < 6 {
        let alarm = world.advance();
        if world.offers.contains(&key("killer")) {
            for key in std::mem::take(&mut world.offers) {
                world.claim(&key, "");
            }
            deaths.push(world.now);
        } else if world.offers.is_empty() {
            world.now = alarm.unwrap();
        } else {
            victim_ran |= world.runs() == ["victim"];
        }
    }
    assert!(victim_ran);
    let delays: Vec<_> = deaths
        .windows(2)
        .map(|pair| pair[1].since(pair[0] + CLAIM_LENGTH))
        .collect();
    assert!(
        delays[0].is_zero() && delays.is_sorted() && delays[4].as_secs() >= 16,
        "{delays:?}"
    );
}

#[test]
fn an_indexer_that_skipped_a_replaced_delta_does_not_answer_without_it() {
    let mut world = World::with(&["A"]);
    let mut run = world.wake("A");
    run.apply(&mut world, Secondary, "S", json!({}));
    run.end(&mut world);
    world.wake("A").requeue(&mut world, 0);

    // As for a replica that has read up to here, while the delta that replaces S's is still to come.
    world.stream.retain(|subject, _| !subject.ends_with("ns/S"));
    world.restart_indexer();
    let mut run = world.begin("A");
    assert_eq!(run.get(&world, Secondary, "S"), world.live(Secondary, "S"));
}

#[test]
fn a_write_with_no_answer_is_followed_by_a_live_run() {
    let mut world = World::with(&["A"]);
    let ending = Ending {
        unknown_writes: vec![Primary.key(), Secondary.key()],
        ..Ending::default()
    };
    world.wake("A").end_with(&mut world, ending, |_| true);
    world.wait(250);
    assert_eq!(world.begin("A").live_reads, 1);
}

fn lost_write_of_a_secondary() -> Ending {
    Ending {
        unknown_writes: vec![Secondary.key()],
        ..Ending::default()
    }
}

#[test]
fn a_write_with_no_answer_leaves_other_types_to_the_index() {
    let mut world = World::with(&["A"]);
    let run = world.wake("A");
    run.end_with(&mut world, lost_write_of_a_secondary(), |_| true);
    for succeeds in [false, true] {
        world.wait(250);
        let mut run = world.begin("A");
        assert_eq!(run.live_reads, 0);
        run.get(&world, Secondary, "S");
        assert_eq!(run.live_reads, 1);
        if succeeds {
            run.end(&mut world);
        } else {
            run.fail(&mut world);
        }
    }
    let mut run = world.wake("A");
    run.get(&world, Secondary, "S");
    assert_eq!(run.live_reads, 0);
}

#[test]
fn runs_that_succeed_in_spite_of_a_write_with_no_answer_back_off() {
    let mut world = World::with(&["A"]);
    for _twice in 0..2 {
        let mut run = world.wake("A");
        for delay in [250, 500, 1000, 2000] {
            run.end_with(&mut world, lost_write_of_a_secondary(), |_| true);
            world.wait(delay - 1);
            assert_eq!(world.runs(), NOBODY);
            world.wait(1);
            run = world.begin("A");
        }
        run.end(&mut world);
    }
}

#[test]
fn a_restart_runs_only_what_changed_meanwhile() {
    let mut world = World::with(&["A", "B", "C"]);
    world.point("S", &["A"]);
    world.runs();
    world.restart_indexer();
    assert_eq!(world.runs(), NOBODY);

    world.deaf = true;
    world.point("S", &["B"]);
    world.deaf = false;
    world.restart_indexer();
    assert_eq!(world.runs(), ["A", "B"]);
}

#[test]
fn a_lost_delta_is_found_by_checkpoints_and_stops_the_judging() {
    let mut world = World::with(&["A"]);
    world.deaf = true;
    world.point("S", &["A"]);
    world.deaf = false;
    world.checkpoint(Secondary, SyncState::Synced);
    assert_eq!(
        world.index.damaged().count(),
        0,
        "one mismatch may be a race"
    );
    world.checkpoint(Secondary, SyncState::Synced);
    assert_eq!(
        world.index.damaged().collect::<Vec<_>>(),
        [&Secondary.key()]
    );
    world.touch(Primary, "A");
    assert_eq!(world.runs(), NOBODY);

    world.restart_indexer();
    assert_eq!(world.runs(), ["A"]);
    world.stream.retain(|subject, _| !subject.ends_with("ns/S"));
    world.restart_indexer();
    assert!(
        matches!(readiness(&world), Readiness::Waiting { types, .. } if types == [Secondary.key()])
    );
    assert_eq!(world.runs(), NOBODY);
}

#[test]
fn a_list_that_arrived_incomplete_is_never_judged() {
    let mut world = World::with(&["A"]);
    world.checkpoint(Secondary, SyncState::Listing);
    world.deaf = true;
    world.point("S", &["A"]);
    world.deaf = false;
    world.checkpoint(Secondary, SyncState::Synced);
    world.touch(Primary, "A");
    assert_eq!(world.runs(), NOBODY);
}

#[test]
fn an_etcd_restore_voids_receipts_that_are_ahead_of_it() {
    let mut world = World::with(&["A"]);
    let mut run = world.wake("A");
    world.lag();
    run.apply(&mut world, Secondary, "S", json!({}));
    run.end(&mut world);
    world.restore_etcd(Secondary);
    world.checkpoint(Secondary, SyncState::Synced);
    assert_eq!(world.runs(), ["A"]);
}

#[test]
fn a_type_coming_or_going_wakes_its_readers() {
    let mut world = World::with(&["A"]);
    for state in [SyncState::NotServed, SyncState::Synced] {
        world.checkpoint(Secondary, state);
        assert_eq!(world.runs(), ["A"]);
    }
}

#[test]
fn a_widened_declaration_waits_for_its_objects_and_wakes_who_was_refused() {
    let mut world = World::declared(json!({"secondary": {"namespaces": ["ns"]}}), &["A", "B"]);
    world.touch(Secondary, "far/S");
    world.name("A", &["far/S"]);
    world.runs();

    let mut inputs = world.cluster[&(Declared, Declared.name("op"))]["spec"]["inputs"].clone();
    inputs[0]["namespaces"] = json!(["ns", "far"]);
    world.edit(Declared, "op", json!({"spec": {"inputs": inputs}}));
    world.checkpoint(Primary, SyncState::Synced);
    assert_eq!(world.runs(), NOBODY);
    world.relist(Secondary);
    assert_eq!(world.runs(), ["A"]);
    assert_eq!(world.found_by("A"), ["S"]);
}

#[test]
fn an_invalid_declaration_keeps_its_receipts_and_a_deleted_one_does_not() {
    let mut world = World::with(&["A"]);
    world.declare("other", json!({}));
    world.runs();
    world.declare("op", json!({"primary": {"version": ""}}));
    assert!(
        matches!(readiness(&world), Readiness::Invalid(fault) if fault.starts_with("spec.primary.version"))
    );
    world.declare("op", json!({}));
    assert_eq!(world.runs(), NOBODY);

    world.delete(Declared, "op");
    world.touch(Primary, "A");
    assert_eq!(world.runs(), ["other:A"]);
    assert!(!world.stream.contains_key(&format!("{:?}", key("A"))));
}

#[test]
fn a_receipt_too_large_is_woken_by_any_change_to_its_types() {
    let mut world = World::with(&["A"]);
    for change_during_run in [true, false] {
        let mut run = world.wake("A");
        for n in 0..10 {
            run.get(&world, Secondary, &format!("S{n}"));
        }
        if change_during_run {
            world.touch(Secondary, "S0");
        }
        run.end_with(&mut world, Ending::default(), |receipt| {
            receipt.reads.len() < 5
        });
        let receipt = world.index.operators["op"].runs[&key("A").primary]
            .receipt
            .as_ref();
        assert!(
            receipt
                .unwrap()
                .reads
                .iter()
                .all(|read| read.query == Query::Everything)
        );
        assert_eq!(world.runs().len(), usize::from(change_during_run));
    }
    world.touch(Secondary, "unrelated");
    assert_eq!(world.runs(), ["A"]);
}
