//! Objects that belong to no section.

use kube::ResourceExt;
use serde_json::{Map, Value, json};

use super::certificates::{Request, hosts};
use super::context::Context;
use super::ownership::{self, own};
use crate::api::ca::Ca;
use crate::api::conditions::State;
use crate::api::plane::{Plane, controller_of};
use crate::api::version::Version;
use crate::catalogue::{CLIENT_IMAGE, Service, TEST_IMAGES};
use crate::cluster::{Observed, Write};
use crate::kinds::{
    BACKUP_CONFIG, CERTIFICATE, CONFIG_MAP, DATA_PLANE_SERVICE, NODE_SET, TOPOLOGY, VERSION,
};
use crate::problem::Problem;
use crate::release::Release;

type Step = Result<(Vec<Write>, State), Problem>;

/// Creates or adopts the plane's version, and returns it once it is initialized.
pub(super) fn version(
    plane: &Plane,
    release: &Release,
    observed: &Observed,
) -> Result<(Vec<Write>, Option<Version>), Problem> {
    let Some(live) = observed.get(VERSION, &plane.name) else {
        let mut version = VERSION.object(
            &plane.name,
            json!({"spec": {"targetVersion": release.version}}),
        );
        version.owner_references_mut().push(plane.as_controller());
        return Ok((vec![Write::create(VERSION, version)], None));
    };
    ownership::refuse_if_taken(plane, VERSION, live)?;
    let adoption = controller_of(live).is_none().then(|| {
        let controller = plane.as_controller();
        let others = live
            .owner_references()
            .iter()
            .filter(|owner| owner.uid != controller.uid);
        let owners: Vec<_> = others.chain([&controller]).collect();
        Write::patch(
            VERSION,
            live,
            json!({"metadata": {"ownerReferences": owners}}),
        )
    });
    Ok((
        Vec::from_iter(adoption),
        Some(Version::parse(live)?).filter(Version::is_initialized),
    ))
}

pub(super) fn backup_config(plane: &Plane, observed: &Observed) -> (Vec<Write>, State) {
    let spec = json!({
        "secrets": {"labeling": "enabled"},
        "configMaps": {"labeling": "enabled", "excludeNames": ["kube-root-ca.crt", "openshift-service-ca.crt"]},
        "networkAttachmentDefinitions": {"labeling": "enabled"},
    });
    let create = || {
        Write::create(
            BACKUP_CONFIG,
            BACKUP_CONFIG.object(&plane.name, json!({"spec": spec})),
        )
    };
    (
        Vec::from_iter(observed.all(BACKUP_CONFIG).is_empty().then(create)),
        State::Done,
    )
}

pub(super) fn topology(plane: &Plane, observed: &Observed) -> Result<(), Problem> {
    let Some(reference) = &plane.spec.topology_ref else {
        return Ok(());
    };
    if reference.name.is_empty() || !["", &plane.namespace].contains(&reference.namespace.as_str())
    {
        return Err(Problem::Invalid(format!(
            "spec.topologyRef must name a Topology in the namespace {}",
            plane.namespace
        )));
    }
    match observed.get(TOPOLOGY, &reference.name) {
        Some(_) => Ok(()),
        None => Err(Problem::Missing {
            kind: TOPOLOGY.name,
            name: reference.name.clone(),
        }),
    }
}

fn image<'c>(context: &'c Context, field: &str) -> Option<&'c str> {
    context
        .version
        .status
        .container_images
        .get(field)?
        .url(None)
}

fn config_map(context: &Context, observed: &Observed, name: &str, data: &Value) -> Step {
    let write = own(
        context.plane,
        observed,
        CONFIG_MAP,
        CONFIG_MAP.object(name, json!({"data": data})),
    )?;
    Ok((vec![write], State::Done))
}

pub(super) fn test_config(context: &Context, observed: &Observed) -> Step {
    let mut data = json!({"clouds-secret-name": "openstack-config"});
    for (key, field) in TEST_IMAGES {
        data[key] = json!(image(context, field).unwrap_or_default());
    }
    config_map(context, observed, "test-operator-config", &data)
}

pub(super) fn instance_ha_config(context: &Context, observed: &Observed) -> Step {
    let name = "infra-instanceha-config";
    let missing = || Problem::MissingImage {
        kind: CONFIG_MAP.name,
        name: name.into(),
        field: CLIENT_IMAGE,
        version: context.plane.name.clone(),
    };
    let image = image(context, CLIENT_IMAGE).ok_or_else(missing)?;
    config_map(context, observed, name, &json!({"instanceha-image": image}))
}

pub(super) fn instance_ha_tls(context: &Context, observed: &Observed) -> Step {
    let plane = context.plane;
    let request = Request::server(
        "instanceha-metrics".into(),
        Ca::Internal,
        hosts("*", &plane.namespace),
    );
    if !plane.spec.tls.at_pod_level() {
        let deletion = observed
            .get(CERTIFICATE, &request.name)
            .and_then(|live| ownership::delete(plane, CERTIFICATE, live));
        return Ok((Vec::from_iter(deletion), State::Done));
    }
    let (certificate, secret) = request.render(context, observed);
    Ok((
        vec![own(plane, observed, CERTIFICATE, certificate)?],
        State::done_if(secret.is_some()),
    ))
}

/// A service's data plane service. It is not owned, since node sets outlive planes.
pub(super) fn data_plane_service(
    context: &Context,
    service: &Service,
    observed: &Observed,
) -> Vec<Write> {
    let is_needed = || {
        context.catalogue.is_enabled(service, context.plane) || !observed.all(NODE_SET).is_empty()
    };
    let Some(wanted) = service.data_plane.as_ref().filter(|_| is_needed()) else {
        return Vec::new();
    };
    match observed.get(DATA_PLANE_SERVICE, service.section) {
        None => vec![Write::create(
            DATA_PLANE_SERVICE,
            DATA_PLANE_SERVICE.object(service.section, json!({"spec": wanted})),
        )],
        Some(live) if live.data["spec"] == *wanted => Vec::new(),
        // A patch, because applying would leave in place the fields that someone has added.
        Some(live) => {
            let fields = [&live.data["spec"], wanted]
                .into_iter()
                .filter_map(Value::as_object)
                .flat_map(Map::keys);
            let spec: Map<_, _> = fields
                .map(|field| (field.clone(), wanted[field].clone()))
                .collect();
            vec![Write::patch(
                DATA_PLANE_SERVICE,
                live,
                json!({"spec": spec}),
            )]
        }
    }
}
