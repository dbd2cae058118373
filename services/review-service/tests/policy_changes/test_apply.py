"""Reloading the file, and applying it to the reviews that wait."""

import asyncio

from changing_files import File
from delivery_receivers import Mailbox
from handrail_review.reviews.views import show
from handrail_service.identity.callers import Caller, Kind
from review_bench import Bench
from review_desk import REFUNDS, audit_trail, resumes
from tests.harness import eventually

OUTDATED = "handrail_reviews_outdated"
# Over 5,000 is now denied, over 100 is large, and under 5 is allowed.
STRICTER = REFUNDS.replace("100000", "5000").replace('> 500"', '> 100"').replace("< 1", "< 5")


def effects(answer):
    return {item["node_exec_id"]: item["effect"] for item in answer["items"]}


async def test_applying_rejects_moves_or_keeps_and_never_approves(desk, sql, amqp_url):
    amounts = {"denied": 9000, "voted": 600, "raised": 200, "same": 50, "allowed": 2}
    for name, amount in amounts.items():
        await desk.refund(name, amount, resume_queue="agents")
    await desk.request("unnamed")
    for name in ("denied", "voted"):
        await desk.vote("fay", name, digest=(await desk.review(name))["digest"])
    await desk.reload(STRICTER)
    assert (await desk.refund("new", 200))["policy"] == "large"
    assert await desk.metric(OUTDATED) == 5

    expected = dict(zip(amounts, ["rejected", "moved", "moved", "kept", "kept"], strict=True))
    stored = "SELECT array_agg(version ORDER BY position) FROM reviews"
    before = await sql.fetchval(stored)
    dry = await desk.apply(dry_run=True)
    assert (effects(dry), dry["outdated"], await sql.fetchval(stored)) == (expected, 5, before)
    assert await desk.apply() == dry

    assert (await desk.review("voted"))["votes"] == []
    assert await desk.pending("fay") == ["new", "raised", "voted"]
    assert await desk.pending("sam") == ["allowed", "same"]
    await desk.vote("sam", "raised", expect=403)
    denied = await desk.review("denied", "alice")
    assert (denied["status"], denied["resolution"]) == ("REJECTED", "policy")
    assert (denied["policy"], denied["votes"][0]["user_id"]) == ("never", None)
    assert len(await resumes(amqp_url, 1)) == 1
    assert (await desk.apply())["items"] == [] and await desk.metric(OUTDATED) == 0

    moved = (await audit_trail(sql, "voted"))[-1]
    assert (moved["event"], moved["actor"]) == ("moved", "user:root")
    assert moved["details"]["voided_votes"] == ["fay"]

    async def all_is_audited():
        events = {r["event"] for r in (await desk.get("root", "/audit"))["items"]}
        return events >= {"moved", "policies_applied", "policies_changed"}

    await eventually(all_is_audited)


async def test_a_policy_that_has_not_changed_keeps_its_votes_and_an_edit_down(desk):
    review = await desk.refund("r1", 600)
    await desk.vote("fay", digest=review["digest"], reviewed_data={"amount": 50})
    await desk.reload(f'[[policy]]\nname = "mail"\nnodes = ["mail"]\n{REFUNDS}')
    assert effects(await desk.apply()) == {"r1": "kept"}
    review = await desk.review()
    assert (review["policy"], len(review["votes"]), await desk.metric(OUTDATED)) == ("large", 1, 0)


async def test_a_review_whose_policy_is_gone_or_allows_it_goes_on_waiting(desk):
    await desk.refund("r1", 600)
    for text in ("", '[[policy]]\nname = "all"\nnodes = ["*"]\naction = "allow"'):
        await desk.reload(text)
        assert effects(await desk.apply()) == {"r1": "kept"}
        review = await desk.review()
        assert (review["status"], review["quorum"]) == ("WAITING", 2)
        assert await desk.metric(OUTDATED) == 1


async def test_a_review_keeps_the_totals_that_it_had_and_reads_only_new_ones(open_desk):
    desk = await open_desk(File(budget=1000).text())
    for name in "abc":
        await desk.refund(name, 300)
    await desk.reload(File(budget=500).text())
    assert effects(await desk.apply()) == {"a": "kept", "b": "moved", "c": "moved"}

    await desk.reload(File(budget=500).text().replace("spent", "paid"))
    await desk.refund("d", 250)
    await desk.apply()
    review = await desk.review("a", "root")
    assert (review["policy"], review["totals"]) == ("over", {"spent": 300, "paid": 550})


