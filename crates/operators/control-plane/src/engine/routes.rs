//! The Route of a public Service.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::ResourceExt;
use kube::api::{DynamicObject, ObjectMeta};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::backend::{Backend, users_secret};
use super::certificates::{Request, plan_certificate};
use super::planner::Planner;
use crate::api::ca::Ca;
use crate::api::conditions::{self, Condition, State};
use crate::api::plane::RouteOverride;
use crate::api::{Strings, parse, parse_field};
use crate::catalogue::Site;
use crate::cluster::Secret;
use crate::kinds::{Kind, ROUTE};
use crate::path::{Path, overlay};
use crate::problem::Problem;

const TAG: &str = "osctlplane-service";

/// What a Route presents to clients.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Identity {
    certificate: String,
    key: String,
    ca_certificate: String,
}

impl From<Secret> for Identity {
    fn from(secret: Secret) -> Self {
        let value = |key| secret.value(key).unwrap_or_default().to_owned();
        Self {
            certificate: value("tls.crt"),
            key: value("tls.key"),
            ca_certificate: value("ca.crt"),
        }
    }
}

impl Identity {
    fn of(route_spec: &Value) -> Self {
        parse(route_spec, "tls").unwrap_or_default()
    }

    fn is_full(&self) -> bool {
        ![&self.certificate, &self.key, &self.ca_certificate]
            .into_iter()
            .any(String::is_empty)
    }
}

/// An entry of a Route's `status.ingress`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Ingress {
    host: String,
    conditions: Vec<Condition>,
}

/// Plans the Route, and returns its URL once it is fully written.
pub(super) fn plan_route(
    planner: &mut Planner<'_>,
    site: &Site,
    backend: &Backend,
    kind: Kind,
    child: Option<&DynamicObject>,
) -> Result<Option<String>, Problem> {
    let plane = planner.context.plane;
    let settings: RouteOverride = match site.route_override() {
        Some(path) => parse(&plane.body, planner.service.field(path))?,
        None => RouteOverride::default(),
    };
    let live = planner.observed.get(ROUTE, &backend.name);
    let live_spec = live.map_or(&Value::Null, |route| &route.data["spec"]);
    let ingresses: Vec<Ingress> = live
        .map(|route| parse_field(route, "status.ingress"))
        .transpose()?
        .unwrap_or_default();
    let ingress = ingresses.into_iter().next().unwrap_or_default();
    let assigned = [&settings.route.spec, live_spec]
        .into_iter()
        .find_map(|spec| Path::from("host").text(spec));
    let host = assigned
        .or(Some(ingress.host.as_str()))
        .filter(|host| !host.is_empty());

    let port = backend
        .annotations
        .get("core.openstack.org/ingress_target_port_name")
        .filter(|port| !port.is_empty());
    let mut spec = json!({
        "to": {"kind": "Service", "name": backend.name, "weight": 100},
        "port": {"targetPort": port.unwrap_or(&backend.name)},
    });
    let mut patch = settings.route.spec.clone();
    let mut is_secured = true;
    if plane.spec.tls.at_ingress() {
        let identity = route_identity(planner, &settings, site, backend, host)?;
        is_secured = identity.is_some();
        spec["tls"] = route_tls(
            planner,
            &identity.unwrap_or_else(|| Identity::of(live_spec)),
            &patch,
        );
        if !settings.tls.secret_name.is_empty() {
            for field in ["certificate", "key", "caCertificate"] {
                Path::from("tls").key(field).remove(&mut patch);
            }
        }
    }
    if !patch.is_null() {
        overlay(&mut spec, &patch);
    }

    let mut route = ROUTE.object(&backend.name, json!({"spec": spec}));
    add_metadata(&mut route, site, settings.route.metadata.clone());
    route
        .owner_references_mut()
        .extend(child.map(|child| co_owner(kind, child)));
    let write = planner.own(ROUTE, route)?;
    planner.plan.routes.extend(write);
    planner
        .plan
        .route_versions
        .extend(live.map(ResourceExt::resource_version));
    planner.plan.routes_lack_owner |= child.is_none();

    let scheme = if plane.spec.tls.at_ingress() {
        "https"
    } else {
        "http"
    };
    let url = host
        .filter(|_| is_secured && live.is_some())
        .map(|host| format!("{scheme}://{host}"));
    planner.plan.is_waiting |= url.is_none();
    let refusal =
        conditions::find(&ingress.conditions, "Admitted").filter(|admitted| !admitted.is_true());
    let refused = |why: &Condition| {
        State::Error(
            format!(
                "Route {} is not admitted: {} {}",
                backend.name, why.reason, why.message
            )
            .trim_end()
            .into(),
        )
    };
    refusal
        .map_or(State::done_if(url.is_some()), refused)
        .add_to(&mut planner.plan.exposure);
    Ok(url)
}

/// The user's Secret, else the override's own three values, else a generated certificate.
fn route_identity(
    planner: &mut Planner<'_>,
    settings: &RouteOverride,
    site: &Site,
    backend: &Backend,
    host: Option<&str>,
) -> Result<Option<Identity>, Problem> {
    if !settings.tls.secret_name.is_empty() {
        return Ok(users_secret(planner, &settings.tls.secret_name).map(Identity::from));
    }
    let inline = Identity::of(&settings.route.spec);
    if inline.is_full() {
        return Ok(Some(inline));
    }
    let Some(host) = host else { return Ok(None) };
    let mut request = Request::server(
        backend.route_certificate_name(),
        Ca::Public,
        [host.to_owned()],
    );
    request.labels.insert(TAG.into(), site.tag.clone());
    Ok(plan_certificate(planner, &request)?.map(Identity::from))
}

fn route_tls(planner: &Planner<'_>, identity: &Identity, patch: &Value) -> Value {
    let usual = if planner.context.plane.spec.tls.at_pod_level() {
        "reencrypt"
    } else {
        "edge"
    };
    let termination = Path::from("tls.termination").text(patch).unwrap_or(usual);
    let mut tls = json!({"termination": termination, "insecureEdgeTerminationPolicy": "Redirect"});
    // Any other termination forbids a destination CA.
    if termination == "reencrypt" {
        // Without the last newline, as upstream writes it.
        let bundle = &planner.context.bundle.internal;
        tls["destinationCACertificate"] = json!(bundle.strip_suffix('\n').unwrap_or(bundle));
    }
    overlay(&mut tls, &json!(identity));
    tls
}

fn add_metadata(route: &mut DynamicObject, site: &Site, patch: ObjectMeta) {
    route.labels_mut().insert(TAG.into(), site.tag.clone());
    route.labels_mut().extend(patch.labels.unwrap_or_default());
    let usual = site
        .group
        .route_annotations
        .iter()
        .map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
    let annotations: Strings = usual.chain(patch.annotations.unwrap_or_default()).collect();
    route.metadata.annotations = (!annotations.is_empty()).then_some(annotations);
}

fn co_owner(kind: Kind, child: &DynamicObject) -> OwnerReference {
    OwnerReference {
        api_version: kind.api_version.into(),
        kind: kind.name.into(),
        name: child.name_any(),
        uid: child.uid().unwrap_or_default(),
        ..OwnerReference::default()
    }
}
