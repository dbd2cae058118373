"""The steps of docs/how-to/coding-agents.md."""

import asyncio
import json
import os
import shlex
from pathlib import Path

from tests.harness import ROOT
from tests.harness.manual import examples_in
from tests.hook.laptop import HOOK, POLICIES, answer_of, input_of


async def test_the_steps_make_a_key_and_settings_that_work(laptop, run, shell, monkeypatch):
    start, set_up, trial = examples_in("coding-agents.md", "sh")
    assert ROOT / shlex.split(start)[-1] == POLICIES
    monkeypatch.setenv("PATH", str(HOOK.parent), prepend=os.pathsep)
    monkeypatch.setenv("HOME", str(Path.cwd()))
    monkeypatch.delenv("HANDRAIL_KEY")

    steps = set_up.replace("http://127.0.0.1:8006", laptop.url) + trial
    running = asyncio.create_task(shell(steps, "bash"))
    review = await laptop.decide()
    assert (review["agent"], review["payload"]) == ("alice/laptop", {"command": "touch hello"})
    settings, _ = json.JSONDecoder().raw_decode((await running).stdout)
    assert Path(".handrail-key").stat().st_mode & 0o777 == 0o600

    line = settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"]
    read = input_of("claude-code", "Read")
    assert answer_of(await run("bash", "-c", line, input=read, HANDRAIL_REVIEW_URL=None)) is None
