"""The node's API server, and the programs that talk to it."""

import base64
import http.client
import json
import os
import re
import ssl
import subprocess
import threading
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
NODE_ADDRESS = "10.244.0.1"
TIMEOUT = 240

_connections = threading.local()


class Failure(Exception):
    """A command or a request did not succeed."""


def run(*command, stdin="", check=True):
    """What the command prints. With check=False, its errors too."""
    words = [str(word) for word in command]
    done = subprocess.run(words, input=stdin, capture_output=True, text=True, check=False, timeout=2 * TIMEOUT)
    if check and done.returncode != 0:
        raise Failure(f"{' '.join(done.args)}:\n{done.stdout}{done.stderr}")
    return done.stdout if check else done.stdout + done.stderr


def refusal(action):
    """The message with which `action` must fail."""
    try:
        outcome = action()
    except Failure as failure:
        return str(failure)
    raise AssertionError(f"it did not fail: {outcome}")


def kubectl(*arguments, **options):
    return run("kubectl", *arguments, **options)


def knockon(*arguments, **options):
    return run(os.environ["KNOCKON_BINARY"], *arguments, **options)


def _connect():
    kubeconfig = Path(os.environ["KUBECONFIG"])
    parts = re.findall(r"client-(?:certificate|key)-data: (\S+)", kubeconfig.read_text())
    identity = Path.home() / f"admin-{threading.get_ident()}.pem"
    identity.write_bytes(b"".join(map(base64.b64decode, parts)))
    context = ssl.create_default_context(cafile=kubeconfig.parent / "pki/ca.crt")
    context.load_cert_chain(identity)
    return http.client.HTTPSConnection(NODE_ADDRESS, 6443, context=context, timeout=70)


def request(method, path, body=None, content_type="application/json"):
    """The answer, or None for a 404. Starting kubectl for each would take the CPU from the pods."""
    if time.monotonic() > getattr(_connections, "idle_from", 0):
        _connections.current = _connect()
    connection = _connections.current
    connection.request(method, path, None if body is None else json.dumps(body), {"Content-Type": content_type})
    response = connection.getresponse()
    text = response.read().decode()
    # The API server closes a connection that has been idle for 90 s.
    _connections.idle_from = time.monotonic() + 60
    if response.status == 404 and method in ("GET", "DELETE"):
        return None
    if response.status >= 300:
        raise Failure(f"{method} {path}: {response.status} {text}")
    return json.loads(text)


def get(path):
    return request("GET", path)


def items(path):
    return get(path)["items"]


def delete(path):
    request("DELETE", path)


def apply(api_version, kind, path, metadata=None, **fields):
    name = path.rsplit("/", 1)[1]
    body = {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, **(metadata or {})}, **fields}
    return request("PATCH", f"{path}?fieldManager=test&force=true", body, "application/apply-patch+yaml")


def create_namespace(name):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    apply("v1", "Namespace", f"/api/v1/namespaces/{name}", {"labels": labels})


def is_true(thing, condition):
    conditions = (thing or {}).get("status", {}).get("conditions", [])
    return any(it["type"] == condition and it["status"] == "True" for it in conditions)


def wait_for(what, check, timeout=TIMEOUT):
    """The first true value of `check`. A Failure counts as false."""
    deadline = time.monotonic() + timeout
    while True:
        try:
            if value := check():
                return value
        except Failure as failure:
            value = failure
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}; last saw: {value}"
        time.sleep(0.5)
