"""Voting in the place of someone who is away, and grants whose giver has left their group."""

from datetime import UTC, datetime, timedelta

import pytest

from handrail.errors import ApiError
from handrail_review.person import Person
from handrail_review.reviews.places import is_visible_to, may_approve
from review_bench import Bench, member
from review_desk import audit_trail, ids

FILE = """
[[policy]]
name = "staged"
nodes = ["refund"]
stages = [{reviewers = ["group:support"]}, {reviewers = ["group:finance"], quorum = 2}]
allow_delegation = true

[[policy]]
name = "single"
nodes = ["send"]
reviewers = ["group:finance"]
allow_grants = true
allow_delegation = true

[[policy]]
name = "own"
nodes = ["post"]
allow_delegation = true

[[policy]]
name = "in-person"
nodes = ["wire"]
reviewers = ["group:finance"]
"""
BENCH = Bench(FILE)
SAM = member("sam", "support")
FAY, FINN, OWNER = (member(name, "finance") for name in ("fay", "finn", "Alice"))


def deputy(*givers, name="dan"):
    return Person(name, stands_in_for=givers)


def opened(node):
    return BENCH.request(node_id=node)


def vote(review, *ballot, **fields):
    votes = BENCH.vote(review, *ballot, **fields).votes
    return [(each.user_id, each.on_behalf_of) for each in votes]


@pytest.mark.parametrize(
    ("node", "voter"),
    [
        ("wire", deputy(FAY)),
        ("send", deputy(SAM)),
        ("send", deputy(OWNER)),
        ("send", deputy(FAY, name="ALICE")),
        ("send", deputy(deputy(FAY, name="eve"))),
        ("refund", deputy(FAY)),
        ("post", deputy(FAY)),
    ],
)
def test_a_deputy_has_no_vote_that_their_giver_or_they_may_not_have(node, voter):
    review = opened(node)
    for approved in (True, False):
        with pytest.raises(ApiError, match="not yours"):
            vote(review, voter, approved)
    assert not is_visible_to(review, voter)


def test_one_human_casts_one_vote_and_one_giver_has_one():
    review, dan = opened("refund"), deputy(SAM, FAY, FINN)
    assert vote(review, dan) == [("dan", "sam")]
    assert vote(review, dan) == vote(review, SAM) == [("dan", "sam")]
    assert not may_approve(review, dan)
    assert is_visible_to(review, Person("dan"))
    assert not is_visible_to(review, deputy(Person("dan"), name="dan's deputy"))

    eve = deputy(FAY, FINN, name="eve")
    assert vote(review, eve)[1:] == vote(review, eve)[1:] == [("eve", "fay")]
    assert vote(review, FAY)[1:] == [("eve", "fay")]
    with pytest.raises(ApiError, match="fay has a vote"):
        vote(review, deputy(FAY, name="gus"))
    assert review.is_waiting
    assert vote(review, deputy(FAY, FINN, name="gus"))[2:] == [("gus", "finn")]
    assert review.status == "APPROVED"


def test_a_deputy_votes_in_their_own_right_first_and_gives_no_standing_approval():
    assert vote(opened("send"), Person("finn", FINN.groups, None, (FAY,))) == [("finn", None)]
    assert vote(opened("post"), deputy(Person("alice"))) == [("dan", "alice")]
    with pytest.raises(ApiError, match="a deputy gives none"):
        vote(opened("send"), deputy(FAY), auto_approve_future=True)

    review = opened("refund")
    vote(review, SAM)
    vote(review, deputy(FAY))
    vote(review, FAY, approved=False)
    assert review.status == "REJECTED"


async def seen(desk, who):
    await desk.call(who, "PUT", f"{desk.url}/api/people/self")


async def away(desk, giver, to="dan"):
    await seen(desk, giver)
    await seen(desk, to)
    body = {"to": to, "until": (datetime.now(UTC) + timedelta(days=1)).isoformat()}
    return await desk.call(giver, "POST", f"{desk.url}/api/delegations", body, 201)


async def test_a_deputy_finds_and_decides_what_waits_for_their_giver(open_desk, sql):
    desk = await open_desk(FILE)
    await desk.request("decided")
    await desk.vote("finn", "decided")
    for node in ("send", "wire", "post"):
        await desk.request(node, node_id=node, facts={"paid": 1})
    await desk.request("fay's own", user_id="fay")
    await desk.request("fay's post", user_id="fay", node_id="post")
    await desk.request("later")
    delegation = await away(desk, "fay")

    waiting = ["later", "fay's post", "send"]
    assert await desk.pending("dan") == ids((await desk.get("dan", "/items"))["items"]) == waiting
    for hidden in ("decided", "wire", "fay's own"):
        await desk.get("dan", f"/items/{hidden}", expect=404)
    shown = await desk.review("send", "dan")
    assert (shown["stands_in_for"], shown["may_decide"], shown["may_grant"]) == ("fay", True, False)
    assert shown["facts"] == {"paid": 1}

    decided = await desk.vote("dan", "send", message="Fine", digest=shown["digest"])
    assert decided == await desk.review("send", "dan")  # Only the second is built from the model.
    (cast,) = decided["votes"]
    assert (cast["user_id"], cast["on_behalf_of"]) == ("dan", "fay")
    voted = (await audit_trail(sql, "send"))[1]
    assert (voted["actor"], voted["details"]["on_behalf_of"]) == ("user:dan", "fay")
    assert (await desk.review("send", "alice"))["votes"][0]["on_behalf_of"] is None

    # Groups that were seen over 30 days ago count for nothing.
    await sql.execute("UPDATE people SET groups_seen_at = now() - interval '31 days'")
    assert await desk.pending("dan") == ["fay's post"]
    await desk.vote("dan", "later", expect=404)
    await sql.execute("UPDATE people SET groups_seen_at = now() - interval '29 days'")
    assert await desk.pending("dan") == ["later", "fay's post"]

    await desk.call("fay", "DELETE", f"{desk.url}/api/delegations/{delegation['id']}", expect=None)
    await desk.vote("dan", "later", expect=404)
    assert ids((await desk.get("dan", "/items"))["items"]) == ["send"]


async def test_a_standing_approval_is_suspended_and_ended_with_its_giver(open_desk):
    desk = await open_desk(FILE)
    await desk.request("origin")
    await desk.vote("fay", "origin", auto_approve_future=True)
    (grant,) = await desk.get("fay", "/grants")

    async def state_and_effect(review_id):
        state = (await desk.get("root", f"/grants/{grant['id']}"))["state"]
        return state, (await desk.request(review_id))["review"]["resolution"]

    await seen(desk, desk.token("fay", ["support"]))
    assert await state_and_effect("moved on") == ("suspended", None)
    assert [each["suspended"] for each in await desk.get("fay", "/grants")] == [True]
    await seen(desk, "fay")
    assert await state_and_effect("back") == ("in_force", "grant")
    await desk.call("root", "DELETE", f"{desk.url}/api/people/fay", expect=None)
    assert await state_and_effect("gone") == ("revoked", None)


@pytest.mark.parametrize("lead", [SAM, deputy(SAM)])
def test_a_vote_that_is_repeated_after_the_end_is_told_of_that_end(lead):
    review = opened("refund")
    vote(review, lead)
    vote(review, FAY, approved=False)
    with pytest.raises(ApiError, match="fay") as refusal:
        vote(review, lead)
    assert refusal.value.code == "already_processed"
