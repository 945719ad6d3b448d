//! The scenarios that hold for any regular service, such as Cyborg.

use serde_json::{Value, json};

use super::{
    base, image,
    plane::{
        CREDENTIAL, NAME, PLANE, Plane, fields, objects, shared_stack, try_create,
        without_admission,
    },
};
use crate::support::Stack;

/// A service with its API at `apiServiceTemplate`, whose kind is also its title.
pub struct Regular {
    pub section: &'static str,
    pub kind: &'static str,
    /// Fields of its spec, with the names of their images.
    pub images: &'static [(&'static str, &'static str)],
}

pub const CYBORG: Regular = Regular {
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
    pub fn spec(&self) -> Value {
        base(&json!({self.section: {"enabled": true}}))
    }

    fn condition(&self) -> String {
        format!("{}Ready", self.kind)
    }

    async fn child_has(&self, plane: &Plane, pointer: &str, value: Value) -> Value {
        plane
            .objects(self.kind)
            .wait_for(self.section, pointer, value)
            .await
    }

    pub async fn needs_no_template(&self, plane: &Plane) {
        plane.play_until(&self.condition(), "Ready").await;
        let spec = &plane.objects(self.kind).get(self.section).await["spec"];
        assert_eq!(
            [&spec["secret"], &spec["messagingBus"]],
            [&json!("s1"), &json!({"cluster": "rabbitmq"})]
        );
        for (field, name) in self.images {
            assert_eq!(spec[field], image(name, "1"));
        }
        assert_eq!(
            plane.get().await["spec"][self.section]["template"],
            Value::Null
        );
    }

    pub async fn has_a_credential(&self, plane: &Plane) {
        let (name, pointer) = (
            format!("ac-{}", self.section),
            "/spec/auth/applicationCredentialSecret",
        );
        let (children, credentials) = (plane.objects(self.kind), plane.objects(CREDENTIAL));
        plane.settle().await;
        children
            .patch_status(self.section, json!({"observedGeneration": 0}))
            .await;
        plane.wait_for_reason(&self.condition(), "Requested").await;
        let own = json!({"enabled": true, "expirationDays": 400, "roles": []});
        plane.edit(json!({"applicationCredential": {"enabled": true, "unrestricted": true}, self.section: {"applicationCredential": own}})).await;
        plane.pass().await;
        assert_eq!(
            credentials.find(&name).await,
            None,
            "the child is not ready"
        );

        plane.others.reconcile_once().await.unwrap();
        let credential = credentials.wait_until_present(&name).await;
        let expected = json!({
            "userName": self.section, "secret": "s1", "passwordSelector": format!("{}Password", self.kind),
            "expirationDays": 400, "gracePeriodDays": 364, "roles": ["admin", "service"], "unrestricted": true,
        });
        assert_eq!(credential["spec"], expected);
        assert_eq!(
            credential["metadata"]["annotations"]["keystone.openstack.org/edpm-service"],
            "false"
        );
        plane.pass().await;
        assert_eq!(
            plane.condition(&self.condition()).await["reason"],
            "Requested"
        );

        plane.settle().await;
        self.child_has(plane, pointer, json!(format!("{name}-secret")))
            .await;
        credentials
            .patch_status(&name, json!({"secretName": "rotated"}))
            .await;
        self.child_has(plane, pointer, json!("rotated")).await;
        plane
            .edit(json!({self.section: {"applicationCredential": {"enabled": false}}}))
            .await;
        credentials.wait_until_gone(&name).await;
        self.child_has(plane, pointer, Value::Null).await;
    }

    pub async fn is_exposed(&self, plane: &Plane) {
        plane.settle().await;
        let public = format!("{}-public", self.section);
        let child = self
            .child_has(plane, PUBLIC_SECRET, json!(format!("cert-{public}-svc")))
            .await;
        let api = &child["spec"]["apiServiceTemplate"];
        assert_eq!(
            api["tls"]["api"]["internal"]["secretName"],
            format!("cert-{}-internal-svc", self.section)
        );
        assert_eq!(
            api["override"]["service"]["public"]["endpointURL"],
            format!("https://{public}.apps.test")
        );
        let route = plane.objects("Route").get(&public).await;
        let tls = &route["spec"]["tls"];
        assert_eq!(
            [&tls["termination"], &tls["insecureEdgeTerminationPolicy"]],
            ["reencrypt", "Redirect"]
        );
        assert_eq!(tls["key"], format!("key cert-{public}-route"));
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
            plane
                .objects("Certificate")
                .get(&format!("{public}-route"))
                .await["spec"]["dnsNames"],
            json!([format!("{public}.apps.test")])
        );
        assert_eq!(
            plane
                .condition(&format!("Expose{}", self.condition()))
                .await["status"],
            "True"
        );
    }

    pub async fn keeps_a_requested_secret(&self, plane: &Plane) {
        let public = format!("{}-public", self.section);
        plane
            .objects("Service")
            .patch(&public, json!({"spec": {"type": "LoadBalancer"}}))
            .await;
        plane.objects("Route").wait_until_gone(&public).await;
        self.child_has(plane, PUBLIC_SECRET, json!(format!("cert-{public}-svc")))
            .await;
        plane.put_tls_secret("mine", "my certificate").await;
        plane.edit(json!({self.section: {"template": {"apiServiceTemplate": {"tls": {"api": {"public": {"secretName": "mine"}}}}}}})).await;
        plane
            .objects("Certificate")
            .wait_until_gone(&format!("{public}-svc"))
            .await;
        plane.settle().await;
        assert_eq!(
            plane
                .objects(self.kind)
                .get(self.section)
                .await
                .pointer(PUBLIC_SECRET)
                .unwrap(),
            "mine"
        );
    }

    pub async fn is_not_ready_on_an_old_generation(&self, plane: &Plane) {
        plane
            .edit(json!({self.section: {"template": {"customServiceConfig": "[DEFAULT]"}}}))
            .await;
        plane.wait_for_reason(&self.condition(), "Requested").await;
        assert_eq!(plane.condition("Ready").await["status"], "False");
        assert_eq!(
            plane.objects(self.kind).get(self.section).await["status"]["conditions"][0]["status"],
            "True"
        );
        plane.play_until("Ready", "Ready").await;
    }
}

