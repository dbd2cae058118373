"""A deploy cannot change what was approved, and loses no call that a replica can still run."""

import json
from datetime import timedelta

import pytest

from handrail.errors import ApiError
from handrail.models import OperationStatus as Status
from handrail_tools.operations.versions import Identity
from handrail_tools.running.jobs import changed_tools
from runner_support import queued_call
from tests.harness import eventually

OLD = '''
from handrail.tools import tool

@tool(requires_review=True)
async def refund(amount: int):
    """In cents."""
    return f"{amount} cents"

@tool(requires_review=True, version="1")
async def ship(order: str):
    return [order]

@tool(requires_review=True, version="1")
async def pack(order: str, gift: bool = False): ...

@tool(requires_review=True, version="1")
async def void(): ...

@tool(requires_review=True)
async def fax(): ...
'''
NEW = '''
from handrail.tools import tool

@tool(requires_review=True)
async def refund(amount: float):
    """In euros."""
    return f"{amount} euros"

@tool(requires_review=True, version="1")
async def ship(order: str, express: bool = False):
    """Now with a description."""
    return [order, express]

@tool(requires_review=True, version="1")
async def pack(order: str): ...

@tool(requires_review=True, version="2")
async def void(): ...
'''


def deploy(shop, source):
    (shop.folder / "deployed.py").write_text(source)
    shop.configure(tools='tools = ["deployed.py"]\n')


async def start(shop, source, at=None):
    deploy(shop, source)
    return await shop.start(at=at, tool_lease="2s")


async def until_flagged(shop, id, flagged=True):
    async def agrees():
        return bool((await shop.review(id))["tool_changed_at"]) == flagged

    await eventually(agrees)


@pytest.mark.parametrize(
    ("call", "tool", "runs"),
    [
        (("a", None), ("a", None), True),
        (("a", None), ("b", None), False),
        (("a", "1"), ("b", "1"), True),
        (("a", "1"), ("a", "2"), False),
        (("a", None), ("a", "1"), True),
        (("a", None), ("b", "1"), False),
        (("a", "1"), ("b", None), False),
    ],
)
def test_a_version_counts_only_where_the_call_and_the_tool_both_have_one(call, tool, runs):
    assert Identity(*call).runs_on(Identity(*tool)) is runs


async def test_a_call_runs_on_the_old_replica_then_waits_for_a_rollback_and_then_ends(
    shop, monkeypatch
):
    address = shop.environment["HANDRAIL_TOOLS_URL"]
    monkeypatch.setenv("HANDRAIL_TOOLS_INTERNAL_URL", address)
    await shop.start_reviews()
    old = await start(shop, OLD)
    during, rolled_back, late = [await shop.begin("refund", {"amount": 5000}) for _ in range(3)]
    ship, fax = await shop.begin("ship", {"order": "A"}), await shop.begin("fax")
    edited = await shop.begin("ship", {"order": "A"})

    new = await start(shop, NEW, address)
    await shop.decide(during)
    assert (await shop.ending(during))["data"] == "5000 cents"
    assert (await shop.review(late))["tool_changed_at"] is None

    await shop.serve.stop(old)
    await until_flagged(shop, late)
    with pytest.raises(ApiError) as refusal:
        await shop.decide(late)
    assert (refusal.value.status, refusal.value.code) == (409, "tool_changed")
    # An equal version runs, with the new parameter's default. An absent tool has not changed.
    await shop.decide(ship)
    await shop.decide(edited, reviewed_data={"order": "B"})
    assert (await shop.ending(ship))["data"] == ["A", False]
    assert (await shop.ending(edited))["data"] == ["B", False]
    assert (await shop.review(fax))["tool_changed_at"] is None

    old = await start(shop, OLD)
    await until_flagged(shop, rolled_back, False)
    await shop.decide(rolled_back)
    assert (await shop.ending(rolled_back))["data"] == "5000 cents"

    await until_flagged(shop, late, False)
    await shop.serve.stop(old)
    shop.url = new
    await until_flagged(shop, late)
    monkeypatch.setattr(changed_tools, "ROLLBACK_TIME", timedelta(0))
    ending = await shop.ending(late)
    assert (ending["status"], ending["error"]) == ("failed", "tool_changed")

    async def withdrawn():
        return (review := await shop.review(late))["resolution"] == "cancelled" and review

    assert "tool has changed" in (await eventually(withdrawn))["review_message"]
    assert (await shop.operation(fax))["status"] == "awaiting_review"


