//! Cutting, joining and indenting strings. Positions count bytes, as in Go.

use super::builtin;
use super::call::{ANY, Call, Function, function, ok};
use crate::template::error::Result;
use crate::template::value::Value;

const ELLIPSIS: &str = "...";

pub const ALL: &[Function] = &[
    function("hello", 0..=0, |_| ok("Hello!")),
    function(
        "toString Named.String Time.String Version.String",
        1..=1,
        |c| ok(c.arg(0).print(c.budget())?),
    ),
    function("trim", 1..=1, |c| ok(c.text(0)?.trim())),
    function("trimAll trimall", 2..=2, |c| {
        let unwanted: std::collections::HashSet<_> = c.text(0)?.chars().collect();
        ok(c.text(1)?.trim_matches(|letter| unwanted.contains(&letter)))
    }),
    function("trimPrefix", 2..=2, |c| {
        ok(c.text(1)?.strip_prefix(c.text(0)?).unwrap_or(c.text(1)?))
    }),
    function("trimSuffix", 2..=2, |c| {
        ok(c.text(1)?.strip_suffix(c.text(0)?).unwrap_or(c.text(1)?))
    }),
    function("nospace", 1..=1, |c| {
        ok(c.text(0)?.replace(char::is_whitespace, ""))
    }),
    function("contains", 2..=2, |c| ok(c.text(1)?.contains(c.text(0)?))),
    function("hasPrefix", 2..=2, |c| {
        ok(c.text(1)?.starts_with(c.text(0)?))
    }),
    function("hasSuffix", 2..=2, |c| ok(c.text(1)?.ends_with(c.text(0)?))),
    function("plural", 3..=3, |c| ok(c.text((c.int(2)? != 1).into())?)),
    function("repeat", 2..=2, |c| ok(repeat(c, c.text(1)?, c.count(0)?)?)),
    function("replace", 3..=3, |c| {
        ok(replace(c, c.text(2)?, c.text(0)?, c.text(1)?)?)
    }),
    function("trunc", 2..=2, truncate),
    function("substr", 3..=3, |c| {
        let text = c.text(2)?;
        ok(cut(
            text,
            c.int(0)?.try_into().unwrap_or(0),
            c.limit(1)?.min(text.len()),
        )?)
    }),
    function("abbrev", 2..=2, |c| {
        ok(abbreviate(c.text(1)?, 0, c.limit(0)?)?)
    }),
    function("abbrevboth", 3..=3, |c| {
        ok(abbreviate(
            c.text(2)?,
            c.int(0)?.try_into().unwrap_or(0),
            c.limit(1)?,
        )?)
    }),
    function("cat", 0..=ANY, |c| ok(c.printed(c.args)?.join(" "))),
    function("quote", 0..=ANY, |c| {
        each_quoted(c, |c, text| builtin::format(c, "%q", &[text.into()]))
    }),
    function("squote", 0..=ANY, |c| {
        each_quoted(c, |_, text| Ok(format!("'{text}'")))
    }),
    // Upstream replaces Sprig's `indent` with one that leaves the first line where it is.
    function("indent", 2..=2, |c| {
        ok(indent(c, c.text(1)?, past_margin(c)?)?.trim())
    }),
    function("nindent", 2..=2, |c| {
        ok(indent(c, &format!("\n{}", c.text(1)?), past_margin(c)?)?)
    }),
    function("autoindent", 1..=1, |c| {
        let column = c.output.len() - c.output.trim_end_matches(' ').len();
        ok(indent(c, c.text(0)?, column)?.trim())
    }),
    function("splitList", 2..=2, |c| {
        ok(split(c, c.text(1)?, usize::MAX)?)
    }),
    function("split", 2..=2, |c| {
        Ok(numbered(split(c, c.text(1)?, usize::MAX)?))
    }),
    function("splitn", 3..=3, |c| {
        Ok(numbered(split(c, c.text(2)?, c.limit(1)?)?))
    }),
    function("toStrings", 1..=1, |c| {
        ok(c.collect(strings(c, 0)?.into_iter())?)
    }),
    function("sortAlpha", 1..=1, |c| {
        let mut sorted = strings(c, 0)?;
        sorted.sort();
        ok(c.collect(sorted.into_iter())?)
    }),
    function("join", 2..=2, |c| {
        let (separator, parts) = (c.text(0)?, strings(c, 1)?);
        c.reserve(parts.len(), separator.len())?;
        ok(parts.join(separator))
    }),
];

pub fn cut(text: &str, start: usize, end: usize) -> Result<&str> {
    text.get(start..end)
        .ok_or_else(|| "a position is out of range, or inside a character".into())
}

fn repeat(call: &Call, text: &str, count: usize) -> Result<String> {
    call.reserve(count, text.len())?;
    Ok(text.repeat(count))
}

fn replace(call: &Call, text: &str, old: &str, new: &str) -> Result<String> {
    call.reserve(text.matches(old).count(), new.len())?;
    Ok(text.replace(old, new))
}

fn truncate(call: &mut Call) -> Result<Value> {
    let (count, text) = (call.int(0)?, call.text(1)?);
    let kept = usize::try_from(count.unsigned_abs()).map_or(text.len(), |n| n.min(text.len()));
    let start = if count < 0 { text.len() - kept } else { 0 };
    ok(cut(text, start, start + kept)?)
}

/// At most `width` bytes that show the text around `focus`.
fn abbreviate(text: &str, focus: usize, width: usize) -> Result<String> {
    let least = if focus > 0 { 7 } else { 4 };
    if width < least || text.len() <= width {
        return Ok(text.into());
    }
    let room = width - ELLIPSIS.len();
    match focus.min(text.len() - room) {
        0..=4 => Ok(format!("{}{ELLIPSIS}", cut(text, 0, room)?)),
        start => Ok(format!(
            "{ELLIPSIS}{}",
            abbreviate(cut(text, start, text.len())?, 0, room)?
        )),
    }
}

fn each_quoted(call: &Call, quote: fn(&Call, String) -> Result<String>) -> Result<Value> {
    let quoted = call
        .printed(call.args)?
        .into_iter()
        .map(|text| quote(call, text));
    ok(quoted.collect::<Result<Vec<_>>>()?.join(" "))
}

/// The count is written for upstream, where the first spaces only keep a line inside its YAML block.
fn past_margin(call: &Call) -> Result<usize> {
    Ok(call.count(0)?.saturating_sub(call.context.margin))
}

fn indent(call: &Call, text: &str, spaces: usize) -> Result<String> {
    replace(
        call,
        text,
        "\n",
        &format!("\n{}", repeat(call, " ", spaces)?),
    )
}

/// The separator is the first argument. An empty one splits between characters.
fn split(call: &Call, text: &str, most: usize) -> Result<Vec<Value>> {
    match call.text(0)? {
        "" if most == 0 => Ok(Vec::new()),
        "" => call.collect(
            text.splitn(most.saturating_add(1), "")
                .filter(|part| !part.is_empty()),
        ),
        separator => call.collect(text.splitn(most, separator)),
    }
}

fn numbered(parts: Vec<Value>) -> Value {
    Value::dict(
        parts
            .into_iter()
            .enumerate()
            .map(|(i, part)| (format!("_{i}"), part)),
    )
}

/// A list's items as strings. Anything else counts as a list of one.
fn strings(call: &Call, i: usize) -> Result<Vec<String>> {
    call.printed(call.list(i).unwrap_or(std::slice::from_ref(call.arg(i))))
}
