import asyncio
from pathlib import Path

import pytest
from mcp import MCPError

from mcp_support import REVISIONS, SHOP, lines_in, mcp_client, output_of
from runner_support import PUBLIC, bearer
from tests.harness import eventually
from tests.harness.manual import examples_in

BIG = 10**40 + 1


@pytest.mark.parametrize("mode", REVISIONS)
async def test_the_official_client_lists_and_calls_tools(shop, keys, token, mode):
    url = await shop.start(PUBLIC + SHOP)
    async with mcp_client(url, mode=mode) as anonymous:
        tools = {tool.name: tool for tool in (await anonymous.list_tools()).tools}
        assert tools["add"].annotations.read_only_hint is True
        assert tools["refund"].annotations.destructive_hint is True
        assert tools["refund"].annotations.idempotent_hint is False
        assert tools["whoami"].annotations.idempotent_hint is True
        assert tools["refund"].meta["handrail/reviewed"] is True
        assert tools["refund"].input_schema["required"] == ["amount"]

        result = await anonymous.call_tool("add", {"a": BIG, "b": None})
        assert not result.is_error
        assert output_of(result)["data"] == result.structured_content["data"] == BIG + 1

        for name, arguments, words in [
            ("add", {"a": "one"}, "Invalid arguments: a:"),
            ("nothing", {}, "sign in to use nothing"),
            ("out_of_stock", {}, "Nothing is left"),
            ("refund", {"amount": 1}, "Please sign in to use refund"),
        ]:
            result = await anonymous.call_tool(name, arguments)
            assert result.is_error
            assert words in output_of(result)["message"]

    async with mcp_client(url, token("bob", for_tools=True), mode) as bob:
        assert (await bob.call_tool("whoami")).is_error
        with pytest.raises(MCPError, match="Did you mean add") as unknown:
            await bob.call_tool("addd")
        assert unknown.value.code == -32602
        with pytest.raises(MCPError, match="service"):
            await bob.call_tool("whoami", meta={"user_id": "alice", "groups": ["staff"]})

    async with mcp_client(url, keys["HANDRAIL_SERVICE_KEY"], mode) as backend:
        meta = {"user_id": "carol", "groups": ["staff"]}
        first, second = [output_of(await backend.call_tool("whoami", meta=meta)) for _ in range(2)]
        assert first["data"]["user"] == "carol"
        assert first["data"]["session"] != second["data"]["session"]


@pytest.mark.parametrize("mode", REVISIONS)
async def test_a_reviewed_call_waits_with_notices_and_runs_the_edit(shop, token, mode):
    url = await shop.start_both(SHOP, stream_keep_alive="50ms")
    notices = []

    async def notice(progress, total, message):
        notices.append((progress, total, message))

    async with mcp_client(url, token(for_tools=True), mode) as client:
        calling = asyncio.create_task(
            client.call_tool("refund", {"amount": BIG}, progress_callback=notice)
        )
        [review] = await shop.waiting_reviews()
        assert review.payload == {"amount": BIG, "reason": "none given", "order": ""}
        waits = f"Operation {review.node_exec_id} is waiting for a person's approval"
        await eventually(lambda: [message for *_, message in notices].count(waits) >= 3)
        assert lines_in("refunds") == []
        await shop.decide(review.node_exec_id, reviewed_data=review.payload | {"amount": 40})
        output = output_of(await calling)
        assert output["data"]["refunded"] == output["arguments"]["amount"] == 40
        assert lines_in("refunds") == ["40"]
        counts = [progress for progress, *_ in notices]
        assert counts == sorted(set(counts))

        for name in ("count", "stocktake"):
            notices.clear()
            calling = asyncio.create_task(client.call_tool(name, progress_callback=notice))
            await eventually(lambda: (1, 2, "Counting") in notices)
            Path("finish").touch()
            await eventually(lambda: [message for *_, message in notices].count("Finishing") >= 3)
            assert all(total is None or done <= total for done, total, _ in notices)
            Path("release").touch()
            assert output_of(await calling)["data"] == "counted"
            Path("release").unlink()
            Path("finish").unlink()


