"""The release's SDK, against today's servers."""

import asyncio
import json
import sys
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager
from pathlib import Path

from tests.harness.commands import environment_with
from tests.release.api import OWNER


@asynccontextmanager
async def program(api, sdk):
    """Gives a function that takes a step of sdk_program.py. `sdk` has the variables of its SDK."""
    tokens = {"OWNERS_TOKEN": api.token(OWNER, for_tools=True), "REVIEWERS_TOKEN": api.token("sam")}
    script, variables = Path(__file__).with_name("sdk_program.py"), environment_with(tokens | sdk)
    process = await asyncio.create_subprocess_exec(
        sys.executable, script, stdin=PIPE, stdout=PIPE, env=variables
    )

    async def step(name):
        process.stdin.write(f"{name}\n".encode())
        line = await process.stdout.readline()
        assert line, f"{name} failed; see the captured output"
        answer, place = json.loads(line)
        assert place.startswith(sdk.get("PYTHONPATH", "").partition(":")[0])
        return answer

    try:
        yield step
    finally:
        process.stdin.close()
        await process.wait()


async def the_whole_loop_works(released):
    seen = await released("whole_loop")
    assert {"refund", "remember", "get_operation"} <= set(seen.pop("tools"))
    assert seen == {
        "approved": {"amount": 40, "currency": "EUR"},
        "tool": {"amount": 40, "currency": "EUR"},
        "rejected by": "reviewer",
        "steps": ["draft", "refund"],
        "history": ["cancelled", "reviewer", "reviewer", "reviewer"],
        "operations": ["succeeded"],
        "error": [404, "not_found"],
    }


async def either_sdk_finishes_once_what_the_other_paused(released, todays, api):
    Path("dispatches").write_text("")
    review_id = await released("pause")
    await api.vote(review_id, "sam")
    stop = await api.post("/api/stops", {"reason": "No", "agent": "shop"}, "admin", expect=201)
    assert await released("refusal") == [409, "stopped"]
    await api.send("DELETE", f"/api/stops/{stop['id']}", who="admin")
    assert await todays("resume") == [{"amount": 5}]
    assert await released("pause") == []
    assert (await api.review(review_id))["outcome"]["status"] == "succeeded"

    await api.vote(await todays("pause_on_call"), "sam")
    assert await released("resume_call") == [{"amount": 5, "currency": "EUR"}]
    ran = [json.loads(line)[1] for line in Path("dispatches").read_text().splitlines()]
    assert ran == [{"text": "asked"}, {"amount": 5, "currency": "EUR"}]


async def test_it_works_alone_and_beside_todays(release, api, spawn):
    await asyncio.gather(*map(spawn, ("review", "tools", "gateway")))
    async with program(api, release) as released, program(api, {}) as todays:
        await the_whole_loop_works(released)
        await either_sdk_finishes_once_what_the_other_paused(released, todays, api)
