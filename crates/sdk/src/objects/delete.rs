//! Guarded deletion and pruning.

use bytes::Bytes;
use http::Method;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use knockon_core::{Query, Write};
use kube::core::Selector;
use serde_json::json;

use super::{
    Objects,
    read::Part,
    request::{Echo, Request},
};
use crate::{Error, Object};

impl<K: Object> Objects<K> {
    /// Deletes this very version of the object, unless it is being deleted already. It may linger
    /// for its finalizers; the primary runs again when it has changed or gone.
    pub async fn delete(&self, object: &K) -> Result<(), Error> {
        self.delete_version(object.meta(), Echo::Wakes).await
    }

    /// Reads the object of this name and deletes it. Returns whether it was there.
    pub async fn delete_named(&self, name: &str) -> Result<bool, Error> {
        let Some(metadata) = self.get_metadata(name).await? else {
            return Ok(false);
        };
        self.delete_version(&metadata, Echo::Wakes).await?;
        Ok(true)
    }

    /// Deletes the objects with matching labels that this run has not applied or created. The
    /// selector must single out this primary's objects, and cannot be empty.
    pub async fn prune(&self, selector: &Selector) -> Result<(), Error> {
        if selector.selects_all() {
            let kind = &self.kind.name;
            return Err(Error::Invalid(format!("pruning {kind} needs a selector")));
        }
        let selected = self
            .read(&self.list_query(selector)?, Part::Metadata)
            .await?;
        self.delete_unwanted(self.heads(&selected)?).await
    }

    /// Deletes the objects that the primary controls and this run has not applied or created.
    /// Two operators can share a primary, so it spares those that this one has never written.
    pub async fn prune_owned(&self) -> Result<(), Error> {
        let primary = self.run.shared.primary.get().and_then(|it| it.uid.as_ref());
        let mut referrers = self.read(&self.referrers_query(), Part::Metadata).await?;
        if let Some(namespace) = self.run.narrowed_to().filter(|_| self.kind.namespaced) {
            referrers.retain(|it| *it.name.namespace == *namespace);
        }
        let mut owned = self.heads(&referrers)?;
        owned.retain(|metadata| {
            metadata
                .owner_references
                .iter()
                .flatten()
                .any(|owner| owner.controller == Some(true) && Some(&owner.uid) == primary)
        });
        let mut ours = Vec::new();
        for metadata in owned {
            let name = self.name_of(&metadata)?;
            if self.memory().wanted.contains(&self.key(&name)) {
                continue;
            }
            // The bus carries no `managedFields` of a sensitive kind.
            let whole = self.read(&Query::Get(name), Part::Whole).await?.pop();
            let managers = whole
                .map(|whole| self.metadata(&whole))
                .transpose()?
                .and_then(|it| it.managed_fields);
            let manager = Some(&self.run.shared.operator.manager);
            if managers
                .iter()
                .flatten()
                .any(|entry| entry.manager.as_ref() == manager)
            {
                ours.push(metadata);
            }
        }
        self.delete_unwanted(ours).await
    }

    /// Tries them all, and returns the first error.
    async fn delete_unwanted(&self, candidates: Vec<ObjectMeta>) -> Result<(), Error> {
        let mut result = Ok(());
        for metadata in candidates {
            let key = self.key(&self.name_of(&metadata)?);
            if !self.memory().wanted.contains(&key) {
                result = result.and(self.delete_version(&metadata, Echo::IfRead).await);
            }
        }
        result
    }

    async fn delete_version(&self, metadata: &ObjectMeta, echo: Echo) -> Result<(), Error> {
        let basis = self.basis(metadata)?;
        let metadata = self.metadata(&basis)?;
        if metadata.deletion_timestamp.is_some() {
            return Ok(());
        }
        let options = json!({
            "propagationPolicy": "Background",
            "preconditions": {"uid": metadata.uid, "resourceVersion": basis.version.0},
        });
        let request = Request {
            verb: "delete",
            name: &basis.name,
            based_on: Some(&basis.version),
            call: self.call_for(&basis.name)?.with_body(
                Method::DELETE,
                "application/json",
                &options,
            ),
        };
        let (permit, answer) = self.transmit(&request, request.call.clone()).await?;
        match self.confirmed(answer).await {
            Err(error) if error.code() != Some(404) => {
                return Err(self.failed(&request, permit, error));
            }
            Ok((_, json)) if echo == Echo::IfRead => self.deleted(&request, permit, &json),
            _ => self.report_change(
                permit,
                Write::Deleted(basis.name, basis.version),
                &Bytes::new(),
                echo,
            ),
        }
        Ok(())
    }
}
