"""What a run has read, and a reviewer's wish for a change, as an MCP client meets them."""

import asyncio

from fact_support import seen
from mcp_support import SHOP, lines_in, mcp_client, output_of

AFTER_ADDING = """
[[mark]]
name = "read_outside"
nodes = ["add"]

[[policy]]
name = "after-reading"
nodes = ["refund"]
when = "marks.read_outside"

[[policy]]
name = "otherwise"
nodes = ["refund"]
action = "allow"
"""


async def test_a_call_with_no_session_shares_marks_with_all_of_its_users_runs(shop):
    shop.configure(AFTER_ADDING, SHOP)
    await shop.start_both(mcp_wait="1ms")
    amounts = iter(range(100))

    async def call(user, name, arguments, session):
        async with mcp_client(shop.url, shop.token(user, for_tools=True)) as client:
            meta = {"session_id": session} if session else {}
            return output_of(await client.call_tool(name, arguments, meta=meta))

    async def marks_on_refund(user, session=None):
        await call(user, "refund", {"amount": next(amounts)}, session)
        newest, *_ = await shop.operations(shop.token(user, for_tools=True))
        review = await seen(shop, newest["operation_id"])
        assert review["policy"] == ("after-reading" if review["marks"] else "otherwise")
        return [(mark["name"], mark["node_id"], mark["graph_exec_id"]) for mark in review["marks"]]

    marked = [("read_outside", "add", "one")]
    await call("alice", "add", {"a": 1}, "one")
    assert await marks_on_refund("alice", "one") == marked
    assert await marks_on_refund("alice", "two") == []
    assert await marks_on_refund("alice") == marked
    assert await marks_on_refund("bob") == []
    await call("bob", "add", {"a": 1}, None)
    of_no_run = [("read_outside", "add", None)]
    assert await marks_on_refund("bob") == await marks_on_refund("bob", "three") == of_no_run
    assert await marks_on_refund("alice", "two") == []


async def test_a_call_that_is_sent_back_tells_the_model_to_try_again(shop):
    await shop.start_both(SHOP)
    async with mcp_client(shop.url, shop.token(for_tools=True)) as client:

        async def refund(amount, meta, *decision, **more):
            calling = client.call_tool("refund", {"amount": amount}, meta=meta)
            return await asyncio.gather(calling, shop.decide_next(*decision, **more))

        for amount, meta in ((40, {"session_id": "chat"}), (41, {})):
            result, first = await refund(90, meta, False, revise=True, message="Half at most")
            output = output_of(result)
            assert (result.is_error, output["type"], output["revise"]) == (True, "rejected", True)
            assert "Try again" in output["message"]
            assert "Half at most" in output["message"]
            result, second = await refund(amount, meta)
            assert (result.is_error, second.revises) == (False, first.node_exec_id)
    assert lines_in("refunds") == ["40", "41"]
