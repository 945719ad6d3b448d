//! Each script lists every request that may be made, so it also shows what is not asked.

use knockon_core::{
    SyncState::{Failing, Forbidden, Listing},
    View,
};
use serde_json::json;

use super::{
    scripted::{
        Answer::{self, At, BrokenPage, Fail, Gone, Hang, Open, Page, Served},
        Exchange,
        Frame::{Added, End, Error, Unreadable},
        LIFETIME, Scripted,
    },
    *,
};

const SILENCE: Duration = Duration::from_secs(90);

/// What a list-and-watch did.
#[derive(Default)]
struct Seen {
    /// All but the stalls.
    events: Vec<String>,
    /// Each with the second in which it was announced.
    stalls: Vec<(u64, SyncState, String)>,
    pauses: Vec<Duration>,
}

impl Seen {
    /// Asserts that there was exactly one stall.
    #[track_caller]
    fn assert_stall(&self, second: u64, state: SyncState, cause: &str) {
        let is_it = matches!(&self.stalls[..], [it] if (it.0, it.1) == (second, state) && it.2.contains(cause));
        assert!(is_it, "{:?}", self.stalls);
    }
}

/// Follows a type until the script has ended and a minute has passed without an event.
async fn run_as(type_key: &TypeKey, view: View, start: Start, script: Vec<Exchange>) -> Seen {
    let (api, began, plan) = (Scripted::new(script), Instant::now(), WatchPlan::of(view));
    let config = Config {
        type_key,
        plan: &plan,
        fits: Box::new(|_| true),
        silence_timeout: SILENCE,
    };
    let (mut events, mut seen) = (
        follow(api.clone(), config, start, began).boxed(),
        Seen::default(),
    );
    loop {
        let Ok(event) = timeout(Duration::from_mins(1), events.next()).await else {
            let Some(request) = api.awaited() else {
                seen.pauses = api.pauses();
                return seen;
            };
            assert!(began.elapsed() < Duration::from_hours(1), "no {request}");
            continue;
        };
        seen.events.push(match event.unwrap() {
            Event::Listed(version, objects) => {
                let names: Vec<_> = objects.keys().map(|it| &*it.name).collect();
                format!("listed {}: {}", version, names.join(" "))
            }
            Event::Changed(version, name, ..) => format!("changed {}: {}", version, name.name),
            Event::Advanced(version) => format!("at {version}"),
            Event::NotServed => "not served".into(),
            Event::Stalled(state, message) => {
                seen.stalls
                    .push((began.elapsed().as_secs(), state, message));
                continue;
            }
        });
    }
}

fn custom_type() -> TypeKey {
    TypeKey::local("example.dev", "v1", "things")
}

async fn run(start: Start, script: Vec<Exchange>) -> Seen {
    let key = custom_type();
    run_as(&key, View::unrestricted(&key), start, script).await
}

/// Starts from version 5.
async fn resume(script: Vec<Exchange>) -> Seen {
    run(Start::Watch(Version::from(5)), script).await
}

fn refuse(code: u16) -> Answer {
    let status = serde_json::from_value(json!({"code": code, "message": "refused"}));
    Fail(ApiError::Status(status.unwrap()))
}

fn quiet() -> Answer {
    Open(Vec::new())
}

#[tokio::test(start_paused = true)]
async fn a_list_is_reported_whole_and_then_watched_from_its_version() {
    let seen = run(
        Start::List,
        vec![
            ("list", Page(&["a"], 5, "2")),
            ("list 2", Page(&["b"], 5, "")),
            ("watch 5", Open(vec![(2, Added("c", 6))])),
        ],
    )
    .await;
    assert_eq!(seen.events, ["listed 5: a b", "at 5", "changed 6: c"]);
    assert_eq!(seen.stalls, []);
}

#[tokio::test(start_paused = true)]
async fn an_expired_version_leads_to_a_list_and_is_no_failure() {
    for expiry in [refuse(410), Open(vec![(0, Error(410))])] {
        let seen = resume(vec![
            ("version", At(9)),
            ("watch 5", expiry),
            ("list", Page(&["b"], 9, "")),
            ("watch 9", quiet()),
        ])
        .await;
        assert!(
            seen.events
                .ends_with(&["listed 9: b".into(), "at 9".into()])
        );
        assert_eq!(seen.stalls, []);
    }
}

