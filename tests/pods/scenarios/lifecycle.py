"""A release, from `helm install` to `helm uninstall`."""

import os
from pathlib import Path

import release
from cluster import CHECKOUT, get, items, knockon, kubectl, refusal, run, wait_for
from edits import Edits
from release import CORE, OF_THE_RELEASE, deploy, helm, name_of, pods

DECLARATIONS_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/operatorinputs.knockon.dev"
EXAMPLE_CRDS = ["configs.example.knockon.dev", "targets.example.knockon.dev"]
EXAMPLE = "system:serviceaccount:knockon:knockon-example"


def certificates():
    """Those of NATS and the indexer, by their Secrets' names."""
    secrets = items(f"{CORE}/secrets?fieldSelector=type=kubernetes.io/tls")
    return {name_of(it): it["data"] for it in secrets if name_of(it).startswith(("knockon-nats", "knockon-indexer"))}


def install():
    """The defaults work under restricted Pod Security, pass `helm test`, and explain a run."""
    deploy()
    with Edits() as edits:
        release.test()
        edits.settle()
    answer = wait_for("`knockon why`", lambda: knockon("why", "target/first"))
    assert "absent" in answer, answer
    assert kubectl("auth", "can-i", "get", "secrets", "-n=knockon", f"--as={EXAMPLE}", check=False).strip() == "no"
    assert not any(release.restarts().values()), "a container has restarted"
    unrestricted = refusal(lambda: kubectl("run", "a", "--namespace=knockon", "--image=localhost/pause:test"))
    assert "PodSecurity" in unrestricted, unrestricted


def rolling_upgrade():
    """A new image replaces the pods, an older CRD is upgraded in place, and the certificates stay."""
    deploy()
    crd, before = get(DECLARATIONS_CRD), certificates()
    older = (
        helm("show", "crds", release.CHART)
        .replace('checksum: "', 'checksum: "older-')
        .replace("name: Ready", "name: Older")
    )
    kubectl("apply", "--server-side", "--force-conflicts", "--field-manager=helm", "--filename=-", stdin=older)
    assert get(DECLARATIONS_CRD)["spec"] != crd["spec"]

    run("ctr", "images", "tag", "--force", "localhost/knockon:test", "localhost/knockon:next")
    with Edits():
        deploy({"image": {"tag": "next"}})
    assert {pod["spec"]["containers"][0]["image"] for pod in pods("watcher")} == {"localhost/knockon:next"}
    upgraded = get(DECLARATIONS_CRD)
    assert (upgraded["metadata"]["uid"], upgraded["spec"]) == (crd["metadata"]["uid"], crd["spec"])
    assert before and certificates() == before


def new_credentials():
    """Deleted certificates are made again, and no pod needs a restart to use them."""
    deploy()
    before, restarts = certificates(), release.restarts()
    with Edits():
        kubectl("delete", "secret", "--namespace=knockon", *before)
        wait_for("new certificates", lambda: certificates().keys() == before.keys())
        assert all(certificates()[name] != before[name] for name in before)
        assert release.restarts() == restarts
        # Its successor has only the new CAs.
        kubectl("delete", "pod", "--namespace=knockon", *map(name_of, pods("example")))
        release.wait_for_rollouts()
    assert all(restarts.get(pod, 0) == count for pod, count in release.restarts().items())


def failing_test():
    """`helm test` fails for an operator that crashes, and for an image that does not exist."""
    deploy()
    for broken in ({"operators": {"example": {"flags": {"no-such-flag": True}}}}, {"image": {"tag": "absent"}}):
        deploy({**broken, "test": {"timeoutSeconds": 5}}, wait=False)
        message = refusal(lambda: helm("test", "knockon"))
        assert "knockon-test-rollouts" in message and "Failed" in message, message
    deploy()
    release.test()


def upgrade_from_earlier():
    """The chart in the checkout KNOCKON_OLD_CHECKOUT, with its binary KNOCKON_OLD_BINARY, is upgraded."""
    run(CHECKOUT / "tests/pods/images.sh", "knockon", os.environ["KNOCKON_OLD_BINARY"], "earlier")
    for servers in (1, 3):
        earlier = {"image": {"tag": "earlier"}, "nats": {"replicas": servers}}
        release.remove()
        kubectl("delete", "crd", "--ignore-not-found", "operatorinputs.knockon.dev", *EXAMPLE_CRDS)
        deploy(earlier, chart=Path(os.environ["KNOCKON_OLD_CHECKOUT"]) / "charts/knockon")
        with Edits() as edits:
            edits.settle()
            deploy()
            release.test()
        wait_for("`knockon why`", lambda: knockon("why", "target/first"))


def uninstall():
    """Uninstalling leaves the users' objects, and nothing that works or holds a right."""
    deploy()
    with Edits() as edits:
        pass
    helm("uninstall", "knockon")
    for path in [
        "/api/v1/pods?labelSelector=app.kubernetes.io/component",
        "/api/v1/secrets?fieldSelector=type=kubernetes.io/tls",
        "/api/v1/configmaps?labelSelector=app.kubernetes.io/name=knockon",
        f"/apis/rbac.authorization.k8s.io/v1/clusterrolebindings?{OF_THE_RELEASE}",
        f"/apis/rbac.authorization.k8s.io/v1/rolebindings?{OF_THE_RELEASE}",
        "/apis/apiregistration.k8s.io/v1/apiservices?fieldSelector=metadata.name=v1alpha1.explain.knockon.dev",
    ]:
        wait_for(f"the end of {path}", lambda: not items(path))
    assert not edits.outstanding()
