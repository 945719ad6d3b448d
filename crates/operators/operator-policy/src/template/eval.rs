//! Runs a parsed template.
//!
//! The parser's crate has an executor too, but it counts no steps, cannot follow a value from a
//! Secret, and has neither the mutable dicts nor the methods that Sprig's functions rely on.

use std::collections::HashMap;
use std::mem;
use std::rc::Rc;

use gotmpl::parse::{BranchNode, Expr, ListNode, Node, Number, PipeNode, TemplateNode};

use super::budget::{BYTES_PER_STEP, MAX_OUTPUT_BYTES};
use super::context::{Context, Trace};
use super::error::Result;
use super::functions::{self, Call, Function};
use super::lookup::Cluster;
use super::syntax::Template;
use super::value::{NO_VALUE, Value};

const MAX_BLOCK_DEPTH: usize = 200;

#[derive(Clone)]
struct Traced {
    value: Value,
    /// It was computed from a Secret.
    secret: bool,
}

impl Traced {
    fn open(value: impl Into<Value>) -> Self {
        Self {
            value: value.into(),
            secret: false,
        }
    }
}

struct Variable {
    name: String,
    held: Traced,
    /// That of the string which set it, for a later string that reads it.
    origin: Trace,
}

/// What follows a command's first word.
#[derive(Default)]
struct Arguments<'a> {
    written: &'a [Expr],
    piped: Option<Traced>,
}

#[derive(PartialEq)]
enum Flow {
    Next,
    Break,
    Continue,
}

pub struct Evaluator<'c> {
    /// Declared before the context, whose heap has to be dropped last.
    variables: Vec<Variable>,
    pub context: Context<'c>,
    defines: HashMap<String, Rc<ListNode>>,
    output: String,
    output_left: usize,
    depth: usize,
    /// A Secret decided that this block runs.
    guarded: bool,
}

impl<'c> Evaluator<'c> {
    pub fn new(cluster: &'c mut dyn Cluster) -> Self {
        Self {
            variables: Vec::new(),
            context: Context::new(cluster),
            defines: HashMap::new(),
            output: String::new(),
            output_left: MAX_OUTPUT_BYTES,
            depth: 0,
            guarded: false,
        }
    }

    /// Forgets the variables and named templates, which otherwise last from one string to the next.
    pub fn start_scope(&mut self) {
        self.variables.clear();
        self.defines.clear();
        (self.context.stored, self.context.holds_secret) = Default::default();
        self.declare("$", Traced::open(Value::NoData));
    }

    pub fn run(&mut self, template: Template) -> Result<(String, Trace)> {
        for define in template.defines {
            self.defines
                .insert(define.name.to_string(), define.body.into());
        }
        self.whole(&template.body, &Traced::open(Value::NoData))?;
        Ok((
            mem::take(&mut self.output),
            mem::take(&mut self.context.trace),
        ))
    }

    fn whole(&mut self, body: &ListNode, dot: &Traced) -> Result<()> {
        match self.list(body, dot)? {
            Flow::Next => Ok(()),
            _ => Err("`break` and `continue` belong inside a `range`".into()),
        }
    }

    fn list(&mut self, list: &ListNode, dot: &Traced) -> Result<Flow> {
        self.context.budget.step(1)?;
        for node in &list.nodes {
            let flow = self.node(node, dot)?;
            if flow != Flow::Next {
                return Ok(flow);
            }
        }
        Ok(Flow::Next)
    }

    fn node(&mut self, node: &Node, dot: &Traced) -> Result<Flow> {
        match node {
            Node::Text(text) => self.write(&text.text)?,
            Node::Action(action) => match self.pipe(&action.pipe, dot)?.value {
                _ if !action.pipe.decl.is_empty() => {}
                Value::Nil => self.write(NO_VALUE)?,
                value => self.write(&value.print(&self.context.budget)?)?,
            },
            Node::If(branch) => return self.block(|this| this.choose(branch, dot, false)),
            Node::With(branch) => return self.block(|this| this.choose(branch, dot, true)),
            Node::Range(branch) => return self.block(|this| this.range(branch, dot)),
            Node::Template(call) => return self.block(|this| this.template(call, dot)),
            Node::List(list) => return self.list(list, dot),
            Node::Break(_) => return Ok(Flow::Break),
            Node::Continue(_) => return Ok(Flow::Continue),
            Node::Define(_) => {}
        }
        Ok(Flow::Next)
    }

    fn write(&mut self, text: &str) -> Result<()> {
        self.output_left = self
            .output_left
            .checked_sub(text.len())
            .ok_or_else(|| format!("the output exceeds {MAX_OUTPUT_BYTES} bytes"))?;
        self.output.push_str(text);
        Ok(())
    }

