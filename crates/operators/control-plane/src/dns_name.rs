//! Checks on names that become part of DNS names.

use knockon_sdk::admission::Violation;

use crate::path::Path;

pub(crate) fn bad_label(field: Path, name: &str, longest: usize) -> Option<Violation> {
    let is_plain = |letter: char| letter.is_ascii_lowercase() || letter.is_ascii_digit();
    if !(name.starts_with(is_plain)
        && name.ends_with(is_plain)
        && name.chars().all(|letter| is_plain(letter) || letter == '-'))
    {
        return Some(Violation::invalid(
            field,
            "must be an RFC 1123 label: lower-case letters and digits, with hyphens between them",
        ));
    }
    (name.len() > longest)
        .then(|| Violation::invalid(field, format!("must be at most {longest} characters long")))
}

/// As [`bad_label`], for a name that may have dots.
pub(crate) fn bad_name(field: Path, name: &str, longest: usize) -> Option<Violation> {
    let mut parts = name.split('.');
    let bad_part = parts.find_map(|part| bad_label(field.clone(), part, longest));
    bad_part.or_else(|| bad_label(field, &name.replace('.', "-"), longest))
}
