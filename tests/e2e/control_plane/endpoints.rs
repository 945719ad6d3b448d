//! Routes and TLS.

use k8s_openapi::ByteString;
use knockon_pki::{FOREVER, Identity};
use serde_json::{Value, json};

use super::{base, everything, plane::Plane, strings_under};
use crate::support::{eventually, eventually_eq};

#[tokio::test]
async fn scenario_08_a_requested_public_secret_is_never_replaced() {
    let plane = Plane::settled(&everything(&json!({}))).await;
    let public = plane.names("Route").await;
    assert_eq!(public.len(), 21);
    let services = plane.objects("Service");
    for name in &public {
        services.patch(name, json!({"metadata": {"annotations": {"core.openstack.org/ingress_create": "false"}}})).await;
    }
    plane.put_tls_secret("mine", "my certificate").await;

    let pair = json!({"tls": {"api": {"public": {"secretName": "mine"}}}});
    let cell = json!({"cellDatabaseAccount": "nova-cell1", "noVNCProxyServiceTemplate": {"tls": {"service": {"secretName": "mine"}}}});
    let templates = json!({
        "keystone": pair, "placement": pair, "neutron": pair,
        "glance": {"glanceAPIs": {"default": {"replicas": 0, "tls": pair["tls"]}}},
        "cinder": {"cinderAPI": pair},
        "nova": {"apiServiceTemplate": pair, "cellTemplates": {"cell0": {}, "cell1": cell}},
        "heat": {"heatAPI": pair, "heatCfnAPI": pair},
        "ironic": {"ironicAPI": pair, "ironicInspector": pair, "ironicConductors": [{}]},
        "manila": {"manilaAPI": pair},
        "horizon": {"tls": {"secretName": "mine"}},
        "telemetry": {"autoscaling": {"aodh": pair}, "cloudkitty": {"cloudKittyAPI": pair}},
        "barbican": {"barbicanAPI": pair},
        "octavia": {"octaviaAPI": pair},
        "designate": {"designateAPI": pair},
        "swift": {"swiftProxy": pair},
        "watcher": {"apiServiceTemplate": pair},
        "cyborg": {"apiServiceTemplate": pair},
    });
    let sections = templates
        .as_object()
        .unwrap()
        .iter()
        .map(|(section, template)| (section.clone(), json!({"template": template})));
    plane.edit(Value::Object(sections.collect())).await;
    eventually("the generated certificates to go", async || {
        plane
            .names("Certificate")
            .await
            .iter()
            .all(|name| !name.contains("-public-"))
    })
    .await;
    plane.settle().await;
    let names: Vec<_> = plane
        .children()
        .await
        .iter()
        .flat_map(|child| strings_under(&child["spec"], &|key| key == "secretName"))
        .collect();
    assert_eq!(
        names.iter().filter(|name| *name == "mine").count(),
        public.len()
    );
    assert!(
        names.iter().all(|name| !name.contains("-public-")),
        "{names:?}"
    );
    plane.assert_a_pass_writes_nothing().await;
}

#[tokio::test]
async fn scenario_17_a_missing_route_secret_holds_up_its_own_service_only() {
    let plane = Plane::create(&base(
        &json!({"keystone": {"apiOverride": {"tls": {"secretName": "mine"}}}}),
    ))
    .await;
    let condition = plane.play_until("CustomTLSReadyCondition", "Error").await;
    assert!(
        condition["message"]
            .as_str()
            .unwrap()
            .ends_with("Secret mine does not exist")
    );
    plane.play_until("ExposePlacementAPIReady", "Ready").await;
    plane.play_until("PlacementAPIReady", "Ready").await;
    assert_eq!(
        plane.condition("KeystoneAPIReady").await["reason"],
        "Requested"
    );

    for certificate in ["first", "renewed"] {
        plane.put_tls_secret("mine", certificate).await;
        plane
            .objects("Route")
            .wait_for(
                "keystone-public",
                "/spec/tls/certificate",
                json!(certificate),
            )
            .await;
    }
    plane.play_until("Ready", "Ready").await;
    assert!(
        !plane
            .names("Certificate")
            .await
            .contains("keystone-public-route")
    );
}

