"""At most one dispatch, when replicas die, freeze, stop, or lose the database."""

import asyncio
import os
import signal
from contextlib import asynccontextmanager

from handrail_service.storage.database import connect
from runner_support import bearer
from tests.harness import eventually

HOLD_CLAIMS = """
    CREATE OR REPLACE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql SET lock_timeout = 0
    AS 'BEGIN PERFORM pg_advisory_xact_lock_shared(7); RETURN NULL; END';
    CREATE OR REPLACE TRIGGER hold AFTER INSERT OR UPDATE OF status ON handrail_tools.operations
    FOR EACH ROW WHEN (NEW.status = 'running') EXECUTE FUNCTION hold();
    SELECT pg_advisory_lock(7)
"""
IS_A_CLAIM_HELD = """
    SELECT EXISTS (SELECT FROM pg_stat_activity WHERE pg_backend_pid() = ANY(pg_blocking_pids(pid)))
"""


async def test_after_a_crash_only_an_idempotent_tool_runs_again(shop):
    doomed = await shop.spawn(tool_lease="2s")
    reindex = await shop.begin("reindex")
    sending = asyncio.create_task(shop.post_call("slow_send", id="c1"))
    await shop.until_effects(None, 2)
    await doomed.kill()
    await asyncio.gather(sending, return_exceptions=True)

    shop.release()
    await shop.start(tool_lease="2s")
    assert (await shop.ending(reindex))["status"] == "succeeded"
    assert [each["key"] for each in shop.effects("reindex")] == [reindex, reindex]
    (sent,) = await shop.operations(tool_name="slow_send")
    assert (await shop.ending(sent["operation_id"]))["status"] == "unknown"
    repeat = await shop.call("slow_send", id="c1")
    assert repeat["type"] == "outcome_unknown" and "crashed" in repeat["message"]
    assert len(shop.effects("slow_send")) == 1


async def test_a_result_that_comes_after_its_lease_is_stored_unless_the_call_was_settled(
    shop, database_url, proxy
):
    link = await proxy(database_url)
    await shop.start(database_url=link.url, tool_lease="400ms")
    sending = [asyncio.create_task(shop.call("slow_send", id=id)) for id in ("settled", "left")]
    await shop.until_effects("slow_send", 2)
    link.refuse()
    shop.release()
    await shop.until_idle()

    await shop.start("", tool_lease="400ms")  # It has no tools, and only sweeps.
    ids = {each["tool_call_id"]: each["operation_id"] for each in await shop.operations()}
    for id in ids.values():
        assert (await shop.ending(id))["status"] == "unknown"
    await shop.settle(ids["settled"], "failed", message="Never arrived")
    link.restore()
    settled, left = await asyncio.gather(*sending)
    assert (settled["message"], left["data"]) == ("Never arrived", "sent")
    assert (await shop.ending(ids["settled"]))["status"] == "failed"
    assert (await shop.ending(ids["left"]))["status"] == "succeeded"
    assert len(shop.effects()) == 2


@asynccontextmanager
async def frozen_as_it_claims(runner, database_url, work):
    """PostgreSQL commits the claim that `work` leads to, and the runner does not hear of that."""
    sql = await connect(database_url)
    try:
        await sql.execute(HOLD_CLAIMS)
        working = asyncio.create_task(work)
        await eventually(lambda: sql.fetchval(IS_A_CLAIM_HELD))
        os.kill(runner.pid, signal.SIGSTOP)
    finally:
        await sql.close()
    try:
        yield
    finally:
        os.kill(runner.pid, signal.SIGCONT)
    await working


async def test_a_call_whose_runner_froze_before_sending_it_runs_once(shop, database_url):
    async def unknown_call():
        found = await eventually(lambda: shop.operations(status="unknown"))
        return found[0]["operation_id"]

    async def audited(operation_id):
        address, query = f"{shop.review_url}/api/review/audit", {"node_exec_id": operation_id}
        admin = bearer(shop.token("root", admin=True))
        records = (await shop.http.get(address, params=query, headers=admin)).json()["items"]
        told = [each for each in records if each["event"] in ("outcome", "tool_called")]
        return [each["details"]["status"] for each in sorted(told, key=lambda each: each["seq"])]

    async def has_ended_as(operation_id, *statuses):
        async def is_told():
            return await audited(operation_id) == [*statuses]

        await eventually(is_told)
        return (await shop.operation(operation_id))["status"] == statuses[-1]

    await shop.start_reviews()
    runner = await shop.spawn(tool_lease="1s")
    refund = await shop.begin("refund", {"amount": 5})
    await shop.start("", tool_lease="400ms")  # It has no tools, and only sweeps.

    async with frozen_as_it_claims(runner, database_url, shop.decide(refund)):
        assert await unknown_call() == refund
    assert await has_ended_as(refund, "dispatched", "unknown", "succeeded")

    async with frozen_as_it_claims(runner, database_url, shop.call("send", url=runner.url)):
        send = await unknown_call()
    assert await has_ended_as(send, "unknown", "succeeded")
    assert [each["tool"] for each in shop.effects()] == ["refund", "send"]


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
    shop.release()
    await shop.until_idle()
    refused = await shop.post_call("send")
    assert refused.status_code == 503 and "retry-after" in refused.headers
    assert (await shop.call("echo"))["success"]
    link.restore()
    assert (await sending)["data"] == "sent"
    assert [each["tool"] for each in shop.effects()] == ["slow_send"]
