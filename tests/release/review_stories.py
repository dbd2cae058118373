"""Reviews that a release stored. `finish` gets what `store` returned."""

import json
from datetime import UTC, datetime, timedelta

from tests.harness import eventually
from tests.release.api import OWNER

AWKWARD = {"z": 1, "a": [2**70, 0.1, 1e300, None], "text": "nul \0, é, 😀, \u202e", "": {}}
TEN_YEARS = 3650 * 86400


class HalfVotedReview:
    async def store(api):
        await api.ask("half", {"amount": 900}, "refund", context={"why": "broken"})
        seen = await api.vote("half", "fay", reviewed_data={"amount": 800}, message="Less")
        return seen["digest"]

    async def finish(api, digest):
        assert "half" in await api.pending("fred")
        assert (await api.vote("half", "fay", digest=digest))["status"] == "WAITING"
        await api.vote("half", OWNER, expect=403)
        review = await api.vote("half", "fred", digest=digest)
        votes = [(vote["user_id"], vote["message"]) for vote in review["votes"]]
        assert (review["status"], votes) == ("APPROVED", [("fay", "Less"), ("fred", None)])
        answer = await api.ask("half", {"amount": 900}, "refund", claim="mine")
        assert answer["first_use"] and answer["decision"]["review_result"]["data"] == {
            "amount": 800
        }
        events = "requested", "edited", "voted", "voted", "decided", "claimed"
        await api.assert_trail("half", *events)


class EditsAreStillJudged:
    async def store(api):
        await api.ask("voided", {"amount": 900}, "refund")
        await api.ask("moved", {"amount": 10}, "refund")
        code = {"type": "string", "pattern": r"^(?P<letter>[A-Z])-\d+\Z"}
        await api.ask("schema", {"code": "A-1"}, edit_schema={"properties": {"code": code}})
        return (await api.vote("voided", "fay"))["digest"]

    async def finish(api, digest):
        review = await api.vote("voided", "fred", reviewed_data={"amount": 700})
        assert [vote["user_id"] for vote in review["votes"]] == ["fred"]
        assert (await api.vote("voided", "fay", expect=409, digest=digest))["code"] == "stale"
        refusal = await api.vote("moved", "sam", expect=400, reviewed_data={"amount": 10**6})
        assert refusal["code"] == "edit_denied"
        review = await api.vote("moved", "sam", reviewed_data={"amount": 600})
        assert (review["status"], review["policy"]) == ("WAITING", "large-refunds")
        refusal = await api.vote("schema", expect=400, reviewed_data={"code": "a"})
        assert refusal["code"] == "invalid_edit"
        assert (await api.vote("schema", reviewed_data={"code": "B-2"}))["status"] == "APPROVED"


class ExactPayloads:
    async def store(api):
        await api.ask("exact", AWKWARD, context=AWKWARD, block_name="Send \0 mail")
        await api.ask("null", None)

    async def finish(api, _):
        assert (await api.ask("exact", {"z": 2}, expect=409))["code"] == "request_changed"
        for review_id, data in (("exact", AWKWARD), ("null", None)):
            assert (await api.vote(review_id, reviewed_data=data))["was_edited"] is False
            decided = (await api.ask(review_id, data))["decision"]["review_result"]["data"]
            assert json.dumps(decided) == json.dumps(data)


class ApprovalsAreUsedOnce:
    async def store(api):
        for review_id in ("taken", "untaken", "doubtful"):
            await api.ask(review_id, 1)
            await api.vote(review_id)
        assert (await api.ask("taken", 1, claim="first"))["first_use"]
        await api.report("taken", "dispatched")
        await api.report("doubtful", "unknown")

    async def finish(api, _):
        for review_id, claim, is_first_use in (
            ("taken", "second", False),
            ("taken", "first", True),
            ("untaken", "second", True),
            ("untaken", "first", False),
        ):
            assert (await api.ask(review_id, 1, claim=claim))["first_use"] is is_first_use
        assert (await api.report("taken", "succeeded"))["outcome"]["status"] == "succeeded"
        assert (await api.report("taken", "failed", expect=409))["code"] == "outcome_conflict"
        assert await api.ids("/api/review/unknown", "admin") == {"doubtful"}


