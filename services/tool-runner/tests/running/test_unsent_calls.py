"""A call that reached no tool is never unknown, and no passing fault of ours ends it."""

import asyncio
import json
from datetime import timedelta
from types import SimpleNamespace

import httpx2
import pytest
from mcp import MCPError
from msgspec.structs import replace
from starlette.middleware.base import BaseHTTPMiddleware

import runner_tools
from fact_support import TOOLS as FACT_TOOLS
from fact_support import open_shop, seen
from handrail.errors import ApiError, Unavailable
from handrail.models import OperationStatus as Status
from handrail.tools.results import NotSent
from handrail_tools.mcp_servers.refusals import refusal_in
from handrail_tools.operations.operation import LAPSED, now
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.review_link import ReviewLink
from handrail_tools.reviews.commands import gate
from handrail_tools.reviews.requests import may_pass
from handrail_tools.running.commands import run
from handrail_tools.running.jobs import taker
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.registry import Registry
from mcp_scripted_server import scripted_server
from mcp_support import PATIENT, mcp_client, output_of, over_http
from runner_support import bearer, queued_call
from tests.harness import eventually

ALLOW = '[[policy]]\nname = "fine"\nnodes = ["send", "export"]\naction = "allow"\n'


def taken_back(stored, claimed):
    ours = stored.under(claimed, patience=300)
    return ours and ours.never_sent()


def test_only_its_own_unsent_claim_is_taken_back():
    ours = queued_call("pay").start()
    again = taken_back(ours, ours)
    assert (again.status, again.attempts, again.cancel().status) == ("queued", 0, "cancelled")
    anothers = replace(ours, started_at=ours.started_at + timedelta(microseconds=1))
    for other in (anothers, again, queued_call("pay")):
        assert taken_back(other, ours) is None


def test_an_unsent_call_whose_lease_lapsed_waits_again_unless_someone_has_acted_on_that():
    ours = queued_call("pay").start()
    lapsed = ours.recover(LAPSED, max_attempts=3)
    again = taken_back(lapsed, ours)
    assert (lapsed.status, again.version) == ("unknown", lapsed.version + 1)
    assert (again.status, again.attempts, again.output, again.finished_at) == (
        "queued",
        0,
        None,
        None,
    )

    long_ago = replace(lapsed, finished_at=now() - timedelta(seconds=301))
    for ended in (long_ago, lapsed.cancel(), ours.cancel()):
        assert (ended.status, taken_back(ended, ours).status) == ("unknown", "failed")
    for finding in (Status.SUCCEEDED, Status.FAILED):
        assert taken_back(lapsed.settle(finding, None, "root"), ours) is None

    repeatable = queued_call("pay", idempotent=True).start()
    assert taken_back(repeatable.recover(LAPSED, 3), repeatable).cancel().status == "cancelled"


def test_no_number_of_restarts_ends_a_call_that_is_safe_to_repeat():
    operation = queued_call("pay", idempotent=True)
    for _ in range(10):
        operation = operation.start().requeue("the server shut down")
    assert operation.status == "queued"


def test_a_failed_check_of_a_tools_own_schema_is_not_the_calls_fault():
    def refusal(field):
        return ApiError(422, "invalid_request", [{"loc": ["body", field], "msg": "No"}])

    assert may_pass(refusal("edit_schema"))
    assert not may_pass(refusal("input_data"))


def test_a_refused_connection_proves_a_call_unsent_only_if_it_was_the_calls_own():
    def refusal_of(method, kind=httpx2.ConnectError):
        error = MCPError(-32000, "HTTP request failed")
        error.__cause__ = kind("", request=httpx2.Request(method, "http://bank"))
        return refusal_in(error, "bank")

    assert isinstance(refusal_of("POST"), NotSent)
    assert isinstance(refusal_of("POST", httpx2.ProxyError), NotSent)
    assert refusal_of("GET") is None


@pytest.fixture
async def bank(shop, serve):
    """An MCP server that lists its tools only while it is `free`."""
    bank = SimpleNamespace(free=asyncio.Event(), kept_waiting=[], paid=[])
    bank.free.set()

    def pay(arguments):
        bank.paid.append(arguments["n"])
        return {"result": {"content": []}}

    async def while_busy(request, go_on):
        if b"tools/list" in await request.body() and not bank.free.is_set():
            bank.kept_waiting.append(request)
            await bank.free.wait()
        return await go_on(request)

    app = scripted_server("2025-11-25", [{"name": "pay", "inputSchema": {"type": "object"}}], pay)
    app.add_middleware(BaseHTTPMiddleware, while_busy)
    bank.address = await serve(app)
    yield bank
    bank.free.set()


