"""Stages."""

import json

import pytest

from delivery_receivers import SECRET, HttpReceiver
from handrail.errors import ConfigurationError
from handrail_review.policies.reading import read_policies
from handrail_review.reviews.places import is_visible_to, may_approve
from handrail_service.configuration.file import ConfigFile
from review_bench import Bench, member, refused
from review_desk import audit_trail
from tests.harness import eventually
from tests.harness.queues import events_until

POLICY = '[[policy]]\nname = "staged"\nnodes = ["refund"]\n'
SUPPORT = '{reviewers = ["group:support"]}'
STAGED = POLICY + f'stages = [{SUPPORT}, {{reviewers = ["group:finance"], quorum = 2}}]\n'
ESCALATING = STAGED + 'escalate_after = "1h"\nescalate_to = ["group:directors"]\n'


async def approve(desk, who, review_id="r1", **fields):
    return await desk.vote(
        who, review_id, digest=(await desk.review(review_id))["digest"], **fields
    )


async def asked(desk):
    return [who for who in ("sam", "fay", "dee") if await desk.pending(who)]


async def escalate(desk, sql):
    await sql.execute("UPDATE reviews SET escalate_at = now() WHERE escalate_at IS NOT NULL")
    await desk.review()


async def test_stages_are_asked_in_order(open_desk, sql):
    desk = await open_desk(STAGED)
    review = await desk.refund("r1", 900)
    assert (review["stage"], review["quorum"], await asked(desk)) == (1, 3, ["sam"])
    assert review["stages"] == [{"reviewers": [], "quorum": 1}, {"reviewers": [], "quorum": 2}]
    await approve(desk, "fay", expect=404)

    review = await approve(desk, "sam")
    assert (review["stage"], review["may_decide"], await asked(desk)) == (2, False, ["fay"])
    assert review["stages"][1] == {"reviewers": ["group:finance"], "quorum": 2}
    late = await approve(desk, desk.token("sue", ["support"]), expect=403)
    assert "at stage 2 of 2 under policy staged" in late["detail"]

    assert (await approve(desk, "fay"))["status"] == "WAITING"
    review = await approve(desk, "finn")
    assert (review["status"], review["stage"], await asked(desk)) == ("APPROVED", 2, [])
    votes = [each for each in await audit_trail(sql, "r1") if each["event"] == "voted"]
    assert [vote["details"]["stage"] for vote in votes] == [1, 2, 2]

    await desk.refund("r2", 900)
    await approve(desk, "sam", "r2")
    review = await desk.vote("sam", "r2", approved=False)
    assert (review["status"], review["stage"], await asked(desk)) == ("REJECTED", 2, [])


def test_one_person_approves_in_one_stage_only():
    bench = Bench(STAGED)
    review = bench.refund(900)
    for name in ("bo", "bo", "BO"):
        bench.vote(review, bo := member(name, "support", "finance"))
        assert (len(review.votes), may_approve(review, bo)) == (1, False)
    assert bench.vote(review, "fay").is_waiting


def test_the_owner_and_grants_are_barred_unless_the_policy_says():
    bench, owner = Bench(f"{POLICY}stages = [{SUPPORT}]"), member("alice", "support")
    with refused("forbidden"):
        bench.vote(bench.refund(900), owner)
    with refused("grant_refused"):
        bench.vote(bench.refund(900), "sam", auto_approve_future=True)

    bench = Bench(f"{POLICY}stages = [{SUPPORT}]\nallow_owner = true\nallow_grants = true")
    with refused("forbidden"):
        bench.vote(bench.refund(900), "alice")
    assert bench.vote(bench.refund(900), owner, auto_approve_future=True).grants_made


@pytest.mark.parametrize("who", ["fay", "sam", member("sue", "support"), "dee"], ids=str)
def test_anyone_in_this_stage_or_an_earlier_one_may_reject(who):
    bench = Bench(ESCALATING)
    review = bench.refund(900)
    assert not is_visible_to(review, member("fay", "finance"))
    review.now = review.escalate_at
    bench.vote(review, "sam")
    with refused("forbidden"):
        bench.vote(review, "alice", approved=False)
    for _ in range(2):
        bench.vote(review, who, approved=False)
        assert (review.status, review.stage) == ("REJECTED", 2)
        assert [vote.approved for vote in review.votes] == [True, False]


async def test_an_edit_starts_again_at_the_first_stage(open_desk):
    desk = await open_desk(STAGED)
    stale = (await desk.refund("r1", 900))["digest"]
    await approve(desk, "sam")
    await approve(desk, "fay")
    for _ in range(2):
        review = await desk.vote("finn", reviewed_data={"amount": 800}, digest=stale)
        assert (review["stage"], review["votes"], await asked(desk)) == (1, [], ["sam"])
    await approve(desk, "fay", expect=403)
    await desk.vote("fay", approved=False, expect=403)
    await desk.vote("sam", digest=stale, expect=409)

    assert (await approve(desk, "sam", reviewed_data={"amount": 700}))["stage"] == 2
    await approve(desk, "fay")
    review = await approve(desk, "finn")
    assert (review["status"], review["payload"]) == ("APPROVED", {"amount": 700})


