//! The typed API for the objects of one kind. The work is done in `ops`, on JSON.

use std::marker::PhantomData;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ManagedFieldsEntry, ObjectMeta};
use knockon_client::Part;
use knockon_core::Query;
use kube::core::Selector;
use serde::Serialize;

use crate::{
    cache::CachedObject,
    context::Context,
    error::Error,
    kind::{Kind, Object},
    ops::{
        apply::{self, IfForeign},
        delete,
        ownership::{self, FromManagers},
        raw::{self, RawWrite},
        read::{self, Source},
        request::Wake,
        status,
        write::{self, Encoded},
    },
    scope::Scope,
};

/// The objects of one kind, as one [`Run`](crate::Run) sees them.
///
/// A kind whose CRD is absent has no objects, and its readers run again when the CRD arrives.
///
/// A write that takes an object is conditional on the version that the run read, or has written
/// since. If someone else got in between, it fails with [`Error::Conflict`] and the primary runs
/// again. It also runs again if the write changes something that the run's own code had read, other
/// than the primary's status.
pub struct Objects<K> {
    pub(crate) scope: Scope,
    read_as: PhantomData<fn() -> K>,
}

impl<K: Object> Objects<K> {
    pub(crate) fn new(run: Context, kind: &Kind<K>) -> Self {
        Self {
            scope: Scope::new(run, kind),
            read_as: PhantomData,
        }
    }

    /// The object of this name. Its absence is recorded too, so its creation wakes the primary.
    pub async fn get(&self, name: &str) -> Result<Option<K>, Error> {
        let query = Query::Get(self.scope.locate(None, name)?);
        Ok(self.query(&query).await?.pop())
    }

    /// Like [`get`](Self::get), but asks the API server, and so sees what the index does not have
    /// yet. The read is recorded all the same: a later change to the object wakes the primary, and the
    /// input's filters apply. For a kind that is not declared, use [`polled`](crate::Run::polled).
    pub async fn get_live(&self, name: &str) -> Result<Option<K>, Error> {
        let query = Query::Get(self.scope.locate(None, name)?);
        let found = read::observe_from(&self.scope, &query, Part::Whole, Source::ApiServer).await?;
        found.first().map(|object| self.parse(object)).transpose()
    }

    /// The objects with matching labels, sorted by namespace and name.
    pub async fn list(&self, selector: &Selector) -> Result<Vec<K>, Error> {
        self.query(&read::list_query(&self.scope, selector)?).await
    }

    /// The objects that have `value` at `path`, sorted by namespace and name. The path must be
    /// declared with [`indexed_by`](crate::Input::indexed_by), and spelt alike. Give a number or a
    /// boolean as JSON writes it.
    pub async fn list_by(&self, path: &str, value: &str) -> Result<Vec<K>, Error> {
        self.query(&read::indexed_query(&self.scope, path, value)?)
            .await
    }

    /// The objects that have the primary as an owner or name it at a declared path, sorted by
    /// namespace and name.
    pub async fn referrers(&self) -> Result<Vec<K>, Error> {
        self.query(&read::referrers_query(&self.scope)).await
    }

    /// Like [`get`](Self::get), without the body, and so without a request to the API server for a
    /// sensitive or metadata-only kind. A sensitive kind's annotations may be missing.
    pub async fn get_metadata(&self, name: &str) -> Result<Option<ObjectMeta>, Error> {
        read::get_metadata(&self.scope, name).await
    }

    /// Like [`list`](Self::list), with what [`get_metadata`](Self::get_metadata) returns.
    pub async fn list_metadata(&self, selector: &Selector) -> Result<Vec<ObjectMeta>, Error> {
        read::list_metadata(&self.scope, selector).await
    }

    /// Whether the API server knows the kind.
    pub async fn is_served(&self) -> Result<bool, Error> {
        read::is_served(&self.scope).await
    }

    /// Makes the object have these fields, by server-side apply. Fields that the operator applied
    /// before and now leaves out go away, other managers' fields stay, and `status` is ignored.
    /// The kind must be declared with [`manages`](crate::Builder::manages).
    ///
    /// If the run has found the object absent, the write is conditional on that. It fails with
    /// [`Error::Foreign`] if the object exists outside the input's labels, or if `object` has an
    /// owner while the live one has another controller or was made by someone else.
    ///
    /// Nothing is sent if nothing would change. That allows for the quantities and defaults of
    /// built-in kinds. Where a CRD's default or a webhook alters an applied value, each replica sends
    /// one request that changes nothing, and remembers the answer.
    pub async fn apply(&self, object: &K) -> Result<K, Error> {
        self.parse(&apply::apply(&self.scope, IfForeign::Refuse, self.encode(object)).await?)
    }

    /// Like [`apply`](Self::apply), but takes someone else's object over: one that lies outside the
    /// input's labels, was made by others, or has another controller, whose reference it removes.
    /// Others' fields stay; [`take_over`](Self::take_over) is for those.
    pub async fn adopt(&self, object: &K) -> Result<K, Error> {
        self.parse(&apply::apply(&self.scope, IfForeign::Adopt, self.encode(object)).await?)
    }

