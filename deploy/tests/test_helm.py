"""The Helm chart: a real API server admits it, and the test runs its pods as local processes."""

import asyncio
import json
import re
import shutil
import sys
from base64 import b64decode

import httpx2
import pytest
import yaml

from deploy.tests.kubernetes import cluster
from deploy.tests.logins import on_shared_broker, on_shared_database
from deploy.tests.review_loop import Deployment
from handrail_cli.stack.builds import fetch
from tests.harness import HANDRAIL, ROOT, eventually, free_port
from tests.harness.manual import examples_in
from tests.harness.servers import complete
from tests.harness.supplies import needed_by

__all__ = ["cluster"]

CHART = ROOT / "deploy/helm"
SERVICES = ("gateway", "review", "tools")
HOLD = "example.org/still-draining"
FILE = r"--set-file=files.handrail\.toml=handrail.toml"
TOOLS = '''
import os

from handrail.tools import tool


@tool(read_only=True)
def variables() -> list[str]:
    """List the names in this process's environment."""
    return list(os.environ)
'''


@needed_by("helm")
def _helm():
    return complete(fetch("kubernetes-helm 4.*")) / "bin/helm"


@pytest.fixture
def helm(run, tmp_path):
    """Runs helm with the manual's values, and with no cluster but the test's own."""
    (tmp_path / "handrail.toml").write_text('tools = ["own.py"]')
    (tmp_path / "own.py").write_text(TOOLS)
    (tmp_path / "values.yaml").write_text(examples_in("kubernetes.md", "yaml")[0])
    own = {"HOME": tmp_path, "KUBECONFIG": tmp_path / "kubeconfig"}
    return lambda verb, *words, **options: run(
        _helm(), *verb.split(), "handrail", CHART, "-f", "values.yaml", *words, **own, **options
    )


async def test_values_are_checked_and_paths_go_where_the_proxys_do(helm):
    for wrong, cause in [("image=", "deploy/Dockerfile"), ("publicUrl=https://a.org/b", "no path")]:
        assert cause in (await helm("template", FILE, "--set", wrong, check=False)).stderr
    assert "--set-file" in (await helm("template", check=False)).stderr

    odd = 'review.settings={"HANDRAIL_MAX_WAITERS":1000000,"A":"$(HANDRAIL_AUDIT_KEY)"}'
    left_empty = "--set=tools.settings=null"
    done = await helm("template", FILE, left_empty, "--set-json", odd)
    rendered = yaml.safe_load_all(done.stdout)
    found = {(each["kind"], each["metadata"]["name"]): each for each in rendered if each}
    (review,) = found["Deployment", "handrail-review"]["spec"]["template"]["spec"]["containers"]
    settings = {each["name"]: each["value"] for each in review["env"]}
    assert (settings["HANDRAIL_MAX_WAITERS"], settings["A"]) == (
        "1000000",
        "$$(HANDRAIL_AUDIT_KEY)",
    )

    # A tool can read whatever is mounted, and would see a secret of any process beside its own.
    runner = found["Deployment", "handrail-tools"]["spec"]["template"]["spec"]
    (container,) = runner["containers"]
    assert [list(volume) for volume in runner["volumes"]] == [
        ["name", "emptyDir"],
        ["name", "configMap"],
    ]
    assert runner["automountServiceAccountToken"] is False
    assert "command" not in container

    site = (ROOT / "deploy/nginx.conf.template").read_text()
    proxied = re.findall(r"ROOT_PATH}(/\S*) {\s+proxy_pass http://([a-z]+)", site)
    (rule,) = found["Ingress", "handrail"]["spec"]["rules"]
    paths = {each["path"]: each["backend"]["service"]["name"] for each in rule["http"]["paths"]}
    assert "selector" not in found["Service", paths.pop("/metrics")]["spec"]
    assert paths == {
        path: f"handrail-{to}" for path, to in proxied if not path.startswith("/tools/")
    }


