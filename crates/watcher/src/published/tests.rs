use knockon_core::{Summary, View};

use super::*;

fn key() -> TypeKey {
    TypeKey::local("", "v1", "things")
}

/// A plan for these namespaces, with a declaration named after each.
fn plan(namespaces: &[&str]) -> WatchPlan {
    let mut plan = WatchPlan::of(View::empty(&key()));
    for &namespace in namespaces {
        plan.view.filters.insert(knockon_core::Filter {
            namespaces: [namespace.to_owned()].into(),
            ..Default::default()
        });
        plan.covers.push(Coverage {
            uid: namespace.into(),
            generation: 1,
        });
    }
    plan
}

fn object(namespace: &str, name: u64, at: u64) -> (ObjectName, Arc<Object>) {
    let name = ObjectName::new(namespace, &name.to_string());
    let object = Object {
        name: name.clone(),
        version: Version::from(at),
        ..Object::default()
    };
    (name, Arc::new(object))
}

fn change(name: ObjectName, object: Option<Arc<Object>>, at: u64) -> Change {
    Change {
        version: Version::from(at),
        name,
        object,
        origin: Origin::default(),
    }
}

/// A reader of STATE, which checks every summary that it is told.
#[derive(Default)]
struct Reader {
    objects: BTreeMap<ObjectName, Arc<Object>>,
    summary: Summary,
    checkpoint: Checkpoint,
}

impl Reader {
    /// Returns the version that the record says has been reached, if any.
    fn read(&mut self, record: Record) -> Option<u64> {
        let progress = match record {
            Record::Delta(_, delta) => {
                let new = delta.object.as_deref().map(Object::fingerprint);
                let old = match delta.object {
                    Some(object) => self.objects.insert(delta.name, object),
                    None => self.objects.remove(&delta.name),
                };
                self.summary
                    .replace(old.as_deref().map(Object::fingerprint), new);
                delta.progress?
            }
            Record::Checkpoint(_, checkpoint) => {
                self.checkpoint = checkpoint;
                self.checkpoint.progress.clone()
            }
            _ => return None,
        };
        assert_eq!(progress.summary, self.summary);
        Some(progress.version.position())
    }
}

fn synced(plan: &WatchPlan) -> (PublishedState, Reader) {
    let (mut state, mut reader) = (PublishedState::new(key(), 0), Reader::default());
    let listed = state.apply(Event::Listed(Version::from(1), BTreeMap::new()), plan);
    for record in listed.into_iter().flatten() {
        reader.read(record);
    }
    (state, reader)
}

#[test]
fn a_batch_has_one_delta_per_object_and_claims_only_versions_that_it_has_reached() {
    let mut random = fastrand::Rng::with_seed(1);
    let (mut state, mut reader) = synced(&plan(&["a"]));
    let mut history = vec![BTreeMap::new(); 2];
    for _ in 0..500 {
        let mut changes = Vec::new();
        for _ in 0..random.usize(1..8) {
            let (mut objects, at) = (history.last().unwrap().clone(), history.len() as u64);
            let (name, object) = object("a", random.u64(..4), at);
            let object = Some(object).filter(|_| random.u8(..3) > 0);
            match object.clone() {
                Some(object) => objects.insert(name.clone(), object),
                None => objects.remove(&name),
            };
            history.push(objects);
            changes.push(change(name, object, at));
        }
        let (mut names, mut reached) = (Vec::new(), Some(0));
        for record in state.apply_changes(changes) {
            if let Record::Delta(_, delta) = &record {
                assert!(!names.contains(&delta.name));
                names.push(delta.name.clone());
            }
            reached = reader.read(record);
            if let Some(reached) = reached {
                assert_eq!(reader.objects, history[usize::try_from(reached).unwrap()]);
            }
        }
        assert!(reached.is_some(), "a successor would have to list");
        assert_eq!(Some(&reader.objects), history.last());
    }
}

