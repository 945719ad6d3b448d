//! Answering the pulls of this indexer's replicas.
//!
//! Every indexer knows every due primary. So that two do not offer the same one, each keeps to its
//! replicas' [share](super::replicas::Share), and takes from another's only what has gone unclaimed.

use std::{convert::Infallible, time::Duration};

use futures::StreamExt;
use knockon_bus::Demand;
use knockon_core::{RunKey, describe};
use knockon_index::Index;
use knockon_runtime::Retry;
use tokio::time::sleep;

use super::queues::{Offer, Queues, Turn};
use crate::Context;

const SWEEP_INTERVAL: Duration = Duration::from_secs(30);

/// Queues primaries, and hands them to the slots that are waiting.
pub(crate) async fn offer(context: &Context, keys: Vec<RunKey>) {
    let offers = with_index(context, |index, queues| {
        let mut offers = Vec::new();
        for keys in keys.chunk_by(|a, b| a.operator == b.operator) {
            let operator = &keys[0].operator;
            if let Some(declaration) = index.declaration(operator) {
                let subject = context
                    .work
                    .pull_subject(&declaration.service_account, operator);
                for key in keys {
                    queues.push(&subject, key.clone());
                }
                offers.extend(take_offers(context, index, queues, &subject, operator));
            }
        }
        offers
    });
    send(context, offers).await;
}

/// Takes in pulls, for as long as it is polled.
pub(crate) async fn keep(context: &Context) -> Infallible {
    let mut retry = Retry::default();
    loop {
        if let Ok(mut demand) = context.work.demand().await {
            while let Some(next) = demand.next().await {
                answer(context, next).await;
            }
        }
        retry.pause().await;
    }
}

/// Drops the queues of operators that have gone, for as long as it is polled.
pub(crate) async fn sweep(context: &Context) -> Infallible {
    loop {
        sleep(SWEEP_INTERVAL).await;
        context.queues.lock().sweep();
    }
}

async fn answer(context: &Context, demand: Demand) {
    match demand {
        Demand::Pull {
            subject,
            inbox,
            extra,
        } => {
            let queued = context.queues.lock().pull(&subject, inbox, extra).cloned();
            if let Some(RunKey { operator, .. }) = queued {
                let offers = with_index(context, |index, queues| {
                    take_offers(context, index, queues, &subject, &operator)
                });
                send(context, offers).await;
            }
        }
        Demand::Returned(number) => {
            let keys = context.queues.lock().offered(number);
            offer(context, keys).await;
        }
    }
}

/// While there is no index, nothing is on offer.
fn with_index(
    context: &Context,
    act: impl FnOnce(&Index, &mut Queues) -> Vec<Offer>,
) -> Vec<Offer> {
    let Some(shared) = context.shared_index() else {
        return Vec::new();
    };
    let mut index = shared.index.lock();
    let offers = act(&index, &mut context.queues.lock());
    for key in offers.iter().flat_map(|it| &it.keys) {
        index.handed_out(key, context.clock.now());
    }
    offers
}

fn take_offers(
    context: &Context,
    index: &Index,
    queues: &mut Queues,
    subject: &str,
    operator: &str,
) -> Vec<Offer> {
    let share = context.replicas.share(operator);
    let turn = |key: &RunKey| match index.times_offered(key) {
        0 => Turn::Over,
        _ if share.includes(&key.primary) => Turn::Own,
        1 => Turn::Others,
        // The index first repeats an offer after 250 ms.
        _ => Turn::Overdue,
    };
    // A claim that follows a lapsed one cannot be released, so it must not wait behind other runs.
    queues.offers(subject, turn, |key| !index.is_claimed(key))
}

async fn send(context: &Context, offers: Vec<Offer>) {
    for Offer {
        inbox,
        keys,
        number,
    } in offers
    {
        if let Err(error) = context.work.offer(inbox, &keys, number).await {
            tracing::warn!(
                operator = keys.first().map(|key| &*key.operator),
                error = describe(&error),
                "an offer is lost"
            );
        }
    }
}
