//! Arithmetic. As in Sprig, whatever is no number counts as zero, and whole numbers wrap around.

#![allow(
    clippy::cast_possible_truncation,
    clippy::cast_precision_loss,
    reason = "Go's conversions do the same"
)]

use bigdecimal::{BigDecimal, RoundingMode, Zero};

use super::call::{ANY, Call, Function, function, ok};
use crate::template::error::Result;
use crate::template::value::Value;

const BY_ZERO: &str = "it cannot divide by zero";
const QUOTIENT_DIGITS: i64 = 16;
const DECIMAL_STEPS: usize = 100;

pub const ALL: &[Function] = &[
    function("atoi", 1..=1, |c| ok(c.text(0)?.parse().unwrap_or(0_i64))),
    function("int int64", 1..=1, |c| ok(int(c.arg(0)))),
    function("toInt", 1..=1, |c| {
        ok(to_int(c.arg(0)).ok_or("the value is not a whole number")?)
    }),
    function("float64", 1..=1, |c| ok(float(c.arg(0)))),
    function("toDecimal", 1..=1, |c| {
        ok(i64::from_str_radix(&c.arg(0).print(c.budget())?, 8).unwrap_or(0))
    }),
    function("add", 0..=ANY, |c| fold(c, i64::wrapping_add)),
    function("add1", 1..=1, |c| ok(int(c.arg(0)).wrapping_add(1))),
    function("sub", 2..=2, |c| fold(c, i64::wrapping_sub)),
    function("mul", 1..=ANY, |c| fold(c, i64::wrapping_mul)),
    function("div", 2..=2, |c| {
        ok(int(c.arg(0)).checked_div(int(c.arg(1))).ok_or(BY_ZERO)?)
    }),
    function("mod", 2..=2, |c| {
        ok(int(c.arg(0)).checked_rem(int(c.arg(1))).ok_or(BY_ZERO)?)
    }),
    function("max biggest", 1..=ANY, |c| fold(c, i64::max)),
    function("min", 1..=ANY, |c| fold(c, i64::min)),
    function("addf", 0..=ANY, |c| {
        fold_decimals(c, c.args, |a, b| Some(a + b))
    }),
    function("add1f", 1..=1, |c| {
        fold_decimals(c, &[c.arg(0).clone(), Value::Int(1)], |a, b| Some(a + b))
    }),
    function("subf", 1..=ANY, |c| {
        fold_decimals(c, c.args, |a, b| Some(a - b))
    }),
    function("mulf", 1..=ANY, |c| {
        fold_decimals(c, c.args, |a, b| Some(a * b))
    }),
    function("divf", 1..=ANY, |c| {
        fold_decimals(c, c.args, |a, b| {
            (!b.is_zero()).then(|| (a / b).with_scale_round(QUOTIENT_DIGITS, RoundingMode::HalfUp))
        })
    }),
    function("maxf", 1..=ANY, |c| {
        ok(c.args.iter().map(float).fold(f64::MIN, f64::max))
    }),
    function("minf", 1..=ANY, |c| {
        ok(c.args.iter().map(float).fold(f64::MAX, f64::min))
    }),
    function("ceil", 1..=1, |c| ok(float(c.arg(0)).ceil())),
    function("floor", 1..=1, |c| ok(float(c.arg(0)).floor())),
    function("round", 2..=3, |c| {
        let (scale, up_from) = (
            10_f64.powf(c.int(1)? as f64),
            c.args.get(2).map_or(0.5, float),
        );
        let scaled = float(c.arg(0)) * scale;
        ok(if scaled.fract() >= up_from {
            scaled.ceil()
        } else {
            scaled.floor()
        } / scale)
    }),
    function("until", 1..=1, |c| {
        ok(series(c, 0, c.int(0)?, c.int(0)?.signum())?)
    }),
    function("untilStep", 3..=3, |c| {
        ok(series(c, c.int(0)?, c.int(1)?, c.int(2)?)?)
    }),
    function("seq", 0..=ANY, sequence),
];

fn to_int(value: &Value) -> Option<i64> {
    match value {
        Value::Nil => Some(0),
        Value::Bool(truth) => Some((*truth).into()),
        Value::Float(number) => Some(*number as i64),
        Value::Text(text) if text.is_empty() => Some(0),
        Value::Text(text) => parse_int(text.trim()).or_else(|| text.trim().parse().ok()),
        other => other.as_int(),
    }
}

/// Go's notation for a whole number, after which a fraction is dropped.
fn parse_int(text: &str) -> Option<i64> {
    let (number, fraction) = text.split_once('.').unwrap_or((text, ""));
    if !fraction.bytes().all(|digit| digit.is_ascii_digit()) {
        return None;
    }
    let (sign, digits) = number.split_at(number.starts_with(['-', '+']).into());
    let digits = digits.to_ascii_lowercase().replace('_', "");
    let (radix, digits) = [("0x", 16), ("0b", 2), ("0o", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((radix, digits.strip_prefix(prefix)?)))
        .unwrap_or((if digits.starts_with('0') { 8 } else { 10 }, &digits));
    i64::from_str_radix(&format!("{sign}{digits}"), radix).ok()
}

pub fn int(value: &Value) -> i64 {
    match value {
        Value::Text(text) => parse_int(text),
        other => to_int(other),
    }
    .unwrap_or(0)
}

fn float(value: &Value) -> f64 {
    match value {
        Value::Float(number) => *number,
        Value::Text(text) => text.parse().unwrap_or(0.0),
        other => int(other) as f64,
    }
}

fn fold(call: &Call, operation: fn(i64, i64) -> i64) -> Result<Value> {
    ok(call.args.iter().map(int).reduce(operation).unwrap_or(0))
}

/// Decimal arithmetic, in which 0.1 and 0.2 make 0.3.
fn fold_decimals(
    call: &Call,
    operands: &[Value],
    operation: fn(BigDecimal, BigDecimal) -> Option<BigDecimal>,
) -> Result<Value> {
    const TOO_LARGE: &str = "the number is too large";
    let mut result = 0.0;
    let mut total = None;
    for operand in operands {
        call.budget().step(DECIMAL_STEPS)?;
        let operand: BigDecimal = format!("{:e}", float(operand))
            .parse()
            .map_err(|_| TOO_LARGE)?;
        let next = match total {
            Some(total) => operation(total, operand).ok_or(BY_ZERO)?,
            None => operand,
        };
        result = next
            .to_string()
            .parse()
            .ok()
            .filter(|number: &f64| number.is_finite())
            .ok_or(TOO_LARGE)?;
        // What has underflowed would otherwise keep an ever longer exponent.
        total = Some(if result == 0.0 {
            BigDecimal::zero()
        } else {
            next
        });
    }
    ok(result)
}

/// Empty if the step does not lead towards `end`, which is left out.
fn series(call: &Call, start: i64, end: i64, step: i64) -> Result<Vec<Value>> {
    let numbers = std::iter::successors(Some(start), |number| number.checked_add(step));
    call.collect(numbers.take_while(|number| step != 0 && end.cmp(number) == step.cmp(&0)))
}

fn sequence(call: &mut Call) -> Result<Value> {
    let (start, step, last) = match call.args.len() {
        1 => (1, None, call.int(0)?),
        2 => (call.int(0)?, None, call.int(1)?),
        3 => (call.int(0)?, Some(call.int(1)?), call.int(2)?),
        _ => return ok(""),
    };
    let direction = if last < start { -1 } else { 1 };
    let numbers = series(
        call,
        start,
        last.saturating_add(direction),
        step.unwrap_or(direction),
    )?;
    ok(call.printed(&numbers)?.join(" "))
}
