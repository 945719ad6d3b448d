//! Refuses every construct outside the supported subset, even in a branch that is not taken.

use gotmpl::parse::{CommandNode, Expr, ListNode, Node, Parser, PipeNode};

use super::MAX_ACTIONS;

const GENERAL: [&str; 10] = [
    "eq",
    "ne",
    "and",
    "or",
    "not",
    "index",
    "printf",
    "default",
    "base64enc",
    "base64dec",
];
const LOOKUPS: [&str; 4] = ["fromConfigMap", "fromSecret", "fromClusterClaim", "lookup"];
const CONVERSIONS: [&str; 3] = ["toLiteral", "toInt", "toBool"];

const END_MARK: char = '\0';

pub struct Shape {
    /// The template ends in a conversion, so its output is YAML.
    pub is_typed: bool,
}

pub fn check(source: &str) -> Result<Shape, String> {
    // This also bounds how deeply the parser recurses into a chain of `else if`.
    if source.matches("{{").count() > MAX_ACTIONS {
        return Err(format!("it has more than {MAX_ACTIONS} actions"));
    }
    let (body, defines) = Parser::new(&format!("{source}{END_MARK}"), "{{", "}}")
        .and_then(Parser::parse)
        .map_err(|error| error.to_string())?;
    if !defines.is_empty() {
        return Err(unsupported("`define` or `block`"));
    }
    check_list(&body)?;
    // The parser accepts a missing `end`, and stops without a word at a surplus one. Either way the
    // mark is not the last thing at the top level.
    if !matches!(body.nodes.last(), Some(Node::Text(last)) if last.text.ends_with(END_MARK)) {
        return Err("its `if`, `else` and `end` do not pair up".into());
    }
    Ok(Shape {
        is_typed: ends_in_conversion(&body),
    })
}

fn unsupported(construct: &str) -> String {
    format!("{construct} is not supported")
}

fn check_list(list: &ListNode) -> Result<(), String> {
    list.nodes.iter().try_for_each(|node| match node {
        Node::Text(_) => Ok(()),
        Node::List(list) => check_list(list),
        Node::Action(action) => check_pipe(&action.pipe).map(drop),
        Node::If(branch) => {
            check_pipe(&branch.pipe)?;
            check_list(&branch.body)?;
            branch.else_body.iter().try_for_each(check_list)
        }
        Node::Range(_) => Err(unsupported("`range`")),
        Node::With(_) => Err(unsupported("`with`")),
        Node::Template(_) => Err(unsupported("`template`")),
        Node::Define(_) => Err(unsupported("`define`")),
        Node::Break(_) => Err(unsupported("`break`")),
        Node::Continue(_) => Err(unsupported("`continue`")),
    })
}

/// Returns whether the pipeline's value may come from a Secret.
fn check_pipe(pipe: &PipeNode) -> Result<bool, String> {
    if let Some(variable) = pipe.decl.first() {
        return Err(unsupported(&format!("the variable `{variable}`")));
    }
    let mut secret = false;
    for command in &pipe.commands {
        for argument in &command.args {
            secret |= check_expr(argument)?;
        }
        // A lookup's arguments are recorded and shown to whoever asks why the policy ran.
        if let Some(name) = function(command).filter(|name| secret && LOOKUPS.contains(name)) {
            return Err(format!("an argument of `{name}` cannot come from a Secret"));
        }
        secret |= may_read_secret(command);
    }
    Ok(secret)
}

fn check_expr(expr: &Expr) -> Result<bool, String> {
    match expr {
        Expr::String(..) | Expr::Number(..) | Expr::Bool(..) | Expr::Nil(_) => Ok(false),
        Expr::Pipe(_, pipe) => check_pipe(pipe),
        Expr::Chain(_, inner, _) => check_expr(inner),
        Expr::Identifier(_, name) => {
            let mut known = GENERAL.iter().chain(&LOOKUPS).chain(&CONVERSIONS);
            if known.any(|known| *known == name.as_str()) {
                Ok(false)
            } else {
                Err(unsupported(&format!("the function `{name}`")))
            }
        }
        Expr::Variable(_, name, _) => Err(unsupported(&format!("the variable `{name}`"))),
        Expr::Dot(_) => Err(unsupported("the data context `.`")),
        Expr::Field(_, fields) => Err(unsupported(&format!(
            "the data context `.{}`",
            fields.join(".")
        ))),
    }
}

fn function(command: &CommandNode) -> Option<&str> {
    let mut first = command.args.first()?;
    while let Expr::Chain(_, inner, _) = first {
        first = inner;
    }
    match first {
        Expr::Identifier(_, name) => Some(name),
        _ => None,
    }
}

fn may_read_secret(command: &CommandNode) -> bool {
    match (function(command), command.args.get(2)) {
        (Some("lookup"), Some(Expr::String(_, kind))) => &**kind == "Secret",
        (Some("lookup" | "fromSecret"), _) => true,
        _ => false,
    }
}

fn ends_in_conversion(list: &ListNode) -> bool {
    let is_blank = |node: &&Node| matches!(node, Node::Text(text) if text.text.trim_end_matches(END_MARK).trim().is_empty());
    match list.nodes.iter().rfind(|node| !is_blank(node)) {
        Some(Node::Action(action)) => pipe_converts(&action.pipe),
        Some(Node::If(branch)) => {
            ends_in_conversion(&branch.body) || branch.else_body.iter().any(ends_in_conversion)
        }
        Some(Node::List(list)) => ends_in_conversion(list),
        _ => false,
    }
}

fn pipe_converts(pipe: &PipeNode) -> bool {
    pipe.commands
        .last()
        .is_some_and(|last| match last.args.as_slice() {
            [Expr::Pipe(_, inner)] => pipe_converts(inner),
            _ => function(last).is_some_and(|name| CONVERSIONS.contains(&name)),
        })
}
