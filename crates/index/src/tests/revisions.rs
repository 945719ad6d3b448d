//! Old and new code side by side. The first revision has the empty name.

use knockon_core::SyncState;

use super::{
    run::{key, replica},
    world::OPERATOR,
    *,
};
use crate::{Trouble, due::schedule::WINDOW};

impl World {
    pub fn connect(&mut self, replicas: &[&str]) {
        self.index
            .set_replicas(|_| replicas.iter().map(|it| replica(it)).collect());
    }

    fn admits(&self, primary: &str, revision: &str) -> bool {
        self.index
            .admit(&key(primary), &replica(revision), self.now)
            .is_some()
    }
}

fn upgraded(primaries: &[&str]) -> World {
    let mut world = World::with(primaries);
    world.declare(OPERATOR, json!({"revision": "2"}));
    world
}

#[test]
fn a_new_revision_runs_every_primary_once_and_an_old_replica_hands_that_back() {
    let mut world = upgraded(&["A", "B"]);
    world.connect(&["", "2"]);
    assert!(!world.admits("A", ""));
    assert!(
        world
            .index
            .is_misdelivered(&key("A"), &replica(""), world.now)
    );
    assert_eq!(world.runs_as("2"), ["A", "B"]);
    assert!(
        !world
            .index
            .is_misdelivered(&key("A"), &replica(""), world.now)
    );
    assert_eq!(world.advance(), None);
}

#[test]
fn an_old_replica_runs_a_primary_until_the_new_revision_has_begun_to() {
    let mut world = upgraded(&["A", "B"]);
    world.connect(&["", "2"]);
    world.touch(Primary, "A");
    assert_eq!(world.runs(), ["A"]);

    let _never_ends = world.claim(&key("A"), "2").unwrap();
    world.wait(5000);
    world.restart_indexer();
    assert!(!world.admits("A", "") && world.admits("A", "2"));
}

#[test]
fn a_rollback_runs_only_what_the_new_revision_had_reached() {
    let mut world = upgraded(&["A", "B"]);
    world.claim(&key("A"), "2").unwrap().end(&mut world);
    world.declare(OPERATOR, json!({}));
    assert_eq!(world.runs(), ["A"]);
    world.touch(Primary, "A");
    assert!(!world.admits("A", "2"));
}

#[test]
fn what_no_replica_may_run_is_not_offered_and_holds_up_nothing_else() {
    let mut world = upgraded(&["old"]);
    let reached: Vec<_> = (0..=WINDOW).map(|n| format!("new-{n}")).collect();
    for name in &reached {
        world.touch(Primary, name);
        let mut run = world.claim(&key(name), "2").unwrap();
        run.reconcile(&mut world);
        run.end(&mut world);
        world.touch(Primary, name);
    }
    world.connect(&["1"]);
    world.touch(Primary, "old");
    assert_eq!(world.runs_as("1"), ["old"]);
    assert_eq!(world.advance(), None);
    assert_eq!(
        world
            .index
            .explain()
            .describe(OPERATOR, Trouble::OtherRevision),
        r#"No replica has the declared revision "2". The replicas have "1""#
    );

    world.connect(&["1", "2"]);
    assert_eq!(world.runs_as("2").len(), reached.len() + 1);
}

#[test]
fn a_primary_with_no_record_goes_to_the_declared_revision_if_that_is_there() {
    let mut world = upgraded(&[]);
    world.touch(Primary, "A");
    world.connect(&[""]);
    assert!(world.admits("A", ""));
    world.connect(&["", "2"]);
    assert!(!world.admits("A", ""));
}

#[test]
fn an_index_that_lacks_the_new_declaration_lets_no_old_replica_follow_it() {
    let mut world = World::with(&["A"]);
    let mut lagging = world.replay();
    lagging.finish_replay();
    world.declare(OPERATOR, json!({"revision": "2"}));
    world.claim(&key("A"), "2").unwrap().end(&mut world);
    let receipt = world.stream[&format!("{:?}", key("A"))].clone();
    lagging.apply(receipt.sequence, receipt.record, world.now);
    assert!(lagging.admit(&key("A"), &replica(""), world.now).is_none());
}

#[test]
fn a_new_build_runs_every_primary_once_and_another_architecture_none() {
    let mut world = World::with(&[]);
    let list = |world: &mut World, current: &[&str], replaced: &[&str]| {
        let builds = json!({"revision": "", "current": current, "replaced": replaced});
        world.edit(Declared, OPERATOR, json!({"status": {"builds": builds}}));
        world.checkpoint(Declared, SyncState::Synced);
    };
    world.touch(Primary, "A");
    assert_eq!(world.runs_as("/x:1"), ["A"]);
    list(&mut world, &["x:1", "arm:1"], &[]);
    assert_eq!(world.runs_as("/arm:1"), NOBODY);

    list(&mut world, &["x:2"], &["x:1", "arm:1"]);
    assert_eq!(world.runs_as("/x:2"), ["A"]);
    world.touch(Primary, "A");
    assert!(!world.admits("A", "/x:1") && !world.admits("A", "/arm:1"));
    assert!(world.admits("A", "/arm:2"));
}

#[test]
fn code_with_no_build_does_not_follow_a_listed_one() {
    let mut world = World::with(&["A"]);
    let builds = json!({"revision": "", "current": ["x:1"]});
    world.edit(Declared, OPERATOR, json!({"status": {"builds": builds}}));
    world.checkpoint(Declared, SyncState::Synced);
    assert_eq!(world.runs_as("/x:1"), ["A"]);
    world.touch(Primary, "A");
    assert!(!world.admits("A", ""));
}

#[test]
fn a_third_revision_does_not_let_the_first_follow_the_second() {
    let mut world = upgraded(&["A"]);
    world.connect(&["1", "2"]);
    assert_eq!(world.runs_as("2"), ["A"]);
    world.declare(OPERATOR, json!({"revision": "3"}));
    world.touch(Primary, "A");
    assert!(!world.admits("A", "1") && world.admits("A", "2"));
    assert!(
        world
            .index
            .is_misdelivered(&key("A"), &replica("1"), world.now)
    );
    world.connect(&["1"]);
    assert!(world.admits("A", "1"));
}
