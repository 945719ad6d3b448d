//! Server-side apply, on condition that the object is as the run has seen it.

use std::time::Duration;

use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use knockon_core as model;
use knockon_core::{ObjectName, Query, Version};
use serde_json::{Value, json};

use super::{
    Known, Objects,
    adoption::{Holder, holder},
    applied, emptied, merge_patch,
    observations::Sighting,
    read::Part,
    request::{Echo, Insertion, Request},
};
use crate::{Error, Object};

/// No stored object has this version, and the API server ignores it when an apply creates.
const ABSENT: &str = "1";
/// No watch reports the deletion of an object outside the filter.
const RECHECK_HIDDEN: Duration = Duration::from_mins(1);

/// What to do about an object that is someone else's.
#[derive(Clone, Copy, PartialEq)]
enum IfForeign {
    Refuse,
    Adopt,
}

impl<K: Object> Objects<K> {
    /// Makes the object have these fields, by server-side apply. Fields that the operator applied
    /// before and now leaves out go away, other managers' fields stay, and `status` is ignored.
    /// The kind must be declared with [`manages`](crate::Builder::manages).
    ///
    /// If the run has found the object absent, the write is conditional on that. It fails with
    /// [`Error::Foreign`] if the object exists outside the input's labels, or if `object` has an
    /// owner while the live one has another controller or was made by someone else.
    ///
    /// Nothing is sent if nothing would change. That is judged exactly, so a value that the API
    /// server rewrites (`1000m` to `1`, or a default inside an atomic list) costs each run a request
    /// that changes nothing.
    pub async fn apply(&self, object: &K) -> Result<K, Error> {
        let applied = self.apply_or(IfForeign::Refuse, object).await?;
        self.parse(&applied.name, &applied.json)
    }

    /// Like [`apply`](Self::apply), but takes someone else's object over: one that lies outside the
    /// input's labels, was made by others, or has another controller, whose reference it removes.
    /// Others' fields stay; [`take_over`](Self::take_over) is for those.
    pub async fn adopt(&self, object: &K) -> Result<K, Error> {
        let applied = self.apply_or(IfForeign::Adopt, object).await?;
        self.parse(&applied.name, &applied.json)
    }

    async fn apply_or(&self, if_foreign: IfForeign, object: &K) -> Result<Known, Error> {
        let name = self.name_of(object.meta())?;
        self.memory().wanted.insert(self.key(&name));
        let query = Query::Get(name.clone());
        let live = self.read(&query, Part::Whole).await?.pop();
        self.check_visible(&name, object.meta())?;
        let wanted = self.manifest(&name, object)?;
        let live = match live {
            Some(live) if applied::is_applied(&wanted, &live.json, self.manager()) => {
                return Ok(live);
            }
            Some(live) => live,
            // `object` may be a few fields of it, which would come back as an object of their own.
            None if self.has_found(&name) => {
                return Err(self.outdated(&name, "it has gone since the run read it"));
            }
            None => {
                let request = self.apply_request(&name, wanted.clone(), None)?;
                let conflict = match self.insert(request).await? {
                    Insertion::Stored(created) => return Ok(created),
                    Insertion::Refused(conflict) => conflict,
                };
                match self.occupant(&name).await? {
                    Some((facts, live)) if self.is_hidden(&facts) => {
                        if if_foreign == IfForeign::Refuse {
                            self.run.requeue_after(RECHECK_HIDDEN);
                            return Err(self.hidden(&name));
                        }
                        live
                    }
                    _ => return Err(self.run.note_conflict(conflict)),
                }
            }
        };
        Box::pin(self.apply_over(live, wanted, object.meta(), if_foreign)).await
    }

