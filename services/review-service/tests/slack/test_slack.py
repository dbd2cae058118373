"""Linking, deciding and being kept up to date in Slack, against the stand-in."""

import json
from contextlib import closing

from handrail_review.messages.jobs import teller
from handrail_review.restores.commands import recover
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.slack.commands import presses
from handrail_service.storage.database import Database
from handrail_service.storage.writer import Conflict
from review_desk import audit_trail
from slack_stand_in import APP_ID, buttons_of, text_of
from tests.harness import eventually

POLICIES = """
[[policy]]
name = "wires"
nodes = ["wire"]
reviewers = ["group:finance"]

[[policy]]
name = "refunds"
nodes = ["refund"]
reviewers = ["group:finance"]
quorum = 2
decide_in_slack = true
remind_every = "1h"
allow_delegation = true
"""


async def votes_on(office, review_id):
    trail = await audit_trail(office.sql, review_id)
    return [(r["actor"], r["details"].get("via")) for r in trail if r["event"] == "voted"]


async def test_a_code_links_one_account_once(office):
    await office.open(POLICIES, replicas=2)
    slack = office.slack
    for who in ("fay", "finn"):
        await office.sign_in(who, "finance")

    async def is_linked(who):
        return (await office.call(who, "GET", "/people/self"))["slack_linked"]

    async def new_code(who):
        given = await office.call(who, "POST", "/slack/link")
        assert given["url"].endswith(APP_ID)
        return given["code"]

    replaced, expired = await new_code("fay"), await new_code("fay")
    await office.sql.execute("UPDATE people SET code_expires_at = now()")
    for text in (replaced, expired, "fay@example.org"):
        await slack.say("U1", text)
    await office.told("U1", "not a code in force")
    assert not await is_linked("fay")

    code = await new_code("fay")
    await slack.say("U1", f"`{code.lower()}`", times=2)
    await slack.say("U2", code)
    await office.told("U1", "linked to fay")
    await office.told("U2", "not a code in force")

    await slack.say("U1", await new_code("finn"))
    assert (await is_linked("fay"), await is_linked("finn")) == (False, True)
    await office.call("finn", "DELETE", "/slack/link", expect=204)
    assert (await office.call("finn", "GET", "/people/self"))["channel"] == "mail"
    trail = [r for r in await audit_trail(office.sql, "") if r["event"].startswith("slack")]
    assert [f"{r['event']} {r['details']['user_id']}" for r in trail] == [
        "slack_linked fay",
        "slack_unlinked fay",
        "slack_linked finn",
        "slack_unlinked finn",
    ]


async def test_a_press_is_one_vote_by_someone_who_may_cast_it(office):
    desk, slack = await office.open(POLICIES, replicas=2), office.slack
    for who in ("fay", "finn", "alice", "left", "idle"):
        await office.link(who, "finance")
    await desk.refund("r", 900, facts={"eur": 777})
    message = await office.told("fay", '"amount": 900')
    assert '"eur": 777' in text_of(message)
    approve = buttons_of(message)["Approve"]
    await office.quiet()
    assert slack.seen_by("alice") == office.mailbox.mails == []

    await office.sign_in("left", "sales")
    idle = "UPDATE people SET groups_seen_at = now() - interval '8 days' WHERE user_id = 'idle'"
    await office.sql.execute(idle)
    for who, answer in [
        ("stranger", presses.NOT_LINKED),
        ("alice", presses.NOT_YOURS),
        ("left", presses.NOT_YOURS),
        ("idle", presses.NOT_FRESH),
    ]:
        await slack.press(who, approve)
        await office.told(who, answer)
    assert "900" not in text_of(await office.told("left", "Waiting for others"))
    await slack.press("fay", buttons_of(message)["Open"])
    assert await votes_on(office, "r") == []

    await slack.press("fay", approve, times=2)
    await slack.press("fay", approve, times=3)
    assert await votes_on(office, "r") == [("user:fay", "slack")]
    assert list(buttons_of(await office.told("fay", "Your vote is counted"))) == ["Open"]
    await office.told("finn", "Approvals: 1 of 2")

    await office.sql.execute("UPDATE reviews SET may_have_run = true")
    await slack.press("finn", approve)
    await office.told("finn", presses.CHANGED)
    await slack.press("finn", buttons_of(await office.told("finn", "may have run"))["Approve"])
    assert (await desk.review("r"))["status"] == "APPROVED"
    await office.quiet()
    for who in ("fay", "finn", "idle"):
        assert "900" not in text_of(await office.told(who, "Approved"))

    wire = (await desk.request("w", node_id="wire"))["review"]
    assert list(buttons_of(await office.told("fay", "Action: wire"))) == ["Open"]
    value = json.loads(approve["value"]) | {"id": "w", "digest": wire["digest"]}
    await slack.press("fay", approve | {"value": json.dumps(value)})
    await office.told("fay", presses.NOT_HERE)


