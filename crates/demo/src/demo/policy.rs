//! An OperatorPolicy approves the upgrade that it allows and no other. The tour plays OLM.

use anyhow::Result;
use kube::{
    Api,
    api::{DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::step::{DemoCluster, Step, apply, show, until};

const POLICY_API: &str = "policy.open-cluster-management.io/v1beta1";
const OLM_API: &str = "operators.coreos.com/v1alpha1";
/// The name of the policy, the package, the Subscription and the InstallPlan.
const NAME: &str = "widgets";
const VERSION: &str = "widgets.v2";

pub(super) const STEP: Step = Step {
    title: "A policy approves only the versions that a ConfigMap allows",
    operator: "operator-policy",
    settings: &[],
    run: |cluster| Box::pin(run(cluster)),
    things_to_try: &[
        r#"kubectl patch configmap allowed --type merge -p '{"data":{"versions":"widgets.v3"}}'"#,
        "kubectl get operatorpolicy widgets -o jsonpath='{.status.history[0].message}'",
    ],
};

async fn run(cluster: &DemoCluster) -> Result<()> {
    let policies = cluster.objects(POLICY_API, "OperatorPolicy").await?;
    let config_maps = cluster.objects("v1", "ConfigMap").await?;
    let subscriptions = cluster.objects(OLM_API, "Subscription").await?;
    let plans = cluster.objects(OLM_API, "InstallPlan").await?;
    let csvs = cluster.objects(OLM_API, "ClusterServiceVersion").await?;

    show("enforce a policy that allows only v1", async || {
        apply(&config_maps, allowing("widgets.v1")).await?;
        apply(&policies, policy()).await?;
        until(async || Ok(subscriptions.get_opt(NAME).await?)).await?;
        Ok("an OperatorGroup and a Subscription exist")
    })
    .await?;
    show("OLM plans to install v2", async || {
        report(&subscriptions, NAME, json!({"currentCSV": VERSION})).await?;
        let spec = json!({"approved": false, "clusterServiceVersionNames": [VERSION]});
        apply(&plans, labelled("InstallPlan", NAME, &spec)).await?;
        report(&plans, NAME, json!({"phase": "RequiresApproval"})).await?;
        reason_becomes(&policies, "InstallPlanRequiresApproval").await
    })
    .await?;
    show("add v2 to the ConfigMap", async || {
        apply(&config_maps, allowing("widgets.v1, widgets.v2")).await?;
        reason_becomes(&policies, "InstallPlanApproved").await
    })
    .await?;
    show("OLM installs v2", async || {
        apply(
            &csvs,
            labelled("ClusterServiceVersion", VERSION, &json!({})),
        )
        .await?;
        report(
            &csvs,
            VERSION,
            json!({"phase": "Succeeded", "reason": "InstallSucceeded"}),
        )
        .await?;
        report(&plans, NAME, json!({"phase": "Complete"})).await?;
        report(&subscriptions, NAME, json!({"installedCSV": VERSION})).await?;
        reason_becomes(&policies, "Compliant").await
    })
    .await
}

fn policy() -> Value {
    json!({
        "apiVersion": POLICY_API,
        "kind": "OperatorPolicy",
        "metadata": {"name": NAME},
        "spec": {
            "remediationAction": "enforce",
            "complianceType": "musthave",
            "upgradeApproval": "Automatic",
            "subscription": {
                "name": NAME,
                "namespace": "default",
                "channel": "stable",
                "source": "community",
                "sourceNamespace": "default",
            },
            "versions": [r#"{{ fromConfigMap "default" "allowed" "versions" }}"#],
        },
    })
}

fn allowing(versions: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "allowed"}, "data": {"versions": versions}})
}

/// An object with OLM's label for the operator.
fn labelled(kind: &str, name: &str, spec: &Value) -> Value {
    let labels = json!({format!("operators.coreos.com/{NAME}.default"): ""});
    json!({"apiVersion": OLM_API, "kind": kind, "metadata": {"name": name, "labels": labels}, "spec": spec})
}

async fn report(objects: &Api<DynamicObject>, name: &str, status: Value) -> Result<()> {
    let patch = Patch::Merge(Value::from_iter([("status", status)]));
    objects
        .patch_status(name, &PatchParams::default(), &patch)
        .await?;
    Ok(())
}

async fn reason_becomes(policies: &Api<DynamicObject>, reason: &str) -> Result<String> {
    until(async || {
        let policy = policies.get(NAME).await?;
        let mut conditions = policy.data["status"]["conditions"]
            .as_array()
            .into_iter()
            .flatten();
        Ok(conditions
            .any(|condition| condition["reason"] == reason)
            .then_some(()))
    })
    .await?;
    Ok(format!("the policy says {reason}"))
}
