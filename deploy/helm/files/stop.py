"""Delete the Deployments of another build, and wait until their pods have gone.

Helm then makes them anew. Scaling them to zero would leave it in conflict over their replicas.
"""

import os
import ssl
import sys
import time
from pathlib import Path

import httpx2

# Within the manual's time-out, so that no migration begins after Helm has given up.
SECONDS_TO_STOP = 600

folder, namespace, release, build = sys.argv[1:]
host, port = os.environ["KUBERNETES_SERVICE_HOST"], int(os.environ["KUBERNETES_SERVICE_PORT"])
cluster = httpx2.Client(
    base_url=httpx2.URL(scheme="https", host=host, port=port),
    headers={"Authorization": f"Bearer {Path(folder, 'token').read_text()}"},
    verify=ssl.create_default_context(cafile=f"{folder}/ca.crt"),
    trust_env=False,
    timeout=30,
)


def is_stopped(service: str) -> bool:
    path = f"/apis/apps/v1/namespaces/{namespace}/deployments/{release}-{service}"
    answer = cluster.get(path)
    if answer.status_code == 404:
        return True
    found = answer.raise_for_status().json()["metadata"]
    if "deletionTimestamp" not in found:
        if found["labels"].get("handrail/build") == build:
            return True
        print(f"Stopping {found['name']}")
        # In the foreground, a Deployment stays until its last pod has ended.
        cluster.delete(path, params={"propagationPolicy": "Foreground"}).raise_for_status()
    return False


give_up_at = time.monotonic() + SECONDS_TO_STOP
# The runner goes first, since its calls report to the review service as they end.
for name in ("tools", "review", "gateway"):
    while not is_stopped(name):
        if time.monotonic() > give_up_at:
            sys.exit(f"A pod of {release}-{name} has not ended in {SECONDS_TO_STOP} s")
        time.sleep(0.5)