async def test_no_press_makes_a_total_unknown_that_a_reload_has_added(office):
    desk = await office.open(POLICIES)
    for who in ("fay", "finn"):
        await office.link(who, "finance")
    await desk.refund("r", "1,900")
    buttons = buttons_of(await office.told("fay", "1,900"))
    await office.quiet()
    total = '[[total]]\nname = "paid"\nnodes = ["refund"]\nsum = "data.amount"\nwindow = "1h"\n'
    await desk.reload(total + desk.file.read_text())
    check = await desk.call("fay", "POST", "/items/r/check", {"reviewed_data": {"amount": "1,900"}})
    assert check["makes_unknown"] == ["paid"]

    # A press that is refused earlier has its message written again, and counts nothing.
    stale = json.loads(buttons["Approve"]["value"]) | {"grounds": "other"}
    await office.slack.press("finn", buttons["Approve"] | {"value": json.dumps(stale)})
    assert "Approve" not in buttons_of(await office.told("finn", "Its amount cannot be counted"))

    await office.slack.press("fay", buttons["Approve"])
    await office.told("fay", "Open it in the inbox to go on")
    assert await votes_on(office, "r") == []
    await office.slack.press("fay", buttons["Reject"])
    await office.told("fay", "Rejected")
    assert await votes_on(office, "r") == [("user:fay", "slack")]


async def test_a_press_counts_though_another_writer_came_first(office, monkeypatch):
    desk = await office.open(POLICIES)
    await office.link("fay", "finance")
    await desk.refund("r", 900)
    approve = buttons_of(await office.told("fay", '"amount": 900'))["Approve"]
    catch_up = ReviewStore.catch_up

    async def lose_once(*_):
        """As when the job that meets deadlines stores the same escalation first."""
        monkeypatch.setattr(ReviewStore, "catch_up", catch_up)
        raise Conflict

    monkeypatch.setattr(ReviewStore, "catch_up", lose_once)
    await office.slack.press("fay", approve)
    await office.told("fay", "Your vote is counted")
    assert await votes_on(office, "r") == [("user:fay", "slack")]


async def test_a_stale_button_approves_nothing_and_a_note_is_not_lost(office):
    desk, slack = await office.open(POLICIES), office.slack
    await office.link("fay", "finance")
    digest = (await desk.refund("r", 900))["digest"]
    stale = buttons_of(await office.told("fay", '"amount": 900'))
    await desk.vote("finn", "r", reviewed_data={"amount": 9000}, digest=digest)
    await slack.press("fay", stale["Approve"])
    await office.told("fay", presses.CHANGED)
    assert await votes_on(office, "r") == [("user:finn", None)]
    await office.quiet()
    assert not any('"amount": 900\n' in text_of(each) for each in slack.seen_by("fay"))

    fresh = buttons_of(await office.told("fay", "Payload, as edited"))
    await slack.press("fay", fresh["Send back"], times=2)
    (form,) = slack.forms
    assert (await slack.submit("fay", form, " \n"))["response_action"] == "errors"
    assert await slack.submit("fay", form, " Half of it <please> ") is None
    review = await desk.review("r")
    assert (review["revise"], review["review_message"]) == (True, "Half of it <please>")
    await office.told("fay", "Sent back")

    await desk.refund("next", 450)
    buttons = buttons_of(await office.told("fay", '"amount": 450'))
    await slack.press("fay", buttons["Reject"])
    review = await desk.review("next")
    assert (review["status"], review["revise"]) == ("REJECTED", False)


