//! Go's own functions, and Sprig's for defaults and types.

use std::cmp::Ordering;
use std::fmt::Write;

use super::call::{ANY, Call, Function, function, ok, whole};
use crate::template::error::Result;
use crate::template::value::Value;

/// The widest that the formatter pads a verb.
const MAX_WIDTH: usize = 1 << 16;
const PRINTF_STEPS: usize = 20;

pub const ALL: &[Function] = &[
    // The evaluator runs `and` and `or` itself, since they skip arguments.
    function("and or call", 1..=ANY, |c| Err(c.wrong(0, "a function"))),
    function("not empty", 1..=1, |c| ok(!c.arg(0).is_true())),
    function("eq", 2..=ANY, |c| is_any_equal(c).and_then(ok)),
    function("ne", 2..=2, |c| ok(!is_any_equal(c)?)),
    function("lt", 2..=2, |c| ordered(c, Ordering::is_lt)),
    function("le", 2..=2, |c| ordered(c, Ordering::is_le)),
    function("gt", 2..=2, |c| ordered(c, Ordering::is_gt)),
    function("ge", 2..=2, |c| ordered(c, Ordering::is_ge)),
    function("len", 1..=1, |c| {
        whole(
            c.arg(0)
                .len()
                .ok_or_else(|| c.wrong(0, "a string, a list or a dict"))?,
        )
    }),
    function("index", 1..=ANY, index),
    function("print", 0..=ANY, |c| ok(print(c, false)?)),
    function("println", 0..=ANY, |c| ok(print(c, true)? + "\n")),
    function("printf", 1..=ANY, |c| {
        ok(format(c, c.text(0)?, &c.args[1..])?)
    }),
    function("html", 0..=ANY, |c| {
        ok(gotmpl::html_escape(&print(c, false)?))
    }),
    function("js", 0..=ANY, |c| ok(gotmpl::js_escape(&print(c, false)?))),
    function("urlquery", 0..=ANY, |c| {
        ok(gotmpl::url_encode(&print(c, false)?))
    }),
    function("default", 1..=ANY, |c| {
        ok(c.arg(c.arg(1).is_true().into()).clone())
    }),
    function("coalesce", 0..=ANY, |c| {
        ok(c.args
            .iter()
            .find(|arg| arg.is_true())
            .cloned()
            .unwrap_or(Value::Nil))
    }),
    function("all", 0..=ANY, |c| ok(c.args.iter().all(Value::is_true))),
    function("any", 0..=ANY, |c| ok(c.args.iter().any(Value::is_true))),
    function("ternary", 3..=3, |c| match c.arg(2) {
        Value::Bool(first) => ok(c.arg((!first).into()).clone()),
        _ => Err(c.wrong(2, "a boolean")),
    }),
    function("deepEqual", 2..=2, |c| {
        ok(c.arg(0).equals(c.arg(1), c.budget())?)
    }),
    function("kindOf", 1..=1, |c| ok(c.arg(0).kind_and_type().0)),
    function("typeOf", 1..=1, |c| ok(c.arg(0).kind_and_type().1)),
    function("kindIs", 2..=2, |c| {
        ok(type_named(c)? == c.arg(1).kind_and_type().0)
    }),
    function("typeIs", 2..=2, |c| {
        ok(type_named(c)? == c.arg(1).kind_and_type().1)
    }),
    function("typeIsLike", 2..=2, |c| {
        let (wanted, actual) = (type_named(c)?, c.arg(1).kind_and_type().1);
        ok(wanted == actual || Some(wanted) == actual.strip_prefix('*'))
    }),
    function("fail", 1..=1, |c| match c.text(0)? {
        message if c.may_quote => Err(message.into()),
        _ => Err("the message is withheld, because the template has read a Secret".into()),
    }),
    function("env expandenv", 0..=ANY, |_| {
        Err("a template may not read the operator's environment".into())
    }),
    function("protect", 0..=ANY, |_| {
        Err("only a hub template can encrypt".into())
    }),
];

/// Whole numbers have one type here, which answers to both of Go's names.
fn type_named<'a>(call: &Call<'a, '_>) -> Result<&'a str> {
    call.text(0)
        .map(|name| if name == "int64" { "int" } else { name })
}

