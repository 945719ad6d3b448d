//! What an object depends on, in depth, and what depends on it.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use knockon_api::explain::{Edge, Graph, ImpactQuestion, ObjectRef, Primary, Query};
use knockon_core::{Receipt, RunKey};

use super::{Refusal, Snapshot, impact::impact, runs};

const MAX_EDGES: usize = 500;

pub(super) fn graph(snapshot: &Snapshot<'_>, root: &ObjectRef) -> Result<Graph, Refusal> {
    let question = ImpactQuestion {
        object: root.clone(),
        proposed: None,
    };
    let readers = impact(snapshot, &question)?;
    if readers.absent && readers.wakes.iter().all(|it| it.query.is_none()) {
        return Err(Refusal::not_found(format!(
            "{root} does not exist, and no primary that you may list waits for it"
        )));
    }

    let mut edges = Vec::new();
    let (mut queue, mut reached) = (VecDeque::from([root.clone()]), BTreeSet::new());
    while let Some(object) = queue.pop_front().filter(|_| edges.len() <= MAX_EDGES) {
        if !reached.insert(object.clone()) {
            continue;
        }
        for (key, status) in snapshot.statuses(&object) {
            let from = Primary {
                operator: key.operator.to_string(),
                object: object.clone(),
            };
            for edge in status
                .receipt
                .iter()
                .flat_map(|it| uses(snapshot, &from, &key, it))
            {
                queue.push_back(edge.to.clone());
                edges.push(edge);
            }
        }
    }
    for wake in readers.wakes {
        if !reached.contains(&wake.primary.object) {
            edges.push(Edge {
                from: wake.primary,
                to: root.clone(),
                query: wake.query,
                wrote: None,
                absent: readers.absent,
            });
        }
    }
    let truncated = edges.len() > MAX_EDGES;
    edges.truncate(MAX_EDGES);
    Ok(Graph {
        root: root.clone(),
        edges,
        truncated,
        partial: snapshot.is_partial(),
    })
}

/// One edge for each other object that a run read or wrote, up to one too many.
fn uses(snapshot: &Snapshot<'_>, from: &Primary, key: &RunKey, receipt: &Receipt) -> Vec<Edge> {
    let mut edges = BTreeMap::new();
    let edge_to = |to: &ObjectRef| Edge {
        from: from.clone(),
        to: to.clone(),
        query: None,
        wrote: None,
        absent: false,
    };
    let reads = receipt.reads.iter();
    for mut read in reads.filter_map(|read| runs::read_of(snapshot, key, read, MAX_EDGES + 2)) {
        if let (Query::Get { namespace, name }, 0) = (&read.query, read.count) {
            read.found.push(ObjectRef {
                type_: read.type_.clone(),
                namespace: namespace.clone(),
                name: name.clone(),
            });
        }
        for to in read.found {
            let edge = edges.entry(to).or_insert_with_key(edge_to);
            edge.query.get_or_insert_with(|| read.query.clone());
            edge.absent = read.declared && read.count == 0 && read.caveat.is_none();
        }
        if edges.len() > MAX_EDGES + 1 {
            break;
        }
    }
    for write in runs::run(snapshot, key, receipt).writes {
        edges.entry(write.object).or_insert_with_key(edge_to).wrote = Some(write.action);
    }
    edges.remove(&from.object);
    edges.into_values().collect()
}
