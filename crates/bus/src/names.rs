//! The names of subjects and streams.

use std::{borrow::Cow, fmt::Write as _};

use knockon_core::{ObjectName, Record, RunKey, TypeKey, spec::ServiceAccountName};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use ring::digest::{SHA256, digest};

use crate::history::Part;

/// How every inbox starts.
pub(crate) const INBOXES: &str = "_INBOX.";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
/// NATS drops a connection that sends a line over 4 KiB, and some Kubernetes names have no limit.
const MAX_TOKEN_LENGTH: usize = 256;

/// An installation's name, and so everything named after it.
#[derive(Clone, Debug)]
pub(crate) struct Names(String);

impl Names {
    pub fn parse(name: &str) -> Result<Self, &'static str> {
        let allowed = |c| matches!(c, 'a'..='z' | '0'..='9' | '-');
        if (1..=63).contains(&name.len()) && name.chars().all(allowed) {
            Ok(Self(name.to_owned()))
        } else {
            Err("use 1 to 63 lower-case letters, digits and hyphens")
        }
    }

    pub fn state_stream(&self) -> String {
        format!("{}_STATE", self.0)
    }

    pub fn probe_stream(&self) -> String {
        format!("{}_PROBE", self.0)
    }

    pub fn history_stream(&self, part: Part) -> String {
        match part {
            Part::Main => format!("{}_HISTORY", self.0),
            Part::Routine => format!("{}_ROUTINE", self.0),
        }
    }

    pub fn history(&self, part: Part) -> String {
        match part {
            Part::Main => format!("{}.history.main", self.0),
            Part::Routine => format!("{}.history.routine", self.0),
        }
    }

    /// Whether a stream is this installation's.
    pub fn has_stream(&self, name: &str) -> bool {
        name == self.state_stream() || Part::ALL.iter().any(|it| name == self.history_stream(*it))
    }

    /// Every subject of one kind: `type` or `run`.
    pub fn all(&self, kind: &str) -> String {
        format!("{}.{kind}.>", self.0)
    }

    pub fn all_checkpoints(&self) -> String {
        format!("{}.type.*.*.*.*.checkpoint", self.0)
    }

    /// Every subject of a type starts with this, so that one filter gives them all in order.
    pub fn type_prefix(&self, type_key: &TypeKey) -> String {
        format!("{}.type.{}", self.0, type_tokens(type_key))
    }

    pub fn object(&self, type_key: &TypeKey, name: &ObjectName) -> String {
        format!(
            "{}.object.{}",
            self.type_prefix(type_key),
            name_tokens(name)
        )
    }

    pub fn checkpoint(&self, type_key: &TypeKey) -> String {
        format!("{}.checkpoint", self.type_prefix(type_key))
    }

    /// It is among [`Names::all_checkpoints`], but no type's tokens look like these.
    fn heartbeat(&self, replica: &str) -> String {
        format!(
            "{}.type._heartbeat.{}._._.checkpoint",
            self.0,
            token(replica)
        )
    }

    pub fn run(&self, key: &RunKey) -> String {
        let (operator, primary) = (token(&key.operator), name_tokens(&key.primary));
        format!("{}.run.{operator}.{primary}", self.0)
    }

    pub fn trigger(&self, key: &RunKey) -> String {
        format!("{}.trigger", self.run(key))
    }

    pub fn record(&self, record: &Record) -> String {
        match record {
            Record::Delta(type_key, delta) => self.object(type_key, &delta.name),
            Record::Checkpoint(type_key, _) => self.checkpoint(type_key),
            Record::Heartbeat(it) => self.heartbeat(&it.owner),
            Record::Claim(key, _) | Record::Released(key) | Record::Receipt(key, _) => {
                self.run(key)
            }
            Record::Trigger(key, _) => self.trigger(key),
        }
    }

    pub fn watchers(&self, presence: &str) -> String {
        format!("{}.watcher.{presence}", self.0)
    }

    pub fn reconcilers(&self) -> String {
        format!("{}.reconciler", self.0)
    }

    pub fn preview(&self, operator: &str) -> String {
        format!("{}.preview.{}", self.0, token(operator))
    }

    pub fn relist(&self, type_key: &TypeKey) -> String {
        format!("{}.relist.{}", self.0, type_tokens(type_key))
    }

    /// Where a user's replicas ask one indexer for one operator's work. The user comes first, so that
    /// its permissions need not know the rest.
    pub fn pull(&self, user: &str, operator: &str, indexer: &str) -> String {
        format!("{}.pull.{user}.{operator}.{indexer}", self.0)
    }
}

/// The NATS user of a ServiceAccount's reconcilers. Neither part of its name holds an underscore.
pub fn user_of(account: &ServiceAccountName) -> String {
    format!("{}_{}", account.namespace, account.name.replace('.', "_"))
}

pub(crate) fn inbox_prefix(user: &str) -> String {
    format!("{INBOXES}{user}")
}

fn type_tokens(key: &TypeKey) -> String {
    let parts = [&key.cluster, &key.group, &key.version, &key.resource];
    parts.map(|part| token(part)).join(".")
}

fn name_tokens(name: &ObjectName) -> String {
    format!("{}.{}", token(&name.namespace), token(&name.name))
}

/// Distinct texts give distinct tokens. Payloads repeat the text, so nothing decodes a token.
fn token(text: &str) -> Cow<'_, str> {
    let escaped = Cow::from(utf8_percent_encode(text, ESCAPED));
    match escaped.len() {
        0 => "_".into(),
        1..=MAX_TOKEN_LENGTH => escaped,
        _ => digest(&SHA256, text.as_bytes())
            .as_ref()
            .iter()
            .fold(String::from("_"), |mut hex, byte| {
                let _ = write!(hex, "{byte:02x}");
                hex
            })
            .into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_one_token_whatever_it_holds() {
        let names = Names::parse("k").unwrap();
        let type_key = TypeKey::local("rbac.authorization.k8s.io", "v1", "clusterroles");
        assert_eq!(
            names.object(&type_key, &ObjectName::new("", "a.b:* >_\n")),
            "k.type._.rbac%2Eauthorization%2Ek8s%2Eio.v1.clusterroles.object._.a%2Eb%3A%2A%20%3E%5F%0A"
        );
    }

    #[test]
    fn long_names_give_short_and_distinct_tokens() {
        let [a, b] =
            ["a", "b"].map(|last| token(&format!("{}{last}", ".".repeat(5000))).into_owned());
        assert_eq!(a.len(), 65);
        assert_ne!(a, b);
    }
}
