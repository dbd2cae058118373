"""Budgets on a real database: periods, amounts given back, and the page that shows them."""

import asyncio
import csv
import io
import json
import re
from datetime import datetime, timedelta
from decimal import Decimal

import pytest

from handrail_review.policies import totals
from handrail_review.policies.spans import Calendar
from review_desk import audit_trail, total
from tests.harness import eventually
from tests.harness.commands import invoke

FILE = """
[[total]]
name = "refunded"
nodes = ["refund"]
sum = "data.amount"
per = ["agent"]
limit = 2000
unit = "EUR"
period = "day"
tz = "Europe/Berlin"

[[total]]
name = "succeeded"
nodes = ["refund"]
sum = "data.amount"
window = "1h"
count_failed = false

[[policy]]
name = "over"
nodes = ["refund"]
when = "over.refunded"
reviewers = ["group:finance"]

[[policy]]
name = "within"
nodes = ["refund"]
action = "allow"
"""
A_TOOLS = {"resume_queue": "tool-runner"}
ENDS = {
    "a day of 25 hours": ("day", "Europe/Berlin", "2024-10-27T23:00Z"),
    "a week, after a day of 23 hours": ("week", "Europe/Berlin", "2024-03-31T22:00Z"),
    "a month, at a midnight that clocks skip": ("month", "America/Asuncion", "2023-10-01T04:00Z"),
    "a month, at a midnight that comes twice": ("month", "America/Havana", "2020-11-01T04:00Z"),
}


async def page(desk, who="root", **query):
    return await desk.get(who, f"{desk.url}/api/budgets", **query)


async def spent(desk):
    return [budget["spent"] for budget in (await page(desk))["items"]]


async def report(desk, review_id, status, **fields):
    await desk.call("service", "POST", f"/items/{review_id}/outcome", {"status": status, **fields})


async def test_the_page_shows_what_a_policy_would_see(open_desk, sql):
    desk = await open_desk(FILE)
    (unused,) = (await page(desk))["items"]
    assert (unused["name"], unused["per"], unused["spent"]) == ("succeeded", [], "0")
    await desk.refund("allowed", 1900.50, facts={"paid": 7})
    await desk.refund("waits", 100, facts={"paid": "=1+1"})
    await desk.refund("another's", 1e3, agent="=other")

    first = await page(desk, limit=1)
    assert first["names"] == ["refunded", "succeeded"]
    rest = await page(desk, cursor=first["next_cursor"])
    budgets = {tuple(each["per"]): each for each in first["items"] + rest["items"]}
    midnight = await sql.fetchval(
        "SELECT (date_trunc('day', now() AT TIME ZONE $1) + '1 day') AT TIME ZONE $1",
        "Europe/Berlin",
    )
    own = budgets["graph",]
    assert datetime.fromisoformat(own["resets_at"]) == midnight
    assert [own[name] for name in ("unit", "limit", "spent", "reserved", "left")] == [
        *("EUR", "2000", "1900.5", "100", "-0.5")
    ]
    assert (budgets["=other",]["left"], budgets[()]["left"], len(budgets)) == ("1000", None, 3)
    assert (await desk.refund("the rest", 1000, agent="=other"))["policy"] == "within"
    assert (await desk.refund("a cent more", 0.01, agent="=other"))["policy"] == "over"

    assert (await desk.get("fay", "/budgets/waits"))["items"][0] == own
    assert (await desk.get("alice", "/budgets/waits"))["items"] == []
    await desk.get("sam", "/budgets/waits", expect=404)
    await page(desk, "fay", expect=403)
    await page(desk, name="refund", expect=404)
    assert (await page(desk, name=""))["uncounted"] == {}
    settings = {"HANDRAIL_REVIEW_URL": desk.url, "HANDRAIL_USER": "root"}
    printed = await asyncio.to_thread(invoke, "budgets", "--name", "refunded", env=settings)
    assert "graph" in printed.stdout and "1,900.5" in printed.stdout
    assert "succeeded" not in printed.stdout + printed.stderr

    async def evidence(who):
        text = (await desk.get(who, "/export.csv", expect=None)).content.decode("utf-8-sig")
        rows = {row["node_exec_id"]: row for row in csv.DictReader(io.StringIO(text))}
        return [json.loads(rows["waits"][name] or "null") for name in ("facts", "totals")]

    known = [{"paid": "=1+1"}, {"refunded": 2000.5, "succeeded": 2000.5}]
    assert await evidence("root") == await evidence("fay") == known
    assert await evidence("alice") == await evidence("service") == [None, None]

    # No request reaches the accounts of another `per`.
    for per, rows in (('["agent", "data.note"]', [(["graph", "\0"], "5")]), ("[]", [([], "5")])):
        await desk.reload(FILE.replace('["agent"]', per))
        await desk.request(per, node_id="refund", input_data={"amount": 5, "note": "\0"})
        listed = (await page(desk, name="refunded"))["items"]
        assert [(each["per"], each["spent"]) for each in listed] == rows
    await desk.reload(FILE)

    # As a release that kept no `per` values left it.
    await sql.execute("DELETE FROM account_holders")
    assert [each["per"] for each in (await page(desk))["items"]] == [None, None, None, []]


