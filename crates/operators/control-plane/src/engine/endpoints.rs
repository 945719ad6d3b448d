//! From a group's Services to certificate names and a public URL in the child.

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use super::backend::{Backend, users_secret};
use super::certificates::{Request, plan_certificate};
use super::planner::Planner;
use super::readiness;
use super::routes::plan_route;
use crate::api::plane::CA_BUNDLE;
use crate::api::{conditions, strings};
use crate::catalogue::{ChildDraft, Endpoint, Shape, Site};
use crate::cluster::Query;
use crate::kinds::{CERTIFICATE, ROUTE, SERVICE};
use crate::path::Path;
use crate::problem::Problem;

/// Values for the child. A value that is awaited is `None`.
type Values = Vec<(Option<Path>, Option<String>)>;

pub(super) fn plan_endpoints(
    planner: &mut Planner<'_>,
    draft: &mut ChildDraft,
    site: &Site,
    child: Option<&DynamicObject>,
) -> Result<(), Problem> {
    label_services(draft, site);
    let backends = backends(planner, site);
    let is_single = |endpoint: &Endpoint| {
        backends
            .iter()
            .filter(|backend| backend.endpoint == *endpoint)
            .count()
            == 1
    };
    let (is_handled, is_complete) = match site.group.shape {
        Shape::Monitoring { once } => {
            let is_up =
                child.is_some_and(|child| conditions::is_true(&readiness::conditions(child), once));
            (is_up, is_up)
        }
        _ => (true, site.endpoints.iter().all(is_single)),
    };
    let at_pod_level = draft.plane.spec.tls.at_pod_level();
    let url = site
        .service_override(Endpoint::Public)
        .map(|service| service.key("endpointURL"));

    let mut values = Values::new();
    let mut requested = Vec::new();
    for backend in &backends {
        if backend.is_routed && is_handled {
            values.push((
                url.clone(),
                plan_route(planner, site, backend, draft.child.kind, child)?,
            ));
        } else if backend.is_routed {
            planner.keep(ROUTE, &backend.name);
            planner.keep(CERTIFICATE, &backend.route_certificate_name());
        }
        if !at_pod_level {
            continue;
        }
        let place = site.certificate_name(backend.endpoint);
        let mut request = backend.certificate(&draft.plane.namespace);
        if site.group.plain_upstream {
            request = request.or_plain(&backend.name, backend.labels, planner);
        }
        if let Some(name) = requested_secret(draft, site, backend) {
            let usable = users_secret(planner, &name).map(|_| name);
            requested.extend(place.clone().zip(usable.clone()));
            values.push((place, usable));
        } else if is_complete {
            values.push((
                place,
                plan_certificate(planner, &request)?.map(|_| request.secret_name()),
            ));
        } else {
            planner.keep(CERTIFICATE, &request.name);
        }
    }

    let live_spec = child.map(|child| &child.data["spec"]);
    let names: Vec<_> = site
        .endpoints
        .iter()
        .filter_map(|endpoint| site.certificate_name(*endpoint))
        .collect();
    if is_complete && values.iter().all(|(_, value)| value.is_some()) {
        requested.extend(
            values
                .into_iter()
                .filter_map(|(place, value)| place.zip(value)),
        );
    } else {
        // An API that runs elsewhere never has Services, and the template has its URL.
        let is_external = |url: &Path| backends.is_empty() && draft.text(url).is_some();
        let url = url.filter(|url| site.endpoints.contains(&Endpoint::Public) && !is_external(url));
        names
            .iter()
            .chain(&url)
            .for_each(|place| draft.keep(place, live_spec));
    }
    for (place, value) in requested {
        draft.set(place, value);
    }
    if at_pod_level {
        group_certificate(planner, draft, site, &backends, live_spec)?;
    } else {
        for place in &names {
            place.remove(&mut draft.spec);
        }
    }
    Ok(())
}

fn backends<'a>(planner: &Planner<'a>, site: &Site) -> Vec<Backend<'a>> {
    let labels = site
        .group
        .found_by
        .map_or_else(|| site.labels.clone(), |label| strings([label]));
    let is_excepted = |service: &DynamicObject| {
        site.group
            .except
            .is_some_and(|(key, value)| service.labels().get(key).is_some_and(|own| own == value))
    };
    let services = planner
        .observed
        .ask(SERVICE, Query::Labelled(labels))
        .iter();
    services
        .filter(|service| !is_excepted(service))
        .filter_map(|service| Backend::new(service, site))
        .collect()
}

/// A certificate that needs its Service first, and so cannot hold back the child.
fn group_certificate(
    planner: &mut Planner<'_>,
    draft: &mut ChildDraft,
    site: &Site,
    backends: &[Backend],
    live_spec: Option<&Value>,
) -> Result<(), Problem> {
    let Some((endpoint, leaf)) = &site.group.certificate else {
        return Ok(());
    };
    let mut issued = None;
    if let Some(backend) = backends
        .iter()
        .find(|backend| backend.endpoint == *endpoint)
    {
        let request = Request::of(leaf, draft, site.key.as_deref(), &backend.name);
        issued = plan_certificate(planner, &request)?.map(|_| request.secret_name());
    }
    for place in leaf
        .to
        .iter()
        .map(|pattern| pattern.with_key(site.key.as_deref()))
    {
        match &issued {
            Some(name) => draft.set(place, name.as_str()),
            None => draft.keep(&place, live_spec),
        }
    }
    Ok(())
}

/// Tells the service operator how to label its Services, and what to trust.
fn label_services(draft: &mut ChildDraft, site: &Site) {
    draft.set(site.tls().key("caBundleSecretName"), CA_BUNDLE);
    for service in site
        .endpoints
        .iter()
        .filter_map(|endpoint| site.service_override(*endpoint))
    {
        for (key, value) in &site.labels {
            draft.set(service.join("metadata.labels").key(key), value.as_str());
        }
    }
}

/// The Secret that the template asks for on a public Service that clients reach directly.
///
/// It is read from the plane: the child's own value may be one that was generated.
fn requested_secret(draft: &ChildDraft, site: &Site, backend: &Backend) -> Option<String> {
    if backend.endpoint != Endpoint::Public || backend.is_routed {
        return None;
    }
    draft
        .field(site.certificate_name(Endpoint::Public)?)
        .text(&draft.plane.body)
        .map(String::from)
}
