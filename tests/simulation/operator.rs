//! The operator: it copies the input that a primary names into a child with a generated name.

use std::time::Duration;

use knockon_client::{ApiReader, Document, Error, Part, Session};
use knockon_core::{
    CLAIM_LENGTH, Object, ObjectName, Outcome, Projection, Query, Relations, RunKey, TypeKey,
    Version, Write,
};

use super::{
    SharedWorld, World, checks,
    cluster::{Kind, set_value, to_json, value_of, wanted},
    rollout::Terms,
    turn::next_turn,
};

pub struct Copier<'a> {
    world: &'a SharedWorld,
    session: &'a Session,
    primary: &'a ObjectName,
    revision: &'static str,
    /// That of the bus which holds its claim.
    bus_incarnation: u32,
    /// Its place in the history.
    number: usize,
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

impl<'a> Copier<'a> {
    pub fn start(
        shared: &'a SharedWorld,
        session: &'a Session,
        key: &'a RunKey,
        terms: Terms,
        bus_incarnation: u32,
    ) -> Self {
        let world = &mut *shared.lock();
        world
            .rollout
            .begin(key, terms, world.cluster.generation, bus_incarnation);
        world.history.runs.push(checks::Run {
            primary: key.primary.to_string(),
            started: world.moment,
            ..Default::default()
        });
        Self {
            world: shared,
            session,
            primary: &key.primary,
            revision: terms.revision,
            bus_incarnation,
            number: world.history.runs.len() - 1,
        }
    }

    pub async fn reconcile(self) {
        match self.copy().await {
            Ok((outcome, again)) => self.session.end(outcome, again.then_some(Duration::ZERO)),
            Err(error) => self.session.end(Outcome::Failed(error.to_string()), None),
        }
    }

    /// Also returns whether to run again. One write a run keeps this short.
    async fn copy(&self) -> Result<(Outcome, bool), Error> {
        let done = (Outcome::Succeeded, false);
        let Some(primary) = self
            .read(Kind::Primary, Query::Get(self.primary.clone()))
            .await?
            .pop()
        else {
            return Ok(done);
        };
        let input = Query::Get(ObjectName::new("", value_of(&primary)));
        let wanted = wanted(self.read(Kind::Input, input).await?.first(), self.revision);
        let (name, uid) = (primary.name.clone(), primary.uid.to_string().into());
        let children = self.read(Kind::Child, Query::referrers(name, uid)).await?;
        self.world.lock().history.runs[self.number]
            .reads
            .push(checks::Read {
                what: "child".into(),
                version: children
                    .iter()
                    .map(|it| it.version.position())
                    .max()
                    .unwrap_or(0),
            });
        let wrong = children.iter().find(|child| value_of(child) != wanted);
        let mut child = match wrong {
            Some(wrong) => wrong.clone(),
            None if children.is_empty() => {
                let name = format!("child-{}", self.number);
                Object {
                    name: ObjectName::new("", &name),
                    uid: name.into(),
                    relations: Relations::new(
                        [].into(),
                        [primary.uid.to_string()].into(),
                        [].into(),
                    ),
                    ..Object::default()
                }
            }
            None => return Ok(done),
        };
        set_value(&mut child, &wanted);
        let outcome = self
            .write(child, wrong.map(|it| it.version.clone()))
            .await?;
        Ok((outcome, children.len() > 1))
    }

    async fn read(&self, kind: Kind, query: Query) -> Result<Vec<Object>, Error> {
        let api = Api(self.world, kind);
        let found = knockon_client::read(self.session, &api, &query, Part::Whole).await?;
        let parse = |it: &Document| {
            Projection::new(&kind.plan().view, &it.json)
                .unwrap()
                .facts()
                .clone()
        };
        Ok(found.iter().map(parse).collect())
    }

    async fn write(&self, object: Object, based_on: Option<Version>) -> Result<Outcome, Error> {
        next_turn().await;
        let permit = self.session.permit(Kind::Child.key(), None).await?;
        let request = Request {
            run: self.number,
            bus_incarnation: self.bus_incarnation,
            object,
            based_on,
        };
        {
            let world = &mut *self.world.lock();
            world.history.runs[self.number].writes.push(checks::Write {
                what: "child".into(),
                begun: world.moment,
                answered: None,
            });
            world.cluster.in_flight.push_back(request.clone());
        }
        next_turn().await;

        let world = &mut *self.world.lock();
        // The answer may be lost, or the write may have landed unheard.
        let in_flight = world
            .cluster
            .in_flight
            .iter()
            .position(|it| it.run == self.number);
        let Some(position) = in_flight.filter(|_| !world.is_unlucky()) else {
            return Ok(Outcome::Failed("no answer".into()));
        };
        world.cluster.in_flight.remove(position);
        let (write, outcome) = match (land(world, request.clone()), request.based_on) {
            (Some(object), None) => (Write::Created(object), Outcome::Succeeded),
            (Some(object), based_on) => (Write::Updated { object, based_on }, Outcome::Succeeded),
            (None, based_on) => (
                Write::Conflicted(request.object.name, based_on.unwrap()),
                Outcome::Conflicted(String::new()),
            ),
        };
        permit.settle(Some(write.map(|it| to_json(&it))), world.random.bool());
        Ok(outcome)
    }
}

struct Api<'a>(&'a SharedWorld, Kind);

impl Api<'_> {
    async fn find(&self, is_wanted: impl Fn(&ObjectName) -> bool) -> Result<Vec<Document>, Error> {
        next_turn().await;
        let cluster = &self.0.lock().cluster;
        if cluster.retired == Some(self.1) {
            return Err(Error::Refused("served only in v2".into()));
        }
        let found = cluster
            .objects(self.1)
            .values()
            .filter(|it| is_wanted(&it.name));
        Ok(found
            .map(|it| Document::parse(to_json(it)).unwrap())
            .collect())
    }
}

impl ApiReader for Api<'_> {
    type Error = Error;

    fn type_key(&self) -> &TypeKey {
        self.1.key()
    }

    async fn get(&self, name: &ObjectName, _: Part) -> Result<Option<Document>, Error> {
        Ok(self.find(|it| it == name).await?.pop())
    }

    async fn list(&self, _: &str, _: &str, _: Part) -> Result<Vec<Document>, Error> {
        self.find(|_| true).await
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
