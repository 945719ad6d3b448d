//! The primaries, searched and cut into pages.

use knockon_api::explain::{Ending, Listed, Only, Primaries, PrimariesQuestion};
use knockon_core::{ObjectName, RunKey, TypeKey};
use knockon_index::Trouble;

use super::{Refusal, Snapshot, runs, snapshot::timestamp};

#[expect(clippy::unnecessary_wraps, reason = "every answer has this form")]
pub(super) fn primaries(
    snapshot: &Snapshot<'_>,
    question: &PrimariesQuestion,
) -> Result<Primaries, Refusal> {
    let keys = matching(snapshot, question);
    let offset = Some(question.offset).filter(|it| *it < keys.len());
    let (offset, limit) = (offset.unwrap_or(0), question.limit.unwrap_or(usize::MAX));
    let page = keys[offset..].iter().take(limit.min(Primaries::MAX_PAGE));
    Ok(Primaries {
        now: timestamp(snapshot.now),
        total: keys.len(),
        offset,
        primaries: page.filter_map(|key| listed(snapshot, key)).collect(),
        partial: snapshot.is_partial(),
    })
}

fn matching(snapshot: &Snapshot<'_>, question: &PrimariesQuestion) -> Vec<RunKey> {
    let (index, search) = (snapshot.index, question.search.trim().to_lowercase());
    let mut operators: Vec<_> = index.operators().collect();
    operators.retain(|name| question.operator.iter().all(|it| **it == ***name));
    operators.sort();
    let mut keys = Vec::new();
    for operator in operators {
        let primary = index
            .declaration(operator)
            .and_then(|it| it.primary.as_ref());
        let listed_type = primary.map_or_else(TypeKey::declarations, |it| it.type_key.clone());
        // One with no primary type is known by its declaration's name.
        let is_sought = |name: &&ObjectName| {
            let own = if primary.is_some() {
                &name.name
            } else {
                operator
            };
            search.is_empty()
                || format!("{}/{own}", name.namespace)
                    .to_lowercase()
                    .contains(&search)
        };
        let names: Vec<_> = index.primaries(operator).collect();
        // Rights come first, so that `partial` does not tell whether a hidden name matches.
        let visible = names
            .chunk_by(|a, b| a.namespace == b.namespace)
            .filter(|chunk| {
                snapshot
                    .permissions
                    .may_list(&listed_type, &chunk[0].namespace)
            });
        let sought = visible.flatten().filter(is_sought).map(|name| RunKey {
            operator: operator.clone(),
            primary: name.clone(),
        });
        keys.extend(sought.filter(|key| question.only.is_none_or(|only| is(snapshot, key, only))));
    }
    keys
}

fn is(snapshot: &Snapshot<'_>, key: &RunKey, only: Only) -> bool {
    let explainer = snapshot.index.explain();
    match only {
        Only::Running => explainer.summary(key, snapshot.now).running,
        Only::Due => explainer.summary(key, snapshot.now).due,
        Only::Failing => explainer
            .primary_troubles(key, snapshot.now)
            .iter()
            .any(|it| matches!(it, Trouble::RunsFailing | Trouble::Conflicts)),
    }
}

fn listed(snapshot: &Snapshot<'_>, key: &RunKey) -> Option<Listed> {
    let status = snapshot.index.explain().status(key, snapshot.now)?;
    Some(Listed {
        primary: snapshot.primary(key)?,
        state: runs::state(snapshot, key, &status.phase),
        failures: status.failures,
        last_run: status.receipt.map(|receipt| Ending {
            outcome: runs::outcome(&receipt.outcome).0,
            ended_at: timestamp(receipt.ended_at),
        }),
    })
}
