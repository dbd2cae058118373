import shutil

import pytest

from handrail_cli.stack.builds import fetch
from tests.harness import ROOT


@pytest.fixture
async def compose_config(run, tmp_path):
    """Runs `docker-compose config` on a copy, away from a contributor's own .env."""
    program = await fetch("docker-compose 5.*") / "bin/docker-compose"
    for name in ("compose.yaml", "new-secrets.sh"):
        shutil.copy(ROOT / "deploy" / name, tmp_path)
    shutil.copytree(ROOT / "deploy/config", tmp_path / "config")
    return lambda **options: run(program, "config", "--format=json", **options)
