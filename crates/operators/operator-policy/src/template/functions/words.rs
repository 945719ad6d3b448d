//! Letter case and word wrapping.

use super::call::{Call, Function, function, ok};
use super::strings::cut;
use crate::template::error::Result;
use crate::template::value::Value;

pub const ALL: &[Function] = &[
    function("upper", 1..=1, |c| {
        ok(c.text(0)?.chars().map(upper).collect::<String>())
    }),
    function("lower", 1..=1, |c| {
        ok(c.text(0)?.chars().map(lower).collect::<String>())
    }),
    function("swapcase", 1..=1, |c| {
        let swap = |letter: char| {
            if letter.is_uppercase() {
                lower(letter)
            } else {
                upper(letter)
            }
        };
        ok(c.text(0)?.chars().map(swap).collect::<String>())
    }),
    function("title", 1..=1, |c| {
        ok(at_word_starts(c.text(0)?, ends_title_word, upper))
    }),
    function("untitle", 1..=1, |c| {
        ok(at_word_starts(c.text(0)?, char::is_whitespace, lower))
    }),
    function("initials", 1..=1, |c| {
        ok(c.text(0)?
            .split_whitespace()
            .filter_map(|word| word.chars().next())
            .collect::<String>())
    }),
    function("snakecase", 1..=1, |c| ok(lower_words(c, '_')?)),
    function("kebabcase", 1..=1, |c| ok(lower_words(c, '-')?)),
    function("camelcase", 1..=1, |c| ok(capitalised_words(c.text(0)?))),
    function("wrap", 2..=2, |c| wrap(c, c.text(1)?, "\n", false)),
    function("wrapWith", 3..=3, |c| wrap(c, c.text(2)?, c.text(1)?, true)),
];

/// Go maps one character to one, so `ß` stays.
fn upper(letter: char) -> char {
    let mut mapped = letter.to_uppercase();
    mapped
        .next()
        .filter(|_| mapped.next().is_none())
        .unwrap_or(letter)
}

fn lower(letter: char) -> char {
    letter.to_lowercase().next().unwrap_or(letter)
}

fn ends_title_word(letter: char) -> bool {
    letter.is_whitespace() || (letter.is_ascii() && !letter.is_alphanumeric() && letter != '_')
}

fn at_word_starts(text: &str, ends_word: fn(char) -> bool, change: fn(char) -> char) -> String {
    let previous = " ".chars().chain(text.chars());
    previous
        .zip(text.chars())
        .map(|(before, letter)| {
            if ends_word(before) {
                change(letter)
            } else {
                letter
            }
        })
        .collect()
}

fn is_joint(letter: char) -> bool {
    matches!(letter, '-' | '_') || letter.is_whitespace()
}

/// A word starts at a capital, at the last of several before a small letter, and at digits that
/// small letters follow: `HTTPServer2xx` is `http_server_2xx`.
fn lower_words(call: &Call, joint: char) -> Result<String> {
    let letters: Vec<_> = call.text(0)?.chars().collect();
    call.budget().step(letters.len() / 8)?;
    let (mut text, mut in_number) = (String::new(), false);
    for (i, &letter) in letters.iter().enumerate() {
        let before = i.checked_sub(1).map_or(' ', |i| letters[i]);
        let small_follows = |skipped: fn(char) -> bool| {
            let mut rest = letters[i + 1..].iter().skip_while(|next| skipped(**next));
            rest.next().is_some_and(|next| next.is_lowercase())
        };
        let starts_word = if letter.is_uppercase() {
            before.is_alphanumeric() && (!before.is_uppercase() || small_follows(|_| false))
        } else {
            letter.is_numeric()
                && !in_number
                && before.is_alphabetic()
                && small_follows(char::is_numeric)
        };
        in_number = letter.is_numeric() || (in_number && letter.is_lowercase());
        text.extend(starts_word.then_some(joint));
        text.push(if is_joint(letter) {
            joint
        } else {
            lower(letter)
        });
    }
    Ok(text)
}

/// One joint between two words goes, and a word in capitals keeps only its first.
fn capitalised_words(text: &str) -> String {
    let body = text.trim_start_matches(is_joint);
    let mut result = text[..text.len() - body.len()].to_owned();
    let (mut joint, mut is_start, mut is_shouting) = (None, true, false);
    for letter in body.chars() {
        if is_joint(letter) {
            result.extend(joint.replace(letter));
            is_start = true;
            continue;
        }
        is_shouting = letter.is_uppercase() && (is_start || is_shouting);
        result.push(match (is_start, is_shouting) {
            (true, _) => upper(letter),
            (false, true) => lower(letter),
            (false, false) => letter,
        });
        (joint, is_start) = (None, false);
    }
    result.extend(joint);
    result
}

fn wrap(call: &Call, mut rest: &str, line_end: &str, splits_words: bool) -> Result<Value> {
    let width = usize::try_from(call.int(0)?).unwrap_or(0).max(1);
    let line_end = if line_end.is_empty() { "\n" } else { line_end };
    let mut text = String::new();
    while rest.len() > width {
        if let Some(after) = rest.strip_prefix(' ') {
            rest = after;
            continue;
        }
        let last_space = rest.as_bytes()[..=width]
            .iter()
            .rposition(|byte| *byte == b' ');
        let (end, next) = match last_space {
            Some(space) => (space, space + 1),
            None if splits_words => (width, width),
            None => match rest.find(' ') {
                Some(space) => (space, space + 1),
                None => break,
            },
        };
        call.reserve(1, line_end.len())?;
        text.extend([cut(rest, 0, end)?, line_end]);
        rest = &rest[next..];
    }
    ok(text + rest)
}
