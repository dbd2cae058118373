"""Calls of a program's tools, which skip the SDK's session."""

import asyncio
import json
from pathlib import Path
from types import SimpleNamespace

from handrail_tools.mcp_servers import session
from mcp_support import PATIENT, SAMPLE_SERVER
from tests.harness import eventually

COMMAND = json.dumps(SAMPLE_SERVER)


async def test_a_call_of_a_program_is_as_the_sdk_would_make_it(shop, token, monkeypatch):
    config = f'[mcp.kid]\ncommand = {COMMAND}\nunreviewed = ["*"]\nread_only = ["search"]'
    await shop.start(config, **PATIENT)

    async def outputs():
        names = ("search", "picture", "fail", "refuse", "break")
        found = [await shop.call(f"kid__{name}", {"n": [10**40, None, "é"]}) for name in names]
        meta = (await shop.call("kid__environment"))["data"]["meta"]
        assert meta.pop("idempotencyKey") and meta.pop("progress_token")
        return [each | {"operation_id": None} for each in found], meta

    direct = await outputs()
    with monkeypatch.context() as traced:  # Which leaves every call to the SDK.
        traced.setattr(session, "tracing", SimpleNamespace(is_on=lambda: True))
        assert direct == await outputs()
    kinds = [each["type"] for each in direct[0]]
    assert kinds == ["result", "result", "error", "error", "outcome_unknown"]

    reads = await asyncio.gather(*(shop.call("kid__search", {"n": n}) for n in range(30)))
    assert [each["data"]["arguments"]["n"] for each in reads] == list(range(30))

    async def halfway():
        return [each for each in await shop.operations(status="running") if each["progress"]]

    hanging = asyncio.create_task(shop.call("kid__hang"))
    [operation] = await eventually(halfway)
    assert operation["progress"] == {"message": "Halfway", "done": 1, "total": 2}
    await shop.cancel(operation["operation_id"])
    assert (await hanging)["type"] == "outcome_unknown"
    await eventually(Path("hang ended").exists)
