//! Every operator, with its backlog and what is going wrong.

use std::collections::BTreeMap;

use knockon_api::explain::{Declaration, Failure, Operator, Status, StatusQuestion, Troubled};
use knockon_core::{RunKey, TypeKey};
use knockon_index::{Readiness, Report, Trouble};

use super::{Refusal, Snapshot, pause, runs, snapshot::timestamp};

const FAILURES_PER_OPERATOR: usize = 10;
const FAILURES_OF_ONE_OPERATOR: usize = 200;
const LAPSED: &str = "the run never ended: its replica crashed or was cut off";

pub(super) fn status(
    snapshot: &Snapshot<'_>,
    question: &StatusQuestion,
) -> Result<Status, Refusal> {
    let is_wanted = |operator: &str| question.operator.iter().all(|it| it == operator);
    let reports = snapshot.index.explain().reports();
    let operators: Vec<_> = reports
        .filter(|report| is_wanted(&report.object.name.name))
        .filter_map(|report| operator(snapshot, report, question))
        .collect();
    if let (Some(name), []) = (&question.operator, &operators[..]) {
        let message = format!("there is no operator {name:?}, or none that you may see");
        return Err(Refusal::not_found(message));
    }
    let mut fights = snapshot.index.explain().fights(snapshot.now);
    fights.retain(|fight| {
        let names = fight.writers.iter().map(|writer| &writer.primary);
        let mut names = names.chain([&fight.object.name]);
        fight
            .writers
            .iter()
            .any(|writer| is_wanted(&writer.operator))
            && names.any(|name| covers(question, &name.namespace))
    });
    Ok(Status {
        now: timestamp(snapshot.now),
        operators,
        fights: fights.iter().filter_map(|it| snapshot.fight(it)).collect(),
        partial: snapshot.is_partial(),
    })
}

fn covers(question: &StatusQuestion, namespace: &str) -> bool {
    question.namespace.iter().all(|it| it == namespace)
}

/// `None` unless the caller may list its declaration or one of its primaries.
fn operator(
    snapshot: &Snapshot<'_>,
    report: Report,
    question: &StatusQuestion,
) -> Option<Operator> {
    let name = report.object.name.name.clone();
    let (ready, reason, message) = (
        report.readiness == Readiness::Ready,
        report.reason(),
        report.message(),
    );
    let primary = snapshot
        .index
        .declaration(&name)
        .and_then(|it| it.primary.as_ref());
    let listed_type = primary.map_or_else(TypeKey::declarations, |it| it.type_key.clone());
    let mut operator = Operator {
        name: name.to_string(),
        primary_type: primary.map(|primary| (&primary.type_key).into()),
        ready,
        replicas: snapshot.replicas.count(&name),
        declaration: snapshot
            .permissions
            .may_list(&TypeKey::declarations(), "")
            .then_some(Declaration {
                reason,
                message,
                inputs: report.inputs,
            }),
        ..Operator::default()
    };
    let most = question
        .operator
        .as_ref()
        .map_or(FAILURES_PER_OPERATOR, |_| FAILURES_OF_ONE_OPERATOR);
    let primaries: Vec<_> = snapshot.index.primaries(&name).collect();
    let visible = primaries
        .chunk_by(|a, b| a.namespace == b.namespace)
        .filter(|chunk| {
            let namespace = &chunk[0].namespace;
            covers(question, namespace) && snapshot.permissions.may_list(&listed_type, namespace)
        });
    let troubled = |trouble| Troubled {
        trouble: runs::trouble(snapshot, &name, trouble),
        primaries: 0,
        first: None,
    };
    let own = snapshot.index.explain().operator_trouble(&name).into_iter();
    let mut by_kind: BTreeMap<_, _> = own.map(|it| (it, troubled(it))).collect();
    for primary in visible.flatten() {
        let key = RunKey {
            operator: name.clone(),
            primary: primary.clone(),
        };
        let summary = snapshot.index.explain().summary(&key, snapshot.now);
        operator.primaries += 1;
        operator.running += usize::from(summary.running);
        operator.backlog += usize::from(summary.due);
        for trouble in snapshot
            .index
            .explain()
            .primary_troubles(&key, snapshot.now)
        {
            let entry = by_kind.entry(trouble).or_insert_with(|| Troubled {
                first: snapshot.primary(&key).map(|it| it.object),
                ..troubled(trouble)
            });
            entry.primaries += 1;
            if matches!(trouble, Trouble::RunsFailing | Trouble::Conflicts) {
                operator.failing += 1;
                if operator.failing <= most {
                    operator.failures.extend(failure(snapshot, &key));
                }
            }
        }
    }
    operator.troubles = by_kind.into_values().collect();
    operator.pauses = pause::of_operator(snapshot, &name, |it| covers(question, it));
    (operator.declaration.is_some() || operator.primaries > 0).then_some(operator)
}

fn failure(snapshot: &Snapshot<'_>, key: &RunKey) -> Option<Failure> {
    let status = snapshot.index.explain().status(key, snapshot.now)?;
    // Only a run that never ended adds to the count without leaving a receipt.
    let failed = status
        .receipt
        .filter(|it| it.counters.failures == status.failures);
    Some(Failure {
        object: snapshot.primary(key)?.object,
        count: status.failures,
        state: runs::state(snapshot, key, &status.phase),
        error: failed.map_or(Some(LAPSED.into()), |receipt| {
            runs::run(snapshot, key, receipt).error
        }),
    })
}
