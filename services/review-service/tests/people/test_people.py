"""Remembering who signs in, showing their names, forgetting them, and their deputies."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from handrail.errors import ApiError
from handrail.models.people import DelegationRequest
from handrail_review.people.delegation import check_room, new_delegation
from handrail_review.people.introduction import introduction_of
from handrail_service.identity.callers import Caller, Kind
from reach_office import in_days
from review_desk import REFUNDS, audit_trail


@pytest.mark.parametrize(
    ("claims", "address"),
    [
        ({"email": " O'Neil+x@example.org ", "email_verified": True}, "O'Neil+x@example.org"),
        ({"email": "a@example.org", "email_verified": "true"}, "a@example.org"),
        ({"email": "a@example.org", "xms_edov": True}, "a@example.org"),
        ({"email": "a@example.org"}, None),
        ({"email": "a@example.org", "email_verified": "false"}, None),
        ({"email": "a@example.org", "user_metadata": {"email_verified": True}}, None),
        ({"email": "a@example.org, b@example.org", "email_verified": True}, None),
        ({"email": "a@example.org\r\nBcc: b@example.org", "email_verified": True}, None),
        ({"email": ["a@example.org"], "email_verified": True}, None),
    ],
)
def test_only_one_verified_address_is_kept_from_either_token(claims, address):
    caller = Caller(Kind.MEMBER, "ann")
    assert introduction_of(caller, claims, {}).email == address
    assert introduction_of(caller, {}, claims).email == address


def test_a_delegation_is_to_someone_else_for_at_most_30_days():
    now = datetime.now(UTC)

    def lasts(to="bob", **time):
        request = DelegationRequest(to=to, until=now + timedelta(**time))
        return new_delegation("ann", request, now).until - now

    assert lasts(days=30) == lasts(days=30, seconds=20) == timedelta(days=30)
    for wrong, cause in [
        ({"days": 30, "minutes": 2}, "at most 30 days"),
        ({"days": 0}, "has passed"),
        ({"to": "ANN", "days": 1}, "own deputy"),
    ]:
        with pytest.raises(ApiError, match=cause):
            lasts(**wrong)
    check_room(9, 99)
    for full in ((10, 0), (0, 100)):
        with pytest.raises(ApiError):
            check_room(*full)


async def test_the_newest_sign_in_is_remembered(office, token):
    desk = await office.open(REFUNDS, tables="")
    await office.call("fay", "GET", "/people/self", expect=404)
    link = {"Authorization": f"Bearer {token('fay', ['finance'])}", "X-Handrail-Inbox": "1"}
    assert (await desk.http.post(f"{desk.url}/api/session", headers=link)).status_code == 204
    first = await office.call("fay", "GET", "/people/self")
    assert (first["groups"], first["email"], first["offered"]) == (["finance"], None, [])

    now = int(time.time())
    known = await office.sign_in("fay", "support", iat=now + 5)
    assert (known["name"], known["email"]) == ("Fay", "fay@example.org")
    assert (await office.sign_in("fay", "finance", iat=now - 60))["groups"] == ["support"]
    left_out = await office.sign_in("fay", hasgroups=True, name="Fay B", email=None)
    assert (left_out["groups"], left_out["name"]) == (["support"], "Fay B")
    assert (left_out["groups_seen_at"], left_out["email"]) == (
        known["groups_seen_at"],
        known["email"],
    )

    await office.delegate(token("fay", ["directors"]), "finn")
    await office.call(
        token("fay", ["directors"], for_tools=True), "PUT", "/people/self", expect=403
    )
    assert await office.call("fay", "GET", "/people/self") == left_out
    assert (await office.sign_in("fay", email_verified=False))["email"] is None

    await office.call("fay", "PUT", "/people/self/channel", {"channel": "slack"}, 409)
    await office.call("fay", "POST", "/slack/link", expect=409)


async def test_names_are_for_reviewers_and_not_for_customers(office):
    await office.open(REFUNDS, tables="")
    await office.sign_in("sam", "support")
    for customer in ("alice", "bob"):
        await office.sign_in(customer)

    async def names_for(who):
        asked = {"ids": ["alice", "bob", "sam", "nobody"]}
        return sorted((await office.call(who, "POST", "/people/names", asked))["names"].values())

    assert await names_for("sam") == await names_for("root") == ["Alice", "Bob", "Sam"]
    await office.delegate("alice", "bob")
    assert (await names_for("alice"), await names_for("bob")) == (["Alice"], ["Alice", "Bob"])


async def test_a_delegation_is_seen_and_ended_only_by_its_parties(office, handrail):
    desk = await office.open(REFUNDS, tables="")

    async def command(user, *words):
        words = ("delegate", *words, "--user", user, "--json")
        done = await handrail(*words, HANDRAIL_REVIEW_URL=desk.url)
        for advice in ("Open the inbox once", "knows no name for your deputy"):
            assert (advice in done.stderr) == ("--until" in words)
        return done.json()

    await office.delegate("fay", "dan", days=1)
    second = await command("fay", " dan ", "--until", "in 2 days")
    assert in_days(1.9)[:13] < second["until"] < in_days(2.1)
    assert await command("dan", "--list") == [second]
    assert (await office.call("sam", "GET", "/delegations"))["items"] == []
    await office.call("sam", "GET", "/delegations", all=True, expect=403)
    assert (await office.call("root", "GET", "/delegations", all=True))["items"] == [second]
    await office.delegate("fay", "dan", days=31, expect=422)

    await office.call("sam", "DELETE", f"/delegations/{second['id']}", expect=404)
    await command("dan", "--end", second["id"])
    await office.delegate("fay", "finn")
    await office.sql.execute("UPDATE delegations SET until = now()")
    assert (await office.call("fay", "GET", "/delegations"))["items"] == []
    trail = [r for r in await audit_trail(office.sql, "") if r["event"].startswith("delegation")]
    assert [(r["event"], r["actor"], r["details"]["to"]) for r in trail] == [
        ("delegation_created", "user:fay", "dan"),
        ("delegation_ended", "user:fay", "dan"),
        ("delegation_created", "user:fay", "dan"),
        ("delegation_ended", "user:dan", "dan"),
        ("delegation_created", "user:fay", "finn"),
    ]


async def test_deleting_a_person_ends_all_that_acts_in_their_name(office, handrail):
    desk = await office.open(REFUNDS)
    await office.link("sam", "support")
    await office.delegate("sam", "dan")
    await office.delegate("fay", "sam")
    await desk.refund("first", 100)
    await desk.vote("sam", "first", grant={"max_uses": 9, "expires_in": 3600})
    assert (await desk.refund("second", 100))["resolution"] == "grant"

    async def people(*words, **options):
        return await handrail(
            "people", *words, "--user", "root", HANDRAIL_REVIEW_URL=desk.url, **options
        )

    (listed,) = (await people("list", "--json")).json()
    assert (listed["user_id"], listed["channel"], listed["slack_linked"]) == ("sam", "slack", True)
    await office.call("sam", "DELETE", "/people/sam", expect=403)
    await people("delete", "sam")
    await office.call("root", "DELETE", "/people/sam", expect=404)

    assert (await office.call("root", "GET", "/people"))["items"] == []
    assert (await office.call("root", "GET", "/delegations", all=True))["items"] == []
    assert (await desk.refund("third", 100))["status"] == "WAITING"
    assert "0 known people" in (await people("reach", "third")).stdout
    assert not (await office.sign_in("sam", "support"))["slack_linked"]
    trail = await audit_trail(office.sql, "")
    (deletion,) = [each for each in trail if each["event"] == "person_deleted"]
    assert (deletion["actor"], deletion["details"]) == ("user:root", {"user_id": "sam"})
