"""Totals, on a real database."""

import asyncio

from handrail_review.reviews.denial import end_as_denied
from review_bench import Bench
from review_desk import BUDGET, audited, total
from tests.harness import eventually

EXEMPT = """
[[policy]]
name = "whatever-the-amount"
nodes = ["refund"]
when = "user_id == 'ceo'"
action = "allow"
"""


async def test_racing_requests_on_two_replicas_are_judged_one_after_another(open_desk):
    desks = [await open_desk(BUDGET) for _ in range(2)]
    reviews = await asyncio.gather(*(desks[n % 2].refund(f"r{n}", 99.9) for n in range(60)))
    assert [review["policy"] for review in reviews].count("small") == 20
    totals = sorted([await total(desks[0], f"r{n}") for n in range(60)])
    assert totals == [round(99.9 * n, 1) for n in range(1, 61)]
    assert reviews[0]["totals"] is None


async def test_an_amount_follows_its_edit_and_is_given_back_unless_approved(open_desk):
    desk = await open_desk(BUDGET)
    for name in ("rejected", "withdrawn", "edited"):
        await desk.refund(name, 600)
    await desk.refund("expired", 600, expires_in=0.01)
    await desk.refund("another agent's", 600, agent="other")
    await desk.vote("sam", "rejected", approved=False)
    await desk.call("service", "POST", "/items/withdrawn/cancel")

    async def has_expired():
        return (await desk.review("expired"))["resolution"] == "expired"

    await eventually(has_expired)
    edited = await desk.vote("sam", "edited", reviewed_data={"amount": 700.1})
    assert (edited["status"], edited["totals"]) == ("APPROVED", {"refunded": 700.1})
    await desk.call("service", "POST", "/items/edited/outcome", {"status": "failed"})
    await desk.refund("next", 0.2)
    assert await total(desk, "next") == 700.3


async def test_edits_in_one_action_are_judged_one_after_another(open_desk):
    desk = await open_desk(BUDGET)
    for name in "ab":
        await desk.refund(name, 600)
    for amount, expected in ((600, 600), (1200, 1800)):
        check = await desk.call(
            "sam", "POST", "/items/a/check", {"reviewed_data": {"amount": amount}}
        )
        assert check["totals"] == {"refunded": expected}
    edits = ({"node_exec_id": n, "approved": True, "reviewed_data": {"amount": 1200}} for n in "ab")
    first, second = (await desk.act("sam", *edits))["reviews"]
    assert (first["status"], first["totals"]) == ("APPROVED", {"refunded": 1800})
    assert (second["status"], second["policy"]) == ("WAITING", "over")


async def test_a_window_slides_and_a_longer_one_forgets_nothing(open_desk, sql):
    desk = await open_desk(BUDGET)
    for name in ("ancient", "old", "yesterday", "today"):
        await desk.refund(name, 400)
    for approved, age in ((400, "40 days"), (800, "35 days"), (1200, "25 hours")):
        await sql.execute(
            f"UPDATE account_marks SET at = at - interval '{age}' WHERE approved = {approved}"
        )
    await sql.execute("UPDATE accounts SET opened_at = opened_at - interval '40 days'")
    await desk.refund("now", 1)
    assert await total(desk, "now") == 401

    longer = await open_desk(BUDGET.replace('"24h"', '"31d"').replace('["agent"]', '["(agent)"]'))
    await eventually(lambda: sql.fetchval("SELECT min(approved) = 800 FROM account_marks"))
    await longer.refund("later", 1)
    assert await total(desk, "later") == 802


async def test_a_huge_amount_leaves_no_trace_and_a_decimal_in_text_counts(open_desk):
    desk = await open_desk(BUDGET)
    await desk.refund("small", 600.25)
    await desk.refund("huge", 1e120)
    assert await total(desk, "huge") == f"1{'0' * 117}600.25"
    await desk.vote("fay", "huge", approved=False, reviewed_data={"amount": 5000})
    await desk.refund("largest", 1.7e308)
    await desk.vote("fay", "largest", reviewed_data={"amount": 1e-18})
    await desk.refund("text", "900.10")
    await desk.vote("sam", "text")
    await desk.refund("next", 1)
    assert await total(desk, "next") == "1501.350000000000000001"


async def uncounted(desk):
    """By agent, and by total."""
    page = await desk.get("root", f"{desk.url}/api/budgets")
    return {each["per"][0]: each["uncounted"] for each in page["items"]}, page["uncounted"]


