//! The layouts that the end-to-end tests do not reach.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::*;
use knockon_api::explain::{Caveat, Graph, Why};

use crate::{kinds::tests::kinds, text::Page};

fn typed<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap()
}

fn plain(page: &Page) -> String {
    anstream::adapter::strip_str(&page.to_string()).to_string()
}

fn target(name: &str) -> Value {
    json!({"operator": "op", "group": "a.dev", "resource": "targets", "namespace": "n", "name": name})
}

fn graph(edges: &[(&str, &str)]) -> Graph {
    let query = json!({"kind": "List", "namespace": "n", "selector": "app=x"});
    let edge = |(from, to): &(&str, &str)| json!({"from": target(from), "to": target(to), "query": query, "absent": false});
    let edges: Vec<_> = edges.iter().map(edge).collect();
    typed(json!({"root": target("a"), "edges": edges, "truncated": false, "partial": false}))
}

#[test]
fn a_tree_follows_a_cycle_once_and_then_lists_the_readers() {
    let graph = graph(&[("a", "b"), ("a", "c"), ("b", "a"), ("b", "c"), ("d", "a")]);
    let expected = "\
target/a -n n
├── target/b         listed with app=x
│   ├── target/a     listed with app=x
│   └── target/c     listed with app=x
└── target/c         listed with app=x

target/a -n n
└── wakes target/d   listed with app=x
";
    assert_eq!(plain(&tree(&graph, &kinds())), expected);
}

#[test]
fn a_name_cannot_leave_its_label() {
    let graph = graph(&[("a", "\"]\n<b>&lt;\\N")]);
    let mermaid = mermaid(&graph, &kinds());
    let node = r#"  n1["target/#34;#93;#92;n#60;b#62;#38;lt#59;#92;N"]"#;
    assert_eq!(mermaid.lines().nth(2), Some(node));
    let dot = dot(&graph, &kinds());
    let node = r#"  n1 [label="target/\"]\\n<b>&amp;lt;\\N"]"#;
    assert_eq!(dot.lines().nth(4), Some(node));
}

#[test]
fn a_waiting_primary_says_what_for() {
    let (now, soon) = ("2026-01-01T00:00:00Z", "2026-01-01T00:05:00Z");
    for (state, expected) in [
        (
            json!({"kind": "Scheduled", "at": soon, "cause": {"kind": "Timer"}}),
            "in 5m (timer)",
        ),
        (
            json!({"kind": "Scheduled", "at": soon, "cause": {"kind": "Triggered", "by": "x"}}),
            "in 5m, when the rate limit allows (triggered by x)",
        ),
        (
            json!({"kind": "Due", "cause": {"kind": "New"}}),
            "due, and waiting for a free replica (first run)",
        ),
        (
            json!({"kind": "Blocked", "message": "Waiting for secrets.v1"}),
            "when the operator is ready. Waiting for secrets.v1",
        ),
    ] {
        let explanation = json!({
            "primary": target("a"), "state": state, "replicas": 1, "failures": 0,
            "reads": [], "fights": [], "partial": false,
        });
        let page = why(
            &typed(json!({"now": now, "explanations": [explanation]})),
            &kinds(),
        );
        assert!(
            plain(&page).ends_with(&format!("Next run:   {expected}\n")),
            "{page}"
        );
    }
}

#[test]
fn many_reads_by_name_share_a_line() {
    let read = |n: usize| {
        let query = json!({"kind": "Get", "namespace": "m", "name": format!("s{n}")});
        json!({"type": {"resource": "secrets"}, "query": query, "declared": true, "count": n % 2, "found": []})
    };
    let now = "2026-01-01T00:00:00Z";
    let explanation = json!({
        "primary": target("a"), "state": {"kind": "Idle"}, "replicas": 1, "failures": 0,
        "lastRun": {"cause": {"kind": "New"}, "outcome": "Succeeded", "startedAt": now, "endedAt": now, "writes": []},
        "reads": (0..7).map(read).collect::<Vec<_>>(), "fights": [], "partial": false,
    });
    let mut answer: Why = typed(json!({"now": now, "explanations": [explanation]}));
    let page = plain(&why(&answer, &kinds()));
    let expected = "Read:       7 secrets by name in m (4 absent)\nWrote:      nothing\n";
    assert!(page.contains(expected), "{page}");

    for read in &mut answer.explanations[0].reads {
        read.caveat = Some(Caveat::NotSynced);
    }
    for reads in [7, 1] {
        answer.explanations[0].reads.truncate(reads);
        let page = plain(&why(&answer, &kinds()));
        assert!(
            page.contains("not synced") && !page.contains("absent"),
            "{page}"
        );
    }
}

