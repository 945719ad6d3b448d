//! The functions that read the cluster.

use std::rc::Rc;

use serde_json::Value as Json;

use super::call::{ANY, Call, Function, function, ok};
use crate::template::error::Result;
use crate::template::lookup::{CLUSTER_CLAIM_API, Lookup};
use crate::template::value::Value;

const NODE_ROLE: &str = "node-role.kubernetes.io";

pub const ALL: &[Function] = &[
    function("lookup", 4..=ANY, |c| discreetly(c, lookup)),
    function("fromConfigMap", 3..=3, |c| {
        discreetly(c, |c| one_key(c, "ConfigMap"))
    }),
    function("fromSecret", 3..=3, |c| {
        discreetly(c, |c| one_key(c, "Secret"))
    }),
    function("copyConfigMapData", 2..=2, |c| {
        discreetly(c, |c| all_keys(c, "ConfigMap"))
    }),
    function("copySecretData", 2..=2, |c| {
        discreetly(c, |c| all_keys(c, "Secret"))
    }),
    function("fromClusterClaim", 1..=1, |c| {
        discreetly(c, |c| cluster_claim(c, true))
    }),
    function("lookupClusterClaim", 1..=1, |c| {
        discreetly(c, |c| cluster_claim(c, false))
    }),
    function("getNodesWithExactRoles", 1..=ANY, |c| {
        discreetly(c, |c| {
            let nodes = nodes(c, false)?;
            c.context.trace.missed |= nodes.is_empty();
            Ok(list(&nodes))
        })
    }),
    function("hasNodesWithExactRoles", 1..=ANY, |c| {
        discreetly(c, |c| ok(!nodes(c, true)?.is_empty()))
    }),
    function("getHostByName", 1..=1, |c| discreetly(c, host_address)),
];

/// A lookup's arguments are recorded, shown to whoever asks why the policy ran, and named in errors.
fn discreetly(call: &mut Call, body: fn(&mut Call) -> Result<Value>) -> Result<Value> {
    if call.secret {
        return Err("an argument cannot come from a Secret".into());
    }
    match body(call) {
        Err(_) if !call.may_quote => Err("the object is missing or cannot be read, and its name \
            is withheld because the template has read a Secret"
            .into()),
        result => result,
    }
}

fn read(call: &mut Call, lookup: &Lookup) -> Result<(Rc<[Json]>, bool)> {
    call.secret |= lookup.is_secret();
    call.context.trace.secret |= lookup.is_secret();
    call.context
        .read(lookup)
        .map_err(|cause| format!("{lookup} cannot be read: {cause}"))
}

/// A template gets its own copy each time, since it may change it. Only the first is free.
fn pay_for_copies(call: &Call, objects: &[Json], is_repeated: bool) -> Result<()> {
    objects
        .iter()
        .filter(|_| is_repeated)
        .try_for_each(|it| call.reserve(it.to_string().len(), 4))
}

fn lookup(call: &mut Call) -> Result<Value> {
    let object = [call.text(0)?, call.text(1)?, call.text(2)?, call.text(3)?];
    let lookup = Lookup::new(object, &call.texts(4)?)?;
    let (found, is_repeated) = read(call, &lookup)?;
    pay_for_copies(call, &found, is_repeated)?;
    call.context.trace.missed |= found.is_empty();
    Ok(match (lookup.name, found.first()) {
        (None, _) => list(&found),
        (Some(_), Some(object)) => Value::from_json(object, true),
        (Some(_), None) => Value::Dict(Rc::default()),
    })
}

fn list(objects: &[Json]) -> Value {
    let items = objects.iter().map(|object| Value::from_json(object, true));
    Value::dict([("items", items.collect::<Vec<_>>())])
}

/// What `pick` finds in one object, which may have to exist.
fn part_of(
    call: &mut Call,
    object: [&str; 4],
    is_required: bool,
    pick: impl FnOnce(&Json) -> Option<String>,
) -> Result<Option<String>> {
    let lookup = Lookup::new(object, &[])?;
    if lookup.name.is_none() {
        return Err("the name is empty".into());
    }
    let (found, _) = read(call, &lookup)?;
    if found.is_empty() && is_required {
        return Err(format!("{lookup} does not exist"));
    }
    let part = found.first().and_then(pick);
    call.context.trace.missed |= part.is_none();
    Ok(part)
}

fn one_key(call: &mut Call, kind: &str) -> Result<Value> {
    let (object, key) = (["v1", kind, call.text(0)?, call.text(1)?], call.text(2)?);
    let pick = |object: &Json| object["data"][key].as_str().map(str::to_owned);
    ok(part_of(call, object, true, pick)?.unwrap_or_default())
}

fn all_keys(call: &mut Call, kind: &str) -> Result<Value> {
    let object = ["v1", kind, call.text(0)?, call.text(1)?];
    let pick = |object: &Json| object.get("data").map(Json::to_string);
    ok(part_of(call, object, true, pick)?.unwrap_or_else(|| "null".into()))
}

fn cluster_claim(call: &mut Call, is_required: bool) -> Result<Value> {
    let claim = [CLUSTER_CLAIM_API, "ClusterClaim", "", call.text(0)?];
    let pick = |claim: &Json| claim["spec"]["value"].as_str().map(str::to_owned);
    ok(part_of(call, claim, is_required, pick)?.unwrap_or_default())
}

/// The nodes that have all the roles and no other, apart from `worker`.
fn nodes(call: &mut Call, metadata_only: bool) -> Result<Vec<Json>> {
    let roles = call
        .texts(0)?
        .into_iter()
        .filter(|role| !role.trim().is_empty());
    let labels: Vec<_> = roles.map(|role| format!("{NODE_ROLE}/{role}")).collect();
    if labels.is_empty() {
        return Err("it needs a role".into());
    }
    let mut lookup = Lookup::new(["v1", "Node", "", ""], &[&labels.join(",")])?;
    lookup.metadata_only = metadata_only;
    let (found, is_repeated) = read(call, &lookup)?;
    pay_for_copies(call, &found, is_repeated)?;
    let fits = |label: &String| {
        matches!(label.strip_prefix(NODE_ROLE), None | Some("/worker")) || labels.contains(label)
    };
    let is_exact = |node: &&Json| {
        node["metadata"]["labels"]
            .as_object()
            .is_some_and(|labels| labels.keys().all(fits))
    };
    Ok(found.iter().filter(is_exact).cloned().collect())
}

/// Always the lowest address, so that the result changes only when the records do.
fn host_address(call: &mut Call) -> Result<Value> {
    let host = call.text(0)?;
    let addresses = call.context.ask(|cluster| cluster.resolve(host))?;
    ok(addresses
        .iter()
        .min()
        .ok_or("the host has no address")?
        .to_string())
}
