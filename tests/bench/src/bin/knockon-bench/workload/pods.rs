//! Deployments and Pods as a cluster stores them, with defaults, statuses and managed fields.

use anyhow::Result;
use fastrand::Rng;
use k8s_openapi::jiff::Timestamp;
use knockon_bench::SITES;
use knockon_core::Digest;
use serde_json::{Map, Value, json};

use super::{labels, name_of, namespace_of};

/// The Pods of each Deployment.
pub const REPLICAS: i32 = 10;
const SPEC: &str = include_str!("pod_spec.json");
const FIRST_SECOND: i64 = 1_767_225_600;

pub fn operator_name(operator: usize) -> String {
    format!("{SITES}{operator}")
}

/// Every other revision has one replica unavailable.
pub fn available_at(revision: i32) -> i32 {
    REPLICAS - revision % 2
}

/// `owner` is an owner reference.
pub fn deployment(number: usize, revision: i32, owner: Option<&Value>) -> Result<Value> {
    let (name, available) = (name_of(number), available_at(revision));
    let (created, changed) = (time(number, 0)?, time(number, revision)?);
    let condition = |kind, reason, message: String| {
        json!({
            "type": kind, "status": "True", "reason": reason, "message": message,
            "lastUpdateTime": changed, "lastTransitionTime": created,
        })
    };
    let progressed = format!("ReplicaSet {name:?} has successfully progressed.");
    let object = json!({
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {
            "namespace": namespace_of(number), "name": name, "labels": labels(&name),
            "uid": uid(&mut random(&name)), "generation": 1, "creationTimestamp": created,
            "annotations": {"deployment.kubernetes.io/revision": "1"},
            "ownerReferences": Vec::from_iter(owner),
        },
        "spec": {
            "replicas": REPLICAS, "revisionHistoryLimit": 10, "progressDeadlineSeconds": 600,
            "selector": {"matchLabels": labels(&name)},
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": "25%", "maxUnavailable": "25%"}},
            "template": {"metadata": {"labels": labels(&name)}, "spec": spec(number)?},
        },
        "status": {
            "observedGeneration": 1, "replicas": REPLICAS, "updatedReplicas": REPLICAS,
            "readyReplicas": available, "availableReplicas": available,
            "conditions": [
                condition("Available", "MinimumReplicasAvailable", "Deployment has minimum availability.".into()),
                condition("Progressing", "NewReplicaSetAvailable", progressed),
            ],
        },
    });
    Ok(managed(
        object,
        ["deployer", "kube-controller-manager"],
        &changed,
    ))
}

/// A Pod of the Deployment `number`, whose container has restarted so many times.
pub fn pod(number: usize, replica: i32, restarts: i32) -> Result<Value> {
    let app = name_of(number);
    let (mut shared, mut own) = (random(&app), random(&format!("{app}/{replica}")));
    let hash = format!("{:010x}", shared.u64(..1 << 40));
    let name = format!("{app}-{hash}-{:04x}{replica}", own.u16(..));
    let mut labels = labels(&app);
    labels["pod-template-hash"] = json!(hash);
    let owner = json!({
        "apiVersion": "apps/v1", "kind": "ReplicaSet", "name": format!("{app}-{hash}"),
        "uid": uid(&mut shared), "controller": true, "blockOwnerDeletion": true,
    });
    let node = own.u8(..200);
    let mut spec = spec(number)?;
    admit(&mut spec, node, &mut own);
    let (created, changed) = (time(number, 0)?, time(number, restarts)?);
    let (host, ip) = (
        format!("10.0.1.{node}"),
        format!("10.64.{node}.{}", own.u8(2..)),
    );
    let condition = |kind, since: &str| json!({"type": kind, "status": "True", "lastProbeTime": null, "lastTransitionTime": since});
    let container = &spec["containers"][0];
    let status = json!({
        "phase": "Running", "qosClass": "Burstable", "startTime": created,
        "hostIP": host, "hostIPs": [{"ip": host}], "podIP": ip, "podIPs": [{"ip": ip}],
        "conditions": [
            condition("PodReadyToStartContainers", &created), condition("Initialized", &created),
            condition("Ready", &changed), condition("ContainersReady", &changed),
            condition("PodScheduled", &created),
        ],
        "containerStatuses": [{
            "name": "server", "ready": true, "started": true, "restartCount": restarts,
            "state": {"running": {"startedAt": changed}}, "lastState": {},
            "image": container["image"],
            "imageID": format!("registry.example/storefront/{app}@sha256:{}", hex(&mut shared)),
            "containerID": format!("containerd://{}", hex(&mut random(&format!("{name}/{restarts}")))),
            "resources": container["resources"],
            "allocatedResources": container["resources"]["requests"],
            "volumeMounts": container["volumeMounts"],
        }],
    });
    let object = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "namespace": namespace_of(number), "name": name, "generateName": format!("{app}-{hash}-"),
            "uid": uid(&mut own), "generation": 1, "creationTimestamp": created,
            "labels": labels, "ownerReferences": [owner],
            "annotations": {"checksum/settings": hex(&mut shared), "prometheus.io/port": "9090"},
        },
        "spec": spec,
        "status": status,
    });
    Ok(managed(
        object,
        ["kube-controller-manager", "kubelet"],
        &changed,
    ))
}

