"""A replica of the release and one of today's, both running, on today's schema."""

import asyncio
from collections import Counter

import pytest

from tests.harness import eventually
from tests.release.call_stories import assert_reported, dispatches
from tests.release.handover import export, verified_head

ROUNDS = range(8)


@pytest.fixture
async def reviews(release, today, api):
    """The API at each version's review service. Whoever else asks reaches today's."""
    await today.command("migrate")
    replicas = await asyncio.gather(
        release.serve("review"), today.serve("review", api.url("review"))
    )
    return [api.at(replica) for replica in replicas]


async def test_a_decision_on_one_wakes_a_request_held_by_the_other(reviews):
    async def is_held(replica):
        metrics = await replica.http.get(f"{replica.url('review')}/metrics")
        return "\nhandrail_review_waiters 1" in metrics.text

    for number, (holder, decider) in enumerate((reviews, reviews[::-1])):
        held = asyncio.create_task(holder.ask(f"held-{number}", 1, wait=60))
        await eventually(lambda holder=holder: is_held(holder))
        await decider.vote(f"held-{number}")
        assert (await asyncio.wait_for(held, 30))["decision"]["should_proceed"]


async def test_races_lose_no_vote_and_use_nothing_twice(reviews, release, today):
    old, new = reviews

    async def race(review_id):
        request = (review_id, {"amount": 900}, "refund")
        await asyncio.gather(old.ask(*request), new.ask(*request))
        await asyncio.gather(old.vote(review_id, "fay"), new.vote(review_id, "fred"))
        claims = await asyncio.gather(old.ask(*request, claim="a"), new.ask(*request, claim="b"))
        assert sorted(answer["first_use"] for answer in claims) == [False, True]
        await new.assert_trail(review_id, "requested", "voted", "voted", "decided", "claimed")

    await asyncio.gather(*(race(f"race-{number}") for number in ROUNDS))

    await old.ask("granting", 0)
    await new.vote("granting", grant={"max_uses": 5, "expires_in": 3600})
    asking = (each.ask(f"use-{n}-{side}", n) for n in ROUNDS for side, each in enumerate(reviews))
    ends = Counter(answer["review"]["resolution"] for answer in await asyncio.gather(*asking))
    assert ends == {"grant": 5, None: 2 * len(ROUNDS) - 5}

    chain = await export(today, "audit.jsonl")
    assert await verified_head(release, chain) == await verified_head(today, chain)


async def test_a_call_sent_to_both_runners_is_dispatched_once(reviews, release, today, api):
    replicas = await asyncio.gather(release.serve("tools"), today.serve("tools"))
    runners = [api.at(replica) for replica in replicas]

    async def race(number):
        call = (f"call-{number}", "refund", {"amount": 1 + number})
        (operation_id,) = set(await asyncio.gather(*(runner.start(*call) for runner in runners)))
        path = f"/api/tools/operations/{operation_id}"
        held = asyncio.gather(*(runner.get(path, wait=60) for runner in runners))

        async def is_asked():
            return operation_id in await api.pending("sam")

        await eventually(is_asked)
        await reviews[number % 2].vote(operation_id, "sam")
        assert [seen["status"] for seen in await asyncio.wait_for(held, 30)] == ["succeeded"] * 2
        await assert_reported(api, operation_id, "succeeded")
        assert dispatches(operation_id) == [{"amount": 1 + number, "currency": "EUR"}]

    await asyncio.gather(*map(race, ROUNDS))


async def test_what_the_release_writes_is_found_and_indexed(release, today, api, sql):
    await release.command("migrate")
    old = api.at(await release.serve("review"))
    await old.ask("before", {"order": "A-1042"})
    await today.command("migrate")
    await today.serve("review", api.url("review"))
    await old.ask("during", {"order": "A-1042", "amount": 900}, "refund")
    await old.vote("during", "fay")

    async def found(words):
        page = await api.get("/api/review/items", q=words)
        return [review["node_exec_id"] for review in page["items"]]

    async def is_indexed():
        return not await sql.fetch("SELECT FROM handrail_review.search_backlog")

    for _ in range(2):
        assert await found("a-1042 order") == ["during", "before"]
        assert await found("fay 1042") == ["during"]
        await eventually(is_indexed)
