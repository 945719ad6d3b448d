//! Regular expressions in Go's syntax.

use regex::{NoExpand, Regex, RegexBuilder, Replacer};

use super::call::{Call, Function, function, ok};
use crate::template::budget::BYTES_PER_STEP;
use crate::template::error::Result;
use crate::template::value::Value;

const MAX_PATTERN_BYTES: usize = 4096;
const MAX_COMPILED_BYTES: usize = 256 << 10;
/// About as many as fit into that.
const MAX_STATES: usize = 8192;
const COMPILE_STEPS: usize = 100;
const INVALID: &str = "the regular expression is not valid";

pub const ALL: &[Function] = &[
    function("regexMatch", 2..=2, |c| match compile(c) {
        Err(cause) if cause == INVALID => ok(false),
        regex => ok(regex?.is_match(c.text(1)?)),
    }),
    function("mustRegexMatch", 2..=2, |c| {
        ok(compile(c)?.is_match(c.text(1)?))
    }),
    function("regexFind mustRegexFind", 2..=2, |c| {
        ok(compile(c)?
            .find(c.text(1)?)
            .map_or("", |found| found.as_str()))
    }),
    function("regexFindAll mustRegexFindAll", 3..=3, |c| {
        let regex = compile(c)?;
        ok(c.collect(
            regex
                .find_iter(c.text(1)?)
                .take(c.limit(2)?)
                .map(|found| found.as_str()),
        )?)
    }),
    function("regexReplaceAll mustRegexReplaceAll", 3..=3, |c| {
        replace(c, c.text(2)?)
    }),
    function(
        "regexReplaceAllLiteral mustRegexReplaceAllLiteral",
        3..=3,
        |c| replace(c, NoExpand(c.text(2)?)),
    ),
    function("regexSplit mustRegexSplit", 3..=3, split),
    function("regexQuoteMeta", 1..=1, |c| {
        let escaped = |letter| {
            r"\.+*?()|[]{}^$"
                .contains(letter)
                .then_some('\\')
                .into_iter()
                .chain([letter])
        };
        ok(c.text(0)?.chars().flat_map(escaped).collect::<String>())
    }),
];

/// A search costs up to the size of the pattern times that of the text, and cannot be interrupted.
fn compile(call: &Call) -> Result<Regex> {
    let (pattern, text) = (call.text(0)?, call.text(1)?);
    if pattern.len() > MAX_PATTERN_BYTES {
        return Err(format!(
            "the regular expression exceeds {MAX_PATTERN_BYTES} bytes"
        ));
    }
    // A count, as in `a{9}`, copies what it repeats.
    let counts = pattern
        .match_indices('{')
        .filter_map(|(at, _)| count(&pattern[at..]));
    let states = counts
        .fold(pattern.len(), usize::saturating_mul)
        .min(MAX_STATES);
    call.budget()
        .step(COMPILE_STEPS + pattern.len() + states * text.len() / BYTES_PER_STEP)?;
    let mut builder = RegexBuilder::new(&translate(pattern));
    builder
        .octal(true)
        .size_limit(MAX_COMPILED_BYTES)
        .build()
        .map_err(|error| match error {
            regex::Error::CompiledTooBig(_) => "the regular expression is too large".into(),
            _ => INVALID.into(),
        })
}

/// Rewrites what the two dialects read differently. In Go, `\d`, `\s`, `\w` and `\b` know only
/// ASCII, classes do not nest, and a brace that starts no count stands for itself.
fn translate(mut rest: &str) -> String {
    let (mut pattern, mut class_start) = (String::new(), None);
    while let Some(first) = rest.chars().next() {
        let through = |end: &str| rest.find(end).map_or(rest.len(), |at| at + end.len());
        let second = rest[first.len_utf8()..].chars().next();
        let in_class = class_start.is_some();
        let (length, replacement) = match (first, second) {
            ('\\', Some('Q')) => {
                let quoted = &rest[2..through(r"\E")];
                (
                    through(r"\E"),
                    Some(regex::escape(quoted.strip_suffix(r"\E").unwrap_or(quoted))),
                )
            }
            ('\\', Some('p' | 'P' | 'x')) if rest[2..].starts_with('{') => (through("}"), None),
            ('\\', Some(letter)) => (1 + letter.len_utf8(), escape(letter)),
            ('[', Some(':')) if in_class && rest.contains(":]") => (through(":]"), None),
            ('[' | '&' | '~', _) if in_class => (1, Some(format!("\\{first}"))),
            ('[', _) => {
                let length = if second == Some('^') { 2 } else { 1 };
                class_start = Some(pattern.len() + length);
                (length, None)
            }
            (']', _) => {
                class_start.take_if(|start| *start < pattern.len());
                (1, None)
            }
            ('{', _) if count(rest).is_none() => (1, Some(r"\{".into())),
            _ => (first.len_utf8(), None),
        };
        pattern.push_str(replacement.as_deref().unwrap_or(&rest[..length]));
        rest = &rest[length..];
    }
    pattern
}

fn escape(letter: char) -> Option<String> {
    let class = match letter.to_ascii_lowercase() {
        'd' => "0-9",
        's' => r"\t\n\f\r ",
        'w' => "0-9A-Za-z_",
        'b' => return Some(format!(r"(?-u:\{letter})")),
        '<' | '>' => return Some(letter.into()),
        _ => return None,
    };
    Some(format!(
        "[{}{class}]",
        if letter.is_uppercase() { "^" } else { "" }
    ))
}

/// The larger number in the `{2}`, `{2,}` or `{2,5}` that `text` starts with, and at least 1.
fn count(text: &str) -> Option<usize> {
    let (numbers, _) = text[1..].split_once('}')?;
    let (least, most) = numbers.split_once(',').unwrap_or((numbers, ""));
    let least: usize = least.parse().ok()?;
    Some(
        if most.is_empty() {
            least
        } else {
            most.parse().ok()?
        }
        .max(1),
    )
}

fn replace(call: &Call, mut replacement: impl Replacer) -> Result<Value> {
    let (regex, text, written) = (compile(call)?, call.text(1)?, call.text(2)?);
    let references = written.matches('$').count();
    let (mut result, mut done) = (String::new(), 0);
    for groups in regex.captures_iter(text) {
        let found = groups.get_match();
        call.budget().step(1)?;
        call.reserve(1, written.len() + references * found.len())?;
        result.push_str(&text[done..found.start()]);
        replacement.replace_append(&groups, &mut result);
        done = found.end();
    }
    ok(result + &text[done..])
}

/// An empty match at either end makes no empty part.
fn split(call: &mut Call) -> Result<Value> {
    let (regex, text, most) = (compile(call)?, call.text(1)?, call.limit(2)?);
    let separators = regex
        .find_iter(text)
        .map(|found| found.range())
        .filter(|found| !found.is_empty() || (1..text.len()).contains(&found.start))
        .take(most.saturating_sub(1))
        .chain(std::iter::once(text.len()..text.len()));
    let parts = separators.scan(0, |start, found| {
        Some(&text[std::mem::replace(start, found.end)..found.start])
    });
    ok(call.collect(parts.take(most))?)
}
