//! Replaces secret values in text.

use std::{collections::BTreeSet, ops::Bound::Included};

use serde_json::Value;

const REDACTED: &str = "[redacted]";

/// A set of secret values to keep out of messages.
///
/// A run already hides the values of the Secrets that it has read from its error and its Events.
/// Use this for other text, such as a status, and for values computed from a Secret.
#[derive(Clone, Default)]
pub struct Redactor(BTreeSet<String>);

impl Redactor {
    /// Adds a value, without the white space around it, also as `Debug` and JSON would escape it.
    pub fn add(&mut self, value: &str) {
        let value = value.trim();
        if value.is_empty() {
            return;
        }
        let quoted = [format!("{value:?}"), Value::from(value).to_string()];
        self.0
            .extend(quoted.map(|text| text[1..text.len() - 1].to_owned()));
        self.0.insert(value.to_owned());
    }

    /// Whether `text` is exactly one of the values.
    pub fn contains(&self, text: &str) -> bool {
        self.0.contains(text)
    }

    pub(crate) fn occurs_in(&self, text: &str) -> bool {
        self.0.iter().any(|value| text.contains(value))
    }

    /// `text` with `[redacted]` in place of each value.
    pub fn redact(&self, text: &str) -> String {
        let mut clean = String::new();
        let mut rest = text;
        // One pass, so that a short value is never found inside an earlier replacement.
        while let Some(next) = rest.chars().next() {
            let (first, others) = rest.split_at(next.len_utf8());
            // A value sorts after its prefixes, so the longest match comes first in reverse.
            let candidates = self.0.range::<str, _>((Included(first), Included(rest)));
            let after = candidates.rev().find_map(|value| rest.strip_prefix(value));
            clean.push_str(if after.is_some() { REDACTED } else { first });
            rest = after.unwrap_or(others);
        }
        clean
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_longest_value_is_replaced_and_no_replacement_is_searched() {
        let mut redactor = Redactor::default();
        for value in ["red", "red-fox\n", "dact", " "] {
            redactor.add(value);
        }
        assert_eq!(
            redactor.redact("é red-fox, red"),
            "é [redacted], [redacted]"
        );
    }
}