    fn block(&mut self, body: impl FnOnce(&mut Self) -> Result<Flow>) -> Result<Flow> {
        if self.depth == MAX_BLOCK_DEPTH {
            return Err(format!(
                "its blocks are nested more than {MAX_BLOCK_DEPTH} deep"
            ));
        }
        let (declared, guarded) = (self.variables.len(), self.guarded);
        self.depth += 1;
        let flow = body(self);
        self.depth -= 1;
        self.variables.truncate(declared);
        self.guarded = guarded;
        flow
    }

    fn choose(&mut self, branch: &BranchNode, dot: &Traced, moves_dot: bool) -> Result<Flow> {
        let condition = self.pipe(&branch.pipe, dot)?;
        self.guarded |= condition.secret;
        if condition.value.is_true() {
            return self.list(&branch.body, if moves_dot { &condition } else { dot });
        }
        self.otherwise(branch, dot)
    }

    fn otherwise(&mut self, branch: &BranchNode, dot: &Traced) -> Result<Flow> {
        branch
            .else_body
            .as_ref()
            .map_or(Ok(Flow::Next), |body| self.list(body, dot))
    }

    fn range(&mut self, branch: &BranchNode, dot: &Traced) -> Result<Flow> {
        let Traced { value, secret } = self.pipe(&branch.pipe, dot)?;
        self.guarded |= secret;
        self.context
            .budget
            .step(value.own_bytes() / BYTES_PER_STEP)?;
        let items: Box<dyn Iterator<Item = (Value, Value)>> = match &value {
            Value::Nil => return self.otherwise(branch, dot),
            Value::List(items) => Box::new((0..).map(Value::Int).zip(items.iter().cloned())),
            Value::Dict(dict) => {
                let entries = dict.borrow().clone().into_iter();
                Box::new(entries.map(|(key, item)| (key.into(), item)))
            }
            Value::Int(count) if branch.pipe.decl.len() < 2 => {
                Box::new((0..*count).map(|i| (Value::Nil, i.into())))
            }
            other => return Err(format!("`range` cannot go over {}", other.noun())),
        };
        let mut items = items.peekable();
        if items.peek().is_none() {
            return self.otherwise(branch, dot);
        }
        for (key, item) in items {
            let [key, item] = [key, item].map(|value| Traced { value, secret });
            for (name, held) in branch.pipe.decl.iter().rev().zip([&item, &key]) {
                self.assign(name, held.clone())?;
            }
            if self.block(|this| this.list(&branch.body, &item))? == Flow::Break {
                break;
            }
        }
        Ok(Flow::Next)
    }

    fn template(&mut self, call: &TemplateNode, dot: &Traced) -> Result<Flow> {
        let body = self
            .defines
            .get(call.name.as_str())
            .cloned()
            .ok_or_else(|| format!("the template {:?} is not defined", call.name.as_str()))?;
        let dot = match &call.pipe {
            Some(pipe) => self.pipe(pipe, dot)?,
            None => Traced::open(Value::Nil),
        };
        let outer = mem::take(&mut self.variables);
        self.declare("$", dot.clone());
        let result = self.whole(&body, &dot);
        self.variables = outer;
        result.map(|()| Flow::Next)
    }

    fn declare(&mut self, name: &str, held: Traced) {
        let (name, origin) = (name.to_owned(), self.context.trace);
        self.variables.push(Variable { name, held, origin });
    }

    fn assign(&mut self, name: &str, mut held: Traced) -> Result<()> {
        held.secret |= self.guarded;
        let origin = self.context.trace;
        let variable = self.variable(name)?;
        (variable.held, variable.origin) = (held, origin);
        Ok(())
    }

    fn variable(&mut self, name: &str) -> Result<&mut Variable> {
        self.variables
            .iter_mut()
            .rfind(|variable| variable.name == name)
            .ok_or_else(|| format!("the variable `{name}` is not defined"))
    }

    fn recall(&mut self, name: &str) -> Result<Traced> {
        let variable = self.variable(name)?;
        let (held, origin) = (variable.held.clone(), variable.origin);
        self.context.trace |= origin;
        Ok(self.refreshed(held))
    }

    /// A dict in it may have been changed since it was traced.
    fn refreshed(&mut self, mut held: Traced) -> Traced {
        if held.value.is_container() {
            self.context.trace |= self.context.stored;
            held.secret |= self.context.holds_secret;
        }
        held
    }

    fn pipe(&mut self, pipe: &PipeNode, dot: &Traced) -> Result<Traced> {
        let mut piped = None;
        for (first, written) in pipe.commands.iter().filter_map(|c| c.args.split_first()) {
            piped = Some(self.command(first, Arguments { written, piped }, dot)?);
        }
        let result = piped.ok_or("a pipeline is empty")?;
        for name in &pipe.decl {
            if pipe.is_assign {
                self.assign(name, result.clone())?;
            } else {
                self.declare(name, result.clone());
            }
        }
        Ok(result)
    }

