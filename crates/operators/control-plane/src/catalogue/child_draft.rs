//! A draft together with the catalogue entry that it is made from.

use std::ops::{Deref, DerefMut};

use serde_json::{Map, Value, json};

use super::child::{Child, ImageUse, Inherit, Naming};
use super::credential::Credential;
use super::group::Site;
use super::rule::Fill;
use super::service::Service;
use crate::api::plane::{Bus, CredentialSettings, Plane, ResolvedCredential};
use crate::api::version::Images;
use crate::api::{Strings, parse};
use crate::draft::{Draft, keys};
use crate::path::Path;
use crate::problem::Problem;

static NO_DEFAULTS: Strings = Strings::new();

/// One child of a service. An entry holds hooks on a [`Draft`], so a `Draft` cannot hold its entry.
pub(crate) struct ChildDraft<'a> {
    pub child: &'a Child,
    pub draft: Draft<'a>,
}

impl<'a> Deref for ChildDraft<'a> {
    type Target = Draft<'a>;

    fn deref(&self) -> &Self::Target {
        &self.draft
    }
}

impl DerefMut for ChildDraft<'_> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.draft
    }
}

impl<'a> ChildDraft<'a> {
    /// A service's children as far as the plane alone decides them.
    pub fn all(service: &'a Service, plane: &'a Plane) -> Vec<Self> {
        service
            .children
            .iter()
            .flat_map(|child| Self::of_kind(service, child, plane, &NO_DEFAULTS))
            .collect()
    }

    /// The children of one kind, after inheritance and the entry's hook.
    pub fn of_kind(
        service: &Service,
        child: &'a Child,
        plane: &'a Plane,
        service_defaults: &'a Strings,
    ) -> Vec<Self> {
        let pattern = service.field(&child.template);
        let draft = |name: String| {
            let origin = pattern.with_key(Some(&name));
            let template = origin
                .get(&plane.body)
                .cloned()
                .unwrap_or_else(|| Map::new().into());
            let draft = Draft {
                schema: &child.schema,
                plane,
                name,
                spec: template.clone(),
                annotations: Strings::new(),
                origin,
                service_defaults,
            };
            let mut draft = Self { child, draft };
            for (item, path) in &child.inherits {
                draft.inherit(*item, path, &template);
            }
            (child.adjust)(&mut draft);
            for (pattern, fill) in &child.fills {
                draft.fill(pattern, fill);
            }
            draft
        };
        names(service, child, plane)
            .into_iter()
            .map(draft)
            .filter(|draft| (child.exists)(draft))
            .collect()
    }

    pub fn sites(&self) -> Vec<Site<'a>> {
        self.child
            .groups
            .iter()
            .flat_map(|group| group.sites(self))
            .collect()
    }

    fn fill(&mut self, pattern: &Path, fill: &Fill) {
        let value = match fill {
            Fill::Value(value) => Some(value),
            Fill::Copy(source) => self.get(source),
        };
        let Some(value) = value.cloned() else { return };
        for key in self.keys_for(pattern) {
            let path = pattern.with_key(key.as_deref());
            if self.get(&path).is_none_or(|own| *own == "" || *own == 0) {
                self.set(path, value.clone());
            }
        }
    }

    /// Judged on the template, since a parent's default in the draft is not the user's choice.
    fn inherit(&mut self, item: Inherit, path: &Path, template: &Value) {
        let top = &self.plane.spec;
        let absent = path.get(template).is_none();
        let empty = path.get(template).is_none_or(|value| *value == "");
        let has_parent = path
            .split()
            .is_some_and(|(parent, _)| parent.get(template).is_some());
        let value = match item {
            Inherit::NodeSelector if absent => json!(top.node_selector),
            Inherit::Topology if absent => json!(top.topology_ref),
            Inherit::Notifications if absent => json!(top.notifications_bus),
            Inherit::Secret if empty => json!(top.secret),
            Inherit::Database if empty => json!("openstack"),
            Inherit::Class | Inherit::PinnedClass if empty => json!(top.storage_class),
            Inherit::ClassIfParent if empty && has_parent => json!(top.storage_class),
            Inherit::ClassIfAbsent if absent => json!(top.storage_class),
            Inherit::Mounts => return self.append(path, &top.extra_mounts),
            Inherit::Bus => {
                let fallback = || Bus {
                    cluster: "rabbitmq".into(),
                    ..Bus::default()
                };
                return self.inherit_bus(
                    path,
                    json!(top.messaging_bus.clone().unwrap_or_else(fallback)),
                );
            }
            _ => return,
        };
        if !value.is_null() && value != "" {
            self.set(path, value);
        }
    }

    /// Replaces the template's images with the version's.
    pub fn set_images(&mut self, images: &Images) -> Result<(), Problem> {
        let child = self.child;
        for ImageUse {
            field,
            to,
            optional,
            applies,
        } in &child.images
        {
            if !applies(self) {
                continue;
            }
            for key in self.keys_for(to) {
                let url = images
                    .get(*field)
                    .and_then(|image| image.url(key.as_deref()));
                let url = url
                    .or(optional.then_some(""))
                    .ok_or_else(|| Problem::MissingImage {
                        kind: child.kind.name,
                        name: self.name.clone(),
                        field,
                        version: self.plane.name.clone(),
                    })?;
                self.set(to.with_key(key.as_deref()), url);
            }
        }
        Ok(())
    }

    /// A credential's merged settings, if it is on.
    pub fn terms(
        &self,
        service: &Service,
        credential: &Credential,
    ) -> Result<Option<ResolvedCredential>, Problem> {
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

fn names(service: &Service, child: &Child, plane: &Plane) -> Vec<String> {
    match child.naming {
        Naming::Fixed(name) => vec![name.into()],
        Naming::Unique(usual) => {
            let unique = plane
                .setting(service.section, "uniquePodNames")
                .is_some_and(|flag| *flag == true);
            let own = service
                .field("serviceName")
                .text(&plane.body)
                .filter(|_| unique);
            vec![own.unwrap_or(usual).into()]
        }
        Naming::ByKey { .. } => keys(
            child
                .template
                .starred_map()
                .and_then(|map| plane.setting(service.section, map)),
        ),
    }
}
