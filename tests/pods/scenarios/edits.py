"""Continuous edits for the example operator, none of which may be lost."""

import itertools
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

from cluster import apply, items, wait_for

API = "example.knockon.dev/v1"
TARGETS = 100
INTERVAL = 0.5


class Edits:
    """Gives Targets new values for as long as it is entered, and then waits for all of them.

    A Target is edited again only after its last value has arrived, so that no edit can hide the loss
    of another.
    """

    def __init__(self, namespace="default"):
        self.path = f"/apis/{API}/namespaces/{namespace}"
        self.wanted = {}
        self.count = 0
        self.lock = threading.Lock()
        self.stopping = threading.Event()

    def __enter__(self):
        self.edit("first", uuid.uuid4().hex)
        self.editor = ThreadPoolExecutor(1).submit(self._edit_until_stopped)
        return self

    def __exit__(self, error, *_):
        self.stopping.set()
        self.editor.result()
        if error is None:
            self.settle()
            print(f"  {self.count} edits, none lost")

    def edit(self, name, value):
        with self.lock:
            apply(API, "Target", f"{self.path}/targets/{name}", spec={"secretName": "absent"})
            apply(API, "Config", f"{self.path}/configs/{name}", spec={"targetNames": [name], "value": value})
            self.wanted[name] = value
            self.count += 1

    def outstanding(self):
        """The edits that have not arrived, as pairs of a name and a value."""
        with self.lock:
            targets = items(f"{self.path}/targets")
            actual = {it["metadata"]["name"]: it.get("status", {}).get("value") for it in targets}
            return self.wanted.items() - actual.items()

    def settle(self):
        """Makes one more edit, and waits until it and all earlier ones have arrived."""
        self.edit(f"mark-{self.count}", uuid.uuid4().hex)
        awaited = self.outstanding()
        wait_for("the edits to arrive", lambda: not awaited & self.outstanding())

    def _edit_until_stopped(self):
        for number in itertools.cycle(range(TARGETS)):
            if self.stopping.wait(INTERVAL):
                return
            name = f"target-{number}"
            if name not in self.wanted or name not in dict(self.outstanding()):
                self.edit(name, uuid.uuid4().hex)
