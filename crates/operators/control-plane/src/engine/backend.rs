//! The Service behind an endpoint, and the certificate that a user gives it.

use kube::ResourceExt;
use kube::api::DynamicObject;

use super::certificates::{Request, hosts};
use super::planner::Planner;
use crate::api::Strings;
use crate::api::conditions::State;
use crate::catalogue::{Endpoint, Site};
use crate::cluster::Secret;
use crate::kinds::SECRET;
use crate::problem::Problem;

/// A Service that a service operator has made for an endpoint.
pub(super) struct Backend<'a> {
    pub name: String,
    pub endpoint: Endpoint,
    pub is_routed: bool,
    pub annotations: &'a Strings,
    pub labels: &'a Strings,
}

impl<'a> Backend<'a> {
    pub fn new(service: &'a DynamicObject, site: &Site) -> Option<Self> {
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

    pub fn certificate(&self, namespace: &str) -> Request {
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

/// A TLS Secret that the user supplies, if it is usable. Otherwise the service waits.
pub(super) fn users_secret(planner: &mut Planner<'_>, name: &str) -> Option<Secret> {
    let (kind, name) = (SECRET.name, name.to_owned());
    let secret = match planner.observed.secret(&name) {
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
        .add_to(&mut planner.plan.custom_tls);
    planner.plan.is_waiting |= secret.is_err();
    secret.ok()
}
