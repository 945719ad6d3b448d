//! Which watcher replicas are alive, and which of them should publish a type.
//!
//! This only spreads the work. Two replicas that disagree are kept apart by compare-and-set.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    time::Duration,
};

use futures::StreamExt;
use knockon_bus::{Bus, Error, Presence};
use knockon_core::{Digest, TypeKey};
use tokio::{sync::watch, time::Instant};

const HEARTBEAT: Duration = Duration::from_millis(500);
const PRESUMED_DEAD: Duration = Duration::from_secs(3);

/// The replicas as one of them sees it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Peers {
    alive: BTreeSet<String>,
    /// It has listened long enough to have heard from them all.
    complete: bool,
}

impl Peers {
    /// Rendezvous hashing: a replica that comes or goes moves only its own share.
    pub fn prefers(&self, replica: &str, type_key: &TypeKey) -> bool {
        let weight = |name: &str| Digest::of(type_key.to_string()).text(name);
        self.alive
            .iter()
            .all(|other| weight(other) <= weight(replica))
    }

    pub fn is_gone(&self, replica: &str) -> bool {
        self.complete && !self.alive.contains(replica)
    }
}

/// Announces this replica and listens for the others.
pub(crate) async fn track(
    bus: &Bus,
    own: &str,
    peers: &watch::Sender<Peers>,
) -> Result<Infallible, Error> {
    let mut announcements = bus.signals().watchers().await?;
    let mut heard = BTreeMap::new();
    let (mut listening_since, mut next_beat) = (Instant::now(), Instant::now());
    loop {
        tokio::select! {
            biased;
            Some((name, presence)) = announcements.next() => match presence {
                Presence::Leaving => { heard.remove(&name); }
                Presence::Alive => {
                    // Silence means nothing while this replica cannot hear itself.
                    let last = heard.insert(name.clone(), Instant::now());
                    if name == own && last.is_none_or(|last| last.elapsed() > PRESUMED_DEAD / 2) {
                        listening_since = Instant::now();
                    }
                }
            },
            () = tokio::time::sleep_until(next_beat) => {
                next_beat = Instant::now() + HEARTBEAT;
                bus.signals().announce(own, Presence::Alive).await?;
            }
        }
        let own_echo = heard.get(own).copied().unwrap_or(listening_since);
        let complete = own_echo.duration_since(listening_since) > PRESUMED_DEAD;
        heard.retain(|_, last| !complete || own_echo.duration_since(*last) < PRESUMED_DEAD);
        let alive = heard.keys().cloned().collect();
        let new = Peers { alive, complete };
        peers.send_if_modified(|old| std::mem::replace(old, new.clone()) != new);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn owners(replicas: &[&'static str]) -> Vec<&'static str> {
        let alive = replicas.iter().map(|&name| name.into()).collect();
        let peers = Peers {
            alive,
            complete: true,
        };
        let owner = |n| {
            let type_key = TypeKey::local("", "v1", &format!("type{n}"));
            let preferred: Vec<_> = replicas
                .iter()
                .filter(|it| peers.prefers(it, &type_key))
                .collect();
            assert_eq!(preferred.len(), 1);
            *preferred[0]
        };
        (0..300).map(owner).collect()
    }

    #[test]
    fn a_new_replica_takes_a_fair_share_and_nothing_else_moves() {
        let (before, after) = (owners(&["a", "b"]), owners(&["a", "b", "c"]));
        assert!(
            before
                .iter()
                .zip(&after)
                .all(|(old, new)| old == new || *new == "c")
        );
        assert!((70..130).contains(&after.iter().filter(|owner| **owner == "c").count()));
    }
}
