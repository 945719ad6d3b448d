//! Slash-separated paths, and URLs.

use std::sync::LazyLock;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use regex::Regex;

use super::call::{Call, Function, function, ok};
use crate::template::error::Result;
use crate::template::value::Value;

const NOT_A_URL: &str = "the value is not a URL";

/// Only splits. A parser that follows the browsers' standard would drop default ports, add a
/// slash, and refuse a relative reference.
static URL: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let pattern = r"(?x) ^ (?: (?<scheme> [a-zA-Z][a-zA-Z0-9+.-]* ) : )?
        (?: // (?: (?<userinfo> [^/?\#]* ) @ )?
            (?<host> (?: \[ (?<literal> [^\]/]* ) \] | (?<hostname> [^/?\#:\s]* ) ) (?: :[0-9]* )? ) )?
        (?<path> [^?\#]* ) (?: \? (?<query> [^\#]* ) )? (?: \# (?<fragment> .* ) )? $";
    Regex::new(pattern).ok()
});

const ESCAPED_IN_PATH: &AsciiSet = &{
    let (mut set, mut kept) = (NON_ALPHANUMERIC.add(b' '), b"-_.~$&+,/:;=@".as_slice());
    while let [first, rest @ ..] = kept {
        (set, kept) = (set.remove(*first), rest);
    }
    set
};

pub const ALL: &[Function] = &[
    function("base osBase", 1..=1, |c| match c.text(0)? {
        "" => ok("."),
        path => ok(path
            .rsplit('/')
            .find(|part| !part.is_empty())
            .unwrap_or("/")),
    }),
    function("dir osDir", 1..=1, |c| {
        ok(clean(c.text(0)?.trim_end_matches(|letter| letter != '/')))
    }),
    function("clean osClean", 1..=1, |c| ok(clean(c.text(0)?))),
    function("ext osExt", 1..=1, |c| {
        let path = c.text(0)?;
        let last = path.rfind(['.', '/']).map(|at| &path[at..]);
        ok(last
            .filter(|last| last.starts_with('.'))
            .unwrap_or_default())
    }),
    function("isAbs osIsAbs", 1..=1, |c| ok(c.text(0)?.starts_with('/'))),
    function("urlParse", 1..=1, parse_url),
    function("urlJoin", 1..=1, join_url),
];

fn clean(path: &str) -> String {
    let is_absolute = path.starts_with('/');
    let mut parts = Vec::new();
    for part in path.split('/').filter(|part| !matches!(*part, "" | ".")) {
        let is_resolved =
            part == ".." && (parts.pop_if(|last| *last != "..").is_some() || is_absolute);
        parts.extend((!is_resolved).then_some(part));
    }
    match parts.join("/") {
        joined if is_absolute => format!("/{joined}"),
        joined if joined.is_empty() => ".".into(),
        joined => joined,
    }
}

fn parse_url(call: &mut Call) -> Result<Value> {
    let text = call.text(0)?;
    call.reserve(text.len(), 8)?;
    let url = URL
        .as_ref()
        .and_then(|url| url.captures(text))
        .ok_or(NOT_A_URL)?;
    let part = |name| url.name(name).map_or("", |part| part.as_str());
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let is_rootless = !part("path").is_empty() && !part("path").starts_with('/');
    if text.contains(char::is_control) || (is_rootless && url.name("host").is_some()) {
        return Err(NOT_A_URL.into());
    }
    let is_opaque = is_rootless && !part("scheme").is_empty();
    let (opaque, path) = if is_opaque {
        (part("path"), "")
    } else {
        ("", part("path"))
    };
    Ok(Value::dict([
        ("scheme", part("scheme").to_ascii_lowercase()),
        ("userinfo", part("userinfo").into()),
        ("host", part("host").into()),
        ("hostname", [part("literal"), part("hostname")].concat()),
        ("opaque", opaque.into()),
        ("path", decoded(path)),
        ("query", part("query").into()),
        ("fragment", decoded(part("fragment"))),
    ]))
}

fn join_url(call: &mut Call) -> Result<Value> {
    let url = call.dict(0)?;
    let part = |name: &str| match url.borrow().get(name) {
        None => Ok(String::new()),
        Some(Value::Text(text)) => Ok(text.to_string()),
        Some(other) => Err(format!(
            "the {name} must be a string, but is {}",
            other.noun()
        )),
    };
    let between = |before: &str, text: &str, after: &str| match text {
        "" => String::new(),
        text => format!("{before}{text}{after}"),
    };
    let escaped = |text: String| utf8_percent_encode(&text, ESCAPED_IN_PATH).to_string();
    let (scheme, path) = (part("scheme")?, escaped(part("path")?));
    let authority = between("", &part("userinfo")?, "@") + &part("host")?;
    let body = match part("opaque")? {
        opaque if !opaque.is_empty() => opaque,
        _ if authority.is_empty() && scheme.is_empty() => path,
        _ if authority.is_empty() || path.starts_with('/') => {
            between("//", &(authority + &path), "")
        }
        _ => format!("//{authority}{}", between("/", &path, "")),
    };
    let (query, fragment) = (part("query")?, escaped(part("fragment")?));
    ok([
        between("", &scheme, ":"),
        body,
        between("?", &query, ""),
        between("#", &fragment, ""),
    ]
    .concat())
}
