"""`handrail policy replay`."""

from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from changing_files import File
from handrail_cli.commands.policy.ledger import DiskLedger
from handrail_review.policy_changes import commands as served
from handrail_review.policy_changes.past import PastRequest
from handrail_review.policy_changes.replaying import Replay
from handrail_service.internal.past_calls import PastCall
from review_bench import policies_in
from tests.harness.commands import invoke

START = datetime(2030, 1, 1, tzinfo=UTC)


def past(hour, amount, status="APPROVED", ended=None, edit=None, agent="desk"):
    """A request that its owner decided, at the hour `ended`."""
    return PastRequest(
        **dict.fromkeys(("node_exec_id", "user_id", "graph_id"), "x"),
        node_id="refund",
        agent=agent,
        kind="approval",
        original_payload={"amount": amount},
        edited_payload=edit and {"amount": edit},
        edit_schema=None,
        facts=None,
        handling={"action": "review", "policy": None, "stages": []},
        status=status,
        created_at=START + timedelta(hours=hour),
        reviewed_at=None if status == "WAITING" else START + timedelta(hours=ended or hour),
    )


@pytest.mark.parametrize(
    ("earlier", "total"),
    [
        ([past(4.5, 0.1), past(5, 0.2)], 1.3),
        ([past(4, 50)], 1),
        ([past(5, 50, agent="other")], 1),
        ([past(5, 50, "REJECTED")], 51),  # The draft would have allowed it.
        ([past(5, 5000)], 1),  # The draft would have denied it.
        ([past(0, 200, "WAITING")], 201),
        ([past(5, 200, "REJECTED", ended=9)], 1),
        ([past(5, 200, "REJECTED", ended=11)], 201),
        ([past(0, 200, ended=5, edit=150)], 151),
        ([past(-9, 5000, ended=5)], 5001),  # It is before `since`, and really was approved.
        ([past(-9, "1,900", ended=5)], None),
        ([past(-9, "1,900", "WAITING")], 1),
    ],
)
def test_a_drafts_total_is_what_it_would_have_been(earlier, total):
    draft = policies_in(File(hours=6).text())
    with closing(DiskLedger()) as ledger:
        replay = Replay(draft, START, ledger)
        *_, last = map(replay.take, [*earlier, past(10, 1)])
    assert last.totals == {"spent": total}


def test_no_draft_allows_what_only_a_person_may_approve():
    draft = policies_in(File(hours=6).text())
    repeat = past(2, 1).model_copy(update={"is_for_people_only": True})
    with closing(DiskLedger()) as ledger:
        judged = map(Replay(draft, START, ledger).take, [past(1, 1), repeat])
        assert [each.would_be.action for each in judged] == ["allow", "review"]


async def test_it_prints_what_a_draft_would_change(open_desk, handrail, sql, monkeypatch):
    monkeypatch.setattr(served, "PAGE_SIZE", 2)
    desk = await open_desk(File(budget=None).text())
    for name in ("before", "a", "b", "c"):
        await desk.refund(name, 90)
    await desk.refund("edited", 150, agent="other")
    await desk.vote("sam", "edited", reviewed_data={"amount": 450})
    await desk.request("question", node_id="refund", kind="question", agent="third")
    await sql.execute(
        "UPDATE reviews SET created_at = created_at - interval '2h',"
        " reviewed_at = reviewed_at - interval '2h' WHERE node_exec_id = 'before'"
    )

    async def replay(draft, *flags):
        Path("draft.toml").write_text(draft.text())
        arguments = ("--config", "draft.toml", "--since", "1h", "--user", "root", *flags)
        return await handrail("policy", "replay", *arguments, HANDRAIL_REVIEW_URL=desk.url)

    same = (await replay(File(budget=None), "--json")).json()
    assert (same["judged"], same["items"]) == (5, [])
    found = (await replay(File(budget=200), "--json")).json()
    assert [
        (each["node_exec_id"], each["was"]["policy"], each["would_be"]["policy"], each["totals"])
        for each in found["items"]
    ] == [
        ("b", "small", "over", {"spent": 270}),
        ("c", "small", "over", {"spent": 360}),
        ("edited", "large", "over", {"spent": 450}),
    ]
    printed = (await replay(File(budget=200))).stdout
    assert "b  refund  allow (small) -> review by 1 of group:leads, then 2 of" in printed
    assert "Of 5 requests since" in printed and "3 would have gone differently" in printed
    assert "Not replayed: calls that had no review" in printed
    await desk.get("fay", f"{desk.url}/api/policies/replay", expect=403, since=START.isoformat())


@pytest.mark.parametrize("since", ["30", "01/02/2026", "a while ago", "2999-01-01", "-5d", ""])
def test_a_since_that_is_unclear_is_refused_by_name(since):
    Path("draft.toml").write_text("")
    refused = invoke("policy", "replay", "--config", "draft.toml", "--since", since, fails=True)
    assert f"Invalid value for '--since': {since!r}" in refused.output


MARKED = """
[[mark]]
name = "outside"
nodes = ["fetch"]

[[policy]]
name = "after-reading"
nodes = ["refund"]
when = "marks.outside"

[[policy]]
name = "paid-for"
nodes = ["pay"]
when = "data.amount > facts.paid"

[[policy]]
name = "others"
nodes = ["refund"]
action = "allow"
"""


def call(hour, tool, run="run", **fields):
    usual = {"arguments": {"amount": 1}, "has_facts": False, "parameters": None}
    return PastCall(
        **usual | fields,
        operation_id=f"{tool}-{hour}",
        tool_name=tool,
        user_id="x",
        agent="desk",
        session_id=run,
        status="succeeded",
        was_dispatched=True,
        created_at=START + timedelta(hours=hour),
    )


def test_calls_that_had_no_review_are_judged_and_set_the_drafts_marks():
    no_run = f"mcp-{'0' * 32}"
    calls = [
        *(call(1, "refund"), call(2, "fetch"), call(3, "refund"), call(4, "refund", "other")),
        *(call(5, "refund", no_run), call(27, "refund", no_run), call(28, "refund")),
        *(call(29, "refund", arguments=None), call(30, "pay", has_facts=True)),
    ]
    with closing(DiskLedger()) as ledger:
        replay = Replay(policies_in(MARKED), START, ledger)
        found = [each.would_be.action for each in map(replay.take_call, calls) if each]
    assert found == ["allow", "review", "allow", "review", "allow", "review"]
    assert (replay.judged, [*replay.left_out.values()]) == (7, [1, 1])