async def approved_while_busy(shop, bank, n, **ids):
    id = await shop.begin("bank__pay", {"n": n}, **ids)
    bank.free.clear()
    before = len(bank.kept_waiting)
    await shop.decide(id)
    await eventually(lambda: len(bank.kept_waiting) > before)
    return id


async def test_a_stop_or_a_cancel_catches_a_call_that_waits_for_its_server(shop, bank):
    await shop.start_both(over_http("bank", bank.address, ""), **PATIENT)
    stopped = await approved_while_busy(shop, bank, n=1, session_id="stopped")
    cancelled, kept = [await approved_while_busy(shop, bank, n=n) for n in (2, 3)]

    assert await shop.cancel(cancelled) == "cancelled"
    stop = {"graph_exec_id": "stopped", "reason": "Fraud"}
    admin = bearer(shop.token("root", admin=True))
    made = await shop.http.post(f"{shop.review_url}/api/stops", json=stop, headers=admin)
    made.raise_for_status()
    ending = await shop.ending(stopped)
    assert (ending["cancelled_by"], ending["message"]) == ("stop", "Fraud")
    assert (ending["status"], "stopped" in ending) == ("cancelled", False)

    bank.free.set()
    assert (await shop.ending(kept))["success"]
    await shop.until_idle()
    assert bank.paid == [3]


async def test_an_approved_call_outlasts_a_busy_server_and_its_runner(shop, bank, monkeypatch):
    monkeypatch.setattr(taker, "SECONDS_BEFORE_ANOTHER_TRY", 0.05)
    monkeypatch.setattr(taker, "POLL_SECONDS", 0.1)
    config = over_http("bank", bank.address, 'timeout = "1s"')
    await shop.start_both(config, drain_timeout="100ms", **PATIENT)
    id = await approved_while_busy(shop, bank, n=1)
    await eventually(lambda: len(bank.kept_waiting) > 1)  # Its time limit has passed.
    await shop.serve.stop(shop.url)

    bank.free.set()
    await shop.start(**PATIENT)
    assert (await shop.ending(id))["success"]
    assert bank.paid == [1]


@pytest.mark.parametrize("is_late", [False, True])
async def test_a_claim_whose_commit_went_unanswered_still_runs_once(shop, monkeypatch, is_late):
    commit, read, lost, unsaved = OperationStore._commit, OperationStore.read, [], []

    async def lose_the_first_answer(store, change):
        if lost:
            return await commit(store, change)
        lost.append(change)
        if is_late:
            unsaved.append(change)
        else:
            await commit(store, change)
        raise Unavailable("PostgreSQL", "the connection broke")

    async def read_before_it_is_saved(store, id):
        found = await read(store, id)
        if unsaved:
            await commit(store, unsaved.pop())
        return found

    await shop.start()
    monkeypatch.setattr(run, "SECONDS_BEFORE_ANOTHER_TRY", 0.01)
    monkeypatch.setattr(OperationStore, "_commit", lose_the_first_answer)
    monkeypatch.setattr(OperationStore, "read", read_before_it_is_saved)
    assert (await shop.post_call("send", id="c1")).status_code == 503
    [operation] = await eventually(shop.operations)
    assert (await shop.ending(operation["operation_id"]))["status"] == "succeeded"
    assert len(shop.effects()) == 1


async def test_an_mcp_client_is_told_to_try_again_only_if_its_call_never_runs(shop, monkeypatch):
    """Its retry of an unreviewed call is a new call, so the first must not run beside it."""
    commit, to_lose = OperationStore._commit, []

    async def lose_an_answer(store, change):
        await commit(store, change)
        if to_lose:
            raise to_lose.pop()

    async def call(name):
        to_lose.append(Unavailable("PostgreSQL", "the connection broke"))
        return await client.call_tool(name, {})

    shop.release()
    await shop.start()
    monkeypatch.setattr(OperationStore, "_commit", lose_an_answer)
    async with mcp_client(shop.url, shop.token(for_tools=True)) as client:
        with pytest.raises(MCPError, match="unavailable"):
            await call("send")
        [claimed] = await shop.operations()
        assert (await shop.ending(claimed["operation_id"]))["error"] == "unavailable"
        queued = output_of(await call("export"))
    assert queued["type"] == "outcome_unknown"
    assert (await shop.ending(queued["operation_id"]))["success"]
    assert [each["tool"] for each in shop.effects()] == ["export"]


async def test_a_call_of_a_missing_tool_is_spared_while_another_replica_runs_that_tool(shop, store):
    await store.add(queued_call("elsewhere", "running").start())
    spared = await store.add(queued_call("elsewhere", "spared"))
    stranded = await store.add(queued_call("nowhere", "stranded"))
    await shop.start(tool_away_timeout="1ms", tool_lease="400ms")
    assert (await shop.ending(stranded.id))["error"] == "unavailable"
    assert (await shop.operation(spared.id))["status"] == "queued"


