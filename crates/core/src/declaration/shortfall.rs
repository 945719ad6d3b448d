//! Whether a stored declaration gives a replica all that its code needs.

use super::Declaration;
use crate::{Filter, View, spec::WakeOn};

impl Declaration {
    /// What `needed` has and this lacks, in words. With none of it, a replica that was built for
    /// `needed` misses no object and no change.
    pub fn lacks(&self, needed: &Self) -> Vec<String> {
        let mut missing = Vec::new();
        match (&self.primary, &needed.primary) {
            (Some(own), Some(needed)) if own.type_key == needed.type_key => {
                let parts = [
                    (!includes(&own.filter, &needed.filter), "a wider primary"),
                    (
                        needed.run_after_deletion && !own.run_after_deletion,
                        "runAfterDeletion",
                    ),
                    (
                        needed.run_while_terminating && !own.run_while_terminating,
                        "runWhileTerminating",
                    ),
                ];
                missing.extend(parts.iter().filter(|it| it.0).map(|it| it.1.to_owned()));
            }
            (_, Some(needed)) => missing.push(format!("the primary type {}", needed.type_key)),
            (Some(_), None) => missing.push("a spec with no primary".into()),
            (None, None) => {}
        }
        for (type_key, needed) in &needed.views {
            let own = self.views.get(type_key);
            let part = own.map_or(Some("the input"), |own| lacking_part(own, needed));
            missing.extend(part.map(|part| format!("{part} {type_key}")));
        }
        missing
    }
}

fn lacking_part(own: &View, needed: &View) -> Option<&'static str> {
    let is_included = |needed| own.filters.iter().any(|it| includes(it, needed));
    if !needed.filters.iter().all(is_included) {
        Some("more namespaces, names or labels of")
    } else if needed.rules.keys().any(|it| !own.rules.contains_key(it)) {
        Some("a reference or an index of")
    } else if own.wake_on != needed.wake_on && needed.wake_on == WakeOn::AnyChange {
        Some("wakeOn: anyChange for")
    } else if own.detail < needed.detail {
        Some("the bodies or managedFields of")
    } else {
        None
    }
}

/// Whether `wide` surely admits every object that `narrow` does.
fn includes(wide: &Filter, narrow: &Filter) -> bool {
    let parts = [
        (&wide.namespaces, &narrow.namespaces),
        (&wide.names, &narrow.names),
    ];
    parts
        .iter()
        .all(|(wide, narrow)| wide.is_empty() || (!narrow.is_empty() && narrow.is_subset(wide)))
        && (wide.selector.is_empty() || wide.selector == narrow.selector)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn declared(primary: &Value, input: &Value) -> Declaration {
        let typed = |fields: &Value, resource: &str| {
            let mut fields = fields.clone();
            (fields["version"], fields["resource"]) = ("v1".into(), resource.into());
            fields
        };
        let spec = json!({
            "serviceAccount": {"namespace": "n", "name": "a"},
            "primary": typed(primary, "services"),
            "inputs": [typed(input, "pods")],
        });
        Declaration::new(&serde_json::from_value(spec).unwrap()).unwrap()
    }

    #[test]
    fn a_wider_input_covers_a_narrower_one_and_not_the_reverse() {
        let pairs = [
            (json!({}), json!({"namespaces": ["a"]})),
            (json!({"names": ["a", "b"]}), json!({"names": ["a"]})),
            (
                json!({}),
                json!({"labelSelector": {"matchLabels": {"a": "b"}}}),
            ),
            (json!({"indexes": ["$.spec.nodeName"]}), json!({})),
            (json!({}), json!({"wakeOn": "generation"})),
            (json!({"managedFields": true}), json!({})),
        ];
        for (wide, narrow) in pairs {
            let [wide, narrow] = [wide, narrow].map(|it| declared(&json!({}), &it));
            assert_eq!(wide.lacks(&narrow), [""; 0]);
            let missing = narrow.lacks(&wide);
            assert!(
                missing.len() == 1 && missing[0].contains("pods"),
                "{missing:?}"
            );
        }
    }

    #[test]
    fn it_names_what_the_primary_lacks_and_each_missing_input() {
        let mut needed = declared(&json!({}), &json!({}));
        let mut stored = declared(&json!({"namespaces": ["a"]}), &json!({}));
        needed.primary.as_mut().unwrap().run_while_terminating = true;
        stored.views.retain(|key, _| &*key.resource != "pods");
        let missing = stored.lacks(&needed);
        assert_eq!(missing[..2], ["a wider primary", "runWhileTerminating"]);
        assert!(missing[2].starts_with("the input pods"), "{missing:?}");
    }
}
