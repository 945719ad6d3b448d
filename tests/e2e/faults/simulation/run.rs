//! One run, both its ends, around the real [`Ledger`].

use std::{sync::Arc, time::Duration};

use knockon_index::{Answer, Forecast, Ledger};
use knockon_model::{
    CLAIM_LENGTH, Ending, Object, ObjectName, Outcome, Query, Record, RunKey, Time, Version, Write,
};

use super::{
    World,
    bus::{self, Failure},
    cluster::{Kind, set_value, value_of, wanted},
    indexer::Indexer,
    rollout::Terms,
};
use crate::faults::checks;

pub struct Run {
    key: RunKey,
    terms: Terms,
    /// The indexer that serves it, and that indexer's life.
    served_by: (usize, u32),
    /// That of the bus which holds its claim.
    bus_incarnation: u32,
    ledger: Option<Ledger>,
    /// A run reads only before it writes, so they stand for as long as it takes.
    forecasts: Vec<Forecast>,
    judged_at: u64,
    claim: u64,
    /// When the last confirmed claim or renewal was sent.
    claimed_at: Time,
    phase: Phase,
    /// Its place in the history.
    number: usize,
    primary: Option<Arc<Object>>,
    wanted: String,
}

enum Phase {
    Claim { replaces: u64, retried: bool },
    CatchUp(u64),
    ReadPrimary,
    ReadInput,
    ReadChildren,
    Send(Object, Option<Version>),
    Await(Request),
    End(Ending),
}

/// A write on its way to the API server.
#[derive(Clone)]
pub struct Request {
    run: usize,
    bus_incarnation: u32,
    object: Object,
    /// `None` for a create.
    based_on: Option<Version>,
}

impl Run {
    pub fn admit(world: &mut World, indexer: &Indexer, number: usize, key: RunKey) -> Option<Self> {
        let revision = world.random.choice(world.rollout.present())?;
        let Some(ledger) = indexer.index.admit(&key, &revision.into(), world.now) else {
            if (indexer.index).is_misdelivered(&key, &revision.into(), world.now) {
                world.offer(&key);
            }
            return None;
        };
        let generation = indexer.index.report(&key.operator)?.object.generation;
        Some(Self {
            terms: world.rollout.terms(revision, generation),
            key,
            served_by: (number, indexer.life),
            bus_incarnation: indexer.bus_incarnation,
            judged_at: indexer.index.applied(),
            claim: 0,
            claimed_at: world.now,
            phase: Phase::Claim {
                replaces: ledger.replaces(),
                retried: false,
            },
            ledger: Some(ledger),
            forecasts: Vec::new(),
            number: 0,
            primary: None,
            wanted: String::new(),
        })
    }

    /// Returns whether the run goes on.
    pub fn step(&mut self, world: &mut World, indexers: &[Indexer]) -> bool {
        let indexer = &indexers[self.served_by.0];
        let connected = indexer.life == self.served_by.1;
        let started = !matches!(self.phase, Phase::Claim { .. } | Phase::CatchUp(_));
        let holds = world.now < self.claimed_at + CLAIM_LENGTH;
        // A replica that has not heard of a broken stream writes for as long as its claim holds.
        let writing = matches!(self.phase, Phase::Send(..)) && holds;
        let renewal_due = started && world.now > self.claimed_at + Duration::from_secs(1);
        let next = if writing || (connected && !renewal_due) {
            self.advance(world, indexer)
        } else if connected && indexer.bus_incarnation == world.bus.incarnation {
            self.renew(world)
        } else {
            None
        };
        next.is_some()
    }

    fn renew(&mut self, world: &mut World) -> Option<()> {
        let record = Record::Claim(self.key.clone(), self.ledger.as_ref()?.claim());
        self.claim = world.publish(record, self.claim).ok()?;
        self.claimed_at = world.now;
        Some(())
    }