fn is_any_equal(call: &Call) -> Result<bool> {
    for other in &call.args[1..] {
        let is_equal = match (call.arg(0), other) {
            (Value::Nil, Value::Nil) => true,
            (Value::Nil, _) | (_, Value::Nil) => false,
            (Value::Bool(a), Value::Bool(b)) => a == b,
            (Value::Time(a), Value::Time(b)) => a == b,
            (a, b) => compare(a, b)? == Some(Ordering::Equal),
        };
        if is_equal {
            return Ok(true);
        }
    }
    Ok(false)
}

fn ordered(call: &Call, holds: fn(Ordering) -> bool) -> Result<Value> {
    ok(compare(call.arg(0), call.arg(1))?.is_some_and(holds))
}

fn compare(a: &Value, b: &Value) -> Result<Option<Ordering>> {
    match (a, b, a.as_int().zip(b.as_int())) {
        (_, _, Some((a, b))) => Ok(Some(a.cmp(&b))),
        (Value::Float(a), Value::Float(b), _) => Ok(a.partial_cmp(b)),
        (Value::Text(a), Value::Text(b), _) => Ok(Some(a.cmp(b))),
        _ => Err(format!("it cannot compare {} with {}", a.noun(), b.noun())),
    }
}

fn index(call: &mut Call) -> Result<Value> {
    const PAST_THE_END: &str = "the index is out of range";
    let mut value = call.arg(0).clone();
    for i in 1..call.args.len() {
        value = match &value {
            Value::Dict(dict) => {
                let key = call.text(i)?;
                call.context.get(dict, key).unwrap_or(Value::Nil)
            }
            Value::List(items) => items.get(call.count(i)?).ok_or(PAST_THE_END)?.clone(),
            Value::Text(text) => whole(*text.as_bytes().get(call.count(i)?).ok_or(PAST_THE_END)?)?,
            other => return Err(format!("it cannot look into {}", other.noun())),
        };
    }
    Ok(value)
}

fn print(call: &Call, always_spaced: bool) -> Result<String> {
    let mut text = String::new();
    for (i, arg) in call.args.iter().enumerate() {
        let is_text = |value: &Value| matches!(value, Value::Text(_));
        if i > 0 && (always_spaced || !(is_text(arg) || is_text(call.arg(i - 1)))) {
            text.push(' ');
        }
        text.push_str(&arg.print(call.budget())?);
    }
    Ok(text)
}

/// Go's `Sprintf`, which the parser's crate offers only inside a template.
pub fn format(call: &Call, format: &str, args: &[Value]) -> Result<String> {
    let budget = call.budget();
    budget.step(PRINTF_STEPS + args.len())?;
    let (mut source, mut data) = (String::from("{{printf (index . 0)"), vec![format.into()]);
    let mut longest = 0;
    let mut verbs = verbs(format);
    for arg in args {
        let printed = arg.print(budget)?;
        longest = longest.max(printed.len());
        let _ = write!(source, " (index . {})", data.len());
        data.push(match (arg, verbs.next().unwrap_or('v')) {
            (Value::Nil, _) => gotmpl::Value::Nil,
            (Value::Bool(value), _) => gotmpl::Value::Bool(*value),
            (Value::Named(..), 'v' | 's' | 'q') | (Value::Float(_), 'v')
                if !format.contains("%[") =>
            {
                printed.into()
            }
            (Value::Int(number) | Value::Named(number, _), _) => gotmpl::Value::Int(*number),
            (Value::Float(number), _) => gotmpl::Value::Float(*number),
            (_, verb) if arg.is_container() && !matches!(verb, 'v' | 's') => {
                return Err(format!("only %v and %s can print {}", arg.noun()));
            }
            _ => printed.into(),
        });
    }
    // Every verb can repeat the longest argument, or pad it.
    for verb in format.split('%').skip(1) {
        let is_wide = verb
            .chars()
            .take_while(|c| !c.is_alphabetic())
            .nth(4)
            .is_some();
        budget.spend(
            longest
                + if is_wide || verb.contains('*') {
                    MAX_WIDTH
                } else {
                    0
                },
        )?;
    }
    gotmpl::execute(&(source + "}}"), &data.into()).map_err(|_| "the format is not valid".into())
}

/// The verb that each argument goes to; none if the format picks its arguments by number.
fn verbs(format: &str) -> impl Iterator<Item = char> {
    let mut in_verb = false;
    let verbs = format.chars().filter(move |letter| {
        let takes_argument = in_verb && (letter.is_alphabetic() || *letter == '*');
        in_verb = if *letter == '%' {
            !in_verb
        } else {
            in_verb && !letter.is_alphabetic()
        };
        takes_argument
    });
    verbs.take(if format.contains("%[") { 0 } else { usize::MAX })
}
