//! Playing cert-manager, the router and the service operators.

use kube::ResourceExt;
use serde_json::{Value, json};

use super::fixtures::certificate;
use super::world::World;
use crate::catalogue::{ChildDraft, Endpoint, Service, Shape, Site};
use crate::kinds::{CERTIFICATE, CREDENTIAL, Kind, ROUTE, SECRET, SERVICE};

impl World {
    pub fn settled(spec: &Value) -> Self {
        let world = Self::new(spec);
        world.settle();
        assert!(
            world.condition("Ready").is_true(),
            "{:?}",
            world.condition("Ready")
        );
        world
    }

    /// Takes turns with the operators until they write nothing more.
    pub fn until_quiet(&self, play: impl Fn()) {
        for _ in 0..40 {
            play();
            // A refused write ends with its code.
            if self.reconcile().writes().iter().all(|it| it.ends_with(')')) {
                return;
            }
        }
        panic!("the writes never stop");
    }

    /// Plays everyone else until nothing changes.
    pub fn settle(&self) {
        self.until_quiet(|| self.play());
    }

    pub fn play(&self) {
        self.issue_certificates();
        self.each_site(|_, draft, site| self.create_services(draft, site, service_name));
        self.admit_routes();
        for kind in self.environment.catalogue.kinds().chain([CREDENTIAL]) {
            self.report_ready(kind);
        }
    }

    pub fn admit_routes(&self) {
        let routes = self.all(ROUTE);
        let new = routes.iter().filter(|it| it.data["status"].is_null());
        for name in new.map(ResourceExt::name_any) {
            let ingress = json!({"host": format!("{name}.test")});
            self.patch(ROUTE, &name, &json!({"status": {"ingress": [ingress]}}));
        }
    }

    pub fn issue_certificates(&self) {
        for object in self.all(CERTIFICATE) {
            let name = object.data["spec"]["secretName"].as_str().unwrap();
            if self.find(SECRET, name).is_none() {
                let ca = if object.data["spec"]["isCA"] == true {
                    certificate(name, 2140)
                } else {
                    "ca".into()
                };
                self.put_secret(
                    name,
                    &[("tls.crt", name), ("tls.key", "key"), ("ca.crt", &ca)],
                );
            }
        }
    }

    pub fn report_ready(&self, kind: Kind) {
        for object in self.all(kind) {
            let (name, generation) = (object.name_any(), object.metadata.generation);
            if object.data["status"]["observedGeneration"].as_i64() == generation {
                continue;
            }
            let status = json!({"observedGeneration": generation, "secretName": format!("{name}-secret"), "conditions": [{"type": "Ready", "status": "True"}]});
            self.patch(kind, &name, &json!({"status": status}));
        }
    }

    /// Visits the groups of enabled services that have Service overrides.
    pub fn each_site(&self, mut visit: impl FnMut(&Service, &ChildDraft, &Site)) {
        let (catalogue, plane) = (&self.environment.catalogue, self.plane());
        for service in catalogue
            .services
            .iter()
            .filter(|service| catalogue.is_enabled(service, &plane))
        {
            for draft in ChildDraft::all(service, &plane) {
                let sites = draft
                    .sites()
                    .into_iter()
                    .filter(|site| !matches!(site.group.shape, Shape::Monitoring { .. }));
                sites.for_each(|site| visit(service, &draft, &site));
            }
        }
    }

    pub fn create_services(
        &self,
        draft: &ChildDraft,
        site: &Site,
        name: fn(&Site, Endpoint) -> String,
    ) {
        let Some(child) = self.find(draft.child.kind, &draft.name) else {
            return;
        };
        for endpoint in &site.endpoints {
            let name = name(site, *endpoint);
            let place = site.service_override(*endpoint).unwrap();
            let Some(mut metadata) = place.key("metadata").get(&child.data["spec"]).cloned() else {
                continue;
            };
            if let Some((key, value)) = site.group.found_by {
                metadata["labels"][key] = json!(value);
            }
            metadata["name"] = json!(name);
            metadata["annotations"] =
                json!({"endpoint": endpoint.name(), "core.openstack.org/ingress_create": "true"});
            if self.find(SERVICE, &name).is_none() {
                self.put(
                    SERVICE,
                    serde_json::from_value(json!({"metadata": metadata, "spec": place.key("spec").get(&child.data["spec"])})).unwrap(),
                );
            }
        }
    }
}

pub fn service_name(site: &Site, endpoint: Endpoint) -> String {
    let stem = site
        .group
        .found_by
        .map_or(site.tag.as_str(), |(_, value)| value);
    [Some(stem), site.key.as_deref(), Some(endpoint.name())]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("-")
}
