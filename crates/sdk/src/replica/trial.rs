//! `--dry-run`: every primary is previewed once, straight from the API server. It needs no indexer, no
//! NATS and no `OperatorInputs`, so whatever is in charge never hears of it.

use std::{
    collections::BTreeMap,
    io::{self, Write},
    sync::Arc,
};

use futures::{StreamExt, stream};
use knockon_api::{
    explain::{ObjectRef, Primary},
    plan::{Change, Outcome, Plan, Runs},
};
use knockon_core::{self as model, Cause, Declaration, ObjectName, Projection, Stage, TypeKey};
use knockon_kube::{Call, Clusters, overlay};

use super::{
    options::{Format, Options},
    workers::Workers,
};
use crate::{
    error::{Error, Result},
    executor::Executor,
    operator::{Operator, account_for},
    ops::live::list_if_served,
    preview::{Base, Lists, Preview},
};

/// A run that adds a finalizer, or changes what it has read, is followed by another at once.
const MAX_PASSES: usize = 16;

/// Prints what the operators would write. It fails if any primary would.
pub(super) async fn run(operators: Vec<Operator>, options: &Options) -> Result {
    let unsafe_to_run = operators.iter().find(|it| !it.spec.declared.previewable);
    if let Some(operator) = unsafe_to_run.filter(|_| !options.allow_side_effects) {
        return Err(Error::Invalid(format!(
            "{} does not declare that it can be previewed, so its runs may have effects outside \
             Kubernetes; if they have none, or you accept them, add --allow-side-effects",
            operator.spec.name
        ))
        .into());
    }
    let (clusters, mut plan) = (options.service.clusters().await?, Plan::default());
    for operator in operators {
        let runs = Box::pin(try_operator(operator, &clusters, options));
        plan.runs.extend(runs.await?);
    }
    let plan = plan.finish();
    let text = match options.output {
        Format::Json => serde_json::to_string_pretty(&plan)? + "\n",
        Format::Text => plan
            .lines(&name)
            .into_iter()
            .map(|it| it.1 + "\n")
            .collect(),
    };
    match io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => return Err(error.into()),
        _ => {}
    }
    let outcomes = plan.runs.iter().map(|it| &it.outcome);
    match outcomes
        .filter(|it| matches!(it, Outcome::Failed { .. }))
        .count()
    {
        0 => Ok(()),
        failed => Err(format!("{failed} of {} primaries would fail", plan.runs.len()).into()),
    }
}

fn name(object: &ObjectRef) -> String {
    match &*object.namespace {
        "" => format!("{}/{}", object.type_, object.name),
        namespace => format!("{}/{} -n {namespace}", object.type_, object.name),
    }
}

async fn try_operator(
    operator: Operator,
    clusters: &Clusters,
    options: &Options,
) -> Result<Vec<Runs>> {
    let account = account_for(std::slice::from_ref(&operator), "knockon")?;
    let (_, declaration) = operator.spec.declare(account, None)?;
    let primaries = primaries(&declaration, clusters).await?;
    let workers = Workers::start(options.concurrency.get())?;
    let (name, runtime) = (operator.spec.name.clone(), workers.handle.clone());
    let timeout = options.run_timeout;
    let executor = Executor::new(operator, declaration, clusters.clone(), runtime, timeout);
    let lists = Arc::default();
    let trials: Vec<_> = primaries
        .into_iter()
        .map(|primary| try_primary(&name, &executor, &workers, &lists, primary))
        .collect();
    let trials = stream::iter(trials).buffered(options.concurrency.get().into());
    Ok(trials.collect().await)
}

/// The primaries that would run, by name.
async fn primaries(
    declaration: &Declaration,
    clusters: &Clusters,
) -> Result<BTreeMap<ObjectName, Stage>> {
    let Some(primary) = &declaration.primary else {
        return Ok([(ObjectName::default(), Stage::Live)].into());
    };
    let (type_key, mut found) = (&primary.type_key, BTreeMap::new());
    let view = model::View {
        filters: [primary.filter.clone()].into(),
        ..model::View::empty(type_key)
    };
    for scope in view.scopes() {
        let named = (!scope.name.is_empty()).then(|| format!("metadata.name={}", scope.name));
        let call = Call::collection(type_key, &scope.namespace)
            .parameter("fieldSelector", &named.unwrap_or_default())
            .metadata_list();
        let visit = |json: &[u8]| {
            let facts = Projection::new(&view, json).map(|it| it.facts().clone());
            let admitted = facts.into_iter().filter(|it| primary.filter.admits(it));
            found.extend(admitted.filter_map(|it| {
                let stage = match &primary.finalizer {
                    _ if !it.terminating => Stage::Live,
                    Some(finalizer) if !it.holds(finalizer) => return None,
                    _ => Stage::Terminating,
                };
                Some((it.name, stage))
            }));
        };
        list_if_served(&clusters.named(&type_key.cluster), type_key, &call, visit).await?;
    }
    Ok(found)
}

/// Each primary has an overlay of its own, and so sees the cluster as it is.
async fn try_primary(
    operator: &str,
    executor: &Executor,
    workers: &Workers,
    lists: &Arc<Lists>,
    (name, stage): (ObjectName, Stage),
) -> Runs {
    let preview = Preview::new(Base::Lists(lists.clone()));
    let executor = executor.previewing(&preview, &workers.handle);
    let (mut changes, mut passes) = (Vec::new(), 0);
    let outcome = loop {
        let pass = preview
            .run(&executor, name.clone(), stage, Cause::Revision)
            .await;
        pass.changes
            .into_iter()
            .for_each(|it| join(&mut changes, it));
        passes += 1;
        match pass.outcome {
            _ if pass.again && passes < MAX_PASSES => {}
            model::Outcome::Succeeded if pass.again => {
                let reason = format!("it does not rest after {MAX_PASSES} runs in a row");
                break Outcome::WouldRun { reason };
            }
            model::Outcome::Succeeded => break Outcome::Succeeded,
            model::Outcome::Conflicted(error) | model::Outcome::Failed(error) => {
                break Outcome::Failed { error: Some(error) };
            }
        }
    };
    let masked = preview.mask(&changes, &executor.sensitive_types());
    let changes = changes.iter().zip(masked).filter_map(|(change, masked)| {
        let unchecked = change.unchecked.map(Into::into);
        Change::between((&change.key).into(), masked.states, unchecked)
    });
    let object = match &executor.declaration().primary {
        Some(primary) => ObjectRef::new(&primary.type_key, &name),
        None => ObjectRef::new(&TypeKey::declarations(), &ObjectName::new("", operator)),
    };
    let operator = operator.to_owned();
    Runs {
        primary: Primary { operator, object },
        cause: None,
        outcome,
        changes: changes.collect(),
        caveats: Vec::new(),
    }
}

/// Successive writes to one object are one change, unless it is deleted in between.
fn join(changes: &mut Vec<overlay::Change>, change: overlay::Change) {
    match changes.iter_mut().rfind(|it| it.key == change.key) {
        Some(earlier) if earlier.after.is_some() => {
            earlier.after = change.after;
            earlier.unchecked = change.unchecked.or(earlier.unchecked);
        }
        _ => changes.push(change),
    }
}
