"""One suite for `handrail.testing` and for the real services, so that they cannot drift."""

import asyncio
import json
from contextlib import suppress

import pytest

import handrail
from handrail.errors import ApiError, InvalidData
from handrail.runs.resumes import over_http
from handrail.tools import ToolsClient
from handrail.tools.model_calls import derived_id
from tests.harness import eventually
from tests.sdk.desk import OWNER, statuses
from tests.sdk.worlds import services, world

__all__ = ["services", "world"]

ASKED = {"order": "A-17", "amount": 100}
LESS = {"order": "A-17", "amount": 40}


def opening(run_id, **options):
    return handrail.AsyncRun("desk", user_id=OWNER, run_id=run_id, **options)


async def decided(asking, deciding):
    return (await asyncio.gather(asking, deciding))[0]


async def test_reviews_and_questions(world):
    async with opening("r") as run:
        asking = run.review("offer", ASKED, editable=True, context={"why": "late"})
        approval = await decided(asking, world.approve("r", LESS, "Only the lamp"))
        async with approval as approved:
            assert (approved, approval.review.review_message) == (LESS, "Only the lamp")
        answer = await decided(run.ask("which", "Which?"), world.approve("r", "A-17"))
        assert answer == await run.ask("which", "Which?") == "A-17"
        async with run.step("draft") as step:
            step.write("Dear ")
            step.write("Ann")
    offer, _ = await world.reviews("r")
    assert (offer.original_payload, offer.was_edited, offer.agent) == (ASKED, True, "desk")
    assert (offer.outcome.status, offer.context) == ("succeeded", {"why": "late"})
    events = await world.events("r")
    assert statuses(events) == ["RUNNING", *["REVIEW", "RUNNING"] * 2, "COMPLETED"]
    assert events[-2]["output_data"] == {"text": ["Dear Ann"]}

    async with opening("r") as run:
        with pytest.raises(handrail.AlreadyDone):
            await run.review("offer", ASKED, editable=True)
        with pytest.raises(ApiError, match="with other data"):
            await run.review("offer", LESS)
        approval = await decided(run.review("offer", LESS, key="2"), world.approve("r"))
        with suppress(TimeoutError):
            async with approval:
                raise TimeoutError
        assert approval.review.outcome.status == "unknown"
        with pytest.raises(handrail.AlreadyUsed, match="reported unknown"):
            await run.review("offer", LESS, key="2")

    with pytest.raises(handrail.Rejected, match=r"^Too much$") as rejected:
        async with opening("no", pause_after=0) as run:
            for name in ("other", "offer"):
                with pytest.raises(handrail.Paused) as paused:
                    await run.review(name, ASKED)
            assert paused.value.review_url.endswith(f"/reviews/{paused.value.review_id}")
            await world.reject("no", "Too much")
            await run.review("offer", ASKED)
    assert not rejected.value.revise
    assert [review.resolution for review in await world.reviews("no")] == ["cancelled", "reviewer"]


async def test_tool_calls(world):
    async with opening("r") as run:

        async def told(name, arguments, deciding=None, key=None):
            calling = run.call_tool(name, arguments, key=key or json.dumps(arguments))
            result = await (decided(calling, deciding) if deciding else calling)
            said = json.loads(result.output)
            assert result.success == (said["type"] == "result")
            return said

        assert await told("refund", ASKED, world.approve("r", LESS, "Only the lamp")) == {
            "type": "result",
            "message": "refund succeeded",
            "data": 40,
            "arguments": LESS | {"reason": "damaged"},
            "was_edited": True,
            "review_message": "Only the lamp",
            "session_id": "r",
        }
        assert (await told("refund", ASKED))["data"] == 40
        with pytest.raises(ApiError) as changed:
            await told("refund", LESS, key=json.dumps(ASKED))
        assert changed.value.code == "call_changed"
        assert await told("refund", LESS, world.reject("r", "No")) == {
            "type": "rejected",
            "message": "No",
            "resolution": "reviewer",
            "session_id": "r",
        }
        failed = await told("refund", ASKED | {"amount": 2000}, world.approve("r"))
        assert (failed["error"], failed["message"]) == ("too_much", "That is more than was paid")
        unknown = await told("refund", {"order": "flaky", "amount": 7}, world.approve("r"))
        assert unknown["type"] == "outcome_unknown"
        assert (await told("whoami", {}))["data"] == [OWNER, "r", "desk"]
        for name, arguments, error in [
            ("refund", {"order": "A-17"}, "invalid_arguments"),
            ("refund", {"order": "none", "amount": 1}, "tool_error"),
            ("restock", {}, "missing_group"),
            ("nothing", {}, "unknown_tool"),
        ]:
            assert (await told(name, arguments))["error"] == error
        assert "They are empty" in (await told("refund", " "))["message"]
        assert "Send the whole JSON object again" in (await told("refund", '{"order'))["message"]
        for _ in range(2):
            refused = await run.call_tool("send_mail", {})
            assert refused.type == "need_connection"
            assert refused.connect_url in refused.message

    async def outcomes_are_in():
        reviews = await world.reviews("r")
        outcomes = [review.outcome and review.outcome.status for review in reviews]
        assert outcomes == ["succeeded", None, "failed", "unknown"]
        return reviews[0]

    first = await eventually(outcomes_are_in)
    assert (first.facts, await world.facts_of(first)) == (None, {"paid": 1000})
    assert world.paid() == [40, 7]

    async with opening("staff", groups=["staff"], pause_after=0) as run:
        assert (await run.call_tool("restock", {})).data == "done"
        with pytest.raises(InvalidData, match="its own `key`"):
            await run.call_tool("restock", {})
        with pytest.raises(handrail.Paused) as paused:
            await run.call_tool("refund", ASKED)
        assert paused.value.review_url.endswith(f"/reviews/{paused.value.review_id}")
        await run.withdraw()
        assert (await run.call_tool("refund", ASKED)).type == "cancelled"
    async with ToolsClient() as tools:
        listed = await tools.list_tools("anthropic", only=["refund"])
        assert [tool["input_schema"]["required"] for tool in listed] == [["order", "amount"]]


