//! What history keeps, and how it finds it.

use std::{collections::BTreeSet, time::Duration};

use knockon_core::{
    Action, Cause, Change, ObjectKey, Outcome, PastRun, Time, TypeKey, Version, Written,
};

use super::{run::key, world::Kind, *};
use crate::history::{Archive, Found, Lane, Linked, Search, Sorter, change_id, id, tags};

impl Archive for Vec<PastRun> {
    fn find(
        &self,
        any_of: &BTreeSet<u32>,
        since: Time,
        most: usize,
        wanted: &dyn Fn(&PastRun) -> bool,
    ) -> Vec<PastRun> {
        let is_tagged = |run| tags(run).any(|it| any_of.contains(&it));
        let runs = self.iter().rev();
        let found = runs.filter(|it| it.ended_at >= since && is_tagged(*it) && wanted(it));
        found.take(most).cloned().collect()
    }
}

fn object(kind: Kind, name: &str) -> ObjectKey {
    ObjectKey {
        type_key: kind.key(),
        name: kind.name(name),
    }
}

/// A timer's run, which writes secondaries at these versions.
fn run(primary: &str, at: u64, writes: &[(&str, u64)]) -> PastRun {
    let written = |(name, version): &(&str, u64)| Written {
        key: object(Secondary, name),
        action: Action::Updated,
        version: Version::from(*version),
        in_reply: false,
        trace: None,
    };
    PastRun {
        key: key(primary),
        subject: object(Primary, primary),
        cause: Cause::Timer,
        change: None,
        outcome: Outcome::Succeeded,
        no_retry: false,
        started_at: Time(at),
        ended_at: Time(at),
        trace: None,
        writes: writes.iter().map(written).collect(),
        read_from: Vec::new(),
    }
}

fn woken(by: (&str, u64), mut run: PastRun) -> PastRun {
    run.cause = Cause::Changed {
        type_key: Secondary.key(),
        name: None,
    };
    run.change = Some(Box::new(Change {
        key: object(Secondary, by.0),
        action: Action::Updated,
        version: Version::from(by.1),
        previous: Version::from(by.1 - 1),
        managers: Vec::new(),
        writer: None,
    }));
    run
}

fn search(archive: &impl Archive, object: ObjectKey, since: u64, limit: usize) -> Found {
    let search = Search {
        object,
        since: Time(since),
        limit,
        cascade_limit: limit,
        woken: false,
    };
    search.run(archive)
}

fn times(runs: &[Linked]) -> Vec<u64> {
    runs.iter().map(|it| it.run.ended_at.0).collect()
}

#[test]
fn an_object_has_the_runs_of_it_and_those_that_wrote_it_once_each() {
    let twice = run("B", 3, &[("S", 2)]);
    let archive = vec![
        run("A", 1, &[("S", 1)]),
        run("A", 2, &[]),
        twice.clone(),
        twice,
    ];
    let of = |object, since| times(&search(&archive, object, since, 9).runs);
    assert_eq!(of(object(Primary, "A"), 0), [1, 2]);
    assert_eq!(of(object(Primary, "A"), 2), [2]);
    let at_another_version = ObjectKey {
        type_key: TypeKey::local("test", "*", "secondaries"),
        name: Secondary.name("S"),
    };
    assert_eq!(of(at_another_version, 0), [1, 3]);
    assert_eq!(of(object(Secondary, "elsewhere/S"), 0), [0; 0]);
}

#[test]
fn a_limit_leaves_out_idle_runs_first() {
    let mut archive = vec![run("A", 1, &[("S", 1)]), run("A", 2, &[("S", 2)])];
    archive.extend((3..100).map(|at| run("A", at, &[])));
    for (limit, expected) in [(3, &[1, 2, 99][..]), (1, &[2])] {
        let found = search(&archive, object(Primary, "A"), 0, limit);
        assert_eq!((&times(&found.runs)[..], found.truncated), (expected, true));
    }
    assert!(!search(&archive, object(Primary, "A"), 0, 99).truncated);
}

