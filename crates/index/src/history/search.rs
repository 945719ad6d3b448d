//! Finding an object's runs, and the runs that led to them or followed from them.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use knockon_core::{Digest, ObjectKey, PastRun, RunKey, Time};

use crate::explain::writers::{WriteKeys, key_of, place};

/// How far a cascade is followed in each direction.
const MAX_DEPTH: usize = 32;
/// How many writes the runs of an object, and those of its cascade, may have between them.
const MAX_WRITES: usize = 20_000;
/// How many runs may be looked at to find the writers of one round of changes.
const MAX_CANDIDATES: usize = 10_000;

/// Where the runs are stored.
pub trait Archive {
    /// The latest `most` of the runs that ended at or after `since` and are `wanted`, or more. Only
    /// runs with one of these [`tags`] can be wanted.
    fn find(
        &self,
        tags: &BTreeSet<u32>,
        since: Time,
        most: usize,
        wanted: &dyn Fn(&PastRun) -> bool,
    ) -> Vec<PastRun>;
}

/// Short hashes of all that a run is looked up by. They are stored, so they must not change.
pub fn tags(run: &PastRun) -> impl Iterator<Item = u32> {
    let objects = places(run).map(|it| object_tag(it, run.is_idle()));
    let writes = run.writes.iter().map(|it| write_tag(key_of(it)));
    let causes = woken_by(run).map(wake_tag).chain(cause(run).map(cause_tag));
    objects.chain(writes).chain(causes)
}

/// Tells a run from every other.
pub fn id(run: &PastRun) -> Digest {
    Digest::of(&*run.key.operator)
        .text(&run.key.primary.namespace)
        .text(&run.key.primary.name)
        .number(run.started_at.0)
        .number(run.ended_at.0)
}

/// Tells the change that woke a run from every other, if its version is known.
pub fn change_id(run: &PastRun) -> Option<Digest> {
    let version = &run.change.as_ref()?.version;
    Some(cause(run)?.version(version)).filter(|_| !version.is_empty())
}

fn tag(digest: Digest, kind: u64) -> u32 {
    let [a, b, c, d, ..] = digest.number(kind).0.to_le_bytes();
    u32::from_le_bytes([a, b, c, d])
}

fn object_tag(place: Digest, idle: bool) -> u32 {
    tag(place, idle.into())
}

fn write_tag(write: Digest) -> u32 {
    tag(write, 2)
}

fn wake_tag(write: Digest) -> u32 {
    tag(write, 3)
}

fn cause_tag(place: Digest) -> u32 {
    tag(place, 4)
}

/// The object whose change woke it.
fn cause(run: &PastRun) -> Option<Digest> {
    let key = &run.change.as_ref()?.key;
    Some(place(&key.type_key, &key.name))
}

/// Its primary, and what it wrote.
fn places(run: &PastRun) -> impl Iterator<Item = Digest> {
    let written = run.writes.iter().map(|it| &it.key);
    let objects = written.chain([&run.subject]);
    objects.map(|it| place(&it.type_key, &it.name))
}

/// The keys that the write which woke it can have.
fn woken_by(run: &PastRun) -> impl Iterator<Item = Digest> {
    run.change.iter().flat_map(|change| {
        let keys = WriteKeys::of(change).0.into_iter();
        keys.zip([&change.version, &change.previous])
            .filter_map(|(key, version)| (!version.is_empty()).then_some(key))
    })
}

/// A question to an [`Archive`].
#[derive(Debug)]
pub struct Search {
    /// The primary or the object written, at any API version.
    pub object: ObjectKey,
    /// Only runs that ended at or after this time.
    pub since: Time,
    /// How many runs to find at most. Idle ones are left out first, and then the oldest.
    pub limit: usize,
    /// How many further runs to find, of those that led to these or followed from them.
    pub cascade_limit: usize,
    /// Whether the runs that its changes woke count as the object's too.
    pub woken: bool,
}

/// A run, and where it came from.
#[derive(Debug)]
pub struct Linked {
    /// The run.
    pub run: PastRun,
    /// The [`id`], key and subject of the run whose write woke it.
    pub waker: Option<(Digest, RunKey, ObjectKey)>,
}

/// The answer to a [`Search`]. Each list has the oldest first.
#[derive(Debug, Default)]
pub struct Found {
    /// The runs that had the object as their primary, or wrote it.
    pub runs: Vec<Linked>,
    /// The others that led to those or followed from them.
    pub cascade: Vec<Linked>,
    /// Whether there were too many.
    pub truncated: bool,
}

impl Search {
    /// Answers it.
    pub fn run(&self, archive: &impl Archive) -> Found {
        let object = place(&self.object.type_key, &self.object.name);
        let mut selection = Selection::default();
        selection.make_room(self.limit);
        let mut runs = Vec::new();
        for idle in [false, true] {
            let woke = |it: &PastRun| self.woken && cause(it) == Some(object);
            let wanted = |it: &PastRun| {
                it.is_idle() == idle && (woke(it) || places(it).any(|it| it == object))
            };
            let mut tags = BTreeSet::from([object_tag(object, idle)]);
            tags.extend(self.woken.then(|| cause_tag(object)));
            runs.extend(selection.take(archive.find(&tags, self.since, self.limit + 1, &wanted)));
        }
        let (runs, wakers) = link(archive, runs);
        let mut cascade = Vec::new();
        if self.cascade_limit > 0 {
            selection.make_room(self.cascade_limit);
            cascade = ancestors(archive, wakers, &mut selection);
            cascade.extend(descendants(archive, &runs, &mut selection));
        }
        let [runs, cascade] = [runs, cascade].map(|mut list| {
            list.sort_by_key(|it| (it.run.ended_at, it.run.started_at));
            list
        });
        Found {
            runs,
            cascade,
            truncated: selection.truncated,
        }
    }
}

