"""A marker in every field that can hold content is found before an erasure, and not after it."""

import base64
import gzip
from pathlib import Path

import pytest

from handrail import jsontext
from handrail_review.audit.keys import SigningKey, new_key
from tests.erasure.office import kinds_left
from tests.erasure.searching import MARKER, columns_for_data, found_in, found_in_tables, mark
from tests.harness import eventually, free_port
from tests.keys_and_stops.company import SERVICE

CONFIG = """
[[webhook]]
url = "http://127.0.0.1:{port}/"
secret = "c2VjcmV0LXNlY3JldC1zZWNyZXQtc2VjcmV0LXNlY3JldA=="

[[total]]
name = "refunded"
nodes = ["refund"]
sum = "data.amount"
per = ["data.customer"]
window = "{window}"

[[policy]]
name = "refunds"
nodes = ["refund"]
reviewers = ["user:alice"]
allow_owner = true
notify = ["json://127.0.0.1:{port}/"]
"""
FIELDS = """
    payload edit field context instructions schema note condition outcome question answer waiting
    withdrawal argument call_context fact progress result unreviewed sent error doubt settlement
    step_input step_output run_input run_output customer late_report account name
"""
# These hold nothing of a request's, but for `totals`, which has only numbers, and the runner's
# outbox, which is empty unless something is down.
WITHOUT_A_MARKER = """
    review.audit_records.hash review.erasures.progress review.erasures.reason review.keys.groups
    review.mentions.progress review.mentions.text
    review.keys.connections review.people.code_hash review.resumes.message
    review.latest_rules.rules review.reviews.messengers
    review.keys.hash review.keys.nodes review.keys.queues review.keys.users
    review.recorded_identities.identity review.recorder.progress review.reviews.audience
    review.reviews.marks review.reviews.terms review.reviews.totals review.sessions.id
    review.sessions.tokens review.stops.reason tools.outbox.body tools.restrictions.body
    tools.replicas.tools tools.accounts.sealed tools.sign_ins.sealed tools.oauth_clients.sealed
"""
_TEXT = f"..{MARKER}-field ..".encode()


@pytest.mark.parametrize(
    "encoded",
    [
        _TEXT.upper(),
        "".join(f"\\u{byte:04x}" for byte in _TEXT).encode(),
        b"a" + _TEXT.hex().encode(),
        b"a" + base64.b64encode(_TEXT),
        b"head" + gzip.compress(_TEXT * 9),
        base64.urlsafe_b64encode(gzip.compress(_TEXT * 9)),
    ],
    ids=["upper case", "escaped", "hex", "base64", "compressed", "both"],
)
def test_the_search_sees_through_encodings(encoded):
    assert found_in(encoded) == {"field"}


def saved(lines):
    Path("forged").write_bytes(b"".join(lines))
    return "forged"


async def leave_marks(office):
    """Returns the digests that would confirm a guess."""
    payload, edit = {"to": mark("payload")}, {"to": mark("edit"), mark("field"): 1}
    schema = {"type": "object", "description": mark("schema")}
    mail = {"input_data": payload, "context": mark("context"), "block_name": mark("instructions")}
    await office.ask(SERVICE, "mail", editable=True, edit_schema=schema, **mail)
    grant = {"when": f"data.to == '{MARKER}-condition'", "max_uses": 5, "expires_in": 3600}
    await office.approve("mail", reviewed_data=edit, message=mark("note"), grant=grant)
    await office.ask(SERVICE, "mail", claim="mine", **mail)
    await office.report("mail", "succeeded", message=mark("outcome"), digest=jsontext.digest(edit))
    await office.ask(SERVICE, "question", kind="question", input_data=mark("question"))
    await office.approve("question", reviewed_data=mark("answer"))
    await office.ask(SERVICE, "settled", node_id="wire")
    await office.approve("settled")
    await office.report("settled", "unknown")
    finding = {"status": "failed", "message": mark("settlement")}
    await office.send(office.admin, "POST", "/api/review/items/settled/settle", finding)
    await office.report("settled", "succeeded", message=mark("late_report"))
    await office.ask(SERVICE, "waits", node_id="wire", input_data=mark("waiting"))
    account = {"name": "mail", "account": mark("account").rstrip("\0")}
    await office.ask(
        SERVICE, "withdrawn", node_id="wire", graph_exec_id="other", connection=account
    )
    why = {"user_id": "alice", "reason": mark("withdrawal")}
    await office.send(SERVICE, "POST", "/api/review/execution/other/cancel", why)

    arguments = {"amount": 5, "note": mark("argument"), "customer": mark("customer")}
    refund = await office.run_reviewed(
        "refund", arguments, mark("note"), context=mark("call_context")
    )
    await office.call(SERVICE, "refund", arguments | {"amount": 6})
    await office.call(SERVICE, "send", unreviewed := {"text": mark("unreviewed")})
    await office.call(SERVICE, "fail", {"text": mark("argument")})
    lost = await office.run_reviewed("lose", {"text": mark("argument")})
    finding = {"status": "succeeded", "message": mark("settlement")}
    await office.send(office.admin, "POST", f"/api/tools/operations/{lost}/settle", finding)

    data = {"input_data": {"a": mark("step_input")}, "output_data": {"a": [mark("step_output")]}}
    await office.step("step", **data)
    run = {"event_type": "graph_execution_update", "id": "run", "status": "COMPLETED"}
    run |= {"inputs": {"a": mark("run_input")}, "outputs": {"a": [mark("run_output")]}}
    await office.send(
        SERVICE, "POST", "/api/events", run | {"user_id": "alice", "graph_id": "shop"}, 202
    )
    return {
        "payload's digest": jsontext.digest(payload),
        "edit's digest": jsontext.digest(edit),
        "approval's digest": (await office.review(refund))["digest"],
        "fingerprint": jsontext.digest(["send", unreviewed]),
        "total's key": jsontext.digest([mark("customer")]),
    }