#[test]
fn a_cascade_is_followed_both_ways_and_not_sideways() {
    let archive = vec![
        run("A", 1, &[("S", 10)]),
        woken(("S", 10), run("B", 2, &[("T", 20)])),
        woken(("S", 10), run("sibling", 3, &[])),
        woken(("T", 20), run("C", 4, &[("U", 30)])),
        woken(("U", 30), run("D", 5, &[("V", 40)])),
        woken(("V", 40), run("E", 6, &[])),
        woken(("U", 31), run("unrelated", 7, &[])),
    ];
    let found = search(&archive, object(Primary, "C"), 0, 9);
    assert_eq!(found.runs[0].waker.as_ref().unwrap().0, id(&archive[1]));
    assert_eq!(
        (times(&found.cascade), found.truncated),
        (vec![1, 2, 5, 6], false)
    );
    let found = search(&archive, object(Primary, "C"), 0, 3);
    assert_eq!(
        (times(&found.cascade), found.truncated),
        (vec![1, 2, 5], true)
    );
}

#[test]
fn the_runs_that_an_object_woke_are_found_on_request_and_share_their_change() {
    let archive = vec![
        woken(("S", 10), run("A", 1, &[("T", 20)])),
        woken(("S", 10), run("B", 2, &[])),
        woken(("T", 20), run("C", 3, &[])),
        woken(("S", 11), run("A", 4, &[])),
    ];
    assert!(
        search(&archive, object(Secondary, "S"), 0, 9)
            .runs
            .is_empty()
    );
    let search = Search {
        object: object(Secondary, "S"),
        since: Time(0),
        limit: 9,
        cascade_limit: 9,
        woken: true,
    };
    let found = search.run(&archive);
    assert_eq!(
        (times(&found.runs), times(&found.cascade)),
        (vec![1, 2, 4], vec![3])
    );
    let is_first = |run| change_id(run).unwrap() == change_id(&archive[0]).unwrap();
    assert_eq!(
        archive.iter().map(is_first).collect::<Vec<_>>(),
        [true, true, false, false]
    );
}

#[test]
fn a_deletion_is_traced_to_its_run_and_a_write_that_changed_nothing_is_not() {
    let mut deleting = run("A", 1, &[("S", 9)]);
    deleting.writes[0].action = Action::Deleted;
    let archive = vec![
        deleting,
        woken(("S", 10), run("B", 2, &[])),
        woken(("T", 20), run("B", 3, &[("T", 20)])),
        run("C", 4, &[("T", 20)]),
    ];
    let found = search(&archive, object(Primary, "B"), 0, 9);
    let wakers: Vec<_> = found
        .runs
        .iter()
        .map(|it| Some(it.waker.as_ref()?.0))
        .collect();
    assert_eq!(wakers, [Some(id(&archive[0])), None]);
}

#[test]
fn idle_runs_and_a_noisy_primary_stay_out_of_the_main_lane() {
    let mut sorter = Sorter::default();
    assert!((0..1000).all(|at| sorter.sort(&run("A", at, &[])) == Lane::Routine));
    let noise = (1000..9000).map(|at| sorter.sort(&run("A", at, &[("S", at)])));
    assert_eq!(noise.filter(|it| *it == Lane::Main).count(), 300);

    let for_a_change = woken(("T", 1), run("A", 9000, &[("S", 1)]));
    assert_eq!(sorter.sort(&for_a_change), Lane::Main);
    assert_eq!(sorter.sort(&run("B", 9000, &[("S", 1)])), Lane::Main);
    let later = Time(9000) + Duration::from_mins(2);
    let lanes = [(); 2].map(|()| sorter.sort(&run("A", later.0, &[("S", 1)])));
    assert_eq!(lanes, [Lane::Main, Lane::Routine]);
}

#[test]
fn a_failed_run_remembers_where_it_read() {
    let mut world = World::with(&["A"]);
    let past = |world: &World| {
        let receipt = world.index.last_receipt(&key("A")).unwrap().clone();
        world.index.past_run(key("A"), receipt).unwrap()
    };
    assert_eq!(past(&world).read_from, []);
    let mut failing = world.wake("A");
    failing.get(&world, Secondary, "elsewhere/S");
    failing.fail(&mut world);
    let expected = [
        (Primary.key(), "ns".to_owned()),
        (Secondary.key(), "elsewhere".to_owned()),
    ];
    assert_eq!(past(&world).read_from, expected);
    assert!(!past(&world).is_idle());
}
