"""A read that outlasts the patience of a proxy or a client still runs once."""

import asyncio
import json

from handrail_tools.calls.routes import tools
from runner_support import bearer, output_of


async def test_a_slow_read_keeps_its_connection_busy_and_a_retry_joins_it(shop, monkeypatch):
    monkeypatch.setattr(tools, "SILENT_SECONDS", 0)
    await shop.start(stream_keep_alive="20ms")
    body = {"session_id": "s", "tool_call_id": "c1", "name": "slow_read"}

    def calling():
        headers = bearer(shop.token(for_tools=True))
        return shop.http.stream("POST", f"{shop.url}/api/tools/call", json=body, headers=headers)

    async with calling() as cut:
        assert (await anext(cut.aiter_bytes())).isspace()
        await shop.until_effects("slow_read")
    async with calling() as retry:
        # Another user's call of the same ids is their own.
        bobs = asyncio.create_task(
            shop.call("slow_read", id="c1", session_id="s", token=shop.token("bob", for_tools=True))
        )
        await shop.until_effects("slow_read", 2)
        shop.release()
        assert output_of(json.loads(await retry.aread()))["success"]
    assert (await bobs)["success"]
    assert len(shop.effects()) == 2
    assert (await shop.call("echo", {"value": 1}))["data"] == 1
