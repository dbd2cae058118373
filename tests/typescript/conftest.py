import fcntl
import os
import shutil

import pytest

from tests.harness.commands import environment_with
from tests.sdk.admin import admin, personal_keys
from tests.sdk.conftest import config, desk
from tests.typescript.players import Players
from tests.typescript.project import build

__all__ = ["admin", "config", "desk", "personal_keys"]


@pytest.fixture(scope="session")
def built(tmp_path_factory, node_modules):
    """The folder of project.py, which the first worker to ask builds for all."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "typescript"
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (done := folder / "done").exists():
            shutil.rmtree(folder, ignore_errors=True)
            build(folder, node_modules)
            done.touch()
    return folder


@pytest.fixture(params=["ai-6", "ai-7"])
def each_ai(request, built, recent_node):
    """A Node.js and its project."""
    return "node" if request.param == "ai-6" else recent_node, built / request.param


@pytest.fixture
async def agent_settings(admin):
    """Leaves a process an agent's key and two addresses, and nothing else of Handrail's."""
    key = await admin("POST", "/api/keys", agent="support")
    ours = {name for name in os.environ if name.startswith("HANDRAIL_")}
    others = ours - {"HANDRAIL_REVIEW_URL", "HANDRAIL_TOOLS_URL"}
    return dict.fromkeys(others) | {"HANDRAIL_KEY": key["key"]}


@pytest.fixture
def program(built):
    return "node", built / "ai-6/runs.js"


@pytest.fixture(scope="session")
async def _players():
    players = Players()
    yield players
    await players.close()


@pytest.fixture
async def start(_players, program, agent_settings):
    agents = []

    async def start(scenario, in_new_process=False, **options):
        env = environment_with(agent_settings)
        agents.append(await _players.play(*program, scenario, options, env, in_new_process))
        return agents[-1]

    yield start
    for agent in agents:
        await agent.stop()
        print(agent.log()[-10_000:])