async def test_once_a_person_approves_what_is_no_number_its_account_is_unknown(open_desk, sql):
    desk = await open_desk(EXEMPT + BUDGET)
    assert (await desk.refund("exempt", "all", user_id="ceo"))["status"] == "APPROVED"
    odd = {"negative": -5000, "waits": True, "refused": "ten", "approved": "1,900"}
    for name, amount in odd.items():
        assert (await desk.refund(name, amount, resume_queue="tool-runner"))["policy"] == "over"
        assert await total(desk, name) is None
    await desk.request("question", "Which?", node_id="refund", kind="question")
    await desk.vote("fay", "negative")
    await desk.vote("fay", "refused", approved=False)
    await desk.vote("fay", "question", reviewed_data="That one")
    assert (await desk.refund("before", 1))["policy"] == "small"
    assert await total(desk, "before") == 1

    await desk.vote("fay", "approved")
    assert (await desk.refund("after", 400))["policy"] == "over"
    assert (await desk.vote("fay", "after"))["totals"] == {"refunded": None}
    assert (await desk.refund("another agent's", 400, agent="other"))["policy"] == "small"
    assert "recounted" not in await audited(sql, "approved") + await audited(sql, "after")
    assert await uncounted(desk) == ({"graph": 1, "other": 0}, {"refunded": 3})

    never_sent = {"status": "cancelled", "never_dispatched": True}
    await desk.call("service", "POST", "/items/approved/outcome", never_sent)
    await desk.refund("given back", 2)
    assert await total(desk, "given back") == 403
    assert await uncounted(desk) == ({"graph": 0, "other": 0}, {"refunded": 2})

    await desk.refund("again", "1,900")
    await desk.vote("fay", "again")
    await sql.execute("""
        UPDATE account_marks SET at = at - interval '25 hours';
        UPDATE accounts SET opened_at = opened_at - interval '25 hours'
    """)
    await desk.refund("a day later", 3)
    assert await total(desk, "a day later") == 3


async def test_a_denial_says_that_a_total_is_unknown_and_whose_amount_made_it_so(open_desk):
    asking = '[[policy]]\nname = "vip"\nnodes = ["refund"]\nwhen = "user_id == \'vip\'"\n'
    denying = BUDGET.replace('reviewers = ["group:finance"]', 'action = "deny"')
    desk = await open_desk(asking + denying)

    async def denial(name, amount):
        answer = await desk.request(name, {"amount": amount}, node_id="refund")
        return answer["decision"]["message"].removeprefix("Execution rejected by policy over")

    assert await denial("too much", 2001) == ""
    unknown = ". The total refunded is unknown, as {} could not be counted in it"
    assert await denial("no number", "1,900") == unknown.format("this request")
    await desk.refund("waits", 600)
    await desk.refund("vip's", "1,900", user_id="vip")
    await desk.vote("vip", "vip's")
    await desk.refund("vip's next", 5, user_id="vip")
    earlier = unknown.format("an earlier approval")
    assert await denial("later", 1) == earlier
    assert await denial("too much by itself", 2001) == ""
    refusal = await desk.vote("sam", "waits", reviewed_data={"amount": 550}, expect=400)
    assert refusal["detail"].endswith(f"denied by policy over{earlier}")
    await desk.reload(denying)
    await desk.vote("vip", "vip's next", expect=400)
    assert (await desk.review("vip's next"))["review_message"] == earlier.removeprefix(". ")


def test_a_denial_blames_no_total_that_played_no_part():
    bench = Bench("""
        [[total]]
        name = "x"
        nodes = ["refund"]
        sum = "data.amount"
        window = "1h"
        limit = 100

        [[policy]]
        name = "euros"
        nodes = ["refund"]
        when = "!over.x && data.currency == 'EUR'"
        action = "allow"
    """)
    for currency, is_blamed in (("EUR", True), ("USD", False)):
        review = bench.request({"amount": "1,900", "currency": currency}, node_id="other")
        review.node_id, review.totals = "refund", {"x": None}
        end_as_denied(review, bench.policies, bench.policies.judge(review.subject()), "system")
        assert ("The total x is unknown" in (review.review_message or "")) == is_blamed, currency


async def test_a_review_warns_of_what_its_approval_would_do_by_todays_file(open_desk):
    desk = await open_desk(BUDGET)

    async def makes_unknown(name):
        return (await desk.get("root", f"/budgets/{name}"))["makes_unknown"]

    await desk.refund("counted", 600)
    await desk.refund("negative", -1)
    await desk.request("in euros", {"eur": 7}, node_id="refund", editable=True)
    found = [await makes_unknown(name) for name in ("counted", "negative", "in euros")]
    assert found == [[], [], ["refunded"]]
    for amount, expected in ((1900, []), ("1,900", ["refunded"])):
        edit = {"reviewed_data": {"amount": amount}}
        check = await desk.call("fay", "POST", "/items/in euros/check", edit)
        assert check["makes_unknown"] == expected

    await desk.reload(BUDGET.replace('sum = "data.amount"', 'sum = "data.eur"'))
    for name, who in (("counted", "sam"), ("in euros", "fay")):
        assert await makes_unknown(name) == [], name
        await desk.vote(who, name)
    assert await uncounted(desk) == ({"graph": 0}, {})
    assert await total(desk, "in euros") == 607
