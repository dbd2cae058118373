"""A stored call's record, its writes and its events, without a running service."""

import asyncio
import json
import math
import time

import asyncpg
import pytest
from msgspec.structs import replace

import runner_tools
from handrail.models import NodeExecutionEvent, OperationStatus
from handrail_service.process.health import Health
from handrail_service.storage.writer import Conflict
from handrail_tools.operations.change import Limits, change_of
from handrail_tools.operations.operation import LAPSED
from handrail_tools.operations.views import tool_context
from handrail_tools.restrictions.commands import KnownStops
from handrail_tools.restrictions.stops import Stops
from handrail_tools.running.commands.leases import Leases
from handrail_tools.running.commands.run import Runner
from handrail_tools.running.storage import queue
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.dispatch import Attempt
from handrail_tools.toolbox.ending import Ending
from handrail_tools.toolbox.in_flight import InFlight
from handrail_tools.toolbox.slots import Slot
from runner_support import queued_call


async def is_saved(store, operation):
    return await store.save_or_reread(operation) is operation


@pytest.fixture
def runner(store):
    settings, stops = ToolsSettings.from_environment(), KnownStops()
    stops.learn(Stops(), as_of=math.inf)
    leases, in_flight = Leases(store, settings.tool_lease), InFlight(settings, Health())
    return Runner(store, stops, leases, None, in_flight, settings, lambda: None)


async def test_a_lapsed_claim_that_is_cancelled_before_its_dispatch_never_runs(shop, store, runner):
    claimed, tool = await store.add(queued_call("send").start()), runner_tools.send
    assert await is_saved(store, claimed.recover(LAPSED, max_attempts=3))
    await shop.start()
    assert await shop.cancel(claimed.id) == "unknown"
    attempt = Attempt(tool, tool._validate_arguments({}), Slot(give_back=lambda: None))
    latest = await runner.run(
        (attempt, tool_context(claimed)), claimed, time.monotonic() - runner.leases.seconds
    )
    assert (latest.status, "did not run" in latest.output) == ("failed", True)
    assert shop.effects() == []


async def test_a_claim_is_renewed_while_the_answer_to_its_commit_is_on_its_way(store, runner):
    with runner.claiming(claimed := queued_call("send").start()):
        await store.add(claimed)
        await store.postpone([claimed.claim], -1)
        assert await queue.lock_lapsed(store.database, [], 1) == [claimed]
        await runner.leases.renew()
        assert await queue.lock_lapsed(store.database, [], 1) == []


async def test_writes_that_share_a_statement_each_get_their_own_answer(store):
    call = queued_call("send").start()
    twin = replace(call, id="twin")
    unstorable = replace(call, id="bad", tool_call_id="bad", version=2**40)
    others = [replace(call, id=f"c{n}", tool_call_id=f"c{n}") for n in range(100)]
    added = await asyncio.gather(
        *(store.add(each) for each in [call, twin, *others, unstorable]), return_exceptions=True
    )
    assert added[0].id == added[1].id
    assert added[2:-1] == others and isinstance(added[-1], asyncpg.DataError)

    winner, output = added[0], {"type": "result", "message": ""}
    assert await is_saved(store, others[0].cancel())
    endings = [
        each.end(OperationStatus.SUCCEEDED, output) for each in (winner, winner, *others[:2])
    ]
    saved = await asyncio.gather(*(is_saved(store, each) for each in endings))
    assert (sorted(saved[:2]), saved[2:]) == ([False, True], [False, True])  # Either may be first.
    assert await store.database.value("SELECT count(*) FROM handrail_tools.outbox") == 101 + 3 + 3


async def test_a_locked_row_holds_up_no_other_and_a_lost_row_is_not_stored_again(store):
    odd = {"groups": ["a,b", '"é"'], "arguments": {"text": "\x00"}, "review_message": "\x00"}
    locked, free = [await store.add(queued_call("send", id, **odd)) for id in ("locked", "free")]
    assert await store.read("free") == free
    async with store.database.transaction() as holder:
        await holder.fetch("SELECT FROM handrail_tools.operations WHERE id = 'locked' FOR UPDATE")
        waiting = asyncio.create_task(store.save(locked.start()))
        await asyncio.create_task(store.save(free.start()))
        assert not waiting.done()
    await waiting
    # As after a restore from before it was made.
    with pytest.raises(Conflict):
        await store.save(queued_call("send", "lost").start())
    assert await store.read("lost") is None


def test_a_call_that_keeps_crashing_is_given_up_and_never_said_not_to_have_run():
    for attributes, last in (({"idempotent": True}, "unknown"), ({"read_only": True}, "failed")):
        again = queued_call("reindex", **attributes).start().recover("a crash", max_attempts=2)
        assert again.status == "queued"
        assert again.start().recover("a crash", max_attempts=2).status == last
        assert again.fail("unavailable", "its tool is gone").status == last
    assert again.cancel().status == "cancelled"


def test_only_a_known_result_replaces_unknown_and_only_if_that_came_of_a_lapsed_lease():
    running = queued_call("send").start()
    lapsed, output = running.recover(LAPSED, max_attempts=3), {"type": "result", "message": ""}
    for success, status in ((True, "succeeded"), (False, "failed")):
        ended = running.finish(Ending(output, success), None, max_bytes=2048)
        late = ended.in_place_of(lapsed)
        assert (late.status, late.version) == (status, lapsed.version + 1)
    assert running.give_up("it timed out").in_place_of(lapsed) is None
    anothers = replace(lapsed, attempts=2)
    settled = lapsed.settle(OperationStatus.FAILED, None, "root")
    for stored in (anothers, settled, lapsed.cancel(), replace(lapsed, erased_by="a batch"), ended):
        assert ended.in_place_of(stored) is None


def test_an_event_fits_its_model_and_loses_its_data_only_past_the_limits():
    def event_with(data):
        output = {"type": "result", "message": "", "data": data}
        record = queued_call("send").start().end(OperationStatus.SUCCEEDED, output)
        return json.loads(change_of(record, Limits(event_bytes=10_000)).messages[0].body)

    event = event_with("\x00")
    assert NodeExecutionEvent(**event).model_dump(mode="json") == event
    assert event["output_data"]["result"][0]["data"] == "\x00"
    assert "truncated" not in event_with(json.loads("[" * 63 + "]" * 63))
    for data in ("x" * 10_000, json.loads("[" * 64 + "]" * 64)):
        event = event_with(data)
        assert (event["truncated"], event["output_data"]) == (True, {})


def test_a_reviewers_note_outlasts_the_cutting_of_an_output_and_an_unknown_end():
    running = queued_call("send", review_message="Only this once").start()
    large = Ending({"type": "result", "message": "", "data": "x" * 5000}, success=True)
    for ended in (running.finish(large, None, max_bytes=2048), running.give_up("it crashed")):
        assert json.loads(ended.output)["review_message"] == "Only this once"
