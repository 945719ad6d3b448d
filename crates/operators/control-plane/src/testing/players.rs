//! Running the reconcilers, and playing everyone else.

use futures::FutureExt;
use kube::ResourceExt;
use serde_json::json;

use super::{NAME, World, certificate};
use crate::catalogue::{ChildDraft, Endpoint, Service, Shape, Site};
use crate::kinds::{CERTIFICATE, CREDENTIAL, Kind, PLANE, ROUTE, SECRET, SERVICE, VERSION};
use crate::{engine, version};

impl World {
    pub fn until_quiet(&self, step: impl Fn()) {
        for _ in 0..40 {
            let before = *self.changes.lock().unwrap();
            step();
            if before == *self.changes.lock().unwrap() {
                return;
            }
        }
        panic!("the writes never stop");
    }

    /// Runs both reconcilers until they write nothing more.
    pub fn reconcile(&self) {
        let set_status = |kind, status| {
            let mut object = self.get(kind, NAME);
            object.data["status"] = status;
            self.put(kind, object);
        };
        self.until_quiet(|| {
            let plane = self.get(PLANE, NAME);
            set_status(
                PLANE,
                json!(
                    engine::pass(self, &self.environment, &plane, self.now)
                        .now_or_never()
                        .unwrap()
                        .unwrap()
                        .status
                ),
            );
            let stored = self.get(VERSION, NAME);
            set_status(
                VERSION,
                json!(
                    self.observe(|observed| version::pass(
                        &self.environment,
                        &stored,
                        observed,
                        self.now
                    ))
                    .unwrap()
                    .status
                ),
            );
        });
    }

    /// Reconciles, and plays everyone else, until nothing changes.
    pub fn settle(&self) {
        self.until_quiet(|| {
            self.reconcile();
            self.issue_certificates();
            self.each_site(|_, draft, site| {
                self.create_services(draft, site, service_name);
            });
            self.admit_routes();
            self.environment
                .catalogue
                .kinds()
                .chain([CREDENTIAL])
                .for_each(|kind| self.report_ready(kind));
        });
    }

    pub fn admit_routes(&self) {
        for name in self.all(ROUTE).iter().map(ResourceExt::name_any) {
            let ingress = json!({"host": format!("{name}.test")});
            self.patch(ROUTE, &name, &json!({"status": {"ingress": [ingress]}}));
        }
    }

    pub fn issue_certificates(&self) {
        for object in self.all(CERTIFICATE) {
            let name = object.data["spec"]["secretName"].as_str().unwrap();
            if self.find(SECRET, name).is_none() {
                let ca = if object.data["spec"]["isCA"] == true {
                    certificate(name, 2040)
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
