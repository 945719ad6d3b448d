"""Runs scenarios inside the node: the short set, those that are named, or with --all every one."""

import os
import sys
import time

import blocking
import faults
import joining
import lifecycle
import nats
import operators
from cluster import kubectl

SHORT = [
    lifecycle.install,
    joining.from_its_own_namespace,
    faults.deleted_pods,
    blocking.unreachable_api,
    lifecycle.uninstall,
]
ALL = [
    lifecycle.install,
    lifecycle.rolling_upgrade,
    lifecycle.new_credentials,
    lifecycle.failing_test,
    joining.from_its_own_namespace,
    joining.refused_logins,
    faults.deleted_pods,
    faults.cut_off_pods,
    faults.out_of_memory,
    nats.drain,
    nats.resizing,
    nats.full_disk,
    nats.external,
    operators.every_operator,
    operators.foreign_crd,
    blocking.unreachable_api,
    blocking.no_indexer,
    blocking.one_indexer_cannot_start,
    blocking.bad_image,
    blocking.deleted_namespace,
    lifecycle.uninstall,
]
# It needs the earlier release, so it runs only when it is named.
OTHERS = [lifecycle.upgrade_from_earlier]


def chosen(names):
    if names == ["--all"]:
        return ALL
    known = {scenario.__name__: scenario for scenario in ALL + OTHERS}
    if not set(names) <= set(known):
        sys.exit(f"The scenarios are: {', '.join(known)}")
    return [known[name] for name in names] or SHORT


def main():
    if os.environ.get("KUBECONFIG") != "/run/node/super-admin.conf":
        sys.exit("Run this inside the node, with `just pods`.")
    sys.stdout.reconfigure(line_buffering=True)
    for scenario in chosen(sys.argv[1:]):
        print(f"{scenario.__name__}: {scenario.__doc__}")
        start = time.monotonic()
        try:
            scenario()
        except Exception:
            print(kubectl("get", "pods,operatorinputs", "--all-namespaces", check=False))
            print(f"{scenario.__name__} failed")
            raise
        print(f"  passed in {time.monotonic() - start:.0f} s")


main()