async def test_an_unknown_total_is_listed_with_whose_it_is_why_and_until_when(open_desk, sql):
    desk = await open_desk(FILE)

    async def handrail(*words):
        settings = {"HANDRAIL_REVIEW_URL": desk.url, "HANDRAIL_USER": "root"}
        return await asyncio.to_thread(invoke, *words, env=settings)

    async def one_by_one():
        pages = [await page(desk, limit=1)]
        while cursor := pages[-1]["next_cursor"]:
            pages.append(await page(desk, limit=1, cursor=cursor))
        return [budget for each in pages for budget in each["items"]]

    await desk.refund("counted", 100, agent="old")
    await desk.refund("first", "1,900", agent="old")
    await desk.refund("second", "1,900", agent="new")
    await desk.refund("third", "1,900", agent="new", **A_TOOLS)
    assert (await desk.get("fay", "/budgets/second"))["items"][0]["per"] == ["new"]
    shown = await handrail("reviews", "show", "second", "--admin")
    assert "If it is approved, refunded is unknown" in shown.stderr
    for name in ("first", "second", "third"):
        await desk.vote("fay", name)
    await report(desk, "third", "cancelled", never_dispatched=True)

    *agents, everyone = await one_by_one()
    figures = sorted((a["per"], a["spent"], a["left"], a["uncounted"]) for a in agents)
    assert figures == [(["new"], "0", None, 1), (["old"], "100", None, 1)]
    assert all(each["unknown_until"] == each["resets_at"] for each in agents)
    second = await sql.fetchval(
        "SELECT at FROM account_marks WHERE total = 'succeeded' AND approved = 2 ORDER BY at"
    )
    assert datetime.fromisoformat(everyone["unknown_until"]) == second + timedelta(hours=1)
    printed = await handrail("budgets", "--name", "refunded")
    assert re.search(r"old +2,000 +at least 100 +0 +unknown", printed.stdout)
    assert "refunded is unknown for new until" in printed.stderr
    assert "refunded leaves out 2 approved requests," in printed.stderr

    # Either kind of review leads to all that names its account.
    for name in ("counted", "second"):
        erasure = {"node_exec_id": name, "reason": "Asked for"}
        await desk.call("root", "POST", f"{desk.url}/api/erasures", erasure, expect=202)
    await eventually(
        lambda: sql.fetchval("SELECT count(*) = 0 FROM account_holders WHERE total = 'refunded'")
    )
    listed = (await page(desk, name="refunded"))["items"]
    assert [(each["per"], each["uncounted"]) for each in listed] == [(None, 1)] * 2


class Clock:
    """Lets calendars see another time than the database does."""

    ahead = timedelta()

    def show(self, midnight, at):
        self.ahead = datetime.fromisoformat(midnight) - at


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()

    class ByTheClock(Calendar):
        def start(self, now):
            return super().start(now + clock.ahead) - clock.ahead

        def end(self, approved_at):
            return super().end(approved_at + clock.ahead) - clock.ahead

    monkeypatch.setattr(totals, "Calendar", ByTheClock)
    return clock


def with_period(period, zone):
    return FILE.replace('"day"', f'"{period}"').replace("Europe/Berlin", zone)


async def test_requests_that_race_over_midnight_pass_neither_periods_limit(open_desk, sql, clock):
    period, zone, its_end = ENDS["a month, at a midnight that clocks skip"]
    denying = with_period(period, zone).replace('reviewers = ["group:finance"]', 'action = "deny"')
    desks = [await open_desk(denying) for _ in range(2)]
    clock.show(its_end, at=await sql.fetchval("SELECT now() + '1 hour'"))
    await desks[0].refund("morning", 1700)
    clock.show(its_end, at=(midnight := await sql.fetchval("SELECT now() + '0.4 seconds'")))

    async def keep_asking(caller):
        for number in range(10_000):
            review = await desks[caller % 2].refund(f"{caller}-{number}", 99.9)
            is_a_new_day = datetime.fromisoformat(review["created_at"]) >= midnight
            if is_a_new_day and review["policy"] == "over":
                return

    await asyncio.gather(*map(keep_asking, range(6)))
    before, after = await sql.fetchrow(
        "SELECT count(*) FILTER (WHERE reviewed_at < $1), count(*) FILTER (WHERE reviewed_at >= $1)"
        " FROM reviews WHERE status = 'APPROVED' AND node_exec_id <> 'morning'",
        midnight,
    )
    assert (before <= 3, after) == (True, 20)
    assert (await spent(desks[1]))[0] == "1998"


async def blocked(sql, count):
    waiting = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database()"
    await eventually(
        lambda: sql.fetchval(f"SELECT ({waiting} AND wait_event_type = 'Lock') = {count}")
    )