    fn advance(&mut self, world: &mut World, indexer: &Indexer) -> Option<()> {
        self.phase = match std::mem::replace(&mut self.phase, Phase::ReadPrimary) {
            Phase::Claim { replaces, retried } => self.claim(world, replaces, retried)?,
            Phase::CatchUp(start) if indexer.index.applied() < start => Phase::CatchUp(start),
            Phase::CatchUp(_) => self.start(world, indexer)?,
            Phase::ReadPrimary => {
                let query = Query::Get(self.key.primary.clone());
                self.primary = self.read(world, indexer, Kind::Primary, query)?.pop();
                self.primary
                    .as_ref()
                    .map_or(Phase::End(Ending::default()), |_| Phase::ReadInput)
            }
            Phase::ReadInput => {
                let query = Query::Get(ObjectName::new("", value_of(self.primary.as_ref()?)));
                let input = self.read(world, indexer, Kind::Input, query)?.pop();
                self.wanted = wanted(input.as_deref(), self.terms.revision);
                Phase::ReadChildren
            }
            Phase::ReadChildren => self.decide(world, indexer)?,
            Phase::Send(object, based_on) => {
                let (what, begun) = ("child".into(), world.moment);
                let write = checks::Write {
                    what,
                    begun,
                    answered: None,
                };
                world.history.runs[self.number].writes.push(write);
                let request = Request {
                    run: self.number,
                    bus_incarnation: self.bus_incarnation,
                    object,
                    based_on,
                };
                world.cluster.in_flight.push_back(request.clone());
                Phase::Await(request)
            }
            Phase::Await(request) => self.hear(world, indexer, request)?,
            Phase::End(ending) => {
                let receipt = self
                    .ledger
                    .take()?
                    .close(&indexer.index, ending, world.now, |_| true);
                let _ = world.publish(Record::Receipt(self.key.clone(), receipt), self.claim);
                return None;
            }
        };
        Some(())
    }

    fn claim(&mut self, world: &mut World, replaces: u64, retried: bool) -> Option<Phase> {
        let record = Record::Claim(self.key.clone(), self.ledger.as_ref()?.claim());
        match world.publish(record, replaces) {
            Ok(sequence) => {
                self.claim = sequence;
                let start = self.ledger.as_ref()?.starts_at(sequence, replaces);
                (sequence > self.judged_at).then_some(Phase::CatchUp(start))
            }
            Err(Failure::Refused) if !retried => {
                let replaces = world.bus.last(&bus::run_of(&self.key));
                (replaces <= self.judged_at).then_some(Phase::Claim {
                    replaces,
                    retried: true,
                })
            }
            Err(_) => None,
        }
    }

    fn start(&mut self, world: &mut World, indexer: &Indexer) -> Option<Phase> {
        if world.now >= self.claimed_at + CLAIM_LENGTH {
            (indexer.bus_incarnation == world.bus.incarnation).then_some(())?;
            self.renew(world)?;
        }
        if world.random.bool() {
            self.forecasts = self.ledger.as_ref()?.forecasts(&indexer.index);
        }
        let (generation, bus) = (world.cluster.generation, world.bus.incarnation);
        world.rollout.begin(&self.key, self.terms, generation, bus);
        self.number = world.history.runs.len();
        world.history.runs.push(checks::Run {
            primary: self.key.primary.to_string(),
            started: world.moment,
            ..Default::default()
        });
        Some(Phase::ReadPrimary)
    }

    fn read(
        &mut self,
        world: &World,
        indexer: &Indexer,
        kind: Kind,
        query: Query,
    ) -> Option<Vec<Arc<Object>>> {
        let (ledger, query) = (self.ledger.as_mut()?, Arc::new(query));
        let answers = |it: &mut Forecast| it.type_key == *kind.key() && it.query == query;
        if let Some(forecast) = self.forecasts.extract_if(.., answers).next() {
            let objects = forecast.objects.clone();
            ledger.take(forecast);
            return Some(objects);
        }
        match ledger.read(&indexer.index, kind.key(), &query) {
            Answer::Found { objects, .. } => Some(objects),
            Answer::Refused(_) => None,
            Answer::Behind(_) | Answer::Live(_) if world.cluster.retired == Some(kind) => None,
            Answer::Behind(read) | Answer::Live(read) => {
                let all = world
                    .cluster
                    .objects(kind)
                    .values()
                    .filter(|it| query.concerns(&it.name));
                ledger.observe(read, all.clone().map(|object| (**object).clone()).collect());
                Some(
                    all.filter(|it| kind.plan().view.answers(&query, it))
                        .cloned()
                        .collect(),
                )
            }
        }
    }

