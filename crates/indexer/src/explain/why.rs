//! What a primary last did, and what it waits for.

use knockon_api::explain::{Explanation, ObjectRef, Primary, Why};

use super::{Refusal, Snapshot, pause, runs, snapshot::timestamp};

const RESULTS_PER_READ: usize = 100;

pub(super) fn why(snapshot: &Snapshot<'_>, object: &ObjectRef) -> Result<Why, Refusal> {
    snapshot.require_listing(object)?;
    let fights = snapshot.index.explain().fights(snapshot.now);
    let mut explanations = Vec::new();
    for (key, status) in snapshot.require_primary(object)? {
        let reads = status.receipt.iter().flat_map(|receipt| &receipt.reads);
        let fights = fights.iter().filter(|it| it.writers.contains(&key));
        let troubles = snapshot
            .index
            .explain()
            .operator_trouble(&key.operator)
            .into_iter()
            .chain(
                snapshot
                    .index
                    .explain()
                    .primary_troubles(&key, snapshot.now),
            );
        explanations.push(Explanation {
            primary: Primary {
                operator: key.operator.to_string(),
                object: object.clone(),
            },
            state: runs::state(snapshot, &key, &status.phase),
            replicas: snapshot.replicas.count(&key.operator),
            failures: status.failures,
            troubles: troubles
                .map(|it| runs::trouble(snapshot, &key.operator, it))
                .collect(),
            pauses: pause::of_primary(snapshot, &key),
            held_by: status.held_by.map(<[_]>::to_vec),
            last_run: status
                .receipt
                .map(|receipt| runs::run(snapshot, &key, receipt)),
            reads: reads
                .filter_map(|read| runs::read_of(snapshot, &key, read, RESULTS_PER_READ))
                .collect(),
            fights: fights.filter_map(|fight| snapshot.fight(fight)).collect(),
            partial: snapshot.is_partial(),
        });
    }
    Ok(Why {
        now: timestamp(snapshot.now),
        explanations,
    })
}