    /// Creates an object, which may have a `generateName`. Prefer [`apply`](Self::apply) otherwise.
    ///
    /// If the name is taken, the error's [`code`](Error::code) is 409. Code that handles it is not
    /// run again, unless it had found that object absent.
    pub async fn create(&self, object: &K) -> Result<K, Error> {
        self.parse(&write::create(&self.scope, self.encode(object)).await?)
    }

    /// Changes an object by JSON merge patch, unless that would leave it as it is.
    pub async fn patch(&self, object: &K, patch: impl Serialize) -> Result<K, Error> {
        let patch = self.scope.to_json(patch)?;
        self.parse(&write::patch(&self.scope, object.meta(), patch).await?)
    }

    /// Sets the object's status, unless it has that status already. Fields that `K` does not know
    /// are left alone.
    ///
    /// For the primary, an edit to its metadata alone is no conflict, so a busy primary still gets its
    /// status. Such an edit wakes the primary as usual.
    pub async fn set_status(&self, object: &K, status: impl Serialize) -> Result<(), Error> {
        let base = status::base(&self.scope, object.meta())?;
        // Passing through `K` drops the fields that it does not know, so the patch leaves them alone.
        let current = if base.is_whole {
            self.scope.to_json(self.parse(&base)?)?
        } else {
            self.scope.to_json(object)?
        };
        status::set(&self.scope, &base, current, self.scope.to_json(status)?).await
    }

    /// Adds a finalizer, unless the object has it or is already being deleted.
    pub async fn add_finalizer(&self, object: &K, name: &str) -> Result<(), Error> {
        write::edit_finalizer(&self.scope, object.meta(), name, true).await
    }

    /// Removes a finalizer, if the object has it, and leaves the others.
    pub async fn remove_finalizer(&self, object: &K, name: &str) -> Result<(), Error> {
        write::edit_finalizer(&self.scope, object.meta(), name, false).await
    }

    /// Deletes this very version of the object, unless it is being deleted already. It may linger
    /// for its finalizers; the primary runs again when it has changed or gone.
    pub async fn delete(&self, object: &K) -> Result<(), Error> {
        delete::delete_version(&self.scope, object.meta(), Wake::Always).await
    }

    /// Reads the object of this name and deletes it. Returns whether it was there.
    pub async fn delete_named(&self, name: &str) -> Result<bool, Error> {
        delete::delete_named(&self.scope, name).await
    }

    /// Deletes the objects with matching labels that this run has not applied or created. The
    /// selector must single out this primary's objects, and cannot be empty.
    pub async fn prune(&self, selector: &Selector) -> Result<(), Error> {
        delete::prune(&self.scope, selector).await
    }

    /// Deletes the objects that the primary controls and this run has not applied or created.
    /// Two operators can share a primary, so it spares those that this one has never written.
    pub async fn prune_owned(&self) -> Result<(), Error> {
        delete::prune_owned(&self.scope).await
    }

    /// Sends a request as it is written. Under [`ignore_own_writes`](crate::Builder::ignore_own_writes)
    /// the write does not wake the primary, provided that the run has read the object and nobody else
    /// has changed it since.
    ///
    /// To tell, a body without a precondition is made conditional on the version that the run read,
    /// or has written since. If that fails, an update or a delete is an [`Error::Conflict`]. An apply
    /// or a patch leaves others' fields alone, so it is then sent without, and the primary runs again.
    pub async fn send(&self, write: RawWrite) -> Result<(), Error> {
        raw::send(&self.scope, write).await
    }

    /// What the operator last applied to this object, and when; `None` if it never has.
    pub fn applied_fields<'a>(&self, object: &'a K) -> Option<&'a ManagedFieldsEntry> {
        ownership::applied_fields(&self.scope, object.meta())
    }

    /// Makes the operator the only owner of what others have set at or below these paths, such as
    /// `["spec"]` or `["metadata", "labels", "team"]`. The next [`apply`](Self::apply) then removes
    /// whatever it leaves out: use this to undo additions, or to succeed another operator.
    ///
    /// A nested `metadata`, such as a pod template's, is spared unless a path leads into it.
    /// Nothing is sent if others own nothing there.
    pub async fn take_over(&self, object: &K, paths: &[Vec<&str>]) -> Result<(), Error> {
        ownership::take_fields(&self.scope, object.meta(), FromManagers::All, paths).await
    }

    /// As [`take_over`](Self::take_over), but only from the field managers of these names, and with
    /// every nested `metadata`. Use it to succeed an operator and leave other people's fields alone.
    pub async fn take_over_from(
        &self,
        object: &K,
        managers: &[&str],
        paths: &[Vec<&str>],
    ) -> Result<(), Error> {
        ownership::take_fields(
            &self.scope,
            object.meta(),
            FromManagers::Named(managers),
            paths,
        )
        .await
    }

    pub(crate) async fn query(&self, query: &Query) -> Result<Vec<K>, Error> {
        let found = read::observe(&self.scope, query, Part::Whole).await?;
        found.iter().map(|object| self.parse(object)).collect()
    }

    pub(crate) fn parse(&self, object: &CachedObject) -> Result<K, Error> {
        self.scope.parse(object)
    }

    fn encode<'a>(&self, object: &'a K) -> Encoded<'a> {
        Encoded {
            metadata: object.meta(),
            json: self.scope.to_json(object),
        }
    }
}
