//! Random values, from the operating system's generator.

use data_encoding::{BASE64, HEXLOWER};

use super::call::{Call, Function, function, ok, whole};
use crate::template::error::Result;
use crate::template::value::Value;

const NO_RANDOMNESS: &str = "the system gave no random numbers";

pub const ALL: &[Function] = &[
    function("randAlpha", 1..=1, |c| {
        characters(c, u8::is_ascii_alphabetic)
    }),
    function("randAlphaNum", 1..=1, |c| {
        characters(c, u8::is_ascii_alphanumeric)
    }),
    function("randNumeric", 1..=1, |c| characters(c, u8::is_ascii_digit)),
    function("randAscii", 1..=1, |c| {
        characters(c, |byte| (b' '..=b'~').contains(byte))
    }),
    function("randBytes", 1..=1, |c| {
        ok(BASE64.encode(&bytes(c, c.count(0)?)?))
    }),
    function("randInt", 2..=2, |c| {
        let (least, end) = (c.int(0)?, c.int(1)?);
        if end <= least {
            return Err("the range is empty".into());
        }
        whole(least.wrapping_add_unsigned(number(c)? % end.abs_diff(least)))
    }),
    function("shuffle", 1..=1, |c| {
        let letters = c.text(0)?.chars().map(|letter| Ok((number(c)?, letter)));
        let mut letters = letters.collect::<Result<Vec<_>>>()?;
        letters.sort_unstable();
        ok(letters
            .into_iter()
            .map(|(_, letter)| letter)
            .collect::<String>())
    }),
    function("uuidv4", 0..=0, |c| {
        let mut id = bytes(c, 16)?;
        (id[6], id[8]) = (0x40 | (id[6] & 0x0f), 0x80 | (id[8] & 0x3f));
        ok([0..4, 4..6, 6..8, 8..10, 10..16]
            .map(|group| HEXLOWER.encode(&id[group]))
            .join("-"))
    }),
];

pub fn bytes(call: &mut Call, count: usize) -> Result<Vec<u8>> {
    call.context.trace.volatile = true;
    call.reserve(count, 1)?;
    let mut bytes = vec![0; count];
    getrandom::fill(&mut bytes).map_err(|_| NO_RANDOMNESS)?;
    Ok(bytes)
}

fn number(call: &mut Call) -> Result<u64> {
    call.budget().step(1)?;
    Ok(bytes(call, 8)?
        .into_iter()
        .fold(0, |number, byte| number << 8 | u64::from(byte)))
}

fn characters(call: &mut Call, is_wanted: fn(&u8) -> bool) -> Result<Value> {
    let count = usize::try_from(call.int(0)?).unwrap_or(0);
    let mut text = String::new();
    while text.len() < count {
        let wanted = bytes(call, count.max(64))?.into_iter().filter(is_wanted);
        text.extend(wanted.take(count - text.len()).map(char::from));
    }
    ok(text)
}