async def test_a_message_follows_late_facts_and_its_readers_access(office, monkeypatch):
    monkeypatch.setattr(teller, "ACCESS_SECONDS", 0.1)
    desk, slack = await office.open(POLICIES), office.slack
    deputies = ("of-fay", "of-finn", "of-flo")
    for who in deputies:
        await office.link(who)
        await office.link(giver := who.removeprefix("of-"), "finance")
        await office.delegate(giver, who)
    await office.quiet()
    await desk.refund("r", 900, facts=None)
    await office.told("fay", "facts could not be looked up")
    await desk.refund("r", 900, facts={"eur": 777})
    assert "Approve" in buttons_of(await office.told("fay", '"eur": 777'))

    async def shown_only_to(*readers):
        def holders():
            return {to for to, seen in slack.messages.items() if "amount" in json.dumps(seen)}

        await eventually(lambda: holders() == {f"D{who}" for who in readers})

    await shown_only_to("fay", "finn", "flo", *deputies)
    await office.sign_in("fay", "sales")
    await office.sql.execute("UPDATE delegations SET until = now() WHERE user_id = 'finn'")
    await shown_only_to("finn", "flo", "of-flo")
    await office.sign_in("fay", "finance")
    await desk.reload(POLICIES.replace("allow_delegation = true", "") + office.tables)
    await shown_only_to("fay", "finn", "flo")

    await office.sql.execute("UPDATE reminders SET due_at = now()")
    await office.told("flo", "Reminder")
    await office.quiet()
    assert [len(slack.seen_by(who)) for who in deputies] == [1, 1, 1]


async def test_faults_in_slack_delay_no_decision_and_lose_no_message(office, monkeypatch):
    monkeypatch.setattr("handrail_review.slack.commands.api.TIMEOUT", 3600)
    desk, slack = await office.open(POLICIES, delivery_timeout="1h"), office.slack
    await office.link("fay", "finance")
    slack.trouble["chat.postMessage"] += ["ratelimited", 500, "internal_error", "no answer"]
    await desk.refund("r", 900)
    await office.quiet()
    (message,) = slack.seen_by("fay")

    (first,) = slack.sockets
    await slack.refresh()
    await eventually(lambda: len(slack.sockets) == 2)
    assert slack.sockets[0] is first
    slack.trouble["chat.update"] += ["hang", "update_failed", 429]
    await slack.press("fay", buttons_of(message)["Approve"])
    assert await votes_on(office, "r") == [("user:fay", "slack")]
    await eventually(lambda: slack.hanging)
    await desk.vote("finn", "r", approved=False)
    slack.hanging.pop().set()
    await office.told("fay", "Rejected")

    slack.trouble["apps.connections.open"] += [429, "internal_error"]
    slack.trouble["chat.postMessage"].append(429)
    await slack.drop()
    await slack.say("fay", "hello")
    await office.told("fay", "not a code in force")


