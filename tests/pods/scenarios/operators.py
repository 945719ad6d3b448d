"""The operators that the chart ships."""

import json
import shutil
from pathlib import Path

import release
from cluster import CHECKOUT, apply, create_namespace, delete, get, is_true, items, knockon, kubectl, refusal, wait_for
from release import CORE, deploy

DECLARATIONS = "/apis/knockon.dev/v1alpha1/operatorinputs"
PLANES = "/apis/core.openstack.org/v1beta1/namespaces/openstack/openstackcontrolplanes"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1"
SHELL = Path("/var/lib/shell")


def greeter():
    """The executable that the manual shows."""
    blocks = (CHECKOUT / "docs/operators/operator-host.md").read_text().split("```sh\n")
    return next(block for block in blocks if block.startswith("#!/bin/sh")).split("```")[0]


def hosting(script, mode=0o755):
    """Does what a user does to host a script, and returns the values for it."""
    create_namespace(release.NAMESPACE)
    apply("v1", "ConfigMap", f"{CORE}/configmaps/hosted", data={"greeter": script})
    local = Path.home() / "greeter"
    local.write_text(greeter())
    local.chmod(0o755)
    kubectl(
        "apply",
        "--server-side",
        "--filename=-",
        stdin=knockon("manifests", "operator-host", "--hosted-operator", local),
    )
    return {"enabled": True, "volumes": {"hosted-operator": {"configMap": {"name": "hosted", "defaultMode": mode}}}}


def shell_volume():
    """A volume with the shell that the image lacks."""
    SHELL.mkdir(exist_ok=True)
    for name in ("sh", "mkdir"):
        shutil.copy("/run/tools/debian/bin/busybox", SHELL / name)
    common = {"accessModes": ["ReadOnlyMany"]}
    volume = {**common, "capacity": {"storage": "1Gi"}, "hostPath": {"path": str(SHELL)}}
    claim = {**common, "resources": {"requests": {"storage": "1Gi"}}}
    apply("v1", "PersistentVolume", "/api/v1/persistentvolumes/shell", spec=volume)
    apply("v1", "PersistentVolumeClaim", f"{CORE}/persistentvolumeclaims/shell", spec=claim)
    return {"persistentVolumeClaim": {"claimName": "shell"}}


def apply_plane(spec):
    return apply("core.openstack.org/v1beta1", "OpenStackControlPlane", f"{PLANES}/openstack", spec=spec)


def every_operator():
    """Each starts within its rights and takes work, and the API server reaches the webhooks."""
    host = hosting(greeter().replace("#!/bin/sh", "#!/volumes/shell/sh"))
    host["volumes"]["shell"] = shell_volume()
    host["env"] = {"PATH": "/volumes/shell"}
    enabled = {name: {"enabled": True} for name in ("cluster-manager", "control-plane", "operator-policy")}
    enabled["control-plane"]["namespaces"] = ["openstack"]
    deploy({"operators": {**enabled, "operator-host": host}, "nats": {"replicas": 1}})
    release.test()
    wait_for("every declaration", lambda: all(is_true(it, "Ready") for it in items(DECLARATIONS)))

    wait_for("the greeting", lambda: get("/api/v1/namespaces/default/configmaps/greeting"))
    wait_for("the webhooks", lambda: apply_plane({}))
    message = refusal(lambda: apply_plane({"keystone": {}}))
    assert "validate.control-plane" in message and "denied" in message, message
    managers = "/apis/operator.open-cluster-management.io/v1/clustermanagers/cluster-manager"
    apply("operator.open-cluster-management.io/v1", "ClusterManager", managers, spec={})
    policy = "/apis/policy.open-cluster-management.io/v1beta1/namespaces/default/operatorpolicies/widgets"
    spec = {"remediationAction": "inform", "complianceType": "musthave", "upgradeApproval": "None"}
    spec["subscription"] = {"name": "widgets", "namespace": "default"}
    apply("policy.open-cluster-management.io/v1beta1", "OperatorPolicy", policy, spec=spec)
    for path in (f"{PLANES}/openstack", managers, policy):
        status = wait_for(f"the status of {path}", lambda: get(path).get("status", {}).get("conditions"))
        assert "forbidden" not in json.dumps(status), status
    assert not any(release.restarts()[pod["metadata"]["uid"]] for pod in release.pods("control-plane"))
    for path in (managers, f"{PLANES}/openstack"):
        delete(path)
        wait_for(f"the cleanup of {path}", lambda: not get(path))
    wait_for("the version to go", lambda: not items(PLANES.replace("controlplanes", "versions")))
    deploy()
    wait_for("the webhooks to go", lambda: not get(f"{WEBHOOKS}/validatingwebhookconfigurations/knockon-control-plane"))
    kubectl("delete", "operatorinputs", "hosted-greeter")


def foreign_crd():
    """A CRD that someone else installed is left alone, and one of the chart's outlasts its operator or comes back."""
    crds = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
    policies = "operatorpolicies.policy.open-cluster-management.io"
    enabled = {"operators": {"operator-policy": {"enabled": True}}}
    deploy(enabled)
    deploy()
    change = [
        {"op": "remove", "path": "/metadata/labels"},
        {"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/description", "value": "Theirs"},
    ]
    kubectl("patch", "crd", policies, "--type=json", f"--patch={json.dumps(change)}")
    theirs = get(f"{crds}/{policies}")["spec"]
    deploy(enabled)
    assert get(f"{crds}/{policies}")["spec"] == theirs
    kubectl("delete", "crd", policies)
    assert wait_for("the chart's own", lambda: get(f"{crds}/{policies}"))["spec"] != theirs
