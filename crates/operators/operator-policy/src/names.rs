//! Kubernetes' rules for names.

/// A DNS-1123 label, such as a namespace.
pub fn is_label(name: &str) -> bool {
    name.len() <= 63 && is_dns_part(name)
}

/// A DNS-1123 subdomain, such as a custom resource's name.
pub fn is_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_part)
}

fn is_dns_part(part: &str) -> bool {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !part.is_empty() && part.chars().all(allowed) && !part.starts_with('-') && !part.ends_with('-')
}

/// Whether `path` is that of the field `outer` or of something in it, in any letter case.
pub fn is_within(path: &str, outer: &str) -> bool {
    path.split_at_checked(outer.len())
        .is_some_and(|(start, rest)| {
            start.eq_ignore_ascii_case(outer) && (rest.is_empty() || rest.starts_with(['.', '[']))
        })
}

/// What OLM calls the operator that a Subscription installs.
pub fn operator_key(package: &str, namespace: &str) -> String {
    let key: String = format!("{package}.{namespace}").chars().take(63).collect();
    key.trim_end_matches(['.', '_', '-']).to_owned()
}

/// Whether the field `key` of an object under `parent` holds a quantity in a Subscription's config.
pub fn is_quantity_field(parent: &str, key: &str) -> bool {
    matches!(parent, "limits" | "requests")
        || matches!(
            (parent, key),
            ("emptyDir", "sizeLimit") | ("resourceFieldRef", "divisor")
        )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_and_subdomains_follow_dns_1123() {
        assert!(is_label("a-1") && is_label(&"a".repeat(63)) && is_subdomain("a.b-c"));
        for bad in ["", "A", "-a", "a-", "a.b", "a/b", "é", &"a".repeat(64)] {
            assert!(!is_label(bad), "{bad}");
        }
        for bad in ["", ".", "..", "a..b", "a/b", "a?b"] {
            assert!(!is_subdomain(bad), "{bad}");
        }
    }

    #[test]
    fn a_long_operator_key_is_cut_and_then_trimmed() {
        assert_eq!(operator_key("quay", "ops"), "quay.ops");
        let package = "p".repeat(60);
        assert_eq!(operator_key(&package, "a-b"), format!("{package}.a"));
        assert_eq!(operator_key(&"p".repeat(62), "ops"), "p".repeat(62));
    }
}
