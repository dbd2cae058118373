"""What a user gets from the wheel, with nothing of this checkout on the import path."""

import json
import re
import sys

import httpx2
import pytest

from deploy.tests.review_loop import Deployment
from handrail.environment import read_env_file
from tests.harness import ROOT, eventually


@pytest.mark.timeout(600)
async def test_the_wheel_runs_the_demo(empty_database_url, amqp_url, run, launch, tmp_path):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    await run(*pip, "wheel", "--no-deps", "--wheel-dir", "dist", ROOT)
    await run(sys.executable, "-m", "venv", "--without-pip", "venv")
    (wheel,) = (tmp_path / "dist").iterdir()
    options = ["--no-compile", "-c", ROOT / "constraints.txt"]
    await run(*pip, "--python", "venv/bin/python", "install", *options, wheel)

    handrail = tmp_path / "venv/bin/handrail"
    servers = {"HANDRAIL_DATABASE_URL": empty_database_url, "HANDRAIL_AMQP_URL": amqp_url}
    dev = await launch(handrail, "dev", "--demo", "--free-ports", **servers)
    await eventually(lambda: (tmp_path / ".handrail/env").exists() or not dev.running, timeout=150)
    assert dev.running
    deployment = Deployment(read_env_file(tmp_path / ".handrail/env"))

    (offer,) = await eventually(deployment.pending)
    approve = [handrail, "reviews", "approve"]
    await run(
        *approve, offer["node_exec_id"], "--data", json.dumps(offer["payload"] | {"amount": 40})
    )
    (refund,) = await eventually(lambda: deployment.pending("bob", groups=["finance"]))
    for user in ("bob", "carol"):
        await run(*approve, refund["node_exec_id"], "--user", user, "--group", "finance")
    assert "40" in (await eventually(lambda: re.search("Refunded, once: .*", dev.log())))[0]
    await eventually(lambda: "The sample agent has finished" in dev.log())

    await deployment.check_loop()
    async with httpx2.AsyncClient(base_url=deployment.settings["HANDRAIL_REVIEW_URL"]) as client:
        script = re.search(r'<script[^>]* src="(.+?)"', (await client.get("/")).text)[1]
        assert (await client.get(script)).status_code == 200
