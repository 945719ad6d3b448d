//! Says why the API server refused a write, in words that stay the same from one attempt to the
//! next and quote no Secret.

use std::collections::BTreeSet;

use crate::secrets::Secrets;

/// How many characters the API server adds to a `generateName`.
const GENERATED_SUFFIX: usize = 5;
/// It cuts a longer `generateName` to this first.
const MAX_GENERATED_PREFIX: usize = 58;

pub struct Refusal<'a> {
    pub code: u16,
    pub reason: &'a str,
    /// The paths in the object that the API server blames.
    pub fields: &'a [String],
}

impl Refusal<'_> {
    /// `source` is the policy's field that the object's `spec` comes from.
    pub fn describe(&self, source: &str, generate_name: Option<&str>, secrets: &Secrets) -> String {
        if secrets.is_empty() {
            return generate_name.map_or_else(
                || self.reason.to_owned(),
                |prefix| without_suffix(self.reason, prefix),
            );
        }
        // A key in a path can come from a Secret too.
        let fields: BTreeSet<_> = self
            .fields
            .iter()
            .filter_map(|field| {
                let path = format!("{source}.{}", field.strip_prefix("spec.")?);
                Some(secrets.field_holding(&path).unwrap_or(&path).to_owned())
            })
            .collect();
        let about = if fields.is_empty() { "" } else { " about " };
        format!(
            "the API server answered {}{about}{}, and its reason may quote a Secret",
            self.code,
            Vec::from_iter(fields).join(", ")
        )
    }
}

fn without_suffix(reason: &str, prefix: &str) -> String {
    let prefix = prefix.get(..MAX_GENERATED_PREFIX).unwrap_or(prefix);
    let is_generated = |word: &str| {
        word.strip_prefix(prefix)
            .is_some_and(|suffix| suffix.len() == GENERATED_SUFFIX)
    };
    let mut words = reason.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    match words.find(|word| is_generated(word)) {
        Some(name) => reason.replace(name, prefix),
        None => reason.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_reason_is_the_same_for_each_generated_name() {
        let describe = |name: &str| {
            let reason = format!("\"{name}\" is invalid: spec.a: {name} in ops-2");
            let refusal = Refusal {
                code: 422,
                reason: &reason,
                fields: &[],
            };
            refusal.describe("spec.operatorGroup", Some("ops-"), &Secrets::default())
        };
        assert_eq!(
            describe("ops-x7k2p"),
            "\"ops-\" is invalid: spec.a: ops- in ops-2"
        );
    }

    #[test]
    fn beside_a_secret_only_the_fields_are_named() {
        let mut secrets = Secrets::default();
        secrets.add(
            "spec.subscription.config.annotations",
            &json!({"hunter2": "a"}),
        );
        let fields = [
            "spec.config.annotations.hunter2".into(),
            "spec.channel".into(),
        ];
        let refusal = Refusal {
            code: 422,
            reason: "hunter2 is wrong",
            fields: &fields,
        };
        assert_eq!(
            refusal.describe("spec.subscription", None, &secrets),
            "the API server answered 422 about spec.subscription.channel, \
             spec.subscription.config.annotations, and its reason may quote a Secret"
        );
    }
}
