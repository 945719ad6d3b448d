//! Editing the pauses in the status of an `OperatorInputs`, by compare-and-set.

use std::time::Duration;

use http::StatusCode;
use k8s_openapi::jiff::Timestamp;
use knockon_core::{ObjectName, Pause, TypeKey, Version, describe};
use knockon_kube::{Api, ApiError, Call, list};
use tokio::{sync::Mutex, time::timeout};

use crate::{dispatch::status_update::StatusUpdate, explain::Refusal};

/// They all have to fit in one object, and in one message on the bus.
const MAX_PRIMARIES: usize = 500;
/// So that one tenant cannot use them up.
const MAX_PER_NAMESPACE: usize = 100;
const TIMEOUT: Duration = Duration::from_secs(20);

/// Edits that go through one indexer take turns, and so do not keep conflicting.
static TURN: Mutex<()> = Mutex::const_new(());

pub(super) enum Edit {
    Add(Pause),
    Remove(ObjectName),
}

impl Edit {
    fn apply(&self, pauses: &mut Vec<Pause>) -> Result<(), String> {
        let new = match self {
            Self::Add(new) => new,
            Self::Remove(primary) => {
                pauses.retain(|it| it.primary() != *primary);
                return Ok(());
            }
        };
        match pauses.iter_mut().find(|it| it.primary() == new.primary()) {
            Some(old) if old.uid != new.uid => old.clone_from(new),
            Some(old) if old.by == new.by && !new.reason.is_empty() => {
                old.reason.clone_from(&new.reason);
            }
            // Nobody takes over another's pause, or puts words in their mouth.
            Some(_) => {}
            None => {
                check_room(pauses, new)?;
                pauses.push(new.clone());
            }
        }
        Ok(())
    }
}

fn check_room(pauses: &[Pause], new: &Pause) -> Result<(), String> {
    let primaries = || pauses.iter().filter(|it| !it.is_of_operator());
    let neighbours = primaries().filter(|it| it.namespace == new.namespace);
    if !new.is_of_operator() && primaries().count() >= MAX_PRIMARIES {
        Err(format!("{MAX_PRIMARIES} paused primaries"))
    } else if !new.namespace.is_empty() && neighbours.count() >= MAX_PER_NAMESPACE {
        Err(format!(
            "{MAX_PER_NAMESPACE} paused primaries in this namespace"
        ))
    } else {
        Ok(())
    }
}

/// Returns whether the edit changed anything, and a version of the object that has it.
pub(super) async fn edit(
    api: &Api,
    operator: &str,
    edit: &Edit,
) -> Result<(bool, Version), Refusal> {
    let attempts = async {
        let _turn = TURN.lock().await;
        loop {
            if let Some(done) = attempt(api, operator, edit).await? {
                return Ok(done);
            }
        }
    };
    timeout(TIMEOUT, attempts).await.unwrap_or_else(|_| {
        Err(Refusal::unavailable(format!(
            "the status of the operator {operator} was not written in time; try again"
        )))
    })
}

/// `None` after a conflict.
async fn attempt(
    api: &Api,
    operator: &str,
    edit: &Edit,
) -> Result<Option<(bool, Version)>, Refusal> {
    let failed = |error: ApiError| {
        let cause = describe(&error);
        Refusal::unavailable(format!(
            "cannot edit the status of the operator {operator}: {cause}"
        ))
    };
    // The index's copy may be out of date, and the indexer's role allows no `get`.
    let call = Call::collection(&TypeKey::declarations(), "")
        .parameter("fieldSelector", &format!("metadata.name={operator}"));
    let mut found = None;
    let listed = list::all(api, &call, |json| {
        found = StatusUpdate::parse(json, Timestamp::now());
    });
    listed.await.map_err(failed)?;
    let mut update =
        found.ok_or_else(|| Refusal::not_found(format!("the operator {operator} has gone")))?;
    edit.apply(&mut update.wanted.pauses).map_err(|limit| {
        let message = format!(
            "the operator {operator} has {limit} already; resume some, or pause the whole operator"
        );
        Refusal::new(StatusCode::CONFLICT, message)
    })?;
    if !update.differs() {
        return Ok(Some((false, update.version)));
    }
    let stored = match api.send(update.call()).await {
        Err(error) if error.code() == Some(409) => return Ok(None),
        sent => StatusUpdate::parse(&sent.map_err(failed)?.1, Timestamp::now()),
    };
    match stored.filter(|it| it.wanted.pauses == update.wanted.pauses) {
        Some(stored) => Ok(Some((true, stored.version))),
        None => Err(Refusal::new(
            StatusCode::CONFLICT,
            "the API server dropped the pause, because the OperatorInputs CRD is of an earlier \
             release; apply `knockon manifests platform` again",
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pause(namespace: &str, name: &str, by: &str, reason: &str) -> Pause {
        Pause {
            namespace: namespace.into(),
            name: name.into(),
            by: by.into(),
            reason: reason.into(),
            ..Pause::default()
        }
    }

    #[test]
    fn only_its_author_rewords_a_pause_and_a_new_object_gets_a_new_one() {
        let mut pauses = Vec::new();
        for (by, reason) in [
            ("ann", "first"),
            ("ann", "second"),
            ("ann", ""),
            ("bob", "mine"),
        ] {
            Edit::Add(pause("n", "a", by, reason))
                .apply(&mut pauses)
                .unwrap();
        }
        assert_eq!(pauses, [pause("n", "a", "ann", "second")]);
        let successor = Pause {
            uid: "new".into(),
            ..pause("n", "a", "bob", "")
        };
        Edit::Add(successor.clone()).apply(&mut pauses).unwrap();
        assert_eq!(pauses, [successor]);
    }

    #[test]
    fn a_full_namespace_leaves_room_for_others_and_the_whole_operator_always_fits() {
        let mut pauses = Vec::new();
        let mut add = |namespace: &str, name: &str| {
            let edit = Edit::Add(pause(namespace, name, "ann", ""));
            edit.apply(&mut pauses).is_ok()
        };
        let mut fill = |namespace| (0..200).filter(|n| add(namespace, &n.to_string())).count();
        assert_eq!(
            ["a", "b", "", "c", "d"].map(&mut fill),
            [100, 100, 200, 100, 0]
        );
        assert!(add("", ""));
    }
}
