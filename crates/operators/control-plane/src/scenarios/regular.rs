//! The scenarios that hold for any regular service, such as Cyborg, or one that is made up.

use serde_json::{Value, json};

use super::plane::*;
use crate::admission::validate_plane;
use crate::catalogue::{Catalogue, Child, Credential, Group, Inherit, Kind, Service};
use crate::cluster::Observed;
use crate::testing::{World, environment_for, plane_object};

/// A service with its API at `apiServiceTemplate`, whose kind is also its title.
struct Regular {
    section: &'static str,
    kind: &'static str,
    /// Fields of its spec, with the names of their images.
    images: &'static [(&'static str, &'static str)],
}

const CYBORG: Regular = Regular {
    section: "cyborg",
    kind: "Cyborg",
    images: &[
        ("apiContainerImageURL", "cyborg-api"),
        ("conductorContainerImageURL", "cyborg-conductor"),
        ("agentContainerImageURL", "cyborg-agent"),
    ],
};

const PUBLIC_SECRET: &str = "/spec/apiServiceTemplate/tls/api/public/secretName";

impl Regular {
    fn spec(&self) -> Value {
        base(&json!({self.section: {"enabled": true}}))
    }

    fn condition(&self) -> String {
        format!("{}Ready", self.kind)
    }

    fn child_has(&self, plane: &Plane, pointer: &str, value: Value) -> Value {
        plane.reconcile();
        plane
            .objects(self.kind)
            .assert_field(self.section, pointer, value)
    }

    fn needs_no_template(&self, plane: &Plane) {
        plane.play_until(&self.condition(), "Ready");
        let spec = &plane.objects(self.kind).get(self.section)["spec"];
        assert_eq!(
            [&spec["secret"], &spec["messagingBus"]],
            [&json!("s1"), &json!({"cluster": "rabbitmq"})]
        );
        for (field, name) in self.images {
            assert_eq!(spec[field], image(name, "1"));
        }
        assert_eq!(
            plane.stored()["spec"][self.section]["template"],
            Value::Null
        );
    }

    fn has_a_credential(&self, plane: &Plane) {
        let (name, pointer) = (
            format!("ac-{}", self.section),
            "/spec/auth/applicationCredentialSecret",
        );
        let (children, credentials) = (plane.objects(self.kind), plane.objects(CREDENTIAL));
        plane.settle();
        children.patch_status(self.section, json!({"observedGeneration": 0}));
        plane.expect_reason(&self.condition(), "Requested");
        let own = json!({"enabled": true, "expirationDays": 400, "roles": []});
        plane.edit(&json!({"applicationCredential": {"enabled": true, "unrestricted": true}, self.section: {"applicationCredential": own}}));
        plane.reconcile();
        assert_eq!(credentials.find(&name), None, "the child is not ready");

        plane.play();
        plane.reconcile();
        let credential = credentials.get(&name);
        let expected = json!({
            "userName": self.section, "secret": "s1", "passwordSelector": format!("{}Password", self.kind),
            "expirationDays": 400, "gracePeriodDays": 364, "roles": ["admin", "service"], "unrestricted": true,
        });
        assert_eq!(credential["spec"], expected);
        assert_eq!(
            credential["metadata"]["annotations"]["keystone.openstack.org/edpm-service"],
            "false"
        );
        plane.reconcile();
        assert_eq!(
            plane.condition_json(&self.condition())["reason"],
            "Requested"
        );

        plane.settle();
        self.child_has(plane, pointer, json!(format!("{name}-secret")));
        credentials.patch_status(&name, json!({"secretName": "rotated"}));
        self.child_has(plane, pointer, json!("rotated"));
        plane.edit(&json!({self.section: {"applicationCredential": {"enabled": false}}}));
        plane.reconcile();
        credentials.assert_absent(&name);
        self.child_has(plane, pointer, Value::Null);
    }

    fn is_exposed(&self, plane: &Plane) {
        plane.settle();
        let public = format!("{}-public", self.section);
        let child = self.child_has(plane, PUBLIC_SECRET, json!(format!("cert-{public}-svc")));
        let api = &child["spec"]["apiServiceTemplate"];
        assert_eq!(
            api["tls"]["api"]["internal"]["secretName"],
            format!("cert-{}-internal-svc", self.section)
        );
        assert_eq!(
            api["override"]["service"]["public"]["endpointURL"],
            format!("https://{public}.test")
        );
        let route = plane.objects("Route").get(&public);
        let tls = &route["spec"]["tls"];
        assert_eq!(
            [&tls["termination"], &tls["insecureEdgeTerminationPolicy"]],
            ["reencrypt", "Redirect"]
        );
        assert_eq!(tls["certificate"], format!("cert-{public}-route"));
        assert_eq!(tls["key"], "key");
        assert!(
            tls["destinationCACertificate"]
                .as_str()
                .unwrap()
                .contains("# rootca-internal\n")
        );
        assert_eq!(
            route["metadata"]["annotations"]["haproxy.router.openshift.io/timeout"],
            "60s"
        );
        assert_eq!(
            plane.objects("Certificate").get(&format!("{public}-route"))["spec"]["dnsNames"],
            json!([format!("{public}.test")])
        );
        assert_eq!(
            plane.condition_json(&format!("Expose{}", self.condition()))["status"],
            "True"
        );
    }