async def test_sending_back(world):
    with pytest.raises(handrail.Rejected, match="Make it 40") as sent_back:
        async with opening("r") as run:
            other = asyncio.create_task(run.review("other", ASKED))
            await world.waiting("r")
            asking = asyncio.create_task(run.review("offer", ASKED))
            await eventually(lambda: world.reviews("r", node_id="offer"))
            await world.reject("r", "Make it 40", revise=True)
            other.cancel()
            await asking
    assert sent_back.value.revise
    assert (await world.waiting("r")).node_id == "other", "it withdraws nothing else"

    async with opening("r") as run:  # A replay is told the same, and may repeat even the same data.
        with pytest.raises(handrail.Rejected, match="Make it 40"):
            await run.review("offer", ASKED)
        with pytest.raises(handrail.Rejected, match="I meant it"):
            async with opening("r", pause_after=0) as later:
                with suppress(handrail.Rejected):
                    await later.review("offer", ASKED)
                with suppress(handrail.Paused):
                    await later.review("offer", ASKED)
                await world.reject("r", "I meant it", revise=True)
                await later.review("offer", ASKED)
    async with opening("r", pause_after=0) as run:  # New data goes straight past both.
        with pytest.raises(handrail.Paused):
            await run.review("offer", LESS)
        await world.approve("r")
        async with await run.review("offer", LESS) as approved:
            assert approved == LESS
    async with opening("r") as run:
        with pytest.raises(handrail.AlreadyDone):
            await run.review("offer", LESS)
        with pytest.raises(ApiError, match="with other data"):
            await run.review("offer", {"amount": 1})
    first, second, third = await world.reviews("r", node_id="offer")
    assert second.node_exec_id == derived_id(first.node_exec_id, "revision")
    assert [second.revises, third.revises] == [first.node_exec_id, second.node_exec_id]

    async with opening("c") as run:
        result = await decided(run.call_tool("refund", ASKED), world.reject("c", "Less", True))
        assert result.revise
        assert "Try again" in result.message
        assert "Less" in result.message
        assert (await decided(run.call_tool("refund", LESS), world.approve("c"))).data == 40
    async with opening("c") as run:
        assert (await run.call_tool("refund", LESS)).data == 40
    first, second = await world.reviews("c")
    assert (first.revise, second.revises, world.paid()) == (True, first.node_exec_id, [40])


async def test_a_worker_with_no_broker_finishes_a_paused_run(world, monkeypatch):
    monkeypatch.setenv("HANDRAIL_AMQP_URL", "")
    messages, results = [], []

    async def handle(message=None):
        if message:
            messages.append((message.graph_exec_id, message.graph_id, message.status))
            if len(messages) == 1:
                raise RuntimeError("The first try fails")
        async with opening("r", resume_queue="a/b c") as run:
            with suppress(handrail.AlreadyDone):
                async with await run.review("offer", ASKED):
                    pass
            results.append((await run.call_tool("refund", LESS)).data)

    working = asyncio.create_task(handrail.ResumeWorker("a/b c", handle).serve())
    with pytest.raises(handrail.Paused):
        await handle()
    await world.approve("r")
    await world.approve("r")
    await eventually(lambda: results or working.done())
    working.cancel()
    with pytest.raises(asyncio.CancelledError):
        await working
    assert messages == [("r", "desk", "APPROVED")] * 3
    assert results == world.paid() == [40]


async def test_a_worker_renews_its_message_while_the_handler_runs(world, monkeypatch):
    monkeypatch.setenv("HANDRAIL_AMQP_URL", "")
    monkeypatch.setattr(over_http, "_SECONDS_BETWEEN_RENEWALS", 0.02)
    request, held = over_http._QueueClient._request, {"renew": [], "done": []}

    async def note_what_is_held(client, method, path, *rest):
        answer = await request(client, method, path, *rest)
        held.get(path.rpartition("/")[2], []).extend(answer.get("receipts", ()))
        return answer

    async def handle(_):
        await eventually(lambda: len(held["renew"]) >= 2)

    monkeypatch.setattr(over_http._QueueClient, "_request", note_what_is_held)
    working = asyncio.create_task(handrail.ResumeWorker("slow", handle).serve())
    with pytest.raises(handrail.Paused):
        async with opening("r", resume_queue="slow") as run:
            await run.review("offer", ASKED)
    await world.approve("r")
    (receipt,) = await eventually(lambda: held["done"])
    working.cancel()
    with pytest.raises(asyncio.CancelledError):
        await working
    assert held["renew"][:2] == [receipt, receipt]