class Node:
    """Does a kubelet's work, with local processes. Only addresses and paths change."""

    def __init__(self, cluster, run, launch, handrail):
        self.cluster, self.folder = cluster, cluster.kubeconfig.parent
        (self.folder / "mounted").mkdir()
        self._run, self._launch, self._handrail = run, launch, handrail
        self.ports = {inner: free_port() for inner in ("8001", "8006", "8007")}
        self.running = []

    def _local(self, text):
        text = re.sub(r"0\.0\.0\.0|handrail-\w+(?=:800)", "127.0.0.1", text)
        text = re.sub(r"/etc/handrail|/var/run/cluster", str(self.folder / "mounted"), text)
        return re.sub(r"(?:^|(?<=:))800[167]$", lambda port: str(self.ports[port[0]]), text)

    async def _prepare(self, container):
        """Its arguments and its environment."""
        variables = {}
        for source in container.get("envFrom", ()):
            secret = await self.cluster.call("GET", f"secrets/{source['secretRef']['name']}")
            variables |= {name: b64decode(data).decode() for name, data in secret["data"].items()}
        variables |= {each["name"]: self._local(each["value"]) for each in container.get("env", ())}
        return [self._local(word) for word in container["args"]], variables

    async def pods(self, label):
        pods = (await self.cluster.listed("pods")).values()
        return [pod for pod in pods if label in pod["metadata"]["labels"].values()]

    async def run_migration(self):
        async def pending():
            pods = await self.pods("handrail-migration")
            return [pod for pod in pods if pod["status"]["phase"] == "Pending"]

        (pod,) = await eventually(pending)
        account = f"serviceaccounts/{pod['spec']['serviceAccountName']}/token"
        token = (await self.cluster.call("POST", account, {"spec": {}}))["status"]["token"]
        (self.folder / "mounted/token").write_text(token)
        shutil.copy(self.cluster.authority, self.folder / "mounted")
        stop, (migrate,) = pod["spec"]["initContainers"][0], pod["spec"]["containers"]
        api = self.cluster.http.base_url
        place = {"KUBERNETES_SERVICE_HOST": api.host, "KUBERNETES_SERVICE_PORT": api.port}
        arguments, _ = await self._prepare(stop)
        await self._run(sys.executable, *stop["command"][1:], *arguments, **place)
        left = [each for name in SERVICES for each in await self.pods(name)]
        arguments, variables = await self._prepare(migrate)
        await self._handrail(*arguments, **variables)
        status = {"status": {"phase": "Succeeded"}}
        await self.cluster.patch(f"pods/{pod['metadata']['name']}/status", status)
        return [each["name"] for each in pod["spec"]["initContainers"]], len(left)

    async def start(self, service):
        """One of its pods. Gives its environment once its probes pass."""
        pod, *_ = await eventually(lambda: self.pods(service))
        files = (await self.cluster.call("GET", "configmaps/handrail-files"))["data"]
        for name, text in files.items():
            (self.folder / "mounted" / name).write_text(text)
        (container,) = pod["spec"]["containers"]
        arguments, variables = await self._prepare(container)
        self.running.append(await self._launch(*HANDRAIL, *arguments, **variables))
        ports = {each["name"]: str(each["containerPort"]) for each in container["ports"]}

        async def passes(probe):
            url = f"http://127.0.0.1:{self._local(ports[probe['port']])}{probe['path']}"
            try:
                return (await http.get(url)).is_success
            except httpx2.TransportError:
                return False

        async with httpx2.AsyncClient(verify=False, trust_env=False) as http:
            for kind in ("startupProbe", "livenessProbe", "readinessProbe"):
                await eventually(lambda kind=kind: passes(container[kind]["httpGet"]))
        return variables