#[test]
fn a_wider_list_is_published_between_changes_and_covers_the_newcomer_last() {
    let (narrow, wide) = (plan(&["a"]), plan(&["a", "b"]));
    let (mut state, mut reader) = synced(&narrow);
    let mut listed: BTreeMap<_, _> = (0..2000).map(|n| object("b", n, 1)).collect();
    listed.extend([object("a", 0, 5)]);
    let mut read = |batches: Vec<Batch>| {
        for record in batches.into_iter().flatten() {
            if reader.read(record) >= Some(5) {
                assert!(reader.objects.contains_key(&ObjectName::new("a", "0")));
            }
            assert_eq!(reader.checkpoint.state, SyncState::Synced);
            assert!(reader.checkpoint.covers.contains(&narrow.covers[0]));
            assert!(reader.checkpoint.covers.len() == 1 || reader.objects.len() == 2000);
        }
    };
    read(state.adopt(Version::from(5), listed, &wide));
    read(state.backfill(&wide));
    // Neither plan may be resumed as if it were whole.
    assert_eq!(
        [&narrow, &wide].map(|it| state.start(it)),
        [Start::List, Start::List]
    );

    let deletion = change(ObjectName::new("b", "999"), None, 6);
    read(vec![state.apply_changes(vec![deletion])]);
    while state.is_backfilling() {
        read(vec![vec![state.checkpoint(&wide)]]);
        read(state.backfill(&wide));
    }
    assert_eq!(reader.checkpoint.covers, wide.covers);
    assert_eq!(state.start(&wide), Start::Watch(Version::from(6)));
}

#[test]
fn a_list_that_is_behind_a_bookmark_is_not_taken_for_a_restore() {
    let (mut state, mut reader) = synced(&plan(&["a"]));
    let wide = plan(&["a", "b"]);
    state.apply(Event::Advanced(Version::from(9)), &plan(&["a"]));
    state.adopt(Version::from(5), BTreeMap::new(), &wide);
    state.apply(Event::Advanced(Version::from(5)), &wide);
    assert_eq!(reader.read(state.checkpoint(&wide)), Some(9));
    assert_eq!(reader.checkpoint.epoch, 0);
}

#[test]
fn a_list_is_a_relist_only_after_a_watch_has_worked() {
    let plan = plan(&["a"]);
    let (mut state, _) = synced(&plan);
    let listed = Event::Listed(Version::from(2), BTreeMap::new());
    assert!(!state.is_relist(&listed, &plan));
    state.apply(Event::Advanced(Version::from(1)), &plan);
    assert!(state.is_relist(&listed, &plan));
}

fn stated(state: &mut PublishedState, plan: &WatchPlan) -> Checkpoint {
    match state.checkpoint(plan) {
        Record::Checkpoint(_, checkpoint) => checkpoint,
        other => panic!("{other:?}"),
    }
}

#[test]
fn a_late_type_fails_until_it_has_caught_up_and_hides_no_other_failure() {
    let plan = plan(&["a"]);
    let (mut state, _) = synced(&plan);
    assert_eq!(state.set_late(true).len(), 1);
    assert_eq!(stated(&mut state, &plan).state, SyncState::Failing);
    state.set_late(false);
    assert_eq!(stated(&mut state, &plan).state, SyncState::Synced);

    state.apply(Event::Stalled(SyncState::Failing, "429".into()), &plan);
    state.set_late(true);
    state.set_late(false);
    assert_eq!(stated(&mut state, &plan).message, "429");
}

#[test]
fn a_type_is_said_to_be_sensitive_before_any_object_loses_its_links() {
    let (plain, mut sensitive) = (plan(&["a"]), plan(&["a"]));
    sensitive.view.sensitive = true;
    let (mut state, _) = synced(&plain);
    state.inherit_for(&sensitive).unwrap();
    assert!(stated(&mut state, &sensitive).sensitive);
}
