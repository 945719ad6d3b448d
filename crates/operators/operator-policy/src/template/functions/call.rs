//! What a function is, and how it reads its arguments.

use std::ops::RangeInclusive;
use std::rc::Rc;

use crate::template::budget::{BYTES_PER_STEP, Budget, ITEM_BYTES};
use crate::template::context::Context;
use crate::template::error::Result;
use crate::template::value::{Dict, Value};

/// No limit on the number of arguments.
pub const ANY: usize = usize::MAX;
pub type Body = fn(&mut Call) -> Result<Value>;
pub struct Function {
    /// With spaces between.
    pub names: &'static str,
    arguments: RangeInclusive<usize>,
    body: Body,
}

impl Function {
    pub fn apply(&self, call: &mut Call) -> Result<Value> {
        if !self.arguments.contains(&call.args.len()) {
            let wanted = match (*self.arguments.start(), *self.arguments.end()) {
                (least, ANY) => format!("at least {least}"),
                (least, most) if least == most => least.to_string(),
                (least, most) => format!("{least} to {most}"),
            };
            let got = call.args.len();
            return Err(format!(
                "wrong number of arguments: it takes {wanted}, but got {got}"
            ));
        }
        let read: usize = call.args.iter().map(Value::own_bytes).sum();
        call.budget().step(read / BYTES_PER_STEP)?;
        let result = (self.body)(call)?;
        let is_new = match &result {
            Value::Text(text) => Rc::strong_count(text) == 1,
            Value::List(items) => Rc::strong_count(items) == 1,
            Value::Dict(dict) => Rc::strong_count(dict) == 1,
            _ => false,
        };
        if is_new {
            call.context.heap.keep(&result);
            call.budget().spend(ITEM_BYTES + result.own_bytes())?;
        }
        Ok(result)
    }
}

pub const fn function(
    names: &'static str,
    arguments: RangeInclusive<usize>,
    body: Body,
) -> Function {
    Function {
        names,
        arguments,
        body,
    }
}

/// One call of a function.
pub struct Call<'a, 'c> {
    pub args: &'a [Value],
    /// An argument comes from a Secret, and so will the result. A function that reads one sets it.
    pub secret: bool,
    /// Whether an error may quote an argument.
    pub may_quote: bool,
    /// What the template has printed so far.
    pub output: &'a str,
    pub context: &'a mut Context<'c>,
}

impl<'a> Call<'a, '_> {
    pub fn budget(&self) -> &Budget {
        &self.context.budget
    }

    pub fn arg(&self, i: usize) -> &'a Value {
        self.args.get(i).unwrap_or(&Value::Nil)
    }

    pub fn wrong(&self, i: usize, wanted: &str) -> String {
        format!(
            "argument {} must be {wanted}, but is {}",
            i + 1,
            self.arg(i).noun()
        )
    }

    pub fn text(&self, i: usize) -> Result<&'a str> {
        match self.arg(i) {
            Value::Text(text) => Ok(text),
            _ => Err(self.wrong(i, "a string")),
        }
    }

    /// The arguments from `first` on.
    pub fn texts(&self, first: usize) -> Result<Vec<&'a str>> {
        (first..self.args.len()).map(|i| self.text(i)).collect()
    }

    pub fn int(&self, i: usize) -> Result<i64> {
        self.arg(i)
            .as_int()
            .ok_or_else(|| self.wrong(i, "a whole number"))
    }

    pub fn count(&self, i: usize) -> Result<usize> {
        usize::try_from(self.int(i)?).map_err(|_| format!("argument {} is negative", i + 1))
    }

    /// A count for which a negative number means no limit.
    pub fn limit(&self, i: usize) -> Result<usize> {
        Ok(usize::try_from(self.int(i)?).unwrap_or(usize::MAX))
    }

    pub fn list(&self, i: usize) -> Result<&'a [Value]> {
        match self.arg(i) {
            Value::List(items) => Ok(items),
            _ => Err(self.wrong(i, "a list")),
        }
    }

    /// Go passes a missing value as an empty map.
    pub fn dict(&self, i: usize) -> Result<Dict> {
        match self.arg(i) {
            Value::Dict(dict) => Ok(Rc::clone(dict)),
            Value::Nil => Ok(Dict::default()),
            _ => Err(self.wrong(i, "a dict")),
        }
    }

    /// Each of `values` that is not missing, printed.
    pub fn printed(&self, values: &[Value]) -> Result<Vec<String>> {
        values
            .iter()
            .filter(|value| !matches!(value, Value::Nil))
            .map(|value| value.print(self.budget()))
            .collect()
    }

    /// Makes a list of any length, as far as the budget goes.
    pub fn collect<T: Into<Value>>(&self, items: impl Iterator<Item = T>) -> Result<Vec<Value>> {
        items
            .map(|item| {
                let item = item.into();
                self.budget().step(1)?;
                self.budget().spend(ITEM_BYTES + item.own_bytes())?;
                Ok(item)
            })
            .collect()
    }

    /// Pays in advance for `count` copies of something.
    pub fn reserve(&self, count: usize, bytes: usize) -> Result<()> {
        self.budget().spend(count.saturating_mul(bytes))
    }
}

#[allow(clippy::unnecessary_wraps, reason = "it ends a function's body")]
pub fn ok(value: impl Into<Value>) -> Result<Value> {
    Ok(value.into())
}

pub fn whole(number: impl TryInto<i64>) -> Result<Value> {
    number
        .try_into()
        .map(Value::Int)
        .map_err(|_| "the number is too large".into())
}
