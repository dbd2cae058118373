"""At most one dispatch, when replicas die, freeze, stop, or lose the database."""

import asyncio
import json
import os
import signal
import time

from msgspec.structs import replace
from prometheus_client import CollectorRegistry
from sqlalchemy import func, select
from sqlalchemy.exc import DBAPIError

import runner_tools
from handrail.models import NodeExecutionEvent, OperationStatus
from handrail.service.database import Database
from handrail.service.health import Health
from handrail.service.wakeups import Wakeups
from handrail_tools.metrics import Metrics
from handrail_tools.operations.messages import messages_of
from handrail_tools.operations.record import Record
from handrail_tools.operations.store import Store
from handrail_tools.running.leases import Leases
from handrail_tools.running.runner import Job, Runner
from handrail_tools.running.slots import Slots
from handrail_tools.settings import ToolsSettings
from handrail_tools.tables import outbox
from tests.harness import eventually


def queued_call(name, **attributes):
    ids = dict.fromkeys(("id", "session_id", "tool_call_id", "fingerprint"), "one")
    plain = {"groups": [], "arguments": {}, "read_only": False, "idempotent": False}
    status = OperationStatus.QUEUED
    return Record(**ids, user_id="alice", tool_name=name, status=status, **plain | attributes)


async def test_after_a_crash_only_an_idempotent_tool_runs_again(shop):
    doomed = await shop.spawn(tool_lease="2s")
    reindex = await shop.begin("reindex")
    sending = asyncio.create_task(shop.post_call("slow_send", id="c1"))
    await shop.until_effects(None, 2)
    await doomed.kill()
    await asyncio.gather(sending, return_exceptions=True)

    shop.release()
    await shop.start(tool_lease="2s")
    assert (await shop.ending(reindex))["data"] == os.getpid()
    assert [each["key"] for each in shop.effects("reindex")] == [reindex, reindex]
    (sent,) = await shop.operations(tool_name="slow_send")
    assert (await shop.ending(sent["operation_id"]))["status"] == "unknown"
    repeat = await shop.call("slow_send", id="c1")
    assert repeat["type"] == "outcome_unknown" and "crashed" in repeat["message"]
    assert len(shop.effects("slow_send")) == 1


async def test_a_replica_that_wakes_past_its_lease_cannot_overwrite_a_settled_result(shop):
    frozen = await shop.spawn(tool_lease="1s")
    sending = asyncio.create_task(shop.call("slow_send", id="c1"))
    await shop.until_effects("slow_send")
    os.kill(frozen.pid, signal.SIGSTOP)
    try:
        await shop.start(tool_lease="1s")
        operation_id = (await shop.operations())[0]["operation_id"]
        assert (await shop.ending(operation_id))["status"] == "unknown"
        await shop.settle(operation_id, "failed", message="Never arrived")
        shop.release()
    finally:
        os.kill(frozen.pid, signal.SIGCONT)
    assert (await sending)["message"] == "Never arrived"
    assert (await shop.ending(operation_id))["status"] == "failed"
    assert len(shop.effects()) == 1


async def test_a_claim_that_was_given_up_before_its_dispatch_is_not_dispatched(shop):
    settings = ToolsSettings.from_environment()
    database = Database(settings.database_url, 1)
    store = Store(database, settings)
    leases = Leases(store, Wakeups(settings.database_url, "unused"), settings.tool_lease)
    runner = Runner(store, leases, settings, Health())
    slots = Slots(settings, Metrics(CollectorRegistry()))
    tool = runner_tools.send

    claimed = await store.add(queued_call("send").start())
    assert await store.save(claimed.recover("it fell silent", max_attempts=3))
    job = Job(tool, tool._validate_arguments({}), slots.take(tool))
    latest = await runner.run_stored(job, claimed, time.monotonic() - settings.tool_lease)
    await database.close()
    assert latest.status == "unknown"
    assert shop.effects() == []


