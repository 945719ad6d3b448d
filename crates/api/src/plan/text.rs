//! A plan as text.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{Action, Change, Outcome, Plan, Runs, diff};
use crate::explain::ObjectRef;

/// How a line is meant, for a terminal that has colours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    /// Nothing special.
    Plain,
    /// It begins a group, or a diff.
    Heading,
    /// A line that a change adds.
    Added,
    /// A line that it removes.
    Removed,
    /// It says where the plan stops, or may be wrong.
    Warning,
}

/// One line, in which nothing can act on a terminal.
pub type Line = (Tone, String);

struct Page<'a> {
    lines: Vec<Line>,
    name: &'a dyn Fn(&ObjectRef) -> String,
}

impl Plan {
    /// The diffs, grouped by primary, and a summary. `name` spells an object.
    pub fn lines(&self, name: &dyn Fn(&ObjectRef) -> String) -> Vec<Line> {
        let lines = Vec::new();
        let mut page = Page { lines, name };
        if !self.edits.is_empty() {
            page.heading("The edit");
            self.edits.iter().for_each(|it| page.change(it));
        }
        let (idle, shown): (Vec<_>, Vec<_>) = self.runs.iter().partition(|it| {
            it.outcome == Outcome::Succeeded && it.changes.is_empty() && it.caveats.is_empty()
        });
        for runs in shown {
            page.runs(runs);
        }
        if !self.collected.is_empty() {
            page.heading("Kubernetes would delete");
            for change in &self.collected {
                page.add(Tone::Removed, &format!("-{}", name(&change.object)));
            }
        }
        page.gap();
        for held in &self.held {
            let by = match held.finalizers.join(", ") {
                none if none.is_empty() => "until it is empty or has stopped".into(),
                finalizers => format!("held by {finalizers}"),
            };
            let object = name(&held.object);
            page.add(Tone::Warning, &format!("{object} would stay, {by}."));
        }
        if let Some(limit) = &self.limit {
            page.add(Tone::Warning, &format!("The plan stops early: {limit}."));
        }
        if self.partial {
            page.add(Tone::Warning, "Objects that you may not get are left out.");
        }
        page.add(Tone::Heading, &self.summary(idle.len()));
        page.lines
    }

    fn summary(&self, idle: usize) -> String {
        let mut actions = BTreeMap::new();
        for change in self.changes() {
            let action = actions.entry(&change.object).or_insert(change.action);
            *action = match (*action, change.action) {
                (Action::Delete, Action::Create) => Action::Create,
                (_, Action::Mark | Action::Delete) => Action::Delete,
                (first, _) => first,
            };
        }
        let count = |action| actions.values().filter(|it| **it == action).count();
        let mut summary = match [Action::Create, Action::Update, Action::Delete].map(count) {
            [0, 0, 0] => "No changes.".into(),
            [new, changed, gone] => {
                format!("{new} to create, {changed} to change, {gone} to delete.")
            }
        };
        let outcomes = || self.runs.iter().map(|it| &it.outcome);
        let failing = outcomes().filter(|it| matches!(it, Outcome::Failed { .. }));
        let unknown = outcomes().filter(|it| matches!(it, Outcome::WouldRun { .. }));
        for (count, what) in [
            (idle, "would run and write nothing"),
            (failing.count(), "would fail"),
            (unknown.count(), "would run without a preview"),
        ] {
            summary = match count {
                0 => summary,
                1 => format!("{summary} 1 primary {what}."),
                _ => format!("{summary} {count} primaries {what}."),
            };
        }
        summary
    }
}

impl Page<'_> {
    fn add(&mut self, tone: Tone, text: &str) {
        let mut inert = String::new();
        for c in text.chars() {
            // Only what is not printable has an escape this long.
            if c.is_control() || c.escape_debug().len() > 2 {
                inert.extend(c.escape_default());
            } else {
                inert.push(c);
            }
        }
        self.lines.push((tone, inert));
    }

    fn gap(&mut self) {
        if !self.lines.is_empty() {
            self.add(Tone::Plain, "");
        }
    }

    fn heading(&mut self, text: &str) {
        self.gap();
        self.add(Tone::Heading, &format!("# {text}"));
    }

    fn runs(&mut self, runs: &Runs) {
        let (primary, name) = (&runs.primary, self.name);
        let cause = runs.cause.as_ref().filter(|it| **it != primary.object);
        let cause = cause.map(|it| format!(", woken by {}", name(it)));
        let (object, operator) = (name(&primary.object), &primary.operator);
        self.heading(&format!(
            "{object} ({operator}){}",
            cause.unwrap_or_default()
        ));
        runs.changes.iter().for_each(|it| self.change(it));
        for caveat in &runs.caveats {
            let (object, reason) = (name(&caveat.object), &caveat.reason);
            let text = format!("# It may write otherwise: it reads {object} {reason}.");
            self.add(Tone::Warning, &text);
        }
        let text = match &runs.outcome {
            Outcome::Succeeded => return,
            Outcome::Failed { error: Some(error) } => format!("# It would fail: {error}"),
            Outcome::Failed { error: None } => "# It would fail.".into(),
            Outcome::WouldRun { reason } => {
                format!("# It would run. The plan stops here, because {reason}.")
            }
        };
        self.add(Tone::Warning, &text);
    }

    fn change(&mut self, change: &Change) {
        let (name, states) = ((self.name)(&change.object), [&change.before, &change.after]);
        for (sign, state) in ["---", "+++"].into_iter().zip(states) {
            let name = state.as_ref().map_or("/dev/null", |_| &name);
            self.add(Tone::Heading, &format!("{sign} {name}"));
        }
        let [old, new] = states.map(|it| it.as_ref().map(yaml).unwrap_or_default());
        for line in diff::unified(&old, &new) {
            let tone = match line.chars().next() {
                Some('+') => Tone::Added,
                Some('-') => Tone::Removed,
                _ => Tone::Plain,
            };
            self.add(tone, &line);
        }
        if let Some(reason) = &change.unchecked {
            self.add(Tone::Warning, &format!("# This was {reason}."));
        }
    }
}

fn yaml(object: &Value) -> String {
    serde_saphyr::to_string(object).unwrap_or_else(|_| format!("{object:#}"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_plan_is_grouped_by_primary_and_says_where_it_stops() {
        let object = |name: &str| json!({"resource": "things", "name": name});
        let primary = |name| json!({"operator": "op", "resource": "things", "name": name});
        let change = json!({"object": object("b"), "action": "update", "before": {"a": 1}, "after": {"a": 2}});
        let plan: Plan = serde_json::from_value(json!({
            "edits": [], "collected": [], "held": [], "partial": false, "complete": false,
            "runs": [
                {"primary": primary("a"), "cause": object("x"), "outcome": "succeeded", "changes": [change]},
                {"primary": primary("idle"), "outcome": "succeeded", "changes": []},
                {"primary": primary("\u{1b}\u{202e}é"), "outcome": "wouldRun", "reason": "of this", "changes": []},
            ],
        }))
        .unwrap();
        let lines = plan.lines(&|it| it.name.clone()).into_iter();
        assert_eq!(
            lines.map(|it| it.1).collect::<Vec<_>>(),
            [
                "# a (op), woken by x",
                "--- b",
                "+++ b",
                "@@ -1,1 +1,1 @@",
                "-a: 1",
                "+a: 2",
                "",
                r"# \u{1b}\u{202e}é (op)",
                "# It would run. The plan stops here, because of this.",
                "",
                "0 to create, 1 to change, 0 to delete. 1 primary would run and write nothing. \
                 1 primary would run without a preview.",
            ]
        );
    }
}