#[test]
fn why_shows_a_triggers_reason_a_field_index_and_a_failure_without_a_retry() {
    let now = "2026-01-01T00:00:00Z";
    let cause = json!({"kind": "Triggered", "by": "op", "reason": "a new\nmessage"});
    let query = json!({"kind": "Indexed", "namespace": "m", "path": "$.type", "value": "tls"});
    let found = json!([{"resource": "secrets", "namespace": "m", "name": "s"}]);
    let explanation = json!({
        "primary": target("a"), "state": {"kind": "Idle"}, "replicas": 1, "failures": 1,
        "lastRun": {"cause": cause, "outcome": "Failed", "noRetry": true, "startedAt": now, "endedAt": now, "writes": []},
        "reads": [{"type": {"resource": "secrets"}, "query": query, "declared": true, "count": 1, "found": found}],
        "fights": [], "partial": false,
    });
    let answer = typed(json!({"now": now, "explanations": [explanation]}));
    let page = plain(&why(&answer, &kinds()));
    for expected in [
        "; it asked for no retry",
        r"triggered by op: a new\nmessage",
        r#"secrets in m where $.type is "tls": s"#,
    ] {
        assert!(page.contains(expected), "{page}");
    }
}

#[test]
fn history_folds_repeats_and_keeps_an_error_on_its_line() {
    let entry = |second: u8, cause: &str, error: Option<&str>, writes: &[&str]| {
        let at = format!("2026-01-01T03:00:0{second}Z");
        let write = |name: &&str| json!({"object": target(name), "action": "Updated"});
        let writes: Vec<_> = writes.iter().map(write).collect();
        let outcome = error.map_or("Succeeded", |_| "Failed");
        json!({
            "id": at, "primary": target("a"), "cause": {"kind": cause}, "outcome": outcome,
            "error": error, "startedAt": at, "endedAt": at, "writes": writes,
        })
    };
    let entries = [
        entry(1, "Timer", None, &[]),
        entry(2, "Timer", None, &[]),
        entry(3, "Timer", None, &["b", "c", "b", "d", "a"]),
        entry(4, "Retry", Some("no\u{1b}[2J\nmore"), &[]),
    ];
    let answer = typed(json!({
        "now": "2026-01-02T00:00:00Z", "object": target("a"), "entries": entries,
        "recording": true, "truncated": false, "partial": false,
    }));
    let page = plain(&history(&answer, &kinds()));
    let words = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(
        page.lines().map(words).collect::<Vec<_>>(),
        [
            "UTC OPERATOR OUTCOME TOOK CAUSE WROTE ERROR",
            "2026-01-01 03:00:02 op succeeded 0ms timer (2 runs since 2026-01-01 03:00:01) nothing",
            "2026-01-01 03:00:03 op succeeded 0ms timer target/a (updated), target/b (updated), target/c (updated) and 1 more",
            r"2026-01-01 03:00:04 op failed 0ms retry nothing no\u{1b}[2J…",
        ]
    );
}

#[test]
fn pausing_and_resuming_say_what_still_runs_or_waits() {
    let own = json!({"object": target("a"), "by": "ann", "since": null});
    for (resumed, pending, expected) in [
        (
            false,
            false,
            "operator op paused; 2 runs that are under way will finish\n",
        ),
        (
            true,
            false,
            "operator op resumed; 1 of its primaries is still paused\n",
        ),
        (
            false,
            true,
            "operator op paused; that is stored, but has not reached the indexers; see `knockon status`\n",
        ),
    ] {
        let change = json!({"operator": "op", "changed": true, "pauses": [own], "running": 2, "pending": pending});
        let answer = typed(json!({"now": "2026-01-02T00:00:00Z", "changes": [change]}));
        assert_eq!(plain(&pause_changes(&answer, resumed, &kinds())), expected);
    }
}