async def test_after_the_wait_a_retry_joins_on_any_replica_and_get_operation_collects(shop, token):
    await shop.start_reviews()
    inbox = "https://example.org/handrail/"
    urls = [await shop.start(SHOP, mcp_wait="200ms", public_url=inbox) for _ in range(2)]
    async with (
        mcp_client(urls[0], token(for_tools=True), "legacy") as one,
        mcp_client(urls[1], token(for_tools=True)) as other,
        mcp_client(urls[1], token("bob", for_tools=True)) as bob,
    ):
        started = output_of(await one.call_tool("refund", {"amount": 5}))
        assert (started["type"], started["status"]) == ("operation_started", "awaiting_review")
        assert "get_operation" in started["message"]
        operation = {"operation_id": started["operation_id"]}
        assert started["review_url"] == f"{inbox}reviews/{started['operation_id']}"
        so_far = output_of(await one.call_tool("get_operation", operation))
        assert so_far["review_url"] == started["review_url"]

        retried = output_of(await other.call_tool("refund", {"amount": 5}))
        assert (retried["operation_id"], retried["joined"]) == (started["operation_id"], True)
        assert (await bob.call_tool("get_operation", operation)).is_error
        bobs = output_of(await bob.call_tool("refund", {"amount": 5}))
        assert bobs["operation_id"] != started["operation_id"]

        await shop.decide_next()
        collected = await other.call_tool("get_operation", operation | {"wait": 30})
        assert output_of(collected)["data"]["refunded"] == 5
        late = output_of(await one.call_tool("refund", {"amount": 5}))
        assert (late["type"], "joined" in late) == ("operation_started", False)
        assert lines_in("refunds") == ["5"]

        meta = {"idempotencyKey": "second"}
        again, repeat = [
            output_of(await client.call_tool("refund", {"amount": 5}, meta=meta))
            for client in (one, other)
        ]
        assert again["operation_id"] == repeat["operation_id"] != started["operation_id"]
        assert "joined" not in again
        with pytest.raises(MCPError, match="1 to 200 characters"):
            await one.call_tool("refund", {"amount": 5}, meta={"idempotencyKey": "k" * 201})
        assert not (
            await one.call_tool("add", {"a": 5}, meta={"idempotencyKey": "k" * 200})
        ).is_error


async def test_identical_mcp_calls_at_once_on_two_replicas_are_one_call(shop):
    replicas = [await shop.start(mcp_wait="1ms") for _ in range(2)]

    async def refund(url):
        params = {"name": "refund", "arguments": {"amount": 5}}
        response = await shop.http.post(
            f"{url}/mcp",
            json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params},
            headers=bearer(shop.token(for_tools=True)) | {"Accept": "application/json"},
        )
        return response.raise_for_status().text

    answers = await asyncio.gather(*map(refund, replicas * 8))
    (only,) = (each["operation_id"] for each in await shop.operations())
    assert all(only in answer for answer in answers)
    await shop.cancel(only)
    assert only not in await refund(replicas[0])
    assert len(await shop.operations()) == 2


async def test_sigterm_gives_waiting_clients_their_operation_ids(shop, spawn, token):
    await shop.start_reviews()
    runner = await spawn("tools", SHOP)
    async with (
        mcp_client(runner.url, token(for_tools=True), "legacy") as old,
        mcp_client(runner.url, token(for_tools=True)) as new,
    ):
        # A client that has not listed the tools does so after a result.
        await asyncio.gather(old.list_tools(), new.list_tools())
        calling = asyncio.gather(
            old.call_tool("refund", {"amount": 5}), new.call_tool("refund", {"amount": 6})
        )
        reviews = await shop.waiting_reviews(2)
        assert await runner.terminate() == 0
        given = {output_of(result)["operation_id"] for result in await calling}
    assert given == {review.node_exec_id for review in reviews}


async def test_the_documented_client_collects_a_reviewed_call(shop, monkeypatch, capsys):
    await shop.start_both(SHOP, at=shop.environment["HANDRAIL_TOOLS_URL"], mcp_wait="1ms")
    monkeypatch.setenv("TOKEN", shop.token(for_tools=True))
    [example] = examples_in("mcp.md", "python")
    await asyncio.gather(asyncio.to_thread(exec, example, {}), shop.decide_next())
    assert "'refunded': 40" in capsys.readouterr().out
