import fcntl
import json
import os
import shutil

import pytest

from tests.sdk.admin import admin, personal_keys
from tests.sdk.conftest import config, desk
from tests.typescript.project import Agent, install, pack

__all__ = ["admin", "config", "desk", "personal_keys"]


@pytest.fixture(scope="session")
def built_once(tmp_path_factory):
    """Gives a folder that the first worker to ask has built, since compiling takes seconds."""
    own = tmp_path_factory.getbasetemp()
    shared = own.parent if "PYTEST_XDIST_WORKER" in os.environ else own

    def built_once(name, build):
        folder, done = shared / name, shared / f"{name}.done"
        with (shared / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not done.exists():
                shutil.rmtree(folder, ignore_errors=True)
                build(folder)
                done.touch()
        return folder

    return built_once


@pytest.fixture(scope="session")
def tarball(built_once, node_modules):
    [tarball] = built_once("npm-package", lambda folder: pack(folder, node_modules)).glob("*.tgz")
    return tarball


@pytest.fixture(scope="session")
def project(built_once, tarball, node_modules):
    return built_once("ai-6", lambda folder: install(folder, tarball, node_modules, "ai-6"))


@pytest.fixture(scope="session")
def recent_project(built_once, tarball, node_modules):
    return built_once("ai-7", lambda folder: install(folder, tarball, node_modules, "ai"))


@pytest.fixture(params=["ai-6", "ai-7"])
def each_ai(request):
    """A Node.js and its project. Building both for one test could outlast its time limit."""
    if request.param == "ai-6":
        return "node", request.getfixturevalue("project")
    return request.getfixturevalue("recent_node"), request.getfixturevalue("recent_project")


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
        # Optimising the HTTP parser of `fetch` would take a quarter of such a short life.
        command = program[0], "--liftoff-only", program[1], scenario, json.dumps(options)
        return Agent(await launch(*command, **agent_settings))

    return start
