"""Someone who is only mentioned is found wherever she is stored, and erased from there."""

import json
from pathlib import Path

import pytest

from handrail_review.audit.keys import SigningKey, new_key
from handrail_review.erasure.erasure import RUNS_AT_ONCE
from handrail_review.erasure.mention import KEPT_FOR, MAX_RUNNING
from history_desk import run_event
from slack_stand_in import Slack
from tests.erasure.office import kinds_left, step
from tests.erasure.searching import MARKER, found_in, found_in_tables, mark
from tests.harness import eventually
from tests.keys_and_stops.company import SERVICE

POLICY = """
[[total]]
name = "refunded"
nodes = ["refund"]
sum = "data.amount"
per = ["data.note"]
window = "1h"

[[policy]]
name = "all"
nodes = ["refund", "mail", "lose"]
reviewers = ["user:alice"]
allow_owner = true
allow_grants = true
"""
HER = f"Zoë {MARKER}"


def places_in(mention):
    return {run["graph_exec_id"]: set(run["found_in"]) for run in mention["runs"]}


async def finish_run(office, id, **fields):
    await office.publish(run_event("COMPLETED", id, graph_id="shop", **fields))


async def mention_her(office):
    """Each in a run of its own. Returns where a search should find her."""

    async def ask(id, **fields):
        await office.ask(SERVICE, id, graph_exec_id=id, **fields)

    await ask("payload", input_data={"to": f"Dear\n{HER.upper()},\0"})
    await ask("context", context={"ticket": json.dumps({"from": HER})})
    await ask("account", connection={"name": "mail", "account": HER})
    await ask("edit", editable=True)
    await office.approve("edit", reviewed_data={"amount": HER})
    await ask("note")
    await office.reject("note", message=f"Ask {HER}", revise=True)
    await ask("grant", input_data={"to": "x"})
    grant = {"when": f"data.to != '{HER}'", "max_uses": 5, "expires_in": 3600}
    await office.approve("grant", grant=grant)
    await office.call(SERVICE, "send", {"text": HER}, session_id="call")
    await office.run_reviewed("refund", {"amount": 5, "note": HER}, session_id="facts")
    edited = await office.call(
        SERVICE, "refund", {"amount": 7, "note": f"{HER}!"}, session_id="facts"
    )
    another = {"amount": 7, "note": "another", "customer": ""}
    await office.approve(edited["operation_id"], reviewed_data=another)
    await office.ending(edited["operation_id"])
    await office.step("step", "step", output_data={"a": [HER]})
    await office.step("writing", "step", status="RUNNING")
    await office.step("writing", "step", event_type="text_delta", offset=0, text=f"Dear {HER}")
    await finish_run(office, "whole", inputs={HER: 1})
    # What else these runs hold goes with them.
    await office.ask(SERVICE, "beside", graph_exec_id="step", node_id="wire", context=mark("x"))
    await office.call(SERVICE, "refund", {"amount": 6, "note": mark("x")}, session_id="whole")
    return {
        "payload": {"payload", "step", "audit"},
        "context": {"context", "audit"},
        "account": {"context", "audit"},
        "edit": {"edit", "audit"},
        "note": {"note", "audit"},
        "grant": {"grant", "audit"},
        "call": {"call", "result", "step", "audit"},
        "facts": {"payload", "facts", "call", "result", "step", "audit"},
        "step": {"step"},
        "whole": {"run"},
    }


