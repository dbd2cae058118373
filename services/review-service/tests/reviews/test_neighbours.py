"""What one caller asks of the review service does not hold up another."""

import asyncio
import threading
from contextlib import AsyncExitStack

from handrail_review.reviews.commands import requests as requesting
from handrail_review.reviews.storage.reviews import next_version
from handrail_service.web import lists
from review_bench import Bench
from review_desk import ids, resumes
from tests.harness import eventually

WALKS_A_LIST = """
[[policy]]
name = "outsiders"
nodes = ["send"]
when = "size(data.to.filter(to, !to.endsWith('@example.com'))) > 0"
reviewers = ["group:support"]
"""


async def test_a_stranger_is_refused_before_the_body_is_read(desk):
    host, port = desk.url.removeprefix("http://").split(":")
    reader, writer = await asyncio.open_connection(host, port)
    writer.write(b"POST /api/review/request HTTP/1.1\r\nHost: x\r\nContent-Length: 999999\r\n\r\n")
    assert b" 401 " in await reader.readline()
    writer.close()


async def test_a_body_of_nothing_but_mistakes_gets_a_short_answer(desk):
    answer = await desk.call("alice", "POST", "/action", {"reviews": [{}] * 200_000}, expect=None)
    assert answer.status_code == 422
    assert len(answer.content) < 2000


def test_a_change_that_shares_a_commit_does_not_send_its_payload_again():
    review = Bench().request({"text": "bulky"}, context={"text": "bulky"})
    assert str(next_version(review)).count("bulky") == 2
    review.mark_saved()
    assert "bulky" not in str(next_version(review))


async def test_others_are_served_while_a_long_list_is_judged(open_desk, monkeypatch):
    desk = await open_desk(WALKS_A_LIST)
    judging, may_end, judge = threading.Event(), threading.Event(), requesting.open_review

    def slowly(review, request, *more):
        if request.user_id == "loud":
            judging.set()
            assert may_end.wait(20), "It held the event loop"
        return judge(review, request, *more)

    monkeypatch.setattr(requesting, "open_review", slowly)
    addresses = {"to": [f"{n}@example.com" for n in range(7999)] + ["x@example.org"]}
    loud = asyncio.create_task(desk.request("loud", addresses, user_id="loud"))
    await eventually(judging.is_set)
    assert (await desk.request("quiet", {"to": ["x@example.org"]}))["review"]["status"] == "WAITING"

    may_end.set()
    await loud
    assert await desk.pending("sam") == ["loud", "quiet"]


async def test_an_abandoned_search_ends_and_never_holds_up_another_user(desk, sql, open_sql):
    async def searches():
        return await sql.fetchval(
            "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
            " AND wait_event_type = 'Lock' AND query LIKE '%json_send%'"
        )

    async def there_are(count):
        return await searches() == count

    blocker = await open_sql()
    await blocker.execute("BEGIN; LOCK reviews")
    abandoned = [asyncio.create_task(desk.get("alice", "/items", q="x")) for _ in range(10)]
    await eventually(lambda: there_are(2))
    other = asyncio.create_task(desk.get("bob", "/items", q="x"))
    await eventually(lambda: there_are(3))
    for search in abandoned:
        search.cancel()
    await eventually(lambda: there_are(1))

    await blocker.execute("COMMIT")
    assert (await other)["items"] == []


async def store_large(desk, sql, count, size):
    """They grow in the table, which spares the audit log and the stream."""
    names = [f"r{n}" for n in range(count)]
    for name in names:
        await desk.request(name)
    await sql.execute(
        "DELETE FROM search_backlog;"
        f"UPDATE reviews SET original_payload = to_json(repeat('x', {size}))"
    )
    return names


async def test_a_page_of_large_reviews_is_cut_short_and_keeps_its_cursor(desk, sql):
    names = await store_large(desk, sql, 4, 800_000)

    pages, query = [], {"limit": 100}
    while not pages or pages[-1]["next_cursor"]:
        pages.append(await desk.get("alice", "/items", **query))
        query["cursor"] = pages[-1]["next_cursor"]

    assert [name for page in pages for name in ids(page["items"])] == names[::-1]
    assert [len(page["items"]) for page in pages] == [3, 1]
    # These have no cursor, so they hold everything.
    assert await desk.pending("alice") == names[::-1]
    assert ids(await desk.get("alice", "/execution/run")) == names
    cancelled = await desk.call("alice", "POST", "/execution/run/cancel")
    assert (cancelled["cancelled_count"], ids(cancelled["reviews"])) == (4, names)


async def test_a_caller_who_stops_reading_loses_their_turn(desk, sql, monkeypatch):
    await store_large(desk, sql, 12, 1_000_000)
    monkeypatch.setattr(lists, "SECONDS_TO_READ", 0.5)
    async with AsyncExitStack() as unread:
        for _ in range(2):
            listing = desk.http.stream("GET", "/pending", headers=desk.headers("alice"))
            await unread.enter_async_context(listing)

        assert ids((await desk.get("alice", "/items", limit=1))["items"]) == ["r11"]


async def test_many_new_resume_queues_do_not_hold_up_one_in_use(desk, sql, amqp_url):
    await desk.request("first", resume_queue="agents")
    await desk.vote("alice", "first")
    await resumes(amqp_url, 1)
    names = [f"new-{n}" for n in range(40)]
    await asyncio.gather(*(desk.request(name, resume_queue=name) for name in names))
    await desk.request("second", resume_queue="agents")

    await desk.act("alice", *({"node_exec_id": n, "approved": True} for n in [*names, "second"]))

    await resumes(amqp_url, 1)
    assert await sql.fetchval("SELECT count(*) FROM outbox WHERE address LIKE 'new-%'") > 0
    await resumes(amqp_url, 1, queue=names[-1])


async def test_a_users_slow_lists_do_not_hold_up_cancelling_their_run(desk, sql, open_sql):
    async def both_are_stuck():
        stuck = """SELECT count(*) FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event_type = 'Lock'"""
        return await sql.fetchval(stuck) >= 2

    await desk.request("waits")
    blocker = await open_sql()
    await blocker.execute("BEGIN; LOCK grants")
    slow = [asyncio.create_task(desk.get("alice", "/grants")) for _ in range(2)]
    await eventually(both_are_stuck)

    await desk.call("alice", "POST", "/execution/run/cancel")

    assert (await desk.review("waits"))["resolution"] == "cancelled"
    await blocker.execute("COMMIT")
    await asyncio.gather(*slow)


async def test_a_listed_review_is_the_same_as_one_that_is_read_alone(desk):
    payload = {"z": 10**40, "a": ["\x00", "é\u2028", 1.5e300, None]}
    await desk.request("edited", payload, editable=True, context={"why": "\x00"})
    await desk.vote("alice", "edited", reviewed_data={"z": 1})
    await desk.request("waits", "")

    alone = [await desk.get("alice", f"/items/{name}") for name in ("waits", "edited")]
    assert (await desk.get("alice", "/items"))["items"] == alone
    assert await desk.get("alice", "/pending") == alone[:1]
    assert list(alone[1]["original_payload"].items()) == list(payload.items())