async def test_an_approval_that_midnight_overtakes_is_the_new_periods(open_desk, open_sql, clock):
    desk, sql, holder = await open_desk(), await open_sql(), await open_sql()
    for case, (period, zone, its_end) in ENDS.items():

        async def spent_by_its_agent(case=case):
            return (await desk.get("root", f"/budgets/{case}"))["items"][0]["spent"]

        await desk.reload(with_period(period, zone))
        clock.show(its_end, at=await sql.fetchval("SELECT now() + '1 hour'"))
        await desk.refund(f"before {case}", 1, agent=f"{period} {zone}")
        clock.show(its_end, at=(midnight := await sql.fetchval("SELECT now() + '0.4 seconds'")))
        async with holder.transaction():
            await holder.execute("SELECT FROM accounts FOR UPDATE")
            asking = asyncio.create_task(
                desk.refund(case, 700, agent=f"{period} {zone}", **A_TOOLS)
            )
            await holder.execute("SELECT pg_sleep(extract(epoch FROM $1 - now()))", midnight)
        assert datetime.fromisoformat((await asking)["reviewed_at"]) >= midnight, case
        assert await spent_by_its_agent() == "700", case
        await report(desk, case, "cancelled", never_dispatched=True)
        assert await spent_by_its_agent() == "0", case


async def test_an_amount_counts_where_it_was_approved_and_now_while_it_waits(open_desk, sql):
    desk = await open_desk(FILE)
    for name, amount in (("last", 1000), ("first", 900), ("waits", 500)):
        await desk.refund(name, amount)
    for period in ("day", "week", "month"):
        await desk.reload(FILE.replace('"day"', f'"{period}"'))
        start = await sql.fetchval("SELECT date_trunc($1, now(), 'Europe/Berlin')", period)
        await sql.execute("UPDATE accounts SET opened_at = '2001-01-01'")
        await sql.execute(
            "UPDATE account_marks SET at = CASE approved WHEN 1000 THEN $1::timestamptz ELSE $2 END"
            " WHERE total = 'refunded'",
            start - datetime.resolution,
            start,
        )
        (budget,) = (await page(desk, name="refunded"))["items"]
        assert (budget["spent"], budget["reserved"], budget["left"]) == ("900", "500", "600")
        await desk.refund(period, 600.01)
        assert await total(desk, period) == 2000.01
        await desk.vote("fay", period, approved=False)
    await desk.vote("fay", "waits")
    assert (await spent(desk))[0] == "1400"


async def test_only_a_tool_runner_or_an_admin_gives_an_amount_back(open_desk, sql):
    desk = await open_desk(FILE)
    for name, amount in (("never sent", 1), ("failed", 2), ("settled", 4), ("unknown", 8)):
        await desk.refund(name, amount, **A_TOOLS)
    await desk.refund("own", 16)
    await desk.refund("own, settled", 32)

    for _ in range(2):
        await report(desk, "never sent", "cancelled", never_dispatched=True)
        await report(desk, "failed", "failed")
    assert await spent(desk) == ["62", "60"]
    for name in ("settled", "unknown", "own, settled"):
        await report(desk, name, "unknown", never_dispatched=True)
    await report(desk, "own", "failed", never_dispatched=True)
    assert await spent(desk) == ["62", "60"]

    await report(desk, "settled", "failed", settled_by="root")
    await desk.call("root", "POST", "/items/own, settled/settle", {"status": "failed"})
    assert await spent(desk) == ["62", "24"]
    await report(desk, "own, settled", "succeeded")
    await desk.refund("next", 64)
    assert (await desk.review("next", "root"))["totals"] == {"refunded": 126, "succeeded": 120}
    *_, given_back = await audit_trail(sql, "failed")
    assert given_back["event"] == "given_back"
    assert given_back["details"] == {"amounts": {"succeeded": 2}}


async def test_what_is_given_back_leaves_its_own_period_only(open_desk, open_sql):
    desk, sql, holder = await open_desk(FILE), await open_sql(), await open_sql()
    await desk.refund("yesterday", 1000, **A_TOOLS)
    await desk.refund("settled", 2)
    await report(desk, "settled", "unknown")
    await desk.call("root", "POST", "/items/settled/settle", {"status": "failed"})
    await sql.execute("""
        UPDATE account_marks SET at = at - interval '48 hours';
        UPDATE accounts SET opened_at = opened_at - interval '48 hours';
        UPDATE reviews SET reviewed_at = reviewed_at - interval '48 hours'
    """)
    await desk.refund("today", 1500)

    async with holder.transaction():
        await holder.execute("SELECT FROM accounts FOR UPDATE")
        giving = asyncio.create_task(report(desk, "yesterday", "failed", never_dispatched=True))
        await asyncio.sleep(0.3)  # Past its first, shared attempt, which gives up.
        await blocked(sql, 1)
        asking = asyncio.create_task(desk.refund("racing", 400))
        await blocked(sql, 2)
    await giving
    await asking
    assert Decimal(str(await total(desk, "racing"))) == 1900
    await report(desk, "settled", "succeeded")
    assert await spent(desk) == ["1900", "1900"]
    await desk.reload(FILE.replace('period = "day"\ntz = "Europe/Berlin"', 'window = "30d"'))
    assert (await spent(desk))[0] == "1902"
