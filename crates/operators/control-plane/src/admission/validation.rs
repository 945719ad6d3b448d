//! The rules for a plane that has been defaulted.

use knockon_sdk::admission::Violation;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use super::rules;
use crate::api::ca::Ca;
use crate::api::lifetime::Lifetime;
use crate::api::plane::Plane;
use crate::catalogue::{Catalogue, ChildDraft, Naming, Service, Shape, Site};
use crate::cluster::Observed;
use crate::dns_name::bad_label;
use crate::kinds::{PLANE, VERSION};
use crate::path::Path;

/// The rules on what else is in the namespace, which hold at creation.
pub(super) fn newcomer_violations(plane: &Plane, observed: &Observed) -> Vec<Violation> {
    let other = |kind| {
        observed
            .all(kind)
            .iter()
            .map(DynamicObject::name_any)
            .find(|name| *name != plane.name)
    };
    let rival = other(PLANE).map(|name| {
        Violation::forbidden(
            "metadata.name",
            format!("a namespace holds one OpenStackControlPlane, and this one has {name}"),
        )
    });
    let version = other(VERSION).map(|name| {
        Violation::invalid(
            "metadata.name",
            format!("must be {name}, the name of the namespace's OpenStackVersion"),
        )
    });
    rival.into_iter().chain(version).collect()
}

/// The rules on what may change. A change back to what the child has is always allowed, since the
/// reconciler holds the child there.
pub(super) fn update_violations(
    catalogue: &Catalogue,
    new: &Plane,
    old: &Plane,
    observed: &Observed,
) -> Vec<Violation> {
    let mut found = Vec::new();
    let stays = |service: &&Service| {
        catalogue.is_enabled(service, old) && catalogue.is_enabled(service, new)
    };
    for service in catalogue.services.iter().filter(stays) {
        let earlier = ChildDraft::all(service, old);
        for draft in ChildDraft::all(service, new) {
            let kind = draft.child.kind;
            let is_same =
                |other: &&ChildDraft| other.child.kind == kind && other.name == draft.name;
            let changes = earlier
                .iter()
                .find(is_same)
                .map(|before| rules::harmful_changes(&draft, &before.spec))
                .unwrap_or_default();
            if changes.is_empty() {
                continue;
            }
            let children = observed.owned(kind, &new.metadata);
            found.extend(
                match children.iter().find(|it| it.name_any() == draft.name) {
                    Some(child) => rules::harmful_changes(&draft, &child.data["spec"]),
                    None => changes,
                },
            );
        }
    }
    found
}

pub(super) fn plane_violations(catalogue: &Catalogue, plane: &Plane) -> Vec<Violation> {
    let mut found = Vec::from_iter(foreign_topology(&plane.body["spec"], "spec", plane));
    for (field, bus) in [
        ("messagingBus", &plane.spec.messaging_bus),
        ("notificationsBus", &plane.spec.notifications_bus),
    ] {
        if bus.as_ref().is_some_and(|bus| !bus.user.is_empty()) {
            found.push(Violation::invalid(
                format!("spec.{field}.user"),
                "must not be set at the top level, where every service would share it",
            ));
        }
    }
    found.extend(
        Ca::ALL
            .into_iter()
            .flat_map(|ca| Lifetime::of(plane, ca))
            .filter_map(Result::err)
            .map(Violation::from),
    );
    found.extend(
        catalogue
            .services
            .iter()
            .flat_map(|service| service_violations(catalogue, service, plane)),
    );
    found
}

/// The rules for one service, which the reconciler checks too.
pub(crate) fn service_violations(
    catalogue: &Catalogue,
    service: &Service,
    plane: &Plane,
) -> Vec<Violation> {
    if !catalogue.is_enabled(service, plane) {
        return Vec::new();
    }
    let drafts = ChildDraft::all(service, plane);
    let mut found = unmet_requirements(catalogue, service, plane, &drafts);
    for draft in &drafts {
        found.extend(bad_names(service, draft));
        found.extend(short_lived_credentials(service, draft));
        found.extend(
            draft
                .sites()
                .iter()
                .flat_map(|site| bad_overrides(service, draft, site)),
        );
        let origin = draft.field("");
        if let Some(template) = origin.get(&plane.body) {
            foreign_topologies(template, &origin.to_string(), plane, &mut found);
        }
        found.extend(rules::broken(draft));
        found.extend((draft.child.check)(draft));
    }
    // Ironic's two credentials share their settings.
    found.dedup();
    found
}