    fn keeps_a_requested_secret(&self, plane: &Plane) {
        let public = format!("{}-public", self.section);
        plane
            .objects("Service")
            .patch(&public, json!({"spec": {"type": "LoadBalancer"}}));
        plane.reconcile();
        plane.objects("Route").assert_absent(&public);
        self.child_has(plane, PUBLIC_SECRET, json!(format!("cert-{public}-svc")));
        plane.put_tls_secret("mine", "my certificate");
        plane.edit(&json!({self.section: {"template": {"apiServiceTemplate": {"tls": {"api": {"public": {"secretName": "mine"}}}}}}}));
        plane.reconcile();
        plane
            .objects("Certificate")
            .assert_absent(&format!("{public}-svc"));
        plane.settle();
        assert_eq!(
            plane
                .objects(self.kind)
                .get(self.section)
                .pointer(PUBLIC_SECRET)
                .unwrap(),
            "mine"
        );
    }

    fn is_not_ready_on_an_old_generation(&self, plane: &Plane) {
        plane.edit(&json!({self.section: {"template": {"customServiceConfig": "[DEFAULT]"}}}));
        plane.expect_reason(&self.condition(), "Requested");
        assert_eq!(plane.condition_json("Ready")["status"], "False");
        assert_eq!(
            plane.objects(self.kind).get(self.section)["status"]["conditions"][0]["status"],
            "True"
        );
        plane.play_until("Ready", "Ready");
    }
}

#[test]
fn scenario_06_a_credential_comes_with_readiness_rotates_and_goes() {
    CYBORG.has_a_credential(&Plane::create(&CYBORG.spec()));
}

#[test]
fn scenario_07_services_bring_certificates_a_route_and_a_url() {
    CYBORG.is_exposed(&Plane::create(&CYBORG.spec()));
}

const KIND: Kind = Kind::new("lantern.openstack.org/v1beta1", "Lantern", "lanterns");
const LANTERN: Regular = Regular {
    section: "lantern",
    kind: "Lantern",
    images: &[("apiContainerImageURL", "lantern-api")],
};

fn catalogue() -> Catalogue {
    let child = Child::named("lantern", KIND)
        .inherits(&[Inherit::Secret, Inherit::Database, Inherit::Bus])
        .image("lanternAPIImage", "apiContainerImageURL")
        .group(Group::pair("apiServiceTemplate").marker("api.lantern"))
        .credential(Credential::new("lantern", "LanternPassword"))
        .default("apiTimeout", 60);
    Catalogue::openstack().with(
        Service::new("lantern", "Lantern")
            .off_by_default()
            .requires(&["Galera", "Keystone"])
            .child(child),
    )
}

#[test]
fn scenario_26_a_made_up_service_needs_only_catalogue_data() {
    let refused_fields = |spec: &Value| -> Vec<_> {
        let found = validate_plane(
            &catalogue(),
            &plane_object(spec),
            None,
            &Observed::default(),
        );
        found.into_iter().map(|it| it.field).collect()
    };
    let mut spec = LANTERN.spec();
    spec["applicationCredential"] = json!({"enabled": true});
    spec["lantern"]["applicationCredential"] = json!({"enabled": true, "expirationDays": 2});
    assert_eq!(
        refused_fields(&spec),
        ["spec.lantern.applicationCredential"]
    );
    spec["lantern"]["applicationCredential"]["gracePeriodDays"] = json!(1);
    assert_eq!(refused_fields(&spec), [""; 0]);

    let crd = json!(crate::crds::plane(&catalogue()).unwrap());
    let sections = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"];
    assert!(sections["properties"]["lantern"].is_object());

    let plane = Plane(World::with(
        environment_for(catalogue(), "1"),
        &LANTERN.spec(),
    ));
    LANTERN.needs_no_template(&plane);
    LANTERN.has_a_credential(&plane);
    LANTERN.is_exposed(&plane);
    LANTERN.keeps_a_requested_secret(&plane);
    LANTERN.is_not_ready_on_an_old_generation(&plane);
}