async def test_nothing_is_left_of_an_erased_person(office, spawn, sql, handrail):
    port, key = free_port(), new_key()
    config = office.config(CONFIG.format(port=port, window="1h"))
    settings = {"HANDRAIL_AUDIT_KEY": key, "HANDRAIL_LOG_LEVEL": "debug"}
    settings["HANDRAIL_TOOLS_INTERNAL_URL"] = office.urls["tools"]
    services = [await spawn(name, config, **settings) for name in ("review", "tools")]
    digests = await leave_marks(office)
    herself = office.token("alice", name=mark("name").rstrip("\0"))
    await office.send(herself, "PUT", "/api/people/self")
    await office.ask(SERVICE, "bobs", user_id="bob", input_data="Bob's own")

    async def all_are_found():
        found = await found_in_tables(sql, digests)
        assert {*FIELDS.split(), *digests} - set().union(*found.values()) == set()
        return found

    before = await eventually(all_are_found)
    unmarked = {name.partition("_")[2] for name in await columns_for_data(sql) - set(before)}
    # A new column for data needs a marker in `leave_marks`, or a place in this list.
    assert unmarked - set(WITHOUT_A_MARKER.split()) == set()

    async def exported(name):
        await handrail("audit", "export", "--user", "root", "--output", name)
        return Path(name).read_bytes()

    async def verified(name, *options, check=True):
        public = ("--public-key", SigningKey(key).public)
        return await handrail("audit", "verify", name, *public, *options, check=check)

    async def all_that_is_served():
        paths = "/api/review/export.csv", "/api/review/items", "/api/tools/operations", "/api/runs"
        paths += "/api/review/audit", "/api/review/grants", "/api/review/deliveries"
        answers = [await office.respond(office.admin, "GET", path) for path in paths]
        assert [answer.status_code for answer in answers] == [200] * len(paths)
        return [found_in(answer.content, digests) for answer in answers]

    assert {"payload", "note", "payload's digest"} <= found_in(await exported("before"), digests)
    anchor = (await verified("before")).stdout.partition("Head: ")[2].split()[0]
    assert all((await all_that_is_served())[:3])

    erasing = await handrail(
        "erase", "--for-user", "alice", "-m", "Request 4711", "--user", "root", "--admin", "--json"
    )
    erasure = erasing.json()
    assert (erasure["status"], kinds_left(erasure)) == ("done", ["totals", "stream"])
    assert (erasure["erased"]["reviews"], erasure["erased"]["calls"]) == (8, 5)
    assert erasure["erased"]["steps"] > 0 < erasure["erased"]["deliveries"]
    assert "Erased so far" in erasing.stderr

    # The refund still counts towards its customer's budget, until the window is made shorter.
    assert set().union(*(await found_in_tables(sql, digests)).values()) == {"total's key"}
    config.write_text(config.read_text().replace('"1h"', '"1s"'))
    await services[0].terminate()
    await services[0].start()

    async def only_the_stream_is_left():
        return kinds_left(await office.erasure(erasure)) == ["stream"]

    await eventually(only_the_stream_is_left)
    assert await found_in_tables(sql, digests) == {}
    after = await exported("after")
    assert found_in(after, digests) == set()
    assert not any(await all_that_is_served())
    logs = "".join(service.log() for service in services)
    assert "/api/tools/erase" in logs
    assert found_in(logs.encode(), digests) == set()

    assert (await verified("after", "--anchor", anchor, "--json")).json()["erased"] > 20
    lines = after.splitlines(keepends=True)
    for forged, problem in (
        ([line.replace(b"Bob's own", b"Bob's not") for line in lines], "was changed"),
        ([line for line in lines if b"Bob's own" not in line], "with no erasure on record"),
    ):
        refused = await verified(saved(forged), "--anchor", anchor, check=False)
        assert (refused.returncode, problem in refused.stderr) == (1, True), refused.stderr
    assert (await office.review("bobs"))["payload"] == "Bob's own"

    mail = await office.review("mail", office.admin)
    assert (mail["erased"], mail["payload"], mail["digest"]) == (True, None, "")
    assert (mail["was_edited"], mail["outcome"]["status"]) == (True, "succeeded")
    assert [(vote["user_id"], vote["approved"]) for vote in mail["votes"]] == [("alice", True)]
    assert {"note", "field"} <= next(marks for name, marks in before.items() if ".edits" in name)
    assert [(edit["user_id"], edit["fields"]) for edit in mail["edits"]] == [("alice", [])]
    assert await sql.fetchval("SELECT count(totals) FROM reviews WHERE user_id = 'alice'") == 0
    shown = await handrail("reviews", "show", "mail", "--user", "alice")
    assert "erased" in shown.stdout.lower()
    assert "Payload" not in shown.stdout
