import asyncio
import os
import re
import sys
from pathlib import Path

from tests.harness.manual import examples_in


async def test_the_examples_make_a_key_and_stop_its_agent(desk, shell, monkeypatch):
    make_key, stop_and_lift, make_personal_key = examples_in("agents.md", "sh")
    Path("agent.py").write_text(*examples_in("agents.md", "python"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("HANDRAIL_USER", "alice")
    monkeypatch.setenv("HANDRAIL_PERSONAL_KEY_NODES", "codex.*")
    await desk.stop("review")
    await desk.start("review")

    async def output_of(script):
        return (await shell(script)).stdout

    monkeypatch.setenv("HANDRAIL_KEY", await output_of(make_key + 'echo "$HANDRAIL_KEY"'))
    agent = asyncio.create_task(output_of("python agent.py"))
    assert (await desk.decide(await desk.waiting("alice"), user="alice")).agent == "support"
    assert "Refunding" in await agent

    *stop_and_run, lift = stop_and_lift.splitlines()
    printed = await output_of("\n".join(stop_and_run))
    assert "Stopped: It refunds twice" in printed
    assert "Lifted" in await output_of(lift.replace("ID", re.search(r"lift (\w+)", printed)[1]))
    assert (await output_of(make_personal_key)).startswith("hr_")
