//! Label selectors, validated and in one canonical form.

use std::{collections::BTreeSet, fmt};

use crate::{
    Digest, Labels,
    spec::{LabelSelector, LabelSelectorRequirement},
};

/// Requirements that must all hold. Every key and value is valid in Kubernetes, so the text form
/// can go into a request as it is.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Selector(BTreeSet<Requirement>);

/// A test of one label.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Requirement {
    /// The label's key.
    pub key: String,
    /// How the label is tested.
    pub test: Test,
    /// Empty unless the test is `In` or `NotIn`.
    pub values: BTreeSet<String>,
}

/// The operators of a label selector.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Test {
    /// The label has one of the values.
    In,
    /// The label is missing or has none of the values.
    NotIn,
    /// The label is present.
    Exists,
    /// The label is missing.
    DoesNotExist,
}

/// Why Kubernetes would refuse a selector.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidSelector(String);

impl Selector {
    /// Validates the requirements.
    pub fn new(
        requirements: impl IntoIterator<Item = Requirement>,
    ) -> Result<Self, InvalidSelector> {
        let validated = requirements.into_iter().map(Requirement::validated);
        validated.collect::<Result<_, _>>().map(Self)
    }

    /// The requirements, sorted.
    pub fn requirements(&self) -> impl Iterator<Item = &Requirement> {
        self.0.iter()
    }

    /// Whether it selects everything.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether an object with these labels is selected.
    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|requirement| {
            let value = labels.get(&requirement.key);
            let listed = value.is_some_and(|value| requirement.values.contains(value));
            match requirement.test {
                Test::In => listed,
                Test::NotIn => !listed,
                Test::Exists => value.is_some(),
                Test::DoesNotExist => value.is_none(),
            }
        })
    }

    pub(crate) fn digest(&self) -> Digest {
        Digest::of(self.to_string())
    }
}

impl Requirement {
    fn validated(self) -> Result<Self, InvalidSelector> {
        let key = &self.key;
        let takes_values = matches!(self.test, Test::In | Test::NotIn);
        let problem = if !is_label_key(key) {
            format!("{key:?} is not a valid label key")
        } else if let Some(value) = self.values.iter().find(|value| !is_label_value(value)) {
            format!("{value:?} is not a valid label value")
        } else if takes_values && self.values.is_empty() {
            format!("{:?} on {key:?} needs at least one value", self.test)
        } else if !takes_values && !self.values.is_empty() {
            format!("{:?} on {key:?} takes no values", self.test)
        } else {
            return Ok(self);
        };
        Err(InvalidSelector(problem))
    }

    fn from_expression(expression: &LabelSelectorRequirement) -> Result<Self, InvalidSelector> {
        let test = match expression.operator.as_str() {
            "In" => Test::In,
            "NotIn" => Test::NotIn,
            "Exists" => Test::Exists,
            "DoesNotExist" => Test::DoesNotExist,
            other => {
                return Err(InvalidSelector(format!(
                    "operator {other:?} is not one of In, NotIn, Exists and DoesNotExist"
                )));
            }
        };
        Ok(Self {
            key: expression.key.clone(),
            test,
            values: expression.values.iter().cloned().collect(),
        })
    }
}

impl TryFrom<&LabelSelector> for Selector {
    type Error = InvalidSelector;

    fn try_from(selector: &LabelSelector) -> Result<Self, InvalidSelector> {
        let mut requirements = Vec::new();
        for (key, value) in &selector.match_labels {
            requirements.push(Requirement {
                key: key.clone(),
                test: Test::In,
                values: [value.clone()].into(),
            });
        }
        for expression in &selector.match_expressions {
            requirements.push(Requirement::from_expression(expression)?);
        }
        Self::new(requirements)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, Requirement { key, test, values }) in self.0.iter().enumerate() {
            if index > 0 {
                f.write_str(",")?;
            }
            let list = values.iter().cloned().collect::<Vec<_>>().join(",");
            match (test, values.len()) {
                (Test::In, 1) => write!(f, "{key}={list}"),
                (Test::NotIn, 1) => write!(f, "{key}!={list}"),
                (Test::In, _) => write!(f, "{key} in ({list})"),
                (Test::NotIn, _) => write!(f, "{key} notin ({list})"),
                (Test::Exists, _) => write!(f, "{key}"),
                (Test::DoesNotExist, _) => write!(f, "!{key}"),
            }?;
        }
        Ok(())
    }
}

/// Whether Kubernetes accepts this as the key of a label.
pub fn is_label_key(key: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && is_label_value(name);
    match key.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_name(name),
        None => is_name(key),
    }
}

/// Whether Kubernetes accepts this as the value of a label.
pub fn is_label_value(value: &str) -> bool {
    const PUNCTUATION: [char; 3] = ['-', '_', '.'];
    value.len() <= 63
        && value.trim_matches(PUNCTUATION) == value
        && value
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || PUNCTUATION.contains(&c))
}

/// Whether this could name a namespace, or a cluster.
pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && !text.contains('.') && is_dns_subdomain(text)
}

pub(crate) fn is_dns_subdomain(text: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && part.trim_matches('-') == part
            && part
                .chars()
                .all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
    };
    text.len() <= 253 && text.split('.').all(is_part)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parse(selector: serde_json::Value) -> Result<Selector, InvalidSelector> {
        Selector::try_from(&serde_json::from_value::<LabelSelector>(selector).unwrap())
    }

    #[test]
    fn every_operator_matches_and_prints_as_in_kubernetes() {
        let selector = parse(json!({
            "matchLabels": {"a": ""},
            "matchExpressions": [
                {"key": "b", "operator": "In", "values": ["2", "1"]},
                {"key": "c", "operator": "NotIn", "values": ["1"]},
                {"key": "example.com/d", "operator": "Exists"},
                {"key": "f", "operator": "DoesNotExist"},
            ],
        }))
        .unwrap();
        assert_eq!(selector.to_string(), "a=,b in (1,2),c!=1,example.com/d,!f");

        let selected = [("a", ""), ("b", "2"), ("example.com/d", "x")];
        assert!(selector.matches(&Labels::from_iter(selected)));
        for (key, value) in [("a", "x"), ("b", "3"), ("c", "1"), ("f", "")] {
            let labels = selected.into_iter().chain([(key, value)]).collect();
            assert!(!selector.matches(&labels), "{key}={value}");
        }
    }

    #[test]
    fn text_cannot_add_a_requirement() {
        let error = parse(json!({"matchLabels": {"a": "x,b=y"}})).unwrap_err();
        assert_eq!(error.to_string(), r#""x,b=y" is not a valid label value"#);
        let error = parse(json!({"matchLabels": {"!a": "x"}})).unwrap_err();
        assert_eq!(error.to_string(), r#""!a" is not a valid label key"#);
    }
}
