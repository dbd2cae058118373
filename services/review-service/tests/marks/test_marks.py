"""Setting marks, whom they cover and for how long, and what a marked request gets."""

from handrail.errors import Unavailable
from handrail_review.marks import storage
from review_desk import audit_trail
from tests.harness import eventually

FILE = """
[[mark]]
name = "outside"
nodes = ["fetch", "browse"]

[[mark]]
name = "mailed"
nodes = ["read_mail"]
scope = "agent"

[[policy]]
name = "after-reading"
nodes = ["send"]
when = "marks.outside || marks.mailed"
reviewers = ["group:support"]
allow_grants = true

[[policy]]
name = "no-wires"
nodes = ["wire"]
when = "marks.outside"
action = "deny"

[[policy]]
name = "pages"
nodes = ["browse"]
reviewers = ["group:support"]

[[policy]]
name = "others"
nodes = ["send", "wire"]
action = "allow"
"""
NO_RUN = f"mcp-{'a' * 32}"


async def call(desk, node="fetch", run="run", user="alice", agent="graph", marks=()):
    body = {"user_id": user, "agent": agent, "graph_exec_id": run, "node_id": node}
    return await desk.call("service", "POST", "/marks", body | {"call_id": "c1", "marks": marks})


class Sender:
    def __init__(self, desk):
        self.desk, self.count = desk, 0

    async def __call__(self, run="run", user="alice", agent="graph"):
        """The marks that a request bears."""
        self.count += 1
        await self.desk.request(f"r{self.count}", graph_exec_id=run, user_id=user, agent=agent)
        review = await self.desk.review(f"r{self.count}", "root")
        assert (review["policy"] == "after-reading") == bool(review["marks"])
        return [mark["name"] for mark in review["marks"]]


async def test_a_mark_covers_its_run_or_for_a_day_all_that_it_might_reach(open_desk, sql):
    desk = await open_desk(FILE)
    send = Sender(desk)
    assert (await call(desk, "lookup"), await send()) == ([], [])
    assert (await call(desk), await send()) == (["outside"], ["outside"])
    assert await send("other") == await send(user="bob") == await send(agent="other") == []
    assert (await send(NO_RUN), await send(NO_RUN, "bob")) == (["outside"], [])

    (mark,) = (await desk.review("r2", "sam"))["marks"]
    assert (mark["node_id"], mark["node_exec_id"], mark["graph_exec_id"]) == ("fetch", "c1", "run")
    assert (await desk.review("r2", "alice"))["marks"] is None
    assert (await audit_trail(sql, "r2"))[0]["details"]["marks"] == [mark]

    await call(desk, run=NO_RUN, user="bob")
    await call(desk, "read_mail", user="cy", agent="mailer")
    await call(desk, "unknown here", "of nobody", user=None, marks=[["outside", "run"]])
    assert await send("any", "bob") == await send("of nobody", "dan") == ["outside"]
    assert await send("any", "dan", "mailer") == ["mailed"]

    await sql.execute("UPDATE marks SET set_at = set_at - interval '24 hours 2 minutes'")
    assert await send("any", "bob") == await send("any", "dan", "mailer") == []
    assert await send(NO_RUN) == []
    assert (await send(), await send("run", "cy", "mailer")) == (["outside"], ["mailed"])


async def test_a_mark_lasts_thirty_days_past_its_runs_last_use(open_desk, sql):
    desk = await open_desk(FILE)
    for run in ("idle", "young", "asked", "waits"):
        await call(desk, run=run)
    await desk.request("asked", node_id="wire", graph_exec_id="asked")
    await desk.request("waits", graph_exec_id="waits")
    await sql.execute("""
        UPDATE marks SET used_at = now() - interval '1 day' * CASE graph_exec_id
            WHEN 'young' THEN 30 ELSE 50 END;
        UPDATE reviews SET updated_at = now() - interval '1 day' * CASE node_exec_id
            WHEN 'asked' THEN 29 ELSE 50 END
    """)
    await open_desk(FILE)
    await eventually(lambda: sql.fetchval("SELECT count(*) < 4 FROM marks"))
    left = await sql.fetch("SELECT graph_exec_id FROM marks ORDER BY 1")
    assert [run for (run,) in left] == ["asked", "waits", "young"]


async def test_an_agents_own_action_sets_its_mark_once_it_may_go_ahead(open_desk):
    desk = await open_desk(FILE)
    send = Sender(desk)
    for name in ("refused", "approved"):
        await desk.request(name, node_id="browse")
    await desk.vote("sam", "refused", approved=False)
    assert await send() == []
    await desk.vote("sam", "approved")
    assert await send() == ["outside"]

    made = await desk.call("root", "POST", f"{desk.url}/api/keys", {"agent": "hook"}, 201)
    screened = {"user_id": "alice", "graph_exec_id": "run", "node_exec_id": "step"}
    await desk.call(made["key"], "POST", "/screen", screened | {"node_id": "browse"})
    assert await send(agent="hook") == []
    await desk.call(made["key"], "POST", "/screen", screened | {"node_id": "fetch"})
    assert await send(agent="hook") == ["outside"]


async def test_a_standing_approval_covers_no_mark_that_its_review_lacked(open_desk):
    desk = await open_desk(FILE)
    await call(desk)
    await desk.request("origin")
    bounds = {"when": "marks.outside", "max_uses": 9, "expires_in": 60}
    await desk.vote("sam", "origin", grant=bounds | {"when": "!marks.outsid"}, expect=400)
    await desk.vote("sam", "origin", grant=bounds)
    assert (await desk.request("alike"))["review"]["resolution"] == "grant"
    await call(desk, "read_mail")
    assert (await desk.request("one more mark"))["review"]["status"] == "WAITING"


async def test_marks_that_cannot_be_read_are_true_and_decide_nothing(open_desk, monkeypatch):
    desk = await open_desk(FILE)

    async def fail(*_):
        raise Unavailable("PostgreSQL", "gone")

    with monkeypatch.context() as patch:
        patch.setattr(storage, "borne_by", fail)
        assert await Sender(desk)() == ["outside", "mailed"]
        await desk.request("wire", node_id="wire", expect=503)
    assert (await desk.request("wire", node_id="wire"))["review"]["status"] == "APPROVED"
    await desk.vote("sam", "r1", auto_approve_future=True)
    await call(desk)
    assert (await desk.request("truly marked"))["review"]["status"] == "WAITING"
