//! What upstream's operator made from a plane, and the cluster that it made it in.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use k8s_openapi::ByteString;
use kube::ResourceExt;
use kube::api::DynamicObject;
use serde_json::{Value, json};

use crate::api::ca::Ca;
use crate::api::parse;
use crate::catalogue::{Catalogue, Endpoint, Site};
use crate::kinds::{
    BACKUP_CONFIG, CERTIFICATE, CONFIG_MAP, CREDENTIAL, ISSUER, Kind, PLANE, ROUTE, SECRET,
    SERVICE, VERSION,
};
use crate::release::Release;
use crate::testing::{NAME, World, certificate, environment, service_name, upstream};
use crate::trust::TrustedCertificate;

pub const BUNDLE: &str = "combined-ca-bundle";

static CRDS: LazyLock<BTreeMap<Kind, DynamicObject>> = LazyLock::new(|| {
    let with_schema = kinds().filter(|kind| ![CONFIG_MAP, SECRET].contains(kind));
    with_schema
        .map(|kind| (kind, upstream::crd(kind)))
        .collect()
});

/// Every kind that the plane writes.
pub fn kinds() -> impl Iterator<Item = Kind> {
    let children: Vec<_> = Catalogue::openstack().kinds().collect();
    let others = [
        BACKUP_CONFIG,
        CERTIFICATE,
        CONFIG_MAP,
        CREDENTIAL,
        ISSUER,
        PLANE,
        ROUTE,
        SECRET,
        VERSION,
    ];
    children.into_iter().chain(others)
}

pub struct Recording {
    /// The spec as its user wrote it.
    pub input: Value,
    pub objects: BTreeMap<(Kind, String), DynamicObject>,
    /// The `ca.crt` of each root, by name.
    roots: Vec<(String, String)>,
    /// The only certificate in the trust store of upstream's image.
    pub system: String,
}

impl Recording {
    /// With the plane's name and the Routes' domain that [`World`] has, and with values in place of
    /// the redacted ones.
    pub fn load(name: &str) -> Self {
        let input: Value =
            serde_saphyr::from_str(&upstream::text(&format!("recorded/{name}/input.yaml")))
                .unwrap();
        let text = upstream::text(&format!("recorded/{name}/objects.yaml"));
        let all: Vec<Value> =
            serde_saphyr::from_multiple(&text.replace(".apps.test", ".test")).unwrap();
        let root = |ca: Ca| {
            let name = format!("rootca-{}", ca.name());
            let pem = certificate(&name, 2140);
            (name, pem)
        };
        let mut recording = Self {
            input: input["spec"].clone(),
            objects: BTreeMap::new(),
            roots: Ca::ALL.map(root).into(),
            system: certificate("system", 2140),
        };
        for object in all {
            let kind = kinds().find(|kind| object["kind"] == kind.name).unwrap();
            let object = recording.restore(kind, object);
            recording.objects.insert((kind, object.name_any()), object);
        }
        recording
    }

    fn restore(&self, kind: Kind, mut object: Value) -> DynamicObject {
        crate::path::Path::from("metadata.ownerReferences[]")
            .each(&mut object, &mut |owner| owner["uid"] = json!(""));
        let mut object: DynamicObject = serde_json::from_value(object).unwrap();
        if [PLANE, VERSION, BACKUP_CONFIG].contains(&kind) {
            object.metadata.name = Some(NAME.into());
        }
        for owner in object.metadata.owner_references.iter_mut().flatten() {
            if owner.kind == PLANE.name {
                owner.name = NAME.into();
            }
            owner.uid = format!("{}-{}", owner.kind, owner.name);
        }
        let entry = |(name, pem): &(String, String)| format!("# {name}\n{pem}");
        let internal: String = self.roots.iter().map(entry).collect();
        if kind == SECRET {
            let everything = format!("{internal}# system\n{}", self.system);
            object.data["data"] = json!({
                "internal-ca-bundle.pem": ByteString(internal.into()),
                "tls-ca-bundle.pem": ByteString(everything.into()),
            });
        } else if kind == ROUTE {
            let certificate = format!("cert-{}-route", object.name_any());
            let spec = &mut object.data["spec"];
            // The router's, which here is in the status.
            spec.as_object_mut().unwrap().remove("host");
            for (field, value) in [
                ("certificate", certificate.as_str()),
                ("key", "key"),
                ("caCertificate", "ca"),
                ("destinationCACertificate", internal.trim_end()),
            ] {
                if let Some(redacted) = spec["tls"].get_mut(field) {
                    *redacted = json!(value);
                }
            }
        }
        object
    }

