//! A child's spec on its way from the template.

use serde_json::{Map, Value, json};

use crate::api::plane::{Bus, Plane};
use crate::api::{Strings, version::Images};
use crate::catalogue::{Child, Fill, ImageUse, Inherit, Naming, Service, Site};
use crate::path::{Path, overlay};
use crate::problem::Problem;

static NO_DEFAULTS: Strings = Strings::new();

pub(crate) struct Draft<'a> {
    pub child: &'a Child,
    pub plane: &'a Plane,
    pub name: String,
    pub spec: Value,
    pub annotations: Strings,
    /// The place of its template in the plane.
    origin: Path,
    service_defaults: &'a Strings,
}

impl<'a> Draft<'a> {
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
            let mut draft = Self {
                child,
                plane,
                name,
                spec: template.clone(),
                annotations: Strings::new(),
                origin,
                service_defaults,
            };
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

    /// The place in the plane of a path in the template.
    pub fn field(&self, path: impl Into<Path>) -> Path {
        self.origin.join(path)
    }

    /// The value in the draft, else the schema's default.
    pub fn get(&self, path: impl Into<Path>) -> Option<&Value> {
        self.child.schema.effective(&self.spec, &path.into())
    }

    pub fn text(&self, path: impl Into<Path>) -> Option<&str> {
        self.get(path)?.as_str().filter(|text| !text.is_empty())
    }

    pub fn number(&self, path: impl Into<Path>) -> Option<i64> {
        self.get(path)?.as_i64()
    }

    pub fn is_on(&self, path: impl Into<Path>) -> bool {
        self.get(path).is_some_and(|flag| *flag == true)
    }

    pub fn keys(&self, map: impl Into<Path>) -> Vec<String> {
        keys(self.get(map))
    }

    /// The keys that a pattern's star stands for. A path without a star has the one key `None`.
    pub fn keys_for(&self, pattern: &Path) -> Vec<Option<String>> {
        pattern.starred_map().map_or_else(
            || vec![None],
            |map| self.keys(map).into_iter().map(Some).collect(),
        )
    }

    pub fn sites(&self) -> Vec<Site<'a>> {
        self.child
            .groups
            .iter()
            .flat_map(|group| group.sites(self))
            .collect()
    }

    pub fn set(&mut self, path: impl Into<Path>, value: impl Into<Value>) {
        self.child
            .schema
            .set(&mut self.spec, &path.into(), value.into());
    }

    pub fn set_if_absent(&mut self, path: impl Into<Path>, value: impl Into<Value>) {
        let path = path.into();
        if self.get(&path).is_none() {
            self.set(path, value);
        }
    }

    pub fn append(&mut self, list: impl Into<Path>, more: &[Value]) {
        let list = list.into();
        match self.get(&list) {
            _ if more.is_empty() => {}
            None => self.set(list, more),
            Some(Value::Array(own)) => self.set(list, [own, more].concat()),
            Some(_) => {}
        }
    }

    /// Carries over what the child in the cluster has at `path`, if anything.
    pub fn keep(&mut self, path: &Path, live_spec: Option<&Value>) {
        if let Some(value) = live_spec.and_then(|spec| path.text(spec)) {
            self.set(path, value);
        }
    }

    pub fn service_default(&self, name: &str) -> Option<&'a str> {
        self.service_defaults
            .get(name)
            .map(String::as_str)
            .filter(|value| !value.is_empty())
    }

    /// Sets an annotation to whether one of the release's service defaults is true.
    pub fn annotate_from_release(&mut self, annotation: &str, service_default: &str) {
        let is_true = self.service_default(service_default) == Some("true");
        self.annotations
            .insert(annotation.into(), is_true.to_string());
    }

    /// Gives a bus that names no cluster the inherited one, under its own other settings.
    pub fn inherit_bus(&mut self, path: impl Into<Path>, mut inherited: Value) {
        let path = path.into();
        if self.text(path.key("cluster")).is_none() {
            if let Some(own) = self.get(&path) {
                overlay(&mut inherited, own);
            }
            self.set(path, inherited);
        }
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
}

fn keys(map: Option<&Value>) -> Vec<String> {
    map.and_then(Value::as_object)
        .into_iter()
        .flat_map(Map::keys)
        .cloned()
        .collect()
}

fn names(service: &Service, child: &Child, plane: &Plane) -> Vec<String> {
    match child.naming {
        Naming::Fixed(name) => vec![name.into()],
        Naming::Unique(usual) => {
            let unique = plane
                .setting(service, "uniquePodNames")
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
                .and_then(|map| plane.setting(service, map)),
        ),
    }
}