    fn operand(&mut self, expr: &Expr, dot: &Traced) -> Result<Traced> {
        self.command(expr, Arguments::default(), dot)
    }

    fn command(&mut self, first: &Expr, arguments: Arguments, dot: &Traced) -> Result<Traced> {
        self.context.budget.step(1)?;
        let (mut result, fields) = match first {
            Expr::Identifier(_, name) if matches!(name.as_str(), "and" | "or") => {
                return self.short_circuit(name.as_str() == "or", arguments, dot);
            }
            Expr::Identifier(_, name) => {
                return self.call(name, functions::find(name)?, None, arguments, dot);
            }
            Expr::Dot(_) => (self.refreshed(dot.clone()), &[][..]),
            Expr::Field(_, fields) => (self.refreshed(dot.clone()), &fields[..]),
            Expr::Variable(_, name, fields) => (self.recall(name)?, &fields[..]),
            Expr::Chain(_, inner, fields) => (self.operand(inner, dot)?, &fields[..]),
            Expr::Pipe(_, pipe) => (self.pipe(pipe, dot)?, &[][..]),
            Expr::String(_, text) => (Traced::open(&**text), &[][..]),
            Expr::Number(_, Number::Int(number)) => (Traced::open(*number), &[][..]),
            Expr::Number(_, Number::Float(number)) => (Traced::open(*number), &[][..]),
            Expr::Number(_, Number::Uint(number)) => return Err(format!("{number} is too large")),
            Expr::Bool(_, value) => (Traced::open(*value), &[][..]),
            Expr::Nil(_) => (Traced::open(Value::Nil), &[][..]),
        };
        if let Expr::String(_, text) = first {
            self.context.budget.spend(text.len())?;
        }
        let Some((last, path)) = fields.split_last() else {
            return arguments.refuse(&result.value).map(|()| result);
        };
        for name in path {
            result = self.field(result, name, Arguments::default(), dot)?;
        }
        self.field(result, last, arguments, dot)
    }

    fn field(
        &mut self,
        of: Traced,
        name: &str,
        arguments: Arguments,
        dot: &Traced,
    ) -> Result<Traced> {
        self.context.budget.step(1)?;
        if let Some(method) = functions::method(&of.value, name) {
            return self.call(name, method, Some(of), arguments, dot);
        }
        let value = match &of.value {
            Value::Dict(dict) => self.context.get(dict, name).unwrap_or(Value::Nil),
            Value::Nil => Value::Nil,
            other => return Err(format!("{} has no field `.{name}`", other.noun())),
        };
        arguments.refuse(&value)?;
        Ok(Traced { value, ..of })
    }

    fn short_circuit(
        &mut self,
        stop_at: bool,
        arguments: Arguments,
        dot: &Traced,
    ) -> Result<Traced> {
        let (mut last, mut secret) = (None, false);
        let written = arguments.written.iter().map(|expr| self.operand(expr, dot));
        for operand in written.chain(arguments.piped.map(Ok)) {
            let operand = operand?;
            secret |= operand.secret;
            if last.insert(operand.value).is_true() == stop_at {
                break;
            }
        }
        let value = last.ok_or("`and` and `or` need an argument")?;
        Ok(Traced { value, secret })
    }

    fn call(
        &mut self,
        name: &str,
        function: &Function,
        receiver: Option<Traced>,
        Arguments { written, piped }: Arguments,
        dot: &Traced,
    ) -> Result<Traced> {
        let is_literal = piped.is_none() && written.iter().all(|e| matches!(e, Expr::String(..)));
        let mut operands = Vec::from_iter(receiver);
        for expr in written {
            operands.push(self.operand(expr, dot)?);
        }
        operands.extend(piped);
        let secret = operands.iter().any(|operand| operand.secret);
        let args: Vec<_> = operands.into_iter().map(|operand| operand.value).collect();
        let mut call = Call {
            args: &args,
            secret,
            // A loop can copy a Secret by comparing it, with no value computed from it.
            may_quote: is_literal || !self.context.trace.secret,
            output: &self.output,
            context: &mut self.context,
        };
        let value = function
            .apply(&mut call)
            .map_err(|cause| format!("{name}: {cause}"))?;
        Ok(Traced {
            value,
            secret: call.secret,
        })
    }
}

impl Arguments<'_> {
    fn refuse(&self, value: &Value) -> Result<()> {
        if self.written.is_empty() && self.piped.is_none() {
            return Ok(());
        }
        Err(format!(
            "{} is no function, and takes no arguments",
            value.noun()
        ))
    }
}
