"""What one caller asks of the tool runner does not hold up another."""

import asyncio

from handrail_service.storage.database import connect
from handrail_tools.review_link import ReviewLink
from handrail_tools.reviews.jobs import rechecks
from runner_support import offering
from tests.harness import eventually

NEIGHBOURS = offering("neighbour_tools.py")


async def test_a_call_of_nothing_but_mistakes_gets_a_short_answer(shop):
    await shop.start("")
    for item in (0, {}):
        answer = await shop.post_call("echo", token="", groups=[item] * 30_000)
        assert answer.status_code == 422
        assert len(answer.content) < 2000


async def test_arguments_that_are_costly_to_check_naively_get_their_answer(shop):
    await shop.start(NEIGHBOURS)
    things = [{"n": n} for n in range(30_000)]
    assert (await shop.call("tag", {"things": things, "word": "aa"}))["data"] == "tagged"
    for wrong in ({"things": [*things, things[0]]}, {"word": "a" * 60 + "!"}):
        assert (await shop.call("tag", wrong))["error"] == "invalid_arguments"


async def test_one_user_cannot_take_the_last_slots(shop):
    await shop.start(max_running_tools=8, tool_turn_timeout="30s")
    greedy = [asyncio.create_task(shop.call("slow_read")) for _ in range(12)]
    await shop.until_effects("slow_read", 6)

    bob = shop.token("bob", for_tools=True)
    assert (await shop.call("echo", {"value": 1}, token=bob))["data"] == 1
    assert len(shop.effects("slow_read")) == 6

    shop.release()
    assert all(output["success"] for output in await asyncio.gather(*greedy))


async def test_a_queued_call_passes_those_of_a_user_who_has_their_share(shop):
    await shop.start(max_long_running_tools=4)
    greedy = [await shop.begin("export") for _ in range(20)]
    await shop.begin("reindex", token=shop.token("bob", for_tools=True))

    await shop.until_effects("reindex")
    assert len(shop.effects("export")) == 3

    shop.release()
    assert (await shop.ending(greedy[-1]))["success"]


async def test_a_waiting_calls_payload_is_not_sent_again(shop, database_url, monkeypatch):
    monkeypatch.setattr(rechecks, "REST_SECONDS", 0.1)
    sent, ask = [], ReviewLink.request

    async def counting(self, request):
        sent.append(request.node_exec_id)
        return await ask(self, request)

    monkeypatch.setattr(ReviewLink, "request", counting)
    await shop.start_both()
    waiting = await shop.begin("refund", {"amount": 1, "note": "x" * 500_000})
    await shop.review(waiting)
    sql = await connect(database_url)
    await sql.execute("SET search_path = handrail_tools")

    async def is_put_off():
        return await sql.fetchval("SELECT due_at > now() + interval '6s' FROM operations")

    await eventually(is_put_off)
    for _ in range(2):
        await sql.execute("UPDATE operations SET due_at = now()")
        await eventually(is_put_off)
    await sql.close()
    assert sent == [waiting]
