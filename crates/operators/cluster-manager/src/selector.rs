//! Label selectors as they are typed after `kubectl -l`.

use std::str::FromStr;

use kube::core::{Expression, Selector};

#[derive(Clone, Debug)]
pub struct NodeSelector(pub Selector);

impl FromStr for NodeSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().is_empty() {
            return Ok(Self(Selector::default()));
        }
        let mut in_set = false;
        let terms = text.split(|c| {
            in_set = (in_set || c == '(') && c != ')';
            c == ',' && !in_set
        });
        let parse = |term: &str| {
            expression(term.trim()).ok_or_else(|| {
                format!("{term:?} is none of key, !key, key=value, key!=value, key in (a,b), key notin (a,b)")
            })
        };
        terms.map(parse).collect::<Result<_, _>>().map(Self)
    }
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((head, set)) = term.split_once('(') {
        let values = set.strip_suffix(')')?.split(',');
        let values = values.map(value).collect::<Option<_>>()?;
        return match head.split_whitespace().collect::<Vec<_>>()[..] {
            [name, "in"] => Some(Expression::In(key(name)?, values)),
            [name, "notin"] => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, other)) = term.split_once("!=") {
        return Some(Expression::NotEqual(key(name)?, value(other)?));
    }
    if let Some((name, wanted)) = term.split_once("==").or_else(|| term.split_once('=')) {
        return Some(Expression::Equal(key(name)?, value(wanted)?));
    }
    match term.strip_prefix('!') {
        Some(name) => key(name).map(Expression::DoesNotExist),
        None => key(term).map(Expression::Exists),
    }
}

fn key(text: &str) -> Option<String> {
    let key = text.trim();
    let valid = |part: &str| !part.is_empty() && part.chars().all(is_label_character);
    key.splitn(2, '/').all(valid).then(|| key.to_owned())
}

fn value(text: &str) -> Option<String> {
    let value = text.trim();
    value
        .chars()
        .all(is_label_character)
        .then(|| value.to_owned())
}

fn is_label_character(c: char) -> bool {
    c.is_ascii_alphanumeric() || "-_.".contains(c)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_is_understood() {
        for (typed, meaning) in [
            ("", ""),
            ("example.com/role=", "example.com/role="),
            (" a == b , c!=d", "a=b,c!=d"),
            ("a,! b", "a,!b"),
            ("a in (x, y),b notin(z),c", "a in (x,y),b notin (z),c"),
        ] {
            assert_eq!(
                typed.parse::<NodeSelector>().unwrap().0.to_string(),
                meaning
            );
        }
    }

    #[test]
    fn a_malformed_selector_is_refused() {
        for typed in [
            "a,", "=b", "a in (x", "a in x", "a b", "a=b=c", "a/b/c", "a>1",
        ] {
            assert!(typed.parse::<NodeSelector>().is_err(), "{typed}");
        }
    }
}