async def test_an_edit_meets_a_total_that_is_newer_than_its_review(desk):
    await desk.refund("r1", 150)
    await desk.reload(File(budget=300).text())
    assert (await desk.vote("sam", reviewed_data={"amount": 350}))["policy"] == "over"


async def test_a_question_is_judged_as_one(open_desk):
    allow = '[[policy]]\nname = "free"\nnodes = ["send"]\naction = "allow"\n'
    desk = await open_desk(allow)
    await desk.request(kind="question")
    assert await desk.metric(OUTDATED) == 0
    ask = '[[policy]]\nname = "ask"\nnodes = ["send"]\nreviewers = ["user:sam"]\n'
    await desk.reload(f'{allow}{ask}intended = ["free"]')
    assert effects(await desk.apply()) == {"r1": "moved"}
    assert (await desk.vote("sam", reviewed_data="Yes"))["status"] == "APPROVED"


async def test_the_new_reviewers_are_told_at_an_address_that_the_reload_brought(desk):
    await desk.refund("r1", 200)
    async with (mailbox := Mailbox()).listening() as address:
        await desk.reload(STRICTER.replace("quorum = 2", f'quorum = 2\nnotify = ["{address}"]'))
        await desk.apply()
        (mail,) = await eventually(lambda: mailbox.mails)
    assert "Policy: large" in mail.get_body(("plain",)).get_content()


async def test_a_vote_that_races_a_move_never_counts_under_both_policies(desk):
    names = [f"r{n}" for n in range(40)]
    await asyncio.gather(*(desk.refund(name, 200) for name in names))
    await desk.reload(STRICTER)
    votes = [desk.act("sam", {"node_exec_id": n, "approved": True}, expect=None) for n in names]
    *answers, applied = await asyncio.gather(*votes, desk.apply())
    for name, answer in zip(names, answers, strict=True):
        review = await desk.review(name)
        found = answer.status_code, review["status"], review["policy"], len(review["votes"])
        is_moved = name in effects(applied)
        assert found == (
            (403, "WAITING", "large", 0) if is_moved else (200, "APPROVED", "other", 1)
        )


async def test_it_goes_by_pages_and_needs_an_admin_who_may_decide(open_desk, token):
    desk = await open_desk(REFUNDS, review_audience="reviews")
    for name in "abc":
        await desk.refund(name, 200)
    await desk.reload(STRICTER)
    for who in ("service", token("root", admin=True, for_tools=True), token("fay", aud="reviews")):
        await desk.apply(who, expect=403)
    admin, url = token("root", admin=True, aud="reviews"), f"{desk.url}/api/policies/apply"
    await desk.call(admin, "POST", url, expect=422, dry_run="true")
    await desk.apply(admin, expect=422, dryrun=True)
    first = await desk.apply(admin, limit=2)
    second = await desk.apply(admin, cursor=first["next_cursor"])
    assert ([*effects(first)], [*effects(second)]) == (["a", "b"], ["c"])
    assert second["next_cursor"] is None


async def test_the_command(desk, handrail):
    async def apply(*flags):
        return await handrail(
            "policy", "apply", "--user", "root", *flags, HANDRAIL_REVIEW_URL=desk.url
        )

    await desk.refund("r1", 200)
    await desk.reload(STRICTER)
    assert "Nothing was changed" in (await apply("--dry-run")).stdout
    done = (await apply("--json")).json()
    assert (done["moved"], done["items"][0]["previous_policy"]) == (1, "other")
    assert (await apply()).stdout == "No review waits under an older policy.\n"


def test_an_owner_is_not_shown_the_totals_of_a_request_that_a_policy_decided():
    bench, owner = Bench(REFUNDS), Caller(Kind.MEMBER, "alice", may_decide=True)
    for amount in (0.5, 10**6):
        review = bench.refund(amount)
        assert (review.resolution, show(review, owner).totals) == ("policy", None)
    assert show(bench.request(), owner).totals == {}