async def test_a_replaced_workers_tools_are_compared_again(shop, monkeypatch):
    await shop.start_reviews()
    first = await start(shop, OLD + "\n@tool\nasync def crash():\n    __import__('os')._exit(1)")
    waiting = await shop.begin("refund", {"amount": 5000})
    deploy(shop, NEW)
    assert (await shop.call("crash"))["type"] == "outcome_unknown"
    await until_flagged(shop, waiting)

    # It still ends if the changed tool is then removed.
    await shop.serve.stop(first)
    monkeypatch.setattr(changed_tools, "ROLLBACK_TIME", timedelta(0))
    await start(shop, NEW.replace("refund", "repay"))
    assert (await shop.ending(waiting))["error"] == "tool_changed"


async def test_a_standing_approval_covers_only_the_tool_that_its_giver_saw(shop):
    await shop.start_reviews()
    old = await start(shop, OLD)
    calls = {"refund": {"amount": 5000}, "ship": {"order": "A"}}
    for name, arguments in calls.items():
        await shop.decide(await shop.begin(name, arguments), auto_approve_future=True)
    assert (await shop.call("refund", calls["refund"]))["data"] == "5000 cents"
    await shop.serve.stop(old)
    await start(shop, NEW)
    assert (await shop.call("refund", calls["refund"]))["status"] == "awaiting_review"
    assert (await shop.call("ship", calls["ship"]))["data"] == ["A", False]


async def test_a_call_from_before_calls_noted_their_tool_belongs_to_the_first_runners(shop, store):
    terms = {"reviewed": True, "status": Status.AWAITING_REVIEW, "review_terms": {}}
    stored = await store.add(queued_call("refund", arguments={"amount": 5000}, **terms))
    first = await start(shop, OLD)

    async def is_adopted():
        return (await shop.operation(stored.id))["tool_digest"]

    await eventually(is_adopted)
    await shop.serve.stop(first)
    # It is approved while no runner is there to say that its tool has changed.
    adopted = await store.read(stored.id)
    await store.save(adopted._become(Status.QUEUED, approved_digest="of 5000"))
    await start(shop, NEW)
    assert (await shop.ending(stored.id))["error"] == "tool_changed"


async def test_tools_check_lists_the_calls_that_a_deploy_would_end(shop, handrail):
    await shop.start_reviews()
    url = await start(shop, OLD)
    calls = {"refund": {"amount": 1}, "ship": {"order": "A"}, "pack": {"order": "A"}}
    ids = {name: await shop.begin(name, calls.get(name)) for name in (*calls, "void", "fax")}

    async def check(*arguments):
        return await handrail("tools", "check", *arguments, check=False, HANDRAIL_TOOLS_URL=url)

    same = await check("--user", "root")
    assert (same.returncode, same.stdout) == (0, "A deploy would end no waiting call.\n")

    deploy(shop, NEW)
    changed = await check("--json", "--token", shop.key)
    assert changed.returncode == 1
    assert {each["operation_id"]: each["error"] for each in json.loads(changed.stdout)} == {
        ids["refund"]: "tool_changed",
        ids["void"]: "tool_changed",
        ids["pack"]: "invalid_arguments",
        ids["fax"]: "unavailable",
    }
    assert "it is for version 1, not 2" in (await check("--user", "root")).stdout

    # Someone who sees only their own calls is not told that all is well.
    partial = await check("--token", shop.token("bob", for_tools=True))
    assert (partial.returncode, partial.stdout) == (1, "")
    assert "Only an admin" in partial.stderr
