//! The explain API's APIService. While one is registered and does not answer, discovery fails and no
//! namespace can be deleted, so it is registered only while it answers.

mod gate;

use std::{convert::Infallible, time::Duration};

use anyhow::{Context, Result};
use http::Method;
use knockon_api::explain::{ApiService, GROUP, VERSION};
use knockon_core::TypeKey;
use knockon_kube::Call;
use serde_json::{Value, json};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};

use self::gate::{Gate, Observation, Step};
use crate::{
    certificates::Authorities,
    objects::{Objects, Place, contains, metadata},
    plan::Plan,
    pods,
};

const SERVICE: &str = "knockon-api";
const INTERVAL: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const PASS_TIMEOUT: Duration = Duration::from_secs(10);

fn place() -> Place {
    Place::new(
        "apiregistration.k8s.io",
        "apiservices",
        "",
        &format!("{VERSION}.{GROUP}"),
    )
}

/// The APIService, once its CA is known.
pub(crate) fn registration(plan: &Plan, authorities: &Authorities, owner: &Value) -> Option<Value> {
    let service = ApiService {
        namespace: &plan.namespace,
        name: SERVICE,
        port: 443,
        ca: Some(authorities.of("indexer")?),
    };
    let mut registration = service.registration();
    registration["metadata"] = metadata(&format!("{VERSION}.{GROUP}"), owner);
    Some(registration)
}

pub(crate) async fn withdraw(objects: &Objects) -> Result<()> {
    objects.delete(&place()).await
}

pub(crate) async fn keep(
    objects: &Objects,
    plan: &Plan,
    wanted: watch::Receiver<Option<Value>>,
) -> Infallible {
    let (mut gate, mut last_error) = (Gate::default(), String::new());
    loop {
        let wanted = wanted.borrow().clone();
        let pass = timeout(
            PASS_TIMEOUT,
            pass(objects, plan, wanted.as_ref(), &mut gate),
        )
        .await;
        let outcome = pass.context("the API server does not answer").flatten();
        let error = outcome
            .err()
            .map(|it| format!("{it:#}"))
            .unwrap_or_default();
        if !error.is_empty() && error != last_error {
            tracing::warn!(error, "the explain API is not available");
        }
        last_error = error;
        sleep(INTERVAL).await;
    }
}

/// Fails with whatever keeps the API from answering.
async fn pass(
    objects: &Objects,
    plan: &Plan,
    wanted: Option<&Value>,
    gate: &mut Gate,
) -> Result<()> {
    let live = objects.get(&place()).await?;
    if !plan.api {
        return if live.is_some() {
            withdraw(objects).await
        } else {
            Ok(())
        };
    }
    let is_registered = live.is_some();
    let call = if is_registered {
        discovery()
    } else {
        discovery_by_proxy(plan)?
    };
    let answer = timeout(PROBE_TIMEOUT, objects.0.send(call)).await;
    let answer = answer.unwrap_or_else(|late| Err(late.into()));
    let answers = answer.is_ok();
    let step = gate.step(
        Observation {
            is_registered,
            answers,
        },
        Instant::now(),
    );
    match (step, wanted) {
        (Step::Withdraw, _) => withdraw(objects).await?,
        (Step::Keep, Some(wanted)) if !live.is_some_and(|it| contains(&it, wanted)) => {
            objects.apply(&place(), wanted).await?;
        }
        _ => {}
    }
    route(objects, plan).await?;
    answer.context("the API server reaches no indexer")?;
    Ok(())
}

fn discovery() -> Call {
    Call::collection(&TypeKey::local(GROUP, VERSION, ""), "")
}

/// Takes the API server's own way to an indexer, through any firewall, and needs no registration.
fn discovery_by_proxy(plan: &Plan) -> Result<Call> {
    let service = Place::new(
        "",
        "services",
        &plan.namespace,
        &format!("https:{SERVICE}:api"),
    );
    let path = ["proxy", "apis", GROUP, VERSION];
    Ok(path.into_iter().fold(service.call()?, Call::segment))
}

/// Commands go to the indexers that are ready. If all wait for NATS or a watcher, commands go to those,
/// which can say so.
async fn route(objects: &Objects, plan: &Plan) -> Result<()> {
    let to_all = pods::are_all_waiting(&pods::of(objects, &plan.namespace, "indexer").await?);
    let place = Place::new("", "services", &plan.namespace, SERVICE);
    let service = objects.get(&place).await?.unwrap_or_default();
    if (service["spec"]["publishNotReadyAddresses"] == true) != to_all {
        let patch = json!({"spec": {"publishNotReadyAddresses": to_all}});
        let call = place
            .call()?
            .with_body(Method::PATCH, "application/merge-patch+json", &patch);
        objects
            .0
            .send(call)
            .await
            .with_context(|| format!("cannot write {place}"))?;
    }
    Ok(())
}