class WhatHasEnded:
    async def store(api):
        await api.ask("denied", {"amount": 10**6}, "refund")
        await api.ask("rejected", 1)
        await api.vote("rejected", approved=False, message="No")
        await api.ask("withdrawn", 1)
        await api.post("/api/review/items/withdrawn/cancel")

    async def finish(api, _):
        assert (await api.ask("denied", {"amount": 10**6}, "refund"))["review"]["policy"]
        for review_id in ("rejected", "withdrawn"):
            assert (await api.vote(review_id, expect=400))["code"] == "already_processed"
            assert (await api.ask(review_id, 1))["decision"]["should_proceed"] is False


async def _granted(api, review_id, amount, **fields):
    answer = await api.ask(review_id, {"amount": amount}, "refund", graph_id="granted", **fields)
    return answer["review"]["resolution"] == "grant"


class GrantForTenYears:
    async def store(api):
        await _granted(api, "grant-0", 5)
        terms = {"when": "data.amount * 1.5 <= 30", "max_uses": 2, "expires_in": TEN_YEARS}
        await api.vote("grant-0", "sam", grant=terms)
        assert await _granted(api, "grant-1", 20)

    async def finish(api, _):
        (grant,) = await api.get("/api/review/grants", OWNER, agent="granted")
        left = datetime.fromisoformat(grant["expires_at"]) - datetime.now(UTC)
        assert timedelta(days=89) < left <= timedelta(days=90)
        assert not await _granted(api, "grant-2", 21)
        assert not await _granted(api, "grant-3", 1, agent="another")
        assert await _granted(api, "grant-4", 19.5)
        assert not await _granted(api, "grant-5", 1)


class GrantsForRuns:
    async def store(api):
        for run in ("kept", "revoked"):
            await api.ask(f"{run}-0", 1, "post", graph_exec_id=run)
            await api.vote(f"{run}-0", auto_approve_future=True)
        grants = await api.get("/api/review/grants", OWNER)
        (grant,) = (grant for grant in grants if grant["graph_exec_id"] == "revoked")
        await api.send("DELETE", f"/api/review/grants/{grant['id']}", who=OWNER)

    async def finish(api, _):
        for run, resolution in (("kept", "grant"), ("revoked", None)):
            answer = await api.ask(f"{run}-1", 1, "post", graph_exec_id=run)
            assert answer["review"]["resolution"] == resolution


class RunThatWaits:
    async def store(api):
        for number in range(3):
            await api.ask(f"step-{number}", number, graph_exec_id="long", resume_queue="steps")

    async def finish(api, _):
        await api.ask("step-3", 3, graph_exec_id="long", resume_queue="steps")
        await api.vote("step-0")
        cancelled = await api.post("/api/review/execution/long/cancel", None, OWNER)
        assert cancelled["cancelled_count"] == 3
        messages = await api.resume_messages("steps", 4)
        assert sorted(message["waiting"] for message in messages) == [0, 1, 2, 3]


class Deadlines:
    async def store(api):
        await api.ask("expires", 1, expires_in=3600, resume_queue="late")
        await api.ask("escalates", {"amount": 900}, "refund")

    async def finish(api, _):
        await api.execute(
            """UPDATE handrail_review.reviews SET due_at = due_at - interval '2h',
            expires_at = expires_at - interval '2h', escalate_at = escalate_at - interval '2h'
            WHERE node_exec_id IN ('expires', 'escalates')"""
        )
        assert (await api.resume_messages("late", 1))[0]["status"] == "REJECTED"
        assert (await api.review("expires"))["resolution"] == "expired"
        await api.assert_trail("escalates", "requested", "escalated")
        assert "escalates" in await api.pending("dora")


