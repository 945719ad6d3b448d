//! Application credentials.

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::json;

use super::service::Planner;
use super::{Draft, readiness};
use crate::api::conditions::{self, READY};
use crate::api::parse;
use crate::api::plane::{CredentialSettings, CredentialTerms};
use crate::catalogue::{Credential, Service};
use crate::kinds::CREDENTIAL;
use crate::path::Path;
use crate::problem::Problem;

impl Draft<'_> {
    /// A credential's merged settings, if it is on.
    pub fn terms(
        &self,
        service: &Service,
        credential: &Credential,
    ) -> Result<Option<CredentialTerms>, Problem> {
        let own: CredentialSettings = parse(&self.plane.body, service.field(credential.settings))?;
        let part_is_on = credential
            .switch
            .as_ref()
            .is_none_or(|switch| self.is_on(switch));
        Ok(own
            .over(&self.plane.spec.application_credential)
            .filter(|_| part_is_on))
    }
}

impl Planner<'_> {
    pub fn credential(
        &mut self,
        draft: &mut Draft,
        credential: &Credential,
        child: Option<&DynamicObject>,
    ) -> Result<(), Problem> {
        let Some(terms) = draft.terms(self.service, credential)? else {
            return Ok(());
        };
        let name = format!("ac-{}", credential.name.unwrap_or(&draft.name));
        let mut spec = json!(terms);
        for (field, path) in [
            ("userName", &credential.user),
            ("secret", &credential.secret),
            ("passwordSelector", &credential.selector),
        ] {
            spec[field] = json!(draft.text(path).unwrap_or_default());
        }
        let mut object = CREDENTIAL.object(&name, json!({"spec": spec}));
        object.annotations_mut().insert(
            "keystone.openstack.org/edpm-service".into(),
            credential.data_plane.to_string(),
        );
        let write = self.own(CREDENTIAL, object)?;

        let live = self.observed.get(CREDENTIAL, &name);
        match live {
            Some(_) => self.plan.supports.extend(write),
            // Keystone has no such user until the service has come up.
            None => self.plan.once_ready.extend(write),
        }
        let ready = live.filter(|live| conditions::is_true(&readiness::conditions(live), READY));
        let secret = ready.and_then(|live| Path::from("status.secretName").text(&live.data));
        self.plan.is_waiting |= secret.is_none();
        for key in draft.keys_for(&credential.to) {
            let place = credential.to.with_key(key.as_deref());
            match secret {
                Some(secret) => draft.set(place, secret),
                None => draft.keep(&place, child.map(|child| &child.data["spec"])),
            }
        }
        Ok(())
    }
}