#[tokio::test]
async fn scenario_18_a_refused_route_is_an_error_and_an_unrouted_service_has_none() {
    let plane = Plane::settled(&base(&json!({}))).await;
    let refused = json!({"type": "Admitted", "status": "False", "reason": "HostAlreadyClaimed"});
    plane
        .objects("Route")
        .patch_status(
            "keystone-public",
            json!({"ingress": [{"host": "keystone-public.apps.test", "conditions": [refused]}]}),
        )
        .await;
    let condition = plane
        .wait_for_reason("ExposeKeystoneAPIReady", "Error")
        .await;
    assert!(
        condition["message"]
            .as_str()
            .unwrap()
            .ends_with("Route keystone-public is not admitted: HostAlreadyClaimed")
    );

    let url = "/spec/override/service/public/endpointURL";
    plane
        .objects("KeystoneAPI")
        .wait_for("keystone", url, json!("https://keystone-public.apps.test"))
        .await;
    plane
        .objects("Service")
        .patch(
            "keystone-public",
            json!({"metadata": {"annotations": {"core.openstack.org/ingress_create": "false"}}}),
        )
        .await;
    plane
        .objects("Route")
        .wait_until_gone("keystone-public")
        .await;
    plane
        .objects("Certificate")
        .wait_until_gone("keystone-public-route")
        .await;
    plane
        .objects("KeystoneAPI")
        .wait_for("keystone", url, Value::Null)
        .await;
    eventually_eq("the exposure condition", Value::Null, async || {
        plane.condition("ExposeKeystoneAPIReady").await
    })
    .await;
}

#[tokio::test]
async fn scenario_19_tls_can_be_turned_off_at_each_level() {
    let plane = Plane::settled(&base(&json!({}))).await;
    let (routes, keystones) = (plane.objects("Route"), plane.objects("KeystoneAPI"));
    plane
        .edit(json!({"tls": {"podLevel": {"enabled": false}}}))
        .await;
    let route = routes
        .wait_for("keystone-public", "/spec/tls/termination", json!("edge"))
        .await;
    assert_eq!(
        route["spec"]["tls"]["destinationCACertificate"],
        Value::Null
    );
    keystones
        .wait_for(
            "keystone",
            "/spec/tls",
            json!({"caBundleSecretName": "combined-ca-bundle"}),
        )
        .await;
    plane.settle().await;
    assert_eq!(
        plane.objects("Galera").get("openstack").await["spec"]["tls"]["secretName"],
        "cert-galera-openstack-svc"
    );
    let leaves: Vec<_> = plane
        .names("Certificate")
        .await
        .into_iter()
        .filter(|name| !name.starts_with("rootca-"))
        .collect();
    assert_eq!(
        leaves,
        [
            "galera-openstack-svc",
            "keystone-public-route",
            "placement-public-route"
        ]
    );

    plane
        .edit(json!({"tls": {"ingress": {"enabled": false}}}))
        .await;
    routes
        .wait_for("keystone-public", "/spec/tls", Value::Null)
        .await;
    keystones
        .wait_for(
            "keystone",
            "/spec/override/service/public/endpointURL",
            json!("http://keystone-public.apps.test"),
        )
        .await;
}

fn certificate(name: &str, not_after: i64) -> String {
    let identity = Identity::self_signed(name, &[], 0..not_after).unwrap();
    identity.certificate.pem()
}

pub async fn secret_text(plane: &Plane, name: &str, key: &str) -> String {
    let bytes: ByteString =
        serde_json::from_value(plane.objects("Secret").get(name).await["data"][key].take())
            .unwrap();
    String::from_utf8(bytes.0).unwrap()
}

#[tokio::test]
async fn scenario_20_the_bundle_gains_only_what_is_new_and_unexpired() {
    let plane = Plane::settled(&json!({})).await;
    let bundle = async |key| secret_text(&plane, "combined-ca-bundle", key).await;
    let (internal, everything) = (
        bundle("internal-ca-bundle.pem").await,
        bundle("tls-ca-bundle.pem").await,
    );
    let new = certificate("new", FOREVER.end);
    let expired = certificate("expired", 1);
    let data = json!({"a": format!("{expired}{new}"), "b": secret_text(&plane, "rootca-ovn", "ca.crt").await});
    plane
        .objects("Secret")
        .create(json!({"metadata": {"name": "extra"}, "stringData": data}))
        .await;
    plane
        .edit(json!({"tls": {"caBundleSecretName": "extra"}}))
        .await;
    eventually_eq(
        "the bundle",
        format!("{everything}# new\n{new}"),
        async || bundle("tls-ca-bundle.pem").await,
    )
    .await;
    assert_eq!(bundle("internal-ca-bundle.pem").await, internal);
}

#[tokio::test]
async fn a_certificate_leaves_the_bundle_when_it_expires_with_no_other_event() {
    let plane = Plane::settled(&json!({})).await;
    let secrets = plane.objects("Secret");
    secrets.create(json!({"metadata": {"name": "extra"}})).await;
    plane
        .edit(json!({"tls": {"caBundleSecretName": "extra"}}))
        .await;
    let has_it = async || {
        secret_text(&plane, "combined-ca-bundle", "tls-ca-bundle.pem")
            .await
            .contains("# brief\n")
    };
    // On a busy machine one may expire before any pass has seen it.
    eventually("a short-lived certificate in the bundle", async || {
        let soon = k8s_openapi::jiff::Timestamp::now().as_second() + 4;
        secrets
            .patch(
                "extra",
                json!({"stringData": {"a": certificate("brief", soon)}}),
            )
            .await;
        plane.pass().await;
        has_it().await
    })
    .await;
    eventually("it to go", async || !has_it().await).await;
}
