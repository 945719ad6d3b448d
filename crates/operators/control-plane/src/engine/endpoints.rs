//! From a group's Services to certificate names and a public URL in the child.

use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::Value;

use super::certificates::{Request, hosts};
use super::service::Planner;
use super::{Draft, readiness};
use crate::api::conditions::{self, State};
use crate::api::plane::CA_BUNDLE;
use crate::api::{Strings, strings};
use crate::catalogue::{Endpoint, Shape, Site};
use crate::cluster::{Query, Secret};
use crate::kinds::{CERTIFICATE, ROUTE, SECRET, SERVICE};
use crate::path::Path;
use crate::problem::Problem;

/// A Service that a service operator has made for an endpoint.
pub(super) struct Backend<'a> {
    pub name: String,
    pub endpoint: Endpoint,
    pub is_routed: bool,
    pub annotations: &'a Strings,
    labels: &'a Strings,
}

impl<'a> Backend<'a> {
    fn new(service: &'a DynamicObject, site: &Site) -> Option<Self> {
        let annotations = service.annotations();
        let says = |key: &str, value: &str| annotations.get(key).is_some_and(|own| own == value);
        let serves =
            |endpoint: &Endpoint| site.group.unannotated || says("endpoint", endpoint.name());
        let endpoint = site.endpoints.iter().copied().find(serves)?;
        let is_cluster_ip = matches!(
            service.data["spec"]["type"].as_str(),
            None | Some("ClusterIP")
        );
        let is_routed = endpoint == Endpoint::Public
            && is_cluster_ip
            && says("core.openstack.org/ingress_create", "true");
        Some(Self {
            name: service.name_any(),
            endpoint,
            is_routed,
            annotations,
            labels: service.labels(),
        })
    }

    fn certificate(&self, namespace: &str) -> Request {
        let further = self
            .annotations
            .get("additionalSubjectNames")
            .into_iter()
            .flat_map(|names| names.split(','));
        let further = further
            .map(str::trim)
            .filter(|name| !name.is_empty())
            .map(String::from);
        let names = hosts(&self.name, namespace).into_iter().chain(further);
        Request::server(format!("{}-svc", self.name), self.endpoint.ca(), names)
    }

    pub fn route_certificate_name(&self) -> String {
        format!("{}-route", self.name)
    }
}

/// Values for the child. A value that is awaited is `None`.
type Values = Vec<(Option<Path>, Option<String>)>;

impl<'a> Planner<'a> {
    pub fn endpoints(
        &mut self,
        draft: &mut Draft,
        site: &Site,
        child: Option<&DynamicObject>,
    ) -> Result<(), Problem> {
        label_services(draft, site);
        let backends = self.backends(site);
        let is_single = |endpoint: &Endpoint| {
            backends
                .iter()
                .filter(|backend| backend.endpoint == *endpoint)
                .count()
                == 1
        };
        let (is_handled, is_complete) = match site.group.shape {
            Shape::Monitoring { once } => {
                let is_up = child
                    .is_some_and(|child| conditions::is_true(&readiness::conditions(child), once));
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
                    self.route(site, backend, draft.child.kind, child)?,
                ));
            } else if backend.is_routed {
                self.keep(ROUTE, &backend.name);
                self.keep(CERTIFICATE, &backend.route_certificate_name());
            }
            if !at_pod_level {
                continue;
            }
            let place = site.certificate_name(backend.endpoint);
            let mut request = backend.certificate(&draft.plane.namespace);
            if site.group.plain_upstream {
                request = request.or_plain(&backend.name, backend.labels, self);
            }
            if let Some(name) = requested_secret(draft, site, backend) {
                let usable = self.users_secret(&name).map(|_| name);
                requested.extend(place.clone().zip(usable.clone()));
                values.push((place, usable));
            } else if is_complete {
                values.push((
                    place,
                    self.certificate(&request)?.map(|_| request.secret_name()),
                ));
            } else {
                self.keep(CERTIFICATE, &request.name);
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
            let url =
                url.filter(|url| site.endpoints.contains(&Endpoint::Public) && !is_external(url));
            names
                .iter()
                .chain(&url)
                .for_each(|place| draft.keep(place, live_spec));
        }
        for (place, value) in requested {
            draft.set(place, value);
        }
        if at_pod_level {
            self.group_certificate(draft, site, &backends, live_spec)?;
        } else {
            for place in &names {
                place.remove(&mut draft.spec);
            }
        }
        Ok(())
    }

    fn backends(&self, site: &Site) -> Vec<Backend<'a>> {
        let labels = site
            .group
            .found_by
            .map_or_else(|| site.labels.clone(), |label| strings([label]));
        let is_excepted = |service: &DynamicObject| {
            site.group.except.is_some_and(|(key, value)| {
                service.labels().get(key).is_some_and(|own| own == value)
            })
        };
        let services = self.observed.ask(SERVICE, Query::Labelled(labels)).iter();
        services
            .filter(|service| !is_excepted(service))
            .filter_map(|service| Backend::new(service, site))
            .collect()
    }

    /// A certificate that needs its Service first, and so cannot hold back the child.
    fn group_certificate(
        &mut self,
        draft: &mut Draft,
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
            issued = self.certificate(&request)?.map(|_| request.secret_name());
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

    /// A TLS Secret that the user supplies, if it is usable. Otherwise the service waits.
    pub fn users_secret(&mut self, name: &str) -> Option<Secret> {
        let (kind, name) = (SECRET.name, name.to_owned());
        let secret = match self.observed.secret(&name) {
            None => Err(Problem::Missing { kind, name }),
            Some(secret) if secret.has_key_pair() => Ok(secret),
            Some(_) => Err(Problem::Unusable {
                kind,
                name,
                fault: "needs both tls.crt and tls.key".into(),
            }),
        };
        secret
            .as_ref()
            .map_or_else(State::from, |_| State::Done)
            .add_to(&mut self.plan.custom_tls);
        self.plan.is_waiting |= secret.is_err();
        secret.ok()
    }
}

/// Tells the service operator how to label its Services, and what to trust.
fn label_services(draft: &mut Draft, site: &Site) {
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
fn requested_secret(draft: &Draft, site: &Site, backend: &Backend) -> Option<String> {
    if backend.endpoint != Endpoint::Public || backend.is_routed {
        return None;
    }
    draft
        .field(site.certificate_name(Endpoint::Public)?)
        .text(&draft.plane.body)
        .map(String::from)
}
