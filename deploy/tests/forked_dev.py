"""`handrail dev` with no cold start in it. test_install.py has one."""

import pytest

from deploy.tests.forked_services import fork_services
from tests.harness import HANDRAIL
from tests.harness.commands import environment_with, stop_and_show
from tests.harness.forks import ForkedChild


@pytest.fixture
async def launch_dev(launch, tmp_path_factory):
    started = []

    def launch_dev(*arguments, **extra_env):
        dev = ForkedChild("dev", tmp_path_factory.mktemp("dev"), fork_services)
        started.append(dev)
        dev.launch([*HANDRAIL, "dev", *map(str, arguments)], environment_with(extra_env))
        return dev

    yield launch_dev
    await stop_and_show(started)