    async fn apply_over(
        &self,
        mut live: Known,
        mut wanted: Value,
        metadata: &ObjectMeta,
        if_foreign: IfForeign,
    ) -> Result<Known, Error> {
        live.version = self.version_relied_on(&live)?;
        let mut prepared = Value::clone(&live.json);
        let stored = self.metadata(&live)?;
        match (holder(metadata, &stored, self.manager()), if_foreign) {
            (Some(holder), IfForeign::Refuse) => return Err(self.held(&live.name, &holder)),
            (Some(Holder::Controller(old)), IfForeign::Adopt) => {
                let owners = stored.owner_references.iter().flatten();
                prepared["metadata"]["ownerReferences"] =
                    json!(owners.filter(|it| it.uid != old.uid).collect::<Vec<_>>());
            }
            _ => {}
        }
        // A group without a dot is built in and reads null as empty, so a workload rolls out once.
        if self.kind.type_key.group.contains('.') {
            emptied::clear(&wanted, &mut prepared, self.manager());
        }
        if let Some(patch) = merge_patch::between(Value::clone(&live.json), prepared) {
            live = self.merge(&live, "", patch, Echo::IfRead).await?;
        }
        wanted["metadata"]["uid"] = live.json["metadata"]["uid"].clone();
        let request = self.apply_request(&live.name, wanted, Some(&live.version))?;
        self.store(request, Echo::IfRead).await
    }

    /// What is applied may follow from an earlier read, and would then undo what came after that.
    fn version_relied_on(&self, live: &Known) -> Result<Version, Error> {
        match self.first_sighting(&self.facts(live)?) {
            Some(Sighting::At(version)) => Ok(version),
            Some(Sighting::Absent) => {
                Err(self.outdated(&live.name, "it has appeared since the run found it absent"))
            }
            None => {
                let overtaken = self.memory().overtaken.get(&self.key(&live.name)).cloned();
                Ok(overtaken.unwrap_or_else(|| live.version.clone()))
            }
        }
    }

    fn outdated(&self, name: &ObjectName, reason: &str) -> Error {
        self.run.note_conflict(Error::Conflict {
            action: format!("apply {}", self.describe(name)),
            reason: reason.into(),
        })
    }

    fn apply_request<'a>(
        &self,
        name: &'a ObjectName,
        mut wanted: Value,
        based_on: Option<&'a Version>,
    ) -> Result<Request<'a>, Error> {
        wanted["metadata"]["resourceVersion"] = json!(based_on.map_or(ABSENT, |it| &it.0));
        let call = self.call_for(name)?.parameter("force", "true");
        Ok(Request {
            verb: "apply",
            name,
            based_on,
            call: call.with_body(Method::PATCH, "application/apply-patch+yaml", &wanted),
        })
    }

    /// An object outside the declared labels would read as absent once it is applied.
    fn check_visible(&self, name: &ObjectName, metadata: &ObjectMeta) -> Result<(), Error> {
        let facts = model::Object {
            name: name.clone(),
            labels: metadata.labels.iter().flatten().collect(),
            ..Default::default()
        };
        if self.is_hidden(&facts) {
            let object = self.describe(name);
            return Err(Error::Invalid(format!(
                "{object} lacks the labels that its input selects"
            )));
        }
        Ok(())
    }

    /// Whether only its labels keep the object out of the operator's sight.
    pub(super) fn is_hidden(&self, object: &model::Object) -> bool {
        let view = self.view();
        view.covers(&object.name) && !view.answers(&Query::Get(object.name.clone()), object)
    }

    pub(super) fn hidden(&self, name: &ObjectName) -> Error {
        Error::Foreign {
            object: self.describe(name),
            reason: "exists, but lacks the labels that the operator's input selects".into(),
        }
    }

    fn held(&self, name: &ObjectName, holder: &Holder<'_>) -> Error {
        Error::Foreign {
            object: self.describe(name),
            reason: match holder {
                Holder::Controller(it) => format!("is controlled by {} {}", it.kind, it.name),
                Holder::Stranger => "was made by someone else".into(),
            },
        }
    }
}
