//! Semantic versions, read as loosely as Sprig reads them, and its constraints on them.

use std::cmp::Ordering;

use super::call::{Call, Function, function, ok, whole};
use crate::template::error::Result;
use crate::template::value::Value;
use crate::template::version::{Version, parse};

const OPERATORS: [&str; 11] = [">=", "=>", "<=", "=<", "!=", "~>", "=", ">", "<", "~", "^"];

pub const ALL: &[Function] = &[
    function("semver", 1..=1, |c| ok(Version::parse(c.text(0)?)?)),
    function("semverCompare", 2..=2, |c| {
        c.budget().step(c.text(0)?.len())?;
        let version = Version::parse(c.text(1)?)?;
        ok(satisfies(&version.parsed, c.text(0)?).ok_or("the constraint is not valid")?)
    }),
    function("Version.Major", 1..=1, |c| {
        whole(version(c, 0)?.parsed.major)
    }),
    function("Version.Minor", 1..=1, |c| {
        whole(version(c, 0)?.parsed.minor)
    }),
    function("Version.Patch", 1..=1, |c| {
        whole(version(c, 0)?.parsed.patch)
    }),
    function("Version.Prerelease", 1..=1, |c| {
        ok(version(c, 0)?.parsed.pre.as_str())
    }),
    function("Version.Metadata", 1..=1, |c| {
        ok(version(c, 0)?.parsed.build.as_str())
    }),
    function("Version.Original", 1..=1, |c| {
        ok(version(c, 0)?.original.as_str())
    }),
    function("Version.Compare", 2..=2, |c| ok(order(c)? as i8)),
    function("Version.Equal", 2..=2, |c| ok(order(c)?.is_eq())),
    function("Version.LessThan", 2..=2, |c| ok(order(c)?.is_lt())),
    function("Version.LessThanEqual", 2..=2, |c| ok(order(c)?.is_le())),
    function("Version.GreaterThan", 2..=2, |c| ok(order(c)?.is_gt())),
    function("Version.GreaterThanEqual", 2..=2, |c| ok(order(c)?.is_ge())),
    function("Version.IncMajor", 1..=1, |c| {
        next(c, |v| [v.major.saturating_add(1), 0, 0])
    }),
    function("Version.IncMinor", 1..=1, |c| {
        next(c, |v| [v.major, v.minor.saturating_add(1), 0])
    }),
    function("Version.IncPatch", 1..=1, |c| {
        next(c, |v| {
            [
                v.major,
                v.minor,
                v.patch.saturating_add(v.pre.is_empty().into()),
            ]
        })
    }),
];

fn version<'a>(call: &Call<'a, '_>, i: usize) -> Result<&'a Version> {
    match call.arg(i) {
        Value::Version(version) => Ok(version),
        _ => Err(call.wrong(i, "a version")),
    }
}

fn order(call: &Call) -> Result<Ordering> {
    Ok(version(call, 0)?
        .parsed
        .cmp_precedence(&version(call, 1)?.parsed))
}

fn next(call: &Call, numbers: fn(&semver::Version) -> [u64; 3]) -> Result<Value> {
    let old = version(call, 0)?;
    let [major, minor, patch] = numbers(&old.parsed);
    let prefix = if old.original.starts_with('v') {
        "v"
    } else {
        ""
    };
    ok(Version::parse(&format!("{prefix}{major}.{minor}.{patch}"))?)
}

/// `None` if the constraint is malformed. A prerelease satisfies only an alternative that names one.
fn satisfies(version: &semver::Version, constraint: &str) -> Option<bool> {
    let mut any = false;
    for alternative in constraint.split("||") {
        let terms = terms(alternative)?;
        any |= (version.pre.is_empty() || terms.iter().any(|term| !term.bound.pre.is_empty()))
            && terms.iter().all(|term| term.allows(version));
    }
    Some(any)
}

struct Term {
    operator: &'static str,
    bound: semver::Version,
    stated: usize,
}

fn terms(text: &str) -> Option<Vec<Term>> {
    let mut words = text
        .split([',', ' ', '\t', '\n', '\r'])
        .filter(|word| !word.is_empty());
    let mut terms: Vec<Term> = Vec::new();
    while let Some(word) = words.next() {
        let (operator, rest) = if word == "-" {
            terms
                .last_mut()
                .filter(|from| from.operator == "=")?
                .operator = ">=";
            ("<=", "")
        } else {
            OPERATORS
                .into_iter()
                .find_map(|operator| Some((operator, word.strip_prefix(operator)?)))
                .unwrap_or(("=", word))
        };
        let (bound, stated) = parse(if rest.is_empty() { words.next()? } else { rest }, true)?;
        terms.push(Term {
            operator,
            bound,
            stated,
        });
    }
    (!terms.is_empty()).then_some(terms)
}

impl Term {
    fn allows(&self, version: &semver::Version) -> bool {
        let [actual, bound] = [version, &self.bound].map(|v| [v.major, v.minor, v.patch]);
        let exact = version.cmp_precedence(&self.bound);
        let shares = |count: usize| exact.is_ge() && actual[..count] == bound[..count];
        // `1.2` stands for all of 1.2.x.
        let coarse = match self.stated {
            count @ (1 | 2) => actual[..count].cmp(&bound[..count]),
            _ => exact,
        };
        match self.operator {
            ">=" | "=>" => exact.is_ge(),
            "<" => exact.is_lt(),
            ">" => coarse.is_gt(),
            "<=" | "=<" => coarse.is_le(),
            "!=" => coarse.is_ne(),
            "^" => {
                let first_nonzero = bound.iter().position(|number| *number != 0).unwrap_or(2);
                shares(self.stated.min(first_nonzero + 1))
            }
            "=" if self.stated == 3 => exact.is_eq(),
            _ if self.stated == 3 && bound == [0; 3] => exact.is_ge(),
            _ => shares(self.stated.min(2)),
        }
    }
}
