//! The CA bundle, on the real clock.

use k8s_openapi::ByteString;
use knockon_pki::Identity;
use serde_json::json;

use super::plane::Plane;
use crate::support::eventually;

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
