"""What an opening of a run withdraws when it ends, and what `run.withdraw` does."""

import asyncio
from contextlib import suppress

import pytest

import handrail
from handrail.errors import stopped
from handrail.review import ReviewClient
from handrail.runs.withdrawal import is_on_purpose
from handrail.tools import ToolsClient
from tests.harness import eventually
from tests.sdk.desk import OWNER, statuses

REFUND = {"order_id": "A-1042", "amount": 20}
REJECTED = handrail.Rejected("No", None)


def a_run(run_id, **options):
    return handrail.AsyncRun("desk", user_id=OWNER, run_id=run_id, **options)


def review_and_call(run, key):
    return [
        run.review("pay", REFUND, key=key, context=key),
        run.call_tool("refund", REFUND, key=key, context=key),
    ]


async def pause(run_id):
    async with a_run(run_id, pause_after=0) as run:
        asking = [run.review("mail", {}, context="earlier"), *review_and_call(run, "found")]
        await asyncio.gather(*asking, return_exceptions=True)


async def reopen(run_id, error, **options):
    """Finds a review and a call, makes one more of each, and ends while all four wait."""
    await pause(run_id)
    awaited = []
    with pytest.raises(type(error)):
        async with a_run(run_id, on_wait=awaited.append, **options) as run:
            asking = review_and_call(run, "found") + review_and_call(run, "made")
            waits = asyncio.gather(*asking, return_exceptions=True)
            await eventually(lambda: len(awaited) == 4)
            waits.cancel()
            with suppress(asyncio.CancelledError):
                await waits
            raise error


async def reviews_of(run_id, **filters):
    async with ReviewClient() as reviews:
        return (await reviews.history(graph_exec_id=run_id, **filters)).items


async def waiting_in(run_id):
    return " ".join(sorted(each.context for each in await reviews_of(run_id, status="WAITING")))


async def test_how_an_opening_ends_decides_what_it_withdraws(desk):
    await desk.start("tools")
    unless_made, everything = "earlier found found", "earlier found found made made"
    endings = {
        "failed": (KeyError(), {}, unless_made),
        "stopped": (stopped("Enough"), {}, unless_made),
        "may pause": (KeyError(), {"pause_after": 60}, everything),
        "has a queue": (KeyError(), {"resume_queue": "desk"}, everything),
        "rejected": (REJECTED, {"resume_queue": "desk"}, "earlier"),
        "cancelled": (asyncio.CancelledError(), {}, "earlier"),
    }
    await asyncio.gather(*(reopen(id, error, **more) for id, (error, more, _) in endings.items()))
    for run_id, (*_, left) in endings.items():
        assert await waiting_in(run_id) == left, run_id

    withdrawn = await reviews_of("failed", status="REJECTED")
    assert [each.review_message for each in withdrawn] == ["The run failed with KeyError"] * 2


async def test_what_was_made_is_withdrawn_even_if_its_answer_was_lost(desk, monkeypatch):
    async def lose_the_answer(client, request, send=ReviewClient.request):
        await send(client, request)
        raise ConnectionResetError

    monkeypatch.setattr(ReviewClient, "request", lose_the_answer)
    with pytest.raises(ConnectionResetError):
        async with a_run("run") as run:
            await run.review("pay", REFUND)
    assert [each.resolution for each in await reviews_of("run")] == ["cancelled"]


async def test_a_run_is_in_review_until_it_withdraws_what_other_openings_made(desk):
    await desk.start("tools")
    await pause("run")
    async with a_run("run"):
        pass
    with suppress(KeyError):
        async with a_run("run"):
            raise KeyError

    def give_up():
        with handrail.Run("desk", user_id=OWNER, run_id="run", keep_reviews=True) as run:
            run.withdraw("The ticket was closed")

    await asyncio.to_thread(give_up)

    assert [each.review_message for each in await reviews_of("run")] == [
        "The ticket was closed"
    ] * 3
    async with ToolsClient() as tools:
        assert [call.status for call in (await tools.operations()).items] == ["cancelled"]
    events = [event for event in await desk.events("run") if "node_id" not in event]
    assert statuses(events)[-6:] == [*["RUNNING", "REVIEW"] * 2, "RUNNING", "COMPLETED"]
    assert events[-3]["outputs"] == {"error": ["KeyError"]}


async def test_a_run_with_no_calls_withdraws_without_a_tool_runner(desk, monkeypatch):
    monkeypatch.setenv("HANDRAIL_CLEANUP_SECONDS", "0.4")
    async with a_run("run", pause_after=0) as run:
        with suppress(handrail.Paused):
            await run.review("pay", REFUND)
        await run.withdraw()

    assert await desk.pending() == []
    assert statuses(await desk.events("run")) == ["RUNNING", "REVIEW", "RUNNING", "COMPLETED"]


def test_only_a_rejection_or_an_interruption_ends_a_run_on_purpose():
    def group(*errors):
        return BaseExceptionGroup("", errors)

    on_purpose = [
        REJECTED,
        KeyboardInterrupt(),
        GeneratorExit(),
        group(REJECTED, handrail.Paused()),
    ]
    others = [TimeoutError(), SystemExit(1), group(stopped("Enough")), group(REJECTED, KeyError())]
    assert all(map(is_on_purpose, on_purpose))
    assert not any(map(is_on_purpose, others))


async def test_what_is_not_yet_sent_when_a_run_fails_is_never_sent(desk):
    await desk.start("tools")
    with pytest.raises(KeyError):
        async with a_run("failing") as run:
            async with run.step("look up"):
                pass
            # Each first waits for that step's events, and nothing cancels it.
            asking = asyncio.gather(*review_and_call(run, "late"), return_exceptions=True)
            await asyncio.sleep(0)
            raise KeyError
    assert [str(each) for each in await asking] == ["The run ended before this was sent"] * 2
    async with ReviewClient() as reviews, ToolsClient() as tools:
        assert (await reviews.history()).items == (await tools.operations()).items == []
