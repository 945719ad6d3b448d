"""Pods that go, hang or run out of memory."""

import base64
import os
from contextlib import contextmanager
from pathlib import Path

import release
from cluster import apply, delete, get, run, wait_for
from edits import API, Edits
from release import CORE, components, deploy, is_ready, name_of, pods


@contextmanager
def dropping(*matches):
    """Drops the packets that pass through the node, or reach it, and fit one of these iptables matches."""
    rules = [[chain, *match, "--jump", "DROP"] for chain in ("INPUT", "FORWARD", "OUTPUT") for match in matches]
    for rule in rules:
        run("iptables", "--insert", *rule)
    try:
        yield
    finally:
        for rule in rules:
            run("iptables", "--delete", *rule)


def deleted_pods():
    """One pod of each kind is deleted."""
    deploy()
    with Edits():
        for component in components():
            delete(f"{CORE}/pods/{name_of(pods(component)[0])}")
        release.wait_for_rollouts()


def cut_off_pods():
    """One pod of each kind loses its network. Where it has a peer, the work goes on meanwhile."""
    deploy()
    with Edits() as edits:
        for component in components():
            victim, *peers = pods(component)
            address = victim["status"]["podIP"]
            with dropping(["--source", address], ["--destination", address]):
                wait_for("it to be missed", lambda: not is_ready(get(f"{CORE}/pods/{name_of(victim)}")))
                if peers:
                    edits.settle()
            release.wait_for_rollouts()
            edits.settle()


def leave_little_memory(container):
    """Lowers the limit of a running container to just above what it uses."""
    [cgroup] = [it for it in Path("/sys/fs/cgroup").glob(f"**/{container}") if (it / "memory.stat").exists()]
    is_v2 = (cgroup / "memory.max").exists()
    used, limit = ("memory.current", "memory.max") if is_v2 else ("memory.usage_in_bytes", "memory.limit_in_bytes")
    (cgroup / limit).write_text(str(int((cgroup / used).read_text()) + (4 << 20)))


def out_of_memory():
    """An indexer grows beyond its limit, and the kernel kills it."""
    deploy()
    victim, ballast = pods("indexer")[0], []
    with Edits() as edits:
        leave_little_memory(victim["status"]["containerStatuses"][0]["containerID"].split("//")[1])

        def is_killed():
            if len(ballast) < 60:
                ballast.append(f"{edits.path}/configs/ballast-{len(ballast)}")
                apply(API, "Config", ballast[-1], spec={"value": base64.b64encode(os.urandom(500_000)).decode()})
            status = get(f"{CORE}/pods/{name_of(victim)}")["status"]["containerStatuses"][0]
            return status["lastState"].get("terminated", {}).get("reason") == "OOMKilled"

        wait_for("the kill", is_killed)
        for path in ballast:
            delete(path)
        release.wait_for_rollouts()
