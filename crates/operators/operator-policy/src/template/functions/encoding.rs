//! Base64, base32, JSON, YAML, and the conversions that give a field its type.

use data_encoding::{BASE32, BASE64, Encoding};
use serde_json::Value as Json;

use super::call::{Call, Function, function, ok};
use crate::template::error::Result;
use crate::template::value::Value;

/// A parsed document takes about this many times the room of its text.
const PARSED_SIZE: usize = 8;

pub const ALL: &[Function] = &[
    function("base64enc b64enc", 1..=1, |c| {
        ok(BASE64.encode(c.text(0)?.as_bytes()))
    }),
    function("base64dec b64dec", 1..=1, |c| {
        ok(utf8(base64(c.text(0)?)?)?)
    }),
    function(
        "b32enc",
        1..=1,
        |c| ok(BASE32.encode(c.text(0)?.as_bytes())),
    ),
    function("b32dec", 1..=1, |c| {
        ok(utf8(decode(&BASE32, "base32", c.text(0)?)?)?)
    }),
    function("fromJson fromJSON", 1..=1, |c| {
        let parsed = from_json(c)?;
        c.context.trace.missed |= parsed.is_none();
        Ok(parsed.unwrap_or(Value::Nil))
    }),
    function("mustFromJson mustFromJSON", 1..=1, |c| {
        ok(from_json(c)?.ok_or("the value is not valid JSON")?)
    }),
    function(
        "toRawJson toRawJSON mustToRawJson mustToRawJSON",
        1..=1,
        |c| ok(json(c)?.to_string()),
    ),
    function("toJson toJSON mustToJson mustToJSON", 1..=1, |c| {
        ok(safe_in_html(&json(c)?.to_string()))
    }),
    function("toPrettyJson mustToPrettyJson", 1..=1, |c| {
        ok(safe_in_html(&format!("{:#}", json(c)?)))
    }),
    function("fromYaml fromYAML", 1..=1, from_yaml),
    function("toYaml toYAML", 1..=1, |c| {
        let options = serde_saphyr::ser_options! { compact_list_indent: false, folded_wrap_chars: usize::MAX };
        let yaml = serde_saphyr::to_string_with_options(&json(c)?, options)
            .map_err(|_| "YAML cannot hold the value")?;
        ok(yaml.strip_suffix('\n').unwrap_or(&yaml))
    }),
    function("toLiteral", 1..=1, |c| match c.text(0)? {
        text if text.contains(['\n', '\r']) => Err("the value contains a newline".into()),
        text => ok(text),
    }),
    function("toBool", 1..=1, |c| {
        let truth = match c.arg(0) {
            Value::Text(text) if !text.is_empty() => parse_bool(text.trim()),
            Value::Nil | Value::Bool(_) | Value::Text(_) => Some(c.arg(0).is_true()),
            _ => None,
        };
        ok(truth.ok_or("the value is neither true nor false")?)
    }),
];

/// Go's spellings of a boolean.
pub fn parse_bool(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" | "t" | "T" | "1" => Some(true),
        "false" | "False" | "FALSE" | "f" | "F" | "0" => Some(false),
        _ => None,
    }
}

/// As upstream, `no` is a string and `0644` is octal. The parser's own message would quote the text.
pub fn parse_yaml(text: &str) -> Result<Json> {
    serde_saphyr::from_str_with_options(
        text,
        serde_saphyr::options! { strict_booleans: true, legacy_octal_numbers: true },
    )
    .map_err(|_| "the text is not valid YAML".into())
}

pub fn base64(text: &str) -> Result<Vec<u8>> {
    decode(&BASE64, "base64", text)
}

/// Go's decoders skip line breaks, which `base64` on the command line adds.
fn decode(encoding: &Encoding, name: &str, text: &str) -> Result<Vec<u8>> {
    encoding
        .decode(text.replace(['\r', '\n'], "").as_bytes())
        .map_err(|_| format!("the value is not {name}"))
}

pub fn utf8(bytes: Vec<u8>) -> Result<String> {
    String::from_utf8(bytes).map_err(|_| "the decoded value is not UTF-8".into())
}

fn json(call: &Call) -> Result<Json> {
    call.arg(0).to_json(call.budget())
}

fn from_json(call: &Call) -> Result<Option<Value>> {
    let text = call.text(0)?;
    call.reserve(text.len(), PARSED_SIZE)?;
    // A ConfigMap made from a file keeps its byte-order mark.
    let parsed = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok();
    Ok(parsed.map(|json| Value::from_json(&json, false)))
}

fn from_yaml(call: &mut Call) -> Result<Value> {
    let text = call.text(0)?;
    call.reserve(text.len(), PARSED_SIZE)?;
    let yaml = parse_yaml(text)?;
    // Aliases can make it far larger than its text.
    call.reserve(
        yaml.to_string().len().saturating_sub(text.len()),
        PARSED_SIZE,
    )?;
    Ok(Value::from_json(&yaml, true))
}

fn safe_in_html(json: &str) -> String {
    ['<', '>', '&', '\u{2028}', '\u{2029}']
        .into_iter()
        .fold(json.to_owned(), |json, special| {
            json.replace(special, &format!("\\u{:04x}", u32::from(special)))
        })
}