    fn decide(&mut self, world: &mut World, indexer: &Indexer) -> Option<Phase> {
        let (primary, uid) = (self.key.primary.clone(), self.primary.as_ref()?.uid.clone());
        let query = Query::Referrers {
            primary,
            uid: uid.clone(),
        };
        let children = self.read(world, indexer, Kind::Child, query)?;
        let version = children
            .iter()
            .map(|child| child.version.position())
            .max()
            .unwrap_or(0);
        world.history.runs[self.number].reads.push(checks::Read {
            what: "child".into(),
            version,
        });
        let wrong = children.iter().find(|child| value_of(child) != self.wanted);
        let mut child = match wrong {
            Some(wrong) => (**wrong).clone(),
            None if children.is_empty() => {
                let name = format!("child-{}", world.moment);
                Object {
                    name: ObjectName::new("", &name),
                    uid: name.into(),
                    owners: vec![uid.to_string()],
                    ..Object::default()
                }
            }
            None => return Some(Phase::End(Ending::default())),
        };
        set_value(&mut child, &self.wanted);
        Some(Phase::Send(child, wrong.map(|wrong| wrong.version.clone())))
    }

    /// Gets the answer to a write, unless that is lost or the write has landed unheard.
    fn hear(&mut self, world: &mut World, indexer: &Indexer, request: Request) -> Option<Phase> {
        let in_flight = world
            .cluster
            .in_flight
            .iter()
            .position(|it| it.run == request.run);
        let Some(position) = in_flight.filter(|_| !world.is_unlucky()) else {
            let outcome = Outcome::Failed("no answer".into());
            return Some(Phase::End(Ending {
                outcome,
                unknown_write: true,
                ..Ending::default()
            }));
        };
        world.cluster.in_flight.remove(position);
        let name = request.object.name.clone();
        let mut ending = Ending::default();
        let write = match (land(world, request.clone()), request.based_on) {
            (Some(object), None) => Write::Created(object),
            (Some(object), based_on) => {
                // One write a run keeps this short; a second child needs another.
                ending.requeue_after =
                    (world.cluster.objects(Kind::Child).len() > 2).then_some(Duration::ZERO);
                Write::Updated { object, based_on }
            }
            (None, based_on) => {
                ending.outcome = Outcome::Conflicted(String::new());
                Write::Conflicted(name, based_on?)
            }
        };
        self.ledger
            .as_mut()?
            .write(&indexer.index, Kind::Child.key(), write, None);
        Some(Phase::End(ending))
    }
}

pub fn land_a_write_unheard(world: &mut World) {
    if world.random.u8(..4) == 0
        && let Some(request) = world.cluster.in_flight.pop_front()
    {
        land(world, request);
    }
}

/// Carries out a write; `None` if it conflicts.
fn land(world: &mut World, request: Request) -> Option<Object> {
    let current = world.cluster.objects(Kind::Child).get(&request.object.name);
    if current.map(|current| &current.version) != request.based_on.as_ref() {
        return None;
    }
    let stored = world.cluster.put(Kind::Child, request.object);
    let (run, later) = world.history.runs[request.run..].split_first_mut()?;
    let outlasted_a_wipe = request.bus_incarnation != world.bus.incarnation
        && world.now >= world.bus.created + CLAIM_LENGTH;
    // Otherwise it is the stated limit: a request that was already sent.
    if !outlasted_a_wipe && later.iter().all(|later| later.primary != run.primary) {
        run.writes[0].answered = Some((world.moment, stored.version.position()));
    }
    Some((*stored).clone())
}
