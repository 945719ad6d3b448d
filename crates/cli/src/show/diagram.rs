//! `knockon graph` for Mermaid and Graphviz. Nodes are numbered, so names appear only in labels.

use std::fmt::Write as _;

use super::graph::usage;
use knockon_api::explain::{Graph, ObjectRef};

use crate::{kinds::Kinds, text::escape};

struct Diagram {
    /// The labels of the nodes, the root's first.
    nodes: Vec<String>,
    /// From, to and label.
    arrows: Vec<(usize, usize, String)>,
}

impl Diagram {
    fn new<'a>(graph: &'a Graph, kinds: &Kinds, quote: fn(&str) -> String) -> Self {
        let mut objects = vec![&graph.root];
        let mut number = |object: &'a ObjectRef| {
            objects
                .iter()
                .position(|it| *it == object)
                .unwrap_or_else(|| {
                    objects.push(object);
                    objects.len() - 1
                })
        };
        let label = |text: String| quote(&escape(&text));
        let arrows = graph
            .edges
            .iter()
            .map(|it| {
                (
                    number(&it.from.object),
                    number(&it.to),
                    label(usage(it, graph)),
                )
            })
            .collect();
        let name = |object| label(kinds.name_from(&graph.root.namespace, object));
        Self {
            nodes: objects.into_iter().map(name).collect(),
            arrows,
        }
    }
}

pub(crate) fn mermaid(graph: &Graph, kinds: &Kinds) -> String {
    let diagram = Diagram::new(graph, kinds, quote_for_mermaid);
    let mut text = "flowchart LR\n".to_owned();
    for (number, label) in diagram.nodes.iter().enumerate() {
        let _ = writeln!(text, "  n{number}[{label}]");
    }
    for (from, to, label) in diagram.arrows {
        let _ = writeln!(text, "  n{from} -->|{label}| n{to}");
    }
    text
}

pub(crate) fn dot(graph: &Graph, kinds: &Kinds) -> String {
    let diagram = Diagram::new(graph, kinds, quote_for_dot);
    let mut text = "digraph {\n  rankdir=LR\n  node [shape=box]\n".to_owned();
    for (number, label) in diagram.nodes.iter().enumerate() {
        let _ = writeln!(text, "  n{number} [label={label}]");
    }
    for (from, to, label) in diagram.arrows {
        let _ = writeln!(text, "  n{from} -> n{to} [label={label}]");
    }
    text + "}\n"
}

/// Mermaid reads HTML, Markdown, icons and directives in a label, so little is left as it is.
fn quote_for_mermaid(label: &str) -> String {
    let mut quoted = String::from('"');
    for c in label.chars() {
        if c.is_alphanumeric() || " /.,-=()".contains(c) {
            quoted.push(c);
        } else {
            let _ = write!(quoted, "#{};", u32::from(c));
        }
    }
    quoted + "\""
}

fn quote_for_dot(label: &str) -> String {
    let escaped = label.replace('\\', r"\\").replace('"', "\\\"");
    format!("\"{}\"", escaped.replace('&', "&amp;"))
}