async def test_writes_that_share_a_statement_each_get_their_own_answer(environment):
    settings = ToolsSettings.from_environment()
    database = Database(settings.database_url, 2)
    store = Store(database, settings)
    call = queued_call("send").start()
    twin = replace(call, id="twin")
    unstorable = replace(call, id="bad", tool_call_id="bad", version=2**40)
    others = [replace(call, id=f"c{n}", tool_call_id=f"c{n}") for n in range(100)]
    added = await asyncio.gather(
        *map(store.add, [call, twin, *others, unstorable]), return_exceptions=True
    )
    assert added[0].id == added[1].id
    assert added[2:-1] == others and isinstance(added[-1], DBAPIError)

    winner, output = added[0], {"type": "result", "message": ""}
    assert await store.save(others[0].cancel())
    endings = [
        each.end(OperationStatus.SUCCEEDED, output) for each in (winner, winner, *others[:2])
    ]
    assert await asyncio.gather(*map(store.save, endings)) == [True, False, False, True]
    events = await database.execute(select(func.count()).select_from(outbox))
    assert events.scalar() == 101 + 3
    await database.close()


def test_a_call_that_keeps_crashing_is_given_up_and_never_said_not_to_have_run():
    for attributes, last in (({"idempotent": True}, "unknown"), ({"read_only": True}, "failed")):
        again = queued_call("reindex", **attributes).start().recover("a crash", max_attempts=2)
        assert again.status == "queued"
        assert again.start().recover("a crash", max_attempts=2).status == last
        assert again.fail("unavailable", "its tool is gone").status == last
    assert again.cancel().status == "cancelled"


def test_an_event_fits_its_model_and_loses_its_data_only_past_the_limits():
    def event_with(data):
        output = {"type": "result", "message": "", "data": data}
        record = queued_call("send").start().end(OperationStatus.SUCCEEDED, output)
        return json.loads(
            messages_of(record, ToolsSettings.model_construct(max_event_bytes=10_000))[0].body
        )

    event = event_with("\x00")
    assert NodeExecutionEvent(**event).model_dump(mode="json") == event
    assert event["output_data"]["result"][0]["data"] == "\x00"
    assert "truncated" not in event_with(json.loads("[" * 63 + "]" * 63))
    for data in ("x" * 10_000, json.loads("[" * 64 + "]" * 64)):
        event = event_with(data)
        assert (event["truncated"], event["output_data"]) == (True, {})


async def test_a_live_replica_keeps_its_lease_for_as_long_as_its_tool_runs(shop):
    await shop.start(tool_lease="3s")
    operation_id = await shop.begin("export")
    await shop.until_effects("export")
    await shop.start(tool_lease="500ms")
    assert (await shop.operation(operation_id, wait=4))["status"] == "running"


async def test_sigterm_lets_a_running_tool_finish(shop):
    stopping = await shop.spawn()
    export = await shop.begin("export")
    sending = asyncio.create_task(shop.call("slow_send"))
    waiting = asyncio.create_task(shop.operation(export, wait=60))
    await shop.until_effects(None, 2)
    stopped = asyncio.create_task(stopping.terminate())
    assert (await waiting)["status"] == "running"
    assert (await shop.post_call("send")).json()["code"] == "draining"
    shop.release()
    assert (await sending)["data"] == "sent"
    assert await stopped == 0
    await shop.start()
    assert (await shop.ending(export))["data"] == "exported"


async def test_sigterm_gives_up_on_a_stuck_thread_and_says_so(shop):
    stopping = await shop.spawn(drain_timeout="2s")
    reindex = await shop.begin("reindex")
    stuck = asyncio.create_task(shop.call("blocking"))
    await shop.until_effects(None, 2)
    assert await stopping.terminate() == 0
    assert (await stuck)["type"] == "outcome_unknown" and "shut down" in (await stuck)["message"]
    shop.release()
    await shop.start(tool_lease="1h")
    assert (await shop.ending(reindex))["status"] == "succeeded"


async def test_a_result_outlasts_an_outage_of_the_database(shop, database_url, proxy):
    link = await proxy(database_url)
    await shop.start(database_url=link.url, tool_lease="200ms")
    sending = asyncio.create_task(shop.call("slow_send", id="c1"))
    await shop.until_effects("slow_send")
    link.refuse()
    link.cut()
    shop.release()

    async def has_ended():
        return await shop.metric('handrail_tool_slots_used{kind="all"}') == 0

    await eventually(has_ended)
    refused = await shop.post_call("send")
    assert refused.status_code == 503 and "retry-after" in refused.headers
    assert (await shop.call("echo"))["success"]
    link.restore()
    assert (await sending)["data"] == "sent"
    assert [each["tool"] for each in shop.effects()] == ["slow_send"]