async def make_secrets(cluster, composed):
    """With the keys that the manual lists, and compose's values."""
    manual = (ROOT / "docs/how-to/kubernetes.md").read_text()
    for name, keys in re.findall(r"^\| `handrail-(\w+)` \|(.*)", manual, re.MULTILINE):
        values = composed[name.replace("migration", "migrate")]["environment"]
        data = {key: values[key] for key in re.findall(r"`(HANDRAIL_\w+)`", keys)}
        secret = {"metadata": {"name": f"handrail-{name}"}, "stringData": data}
        await cluster.call("POST", "secrets", secret)


@pytest.mark.timeout(400)
async def test_it_installs_runs_and_upgrades_in_the_manuals_order(
    helm, cluster, compose_config, empty_database_url, broker, vhost, run, launch, handrail
):
    await run("./new-secrets.sh")
    composed = on_shared_database((await compose_config()).stdout, empty_database_url)
    composed = json.loads(on_shared_broker(composed, broker, vhost))["services"]
    node = Node(cluster, run, launch, handrail)

    own_tools = r"--set-file=files.own\.py=own.py"

    async def upgrade(*options):
        """The Job's first containers, and how many services' pods there were as it migrated."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(helm("upgrade --install", FILE, own_tools, *options))
            return await node.run_migration()

    async def six_pods():
        return [len(await node.pods(name)) for name in SERVICES] == [2, 2, 2]

    loose = {"metadata": {"name": "a"}, "spec": {"containers": [{"name": "a", "image": "a"}]}}
    await eventually(lambda: cluster.call("GET", "serviceaccounts/default"))
    with pytest.raises(AssertionError, match="violates PodSecurity"):
        await cluster.call("POST", "pods", loose)

    await make_secrets(cluster, composed)
    assert await upgrade() == (["stop"], 0)
    await eventually(six_pods)
    gateway, review, tools = [await node.start(name) for name in SERVICES]
    assert "HANDRAIL_SERVICE_KEY" not in gateway
    assert "HANDRAIL_AUDIT_KEY" not in tools
    addresses = {
        "HANDRAIL_GATEWAY_URL": f"ws://127.0.0.1:{node.ports['8001']}/ws",
        "HANDRAIL_REVIEW_URL": tools["HANDRAIL_REVIEW_URL"],
        "HANDRAIL_TOOLS_URL": review["HANDRAIL_TOOLS_INTERNAL_URL"],
    }
    deployment = Deployment(review | addresses)
    await deployment.check_loop()
    call = {"session_id": "s", "tool_call_id": "1", "name": "variables", "arguments": {}}
    answer = await deployment.call("tools", "/api/tools/call", call, deployment.token())
    seen = set(json.loads(answer["output"])["data"])
    assert "PATH" in seen
    assert not seen & (await cluster.call("GET", "secrets/handrail-tools"))["data"].keys()
    await asyncio.gather(*(child.stop() for child in node.running))

    shutil.copy("config/handrail.toml", ".")
    _, left = await upgrade()
    assert left == 6

    async def review_pods_differ():
        pods = await node.pods("review")
        return len({pod["metadata"]["annotations"]["handrail/files"] for pod in pods}) == 2

    await eventually(review_pods_differ)

    slow = f"pods/{(await node.pods('review'))[0]['metadata']['name']}"
    await cluster.patch(slow, {"metadata": {"finalizers": [HOLD]}})
    backup = "migration.backup.image=backup"
    upgrading = asyncio.create_task(upgrade("--set", f"image=next,{backup}"))

    async def only_the_slow_one_is_left():
        return [len(await node.pods(name)) for name in SERVICES] == [2, 1, 0]

    await eventually(only_the_slow_one_is_left)
    assert not upgrading.done()
    await cluster.patch(slow, {"metadata": {"finalizers": None}})
    assert await upgrading == (["stop", "backup"], 0)
    await eventually(six_pods)
    assert (await node.pods("tools"))[0]["spec"]["containers"][0]["image"] == "next"