async def test_nothing_is_left_of_someone_who_was_mentioned(office, sql, handrail, monkeypatch):
    monkeypatch.setattr("handrail_service.mentions.scan.ROWS_AT_ONCE", 3)
    monkeypatch.setattr("handrail_service.mentions.scan.MAX_BYTES", 700)
    await office.start_both(POLICY, audit_key=(key := new_key()))
    gateway = await office.start_gateway()
    expected = await mention_her(office)
    await office.ask(SERVICE, "other", graph_exec_id="other", node_id="wire", input_data="Zoë zq7")
    await office.ask(SERVICE, "bobs", graph_exec_id="step", user_id="bob", input_data="Bob's own")

    async def is_found_everywhere():
        mention = await office.search(HER.lower())
        assert places_in(mention) == expected
        return mention

    mention = await eventually(is_found_everywhere)
    assert (mention["progress"], mention["run_count"]) == (1, len(expected))
    assert not found_in(json.dumps(mention).encode())
    assert not [place for place in await found_in_tables(sql) if "mention" in place]

    async def replayed(gateway):
        events = [await office.replay(gateway, run) for run in ("payload", "step", "whole")]
        return [bool(found_in(json.dumps(each).encode())) for each in events]

    async def exported():
        await handrail("audit", "export", "--user", "root", "--output", "export")
        return Path("export").read_bytes()

    async def erase(*options, **how):
        return await handrail("erase", "--token", office.admin, *options, **how)

    assert await replayed(gateway) == [True] * 3
    assert f"Dear {HER}" in await office.replay(gateway, "step")
    unasked = await erase("--found", mention["id"], "-m", "Request 4711", check=False)
    assert (unasked.returncode, "call, facts, payload" in unasked.stdout) == (1, True)
    assert await office.listed(office.admin, "/api/erasures", "id") == []

    erasure = (await erase("--mentioning", HER, "-m", "Request 4711", "--yes", "--json")).json()
    assert (erasure["run_count"], erasure["spared"]) == (len(expected), [])
    assert (erasure["status"], kinds_left(erasure)) == ("done", ["totals", "stream"])
    assert await found_in_tables(sql) == {}
    export = await exported()
    assert not found_in(export)
    assert b"mention_searched" in export
    await handrail("audit", "verify", "export", "--public-key", SigningKey(key).public)
    assert await replayed(gateway) == await replayed(await office.start_gateway()) == [False] * 3

    # A late event of a run that began earlier repeats its inputs.
    await finish_run(office, "whole", inputs={HER: 1}, started_at="2020-01-01T00:00:00Z")
    await office.step("later", "other", input_data={"a": "new"}, add_time="2020-01-01T00:00:00Z")
    assert (await office.search(HER))["runs"] == []
    assert len((await office.get(SERVICE, "/api/runs/other"))["steps"]) == 2
    assert "Zoë zq7" in json.dumps(await office.replay(gateway, "other"), ensure_ascii=False)
    assert (await office.review("bobs"))["payload"] == "Bob's own"


async def test_what_is_unsettled_or_not_chosen_is_spared(office, sql, handrail):
    await office.start_both(POLICY)
    for run in ("unknown", "dispatched", "chosen", "unchosen"):
        await office.ask(SERVICE, run, graph_exec_id=run, input_data=HER)
        await office.approve(run)
    await office.report("unknown", "unknown")
    await office.report("dispatched", "dispatched")
    await office.ask(SERVICE, "waits", graph_exec_id="unknown")
    lost = await office.run_reviewed("lose", {"text": HER}, session_id="lost")
    await office.ask(SERVICE, "bobs", graph_exec_id="chosen", user_id="bob", input_data=HER)
    await office.stop(reason=f"{HER} asked", agent="nobody")
    mention = await office.search(HER)
    assert (mention["run_count"], mention["other_records"]) == (6, 1)

    for runs, cause in (["other"], "did not find"), (["chosen"], "Several users"), ([], "at least"):
        refused = await office.begin(mention_id=mention["id"], runs=runs, expect=422)
        assert cause in str(refused["detail"])
    alices = {"user_id": "alice", "graph_exec_id": "chosen"}
    runs = ["unknown", "dispatched", "lost", alices, alices]
    erasure = await office.erase(mention_id=mention["id"], runs=runs)
    assert [run["graph_exec_id"] for run in erasure["spared"]] == runs[:3]
    assert (erasure["erased"]["reviews"], kinds_left(erasure)) == (1, ["unsettled", "stream"])
    erased = await sql.fetch("SELECT node_exec_id FROM reviews WHERE erased_by IS NOT NULL")
    assert [row[0] for row in erased] == ["chosen"]
    assert (await office.review("waits"))["status"] == "WAITING"
    assert (await office.operation(lost))["arguments"] == {"text": HER}

    # An admin who names the run has the last word, and is told what one review leaves behind.
    one = await office.erase(node_exec_id="unknown")
    assert (one["remaining"][0]["kind"], one["remaining"][0]["graph_exec_id"]) == ("run", "unknown")
    said = await handrail("erase", "--run", "unknown", "-m", "Asked", "--token", office.admin)
    assert "Erased run 'unknown' of user 'alice': reviews 1" in said.stdout
    assert kinds_left(await office.erasure(one)) == ["stream"]
    await office.erase(user_id="alice", graph_exec_id="lost")
    bobs = ("--found", mention["id"], "--run", "chosen", "--for-user", "bob", "-m", "Asked")
    await handrail("erase", *bobs, "--yes", "--token", office.admin)
    assert set(places_in(await office.search(HER))) == {"dispatched", "unchosen"}


