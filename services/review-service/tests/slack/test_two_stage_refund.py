"""From an agent to a lead's Slack, back for a change, to a deputy in finance, and to the ledger."""

import asyncio
import json
from pathlib import Path

from handrail import AsyncRun
from handrail_review.audit.keys import new_key
from slack_stand_in import buttons_of
from tests.harness import eventually

TOOLS = '''
from handrail.tools import tool


@tool
def refund(order: str, amount: int) -> str:
    """Refund an order."""
    with open("ledger", "a") as ledger:
        print(order, amount, file=ledger)
    return "Refunded"
'''
CONFIG = """
tools = ["refund_tools.py"]

[[policy]]
name = "refunds"
nodes = ["refund"]
decide_in_slack = true
allow_delegation = true
stages = [{reviewers = ["group:leads"]}, {reviewers = ["group:finance"]}]
"""


async def agent():
    async with AsyncRun("refund-desk", user_id="alice", run_id="ticket") as run:
        first = await run.call_tool("refund", {"order": "A-17", "amount": 900})
        assert (first.success, first.revise) == (False, True)
        assert "Only the damaged half" in first.message
        return await run.call_tool("refund", {"order": "A-17", "amount": 450})


async def test_a_two_stage_refund_runs_once_and_the_export_tells_it_all(
    office, environment, spawn, handrail
):
    Path("refund_tools.py").write_text(TOOLS)
    key, slack = new_key(), office.slack
    at = environment["HANDRAIL_REVIEW_URL"]
    desk = await office.open(CONFIG, at=at, audit_key=key)
    await spawn("tools", desk.file)
    await office.link("lee", "leads")
    await office.sign_in("fay", "finance")
    await office.link("dan")
    await office.delegate("fay", "dan")

    async with asyncio.TaskGroup() as tasks:
        working = tasks.create_task(agent())
        first = buttons_of(await office.told("lee", '"amount": 900'))
        await slack.press("lee", first["Send back"])
        await slack.submit("lee", slack.forms[0], "Only the damaged half")

        second = await office.told("lee", '"amount": 450')
        assert "It was sent back" in json.dumps(second)
        assert slack.seen_by("dan") == []
        await slack.press("lee", buttons_of(second)["Approve"])
        await slack.press("lee", first["Approve"])

        deputys = buttons_of(await office.told("dan", "You stand in for someone"))
        assert not Path("ledger").exists()
        await slack.press("dan", deputys["Approve"], times=2)
    assert working.result().success
    await office.told("dan", "Approved")
    assert Path("ledger").read_text() == "A-17 450\n"

    done = "SELECT count(*) FROM reviews WHERE outcome ->> 'status' = 'succeeded'"
    await eventually(lambda: office.sql.fetchval(done))
    await handrail("audit", "export", "--output", "audit.jsonl", "--user", "root", "--admin")
    public = (await handrail("audit", "public-key", HANDRAIL_AUDIT_KEY=key)).stdout.strip()
    await handrail("audit", "verify", "audit.jsonl", "--public-key", public)

    lines = [json.loads(line) for line in Path("audit.jsonl").read_text().splitlines()]
    contents = {line["seq"]: line["content"] for line in lines if "content" in line}
    trail = [line["record"] | contents.get(line["seq"], {}) for line in lines if "record" in line]

    def told(event, *names):
        found = (each for each in trail if each["event"] == event)
        return [(each["actor"], *map(each["details"].get, names)) for each in found]

    assert told("delegation_created", "to") == [("user:fay", "dan")]
    assert told("voted", "approved", "stage", "via", "revise", "on_behalf_of", "message") == [
        ("user:lee", False, 1, "slack", True, None, "Only the damaged half"),
        ("user:lee", True, 1, "slack", None, None, None),
        ("user:dan", True, 2, "slack", None, "fay", None),
    ]
    sent_back = json.loads(first["Approve"]["value"])["id"]
    assert [revises for _, revises in told("requested", "revises")] == [None, sent_back]
    assert [status for _, status in told("outcome", "status")].count("succeeded") == 1
