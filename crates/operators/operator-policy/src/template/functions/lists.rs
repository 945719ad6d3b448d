//! Lists. None of these changes its argument.

use super::call::{ANY, Call, Function, function, ok};
use super::numbers::int;
use crate::template::error::Result;
use crate::template::value::Value;

pub const ALL: &[Function] = &[
    function("list tuple", 0..=ANY, |c| ok(c.args)),
    function("first mustFirst", 1..=1, |c| {
        ok(c.list(0)?.first().cloned().unwrap_or(Value::Nil))
    }),
    function("last mustLast", 1..=1, |c| {
        ok(c.list(0)?.last().cloned().unwrap_or(Value::Nil))
    }),
    function("rest mustRest", 1..=1, |c| {
        ok(c.list(0)?.split_first().map_or(&[][..], |(_, rest)| rest))
    }),
    function("initial mustInitial", 1..=1, |c| {
        ok(c.list(0)?.split_last().map_or(&[][..], |(_, rest)| rest))
    }),
    function("append push mustAppend mustPush", 2..=2, |c| {
        ok([c.list(0)?, &c.args[1..]].concat())
    }),
    function("prepend mustPrepend", 2..=2, |c| {
        ok([&c.args[1..], c.list(0)?].concat())
    }),
    function("concat", 0..=ANY, |c| {
        let lists = (0..c.args.len())
            .map(|i| c.list(i))
            .collect::<Result<Vec<_>>>()?;
        ok(c.collect(lists.into_iter().flatten().cloned())?)
    }),
    function("reverse mustReverse", 1..=1, |c| {
        ok(c.list(0)?.iter().rev().cloned().collect::<Vec<_>>())
    }),
    function("compact mustCompact", 1..=1, |c| {
        keep(c, |item, _| Ok(item.is_true()))
    }),
    function("uniq mustUniq", 1..=1, |c| {
        keep(c, |item, kept| Ok(!holds(c, kept, item)?))
    }),
    function("without mustWithout", 1..=ANY, |c| {
        keep(c, |item, _| Ok(!holds(c, &c.args[1..], item)?))
    }),
    function("has mustHas", 2..=2, |c| match c.arg(1) {
        Value::Nil => ok(false),
        _ => ok(holds(c, c.list(1)?, c.arg(0))?),
    }),
    function("chunk mustChunk", 2..=2, |c| match c.count(0)? {
        0 => Err("the size is zero".into()),
        size => ok(c.collect(c.list(1)?.chunks(size))?),
    }),
    // Sprig's takes the place of Go's, so it cannot cut a string.
    function("slice mustSlice", 1..=ANY, slice),
];

fn keep(call: &Call, is_wanted: impl Fn(&Value, &[Value]) -> Result<bool>) -> Result<Value> {
    let mut kept = Vec::new();
    for item in call.list(0)? {
        if is_wanted(item, &kept)? {
            kept.push(item.clone());
        }
    }
    ok(kept)
}

fn holds(call: &Call, list: &[Value], wanted: &Value) -> Result<bool> {
    for item in list {
        call.budget().step(1)?;
        if item.equals(wanted, call.budget())? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn slice(call: &mut Call) -> Result<Value> {
    let items = call.list(0)?;
    if items.is_empty() {
        return Ok(Value::Nil);
    }
    let position = |i: usize, default| {
        call.args
            .get(i)
            .map_or(Some(default), |arg| usize::try_from(int(arg)).ok())
    };
    let range = position(1, 0).zip(position(2, items.len()));
    ok(range
        .and_then(|(start, end)| items.get(start..end))
        .ok_or("an index is out of range")?)
}