fn unmet_requirements(
    catalogue: &Catalogue,
    service: &Service,
    plane: &Plane,
    drafts: &[ChildDraft],
) -> Vec<Violation> {
    let check = |title: &str, needs: &[&str], switch: Path| {
        let is_met = needs.iter().all(|need| catalogue.provides(need, plane));
        (!is_met).then(|| {
            Violation::invalid(
                switch,
                format!(
                    "{title} requires these services to be enabled: {}.",
                    needs.join(", ")
                ),
            )
        })
    };
    let with_flag = |flag: &Path| drafts.iter().find(|draft| draft.is_on(flag));
    let binding = service
        .requires
        .iter()
        .filter(|need| need.unless.as_ref().and_then(with_flag).is_none());
    let needs: Vec<_> = binding.map(|need| need.title).collect();
    let parts = service.parts.iter().filter_map(|part| {
        check(
            part.title,
            part.requires,
            with_flag(&part.switch)?.field(&part.switch),
        )
    });
    check(service.title, &needs, service.field("enabled"))
        .into_iter()
        .chain(parts)
        .collect()
}

fn bad_names(service: &Service, draft: &ChildDraft) -> Vec<Violation> {
    let own = match draft.child.naming {
        Naming::Fixed(_) => None,
        Naming::Unique(_) => bad_label(service.field("serviceName"), &draft.name, 63),
        Naming::ByKey { longest, .. } => bad_label(draft.field(""), &draft.name, longest),
    };
    let keys = draft.child.key_limits.iter().flat_map(|(map, longest)| {
        draft
            .keys(map)
            .into_iter()
            .filter_map(|key| bad_label(draft.field(map.key(&key)), &key, longest(draft, &key)))
    });
    own.into_iter().chain(keys).collect()
}

fn short_lived_credentials(service: &Service, draft: &ChildDraft) -> Vec<Violation> {
    let check = |credential| {
        match draft.terms(service, credential) {
        Err(problem) => Some(Violation::from(problem)),
        Ok(terms) => terms.filter(|terms| terms.grace_period_days >= terms.expiration_days).map(|terms| {
            let (grace, expiration) = (terms.grace_period_days, terms.expiration_days);
            let message = format!("gracePeriodDays ({grace}) must be smaller than expirationDays ({expiration}), with the top-level settings and defaults merged in");
            Violation::invalid(service.field(credential.settings), message)
        }),
    }
    };
    draft.child.credentials.iter().filter_map(check).collect()
}

fn bad_overrides(service: &Service, draft: &ChildDraft, site: &Site) -> Vec<Violation> {
    let mut found = Vec::new();
    if let Some(tls) = site
        .route_override()
        .map(|place| service.field(place).join("route.spec.tls"))
        && tls.get(&draft.plane.body).is_some()
    {
        let missing = ["certificate", "key"]
            .map(|field| tls.key(field))
            .into_iter()
            .filter(|field| field.text(&draft.plane.body).is_none());
        found.extend(
            missing.map(|field| {
                Violation::invalid(field, "is required when a Route override sets tls")
            }),
        );
    }
    if site.group.shape == Shape::Pair {
        let services = site.base.join("override.service");
        let strange = draft
            .keys(&services)
            .into_iter()
            .filter(|key| key != "public" && key != "internal");
        found.extend(strange.map(|key| {
            Violation::invalid(
                draft.field(services.key(&key)),
                "must be public or internal",
            )
        }));
    }
    found
}

fn foreign_topology(holder: &Value, field: &str, plane: &Plane) -> Option<Violation> {
    let namespace = Path::from("topologyRef.namespace").text(holder)?;
    let message = || {
        format!(
            "must be empty or the plane's own namespace, {}",
            plane.namespace
        )
    };
    (namespace != plane.namespace)
        .then(|| Violation::invalid(format!("{field}.topologyRef.namespace"), message()))
}

fn foreign_topologies(value: &Value, field: &str, plane: &Plane, found: &mut Vec<Violation>) {
    found.extend(foreign_topology(value, field, plane));
    for (key, inner) in value.as_object().into_iter().flatten() {
        foreign_topologies(inner, &format!("{field}.{key}"), plane, found);
    }
    for (index, inner) in value.as_array().into_iter().flatten().enumerate() {
        foreign_topologies(inner, &format!("{field}[{index}]"), plane, found);
    }
}
