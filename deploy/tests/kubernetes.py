"""A real Kubernetes control plane on loopback. It has no node, so its pods never start."""

import json
import secrets
import ssl

import httpx2
import pytest
import trustme

from handrail_cli.stack.builds import fetch
from tests.harness import eventually, free_port
from tests.harness.servers import complete
from tests.harness.supplies import needed_by

NAMESPACE = "handrail"
CONTROLLERS = "deployment,replicaset,job,garbagecollector,serviceaccount"


@needed_by("cluster")
def _programs():
    return [complete(fetch(spec)) for spec in ("etcd 3.*", "kubernetes-server 1.34.*")]


class Cluster:
    def __init__(self, http, folder):
        self.http = http
        self.kubeconfig, self.authority = folder / "kubeconfig", folder / "ca.crt"

    async def call(self, method, path, body=None, group="", **options):
        base = f"/apis/{group}/v1" if group else "/api/v1"
        url = f"{base}/namespaces/{NAMESPACE}/{path}"
        answer = await self.http.request(method, url, json=body, **options)
        assert answer.is_success, answer.text
        return answer.json()

    async def listed(self, kind, group=""):
        found = (await self.call("GET", kind, group=group))["items"]
        return {each["metadata"]["name"]: each for each in found}

    async def patch(self, path, change):
        await self.call(
            "PATCH", path, change, headers={"Content-Type": "application/merge-patch+json"}
        )


@pytest.fixture
async def cluster(tmp_path, launch, monkeypatch):
    """With one namespace, which admits only pods of the restricted level."""
    # Go's programs otherwise spend much of a short life on collecting garbage and on idle threads.
    monkeypatch.setenv("GOGC", "400")
    monkeypatch.setenv("GOMAXPROCS", "1")
    folder, (etcd, servers) = tmp_path, _programs()
    authority, token, port = trustme.CA(), secrets.token_hex(16), free_port()
    url, store, peer = (
        f"https://127.0.0.1:{port}",
        *(f"http://127.0.0.1:{free_port()}" for _ in "ab"),
    )
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "ca.crt")
    certificate.cert_chain_pems[0].write_to_path(folder / "server.crt")
    certificate.private_key_pem.write_to_path(key := folder / "server.key")
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters")
    place = {"server": url, "certificate-authority": str(folder / "ca.crt")}
    context = {"cluster": "test", "user": "admin", "namespace": NAMESPACE}
    kubeconfig = {
        "clusters": [{"name": "test", "cluster": place}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": context}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(kubeconfig))

    started = [
        await launch(
            etcd / "bin/etcd",
            *(f"--data-dir={folder}/etcd", "--unsafe-no-fsync"),
            *(f"--listen-client-urls={store}", f"--advertise-client-urls={store}"),
            *(f"--listen-peer-urls={peer}", f"--initial-advertise-peer-urls={peer}"),
            f"--initial-cluster=default={peer}",
        ),
        await launch(
            servers / "bin/kube-apiserver",
            f"--etcd-servers={store}",
            *("--enable-priority-and-fairness=false", "--watch-cache=false"),
            *("--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", f"--secure-port={port}"),
            *("--endpoint-reconciler-type=none", "--service-cluster-ip-range=192.0.2.0/24"),
            *(f"--tls-cert-file={folder}/server.crt", f"--tls-private-key-file={key}"),
            *(f"--token-auth-file={folder}/tokens.csv", "--authorization-mode=RBAC"),
            f"--service-account-issuer={url}",
            *(f"--service-account-key-file={key}", f"--service-account-signing-key-file={key}"),
        ),
    ]
    tls = ssl.create_default_context(cafile=folder / "ca.crt")
    headers = {"Authorization": f"Bearer {token}"}
    async with httpx2.AsyncClient(
        base_url=url, headers=headers, verify=tls, trust_env=False, timeout=60
    ) as http:

        async def is_ready():
            try:
                return (await http.get("/readyz")).is_success
            except httpx2.TransportError:
                return False

        try:
            await eventually(is_ready, 120)
            options = ("--secure-port=0", "--leader-elect=false", f"--controllers={CONTROLLERS}")
            manager = servers / "bin/kube-controller-manager"
            started.append(await launch(manager, f"--kubeconfig={folder}/kubeconfig", *options))
            level = {"pod-security.kubernetes.io/enforce": "restricted"}
            namespace = {"metadata": {"name": NAMESPACE, "labels": level}}
            (await http.post("/api/v1/namespaces", json=namespace)).raise_for_status()
            yield Cluster(http, folder)
        finally:
            # The API server would take a minute to give up on an etcd that went first.
            for child in started:
                await child.kill()
