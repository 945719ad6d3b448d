//! Label selectors as they are typed after `kubectl -l`.

use knockon_core::{is_label_key, is_label_value};
use kube::core::{Expression, Selector};

/// A term of a selector that Kubernetes would refuse.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error(
    "{0:?} is not a label selector such as key, !key, key=value, key!=value, key in (a,b) or key notin (a,b)"
)]
pub struct InvalidSelector(String);

/// Parses a selector such as `app=web,tier in (a,b),!legacy`. Empty text selects everything.
pub fn parse(text: &str) -> Result<Selector, InvalidSelector> {
    if text.trim().is_empty() {
        return Ok(Selector::default());
    }
    let mut in_set = false;
    let terms = text.split(|c| {
        in_set = (in_set || c == '(') && c != ')';
        c == ',' && !in_set
    });
    terms
        .map(str::trim)
        .map(|term| expression(term).ok_or_else(|| InvalidSelector(term.to_owned())))
        .collect()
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
    is_label_key(key).then(|| key.to_owned())
}

fn value(text: &str) -> Option<String> {
    let value = text.trim();
    is_label_value(value).then(|| value.to_owned())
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
            assert_eq!(parse(typed).unwrap().to_string(), meaning);
        }
    }

    #[test]
    fn a_malformed_selector_is_refused() {
        for typed in [
            "a,",
            "=b",
            "a in (x",
            "a in x",
            "a b",
            "a=b=c",
            "a/b/c",
            "a>1",
            "a within (x)",
            "a=b&watch=1",
            "-a",
            "a=b-",
            "A_/b",
        ] {
            assert!(parse(typed).is_err(), "{typed}");
        }
    }
}