/// The runs chosen so far, and how many more there is room for.
#[derive(Default)]
struct Selection {
    ids: HashSet<Digest>,
    runs_left: usize,
    writes_left: usize,
    truncated: bool,
}

impl Selection {
    fn make_room(&mut self, runs: usize) {
        (self.runs_left, self.writes_left) = (runs, MAX_WRITES);
    }

    /// The latest of these that are new and fit. A batch that was sent again is stored twice.
    fn take(&mut self, mut runs: Vec<PastRun>) -> Vec<PastRun> {
        runs.sort_by_key(|it| std::cmp::Reverse((it.ended_at, it.started_at)));
        runs.retain(|run| {
            if self.ids.contains(&id(run)) {
                return false;
            }
            if self.runs_left == 0 || self.writes_left < run.writes.len() {
                (self.runs_left, self.truncated) = (0, true);
                return false;
            }
            self.runs_left -= 1;
            self.writes_left -= run.writes.len();
            self.ids.insert(id(run))
        });
        runs
    }
}

/// Finds the run that woke each of these. Returns those too.
fn link(archive: &impl Archive, runs: Vec<PastRun>) -> (Vec<Linked>, Vec<PastRun>) {
    let keys: HashSet<_> = runs.iter().flat_map(woken_by).collect();
    let tags = keys.iter().copied().map(write_tag).collect();
    let wrote_one = |it: &PastRun| it.writes.iter().any(|it| keys.contains(&key_of(it)));
    let candidates = archive.find(&tags, Time(0), MAX_CANDIDATES, &wrote_one);
    let mut writers: HashMap<_, Vec<_>> = HashMap::new();
    for candidate in &candidates {
        let written = candidate.writes.iter().map(key_of);
        for key in written.filter(|it| keys.contains(it)) {
            writers.entry(key).or_default().push(candidate);
        }
    }
    let mut wakers = BTreeMap::new();
    let linked = runs.into_iter().map(|run| {
        let candidates = woken_by(&run).filter_map(|it| writers.get(&it)).flatten();
        let waker = waker(&run, candidates.copied()).map(|it| {
            wakers.insert(id(it), it);
            (id(it), it.key.clone(), it.subject.clone())
        });
        Linked { run, waker }
    });
    (linked.collect(), wakers.into_values().cloned().collect())
}

/// A write that changes nothing is answered with someone else's version, so several runs can seem
/// to have made one change. The first did, unless it came too late to be the cause.
fn waker<'a>(run: &PastRun, writers: impl Iterator<Item = &'a PastRun>) -> Option<&'a PastRun> {
    let named = run.change.as_ref()?.writer.as_ref();
    let may_have_woken = |it: &&PastRun| match named {
        // The clocks of two indexers can differ, so only a primary's own runs go by the time.
        Some(named) if *named != run.key => it.key == *named,
        _ => named.is_none_or(|named| it.key == *named) && it.started_at < run.started_at,
    };
    writers
        .filter(may_have_woken)
        .min_by_key(|it| it.started_at)
}

fn ancestors(
    archive: &impl Archive,
    mut wakers: Vec<PastRun>,
    selection: &mut Selection,
) -> Vec<Linked> {
    let mut found = Vec::new();
    for _ in 0..MAX_DEPTH {
        let (linked, next) = link(archive, selection.take(wakers));
        found.extend(linked);
        wakers = next;
    }
    selection.truncated |= wakers.iter().any(|it| !selection.ids.contains(&id(it)));
    found
}

fn descendants(archive: &impl Archive, roots: &[Linked], selection: &mut Selection) -> Vec<Linked> {
    let mut found: Vec<Linked> = Vec::new();
    let mut generation = woken(archive, roots, selection);
    for _ in 1..MAX_DEPTH {
        let next = woken(archive, &generation, selection);
        found.append(&mut generation);
        generation = next;
    }
    selection.truncated |= !generation.is_empty();
    found.append(&mut generation);
    found
}

/// The runs that these woke, apart from those chosen already.
fn woken(archive: &impl Archive, wakers: &[Linked], selection: &mut Selection) -> Vec<Linked> {
    let writes = wakers.iter().flat_map(|it| &it.run.writes);
    let keys: HashSet<_> = writes.map(key_of).collect();
    let tags = keys.iter().copied().map(wake_tag).collect();
    let wanted = |it: &PastRun| {
        woken_by(it).any(|key| keys.contains(&key)) && !selection.ids.contains(&id(it))
    };
    let runs = archive.find(&tags, Time(0), selection.runs_left + 1, &wanted);
    let ids: HashSet<_> = wakers.iter().map(|it| id(&it.run)).collect();
    let (mut linked, _) = link(archive, selection.take(runs));
    linked.retain(|it| it.waker.as_ref().is_some_and(|it| ids.contains(&it.0)));
    linked
}
