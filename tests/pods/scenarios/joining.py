"""Operators from other namespaces, and who may log in to NATS."""

import json
import socket
import ssl

import release
from cluster import create_namespace, get, knockon, kubectl, wait_for
from edits import Edits
from release import CORE, deploy, helm, pods

WITHOUT_EXAMPLE = {"operators": {"example": {"enabled": False}}}


def from_its_own_namespace():
    """An operator's own manifests are all that it takes, and its namespace can be deleted again."""
    # The first of these leaves the example's CRDs.
    deploy()
    deploy(WITHOUT_EXAMPLE)
    restarts = release.restarts()
    create_namespace("team-a")
    manifests = knockon("manifests", "example", "--namespace=team-a", "--image=localhost/knockon:test")
    # Less its CRDs, which other scenarios use.
    manifests = "\n---\n".join(it for it in manifests.split("\n---\n") if "kind: CustomResourceDefinition" not in it)
    with Edits():
        kubectl("apply", "--filename=-", stdin=manifests)
    assert release.restarts() == restarts

    kubectl("delete", "namespace", "team-a", "--timeout=2m")
    helm("upgrade", "knockon", release.CHART, "--reuse-values")
    kubectl("delete", "--ignore-not-found", "--filename=-", stdin=manifests)


def say(user, password, *lines):
    """Logs in to one of the chart's servers, sends the lines, and returns its first answer."""
    context = ssl.create_default_context(cadata=get(f"{CORE}/configmaps/knockon-connection")["data"]["nats-ca"])
    with socket.create_connection((pods("nats")[0]["status"]["podIP"], 4222), timeout=30) as plain:
        plain.makefile().readline()
        with context.wrap_socket(plain, server_hostname="knockon-nats.knockon.svc") as secure:
            login = json.dumps({"user": user, "pass": password, "verbose": False})
            secure.sendall("".join(f"{line}\r\n" for line in (f"CONNECT {login}", *lines, "PING")).encode())
            return next(line for line in secure.makefile() if line.startswith(("PONG", "-ERR"))).strip()


def refused_logins():
    """A token admits only its own ServiceAccount, to its own work, and only if that is declared."""
    deploy()
    token = lambda namespace, name, *flags: kubectl("create", "token", name, "--namespace", namespace, *flags)
    own, user = token("knockon", "knockon-example", "--audience=knockon.dev"), "knockon_knockon-example"
    wait_for("a login", lambda: say(user, own, f"SUB _INBOX.{user}.a 1") == "PONG")
    assert "Permissions Violation" in say(user, own, "SUB > 1")
    for name, password in [
        ("", ""),
        ("watcher", own),
        ("login", own),
        (user, "guessed"),
        (user, token("knockon", "knockon-example")),
        ("default_default", token("default", "default", "--audience=knockon.dev")),
    ]:
        assert "Authorization Violation" in say(name, password), name