    pub fn get(&self, kind: Kind) -> &DynamicObject {
        &self.objects[&(kind, NAME.to_owned())]
    }

    /// A cluster with upstream's CRDs and release, the roots' Secrets and the recorded plane.
    pub fn world(&self, system_trust: &str) -> World {
        let mut environment = environment("1");
        let status = &self.get(VERSION).data["status"];
        let version = status["availableVersion"].as_str().unwrap();
        environment.release = Release {
            version: version.into(),
            images: parse(&status["containerImageVersionDefaults"][version], "").unwrap(),
        };
        environment.system_trust = TrustedCertificate::parse(system_trust).unwrap();
        let world = World::without_plane(environment, &self.get(PLANE).namespace().unwrap());
        for (kind, crd) in CRDS.iter().filter(|(kind, _)| **kind != PLANE) {
            world.install_crd(*kind, crd.clone());
        }
        for (name, pem) in &self.roots {
            world.put_secret(name, &[("ca.crt", pem)]);
        }
        world.restore(PLANE, self.get(PLANE).clone());
        world
    }

    /// Plays cert-manager, the router and the service operators, as they were played for upstream.
    pub fn play(&self, world: &World) {
        world.issue_certificates();
        world.admit_routes();
        world.each_site(|_, draft, site| {
            let is_off = ["cloudkitty", "autoscaling"].iter().any(|part| {
                site.base.to_string().starts_with(part) && !draft.is_on(&*format!("{part}.enabled"))
            });
            if !is_off {
                world.create_services(draft, site, real_name);
            }
        });
        self.create_further_services(world);
        for kind in world.environment.catalogue.kinds().chain([CREDENTIAL]) {
            for object in world.all(kind) {
                let name = object.name_any();
                let conditions = ["Ready", "CeilometerReady", "MetricStorageReady"]
                    .map(|type_| json!({"type": type_, "status": "True"}));
                let status = json!({"observedGeneration": object.metadata.generation, "secretName": format!("{name}-secret"), "conditions": conditions});
                world.patch(kind, &name, &json!({"status": status}));
            }
        }
    }

    /// The monitoring Services, and the labels that Nova's operator adds to its own.
    fn create_further_services(&self, world: &World) {
        let app = "app.kubernetes.io/name";
        for (name, key) in [
            ("ceilometer-internal", "service"),
            ("kube-state-metrics", "service"),
            ("metric-storage-alertmanager", app),
            ("metric-storage-prometheus", app),
        ] {
            if self
                .objects
                .contains_key(&(CERTIFICATE, format!("{name}-svc")))
            {
                let metadata = json!({"name": name, "labels": {key: name.trim_end_matches("-internal")}, "annotations": {"endpoint": "internal"}});
                let service = serde_json::from_value(json!({"metadata": metadata}));
                world.put(SERVICE, service.unwrap());
            }
        }
        let metadata = "nova-metadata-internal";
        if world.find(SERVICE, metadata).is_some() {
            let labels = json!({"endpoint": "internal", "service": "nova-metadata"});
            world.patch(SERVICE, metadata, &json!({"metadata": {"labels": labels}}));
        }
    }

    pub fn settle(&self, world: &World) {
        world.until_quiet(|| self.play(world));
    }
}

/// The name that the service's own operator gives to a Service.
fn real_name(site: &Site, endpoint: Endpoint) -> String {
    let stem = match site.tag.as_str() {
        "horizon" => return "horizon".into(),
        "heat-cfn" => "heat-cfnapi",
        "ironic-api" => "ironic",
        "nova-api" => "nova",
        "telemetry" => "aodh",
        _ => return service_name(site, endpoint),
    };
    format!("{stem}-{}", endpoint.name())
}
