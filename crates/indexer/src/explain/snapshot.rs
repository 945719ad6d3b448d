//! The index at one moment, as one caller may see it.

use http::StatusCode;
use k8s_openapi::jiff::Timestamp;
use knockon_api::{
    explain as api,
    explain::{CLUSTERS, GROUP, Primary, Type, Writer},
};
use knockon_core::{ObjectKey, ObjectName, RunKey, Time, TypeKey};
use knockon_index::{Absence, Fight, Index, PrimaryStatus, Readiness};

use super::{Refusal, permissions::Permissions};
use crate::dispatch::replicas::Replicas;

pub(super) struct Snapshot<'a> {
    pub index: &'a Index,
    pub replicas: &'a Replicas,
    pub now: Time,
    pub user: &'a str,
    pub permissions: Permissions<'a>,
}

impl Snapshot<'_> {
    /// The object's name, if the caller may list it.
    pub fn object(&self, key: &ObjectKey) -> Option<api::ObjectRef> {
        self.permissions
            .may_list(&key.type_key, &key.name.namespace)
            .then(|| key.into())
    }

    /// The same for a primary.
    pub fn primary(&self, key: &RunKey) -> Option<Primary> {
        Some(Primary {
            operator: key.operator.to_string(),
            object: self.object(&self.subject(key)?)?,
        })
    }

    /// The object that stands for a primary.
    pub fn subject(&self, key: &RunKey) -> Option<ObjectKey> {
        self.index.subject(key)
    }

    pub fn writer(&self, key: &RunKey) -> Writer {
        Writer {
            operator: key.operator.to_string(),
            primary: self.primary(key).map(|primary| primary.object),
        }
    }

    pub fn fight(&self, fight: &Fight) -> Option<api::Fight> {
        Some(api::Fight {
            object: self.object(&fight.object)?,
            between: fight.writers.iter().map(|it| self.writer(it)).collect(),
        })
    }

    /// Whether anything so far has been left out for lack of a right.
    pub fn is_partial(&self) -> bool {
        self.permissions.refusals() > 0
    }

    /// Refuses a question about an object before anything can tell whether it exists.
    pub fn require_listing(&self, object: &api::ObjectRef) -> Result<(), Refusal> {
        if self
            .permissions
            .may_list(&any_version(&object.type_), &object.namespace)
        {
            Ok(())
        } else {
            Err(self.forbidden("list", object))
        }
    }

    pub fn forbidden(&self, verb: &str, object: &api::ObjectRef) -> Refusal {
        let what = match (&*object.type_.cluster, &*object.namespace) {
            ("", _) if verb != "list" && !object.name.is_empty() => object.to_string(),
            ("", "") => object.type_.to_string(),
            ("", namespace) => format!("{} in the namespace {namespace:?}", object.type_),
            (cluster, _) => format!("{CLUSTERS}.{GROUP} {cluster:?}"),
        };
        let message = format!("the user {:?} may not {verb} {what}", self.user);
        Refusal::new(StatusCode::FORBIDDEN, message)
    }

    /// The object as each operator that reconciles it knows it.
    pub fn statuses(&self, object: &api::ObjectRef) -> Vec<(RunKey, PrimaryStatus<'_>)> {
        let keys = self.keys(object).into_iter();
        keys.filter_map(|key| Some((key.clone(), self.index.explain().status(&key, self.now)?)))
            .collect()
    }

    /// Like [`Snapshot::statuses`], but says why there are none.
    pub fn require_primary(
        &self,
        object: &api::ObjectRef,
    ) -> Result<Vec<(RunKey, PrimaryStatus<'_>)>, Refusal> {
        let statuses = self.statuses(object);
        if !statuses.is_empty() {
            return Ok(statuses);
        }
        let keys = self.keys(object);
        let is_behind = |key: &&RunKey| {
            let report = self.index.explain().report(&key.operator);
            report.is_some_and(|report| report.readiness != Readiness::Ready)
        };
        Err(match keys.iter().find(is_behind) {
            Some(key) => Refusal::unavailable(format!(
                "the operator {} is not ready, and has not seen {object}; see `knockon status`",
                key.operator
            )),
            None if keys.is_empty() => Refusal::not_found(format!(
                "no operator reconciles {}; `knockon impact` tells which primaries read one",
                object.type_
            )),
            None => Refusal::not_found(format!("{object} {}", self.why_no_primary(&keys))),
        })
    }

    fn why_no_primary(&self, keys: &[RunKey]) -> &'static str {
        let subjects = keys
            .iter()
            .filter_map(|key| Some((key, self.subject(key)?)));
        let mut absences = subjects.map(|(key, it)| {
            self.index
                .explain()
                .absence(&key.operator, &it.type_key, &it.name)
        });
        match absences.find(|it| *it != Absence::AbsentOrFilteredOut) {
            Some(Absence::Absent) => "does not exist",
            Some(Absence::FilteredOut) => "is outside its operator's filter",
            _ => "does not exist, or is outside its operator's filter",
        }
    }

    /// The keys that the object would have as a primary.
    pub fn keys(&self, object: &api::ObjectRef) -> Vec<RunKey> {
        let mut keys = Vec::new();
        for operator in self.index.operators() {
            let declaration = self.index.declaration(operator);
            let key = RunKey {
                operator: operator.clone(),
                primary: match declaration.and_then(|it| it.primary.as_ref()) {
                    Some(_) => object.place(),
                    None => ObjectName::default(),
                },
            };
            if self
                .subject(&key)
                .is_some_and(|it| api::ObjectRef::from(&it) == *object)
            {
                keys.push(key);
            }
        }
        keys
    }
}

/// A type as access reviews name it.
pub(super) fn any_version(type_: &Type) -> TypeKey {
    TypeKey::new(&type_.cluster, &type_.group, "*", &type_.resource)
}

pub(super) fn timestamp(time: Time) -> Timestamp {
    let millis = i64::try_from(time.0).ok();
    millis
        .and_then(|it| Timestamp::from_millisecond(it).ok())
        .unwrap_or(Timestamp::MAX)
}