fn spec(number: usize) -> Result<Value> {
    let text = SPEC.replace("$NAME", &name_of(number));
    Ok(serde_json::from_str(
        &text.replace("$NUMBER", &number.to_string()),
    )?)
}

/// Adds what admission and the scheduler would.
fn admit(spec: &mut Value, node: u8, random: &mut Rng) {
    let volume = format!("kube-api-access-{:05x}", random.u32(..1 << 20));
    let namespace = json!({"apiVersion": "v1", "fieldPath": "metadata.namespace"});
    let token = json!({"name": volume, "projected": {"defaultMode": 420, "sources": [
        {"serviceAccountToken": {"expirationSeconds": 3607, "path": "token"}},
        {"configMap": {"name": "kube-root-ca.crt", "items": [{"key": "ca.crt", "path": "ca.crt"}]}},
        {"downwardAPI": {"items": [{"path": "namespace", "fieldRef": namespace}]}},
    ]}});
    let path = "/var/run/secrets/kubernetes.io/serviceaccount";
    let mount = json!({"name": volume, "readOnly": true, "mountPath": path});
    for (list, item) in [("/volumes", token), ("/containers/0/volumeMounts", mount)] {
        if let Some(Value::Array(list)) = spec.pointer_mut(list) {
            list.push(item);
        }
    }
    let tolerations = ["not-ready", "unreachable"].map(|taint| {
        let key = format!("node.kubernetes.io/{taint}");
        json!({"key": key, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 300})
    });
    spec["tolerations"] = json!(tolerations);
    spec["nodeName"] = json!(format!("worker-{node}.cluster.example"));
    spec["preemptionPolicy"] = json!("PreemptLowerPriority");
    spec["priority"] = json!(0);
}

/// Gives the spec to the first manager, and the status to the second.
fn managed(mut object: Value, [creator, reporter]: [&str; 2], time: &str) -> Value {
    let entry = |manager, subresource, fields: Value| {
        json!({
            "manager": manager, "operation": "Update", "apiVersion": object["apiVersion"], "time": time,
            "fieldsType": "FieldsV1", "fieldsV1": fields_of(&fields), "subresource": subresource,
        })
    };
    let metadata = &object["metadata"];
    let own = json!({"labels": metadata["labels"], "annotations": metadata["annotations"]});
    let entries = [
        entry(
            creator,
            "",
            json!({"metadata": own, "spec": object["spec"]}),
        ),
        entry(reporter, "status", json!({"status": object["status"]})),
    ];
    object["metadata"]["managedFields"] = json!(entries);
    object
}

/// The set of a value's fields, in the notation of `managedFields`.
fn fields_of(value: &Value) -> Value {
    let mut fields = Map::new();
    for (name, child) in value.as_object().into_iter().flatten() {
        // The API server takes this list as one value.
        let child = if name == "containerStatuses" {
            &Value::Null
        } else {
            child
        };
        fields.insert(format!("f:{name}"), fields_of(child));
    }
    for item in value.as_array().into_iter().flatten() {
        let mut keys = ["mountPath", "name", "type", "ip"].into_iter();
        if let Some(key) = keys.find(|key| item.get(key).is_some()) {
            fields.insert(format!("k:{}", json!({key: item[key]})), fields_of(item));
        }
    }
    Value::Object(fields)
}

fn time(number: usize, revision: i32) -> Result<String> {
    let seconds = FIRST_SECOND + 97 * i64::try_from(number)? + 61 * i64::from(revision);
    Ok(Timestamp::from_second(seconds)?.to_string())
}

fn random(seed: &str) -> Rng {
    Rng::with_seed(Digest::of(seed).0)
}

fn hex(random: &mut Rng) -> String {
    format!("{:032x}{:032x}", random.u128(..), random.u128(..))
}

fn uid(random: &mut Rng) -> String {
    let digits = hex(random);
    [0..8, 8..12, 12..16, 16..20, 20..32]
        .map(|part| &digits[part])
        .join("-")
}

#[cfg(test)]
mod tests {
    use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};

    use super::*;

    #[test]
    fn objects_are_valid_and_of_real_size() {
        let (pod, deployment) = (pod(7, 3, 1).unwrap(), deployment(7, 1, None).unwrap());
        assert!((6000..9000).contains(&pod.to_string().len()));
        assert!((4000..7000).contains(&deployment.to_string().len()));
        let pod: Pod = serde_json::from_value(pod).unwrap();
        let statuses = pod.status.unwrap().container_statuses.unwrap();
        assert_eq!(statuses[0].restart_count, 1);
        let deployment: Deployment = serde_json::from_value(deployment).unwrap();
        assert_eq!(deployment.status.unwrap().available_replicas, Some(9));
    }
}
