//! The API server's `Warning` headers: the only notice of a retiring version or a dropped field.

use std::collections::BTreeSet;

use http::{HeaderMap, header::WARNING};
use knockon_core::Digest;
use parking_lot::Mutex;

/// After this many distinct warnings, each may be logged again.
const REMEMBERED: usize = 4096;
const WITHHELD: &str = "about a write of a sensitive type, whose details are withheld";

static LOGGED: Mutex<Seen> = Mutex::new(Seen(BTreeSet::new()));

struct Seen(BTreeSet<Digest>);

impl Seen {
    fn is_new(&mut self, text: &str) -> bool {
        let digest = Digest::of(text);
        if self.0.len() >= REMEMBERED && !self.0.contains(&digest) {
            self.0.clear();
        }
        self.0.insert(digest)
    }
}

/// Logs the warnings that this process has not logged yet.
pub(crate) fn log(headers: &HeaderMap, path: &str, sent_secrets: bool) {
    for header in headers.get_all(WARNING) {
        let text = text_of(&String::from_utf8_lossy(header.as_bytes()));
        if LOGGED.lock().is_new(&text) {
            let warning = shown(&text, sent_secrets);
            tracing::warn!(path, warning, "the API server warns");
        }
    }
}

/// The header is a code, an agent and a quoted text.
fn text_of(header: &str) -> String {
    let quoted = header.splitn(3, ' ').nth(2);
    let text = quoted.and_then(|it| serde_json::from_str(it).ok());
    text.unwrap_or_else(|| header.to_owned())
}

/// An admission webhook's warning can quote what was sent.
fn shown(text: &str, sent_secrets: bool) -> &str {
    if sent_secrets && !text.starts_with("unknown field \"") {
        WITHHELD
    } else {
        text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_warning_is_new_once_and_memory_is_bounded() {
        let mut seen = Seen(BTreeSet::new());
        assert_eq!(
            ["a", "b", "a"].map(|it| seen.is_new(it)),
            [true, true, false]
        );
        assert!((0..3 * REMEMBERED).all(|number| seen.is_new(&number.to_string())));
        assert!(seen.0.len() <= REMEMBERED);
    }

    #[test]
    fn a_write_of_a_secret_shows_only_the_names_of_dropped_fields() {
        let dropped = text_of(r#"299 - "unknown field \"status.x\"""#);
        assert_eq!(shown(&dropped, true), r#"unknown field "status.x""#);
        assert_eq!(shown("hunter2 is weak", true), WITHHELD);
        assert_eq!(shown("v1 is deprecated", false), "v1 is deprecated");
    }
}
