//! Dicts. `set`, `unset` and the merges change their first argument.

use std::rc::Rc;

use super::super::value::Entries;
use super::call::{ANY, Call, Function, function, ok};
use crate::template::budget::ITEM_BYTES;
use crate::template::error::Result;
use crate::template::value::{Dict, Value};

pub const ALL: &[Function] = &[
    function("dict", 0..=ANY, |c| {
        let entry = |pair: &[Value]| {
            Ok((
                pair[0].print(c.budget())?,
                pair.get(1).cloned().unwrap_or_else(|| "".into()),
            ))
        };
        Ok(Value::dict(
            c.args.chunks(2).map(entry).collect::<Result<Vec<_>>>()?,
        ))
    }),
    function("get", 2..=2, |c| {
        ok(get(c, 0, 1)?.unwrap_or_else(|| "".into()))
    }),
    function("hasKey", 2..=2, |c| ok(get(c, 0, 1)?.is_some())),
    function("pluck", 1..=ANY, |c| {
        let found = (1..c.args.len()).filter_map(|i| get(c, i, 0).transpose());
        ok(found.collect::<Result<Vec<_>>>()?)
    }),
    function("dig", 3..=ANY, dig),
    // Sorted, where Go's order would change the result from one evaluation to the next.
    function("keys", 0..=ANY, |c| {
        let mut keys = Vec::new();
        for i in 0..c.args.len() {
            keys.extend(c.collect(c.dict(i)?.borrow().keys().cloned())?);
        }
        ok(keys)
    }),
    function("values", 1..=1, |c| {
        ok(entries(c, 0)?.into_values().collect::<Vec<_>>())
    }),
    function("pick", 1..=ANY, |c| {
        let mut picked = Vec::new();
        for i in 1..c.args.len() {
            let key = c.text(i)?;
            picked.extend(get(c, 0, i)?.map(|value| (key, value)));
        }
        Ok(Value::dict(picked))
    }),
    function("omit", 1..=ANY, |c| {
        let mut entries = entries(c, 0)?;
        for key in c.texts(1)? {
            entries.remove(key);
        }
        Ok(Value::dict(entries))
    }),
    function("set", 3..=3, |c| {
        let (dict, key) = (c.dict(0)?, c.text(1)?);
        change(c, &dict, key, Some(c.arg(2).clone()))?;
        Ok(Value::Dict(dict))
    }),
    function("unset", 2..=2, |c| {
        let (dict, key) = (c.dict(0)?, c.text(1)?);
        change(c, &dict, key, None)?;
        Ok(Value::Dict(dict))
    }),
    function("merge mustMerge", 1..=ANY, |c| merge_all(c, false)),
    function("mergeOverwrite mustMergeOverwrite", 1..=ANY, |c| {
        merge_all(c, true)
    }),
    function("deepCopy mustDeepCopy", 1..=1, |c| copy(c, c.arg(0), 0)),
];

fn entries(call: &Call, i: usize) -> Result<Entries> {
    call.dict(i).map(|dict| dict.borrow().clone())
}

/// Takes the positions of two arguments.
fn get(call: &mut Call, dict: usize, key: usize) -> Result<Option<Value>> {
    let (dict, key) = (call.dict(dict)?, call.text(key)?);
    Ok(call.context.get(&dict, key))
}

fn dig(call: &mut Call) -> Result<Value> {
    let default = call.args.len() - 2;
    let mut value = Value::Dict(call.dict(default + 1)?);
    for i in 0..default {
        let (key, Value::Dict(dict)) = (call.text(i)?, &value) else {
            return Err(format!("it cannot look into {}", value.noun()));
        };
        match call.context.get(dict, key) {
            Some(found) => value = found,
            None => return Ok(call.arg(default).clone()),
        }
    }
    Ok(value)
}

/// The one way in which a value changes after it was made.
fn change(call: &mut Call, dict: &Dict, key: &str, value: Option<Value>) -> Result<()> {
    call.reserve(1, ITEM_BYTES + key.len())?;
    let context = &mut *call.context;
    context.heap.keep(&Value::Dict(Rc::clone(dict)));
    context.stored |= context.trace;
    context.holds_secret |= call.secret;
    match value {
        Some(value) => dict.borrow_mut().insert(key.into(), value),
        None => dict.borrow_mut().remove(key),
    };
    Ok(())
}

fn merge_all(call: &mut Call, overwrite: bool) -> Result<Value> {
    let target = call.dict(0)?;
    for i in 1..call.args.len() {
        let source = call.dict(i)?;
        merge(call, &target, &source, overwrite, 0)?;
    }
    Ok(Value::Dict(target))
}

/// Without `overwrite`, only what is missing or empty is replaced.
fn merge(
    call: &mut Call,
    target: &Dict,
    source: &Dict,
    overwrite: bool,
    depth: usize,
) -> Result<()> {
    let entries = source.borrow().clone();
    for (key, new) in entries {
        let depth = call.budget().descend(depth)?;
        let old = target.borrow().get(&key).cloned().unwrap_or(Value::Nil);
        match (&old, &new) {
            (Value::Dict(old), Value::Dict(new)) => merge(call, old, new, overwrite, depth)?,
            (_, Value::Nil) if !overwrite => {}
            _ if overwrite || !old.is_true() => change(call, target, &key, Some(new))?,
            _ => {}
        }
    }
    Ok(())
}

fn copy(call: &Call, value: &Value, depth: usize) -> Result<Value> {
    let depth = call.budget().descend(depth)?;
    call.reserve(1, ITEM_BYTES)?;
    match value {
        Value::List(items) => {
            let items = items.iter().map(|item| copy(call, item, depth));
            ok(items.collect::<Result<Vec<_>>>()?)
        }
        Value::Dict(dict) => dict
            .borrow()
            .iter()
            .map(|(key, item)| Ok((Rc::clone(key), copy(call, item, depth)?)))
            .collect::<Result<Vec<_>>>()
            .map(Value::dict),
        other => Ok(other.clone()),
    }
}
