//! `knockon graph` as a tree.

use std::collections::BTreeSet;

use super::{PARTIAL, having, past_tense, with};
use knockon_api::explain::{Edge, Graph, ObjectRef, Query};

use crate::{
    kinds::Kinds,
    text::{FAINT, PLAIN, Page, STRONG, Text},
};

/// What the reader should know is missing.
pub(crate) fn omissions(graph: &Graph) -> impl Iterator<Item = &'static str> {
    let too_large = "The graph is too large to show in full.";
    let truncated = graph.truncated.then_some(too_large);
    truncated
        .into_iter()
        .chain(graph.partial.then_some(PARTIAL))
}

/// How an edge's primary uses its object, in the passive. The operator is named unless it is the
/// root's only one, or the graph's.
pub(super) fn usage(edge: &Edge, graph: &Graph) -> String {
    let read = edge.query.as_ref().map(|query| match query {
        Query::Get { .. } => "read by name".into(),
        Query::Referrers => "referrer".into(),
        Query::List { selector, .. } => format!("listed{}", with(selector)),
        Query::Indexed { path, value, .. } => format!("listed{}", having(path, value)),
        Query::Served | Query::Everything => "listed".into(),
    });
    let wrote = edge.wrote.map(|action| past_tense(action).to_owned());
    let absent = edge.absent.then(|| "absent".to_owned());
    let usage = [read, wrote, absent]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ");
    let operator = &edge.from.operator;
    let has_root = graph.edges.iter().any(|it| it.from.object == graph.root);
    let mut main = graph
        .edges
        .iter()
        .filter(|it| !has_root || it.from.object == graph.root);
    if main.all(|it| it.from.operator == *operator) {
        usage
    } else {
        format!("{usage} ({operator})")
    }
}

pub(crate) fn tree(graph: &Graph, kinds: &Kinds) -> Page {
    let mut tree = Tree {
        rows: vec![vec![Text::new(STRONG, kinds.name_from("", &graph.root))]],
        expanded: [&graph.root].into(),
        graph,
        kinds,
    };
    tree.descend(&graph.root, "");
    let readers: Vec<_> = graph
        .edges
        .iter()
        .filter(|edge| edge.to == graph.root && !tree.expanded.contains(&edge.from.object))
        .collect();
    if !readers.is_empty() && tree.rows.len() > 1 {
        tree.rows.extend([Vec::new(), tree.rows[0].clone()]);
    }
    for (position, edge) in readers.iter().enumerate() {
        let (branch, _) = branches(position, readers.len());
        tree.row(&format!("{branch}wakes "), &edge.from.object, edge);
    }
    let mut page = Page::default();
    page.rows(&tree.rows);
    if graph.edges.is_empty() && !graph.partial {
        page.footnote("It depends on nothing, and nothing on it.");
    }
    for omission in omissions(graph) {
        page.footnote(omission);
    }
    page
}

struct Tree<'a> {
    rows: Vec<Vec<Text>>,
    /// Each object's own edges are drawn once, which also ends cycles.
    expanded: BTreeSet<&'a ObjectRef>,
    graph: &'a Graph,
    kinds: &'a Kinds,
}

impl Tree<'_> {
    fn descend(&mut self, from: &ObjectRef, indent: &str) {
        let edges = self.graph.edges.iter();
        let edges: Vec<_> = edges.filter(|edge| edge.from.object == *from).collect();
        let is_new: Vec<_> = edges
            .iter()
            .map(|it| self.expanded.insert(&it.to))
            .collect();
        for (position, edge) in edges.iter().enumerate() {
            let (branch, trunk) = branches(position, edges.len());
            self.row(&format!("{indent}{branch}"), &edge.to, edge);
            if is_new[position] {
                self.descend(&edge.to, &format!("{indent}{trunk}"));
            }
        }
    }

    fn row(&mut self, prefix: &str, object: &ObjectRef, edge: &Edge) {
        let name = self.kinds.name_from(&self.graph.root.namespace, object);
        self.rows.push(vec![
            Text::new(FAINT, prefix).and(PLAIN, name),
            Text::new(FAINT, usage(edge, self.graph)),
        ]);
    }
}

/// What stands before one of `count` children, and before its own children.
fn branches(position: usize, count: usize) -> (&'static str, &'static str) {
    if position + 1 == count {
        ("└── ", "    ")
    } else {
        ("├── ", "│   ")
    }
}
