//! Every operator, with its backlog and what is going wrong.

use std::collections::BTreeMap;

use knockon_api::explain::{Declaration, Failure, Operator, Status, StatusQuestion, Troubled};
use knockon_core::{RunKey, TypeKey};
use knockon_index::{Readiness, Report, Trouble};

use super::{Refusal, Scene, scene::timestamp};

const FAILURES_PER_OPERATOR: usize = 10;
const FAILURES_OF_ONE_OPERATOR: usize = 200;
const LAPSED: &str = "the run never ended: its shared crashed or was cut off";

pub(super) fn status(scene: &Scene<'_>, question: &StatusQuestion) -> Result<Status, Refusal> {
    let is_wanted = |operator: &str| question.operator.iter().all(|it| it == operator);
    let reports = scene.index.reports();
    let operators: Vec<_> = reports
        .filter(|report| is_wanted(&report.object.name.name))
        .filter_map(|report| operator(scene, report, question))
        .collect();
    if let (Some(name), []) = (&question.operator, &operators[..]) {
        let message = format!("there is no operator {name:?}, or none that you may see");
        return Err(Refusal::not_found(message));
    }
    let mut fights = scene.index.fights(scene.now);
    fights.retain(|fight| {
        let names = fight.parties.iter().map(|party| &party.primary);
        let mut names = names.chain([&fight.object.name]);
        fight.parties.iter().any(|party| is_wanted(&party.operator))
            && names.any(|name| covers(question, &name.namespace))
    });
    Ok(Status {
        now: timestamp(scene.now),
        operators,
        fights: fights.iter().filter_map(|it| scene.fight(it)).collect(),
        partial: scene.is_partial(),
    })
}

fn covers(question: &StatusQuestion, namespace: &str) -> bool {
    question.namespace.iter().all(|it| it == namespace)
}

/// `None` unless the caller may list its declaration or one of its primaries.
fn operator(scene: &Scene<'_>, report: Report, question: &StatusQuestion) -> Option<Operator> {
    let name = report.object.name.name.clone();
    let (ready, reason, message) = (
        report.readiness == Readiness::Ready,
        report.reason(),
        report.message(),
    );
    let primary = scene
        .index
        .declaration(&name)
        .and_then(|it| it.primary.as_ref());
    let listed_type = primary.map_or_else(TypeKey::declarations, |it| it.type_key.clone());
    let mut operator = Operator {
        name: name.to_string(),
        primary_type: primary.map(|primary| (&primary.type_key).into()),
        ready,
        replicas: scene.replicas.count(&name),
        declaration: scene
            .sight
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
    let primaries: Vec<_> = scene.index.primaries(&name).collect();
    let visible = primaries
        .chunk_by(|a, b| a.namespace == b.namespace)
        .filter(|chunk| {
            let namespace = &chunk[0].namespace;
            covers(question, namespace) && scene.sight.may_list(&listed_type, namespace)
        });
    let troubled = |trouble| Troubled {
        trouble: scene.trouble(&name, trouble),
        primaries: 0,
        first: None,
    };
    let own = scene.index.operator_trouble(&name).into_iter();
    let mut by_kind: BTreeMap<_, _> = own.map(|it| (it, troubled(it))).collect();
    for primary in visible.flatten() {
        let key = RunKey {
            operator: name.clone(),
            primary: primary.clone(),
        };
        let glance = scene.index.glance(&key, scene.now);
        operator.primaries += 1;
        operator.running += usize::from(glance.running);
        operator.backlog += usize::from(glance.due);
        for trouble in scene.index.primary_troubles(&key, scene.now) {
            let entry = by_kind.entry(trouble).or_insert_with(|| Troubled {
                first: scene.primary(&key).map(|it| it.object),
                ..troubled(trouble)
            });
            entry.primaries += 1;
            if matches!(trouble, Trouble::RunsFailing | Trouble::Conflicts) {
                operator.failing += 1;
                if operator.failing <= most {
                    operator.failures.extend(failure(scene, &key));
                }
            }
        }
    }
    operator.troubles = by_kind.into_values().collect();
    (operator.declaration.is_some() || operator.primaries > 0).then_some(operator)
}

fn failure(scene: &Scene<'_>, key: &RunKey) -> Option<Failure> {
    let standing = scene.index.standing(key, scene.now)?;
    // Only a run that never ended adds to the count without leaving a receipt.
    let failed = standing
        .receipt
        .filter(|it| it.counters.failures == standing.failures);
    Some(Failure {
        object: scene.primary(key)?.object,
        count: standing.failures,
        state: scene.state(key, &standing.phase),
        error: failed.map_or(Some(LAPSED.into()), |receipt| scene.run(key, receipt).error),
    })
}
