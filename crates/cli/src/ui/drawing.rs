//! A graph as boxes and arrows. Changes flow from left to right: from an object to the primaries
//! that read it, and on to what they wrote.

mod folding;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use dagre::{EdgeLabel, GraphLabel, LayoutOptions, NodeLabel, RankDir, graph::GraphOptions};
use serde::Serialize;

use knockon_api::explain::{Graph, ObjectRef};

use self::folding::{Flows, fold};

const BOX_SIZE: [f64; 2] = [200.0, 42.0];
const MARGIN: f64 = 24.0;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Drawing {
    graph: Graph,
    size: [f64; 2],
    box_size: [f64; 2],
    /// The first is the graph's root.
    boxes: Vec<Node>,
    arrows: Vec<Arrow>,
    /// How many objects are in no box.
    undrawn: usize,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Node {
    objects: Vec<ObjectRef>,
    absent: bool,
    is_primary: bool,
    /// Of its centre.
    x: f64,
    y: f64,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Arrow {
    from: usize,
    to: usize,
    is_write: bool,
    points: Vec<[f64; 2]>,
}

pub(super) fn draw(graph: Graph) -> Drawing {
    let flows = flows(&graph);
    let (groups, undrawn) = fold(&graph.root, &flows);
    let mut places = BTreeMap::new();
    for (place, group) in groups.iter().enumerate() {
        places.extend(group.iter().map(|object| (*object, place)));
    }
    let mut links = BTreeMap::new();
    for ((from, to), is_write) in &flows {
        if let (Some(from), Some(to)) = (places.get(from), places.get(to)) {
            *links.entry((*from, *to)).or_default() |= *is_write;
        }
    }
    let layout = lay_out(groups.len(), links.keys().copied());

    let primaries: BTreeSet<_> = graph.edges.iter().map(|it| &it.from.object).collect();
    let absent = graph.edges.iter().filter(|it| it.absent);
    let absent: BTreeSet<_> = absent.map(|it| &it.to).collect();
    let boxes = groups.iter().enumerate().map(|(place, group)| {
        let label = layout.node(&place.to_string());
        Node {
            objects: group.iter().copied().cloned().collect(),
            absent: group.iter().all(|it| absent.contains(it)),
            is_primary: group.iter().all(|it| primaries.contains(it)),
            x: label.and_then(|it| it.x).unwrap_or_default(),
            y: label.and_then(|it| it.y).unwrap_or_default(),
        }
    });
    let boxes: Vec<_> = boxes.collect();
    let arrows = links.into_iter().map(|((from, to), is_write)| {
        let label = layout.edge(&from.to_string(), &to.to_string(), None);
        let route = label
            .iter()
            .flat_map(|it| &it.points)
            .map(|it| [it.x, it.y]);
        Arrow {
            points: between(&boxes[from], &boxes[to], &route.collect::<Vec<_>>()),
            from,
            to,
            is_write,
        }
    });
    let size = layout.graph_label::<GraphLabel>();
    Drawing {
        size: size.map(|it| [it.width, it.height]).unwrap_or_default(),
        box_size: BOX_SIZE,
        arrows: arrows.collect(),
        boxes,
        undrawn,
        graph,
    }
}

/// An object that a primary both read and wrote counts as written.
fn flows(graph: &Graph) -> Flows<'_> {
    let mut flows = Flows::new();
    for edge in graph.edges.iter().filter(|it| it.to != it.from.object) {
        let (primary, is_write) = (&edge.from.object, edge.wrote.is_some());
        let ends = if is_write {
            (primary, &edge.to)
        } else {
            (&edge.to, primary)
        };
        *flows.entry(ends).or_default() |= is_write;
    }
    flows
}

fn lay_out(
    count: usize,
    links: impl Iterator<Item = (usize, usize)>,
) -> dagre::graph::Graph<NodeLabel, EdgeLabel> {
    let mut layout = dagre::graph::Graph::with_options(GraphOptions {
        directed: true,
        multigraph: true,
        compound: true,
    });
    for place in 0..count {
        let [width, height] = BOX_SIZE;
        let label = NodeLabel {
            width,
            height,
            ..NodeLabel::default()
        };
        layout.set_node(place.to_string(), Some(label));
    }
    for (from, to) in links {
        layout.set_edge(
            from.to_string(),
            to.to_string(),
            Some(EdgeLabel::default()),
            None,
        );
    }
    let options = LayoutOptions {
        rankdir: RankDir::LR,
        nodesep: 12.0,
        edgesep: 10.0,
        ranksep: 96.0,
        marginx: MARGIN,
        marginy: MARGIN,
        ..LayoutOptions::default()
    };
    dagre::layout(&mut layout, Some(options));
    layout
}

/// Leads from side to side, and straight through each column on the way, where `route` has left a
/// gap. Its points alternate between the columns and the spaces between them.
fn between(from: &Node, to: &Node, route: &[[f64; 2]]) -> Vec<[f64; 2]> {
    let half = (BOX_SIZE[0] / 2.0).copysign(to.x - from.x);
    // An arrow that leads back is kept apart from one that leads forth.
    let drop = if half < 0.0 { BOX_SIZE[1] / 4.0 } else { 0.0 };
    let inner = route
        .get(1..route.len().saturating_sub(1))
        .unwrap_or_default();
    let columns = inner.iter().skip(1).step_by(2);
    let mut points = vec![[from.x + half, from.y + drop]];
    points.extend(columns.flat_map(|[x, y]| [[x - half, *y], [x + half, *y]]));
    points.push([to.x - half, to.y + drop]);
    points
}