class AgentsOfOldRows:
    async def store(api):
        await api.ask("of-tasks", 1, graph_id="tasks")
        await api.ask("of-chat", 1, graph_id="chat")

    async def finish(api, _):
        assert (await api.review("of-chat"))["agent"] is None
        for path in ("/api/review/items", "/api/review/audit"):
            assert await api.ids(path, "admin", agent="tasks") == {"of-tasks"}
        await api.post("/api/stops", {"reason": "It loops", "agent": "tasks"}, "admin", expect=201)
        assert (await api.review("of-tasks"))["resolution"] == "cancelled"


class Erasing:
    async def store(api):
        await api.ask("to-erase", {"to": "a customer"}, user_id="erin")
        await api.vote("to-erase", "erin", reviewed_data={"to": "the customer"})

    async def finish(api, _):
        await api.erase(user_id="erin")
        assert (await api.review("to-erase"))["payload"] is None
        await api.ask("to-erase", {"to": "a customer"}, user_id="erin", expect=410)


class Erased:
    since = "a9643c3"

    async def store(api):
        await api.ask("erased", {"to": "a customer"}, user_id="gone")
        await api.erase(user_id="gone")

    async def finish(api, _):
        await api.ask("erased", {"to": "a customer"}, user_id="gone", expect=410)


class TotalAndStages:
    since = "a9643c3"

    async def store(api):
        for number, amount in enumerate((600.25, 300, 250)):
            await api.ask(f"voucher-{number}", {"amount": amount}, "voucher")
        await api.vote("voucher-2", "sam")

    async def finish(api, _):
        review = await api.vote("voucher-2", "fay")
        assert (review["status"], len(review["stages"])) == ("APPROVED", 2)
        await api.ask("voucher-3", {"amount": 1}, "voucher")
        review = await api.review("voucher-3", who="admin")
        assert (review["status"], review["totals"]) == ("WAITING", {"given": 1151.25})


class KeysAndStops:
    since = "a9643c3"

    async def store(api):
        kept, revoked = [
            await api.post("/api/keys", {"agent": agent}, "admin", expect=201)
            for agent in ("keyed", "retired")
        ]
        await api.send("DELETE", f"/api/keys/{revoked['id']}", who="admin")
        stop = {"reason": "It loops", "agent": "stopped"}
        stop = await api.post("/api/stops", stop, "admin", expect=201)
        return [kept["key"], revoked["key"], stop["id"]]

    async def finish(api, made):
        kept, revoked, stop = made
        for key, status in ((kept, 200), (revoked, 401)):
            await api.get("/api/tools", headers={"Authorization": f"Bearer {key}"}, expect=status)
        own = await api.get("/api/keys/self", headers={"Authorization": f"Bearer {kept}"})
        assert own["connections"] == []
        assert (await api.ask("halted", 1, agent="stopped", expect=409))["code"] == "stopped"
        await api.send("DELETE", f"/api/stops/{stop}", who="admin")
        await api.ask("halted", 1, agent="stopped")


async def _record_step(api, number):
    ids = {"graph_id": "shop", "graph_exec_id": "recorded", "node_exec_id": f"step-{number}"}
    step = {"event_type": "node_execution_update", "user_id": OWNER, "node_id": "look_up"}
    step |= ids | {"status": "COMPLETED", "output_data": {"result": [AWKWARD]}}
    await api.post("/api/events", step, expect=202)


class RunHistory:
    since = "a9643c3"

    async def store(api):
        for number in (1, 2):
            await _record_step(api, number)

    async def finish(api, _):
        await _record_step(api, 3)

        async def goes_on():
            run = await api.get("/api/runs/recorded", OWNER)
            return run["complete"] and [step["node_exec_id"] for step in run["steps"]] == [
                f"step-{number}" for number in (1, 2, 3)
            ]

        await eventually(goes_on, timeout=30)
