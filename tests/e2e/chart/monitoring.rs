//! What the chart gives Prometheus and Grafana. The telemetry tests check the metrics' names.

use serde_json::{Value, json};

use super::helm::{in_checkout, render};
use crate::support::{knockon, read_yaml};

fn of_kind<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|it| it["kind"] == kind).collect()
}

fn selects(selector: &Value, object: &Value) -> bool {
    let mut wanted = selector.as_object().unwrap().iter();
    wanted.all(|(key, value)| object["metadata"]["labels"][key] == *value)
}

/// What enabling one part of `monitoring` adds to the chart.
async fn added_by(part: &str, plain: &[Value]) -> Value {
    let values = json!({"monitoring": {part: {"enabled": true}, "labels": {"release": "1"}}});
    let mut objects = render(&values).await.unwrap();
    let identity = |it: &Value| json!([it["kind"], it["metadata"]["name"]]);
    objects.retain(|it| !plain.iter().any(|other| identity(it) == identity(other)));
    let [added]: [Value; 1] = objects.try_into().unwrap();
    assert_eq!(added["metadata"]["labels"]["release"], "1");
    added
}

#[tokio::test]
async fn the_service_monitor_leads_to_the_admin_port_of_every_deployment() {
    let values = json!({
        "monitoring": {"serviceMonitor": {"enabled": true}},
        "operators": {"example": {"enabled": true}},
    });
    let objects = render(&values).await.unwrap();
    let monitor = &of_kind(&objects, "ServiceMonitor")[0]["spec"];
    let mut services = of_kind(&objects, "Service");
    services.retain(|it| selects(&monitor["selector"]["matchLabels"], it));
    let [service]: [&Value; 1] = services.try_into().unwrap();
    let port = &service["spec"]["ports"][0];
    assert_eq!(port["name"], monitor["endpoints"][0]["port"]);

    let mut joining = knockon();
    joining.args(["manifests", "example", "--namespace=a", "--image=b"]);
    let joined: Vec<Value> =
        serde_saphyr::from_slice_multiple(&joining.output().unwrap().stdout).unwrap();
    assert!(selects(
        &monitor["selector"]["matchLabels"],
        of_kind(&joined, "Service")[0]
    ));
    assert_eq!(monitor["namespaceSelector"]["any"], true);

    let deployments = of_kind(&objects, "Deployment");
    assert_eq!(deployments.len(), 4);
    for pod in deployments.iter().map(|it| &it["spec"]["template"]) {
        assert!(selects(&service["spec"]["selector"], pod));
        let ports = pod["spec"]["containers"][0]["ports"].as_array().unwrap();
        assert!(ports.iter().any(|it| it["name"] == port["targetPort"]));
    }
}

#[tokio::test]
async fn each_part_is_optional_and_carries_its_file_unchanged() {
    let plain = render(&json!({})).await.unwrap();
    let monitor = added_by("serviceMonitor", &plain).await;
    assert_eq!(monitor["kind"], "ServiceMonitor");

    let files = in_checkout("charts/knockon/files");
    let alerts = added_by("alerts", &plain).await;
    assert_eq!(alerts["spec"], read_yaml(&files.join("alerts.yaml"))[0]);

    let dashboard = added_by("dashboard", &plain).await;
    let text = std::fs::read_to_string(files.join("dashboard.json")).unwrap();
    assert_eq!(dashboard["data"]["knockon.json"], text);
    assert_eq!(dashboard["metadata"]["labels"]["grafana_dashboard"], "1");
    serde_json::from_str::<Value>(&text).unwrap();
}
