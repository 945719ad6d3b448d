//! Label selectors in kubectl's syntax, such as `app=web,tier in (a,b),!legacy`.

use std::collections::BTreeSet;

use kube::core::{Expression, Selector};

pub fn parse(text: &str) -> Result<Selector, String> {
    let mut in_set = false;
    let terms = text.split(|c| {
        in_set = c == '(' || (in_set && c != ')');
        c == ',' && !in_set
    });
    terms
        .map(str::trim)
        .filter(|term| !term.is_empty())
        .map(|term| expression(term).ok_or_else(|| format!("{term:?} is not a label selector")))
        .collect()
}

fn expression(term: &str) -> Option<Expression> {
    if let Some((head, set)) = term.strip_suffix(')').and_then(|term| term.split_once('(')) {
        let (name, operator) = head.trim_end().rsplit_once(char::is_whitespace)?;
        let values = set.split(',').map(value).collect::<Option<BTreeSet<_>>>()?;
        return match operator {
            "in" => Some(Expression::In(key(name)?, values)),
            "notin" => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    if let Some((name, text)) = term.split_once("!=") {
        return Some(Expression::NotEqual(key(name)?, value(text)?));
    }
    if let Some((name, text)) = term.split_once("==").or_else(|| term.split_once('=')) {
        return Some(Expression::Equal(key(name)?, value(text)?));
    }
    match term.strip_prefix('!') {
        Some(name) => key(name).map(Expression::DoesNotExist),
        None => key(term).map(Expression::Exists),
    }
}

fn key(text: &str) -> Option<String> {
    let text = text.trim();
    let is_part = |part: &str| !part.is_empty() && part.chars().all(is_label_char);
    text.splitn(2, '/').all(is_part).then(|| text.to_owned())
}

fn value(text: &str) -> Option<String> {
    let text = text.trim();
    text.chars().all(is_label_char).then(|| text.to_owned())
}

fn is_label_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.')
}

#[cfg(test)]
mod tests {
    use super::parse;

    #[test]
    fn every_operator_is_understood() {
        let selector = parse("a=1, x.io/b == 2,c!=,d in (y, x),e notin(z),f,!g").unwrap();
        assert_eq!(
            selector.to_string(),
            "a=1,x.io/b=2,c!=,d in (x,y),e notin (z),f,!g"
        );
        assert!(parse("").unwrap().selects_all());
    }

    #[test]
    fn a_malformed_term_is_named() {
        for bad in [
            "a b",
            "=1",
            "a=b=c",
            "a in (x",
            "a within (x)",
            "a/b/c",
            "a=b&watch=1",
        ] {
            assert_eq!(parse(bad), Err(format!("{bad:?} is not a label selector")));
        }
    }
}