#[tokio::test(start_paused = true)]
async fn a_throttled_page_is_retried_as_told_and_the_list_goes_on() {
    let status = serde_json::from_value(json!({"code": 429, "details": {"retryAfterSeconds": 2}}));
    let seen = run(
        Start::List,
        vec![
            ("list", Page(&["a"], 5, "2")),
            ("list 2", Fail(ApiError::Status(status.unwrap()))),
            ("list 2", Page(&["b"], 5, "")),
            ("watch 5", quiet()),
        ],
    )
    .await;
    assert!(
        seen.pauses[1] >= Duration::from_secs(2),
        "{:?}",
        seen.pauses
    );
    assert_eq!(seen.events, ["listed 5: a b", "at 5"]);
    assert_eq!(seen.stalls, []);
}

#[tokio::test(start_paused = true)]
async fn a_page_that_breaks_off_is_retried_and_leaves_no_stale_object() {
    let seen = run(
        Start::List,
        vec![
            ("list", BrokenPage(&["deleted"])),
            ("list", Page(&["a"], 5, "2")),
            ("list 2", BrokenPage(&["b"])),
            ("list 2", Page(&["b", "c"], 5, "")),
            ("watch 5", quiet()),
        ],
    )
    .await;
    assert_eq!(seen.events, ["listed 5: a b c", "at 5"]);
}

#[tokio::test(start_paused = true)]
async fn part_of_a_list_is_never_reported_and_a_page_that_keeps_failing_restarts_it() {
    let mut script = vec![("list", Page(&["a"], 5, "2"))];
    script.extend((0..=PAGE_ATTEMPTS).map(|_| ("list 2", refuse(500))));
    script.extend([("list", Page(&["b"], 9, "")), ("watch 9", quiet())]);
    let seen = run(Start::List, script).await;
    assert_eq!(seen.events, ["listed 9: b", "at 9"]);
    seen.assert_stall(0, Failing, "cannot list: refused (500)");
}

#[tokio::test(start_paused = true)]
async fn a_404_that_discovery_confirms_empties_the_type_until_it_is_served_again() {
    let seen = run(
        Start::List,
        vec![
            ("list", refuse(404)),
            ("confirm", Gone),
            ("discover", Served(false)),
            ("discover", Served(true)),
            ("list", Page(&["a"], 5, "")),
            ("watch 5", quiet()),
        ],
    )
    .await;
    assert_eq!(seen.events, ["not served", "listed 5: a", "at 5"]);
    assert_eq!(seen.stalls, []);
}

#[tokio::test(start_paused = true)]
async fn a_404_that_discovery_does_not_confirm_fails_the_type_and_empties_nothing() {
    let no_discovery = ApiError::Discovery(Box::new(ApiError::Malformed));
    for (error, cause) in [
        (ApiError::StrayNotFound, "although discovery lists"),
        (no_discovery, "discovery does not answer"),
    ] {
        let seen = resume(vec![
            ("version", refuse(404)),
            ("confirm", Fail(error)),
            ("list", Hang),
        ])
        .await;
        assert_eq!(seen.events, [""; 0]);
        seen.assert_stall(3, Failing, cause);
    }
}

#[tokio::test(start_paused = true)]
async fn a_retired_version_names_those_that_are_served_and_keeps_its_objects() {
    let retired = || {
        Fail(ApiError::OtherVersions {
            resource: "things".into(),
            version: "v1".into(),
            served: vec!["v2".into()],
        })
    };
    let mut script = Vec::new();
    for _ in 0..5 {
        script.extend([("list", refuse(404)), ("confirm", retired())]);
    }
    script.extend([("list", Page(&["a"], 9, "")), ("watch 9", quiet())]);
    let seen = run(Start::List, script).await;
    assert_eq!(seen.events, ["listed 9: a", "at 9"]);
    seen.assert_stall(3, Failing, "only in v2");
}

#[tokio::test(start_paused = true)]
async fn throttled_watches_fail_the_type_and_resume_without_a_list() {
    let mut script = Vec::new();
    for _ in 0..5 {
        script.extend([("version", At(5)), ("watch 5", refuse(429))]);
    }
    script.extend([("version", At(5)), ("watch 5", quiet())]);
    let seen = resume(script).await;
    assert_eq!(seen.events, ["at 5"]);
    seen.assert_stall(3, Failing, "cannot watch: refused (429)");
}

