//! Parses a template, and finds what can be told without running it.

use std::thread;

use gotmpl::parse::{CommandNode, DefineNode, Expr, ListNode, Node, Parser, PipeNode};

use super::error::Result;
use super::functions;

/// This bounds how deeply the parser recurses into a chain of `else if`.
const MAX_ELSES: usize = 128;
const PARSER_STACK_BYTES: usize = 8 << 20;
/// Their result is YAML.
const CONVERSIONS: [&str; 5] = [
    "toLiteral",
    "toInt",
    "toBool",
    "copyConfigMapData",
    "copySecretData",
];
const END_MARK: char = '\0';

pub const UNPAIRED: &str = "its `end` and `else` actions do not pair up with its blocks";

pub struct Template {
    pub body: ListNode,
    pub defines: Vec<DefineNode>,
    /// It calls a conversion somewhere.
    pub converts: bool,
}

impl Template {
    pub fn parse(source: &str) -> Result<Self> {
        if source.matches("else").count() > MAX_ELSES {
            return Err(format!("it has more than {MAX_ELSES} `else` actions"));
        }
        let (mut body, defines) = parse_deep(&format!("{source}{END_MARK}"))?;
        // The parser accepts a missing `end`, and stops without a word at a surplus one. Either way
        // the mark is not the last thing at the top level.
        let Some(Node::Text(last)) = body.nodes.last_mut() else {
            return Err(UNPAIRED.into());
        };
        last.text = last.text.strip_suffix(END_MARK).ok_or(UNPAIRED)?.into();

        let mut called = Vec::new();
        calls_in_list(&body, &mut called);
        for define in &defines {
            calls_in_list(&define.body, &mut called);
        }
        // As in Go, even in a branch that is not taken.
        called
            .iter()
            .try_for_each(|name| functions::find(name).map(drop))?;
        let converts = called.iter().any(|name| CONVERSIONS.contains(name));
        Ok(Self {
            body,
            defines,
            converts,
        })
    }

    pub fn ends_in_conversion(&self) -> bool {
        list_converts(&self.body)
    }
}

/// The deepest template that the parser accepts would overflow an ordinary thread's stack.
fn parse_deep(source: &str) -> Result<(ListNode, Vec<DefineNode>)> {
    thread::scope(|scope| {
        let parse = || {
            Parser::new(source, "{{", "}}")
                .and_then(Parser::parse)
                .map_err(|e| e.to_string())
        };
        let parser = thread::Builder::new()
            .stack_size(PARSER_STACK_BYTES)
            .spawn_scoped(scope, parse);
        parser
            .map_err(|e| e.to_string())?
            .join()
            .map_err(|_| "it cannot be parsed")?
    })
}

fn calls_in_list<'a>(list: &'a ListNode, called: &mut Vec<&'a str>) {
    for node in &list.nodes {
        match node {
            Node::List(list) => calls_in_list(list, called),
            Node::Action(action) => calls_in_pipe(&action.pipe, called),
            Node::If(branch) | Node::Range(branch) | Node::With(branch) => {
                calls_in_pipe(&branch.pipe, called);
                for list in [&branch.body].into_iter().chain(&branch.else_body) {
                    calls_in_list(list, called);
                }
            }
            Node::Template(call) => call
                .pipe
                .iter()
                .for_each(|pipe| calls_in_pipe(pipe, called)),
            Node::Text(_) | Node::Define(_) | Node::Break(_) | Node::Continue(_) => {}
        }
    }
}

fn calls_in_pipe<'a>(pipe: &'a PipeNode, called: &mut Vec<&'a str>) {
    for mut expr in pipe.commands.iter().flat_map(|command| &command.args) {
        while let Expr::Chain(_, inner, _) = expr {
            expr = inner;
        }
        match expr {
            Expr::Identifier(_, name) => called.push(name),
            Expr::Pipe(_, pipe) => calls_in_pipe(pipe, called),
            _ => {}
        }
    }
}

fn list_converts(list: &ListNode) -> bool {
    let is_blank = |node: &&Node| matches!(node, Node::Text(text) if text.text.trim().is_empty());
    match list.nodes.iter().rfind(|node| !is_blank(node)) {
        Some(Node::Action(action)) => action.pipe.decl.is_empty() && pipe_converts(&action.pipe),
        Some(Node::If(branch) | Node::With(branch) | Node::Range(branch)) => {
            list_converts(&branch.body) || branch.else_body.iter().any(list_converts)
        }
        Some(Node::List(list)) => list_converts(list),
        _ => false,
    }
}

fn pipe_converts(pipe: &PipeNode) -> bool {
    let converts = |command: &CommandNode| match command.args.first() {
        Some(Expr::Pipe(_, inner)) => pipe_converts(inner),
        Some(Expr::Identifier(_, name)) => CONVERSIONS.contains(&name.as_str()),
        _ => false,
    };
    pipe.commands.last().is_some_and(converts)
}