async def test_updates_that_wait_are_merged_and_a_press_overtakes_them(office):
    desk, slack = await office.open(POLICIES.replace("quorum = 2", "quorum = 3")), office.slack
    for who in ("finn", "fay"):
        await office.link(who, "finance")
    digest = (await desk.refund("r", 900))["digest"]
    approve = buttons_of(await office.told("fay", '"amount": 900'))["Approve"]
    await office.quiet()
    slack.trouble["chat.update"].append("hang")
    await office.sign_in("flo", "finance")
    await desk.vote(office.tokens["flo"], "r", digest=digest)
    await eventually(lambda: slack.calls["chat.update"])
    await slack.press("fay", approve)
    await desk.vote("finn", "r", digest=digest)
    told = "SELECT count(*) = 0 FROM outbox WHERE lane = 'people'"
    await eventually(lambda: office.sql.fetchval(told))
    waiting = """
        SELECT subject FROM outbox WHERE address = 'slack updates' AND attempts = 0 ORDER BY due_at
    """
    reasons = [row["subject"].split()[0] for row in await office.sql.fetch(waiting)]
    assert reasons == ["pressed", "changed", "changed"]


async def test_reminders_leave_three_messages_and_erasure_reaches_them_all(office):
    desk, slack = await office.open(POLICIES), office.slack
    await office.link("fay", "finance")
    await desk.request("r", {"to": "Ms Secret"}, node_id="refund")
    for number in range(1, 5):
        await office.quiet()
        posted = slack.calls["chat.postMessage"]
        await office.sql.execute("UPDATE reminders SET due_at = now()")
        await eventually(lambda posted=posted: slack.calls["chat.postMessage"] > posted)
        await office.quiet()
        assert len(slack.seen_by("fay")) == min(number + 1, 3)

    slack.seen_by("fay").pop()  # As a workspace's retention would.
    slack.trouble["chat.update"].append("edit_window_closed")
    await office.call("root", "POST", "/erasures", {"node_exec_id": "r", "reason": "asked"}, 202)
    await office.told("fay", "Erased")
    await eventually(lambda: office.sql.fetchval("SELECT count(*) = 0 FROM slack_messages"))
    assert len(slack.seen_by("fay")) == 1
    assert "Secret" not in json.dumps(slack.messages)


async def test_an_account_that_is_no_longer_theirs_loses_its_messages(office, database_url):
    desk, slack, sql = await office.open(POLICIES), office.slack, office.sql
    everyone = ("unlinks", "moves", "erased", "stays")
    for who in everyone:
        await office.link(who, "finance")
    await office.delegate("stays", "dan")
    await desk.refund("ended", 111)
    await office.quiet()
    await desk.vote("finn", "ended", approved=False)
    await office.quiet()
    await desk.refund("open", 900)
    approve = buttons_of(await office.told("stays", '"amount": 900'))["Approve"]
    await office.quiet()
    slack.trouble["chat.postMessage"] += ["is_archived"] * len(everyone)
    await desk.refund("failed", 222)

    async def kept():
        await office.quiet()
        return [len(slack.seen_by(who)) for who in everyone]

    assert await kept() == [2, 2, 2, 2]
    await office.call("unlinks", "DELETE", "/slack/link", expect=204)
    await slack.say("U2", (await office.call("moves", "POST", "/slack/link"))["code"])
    await office.call("root", "POST", "/erasures", {"user_id": "erased", "reason": "asked"}, 202)
    await eventually(lambda: sql.fetchval("SELECT count(*) = 3 FROM people"))
    assert await kept() == [1, 1, 1, 2]
    for table in ("people", "paces", "slack_messages"):
        assert not await sql.fetch(f"SELECT FROM {table} WHERE user_id = 'erased'")
    assert len((await desk.get("root", "/deliveries"))["items"]) == 3

    # Any of them may have ended theirs after the backup.
    code = (await office.call("unlinks", "POST", "/slack/link"))["code"]
    with closing(Database(database_url, 1)) as database:
        counts = await recover(database)
    assert (counts["delegations"], counts["slack_links"]) == (1, 2)
    assert await kept() == [1, 1, 1, 1]
    await slack.press("stays", approve)
    await office.told("stays", presses.NOT_LINKED)
    await slack.say("unlinks", code)
    await office.told("unlinks", "not a code in force")
    assert (await office.call("stays", "GET", "/people/self"))["channel"] == "mail"
    assert (await office.call("stays", "GET", "/delegations"))["items"] == []
