"""No failure of Knockon may hold up the cluster."""

import time

import release
from cluster import create_namespace, delete, get, is_true, items, knockon, kubectl, wait_for
from edits import Edits
from faults import dropping
from operators import PLANES, WEBHOOKS, apply_plane
from release import CORE, deploy, is_ready, name_of, pods

API_SERVICE = "/apis/apiregistration.k8s.io/v1/apiservices/v1alpha1.explain.knockon.dev"


def wait_for_api():
    wait_for("the API", lambda: is_true(get(API_SERVICE), "Available") and knockon("status"))


def delete_namespace(name):
    start = time.monotonic()
    delete(f"/api/v1/namespaces/{name}")
    wait_for(f"the namespace {name} to go", lambda: not get(f"/api/v1/namespaces/{name}"))
    print(f"  the namespace {name} went in {time.monotonic() - start:.0f} s")


def delete_a_bystander():
    create_namespace("bystander")
    delete_namespace("bystander")


def unreachable_api():
    """Behind a firewall the API is withdrawn, so that namespaces can go, and afterwards it returns."""
    deploy()
    wait_for_api()
    ports = [
        ["--destination", pod["status"]["podIP"], "--protocol", "tcp", "--dport", "10250"] for pod in pods("indexer")
    ]
    with Edits(), dropping(*ports):
        wait_for("the withdrawal", lambda: not get(API_SERVICE))
        delete_a_bystander()
    wait_for_api()


def no_indexer():
    """A namespace whose deletion begins just as discovery fails is deleted all the same."""
    deploy()
    wait_for_api()
    with Edits():
        deploy({"indexer": {"replicas": 0}}, wait=False)
        wait_for("the API to fail", lambda: not is_true(get(API_SERVICE), "Available"))
        delete_a_bystander()
        deploy()


def one_indexer_cannot_start():
    """Commands work beside an indexer that crashes, and with no watcher they still answer."""
    deploy()
    deploy({"indexer": {"flags": {"no-such-flag": True}}}, wait=False)
    statuses = lambda: [it for pod in pods("indexer") for it in pod["status"].get("containerStatuses", [])]
    wait_for("the crash", lambda: any(it["restartCount"] for it in statuses()))
    wait_for_api()
    for _ in range(20):
        knockon("status")
    deploy()

    deploy({"watcher": {"replicas": 0}}, wait=False)
    wait_for("the indexers to wait", lambda: not any(map(is_ready, pods("indexer"))))
    wait_for("their endpoints", lambda: get(f"{CORE}/services/knockon-api")["spec"].get("publishNotReadyAddresses"))
    wait_for("an answer", lambda: "no watcher" in knockon("status", check=False).lower())
    deploy()


def bad_image():
    """An image that does not exist holds no namespace: in an upgrade, with no old pod left, or at first."""
    absent = {"image": {"tag": "absent"}}
    deploy()
    wait_for_api()
    with Edits():
        deploy(absent, wait=False)
        delete_a_bystander()
        kubectl("delete", "replicasets", "--all", "--namespace=knockon")
        wait_for("the old pods to stop", lambda: not any(map(is_ready, pods("registrar") + pods("indexer"))))
        delete_a_bystander()
        deploy()
    release.remove()
    deploy(absent, wait=False)
    delete_a_bystander()
    deploy()


def deleted_namespace():
    """Deleting Knockon's namespace ends, and leaves neither the API nor webhooks that refuse planes."""
    deploy({"operators": {"control-plane": {"enabled": True}}, "nats": {"replicas": 1}})
    wait_for_api()
    webhooks = lambda: [
        it for verb in ("mutating", "validating") for it in items(f"{WEBHOOKS}/{verb}webhookconfigurations")
    ]
    ours = lambda: [it for it in webhooks() if name_of(it).startswith("knockon")]
    assert len(ours()) == 2
    delete_namespace(release.NAMESPACE)
    assert not ours() and not get(API_SERVICE)
    create_namespace("openstack")
    apply_plane({"keystone": {}})
    delete(f"{PLANES}/openstack")
    kubectl(
        "delete", "operatorinputs,clusterroles,clusterrolebindings", "--selector=app.kubernetes.io/instance=knockon"
    )