async def test_each_stage_has_its_own_time_and_escalation(open_desk, sql):
    own = '{reviewers = ["user:cfo"], escalate_after = "2h", escalate_to = ["group:finance"]}'
    config = ESCALATING.replace("quorum = 2}", f"quorum = 1}}, {own}")
    desk = await open_desk(config)
    hours_left = "SELECT extract(epoch FROM escalate_at - updated_at) / 3600 FROM reviews"
    await desk.refund("r1", 900)
    await escalate(desk, sql)
    assert await asked(desk) == ["sam", "dee"]

    await approve(desk, "dee")
    assert (await asked(desk), await sql.fetchval(hours_left)) == (["fay"], 1)
    await approve(desk, desk.token("don", ["directors"]), expect=403)
    await escalate(desk, sql)
    assert await asked(desk) == ["fay", "dee"]

    await approve(desk, desk.token("don", ["directors"]))
    assert (await asked(desk), await sql.fetchval(hours_left)) == ([], 2)
    await escalate(desk, sql)
    assert await asked(desk) == ["fay"]
    assert (await approve(desk, "fay"))["status"] == "APPROVED"


async def test_each_stage_is_told_when_its_turn_comes(open_desk, serve, amqp_url):
    receiver = HttpReceiver()
    url = await serve(receiver.app)
    notify = f'notify = ["{url.replace("http", "json")}/chat"]\n'
    desk = await open_desk(f'{STAGED}{notify}[[webhook]]\nurl = "{url}/hook"\nsecret = "{SECRET}"')

    async def told(count):
        await eventually(
            lambda: len(receiver.posts["/chat"]) == len(receiver.posts["/hook"]) == count
        )
        chat, hook = (json.loads(receiver.posts[path][-1][0]) for path in ("/chat", "/hook"))
        assert f"Stage: {hook['data']['stage']} of 2" in chat["message"]
        return chat["title"], hook["type"], hook["data"]["stage"]

    await desk.refund("r1", 900)
    assert await told(1) == ("Review needed: refund", "review.requested", 1)
    await approve(desk, "sam")
    assert await told(2) == ("Review needed: refund", "review.voted", 2)
    await approve(desk, "fay")
    assert await told(3) == ("New vote: refund", "review.voted", 2)
    await approve(desk, "finn", reviewed_data={"amount": 1})
    assert await told(4) == ("Review needed: refund", "review.voted", 1)

    def heard_by(group, events):
        return [event["payload"]["event"] for event in events if event.get("group") == group]

    events = await events_until(amqp_url, lambda got: len(heard_by("finance", got)) == 3)
    assert heard_by("finance", events) == ["voted"] * 3
    assert heard_by("support", events)[:2] == ["requested", "voted"]


@pytest.mark.parametrize(
    ("keys", "fault"),
    [
        ("stages = []", "policy.0.stages"),
        ("stages = [{quorum = 1}]", "policy.0.stages.0.reviewers"),
        ("stages = [S, {reviewers = []}]", "policy.0.stages.1.reviewers"),
        ('stages = [S, {reviewers = ["finance"]}]', "policy.0.stages.1.reviewers.0"),
        ('stages = [{reviewers = ["user:a"], quorum = 0}]', "policy.0.stages.0.quorum"),
        ('stages = [{reviewers = ["user:a"], quorom = 1}]', "policy.0.stages.0.quorom"),
        ('stages = [S, {reviewers = ["user:a"], quorum = 2}]', "stages.1: quorum is 2"),
        ('stages = [{reviewers = ["user:a"]}, {reviewers = ["user:a"]}]', "stages.1: .* one stage"),
        ('stages = [S, {reviewers = ["user:a"], escalate_after = "1h"}]', "stages.1: escalate_a"),
        (f"stages = [{'S, ' * 11}]", "policy.0.stages"),
        ("stages = [S]\nquorum = 2", "policy.0: .*stages take the place of quorum"),
        ('stages = [S]\nreviewers = ["user:a"]', "policy.0: .*stages take the place of reviewers"),
        ('stages = [S]\naction = "allow"', "policy.0: .*stages has no effect"),
    ],
)
def test_a_wrong_file_names_its_key(keys, fault, tmp_path):
    path = tmp_path / "handrail.toml"
    path.write_text(POLICY + keys.replace("S", SUPPORT))
    with pytest.raises(ConfigurationError, match=fault):
        read_policies(ConfigFile.read(path))