async def test_copies_in_slack_are_named_until_they_are_rewritten(office, serve):
    slack = Slack()
    slack.url = await serve(slack.app)
    config = f"{POLICY}decide_in_slack = true\n{slack.table}"
    await office.start("review", config, delivery_first_retry="20ms")
    await office.send(office.alice, "PUT", "/api/people/self")
    await eventually(lambda: slack.sockets)
    await slack.say("alice", (await office.send(office.alice, "POST", "/api/slack/link"))["code"])
    await eventually(lambda: slack.seen_by("alice"))
    await office.ask(SERVICE, "mail", input_data=HER)
    await eventually(lambda: found_in(json.dumps(slack.messages).encode()))

    slack.trouble["chat.update"] += [500] * 100
    erasure = await office.erase(mention_id=(await office.search(HER))["id"])
    assert "slack" in kinds_left(erasure)
    slack.trouble.clear()

    async def is_rewritten():
        return "slack" not in kinds_left(await office.erasure(erasure))

    await eventually(is_rewritten)
    assert not found_in(json.dumps(slack.messages).encode())


@pytest.mark.parametrize("kind", ["review", "call"])
async def test_an_outcome_that_opens_during_the_erasure_is_spared(office, monkeypatch, kind):
    await office.start_both(POLICY)
    await office.ask(SERVICE, "mail", input_data=HER)
    await office.approve("mail")
    lost = (await office.call(SERVICE, "lose"))["operation_id"]
    mention = await office.search(HER)

    async def act_instead(batch):
        if kind == "review":
            await office.report("mail", "unknown")
        else:
            await office.approve(lost)
            await office.ending(lost)
        async with batch._committing():
            batch._finish_stage()

    target = "handrail_review.erasure.commands.erase.Batch._withdraw_waiting"
    monkeypatch.setattr(target, act_instead)
    erasure = await office.erase(mention_id=mention["id"])
    assert erasure["spared"] == [{"user_id": "alice", "graph_exec_id": "run"}]
    assert (await office.review("mail"))["payload"] == HER


async def test_a_search_waits_for_the_runner_has_limits_and_is_forgotten(office, sql):
    await office.start_both(POLICY)
    runs = [f"run-{number}" for number in range(RUNS_AT_ONCE + 1)]
    await office.publish(*(step("step", run, input_data={"a": HER}) for run in runs))
    await office.call(SERVICE, "send", {"text": HER}, session_id=runs[-1])
    await eventually(lambda: sql.fetchval("SELECT count(*) FROM runner_contact"))
    await office.shut("tools")

    async def begin(text, expect=202):
        return await office.send(office.admin, "POST", "/api/mentions", {"text": text}, expect)

    await begin(" .* ", expect=422)
    mention, *_ = [await begin(HER) for _ in range(MAX_RUNNING)]
    assert (await begin(HER, expect=409))["code"] == "too_many"
    assert (await office.begin(mention_id=mention["id"], expect=409))["code"] == "not_done"

    async def says_why():
        return (await office.get(office.admin, f"/api/mentions/{mention['id']}"))["waiting_for"]

    assert "the tool runner" in await eventually(says_why)
    aging = "UPDATE mentions SET created_at = created_at - $1::interval WHERE id <> $2"
    await sql.execute(aging, KEPT_FOR, mention["id"])
    await office.start("tools", POLICY)
    assert set(places_in(await office.until_searched(mention))) == set(runs)
    await office.erase(mention_id=mention["id"])
    assert await found_in_tables(sql) == {}

    await sql.execute(aging, KEPT_FOR, "")
    await office.begin(mention_id=mention["id"], expect=404)
    await office.search("nobody")

    async def are_gone():
        return await sql.fetchval("SELECT count(*) = 0 FROM mention_runs")

    await eventually(are_gone)