async def test_a_call_whose_policy_is_gone_runs_if_new_and_fails_only_if_old(shop, store):
    def awaiting(id, **fields):
        terms = {"status": Status.AWAITING_REVIEW, "review_terms": {"require_policy": True}}
        return store.add(queued_call("send", id, reviewed=True, **terms, **fields))

    await shop.start_reviews()
    registry, given = Registry(), {"text": "as sent"}
    registry.put("a file", [runner_tools.send])
    async with ReviewLink(shop.review_url, shop.key) as reviews:
        settings = ToolsSettings.from_environment()
        open_review = gate.Gate(store, reviews, registry, None, None, settings).open_review

        new = await open_review(await awaiting("new"), given)
        assert (new.status, new.reviewed, new.arguments) == ("queued", False, given)
        assert await store.read("new") == new

        old = await open_review(await awaiting("old", created_at=now() - gate.PATIENCE), given)
        assert (old.status, json.loads(old.output)["error"]) == ("failed", "no_policy")


async def test_a_failed_look_up_under_a_deny_is_made_again(shop, monkeypatch):
    policies = """
        [[policy]]
        name = "more-than-paid"
        nodes = ["refund"]
        when = "data.amount > facts.paid"
        action = "deny"

        [[policy]]
        name = "others"
        nodes = ["refund"]
        action = "allow"
    """
    await open_shop(shop, monkeypatch, FACT_TOOLS + policies)
    for amount, status in ((100, "succeeded"), (900, "rejected")):
        (shop.folder / "fails once").touch()
        id = await shop.begin("refund", {"order": "A", "amount": amount})
        assert (await shop.ending(id))["status"] == status
        assert (await seen(shop, id))["facts"]["paid"] == 120.1
    assert len(shop.effects("refund")) == 1


@pytest.mark.usefixtures("quick_rechecks")
async def test_calls_outlast_services_that_take_a_file_at_different_times(shop, monkeypatch):
    monkeypatch.setattr(gate, "SECONDS_TO_AGREE", 0)
    monkeypatch.setattr(gate, "SECONDS_TO_OPEN", 0.5)
    shop.configure(ALLOW)
    await shop.start()
    stored = await shop.begin("send", {"text": "stored"})
    shop.configure("")
    await shop.start_reviews()

    async def is_refused():
        return "error" in await shop.call("send")

    await eventually(is_refused)
    assert (await shop.call("send", {"text": "new"}, id="c1"))["error"] == "no_policy"
    assert (await shop.operation(stored))["status"] == "awaiting_review"

    await shop.serve.stop(shop.review_url)
    shop.configure(ALLOW)
    await shop.start_reviews()
    assert (await shop.ending(stored))["success"]
    # The runner may not have heard of the new file yet, and a new call waits for that.
    monkeypatch.setattr(gate, "SECONDS_TO_AGREE", 60)
    assert (await shop.call("send", {"text": "new"}, id="c1"))["success"]


@pytest.mark.usefixtures("quick_rechecks")
async def test_a_stored_call_follows_a_policy_that_comes_or_goes(shop):
    policy = '[[policy]]\nname = "asks"\nnodes = ["{}"]'
    shop.configure(policy.format("send"))
    await shop.start(max_long_running_tools=1, drain_timeout="100ms")
    await shop.begin("reindex")
    await shop.until_effects("reindex")
    was_reviewed, was_not = await shop.begin("send"), await shop.begin("export")
    await shop.serve.stop(shop.url)

    shop.configure(policy.format("export"))
    shop.release()
    await shop.start_both()
    for id, name in ((was_not, "asks"), (was_reviewed, None)):
        review = await shop.review(id)
        assert (review["status"], review["policy"]) == ("WAITING", name)
        assert shop.effects(review["node_id"]) == []
        await shop.decide(id)
        assert (await shop.ending(id))["success"]


async def test_cancelling_before_the_review_exists_approves_nothing(shop, monkeypatch):
    ask = ReviewLink.request

    async def only_withdrawals(link, request):
        if not request.withdrawn:
            raise Unavailable("The review service", "the connection broke")
        return await ask(link, request)

    monkeypatch.setattr(ReviewLink, "request", only_withdrawals)
    shop.configure(ALLOW)
    await shop.start_both()
    id = await shop.begin("send")
    assert await shop.cancel(id) == "cancelled"
    review = await shop.review(id)
    assert (review["status"], review["resolution"]) == ("REJECTED", "cancelled")
