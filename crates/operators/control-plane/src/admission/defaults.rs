//! Defaulting: one idempotent function per kind.

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use crate::api::plane::Plane;
use crate::catalogue::{self, Catalogue, Child, ChildDraft, Endpoint, Inherit, Service};
use crate::cluster::Observed;
use crate::path::{Path, drop_nulls};
use crate::problem::Problem;
use crate::release::Release;
use crate::schema::Schema;

const HAPROXY_TIMEOUT: &str = "haproxy.router.openshift.io/timeout";

/// Where the name of a service with `uniquePodNames` comes from.
#[derive(Clone, Copy)]
pub(crate) enum Naming<'a> {
    /// The plane is being created, and has no UID yet. The low bits of this number are used.
    Random(u32),
    /// The child that the plane has, else the plane's UID.
    Existing(&'a Observed),
}

pub(crate) fn default_plane(
    catalogue: &Catalogue,
    stored: &DynamicObject,
    naming: Naming,
) -> Result<DynamicObject, Problem> {
    let mut object = stored.clone();
    object
        .labels_mut()
        .entry("core.openstack.org/openstackcontrolplane".into())
        .or_default();
    if let Some(annotations) = &mut object.metadata.annotations {
        annotations.remove("openstack.org/reconcile-trigger");
    }

    let body = &mut object.data;
    Path::from("spec").each(body, &mut |spec| {
        drop_nulls(spec);
        Schema::of_plane().complete(spec);
        move_to_bus(spec, &"notificationsBusInstance".into(), "notificationsBus");
    });
    let class = Path::from("spec.storageClass").text(body).map(String::from);
    for service in &catalogue.services {
        for child in &service.children {
            service.field(&child.template).each(body, &mut |template| {
                default_template(child, template, class.as_deref());
            });
            name_uniquely(service, child, stored, naming, body);
        }
    }

    let plane = Plane::parse(object.clone())?;
    for service in &catalogue.services {
        if catalogue.is_enabled(service, &plane)
            || plane.setting(service.section, "template").is_some()
        {
            for draft in ChildDraft::all(service, &plane) {
                default_routes(service, &draft, &mut object.data);
            }
        }
    }
    Ok(object)
}

pub(crate) fn default_version(release: &Release, stored: &DynamicObject) -> DynamicObject {
    let mut object = stored.clone();
    let target = Path::from("spec.targetVersion");
    if target.text(&object.data).is_none() {
        target.set(&mut object.data, release.version.as_str());
    }
    object
}

fn default_template(child: &Child, template: &mut Value, class: Option<&str>) {
    child.schema.complete(template);
    for (old, bus) in &child.deprecated {
        move_to_bus(template, old, bus);
    }
    for (_, path) in child
        .inherits
        .iter()
        .filter(|(item, _)| *item == Inherit::PinnedClass)
    {
        if let (None, Some(class)) = (path.text(template), class) {
            path.set(template, class);
        }
    }
}

/// Replaces the deprecated field at `old` with the cluster of the `bus` beside it.
fn move_to_bus(root: &mut Value, old: &Path, bus: &str) {
    let Some((parent, field)) = old.split() else {
        return;
    };
    let cluster = Path::from(bus).key("cluster");
    parent.each(root, &mut |holder| {
        let value = holder
            .as_object_mut()
            .and_then(|holder| holder.remove(field));
        if let (Some(value), None) = (value.filter(|value| *value != ""), cluster.text(holder)) {
            cluster.set(holder, value);
        }
    });
}

fn name_uniquely(
    service: &Service,
    child: &Child,
    stored: &DynamicObject,
    naming: Naming,
    body: &mut Value,
) {
    let place = service.field("serviceName");
    let is_asked_for = service
        .field("uniquePodNames")
        .get(body)
        .is_some_and(|flag| *flag == true);
    if !matches!(child.naming, catalogue::Naming::Unique(_))
        || !is_asked_for
        || place.text(body).is_some()
    {
        return;
    }
    let name = match naming {
        Naming::Random(number) => format!("{}-{:05x}", service.section, number & 0xf_ffff),
        Naming::Existing(observed) => match observed.owned(child.kind, &stored.metadata).first() {
            Some(existing) => existing.name_any(),
            None => format!(
                "{}-{:.5}",
                service.section,
                stored.uid().unwrap_or_default()
            ),
        },
    };
    place.set(body, name);
}

fn default_routes(service: &Service, draft: &ChildDraft, body: &mut Value) {
    for group in &draft.child.groups {
        let (Some(marker), Some(overrides)) = (group.marker, &group.route_override) else {
            continue;
        };
        let sites = group.sites(draft);
        if let Some(map) = overrides.starred_map() {
            service.field(map).each(body, &mut |overrides| {
                if let Value::Object(overrides) = overrides {
                    overrides
                        .retain(|key, _| sites.iter().any(|site| site.key.as_ref() == Some(key)));
                }
            });
        }
        for site in sites
            .iter()
            .filter(|site| site.endpoints.contains(&Endpoint::Public))
        {
            if let (Some(place), Some(seconds)) = (site.route_override(), site.timeout) {
                follow_timeout(
                    body,
                    &service.field(place).join("route.metadata.annotations"),
                    marker,
                    seconds,
                );
            }
        }
    }
}

/// The marker remembers the value that was filled in, which tells it from one that the user set.
fn follow_timeout(body: &mut Value, annotations: &Path, marker: &str, seconds: i64) {
    let timeout = annotations.key(HAPROXY_TIMEOUT);
    let marker = annotations.key(&format!("{marker}.openstack.org/timeout"));
    if timeout
        .get(body)
        .is_none_or(|value| Some(value) == marker.get(body))
    {
        timeout.set(body, format!("{seconds}s"));
        marker.set(body, format!("{seconds}s"));
    } else {
        marker.remove(body);
    }
}