#[tokio::test(start_paused = true)]
async fn failed_watches_back_off_and_cost_one_list_once_a_watch_works() {
    let mut script = vec![("version", At(5))];
    script.extend((0..4).map(|_| ("watch 5", refuse(502))));
    script.extend([
        ("watch 5", quiet()),
        ("list", Page(&["a"], 9, "")),
        ("watch 9", quiet()),
    ]);
    let seen = resume(script).await;
    assert!(seen.pauses[1..5].is_sorted() && seen.pauses[4] >= Duration::from_secs(2));
    assert_eq!(seen.events, ["listed 9: a", "at 9"]);
    seen.assert_stall(0, Failing, "(502)");
}

#[tokio::test(start_paused = true)]
async fn a_restored_etcd_is_listed_instead_of_watched() {
    let seen = resume(vec![
        ("version", At(3)),
        ("list", Page(&["a"], 3, "")),
        ("watch 3", quiet()),
    ])
    .await;
    assert_eq!(seen.events, ["listed 3: a", "at 3"]);
}

#[tokio::test(start_paused = true)]
async fn a_silent_watch_is_reopened_from_its_last_version() {
    let seen = resume(vec![
        ("version", At(5)),
        ("watch 5", Open(vec![(2, Added("a", 6))])),
        ("version", At(6)),
        ("watch 6", quiet()),
    ])
    .await;
    assert_eq!(seen.pauses[1].as_secs(), 2 + SILENCE.as_secs());
    assert_eq!(seen.events, ["at 5", "changed 6: a", "at 6"]);
    assert_eq!(seen.stalls, []);
}

#[tokio::test(start_paused = true)]
async fn unreadable_protobuf_falls_back_to_json_for_good() {
    let seen = resume(vec![
        ("version", At(5)),
        ("watch 5", Open(vec![(2, Unreadable)])),
        ("version", At(6)),
        (
            "watch 5 json",
            Open(vec![(0, Added("a", 6)), (LIFETIME, End)]),
        ),
        ("version", At(6)),
        ("watch 6 json", quiet()),
    ])
    .await;
    assert_eq!(seen.events, ["at 5", "at 5", "changed 6: a", "at 6"]);
    assert_eq!(seen.stalls, []);
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_a_crd_edit_ends_early_leads_to_a_list() {
    let seen = resume(vec![
        ("version", At(5)),
        ("watch 5", Open(vec![(5, End)])),
        ("list", Page(&["a"], 5, "")),
        ("watch 5", quiet()),
    ])
    .await;
    assert_eq!(seen.events, ["at 5", "listed 5: a", "at 5"]);
}

#[tokio::test(start_paused = true)]
async fn a_built_in_type_resumes_without_a_list_when_its_watch_ends_early() {
    let script = vec![
        ("version", At(5)),
        ("watch 5", Open(vec![(5, End)])),
        ("version", At(5)),
        ("watch 5", quiet()),
    ];
    let key = TypeKey::local("apps", "v1", "deployments");
    let seen = run_as(
        &key,
        View::unrestricted(&key),
        Start::Watch(Version::from(5)),
        script,
    )
    .await;
    assert_eq!(seen.events, ["at 5", "at 5"]);
}

#[tokio::test(start_paused = true)]
async fn a_request_that_hangs_is_announced_after_ten_seconds() {
    let listing = run(Start::List, vec![("list", Hang)]).await;
    listing.assert_stall(10, Listing, "to finish a list");
    let resuming = resume(vec![("version", At(5)), ("watch 5", Hang)]).await;
    resuming.assert_stall(10, Failing, "not answering in time");
}

#[tokio::test(start_paused = true)]
async fn a_refusal_of_access_is_announced_at_once() {
    let seen = run(Start::List, vec![("list", refuse(403)), ("list", Hang)]).await;
    seen.assert_stall(0, Forbidden, "(403)");
}

#[tokio::test(start_paused = true)]
async fn a_type_that_nobody_may_read_is_emptied_without_a_request() {
    let key = custom_type();
    let seen = run_as(&key, View::empty(&key), Start::List, vec![]).await;
    assert_eq!(seen.events, ["not served"]);
}
