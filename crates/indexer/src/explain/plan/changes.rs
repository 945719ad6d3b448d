//! The changes of one plan in order, and what each operator may be told of them.

use std::collections::{BTreeMap, BTreeSet};

use knockon_api::plan::mask::has_stand_ins;
use knockon_core::{Object, ObjectKey, Query, RunKey, TypeKey, Version};
use knockon_index::{Cascade, Collection, Index};
use knockon_kube::overlay::new_version;
use knockon_proto::v1::preview_response::{
    Planned,
    planned::{Gone, State},
};
use serde_json::json;

const STAND_IN: &str = "with a stand-in for each secret value that the plan changes";
const OTHER_VERSION: &str = "unconverted, in another API version than it was written in";
const AS_STORED: &str = "without the plan's change, since that is not among its declared inputs";

#[derive(Default)]
pub(super) struct Changes {
    pub cascade: Cascade,
    log: Vec<Entry>,
    /// Each object's last place in the log, by unversioned key.
    latest: BTreeMap<ObjectKey, usize>,
}

struct Entry {
    key: ObjectKey,
    state: State,
    /// The session that wrote it, and so has it already, unmasked.
    author: Option<usize>,
    /// Whether the plan has created the object.
    is_new: bool,
    is_terminating: bool,
    has_stand_ins: bool,
}

impl Changes {
    /// Returns the primaries that the change wakes.
    pub fn add(
        &mut self,
        index: &Index,
        key: &ObjectKey,
        (facts, state): (Option<Object>, State),
        is_creation: bool,
        author: Option<usize>,
    ) -> BTreeSet<RunKey> {
        let earlier = self.last(key);
        let entry = Entry {
            key: key.clone(),
            author,
            is_new: is_creation || earlier.is_some_and(|it| it.is_new),
            is_terminating: facts.as_ref().is_some_and(|it| it.terminating),
            has_stand_ins: matches!(&state, State::Masked(json) if has_stand_ins(json)),
            state,
        };
        self.latest.insert(key.unversioned(), self.log.len());
        self.log.push(entry);
        self.cascade.change(index, key, facts)
    }

    /// Takes one step towards the deletion of `object`.
    pub fn collect(
        &mut self,
        index: &Index,
        key: &ObjectKey,
        mut object: Object,
        step: Collection,
    ) -> BTreeSet<RunKey> {
        let change = match step {
            Collection::Remove => {
                self.cascade.note_gone(&object.uid);
                (None, State::Gone(Gone {}))
            }
            Collection::Mark => {
                let version = new_version();
                object.terminating = true;
                object.generation += u64::from(object.generation != 0);
                object.version = Version::from(version.as_str());
                (Some(object), State::Marked(version))
            }
        };
        self.add(index, key, change, false, None)
    }

    fn last(&self, key: &ObjectKey) -> Option<&Entry> {
        self.log.get(*self.latest.get(&key.unversioned())?)
    }

    /// Whether the object exists only in the plan.
    pub fn is_new(&self, key: &ObjectKey) -> bool {
        self.last(key).is_some_and(|it| it.is_new)
    }

    pub fn count(&self) -> usize {
        self.log.len()
    }

    /// What a session has to be told, which has heard of the first `heard` changes.
    pub fn news(
        &self,
        index: &Index,
        operator: &str,
        session: usize,
        heard: usize,
    ) -> Vec<Planned> {
        let unheard = self.log.iter().skip(heard);
        let foreign = unheard.filter(|it| it.author != Some(session));
        let planned = |entry: &Entry| {
            let (type_key, state) = match declared(index, operator, &entry.key) {
                Some(type_key) => (type_key, entry.state.clone()),
                None => (&entry.key.type_key, outline(entry)?),
            };
            Some(Planned {
                type_key: Some(type_key.into()),
                name: Some((&entry.key.name).into()),
                state: Some(state),
            })
        };
        foreign.filter_map(planned).collect()
    }

    /// The objects that a query of this session did not see as they will be, and why.
    pub fn caveats(
        &self,
        index: &Index,
        (operator, session): (&str, usize),
        (type_key, query): (&TypeKey, &Query),
        found: &[ObjectKey],
    ) -> Vec<(ObjectKey, &'static str)> {
        let concerned = self
            .latest
            .iter()
            .filter(|(key, _)| key.type_key.is_resource(type_key) && query.concerns(&key.name));
        let caveat = |(key, place): (&ObjectKey, &usize)| {
            let entry = self
                .log
                .get(*place)
                .filter(|it| it.author != Some(session))?;
            let has_body = matches!(entry.state, State::Whole(_) | State::Masked(_));
            let reason = match declared(index, operator, key) {
                None => AS_STORED,
                Some(_) if !has_body || !found.contains(key) => return None,
                Some(_) if entry.has_stand_ins => STAND_IN,
                Some(_) if entry.key.type_key != *type_key => OTHER_VERSION,
                Some(_) => return None,
            };
            Some((key.clone(), reason))
        };
        concerned.filter_map(caveat).collect()
    }
}

/// The type by which the operator may read the object. Sharing a plan grants nothing either.
fn declared<'a>(index: &'a Index, operator: &str, key: &'a ObjectKey) -> Option<&'a TypeKey> {
    let views = index.views_of(operator, &key.type_key);
    let covering = views
        .filter(|(type_key, view)| view.covers(&key.name) && index.is_synced(operator, type_key));
    covering
        .map(|it| it.0)
        .max_by_key(|it| **it == key.type_key)
}

/// That a namespace or a CRD comes or goes, which any writer finds out by writing.
fn outline(entry: &Entry) -> Option<State> {
    let mut metadata = json!({"name": *entry.key.name.name});
    match entry.state {
        _ if !entry.key.is_container() => return None,
        State::Gone(gone) => return Some(State::Gone(gone)),
        _ if entry.is_terminating => metadata["deletionTimestamp"] = json!("1970-01-01T00:00:00Z"),
        _ if entry.is_new => {}
        _ => return None,
    }
    let json = json!({"metadata": metadata}).to_string();
    Some(State::Whole(json.into()))
}
