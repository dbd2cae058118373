"""Each client's input, in the shape that its documentation gives, and the person who reviews it."""

import asyncio
import json
import sys
from pathlib import Path

from tests.harness import ROOT, eventually
from tests.harness.commands import run_program

HOOK = Path(sys.executable).with_name("handrail-hook")
POLICIES = ROOT / "examples/coding_agents/handrail.toml"
SESSION = "0199c7e2-5b1d-7c30-a4f2-6d81e93b57aa"
SHELLS = {"claude-code": "Bash", "codex": "Bash", "gemini": "run_shell_command"}
REMOVAL = {"command": "rm -r build"}

_PRE_TOOL_USE = {"hook_event_name": "PreToolUse", "permission_mode": "default"}
_OWN_FIELDS = {
    "claude-code": _PRE_TOOL_USE | {"tool_use_id": "toolu_01"},
    "codex": _PRE_TOOL_USE | {"tool_use_id": "call_1", "turn_id": "1", "model": "a-model"},
    "gemini": {"hook_event_name": "BeforeTool", "timestamp": "2030-01-31T09:00:00.000Z"},
}


def input_of(client, tool=None, given=REMOVAL, **changes):
    common = {"session_id": SESSION, "transcript_path": "/home/alice/t", "cwd": "/home/alice/shop"}
    call = {"tool_name": tool or SHELLS[client], "tool_input": given}
    return json.dumps(common | _OWN_FIELDS[client] | call | changes)


def hook(client, tool=None, given=REMOVAL, *options, **variables):
    """The hook's run, as a task."""
    text = input_of(client, tool, given)
    running = run_program(HOOK, client, *options, input=text, check=False, **variables)
    return asyncio.create_task(running)


def reason_of(result):
    """Why the hook blocked, in the one way that all three clients respect."""
    assert (result.returncode, result.stdout) == (2, ""), result
    assert result.stderr.strip()
    return result.stderr


def answer_of(result):
    assert (result.returncode, result.stderr) == (0, ""), result
    return result.json() if result.stdout else None


class Laptop:
    def __init__(self, url, http):
        self.url, self.http = url, http

    async def get(self, path):
        return (await self.http.get(path)).raise_for_status().json()

    async def post(self, path, **body):
        return (await self.http.post(path, json=body)).raise_for_status().json()

    async def waiting(self):
        (review,) = await eventually(lambda: self.get("/api/review/pending"))
        return review

    async def decide(self, approved=True, **more):
        review = await self.waiting()
        vote = {"node_exec_id": review["node_exec_id"], "approved": approved, **more}
        await self.post("/api/review/action", reviews=[vote])
        return review

    async def now(self, review):
        return await self.get(f"/api/review/items/{review['node_exec_id']}")

    async def shows(self, *expected):
        """The session's steps, once they have these nodes and statuses."""

        async def steps():
            found = (await self.http.get(f"/api/runs/{SESSION}")).json().get("steps", [])
            assert [(step["node_id"], step["status"]) for step in found] == list(expected)
            return found

        return await eventually(steps)
