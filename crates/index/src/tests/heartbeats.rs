//! A heartbeat stands for the checkpoints that it repeats, and for no others.

use std::collections::BTreeSet;

use knockon_core::{Delta, Heartbeat, Record, SyncState};

use super::{world::Kind, *};
use crate::{Index, Repair, STALE_AFTER};

fn last_checkpoint(world: &World, kind: Kind) -> u64 {
    world.stream[&kind.key().to_string()].sequence
}

fn repeat(world: &mut World, kind: Kind, sequence: u64) {
    world.publish(Record::Heartbeat(Heartbeat {
        rights_stand_for: std::time::Duration::ZERO,
        owner: format!("watcher of {}", kind.key()),
        checkpoints: vec![(kind.key(), sequence)],
    }));
}

fn is_synced(index: &mut Index, now: knockon_core::Time) -> bool {
    index.expire(now);
    index.stores.of(&Secondary.key()).is_synced()
}

fn quiet_world() -> (World, u64) {
    let mut world = World::with(&["A"]);
    world.point("S", &["A"]);
    world.checkpoint(Secondary, SyncState::Synced);
    let sequence = last_checkpoint(&world, Secondary);
    (world, sequence)
}

#[test]
fn a_repeat_keeps_its_type_fresh_also_for_a_new_index() {
    let (mut world, sequence) = quiet_world();
    world.now = world.now + STALE_AFTER;
    assert!(!is_synced(&mut world.index, world.now));
    repeat(&mut world, Secondary, sequence);
    assert!(is_synced(&mut world.index, world.now));
    world.restart_indexer();
    assert!(is_synced(&mut world.index, world.now));
    assert!(!is_synced(&mut world.index, world.now + STALE_AFTER));
}

#[test]
fn a_watcher_that_has_lost_the_type_keeps_nothing_fresh() {
    let (mut world, sequence) = quiet_world();
    world.checkpoint(Secondary, SyncState::Synced);
    world.now = world.now + STALE_AFTER;
    repeat(&mut world, Secondary, sequence);
    assert!(!is_synced(&mut world.index, world.now));
}

#[test]
fn a_lost_checkpoint_is_asked_for_until_another_comes() {
    let (mut world, sequence) = quiet_world();
    world.stream.remove(&Secondary.key().to_string());
    repeat(&mut world, Secondary, sequence);
    world.index = world.replay();
    let mut repairs = world.index.finish_replay();
    assert!(!is_synced(&mut world.index, world.now));
    let lacking = BTreeSet::from([Secondary.key()]);
    assert_eq!(repairs.needed(&world.index), Repair::Relist(&lacking));
    world.checkpoint(Secondary, SyncState::Synced);
    assert_eq!(
        repairs.needed(&world.index),
        Repair::Relist(&BTreeSet::new())
    );
}

#[test]
fn repeats_show_up_a_delta_that_the_watcher_knows_nothing_of() {
    let (mut world, sequence) = quiet_world();
    let mut repairs = world.index.finish_replay();
    let stray = Delta {
        name: Secondary.name("S"),
        ..Delta::default()
    };
    world.publish(Record::Delta(Secondary.key(), stray));
    for _ in 0..2 {
        repeat(&mut world, Secondary, sequence);
    }
    assert!(!is_synced(&mut world.index, world.now));
    assert_eq!(
        repairs.needed(&world.index),
        Repair::Replay(Secondary.key())
    );
}
