//! What a plan has found, and how much of it the caller is shown.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use knockon_api::{
    explain::{ObjectRef, Primary},
    plan::{Action, Caveat, Change, Held, Outcome, Plan, Runs},
};
use knockon_core::{ObjectKey, RunKey};
use knockon_index::Collection;
use knockon_proto::v1::preview_request::Wrote;

use crate::explain::{Refusal, User};

/// Every key in it is unversioned.
#[derive(Default)]
pub(super) struct Report {
    /// In the order of their first runs.
    primaries: Vec<PrimaryReport>,
    places: BTreeMap<RunKey, usize>,
    /// The places of the primary that wrote each object last, and of that write.
    last_writes: HashMap<ObjectKey, (usize, usize)>,
    pub collected: BTreeMap<ObjectKey, Collection>,
    pub held: Vec<(ObjectKey, Vec<String>)>,
    pub limit: Option<String>,
    pub is_partial: bool,
}

pub(super) struct PrimaryReport {
    key: RunKey,
    cause: ObjectKey,
    pub outcome: Outcome,
    writes: Vec<(ObjectKey, Wrote)>,
    pub caveats: BTreeSet<(ObjectKey, &'static str)>,
    /// All that its runs have read or written, any of which an error can quote.
    pub used: BTreeSet<ObjectKey>,
}

impl Report {
    pub fn size(&self) -> usize {
        self.primaries.len()
    }

    pub fn primary(&mut self, key: &RunKey, cause: &ObjectKey) -> &mut PrimaryReport {
        let place = *self
            .places
            .entry(key.clone())
            .or_insert(self.primaries.len());
        if place == self.primaries.len() {
            self.primaries.push(PrimaryReport {
                key: key.clone(),
                cause: cause.unversioned(),
                outcome: Outcome::Succeeded,
                writes: Vec::new(),
                caveats: BTreeSet::new(),
                used: BTreeSet::new(),
            });
        }
        &mut self.primaries[place]
    }

    /// Says that a primary would run, and why the plan does not follow it.
    pub fn stop(&mut self, key: &RunKey, cause: &ObjectKey, reason: &str) {
        let reason = reason.into();
        self.primary(key, cause).outcome = Outcome::WouldRun { reason };
    }

    pub fn has_stopped(&self, key: &RunKey) -> bool {
        let outcome = self.places.get(key).map(|it| &self.primaries[*it].outcome);
        matches!(outcome, Some(Outcome::WouldRun { .. }))
    }

    /// Adds a write, or joins it to the last one of the object if that was by the same primary.
    pub fn wrote(&mut self, run: &RunKey, key: &ObjectKey, mut wrote: Wrote) {
        let Some(&place) = self.places.get(run) else {
            return;
        };
        let (primary, key) = (&mut self.primaries[place], key.unversioned());
        primary.used.insert(key.clone());
        // From here on, the run's own change tells what becomes of it.
        self.collected.remove(&key);
        match self.last_writes.get(&key) {
            // A replacement is shown as the deletion and the creation that it is.
            Some(&(by, number)) if by == place && !wrote.before.is_empty() => {
                let earlier = &mut primary.writes[number].1;
                wrote.before = earlier.before.clone();
                if wrote.unchecked.is_empty() {
                    wrote.unchecked = std::mem::take(&mut earlier.unchecked);
                }
                *earlier = wrote;
            }
            _ => {
                self.last_writes
                    .insert(key.clone(), (place, primary.writes.len()));
                primary.writes.push((key, wrote));
            }
        }
    }

    /// The plan as JSON, without the objects that the user may not get.
    pub async fn render(self, user: &mut User) -> Result<Vec<u8>, Refusal> {
        let reviewed = user.ask(|snapshot| {
            let subjects = self.primaries.iter().map(|it| snapshot.subject(&it.key));
            let subjects: Vec<_> = subjects.map(|it| Some(it?.unversioned())).collect();
            let named = subjects.iter().flatten().chain(self.named());
            let visible = named.filter(|it| snapshot.permissions.may_on("get", it));
            Ok((visible.cloned().collect(), subjects))
        });
        let (visible, subjects) = reviewed.await?;
        // The bodies may be large, and runs wait for this thread.
        let json = move || serde_json::to_vec(&self.cut(subjects, &visible));
        let json = tokio::task::spawn_blocking(json)
            .await
            .ok()
            .and_then(Result::ok);
        json.ok_or_else(|| Refusal::unavailable("the indexer cannot write out the plan"))
    }

    /// The objects on which it depends what is shown, apart from the primaries.
    fn named(&self) -> impl Iterator<Item = &ObjectKey> {
        let of_runs = self.primaries.iter().flat_map(|it| {
            let has_failed = matches!(it.outcome, Outcome::Failed { .. });
            let quotable = it.used.iter().filter(move |_| has_failed);
            let written = it.writes.iter().map(|it| &it.0);
            let caveats = it.caveats.iter().map(|it| &it.0);
            quotable.chain(written).chain(caveats).chain([&it.cause])
        });
        let held = self.held.iter().map(|it| &it.0);
        of_runs.chain(held).chain(self.collected.keys())
    }

    fn cut(self, subjects: Vec<Option<ObjectKey>>, visible: &BTreeSet<ObjectKey>) -> Plan {
        let mut plan = Plan {
            limit: self.limit,
            partial: self.is_partial,
            ..Plan::default()
        };
        let mut shown = |key: &ObjectKey| {
            plan.partial |= !visible.contains(key);
            visible.contains(key).then(|| ObjectRef::from(key))
        };
        for (primary, subject) in self.primaries.into_iter().zip(subjects) {
            if let Some(object) = subject.and_then(|it| shown(&it)) {
                plan.runs.push(primary.cut(object, &mut shown));
            }
        }
        for (key, step) in self.collected {
            plan.collected.extend(shown(&key).map(|object| Change {
                object,
                action: match step {
                    Collection::Mark => Action::Mark,
                    Collection::Remove => Action::Delete,
                },
                before: None,
                after: None,
                unchecked: None,
            }));
        }
        for (key, finalizers) in self.held {
            plan.held
                .extend(shown(&key).map(|object| Held { object, finalizers }));
        }
        plan.finish()
    }
}

impl PrimaryReport {
    fn cut(
        mut self,
        object: ObjectRef,
        shown: &mut impl FnMut(&ObjectKey) -> Option<ObjectRef>,
    ) -> Runs {
        if let Outcome::Failed { error } = &mut self.outcome {
            error.take_if(|_| self.used.iter().any(|it| shown(it).is_none()));
        }
        let change = |(key, wrote): (ObjectKey, Wrote)| {
            let states = [wrote.before, wrote.after].map(|it| serde_json::from_slice(&it).ok());
            let unchecked = Some(wrote.unchecked).filter(|it| !it.is_empty());
            Change::between(shown(&key)?, states, unchecked)
        };
        let changes = self.writes.into_iter().filter_map(change).collect();
        let caveats = self.caveats.into_iter().filter_map(|(key, reason)| {
            let (object, reason) = (shown(&key)?, reason.into());
            Some(Caveat { object, reason })
        });
        let (operator, caveats) = (self.key.operator.to_string(), caveats.collect());
        Runs {
            primary: Primary { operator, object },
            cause: shown(&self.cause),
            outcome: self.outcome,
            changes,
            caveats,
        }
    }
}
