"""The bus: resized, out of disk, and someone else's."""

import json
import os
import subprocess
import urllib.request
import uuid
from pathlib import Path

from blocking import API_SERVICE
from cluster import NODE_ADDRESS, apply, delete, get, kubectl, request, run, wait_for
from edits import Edits
from lifecycle import certificates
from release import CORE, deploy, name_of, pods, wait_for_rollouts

STREAMS = {"knockon_STATE", "knockon_HISTORY"}
DISK = Path("/var/lib/small-disk")
VOLUME = DISK / "volume"
DISK_BYTES = 64 << 20

ANYTHING = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
MANAGED_CLUSTERS = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "managedclusters.cluster.open-cluster-management.io"},
    "spec": {
        "group": "cluster.open-cluster-management.io",
        "names": {"kind": "ManagedCluster", "plural": "managedclusters"},
        "scope": "Cluster",
        "versions": [
            {"name": "v1", "served": True, "storage": True, "subresources": {"status": {}}, "schema": ANYTHING}
        ],
    },
}


def report(server, page):
    with urllib.request.urlopen(f"http://{server['status']['podIP']}:8222/{page}", timeout=30) as answer:
        return json.load(answer)


def streams(server):
    accounts = report(server, "jsz?streams=true&config=true").get("account_details", [])
    return {stream["name"]: stream for account in accounts for stream in account.get("stream_detail", [])}


def state_created():
    return wait_for("STATE", lambda: streams(pods("nats")[0]).get("knockon_STATE"))["created"]


def drain():
    """Every pod is evicted, as far as its budget allows, and STATE keeps a last run that is owed."""
    manager = {"enabled": True, "flags": {"manage-cluster-access": True}}
    kubectl("apply", "--server-side", "--filename=-", stdin=json.dumps(MANAGED_CLUSTERS))
    deploy({"operators": {"cluster-manager": manager}})
    scale = lambda count: kubectl("scale", "deployment/knockon-cluster-manager", "-n=knockon", f"--replicas={count}")
    cluster = "/apis/cluster.open-cluster-management.io/v1/managedclusters/edge"
    role = "/apis/rbac.authorization.k8s.io/v1/clusterroles/open-cluster-management:managedcluster:edge"
    with Edits() as edits:
        apply("cluster.open-cluster-management.io/v1", "ManagedCluster", cluster, spec={"hubAcceptsClient": True})
        wait_for("the cluster's role", lambda: get(role))
        scale(0)
        wait_for("the operator to stop", lambda: not pods("cluster-manager"))
        kubectl("patch", "managedcluster/edge", "--type=merge", '--patch={"metadata": {"finalizers": null}}')
        delete(cluster)
        edits.settle()
        created = state_created()

        for pod in pods():
            eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name_of(pod)}}
            wait_for("an eviction", lambda: request("POST", f"{CORE}/pods/{name_of(pod)}/eviction", eviction))
        wait_for_rollouts()
        assert state_created() == created, "the streams were not kept"
        assert get(role), "something other than the last run has removed the role"
        scale(1)
        wait_for("the last run", lambda: not get(role))


def resizing():
    """One server becomes three and then one, and the copies of each stream follow."""
    deploy({"nats": {"replicas": 1}})
    with Edits() as edits:
        for servers in (3, 1):
            deploy({"nats": {"replicas": servers}})
            assert len(pods("nats")) == servers
            edits.settle()
            copies = lambda: [
                it["config"]["num_replicas"] for name, it in streams(pods("nats")[0]).items() if name in STREAMS
            ]
            wait_for("the copies of STATE and HISTORY", lambda: copies() == [servers] * 2)


def fill(file):
    with open(file, "wb", buffering=0) as ballast:
        while os.statvfs(DISK).f_bavail:
            ballast.write(bytes(min(1 << 20, os.statvfs(DISK).f_bavail * os.statvfs(DISK).f_frsize)))


def full_disk():
    """A full disk heals once it is freed, or at once if the streams filled it."""
    run("mount", "--mkdir", "--types=tmpfs", f"--options=size={DISK_BYTES}", "tmpfs", DISK)
    run("mkdir", "--mode=777", VOLUME)
    volume = {"capacity": {"storage": "10Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": str(VOLUME)}}
    apply("v1", "PersistentVolume", "/api/v1/persistentvolumes/small", spec=volume)
    kubectl("delete", "statefulset/knockon-nats", "--namespace=knockon", "--ignore-not-found", "--cascade=foreground")
    deploy({"nats": {"replicas": 1, "persistence": {"enabled": True}}})
    # Too long for what is left of a file's last page.
    long_value = lambda: uuid.uuid4().hex * 256
    with Edits() as edits:
        edits.settle()
        created = state_created()
        fill(DISK / "ballast")
        edits.edit("long", long_value())
        log = lambda: kubectl("logs", "knockon-nats-0", "--container=nats", "--namespace=knockon")
        wait_for("the server to wait for room", lambda: "is full; waiting" in log())
        (DISK / "ballast").unlink()
        edits.settle()
        assert state_created() == created, "the streams were not kept"
        assert report(pods("nats")[0], "jsz")["config"]["max_storage"] == DISK_BYTES * 3 // 4

        fill(VOLUME / "jetstream/STATE/ballast")
        edits.edit("long", long_value())
    kubectl("delete", "statefulset/knockon-nats", "--namespace=knockon", "--cascade=foreground")
    delete("/api/v1/persistentvolumes/small")
    run("umount", DISK)


def external():
    """The user's own NATS, passwords and certificate take the place of the chart's."""
    deploy()
    passwords = {user: uuid.uuid4().hex for user in ("watcher", "indexer", "indexer-work", "knockon_knockon-example")}
    users = [{"user": user, "password": password} for user, password in passwords.items()]
    accounts = {"STATE": {"jetstream": True, "users": users[:2]}, "WORK": {"users": users[2:]}}
    config = Path.home() / "nats.conf"
    store = {"store_dir": str(Path.home() / "nats")}
    config.write_text(
        json.dumps({"listen": f"{NODE_ADDRESS}:4333", "jetstream": store, "accounts": accounts}, indent=1)
    )
    [own] = [data for name, data in certificates().items() if "indexer" in name]
    apply("v1", "Secret", f"{CORE}/secrets/own-passwords", stringData=passwords)
    apply("v1", "Secret", f"{CORE}/secrets/own-indexer", data=own)

    server = subprocess.Popen(["nats-server", "--config", config, "--log", "/var/log/external-nats.log"])
    try:
        with Edits():
            deploy(
                {
                    "nats": {"externalURL": f"nats://{NODE_ADDRESS}:4333", "existingSecret": "own-passwords"},
                    "tls": {"existingSecrets": {"indexer": "own-indexer"}},
                    "explainAPI": {"enabled": False},
                }
            )
        assert not pods("nats")
        wait_for("the API to go", lambda: not get(API_SERVICE))
    finally:
        server.terminate()
        server.wait()
