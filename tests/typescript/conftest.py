import json
import os

import pytest

from tests.sdk.admin import admin, personal_keys
from tests.sdk.conftest import config, desk
from tests.typescript.project import Agent, install, pack

__all__ = ["admin", "config", "desk", "personal_keys"]


@pytest.fixture(scope="session")
def tarball(node_modules, tmp_path_factory):
    return pack(tmp_path_factory.mktemp("package") / "source", node_modules)


@pytest.fixture(scope="session")
def project(tarball, node_modules, tmp_path_factory):
    return install(tmp_path_factory.mktemp("ai-6") / "project", tarball, node_modules, "ai-6")


@pytest.fixture(scope="session")
def recent_project(tarball, node_modules, tmp_path_factory):
    return install(tmp_path_factory.mktemp("ai-7") / "project", tarball, node_modules, "ai")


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
