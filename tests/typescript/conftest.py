import json
import os

import httpx2
import pytest

from tests.sdk.conftest import config, desk
from tests.sdk.desk import OWNER
from tests.typescript.project import Agent, install, pack

__all__ = ["config", "desk"]


@pytest.fixture(scope="session")
def tarball(node_modules, tmp_path_factory):
    return pack(tmp_path_factory.mktemp("package") / "source", node_modules)


@pytest.fixture(scope="session")
def project(tarball, node_modules, tmp_path_factory):
    return install(tmp_path_factory.mktemp("ai-6") / "project", tarball, node_modules, "ai-6")


@pytest.fixture(scope="session")
def recent_project(tarball, node_modules, tmp_path_factory):
    return install(tmp_path_factory.mktemp("ai-7") / "project", tarball, node_modules, "ai")


@pytest.fixture(autouse=True)
def _personal_keys(monkeypatch):
    monkeypatch.setenv("HANDRAIL_PERSONAL_KEY_NODES", "*")


@pytest.fixture
async def admin(desk, environment, token):
    headers = {"Authorization": f"Bearer {token(OWNER, admin=True)}"}
    url = environment["HANDRAIL_REVIEW_URL"]
    async with httpx2.AsyncClient(base_url=url, headers=headers, verify=False) as http:

        async def ask(method, path, **body):
            return (await http.request(method, path, json=body or None)).raise_for_status().json()

        yield ask


@pytest.fixture
async def agent_settings(admin):
    """Leaves a process an agent's key and two addresses, and nothing else of Handrail's."""
    key = await admin("POST", "/api/keys", agent="support")
    ours = {name for name in os.environ if name.startswith("HANDRAIL_")}
    others = ours - {"HANDRAIL_REVIEW_URL", "HANDRAIL_TOOLS_URL"}
    return dict.fromkeys(others) | {"HANDRAIL_KEY": key["key"]}


@pytest.fixture
def program(project):
    return "node", project / "runs.js"


@pytest.fixture
def start(program, launch, agent_settings):
    async def start(scenario, **options):
        return Agent(await launch(*program, scenario, json.dumps(options), **agent_settings))

    return start