/// `settings` is the key of a credential's settings in `section`, which `spec` enables.
pub async fn validates_the_merged_lifetime(
    stack: &Stack,
    mut spec: Value,
    section: &str,
    settings: &str,
) {
    let planes = objects(stack, PLANE);
    spec["applicationCredential"] = json!({"enabled": true});
    spec[section][settings] = json!({"enabled": true, "expirationDays": 2});
    let refusal = try_create(&planes, NAME, &spec).await.unwrap_err();
    assert_eq!(fields(&refusal), [format!("spec.{section}.{settings}")]);
    spec[section][settings]["gracePeriodDays"] = json!(1);
    try_create(&planes, NAME, &spec).await.unwrap();
}

#[tokio::test]
async fn scenario_03_cyborg_needs_no_template_with_or_without_admission() {
    for stack in [
        shared_stack().await,
        without_admission(shared_stack().await).await,
    ] {
        CYBORG
            .needs_no_template(&Plane::create_in(stack, &CYBORG.spec(), None).await)
            .await;
    }
}

#[tokio::test]
async fn scenario_06_a_credential_comes_with_readiness_rotates_and_goes() {
    CYBORG
        .has_a_credential(&Plane::create(&CYBORG.spec()).await)
        .await;
}

#[tokio::test]
async fn scenario_07_services_bring_certificates_a_route_and_a_url() {
    CYBORG
        .is_exposed(&Plane::create(&CYBORG.spec()).await)
        .await;
}
