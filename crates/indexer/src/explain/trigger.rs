//! Running a primary on request. Its receipt is published again with the caller's name in it, which
//! makes it due on every indexer, and until it has run.

use std::time::Duration;

use axum::Json;
use http::StatusCode;
use knockon_api::explain::{ObjectRef, Primary, Triggered};
use knockon_bus::Error as BusError;
use knockon_core::{Cause, Receipt, Record, RunKey, Time, describe};
use knockon_index::{Index, Phase};
use tokio::time::timeout;

use super::{Body, Refusal, User, permissions::Right, snapshot::any_version};

/// Well short of the minute after which the API server gives up.
const TRIGGER_TIMEOUT: Duration = Duration::from_secs(30);
/// A receipt has this much room to spare.
const MAX_NAME_LENGTH: usize = 256;

pub(super) async fn trigger(
    mut user: User,
    body: Body<ObjectRef>,
) -> Result<Json<Triggered>, Refusal> {
    let Json(object) = body?;
    let right = Right::new("update", &any_version(&object.type_), object.place());
    let keys = user.ask(|snapshot| {
        if !snapshot.permissions.may(right.clone()) {
            return Err(snapshot.forbidden("update", &object));
        }
        let statuses = snapshot.require_primary(&object)?.into_iter();
        let held = statuses.filter(|(_, status)| status.phase != Phase::Released);
        Ok(held.map(|(key, _)| key).collect::<Vec<_>>())
    });
    let keys = keys.await?;
    if keys.is_empty() {
        return Err(conflict(
            &object,
            "it is being deleted, and its operator has let go",
        ));
    }
    let marking = futures::future::try_join_all(keys.iter().map(|key| mark(&user, key, &object)));
    let marked = timeout(TRIGGER_TIMEOUT, marking).await;
    marked.map_err(|_| conflict(&object, "a run is still under way; try again later"))??;
    let primary = |key: &RunKey| Primary {
        operator: key.operator.to_string(),
        object: object.clone(),
    };
    let primaries = keys.iter().map(primary).collect();
    Ok(Json(Triggered { primaries }))
}

enum Step {
    /// Replace this receipt, which has this sequence number.
    Mark(Box<Receipt>, u64),
    /// Its first run is still to come.
    Nothing,
    Refuse(&'static str),
}

/// `None` while a run is under way, which may have read its inputs before the request.
fn next_step(index: &Index, key: &RunKey, now: Time) -> Option<Step> {
    let Some(status) = index.explain().status(key, now) else {
        return Some(Step::Refuse("it has gone"));
    };
    Some(match (status.phase, status.receipt) {
        (Phase::Running, _) => return None,
        (Phase::Blocked, _) => Step::Refuse("its operator is not ready; see `knockon status`"),
        (Phase::Released, _) => Step::Refuse("it is being deleted, and its operator has let go"),
        (
            Phase::Due {
                cause: Cause::Lapsed,
                ..
            },
            _,
        ) => Step::Refuse("its last run never ended; `knockon why` tells when it runs again"),
        (_, Some(receipt)) => Step::Mark(receipt.clone().into(), status.sequence),
        (_, None) => Step::Nothing,
    })
}

async fn mark(user: &User, key: &RunKey, object: &ObjectRef) -> Result<(), Refusal> {
    let (name, clock) = (user.name(), &user.context.clock);
    let by = &name[..name.floor_char_boundary(MAX_NAME_LENGTH)];
    let mut refused = None;
    loop {
        let step = user.shared.until(|index| {
            let step = next_step(index, key, clock.now())?;
            let is_stale = matches!(step, Step::Mark(_, sequence) if Some(sequence) == refused);
            (!is_stale).then_some(step)
        });
        let (mut receipt, sequence) = match step.await {
            Step::Mark(receipt, sequence) => (*receipt, sequence),
            Step::Nothing => return Ok(()),
            Step::Refuse(reason) => return Err(conflict(object, reason)),
        };
        // Sequence numbers may mean something else in the stream that is there now.
        if user.shared.abandoned.is_cancelled() {
            return Err(Refusal::unavailable("the index is being rebuilt"));
        }
        receipt.triggered_by = Some(by.to_owned());
        let record = Record::Receipt(key.clone(), receipt);
        match user.context.bus.publish(&record, sequence).await {
            Ok(_) => {
                let (operator, primary) = (&*key.operator, key.primary.to_string());
                tracing::info!(operator, primary, user = by, "triggered");
                return Ok(());
            }
            Err(BusError::Refused(_)) => refused = Some(sequence),
            Err(error) => return Err(Refusal::unavailable(describe(&error))),
        }
    }
}

fn conflict(object: &ObjectRef, reason: &str) -> Refusal {
    let message = format!("cannot trigger {object}: {reason}");
    Refusal::new(StatusCode::CONFLICT, message)
}
