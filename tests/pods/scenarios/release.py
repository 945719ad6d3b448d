"""The Helm release, and its pods."""

import json

from cluster import CHECKOUT, create_namespace, is_true, items, run, wait_for

NAMESPACE = "knockon"
CORE = f"/api/v1/namespaces/{NAMESPACE}"
OF_THE_RELEASE = "labelSelector=app.kubernetes.io/instance=knockon"
CHART = CHECKOUT / "charts/knockon"

BASE = {
    "image": {"repository": "localhost/knockon", "tag": "test", "pullPolicy": "Never"},
    # So that every pod fits on two cores.
    "defaults": {"resources": {"requests": {"cpu": "20m"}}},
    "operators": {"example": {"enabled": True}},
}


def merged(base, changes):
    if not (isinstance(base, dict) and isinstance(changes, dict)):
        return changes
    return {**base, **{key: merged(base.get(key), value) for key, value in changes.items()}}


def helm(*arguments, **options):
    return run("helm", "--namespace", NAMESPACE, *arguments, **options)


def deploy(changes=None, wait=True, chart=CHART):
    """Installs or upgrades to BASE with these changes, under restricted Pod Security."""
    values = merged(BASE, changes or {})
    create_namespace(NAMESPACE)
    current = helm("get", "values", "knockon", "--output=json", check=False)
    if not current.startswith("{") or json.loads(current) != values:
        helm("upgrade", "--install", "knockon", chart, "--values=-", stdin=json.dumps(values))
    if wait:
        wait_for_rollouts()


def remove():
    helm("uninstall", "knockon", "--ignore-not-found")
    wait_for("the pods to go", lambda: not pods())


def wait_for_rollouts():
    def is_done(workload):
        status, wanted = workload["status"], workload["spec"]["replicas"]
        counts = [status.get(count, 0) for count in ("replicas", "updatedReplicas", "readyReplicas")]
        return status.get("observedGeneration") == workload["metadata"]["generation"] and counts == [wanted] * 3

    def are_done():
        apps = f"/apis/apps/v1/namespaces/{NAMESPACE}"
        workloads = items(f"{apps}/deployments") + items(f"{apps}/statefulsets")
        return all(map(is_done, workloads)) and all(map(is_ready, pods()))

    wait_for("every rollout", are_done)


def pods(component=None):
    label = "app.kubernetes.io/component" + (f"={component}" if component else "")
    return items(f"{CORE}/pods?labelSelector={label}")


def components():
    return sorted({pod["metadata"]["labels"]["app.kubernetes.io/component"] for pod in pods()})


def name_of(thing):
    return thing["metadata"]["name"]


def is_ready(pod):
    return is_true(pod, "Ready") and "deletionTimestamp" not in pod["metadata"]


def restarts():
    """How often the containers of each pod have restarted, by the pod's UID."""
    counts = lambda pod: sum(it["restartCount"] for it in pod["status"]["containerStatuses"])
    return {pod["metadata"]["uid"]: counts(pod) for pod in pods()}


def test():
    return helm("test", "knockon", "--logs")
